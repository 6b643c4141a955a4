"""A required parameter that Hermes describes keeps a description. Some local servers drop a parameter that has none."""

import real
from support import by_name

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


def described_and_required(schema, path):
    """The paths of such parameters, at any depth. One inside an optional object counts too."""
    found = set()
    for name, parameter in schema.get("properties", {}).items():
        if name in schema.get("required", []) and parameter.get("description", "").strip():
            found.add(f"{path}.{name}")
        found |= described_and_required(parameter, f"{path}.{name}")
    if "items" in schema:
        found |= described_and_required(schema["items"], path)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for number, branch in enumerate(schema.get(keyword, [])):
            found |= described_and_required(branch, f"{path}({number})")
    return found


@real.for_each_release(globals())
class Required:
    def assert_none_loses_its_description(self, own, ours):
        self.assertNotEqual(ours["terminal"], own["terminal"])
        before, after = set(), set()
        for name in own:
            before |= described_and_required(own[name]["parameters"], name)
            after |= described_and_required(ours[name]["parameters"], name)
        self.assertIn("write_file.path", before)
        self.assertEqual(sorted(before - after), [])

    def test_in_the_default_chat(self):
        own = self.wire().tools
        self.json("--yes", "--strict")
        self.assert_none_loses_its_description(own, self.wire().tools)

    def test_in_every_tool(self):
        self.write_settings(NOTHING_DEFERRED)
        own = by_name(self.in_hermes(EVERY_TOOL))
        self.assertLessEqual({"kanban_create", "image_generate", "browser_click"}, own.keys())
        self.json("--yes", "--strict")
        self.assert_none_loses_its_description(own, by_name(self.in_hermes(EVERY_TOOL)))
