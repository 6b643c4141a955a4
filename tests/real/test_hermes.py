"""Every config key, in the request that real Hermes releases send."""

import re

from support import git, lean, real, stamps, tree, write

SIDE_PATH = """
import json, model_tools
tools = model_tools.get_tool_definitions(quiet_mode=True, skip_tool_search_assembly=True)
print(json.dumps({tool['function']['name']: tool['function']['description'] for tool in tools}))
"""
AGENTS = """
import json, run_agent
def prompt(**more):
    agent = run_agent.AIAgent(model='m', provider='custom', base_url='http://127.0.0.1:9/v1', api_key='k',
                              quiet_mode=True, enabled_toolsets=['memory'], **more)
    return agent._build_system_prompt()
print(json.dumps([prompt(), prompt(skip_memory=True)]))
"""


@real.for_each_release(globals(), real.OLD_AND_NEW)
class Real:
    def test_apply_twice_then_restore(self):
        status, before = git(self.root, "status", "--porcelain"), (stamps(self.home), stamps(self.root))
        self.json("--check", "--verify", "--strict")
        self.assertEqual((stamps(self.home), stamps(self.root)), before)
        self.assertEqual(self.json("--yes")["warnings"], [])
        before = stamps(self.root), stamps(self.data)
        self.assertEqual(self.json("--yes")["changed"], [])
        self.assertEqual((stamps(self.root), stamps(self.data)), before)
        self.json("--check", "--exit-code")
        self.json("--restore")
        self.assertEqual(self.targets(), self.original)
        self.assertEqual(git(self.root, "status", "--porcelain"), status)

    def test_every_key(self):
        odd = "q\"'\\n{x} 中\n" + lean.END_MARKER + "\n."
        constants = ["MEMORY_GUIDANCE", "DEFAULT_AGENT_IDENTITY", "CODING_AGENT_GUIDANCE", "PLATFORM_HINTS__cli"]
        rewrites = {
            "profile_line": "<at {root}>",
            "skills_preamble": "<skills>",
            "host_line_template": "<{host};{home};{cwd}>",
        }
        self.configure(
            {
                "tool_descriptions": {"terminal": odd, "tool_search": "<find>"},
                "parameter_descriptions": {"delegate_task": {"tasks.goal": "<goal>"}, "terminal": {"command": ""}},
                "prompt_strings": {**{name: f"<{name}>" for name in constants}, "TASK_COMPLETION_GUIDANCE": ""},
                "skill_description_exception_skills": ["arxiv", "codex"],
                "skill_index_categories": ["research"],
                "compact_rewrites": {**rewrites, "memory_block_compact": True, "host_note": "<note>"},
                "compact_tool_search_schemas": True,
            }
        )
        write(self.home / "memories/USER.md", "Likes tea.")
        self.assertEqual(any("another folder" in each for each in self.json("--yes")["warnings"]), self.new)
        workspace = write(self.scratch / "code/pyproject.toml", "").parent
        sent = self.wire(cwd=workspace)
        self.assertEqual(sent.tools["terminal"]["description"], odd)
        self.assertEqual(sent.tools["terminal"]["parameters"]["properties"]["command"], {"type": "string"})
        task = sent.tools["delegate_task"]["parameters"]["properties"]["tasks"]["items"]
        self.assertEqual(task["properties"]["goal"]["description"], "<goal>")
        for expected in (
            *(f"<{name}>" for name in constants),
            "<skills>\n<available_skills>",
            f";{self.user};{workspace}>",
        ):
            self.assertIn(expected, sent.prompt)
        for pattern in (r"<at \S+>", r"\n\nUSER PROFILE .*\nLikes tea\.", r"\n- ascii-art\n", r"\n- codex: \w"):
            self.assertRegex(sent.prompt, pattern)
        self.assertNotRegex(sent.prompt, "═|Finishing the job|Only proceed|names only")
        if self.new:
            self.assertRegex(sent.tools["tool_search"]["description"], r"^<find>\n\n(?s:.*)- todo_list")
        focused = self.wire(settings={"agent": {"coding_context": "focus"}}).prompt
        self.assertEqual(re.findall(r"(\S+) \[names only\]:", focused), ["research"])
        self.assertRegex(focused, r"\[names only\]: arxiv, .*\n- arxiv: \w")
        self.assertEqual(self.in_hermes(SIDE_PATH)["terminal"], odd)


