"""The window's logic, with no display."""

import os
import re
import shutil
import sys
import threading
import typing
import unittest
from dataclasses import replace
from unittest import mock

from support import PROJECT, WINDOWS, edit, lean, run, slow, write
from support.window import SessionCase, stored, wait

import compact_ui as ui

CHINESE = "[\u4e00-\u9fff]"


def banner_of(**fields):
    return ui.banner(ui.Snapshot(lean.Options(), lean.Result("check", "ok", "The reason.", "", **fields)))


class Standings(unittest.TestCase):
    def test_each_cause_is_amber_and_has_words(self):
        for cause in filter(None, typing.get_args(lean.Cause)):
            state = banner_of(cause=cause, next_step="Do this." * (cause == "not_sent"))
            self.assertEqual((state.kind, state.button), ("needs_apply", ui.APPLY))
            self.assertRegex(ui.lines(state.title), CHINESE)

    def test_a_restart_is_offered_only_where_hermes_can_do_it(self):
        old_gateway = {"restart_needed": True, "next_step": "Do this."}
        states = [banner_of(**old_gateway, **more) for more in ({"can_restart": True}, {}, {"finishing": True})]
        self.assertEqual([state.button for state in states], [ui.RESTART, ui.CHECK_AGAIN, ui.CHECK_AGAIN])
        self.assertEqual({(state.kind, state.advice) for state in states}, {("needs_apply", "Do this.")})

    def test_after_an_update_automatic_mode_is_offered_unless_it_is_on(self):
        offer = banner_of(cause="hermes_changed").offer
        self.assertEqual((offer.attempt, offer.asks), (ui.Attempt(auto=True), True))
        self.assertIsNone(banner_of(cause="hermes_changed", mode="auto").offer)
        self.assertIsNone(banner_of(cause="config_changed").offer)

    def test_notes_are_shown(self):
        self.assertEqual(banner_of(notes=("Worth knowing.",)).notes, ("Worth knowing.",))


