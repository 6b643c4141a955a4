"""Tokens, time and memory on real Hermes installs, as Markdown tables. Linux only.

    python tests/benchmark.py [tokens] [busy] [speed]

It takes the installs from the variables that real.py describes, and patches and restores them.
"""

import argparse

import benchmark_speed
import benchmark_tokens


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
        "tokens": benchmark_tokens.releases,
        "busy": benchmark_tokens.busy,
        "speed": lambda: benchmark_speed.speed(args.rounds),
    }
    for name in args.tables or tables:
        print(table(tables[name]()), flush=True)


if __name__ == "__main__":
    main()
