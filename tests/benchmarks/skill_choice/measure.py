"""How often a small embedding model finds the right skill from the rows of each style of skill index. Linux only.

    python tests/benchmarks/skill_choice/measure.py

It needs onnxruntime, tokenizers<1 and huggingface_hub, and 0.22.2 in HERMES_LEAN_TEST_HOMES (see support/real.py).
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from benchmarks.benchmark import table
from support import real, write

MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX build
REQUESTS = json.loads(Path(__file__).with_name("requests.json").read_bytes())
STYLES = {
    "Names alone": {"skill_index_descriptions": "exceptions", "skill_hints": None},
    "Shipped wording": {},
    '`"hints"`, with no written hint': {"skill_index_descriptions": "hints", "skill_hints": None},
    '`"hints"`': {"skill_index_descriptions": "hints"},
}


def rows_of(prompt):
    """Each skill's row, by name."""
    index = prompt.rpartition("<available_skills>")[2].partition("</available_skills>")[0]
    return {row.partition(":")[0]: row for row in re.findall(r"(?m)^ *- (.*)", index)}


class Embedder:
    def __init__(self):
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.no_padding()
        self.model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def vector(self, text):
        """The mean over the text's tokens, at length 1."""
        ids = numpy.array([self.tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = self.model.run(None, inputs)[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)


def misses(embedder, rows):
    """For each request whose nearest row is another skill's, the name of its own."""
    names = list(rows)
    vectors = numpy.array([embedder.vector(row) for row in rows.values()])
    asked = [(name, request) for name in names for request in REQUESTS[name]]
    return [name for name, request in asked if names[(vectors @ embedder.vector(request)).argmax()] != name]


def main():
    embedder = Embedder()
    with real.scratch_home(real.RealCase) as case:
        chats = {"Hermes's own": case.wire()}
        for title, config in STYLES.items():
            case.json("--yes", "--add-config", write(case.scratch / "style.json", config))
            chats[title] = case.wire()
        case.json("--yes", "--add-config", write(case.scratch / "style.json", {"skill_index_descriptions": "all"}))
        full = case.wire().tokens
    asked = sum(len(REQUESTS[name]) for name in rows_of(chats["Hermes's own"].prompt))
    missed = {title: misses(embedder, rows_of(chat.prompt)) for title, chat in chats.items()}
    found = {title: f"{asked - len(names)} of {asked}" for title, names in missed.items()}
    saved = {title: f"{full - chat.tokens:,}" if title in STYLES else "-" for title, chat in chats.items()}
    print(table({"Right skill": found, "Tokens saved on the index": saved}))
    worse = Counter(missed["Shipped wording"]) - Counter(missed["Hermes's own"])
    print(f"Missed more often from the shipped wording than from Hermes's: {', '.join(worse)}.")


if __name__ == "__main__":
    main()
