"""Tokens, time and memory on real Hermes installs, as Markdown tables. Linux only.

    python tests/benchmark.py [tokens] [busy] [speed]

It takes the installs from the variables that real.py describes, and patches and restores them.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
import venv
from statistics import median

import real
from support import PROJECT, SCRIPT, SHIPPED, TESTS, lean, run, write

OWN_PEAK = "import sys, apply_compact; apply_compact.main(sys.argv[1:]); print(open('/proc/self/status').read())"
CLAUDE = "claude-sonnet-4-5"
BUSY_CHATS = {
    "Claude": {"model": CLAUDE},
    "Profile `ops`": {"profile": "ops"},
    "Claude, tool search off": {"model": CLAUDE, "settings": {"tools": {"tool_search": {"enabled": "off"}}}},
}


@contextlib.contextmanager
def scratch_home(kind, release="0.22.2"):
    """What a test of that kind gets."""
    case = type("Case", (kind,), {"release": release})()
    case.setUpClass()
    case.setUp()
    try:
        yield case
    finally:
        case.doCleanups()


def smaller(ours, own):
    return f"{ours:,} (-{1 - ours / own:.0%})"


def error_of(saving, own, ours):
    return f"{max(saving['before']['tokens'] / own - 1, saving['after']['tokens'] / ours - 1, key=abs):+.1%}"


def tokens_when_unread(case):
    """With the release left out of the records, as it was before anyone read it."""
    project = case.scratch / "project"
    records = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())
    for name, rows in records["records"].items():
        records["records"][name] = [row for row in rows if row[3] != case.release]
    write(project / lean.RECORDS_NAME, records)
    shutil.copy(SHIPPED, project)
    done = run(*real.OFFLINE, sys.executable, shutil.copy(SCRIPT, project), "--yes", "--hermes-root", case.home)
    assert done.returncode == 0, done.stderr
    return case.wire().tokens


def tokens_when_deferring(case):
    """(On the wire, as promised), after the command that --report ends with."""
    report = case.json("--report")
    if not report["deferral"]:
        return None
    case.shell(report["deferral"]["command"])
    sent = case.wire(keep_config=True).tokens
    return sent, report["saving"]["after"]["tokens"] - report["deferral"]["tokens_saved"]


def tokens(release):
    with scratch_home(real.RealCase, release) as case:
        own = case.wire().tokens
        column = {"Hermes's own": f"{own:,}"}
        for title, config in (("With the slim layer", {"slim_layer": True}), ("Shipped wording", {})):
            saving = case.json("--yes", "--add-config", write(case.scratch / "added.json", config))["saving"]
            ours = case.wire().tokens
            column[title] = smaller(ours, own)
        column["Largest error of our estimate"] = error_of(saving, own, ours)
        deferring = tokens_when_deferring(case)
        column["Deferring too (promised)"] = "{:,} ({:,})".format(*deferring) if deferring else "-"
        is_newest = release == real.RELEASES[-1]
        column["As an unread release"] = smaller(tokens_when_unread(case), own) if is_newest else "-"
        return column


def busy_tokens():
    with scratch_home(real.BusyCase) as case:
        own = {title: case.wire(**chat).tokens for title, chat in BUSY_CHATS.items()}
        case.json("--yes")
        columns = {}
        for title, chat in BUSY_CHATS.items():
            columns[title] = {"Hermes's own": f"{own[title]:,}", "Ours": smaller(case.wire(**chat).tokens, own[title])}
        shutil.rmtree(case.home / "memories")
        (case.user / "AGENTS.md").unlink()
        for title, chat in BUSY_CHATS.items():
            sent = case.wire(**chat).tokens
            printed = case.json("--report", "--profile", chat.get("profile", "default"))["saving"]["after"]["tokens"]
            columns[title]["Without memories and AGENTS.md: sent, printed"] = f"{sent:,}, {printed:,}"
        return columns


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
    with scratch_home(real.RealCase) as case, scratch_home(real.BusyCase) as busy:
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


def table(columns):
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[title, *(column[title] for column in columns.values())] for title in next(iter(columns.values()))]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help="all three by default")
    parser.add_argument("--rounds", type=int, default=15, help="each time is the median of so many runs")
    args = parser.parse_args()
    tables = {
        "tokens": lambda: {release: tokens(release) for release in sorted(real.HOMES)},
        "busy": busy_tokens,
        "speed": lambda: speed(args.rounds),
    }
    for name in args.tables or tables:
        print(table(tables[name]()), flush=True)


if __name__ == "__main__":
    main()
