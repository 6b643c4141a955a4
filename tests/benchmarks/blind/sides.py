"""The two sides of a blind comparison: the request that each sends, and what its readers answered."""

import json
import sys

from support import real

SIDES = ("hermes", "ours")


def each_side():
    """(a side, a Hermes that sends its wording)."""
    with real.scratch_home(real.RealCase) as case:
        yield "hermes", case
        case.json("--yes", "--strict")
        yield "ours", case


def request_text(sent):
    tools = "\n".join(json.dumps(function, ensure_ascii=False) for function in sent.tools.values())
    return f"======== SYSTEM PROMPT ========\n{sent.prompt}\n\n======== TOOLS ========\n{tools}"


def answers_of(side, folder):
    """One object for each reader, from hermes-1.json, ours-1.json and so on."""
    readers = [json.loads(path.read_bytes()) for path in sorted(folder.glob(f"{side}-*.json"))]
    if not readers:
        sys.exit(f"{folder} needs the answers of a reader, as {side}-1.json.")
    return readers
