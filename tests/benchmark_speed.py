"""The tables of benchmark.py that measure time and memory. Each is {column: {row: cell}}."""

import json
import os
import subprocess
import time
import venv
from statistics import median

import real
from support import PROJECT, SCRIPT, TESTS

OWN_PEAK = "import sys, apply_compact; apply_compact.main(sys.argv[1:]); print(open('/proc/self/status').read())"


def timed(case, *command):
    """(seconds, the peak MB of its largest process, its output)."""
    environment = {"HOME": str(case.user), "HERMES_HOME": str(case.home), "HERMES_LEAN_HOME": str(case.data)}
    environment.update(PATH="/usr/bin:/bin", HERMES_DISABLE_LAZY_INSTALLS="1", PYTHONPATH=str(PROJECT))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    with subprocess.Popen([*real.OFFLINE, *command], env=environment, cwd=case.user, text=True, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed: {output}"
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def speed_round(case, busy, python):
    """Each command once, starting from a Hermes with its own wording."""
    case.restore()
    busy.restore()
    found = {"`hermes prompt-size`": timed(case, case.root / "venv/bin/hermes", "prompt-size", "--json")}
    assert json.loads(found["`hermes prompt-size`"][2])["system_prompt"], "prompt-size exits 0 even when it fails"
    for kind in ("blocks", "plugin"):
        cost = timed(case, case.root / "venv/bin/python", "-B", TESTS / "block_cost.py", kind)[2]
        found[f"Added to a start of Hermes: {kind}"] = (float(cost.split()[-1]), 0)
    found["Apply"] = timed(case, python, SCRIPT, "--yes")
    found["`--check`"] = timed(case, python, SCRIPT, "--check", "--exit-code")
    found["Apply, on the busy install"] = timed(busy, python, SCRIPT, "--yes")
    return found


def speed(rounds):
    with real.scratch_home(real.RealCase) as case, real.scratch_home(real.BusyCase) as busy:
        case.write_settings()
        venv.create(case.scratch / "bare", symlinks=True)  # other packages' start-up hooks are not our cost
        python = case.scratch / "bare/bin/python"
        runs = [speed_round(case, busy, python) for _ in range(rounds + 1)][1:]  # the first leaves Hermes its bytecode
        seconds = {title: median(each[title][0] for each in runs) for title in runs[0]}
        peaks = {title: max(each[title][1] for each in runs) for title in runs[0]}
        status = timed(case, python, "-B", "-c", OWN_PEAK, "--yes")[2]
    print(f"Our own process, in an apply: {int(status.partition('VmHWM:')[2].split()[0]) / 1024:.0f} MB\n")
    return {
        "Time": {title: f"{each:.3g} s" for title, each in seconds.items()},
        "Against `prompt-size`": {
            title: f"{each / seconds['`hermes prompt-size`']:.3f}×" for title, each in seconds.items()
        },
        "Peak memory": {title: f"{each:.0f} MB" if each else "-" for title, each in peaks.items()},
    }
