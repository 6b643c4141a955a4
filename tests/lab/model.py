"""Part of the lab (see hermes_lab.py): a model on loopback, and how to read the requests that it records."""

from __future__ import annotations

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from lab.tools import count_tokens

ANSWER = "Nothing more to say."
IN_SUBAGENT = "subagent/"
PORT = 18080  # always free, for each run of the lab has a network of its own


def first_user_message(request: dict[str, Any]) -> Any:
    """What tells one chat from another: a subagent's starts with its goal."""
    return next(message["content"] for message in request["messages"] if message["role"] == "user")


def split_chats(requests: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """(the requests of the main chat, the first request of each subagent)."""
    chats: dict[str, list[dict[str, Any]]] = {}
    for request in requests:
        chats.setdefault(json.dumps(first_user_message(request)), []).append(request)
    main_chat, *others = chats.values() or [[]]
    return main_chat, [each[0] for each in others]


def usage_of(request: dict[str, Any]) -> dict[str, Any]:
    """What the model says that it was sent: a token for four characters, a third of them from its cache."""
    tokens = len(json.dumps([request["messages"], request.get("tools")])) // 4
    cached = {"cached_tokens": tokens // 3}
    return {
        "prompt_tokens": tokens,
        "prompt_tokens_details": cached,
        "completion_tokens": 5,
        "total_tokens": tokens + 5,
    }


class Model(ThreadingHTTPServer):
    """Records chat requests. Answers with each scripted tool call in turn, and else with ANSWER.

    The calls are the main chat's, but for those that start with IN_SUBAGENT.
    """

    def __init__(self, calls: list[str]) -> None:
        super().__init__(("127.0.0.1", PORT), ModelHandler)
        self.calls = [call for call in calls if not call.startswith(IN_SUBAGENT)]
        self.subagent_calls = [call.removeprefix(IN_SUBAGENT) for call in calls if call.startswith(IN_SUBAGENT)]
        self.finished: list[dict[str, Any]] = []  # the requests that got ANSWER
        self.requests: list[dict[str, Any]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def has_finished(self, subagents: int = 0) -> bool:
        """Whether the main chat and so many subagents have had the reply to their last call."""
        main_chat, others = split_chats([*self.requests[:1], *self.finished])
        return len(main_chat) > 1 and len(others) >= subagents

    def handle_error(self, *_: object) -> None:
        """Hermes is stopped in the middle of its last request."""

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if not request.get("tools"):  # a side request, such as for the chat's title
            return {"role": "assistant", "content": "A title"}
        self.requests.append(request)
        is_main = first_user_message(request) == first_user_message(self.requests[0])
        calls = self.calls if is_main else self.subagent_calls
        if not calls:
            self.finished.append(request)
            return {"role": "assistant", "content": ANSWER}
        name, _, arguments = calls.pop(0).partition("=")
        function = {"name": name, "arguments": arguments}
        call = {"index": 0, "id": f"call_{len(self.requests)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}


class ModelHandler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        message, streamed = self.server.answer(request), bool(request.get("stream"))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": reason}
        answer = {"id": "lab", "created": 0, "model": request["model"], "choices": [choice], "usage": usage_of(request)}
        reply = json.dumps(answer)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {reply}\n\ndata: [DONE]\n\n" if streamed else reply).encode())


def system_prompt(request: dict[str, Any]) -> str:
    content = request["messages"][0]["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def without_prose(schema: Any) -> Any:
    if isinstance(schema, list):
        return [without_prose(item) for item in schema]
    if isinstance(schema, dict):
        return {
            key: without_prose(value)
            for key, value in schema.items()
            if not (key == "description" and isinstance(value, str))
        }
    return schema


def sizes(request: dict[str, Any]) -> dict[str, int]:
    """In tokens. `tools_floor` is the schemas with every description removed."""

    def as_sent(schemas: Any) -> str:
        return json.dumps(schemas, ensure_ascii=False, separators=(",", ":"))

    schemas = request["tools"]
    system, tools, floor = count_tokens(system_prompt(request), as_sent(schemas), as_sent(without_prose(schemas)))
    return {"total": system + tools, "system": system, "tools": tools, "tools_floor": floor, "tool_count": len(schemas)}


def input_tokens(request: dict[str, Any]) -> int:
    """The prompt, the tools, and each later message's text and calls. What a provider puts around them is left out."""
    messages = request["messages"][1:]
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or []]
    texts = [message.get("content") or "" for message in messages] + [
        call["name"] + call["arguments"] for call in calls
    ]
    return sizes(request)["total"] + sum(count_tokens(*texts))
