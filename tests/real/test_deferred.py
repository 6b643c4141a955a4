"""What the model is handed later in a chat, when it looks for a deferred tool, loads it or calls it wrongly."""

import json
import re

import hermes_lab
from support import real, write

MCP_TOOL = "mcp__time__convert_time"
BUILT_IN = ["cronjob_manage", "process_manage", "session_search", "todo_list"]
USERS_WORDING = {
    "tool_descriptions": {MCP_TOOL: "Shifts a clock reading."},
    "parameter_descriptions": {MCP_TOOL: {"time": "HH:MM"}},
}
QUERIES = [
    "convert time between timezones",  # Hermes's words for MCP_TOOL, which the user's wording has none of
    "schedule recurring job",
    "background process output",
    "past conversations",
    "task list",
    "read file",
    "clock reading",  # and the other way round
]
SCRIPT = [
    ("tool_search", {"queries": QUERIES}),
    ("tool_describe", {"names": [*BUILT_IN, MCP_TOOL]}),
    ("tool_call", {"calls": [{"name": "cronjob_manage", "arguments": {}}]}),
    ("tool_call", {"calls": [{"name": MCP_TOOL, "arguments": {}}]}),
]


def replies_of(chat):
    """Each as its JSON, which may have a frame around it."""
    return [json.JSONDecoder().raw_decode(reply, reply.index("{"))[0] for reply in chat.replies]


def split_refusal(reply):
    """(What Hermes says of a wrong call, the schema that it shows in the middle of that)."""
    before, _, rest = reply["error"].partition(" Parameters schema: ")
    schema, end = json.JSONDecoder().raw_decode(rest)
    return before + rest[end:], schema


def descriptions_in(schema):
    return re.findall(r'"description": ("(?:[^"\\]|\\.)*")', json.dumps(schema))


def tokens_of(reply):
    return hermes_lab.count_tokens(json.dumps(reply, ensure_ascii=False))[0]


class Loading(real.BusyCase):
    def test_the_short_text_is_handed_out_and_search_ranks_as_before(self):
        own_found, own_described, *own_refusals = replies_of(self.wire(calls=SCRIPT))
        write(self.data / "overrides.d/90-private.json", USERS_WORDING)
        self.json("--yes", "--strict")
        chat = self.wire(calls=SCRIPT)
        found, described, *refusals = replies_of(chat)
        eager = self.wire(settings={"tools": {"tool_search": {"enabled": "off"}}}).tools

        with self.subTest("tool_search"):
            self.assertEqual(found["results"], own_found["results"])
            self.assertLessEqual({MCP_TOOL, *BUILT_IN}, set(found["tools"]))
            for name in (MCP_TOOL, *BUILT_IN):
                shown = found["tools"][name]["description"].removesuffix("…")
                self.assertEqual(shown, eager[name]["description"][: len(shown)], name)
                self.assertNotEqual(found["tools"][name], own_found["tools"][name])

        with self.subTest("tool_describe"):
            for name in (MCP_TOOL, *BUILT_IN):
                self.assertEqual({"name": name, **described["tools"][name]}, eager[name])
            self.assertLess(tokens_of(described), 0.68 * tokens_of(own_described))

        for name, refusal, own_refusal in zip(("cronjob_manage", MCP_TOOL), refusals, own_refusals):
            with self.subTest("a failed call", name=name):
                words, schema = split_refusal(refusal)
                own_words, own_schema = split_refusal(own_refusal)
                self.assertEqual(words, own_words)
                self.assertEqual(hermes_lab.without_prose(schema), hermes_lab.without_prose(own_schema))
                # Here Hermes shows the schema as it was registered, without the home's path filled in.
                shown = [text.replace("the profile HERMES_HOME", str(self.home)) for text in descriptions_in(schema)]
                self.assertEqual(shown, descriptions_in(eager[name]["parameters"]))
                self.assertNotEqual(descriptions_in(schema), descriptions_in(own_schema))

        with self.subTest("the user's wording"):
            self.assertEqual(described["tools"][MCP_TOOL]["description"], "Shifts a clock reading.")
            self.assertEqual(described["tools"][MCP_TOOL]["parameters"]["properties"]["time"]["description"], "HH:MM")
            self.assertIn(f"\n- {MCP_TOOL}: Shifts a clock reading.", chat.tools["tool_search"]["description"])
