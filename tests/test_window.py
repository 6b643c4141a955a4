"""The window on a screen."""

import shutil
import sys
import time
import unittest

import real
from support import TESTS, ToyCase, need, run

import compact_ui as ui


class RealClicks(real.RealCase):
    def test_from_not_found_to_closing_in_the_middle_of_an_apply(self):
        need(ui.HAS_TK and all(map(shutil.which, ("xvfb-run", "xdotool", "openbox"))), "Tk, xvfb-run, xdotool, openbox")
        self.environ(PATH="/usr/bin:/bin")  # no `hermes` to be found
        screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24", "sh", "-c", 'openbox >&2 & sleep 1; exec "$@"', "sh"]
        done = run(*screen, *real.OFFLINE, sys.executable, TESTS / "drive_window.py", self.home)
        self.assertEqual((done.returncode, done.stdout), (0, "closed\n"), done.stderr)
        self.assertEqual(self.json("--check", "--exit-code")["skipped"], ["todo"])
        self.assertLess(len(self.wire().tools["terminal"]["description"]), 500)


@unittest.skipUnless(ui.HAS_TK, "needs Tk")
class Widgets(ToyCase):
    def test_every_tab_fills_and_the_button_applies(self):
        try:
            root = ui.open_root()
        except ui.tk.TclError:
            need(False, "a display")
        errors = []
        root.report_callback_exception = lambda *error: errors.append(error)
        window = ui.MainWindow(root, ui.Session(self.options))

        def settle(kind):
            window.session.wait()
            for _ in range(1000):
                root.update()
                if window.state.kind == kind:
                    return
                time.sleep(0.01)
            self.fail(window.state)

        settle("needs_apply")
        window.link.invoke()
        window.button.invoke()
        settle("ok")
        tabs = window.advanced
        self.assertEqual([len(tab.table.get_children()) for tab in (tabs.files, tabs.skills, tabs.review)], [1, 3, 4])
        self.assertEqual(tabs.review.ours.get("1.0", "end-1c"), "Run it.")
        self.assertIn("Applied and verified", tabs.log.text.get("1.0", "end"))
        window.close()
        root.mainloop()
        self.assertEqual(errors, [])