class States(SessionCase):
    def test_each_state_has_its_own_words(self):
        state = self.after("choose_folder", str(self.user))
        self.assertEqual(state.kind, "not_found")
        state = self.after("choose_folder", f' "{self.home}" ')
        self.assertEqual((state.kind, state.title), ("needs_apply", "Not applied yet"))
        self.assertEqual(self.after("apply").kind, "ok")
        self.assertIn("% less", ui.saving_title(self.session.snapshot.result.saving))
        self.assertIn("a setting changed", self.after("keep_description", "poems", True).advice)
        state = self.after("restore")
        self.assertEqual((state.kind, state.title), ("needs_apply", "Restored"))
        self.assertEqual(self.targets(), self.original)

    @slow
    def test_a_recheck_notices_an_update_without_looking_busy(self):
        self.after("apply")
        self.update_hermes()
        self.session.recheck()
        self.assertIsNone(self.session.step)
        snapshot = wait(self.session)
        self.assertEqual(ui.banner(snapshot).title, "Needs re-apply")
        self.assertNotIn("Applied", str(ui.status_line(snapshot, None)))

    def test_a_recheck_that_finds_nothing_new_changes_nothing(self):
        for config in ("{}", "{broken"):
            self.configure(config)
            self.after("check")
            before = self.session.snapshot
            self.after("recheck")
            self.assertEqual(self.session.snapshot, before)

    @slow
    def test_a_failure_stays_until_the_user_acts_or_it_is_overtaken(self):
        self.configure({"tool_descriptions": {"todo": "x"}})
        failed = self.after("apply")
        self.assertEqual(failed.kind, "error")
        self.assertEqual(self.after("recheck"), failed)
        self.assertEqual(self.after("read_rows"), failed)
        self.assertEqual(self.after("choose_language", "en"), failed)
        self.assertEqual(self.after("check").kind, "needs_apply")
        self.after("apply")
        self.cli("--yes", "--skip-missing")
        self.assertEqual(self.after("recheck").kind, "ok")

    @slow
    def test_missing_names_fail_in_both_languages_and_can_be_skipped(self):
        self.configure({"tool_descriptions": {"todo": "x"}})
        state = self.after("apply")
        self.assertEqual(state.offer.attempt, ui.Attempt(skip_missing=True))
        self.assertIn("todo_list", ui.versions(state.failure.cause)[0])
        self.assertRegex(ui.versions(state.failure.cause)[0], CHINESE)
        self.assertNotRegex(state.failure.cause, CHINESE)
        self.assertRegex(ui.versions(state.failure.next_step)[0].removeprefix("下一步"), CHINESE)
        self.assertNotIn("--", ui.lines(state.failure.next_step))
        state = self.after("apply", state.offer.attempt)
        self.assertEqual((state.title, state.notes), ("Applied in part", ("Skipped, as this Hermes lacks them: todo",)))

    def test_a_sealed_install_is_offered_automatic_mode(self):
        write(self.root / ".install_method", "docker")
        for action, title in (("check", "Cannot apply"), ("apply", "Failed")):
            state = self.after(action)
            self.assertEqual((state.title, state.offer.attempt), (title, ui.Attempt(auto=True)))

    @slow
    def test_the_way_round_one_failure_is_kept_when_the_next_needs_another(self):
        write(self.root / ".install_method", "docker")
        self.configure({"tool_descriptions": {"todo": "x", "terminal": "Run it."}})
        state = self.after("apply")
        for label in ("Use automatic mode...", "Skip missing names and apply"):
            self.assertEqual(state.offer.label, label)
            state = self.after("apply", state.offer.attempt)
        self.assertEqual((state.kind, self.request().tools["terminal"]["description"]), ("ok", "Run it."))

    @slow
    def test_skipping_names_still_turns_automatic_mode_off(self):
        self.after("apply", ui.Attempt(auto=True))
        self.configure({"tool_descriptions": {"todo": "x"}})
        self.after("apply", self.after("apply", ui.Attempt(auto=False)).offer.attempt)
        self.assertEqual(self.session.snapshot.result.mode, "blocks")

    @slow
    def test_all_good_offers_automatic_mode_until_it_is_on(self):
        offer = self.after("apply").offer
        self.assertEqual((offer.label, offer.asks), ("A Hermes update undoes this. Use automatic mode...", True))
        state = self.after("apply", offer.attempt)
        self.assertEqual((state.title, state.offer, self.session.snapshot.result.mode), ("All good", None, "auto"))

    @slow
    def test_automatic_mode_is_not_offered_where_it_is_what_failed(self):
        self.after("apply")
        write(self.root / ".install_method", "docker")
        state = self.after("apply", ui.Attempt(auto=True))
        self.assertEqual((state.kind, state.offer), ("error", None))

    def test_work_is_off_the_calling_thread_and_a_bug_is_shown(self):
        threads = []
        with mock.patch.object(lean, "apply", lambda *_: threads.append(threading.current_thread()) or 1 / 0):
            self.assertIn("ZeroDivisionError", self.after("apply").failure.cause)
        self.assertNotEqual(threads, [threading.current_thread()])


