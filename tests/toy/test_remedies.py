"""Each remedy that we print, followed as it is written, cures its error."""

import json
import re
import shutil
import sys
import unittest

from support import BASIC, ToyCase, edit, git, lean, slow, write

ON = ("--auto", "on", "--yes")
OTHER_PROMPT = """
import agent.prompt_builder as builder

def register(context):
    builder.build_skills_system_prompt = lambda *args, **kwargs: %r
"""


class RemedyCase(ToyCase):
    def told(self, pattern, *arguments):
        """The command fails, and what it says matches. Gives the groups."""
        error = self.json(*(arguments or ["--yes"]), code=1)["error"]
        found = re.search(pattern, f"{error['problem']}\n{error['remedy']}", re.DOTALL)
        self.assertTrue(found, error)
        return found.groups()

    def assert_cured(self, *arguments):
        self.assertEqual(self.json(*(arguments or ["--yes"]))["state"], "ok")

    def later_file(self, config):
        write(self.data / "overrides.d/99-cure.json", config)


class Wording(RemedyCase):
    def test_another_plugins_text_in_place_of_the_skill_index_costs_only_that(self):
        write(self.home / "plugins/router/__init__.py", OTHER_PROMPT % "Ask the router for a skill.")
        self.settings(plugins={"enabled": ["router"]})
        statuses = {name: each.status for name, each in self.apply().items()}
        self.assertEqual((statuses["terminal"], statuses["skill_index_descriptions"]), ("live", "inactive"))
        self.assertRegex(self.request().prompt, r"(?s)\nFinish\.\n.*Ask the router")

    @slow
    def test_also_with_the_shipped_wording_in_either_mode_and_whatever_that_text_is(self):
        (self.data / "overrides/compact-overrides.json").unlink()
        self.later_file({"skill_description_exception_skills": ["poems"], "skill_index_categories": ["work"]})
        self.settings(plugins={"enabled": ["router"]})
        for text, mode in (("", "off"), ("## Skills\nAsk the router.", "off"), ("Ask the router.", "on")):
            with self.subTest(text):
                write(self.home / "plugins/router/__init__.py", OTHER_PROMPT % text)
                self.assert_cured("--auto", mode, "--yes")

    @slow
    def test_a_missing_name(self):
        self.configure({"tool_descriptions": {"termnal": "Run."}})
        likely, flag = self.told(r'Did you mean "(\w+)".*add (--\S+)')
        self.assert_cured("--yes", flag)
        self.configure({"tool_descriptions": {likely: "Run."}})
        self.assert_cured()

    @slow
    def test_entries_that_do_not_reach_the_request(self):
        self.configure({"prompt_strings": {"UNREAD_GUIDANCE": "x", "STEER_MARKER_OPEN": "[x]"}})
        [problem] = self.told(r"(.*)null in a later file")
        self.later_file({"prompt_strings": dict.fromkeys(re.findall(r"- (\w+): ", problem))})
        self.assert_cured()

    @slow
    def test_each_switch_that_has_no_effect(self):
        lists = {"skill_description_exception_skills": ["poems"], "skill_index_categories": ["work"]}
        hinted = {"skill_index_descriptions": "hints", "skill_hints": {"songs": "music"}}
        bypass = "\ndirect = build_skills_system_prompt\n"
        cases = [
            ({"memory_read_only": True}, "agent/system_prompt.py", "if agent._memory_enabled", "if False"),
            ({"compact_rewrites": {"memory_block_compact": True}}, "tools/memory_tool.py", 'f"{rule}', 'f"!{rule}'),
            ({}, "agent/system_prompt.py", "mode.compact_skill_categories()", "('creative',) * mode.is_coding"),
            (lists, "agent/system_prompt.py", "mode.compact_skill_categories()", "()"),
            (hinted, "agent/system_prompt.py", "builder.build_skills_system_prompt(", "builder.direct("),
            (lists, "agent/system_prompt.py", "builder.build_skills_system_prompt(", "builder.direct("),
            (hinted, "agent/prompt_builder.py", 'f"    - {name}', 'f"    * {name}'),
        ]
        edit(self.root / "agent/prompt_builder.py", 'none fits."\n', f'none fits."\n{bypass}')
        for config, file, old, new in cases:
            source = (self.root / file).read_bytes()
            with self.subTest(config=config, new=new):
                edit(self.root / file, old, new)
                self.configure(config)
                self.later_file({})
                [problem] = self.told("(.*)", "--check", "--verify")
                self.later_file(self.as_advised(problem))
                self.cli("--check", "--verify")
            write(self.root / file, source)

    def as_advised(self, problem):
        config = {}
        for key, value, also in re.findall(r"- (\w+): .*set it to ([\w\"]+)(?:, and (\w+) to null)?", problem):
            section = lean.SWITCHES[key].section
            (config.setdefault(section, {}) if section else config)[key] = json.loads(value)
            config.update({also: None} if also else {})
        self.assertTrue(config, problem)
        return config

    @slow
    def test_text_that_has_changed(self):
        self.cli("--yes")
        edit(self.root / "tools/registry.py", "between calls.", "between calls. Never run sudo.")
        for command in self.told(r"see (--diff \w+), then (--accept \w+)", "--yes", "--strict"):
            self.cli(*command.split())
        self.assert_cured("--yes", "--strict")

    def test_a_config_that_cannot_be_read(self):
        for content, pattern, mended in (
            ('{"_": "終端"}'.encode("cp950"), "encoding UTF-8", '{"_": "終端"}'),
            ("", r"Write \{\}", "{}"),
            ("```json\n{}\n```", "Remove the ``` lines", "{}"),
            ('{"_": "C:\\Users"}', r"backslash as \\\\", '{"_": "C:\\\\Users"}'),
            ('{"_": "a\nb"}', r"line break as \\n", '{"_": "a\\nb"}'),
            ("{'_': 1}", "straight double quotes", '{"_": 1}'),
            ('{"skills_read_only": true}', "set it to false", '{"skills_read_only": false}'),
            ('{"tool_descriptions": {"terminal": ""}}', "Use null", '{"tool_descriptions": {"terminal": null}}'),
            ('{"slim_laier": true}', 'Did you mean "slim_layer"', '{"slim_layer": true}'),
        ):
            with self.subTest(pattern):
                self.configure(content)
                self.told(pattern, "--check")
                self.configure(mended)
                self.cli("--check")


