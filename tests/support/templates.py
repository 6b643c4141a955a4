"""Finds every template that the source gives to `say`, for test_messages.py.

A template may get there through a variable, a parameter or a table. One that cannot be traced is an error.
"""

import ast
import string

from support import PROJECT, lean

HANDED_ON = {"translate", "_stored_message"}  # these functions get templates that were said elsewhere
PURPOSES = [name.purpose for name in (*lean.Inside, *lean.Probed) if name.need != lean.IF_PRESENT]


def fields(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name}


def called(node):
    return getattr(node.func, "id", getattr(node.func, "attr", "")) if isinstance(node, ast.Call) else ""


def is_name(node, name):
    return isinstance(node, ast.Name) and node.id == name


class Source:
    def __init__(self, file):
        self.file = file
        self.text = (PROJECT / file).read_text("utf-8")
        self.tree = ast.parse(self.text)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self.calls = sorted(filter(called, ast.walk(self.tree)), key=lambda call: (call.lineno, call.col_offset))

    def said(self):
        """Each `say`, or look-up in the catalog, with each template that it can get, in the order of the source."""
        for call in self.calls:
            functions = [getattr(scope, "name", "") for scope in self.scopes_of(call)]
            looks_up = called(call) == "get" and called(getattr(call.func, "value", None)) == "_catalog"
            if (is_name(call.func, "say") or looks_up) and HANDED_ON.isdisjoint(functions):
                for node in self.meanings(call.args[0]):
                    assert isinstance(node, ast.Constant), f"{self.file}, line {call.lineno}: which template is said?"
                    yield call, node.value

    def templates(self):
        return list(dict.fromkeys(template for _, template in self.said()))

    def scopes_of(self, node):
        while node := self.parents.get(node):
            if isinstance(node, (ast.FunctionDef, ast.Module)):
                yield node

    def meanings(self, node):
        """The expressions that this one can stand for. One that cannot be followed stands for itself."""
        sources = []
        if isinstance(node, ast.IfExp):
            sources = [node.body, node.orelse]
        elif isinstance(node, ast.Subscript):
            sources = self.cells(node.value)
        elif is_name(node, "purpose"):  # it comes back from Hermes's process
            sources = map(ast.Constant, PURPOSES)
        elif isinstance(node, ast.Name):
            sources = next(filter(None, (self.bound(node.id, scope) for scope in self.scopes_of(node))), [])
        return [meaning for source in sources for meaning in self.meanings(source)] or [node]

    def cells(self, table):
        """The values of a dict, or the items of a list or a tuple."""
        found = []
        for node in self.meanings(table):
            found += getattr(node, "values", None) or getattr(node, "elts", None) or [node]
        return found

    def bound(self, name, scope):
        """What a function or the module assigns to a name, loops it over, or is passed for it."""
        found = []
        for node in ast.walk(scope) if isinstance(scope, ast.FunctionDef) else scope.body:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            if isinstance(node, (ast.For, ast.comprehension)):
                if is_name(node.target, name):
                    found += self.cells(node.iter)
                elif called(node.iter) == "items" and is_name(node.target.elts[1], name):
                    found += self.cells(node.iter.func.value)
                elif called(node.iter) == "items" and is_name(node.target.elts[0], name):
                    found += [key for table in self.meanings(node.iter.func.value) for key in table.keys]
            elif any(is_name(target, name) for target in targets):
                found.append(node.value)
        if isinstance(scope, ast.FunctionDef):
            parameters = [each.arg for each in scope.args.args if each.arg != "self"]
            for call in self.calls:
                if called(call) == scope.name and next(self.scopes_of(scope)) in self.scopes_of(call):
                    passed = {**dict(zip(parameters, call.args)), **{each.arg: each.value for each in call.keywords}}
                    found += [passed[name]] if name in passed else []
        return found


ENGINE, WINDOW = Source("apply_compact.py"), Source("compact_ui.py")
