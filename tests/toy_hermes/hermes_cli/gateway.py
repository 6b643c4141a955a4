"""The toy's gateway builds one request as it starts. It lives while gateway.pid names it, so nothing is ever killed."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

from hermes_cli.config import home

LONGEST_LIFE = 300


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


def run():
    noted = {"pid": os.getpid(), "start_time": start_time()}
    from run_agent import AIAgent

    (home() / "gateway-tools.json").write_text(json.dumps(AIAgent().tools))
    pid_file = home() / "gateway.pid"
    pid_file.write_text(json.dumps(noted))
    ends = time.monotonic() + LONGEST_LIFE
    with contextlib.suppress(OSError):
        while time.monotonic() < ends and pid_file.read_text() == json.dumps(noted):
            time.sleep(0.05)
