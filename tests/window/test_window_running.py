"""What the window says of the Hermes that really runs: its gateway, its chats, and what they saved."""

import math
import time
from dataclasses import replace
from unittest import mock

from support import BASIC, edit, lean, slow, write
from support.toy_history import History
from support.window import SessionCase, WidgetCase, content

import compact_ui as ui

HERMES_SAID = "Refusing to restart: two jobs are still at work."


def old_gateway(case, ending="restarts", *, supervised=False):
    """A made-up one, which "restarts", "refuses" or "drains". Returns the mock that stands for Hermes's restart."""
    old = lean.Gateway(profile=case.home, pid=1, started=0, state="running", is_supervised=supervised)
    after = {
        "restarts": old._replace(pid=2, started=math.inf),
        "refuses": old,
        "drains": old._replace(state="draining"),
    }
    live = [old]

    def restart(*_):
        live[0] = after[ending]
        return lean._how_it_ended(old, "hermes", lean._last_lines(HERMES_SAID))

    stand_ins = {"_gateway_of": lambda profile: live[0] if profile == case.home else None}
    stand_ins["_restart_gateway"] = mock.Mock(side_effect=restart)
    patch = mock.patch.multiple(lean, **stand_ins)
    patch.start()
    case.addCleanup(patch.stop)
    return stand_ins["_restart_gateway"]


class States(SessionCase):
    def status_icon(self, name):
        return ui.row_status(self.row(name), self.session.snapshot).icon

    @slow
    def test_amber_until_an_old_gateway_has_restarted(self):
        restart = old_gateway(self)
        state = self.after("apply")
        self.assertEqual((state.kind, state.title), ("needs_apply", "Needs a restart"))
        self.assertEqual(self.status_icon("terminal"), "waiting")
        restart.assert_not_called()
        state = self.after("restart")
        self.assertEqual(state.title, "All good")
        self.assertNotIn("once Hermes has restarted", repr(state))
        self.assertRegex(state.notes[0], "The gateway has restarted.*/new")
        self.assertNotIn("has restarted", repr(self.after("apply")), "that news is older than this apply")

    @slow
    def test_after_a_restore_too_and_an_apply_stays_within_reach(self):
        self.after("apply")
        old_gateway(self)
        state = self.after("restore")
        self.assertEqual((state.title, state.offer.attempt), ("Needs a restart", ui.Attempt()))
        self.assertEqual(self.after("restart").title, "Restored")

    def test_a_restart_that_fails_is_red_and_shows_once_what_hermes_said(self):
        old_gateway(self, "refuses")
        self.after("apply")
        state = self.after("restart")
        self.assertEqual((state.kind, state.advice), ("error", ui.SEE_BELOW))
        self.assertEqual(ui.lines(state.failure.cause).count(HERMES_SAID), 1)
        self.assertIn("press Restart again", ui.lines(state.failure.cause))

    def test_nothing_was_changed_is_shown_only_where_the_error_says_it(self):
        refusal, late = lean.LeanError("No.", "Mend it."), lean.LeanError("Applied, but no.", "Mend it.")
        late.nothing_changed = False
        for error, advice in ((refusal, "Nothing was changed."), (late, ui.SEE_BELOW), (KeyError(), ui.SEE_BELOW)):
            with mock.patch.object(lean, "apply", side_effect=error):
                self.assertEqual(self.after("apply").advice, advice)

    def test_a_chat_that_goes_on_with_the_long_text_is_the_first_note_and_no_state(self):
        history = History(self.home)
        chat = history.chat(self.request().prompt, "telegram", days_ago=3)
        self.configure({**BASIC, "tool_descriptions": {"terminal": "Long. " * 99}})
        before = self.after("apply")
        with history.open() as database:
            message = "INSERT INTO messages (session_id, role, timestamp) VALUES (?, 'assistant', ?)"
            database.execute(message, (chat, time.time() + 1))
        state = self.after("recheck")
        self.assertRegex(state.notes[0], "telegram 1.*/new")
        self.assertEqual(state._replace(notes=state.notes[1:]), before)

    def test_with_no_gateway_nothing_is_said_of_one(self):
        states = [self.after(action) for action in ("check", "apply", "restore")]
        self.assertNotIn("gateway", repr([states, self.session.snapshot.log]))

    @slow
    def test_a_chat_that_got_the_long_text_is_not_green(self):
        long = self.request().prompt
        self.after("apply")
        history = History(self.home)
        history.chat(long, "telegram")
        state = self.after("read_rows")
        self.assertEqual((state.kind, state.title), ("needs_apply", "Not reaching the model"))
        self.assertIn("telegram", state.failure.cause)
        self.assertIn("safe mode", state.failure.next_step)
        self.assertEqual(self.status_icon("terminal"), "waiting")
        history.chat(self.request().prompt, "telegram")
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

    @slow
    def test_on_nix_it_says_what_to_declare(self):
        write(self.home / ".managed", "nixos")
        for state in (self.after("apply", ui.Attempt(auto=True)), self.after("recheck")):
            self.assertEqual((state.kind, state.title), ("needs_apply", "One step is left"))
            self.assertIn("settings.plugins.enabled", state.failure.next_step)

    @slow
    def test_a_history_whose_chats_cannot_be_told_apart_is_reported(self):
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


