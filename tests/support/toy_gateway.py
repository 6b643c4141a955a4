"""Starts the toy's gateway for a test, and gives the toy a `hermes` command."""

import contextlib
import json
import os
import subprocess
import sys
import time

from support import WINDOWS, by_name, write

CLOCK_GRAIN = 1.1 if sys.platform == "darwin" else 0.03  # of the time at which a process is said to have started


def wait_until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.02)


def write_launcher(folder, root, python=sys.executable):
    if WINDOWS:
        return write(folder / "hermes.bat", f'@set "PYTHONPATH={root}"\r\n@"{python}" -m hermes_cli.main %*\r\n')
    launcher = write(folder / "hermes", f'#!/bin/sh\nPYTHONPATH="{root}" exec "{python}" -S -m hermes_cli.main "$@"\n')
    launcher.chmod(0o755)
    return launcher


def put_hermes_on_path(case):
    launcher = write_launcher(case.scratch / "bin", case.root)
    case.environ(PATH=f"{launcher.parent}{os.pathsep}{os.environ['PATH']}")
    return launcher


class Gateway:
    """The gateway of one profile: the process started here or, after a restart, its successor.

    `variables` are those that only its own terminal has. toy_hermes/hermes_cli/gateway.py lists the `conditions`.
    It counts as started by hand, unless it is `supervised`, is `of_a_chat`, or has a service among those.
    """

    def __init__(self, case, home=None, *, conditions=(), supervised=False, of_a_chat=False, variables=None):
        self.home = home or case.home
        self.pid_file = self.home / "gateway.pid"
        self.set(*conditions)
        time.sleep(CLOCK_GRAIN)
        command = [sys.executable, "-S", "-m", "hermes_cli.main", "gateway", "run"]
        command += ["--external-supervisor"] * supervised + ["--idle-exit"] * of_a_chat
        environment = {**case.hermes_environment(self.home), **(variables or {})}
        self.process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)
        case.addCleanup(self.stop)
        wait_until(lambda: self.state() in ("running", "degraded"))
        self.first_pid = self.noted()["pid"]

    def set(self, *conditions):
        for name in conditions:
            write(self.home / "toy" / name, "")

    def clear(self, *conditions):
        for name in conditions:
            (self.home / "toy" / name).unlink(missing_ok=True)

    def read(self, name):
        return json.loads((self.home / name).read_text())

    def noted(self):
        return self.read("gateway.lock")

    def state(self):
        """As a live gateway has it, or None."""
        with contextlib.suppress(OSError):
            status = self.read("gateway_state.json")
            if (self.home / "toy" / f"process-{status['pid']}").exists():
                return status["gateway_state"]
        return None

    def was_restarted(self):
        return self.noted()["pid"] != self.first_pid

    def commands(self):
        """What followed `hermes gateway` in each command, apart from those that start one or only ask for help."""
        commands = (self.home / "toy/commands").read_text().splitlines()
        return [each for each in commands if not each.startswith("run") and "--help" not in each]

    def tools(self):
        """As it sends them, for as long as it lives."""
        return by_name(self.read("gateway-tools.json"))

    def ask_to_stop(self):
        self.clear("handed-back", "busy", *(path.name for path in self.home.glob("toy/alive-*")))

    def stop(self):
        self.ask_to_stop()
        self.process.wait(60)
        wait_until(lambda: not any(self.home.glob("toy/process-*")))
