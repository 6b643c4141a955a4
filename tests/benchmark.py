"""Tokens, time and memory on real Hermes installs, as Markdown tables. Linux only.

    python tests/benchmark.py HOME [HOME ...]

It patches and restores those installs, so give it spare ones. Token counts are exact if HERMES_LEAN_TEST_LAB
names the lab script, and hermes-lean's estimates otherwise.
"""

import argparse
import json
import os
import py_compile
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from statistics import median

import real
from support import SCRIPT, SHIPPED, SLIM, TESTS, lean, write

AS_INSTALLED = "import sys, apply_compact; sys.exit(apply_compact.main())"  # what the command `hermes-lean` runs
OWN_PEAK = "import sys, apply_compact; apply_compact.main(sys.argv[1:]); print(open('/proc/self/status').read())"


def ten_times(how):
    """The shipped wording at ten times its size: with "longer" entries, or with "more" of them."""
    shipped = json.loads(SHIPPED.read_bytes())

    def grown(entries, times):
        result = {}
        for name, entry in entries.items():
            text = entry["text"] if isinstance(entry, dict) else entry
            pieces = text if isinstance(text, list) else [text]
            if how == "longer":
                result[name] = {"optional": True, "text": pieces * times}
            else:
                result.update({name + "X" * n: {"optional": True, "text": pieces} for n in range(times)})
        return result

    def config(times):
        parameters = {tool: grown(each, times) for tool, each in shipped["parameter_descriptions"].items()}
        others = {key: grown(shipped[key], times) for key in ("tool_descriptions", "prompt_strings")}
        return {**shipped, **others, "parameter_descriptions": parameters}

    return next(each for each in map(config, range(10, 99)) if len(json.dumps(each)) >= 10 * SHIPPED.stat().st_size)


class Bench:
    """One install, in a scratch home."""

    def __init__(self, install, scratch):
        self.root, self.home, self.scratch = install / "hermes-agent", scratch / "home", scratch
        shutil.copytree(self.root / "skills", self.home / "skills")
        (self.home / "hermes-agent").symlink_to(self.root)
        lean._write_settings(str(self.home), {"model": {"default": "gpt-4.1"}})
        self.environment = {"HOME": str(scratch), "HERMES_HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        self.environment.update(HERMES_LEAN_HOME=str(scratch / "data"), HERMES_DISABLE_LAZY_INSTALLS="1")
        venv.create(scratch / "bare", symlinks=True)  # other packages' start-up hooks are not our cost
        self.python, self.package = scratch / "bare/bin/python", scratch / "package"
        py_compile.compile(write(self.package / "apply_compact.py", Path(SCRIPT).read_bytes()))

    def timed(self, *command, cwd=None):
        """(seconds, the peak MB of its largest process, its output)."""
        start = time.perf_counter()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=self.environment, cwd=cwd or self.scratch, text=True, **pipes) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{command} failed: {output}"
        return time.perf_counter() - start, usage.ru_maxrss / 1024, output

    def lean(self, *arguments):
        return self.timed(self.python, SCRIPT, *arguments)

    def own_peak(self, *arguments):
        status = self.timed(self.python, "-B", "-c", OWN_PEAK, *arguments, cwd=TESTS.parent)[2]
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def restore(self):
        lean.restore(lean.Options(self.root), purge=True)

    def round(self, large):
        """Each command once, starting from a Hermes without blocks."""
        self.restore()
        hermes = self.timed(self.root / "venv/bin/hermes", "prompt-size", "--json")
        assert json.loads(hermes[2])["system_prompt"], "prompt-size exits 0 even when it fails"
        cost = float(self.timed(self.root / "venv/bin/python", TESTS / "block_cost.py")[2].split()[-1])
        found = {"hermes": hermes[:2], "blocks": (cost, 0)}
        for name, config in {"shipped": SHIPPED, **large}.items():
            self.restore()
            found[name, "apply"] = self.lean("--yes", "--config", config)[:2]
            check = ("--check", "--exit-code", "--config", config)
            found[name, "check"] = self.lean(*check)[:2]
            found[name, "installed"] = self.timed(self.python, "-c", AS_INSTALLED, *check, cwd=self.package)[:2]
        return found

    def speed(self, rounds):
        large = {how: write(self.scratch / f"{how}.json", ten_times(how)) for how in ("longer", "more")}
        self.round(large)  # so that Hermes has its bytecode
        runs = [self.round(large) for _ in range(rounds)]
        seconds = {key: median(run[key][0] for run in runs) for key in runs[0]}
        peak = {key: max(run[key][1] for run in runs) for key in runs[0]}
        row = {"`hermes prompt-size`": f"{seconds['hermes']:.2f} s, {peak['hermes']:.0f} MB"}
        for action, title in (("apply", "Apply"), ("check", "`--check`")):
            key = "shipped", action
            row[title] = f"{seconds[key]:.3g} s, {peak[key]:.0f} MB"
            row[f"{title} against `prompt-size`"] = f"{seconds[key] / seconds['hermes']:.3f}×"
            row[f"{title}, tenfold config (longer, more)"] = ", ".join(
                f"{seconds[how, action] / seconds[key]:.1f}×" for how in large
            )
        installed = seconds["shipped", "installed"]
        row["`--check`, installed with pip"] = f"{installed:.3g} s, {installed / seconds['hermes']:.3f}×"
        row["Apply: our own process"] = f"{self.own_peak('--yes'):.0f} MB"
        row["The same, tenfold config"] = ", ".join(
            f"{self.own_peak('--yes', '--config', config):.0f} MB" for config in large.values()
        )
        row["Blocks at Hermes's start"] = (
            f"{seconds['blocks'] * 1e3:.0f} ms, {seconds['blocks'] / seconds['hermes']:.2%}"
        )
        return row

    def tokens(self):
        def counted(estimate):
            return json.loads(real.lab("wire", self.home))["total"] if real.LAB else estimate["tokens"]

        self.restore()
        before = json.loads(self.lean("--report", "--json")[2])["saving"]["before"]
        own = counted(before)
        row, errors = {"Hermes's own tokens": f"{own:,}"}, [before["tokens"] / own - 1]
        for title, arguments in (("Shipped wording", []), ("With the slim layer", ["--add-config", SLIM])):
            after = json.loads(self.lean("--yes", "--json", *arguments)[2])["saving"]["after"]
            ours = counted(after)
            row[title] = f"{ours:,} (-{1 - ours / own:.1%})"
            errors.append(after["tokens"] / ours - 1)
        row["Largest error of our estimate"] = f"{max(errors, key=abs):+.1%}" if real.LAB else "not measured"
        return row


def table(columns):
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[title, *(column[title] for column in columns.values())] for title in next(iter(columns.values()))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("homes", nargs="+", type=lambda text: Path(text).resolve(), metavar="HOME")
    parser.add_argument("--rounds", type=int, default=7, help="each time is the median of so many runs")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.offline:
        os.execvp(real.OFFLINE[0], [*real.OFFLINE, sys.executable, *sys.argv, "--offline"])
    tokens, speed = {}, {}
    for home in args.homes:
        print(f"Measuring {(release := real.release_of(home))}...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(home, Path(scratch))
            try:
                speed[release], tokens[release] = bench.speed(args.rounds), bench.tokens()
            finally:
                bench.restore()
    print(f"{table(tokens)}\n\n{table(speed)}")


if __name__ == "__main__":
    main()
