"""Part of the lab (see hermes_lab.py): runs a command beside loopback providers that answer worksheets.

    lab/drafter.py LOG TURNS COMMAND...

They listen on PORT and the next port, and speak Chat Completions and Anthropic's Messages. LOG gets each request, with
its port, path, headers and time. The usual answer leaves out small words. TURNS is a JSON list of what the first
worksheets get instead:

    "refuse"   an error that quotes the key
    "busy"     429, with Retry-After
    "cut"      the first answer, and half of the second, at the limit of length
    "think"    thoughts that drop every sentence, then the usual answer
    "parts"    the usual answer, as a list of parts
"""

import json
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lab.model import ANSWER, PORT

SMALL_WORDS = re.compile(r"(?<= )(?:a|an|the|is|are|be|that|this|will|you|your|of|for|to|and|each|gently) ")
RETRY_SECONDS = 2


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def reply_to(worksheet, turn):
    asked = re.findall(r"(?m)^(\[\w{8}\])( .*)", worksheet)
    lines = [key + SMALL_WORDS.sub("", sentence) for key, sentence in asked]
    if turn == "cut":
        return "\n".join([lines[0], " ".join(lines[1].split()[:3]) + "."])
    reply = "\n".join(["Here you are:", "```", *lines, "```"])
    if turn == "think":
        return "\n".join([reply, "<thought>", *(f"{key} -" for key, _ in asked), "</thought>"])
    return reply


def chat_events(request, reply, turn):
    content = [{"type": "text", "text": reply}] if turn == "parts" else reply
    choice = {"index": 0, "finish_reason": "length" if turn == "cut" else "stop"}
    choice["delta" if request.get("stream") else "message"] = {"role": "assistant", "content": content}
    return [{"id": "lab", "created": 0, "model": request["model"], "choices": [choice]}]


def anthropic_events(request, reply, turn):
    ending = {"stop_reason": "max_tokens" if turn == "cut" else "end_turn"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "lab", "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    if not request.get("stream"):
        return [{**message, **ending, "content": [{"type": "text", "text": reply}]}]
    return [
        {"type": "message_start", "message": {**message, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": reply}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


class Provider(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events_for = {"completions": chat_events, "messages": anthropic_events}.get(self.path.rpartition("/")[2])
        if not events_for:
            self.send_error(404)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"port": self.server.server_port, "path": self.path, "headers": headers, "time": time.monotonic()}
        self.server.requests.append({**seen, "body": request})
        question = text_of(request["messages"][-1])
        is_worksheet = question.startswith("# hermes-lean worksheet")
        turn = self.server.turns.pop(0) if is_worksheet and self.server.turns else ""
        if turn == "refuse":
            self.answer(402, json.dumps({"error": {"message": f"Insufficient credits for {headers['authorization']}"}}))
        elif turn == "busy":
            self.answer(429, json.dumps({"error": {"message": "Slow down"}}), **{"Retry-After": str(RETRY_SECONDS)})
        else:
            events = events_for(request, reply_to(question, turn) if is_worksheet else ANSWER, turn)
            if request.get("stream"):
                stream = "".join(
                    f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in events
                )
                self.answer(200, stream, "text/event-stream")
            else:
                self.answer(200, json.dumps(events[0]))

    def answer(self, status, text, kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())


def main(log, turns, *command):
    requests, turns = [], json.loads(turns)
    for port in (PORT, PORT + 1):
        server = ThreadingHTTPServer(("127.0.0.1", port), Provider)
        server.requests, server.turns = requests, turns
        threading.Thread(target=server.serve_forever, daemon=True).start()
    code = subprocess.call(command)
    Path(log).write_text(json.dumps(requests))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
