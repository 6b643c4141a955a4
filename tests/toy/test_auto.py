"""Automatic mode, on the toy Hermes."""

import itertools
import json
import os
import shutil
import stat
import sys
import unittest
from unittest import mock

from support import BASIC, TESTS, WINDOWS, edit, lean, run, slow, tree, write
from support.auto import SETTINGS, AutoCase


class Switching(AutoCase):
    def test_folders_that_hermes_takes_for_no_profile_are_left_alone(self):
        for name in ("ghost/cron/tick", "old/.env", ".deleted/old", "A copy/.env"):
            write(self.home / "profiles" / name, "")
        before = tree(self.home / "profiles")
        self.turn("on")
        self.assertEqual(tree(self.home / "profiles"), before)
        self.cli("--check", "--exit-code")

    @slow
    def test_profiles_may_share_a_folder_of_plugins(self):
        profile = write(self.home / "profiles/job/SOUL.md", "Me.").parent
        self.plugin.parent.mkdir()
        self.link(profile / "plugins", self.plugin.parent)
        self.turn("on")
        self.assertTrue(self.is_short() and self.is_short(home=profile))
        self.cli("--restore")
        self.assertFalse(self.plugin.exists() or self.is_short(home=profile))
        self.assertTrue((profile / "plugins").exists())

    @slow
    def test_on_sends_what_the_blocks_send_and_off_goes_back(self):
        pieces = {"text": ["Again", {"copy": "Reads|Again"}]}
        rewrites = {"profile_line": "At {root}.", "skills_preamble": "Skills:", "memory_block_compact": True}
        self.apply({**BASIC, "tool_descriptions": {"read_file": pieces}, "compact_rewrites": rewrites})
        blocks, sent = self.targets(), self.request()
        self.assertEqual(self.turn("on")["mode"], "auto")
        self.assertEqual((self.targets(), self.request()), (self.original, sent))
        self.cli("--check", "--exit-code")
        for name, source in blocks.items():  # as after `git stash pop`
            write(self.root / name, source)
        self.assertEqual(self.request(), sent)
        self.cli("--check", "--exit-code", code=3)
        self.assertEqual(self.turn("off")["mode"], "blocks")
        self.assertEqual((self.targets(), self.request()), (blocks, sent))
        self.assertFalse(self.plugin.exists())
        self.assertRegex(self.config.read_text(), r'(?s)\A# my comment\n.*"enabled": \[\]')

    def test_it_shows_its_plan_and_asks(self):
        self.assertRegex(self.refused("--auto", "on"), r"(?s)Would change: .*config.yaml.*installs a plugin")
        before = tree(self.scratch)
        self.assertIn(str(self.plugin), self.json("--auto", "on", "--check")["changed"])
        self.assertEqual(tree(self.scratch), before)

    def test_the_settings_are_backed_up_with_their_mode(self):
        edit(self.root / "hermes_cli/config.py", "    path.write_text(", "    path.unlink()\n    path.write_text(")
        self.config.chmod(0o640)
        mode = self.config.stat().st_mode
        [backup] = map(lean.Path, self.turn("on")["backups"])
        self.assertEqual(
            (backup.read_text(), backup.stat().st_mode, self.config.stat().st_mode), (SETTINGS, mode, mode)
        )

    @slow
    def test_an_apply_refreshes_it_and_reaches_a_new_profile(self):
        self.given_on()
        self.assertEqual(self.json("--yes")["changed"], [])
        profile = write(self.home / "profiles/job/SOUL.md", "Me.").parent
        self.assertEqual(self.json("--check")["cause"], "new_profile")
        self.apply({"tool_descriptions": {"terminal": "Go."}})
        for home in (self.home, profile):
            self.assertEqual(self.request(home=home).tools["terminal"]["description"], "Go.")
        self.assertEqual(self.targets(), self.original)

    @slow
    def test_it_serves_a_sealed_install_whose_refusal_offers_it(self):
        write(self.root / ".install_method", "docker")
        self.assertIn("--auto on", self.refused())
        before = tree(self.root)
        self.turn("on")
        self.assertEqual(tree(self.root), before)
        self.assertTrue(self.is_short())
        self.assertIn("--restore", self.refused("--auto", "off", "--yes"))

    def test_a_restore_removes_everything(self):
        before = set(tree(self.home))
        self.given_on()
        self.cli("--restore", "--purge")
        self.assertEqual(set(tree(self.home)), before)
        self.assertNotIn("hermes-lean", self.config.read_text())

    @slow
    def test_a_restore_deletes_the_plugin_of_a_broken_or_absent_hermes(self):
        self.given_on()
        installed = shutil.copytree(self.plugin, self.scratch / "installed")
        for damage in (lambda: write(self.root / "hermes_cli/main.py", "("), lambda: shutil.rmtree(self.root)):
            shutil.copytree(installed, self.plugin, dirs_exist_ok=True)
            damage()
            self.assertIn("does no harm", self.cli("--restore").out)
            self.assertFalse(self.plugin.exists())

    def test_read_only_memory_holds(self):
        self.configure({"memory_read_only": True})
        self.turn("on")
        self.assertNotIn("memory", self.request().tools)
        code = "import run_agent, tools.memory_tool as m; print(m.MemoryStore().add('memory', 'x'))"
        self.assertIn("read-only", self.in_hermes("-c", code))

    def test_a_capture_has_the_plugins_wording(self):
        self.given_on()
        self.cli("--capture", self.user / "c.json")
        self.assertEqual(json.loads((self.user / "c.json").read_bytes())["tool_descriptions"]["terminal"], "Run it.")


