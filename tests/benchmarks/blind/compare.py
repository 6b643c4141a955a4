"""The blind comparison: what do models call, and load, when they read Hermes's request and when they read ours?

    python tests/benchmarks/blind/compare.py packets FOLDER    write what the readers get: hermes.md and ours.md
    python tests/benchmarks/blind/compare.py score             compare their answers

Give each packet to at least three fresh models, which see nothing else, not even its name. Save their answers beside
tasks/tasks.json, as hermes-1.json, ours-1.json and so on. The tasks are ordinary ones; edges.py has the hard cases.

It needs jsonschema, and 0.22.2 in HERMES_LEAN_TEST_HOMES (see support/real.py). Linux only.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

from jsonschema import Draft202012Validator

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import hermes_lab
from benchmarks.benchmark import table
from benchmarks.blind.sides import SIDES, answers_of, arguments, each_side, request_text

FOLDER = Path(__file__).with_name("tasks")
LOADS = {  # the tools whose answer is text to read, which then stays in the chat
    "skill_view": "skills",
    "skills_list": "skills_list",
    "tool_search": "deferred tools",
    "tool_describe": "deferred tools",
}
CALLS_PER_CHAT = 10  # with many more, Hermes would compress the chat
PACKET = """\
You are the model behind an assistant. Below are its system prompt, its tools, and {count} messages from users.
Each message opens a separate, new chat. For each, write the tool calls that you would make in your first reply, acting
as that system prompt and those tools tell you to. Run none of them, and consult nothing but this file.

Answer with one JSON object. Its keys are the messages' numbers, and each value is that reply's list of calls, which is
empty if you would answer in words alone:

{{"1": [{{"name": "a_tool", "arguments": {{"a_parameter": "a value"}}}}], "2": []}}

{request}

======== MESSAGES ========
{tasks}
"""


def write_packets(tasks, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for side, case in each_side():
        packet = PACKET.format(
            count=len(tasks),
            request=request_text(case.wire()),
            tasks="\n".join(f"{number}. {task}" for number, task in enumerate(tasks, 1)),
        )
        (folder / f"{side}.md").write_text(packet, encoding="utf-8")


def calls_of(answers):
    return [call for calls in answers.values() for call in calls]


def key_of(call):
    return call["name"], json.dumps(call["arguments"], sort_keys=True)


def tokens_loaded(case, readers):
    """Makes each call that loads something in the real Hermes. Returns the tokens of its answer, by the call's key."""
    keys = sorted({key_of(call) for answers in readers for call in calls_of(answers) if call["name"] in LOADS})
    replies = []
    for start in range(0, len(keys), CALLS_PER_CHAT):
        calls = [(name, json.loads(arguments)) for name, arguments in keys[start : start + CALLS_PER_CHAT]]
        replies += case.wire(calls=calls).replies
    return dict(zip(keys, hermes_lab.count_tokens(*replies), strict=True))


def figures_of(answers, tools, tokens):
    """One reader's column of the table."""
    calls = calls_of(answers)
    schemas = {name: Draft202012Validator(function["parameters"]) for name, function in tools.items()}
    valid = [call for call in calls if call["name"] in schemas and schemas[call["name"]].is_valid(call["arguments"])]
    loads = [call for call in calls if call["name"] in LOADS]
    figures = {
        "Calls": len(calls),
        "Calls that fit their schema": len(valid),
        "Skills loaded": sum(call["name"] == "skill_view" for call in calls),
    }
    for kind in LOADS.values():
        figures[f"Tokens of {kind}"] = sum(tokens[key_of(call)] for call in loads if LOADS[call["name"]] == kind)
    figures["Tokens loaded in all"] = sum(tokens[key_of(call)] for call in loads)
    return figures


def choices(readers, number):
    """How many readers called each tool for a task. A call that loads something comes with what it loads."""
    counts = Counter()
    for answers in readers:
        chosen = set()
        for call in answers[str(number)]:
            arguments = call["arguments"]
            aims = [arguments.get("name")] if call["name"] == "skill_view" else arguments.get("names", [""])
            chosen.update(f"{call['name']} {aim}".strip() for aim in aims)
        counts.update(chosen)
    return counts


def usual_choice(readers, number):
    return {choice for choice, count in choices(readers, number).items() if count > len(readers) / 2}


def print_choices(tasks, readers):
    same, missed = 0, []
    for number, task in enumerate(tasks, 1):
        theirs, ours = (usual_choice(readers[side], number) for side in SIDES)
        same += theirs == ours
        missed += [f"{choice} (task {number})" for choice in sorted(theirs - ours) if choice.startswith("skill_view")]
        counts = {side: choices(readers[side], number) for side in SIDES}
        if counts["hermes"] != counts["ours"]:
            print(f"{number}. {task}", *(f"   {side}: {dict(counts[side])}" for side in SIDES), sep="\n")
    print(f"\nMost readers of each side chose the same tools and skills in {same} of {len(tasks)} tasks.")
    print(f"Skills that most readers of Hermes's loaded, and most of ours did not: {', '.join(missed) or 'none'}.\n")


def score(tasks):
    readers = {side: answers_of(side, FOLDER) for side in SIDES}
    print_choices(tasks, readers)
    columns = {}
    for side, case in each_side():
        tools, tokens = case.wire().tools, tokens_loaded(case, readers[side])
        figures = [figures_of(answers, tools, tokens) for answers in readers[side]]
        columns[f"{side}: mean (each reader)"] = {
            row: f"{mean(each[row] for each in figures):,.1f} ({'; '.join(f'{each[row]:,}' for each in figures)})"
            for row in figures[0]
        }
    print(table(columns))


def main():
    args = arguments(__doc__)
    tasks = json.loads((FOLDER / "tasks.json").read_bytes())
    if args.command == "packets":
        write_packets(tasks, args.folder)
    else:
        score(tasks)


if __name__ == "__main__":
    main()
