"""Installs by pip, of hermes-lean and of Hermes. They need a package index, and so HERMES_LEAN_TEST_ALL."""

import json
import os
import sys
import unittest

import hermes_lab
from support import PROJECT, git, lean, real, run, write

with_an_index = unittest.skipUnless(os.environ.get("HERMES_LEAN_TEST_ALL"), "needs a package index")


@with_an_index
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
        self.assertAlmostEqual(answer["saving"]["percent"], 55, delta=2)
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


@with_an_index
class HermesInstalledWithoutE(real.RealCase):
    release = "0.19.0"  # the last with its own packaging

    def test_the_checkout_is_refused_for_the_copy_that_runs(self):
        self.home = self.scratch / "other"
        self.root = self.home / "hermes-agent"
        git(self.scratch, "clone", "-q", self.install / "hermes-agent", self.root)
        uv, venv = hermes_lab.toolbox() / "uv", self.root / "venv"
        for words in (
            ("venv", "--python", sys.executable, venv),
            ("pip", "install", "--no-deps", "--python", venv / "bin/python", self.root),
        ):
            done = run(uv, *words, env=real.LAB_ENVIRONMENT)
            self.assertEqual(done.returncode, 0, done.stderr)
        runs = self.in_hermes("import hermes_cli, json; print(json.dumps(hermes_cli.__path__[0]))")
        error = self.json("--yes", code=1)["error"]
        self.assertIn("does not run the code", error["problem"])
        self.assertIn(f"Choose {os.path.dirname(runs)} ", error["remedy"])
        self.assertEqual(self.targets(), self.original)
