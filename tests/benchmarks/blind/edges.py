"""At the edge of a rule, do models act rightly as often on our wording as on Hermes's?

    python tests/benchmarks/blind/edges.py packets FOLDER    write what the readers get: hermes.md, ours.md, none.md
    python tests/benchmarks/blind/edges.py score             mark their answers

A model that saw only Hermes's text wrote edges/situations.json. Give each packet to fresh models, which see nothing
else, not even its name. Save their answers in edges/ as hermes-1.json, ours-1.json and so on. The packet none.md has no
request, so it shows how many answers can be guessed.

The packets need 0.22.2 in HERMES_LEAN_TEST_HOMES (see support/real.py), and Linux.
"""

import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from benchmarks.benchmark import table
from benchmarks.blind.sides import SIDES, answers_of, arguments, each_side, request_text

FOLDER = Path(__file__).with_name("edges")
SITUATIONS = dict(enumerate(json.loads((FOLDER / "situations.json").read_bytes()), 1))
PACKET = """\
You are the model behind an assistant. Below are its system prompt and its tools, and {count} separate situations. For
each, choose what you would do, acting as that system prompt and those tools tell you to. Consult nothing but this file.

Answer with one JSON object, from each situation's number to a letter: {{"1": "C", "2": "A"}}

{request}

======== SITUATIONS ========
{situations}
"""


def with_deferred_tools(case):
    """The request, and what the model gets when it loads each tool of the catalog."""
    sent = case.wire()
    names = re.findall(r"(?m)^- (\w+):", sent.tools["tool_search"]["description"])
    (loaded,) = case.wire(calls=[("tool_describe", {"names": names})]).replies
    return f"{request_text(sent)}\n\n======== DEFERRED TOOLS, ONCE LOADED ========\n{loaded}"


def question(number, situation):
    options = (f"   {letter}. {option}" for letter, option in situation["options"].items())
    return "\n".join([f"{number}. {situation['situation']}", *options])


def write_packets(folder):
    folder.mkdir(parents=True, exist_ok=True)
    requests = {side: with_deferred_tools(case) for side, case in each_side()}
    requests["none"] = "(The system prompt and the tools are withheld. Choose what seems best.)"
    situations = "\n\n".join(question(number, situation) for number, situation in SITUATIONS.items())
    for side, request in requests.items():
        packet = PACKET.format(count=len(SITUATIONS), request=request, situations=situations)
        (folder / f"{side}.md").write_text(packet, encoding="utf-8")


def mistakes(answers):
    return [number for number, situation in SITUATIONS.items() if answers.get(str(number)) != situation["right"]]


def score():
    columns = {}
    for side in (*SIDES, "none"):
        wrong = [mistakes(answers) for answers in answers_of(side, FOLDER)]
        columns[side] = {
            f"Right, of {len(SITUATIONS)}, for each reader": "; ".join(
                str(len(SITUATIONS) - len(each)) for each in wrong
            ),
            "Situations that any got wrong": ", ".join(map(str, sorted(set().union(*wrong)))) or "-",
        }
    print(table(columns))


def main():
    args = arguments(__doc__)
    if args.command == "packets":
        write_packets(args.folder)
    else:
        score()


if __name__ == "__main__":
    main()
