"""What the window's tests share: a session with no display, and the widgets on one."""

import json
import threading
import time
import unittest
from unittest import mock

from support import ToyCase, edit, lean, need, write

import compact_ui as ui


def wait(session):
    """Do as the window's polling does, until no job is left. Returns the snapshot."""
    while session.busy:
        time.sleep(0.002)
        for sequel in session.collect():
            sequel()
    return session.snapshot


def content(note):
    return note.text.get("1.0", "end-1c")


def stored(case, name=lean.PRIVATE_FILE):
    return json.loads((case.data / name).read_bytes())


class SessionCase(ToyCase):
    def setUp(self):
        super().setUp()
        self.session = ui.Session(self.options)
        self.addCleanup(wait, self.session)
        self.private = self.data / lean.PRIVATE_FILE

    def after(self, action, *arguments, **more):
        getattr(self.session, action)(*arguments, **more)
        return ui.banner(wait(self.session))

    def row(self, name):
        return next(row for row in self.session.snapshot.rows if row.name == name)

    def update_hermes(self):
        edit(self.root / "tools/registry.py", "waits for it.", "waits. Be careful.")

    def hold_the_worker(self):
        """Jobs queue up behind a slow restore until the returned event is set."""
        release = threading.Event()
        patch = mock.patch.object(lean, "restore", lambda *_: release.wait(60))
        patch.start()
        self.addCleanup(patch.stop)
        self.addCleanup(release.set)
        self.session.restore()
        return release


@unittest.skipUnless(ui.HAS_TK, "needs Tk")
class WidgetCase(ToyCase):
    """The widgets, worked from inside. This runs on every system."""

    def setUp(self):
        super().setUp()
        try:
            self.tk = ui.open_root()
        except ui.tk.TclError:
            need(False, "a display")
        write(self.home / "profiles/ops/.env", "")
        self.errors = []
        self.tk.report_callback_exception = lambda *error: self.errors.append(error)
        self.window = ui.MainWindow(self.tk, ui.Session(self.options))
        self.session, self.advanced = self.window.session, self.window.advanced
        self.wording = self.advanced.wording
        self.addCleanup(self.close)
        self.settle()
        self.press(self.window.link)

    def close(self):
        self.window.editor.discard()
        self.session.drop_reply()
        self.window.close()
        self.tk.mainloop()
        self.assertEqual(self.errors, [])

    def settle(self):
        """Until the window has been idle for several polls, in any of which it could have started a job."""
        give_up, idle_since = time.monotonic() + 120, time.monotonic()
        while time.monotonic() < idle_since + 0.25:
            self.assertLess(time.monotonic(), give_up, "the window never comes to rest")
            self.tk.update()
            time.sleep(0.005)
            if self.session.busy:
                idle_since = time.monotonic()

    def press(self, button):
        self.assertFalse(button.instate(["disabled"]), button["text"])
        button.invoke()
        self.settle()

    def answer(self, label):
        self.settle()
        self.press(self.window.dialog.buttons[label])

    def open_row(self, key):
        self.wording.table.tree.selection_set([key])
        self.settle()

    def type_into_terminal(self, text):
        self.press(self.wording.read_button)
        self.open_row("tool terminal")
        self.wording.box.insert("end", text)
        self.settle()

    def box(self):
        return self.wording.box.get("1.0", "end-1c")