class Rows(SessionCase):
    def status(self, name):
        return ui.row_status(self.row(name), self.session.snapshot).words

    @slow
    def test_a_row_is_live_only_while_it_is_applied_and_hermes_is_the_same(self):
        self.after("read_rows")
        self.assertEqual(self.status("terminal"), "Waiting for an apply")
        for change in (lambda: lean.restore(self.options), self.update_hermes):
            self.after("apply")
            self.after("read_rows")
            self.assertEqual(self.status("terminal"), "Live")
            self.assertFalse(self.session.snapshot.reread_is_due)
            change()
            self.after("recheck")
            self.assertEqual(self.status("terminal"), "Not read again yet")
            self.assertTrue(self.session.snapshot.reread_is_due)

    @slow
    def test_only_a_row_that_was_changed_waits_for_an_apply(self):
        self.after("apply")
        self.after("save_wording", self.row("terminal"), "Mine.")
        self.after("save_wording", self.row("read_file"), "Read.")
        self.session = ui.Session(self.options)  # a window that is opened only now must know it too
        self.after("read_rows")
        statuses = list(map(self.status, ("terminal", "read_file", "TASK_COMPLETION_GUIDANCE")))
        self.assertEqual(statuses, ["Waiting for an apply", "Waiting for an apply", "Live"])
        self.after("use_hermes_text", self.row("TASK_COMPLETION_GUIDANCE"))
        self.after("read_rows")
        self.assertEqual(self.status("TASK_COMPLETION_GUIDANCE"), "Waiting for an apply")

    @slow
    def test_an_edit_and_apply_from_outside_outdates_the_rows(self):
        self.after("apply")
        self.after("read_rows")
        edit(self.data / "overrides/compact-overrides.json", "Run it.", "Use it.")  # the same saving
        lean.apply(self.options)
        self.assertEqual(self.after("recheck").kind, "ok")
        self.assertEqual(self.status("terminal"), "Not read again yet")

    @slow
    def test_a_reading_that_fails_is_not_tried_for_ever(self):
        self.after("read_rows")
        self.configure("{broken")
        self.after("recheck")
        self.assertTrue(self.session.snapshot.reread_is_due)
        self.after("read_rows", ui.REREADING)
        self.assertFalse(self.session.snapshot.reread_is_due)
        self.assertFalse(self.session.snapshot.rows_are_current)

    def test_an_apply_lists_what_it_saw_without_another_reading(self):
        with mock.patch.object(lean, "wordings") as wordings:
            self.after("apply")
        wordings.assert_not_called()
        self.assertEqual((self.status("terminal"), self.status("read_file")), ("Live", "No short wording"))
        self.assertFalse(self.session.snapshot.reread_is_due)

    def test_what_is_sent_comes_first_then_the_largest_and_parameters_follow_their_tool(self):
        def row(name, kind, words, sent):
            return lean.Override(name, kind, "own", hermes_text="word " * words, in_request=sent)

        rows = [
            row("web", "tool", 1, True),
            row("web.query", "parameter", 30, True),
            row("web.limit", "parameter", 2, True),
            row("GUIDANCE", "prompt", 20, True),
            row("kanban", "tool", 900, False),
            row("kanban.board", "parameter", 50, False),
        ]
        self.assertEqual(ui.listed_rows(reversed(rows)), rows)

    def test_search_finds_names_and_then_texts(self):
        rows = [
            lean.Override("big", "tool", "own", hermes_text="Use the Terminal for all of that."),
            lean.Override("terminal", "tool", "own", hermes_text="Runs."),
            lean.Override("other", "tool", "own", hermes_text="Nothing."),
            lean.Override("terminal", "skill", "inactive"),
        ]
        self.assertEqual(ui.listed_rows(rows, " TERM"), [rows[1], rows[0]])

    @slow
    def test_drift_shows_first_and_accept_clears_it(self):
        self.after("apply")
        edit(self.root / "tools/registry.py", "waits for it.", "waits for it. Be careful.")
        self.assertEqual(self.after("apply").title, "Applied, with warnings")
        self.after("read_rows")
        first = ui.listed_rows(self.session.snapshot.rows)[0]
        self.assertIn(ui.Paragraph("+ Be careful.", "added"), ui.row_notes(first))
        self.assertEqual(self.request().tools["terminal"]["description"].split(), "Run it. Be careful.".split())
        self.assertEqual(self.after("accept", first.name).title, "All good")
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it.")
        self.assertTrue(self.session.snapshot.reread_is_due)

    def test_the_token_count(self):
        self.assertEqual(ui.token_count("one", "one two three four"), "~1 tokens (-75%)")
        self.assertEqual(ui.token_count("one two", ""), "~2 tokens")


