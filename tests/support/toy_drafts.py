"""A toy Hermes with MCP tools that nobody has worded, and ways to answer its worksheet."""

import json
import re

from support import ToyCase, lean, write

FIND = "Searches the whole tracker for tickets that match a query."
LIMIT = "No more than 20 of them are ever returned in one answer."
FOLDER = "It only ever works inside of the allowed folders."
TOOLS = {"find": f"{FIND} {LIMIT} {FOLDER}", "show": f"Shows one ticket together with all its comments. {FOLDER}"}
CUTS = {
    FIND: "Searches tickets.",
    LIMIT: "No more than 20 of them returned.",
    FOLDER: "only ever works inside folders.",
}
ASKED = re.compile(r"(?m)^\[([0-9a-f]{8})\] (.*)$")
MODEL = {"default": "toy-7b", "provider": "custom", "base_url": "http://127.0.0.1:9/v1"}


class DraftCase(ToyCase):
    def setUp(self):
        super().setUp()
        self.configure({"compact_tool_search_schemas": True})
        self.serve(TOOLS)
        self.draft_file = self.data / lean.DRAFT_FILE

    def serve(self, tools, /, **settings):
        listed = [{"name": name, "description": text} for name, text in tools.items()]
        write(self.home / "cache/mcp_schema_cache.json", {"desk": {"tools": listed}})
        self.settings(mcp_servers={"desk": {}}, **settings)

    def worksheet(self):
        return lean.worksheet(self.options, with_model=False).draft

    def reply(self, answers, draft=None):
        return reply_to(draft or self.worksheet(), answers)

    def adopt(self, answers):
        draft = self.worksheet()
        return lean.adopt(self.options, lean.read_answer(draft, self.reply(answers, draft)))

    def sent(self, tool="find"):
        return self.request().side[f"mcp__desk__{tool}"]["description"]


class ToyModel:
    """The model that a toy calls, if its settings have `model=MODEL`. Its agent/model_call.py explains `turns`."""

    def __init__(self, case, *turns):
        self.folder = write(case.scratch / "model/turns.json", turns).parent
        write(self.folder / "calls.jsonl", "")
        case.environ(TOY_MODEL=self.folder)

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls.jsonl").read_bytes().splitlines()]

    @property
    def questions(self):
        return [call["messages"][-1]["content"] for call in self.calls]


def asked(draft):
    return [sentence for _, sentence in ASKED.findall(draft.worksheet)]


def reply_to(draft, answers):
    """Each key is a sentence, or a tuple of those to merge."""
    ids = {sentence: key for key, sentence in ASKED.findall(draft.worksheet)}
    lines = []
    for sentences, statement in answers.items():
        merged = [sentences] if isinstance(sentences, str) else sentences
        lines.append(f"[{' '.join(ids[each] for each in merged)}] {statement}\n")
    return "".join(lines)
