"""For the tests of automatic mode: a toy with settings, which the plugin can be turned on in."""

from support import PreparedCase, edit, write

SETTINGS = '# my comment\n{"model": {"default": "m"}, "plugins": {"enabled": []}}'


class AutoCase(PreparedCase):
    def setUp(self):
        super().setUp()
        self.config = write(self.home / "config.yaml", SETTINGS)
        self.plugin = self.home / "plugins/hermes-lean"

    def turn(self, way):
        return self.json("--auto", way, "--yes")

    def given_on(self):
        self.given("--auto", "on", "--yes")

    def is_short(self, **where):
        """What an update has added follows the short text."""
        return self.request(**where).tools["terminal"]["description"].startswith("Run it.")

    def update_hermes(self):
        edit(self.root / "tools/registry.py", "between calls.", "between calls. Never run sudo.")
