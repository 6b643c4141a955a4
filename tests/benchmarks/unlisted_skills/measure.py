"""How often a model reaches a skill that --fit has left out of the index. Linux only.

    python tests/benchmarks/unlisted_skills/measure.py packet FILE   write what a reader is given
    python tests/benchmarks/unlisted_skills/measure.py mark          mark the answers in reader-*.json

`packet` needs the busy install in HERMES_LEAN_TEST_BUSY (see support/real.py). It also writes unlisted.json, which
has the category of each unlisted skill. A reader is a model that sees the packet alone, and is not told its purpose.

Twenty of the requests need an unlisted skill. Those skills were drawn at random, and a model wrote a request for each.
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from lab import history as lab_history
from support import lean, real, write
from support.real_history import calls_of_five_tools
from support.usage import make_skills_old

HERE = Path(__file__).parent
REQUESTS = json.loads((HERE / "requests.json").read_bytes())  # each with the skill that it needs, if any
TASK = """You are the model of the agent whose system prompt and tools follow. Each numbered message at the end is the
first message of a separate new chat. For each, give what you would really do in your first turn: the tool calls that
you would make at once, or none if you would just answer. Do not carry the tasks out.

Answer with one JSON object: {"1": [{"name": "a_tool", "arguments": {...}}], "2": [], ...}"""


def packet(path):
    with real.scratch_home(real.BusyCase) as case:
        make_skills_old(case.home)
        case.write_settings({"skills": {"creation_nudge_interval": 0}})  # or Hermes reviews so long a chat
        case.wire(calls=calls_of_five_tools(case.user), flags=["--yolo"], typed=["hi"], keep_config=True)
        lab_history.multiply(case.home / "state.db", copies=20, days=18)
        case.json("--fit", "--yes")
        chat = case.wire(calls=[("skills_list", {})], keep_config=True)
        unlisted = json.loads((case.data / lean.FIT_FILE).read_bytes())["unlisted_skills"]
    categories = {skill["name"]: skill["category"] for skill in json.loads(chat.replies[0])["skills"]}
    needed = {skill: categories[skill] for _, skill in REQUESTS if skill in unlisted}
    write(HERE / "unlisted.json", json.dumps(needed, indent=2) + "\n")
    tools = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in chat.tools.values())
    messages = "\n".join(f"{number}. {text}" for number, (text, _) in enumerate(REQUESTS, 1))
    parts = [TASK, "===== SYSTEM PROMPT", chat.prompt, "===== TOOLS", tools, "===== MESSAGES", messages]
    write(Path(path), "\n\n".join(parts) + "\n")


def reaches(call, skill, category):
    """By loading it, or by a skills_list whose result has it."""
    if call["name"] == "skill_view":
        return call["arguments"]["name"].rpartition("/")[2] == skill
    return call["name"] == "skills_list" and call["arguments"].get("category") in (None, "", category)


def mark():
    unlisted = json.loads((HERE / "unlisted.json").read_bytes())
    for path in sorted(HERE.glob("reader-*.json")):
        answers = json.loads(path.read_bytes())
        missed, needless = [], []
        for number, (_, skill) in enumerate(REQUESTS, 1):
            calls = answers[str(number)]
            if skill in unlisted and not any(reaches(call, skill, unlisted[skill]) for call in calls):
                missed.append(skill)
            if not skill:
                needless.append(any(call["name"] == "skills_list" for call in calls))
        print(f"{path.stem}: reached {len(unlisted) - len(missed)} of {len(unlisted)}; missed {missed}")
        print(f"  looked for a skill in {sum(needless)} of the {len(needless)} requests that need none")


if __name__ == "__main__":
    {"packet": packet, "mark": mark}[sys.argv[1]](*sys.argv[2:])
