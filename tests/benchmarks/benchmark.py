"""Tokens, time and memory on real Hermes installs, as Markdown tables. Linux only.

    python tests/benchmarks/benchmark.py [--rounds N] [TABLE ...]

tokens    the first request of each release
busy      the first request of the busy install
chat      all the input of a chat of ten requests, which loads three deferred tools
speed     an apply and a check, against `hermes prompt-size`
history   a check and --usage with 50,000 chats and 2 million messages; it needs 4 GB in the temporary folder

It takes the installs from the variables that support/real.py describes, and patches and restores them.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import speed, tokens


def table(columns):
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[title, *(column[title] for column in columns.values())] for title in next(iter(columns.values()))]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="all of them by default")
    parser.add_argument("--rounds", type=int, default=15, help="each time is the median of so many runs")
    args = parser.parse_args()
    tables = {
        "tokens": tokens.releases,
        "busy": tokens.busy,
        "chat": tokens.whole_chats,
        "speed": lambda: speed.speed(args.rounds),
        "history": lambda: speed.history(args.rounds),
    }
    if args.rounds < 1 or not set(args.tables) <= set(tables):
        parser.error(f"give one round or more, and tables from: {', '.join(tables)}")
    for name in args.tables or tables:
        print(table(tables[name]()), flush=True)


if __name__ == "__main__":
    main()
