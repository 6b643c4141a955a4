"""Starts the toy's gateway for a test, and gives the toy a `hermes` command."""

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
    """The gateway of one profile: the process started here or, after a restart, its successor."""

    def __init__(self, case, home=None):
        self.home = home or case.home
        self.pid_file = self.home / "gateway.pid"
        time.sleep(CLOCK_GRAIN)
        command = [sys.executable, "-S", "-m", "hermes_cli.main", "gateway", "run"]
        self.process = subprocess.Popen(command, env=case.hermes_environment(self.home), stdin=subprocess.DEVNULL)
        case.addCleanup(self.stop)
        wait_until(lambda: self.pid_file.exists() and self.pid_file.read_text().endswith("}"))
        self.first_pid = self.noted()["pid"]

    def noted(self):
        return json.loads(self.pid_file.read_text())

    def was_restarted(self):
        return self.noted()["pid"] != self.first_pid

    def tools(self):
        """As it sends them, for as long as it lives."""
        return by_name(json.loads((self.home / "gateway-tools.json").read_text()))

    def stop(self):
        write(self.pid_file, "")
        self.process.wait(60)
