"""--draft on real Hermes, against a loopback model: from the question to the wire."""

import json
import sys

from lab.model import PORT
from support import SCRIPT, TESTS, real, write
from support.facts import prose

KEY = "lab-key-of-no-usual-shape"
NEW = "Frobnicate each widget gently before you run anything else in this shell."


class Drafting:
    def draft(self, how, code=0):
        """The JSON of `--draft --yes`, and the requests that it made."""
        log = self.scratch / "requests.json"
        command = [sys.executable, SCRIPT, "--hermes-root", self.home, "--draft", "--yes", "--json"]
        printed = self.offline(sys.executable, TESTS / "lab/drafter.py", log, how, *command, code=code)
        return json.loads(printed), json.loads(log.read_bytes())


@real.for_each_release(globals(), ("0.17.0", "0.22.2"))
class NewSentence(Drafting):
    def test_only_the_named_model_is_asked_and_its_answer_is_sent(self):
        self.alter(
            "tools/terminal_tool.py", 'TERMINAL_TOOL_DESCRIPTION = """', f'TERMINAL_TOOL_DESCRIPTION = """{NEW} '
        )
        endpoint = {"provider": "custom", "api_key": KEY, "context_length": 200_000}
        main = {**endpoint, "default": "gpt-4.1", "base_url": f"http://127.0.0.1:{PORT}/v1"}
        other = {**endpoint, "model": "other", "base_url": f"http://127.0.0.1:{PORT + 1}/v1"}
        self.write_settings({"model": main, "fallback_providers": [other]})
        secrets = write(self.home / ".env", "SOME_API_KEY=kept as it is\n")

        answer, requests = self.draft("refuse", code=1)
        self.assertRegex(
            answer["message"], r"(?s)gpt-4.1 \(custom, 127.0.0.1:\d+\) did not answer.*Insufficient credits"
        )
        self.assertNotIn(KEY, json.dumps(answer))
        self.assertEqual(({each["port"] for each in requests}, self.targets()), ({PORT}, self.original))

        answer, [request] = self.draft("answer")
        self.assertEqual(
            (request["model"], request.get("tools"), answer["draft"]["may_fall_back"]), ("gpt-4.1", None, False)
        )
        self.assertEqual(secrets.read_text(), "SOME_API_KEY=kept as it is\n")
        self.assertFalse((self.home / "state.db").exists())
        self.assertRegex(
            prose(self.wire(keep_config=True), "terminal"), r"\AFrobnicate each widget gently\. Run a shell"
        )


class McpTools(Drafting, real.BusyCase):
    def test_the_saving_is_as_shown_and_a_second_draft_has_nothing_to_ask(self):
        self.write_settings({"tools": {"tool_search": {"enabled": "off"}}})
        self.assertGreater(self.json("--yes")["draftable_tokens"], 3000)
        before = self.wire(keep_config=True)
        answer, requests = self.draft("answer")
        after = self.wire(keep_config=True)
        self.assertGreater(len(requests), 2)
        self.assertNotRegex(json.dumps(requests), rf"台北|svc-1|gen/1|{self.scratch}")
        self.assertEqual((answer["warnings"], set(after.tools)), ([], set(before.tools)))
        self.assertGreater(before.tokens - after.tokens, 1500)
        self.assertAlmostEqual(answer["draft"]["tokens_saved"] / (before.tokens - after.tokens), 1, delta=0.1)
        self.assertIn("overwrite existing files without warning", prose(after, "mcp__fs__write_file"))
        answer, requests = self.draft("answer")
        self.assertEqual((answer["message"], requests), ("Nothing is left to shorten.", []))
