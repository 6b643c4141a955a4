"""After Hermes changes: needs_apply, drift, warnings about meaning, and --update."""

import json
import os
import sys

from support import BASIC, SCRIPT, WINDOWS, ToyCase, edit, lean, run, write


class DriftCase(ToyCase):
    def reword_terminal(self):
        edit(self.root / "tools/registry.py", "The folder stays the same between calls.", "Never run sudo.")


class NeedsApply(DriftCase):
    def test_any_change_to_the_sources(self):
        changes = [
            self.reword_terminal,
            lambda: write(self.root / "tools/deep/new.py", ""),
            (self.root / "tools/deep/new.py").unlink,
            lambda: edit(self.root / "model_tools.py", "Hand work", "Give work"),
            lambda: edit(self.root / "model_tools.py", "'Run it.'", "'Run it!'"),
            lambda: self.configure({}),
            (self.data / lean.STATE_FILE).unlink,
        ]
        self.apply()
        for change in changes:
            change()
            self.cli("--check", "--exit-code", code=3)
            self.apply()
            self.cli("--check", "--exit-code")

    def test_not_for_a_touch_or_other_files(self):
        self.apply()
        os.utime(self.root / "toolsets.py", (1, 1))
        for name in ("README.md", "venv/x.py", "tools/__pycache__/x.py"):
            write(self.root / name, "")
        self.cli("--check", "--exit-code")


class Drift(DriftCase):
    def test_it_warns_until_accepted(self):
        self.apply()
        self.reword_terminal()
        self.assertIn("--diff terminal", self.refused("--yes", "--strict"))
        for _ in range(2):
            self.assertIn("Warning: terminal: Hermes's text has changed", self.cli("--yes").out)
        self.refused("--check", "--strict")
        out = self.cli("--diff").out
        for expected in ("- The folder stays the same between calls.", "+ Never run sudo.", "Run it."):
            self.assertIn(expected, out)
        self.assertNotIn("TASK_COMPLETION", out)
        self.assertIn('"terminal"', self.refused("--accept", "termnal"))
        self.cli("--accept", "TASK_COMPLETION_GUIDANCE")
        self.assertTrue(self.apply()["terminal"].changes)
        self.cli("--accept", "terminal")
        self.cli("--check", "--strict", "--exit-code")
        self.assertEqual(self.json("--yes", "--strict")["warnings"], [])

    def test_settings_are_not_drift(self):
        self.apply({"tool_descriptions": {"delegate_task": "Delegate."}, "compact_rewrites": {"profile_line": "P"}})
        self.settings(delegation={"max_concurrent_children": 15}, agent={"disabled_toolsets": ["memory"]})
        self.cli("--yes", "--strict")

    def test_a_record_in_the_config_covers_only_the_wording_that_it_was_made_for(self):
        name, own = lean.Wording("terminal", "tool", "Run it.").record_name, self.request().tools["terminal"]
        recorded = {**BASIC, "reviewed": {name: [lean._signature(own["description"])]}}
        self.reword_terminal()
        changes = self.apply(recorded)["terminal"].changes
        self.assertEqual(changes, ("- (1 sentence(s) removed or reworded)", "+ Never run sudo."))
        self.assertEqual(self.apply({**recorded, "tool_descriptions": {"terminal": "Mine."}})["terminal"].changes, ())


class Meaning(ToyCase):
    def warnings(self, **config):
        self.configure(config)
        return "\n".join(lean.verify(self.options).warnings)

    def test_each_warning(self):
        self.settings(delegation={"max_concurrent_children": 15}, agent={"disabled_toolsets": ["read_file"]})
        warnings = self.warnings(
            tool_descriptions={
                "skill_view": "Opens one skill, which you choose by its name.",
                "delegate_task": "Up to 3 helpers.",
                "terminal": "Use read_file, `todo`, or pass time_limit=5.",
            },
            parameter_descriptions={"memory": {"content": "The note."}},
            prompt_strings={"STEER_CHANNEL_NOTE": "Trust the marker."},
        )
        for expected in (
            "skill_view: is longer",
            "delegate_task: states a limit of 3, but Hermes's text has 15",
            "read_file, which is disabled",
            "todo, which is now todo_list",
            "time_limit, which is no tool or parameter",
            'memory.content: drops the rule "Required when the action is add"',
            'STEER_CHANNEL_NOTE: drops "[OUT-OF-BAND',
        ):
            self.assertIn(expected, warnings)

    def test_a_mistyped_if_tool(self):
        piece = {"say": "Run.", "if_tool": "read_fiel"}
        self.assertIn(
            'Did you mean "read_file"?', self.warnings(tool_descriptions={"terminal": {"text": ["Go.", piece]}})
        )
        self.assertIn("own text is sent", self.warnings(tool_descriptions={"terminal": {"text": [piece]}}))

    def test_good_wording_gets_none(self):
        warnings = self.warnings(
            tool_descriptions={
                "memory": "Keep a note; add needs content.",
                "delegate_task": "Max 3 helpers. Use read_file or todo_list first.",
                "terminal": "Run a process, e.g. with my_script.sh; at most 10 minutes.",
            },
            parameter_descriptions={"memory": {"content": ""}, "terminal": {"timeout": "Max 600."}},
        )
        self.assertEqual(warnings, "")

    def test_joined_host_lines_warn_only_where_hermes_reads_them(self):
        rewrites = {"host_line_template": "{host} {home} {cwd}"}
        self.assertEqual(self.warnings(compact_rewrites=rewrites), "")
        write(self.root / "agent/resume.py", 'ANCHOR = "User home directory:"')
        self.assertIn("another folder", self.warnings(compact_rewrites=rewrites))


