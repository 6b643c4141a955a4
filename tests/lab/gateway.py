"""lab/gateway.py HOME USER: part of the lab (see hermes_lab.py). A real gateway, with a model and IRC on loopback.

IRC is the messaging platform that needs no package and no account. Each line of standard input is one step, as
the JSON list [method of Gateway, argument, ...], and each is answered by a line of JSON. `Remote` speaks that.

It all runs in namespaces of its own. So `hermes gateway restart`, which hunts for stray gateways, sees no process
of the machine, and whatever was started ends when standard input does.
"""

from __future__ import annotations

import json
import os
import re
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Callable

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lab.chat import PATIENCE, environment
from lab.model import ANSWER, Model

PLATFORM = "irc"
IRC_PORT = 16667
IRC_SETTINGS = {
    "IRC_SERVER": "127.0.0.1",
    "IRC_PORT": IRC_PORT,
    "IRC_USE_TLS": "false",
    "IRC_CHANNEL": "'#lab'",
    "IRC_NICKNAME": "hermes",
    "IRC_ALLOW_ALL_USERS": "true",
}
FOREVER = ["sh", "-c", 'while :; do "$@"; done', "sh"]
# The shell stays as process 1, which reaps the processes that lose their parent.
APART = ["unshare", "-rnpf", "--mount-proc", "--kill-child", "sh", "-c", 'ip link set lo up && "$@"; exit', "sh"]