@slow
class Places(RemedyCase):
    def test_hermes_or_its_python_is_not_found(self):
        self.where = []
        [root_flag] = self.told(r"with (--hermes-root)")
        [python_flag] = self.told(r"with (--python)", "--yes", root_flag, self.home)
        self.assert_cured("--yes", root_flag, self.home, python_flag, sys.executable)

    def test_a_profile_or_a_platform_is_unknown(self):
        write(self.home / "profiles/job/config.yaml", {})
        for flag in ("--profile", "--platform"):
            [names] = self.told(r"Choose one of: (.*)\.", "--yes", flag, "nowhere")
            for name in names.split(", "):
                self.assert_cured("--yes", flag, name)

    def test_a_sealed_install(self):
        write(self.root / ".install_method", "docker")
        [command] = self.told(r"with (--auto on)")
        self.assert_cured(*command.split(), "--yes")
        [command] = self.told(r"with (--restore)", "--auto", "off", "--yes")
        self.assert_cured(command)

    def test_a_sealed_install_with_a_missing_name(self):
        write(self.root / ".install_method", "docker")
        self.configure({"tool_descriptions": {"todo": "x"}})
        [flag] = self.told(r"add (--\S+)", *ON)
        self.assert_cured(*ON, flag)

    def test_a_read_only_file_that_holds_a_block(self):
        self.cli("--yes")
        file = self.root / "model_tools.py"
        file.chmod(0o444)
        self.addCleanup(file.chmod, 0o644)
        self.configure({})
        remedy = self.json("--yes", code=1)["error"]["remedy"]
        if "--auto on" in remedy:
            self.assert_cured(*ON)
        self.assertIn("Make it writable", remedy)
        file.chmod(0o644)
        self.assert_cured()

    def test_a_link_in_place_of_a_file(self):
        moved = (self.root / "model_tools.py").rename(self.scratch / "model_tools.py")
        self.link(self.root / "model_tools.py", moved)
        self.told("Replace the link with the real file")
        moved.replace(self.root / "model_tools.py")
        self.assert_cured()

    @unittest.skipUnless(shutil.which("git"), "needs git")
    def test_a_damaged_block(self):
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "toy"]):
            git(self.root, *words)
        self.cli("--yes")
        edit(self.root / "agent/system_prompt.py", lean.END_MARKER, "")
        [command] = self.told(r"`git (.*?)`")
        git(self.root, *command.split())
        self.assert_cured()

    def test_state_of_a_newer_release(self):
        write(self.data / lean.STATE_FILE, {"version": 99})
        [path] = self.told(r"(.*) was saved by a newer.*move that file away")
        lean.Path(path).rename(self.user / "away")
        self.assert_cured()

    def test_a_data_folder_that_cannot_be_written(self):
        self.environ(HERMES_LEAN_HOME=write(self.user / "file", "") / "data")
        [variable] = self.told(r"Set (\w+) to a folder", "--yes", "--config", self.configure(BASIC))
        self.environ(**{variable: self.data})
        self.assert_cured()

    def test_too_little_time(self):
        edit(self.root / "toolsets.py", "from tools", "__import__('time').sleep(2)\nfrom tools")
        self.environ(HERMES_LEAN_TIMEOUT=1)
        [variable] = self.told(r"set (\w+) to more seconds")
        self.environ(**{variable: "soon"})
        self.told("Set it to a number of seconds")
        self.environ(**{variable: 100})
        self.assert_cured()


