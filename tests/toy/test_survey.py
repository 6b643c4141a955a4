"""Hermes is asked, and its answer is stored. A check goes by that answer for as long as the files allow."""

import os
import time
from unittest import mock

from support import BASIC, ToyCase, edit, lean, slow, write
from support.auto import AutoCase
from support.toy_history import History


def without_a_process(operation, *arguments, **more):
    with mock.patch("subprocess.Popen", side_effect=AssertionError("it started a process")):
        return operation(*arguments, **more)


def add_skill(folder, name):
    write(folder / "office" / name / "SKILL.md", f"---\nname: {name}\ndescription: Of {name}.\n---\n")


class PluginList(AutoCase):
    def setUp(self):
        super().setUp()
        self.given_on()

    def standing(self):
        return without_a_process(lean.check, self.options).standing

    def change(self, path, text):
        time.sleep(0.02)  # the clock of files is coarse
        write(path, text)
        time.sleep(0.02)

    def assert_unconfirmed(self, path):
        kind, reason, _ = self.standing()
        self.assertEqual(kind, "unconfirmed")
        self.assertIn(f"not yet confirmed: {path} has changed", reason)

    def test_changed_settings_are_not_yet_confirmed_until_a_later_chat(self):
        self.request()
        self.assertEqual(self.standing().kind, "ok")
        self.change(self.config, f"# more\n{self.config.read_text()}")
        self.assert_unconfirmed(self.config)
        self.assertTrue(self.is_short())
        self.assertEqual(self.standing().kind, "ok")

    def test_an_apply_confirms_them_and_leaves_them_as_they_are(self):
        self.change(self.config, f"# more\n{self.config.read_text()}")
        self.assertEqual(self.json("--yes")["changed"], [])
        self.assertEqual(self.standing().kind, "ok")

    def test_a_file_that_was_only_saved_again_or_a_new_key_needs_no_confirming(self):
        os.utime(self.config)
        write(self.home / ".env", "NEW_API_KEY=1")
        self.assertEqual(self.standing().kind, "ok")

    def test_our_name_in_a_comment_is_no_green_and_an_apply_lists_it_again(self):
        self.change(self.config, '# hermes-lean\n{"plugins": {"enabled": []}}')
        self.assertFalse(self.is_short())
        self.assert_unconfirmed(self.config)
        self.cli("--yes")
        self.assertTrue(self.is_short())

    def test_safe_mode_that_comes_after_a_chat_is_no_green(self):
        self.request()
        self.change(self.home / ".env", "CAREFUL=yes\nHERMES_SAFE_MODE=${CAREFUL}\n")
        self.assert_unconfirmed(self.home / ".env")
        self.assertIn("sets HERMES_SAFE_MODE", self.refused())

    @slow
    def test_safe_mode_is_followed_through_the_variable_that_it_names(self):
        dot_env = write(self.home / ".env", "CAREFUL=no\nHERMES_SAFE_MODE=${CAREFUL} # 1\n")
        self.cli("--yes")
        edit(dot_env, "=no", "=on")
        self.assert_unconfirmed(dot_env)
        edit(dot_env, "CAREFUL=on", "")
        self.environ(CAREFUL="true")
        self.assertIn("sets HERMES_SAFE_MODE", self.refused())

    @slow
    def test_a_chat_confirms_its_own_profile_alone(self):
        other = write(self.home / "profiles/job/config.yaml", self.config.read_text())
        self.cli("--yes")
        for path in (self.config, other):
            self.change(path, f"# more\n{path.read_text()}")
        self.request()
        self.assert_unconfirmed(other)

    def test_a_damaged_survey_confirms_nothing(self):
        edit(self.data / lean.STATE_FILE, '"settings": {', '"settings": 7, "rubbish": {')
        self.assert_unconfirmed(self.config)


class Skills(ToyCase):
    def stored(self):
        settings = without_a_process(lean.skill_settings, self.options, ask=False)
        return settings.is_confirmed, {skill.name for skill in settings.skills}

    def test_they_are_unknown_until_hermes_was_asked_and_it_is_asked_once(self):
        self.assertEqual(self.stored(), (False, set()))
        asked = lean.skill_settings(self.options)
        self.assertEqual(self.stored(), (True, {"poems", "songs", "hermes-agent"}))
        self.assertEqual(without_a_process(lean.skill_settings, self.options), asked)
        self.assertEqual(lean.check(self.options).standing.kind, "never")

    def test_after_a_change_the_last_list_stands_as_not_yet_confirmed(self):
        self.cli("--yes")
        is_confirmed, names = self.stored()
        self.assertTrue(is_confirmed)
        add_skill(self.home / "skills", "invoices")
        self.assertEqual(self.stored(), (False, names))

    def test_a_folder_that_a_variable_of_dot_env_names_is_listed_and_watched(self):
        self.environ(ABOVE=self.user)
        dot_env = write(self.home / ".env", "TEAM=${ABOVE}/team\n")
        self.settings(skills={"external_dirs": ["${TEAM}/skills"]})
        add_skill(self.user / "team/skills", "invoices")
        self.assertIn("invoices", [skill.name for skill in lean.skill_settings(self.options).skills])
        self.assertTrue(self.stored()[0])
        add_skill(self.user / "team/skills", "audit")
        self.assertFalse(self.stored()[0])
        self.assertIn("audit", [skill.name for skill in lean.skill_settings(self.options).skills])
        edit(dot_env, "/team", "/another")
        self.assertFalse(self.stored()[0])


class Standing(AutoCase):
    """The tests of gateways have the kinds that a gateway causes."""

    def assert_stands(self, kind, reason, next_step=""):
        standing = without_a_process(lean.check, self.options).standing
        self.assertEqual(standing.kind, kind)
        self.assertIn(reason, standing.reason)
        self.assertIn(next_step, standing.next_step)
        self.assertEqual(bool(standing.next_step), bool(next_step))

    def test_from_the_first_apply_to_a_restore(self):
        self.assert_stands("never", "its own wording")
        self.given("--yes")
        self.assert_stands("ok", "is current")
        self.update_hermes()
        self.assert_stands("hermes_changed", "Hermes has changed")
        self.cli("--restore")
        self.assert_stands("restored", "since you restored it")

    def test_with_another_config_or_no_record(self):
        self.apply({})
        (self.data / lean.STATE_FILE).unlink()
        self.assert_stands("unverified", "never verified")
        self.configure(BASIC)
        self.assert_stands("config_changed", "not current")

    def test_where_a_chat_got_the_long_text(self):
        long_prompt = self.request().prompt
        self.given("--yes")
        History(self.home).chat(long_prompt)
        self.assert_stands("not_sent", "got Hermes's long text", "Restart Hermes")

    def test_in_automatic_mode(self):
        self.given_on()
        self.update_hermes()
        self.assert_stands("unconfirmed", "not yet confirmed", "next new chat")
        write(self.home / "profiles/job/SOUL.md", "Me.")
        self.assert_stands("new_profile", "does not have automatic mode")

    def test_where_an_apply_would_be_refused(self):
        write(self.root / ".install_method", "docker")
        self.assert_stands("blocked", "sealed install", "--auto on")
