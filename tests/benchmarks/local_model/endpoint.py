"""Asks an OpenAI-compatible server for one streamed answer. For measure.py."""

import http.client
import json
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from typing import Optional

TEXT_FIELDS = ("content", "reasoning", "reasoning_content")
NEXT_STEPS = {
    400: "Check that the model can call tools, and that its context holds 20,000 tokens.",
    401: "Put the server's key in an environment variable, and name that with --key-env.",
    403: "Check the key that --key-env names.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
}


class Problem(Exception):
    """What went wrong, and the next step."""


class FailedAnswer(Problem):
    """The server is up, but failed on this request. Some do so when the model writes a call that they cannot parse."""


@dataclass
class Answer:
    first_token_seconds: Optional[float] = None
    tool: str = ""  # of the first call
    arguments: str = ""
    usage: dict = field(default_factory=dict)

    def add(self, chunk, seconds):
        """Take in one chunk of the stream. Servers send the role before the model has begun, so that is no token."""
        self.usage = chunk.get("usage") or self.usage
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            calls = delta.get("tool_calls") or []
            has_token = calls or any(delta.get(name) for name in TEXT_FIELDS)
            if has_token and self.first_token_seconds is None:
                self.first_token_seconds = seconds
            for call in calls:
                if call.get("index", 0) == 0:
                    function = call.get("function") or {}
                    self.tool += function.get("name") or ""
                    self.arguments += function.get("arguments") or ""


@dataclass(frozen=True)
class Endpoint:
    address: str
    model: str
    key: str
    timeout: float
    max_tokens: int

    def ask(self, messages, tools=()):
        request = self.request(messages, tools)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # a proxy may hold the stream back
        started = time.perf_counter()
        try:
            with opener.open(request, timeout=self.timeout) as stream:
                return read_answer(stream, started)
        except urllib.error.HTTPError as error:
            with error:
                said = f"The server answered {error.code}: {error.read(500).decode(errors='replace')}"
            if error.code >= 500:
                raise FailedAnswer(f"{said}\nLook at the server's log.") from None
            raise Problem(f"{said}\n{NEXT_STEPS.get(error.code, 'Check the address.')}") from None
        except (OSError, http.client.HTTPException) as error:
            raise Problem(
                f"No answer from {self.address}: {error}\n"
                "Start the server, or check the address. If the server is only slow, raise --timeout."
            ) from None

    def request(self, messages, tools):
        body = {
            "model": self.model,
            "messages": messages,
            "temperature": 0,
            "max_tokens": self.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if tools:
            body["tools"] = tools
        url = self.address.rstrip("/") + "/chat/completions"
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        if self.key:
            request.add_unredirected_header("Authorization", f"Bearer {self.key}")
        return request


def read_answer(stream, started):
    answer = Answer()
    for line in stream:
        if not line.startswith(b"data:"):
            continue
        data = line.removeprefix(b"data:").strip()
        if data == b"[DONE]":
            return answer
        try:
            chunk = json.loads(data)
            if chunk.get("error"):
                raise FailedAnswer(f"The server failed in mid-answer: {chunk['error']}\nLook at the server's log.")
            answer.add(chunk, time.perf_counter() - started)
        except (ValueError, AttributeError, TypeError):
            raise Problem(f"This is no part of a chat completion: {data[:200]!r}\nCheck the address.") from None
    raise Problem("The answer was not a complete stream.\nCheck that the server can stream, and is still running.")
