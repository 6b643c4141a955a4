"""What the window says of the Hermes that really runs: its gateway, its chats, and what they saved."""

import contextlib
import os
import sqlite3
import time
from dataclasses import replace
from unittest import mock

from support import edit, lean, slow, write
from window_support import SessionCase, WidgetCase, content

import compact_ui as ui

DAY = 86_400


def record_chat(home, prompt, platform="cli", days_ago=0):
    with contextlib.closing(sqlite3.connect(home / "state.db")) as database, database:
        columns = "id, parent_session_id, source, started_at, system_prompt, api_call_count, input_tokens"
        database.execute(f"CREATE TABLE IF NOT EXISTS sessions ({columns})")
        database.execute("CREATE TABLE IF NOT EXISTS messages (session_id, tool_name, tool_calls)")
        row = [os.urandom(4).hex(), platform, time.time() - days_ago * DAY, prompt]
        database.execute("INSERT INTO sessions VALUES (?, NULL, ?, ?, ?, 2, 500)", row)


def old_gateway(case, restarts=True):
    """This process poses as one. Returns a mock of Hermes's restart, so that nothing is really stopped."""
    note = write(case.home / "gateway.pid", {"pid": os.getpid()})

    def restart(*_):
        if restarts:
            note.unlink()
        return restarts

    patch = mock.patch.object(lean, "_restart_gateway", side_effect=restart)
    case.addCleanup(patch.stop)
    return patch.start()


class States(SessionCase):
    def status_icon(self, name):
        return ui.row_status(self.row(name), self.session.snapshot).icon

    def test_amber_until_an_old_gateway_has_restarted(self):
        restart = old_gateway(self)
        state = self.after("apply")
        self.assertEqual((state.kind, state.title), ("needs_apply", "Needs a restart"))
        self.assertEqual(self.status_icon("terminal"), "waiting")
        restart.assert_not_called()
        self.assertEqual(self.after("restart").title, "All good")

    def test_after_a_restore_too_and_an_apply_stays_within_reach(self):
        self.after("apply")
        old_gateway(self)
        state = self.after("restore")
        self.assertEqual((state.title, state.offer.attempt), ("Needs a restart", ui.Attempt()))
        self.assertEqual(self.after("restart").title, "Restored")

    def test_a_restart_that_fails_is_red_and_names_the_command(self):
        old_gateway(self, restarts=False)
        self.after("apply")
        state = self.after("restart")
        self.assertEqual((state.kind, state.advice), ("error", ui.SEE_BELOW))
        self.assertIn("gateway restart", state.failure.cause)

    def test_with_no_gateway_nothing_is_said_of_one(self):
        states = [self.after(action) for action in ("check", "apply", "restore")]
        self.assertNotIn("gateway", repr([states, self.session.snapshot.log]))

    @slow
    def test_a_chat_that_got_the_long_text_is_not_green(self):
        long = self.request().prompt
        self.after("apply")
        record_chat(self.home, long, "telegram")
        state = self.after("read_rows")
        self.assertEqual((state.kind, state.title), ("needs_apply", "Not reaching the model"))
        self.assertIn("telegram", state.failure.cause)
        self.assertIn("safe mode", state.failure.next_step)
        self.assertEqual(self.status_icon("terminal"), "waiting")
        record_chat(self.home, self.request().prompt, "telegram")
        self.assertEqual(self.after("recheck").title, "All good")

    @slow
    def test_automatic_mode_is_unconfirmed_after_an_update_and_then_has_that_chat_s_figure(self):
        self.after("apply", ui.Attempt(auto=True))
        before = self.session.snapshot.result.saving.before.tokens
        edit(self.root / "tools/registry.py", "waits for it.", "waits for it." + " Be careful." * 100)
        self.assertEqual(self.after("recheck").title, "On, not yet confirmed")
        self.request()
        self.assertEqual(self.after("recheck").kind, "ok")
        self.assertGreater(self.session.snapshot.result.saving.before.tokens, before + 200)

    def test_on_nix_it_says_what_to_declare(self):
        write(self.home / ".managed", "nixos")
        for state in (self.after("apply", ui.Attempt(auto=True)), self.after("recheck")):
            self.assertEqual((state.kind, state.title), ("needs_apply", "One step is left"))
            self.assertIn("settings.plugins.enabled", state.failure.next_step)

    def test_a_history_whose_chats_cannot_be_told_apart_says_so(self):
        self.configure({"tool_descriptions": {"terminal": "Run it."}, "skill_index_descriptions": "all"})
        self.after("measure")
        self.assertIn("no chat can be told as short", str(ui.status_line(self.session.snapshot, None)))

    @slow
    def test_the_figures_of_one_profile_or_folder_are_not_shown_for_another(self):
        write(self.home / "profiles/ops/.env", "")
        for choice in (("choose_profile", "ops"), ("choose_folder", str(self.root))):
            self.after("measure")
            self.after("read_rows")
            self.assertTrue(self.session.snapshot.usage and self.session.snapshot.switch_tokens)
            self.after(*choice)
            self.assertEqual((self.session.snapshot.usage, self.session.snapshot.switch_tokens), (None, {}))


