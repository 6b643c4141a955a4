"""--usage: a thing is unused only if nothing calls it, nothing names it, and the whole history could be read."""

import json
import sqlite3
from unittest import mock

from support import slow, write
from support.toy_history import History, call_messages
from support.usage import IDLE_SKILLS, SEARCH_OFF, SETTINGS, UsageCase, loaded, names_by_kind

JOBS = [
    {"schedule": {"expr": "0 9 1 */3 *"}, "skills": ["quarterly"], "prompt": "Use mcp__books__close_quarter."},
    {"enabled": False, "state": "paused", "skills": ["resting"], "prompt": "請用send_a_letter_to_office_1寄出。"},
    {"skill": "research/arxiv", "prompt": "", "enabled_toolsets": ["web_search"]},
    {"skills": ["folder-of-job"], "prompt": "", "script": "fetch.py"},
]


class InUse(UsageCase):
    """One history has every case, each with a skill or a tool of its own. The tests share its answer."""

    found = None

    def setUp(self):
        if not InUse.found:
            super().setUp()
            self.pin(SEARCH_OFF)  # so that each server and toolset costs its full size
            self.write_skills()
            self.write_chats()
            write(self.home / "cron/jobs.json", {"jobs": JOBS})
            write(self.home / "scripts/fetch.py", "print('Now use send_a_letter_to_office_2.')")
            InUse.found = self.usage("--days", 7)

    def write_skills(self):
        for name in ("quarterly", "resting", "arxiv", "noted-path", "viewed-path", "pinned", "next-step"):
            self.skill(f"research/{name}")
        for kind in ("job", "note", "view"):
            self.skill(f"research/folder-of-{kind}", f"name: name-of-{kind}\n")
        self.skill("work/leader", "requires_toolsets: [delegation]\n", "Draw with `image_generate`; then next-step.")
        self.skill("research/next-step", "requires_tools: [write_file]\n")
        self.skill(f"work/{IDLE_SKILLS[0]}", body="Use `search_files`.")

    def write_chats(self):
        ongoing = self.history.chat(self.short, "telegram", days_ago=45, calls=["memory"])
        self.fill(days=20)
        self.history.go_on(ongoing, days_ago=1, calls=["todo_list"])
        views = [("skill_view", {"name": name}) for name in ("research/viewed-path", "folder-of-view", "leader")]
        old_names = ["cronjob", "mcp_mail_send_a_letter_to_office_3"]
        chat = self.history.chat(self.long, days_ago=25, calls=[*old_names, *views])
        self.history.go_on(chat, days_ago=25, messages=call_messages("mcp__sums__average")[:1])
        notes = {"research/noted-path": loaded(1), "folder-of-note": loaded(1), "pinned": {"pinned": True}}
        write(self.home / "skills/.usage.json", {**notes, "songs": loaded(90)})

    def assert_in_use(self, *names):
        unused = [*self.found["unused_tools"], *self.found["unused_skills"], *self.found["unused_servers"]]
        advised = [name for each in self.found["advice"] if each["removes_ability"] for name in each["names"]]
        self.assertEqual(set(names) & {*unused, *advised}, set())
        self.assertLessEqual(set(names), {key.partition(" ")[2] for key in self.found["costs"]}, "each one exists")

    def test_what_nothing_calls_or_names_in_seven_days_is_unused(self):
        self.assertEqual((self.found["too_early"], self.found["incomplete"]), (False, []))
        self.assertEqual(names_by_kind(self.found)["skills"], [*IDLE_SKILLS, "poems", "songs"])
        self.assertIn("mcp__mail__send_a_letter_to_office_10", self.found["unused_tools"])

    def test_the_skill_and_the_tool_of_a_job_that_has_not_run_yet(self):
        self.assert_in_use("quarterly", "mcp__books__close_quarter", "books")

    def test_those_of_a_paused_job_which_names_the_tool_as_its_server_does(self):
        self.assert_in_use("resting", "mcp__mail__send_a_letter_to_office_1", "mail")

    def test_the_toolsets_of_a_job_and_what_its_script_names(self):
        self.assert_in_use("web_search", "mcp__mail__send_a_letter_to_office_2")

    def test_a_skill_that_is_loaded_by_its_path(self):
        self.assert_in_use("arxiv", "noted-path", "viewed-path")

    @slow
    def test_a_skill_that_is_loaded_by_a_folder_whose_name_is_not_its_own(self):
        self.assert_in_use("name-of-job", "name-of-note", "name-of-view")

    @slow
    def test_a_pinned_skill(self):
        self.assert_in_use("pinned")

    def test_a_tool_that_was_called_by_its_name_in_an_older_release(self):
        self.assert_in_use("cronjob_manage", "mcp__mail__send_a_letter_to_office_3")

    def test_a_tool_whose_call_has_no_answer_that_names_it(self):
        self.assert_in_use("mcp__sums__average")

    def test_what_a_skill_in_use_requires_or_mentions_is_in_use_at_any_depth(self):
        self.assert_in_use("delegate_task", "image_generate", "next-step", "write_file")

    def test_what_only_an_unused_skill_mentions_is_unused(self):
        self.assertIn("search_files", self.found["unused_tools"])

    def test_of_an_old_chat_only_the_recent_calls_count(self):
        self.assert_in_use("todo_list")
        self.assertIn("memory", self.found["unused_tools"])


class Gaps(UsageCase):
    def setUp(self):
        super().setUp()
        self.fill()

    def assert_incomplete(self, reason):
        usage = self.usage()
        self.assertRegex(" ".join(usage["incomplete"]), reason)
        self.assertEqual([usage[f"unused_{kind}"] for kind in ("tools", "servers", "skills")], [[], [], []])
        self.assertEqual([each["kind"] for each in usage["advice"] if each["removes_ability"]], [])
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

    @slow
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
        self.assertRegex(out, "could not be read.*no removal is advised")
        self.assertNotRegex(out, "too early|Unused|Removes")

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
    def test_a_list_of_jobs_or_notes_on_skills_that_cannot_be_read(self):
        for name in ("cron/jobs.json", "skills/.usage.json"):
            with self.subTest(name):
                path = write(self.home / name, '{"jobs": [{"skills": ["songs"')
                self.assert_incomplete("jobs.*skills")
                path.unlink()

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
