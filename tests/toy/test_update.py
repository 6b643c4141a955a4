"""--update, with a fake for `hermes update`."""

import json
import os
import subprocess
import sys
import unittest
from unittest import mock

from support import PROJECT, SCRIPT, WINDOWS, ToyCase, lean, run, slow, write
from support.toy_gateway import Gateway

FAKE = """
import json, os, signal, sys, time
seen = {"words": sys.argv[1:], "home": os.environ["HERMES_HOME"], "blocks": "hermes-lean" in open(%r).read()}
json.dump(seen, open(%r, "w"))
print("noise", flush=True)
%s
"""


class Update(ToyCase):
    def install_fake(self, ending):
        seen = self.scratch / "seen.json"
        program = write(self.scratch / "bin/up.py", FAKE % (str(self.root / "model_tools.py"), str(seen), ending))
        script = (
            f'@"{sys.executable}" "{program}" %*' if WINDOWS else f'#!/bin/sh\nexec "{sys.executable}" "{program}" "$@"'
        )
        write(self.scratch / "bin" / ("hermes.bat" if WINDOWS else "hermes"), script).chmod(0o755)
        self.environ(PATH=f"{self.scratch / 'bin'}{os.pathsep}{os.environ['PATH']}")
        return seen

    def update(self, ending="", code=0):
        """Returns what the fake saw, and our JSON."""
        seen = self.install_fake(ending)
        done = run(sys.executable, SCRIPT, *self.where, "--update", "--json")
        self.assertEqual(done.returncode, code, done.stderr)
        self.assertIn("noise", done.stderr)
        return json.loads(seen.read_text()), json.loads(done.stdout)

    def test_hermes_has_nothing_to_stash_and_the_wording_is_back_afterwards(self):
        self.cli("--yes")
        seen, answer = self.update()
        self.assertEqual(seen, {"words": ["update"], "home": str(self.home), "blocks": False})
        self.assertEqual(answer["notes"], [])
        self.cli("--check", "--exit-code")

    @slow
    def test_it_applies_after_a_failed_update_and_exits_1(self):
        answer = self.update("sys.exit(5)", code=1)[1]
        self.assertEqual(answer["state"], "error")
        self.assertIn("exit code 5", answer["message"])
        self.cli("--check", "--exit-code")

    @slow
    @unittest.skipIf(WINDOWS, "sends a signal")
    def test_it_applies_after_an_interrupted_update(self):
        self.cli("--yes")
        self.update("time.sleep(0.5); os.kill(os.getppid(), signal.SIGINT); time.sleep(0.5)", code=130)
        self.cli("--check", "--exit-code")

    @slow
    @unittest.skipIf(WINDOWS, "sends a signal")
    def test_after_a_hangup_the_update_runs_to_its_end_and_the_wording_is_put_in(self):
        done = self.scratch / "done"
        self.install_fake(f"os.kill(os.getppid(), signal.SIGHUP); time.sleep(1.5); open({str(done)!r}, 'w')")
        reader, gone = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, gone)
        code = "import sys, apply_compact as lean; lean.LOCK_WAIT_SECONDS = 0.1; sys.exit(lean.main())"
        command = [sys.executable, "-c", code, *self.where, "--update"]
        self.assertEqual(subprocess.call(command, cwd=PROJECT, stdout=subprocess.DEVNULL, stderr=gone), 130)
        self.assertTrue(done.exists())
        self.cli("--check", "--exit-code")

    @slow
    def test_a_data_folder_that_cannot_be_written_stops_it_before_the_wording_is_out(self):
        self.cli("--yes")
        self.install_fake("")
        with mock.patch.object(lean, "_is_writable", lambda path: path != self.data):
            self.assertIn("HERMES_LEAN_HOME", self.refused("--update"))
        self.assertFalse((self.scratch / "seen.json").exists())

    @slow
    def test_a_failed_apply_exits_1(self):
        self.configure({"tool_descriptions": {"todo": "x"}})
        self.assertIn("could not be applied", self.update(code=1)[1]["message"])
        self.assertEqual(self.targets(), self.original)

    @slow
    def test_the_old_wording_goes_back_if_the_apply_fails(self):
        self.cli("--yes")
        patched = self.targets()
        self.configure({"tool_descriptions": {"todo": "x"}})
        self.update(code=1)
        self.assertEqual(self.targets(), patched)

    @slow
    def test_a_running_gateway_is_to_be_restarted(self):
        Gateway(self, write(self.home / "profiles/bot/.env", "").parent, conditions=["service"])
        answer = self.update()[1]
        self.assertEqual(answer["gateways"], ["bot"])
        self.assertIn("--restart", answer["message"])

    @slow
    def test_it_is_given_hermes_home(self):
        self.environ(HERMES_HOME=write(self.scratch / "elsewhere/config.yaml", {}).parent)
        self.assertEqual(self.update()[0]["home"], str(self.scratch / "elsewhere"))