class Widgets(WidgetCase):
    def test_the_big_button_restarts_only_after_a_yes(self):
        restart = old_gateway(self)
        self.press(self.window.button)
        self.assertIn("Restart", self.window.button["text"])
        self.press(self.window.button)
        self.assertIn("interrupts", content(self.window.dialog.note))
        self.answer(ui.Dialog.CANCEL)
        restart.assert_not_called()
        self.press(self.window.button)
        self.answer(ui.RESTART)
        restart.assert_called_once()
        self.assertEqual((self.window.state.kind, self.window.button["text"]), ("ok", "套用精簡文字 Apply"))
        self.assertIn("without memories", self.window.left_out.message)
        self.assertTrue(self.window.left_out.label.winfo_ismapped())

    def test_savings_wait_to_be_asked_and_then_show_the_history_and_the_advice(self):
        tab = self.advanced.savings
        record_chat(self.home, self.request().prompt, days_ago=20)
        self.press(self.window.button)
        record_chat(self.home, self.request().prompt)
        write(self.home / "skills/.usage.json", {"poems": {"use_count": 3}})
        self.advanced.notebook.select(1)
        self.settle()
        self.assertIsNone(self.session.snapshot.usage)

        self.press(tab.measure_button)
        self.assertIn("1 of 2 chats", tab.summary.message)
        self.assertEqual(tab.history.bars[0][1]["text"], "~1,000 tokens")
        tools = self.session.snapshot.usage.remaining["tools"]
        self.assertEqual(tab.remaining.bars[0][1]["text"], f"~{tools} tokens")
        boxes = [tab.chart.coords(each) for each in tab.chart.find_all() if tab.chart.type(each) == "rectangle"]
        days = [round(left * 31 / tab.chart.winfo_width()) for left, top, _, bottom in boxes if bottom > top]
        self.assertEqual(days, [10, 30, 30], "what was sent on both days, and what was saved today")

        self.press(tab.keep_button)
        self.assertIn("poems", content(self.advanced.notice))
        self.assertEqual(lean.load_config([self.data / lean.PRIVATE_FILE])[lean.ALLOWLIST], ["poems"])
        self.assertTrue(tab.keep_button.instate(["disabled"]))

    def test_advice_is_marked_and_copied_but_never_run(self):
        tab, measured = self.advanced.savings, lean.usage(self.options)
        defer = lean.Advice("defer", "Defer.", "A trip.", (), ("set a",), ("unset a",), tokens_saved=1200)
        drop = lean.Advice("skills", "Drop.", "Gone.", (), ("set b", "set c"), ("unset b",), removes_ability=True)
        measured = replace(measured, usage=replace(measured.usage, advice=(defer, drop)))
        with mock.patch.object(lean, "usage", return_value=measured), mock.patch("subprocess.Popen") as start:
            self.press(tab.measure_button)
            self.assertEqual(tab.table.tree.set("defer", "#1"), "-1,200")
            self.assertNotIn("Removes an ability", content(tab.detail))
            tab.table.choose("skills")
            self.settle()
            self.assertRegex(content(tab.detail), "(?s)Removes an ability.*Gone.*set b\nset c.*unset b")
            self.press(tab.copy_button)
        self.assertEqual(self.tk.clipboard_get(), "set b\nset c")
        start.assert_not_called()

    def test_each_switch_shows_what_it_saves_or_costs_here(self):
        tab = self.advanced.switches
        self.press(tab.read_button)
        self.assertRegex(tab.boxes["memory_read_only"]["text"], r" -\d+ tokens$")
        self.assertRegex(tab.radios["all"]["text"], r" \+\d+ tokens$")
