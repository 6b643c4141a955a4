"""--usage: a thing is unused only if nothing has called it, by any name, and the whole history could be read."""

import json
import sqlite3
from unittest import mock

from support import slow, write
from support.toy_history import History, call_messages
from support.usage import IDLE_SKILLS, SETTINGS, UsageCase, loaded, names_by_kind


class InUse(UsageCase):
    """One history has every case, each with a skill or a tool of its own. The tests share its answer."""

    found = None

    def setUp(self):
        if not InUse.found:
            super().setUp()
            for kind in ("note", "view"):
                self.skill(f"research/path-of-{kind}")
                self.skill(f"research/folder-of-{kind}", f"name: name-of-{kind}\n")
            self.write_chats()
            InUse.found = self.usage("--days", 7)

    def write_chats(self):
        ongoing = self.history.chat(self.short, "telegram", days_ago=45, calls=["memory"])
        self.fill(days=20)
        self.history.go_on(ongoing, days_ago=1, calls=["todo_list"])
        views = [("skill_view", {"name": name}) for name in ("research/path-of-view", "folder-of-view")]
        old_names = ["cronjob", "mcp_mail_send_a_letter_to_office_3"]
        chat = self.history.chat(self.long, days_ago=25, calls=[*old_names, *views])
        self.history.go_on(chat, days_ago=25, messages=call_messages("mcp__sums__average")[:1])
        notes = {"research/path-of-note": loaded(1), "folder-of-note": loaded(1), "songs": loaded(90)}
        write(self.home / "skills/.usage.json", notes)

    def assert_in_use(self, *names):
        unused = {*self.found["unused_tools"], *self.found["unused_skills"], *self.found["unused_servers"]}
        self.assertEqual(set(names) & unused, set())
        self.assertLessEqual(set(names), {key.partition(" ")[2] for key in self.found["costs"]}, "each one exists")

    def test_what_nothing_has_called_in_thirty_days_is_unused_though_seven_are_shown(self):
        self.assertEqual((self.found["too_early"], self.found["incomplete"]), (False, []))
        self.assertEqual(self.found["unused_skills"], ["hermes-agent", *IDLE_SKILLS, "poems", "songs"])
        self.assertIn("mcp__mail__send_a_letter_to_office_10", self.found["unused_tools"])

    def test_a_skill_that_is_loaded_by_its_path(self):
        self.assert_in_use("path-of-note", "path-of-view")

    def test_a_skill_that_is_loaded_by_a_folder_whose_name_is_not_its_own(self):
        self.assert_in_use("name-of-note", "name-of-view")

    def test_a_tool_that_was_called_by_its_name_in_an_older_release(self):
        self.assert_in_use("cronjob_manage", "mcp__mail__send_a_letter_to_office_3", "mail")

    def test_a_tool_whose_call_has_no_answer_that_names_it(self):
        self.assert_in_use("mcp__sums__average")

    def test_of_an_old_chat_only_the_recent_calls_count(self):
        self.assert_in_use("todo_list")
        self.assertIn("memory", self.found["unused_tools"])


