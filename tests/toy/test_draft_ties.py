"""What becomes of a draft: beside other wording, at the next draft, and when Hermes changes."""

import shutil
from unittest import mock

from support import edit, lean, slow, write
from support.ties import TERMINAL
from support.toy_drafts import FIND, FOLDER, LIMIT, TOOLS, DraftCase, asked

FINISH = "Finish every job that you start, and tell the truth about how it went."
MORE = "Use the terminal for each and every one of the things that you do."


class Life(DraftCase):
    def test_it_is_sent_asked_about_once_and_lapses_quietly(self):
        catalog = self.request().tools["tool_search"]["description"]
        self.adopt({FIND: "Search tickets.", LIMIT: f"{LIMIT} Really.", FOLDER: "Allowed folders only."})
        self.assertEqual(self.sent(), f"Search tickets. {LIMIT} Allowed folders only.")
        self.assertEqual(self.sent("show"), "Shows one ticket together with all its comments. Allowed folders only.")
        self.assertEqual(self.request().tools["tool_search"]["description"], catalog)

        changed = TOOLS["find"].replace("20", "50")
        self.serve({"find": changed})
        answer = self.json("--yes", "--strict")
        self.assertEqual((answer["warnings"], answer["notes"], self.sent()), ([], [], changed))
        self.assertEqual(set(asked(self.worksheet())) & {FIND, LIMIT, FOLDER}, set())
        self.assertIn(LIMIT.replace("20", "50"), asked(self.worksheet()))

    def test_a_second_draft_asks_only_what_was_not_answered(self):
        self.adopt({FIND: "Search tickets.", LIMIT: f"{LIMIT} Really."})
        self.assertEqual(set(asked(self.worksheet())) & {FIND, LIMIT, FOLDER}, {FOLDER})
        self.adopt({FOLDER: "-"})
        self.assertEqual(self.sent(), f"Search tickets. {LIMIT}")

    def test_deleting_the_file_undoes_it_and_a_copy_or_a_capture_brings_it_back(self):
        self.adopt({(FIND, LIMIT): "Search; max 20."})
        self.cli("--capture", self.user / "c.json")
        shared = shutil.move(self.draft_file, self.user / "shared.json")
        self.cli("--yes")
        self.assertEqual(self.sent(), TOOLS["find"])
        for words in (["--add-config", shared], ["--config", self.user / "c.json"]):
            self.cli("--yes", *words)
            self.assertEqual(self.sent(), f"Search; max 20. {FOLDER}")

    def test_the_users_own_entries_outrank_it_and_are_not_asked_about(self):
        self.adopt({FIND: "Search.", FOLDER: "Allowed only."})
        mine = {"mcp__desk__find": {"add": [{"for": FIND, "say": "Mine."}]}, "mcp__desk__show": None, "terminal": None}
        write(self.data / "overrides.d/10-mine.json", {"tool_descriptions": mine})
        self.assertEqual(self.json("--yes")["warnings"], [])
        self.assertEqual((self.sent(), self.sent("show")), (f"Mine. {LIMIT} Allowed only.", TOOLS["show"]))
        self.assertNotRegex(self.worksheet().worksheet, "Shows one ticket|Runs one command")

    def test_odd_sentences_and_lists_keep_their_shape(self):
        odd, item = "Put {name} where {name} belongs, and so on... if you can.", "- cooking any kind of soup at all"
        self.serve({"find": f"{odd}\nDo not use it for:\n{item}\n- {FIND}\n\n{LIMIT} {LIMIT}"})
        self.adopt({odd: "Put {name} in.", item: "Soup.", f"- {FIND}": "-", LIMIT: "Max 20."})
        self.assertEqual(self.sent(), "Put {name} in.\nDo not use it for:\n- Soup.\n\nMax 20. Max 20.")

    def test_a_sentence_that_moves_under_a_lead_in_is_sent_as_written(self):
        self.serve({"find": f"Use it for:\n- {FIND}"})
        self.adopt({f"- {FIND}": "For searching."})
        self.serve({"find": f"Never use it for:\n- {FIND}"})
        self.assertEqual(self.sent(), f"Never use it for:\n- {FIND}")

    def test_a_tool_or_a_required_parameter_is_never_left_empty(self):
        self.adopt(
            {FIND: "-", LIMIT: "-", FOLDER: "-", "The command line to run.": "-", "Seconds to wait, at most 600.": "-"}
        )
        parameters = self.request().tools["terminal"]["parameters"]["properties"]
        self.assertEqual((self.sent(), parameters["command"]["description"]), (FIND, "The command line to run."))
        self.assertEqual(parameters["timeout"]["description"], "")

    def test_in_automatic_mode(self):
        self.cli("--auto", "on", "--yes")
        self.adopt({FIND: "Search."})
        self.assertEqual((self.sent(), self.targets()), (f"Search. {LIMIT} {FOLDER}", self.original))

    def test_one_that_would_fail_an_apply_is_left_out(self):
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', f'how it went. {MORE}"\n')
        self.adopt({FINISH: "Finish.", MORE: "Use the shell.", FIND: "Search."})
        self.assertIn("\nFinish. Use the shell.\n", self.request().prompt)
        cut = '__import__("re").sub(" Use the term.*", "", TASK_COMPLETION_GUIDANCE)'
        edit(self.root / "agent/system_prompt.py", "        TASK_COMPLETION_GUIDANCE,", f"        {cut},")
        self.cli("--yes", "--strict")
        self.cli("--check", "--exit-code")
        self.assertIn(f"\n{FINISH}\n", self.request().prompt)
        self.assertTrue(self.sent().startswith("Search."))
        self.assertIn("not used for these", self.adopt({LIMIT: "Max 20."}).warnings[0])

    def test_odd_texts_fail_nothing_and_the_users_wording_of_an_inner_constant_is_not_asked(self):
        edit(self.root / "tools/registry.py", '"The command line to run."', '{"en": "The command."}')
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', f'how it went. {MORE}"\nINNER = "{FINISH}"\n')
        self.configure({"compact_tool_search_schemas": True, "prompt_strings": {"INNER": f"Zebedee's way. {MORE}"}})
        self.serve({"find": f"{FIND}\n\nAllowed:\n\n{self.home}", "show": f"{LIMIT} \ud800"})
        self.cli("--draft", self.user / "sheet.txt")
        self.assertNotIn("Zebedee", (self.user / "sheet.txt").read_text("utf-8"))
        self.adopt({FIND: "Search."})
        self.assertEqual(self.sent(), f"Search.\n\nAllowed:\n\n{self.home}")


