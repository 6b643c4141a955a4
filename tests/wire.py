"""wire.py HOME JOB: chat once with the real Hermes in HOME, against a model on loopback; print its requests.

JOB is JSON: {"model", "settings", "calls": [[tool, arguments]], "flags", "cwd"}. This replaces HOME/config.yaml,
and knows nothing of hermes-lean. Run it without a network (real.py does).
"""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

home, job = Path(sys.argv[1]), json.loads(sys.argv[2])
requests, calls = [], job["calls"]


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not body.get("tools"):
            return self.send_error(404)
        turn, said = len(requests), {"role": "assistant", "content": "done"}
        requests.append(body)
        if turn < len(calls):
            function = {"name": calls[turn][0], "arguments": json.dumps(calls[turn][1])}
            said["tool_calls"] = [{"index": 0, "id": f"c{turn}", "type": "function", "function": function}]
        choice = {
            "index": 0,
            "message": said,
            "delta": said,
            "finish_reason": "tool_calls" if turn < len(calls) else "stop",
        }
        answer = json.dumps({"id": "1", "created": 0, "model": body["model"], "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {answer}\n\ndata: [DONE]\n\n" if body.get("stream") else answer).encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/v1"
model = {"default": job["model"], "provider": "custom", "base_url": url, "api_key": "none", "context_length": 200000}
quiet = {"allow_lazy_installs": False, "tirith_enabled": False}
(home / "config.yaml").write_text(json.dumps({"model": model, "security": quiet, **job["settings"]}))
environment = {"HERMES_HOME": str(home), "HOME": os.environ["HOME"], "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
ours, theirs = pty.openpty()  # without a terminal, later releases make a one-shot run of it
hermes = subprocess.Popen(
    [home / "hermes-agent/venv/bin/hermes", "chat", "-q", "hi", *job["flags"]],
    env={**environment, "TERM": "xterm", "HERMES_DISABLE_LAZY_INSTALLS": "1"},
    cwd=job["cwd"],
    **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    start_new_session=True,
)
printed, give_up = b"", time.monotonic() + 180
while len(requests) <= len(calls) and hermes.poll() is None and time.monotonic() < give_up:
    printed += os.read(ours, 65536) if select.select([ours], [], [], 0.05)[0] else b""
with contextlib.suppress(ProcessLookupError):
    os.killpg(hermes.pid, signal.SIGKILL)
hermes.wait()
if len(requests) <= len(calls):
    sys.exit(printed.decode(errors="replace")[-3000:])
print(json.dumps(requests))
