"""The tables of benchmark.py that measure time and memory. Each is {column: {row: cell}}."""

import contextlib
import json
import os
import sqlite3
import subprocess
import time
import venv
from statistics import median

from lab import history as lab_history
from support import PROJECT, SCRIPT, TESTS, real

OWN_PEAK = "import sys, apply_compact; apply_compact.main(sys.argv[1:]); print(open('/proc/self/status').read())"
PROMPT_SIZE = "`hermes prompt-size`"
CHATS = 50_000
# With the first message and the last answer, these make a chat of 40 messages.
NINETEEN_CALLS = [
    *(("terminal", {"command": f"seq {100 + number} | tee {number}.txt"}) for number in range(10)),
    *(("read_file", {"path": f"{number}.txt"}) for number in range(7)),
    ("execute_code", {"code": "from hermes_tools import search_files\nprint(search_files('109'))"}),
    ("tool_call", {"calls": [{"name": "todo_list", "arguments": {}}]}),
]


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


def prompt_size(case):
    found = timed(case, case.root / "venv/bin/hermes", "prompt-size", "--json")
    assert json.loads(found[2])["system_prompt"], "prompt-size exits 0 even when it fails"
    return found


def bare_python(case):
    """Other packages' start-up hooks are not our cost."""
    venv.create(case.scratch / "bare", symlinks=True)
    return case.scratch / "bare/bin/python"


def own_peak(case, python, flag):
    """The peak MB of our process, without the probe's."""
    status = timed(case, python, "-B", "-c", OWN_PEAK, flag)[2]
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def columns_of(one_round, rounds):
    runs = [one_round() for _ in range(rounds + 1)][1:]  # the first leaves Hermes its bytecode, and fills the caches
    seconds = {title: median(each[title][0] for each in runs) for title in runs[0]}
    peaks = {title: max(each[title][1] for each in runs) for title in runs[0]}
    return {
        "Time": {title: f"{each:.3g} s" for title, each in seconds.items()},
        "Against `prompt-size`": {title: f"{each / seconds[PROMPT_SIZE]:.3f}×" for title, each in seconds.items()},
        "Peak memory": {title: f"{each:.0f} MB" if each else "-" for title, each in peaks.items()},
    }


def speed_round(case, busy, python):
    """Each command once, starting from a Hermes with its own wording."""
    case.restore()
    busy.restore()
    found = {PROMPT_SIZE: prompt_size(case)}
    for kind in ("blocks", "plugin"):
        cost = timed(case, case.root / "venv/bin/python", "-B", TESTS / "benchmarks/block_cost.py", kind)[2]
        found[f"Added to a start of Hermes: {kind}"] = (float(cost.split()[-1]), 0)
    found["Apply"] = timed(case, python, SCRIPT, "--yes")
    found["`--check`"] = timed(case, python, SCRIPT, "--check", "--exit-code")
    found["Apply, on the busy install"] = timed(busy, python, SCRIPT, "--yes")
    return found


def speed(rounds):
    with real.scratch_home(real.RealCase) as case, real.scratch_home(real.BusyCase) as busy:
        case.write_settings()
        python = bare_python(case)
        columns = columns_of(lambda: speed_round(case, busy, python), rounds)
        print(f"Our own process, in an apply: {own_peak(case, python, '--yes'):.0f} MB\n")
    return columns


def make_history(case):
    """Two real chats, one from before an apply and one from after it, copied over the last 29 days."""
    chat = {"calls": NINETEEN_CALLS, "typed": ["hi"], "flags": ["--yolo"], "keep_config": True}
    case.write_settings({"skills": {"creation_nudge_interval": 0}})  # or Hermes reviews so long a chat
    case.wire(**chat)
    case.json("--yes")
    case.wire(**chat)
    lab_history.multiply(case.home / "state.db", CHATS // 2 - 1, days=29)


def history_round(case, python, database, latest):
    def date_chats(started_at):
        with database:
            database.execute(f"UPDATE sessions SET started_at = {started_at}")

    found = {PROMPT_SIZE: prompt_size(case)}
    date_chats(f"{latest} - ({latest} - started_at) / 1e7")  # the worst case for a check: all began since the apply
    found["`--check`"] = timed(case, python, SCRIPT, "--check", "--exit-code")
    date_chats(f"{latest} - ({latest} - started_at) * 1e7")
    found["`--usage`"] = timed(case, python, SCRIPT, "--usage", "--json")
    usage = json.loads(found["`--usage`"][2])["usage"]
    assert (usage["chats"], usage["short_chats"], usage["too_early"]) == (CHATS, CHATS // 2, False), usage
    return found


def history(rounds):
    with real.scratch_home(real.RealCase) as case:
        make_history(case)
        path, python = case.home / "state.db", bare_python(case)
        with contextlib.closing(sqlite3.connect(path)) as database:
            (messages,) = database.execute("SELECT count(*) FROM messages").fetchone()
            (latest,) = database.execute("SELECT max(started_at) FROM sessions").fetchone()
            columns = columns_of(lambda: history_round(case, python, database, latest), rounds)
        print(f"{CHATS:,} chats and {messages:,} messages, in {path.stat().st_size / 2**30:.1f} GB.")
        print(f"Our own process, in --usage: {own_peak(case, python, '--usage'):.0f} MB\n")
    return columns
