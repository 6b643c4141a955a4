"""Measure Hermes's own request against ours, on your model: the wait for a cold chat, and the right first calls.

    python tests/benchmarks/local_model/measure.py http://127.0.0.1:8080/v1 MODEL FOLDER

FOLDER holds hermes.json and ours.json. record.py writes both. Each may also be a file of `hermes_lab.py wire --out`,
or a request that Hermes saved under HERMES_DUMP_REQUESTS=1. No call of the model's is run.
"""

import argparse
import copy
import json
import os
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from endpoint import Answer, Endpoint, FailedAnswer, Problem
from marking import TASKS, fault_of

GREETING = "Say hello, in one word."
MOST_CACHED = 0.05  # of a cold prompt. A chat template's own opening words come before ours, so they may be cached


@dataclass(frozen=True)
class Recording:
    """What Hermes sends before the user's first message."""

    prompt: str
    tools: list
    schemas: dict  # each tool's parameters, by its name

    def ask(self, endpoint, message):
        messages = [{"role": "system", "content": self.prompt}, {"role": "user", "content": message}]
        return endpoint.ask(messages, self.tools)

    def never_seen(self):
        """A copy that is in no prompt cache. Some templates begin with the prompt and some with the tools."""
        mark = f"[{random.randrange(10**8, 10**9)}] "
        tools = copy.deepcopy(self.tools)
        first = tools[0]["function"]
        first["description"] = mark + first.get("description", "")
        return Recording(mark + self.prompt, tools, self.schemas)


@dataclass(frozen=True)
class Outcome:
    cold: Answer
    right: list  # true or false, for each task
    failures: int  # the tasks on which the server failed


def read_recording(path):
    next_step = "Write it with tests/benchmarks/local_model/record.py."
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Problem(f"Cannot read {path}: {error}\n{next_step}") from None
    try:
        request = content[0] if isinstance(content, list) else content["request"]["body"]
        system, tools = request["messages"][0], request["tools"]
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
        if schemas and system["role"] in ("system", "developer") and isinstance(system["content"], str):
            return Recording(system["content"], tools, schemas)
    except (LookupError, TypeError):
        pass
    raise Problem(f"{path} holds no chat request with a system prompt and tools.\n{next_step}")


def shared_tasks(hermes, ours):
    """The tasks whose tool both sides have."""
    if hermes == ours:
        raise Problem("Both files hold the same request.\nRecord ours.json after an apply, and hermes.json before.")
    tools = hermes.schemas.keys() & ours.schemas.keys()
    return [task for task in TASKS if task["tool"] in tools]


def progress(line):
    print(line, file=sys.stderr, flush=True)


def measure(side, recording, endpoint, tasks):
    """The tasks follow the cold chat and begin as it did, so a server with a prompt cache reads that text only once."""
    recording = recording.never_seen()
    progress(f"{side}: waiting for a cold chat")
    cold = recording.ask(endpoint, GREETING)
    if cold.first_token_seconds is None:
        raise Problem("The model's answer was empty.\nIf it thinks before it answers, raise --max-tokens.")
    progress(f"{side}: first token after {cold.first_token_seconds:.2f} s")

    right, failures = [], 0
    for number, task in enumerate(tasks, 1):
        try:
            answer = recording.ask(endpoint, task["ask"])
            fault = fault_of(task, answer.tool, answer.arguments, recording.schemas[task["tool"]])
        except FailedAnswer as error:
            fault = str(error).splitlines()[0]
            failures += 1
        right.append(fault is None)
        progress(f"{side}: task {number} of {len(tasks)}, {task['tool']}: {fault or 'right'}")
    return Outcome(cold, right, failures)


def cached_tokens(usage):
    return (usage.get("prompt_tokens_details") or {}).get("cached_tokens")


def was_warm(usage):
    return (cached_tokens(usage) or 0) > MOST_CACHED * (usage.get("prompt_tokens") or 0)


def column(outcome, other):
    """One side's cells, by row."""
    only_here = sum(here and not there for here, there in zip(outcome.right, other.right))
    return {
        "Prompt tokens": outcome.cold.usage.get("prompt_tokens"),
        "Of those, cached": cached_tokens(outcome.cold.usage),
        "First token of a cold chat": f"{outcome.cold.first_token_seconds:.2f} s",
        "Right first calls": f"{sum(outcome.right)} of {len(outcome.right)}",
        "Right on this side only": only_here,
        "Server failures (wrong)": outcome.failures,
    }


def print_outcomes(hermes, ours):
    def print_row(name, *cells):
        texts = ["not given" if cell is None else cell for cell in cells]
        print(f"{name:28}{texts[0]:>14}{texts[1]:>14}")

    left, right = column(hermes, ours), column(ours, hermes)
    print_row("", "Hermes's own", "Ours")
    for name in left:
        print_row(name, left[name], right[name])
    if was_warm(hermes.cold.usage) or was_warm(ours.cold.usage):
        print("\nThe server used its cache, so these chats were not cold. Turn its prompt cache off, and run again.")
    else:
        ratio = hermes.cold.first_token_seconds / ours.cold.first_token_seconds
        print(f"\nThe wait with Hermes's own request is {ratio:.1f} times that with ours.")


def web_address(text):
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise argparse.ArgumentTypeError("give one such as http://127.0.0.1:8080/v1")
    return text


def positive(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def parse(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("address", type=web_address, help="the base URL of an OpenAI-compatible server")
    add("model", help="the model's name on that server")
    add("folder", type=Path, help="where hermes.json and ours.json are")
    add("--key-env", metavar="NAME", help="the environment variable that holds the server's key")
    add("--tasks", type=positive, default=len(TASKS), metavar="N", help="only the first N of the %(default)s tasks")
    add("--max-tokens", type=positive, default=2000, metavar="N", help="the longest answer; %(default)s by default")
    add("--timeout", type=positive, default=1800, metavar="SECONDS", help="the longest silence; %(default)s by default")
    return parser.parse_args(argv)


def read_key(variable):
    if not variable:
        return ""
    key = os.environ.get(variable, "").strip()
    if not key or not key.isascii() or not key.isprintable():
        raise Problem("The variable that --key-env names holds no key.\nSet it, and give its name, not the key.")
    return key


def main(argv=None):
    args = parse(argv)
    try:
        endpoint = Endpoint(args.address, args.model, read_key(args.key_env), args.timeout, args.max_tokens)
        hermes = read_recording(args.folder / "hermes.json")
        ours = read_recording(args.folder / "ours.json")
        tasks = shared_tasks(hermes, ours)[: args.tasks]
        endpoint.ask([{"role": "user", "content": GREETING}])  # so that loading the model counts for neither side
        print_outcomes(measure("hermes", hermes, endpoint, tasks), measure("ours", ours, endpoint, tasks))
    except Problem as problem:
        print(problem, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
