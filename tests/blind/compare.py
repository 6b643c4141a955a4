"""Compare the tool calls that two readers wrote for tasks.json, one from Hermes's request and one from ours.

    python tests/blind/compare.py REQUESTS.json OWN_ANSWERS.json OUR_ANSWERS.json

REQUESTS.json is a list of recorded chat requests; the first gives the schemas. Needs jsonschema.
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator


def choice(calls):
    """The tools called, with the skill or deferred tool that each call is aimed at."""
    chosen = set()
    for call in calls:
        arguments = call["arguments"]
        aims = [*arguments.get("names", []), *(each["name"] for each in arguments.get("calls", []))]
        aims += [arguments["name"]] if call["name"] == "skill_view" else []
        chosen.update(f"{call['name']}:{aim}" for aim in aims or [""])
    return chosen


def main():
    requests, own, ours = (json.loads(Path(name).read_bytes()) for name in sys.argv[1:])
    tasks = json.loads(Path(__file__).with_name("tasks.json").read_bytes())
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in requests[0]["tools"]}
    same = 0
    for number, task in enumerate(tasks):
        if choice(own[number]) == choice(ours[number]):
            same += 1
        else:
            print(f"{number + 1}. {task}\n   Hermes: {own[number]}\n   ours:   {ours[number]}")
    print(f"The same choice of tools in {same} of {len(tasks)} tasks.")
    for name, answers in (("Hermes's wording", own), ("Our wording", ours)):
        calls = [call for answer in answers for call in answer]
        valid = sum(
            Draft202012Validator(schemas.get(call["name"], False)).is_valid(call["arguments"]) for call in calls
        )
        print(f"{name}: {valid} of {len(calls)} calls fit their schema.")


if __name__ == "__main__":
    main()