class BesideShippedTies(DraftCase):
    """The config's ties are put on record here, as the shipped ones are."""

    def ship(self, ties, text):
        records = []
        for tie in lean._ties_of(ties):
            for sentence in lean._split_sentences(text):
                if [sentence.text] in tie["quotes"]:
                    fingerprint = lean._in_place(lean._fingerprint(sentence.text), sentence)
                    records.append(lean.Record(sentence.text, lean._statement_key(tie), fingerprint, "0.1"))
        patch = mock.patch.object(lean, "_load_records", return_value={"tool mcp__desk__find": records})
        patch.start()
        self.addCleanup(patch.stop)
        self.configure({"compact_tool_search_schemas": True, "tool_descriptions": {"mcp__desk__find": ties}})

    def test_it_brings_them_back_and_they_are_its_examples(self):
        long = "The folder stays the same between calls, so one change of folder is quite enough."
        self.ship([TERMINAL[0], {"for": long, "say": "cwd persists."}], f"{TERMINAL[0]['for']} {long}")
        self.serve({"find": f"{TERMINAL[0]['for']} {LIMIT} {long}"})
        draft = self.worksheet()
        self.assertRegex(draft.worksheet, rf"Given: +\[(\w+)\] {long}\nAnswer: \[\1\] cwd persists.")
        self.assertNotIn(long, asked(draft))
        self.adopt({LIMIT: "Max 20."})
        self.assertEqual(self.sent(), "Run it. Max 20. cwd persists.")

    def test_a_new_item_brings_back_the_lead_in_that_they_took_away(self):
        lead_in, old, new = "Do not use it for:", "- cooking any kind of soup", "- washing all of the dishes"
        self.ship([{"for": [lead_in, old], "say": "Not for soup."}], f"{lead_in}\n{old}")
        self.serve({"find": f"{lead_in}\n{old}\n{new}"})
        self.adopt({old: "Soup.", new: "Dishes."})
        self.assertEqual(self.sent(), f"{lead_in}\n- Soup.\n- Dishes.")

        self.draft_file.unlink()
        self.assertEqual(self.adopt({(old, new): "Soup, dishes."}).overrides[0].unread, ())
        self.assertEqual(self.sent(), f"{lead_in}\n- Soup, dishes.")


@slow
class Invitation(DraftCase):
    def test_one_line_where_over_500_tokens_could_be_shortened(self):
        self.assertNotIn("--draft", self.cli("--yes").out)
        self.serve({f"tool{number}": f"{FIND} {LIMIT}" for number in range(20)})
        for words in (["--yes"], ["--check"]):
            self.assertEqual(self.cli(*words).out.count("--draft"), 1)
        self.assertGreater(self.json("--check")["draftable_tokens"], 500)
        self.adopt({FIND: "Search.", LIMIT: "Max 20."})
        self.assertNotIn("--draft", self.cli("--yes").out)
