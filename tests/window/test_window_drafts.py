"""Drafts in the window: nothing is sent unasked, and no reply is lost unasked."""

import re
import threading
from dataclasses import replace
from unittest import mock

from support import BASIC, edit, lean, slow, write
from support.toy_drafts import MODEL
from support.window import SessionCase, WidgetCase, content, wait

import compact_ui as ui

SENTENCES = [f"Please remember that rule number {number} applies to every file that you read." for number in range(50)]
CUTS = ["rule number 0 applies to every file that you read.", "rule 1 applies to every file."]


def give_hermes_long_text(case):
    edit(case.root / "tools/registry.py", "Reads a text file", " ".join(SENTENCES) + " Reads a text file")
    case.settings(model=MODEL)


def reply_to(worksheet):
    """It cuts the first two sentences, the second by more, and makes up words for the third."""
    ids = [re.search(rf"\[(\w+)\] {sentence}", worksheet)[1] for sentence in SENTENCES[:3]]
    return f"Here you are:\n[{ids[0]}] {CUTS[0]}\n[{ids[1]}] {CUTS[1]}\n[{ids[2]}] Rule 777 holds.\n"


def stand_in_model(case, before_each_part=lambda: None):
    """Returns the mock that stands for `ask_model`. Its `parts` has those that were sent, of two."""

    def ask(_, draft, progress):
        for number in (1, 2):
            progress(f"Part {number}")
            model.parts.append(number)
            before_each_part()
        return lean.read_answer(draft, reply_to(draft.worksheet))

    patch = mock.patch.object(lean, "ask_model", side_effect=ask)
    case.addCleanup(patch.stop)
    model = patch.start()
    model.parts = []
    return model


class Drafting(SessionCase):
    def setUp(self):
        super().setUp()
        give_hermes_long_text(self)
        self.questions = []
        self.drafter = ui.Drafter(ui.Editor(self.session, self.questions.append))
        self.after("open_draft")

    def answer(self, label):
        wait(self.session)
        self.questions.pop().answers[label]()
        return wait(self.session)

    def paste(self):
        self.drafter.paste(reply_to(self.session.snapshot.worksheet.worksheet))
        return wait(self.session).draft

    def test_the_link_needs_enough_text_and_an_apply_that_could_succeed(self):
        def link(tokens, **more):
            result = lean.Result("check", "ok", "", "", draftable_tokens=tokens)
            return ui.draft_link(ui.Snapshot(self.options, result, **more))

        self.assertEqual(link(lean.WORTH_A_DRAFT - 1), "")
        self.assertIn(f"{lean.WORTH_A_DRAFT} tokens", link(lean.WORTH_A_DRAFT))
        self.assertEqual(link(1234, check_failure=ui.Failure("Sealed.", "", "unwritable")), "")

    @slow
    def test_the_model_is_asked_only_after_a_yes_to_a_plan_that_is_up_to_date(self):
        model = stand_in_model(self)
        self.settings(model={**MODEL, "default": "another-model"})
        self.drafter.ask_model()
        wait(self.session)
        self.assertRegex(
            " ".join(self.questions[0].paragraphs), r"about [\d,]+ tokens to another-model.*likely to save"
        )
        model.assert_not_called()
        self.assertEqual(len(self.answer(ui.Drafter.SEND).draft.pairs), 3)
        self.assertFalse((self.data / lean.DRAFT_FILE).exists())

    @slow
    def test_without_a_model_another_way_is_offered_in_place_of_the_question(self):
        self.settings()
        self.drafter.ask_model()
        self.assertIn("copy the worksheet", ui.lines(wait(self.session).notice[-1]))
        self.assertEqual(self.questions, [])

    @slow
    def test_a_provider_s_error_or_a_useless_paste_is_shown_and_the_earlier_reply_stays(self):
        draft = self.paste()
        stand_in_model(self).side_effect = lean.LeanError("Error 401.", lean.USE_ANOTHER_CHAT)
        self.drafter.ask_model()
        wait(self.session)
        self.assertIn(ui.Drafter.REPLACES, self.questions[0].paragraphs)
        snapshot = self.answer(ui.Drafter.SEND)
        self.assertEqual(ui.draft_status(snapshot, None)[0], ui.Paragraph("Error 401.", "error"))
        self.drafter.paste("A shopping list.")
        snapshot = self.answer(ui.Editor.REPLACE)
        self.assertIn("nothing that can be used", ui.draft_status(snapshot, None)[0].text)
        self.assertEqual((snapshot.draft, snapshot.failure, self.targets()), (draft, None, self.original))

    def test_what_is_ticked_is_sent_until_every_draft_is_undone(self):
        draft = self.paste()
        pairs, release = ui.usable_pairs(draft), self.hold_the_worker()
        self.session.tick_pairs(pairs, False)
        self.session.tick_pairs(pairs[:1], True)
        self.assertEqual(list(map(self.session.is_pair_ticked, pairs)), [True, False], "shown at once")
        with mock.patch.object(lean, "with_pairs", wraps=lean.with_pairs) as weigh:
            release.set()
            self.assertTrue(0 < wait(self.session).draft.tokens_saved < draft.tokens_saved)
        weigh.assert_called_once()  # for the whole run of ticks, as it is slow
        self.assertIn("Ticked: 1. Unticked: 1. Refused: 1.", ui.draft_summary(self.session.snapshot.draft))
        state = self.after("adopt")
        self.assertIn(f"{SENTENCES[0]} {CUTS[1]} {SENTENCES[2]}", self.request().tools["read_file"]["description"])
        self.assertIn("To undo it", ui.lines(state.notes[0]))
        self.assertEqual((self.session.holds_reply, self.session.snapshot.has_drafts), (False, True))
        self.drafter.undo_all()
        self.assertFalse(self.answer(ui.Drafter.UNDO).has_drafts)
        self.assertIn(" ".join(SENTENCES), self.request().tools["read_file"]["description"])

    @slow
    def test_all_tools_is_passed_on_and_only_a_plan_to_ask_looks_for_the_model(self):
        with mock.patch.object(lean, "worksheet", wraps=lean.worksheet) as read:
            self.after("take_all_tools", True)
            self.paste()
            self.drafter.ask_model()
            wait(self.session)
        asked = [(call.kwargs["all_tools"], call.kwargs["with_model"]) for call in read.call_args_list]
        self.assertEqual(asked, [(True, False), (True, True)])

    @slow
    def test_names_that_were_skipped_stay_skipped(self):
        self.configure({**BASIC, "tool_descriptions": {"todo": "x"}})
        self.after("apply", ui.Attempt(skip_missing=True))
        self.paste()
        self.assertEqual(self.after("adopt").title, "Applied in part")

    def test_a_reply_outlives_an_apply_that_fails(self):
        draft = self.paste()
        write(self.root / ".install_method", "docker")
        self.assertEqual(self.after("adopt").kind, "error")
        self.assertEqual(self.session.snapshot.draft, draft)

    def test_leaving_while_the_model_is_at_work_asks_and_then_sends_no_further_part(self):
        asked, release, leave = threading.Event(), threading.Event(), mock.Mock()
        self.addCleanup(release.set)
        model = stand_in_model(self, lambda: (asked.set(), release.wait(60)))
        self.session.ask_model()
        asked.wait(60)
        self.assertEqual(ui.draft_status(self.session.snapshot, self.session.step)[0].text, "Part 1")
        self.drafter.once_dropped(leave)
        leave.assert_not_called()
        self.questions.pop().answers[ui.Drafter.DROP]()
        self.assertFalse(self.session.holds_reply)
        release.set()
        snapshot = wait(self.session)
        self.assertEqual((model.parts, snapshot.draft, snapshot.notice, leave.call_count), ([1], None, (), 1))


