"""After Hermes changes: needs_apply, drift, and warnings about meaning."""

import os
import re
import unittest
from unittest import mock

from support import ODD_NAME, WINDOWS, ToyCase, edit, lean, slow, write
from support.auto import AutoCase
from support.prose import prose


class DriftCase(ToyCase):
    def reword_terminal(self):
        edit(self.root / "tools/registry.py", "The folder stays the same between calls.", "Never run sudo.")


class NeedsApply(DriftCase):
    @slow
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

    @unittest.skipIf(WINDOWS, "keeps no time of a file's last change but the one that can be set")
    def test_even_one_that_keeps_a_files_size_and_time(self):
        self.apply()
        file, status = self.root / "tools/registry.py", (self.root / "tools/registry.py").stat()
        edit(file, "at most 600", "at most 900")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        self.cli("--check", "--exit-code", code=3)

    def test_not_for_a_touch_or_other_files(self):
        self.apply()
        os.utime(self.root / "toolsets.py", (1, 1))
        for name in ("README.md", "venv/x.py", "tools/__pycache__/x.py"):
            write(self.root / name, "")
        self.cli("--check", "--exit-code")


class Drift(DriftCase):
    @slow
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

    def test_a_change_of_settings_that_the_wording_follows_is_no_drift(self):
        pieces = {"text": [{"copy": r"up to (\d+)", "as": "Delegate, max {1}."}]}
        tools = {"delegate_task": pieces, "tool_search": "Find."}
        self.apply({"tool_descriptions": tools, "compact_rewrites": {"profile_line": "P {root}"}})
        self.settings(
            delegation={"max_concurrent_children": 15}, tools={"tool_search": {"defer": ["memory", "todo_list"]}}
        )
        sent = self.request().tools
        self.assertEqual(sent["delegate_task"]["description"], "Delegate, max 15.")
        self.assertRegex(sent["tool_search"]["description"], r"\AFind\.\n\nCatalog:")
        other = self.scratch / ODD_NAME
        self.assertIn(f"\n\nP {other}\n\nHost", self.request(home=other).prompt)
        self.cli("--yes", "--strict")

    @slow
    def test_a_capture_sends_nothing_more_until_hermes_changes(self):
        self.apply()
        before = self.request()
        self.cli("--capture", self.user / "c.json")
        self.cli("--yes", "--strict", "--config", self.user / "c.json")
        self.assertEqual(self.request(), before)
        edit(self.root / "tools/registry.py", "lines for you.", "lines for you. Text only.")
        self.assertTrue(self.request().tools["read_file"]["description"].endswith("for you. Text only."))


class NewSentences(AutoCase):
    """Under plain text and pieces, with no apply after Hermes has changed."""

    def assert_sent_until_accepted(self, *words):
        self.configure(
            {
                "tool_descriptions": {"terminal": "Run it.", "todo_list": {"text": ["List."]}},
                "parameter_descriptions": {"terminal": {"timeout": ""}},
                "prompt_strings": {"TASK_COMPLETION_GUIDANCE": "Finish."},
                "compact_rewrites": {"skills_preamble": "Skills:"},
                "compact_tool_search_schemas": True,
            }
        )
        self.cli(*words, "--yes")
        before = self.request()
        self.update_hermes()
        edit(self.root / "tools/registry.py", "the chat does.", "the chat does.\\nNever list:\\n- secrets")
        edit(self.root / "tools/registry.py", "at most 600.", "at most 600, and never retry.")
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', 'how it went. Sign it."\n')
        edit(self.root / "agent/prompt_builder.py", 'might help.\\n\\n"', 'might help. Two at most.\\n\\n"')
        sent = self.request()
        texts = prose(sent.tools)
        self.assertEqual(texts["terminal"], "Run it. Never run sudo.")
        self.assertEqual(texts["terminal.timeout"], "Seconds to wait, at most 600, and never retry.")
        self.assertEqual(sent.side["todo_list"]["description"], "List.\n\nNever list:\n- secrets")
        self.assertIn("\nFinish. Sign it.\n", sent.prompt)
        self.assertIn("\nSkills:\n\n## Skills\nTwo at most.\n<available_skills>", sent.prompt)
        self.cli("--accept")
        self.assertEqual(self.request(), before)

    def test_blocks_send_them_until_they_are_accepted(self):
        self.assert_sent_until_accepted()

    def test_automatic_mode_sends_them_until_they_are_accepted(self):
        self.assert_sent_until_accepted("--auto", "on")


