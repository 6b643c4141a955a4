"""The plugin that each earlier release wrote from the stack "every key", with its reports and its state."""

import json

from support import slow, tree, write
from support.releases import PLUGIN_FILES, STATE, OldRequests, for_each_release


@for_each_release(globals(), OldRequests, since="2.0", slow_before="2.2")
class Plugin:
    def setUp(self):
        super().setUp()
        self.plugin, self.before = self.home / "plugins/hermes-lean", set(tree(self.home))
        for name in PLUGIN_FILES:
            content = self.release.generated(f"plugin/{name}.txt")
            write(self.plugin / name, content.replace(b'"<root>"', json.dumps(str(self.root)).encode()))
        self.settings()
        self.put("state-with-plugin.json", STATE)

    def settings(self, **settings):
        super().settings(**settings, plugins={"enabled": ["hermes-lean"]})

    @slow
    def test_the_fixture_fits_the_toy(self):
        self.assert_sends_as_then("every key", by_old_code=True)

    def test_an_apply_replaces_it_and_stays_in_automatic_mode(self):
        code = self.plugin / "__init__.py"
        self.assertEqual(self.json("--check", "--exit-code", code=3)["mode"], "auto")
        self.assertEqual(self.json("--yes")["mode"], "auto")
        self.assertEqual(self.targets(), self.original)
        self.assert_sends_as_then("every key")
        self.cli("--check", "--exit-code")
        over_the_old_one = code.read_bytes()
        self.cli("--restore")
        self.cli("--auto", "on", "--yes")
        self.assertEqual(over_the_old_one, code.read_bytes())

    @slow
    def test_a_capture_of_it_sends_what_it_sent(self):
        self.apply_a_capture()
        self.assert_sends_as_then("every key")

    def test_a_purge_removes_it_and_its_name_in_the_settings(self):
        self.cli("--restore", "--purge")
        self.assertEqual(set(tree(self.home)) - {"config.yaml"}, self.before - {"config.yaml"})
        self.assertNotIn(b"hermes-lean", tree(self.home).get("config.yaml", b""))

    @slow
    def test_the_settings_file_is_purged_after_an_apply_only_where_that_release_noted_creating_it(self):
        self.cli("--yes")
        self.cli("--restore", "--purge")
        self.assertEqual((self.home / "config.yaml").exists(), self.release.name == "2.0")