class Editing(SessionCase):
    def setUp(self):
        super().setUp()
        self.questions = []
        self.editor = ui.Editor(self.session, self.questions.append)
        self.after("read_rows")
        self.editor.open("tool terminal")

    def answer(self, label):
        self.questions.pop().answers[label]()
        self.settle()

    def settle(self):
        wait(self.session)
        self.editor.follow()

    def reread(self):
        self.session.read_rows(ui.REREADING)
        self.settle()

    def sent(self):
        self.after("apply")
        return self.request().tools["terminal"]["description"]

    @slow
    def test_save_then_hermes_text_then_shipped(self):
        self.editor.text = '跑 "it"\\\n'
        self.editor.save()
        self.settle()
        self.assertFalse(self.editor.unsaved)
        self.assertEqual(self.sent(), '跑 "it"\\\n')
        self.editor.use_hermes_text()
        self.answer(ui.Editor.REPLACE)
        self.assertEqual(self.sent(), self.editor.row.hermes_text)
        self.reread()
        self.editor.use_shipped_wording()
        self.reread()
        self.assertEqual((self.editor.text, self.sent(), self.questions), ("Run it.", "Run it.", []))

    def test_a_save_stores_only_the_change_and_credits_no_more_to_the_user(self):
        self.editor.open("tool read_file")
        self.editor.text += " Never read my diary."
        self.assertIn("only what you changed", ui.row_notes(self.editor.row, edited=True)[-1].text)
        self.editor.save()
        self.reread()
        self.assertEqual(stored(self)["tool_descriptions"], {"read_file": {"add": ["Never read my diary."]}})
        self.assertEqual((ui.ORIGINS[self.editor.row.origin], self.editor.unsaved), ("With your changes", False))

    def test_leaving_a_row_asks_and_cancel_keeps_the_text(self):
        self.editor.text = "Mine."
        self.editor.open("prompt TASK_COMPLETION_GUIDANCE")
        self.assertEqual((self.editor.row.name, self.editor.text), ("terminal", "Mine."))
        self.answer(ui.Editor.DISCARD)
        self.assertEqual(self.editor.text, "Finish.")
        self.assertFalse(self.private.exists())

    def test_saving_on_the_way_out_shows_at_once_on_return(self):
        self.editor.text = "Mine."
        self.editor.open("prompt TASK_COMPLETION_GUIDANCE")
        self.answer(ui.Editor.SAVE)
        self.assertEqual(self.editor.text, "Finish.")
        self.editor.open("tool terminal")
        self.assertEqual(self.editor.text, "Mine.")

    def test_a_save_that_fails_keeps_the_text_and_stops_what_was_to_follow(self):
        close = mock.Mock()
        self.editor.text = " "
        self.editor.once_saved(close)
        self.answer(ui.Editor.SAVE)
        close.assert_not_called()
        self.assertEqual((self.editor.text, self.session.snapshot.notice_tone), (" ", "error"))
        self.assertEqual(self.questions, [])

    def test_typing_during_a_save_is_asked_about_again(self):
        close = mock.Mock()
        self.editor.text = "Mine."
        self.editor.once_saved(close)
        self.questions.pop().answers[ui.Editor.SAVE]()
        self.editor.text = "Mine. More."
        self.settle()
        close.assert_not_called()
        self.assertEqual((self.editor.text, len(self.questions)), ("Mine. More.", 1))

    @slow
    def test_unsaved_text_outlives_a_reading_even_of_a_hermes_without_the_row(self):
        self.editor.text = "Mine."
        self.update_hermes()
        self.reread()
        self.assertIn("Be careful.", self.editor.row.hermes_text)
        self.session.choose_folder(str(self.user))
        self.settle()
        self.assertEqual((self.editor.text, self.editor.unsaved), ("Mine.", True))

    def test_replacing_unsaved_text_asks_first(self):
        self.editor.text = "Mine."
        self.editor.use_shipped_wording()
        self.editor.use_hermes_text()
        self.settle()
        self.assertEqual((self.editor.text, len(self.questions)), ("Mine.", 2))

    @slow
    def test_a_save_that_waits_behind_a_reading_is_not_called_saved(self):
        self.editor.text = "Mine."
        self.editor.save()
        self.settle()
        self.session.read_rows(ui.REREADING)
        self.editor.text = "Mine. More."
        self.editor.save()
        self.assertEqual(ui.status_line(self.session.snapshot, self.session.step), ((ui.SAVING.words,), "plain"))

    @slow
    def test_a_later_file_that_outranks_the_edit_is_named(self):
        write(self.data / "overrides.d/99-team.json", {"tool_descriptions": {"terminal": "Theirs."}})
        self.editor.text = "Mine."
        self.editor.save()
        self.reread()
        notice, tone = ui.status_line(self.session.snapshot, None)
        self.assertEqual(tone, "warning")
        self.assertIn("99-team.json outranks", notice[0])
        self.assertIn("99-team.json outranks", ui.row_notes(self.editor.row)[0].text)