class Refusals(AutoCase):
    def refused_on(self):
        return self.refused("--auto", "on", "--yes")

    def test_settings_under_which_a_plugin_does_nothing(self):
        for plugins, cause in (({"isolation": "host"}, "another process"), ({"disabled": ["hermes-lean"]}, "disabled")):
            write(self.home / "profiles/job/config.yaml", {"plugins": plugins})
            self.assertIn(cause, self.refused_on())
        write(self.home / "profiles/job/config.yaml", {})
        write(self.home / ".env", "HERMES_SAFE_MODE=1")
        self.assertIn("HERMES_SAFE_MODE", self.refused_on())

    def test_a_release_that_drops_comments(self):
        edit(self.root / "hermes_cli/config.py", "[*comments, ", "[")
        self.assertIn("dropping your comments", self.refused_on())

    @slow
    def test_a_command_that_fails_or_changes_more_is_undone(self):
        self.given("--yes")
        main, own = self.root / "hermes_cli/main.py", (self.root / "hermes_cli/main.py").read_text()
        faults = {
            "raise SystemExit('no luck')\n" + own: "no luck",
            own
            + "    'set' in sys.argv and config.set_config_value('model.default', '1')": "more than the plugin list",
            own + "    p = config.home() / 'config.yaml'\n"
            "    'set' in sys.argv and p.write_text(p.read_text().partition('\\n')[2])": "more than the plugin list",
        }
        for source, cause in faults.items():
            write(main, source)
            self.assertIn(cause, self.refused_on())

    def test_settings_that_hermes_would_garble_never_reach_its_command(self):
        write(self.config, "# fragile\n{}")
        edit(
            self.root / "hermes_cli/config.py",
            "    *sections, name",
            "    comments += ['['] * ('# fragile' in lines)\n    *sections, name",
        )
        write(self.root / "hermes_cli/main.py", f"open({str(self.scratch / 'ran')!r}, 'w')")
        self.assertIn("more than the plugin list", self.refused_on())
        self.assertFalse((self.scratch / "ran").exists())

    def test_someone_elses_plugin_of_that_name(self):
        write(self.plugin / "__init__.py", "theirs = 1")
        self.assertIn("not hermes-lean's", self.refused_on())
        self.cli("--restore")
        self.assertTrue(self.plugin.exists())

    @slow
    def test_a_hermes_that_does_not_load_it(self):
        edit(self.root / "model_tools.py", "discover_plugins()", "")
        self.assertIn("terminal: does not reach", self.refused_on())


