"""--draft on real Hermes, against loopback providers: from the question to the wire."""

import json
import sys

from lab import chat as lab_chat
from lab.drafter import RETRY_SECONDS
from lab.model import PORT
from support import SCRIPT, TESTS, real, run, write
from support.facts import prose

KEY = "lab-key-of-no-usual-shape"
NEW = "Frobnicate the widget gently before running this shell. Then polish the knob."


class Drafting:
    def beside_providers(self, turns, *command, code=0, **options):
        """What a command printed, and the requests that it made. lab/drafter.py explains `turns`."""
        log = self.scratch / "requests.json"
        drafter = [sys.executable, TESTS / "lab/drafter.py", log, json.dumps(turns)]
        done = run(*real.OFFLINE, *drafter, *command, cwd=self.user, **options)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout, json.loads(log.read_bytes())

    def draft(self, *turns, code=0):
        command = [sys.executable, SCRIPT, "--hermes-root", self.home, "--draft", "--yes", "--json"]
        printed, requests = self.beside_providers(turns, *command, code=code)
        return json.loads(printed), requests


def route_of(request):
    """All of a call but its text, its tools and whether it streams."""
    fields = {**request["body"], **request["headers"], "port": request["port"], "path": request["path"]}
    return {
        key: fields[key] for key in fields.keys() - {"messages", "tools", "stream", "stream_options", "content-length"}
    }


@real.for_each_release(globals(), ("0.17.0", "0.22.2"))
class NewSentence(Drafting):
    def test_the_call_is_the_chats_call_and_its_answer_is_sent(self):
        self.alter(
            "tools/terminal_tool.py", 'TERMINAL_TOOL_DESCRIPTION = """', f'TERMINAL_TOOL_DESCRIPTION = """{NEW} '
        )
        leftover = {"base_url": f"http://127.0.0.1:{PORT + 1}/v1", "context_length": 200_000}
        work = {"name": "work", "base_url": f"http://127.0.0.1:{PORT}/v1", "api_key": "${WORK_KEY}"}
        self.write_settings(
            {
                "model": {"default": "gpt-4.1", "provider": "custom:work", **leftover},
                "custom_providers": [{**work, "model": "its-own", "extra_headers": {"X-Team": "blue"}}],
                "fallback_providers": [{"provider": "custom", "model": "other", "api_key": KEY, **leftover}],
            }
        )
        files = [write(self.home / ".env", f"SHARED={KEY}\nWORK_KEY=${{SHARED}}\n"), self.home / "config.yaml"]
        before = [path.read_bytes() for path in files]

        answer, [refused] = self.draft("refuse", code=1)
        self.assertRegex(answer["message"], rf"(?s)gpt-4.1 \(custom, 127.0.0.1:{PORT}\) did not.*Insufficient credits")
        self.assertNotIn(KEY, json.dumps(answer))
        self.assertEqual((refused["port"], self.targets()), (PORT, self.original))

        _, [busy, call] = self.draft("busy", "parts" if self.new else "think")
        self.assertGreater(call["time"] - busy["time"], RETRY_SECONDS)
        self.assertEqual((call["headers"]["authorization"], call["body"].get("tools")), (f"Bearer {KEY}", None))
        self.assertEqual(([path.read_bytes() for path in files], (self.home / "state.db").exists()), (before, False))

        hermes = [self.root / "venv/bin/hermes", "chat", "-Q", "-q", "hi"]
        _, requests = self.beside_providers([], *hermes, env=lab_chat.environment(self.home, self.user))
        chat = next(each for each in requests if each["body"].get("tools"))
        self.assertEqual(route_of(call), route_of(chat))
        self.assertRegex(
            prose(real.Request(chat["body"]), "terminal"),
            r"\AFrobnicate widget before running shell\. Then polish knob\. Run ",
        )


class McpTools(Drafting, real.BusyCase):
    def test_the_saving_is_as_shown_and_a_second_draft_has_nothing_to_ask(self):
        self.write_settings({"tools": {"tool_search": {"enabled": "off"}}})
        self.assertGreater(self.json("--yes")["draftable_tokens"], 2500)
        before = self.wire(keep_config=True)
        answer, requests = self.draft()
        after = self.wire(keep_config=True)
        self.assertGreater(len(requests), 2)
        self.assertNotRegex(json.dumps(requests, ensure_ascii=False), rf"台北|svc-1|gen/1|{self.scratch}")
        self.assertEqual((answer["warnings"], set(after.tools)), ([], set(before.tools)))
        self.assertGreater(before.tokens - after.tokens, 300)
        self.assertAlmostEqual(answer["draft"]["tokens_saved"] / (before.tokens - after.tokens), 1, delta=0.1)
        self.assertIn("overwrite existing files without warning", prose(after, "mcp__fs__write_file"))
        answer, requests = self.draft()
        self.assertEqual((answer["message"], requests), ("Nothing is left to shorten.", []))
