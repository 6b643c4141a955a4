"""Plain text and pieces stand for the sentences that Hermes had. What it adds or changes later is sent after them."""

import unittest

from support import lean

TEXT = (
    "Run a command. Wait at most 600 s, and 5 s between tries.\n\n"
    "# Limits\nNever use it for:\n- editing\n- searching\n\n"
    "IF FULL: Stop. Tell the user."
)


def sent(pieces, now, *accepted):
    wording = {"pieces": pieces, "known": lean._known_from(accepted or [TEXT])}
    return lean._render(wording, now, None)


class RealChanges(unittest.TestCase):
    def after(self, old, new, pieces=("Mine.",)):
        self.assertIn(old, TEXT)
        return sent(list(pieces), TEXT.replace(old, new))

    def test_a_new_sentence_is_sent_alone(self):
        self.assertEqual(self.after("a command.", "a command. No sudo."), "Mine. No sudo.")

    def test_a_sentence_that_gains_a_clause_is_sent_whole_even_if_a_piece_copies_from_it(self):
        pieces = [{"copy": r"at most (\d+) s", "as": "Max {1} s."}]
        self.assertEqual(
            self.after("tries.", "tries, and never retry.", pieces),
            "Max 600 s. Wait at most 600 s, and 5 s between tries, and never retry.",
        )

    def test_a_new_item_comes_with_its_heading_and_its_lead_in(self):
        self.assertEqual(self.after("- editing", "- editing\n- mail"), "Mine.\n\n# Limits\nNever use it for:\n- mail")

    def test_a_sentence_comes_with_the_label_of_its_line(self):
        self.assertEqual(self.after("Tell the", "Ask the"), "Mine.\n\n# Limits\n\nIF FULL: Stop. Ask the user.")

    def test_the_items_of_a_changed_lead_in_are_all_sent(self):
        self.assertIn("\nUse it for:\n- editing\n- searching", self.after("Never use", "Use"))

    def test_a_sentence_that_is_broken_over_lines_is_sent_whole(self):
        then = "Ask before you delete\nany file. Be brief."
        self.assertEqual(
            sent(["Mine."], then.replace("any", "a large"), then), "Mine.\n\nAsk before you delete\na large file."
        )

    def test_a_changed_number_is_sent_even_if_the_text_happens_to_state_it(self):
        self.assertEqual(
            self.after("600", "90", ["Up to 90 lines."]), "Up to 90 lines. Wait at most 90 s, and 5 s between tries."
        )

    def test_a_changed_number_is_sent_beside_one_that_follows_the_settings(self):
        forms = (TEXT, TEXT.replace("600", "900"))
        self.assertIn("and 8 s between", sent(["Mine."], TEXT.replace("5 s", "8 s"), *forms))

    def test_text_that_is_dropped_comes_back_only_as_far_as_it_is_new(self):
        self.assertEqual(self.after("a command.", "a command. No sudo.", [""]), "No sudo.")

    def test_words_that_follow_a_folder_are_no_part_of_it(self):
        then = "Save in ~/notes/, read/write only."
        self.assertIn("write/erase", sent(["Mine."], then.replace("read/write", "write/erase"), then))

    def test_chinese(self):
        self.assertEqual(sent(["搜尋。"], "搜尋工單。最多十筆。", "搜尋工單。"), "搜尋。\n最多十筆。")

    def test_the_users_rules_come_last(self):
        wording = {"pieces": ["Mine."], "known": lean._known_from(["Old."]), "rules": ["Ask me."]}
        self.assertEqual(lean._render(wording, "Old. New.", None), "Mine. New. Ask me.")


class NoNews(unittest.TestCase):
    def test_the_same_sentences_fewer_or_in_another_order(self):
        for now in (
            TEXT,
            TEXT.replace("- editing\n", ""),
            TEXT.replace("- editing\n- searching", "- searching\n- editing"),
        ):
            self.assertEqual(sent(["Mine."], now), "Mine.")

    def test_a_sentence_of_any_setting_that_was_seen(self):
        other = f"No passwords. {TEXT}"
        self.assertEqual(sent(["Mine."], other, TEXT, other), "Mine.")

    def test_a_number_that_the_settings_were_seen_to_change(self):
        self.assertEqual(sent(["Mine."], TEXT.replace("600", "30"), TEXT, TEXT.replace("600", "900")), "Mine.")

    def test_a_number_that_a_piece_copies(self):
        pieces = [{"copy": r"at most (\d+) s", "as": "Max {1} s."}]
        self.assertEqual(sent(pieces, TEXT.replace("600", "90")), "Max 90 s.")

    def test_the_count_of_deferred_tools(self):
        self.assertEqual(sent(["Find tools."], "Search 31 more tools.", "Search 5 more tools."), "Find tools.")

    def test_the_folder_of_another_profile_or_machine(self):
        text = "Skills are saved in {}, for later."
        for folder in (
            "~/.hermes/skills/",
            "~/.hermes/profiles/job/skills/",
            "/Users/x Lee/.hermes/skills/",
            "C:\\Users\\x 小明\\AppData\\Local\\hermes\\skills\\",
        ):
            self.assertEqual(sent(["Mine."], text.format(folder), text.format("/home/me/.hermes/skills/")), "Mine.")

    def test_a_new_sentence_that_the_text_has_already(self):
        self.assertEqual(sent(["Mine. No sudo."], f"No sudo. {TEXT}"), "Mine. No sudo.")