class AnotherCopy(SessionCase):
    def setUp(self):
        super().setUp()
        write(self.private, {"tool_descriptions": {"terminal": "Ask me first."}})
        lean.apply(self.options)
        self.data = shutil.copytree(self.data, self.scratch / "newer", ignore=shutil.ignore_patterns("90-*", "*state*"))
        self.environ(HERMES_LEAN_HOME=self.data)
        self.after("check")

    def sent_after(self, answer):
        questions = []
        ui.Editor(self.session, questions.append).once_ready(self.session.apply)
        self.assertIn(str(self.scratch / "data"), questions[0].paragraphs[0])
        self.assertFalse(self.session.busy)
        questions[0].answers[answer]()
        self.assertEqual(wait(self.session).result.other_copy, "")
        return self.request().tools["terminal"]["description"]

    def test_its_wording_is_brought_over_after_a_yes(self):
        self.assertEqual(self.sent_after(ui.Editor.BRING), "Ask me first.")

    @slow
    def test_a_no_counts_for_one_apply(self):
        self.assertEqual(self.sent_after(ui.Editor.LEAVE), "Run it.")
        ui.Editor(self.session, self.fail).once_ready(lambda: self.assertFalse(self.session.leave_behind))


class Choices(SessionCase):
    def ticked(self):
        return [skill.name for skill in self.session.snapshot.skills.skills if self.session.is_ticked(skill)]

    @slow
    def test_no_quick_tick_is_lost_among_2000_skills_and_one_check_serves_them_all(self):
        names = [f"skill-{number:04}" for number in range(2000)]
        for name in names:
            write(self.home / "skills/many" / name / "SKILL.md", "---\ndescription: Does a thing.\n---\n")
        self.after("list_skills")
        release = self.hold_the_worker()
        for name in names[:7]:
            self.session.keep_description(name, True)
        self.session.keep_description(names[6], False)
        self.assertEqual(self.ticked(), names[:6], "shown before they are saved")
        with mock.patch.object(lean, "skill_settings", wraps=lean.skill_settings) as scan:
            release.set()
            wait(self.session)
        self.assertEqual(scan.call_count, 2)  # after the restore, and after the last tick
        self.assertEqual(stored(self)[lean.ALLOWLIST], names[:6])

    def test_a_tick_that_fails_is_taken_back_and_the_next_does_not_hide_why(self):
        self.after("check")
        release = self.hold_the_worker()
        with mock.patch.object(lean, "keep_description", side_effect=[OSError("disk full"), None]):
            self.session.keep_description("poems", True)
            self.session.keep_description("songs", False)
            release.set()
            snapshot = wait(self.session)
        self.assertIn("disk full", snapshot.notice[0])
        self.assertEqual(self.ticked(), [])

    def test_skill_search_covers_names_and_descriptions(self):
        self.after("list_skills")
        for search in (" PO", "verse"):
            self.assertEqual(
                [each.name for each in ui.matching_skills(self.session.snapshot.skills, search)], ["poems"]
            )

    @slow
    def test_the_command_line_sees_the_switches(self):
        self.after("set_switch", "memory_read_only", True)
        self.assertTrue(self.session.snapshot.switches.memory_read_only)
        self.cli("--yes")
        self.assertNotIn("memory", self.request().tools)

    def test_the_folder_the_profile_and_the_files_are_remembered(self):
        kept, dropped = write(self.user / "a.json", {}), write(self.user / "b.json", {})
        write(self.home / "profiles/ops/.env", "")
        self.session.choose_folder(str(self.home))
        self.session.choose_profile("ops")
        for file in (kept, dropped, kept):
            self.session.use_config(file, True)
        self.after("use_config", dropped, False)
        self.assertEqual(self.session.snapshot.profile, "ops")
        self.assertEqual(ui.start_options([]), lean.Options(self.home, add_configs=(kept,), profile="ops"))
        self.assertIsNone(ui.start_options(["--hermes-root", str(self.user)]).profile)

    def test_a_remembered_profile_that_is_gone_can_be_changed(self):
        self.session = ui.Session(replace(self.options, profile="gone"))
        self.assertEqual(self.after("check").kind, "error")
        self.assertEqual(self.session.snapshot.profiles, ("default",))
        self.assertEqual(self.after("choose_profile", "default").kind, "needs_apply")

    def test_window_format_1_opens(self):
        record = {"hermes_root": str(self.home), "add_configs": ["a.json"]}
        write(self.data / lean.WINDOW_FILE, {"version": 1, "records": {"window": record}})
        self.assertEqual(ui.start_options([]), lean.Options(self.home, add_configs=(lean.Path("a.json"),)))


