"""What becomes of a draft: beside other wording, at the next draft, and when Hermes changes."""

import re
import shutil
from unittest import mock

from support import edit, lean, write
from support.ties import TERMINAL
from support.toy_drafts import CUTS, FIND, FOLDER, LIMIT, TOOLS, DraftCase, asked

FINISH = "Finish every job that you start, and tell the truth about how it went."
MORE = "Use the terminal for each and every one of the things that you do."
NOTE = "The note itself."
SEARCH = {FIND: CUTS[FIND]}


class Life(DraftCase):
    def test_it_is_sent_asked_about_once_and_lapses_quietly(self):
        catalog = self.request().tools["tool_search"]["description"]
        self.adopt({**CUTS, LIMIT: "Max 20."})
        self.assertEqual(self.sent(), f"{CUTS[FIND]} {LIMIT} {CUTS[FOLDER]}")
        self.assertEqual(self.sent("show"), TOOLS["show"].replace(FOLDER, CUTS[FOLDER]))
        self.assertEqual(self.request().tools["tool_search"]["description"], catalog)
        self.assertEqual(set(asked(self.worksheet())) & {FIND, LIMIT, FOLDER}, set())

        changed = TOOLS["find"].replace("20", "50")
        self.serve({"find": changed})
        answer = self.json("--yes", "--strict")
        self.assertEqual((answer["warnings"], answer["notes"], self.sent()), ([], [], changed))
        self.assertIn(LIMIT.replace("20", "50"), asked(self.worksheet()))

    def test_a_second_draft_asks_only_what_was_not_answered(self):
        self.adopt({FIND: "-", LIMIT: LIMIT})
        self.assertEqual(set(asked(self.worksheet())) & {FIND, LIMIT, FOLDER}, {FOLDER})
        self.adopt({FOLDER: CUTS[FOLDER]})
        self.assertEqual(self.sent(), f"{LIMIT} {CUTS[FOLDER]}")

    def test_cuts_and_drops_lapse_when_their_tool_loses_an_enum_a_default_or_a_sentence(self):
        def described(tool, parameter):
            return self.request().tools[tool]["parameters"]["properties"][parameter]["description"]

        registry, wait = self.root / "tools/registry.py", "Seconds to wait, at most 600."
        self.serve({"find": f"{FIND}\n\n{LIMIT}"})
        self.adopt({NOTE: "-", wait: "Seconds, at most 600.", FIND: "-"})
        edit(registry, '"enum": ["add", "remove"]', '"enum": ["add", "remove", "list"]')
        self.assertNotIn(NOTE, described("memory", "content"), "a tool that gains something keeps them")
        self.assertEqual((described("terminal", "timeout"), self.sent()), ("Seconds, at most 600.", LIMIT))

        edit(registry, ', "enum": ["add", "remove", "list"]', "")
        edit(registry, '"default": 60, ', "")
        self.serve({"find": f"{FIND}\n\n{FOLDER}"})
        self.assertIn(NOTE, described("memory", "content"))
        self.assertEqual((described("terminal", "timeout"), self.sent()), (wait, f"{FIND}\n\n{FOLDER}"))

        self.adopt({FIND: CUTS[FIND]})
        self.assertEqual(self.sent(), f"{CUTS[FIND]}\n\n{FOLDER}")

    def test_deleting_the_file_undoes_it_and_a_copy_or_a_capture_brings_it_back(self):
        self.adopt({(FIND, LIMIT): f"{CUTS[FIND]} {CUTS[LIMIT]}"})
        self.cli("--capture", self.user / "c.json")
        shared = shutil.move(self.draft_file, self.user / "shared.json")
        self.cli("--yes")
        self.assertEqual(self.sent(), TOOLS["find"])
        for words in (["--add-config", shared], ["--config", self.user / "c.json"]):
            self.cli("--yes", *words)
            self.assertEqual(self.sent(), f"{CUTS[FIND]} {CUTS[LIMIT]} {FOLDER}")

    def test_the_users_own_entries_outrank_it_and_are_not_asked_about(self):
        self.adopt({**SEARCH, FOLDER: CUTS[FOLDER]})
        mine = {"mcp__desk__find": {"add": [{"for": FIND, "say": "Mine."}]}, "mcp__desk__show": None, "terminal": None}
        write(self.data / "overrides.d/10-mine.json", {"tool_descriptions": mine})
        self.assertEqual(self.json("--yes")["warnings"], [])
        self.assertEqual((self.sent(), self.sent("show")), (f"Mine. {LIMIT} {CUTS[FOLDER]}", TOOLS["show"]))
        self.assertNotRegex(self.worksheet().worksheet, "Shows one ticket|Runs one command")

    def test_a_sentence_that_moves_under_a_lead_in_is_sent_as_written(self):
        self.serve({"find": f"Use it for:\n- {FIND}\nNever use it for:\n- soup"})
        self.adopt({f"- {FIND}": CUTS[FIND]})
        self.assertIn(CUTS[FIND], self.sent())
        self.serve({"find": f"Use it for:\n- {FIND}\nNever use it for:\n- soup\n- {FIND}"})
        self.assertTrue(self.sent().endswith(f"\n- soup\n- {FIND}"))

    def test_a_tool_or_a_required_parameter_is_never_left_empty(self):
        shows, command = "Shows one ticket together with all its comments.", "The command line to run."
        self.serve({"find": f"{FIND} {shows}"})
        self.adopt({FIND: "-", shows: "-", command: "-"})
        parameters = self.request().tools["terminal"]["parameters"]["properties"]
        self.assertEqual((self.sent(), parameters["command"]["description"]), (FIND, command))

    def test_in_automatic_mode(self):
        self.cli("--auto", "on", "--yes")
        self.adopt(SEARCH)
        self.assertEqual((self.sent(), self.targets()), (f"{CUTS[FIND]} {LIMIT} {FOLDER}", self.original))

    def test_one_that_would_fail_an_apply_is_left_out(self):
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', f'how it went. {MORE}"\n')
        self.adopt({FINISH: "Finish.", MORE: "Use terminal.", **SEARCH})
        self.assertIn("\nFinish. Use terminal.\n", self.request().prompt)
        cut = '__import__("re").sub(" Use the term.*", "", TASK_COMPLETION_GUIDANCE)'
        edit(self.root / "agent/system_prompt.py", "        TASK_COMPLETION_GUIDANCE,", f"        {cut},")
        self.cli("--yes", "--strict")
        self.cli("--check", "--exit-code")
        self.assertIn(f"\n{FINISH}\n", self.request().prompt)
        self.assertTrue(self.sent().startswith(CUTS[FIND]))
        self.assertIn("not used for these", self.adopt({LIMIT: CUTS[LIMIT]}).warnings[0])

    def test_odd_texts_fail_nothing(self):
        edit(self.root / "tools/registry.py", '"The command line to run."', '{"en": "The command."}')
        self.serve({"find": f"{FIND}\n\nAllowed:\n\n{self.home}", "show": f"{LIMIT} \ud800"})
        self.adopt(SEARCH)
        self.assertEqual(self.sent(), f"{CUTS[FIND]}\n\nAllowed:\n\n{self.home}")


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

    def test_it_brings_them_back_and_the_likely_saving_counts_that(self):
        self.ship(TERMINAL, f"{TERMINAL[0]['for']} {TERMINAL[1]['for']}")
        self.serve({"find": f"{TERMINAL[0]['for']} {LIMIT} {TERMINAL[1]['for']}"})
        draft = self.worksheet()
        only_this = tuple(text for text in draft.texts if text.name == "mcp__desk__find")
        plan = lean.draft_plan(lean.replace(draft, model="toy-7b", texts=only_this))
        saved = self.adopt({LIMIT: CUTS[LIMIT]}).draft.tokens_saved
        self.assertAlmostEqual(int(re.search(r"save about (\d+)", plan)[1]), saved, delta=2)
        self.assertEqual(self.sent(), f"Run it. {CUTS[LIMIT]} cwd persists.")

    def test_a_new_item_brings_back_the_lead_in_that_they_took_away(self):
        lead_in, old, new = "Use this for:", "- cooking any kind of soup", "- washing all of the dishes"
        self.ship([{"for": [lead_in, old], "say": "For soup."}], f"{lead_in}\n{old}")
        self.serve({"find": f"{lead_in}\n{old}\n{new}"})
        self.assertEqual(self.adopt({old: "soup.", new: "dishes."}).overrides[0].unread, ())
        self.assertEqual(self.sent(), f"{lead_in}\n- soup\n- dishes")
