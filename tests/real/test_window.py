"""The window on a screen, with real clicks and a real Hermes."""

import shutil
import subprocess
import sys

from support import TESTS, need, real

import compact_ui as ui

MY_RULE = "Never run git push without asking me."


class RealClicks(real.RealCase):
    """drive_window.py does the clicking, and waits wherever this test looks at what Hermes sends."""

    def start_the_driver(self):
        need(ui.HAS_TK and all(map(shutil.which, ("xvfb-run", "xdotool", "openbox"))), "Tk, xvfb-run, xdotool, openbox")
        self.environ(PATH="/usr/bin:/bin")  # no `hermes` to be found
        screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24", "sh", "-c", 'openbox >&2 & sleep 1; exec "$@"', "sh"]
        command = [*screen, *real.OFFLINE, sys.executable, TESTS / "support/drive_window.py", self.home, MY_RULE]
        self.driver = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.addCleanup(self.driver.communicate)  # with its input closed, the driver stops at its next wait

    def drive_to(self, stop):
        print(file=self.driver.stdin, flush=True)
        self.assertEqual(self.driver.stdout.readline().strip(), stop, "the driver's traceback is above")

    def test_edit_apply_undo_and_each_switch_on_and_off(self):
        self.start_the_driver()

        self.drive_to("edited")
        edited = self.wire()
        self.assertRegex(edited.prompt, r"- arxiv: \w")

        self.drive_to("undone, and switches on")
        self.assertEqual(self.targets(), self.original, "automatic mode leaves the checkout alone")
        switched = self.wire()
        shipped = switched.tools["terminal"]["description"]
        self.assertLess(len(shipped), 600, shipped)
        self.assertEqual(edited.tools["terminal"]["description"], f"{shipped} {MY_RULE}")
        self.assertNotIn("memory", switched.tools)
        self.assertIn("Before a destructive action, announce it.", switched.prompt)
        self.assertRegex(switched.prompt, r"- airtable: \w")

        self.drive_to("switches off")
        self.assertNotEqual(self.targets(), self.original)
        plain = self.wire()
        self.assertEqual(plain.tools["terminal"]["description"], shipped)
        self.assertEqual(plain.tools.keys(), edited.tools.keys())
        self.assertNotIn("Before a destructive action, announce it.", plain.prompt)
        self.assertNotRegex(plain.prompt, r"- airtable: \w")

        self.drive_to("closed")
        self.assertEqual(self.json("--check", "--exit-code")["skipped"], ["todo"])
