"""Hermes moves its modules, and serves the old names from a table of aliases."""

import re

from lab import move as lab_move
from support import edit, lean, slow, tree, write
from support.auto import AutoCase

OLD_NAMES_PLUGIN = """
from tools.registry import registry

def register(context):
    registry.add("ticket", "Looks up one ticket in the tracker.")
"""


class MovedCase(AutoCase):
    def move(self):
        write(self.root / "hermes_bootstrap.py", "")
        edit(self.root / "run_agent.py", "import json\n", "import hermes_bootstrap\nimport json\n")
        lab_move.move_modules(self.root)
        write(self.root / "chat.py", "import runpy; runpy.run_module('hermes_agent.run_agent', {}, '__main__', True)")
        self.program = "chat.py"


class Plugin(MovedCase):
    def test_it_goes_on_working_without_an_apply(self):
        self.given_on()
        sent = self.request()
        self.move()
        self.assertEqual(self.request(), sent)
        self.assertEqual(self.json("--check", "--exit-code")["warnings"], [])

    @slow
    def test_it_can_be_turned_on_afterwards_beside_a_plugin_that_imports_an_old_name(self):
        self.move()
        write(self.home / "plugins/tickets/__init__.py", OLD_NAMES_PLUGIN)
        self.settings(plugins={"enabled": ["tickets"]})
        self.configure({"tool_descriptions": {"ticket": "Ticket."}})
        answer = self.turn("on")
        self.assertEqual((answer["overrides"][0]["status"], answer["notes"], answer["warnings"]), ("live", [], []))
        self.assertEqual(self.request().tools["ticket"]["description"], "Ticket.")

    @slow
    def test_every_switch_works_there(self):
        switches = {"memory_read_only": True, "compact_tool_search_schemas": True, "skill_index_descriptions": "hints"}
        rewrites = {"memory_block_compact": True, "tool_catalog_compact": True, "profile_line": "Default."}
        self.configure({**switches, "compact_rewrites": rewrites, "prompt_strings": {"CODING_AGENT_GUIDANCE": "Test."}})
        write(self.home / "memories/MEMORY.md", "The kettle is blue.")
        self.turn("on")
        sent = self.request()
        self.move()
        self.assertEqual(self.request(), sent)
        self.cli("--yes", "--strict")

    @slow
    def test_a_table_that_has_only_some_single_modules(self):
        self.given_on()
        moved = write(self.root / "hermes_agent/prompt/builder.py", self.original["agent/prompt_builder.py"])
        write(
            self.root / "hermes_agent/compat/moves.py",
            'MOVES = {"agent.prompt_builder": "hermes_agent.prompt.builder"}',
        )
        write(self.root / "hermes_agent/compat/__init__.py", "def install():\n    pass\n")
        forwarder = "import sys, hermes_agent.prompt.builder as moved\nsys.modules[__name__] = moved\n"
        write(self.root / "agent/prompt_builder.py", forwarder)
        self.assertIn("\nFinish.\n", self.request().prompt)
        self.cli("--check", "--exit-code")
        self.turn("off")
        self.assertIn(lean.BEGIN_MARKER, moved.read_text())
        self.assertIn("\nFinish.\n", self.request().prompt)


class Bootstrap(MovedCase):
    def test_the_probe_does_not_run_it_under_its_new_name(self):
        """The real one can install packages, and start Hermes again."""
        self.move()
        sign = self.scratch / "it ran"
        (self.root / "hermes_bootstrap.py").rename(self.root / "hermes_agent/bootstrap.py")
        edit(self.root / "hermes_agent/bootstrap.py", "install()", f"install()\nopen({str(sign)!r}, 'w').close()")
        write(self.root / "hermes_bootstrap.py", "import hermes_agent.bootstrap\n")
        row = '"hermes_bootstrap": "hermes_agent.bootstrap",'
        edit(self.root / "hermes_agent/compat/moves.py", "MOVES = {", "MOVES = {" + row)
        edit(self.root / "hermes_agent/run_agent.py", "import hermes_bootstrap", "import hermes_agent.bootstrap")
        self.cli("--yes", "--strict")
        self.assertFalse(sign.exists())
        self.assertTrue(self.is_short())
        self.assertTrue(sign.exists(), "Hermes itself does run it")


class Blocks(MovedCase):
    def test_they_go_into_the_moved_files_and_come_out_again(self):
        self.move()
        before = tree(self.root)
        self.assertEqual(self.json("--yes", "--strict")["changed"], [f"hermes_agent/{name}" for name in lean.BLOCKS])
        self.assertTrue(self.is_short())
        self.cli("--check", "--exit-code")
        self.cli("--restore", "--purge")
        self.assertEqual(tree(self.root), before)

    @slow
    def test_those_that_moved_with_their_files_work_and_are_restored(self):
        self.given("--yes")
        self.move()
        self.assertTrue(self.is_short())
        self.cli("--check", "--exit-code", code=3)
        self.cli("--restore", "--purge")
        self.assertEqual([name for name, data in tree(self.root).items() if re.search(b"hermes.lean", data)], [])
        self.assertEqual(list(self.root.rglob("*.bak")), [])

    @slow
    def test_a_change_to_a_moved_file_makes_an_apply_due(self):
        self.move()
        self.cli("--yes")
        edit(self.root / "hermes_agent/tools/registry.py", "Opens one", "Opens a")
        self.cli("--check", "--exit-code", code=3)
