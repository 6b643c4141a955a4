"""Wording that is tied to Hermes's sentences: what is sent when they change."""

import random
import re
import unittest

from support import lean, placement
from support.ties import records_of, shortened


def as_shipped(written, text, spreads, of_the_user=()):
    """Ties that are on record as read against this text. The user's come first, and are not on record."""
    ties = lean._ties_of(list(written))
    return lean._put_on_record(lean._ties_of(list(of_the_user)) + ties, records_of(ties, text, spreads))


class Ties(unittest.TestCase):
    """With no records, a quote stands for the sentence that it spells out."""

    def test_a_changed_sentence_costs_only_itself(self):
        ties = [{"for": "One is long.", "say": "1."}, {"for": "Two is long.", "say": "2."}, {"drop": "Three."}]
        self.assertEqual(shortened(ties, "One is long. Two is long. Three."), "1. 2.")
        self.assertEqual(shortened(ties, "One is long. New. Two is long. Three."), "1. New. 2.")
        self.assertEqual(
            shortened(ties, "Not One is long. Two is long. Three, too."), "Not One is long. 2. Three, too."
        )
        self.assertEqual(shortened(ties, "Two is long."), "2.")

    def test_a_statement_needs_every_one_of_its_sentences(self):
        ties = [{"for": ["A is so.", ["B is so.", "B was so."]], "say": "AB."}]
        for text, sent in {"A is so. B is so.": "AB.", "A is so. B was so.": "AB.", "A is so.": "A is so."}.items():
            self.assertEqual(shortened(ties, text), sent)

    def test_a_sentence_that_stands_twice_is_sent_both_times(self):
        ties = [{"for": "Overwrites.", "say": "write overwrites."}, {"drop": "Counts from 1."}]
        for text in ("write()\nOverwrites.\npatch()\nOverwrites.", "read()\nCounts from 1.\nfind()\nCounts from 1."):
            self.assertEqual(shortened(ties, text), text)
        text = "Remote: new. At most 5 s. Local: old. At most 9 s."
        self.assertEqual(shortened([{"for": "At most {n} s.", "say": "Local max {n} s."}], text), text)

    def test_an_abbreviation_ends_no_sentence(self):
        for words in ("e.g.", "i.e.", "vs.", "and so on..."):
            text = f"Avoid shortcuts, {words} Wait for it."
            self.assertEqual(shortened([{"for": "Wait for it.", "say": "Wait."}], text), text)
            self.assertEqual(shortened([{"for": text, "say": "No shortcuts."}], text), "No shortcuts.")

    def test_a_quote_may_be_pasted_with_white_space_around_it(self):
        self.assertEqual(shortened([{"for": "    One is long. ", "say": "1."}], "One is long."), "1.")

    def test_only_a_value_may_change(self):
        ties = [{"for": "Wait {n} s, 3 times.", "say": "{n} s x3."}]
        self.assertEqual(shortened(ties, "Wait 15 s, 3 times."), "15 s x3.")
        self.assertEqual(shortened(ties, "Wait 15 s, 4 times."), "Wait 15 s, 4 times.")

    def test_a_new_list_item_keeps_the_line_that_introduces_it(self):
        ties = [{"for": ["Never use it for:", "- baking"], "say": "Not for baking."}]
        text = "Never use it for:\n- baking\n- frying\n- boiling"
        self.assertEqual(shortened(ties, text), text)

    def test_new_text_keeps_every_character(self):
        for new in (
            "Never sudo.  Ask.\tTwice.",
            "Prefer scripts. ./run.sh starts one.",
            "../ is refused.",
            "搜尋。最多十筆。",
        ):
            self.assertEqual(shortened([{"for": "Known.", "say": "K."}], f"Known. {new}"), f"K. {new}")
        self.assertEqual(shortened([{"drop": "搜尋工單。"}], "搜尋工單。最多十筆。"), "最多十筆。")

    def test_kept_text_keeps_its_line_breaks(self):
        ties = [{"for": "First.", "say": "1."}, {"keep": ["Mark one.", "Mark two."]}, {"for": "Last.", "say": "9."}]
        self.assertEqual(shortened(ties, "First.\n\nMark one. Mark two.\n\nLast."), "1.\n\nMark one. Mark two.\n\n9.")

    def test_a_tool_is_named_only_where_the_session_has_it(self):
        ties = [{"for": "Prefer grep.", "say": ["Search.", {"say": "Use grep.", "if_tool": "grep"}]}]
        self.assertEqual(shortened(ties, "Prefer grep.", {"grep"}), "Search. Use grep.")
        self.assertEqual(shortened(ties, "Prefer grep.", {"sed"}), "Search.")

    def test_whatever_the_text_no_unknown_word_is_lost_or_moved(self):
        rng, ties = random.Random(6), [{"for": "Known one.", "say": "K."}, {"drop": "- Known two."}]
        for _ in range(500):
            parts = rng.choices(["Known one.", "- Known two.", "u{}.", "- u{}:", "1. u{}", "e.g. u{}!"], k=8)
            text = "".join(part.format(n) + rng.choice([" ", "\n", "\n\n  "]) for n, part in enumerate(parts))
            self.assertEqual(re.findall(r"u\d", shortened(ties, text)), re.findall(r"u\d", text), text)


