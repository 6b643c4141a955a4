"""Ties and rules that a user adds to an inherited entry, and quotes of sentences that have braces of their own."""

import shutil
import unittest

from support import ToyCase, edit, lean, slow, write
from support.auto import AutoCase
from support.prose import use_quoted_sentences
from support.ties import RULE, TERMINAL, shortened


class AddingCase(AutoCase):
    def add(self, items, file="50-mine.json", **tools):
        write(self.data / "overrides.d" / file, {"tool_descriptions": {"terminal": {"add": items}, **tools}})

    def terminal(self):
        return self.request().tools["terminal"]["description"]


class ToTheShippedWording(AddingCase):
    def assert_sent_before_and_after_an_update(self, *words):
        shutil.rmtree(self.data / "overrides")
        use_quoted_sentences(self.root)
        self.add([{"for": "Execute shell commands.", "say": "Mine."}, RULE])
        [terminal] = [each for each in self.json(*words, "--yes")["overrides"] if each["name"] == "terminal"]
        self.assertEqual((terminal["text"], terminal["warnings"]), (self.terminal(), []))
        self.assertRegex(self.terminal(), rf"\AMine\. (?!Avoid blind sleep loops).*{RULE}\Z")
        edit(self.root / "tools/registry.py", "Execute shell commands.", "Execute shell commands, never as root.")
        self.assertEqual(self.terminal(), f"Execute shell commands, never as root. Avoid blind sleep loops. {RULE}")

    def test_a_tie_wins_over_ours_and_a_rule_outlives_any_change(self):
        self.assert_sent_before_and_after_an_update()

    @slow
    def test_the_same_holds_in_automatic_mode(self):
        self.assert_sent_before_and_after_an_update("--auto", "on")


class Adding(AddingCase):
    def setUp(self):
        super().setUp()
        self.configure({"tool_descriptions": {"terminal": TERMINAL}})

    def test_a_tie_that_applies_nowhere_says_why(self):
        first = TERMINAL[0]["for"]
        reasons = {
            "Runs one command": f"until it spells out the whole sentence: {first}",
            f"{first} {TERMINAL[1]['for']}": "it is several sentences",
            "cwd persists.": "it is of the short wording",
            first.replace("waits", "wiats"): f'Hermes has no such sentence. Did you mean "{first}"?',
        }
        self.add([{"for": quote, "say": "Mine."} for quote in reasons])
        warnings = self.json("--yes")["warnings"]
        self.assertEqual(len(warnings), len(reasons), warnings)
        for warning, reason in zip(warnings, reasons.values()):
            self.assertIn(reason, warning)
        self.assertEqual(self.terminal(), "Run it. cwd persists.")

    def test_a_rule_follows_any_kind_of_entry_or_hermes_own_text(self):
        rule = {"add": RULE}
        self.configure(
            {"tool_descriptions": {"terminal": "Run.", "memory": {"text": ["Note."]}, "skill_view": "Ours."}}
        )
        mine = {
            "tool_descriptions": {
                "terminal": rule,
                "memory": rule,
                "read_file": rule,
                "skill_view": {"text": None, **rule},
            },
            "parameter_descriptions": {"terminal": {"command": rule}},
            "prompt_strings": {"TASK_COMPLETION_GUIDANCE": rule},
            "compact_rewrites": {"profile_line": rule},
        }
        write(self.data / "overrides.d/50-mine.json", mine)
        self.assertEqual(self.json("--yes")["warnings"], [])
        sent = self.request()
        self.assertEqual(
            [sent.tools[name]["description"].removesuffix(f" {RULE}") for name in mine["tool_descriptions"]],
            ["Run.", "Note.", "Reads a text file and numbers its lines for you.", "Opens one skill by its name."],
        )
        self.assertEqual(str(sent.tools).count(RULE), 5)
        self.assertIn(f"how it went. {RULE}\n", sent.prompt)
        self.assertIn(f"Leave them be. {RULE}\n", sent.prompt)

    def test_a_rule_for_a_tool_that_is_none_is_pointed_to_the_soul_file(self):
        self.add([], general={"add": [RULE]})
        self.assertRegex(self.refused(), 'no tool "general".*SOUL.md')

    @slow
    def test_ties_that_are_added_to_plain_text_warn_with_the_reason(self):
        self.configure({"tool_descriptions": {"terminal": "Run."}})
        self.add([{"drop": TERMINAL[0]["for"]}])
        [warning] = self.json("--yes")["warnings"]
        self.assertIn("50-mine.json have no effect", warning)

    def test_plain_text_can_be_put_in_their_place(self):
        self.add(TERMINAL, "90-private.json")
        lean.set_wording(self.options, "tool", "terminal", "Run.")
        self.cli("--yes")
        self.assertEqual(self.terminal(), "Run.")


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
