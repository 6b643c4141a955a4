"""Turning automatic mode on in homes that Hermes treats in a way of its own."""

import json
import shutil

import hermes_lab
from support import lean, real, tree, write

MARKED = {"tool_descriptions": {"terminal": "<terminal>"}}


class Homes(real.RealCase):
    def setUp(self):
        super().setUp()
        self.configure(MARKED)
        self.path, self.plugin = self.home / "config.yaml", self.home / "plugins" / lean.PLUGIN_NAME

    def write_yaml(self, text, home=None):
        """A config.yaml that reaches the lab's model, and ends in this text."""
        home = home or self.home
        (home / "config.yaml").unlink(missing_ok=True)
        hermes_lab.write_config(home, "gpt-4.1", {})
        settings = json.loads((home / "config.yaml").read_bytes())
        write(home / "config.yaml", "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items()) + text)

    def enabled(self):
        return hermes_lab.read_yaml(self.path)["plugins"]["enabled"]

    def short_chat(self):
        chat = self.wire(keep_config=True)
        self.assertEqual(chat.tools["terminal"]["description"], "<terminal>")
        return chat

    def test_an_old_config_ends_as_if_hermes_alone_had_migrated_it(self):
        old = "_config_version: 37\nplatform_toolsets: {cli: [terminal, file]}\n"
        twin = self.scratch / "twin"
        shutil.copytree(self.home, twin, symlinks=True)
        self.write_yaml(old, twin)
        alone = real.Chat(**json.loads(real.lab("wire", twin, "--json", "--keep-config")))
        self.assertIn("manage_connections", alone.tools)

        self.write_yaml(old)
        self.assertEqual(self.json("--auto", "on", "--yes")["mode"], "auto")
        self.assertEqual(set(self.short_chat().tools), set(alone.tools))
        ours, migrated = hermes_lab.read_yaml(self.path), hermes_lab.read_yaml(twin / "config.yaml")
        migrated.setdefault("plugins", {}).setdefault("enabled", []).append(lean.PLUGIN_NAME)
        self.assertEqual(ours, migrated)

    def test_settings_that_had_no_list_of_plugins_end_byte_for_byte_as_they_were(self):
        settings = write(self.path, "# mine\nmodel:\n  default: gpt-4.1\n").read_bytes()
        self.json("--auto", "on", "--yes")
        self.assertEqual(self.enabled(), [lean.PLUGIN_NAME])
        self.json("--restore", "--purge")
        self.assertEqual(self.path.read_bytes(), settings)

    def test_a_list_of_plugins_that_is_stored_as_text_loses_no_name(self):
        self.write_yaml("""plugins:\n  enabled: '["alpha", "beta"]'\n""")
        before = tree(self.home)
        self.assertIn("plugins.enabled", self.json("--auto", "on", "--yes", code=1)["message"])
        self.assertEqual(tree(self.home), before)

    def test_a_model_provider_on_the_list_is_no_fault_and_a_chat_confirms_a_list_in_any_style(self):
        self.write_yaml("plugins:\n  enabled: [model-providers/custom]\n")
        answer = self.json("--auto", "on", "--yes", "--strict")
        self.assertNotIn("model-providers", json.dumps(answer["notes"] + answer["warnings"]))
        self.assertEqual(self.enabled(), ["model-providers/custom", lean.PLUGIN_NAME])

        self.write_yaml("mine: &on [hermes-lean]\nplugins: {disabled: [],\n  enabled: *on}\n")
        self.assertIs(self.json("--check", "--exit-code", code=3)["unconfirmed"], True)
        self.short_chat()
        self.assertEqual(self.json("--check", "--exit-code")["mode"], "auto")

    def test_safe_mode_is_refused_by_the_value_that_hermes_gives_it(self):
        self.write_yaml("")
        write(self.home / ".env", "CAREFUL=1\nexport HERMES_SAFE_MODE=${UNSET:-}${CAREFUL} # for now\n")
        before = tree(self.home)
        self.assertIn("sets HERMES_SAFE_MODE", self.json("--auto", "on", "--yes", code=1)["message"])
        self.assertEqual(tree(self.home), before)

    def test_an_administrators_list_is_refused_by_the_name_of_its_file(self):
        self.write_yaml("")
        managed = write(self.scratch / "managed/config.yaml", "plugins:\n  enabled: [disk-cleanup]\n")
        self.environ(HERMES_MANAGED_DIR=managed.parent)
        before = tree(self.home)
        self.assertIn(str(managed), self.json("--auto", "on", "--yes", code=1)["message"])
        self.assertEqual((tree(self.home), self.targets()), (before, self.original))

        write(managed, "plugins:\n  enabled: [disk-cleanup, hermes-lean]\n")  # the remedy
        self.json("--auto", "on", "--yes")
        chat = self.wire(keep_config=True, env=f"HERMES_MANAGED_DIR={managed.parent}")
        self.assertEqual(chat.tools["terminal"]["description"], "<terminal>")

    def test_under_nix_the_plugin_is_installed_and_the_user_declares_it(self):
        self.write_yaml("")
        self.wire(keep_config=True)  # Hermes makes none of its folders in a managed home
        write(self.home / ".managed", "")
        settings = self.path.read_bytes()
        self.make_read_only()
        printed = self.cli("--auto", "on", "--yes")
        self.assertTrue((self.plugin / "__init__.py").exists())
        self.assertEqual(self.path.read_bytes(), settings)
        self.assertRegex(printed, r"plugins\.enabled.*hermes-lean|hermes-lean.*plugins\.enabled")
        self.assertNotRegex(printed, "hermes config set|hermes plugins enable")
        self.json("--check", "--exit-code", code=3)

        self.write_yaml("plugins:\n  enabled: [hermes-lean]\n")
        self.short_chat()
        self.json("--check", "--exit-code")