class Messages(unittest.TestCase):
    def test_both_languages_are_shown_and_without_the_catalog_english_once(self):
        self.assertEqual(ui.line(ui.Editor.SAVE), "儲存 Save")
        with mock.patch.object(lean, "_catalog", return_value={}):
            self.assertEqual((ui.line(ui.Editor.SAVE), ui.lines(ui.Editor.SAVE)), ("Save", "Save"))

    def test_chinese_fills_its_lines_and_keeps_words_commands_and_punctuation_together(self):
        prose = "請 Hermes 把它加入清單，再執行 `hermes update`（會先備份）。"
        rows = ["請 Hermes 把它加入清", "單，再執行 ", "`hermes update`", "（會先備份）。"]
        self.assertEqual(ui.wrapped(prose, 15, len).split("\n"), rows)
        for left_to_tk in ("English prose is long enough to be broken.", "D:/王小明/AppData/Local/hermes"):
            self.assertEqual(ui.wrapped(left_to_tk, 15, len), left_to_tk)

    def test_the_window_s_own_words_are_english_and_name_no_flag_and_no_block(self):
        source = (PROJECT / "compact_ui.py").read_text("utf-8")
        source = source[: source.index("def start_options")]
        self.assertEqual(re.findall(r"--[a-z]+|\bblocks?\b|" + CHINESE, source), [])


class Start(unittest.TestCase):
    def test_advanced_is_on_the_screen_and_covers_the_main_window_only_for_want_of_room(self):
        for screen in (960, 1024, 1280, 1366, 1920):
            for x in range(0, screen - 410, 50):
                main, left, width = ui.place_beside(x, 410, wanted=940, least=780, screen=screen, gap=12)
                self.assertEqual(left >= main + 410 or left + width <= main, screen >= 1280)
                self.assertGreaterEqual(width, 780)
                self.assertTrue(min(main, left) >= 0 and max(main + 410, left + width) <= screen)

    @slow
    def test_one_sentence_without_tk_or_a_display(self):
        starts = ["import sys; sys.modules['tkinter'] = None"] + ["pass"] * (not WINDOWS and sys.platform != "darwin")
        for start in starts:
            code = f"{start}; import compact_ui; raise SystemExit(compact_ui.main([]))"
            done = run(sys.executable, "-c", code, cwd=PROJECT, env={**os.environ, "DISPLAY": ""})
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, r"\A[^\n]*apply_compact\.py[^\n]*\n\Z")
