"""What real chats were sent, by Hermes's state.db: a chat with the long text is no green."""

import itertools
import json
import sqlite3
from unittest import mock

from support import ODD_NAME, ToyCase, edit, lean, slow, stamps, tree, write
from support.history import HistoryCase
from support.toy_history import JOURNALS, LAYOUTS, PRIVATE, History


class NotSent(HistoryCase):
    def test_the_latest_chat_of_each_platform_decides_in_every_kind_of_database(self):
        for layout, journal in itertools.product(LAYOUTS, JOURNALS):
            with self.subTest(layout=layout, journal=journal):
                history = History(self.home, layout, journal)
                history.chat(self.short, "telegram")
                self.assert_green()
                history.chat(self.long, "telegram")
                history.chat(self.short, "cli")
                self.assert_not_sent("telegram")
                history.chat(self.long, "cron")
                self.assert_not_sent("cron", "telegram")
                history.chat(self.short, "telegram")
                history.chat(self.short, "cron")
                self.assert_green()

    def test_the_message_has_the_platform_and_the_likely_reasons(self):
        self.history.chat(self.long, "telegram")
        self.assertRegex(self.cli("--check").out, r"(?s)telegram.*running since before.*safe mode.*another install")

    def test_an_apply_clears_it_until_the_next_long_chat(self):
        self.history.chat(self.long)
        self.assertEqual(self.json("--yes")["state"], "ok")
        self.assert_green()
        self.history.chat(self.long)
        self.assert_not_sent("cli")

    def test_a_chat_from_before_the_apply_is_no_evidence_even_where_it_goes_on(self):
        old = self.history.chat(self.long, days_ago=1, end_reason="compression")
        self.history.chat(self.long, parent_session_id=old)
        self.assert_green()

    def test_a_chat_that_follows_a_reset_is_a_new_one(self):
        old = self.history.chat(self.short, "telegram", end_reason="session_reset")
        self.history.chat(self.long, "telegram", parent_session_id=old)
        self.assert_not_sent("telegram")

    @slow
    def test_a_branch_has_a_copy_of_an_old_prompt_and_is_no_evidence(self):
        old = self.history.chat(self.long, "desktop", days_ago=3)
        marked = json.dumps({"_branched_from": old})
        self.history.chat(self.long, "desktop", parent_session_id=old, model_config=marked)
        self.assert_green()

    def test_a_subagent_is_no_evidence_either_way_whatever_its_source_says(self):
        parent = self.history.chat(self.short, "desktop")
        marks = {"parent_session_id": parent, "model_config": json.dumps({"_delegate_from": parent})}
        self.history.chat(self.long, "desktop", **marks)
        self.history.chat(self.long, "subagent", parent_session_id=parent)
        self.assert_green()
        self.history.chat(self.long, "desktop")
        self.history.chat(self.short, "desktop", **marks)
        self.assert_not_sent("desktop")

    def test_chats_that_are_stored_as_local_go_by_the_platform_that_began_them(self):
        self.history.chat(self.long, "local", created_source="desktop")
        self.history.chat(self.short, "local", created_source="cli")
        self.assert_not_sent("desktop")

    def test_a_chat_with_no_prompt_yet_says_nothing_either_way(self):
        self.history.chat(None)
        self.assert_green()
        self.history.chat(self.long)
        self.history.chat(None)
        self.assert_not_sent("cli")

    def test_a_prompt_that_is_not_hermes_own_is_no_alarm(self):
        self.history.chat("You answer questions about trains.", "api_server")
        self.assert_green()

    def test_a_memory_that_quotes_a_sentence_of_the_long_text_is_no_alarm(self):
        for line in set(self.long.splitlines()) - set(self.short.splitlines()):
            self.history.chat(f"{self.short}\n\nThe user once asked about this: {line}")
            self.assert_green()

    def test_the_chats_of_every_profile_count(self):
        History(write(self.home / "profiles/bot/config.yaml", {}).parent).chat(self.long, "irc")
        self.assert_not_sent("irc")

    def test_after_a_restore_long_chats_are_what_the_user_asked_for(self):
        self.cli("--restore")
        self.history.chat(self.long)
        self.assertEqual(self.json("--check")["cause"], "restored")

    @slow
    def test_in_automatic_mode_also_after_an_update(self):
        self.cli("--auto", "on", "--yes")
        self.history.chat(self.long)
        self.assert_not_sent("cli")
        edit(self.root / "tools/registry.py", "Opens one", "Opens a")
        self.assert_not_sent("cli")

    @slow
    def test_wording_that_leaves_the_prompt_alone_raises_no_alarm(self):
        self.apply({"tool_descriptions": {"terminal": "Run it."}, "skill_index_descriptions": "all"})
        self.history.chat(self.request().prompt)
        self.assert_green()

    @slow
    def test_a_short_chat_is_known_whatever_the_user_has_changed_since(self):
        write(self.home / "SOUL.md", "Speak Welsh.")
        self.settings(agent={"disabled_toolsets": ["memory"]}, skills={"disabled": ["poems", "songs", "hermes-agent"]})
        self.history.chat(self.request(platform="desktop").prompt, "desktop")
        self.assert_green()


