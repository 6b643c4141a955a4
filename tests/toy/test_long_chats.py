"""A chat on a messaging platform never ends, and keeps the text that it began with. A check counts those in use."""

import time

from support import slow, write
from support.history import HistoryCase
from support.toy_history import DAY, LAYOUTS, PRIVATE, History


class LongChats(HistoryCase):
    def old_chat(self, prompt, platform, *, history=None, silent_for=0, **columns):
        """One that began two days ago. Its last message is `silent_for` seconds old."""
        history = history or self.history
        chat = history.chat(prompt, platform, days_ago=2, **columns)
        time.sleep(0.02)  # Windows's clock is coarse, and the message must come after the apply
        with history.open() as database:
            add = "INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, 'user', ?, ?)"
            database.execute(add, (chat, PRIVATE, time.time() - silent_for))
        return chat

    def counts(self):
        """It is a note, so all else is as green as ever."""
        self.assert_green()
        return self.json("--check")["long_chats"]

    def test_they_are_counted_by_platform_until_each_is_ended(self):
        for layout in LAYOUTS:
            with self.subTest(layout):
                self.history = History(self.home, layout)
                chats = [self.old_chat(self.long, platform) for platform in ("irc", "telegram", "telegram")]
                self.assertEqual(self.counts(), {"telegram": 2, "irc": 1})
                shown = self.cli("--check").out
                self.assertRegex(shown, "still get the long text: telegram 2, irc 1.*send /new")
                self.assertNotIn(PRIVATE, shown)
                with self.history.open() as database:
                    database.executemany("UPDATE sessions SET end_reason = 'session_reset' WHERE id = ?", zip(chats))
                self.assertEqual(self.counts(), {})
                self.assertNotIn("/new", self.cli("--check").out)

    def test_not_one_that_is_silent_or_short_or_has_nobody_to_send_new(self):
        self.old_chat(self.long, "irc", silent_for=DAY)
        self.old_chat(self.short, "telegram")
        self.old_chat(None, "discord")
        self.old_chat(self.long, "cron")
        self.old_chat(self.long, "subagent")
        self.old_chat(self.long, "signal")
        self.assertEqual(self.counts(), {"signal": 1})

    def test_those_of_all_profiles_add_up(self):
        self.old_chat(self.long, "irc")
        self.old_chat(self.long, "irc", history=History(write(self.home / "profiles/bot/.env", "").parent))
        self.assertEqual(self.json("--check")["long_chats"], {"irc": 2})

    def test_after_a_restore_the_long_text_is_what_the_user_wants(self):
        self.old_chat(self.long, "irc")
        self.assertEqual(self.json("--restore")["long_chats"], {})
        self.assertEqual(self.json("--check")["long_chats"], {})

    @slow
    def test_in_automatic_mode_too(self):
        self.cli("--auto", "on", "--yes")
        self.old_chat(self.long, "irc")
        self.assertEqual(self.counts(), {"irc": 1})
