"""The tables of benchmark.py that count tokens on the wire. Each is {column: {row: cell}}."""

import re
import shutil
import sys

import hermes_lab
from lab import model as lab_model
from support import real, run, write

CLAUDE = "claude-sonnet-4-5"
BUSY_CHATS = {
    "Claude": {"model": CLAUDE},
    "Profile `ops`": {"profile": "ops"},
    "Claude, tool search off": {"model": CLAUDE, "settings": {"tools": {"tool_search": {"enabled": "off"}}}},
}


def deferred(name, **arguments):
    """Load a deferred tool, and call it."""
    return [("tool_describe", {"names": [name]}), ("tool_call", {"calls": [{"name": name, "arguments": arguments}]})]


NINE_CALLS = [
    ("tool_search", {"queries": ["schedule recurring job"]}),
    *deferred("cronjob_manage", action="list"),
    *deferred("todo_list"),
    *deferred("process_manage", action="list"),
    ("terminal", {"command": "echo done > note.txt"}),
    ("read_file", {"path": "note.txt"}),
]


def smaller(ours, own):
    return f"{ours:,} (-{1 - ours / own:.0%})"


def error_of(saving, own, ours):
    return f"{max(saving['before']['tokens'] / own - 1, saving['after']['tokens'] / ours - 1, key=abs):+.1%}"


def tokens_when_unread(case):
    """With the release left out of the records, as it was before anyone read it."""
    script = real.copy_with_records_up_to(real.RELEASES[-2], case.scratch / "project")
    done = run(*real.OFFLINE, sys.executable, script, "--yes", "--hermes-root", case.home)
    assert done.returncode == 0, done.stderr
    return case.wire().tokens


def tokens_when_fitted(case, own):
    """With no history."""
    if not case.json("--fit", "--yes")["advice"]:
        return "-"
    sent = case.wire().tokens
    case.json("--fit", "off", "--yes")
    return smaller(sent, own)


def release_column(release):
    with real.scratch_home(real.RealCase, release) as case:
        own = case.wire().tokens
        column = {"Hermes's own": f"{own:,}"}
        for title, config in (("With the slim layer", {"slim_layer": True}), ("Shipped wording", {})):
            saving = case.json("--yes", "--add-config", write(case.scratch / "added.json", config))["saving"]
            ours = case.wire().tokens
            column[title] = smaller(ours, own)
        column["Largest error of our estimate"] = error_of(saving, own, ours)
        column["After `--fit`, with no history"] = tokens_when_fitted(case, own)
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


def chat_sizes(case):
    chat = case.wire(calls=NINE_CALLS)
    assert len(chat.requests) == 10 and not any(re.search(r'"error": "', each) for each in chat.replies), chat.replies
    answers = [reply for (tool, _), reply in zip(NINE_CALLS, chat.replies) if tool in ("tool_search", "tool_describe")]
    return {
        "First request": chat.tokens,
        "Answers of `tool_search` and `tool_describe`": sum(hermes_lab.count_tokens(*answers)),
        "All input of the ten requests": sum(lab_model.input_tokens(request.body) for request in chat.requests),
    }


def whole_chats():
    columns = {}
    for title, kind in (("0.22.2", real.RealCase), ("Busy install", real.BusyCase)):
        with real.scratch_home(kind) as case:
            own = chat_sizes(case)
            case.json("--yes")
            ours = chat_sizes(case)
        columns[f"{title}: Hermes's own"] = {row: f"{tokens:,}" for row, tokens in own.items()}
        columns[f"{title}: ours"] = {row: smaller(tokens, own[row]) for row, tokens in ours.items()}
    return columns