class Reading(HistoryCase):
    def test_it_creates_and_changes_no_file(self):
        for journal in JOURNALS:
            History(self.home, journal=journal).chat(self.long)
            before = stamps(self.scratch), tree(self.scratch)
            self.assert_not_sent("cli")
            self.assertEqual((stamps(self.scratch), tree(self.scratch)), before)

    def test_it_creates_no_file_beside_a_damaged_database_with_a_log(self):
        for name in ("state.db", "state.db-wal"):
            write(self.home / name, "damaged")
        before = stamps(self.home)
        self.assert_green()
        self.assertEqual(stamps(self.home), before)

    def test_it_sees_the_chats_that_are_only_in_the_log_of_a_running_hermes(self):
        with self.history.open() as running:
            running.execute("SELECT count(*) FROM sessions")
            self.history.chat(self.long)
            names = set(self.home.iterdir())
            self.assert_not_sent("cli")
            self.assertEqual(set(self.home.iterdir()), names)

    def test_hermes_can_write_while_it_reads(self):
        for journal in JOURNALS:
            history = History(self.home, journal=journal)
            for _ in range(3):
                history.chat(self.long)

            def write_midway(log, history=history):
                rows = log.ask("SELECT id FROM sessions")
                rows.fetchone()
                try:
                    return history.chat(self.short)
                finally:
                    rows.close()

            with history.open() as running:
                running.execute("SELECT count(*) FROM sessions").fetchall()
                self.assertIsNotNone(lean._ask_chat_log(self.home, {}, write_midway), journal)

    def test_a_busy_database_is_no_evidence(self):
        history = History(self.home, journal="DELETE")
        history.chat(self.long)
        with history.open() as running:
            running.execute("BEGIN EXCLUSIVE")
            self.assert_green()
        self.assert_not_sent("cli")

    def test_a_damaged_database_is_no_evidence(self):
        self.history.chat(self.long)
        whole = self.history.path.read_bytes()
        for content in (b"", b"no database", whole[:100], whole[:5000], whole[:4096] + b"\xff" * (len(whole) - 4096)):
            write(self.history.path, content)
            self.assert_green()
        self.history.path.unlink()
        self.assert_green()
        self.history.path.mkdir()
        self.assert_green()

    def test_a_database_of_an_unknown_layout_is_no_evidence(self):
        for change in (
            "DROP TABLE sessions",
            "DROP TABLE system_prompts",
            "ALTER TABLE sessions RENAME COLUMN source TO origin",
            "ALTER TABLE sessions RENAME COLUMN started_at TO began",
            "UPDATE system_prompts SET prompt = x'1f8b00ff'",
        ):
            with self.subTest(change):
                history = History(self.home)
                history.chat(self.long)
                with history.open() as database:
                    database.execute(change)
                self.assert_green()

    def test_times_of_an_unknown_form_do_not_make_old_chats_new(self):
        for form in ("datetime(started_at, 'unixepoch')", "started_at * 1000"):
            with self.subTest(form):
                history = History(self.home)
                history.chat(self.long, days_ago=9)
                with history.open() as database:
                    database.execute(f"UPDATE sessions SET started_at = {form}")
                self.assert_green()

    def test_no_text_of_a_prompt_or_a_message_leaves_sql(self):
        self.history.chat(self.long, calls=["terminal", ("execute_code", {"code": f"read_file('{PRIVATE}')"})])
        self.history.chat(self.long, calls=[("skill_view", {"name": PRIVATE}), ("tool_call", {"name": "todo_list"})])
        texts, connect = [], sqlite3.connect

        def watched(*args, **kwargs):
            database = connect(*args, **kwargs)
            database.text_factory = lambda data: texts.append(data.decode()) or texts[-1]
            return database

        with mock.patch("sqlite3.connect", watched):
            shown = [self.cli(action, "--json").out for action in ("--check", "--usage")]
        self.assertIn("cli", texts)
        self.assertNotIn(PRIVATE, repr([texts, shown, tree(self.data)]))
        self.assertLess(max(map(len, texts)), 40)


@slow
class OddFolder(ToyCase):
    home_name = f"{ODD_NAME} 100%41 #1"

    def test_the_database_is_found(self):
        long = self.request().prompt
        self.cli("--yes")
        History(self.home).chat(long)
        self.assertEqual(self.json("--check")["cause"], "not_sent")