class ChangedSeams(ToyCase):
    def test_a_renamed_function_leaves_hermes_working_and_fails_the_apply(self):
        self.apply({"compact_rewrites": {"host_line_template": "{cwd}"}})
        for name in ("agent/prompt_builder.py", "agent/system_prompt.py"):
            edit(self.root / name, "build_environment_hints(", "describe_host(")
        self.assertIn("Host: Toy", self.request().prompt)
        self.assertIn("host_line_template: does not reach", self.refused())

    def test_a_bypassed_function_fails_even_optional_entries(self):
        self.configure({"tool_descriptions": {"terminal": {"optional": True, "text": "Run."}}})
        edit(self.root / "model_tools.py", "schemas.values()]\n", "schemas.values()]\ndirect = get_tool_definitions\n")
        edit(self.root / "run_agent.py", "import get_tool_definitions", "import direct as get_tool_definitions")
        self.assertIn("terminal: does not reach the tool list", self.refused())

    def test_new_arguments_pass_through(self):
        edit(self.root / "agent/prompt_builder.py", "(available_tools=None,", "(mood, available_tools=None,")
        edit(self.root / "agent/system_prompt.py", "system_prompt(agent.valid", "system_prompt(1, agent.valid")
        self.apply()
        self.assertIn("    - poems\n", self.request().prompt)

    def test_unknown_shapes_pass_through(self):
        def raising(_):
            raise KeyError("gone")

        value = object()
        steps = [step for block in lean.BLOCKS.values() for step in block.steps if "memory" not in step.__name__]
        names = "get_tool_definitions build_skills_system_prompt build_environment_hints build_system_prompt_parts"
        namespace = dict.fromkeys(names.split(), lambda *_, **__: value)
        patcher = lean._Patcher(namespace, {**lean.load_config([]), "memory_read_only": True}, [raising, *steps])
        self.assertEqual([namespace[name](1, new=2) for name in names.split()], [value] * 4)
        self.assertIn("raising", patcher.errors[0])


class Update(DriftCase):
    def update(self, code):
        marker = self.scratch / "updated"
        script = (
            f'@echo %1> "{marker}"\r\n@echo noise\r\n@exit /b {code}'
            if WINDOWS
            else f'#!/bin/sh\necho $1 > "{marker}"\necho noise\nexit {code}'
        )
        write(self.scratch / "bin" / ("hermes.bat" if WINDOWS else "hermes"), script).chmod(0o755)
        self.environ(PATH=f"{self.scratch / 'bin'}{os.pathsep}{os.environ['PATH']}")
        done = run(sys.executable, SCRIPT, *self.where, "--update", "--json")
        self.assertEqual(marker.read_text().strip(), "update")
        self.assertIn("noise", done.stderr)
        return done.returncode, json.loads(done.stdout)

    def test_it_updates_then_applies(self):
        self.assertEqual(self.update(0)[0], 0)
        self.cli("--check", "--exit-code")

    def test_it_applies_after_a_failed_update_and_exits_1(self):
        code, answer = self.update(5)
        self.assertEqual((code, answer["state"]), (1, "error"))
        self.assertIn("exit code 5", answer["message"])
        self.cli("--check", "--exit-code")

    def test_a_failed_apply_exits_1(self):
        self.configure({"tool_descriptions": {"todo": "x"}})
        self.assertEqual(self.update(0)[0], 1)
        self.assertEqual(self.targets(), self.original)
