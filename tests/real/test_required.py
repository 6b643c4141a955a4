"""A parameter that Hermes describes keeps the key, and a required one its words.

Some chat templates fail without the key, and some local servers drop a parameter that has no words.
"""

from support import by_name, real
from support.facts import required_with_text
from support.prose import prose

NOTHING_DEFERRED = {"tools": {"tool_search": {"enabled": "off"}}}
EVERY_TOOL = """
import json, model_tools, toolsets
from tools.registry import registry
names = registry.get_all_tool_names()
for name in names:
    registry.get_entry(name).check_fn = None  # also the tools that wait for a key or a program
toolsets.create_custom_toolset("every-tool", "", tools=names)
print(json.dumps(model_tools.get_tool_definitions(["every-tool"], quiet_mode=True)))
"""


@real.for_each_release(globals())
class Required:
    def test_in_every_tool(self):
        """test_wording.py looks for the same in the default chat, on the wire."""
        self.write_settings(NOTHING_DEFERRED)
        own = by_name(self.in_hermes(EVERY_TOOL))
        self.assertLessEqual({"kanban_create", "image_generate", "browser_click"}, own.keys())
        self.json("--yes", "--strict")
        ours = by_name(self.in_hermes(EVERY_TOOL))
        self.assertNotEqual(ours["terminal"], own["terminal"])
        self.assertIn("write_file.path", required_with_text(own))
        self.assertLessEqual(required_with_text(own), required_with_text(ours))
        self.assertEqual(prose(ours)["read_file.limit"], "")
        self.assertLessEqual(prose(own).keys(), prose(ours).keys())
