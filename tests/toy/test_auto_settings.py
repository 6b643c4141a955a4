"""Automatic mode with config.yaml as people have it: old, linked, shared, absent, pinned or declared."""

import json
import shutil
import unittest

from support import ToyCase, edit, git, lean, slow, tree, write
from support.auto import SETTINGS, AutoCase

ON = ("--auto", "on", "--yes")


class Migration(AutoCase):
    def setUp(self):
        super().setUp()
        self.settings(_config_version=37, platform_toolsets={"cli": ["terminal", "read_file"]})

    def test_it_ends_as_if_hermes_alone_had_migrated(self):
        alone = write(self.scratch / "alone/config.yaml", self.config.read_bytes())
        self.in_hermes("-m", "hermes_cli.main", "config", "path", home=alone.parent)
        self.turn("on")
        wanted = {**json.loads(alone.read_text()), "plugins": {"enabled": ["hermes-lean"]}}
        self.assertEqual(json.loads(self.config.read_text()), wanted)
        self.assertIn("memory", self.request().tools)

    def test_a_failure_afterwards_does_not_take_the_migration_back(self):
        edit(self.root / "hermes_cli/main.py", "        config.set_config_value(", "        print(")
        self.cli(*ON, code=1)
        self.assertFalse(self.plugin.exists())
        self.assertIn("memory", self.request().tools)


class TheList(AutoCase):
    def test_names_in_a_string_are_never_lost(self):
        for enabled in ('["alpha", "beta"]', "alpha", "alpha, beta", {"alpha": True}):
            with self.subTest(enabled):
                self.settings(plugins={"enabled": enabled})
                self.assertRegex(self.refused(*ON), r"config\.yaml.*plugins\.enabled.*no list")

    def test_other_names_stay_in_their_order_and_one_of_another_loader_is_not_called_unloaded(self):
        write(self.home / "plugins/beta/__init__.py", "def register(context):\n    pass\n")
        names = ["model-providers/custom", "beta", "broken"]
        self.settings(plugins={"enabled": names})
        self.assertRegex("".join(self.turn("on")["notes"]), r"could not be loaded: plugins\.broken\.\Z")
        self.assertEqual(json.loads(self.config.read_text())["plugins"]["enabled"], [*names, "hermes-lean"])
        self.cli("--restore")
        self.assertEqual(json.loads(self.config.read_text())["plugins"]["enabled"], names)


class Links(AutoCase):
    def linked(self, *homes):
        shared = write(self.scratch / "dotfiles/hermes.yaml", SETTINGS)
        for home in homes:
            write(home / "config.yaml", "").unlink()
            self.link(home / "config.yaml", shared)
        return shared

    @unittest.skipUnless(shutil.which("git"), "needs git")
    def test_a_backup_stays_in_the_hermes_home(self):
        shared = self.linked(self.home)
        git(shared.parent, "init", "-q")
        [backup] = map(lean.Path, self.turn("on")["backups"])
        self.assertEqual((backup.parent, backup.read_text()), (self.home, SETTINGS))
        self.assertEqual(git(shared.parent, "status", "--porcelain", "--ignored"), "?? hermes.yaml\n")
        self.assertTrue(self.config.is_symlink() and "hermes-lean" in shared.read_text())

    def test_those_that_release_2_0_left_behind_the_link_are_still_purged(self):
        shared = self.linked(self.home)
        write(shared.with_name("hermes.yaml.hermes-lean.20260101-000000-000000.bak"), SETTINGS)
        self.cli("--restore", "--purge")
        self.assertEqual(list(shared.parent.iterdir()), [shared])

    @slow
    def test_two_profiles_may_share_one(self):
        shared = self.linked(self.home, self.home / "profiles/job")
        self.turn("on")
        self.assertEqual(shared.read_text().count("hermes-lean"), 1)
        self.assertTrue(self.is_short(home=self.home / "profiles/job"))
        self.cli("--restore", "--purge")
        self.assertNotIn("hermes-lean", shared.read_text())
        self.assertEqual(list(self.scratch.rglob("*.bak")), [])

    @slow
    def test_where_a_third_is_refused_or_fails_nothing_was_changed(self):
        self.linked(self.home, self.home / "profiles/a")
        edit(self.root / "hermes_cli/main.py", '".managed"', '"fails"')
        third = write(self.home / "profiles/z/fails", "").parent
        for settings in ({"plugins": {"isolation": "host"}}, {}):
            write(third / "config.yaml", settings)
            before = tree(self.scratch)
            self.assertIn("Nothing was changed", self.refused(*ON))
            self.assertEqual(tree(self.scratch), before)


