"""An edited text becomes the fewest ties and rules that give it."""

import json
import unittest
from pathlib import Path
from unittest import mock

from support import lean
from support.ties import RULE, records_of

HOME = Path("/home/me/.hermes").absolute()
TEXT = (
    "Run one command in a shell. It waits for the end. Output is cut after a while.\n\n"
    "Never use it for:\n- editing of files\n- searching in files\n\n"
    "Helpers follow.\nread(path) gives the text.\nfind(name) gives the paths."
)
TIES = [
    {"for": ["Run one command in a shell.", "It waits for the end."], "say": "Run a command and wait."},
    {"for": "Output is cut after a while.", "say": "Long output is cut."},
    {"drop": ["Never use it for:", "Helpers follow."]},
    {"for": "- editing of files", "say": "Not for editing."},
    {"for": "- searching in files", "say": "Not for searching."},
    {"for": "read(path) gives the text.", "say": "\nread(path) -> text"},
    {"for": "find(name) gives the paths.", "say": "\nfind(name) -> paths"},
]


class EditCase(unittest.TestCase):
    text, ties = TEXT, TIES

    def setUp(self):
        self.base = lean.Entry("tool", "shell", {"ties": lean._ties_of(self.ties)})
        self.records = self.read()
        patch = mock.patch.object(lean, "_load_records", return_value={"tool shell": self.records})
        patch.start()
        self.addCleanup(patch.stop)
        self.shown = self.sent([])

    def read(self):
        return []

    def sent(self, items, text=None):
        added = lean.Entry("tool", "shell", lean._added(json.loads(json.dumps(items))))
        entry = lean._with_records(lean._with_added(self.base, added), self.records)
        return lean._render(entry.wording, text or self.text, None)

    def items_for(self, typed):
        row = lean.Override("shell", "tool", "live", hermes_text=self.text, text=self.shown)
        return lean._as_additions(self.base, row, typed, lean.Hermes(HOME / "hermes-agent", HOME, HOME))

    def saved(self, old, new):
        """The items for an edit, which must then be sent just as it was typed."""
        self.assertIn(old, self.shown)
        typed = self.shown.replace(old, new)
        items = self.items_for(typed)
        self.assertIsNotNone(items, "it would be stored as plain text")
        self.assertEqual(self.sent(items), typed)
        return items


class OfShippedWording(EditCase):
    def read(self):
        return records_of(self.base.wording["ties"], TEXT)

    def test_no_change_stores_nothing(self):
        self.assertEqual(self.items_for(f" {self.shown}\n"), [])

    def test_a_changed_word_is_one_tie_for_the_sentences_of_that_statement(self):
        self.assertEqual(self.saved("a command", "one line"), [{**TIES[0], "say": "Run one line and wait."}])

    def test_a_deleted_sentence_is_a_drop(self):
        self.assertEqual(self.saved(" Long output is cut.", ""), [{"drop": TIES[1]["for"]}])

    def test_a_sentence_that_is_typed_over_another_takes_its_place(self):
        self.assertEqual(self.saved("Long output is cut.", "輸出會被截斷。"), [{**TIES[1], "say": "輸出會被截斷。"}])

    def test_a_sentence_that_gets_hermes_words_back_is_kept(self):
        self.assertEqual(
            self.items_for(self.shown.replace("Long output is cut.", TIES[1]["for"])), [{"keep": TIES[1]["for"]}]
        )

    def test_sentences_added_at_the_end_are_one_rule(self):
        for rule in (RULE, "請用繁體中文。不要推送。", "Ask me before:\n- git push\n- rm -r", "# Mine\nBe brief."):
            self.assertEqual(self.saved("-> paths", f"-> paths\n\n{rule}"), [rule])

    def test_a_sentence_added_in_the_middle_is_a_rule_and_is_sent_last(self):
        items = self.items_for(self.shown.replace("wait.", f"wait. {RULE}"))
        self.assertEqual((items, self.sent(items)), ([RULE], f"{self.shown}\n\n{RULE}"))

    def test_an_item_whose_lead_in_we_drop_takes_its_list_along_and_no_more(self):
        quoted = json.dumps(self.saved("for editing", "for editing or mail"))
        self.assertIn("Never use it for:", quoted)
        self.assertNotIn("Output is cut", quoted)

    def test_a_line_keeps_its_break(self):
        self.assertEqual(len(self.saved("-> paths", "-> list of paths")), 1)

    def test_only_a_whole_rewrite_is_left_to_plain_text(self):
        self.assertIsNone(self.items_for("執行指令。"))
        self.assertIsNone(self.items_for("Start programs. Be careful."))

    def test_the_rest_goes_on_following_hermes(self):
        items = self.saved("a command", "one line")
        sent = self.sent(items, TEXT.replace("after a while", "at once, and never saved"))
        self.assertTrue(sent.startswith("Run one line and wait. Output is cut at once, and never saved."), sent)


class OfHermesText(EditCase):
    text = "Be kind.\n\n# Guests\nNever serve:\n- old bread\n- cold soup\n\n# Staff\nEat at noon. Write {name} on it."
    ties = ()

    def test_an_edited_item_is_one_tie(self):
        self.assertEqual(self.saved("- old bread", "- stale bread"), [{"for": "- old bread", "say": "\n- stale bread"}])

    def test_a_new_item_stays_in_its_list(self):
        for new in ("- flat beer\n- old bread", "- old bread\n- flat beer"):
            self.assertNotIn("Staff", json.dumps(self.saved("- old bread", new)))

    def test_a_new_lead_in_stays_before_the_items_that_it_governs(self):
        self.saved("- cold soup", "Always serve:\n- cold soup")

    def test_a_new_sentence_stays_under_its_heading(self):
        self.saved("at noon.", "at noon. Wash up.")

    def test_a_later_heading_can_be_changed(self):
        self.saved("# Staff", "# Staff only")

    def test_a_sentence_with_braces_of_its_own(self):
        [tie] = self.saved("on it", "on the lid")
        self.assertIs(tie["literal"], True)


class WithLiveValues(EditCase):
    text = f"Above 600s it runs on. Logs are kept in {HOME / 'logs'} for you."
    ties = ({"for": "Above {max}s it runs on.", "say": "Over {max} it runs on."},)

    def test_a_value_that_was_left_in_goes_on_following(self):
        sent = self.sent(self.saved("runs on", "goes on"), self.text.replace("600", "90"))
        self.assertTrue(sent.startswith("Over 90 it goes on."), sent)

    def test_no_folder_of_this_machine_is_stored(self):
        for old, new in (("are kept", "are"), (f"in {HOME / 'logs'} ", "")):
            items = self.saved(old, new)
            self.assertNotIn(".hermes", json.dumps(items))
            elsewhere = self.sent(items, self.text.replace(str(HOME / "logs"), "/srv/bob/logs"))
            self.assertEqual(elsewhere, self.shown.replace(old, new).replace(str(HOME / "logs"), "/srv/bob/logs"))
