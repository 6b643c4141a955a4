"""--draft alone: the user's model is asked only when they agree, in parts, and its errors change nothing."""

import io
import json
from unittest import mock

from support import lean, slow, write
from support.toy_drafts import FIND, LIMIT, DraftCase

KEY = "an-ordinary-looking-value"
CLIENT = """
import json, os, re
from types import SimpleNamespace as Thing
from hermes_cli.config import home

def call_llm(messages, main_runtime, timeout):
    with open(home().parent / "asked.jsonl", "a") as log:
        print(json.dumps(messages), file=log)
    if "FAIL" in os.environ and "tool39" in messages[0]["content"]:
        raise RuntimeError(f"401: wrong key {os.environ['DESK_API_KEY']}, or sk-ab12***cd34")
    reply = "".join(f"[{key}] Short.\\n" for key in re.findall(r"(?m)^\\[(\\w{8})\\] ", messages[0]["content"]))
    return Thing(choices=[Thing(message=Thing(content=reply))])
"""


class Asking(DraftCase):
    def setUp(self):
        super().setUp()
        write(self.root / "agent/auxiliary_client.py", CLIENT)
        write(self.home / ".env", f"DESK_API_KEY={KEY}\n")
        self.model = {"default": "toy-7b", "provider": "custom", "base_url": "http://me:pw@127.0.0.1:9/v1?key=k"}
        self.serve({"find": FIND}, model=self.model)

    def serve_many(self):
        self.serve({f"tool{n}": f"{FIND[:-1]} in way {n}. {LIMIT[:-1]} of {n}." for n in range(40)}, model=self.model)

    def questions(self):
        log = self.scratch / "asked.jsonl"
        return [json.loads(line)[0]["content"] for line in log.read_text().splitlines()] if log.exists() else []

    def typing(self, keys, code):
        terminal = io.StringIO(keys)
        terminal.isatty = lambda: True
        with mock.patch("sys.stdin", terminal):
            return self.cli("--draft", code=code)

    def test_it_names_the_model_and_the_tokens_and_sends_nothing_unasked(self):
        shown = self.typing("n\n", 1).err
        self.assertRegex(shown, r"about [\d,]+ tokens to toy-7b \(custom, 127.0.0.1:9\), .*may turn to another")
        self.assertEqual(self.questions(), [])

    def test_nothing_is_sent_with_no_terminal_or_no_model_or_for_a_worksheet(self):
        self.assertIn("no terminal", self.refused("--draft"))
        self.cli("--draft", self.user / "sheet.txt", "--yes")
        self.serve({"find": FIND})
        self.assertIn("no model", self.refused("--draft", "--yes"))
        self.assertEqual(self.questions(), [])

    def test_it_asks_again_before_it_saves(self):
        self.typing("y\nn\n", 1)
        self.assertEqual((len(self.questions()), self.draft_file.exists()), (1, False))
        self.typing("y\ny\n", 0)
        self.assertEqual(self.sent(), "Short.")

    @slow
    def test_it_goes_in_parts_that_a_small_context_holds(self):
        self.serve_many()
        shown = self.cli("--draft", "--yes", "--json")
        questions, draft = self.questions(), json.loads(shown.out)["draft"]
        self.assertIn(f"part 2 of {len(questions)}", shown.err)
        self.assertLess(max(map(lean.estimate_tokens, questions)), 2400)
        self.assertEqual((draft["unanswered"], draft["tokens_to_send"]), (0, sum(map(lean.estimate_tokens, questions))))
        self.assertEqual(self.sent("tool39"), "Short. Short.")

    def test_an_error_is_shown_without_the_key_and_changes_nothing(self):
        self.serve_many()
        self.environ(FAIL=1)
        message = self.refused("--draft", "--yes")
        self.assertRegex(message, r"(?s)401: wrong key \*\*\*, or \*\*\*\n.*Nothing was changed")
        self.assertFalse(self.draft_file.exists())
