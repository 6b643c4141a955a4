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


def old_gateway(case, ending="restarts", owner="service"):
    """A made-up one, which "restarts", "refuses" or "drains". Returns the mock that stands for Hermes's restart."""
    old = lean.Gateway(case.home, pid=1, started=0, state="running", flags=[], is_working=False, has_messaging=False)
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
    stand_ins.update(_restart_gateway=mock.Mock(side_effect=restart), _ask_for_owner=lambda *_: owner)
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
        self.assertEqual((state.kind, state.advice, state.button), ("error", ui.SEE_BELOW, ui.RESTART))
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
    def shown(self, paragraphs):
        return "\n".join(ui.lines(paragraph.text) for paragraph in paragraphs)

    def test_what_was_not_called_is_stated_unless_the_history_has_a_gap(self):
        counts = dict.fromkeys(("chats", "short_chats", "requests", "input_tokens", "tokens_saved"), 0)
        unused = {"unused_tools": ("ant", "bee"), "unused_servers": (), "unused_skills": ("poems",)}
        costs = {"tool ant": 30, "tool bee": 12, "skill poems": 5}
        usage = lean.Usage(30, **counts, **unused, too_early=False, platforms=(), daily=(), costs=costs, remaining={})
        advice = [lean.Advice("defer", "Defer.", "A trip."), lean.Advice("search", "Search.", "A trip.", (), 800)]
        shown = self.shown(ui.usage_facts(usage, advice))
        self.assertRegex(
            shown, "(?s)Search. A trip.*-800 tokens.*called: 2, for 42 .*ant, bee.*loaded: 1, for 5 .*poems"
        )
        self.assertNotRegex(shown, "Defer|MCP")
        shown = self.shown(ui.usage_facts(replace(usage, incomplete=("A gap.",), too_early=True), []))
        self.assertTrue(shown.endswith("A gap. So nothing is listed as not called."), shown)

    def test_each_kind_of_fit_has_a_button(self):
        self.assertEqual(list(ui.FIT_BUTTONS), list(lean.FIT_KEYS))

    def test_a_list_of_names_is_shown_once_in_both_languages_and_in_each_alone(self):
        names = "browser_navigate, browser_click, text_to_speech"
        question = ui.fit_question(lean.Advice("defer", lean.say("Defer {names}.", names=names), ""), print)
        for languages in ui.LANGUAGE_CHOICES.values():
            with mock.patch.object(ui, "shown_languages", languages):
                self.assertEqual(ui.lines(question.paragraphs[0]).count(names), 1)

    @slow
    def test_one_change_is_made_or_undone_and_the_others_stay(self):
        self.after("fit", lean.Advice("descriptions", "", "", ("poems",)))
        self.after("fit", lean.Advice("skills", "", "", ("songs",)))
        self.assertEqual(self.session.snapshot.fitted, ("skills", "descriptions"))
        self.assertEqual(self.after("undo_fit", "descriptions").kind, "ok")
        self.assertEqual(self.session.snapshot.fitted, ("skills",))
        self.assertIsNone(self.session.snapshot.usage, "nothing is measured unasked")


class Widgets(WidgetCase):
    def test_the_big_button_restarts_only_after_a_yes(self):
        restart = old_gateway(self)
        self.press(self.window.button)
        self.assertIn("Restart", self.window.button["text"])
        self.press(self.window.button)
        self.assertRegex(content(self.window.dialog.note), "(?s)default.*may interrupt")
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
        old_gateway(self, "drains")
        self.press(self.window.button)
        self.press(self.window.button)
        self.answer(ui.RESTART)
        self.assertEqual((self.window.state.kind, self.window.state.advice), ("needs_apply", lean.FINISHING))
        self.assertNotIn("Restart", self.window.button["text"])

    @slow
    def test_with_a_gateway_that_was_started_by_hand_the_big_button_only_checks(self):
        restart = old_gateway(self, owner="user")
        self.advanced.close()
        self.press(self.window.button)
        self.assertIn("in its own terminal", self.window.advice.message)
        with mock.patch("subprocess.Popen") as start, mock.patch.object(lean, "_gateway_of", return_value=None):
            self.press(self.window.button)
        self.assertEqual((self.window.state.kind, restart.called, start.called), ("ok", False, False))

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

        button = tab.fit_buttons["descriptions"]
        self.press(button)
        self.assertRegex(content(self.window.dialog.note), r"(?s)poems.*\+\d+ tokens.*A longer request")
        self.assertFalse((self.data / lean.FIT_FILE).exists())
        self.answer(ui.SAVE_AND_APPLY)
        self.assertIn("Writes verse.", self.request().prompt)
        self.assertTrue(button.instate(["disabled"]) and tab.undo_buttons["descriptions"].winfo_ismapped())
        self.press(tab.undo_all_button)
        self.assertFalse((self.data / lean.FIT_FILE).exists())
        self.assertTrue(button.instate(["!disabled"]), "the advice is back")

    def test_each_switch_shows_what_it_saves_or_costs_here(self):
        tab = self.advanced.switches
        self.press(tab.read_button)
        self.assertRegex(tab.boxes["memory_read_only"]["text"], r" -\d+ tokens$")
        for style in ("own", "hints", "all"):
            self.assertRegex(tab.radios[style]["text"], r" \+\d+ tokens$")
