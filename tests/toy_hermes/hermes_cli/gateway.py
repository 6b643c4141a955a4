"""The toy's gateway. It builds one request as it starts, and keeps gateway.pid, gateway.lock and gateway_state.json.

Nothing is ever killed: a gateway lives while its file toy/alive-PID exists, in its profile. Other empty files in that
folder say how things stand:

busy            Work is running. A supervised gateway finishes that before it ends.
needs-key       A gateway fails soon after "starting", unless TOY_KEY is in its environment.
degraded        It runs, but says that one of its platforms does not.
no-aiohttp      A restart crashes once it has stopped the old gateway.
stale-view      A restart stops the old gateway, takes it for still running, and exits 0.
system-service  A restart is left to a service of the whole system, which stops the gateway and brings none back.
newest          A restart has --detach, and refuses without --yes while work is running.
power-cut       A gateway that ends leaves its files as they are.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from hermes_cli.config import home

LONGEST_LIFE = 300
SUPERVISED = "--external-supervisor"


def start_time():
    """Ticks since boot on Linux, and hundredths of a second since 1970 elsewhere."""
    if sys.platform == "linux":
        return int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    if sys.platform != "win32":
        return round(time.time() * 100)
    import ctypes

    times = [ctypes.c_ulonglong() for _ in range(4)]
    ctypes.windll.kernel32.GetProcessTimes(ctypes.c_void_p(-1), *map(ctypes.byref, times))
    return times[0].value // 10**5 - 1_164_447_360_000


def has(name):
    return (home() / "toy" / name).exists()


def wait_while(condition):
    ends = time.monotonic() + LONGEST_LIFE
    while condition() and time.monotonic() < ends:
        time.sleep(0.05)


def once_free(action, *arguments):
    """Windows neither replaces nor deletes a file while another process reads it."""
    for _ in range(100):
        with contextlib.suppress(PermissionError):
            action(*arguments)
            return
        time.sleep(0.02)


def note(name, content):
    draft = home() / f"{name}.{os.getpid()}"
    draft.write_text(json.dumps(content))
    once_free(os.replace, draft, home() / name)


def start_another(*words):
    command = [sys.executable, "-S", "-m", "hermes_cli.main", "gateway", "run", *words]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)}
    nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen(command, env=environment, **nowhere)


@contextlib.contextmanager
def holding(name):
    path = home() / "toy" / f"{name}-{os.getpid()}"
    path.parent.mkdir(exist_ok=True)
    path.touch()
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def run(is_supervised=False):
    record = {"pid": os.getpid(), "start_time": start_time(), "argv": sys.argv, "hermes_home": str(home())}
    from run_agent import AIAgent

    def report(state, reason=None):
        note("gateway_state.json", {**record, "gateway_state": state, "exit_reason": reason})

    with holding("process"), holding("alive") as alive:
        note("gateway.lock", record)
        note("gateway.pid", record)
        report("starting")
        note("gateway-tools.json", AIAgent().tools)
        note("gateway-environment.json", dict(os.environ))
        if has("needs-key") and "TOY_KEY" not in os.environ:
            time.sleep(0.6)  # long enough to be seen alive
            report("startup_failed", "The toy platform has no key.")
            sys.exit(78)
        report("degraded" if has("degraded") else "running")
        wait_while(alive.exists)
        if has("power-cut"):
            return
        report("draining")
        wait_while(lambda: is_supervised and has("busy"))
        report("stopped")
        once_free((home() / "gateway.pid").unlink, True)
    if is_supervised and has("handed-back"):  # the supervisor's part
        (home() / "toy/handed-back").unlink()
        start_another(SUPERVISED)


def stop():
    for alive in home().glob("toy/alive-*"):
        alive.unlink()
    wait_while(lambda: any(home().glob("toy/process-*")))


def restart(options):
    if has("newest") and has("busy") and not options.yes:
        sys.exit("One job is still running. Pass --yes to interrupt it.")
    if SUPERVISED in json.loads((home() / "gateway.lock").read_text())["argv"]:
        (home() / "toy/handed-back").touch()
        stop()
        return
    stop()
    if has("no-aiohttp"):
        raise ModuleNotFoundError("No module named 'aiohttp'")
    if has("system-service"):
        return
    print("Stopped gateway")
    if has("stale-view"):
        return
    if has("newest") and options.detach:
        start_another()
    else:  # with no service, the command becomes the gateway, and stays in the foreground
        run()


def main(words):
    (home() / "toy").mkdir(exist_ok=True)
    with (home() / "toy/commands").open("a") as commands:
        print(*words, file=commands)
    parser = argparse.ArgumentParser(prog="hermes")
    parser.add_argument("verb", choices=["run", "restart"])
    parser.add_argument(SUPERVISED, action="store_true")
    if has("newest"):
        parser.add_argument("--detach", action="store_true")
        parser.add_argument("--yes", action="store_true")
    options = parser.parse_args(words)
    if options.verb == "restart":
        restart(options)
    else:
        run(options.external_supervisor)
