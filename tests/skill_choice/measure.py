"""How often a small embedding model finds the right skill from the rows of each style of skill index. Linux only.

    python tests/skill_choice/measure.py

It needs sentence-transformers, and 0.22.2 in HERMES_LEAN_TEST_HOMES (see real.py).
"""

import json
import re
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import real
from benchmark import scratch_home, table
from support import write

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REQUESTS = json.loads(Path(__file__).with_name("requests.json").read_bytes())
STYLES = {
    "Names alone": {"skill_hints": None},
    "Shipped wording": {},
    '`"hints"`, with no written hint': {"skill_index_descriptions": "hints", "skill_hints": None},
    '`"hints"`': {"skill_index_descriptions": "hints"},
}


def rows_of(prompt):
    """Each skill's row, by name."""
    index = prompt.rpartition("<available_skills>")[2].partition("</available_skills>")[0]
    return {row.partition(":")[0]: row for row in re.findall(r"(?m)^ *- (.*)", index)}


def times_found(model, rows):
    """The requests whose nearest row is that of their skill."""
    names = list(rows)
    asked = [(name, request) for name in names for request in REQUESTS[name]]
    likeness = model.similarity(model.encode([request for _, request in asked]), model.encode(list(rows.values())))
    found = sum(names[nearest] == name for nearest, (name, _) in zip(likeness.argmax(dim=1), asked))
    return f"{found} of {len(asked)}"


def main():
    model = SentenceTransformer(MODEL)
    with scratch_home(real.RealCase) as case:
        chats = {"Hermes's own": case.wire()}
        for title, config in STYLES.items():
            case.json("--yes", "--add-config", write(case.scratch / "style.json", config))
            chats[title] = case.wire()
        case.json("--yes", "--add-config", write(case.scratch / "style.json", {"skill_index_descriptions": "all"}))
        full = case.wire().tokens
    found = {title: times_found(model, rows_of(chat.prompt)) for title, chat in chats.items()}
    saved = {title: f"{full - chat.tokens:,}" if title in STYLES else "-" for title, chat in chats.items()}
    print(table({"Right skill": found, "Tokens saved on the index": saved}))


if __name__ == "__main__":
    main()