class Gaps(UsageCase):
    def setUp(self):
        super().setUp()
        self.fill()

    def assert_incomplete(self, reason):
        answer = self.json("--usage")
        usage = answer["usage"]
        self.assertRegex(" ".join(usage["incomplete"]), reason)
        self.assertEqual([usage[f"unused_{kind}"] for kind in ("tools", "servers", "skills")], [[], [], []])
        self.assertNotIn("skills", names_by_kind(answer))
        self.assertFalse(usage["too_early"])

    def meeting_writes(self, times):
        """Another program saves a chat during each of the first few reads, just too late for its calls to be seen."""
        connect, self.writes = sqlite3.connect, 0
        statements = []

        def write_midway(statement):
            if any("tool_calls" in each for each in statements) and self.writes < times:
                self.writes += 1
                self.history.chat(self.short, calls=["mcp__mail__send_a_letter_to_office_0"])
            statements.append(statement)

        def watched(*args, **options):
            database = connect(*args, **options)
            if options.get("uri"):  # not the writer's
                statements.clear()
                database.set_trace_callback(write_midway)
            return database

        return mock.patch("sqlite3.connect", watched)

    def test_a_read_that_meets_a_write_is_made_again(self):
        with self.meeting_writes(1):
            usage = self.usage()
        self.assertEqual(self.writes, 1)
        self.assertEqual((usage["too_early"], usage["incomplete"], usage["unused_servers"]), (False, [], ["books"]))

    @slow
    def test_where_every_read_meets_one_that_is_reported(self):
        with self.meeting_writes(1000):
            self.assert_incomplete("could not be read")

    @slow
    def test_a_locked_database_is_not_too_early_and_the_output_says_what_is_missing(self):
        self.history.execute("PRAGMA journal_mode = DELETE")
        with self.history.open() as running:
            running.execute("BEGIN EXCLUSIVE")
            out = self.cli("--usage").out
        self.assertRegex(out, "could not be read.*nothing is listed as not called")
        self.assertNotRegex(out, "too little|not called:|not loaded:|unused skills")

    @slow
    def test_a_damaged_database(self):
        write(self.history.path, b"no database")
        self.assert_incomplete("could not be read")

    @slow
    def test_with_no_database_nothing_is_called_unused(self):
        self.history.path.unlink()
        usage = self.usage()
        self.assertEqual((usage["chats"], usage["unused_tools"], usage["unused_skills"]), (0, [], []))

    @slow
    def test_notes_on_skills_that_cannot_be_read(self):
        write(self.home / "skills/.usage.json", '{"songs": {"use_count": ')
        self.assert_incomplete("notes on skills")

    def prune(self, chat):
        self.history.execute("DELETE FROM messages WHERE session_id = ?", chat)
        self.history.execute("DELETE FROM sessions WHERE id = ?", chat)

    @slow
    def test_pruned_chats(self):
        self.history = History(self.home)
        pruned = self.history.chat(self.short, days_ago=20, calls=["mcp__mail__send_a_letter_to_office_0"])
        self.fill()
        self.prune(pruned)
        self.assert_incomplete("pruned")

    @slow
    def test_pruned_chats_beside_an_older_one_that_is_still_open(self):
        self.history = History(self.home)
        self.history.chat(self.short, "telegram", days_ago=60, calls=["terminal"])
        calls = ["mcp__mail__send_a_letter_to_office_0"]
        pruned = [self.history.chat(self.short, days_ago=days, calls=calls) for days in range(29, 9, -1)]
        self.fill()
        for chat in pruned:
            self.prune(chat)
        self.assert_incomplete("pruned")

    @slow
    def test_chats_that_were_pruned_long_ago_are_no_gap(self):
        self.history = History(self.home)
        pruned = self.history.chat(self.short, days_ago=100, calls=["memory"])
        self.history.chat(self.short, days_ago=80, calls=["memory"])
        self.fill()
        self.prune(pruned)
        self.assertEqual(self.usage()["incomplete"], [])

    @slow
    def test_a_hermes_that_is_set_to_prune_early(self):
        self.settings(**SETTINGS, sessions={"auto_prune": True, "retention_days": 10})
        self.assert_incomplete("pruned")

    @slow
    def test_calls_in_a_shape_that_we_do_not_know(self):
        changes = [
            ("UPDATE messages SET tool_name = NULL, tool_calls = ?", json.dumps({"calls": [{"tool": 7}]})),
            ("UPDATE messages SET tool_name = NULL, tool_calls = NULL",),  # they have moved to another table
            ("ALTER TABLE messages RENAME COLUMN tool_calls TO calls",),
        ]
        self.history.execute("UPDATE sessions SET tool_call_count = 3")
        for change in changes:
            with self.subTest(change[0]):
                self.history.execute(*change)
                self.assert_incomplete("form")

    @slow
    def test_times_in_a_form_that_we_do_not_know(self):
        self.history.execute("UPDATE sessions SET started_at = datetime(started_at, 'unixepoch')")
        self.history.execute("UPDATE messages SET timestamp = datetime(timestamp, 'unixepoch')")
        self.assert_incomplete("form")