class InItsPlace(unittest.TestCase):
    """An unread sentence keeps its meaning, under ties that are on record as the shipped ones are."""

    TEXT = (
        "# Cooking\nWash your hands. Light the stove. Stir often.\n\n"
        "USE FOR:\n- soup\n- stew\n\nDO NOT USE FOR:\n- ice\n- salad\n\n"
        "# Cleaning\nScrub the pot. Dry it well.\n\n<checks>\n- Taste it.\n- Count the spoons.\n</checks>"
    )
    TIES = (
        {"drop": ["# Cooking", "Stir often.", "# Cleaning", "<checks>", "</checks>"]},
        {"for": ["Wash your hands.", "Scrub the pot.", "- Taste it."], "say": "Wash, scrub, taste."},
        {"for": "Light the stove.", "say": "Light."},
        {"for": ["USE FOR:", "- soup", "- stew"], "say": "For soup, stew."},
        {"for": ["DO NOT USE FOR:", "- salad"], "say": "Not for salad."},
        {"for": "- ice", "say": "Not for ice."},
        {"for": ["Dry it well.", "- Count the spoons."], "say": "Dry, count."},
    )

    def sent(self, text):
        spreads = {"Wash your hands.": "paragraphs 0 3 4", "Dry it well.": "paragraphs 0 1"}
        return lean._shorten(as_shipped(self.TIES, self.TEXT, spreads), text, None)

    def test_with_none_all_is_shortened(self):
        wanted = "Wash, scrub, taste. Light. For soup, stew. Not for salad. Not for ice. Dry, count."
        self.assertEqual(self.sent(self.TEXT), wanted)

    def test_wherever_it_is_put_it_keeps_its_neighbours_and_its_heading(self):
        new, parts = "The next sentence applies only on Windows.", re.split(r"((?<=\.) |\n+)", self.TEXT)
        for at in range(0, len(parts), 2):
            gap = "\n" if parts[at][0] in "#-<" else " "
            text = "".join([*parts[:at], new, gap, *parts[at:]])
            with self.subTest(parts[at]):
                sent = self.sent(text)
                self.assertIn("".join([*parts[max(0, at - 2) : at], new, gap, parts[at]]), sent)
                headings = [re.findall("# .*", each.partition(new)[0])[-1:] for each in (text, sent)]
                self.assertEqual(headings[1], headings[0])

    def test_a_new_last_item_stays_in_its_list(self):
        sent = self.sent(self.TEXT.replace("</checks>", "- Lock up.\n</checks>"))
        self.assertTrue(sent.endswith("<checks>\n- Taste it.\n- Count the spoons.\n- Lock up.\n</checks>"), sent)

    def test_an_item_that_moves_to_another_lead_in_is_sent_as_written_there(self):
        sent = self.sent(self.TEXT.replace("- ice\n", "").replace("- stew\n", "- stew\n- ice\n"))
        self.assertIn("USE FOR:\n- soup\n- stew\n- ice\n", sent)
        self.assertNotIn("Not for ice", sent)

    def test_a_sentence_that_moves_behind_another_label_is_sent_as_written(self):
        ties = [{"keep": ["HOW: Stir.", "IF BURNT: Stop."]}, {"for": "Add water.", "say": "Water."}]
        read = as_shipped(ties, "HOW: Stir. Add water.\nIF BURNT: Stop.", {})
        self.assertIn("Water.", lean._shorten(read, "HOW: Stir. Add water.\nIF BURNT: Stop.", None))
        moved = "HOW: Stir.\nIF BURNT: Stop. Add water."
        self.assertEqual(lean._shorten(read, moved, None), moved)

    def test_the_items_of_a_lead_in_that_has_changed_or_gone_are_sent_as_written(self):
        for lead_in in ("ALSO USE FOR:\n", ""):
            self.assertNotIn("Not for", self.sent(self.TEXT.replace("DO NOT USE FOR:\n", lead_in)))


