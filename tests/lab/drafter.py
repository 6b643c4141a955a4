"""Part of the lab (see hermes_lab.py): runs a command beside a loopback model that answers worksheets.

    lab/drafter.py LOG answer|refuse COMMAND...

The model keeps the first third of each sentence's words, or refuses with an error that quotes the key. A second
provider, on the next port, always answers. LOG gets each request with its port.
"""

import json
import math
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lab.model import PORT

REQUESTS = []


def answer_to(worksheet):
    lines = []
    for key, sentence in re.findall(r"(?m)^\[(\w{8})\] (.*)", worksheet):
        words = sentence.split()
        lines.append(f"[{key}] {' '.join(words[: math.ceil(len(words) / 3)]).rstrip('.,:;')}.")
    return "\n".join(["Here you are:", "```", *lines, "```"])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request, port = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.server_port
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        REQUESTS.append({**request, "port": port})
        message = {"role": "assistant", "content": answer_to(request["messages"][-1]["content"])}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        status, reply = 200, {"id": "lab", "created": 0, "model": request["model"], "choices": [choice]}
        if sys.argv[2] == "refuse" and port == PORT:
            status, reply = 402, {"error": {"message": f"Insufficient credits for {self.headers['Authorization']}"}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    for port in (PORT, PORT + 1):
        threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever, daemon=True).start()
    code = subprocess.call(sys.argv[3:])
    Path(sys.argv[1]).write_text(json.dumps(REQUESTS))
    sys.exit(code)