@slow
class AutomaticMode(RemedyCase):
    def test_settings_under_which_no_plugin_loads(self):
        self.settings(plugins={"enabled": '["a"]', "disabled": ["hermes-lean"], "isolation": "host"})
        write(self.home / ".env", "HERMES_SAFE_MODE=1")
        self.told(r"plugins\.isolation.*Change that setting", *ON)
        self.settings(plugins={"enabled": '["a"]', "disabled": ["hermes-lean"]})
        self.told(r"plugins\.disabled.*Change that setting", *ON)
        self.settings(plugins={"enabled": '["a"]'})
        self.told("Write it as a list", *ON)
        self.settings(plugins={"enabled": ["a"]})
        self.told("HERMES_SAFE_MODE.*do without automatic mode", *ON)
        self.assert_cured()
        write(self.home / ".env", "")
        self.assert_cured(*ON)

    def test_doing_without_it_once_it_is_on_and_an_administrator_pins_the_list(self):
        self.cli(*ON)
        write(self.scratch / "etc/config.yaml", {"plugins": {"enabled": []}})
        self.told("Ask your administrator.*do without automatic mode")
        self.assert_cured("--auto", "off", "--yes")

    def test_a_hermes_whose_command_would_change_more(self):
        write(self.home / "config.yaml", "# fragile\n{}")
        edit(
            self.root / "hermes_cli/config.py", "[*comments, ", "[*(each for each in comments if 'frag' not in each), "
        )
        self.told(r"Add hermes-lean to `plugins.enabled` there yourself", *ON)
        write(self.home / "config.yaml", '# fragile\n{"plugins": {"enabled": ["hermes-lean"]}}')
        self.assert_cured(*ON)

    def test_settings_that_cannot_be_read(self):
        write(self.home / "config.yaml", "{")
        self.told("not valid YAML.*Mend it", *ON)
        self.settings()
        self.assert_cured(*ON)

    def test_someone_elses_plugin_of_our_name(self):
        write(self.home / "plugins/hermes-lean/__init__.py", "theirs = 1")
        [folder] = self.told(r"(.*) is a link, or holds.*Move that folder away", *ON)
        lean.Path(folder).rename(self.user / "away")
        self.assert_cured(*ON)