class UnderItsHeading(unittest.TestCase):
    """What comes back with what, in a text with sections and lists inside each other."""

    TEXT = (
        "Run the kitchen. Be on time.\n\nWear an apron. Tie your hair back.\n\n"
        "# Cooking\n\nLight the stove. Stir often.\n\n"
        "## For guests\n\nLay the table. Fold the napkins.\n\n"
        "Never serve:\n- old bread\n\n- cold soup\n\n"
        "- these drinks:\n  - sour milk\n\n  - flat beer\n\n  - weak tea\n\n"
        "## For staff\nEat at noon. Share the rest.\n\n"
        "# Cleaning\nScrub the pot. Dry it well.\n\n<checks>\n- Count the spoons.\n- Shut the tap.\n</checks>\n\n"
        "Lock the door. Go home."
    )
    TIES = (
        {"drop": ["# Cooking", "## For guests", "## For staff", "# Cleaning", "<checks>", "</checks>"]},
        {"drop": ["Never serve:", "Stir often.", "Tie your hair back."]},
        {"keep": ["- these drinks:", "Share the rest."]},
        {"for": ["Run the kitchen.", "Be on time."], "say": "Run it, on time."},
        {"for": ["Wear an apron.", "Fold the napkins."], "say": "Apron; napkins for guests."},
        {"for": "Light the stove.", "say": "Light."},
        {"for": "Lay the table.", "say": "Lay for guests."},
        {"for": "- old bread", "say": "No old bread."},
        {"for": "- cold soup", "say": "No cold soup."},
        {"for": "- sour milk", "say": "No sour milk."},
        {"for": "- flat beer", "say": "No flat beer."},
        {"for": "- weak tea", "say": "No weak tea."},
        {"for": "Eat at noon.", "say": "Staff: noon."},
        {"for": ["Scrub the pot.", "Dry it well."], "say": "Scrub, dry."},
        {"for": "- Count the spoons.", "say": "Count."},
        {"for": "- Shut the tap.", "say": "Shut."},
        {"for": ["Lock the door.", "Go home."], "say": "Lock up."},
    )

    def ties(self, *of_the_user):
        return as_shipped(self.TIES, self.TEXT, {"Wear an apron.": "paragraphs 0 4"}, of_the_user)

    def sent(self, old, new):
        self.assertIn(old, self.TEXT)
        return lean._shorten(self.ties(), self.TEXT.replace(old, new), None)

    def test_whatever_the_edit_nothing_is_hidden_and_all_keeps_its_place(self):
        judge, still_short = placement.Judge(lean._shorten, self.ties(), self.TEXT), 0
        for trial in placement.trials([judge], random.Random(25), 400):
            self.assertFalse(trial.faults, trial)
            still_short += trial.is_shortened
        self.assertGreater(still_short, 200)  # sending everything in full would keep every place too

    def test_a_new_item_brings_back_all_that_is_above_it_even_past_a_lead_in_that_is_kept(self):
        sent = self.sent("  - flat beer", "  - flat beer\n  - warm wine")
        wanted = ["# Cooking", "## For guests", "Never serve:", "- these drinks:"]
        self.assertEqual(re.findall(r"(?m)^#.*|.*:$", sent.partition("warm wine")[0]), wanted)

    def test_a_known_sentence_that_comes_back_brings_its_heading(self):
        sent = self.sent("Wear an apron.", "Wear a clean apron.")  # its statement also stood for the napkins
        self.assertIn("# Cooking\n\nLight the stove. Stir often.\n\n## For guests\n\nLay the table. Fold the", sent)

    def test_a_heading_comes_back_with_all_that_it_governs_and_leaves_earlier_sections_short(self):
        sent = self.sent("Scrub the pot.", "Scrub the pot. Rinse it.")
        self.assertTrue(sent.endswith(self.TEXT.partition("Scrub the pot.")[2]), sent)
        self.assertIn("No old bread.", sent)

    def test_and_with_the_heading_that_ends_it(self):
        self.assertIn("Share the rest.\n\n# Cleaning\nScrub the pot.", self.sent("Light the", "Fire up the"))

    def test_a_merge_whose_sentences_part_is_sent_as_written(self):
        sent = self.sent(" Be on time.\n\nWear an apron.", "\n\nWear an apron. Be on time.")
        self.assertTrue(sent.startswith("Run the kitchen.\n\nWear an apron. Be on time."), sent)

    def test_a_sentence_of_the_users_under_a_heading_that_we_drop_gets_it_back(self):
        sent = lean._shorten(self.ties({"for": "Light the {thing}.", "say": "Fire."}), self.TEXT, None)
        self.assertIn("\n# Cooking\n\nFire. Stir often.\n", sent)


