"""Part of the lab (see hermes_lab.py): runs `hermes chat` in a terminal, against the loopback model."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

from lab.model import ANSWER, PORT, Model
from lab.tools import read_yaml

PATIENCE = int(os.environ.get("HERMES_LAB_PATIENCE") or 180)  # seconds that one chat may take
COMMAND_ECHO = "⚙"  # what Hermes prints before a /command that it runs
PROMPT = r"(?m:^(?:\w+ )?❯)"  # Hermes's prompt when it is idle, after a profile's name if there is one
RETYPE_SECONDS = 15.0


class Terminal:
    """Hermes in a terminal. Without one, later releases make a one-shot run of a chat."""

    def __init__(self, command: list[str], cwd: Path, env: dict[str, str]) -> None:
        import termios  # the tests import this file on Windows too

        self.keyboard, self.device = os.openpty()
        termios.tcsetwinsize(self.device, (50, 200))  # wide, so that few lines wrap
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.device)
        self.hermes = subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, **streams)
        self.printed = b""
        self.deadline = time.monotonic() + PATIENCE

    def screen(self, start: int = 0) -> str:
        """All that was printed from this byte on, as plain text. What Hermes draws again is there again."""
        text = self.printed[start:].decode(errors="replace")
        return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\r", "", text)

    def read(self) -> bool:
        if not select.select([self.keyboard], [], [], 0.1)[0]:
            return False
        self.printed += os.read(self.keyboard, 65536)
        return True

    def wait_for(self, what: str, happened: Callable[[], object]) -> None:
        while not happened():
            ended = self.hermes.poll() is not None
            if (not self.read() and ended and not happened()) or time.monotonic() > self.deadline:
                sys.exit(f"Waited in vain for {what}. Hermes printed:\n{self.screen()[-3000:]}")

    def wait_for_text(self, pattern: str, start: int = 0) -> None:
        self.wait_for(f"{pattern!r} on the screen", lambda: re.search(pattern, self.screen(start)))

    def enter(self, line: str) -> None:
        """Type a line. Enter comes once the line shows, or Hermes would take both for a paste."""
        start, ending = len(self.printed), line.split()[-1][-3:]
        typed_at = -RETYPE_SECONDS

        def is_shown() -> bool:
            nonlocal typed_at
            if ending not in self.screen(start) and time.monotonic() > typed_at + RETYPE_SECONDS:
                clear_line = b"\x05\x15" if typed_at > 0 else b""  # Hermes drops keys while a command is running
                os.write(self.keyboard, clear_line + line.encode())
                typed_at = time.monotonic()
            return ending in self.screen(start)

        self.wait_for(f"{line!r} on the screen", is_shown)
        time.sleep(0.5)
        os.write(self.keyboard, b"\r")

    def converse(self, lines: list[str]) -> None:
        """Type each line at the prompt, then leave as a user would, so that the chat is saved."""
        self.wait_for_text(PROMPT)
        for line in lines:
            start = len(self.printed)
            self.enter(line)
            taken_up = COMMAND_ECHO if line.startswith("/") else ANSWER
            self.wait_for_text(f"(?s){taken_up}.*{PROMPT}", start)
        self.enter("/quit")  # commands run in turn, so all is printed when Hermes ends
        self.wait_for("Hermes to end", lambda: self.hermes.poll() is not None)
        while self.read():
            pass

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.hermes.pid, signal.SIGKILL)
        self.hermes.wait()


def write_config(profile: Path, model: str, settings: dict[str, Any]) -> None:
    """Overwrite config.yaml. What `furnish` set is kept, and so are the plugins that were enabled since."""
    furnished, path = profile / "lab-settings.json", profile / "config.yaml"
    endpoint = {"provider": "custom", "api_key": "lab", "base_url": f"http://127.0.0.1:{PORT}/v1"}
    config = {
        "model": {"default": model, "context_length": 200_000, **endpoint},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
        "telemetry": {"shared_metrics": {"enabled": False, "offer_version": 2}},  # or a chat opens with a question
    }
    if furnished.exists():
        config.update(json.loads(furnished.read_bytes()))
    if path.exists() and (plugins := read_yaml(path).get("plugins")):
        config["plugins"] = plugins
    path.write_text(json.dumps(config | settings))


def environment(profile: Path, user: Path) -> dict[str, str]:
    """All that Hermes is started with."""
    env = {"HERMES_HOME": str(profile), "HOME": str(user), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
    return env | {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "TERM": "xterm"}


def record(home: Path, args: argparse.Namespace) -> tuple[list[dict[str, Any]], str]:
    """One real chat: (its requests, its screen). It overwrites config.yaml, so use it on lab installs only."""
    model = Model(args.call)
    profile = home / "profiles" / args.profile if args.profile else home
    if not args.keep_config:
        # Hermes would resume the last chat of a terminal with this one's number, which depends on what else is running.
        latest_chat = {"session": {"terminal_continue": False}} if args.resume else {}
        write_config(profile, args.model, latest_chat | args.settings)
    user = args.user or home / "lab-user"
    user.mkdir(exist_ok=True)
    env = environment(profile, user) | dict(each.split("=", 1) for each in args.env)
    command = [str(home / "hermes-agent/venv/bin/hermes"), "chat", *args.flag]
    if not args.type:
        command += ["-q", "hi"]
    if args.one_shot:
        command.append("-Q")
    if args.resume:
        command.append("--continue")

    with contextlib.closing(Terminal(command, args.cwd or user, env)) as terminal:
        if args.type:
            terminal.converse(args.type)
        else:
            terminal.wait_for("its requests", lambda: model.has_finished(args.subagents))
    return list(model.requests), terminal.screen()
