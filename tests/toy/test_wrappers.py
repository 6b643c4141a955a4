"""What takes the place of a function of Hermes's stands in for the whole object."""

from support import BASIC, edit, slow
from support.auto import AutoCase

CACHED = {
    "agent/prompt_builder.py": ("build_environment_hints", "load_soul_md", "build_memory_guidance"),
    "agent/system_prompt.py": ("build_system_prompt_parts",),
    "tools/memory_tool.py": ("memory_tool",),
}
USES = """
import copy, inspect, pickle, run_agent, agent.prompt_builder as builder, agent.system_prompt, tools.memory_tool
for function in (
    builder.build_environment_hints, builder.load_soul_md, builder.build_memory_guidance,
    agent.system_prompt.build_system_prompt_parts, tools.memory_tool.memory_tool,
):
    function.cache_clear()
    assert function.cache_info().currsize == 0 and function.__wrapped__ and inspect.signature(function)
    assert copy.deepcopy(function) is function and pickle.loads(pickle.dumps(function)) is function
builder.build_environment_hints()
assert builder.build_environment_hints.cache_info().currsize == 1
builder.build_skills_system_prompt.calls += 1
assert builder.build_skills_system_prompt.calls == builder.count_calls() == 1
assert list(inspect.signature(builder.build_skills_system_prompt).parameters)[0] == "available_tools"
assert builder.build_skills_system_prompt.__name__ == "build_skills_system_prompt"
print(run_agent.AIAgent()._build_system_prompt())
"""
COUNTER = """
build_skills_system_prompt.calls = 0
count_calls = lambda function=build_skills_system_prompt: function.calls
"""


class Wrappers(AutoCase):
    def setUp(self):
        super().setUp()
        self.configure({**BASIC, "memory_read_only": True, "compact_rewrites": {"host_line_template": "On {host}."}})
        for file, names in CACHED.items():
            for name in names:
                edit(self.root / file, f"\ndef {name}(", f"\n@__import__('functools').lru_cache\ndef {name}(")
        edit(self.root / "agent/prompt_builder.py", 'none fits."\n', f'none fits."\n{COUNTER}')
        clearing = "    prompt_builder.build_environment_hints.cache_clear()\n    mode ="
        edit(self.root / "agent/system_prompt.py", "    mode =", clearing)

    def test_in_blocks(self):
        self.assertEqual(self.json("--yes")["warnings"], [])
        self.assertIn("\nOn Toy.\n", self.in_hermes("-c", USES))

    @slow
    def test_in_the_plugin(self):
        self.assertEqual(self.turn("on")["warnings"], [])
        self.assertIn("\nOn Toy.\n", self.in_hermes("-c", USES))

    @slow
    def test_a_method_that_has_become_something_else_still_answers(self):
        self.configure({"compact_rewrites": {"memory_block_compact": True}})
        self.cli("--yes")
        context, method = self.root / "agent/coding_context.py", "    def compact_skill_categories(self):"
        edit(context, method, f"    @__import__('functools').lru_cache\n{method}")
        self.assertIn("- poems\n", self.request().prompt)
        edit(context, "').lru_cache\n    def compact", "').cached_property\n    def compact")
        edit(self.root / "agent/system_prompt.py", "mode.compact_skill_categories()", "mode.compact_skill_categories")
        self.assertIn("- poems\n", self.request().prompt)