class Widgets(WidgetCase):
    def open_with_a_reply(self):
        self.press(self.window.button)
        self.assertFalse(self.window.draft_button.winfo_ismapped())
        give_hermes_long_text(self)
        self.press(self.window.button)
        self.assertTrue(self.window.draft_button.winfo_ismapped())
        self.press(self.window.draft_button)
        dialog = self.window.drafts
        self.assertTrue(dialog.accept_button.instate(["disabled"]))
        self.press(dialog.copy_button)
        reply = reply_to(self.tk.clipboard_get())
        self.tk.clipboard_clear()
        self.tk.clipboard_append(reply)
        self.press(dialog.paste_button)
        return dialog

    @slow
    def test_copy_paste_untick_and_accept_with_no_model(self):
        model = stand_in_model(self)
        dialog = self.open_with_a_reply()
        self.assertRegex(content(dialog), rf"\A(-\d+ tokens +read_file\n){SENTENCES[1]}\n.*\n{SENTENCES[0]}\n\Z")
        ends = dialog.text.tag_ranges("removed")
        struck = [dialog.text.get(start, end).strip(" .") for start, end in zip(ends[::2], ends[1::2])]
        self.assertEqual(struck, ["Please remember that", "number", "that you read", "Please remember that"])
        self.assertIn("Refused: 1.", dialog.summary.message)
        for is_ticked in (False, True):
            self.press(dialog.tick_all_button)
            self.assertEqual([box.instate(["selected"]) for box in dialog.boxes], [is_ticked] * 2)
            self.assertEqual(dialog.accept_button.instate(["!disabled"]), is_ticked)
        self.press(dialog.boxes[0])
        self.assertIn("Unticked: 1", dialog.summary.message)
        self.press(dialog.accept_button)
        self.assertIn(f"{CUTS[0]} {SENTENCES[1]}", self.request().tools["read_file"]["description"])
        self.assertEqual((dialog.window.state(), self.window.state.kind), ("withdrawn", "ok"))
        model.assert_not_called()

    @slow
    def test_every_way_out_asks_about_the_reply_and_a_change_of_language_keeps_it(self):
        self.addCleanup(setattr, ui, "shown_languages", list(ui.BOTH))
        self.press(self.open_with_a_reply().boxes[0])
        self.session.choose_language("en")
        self.settle()
        dialog = self.window.drafts
        for window in (dialog.window, self.tk):
            self.window.dialog = None
            self.tk.call(window.protocol("WM_DELETE_WINDOW"))
            self.answer(ui.Dialog.CANCEL)
            self.assertEqual([box.instate(["selected"]) for box in dialog.boxes], [False, True])
            self.assertTrue(dialog.window.winfo_viewable())
        dialog.close()
        self.answer(ui.Drafter.DROP)
        self.assertEqual((dialog.window.state(), self.session.snapshot.draft), ("withdrawn", None))

    @slow
    def test_400_long_pairs_are_whole_and_the_wheel_works_over_a_box(self):
        pairs = tuple(lean.Pair((str(number),), f"{'Word ' * 200}{number}.", "Short.") for number in range(400))
        self.session.snapshot = replace(self.session.snapshot, draft=lean.Draft(400, 1, "", 1, False, pairs))
        dialog = self.window.drafts
        dialog.open()
        self.settle()
        self.assertEqual((len(dialog.boxes), dialog.text["wrap"]), (400, "word"))
        self.assertIn(pairs[-1].hermes_text, content(dialog))
        dialog.boxes[0].event_generate("<MouseWheel>", delta=-120)
        self.assertGreater(dialog.text.yview()[0], 0)