class Irc(socketserver.ThreadingTCPServer):
    """Just enough of an IRC server for one bot. `bot` is its connection, once it has joined its channel."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", IRC_PORT), IrcHandler)
        self.bot: socket.socket | None = None
        self.heard: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class IrcHandler(socketserver.StreamRequestHandler):
    server: Irc

    def handle(self) -> None:
        try:
            for line in self.rfile:
                if line.startswith(b"USER "):
                    self.wfile.write(b":lab 001 hermes :Welcome\r\n")
                elif line.startswith(b"JOIN "):
                    self.server.bot = self.connection
                elif line.startswith(b"PRIVMSG "):
                    self.server.heard.append(line.decode().partition(" :")[2].rstrip())
        finally:
            if self.server.bot is self.connection:
                self.server.bot = None


class SlowModel(Model):
    """It keeps each chat waiting while `may_answer` is clear."""

    def __init__(self) -> None:
        self.may_answer = threading.Event()
        self.may_answer.set()
        super().__init__([])

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        message = super().answer(request)
        self.may_answer.wait()
        return message


class Gateway:
    """The steps. config.yaml is used as it is, so write it first, with lab_chat.write_config."""

    def __init__(self, home: Path, user: Path) -> None:
        self.home, self.user = home, user
        self.hermes = str(home / "hermes-agent/venv/bin/hermes")
        self.log = home / "lab-gateway.log"
        self.model, self.irc = SlowModel(), Irc()
        with (home / ".env").open("a", encoding="utf-8") as file:  # so a restarted gateway has them too
            file.writelines(f"{name}={value}\n" for name, value in IRC_SETTINGS.items())

    def wait_for(self, what: str, happened: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not happened():
            if time.monotonic() > deadline:
                printed = self.log.read_text(encoding="utf-8", errors="replace")[-3000:]
                sys.exit(f"Waited in vain for {what}. The bot said {self.irc.heard}. The gateway printed:\n{printed}")
            time.sleep(0.1)

    def start(self, variables: dict[str, str] | None = None, owner: str = "user") -> None:
        """Start `hermes gateway run` in the background, and wait until it is on IRC. Only it gets the `variables`.

        An `owner` that is "service" or "supervisor" starts it again whenever it ends. Hermes is told of the second.
        """
        env = {**environment(self.home, self.user), **(variables or {})}
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            command = ["setsid", "--fork", *FOREVER * (owner != "user"), self.hermes, "gateway", "run"]
            command += ["--external-supervisor"] * (owner == "supervisor")
            subprocess.run(command, cwd=self.user, env=env, check=True, **streams)
        self.wait_for("the bot to join", lambda: self.irc.bot)

    def stop(self) -> None:
        """As Ctrl-C in its terminal does."""
        pid = json.loads((self.home / "gateway.pid").read_bytes())["pid"]
        os.kill(pid, signal.SIGINT)
        self.wait_for("the gateway to end", lambda: not os.path.exists(f"/proc/{pid}"))

    def start_with_a_job(self) -> None:
        """Start it with a one-off cron job that is due. That waits for the model, until `end_job`."""
        self.model.may_answer.clear()
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        done = self.run([self.hermes, "cron", "create", now, "Say hi."], environment(self.home, self.user))
        assert done["returncode"] == 0, done
        self.start()
        self.wait_for("the job's request", lambda: self.model.requests)

    def end_job(self) -> str:
        """Returns the output that Hermes saves of it."""
        self.model.may_answer.set()
        self.wait_for("the job's output", lambda: any(self.home.glob("cron/output/*/*.md")))
        return next(self.home.glob("cron/output/*/*.md")).read_text(encoding="utf-8")

    def send(self, nick: str, text: str) -> None:
        self.wait_for("the bot to join", lambda: self.irc.bot)
        self.model.requests.clear()
        self.irc.heard.clear()
        self.irc.bot.sendall(f":{nick}!{nick}@lab PRIVMSG hermes :{text}\r\n".encode())

    def say(self, nick: str, text: str, reply: str = ANSWER) -> dict[str, Any]:
        """Send the bot a private message, and wait for that reply. Each nick has a chat of its own."""
        self.send(nick, text)
        self.wait_for(f"{reply!r} from the bot", lambda: re.search(reply, "\n".join(self.irc.heard)))
        return {"requests": self.model.requests, "screen": "\n".join(self.irc.heard)}

    def begin_work(self, nick: str) -> None:
        """Have the gateway wait for the model, until `end_work`."""
        self.model.may_answer.clear()
        self.send(nick, "take your time")
        self.wait_for("a request", lambda: self.model.requests)

    def end_work(self) -> None:
        """For a gateway that was told to restart: wait until it has answered, and its successor is on IRC."""
        old = self.irc.bot
        self.model.may_answer.set()
        self.wait_for("the answer", lambda: ANSWER in self.irc.heard)
        self.wait_for("a new bot to join", lambda: self.irc.bot not in (old, None))

    def cron(self) -> dict[str, Any]:
        """Make a cron job, and have Hermes's scheduler run it now."""
        self.model.requests.clear()
        env = environment(self.home, self.user)
        printed = ""
        for words in (["create", "every 24h", "Say hi.", "--name", "lab"], ["run", "lab"], ["remove", "lab"]):
            done = self.run([self.hermes, "cron", *words], env)
            printed += done["stdout"] + done["stderr"]
        if not self.model.requests:
            sys.exit(f"The job sent no request. Hermes printed:\n{printed}")
        return {"requests": self.model.requests, "screen": printed}

    def run(self, command: list[str], env: dict[str, str]) -> dict[str, Any]:
        """Run a command beside the gateway, where it can see that process and reach the model."""
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "timeout": 2 * PATIENCE}
        done = subprocess.run(command, cwd=self.user, env=env, check=False, **options)
        return {"returncode": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


class Remote:
    """A Gateway in its namespaces, seen from outside them."""

    def __init__(self, home: Path, user: Path) -> None:
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        self.process = subprocess.Popen([*APART, sys.executable, __file__, home, user], text=True, **pipes)

    def step(self, name: str, *arguments: object) -> Any:
        print(json.dumps([name, *arguments], default=os.fspath), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"The lab's gateway ended at the step {name}; it printed why."
        return json.loads(answer)

    def close(self) -> None:
        self.process.communicate()


def main() -> None:
    gateway = Gateway(*map(Path, sys.argv[1:]))
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(gateway, name)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
