"""The launchers, with hermes-lean and Hermes both under an awkward folder name."""

import json
import os
import shutil
import subprocess
import sys
import time
import unittest
from pathlib import Path
from unittest import mock

from support import ODD_NAME, PROJECT, WINDOWS, ToyCase, lean, run, slow, write

SUFFIX = ".bat" if WINDOWS else ".sh"
FAKE_WINDOW = """
import json, os, sys
with open(__file__ + '.part', 'w') as file:
    json.dump([sys.executable, sys.argv[1:]], file)
os.replace(__file__ + '.part', __file__ + '.json')
"""


class Launchers(ToyCase):
    home_name = f"{ODD_NAME}/home"

    def setUp(self):
        super().setUp()
        self.copy = self.scratch / ODD_NAME / "hermes-lean"
        for name in ("apply_compact.py", f"apply_compact{SUFFIX}", f"compact_ui{SUFFIX}"):
            write(self.copy / name, (PROJECT / name).read_bytes())  # so with no run bit
        self.shell = os.environ["COMSPEC"] if WINDOWS else shutil.which("bash")
        self.environ(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def launch(self, name, *arguments):
        words = [str(word) for word in (self.copy / f"{name}{SUFFIX}", *arguments)]
        if not WINDOWS:
            return run(self.shell, *words, cwd=self.user)
        line = " ".join(word if word.startswith("--") else f'"{word}"' for word in words)
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "errors": "replace"}
        return subprocess.run(f'"{self.shell}" /s /c "{line}"', cwd=self.user, check=False, timeout=300, **options)

    @slow
    def test_arguments_and_exit_codes_pass_through_a_full_apply_and_restore(self):
        for words, code in (
            (["--check", "--exit-code"], 3),
            (["--yes"], 0),
            (["--check", "--exit-code"], 0),
            (["--no"], 2),
        ):
            done = self.launch("apply_compact", *self.where, *words)
            self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it.")
        self.assertEqual(self.launch("apply_compact", *self.where, "--restore").returncode, 0)
        self.assertEqual(self.targets(), self.original)

    @slow
    def test_the_data_folder_is_the_scripts(self):
        self.environ(HERMES_LEAN_HOME="")
        own = write(self.copy / "overrides" / "compact-overrides.json", {})
        answer = json.loads(self.launch("apply_compact", *self.where, "--yes", "--json").stdout)
        self.assertEqual(answer["config_files"], [str(own)])
        self.assertTrue((self.copy / lean.STATE_FILE).is_file())

    def test_without_python_they_say_what_to_do(self):
        self.environ(PATH=self.user, APPDATA=self.user)
        for name in ("apply_compact", "compact_ui"):
            done = self.launch(name, "--help")
            if done.returncode == 0:
                self.skipTest("this system finds a Python without PATH")
            self.assertIn("Python 3.9 or later", done.stderr)

    def test_the_window_starts_with_no_console(self):
        if run(sys.executable, "-c", "import tkinter").returncode:
            self.skipTest("needs Tk")
        started = Path(f"{write(self.copy / 'compact_ui.py', FAKE_WINDOW)}.json")
        self.assertEqual(self.launch("compact_ui", "--hermes-root", self.home).returncode, 0)
        for _ in range(600):
            time.sleep(0 if started.exists() else 0.1)
        python, arguments = json.loads(started.read_bytes())
        self.assertEqual((Path(python).stem == "pythonw", arguments), (WINDOWS, ["--hermes-root", str(self.home)]))

    @unittest.skipUnless(WINDOWS, "only Windows has these")
    def test_a_double_click_pauses_and_the_verifier_gets_no_console(self):
        self.assertIn("any key", self.launch("apply_compact").stdout.lower().replace("return key", "any key"))
        with mock.patch("subprocess.Popen", wraps=subprocess.Popen) as start:
            self.apply()
        self.assertEqual(start.call_args.kwargs["creationflags"], subprocess.CREATE_NO_WINDOW)
