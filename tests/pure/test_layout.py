"""The rules for the tests themselves."""

import ast
import unittest

from support import TESTS

KINDS = ("pure", "toy", "window", "real", "migrations")


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


class Layout(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.modules = {
            path.relative_to(TESTS).as_posix(): ast.parse(path.read_bytes()) for path in TESTS.rglob("test_*.py")
        }

    def test_each_module_is_in_the_folder_of_a_kind(self):
        self.assertEqual({name.rpartition("/")[0] for name in self.modules}, set(KINDS))

    def test_no_module_imports_another(self):
        found = [
            f"{module}: {name}"
            for module, tree in self.modules.items()
            for name in imported_names(tree)
            if any(part.startswith("test_") for part in name.split("."))
        ]
        self.assertEqual(found, [], "move what they share into support/")

    def test_no_name_leans_on_the_test_before_it(self):
        found = [
            f"{module}: {node.name}"
            for module, tree in self.modules.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
            if {"nor", "but", "so"} & set(node.name.split("_"))
        ]
        self.assertEqual(found, [], 'say what holds, without "nor", "but" or "so"')