class UsersOwnTies(unittest.TestCase):
    TEXT = (
        "Be kind. Be quick.\n\n# Guests\nLay the table. Pour the wine.\n\nNever serve:\n- ice\n- salad\n\n# Staff\nEat."
    )

    def test_one_may_cross_paragraphs_and_headings(self):
        ties = [{"for": ["Be quick.", "Eat."], "say": "Eat quickly."}]
        wanted = self.TEXT.replace("Be quick.", "Eat quickly.").removesuffix("\nEat.")
        self.assertEqual(shortened(ties, self.TEXT), wanted)

    def test_one_applies_beside_untied_sentences_and_stays_under_an_untied_heading_or_lead_in(self):
        ties = [{"for": "Lay the table.", "say": "Lay."}, {"for": "- ice", "say": "- frost"}]
        wanted = self.TEXT.replace("Lay the table.", "Lay.").replace("- ice", "- frost")
        self.assertEqual(shortened(ties, self.TEXT), wanted)

    def test_statements_for_the_items_of_a_list_that_is_sent_keep_their_lines(self):
        ties = [{"for": "- ice", "say": "- frost"}, {"for": "- salad", "say": "- greens"}]
        self.assertIn("\nNever serve:\n- frost\n- greens\n", shortened(ties, self.TEXT))

    def test_a_lead_in_under_a_heading_comes_back_for_an_untied_item(self):
        self.assertEqual(shortened([{"for": ["Never serve:", "- ice"], "say": "No ice."}], self.TEXT), self.TEXT)

    def test_a_heading_goes_only_with_all_that_it_governs(self):
        ties = [{"drop": "# Guests"}, {"for": "Lay the table.", "say": "Lay for guests."}]
        self.assertEqual(shortened(ties, self.TEXT), self.TEXT)
        ties.append({"drop": ["Pour the wine.", "Never serve:", "- ice", "- salad"]})
        self.assertEqual(shortened(ties, self.TEXT), "Be kind. Be quick.\n\nLay for guests.\n\n# Staff\nEat.")

    def test_a_heading_that_ends_one_that_is_sent_stays(self):
        self.assertEqual(shortened([{"for": ["# Staff", "Eat."], "say": "Staff eat."}], self.TEXT), self.TEXT)


class Precedence(unittest.TestCase):
    TEXT = "One is long. Two is long. Three is long."
    OURS = ({"for": ["One is long.", "Two is long."], "say": "1, 2."}, {"for": "Three is long.", "say": "3."})

    def sent(self, *additions):
        ties = lean._ties_of(list(self.OURS))
        entry = lean.Entry("tool", "t", {"ties": ties})
        for items in additions:
            entry = lean._with_added(entry, lean.Entry("tool", "t", lean._added(items)))
        return lean._render(lean._with_records(entry, records_of(ties, self.TEXT)).wording, self.TEXT, None)

    def test_the_users_tie_wins_and_the_rest_of_our_merge_is_sent_as_written(self):
        self.assertEqual(self.sent([{"for": "Two is long.", "say": "Mine."}]), "One is long. Mine. 3.")

    def test_it_wins_over_a_draft_in_an_earlier_or_a_later_file(self):
        mine = [{"for": "Three is long.", "say": "Mine."}]
        draft = [{"for": "Three is long.", "say": "Three.", "drafted": lean.AT_THE_TOP}]
        self.assertEqual({self.sent(draft, mine), self.sent(mine, draft)}, {"1, 2. Mine."})

    def test_of_two_files_the_later_tie_wins_and_each_rule_is_sent_once(self):
        first, second = ([{"for": "Three is long.", "say": say}, "Ask.", f"Rule {say}"] for say in ("A.", "B."))
        self.assertEqual(self.sent(first, second), "1, 2. B. Ask. Rule A. Rule B.")


class Records(unittest.TestCase):
    def sent(self, say, text):
        """The statement "Old." was read against one sentence, and "New." against its successor."""
        records = []
        for statement, sentence in (("Old.", "Wait for it."), ("New.", "Never Wait for it.")):
            key = lean._statement_key(lean._ties_of([{"for": "Wait", "say": statement}])[0])
            records.append(lean.Record("Wait", key, lean._fingerprint(sentence), "0.1"))
        return lean._shorten(lean._put_on_record(lean._ties_of([{"for": "Wait", "say": say}]), records), text, None)

    def test_a_statement_stands_only_for_what_it_was_read_against(self):
        self.assertEqual(self.sent("Old.", "Wait for it."), "Old.")
        self.assertEqual(self.sent("Old.", "Never Wait for it."), "Never Wait for it.")

    def test_a_statement_that_the_user_edits_keeps_its_sentences(self):
        self.assertEqual(self.sent("Mine.", "Wait for it."), "Mine.")
        self.assertEqual(self.sent("Mine.", "Wait a bit."), "Wait a bit.")
