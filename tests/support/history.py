"""For the tests of past chats: an applied toy, with its long and its short prompt."""

from support import PreparedCase
from support.toy_history import History

PROMPTS = {}  # what the toy sends, without and with the wording; found once


class HistoryCase(PreparedCase):
    def setUp(self):
        super().setUp()
        self.long = PROMPTS.get("long") or self.request().prompt
        self.given("--yes")
        self.short = PROMPTS.get("short") or self.request().prompt
        PROMPTS.update(long=self.long, short=self.short)
        self.history = History(self.home)

    def assert_not_sent(self, *platforms):
        answer = self.json("--check", "--exit-code", code=3)
        self.assertEqual((answer["state"], answer["cause"]), ("needs_apply", "not_sent"))
        self.assertEqual(answer["unsent_platforms"], list(platforms))

    def assert_green(self):
        answer = self.json("--check", "--exit-code", "--strict")
        self.assertEqual((answer["cause"], answer["unsent_platforms"], answer["warnings"]), ("", [], []))
