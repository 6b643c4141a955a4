"""The two sides of a blind comparison: the request that each sends, and what its readers answered."""

import argparse
import json
import sys
from pathlib import Path

from support import real

SIDES = ("hermes", "ours")


def arguments(description):
    """The command line of a comparison: `packets FOLDER`, or `score`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("packets").add_argument("folder", type=Path)
    commands.add_parser("score")
    return parser.parse_args()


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