class NoSettingsYet(AutoCase):
    def setUp(self):
        super().setUp()
        self.config.unlink()
        self.before = tree(self.home)
        self.given_on()

    @slow
    def test_a_purge_lists_and_removes_the_file_that_we_caused(self):
        self.assertIn(str(self.config), self.json("--restore", "--purge", "--check")["changed"])
        self.cli("--restore", "--purge")
        self.assertEqual(tree(self.home), self.before)

    @slow
    def test_also_after_the_mode_was_left(self):
        self.turn("off")
        self.cli("--restore")
        self.cli("--restore", "--purge")
        self.assertEqual(tree(self.home), self.before)

    def test_a_purge_keeps_it_once_the_user_has_put_something_into_it(self):
        ours = self.config.read_text()
        self.cli("--restore")
        for text in (ours.replace("{", '{"model": "m",', 1), ours.replace("[", '["mine",'), f"# 我的\n{ours}"):
            write(self.config, text)
            self.cli("--restore", "--purge")
            self.assertEqual(self.config.read_text("utf-8"), text)

    def test_one_that_the_user_makes_after_a_purge_outlasts_the_next(self):
        self.cli("--restore", "--purge")
        write(self.config, "{}")
        self.cli("--restore", "--purge")
        self.assertTrue(self.config.exists())


class Administered(AutoCase):
    def pin(self, **plugins):
        return write(self.scratch / "etc/config.yaml", {"plugins": plugins})

    def test_a_pinned_list_is_refused_and_its_file_named(self):
        for plugins in ({"enabled": ["theirs"]}, {"enabled": []}, {"disabled": ["hermes-lean"]}, {"isolation": "host"}):
            with self.subTest(plugins):
                self.assertIn(str(self.pin(**plugins)), self.refused(*ON))

    def test_one_that_is_pinned_later_is_no_green(self):
        self.given_on()
        file = self.pin(enabled=["theirs"])
        self.assertFalse(self.is_short())
        self.assertIn(str(file), self.json("--check", "--exit-code", code=3)["message"])
        self.assertIn(str(file), self.refused())

    @slow
    def test_one_that_has_our_name_needs_no_change_to_the_users_file(self):
        self.pin(enabled=["hermes-lean"])
        self.turn("on")
        self.assertTrue(self.is_short())
        self.assertEqual(self.config.read_text(), SETTINGS)
        self.cli("--check", "--exit-code")

    @slow
    def test_other_pinned_settings_are_in_the_verified_request(self):
        write(self.scratch / "etc/config.yaml", {"delegation": {"max_concurrent_children": 7}})
        self.assertIn("up to 7", self.cli("--diff", "delegate_task").out)


class Declared(AutoCase):
    def setUp(self):
        super().setUp()
        write(self.home / ".managed", "")

    def test_on_nix_it_installs_the_plugin_and_says_what_to_declare(self):
        for answer in (self.turn("on"), self.json("--check", "--exit-code", code=3)):
            self.assertEqual(answer["state"], "needs_apply")
            self.assertRegex(answer["message"], r'"hermes-lean" to `settings\.plugins\.enabled`')
            self.assertNotIn("config set", answer["message"])
        self.assertEqual(self.config.read_text(), SETTINGS)
        self.settings(plugins={"enabled": ["hermes-lean"]})
        self.assertTrue(self.is_short())
        self.cli("--check", "--exit-code")

    @slow
    def test_blocks_stay_until_it_is_declared(self):
        self.cli("--yes")
        self.turn("on")
        self.assertTrue(self.is_short())

    def test_a_restore_leaves_the_declared_file_alone(self):
        self.settings(plugins={"enabled": ["hermes-lean"]})
        declared = self.config.read_bytes()
        self.turn("on")
        self.assertNotIn("config set", self.cli("--restore").out)
        self.assertEqual((self.plugin.exists(), self.config.read_bytes()), (False, declared))


class Secrets(ToyCase):
    def test_they_are_masked_however_their_name_is_spelt(self):
        names = """clientSecret api-key bot-token api_keys APIKey X-Api-Key accessToken refresh_tokens PASSWORD passwd
            private.key client_secret_2 aws_secret_access_key Authorization signingSecret cookieJar_cookies""".split()
        values = ("hush", ["hush"], {"main": "hush"})
        self.settings(new={name: dict.fromkeys(names, value) for name, value in zip("abc", values)}, kept="plain")
        shown = "str([load_config(), dict(__import__('os').environ)])"
        edit(self.root / "model_tools.py", '"description": text}', f'"description": {shown}}}')
        write(self.home / ".env", "".join(f"{name}=hush\n" for name in names if name.isidentifier()))
        seen = self.cli("--diff", "delegate_task").out
        self.assertIn("'kept': 'plain'", seen)
        self.assertNotIn("hush", seen)
