"""--draft FILE, --adopt and --draft off, and when a draft is offered."""

import os
import subprocess
import sys
from unittest import mock

from support import SCRIPT, TESTS, edit, lean, run, slow, tree, write
from support.toy_drafts import ASKED, CUTS, FIND, FOLDER, LIMIT, TOOLS, DraftCase, asked
from support.toy_history import History


class Files(DraftCase):
    def reply_file(self, sentence):
        return write(self.user / f"{sentence[:2]}.txt", self.reply({sentence: CUTS[sentence]}))

    def test_from_a_worksheet_to_a_draft_and_back(self):
        sheet = self.user / "sheet.txt"
        self.assertIn("--adopt", self.cli("--draft", sheet).out)
        key = {sentence: key for key, sentence in ASKED.findall(sheet.read_text("utf-8"))}[FIND]
        reply = write(self.user / "reply.txt", f"```\r\n[{key}] searches tickets\r\n```".encode("utf-16"))
        self.assertIn("no terminal", self.refused("--adopt", reply))
        self.assertFalse(self.draft_file.exists())

        shown = self.cli("--adopt", reply, "--yes").out
        self.assertIn("Searches [-the whole tracker for-] tickets [-that match a query-].", shown)
        self.assertEqual(self.sent(), f"Searches tickets. {LIMIT} {FOLDER}")

        drafted = self.draft_file.read_bytes()
        self.assertIn("no terminal", self.refused("--draft", "off"))
        self.cli("--draft", "off", "--yes")
        self.assertEqual((self.sent(), self.draft_file.exists()), (TOOLS["find"], False))
        self.assertIn(drafted, tree(self.data).values(), "it has a backup")

    def test_nothing_of_the_users_own_goes_in(self):
        inner = "Finish every job that you start, and tell the truth about how it went."
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', f'how it went. {FIND}"\nINNER = "{inner}"\n')
        write(self.home / "SOUL.md", "You are the user's very own assistant, and their name is Zebedee. " * 3)
        own = {"tool_descriptions": {"terminal": "Zebedee's shell."}, "prompt_strings": {"INNER": f"Zebedee. {LIMIT}"}}
        self.configure(own)
        self.serve({"find": f"It keeps its files in {self.home}/Zebedee. {FOLDER}"})
        sheet = self.worksheet().worksheet
        self.assertIn(FOLDER, sheet)
        self.assertNotIn("Zebedee", sheet)

    def test_with_nothing_usable_nothing_changes(self):
        before = tree(self.data)
        message = self.refused("--adopt", write(self.user / "reply.txt", "[ffffffff] Late.\nSorry!"), "--yes")
        self.assertRegex(message, r"(?s)Unknown IDs: 1.*Nothing was changed")
        self.assertEqual(tree(self.data), before)

    def test_a_worksheet_replaces_no_other_file(self):
        for path in (write(self.user / "notes.txt", "Mine."), self.home / ".env", self.user, self.draft_file):
            self.assertIn("cannot be saved", self.refused("--draft", path))
        self.assertEqual((self.user / "notes.txt").read_text(), "Mine.")

    def test_a_failed_apply_puts_the_file_of_drafts_back(self):
        self.adopt({FIND: CUTS[FIND]})
        before, reply = tree(self.data), self.reply_file(LIMIT)
        config = write(self.user / "c.json", {"tool_descriptions": {"termnal": "Run."}})
        self.assertIn("termnal", self.refused("--adopt", reply, "--yes", "--add-config", config))
        self.assertEqual(tree(self.data), before)

    def test_ctrl_c_after_the_last_write_leaves_the_file_and_hermes_together(self):
        reply = self.reply_file(FIND)
        with mock.patch.object(lean, "_prune_beside", side_effect=KeyboardInterrupt):
            self.cli("--adopt", reply, "--yes", code=130)
        self.assertEqual((self.draft_file.exists(), self.sent()), (True, f"{CUTS[FIND]} {LIMIT} {FOLDER}"))

    @slow
    def test_ctrl_c_at_any_stage_leaves_the_file_and_hermes_together(self):
        command = [*self.where, "--adopt", self.reply_file(FIND), "--yes"]
        for stage in range(1, 100):
            done = run(sys.executable, TESTS / "support/stop_at.py", "SIGINT", stage, *command, env=os.environ)
            self.assertEqual(self.draft_file.exists(), self.sent() != TOOLS["find"], f"{stage}: {done.stderr}")
            if self.draft_file.exists():
                break
        self.assertTrue(5 < stage < 99, stage)

    def test_a_draft_that_was_read_before_another_was_saved_adds_to_it(self):
        sheet = self.worksheet()
        for sentence in (FIND, LIMIT):
            lean.adopt(self.options, lean.read_answer(sheet, self.reply({sentence: CUTS[sentence]}, sheet)))
        self.assertEqual(self.sent(), f"{CUTS[FIND]} {CUTS[LIMIT]} {FOLDER}")

    @slow
    def test_two_adopts_at_once_are_both_saved_and_sent(self):
        commands = [[*self.where, "--adopt", self.reply_file(sentence), "--yes"] for sentence in (FIND, LIMIT)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        runs = [subprocess.Popen([sys.executable, SCRIPT, *map(str, command)], **quiet) for command in commands]
        self.assertEqual([each.wait() for each in runs], [0, 0])
        self.assertEqual(self.sent(), f"{CUTS[FIND]} {CUTS[LIMIT]} {FOLDER}")
        self.cli("--check", "--exit-code")


class Offer(DraftCase):
    def test_it_is_made_where_500_tokens_of_each_request_are_at_stake(self):
        tools = {f"tool{number}": f"{FIND} {LIMIT}" for number in range(20)}
        self.serve(tools)
        self.assertEqual(self.cli("--yes").out.count("--draft"), 1)
        self.assertGreater(self.json("--check")["draftable_tokens"], 500)

        self.serve(tools, tools={"tool_search": {"defer": [f"mcp__desk__{name}" for name in tools]}})
        self.assertNotIn("--draft", self.cli("--yes").out)
        self.assertLess(self.json("--check")["draftable_tokens"], 250)

    def test_a_deferred_tool_is_asked_about_if_a_chat_has_loaded_it_or_all_are_wanted(self):
        self.serve(
            {"find": FIND, "show": LIMIT}, tools={"tool_search": {"defer": ["mcp__desk__find", "mcp__desk__show"]}}
        )
        History(self.home).chat("A prompt.", calls=[("tool_describe", {"name": "mcp__desk__find"})])
        result = lean.worksheet(self.options, with_model=False)
        self.assertEqual({FIND, LIMIT} & set(asked(result.draft)), {FIND})
        self.assertIn("--all-tools", result.notes[0])

        self.cli("--draft", self.user / "sheet.txt", "--all-tools")
        self.assertIn(f"] {LIMIT}", (self.user / "sheet.txt").read_text("utf-8"))
        draft = lean.read_answer(result.draft, self.reply({FIND: CUTS[FIND]}, result.draft))
        self.assertEqual((draft.tokens_saved, draft.deferred_tokens_saved), (0, 8))
