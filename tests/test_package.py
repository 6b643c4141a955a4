"""hermes-lean installed outside the checkout. This needs a package index, so it runs only with HERMES_LEAN_TEST_ALL."""

import json
import os
import sys
import unittest

import real
from support import PROJECT, lean, run, write


@unittest.skipUnless(os.environ.get("HERMES_LEAN_TEST_ALL"), "needs a package index")
class Installed(real.RealCase):
    def must(self, *command, **options):
        done = run(*command, cwd=self.user, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def pip(self, *words):
        self.must(self.scratch / "env/bin/pip", *words, env=real.LAB_ENVIRONMENT)

    def setUp(self):
        super().setUp()
        self.must(sys.executable, "-m", "venv", self.scratch / "env")
        self.environ(HERMES_LEAN_HOME="", HERMES_HOME=self.home)
        write(self.home / "config.yaml", {"model": "gpt-4.1"})  # the model that the published saving is for

    def assert_applies(self):
        commands = self.scratch / "env/bin"
        answer = json.loads(self.must(*real.OFFLINE, commands / "hermes-lean", "--yes", "--json"))
        self.assertGreater(answer["saving"]["percent"], 60)
        self.assertTrue(answer["config_files"][0].startswith(str(self.scratch / "env")))
        self.assertTrue((self.home / "hermes-lean" / lean.STATE_FILE).is_file())
        self.assertIn("one-button", self.must(commands / "hermes-lean-ui", "--help"))
        blocks = self.targets()
        self.environ(HERMES_LEAN_HOME=self.data)
        self.json("--yes")
        self.assertEqual(self.targets(), blocks, "the clone writes the same bytes")

    def test_from_a_wheel(self):
        self.pip("wheel", "--no-deps", "-w", self.scratch, PROJECT)
        self.pip("install", "--no-index", next(self.scratch.glob("*.whl")))
        self.assert_applies()

    def test_from_a_git_url(self):
        self.pip("install", f"git+{PROJECT.as_uri()}")
        self.assert_applies()
