"""The tables of benchmark.py that count tokens on the wire. Each is {column: {row: cell}}."""

import json
import shutil
import sys

import real
from support import PROJECT, SCRIPT, SHIPPED, lean, run, write

CLAUDE = "claude-sonnet-4-5"
BUSY_CHATS = {
    "Claude": {"model": CLAUDE},
    "Profile `ops`": {"profile": "ops"},
    "Claude, tool search off": {"model": CLAUDE, "settings": {"tools": {"tool_search": {"enabled": "off"}}}},
}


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


def release_column(release):
    with real.scratch_home(real.RealCase, release) as case:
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


def releases():
    return {release: release_column(release) for release in sorted(real.HOMES)}


def busy():
    with real.scratch_home(real.BusyCase) as case:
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