@real.for_each_release(globals(), real.OLD_AND_NEW)
class Memory:
    def test_read_only_memory(self):
        notes = "A fact that is kept. " * 300 + "The end."
        memories = write(self.home / "memories/MEMORY.md", notes).parent
        self.configure({"memory_read_only": True})
        self.json("--yes")
        call = ["memory", {"action": "add", "target": "user", "content": "Sneaked in."}]
        for switch in (True, False):
            sent = self.wire(
                settings={"memory": {"memory_enabled": switch, "user_profile_enabled": switch}}, calls=[call]
            )
            self.assertEqual(sent.prompt.count(notes), 1)
            self.assertNotIn("memory", sent.tools)
            self.assertEqual(tree(memories), {"MEMORY.md": notes.encode()})
        self.assertEqual([notes in prompt for prompt in self.in_hermes(AGENTS)], [True, False])
        self.assertNotIn("memory", self.in_hermes(SIDE_PATH))


@real.for_each_release(globals(), ["0.19.0", "0.22.2"])  # one of each generation
class Configs:
    def test_misfits_change_nothing(self):
        config = {"tool_descriptions": {"termnal": "x"}, "parameter_descriptions": {"terminal": {"cmd": "x"}}}
        dead = {"COMPUTER_USE_GUIDANCE": "x"} if self.new else {"CODING_TOOLSET": "x"}
        self.configure({**config, "prompt_strings": {"MEMORY_GUIDENCE": "x", "_BACKEND_PROBE_CMD": "x", **dead}})
        problem = self.json("--yes", code=1)["error"]["problem"]
        self.assertEqual(problem.count("\n  - "), 5, problem)
        self.assertEqual(self.targets(), self.original)


class Newest(real.RealCase):
    def test_a_capture_leaves_the_request_unchanged(self):
        for applied in (False, True):
            if applied:
                self.json("--yes")
            before = self.wire()
            self.json("--capture", self.scratch / "capture.json")
            self.assertEqual(self.json("--yes", "--config", self.scratch / "capture.json")["state"], "ok")
            after = self.wire()
            self.assertEqual((after.prompt, after.tools), (before.prompt, before.tools))

    def test_a_capture_leaves_text_that_is_built_at_run_time_live(self):
        self.json("--capture", self.scratch / "capture.json")
        settings = {"memory": {"memory_enabled": False}, "agent": {"disabled_toolsets": ["web"]}}
        own = self.wire(settings=settings)
        self.json("--yes", "--config", self.scratch / "capture.json")
        self.assertEqual(self.wire(settings=settings).tools, own.tools)

    def test_a_local_model_with_a_small_context_in_real_yaml(self):
        write(self.home / "config.yaml", "model:\n  default: qwen3\n  provider: lmstudio\n  context_length: 32768\n")
        self.assertEqual(self.json("--check", "--verify")["warnings"], [])

    def test_delimiters_that_hermes_searches_for_cannot_be_replaced(self):
        self.configure({"prompt_strings": {"RUNTIME_ENVIRONMENT_HEADING": ""}})
        self.assertIn("cannot be replaced", self.json("--yes", code=1)["message"])

    def test_read_only_memory_is_not_in_the_catalog(self):
        self.configure({"memory_read_only": True})
        self.json("--yes")
        catalog = self.wire(settings={"tools": {"tool_search": {"defer": ["memory", "todo_list"]}}}).tools[
            "tool_search"
        ]
        self.assertEqual(re.findall(r"\n- (\w+)", catalog["description"]), ["todo_list"])

    def test_a_one_shot_run_keeps_its_own_skill_rules(self):
        self.json("--yes")
        prompt = self.wire(flags=["-Q"]).prompt
        self.assertIn("one-shot run", prompt)
        self.assertIn("\n- ascii-art\n", prompt)
        self.assertNotIn("skill_manage", prompt)