class Meaning(ToyCase):
    def warnings(self, **config):
        self.configure(config)
        return "\n".join(lean.verify(self.options).warnings)

    def test_a_value_that_the_enum_lacks(self):
        def named(text):
            action = {"enum": ["add", "patch", "remove"], "description": text}
            entry = lean.Entry("parameter", "notes.action", {"pieces": [text]}, tool="notes", path="action")
            own = {"parameters": {"properties": {"action": {**action, "description": "The action."}}}}
            return [warning.values["value"].lower() for warning in lean._enum_warnings(entry, text, own)]

        for text in (
            "add, swap or remove.",
            "Whether to add, swap or remove the entry.",
            "Add, Swap or Remove.",
            "add (new), swap (update), remove (delete).",
            "add; swap; remove",
            "add: new entry. swap: update one. remove: delete one.",
            "- add\n- swap\n- remove",
            "add，swap，remove",
        ):
            self.assertEqual(named(text), ["swap"], text)
            self.assertEqual(named(re.sub("(?i)swap", "patch", text)), [], text)
        for text in ("For an entry, add or remove it.", "add or remove, and give content.", "Note: add comes first."):
            self.assertEqual(named(text), [], text)
        self.assertIn('"replace"', self.warnings(parameter_descriptions={"memory": {"action": "Use replace."}}))

    def test_a_limit_may_be_given_in_minutes_and_other_words_that_hold_min_do_not_count(self):
        for text, hermes_says, is_wrong in (
            ("Max 5 min.", "At most 300 seconds.", False),
            ("At most 300 s.", "Up to 5 minutes.", False),
            ("Max 5 min.", "At most 30 seconds.", True),
            ("Max 5 min.", "At most 600 seconds.", True),
            ("Run in a terminal; max 10.", "At most 600 seconds.", True),
            ("For an admin, max 10, minimum 1.", "At most 600 seconds.", True),
            ("Max 10.", "At most 600 seconds, for a diminutive job.", True),
        ):
            self.assertEqual(any(lean._limit_warnings(text, hermes_says)), is_wrong, text)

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

    @slow
    def test_a_mistyped_if_tool(self):
        piece = {"say": "Run.", "if_tool": "read_fiel"}
        self.assertIn(
            'Did you mean "read_file"?', self.warnings(tool_descriptions={"terminal": {"text": ["Go.", piece]}})
        )
        self.assertIn("own text is sent", self.warnings(tool_descriptions={"terminal": {"text": [piece]}}))

    @slow
    def test_a_value_that_hermes_would_reject(self):
        for text in ("add, replace or remove.", "'add' or 'replace'", "add/replace", "add、replace 或 remove"):
            self.assertIn('value "replace"', self.warnings(parameter_descriptions={"memory": {"action": text}}), text)
        self.assertIn('value "replace"', self.warnings(tool_descriptions={"memory": "Notes; action='replace'."}))
        self.assertNotIn("value", self.warnings(parameter_descriptions={"memory": {"action": "Add or remove a note."}}))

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

    @slow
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

    @slow
    def test_a_reloaded_module_is_patched_again(self):
        self.apply()
        code = "import importlib, model_tools; print(importlib.reload(model_tools).get_tool_definitions()[0])"
        self.assertIn("'Run it.'", self.in_hermes("-c", code))

    @slow
    def test_new_arguments_pass_through(self):
        edit(self.root / "agent/prompt_builder.py", "(available_tools=None,", "(mood, available_tools=None,")
        edit(self.root / "agent/system_prompt.py", "system_prompt(agent.valid", "system_prompt(1, agent.valid")
        self.apply()
        self.assertIn("\n- poems\n", self.request().prompt)

    def test_unknown_shapes_pass_through_and_are_noted(self):
        value, settings = object(), lean._config_of([], {}).settings
        hooks = {
            "model_tools": ["get_tool_definitions"],
            "agent.prompt_builder": ["build_skills_system_prompt", "build_environment_hints"],
            "agent.system_prompt": ["build_system_prompt_parts"],
        }
        for module, names in hooks.items():
            namespace = dict.fromkeys(names, lambda *_, **__: value)
            with mock.patch.object(lean, "_when_imported"):
                patcher = lean._install(module, namespace, settings)
            for name in names:
                self.assertIs(namespace[name](1, new=2), value)
                self.assertIn(f"{name}: ", "\n".join(patcher.errors))

    @slow
    def test_a_wrappers_exception_is_named_by_the_verification(self):
        edit(self.root / "model_tools.py", "return [{", 'return [{"type": "function", "function": ODD}] + [{')
        edit(self.root / "model_tools.py", "discover_plugins()", 'ODD = {"name": "odd", "parameters": {}, "x": {1}}')
        self.configure({"tool_descriptions": {"odd": "Odd."}})
        self.assertRegex(self.refused(), r"get_tool_definitions: TypeError.*not JSON serializable")
