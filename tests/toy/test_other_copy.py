"""An apply from another copy of hermes-lean drops none of the user's wording unasked."""

import io
import json
import shutil
import sys
from unittest import mock

from support import SHIPPED, edit, lean, run, slow, tree, write
from support.auto import AutoCase
from support.prose import use_quoted_sentences
from support.releases import RELEASES
from support.ties import RULE

MINE = {"tool_descriptions": {"terminal": {"add": [RULE]}, "read_file": "Read it."}}
DRAFT = {
    "tool_descriptions": {
        "skill_view": {
            "add": [{"for": "Opens one skill by its name.", "say": "Opens skill.", "drafted": lean.AT_THE_TOP}]
        }
    }
}


class CopyCase(AutoCase):
    def setUp(self):
        super().setUp()
        shutil.rmtree(self.data)
        self.new = self.scratch / "new"

    def use_new_copy(self):
        self.environ(HERMES_LEAN_HOME=self.new)

    def texts(self):
        tools = self.request().tools
        return [tools[name]["description"] for name in ("terminal", "read_file", "skill_view")]

    def take_blocks_out(self):
        """As `hermes update` does."""
        for name, source in self.original.items():
            write(self.root / name, source)


class OfThisRelease(CopyCase):
    def applied_from_the_first_copy(self, *words):
        write(self.data / "overrides/compact-overrides.json", {})
        write(self.data / "overrides.d/50-mine.json", MINE)
        write(self.data / lean.DRAFT_FILE, DRAFT)
        self.given(*words, "--yes")
        self.use_new_copy()
        texts = self.texts()
        self.assertEqual((texts[0].endswith(RULE), texts[1:]), (True, ["Read it.", "Opens skill."]))
        return texts

    def answering(self, answers):
        terminal = io.StringIO(answers)
        terminal.isatty = lambda: True
        with mock.patch("sys.stdin", terminal):
            return self.cli().err

    def test_with_yes_the_files_come_over_even_after_an_update_and_go_on_hiding_nothing(self):
        texts, there = self.applied_from_the_first_copy(), tree(self.data)
        self.take_blocks_out()
        edit(self.root / "tools/registry.py", "lines for you.", "lines for you. Text only.")
        self.assertIn(f"in {self.data}, which this one lacks", self.cli("--check").out)
        self.assertFalse(self.new.exists())
        self.assertIn("It was brought over", self.cli("--yes").out)
        self.assertEqual(self.texts(), [texts[0], "Read it. Text only.", texts[2]])
        self.assertEqual(tree(self.new / "overrides.d"), tree(self.data / "overrides.d"))
        self.assertEqual(tree(self.data), there)
        self.assertNotIn("another copy", self.cli("--check").out)

    def test_it_asks_and_on_no_leaves_them_where_they_are(self):
        self.applied_from_the_first_copy()
        self.assertRegex(self.answering("n\ny\n"), "(?s)another copy.*Bring that wording over")
        self.assertNotIn(RULE, self.texts()[0])
        self.assertFalse((self.new / "overrides.d").exists())

    @slow
    def test_in_automatic_mode_the_enter_key_brings_them(self):
        texts = self.applied_from_the_first_copy("--auto", "on")
        self.answering("\ny\n")
        self.assertEqual((self.texts(), self.targets()), (texts, self.original))

    def test_a_file_of_the_same_name_here_is_not_overwritten(self):
        texts = self.applied_from_the_first_copy()
        here = write(self.new / "overrides.d/50-mine.json", {"tool_descriptions": {"terminal": {"add": ["No sudo."]}}})
        content = here.read_bytes()
        self.cli("--yes")
        self.assertEqual(here.read_bytes(), content)
        self.assertEqual(self.texts(), [f"{texts[0]} No sudo.", *texts[1:]])

    def test_a_failed_apply_brings_nothing(self):
        self.applied_from_the_first_copy()
        self.refused("--yes", "--platform", "nowhere")
        self.assertEqual(list(self.new.rglob("*.json")), [])

    def test_where_the_folder_is_gone_the_wording_is_read_back_from_hermes(self):
        texts = self.applied_from_the_first_copy()
        shutil.rmtree(self.data)
        self.cli("--yes")
        self.assertEqual(self.texts(), texts)
        self.assertTrue(lean.has_drafts(self.options))


class OfAnOlderRelease(CopyCase):
    """That release left no note of its folder."""

    def applied_by_2_2(self, mine, *words):
        use_quoted_sentences(self.root)
        for name in ("apply_compact.py", SHIPPED.name, lean.RECORDS_NAME):
            write(self.user / name, RELEASES["2.2"].from_history(name))
        write(self.data / "overrides.d/50-mine.json", mine)
        done = run(sys.executable, self.user / "apply_compact.py", *self.where, *words, "--yes")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.use_new_copy()

    def assert_all_is_brought(self, *words):
        mine = {
            "tool_descriptions": {"read_file": f"Read. {RULE}", "terminal": None, **DRAFT["tool_descriptions"]},
            "compact_rewrites": {"memory_block_compact": False},
            "skill_hints": {"poems": "verse"},
        }
        self.applied_by_2_2(mine, *words)
        texts = self.texts()
        self.assertIn("from an older copy", self.cli("--yes").out)
        self.assertEqual(self.texts(), texts)
        brought = json.loads((self.new / lean.BROUGHT_FILE).read_bytes())
        del brought["_about"], mine["tool_descriptions"]["skill_view"]
        self.assertEqual(brought, {**mine, "compact_rewrites": {"memory_block_compact": None}})

    def test_what_was_the_users_is_read_back_from_its_blocks_and_none_of_what_it_shipped(self):
        self.assert_all_is_brought()

    @slow
    def test_the_same_is_read_back_from_its_plugin(self):
        self.assert_all_is_brought("--auto", "on")

    def test_after_an_update_has_taken_its_blocks_out_the_user_is_told_once(self):
        self.applied_by_2_2({"tool_descriptions": {"read_file": RULE}})
        self.take_blocks_out()
        for words in ("--check", "--yes"):
            self.assertIn(f"copy its overrides.d folder into {self.new}", self.cli(words).out)
        self.assertNotIn("Another copy", self.cli("--check").out)
