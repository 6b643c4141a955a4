"""Ties that a user adds to an inherited entry, and quotes of sentences that have braces of their own."""

import unittest

from support import ToyCase, edit, lean, slow, write
from support.ties import TERMINAL, shortened


class Adding(ToyCase):
    def setUp(self):
        super().setUp()
        self.configure({"tool_descriptions": {"terminal": TERMINAL}})
        edit(self.root / "tools/registry.py", "between calls.", "between calls. Output is cut after a while.")

    def add(self, ties, file="50-mine.json"):
        write(self.data / "overrides.d" / file, {"tool_descriptions": {"terminal": {"add": ties}}})

    def test_they_join_the_inherited_ones_which_win_for_their_sentences(self):
        self.add([{**TERMINAL[0], "say": "Mine."}, {"for": "Output is cut after a while.", "say": "Output is cut."}])
        self.cli("--yes", "--strict")
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it. cwd persists. Output is cut.")

    def test_they_lapse_without_failing_the_next_apply(self):
        self.add([{"for": "Output is cut after a while.", "say": "Output is cut."}])
        edit(self.root / "tools/registry.py", "after a while", "at once")
        self.assertEqual(self.json("--yes")["warnings"], [])
        self.assertIn("Output is cut at once.", self.request().tools["terminal"]["description"])

    @slow
    def test_adding_to_plain_text_is_refused_with_the_reason(self):
        self.configure({"tool_descriptions": {"terminal": "Run."}})
        self.add([{"drop": "Output is cut after a while."}])
        [warning] = self.json("--yes")["warnings"]
        self.assertIn("50-mine.json have no effect", warning)

    def test_add_goes_with_no_other_key(self):
        self.configure({"tool_descriptions": {"terminal": {"add": TERMINAL, "text": "Run."}}})
        self.assertIn("terminal.text: unknown key", self.refused())

    def test_the_window_can_put_plain_text_in_their_place(self):
        self.add(TERMINAL, "90-private.json")
        lean.set_wording(self.options, "tool", "terminal", "Run.")
        self.assertEqual(lean.load_config(lean.config_files(self.options))["tool_descriptions"]["terminal"], "Run.")


class Literal(unittest.TestCase):
    def test_any_sentence_can_be_quoted(self):
        for sentence in ("Write {name} for {name}.", "Use {0} here.", "Lists a, b, ... and z.", "...", "{x}"):
            ties = [{"for": sentence, "say": "S.", "literal": True}]
            self.assertEqual(shortened(ties, sentence), "S.")
            self.assertEqual(shortened(ties, f"{sentence} "), "S.")

    def test_and_then_stands_for_no_other(self):
        ties = [{"for": "Write {name} there.", "say": "S.", "literal": True}]
        self.assertEqual(shortened(ties, "Write nothing there."), "Write nothing there.")


class LiteralInAConfig(ToyCase):
    @slow
    def test_the_error_names_the_key_and_with_it_the_tie_applies(self):
        edit(self.root / "tools/registry.py", "Opens one skill by its name.", "Opens {name}, or {name}/notes, for you.")
        tie = {"for": "Opens {name}, or {name}/notes, for you.", "say": "Opens {name}."}
        self.configure({"tool_descriptions": {"skill_view": [tie]}})
        self.assertIn('"literal": true', self.refused())
        self.assertEqual(
            self.apply({"tool_descriptions": {"skill_view": [{**tie, "literal": True}]}})["skill_view"].warnings, ()
        )
        self.assertEqual(self.request().tools["skill_view"]["description"], "Opens {name}.")