class AfterAnUpdate(AutoCase):
    def test_a_check_is_ok_only_once_a_chat_has_confirmed_it(self):
        self.given_on()
        self.request()
        self.update_hermes()
        self.assertEqual(self.json("--check")["cause"], "hermes_changed")
        self.assertTrue(self.is_short())
        self.assertIn("has reported", self.json("--check", "--exit-code")["message"])

    @slow
    def test_a_module_that_moved_and_left_a_shim_is_not_ok(self):
        self.configure({"prompt_strings": {"CODING_AGENT_GUIDANCE": "Code."}})
        self.turn("on")
        (self.root / "agent/coding_context.py").rename(self.root / "agent/moved.py")
        write(self.root / "agent/coding_context.py", "from agent.moved import *\n")
        edit(self.root / "agent/system_prompt.py", "import coding_context,", "import moved as coding_context,")
        self.request()
        self.assertIn("agent.coding_context: bypassed", self.json("--check", "--exit-code", code=3)["message"])
        self.assertIn("CODING_AGENT_GUIDANCE: does not reach", self.refused("--check", "--verify"))

    def test_a_report_from_an_earlier_plugin_confirms_nothing(self):
        self.given_on()
        self.update_hermes()
        self.request()
        report = json.loads((self.plugin / lean.REPORT_FILE).read_text())
        write(self.plugin / lean.REPORT_FILE, {**report, "build": "earlier"})
        self.cli("--check", "--exit-code", code=3)

    def test_a_hook_that_does_not_take_warns_once_and_is_no_green(self):
        self.given_on()
        edit(self.root / "model_tools.py", "schemas.values()]\n", "schemas.values()]\ndirect = get_tool_definitions\n")
        edit(self.root / "run_agent.py", "import get_tool_definitions", "import direct as get_tool_definitions")
        edit(self.root / "agent/agent_init.py", "from run_agent import get", "from model_tools import direct as get")
        code = "import run_agent; [run_agent.AIAgent()._build_system_prompt() for _ in 'ab']"
        done = run(sys.executable, "-c", code, cwd=self.user, env=self.hermes_environment())
        self.assertEqual((done.returncode, done.stderr.count("part of the short wording is off")), (0, 1), done.stderr)
        self.assertFalse(self.is_short())
        self.assertIn("get_tool_definitions", self.json("--check", "--exit-code", code=3)["message"])

    def test_a_function_that_has_gone_is_no_green(self):
        self.given_on()
        for name in ("agent/system_prompt.py", "run_agent.py"):
            edit(self.root / name, "build_system_prompt_parts", "assemble")
        self.assertTrue(self.is_short())
        self.assertIn("build_system_prompt_parts", self.json("--check", "--exit-code", code=3)["message"])

    def test_a_plugin_that_was_disabled_is_no_green(self):
        self.given_on()
        for plugins in ({"enabled": []}, {"enabled": ["hermes-lean"], "disabled": ["hermes-lean"]}):
            self.settings(plugins=plugins)
            self.cli("--check", "--exit-code", code=3)


class Loading(AutoCase):
    @slow
    def test_before_or_after_hermes_is_imported_and_twice(self):
        self.given_on()
        wanted = self.request()
        edit(self.root / "model_tools.py", "discover_plugins()", "")
        load = "import hermes_cli.plugins as p; p.discover_plugins()"
        show = "a = run_agent.AIAgent(); print(__import__('json').dumps([a._build_system_prompt(), a.tools]))"
        for steps in ([load, "import run_agent"], ["import run_agent", load], [load, "import run_agent", load]):
            prompt, tools = json.loads(self.in_hermes("-c", "; ".join([*steps, show])))
            self.assertEqual((prompt, [each["function"] for each in tools]), (wanted.prompt, [*wanted.tools.values()]))


@slow
class Faults(AutoCase):
    def assert_one_mode_works(self):
        self.assertTrue(self.is_short())
        self.assertRegex(self.config.read_text(), r'(?s)\A# my comment\n.*"default": "m"')

    def test_a_failed_write_at_any_step_of_turning_it_on_changes_nothing(self):
        self.given("--yes")
        plan = lean._plan(self.options, lean.find_hermes(self.home), auto=True)
        seen, real = lean._gather_evidence(plan, lambda _: None).observed, os.replace
        for number in itertools.count(1):
            calls, before = itertools.count(1), tree(self.scratch)

            def failing(source, target, calls=calls, number=number):
                if next(calls) == number:
                    raise OSError(5, "I/O error")
                real(source, target)

            with mock.patch.object(lean, "_probe", return_value=seen), mock.patch("os.replace", failing):
                try:
                    lean.set_auto(self.options, True)
                    break
                except lean.LeanError:
                    self.assertEqual(tree(self.scratch), before)
        self.assertGreater(number, 8)
        self.assert_one_mode_works()

    @unittest.skipIf(WINDOWS, "a process is slow to start there, and the steps are the same")
    def test_a_kill_at_any_step_of_turning_it_on_or_off_leaves_a_mode_that_works(self):
        self.environ(TMPDIR=self.user)  # a killed run leaves its scratch folder
        for start, goal in (("off", "on"), ("on", "off")):
            self.turn(start)
            saved = shutil.copytree(self.home, self.scratch / start)
            for number in itertools.count(1):
                done = run(
                    sys.executable,
                    TESTS / "support/stop_at.py",
                    "SIGKILL",
                    number,
                    *self.where,
                    "--auto",
                    goal,
                    "--yes",
                )
                self.assert_one_mode_works()
                if done.returncode == 99:
                    break
                shutil.rmtree(self.home)
                shutil.copytree(saved, self.home)
            self.assertGreater(number, 12)

    def test_off_works_though_hermes_cannot_change_its_list(self):
        self.given_on()
        write(self.root / "hermes_cli/main.py", "raise SystemExit(1)")
        self.assertIn("does no harm", self.turn("off")["notes"][0])
        self.assertFalse(self.plugin.exists())
        self.assert_one_mode_works()
        self.assertTrue(self.config.stat().st_mode & stat.S_IWUSR)