class Savings(SessionCase):
    def shown(self, advice):
        return "\n".join(ui.lines(paragraph.text) for paragraph in ui.advice_notes(advice))

    @slow
    def test_a_history_with_a_gap_is_reported_and_is_not_too_early(self):
        write(self.home / "state.db", "This is no database.")
        self.after("measure")
        summary = ui.usage_summary(replace(self.session.snapshot.usage, too_early=True))
        self.assertRegex(summary, "could not be read whole.*no removal is advised")
        self.assertNotIn("too early", summary)

    def test_a_list_of_names_is_shown_once_in_both_languages_and_in_each_alone(self):
        names = "browser_navigate, browser_click, text_to_speech"
        summary = lean.say("Defer {names}.", names=names)
        for languages in ui.LANGUAGE_CHOICES.values():
            with mock.patch.object(ui, "shown_languages", languages):
                self.assertEqual(self.shown(lean.Advice("defer", summary, "", ())).count(names), 1)

    def test_a_command_too_long_to_read_is_left_to_the_copy_button_and_its_undo_is_not(self):
        for length, is_shown in ((lean.LONGEST_COMMAND, True), (lean.LONGEST_COMMAND + 1, False)):
            command = f"hermes config {'x' * length}"
            shown = self.shown(lean.Advice("skills", "", "", ("poems", "songs"), (command,), ("hermes config unset",)))
            self.assertEqual((command in shown, "Copy the command" not in shown), (is_shown, is_shown))
            self.assertRegex(shown, "(?s)hermes config unset.*poems, songs")


class Widgets(WidgetCase):
    def test_the_big_button_restarts_only_after_a_yes(self):
        restart = old_gateway(self)
        self.press(self.window.button)
        self.assertIn("Restart", self.window.button["text"])
        self.press(self.window.button)
        self.assertIn("interrupts", content(self.window.dialog.note))
        self.assertIn("that terminal's variables", content(self.window.dialog.note))
        self.answer(ui.Dialog.CANCEL)
        restart.assert_not_called()
        self.press(self.window.button)
        self.answer(ui.RESTART)
        restart.assert_called_once()
        self.assertEqual((self.window.state.kind, self.window.button["text"]), ("ok", "套用精簡文字 Apply"))
        self.assertIn("without memories", self.window.left_out.message)
        self.assertTrue(self.window.left_out.label.winfo_ismapped())

    @slow
    def test_a_gateway_that_is_finishing_its_work_is_no_error_and_has_no_restart_to_press(self):
        old_gateway(self, "drains", supervised=True)
        self.press(self.window.button)
        self.press(self.window.button)
        self.assertNotIn("variables", content(self.window.dialog.note))
        self.answer(ui.RESTART)
        self.assertEqual((self.window.state.kind, self.window.state.advice), ("needs_apply", lean.FINISHING))
        self.assertNotIn("Restart", self.window.button["text"])

    def test_savings_wait_to_be_asked_and_then_show_the_history_and_the_advice(self):
        tab, history = self.advanced.savings, History(self.home)
        history.chat(self.request().prompt, days_ago=20)
        self.press(self.window.button)
        history.chat(self.request().prompt)
        write(self.home / "skills/.usage.json", {"poems": {"use_count": 3}})
        self.advanced.notebook.select(1)
        self.settle()
        self.assertIsNone(self.session.snapshot.usage)

        self.press(tab.measure_button)
        self.assertIn("1 of 2 chats", tab.summary.message)
        sent, cached, _ = (figure["text"] for _, figure in tab.history.bars)
        self.assertEqual((sent, cached), ("~2,000 tokens", "~1,400 tokens"))
        tools = self.session.snapshot.usage.remaining["tools"]
        self.assertEqual(tab.remaining.bars[0][1]["text"], f"~{tools} tokens")
        boxes = [tab.chart.coords(each) for each in tab.chart.find_all() if tab.chart.type(each) == "rectangle"]
        days = [round(left * 31 / tab.chart.winfo_width()) for left, top, _, bottom in boxes if bottom > top]
        self.assertEqual(days, [10, 30, 30], "what was sent on both days, and what was saved today")

        self.press(tab.keep_button)
        self.assertIn("poems", content(self.advanced.notice))
        self.assertEqual(lean.load_config([self.data / lean.PRIVATE_FILE])[lean.ALLOWLIST], ["poems"])
        self.assertTrue(tab.keep_button.instate(["disabled"]))

    def test_advice_is_marked_and_copied_and_never_run(self):
        tab, measured = self.advanced.savings, lean.usage(self.options)
        defer = lean.Advice("defer", "Defer.", "A trip.", (), ("set a",), ("unset a",), tokens_saved=1200)
        drop = lean.Advice("skills", "Drop.", "Gone.", (), ("set b", "set c"), ("unset b",), removes_ability=True)
        search = lean.Advice("search", "Search.", "A trip.", (), ("set s",), ("unset s",), tokens_saved=8000)
        measured = replace(measured, usage=replace(measured.usage, advice=(search, defer, drop)))
        with mock.patch.object(lean, "usage", return_value=measured), mock.patch("subprocess.Popen") as start:
            self.press(tab.measure_button)
            self.assertEqual(tab.table.tree.set("defer", "#1"), "-1,200 tokens")
            self.assertIn("開啟工具搜尋", tab.table.tree.item("search", "text"))  # a wide font cuts the English short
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
