"""The window's logic, with no display."""

import os
import sys
import threading
import unittest
from unittest import mock

from support import PROJECT, WINDOWS, ToyCase, edit, lean, run, write

import compact_ui as ui


class Flow(ToyCase):
    def setUp(self):
        super().setUp()
        self.session = ui.Session(lean.Options(self.user, self.options.python))

    def after(self, action, *arguments, **more):
        getattr(self.session, action)(*arguments, **more)
        return ui.banner(self.session.wait(), None)

    def test_red_amber_green_amber(self):
        state = self.after("check")
        self.assertEqual((state.kind, state.can_apply), ("not_found", False))
        self.assertEqual(self.after("choose_folder", f' "{self.home}" ').kind, "needs_apply")
        self.assertEqual(self.after("apply").kind, "ok")
        self.assertIn("% less", ui.saving_title(self.session.snapshot.result.saving))
        self.assertEqual(self.after("restore").kind, "needs_apply")
        self.assertEqual(self.targets(), self.original)

    def test_missing_names_fail_then_can_be_skipped(self):
        self.session.choose_folder(str(self.home))
        self.configure({"tool_descriptions": {"todo": "x"}})
        state = self.after("apply")
        self.assertEqual((state.kind, state.can_skip), ("error", True))
        self.assertIn("todo_list", state.cause)
        self.assertIn("Nothing was changed", state.advice)
        self.assertIn("1 skipped", self.after("apply", skip_missing=True).advice)

    def test_drift_shows_first_and_accept_clears_it(self):
        self.session.choose_folder(str(self.home))
        self.after("apply")
        edit(self.root / "tools/registry.py", "waits for it.", "waits. Be careful.")
        self.assertIn("1 warning", self.after("apply").advice)
        first = ui.review_order(self.session.snapshot.overrides)[0]
        self.assertIn("+ Be careful.", ui.review_notes(first))
        self.assertNotIn("warning", self.after("accept", first.name).advice)

    def test_the_folder_and_the_files_are_remembered(self):
        kept, dropped = write(self.user / "a.json", {}), write(self.user / "b.json", {})
        self.session.choose_folder(str(self.home))
        for file in (kept, dropped, kept):
            self.session.add_config(file)
        self.after("remove_config", dropped)
        self.assertEqual(ui.start_options([]), lean.Options(self.home, add_configs=(kept,)))

    def test_window_format_1_opens(self):
        record = {"hermes_root": str(self.home), "add_configs": ["a.json"]}
        write(self.data / lean.WINDOW_FILE, {"version": 1, "records": {"window": record}})
        self.assertEqual(ui.start_options([]), lean.Options(self.home, add_configs=(lean.Path("a.json"),)))

    def test_work_is_off_the_calling_thread_and_a_bug_is_shown(self):
        threads = []
        with mock.patch.object(lean, "apply", lambda *_: threads.append(threading.current_thread()) or 1 / 0):
            self.assertIn("ZeroDivisionError", self.after("apply").cause)
        self.assertNotEqual(threads, [threading.current_thread()])

    def test_skill_search(self):
        self.after("choose_folder", str(self.home))
        self.assertEqual([each.name for each in ui.matching_skills(self.session.snapshot.skills, " PO")], ["poems"])


class Start(unittest.TestCase):
    def test_advanced_never_covers_the_main_window(self):
        for screen in (1024, 1366, 1920):
            for x in range(0, screen - 410, 50):
                main, left, width = ui.place_beside(x, 410, 720, screen, 12)
                self.assertTrue(left >= main + 410 or left + width <= main)
                self.assertTrue(min(main, left) >= 0 and max(main + 410, left + width) <= screen)

    def test_one_sentence_without_tk_or_a_display(self):
        starts = ["import sys; sys.modules['tkinter'] = None"] + ["pass"] * (not WINDOWS and sys.platform != "darwin")
        for start in starts:
            code = f"{start}; import compact_ui; raise SystemExit(compact_ui.main([]))"
            done = run(sys.executable, "-c", code, cwd=PROJECT, env={**os.environ, "DISPLAY": ""})
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, r"\A[^\n]*apply_compact\.py[^\n]*\n\Z")
