#!/usr/bin/env python3
"""The one-button window for hermes-lean. All patching is in apply_compact.py; this shows its results.

Each section uses only those above it, and the first four need no display:

1. Two languages   how a message, the window's or the engine's, is shown
2. Session         the engine's operations on a worker thread, and the snapshot that they leave
3. States          what a snapshot means for the main window
4. Editing         the lists of wordings and of advice, the text that is being edited, and a model's draft
5. Look            scale, fonts, colours and drawn icons
6. Widgets         notes, tables and questions
7. Advanced        the second window, one class to a tab
8. Drafts          the third window, with a model's cuts to read, untick and accept
9. Main            the first window, and start-up
"""

from __future__ import annotations

import argparse
import bisect
import contextlib
import datetime
import functools
import math
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Callable, ClassVar, NamedTuple, Optional

import apply_compact as lean
from apply_compact import say

try:
    import tkinter as tk
    from tkinter import filedialog, font, ttk
except ImportError:
    HAS_TK = False
else:
    HAS_TK = True

Action = Callable[[], object]

# ======================================================================================================
# 1. Two languages
# ======================================================================================================

WINDOW_WORDS: dict[str, str] = {  # what the window says in place of each message that names a flag, or JSON
    lean.NAME_THE_FOLDER: (
        "In Advanced, under Setup, pick the folder that holds model_tools.py, or the Hermes home above it."
    ),
    lean.NAME_THE_PYTHON: "Check Hermes's folder in Advanced, or repair Hermes with `hermes update`.",
    lean.CHECK_HERMES_STARTS: (
        "Check that `hermes` itself starts and that {python} is its interpreter. If both hold, this Hermes is newer "
        "than hermes-lean knows: update hermes-lean."
    ),
    lean.USE_AUTO: "Automatic mode leaves Hermes's files alone: turn it on with the main window's second button.",
    lean.RESTORE_INSTEAD: "Keep automatic mode, or remove the short wording altogether with Restore in Advanced.",
    lean.RENAME_OR_SKIP: "Rename or remove those entries, or skip them with the main window's second button.",
    lean.DRIFTED: (
        "Hermes's text has changed, and any new sentence is sent after yours. Read it under Wording. If yours already "
        "covers it, press Accept to stop sending it."
    ),
    lean.EMPTY_DESCRIPTION: "a tool's description cannot be empty. Press \"Use Hermes's text\" to keep Hermes's.",
    lean.OLD_GATEWAY: "Hermes's gateway still sends the old wording: press Restart, then start a new chat.",
    lean.RESTART_AGAIN: "Mend what Hermes says, or let its work finish. Then press Restart again.",
    lean.RESTART_WHEN_IDLE: "Let its work finish. Then press Restart again.",
    lean.OWN_EDITS: (
        "You have uncommitted edits in {files}. The short wording can make them conflict at an update; automatic mode "
        "leaves those files alone."
    ),
    lean.NO_WILDCARD: " A name takes no wildcard: give each its own entry, or have a model draft them.",
    lean.USE_ANOTHER_CHAT: "Check that Hermes itself can chat. Or copy the worksheet to another chat.",
    lean.TOOLS_LEFT_OUT: "Left out: {count} deferred tools that your chats have not loaded.",
    lean.HOW_TO_UNDO_DRAFTS: "A model chose what to leave out. To undo it, open Advanced, Savings, Drafts.",
}

BOTH = ("zh-TW", "en")
shown_languages = list(BOTH)  # as with gettext, the process has one setting. The main window keeps it
# What stays on one line: a command, a Latin word or one character, with the punctuation around it.
UNBREAKABLE = re.compile(r"[（「]*(?:`[^`]*`|[!-~]+|.)[，。、；：？！）」…]* *")
SHOWN_ONCE = ("names", "said", "cause")  # values that may be long, and that no translation changes
SHORT_ENOUGH_TO_REPEAT = 30  # characters


def _as_repeated(value: Any, name: str = "") -> Any:
    """A message for its second language: a long list of names, or a program's output, is not shown again."""
    if isinstance(value, lean.Message):
        repeated = lean.Message(value)
        repeated.template = value.template
        repeated.values = {key: _as_repeated(each, key) for key, each in value.values.items()}
        return repeated
    if name in SHOWN_ONCE and isinstance(value, str) and len(value) > SHORT_ENOUGH_TO_REPEAT:
        space = " " if value[0].isspace() else ""
        return f"{space}(as above)"
    return value


def versions(message: str) -> list[str]:
    """A message in each language that is shown. Text that has no translation comes once."""
    texts = list(dict.fromkeys(lean.translate(message, language, WINDOW_WORDS) for language in shown_languages))
    if len(texts) > 1:
        texts[1] = lean.translate(_as_repeated(message), "en", WINDOW_WORDS)
    return texts


def line(message: str) -> str:
    return " ".join(versions(message))


def lines(message: str) -> str:
    return "\n".join(versions(message))


def in_turn(*sentences: str) -> str:
    return functools.reduce(lambda first, second: say("{first} {second}", first=first, second=second), sentences)


def wrapped(text: str, width: int, measure: Callable[[str], int]) -> str:
    """Tk breaks a line only at a space, which Chinese prose has only around Latin words. So we break that here."""

    def break_up(prose: re.Match[str]) -> str:
        rows, used = [""], 0
        for piece in UNBREAKABLE.findall(prose[0]):
            if used and used + measure(piece) > width:
                rows.append("")
                used = 0
            rows[-1] += piece
            used += measure(piece)
        return "\n".join(rows)

    return re.sub("(?m)^.*[，。：].*$", break_up, text) if width > 0 else text


class Paragraph(NamedTuple):
    text: str
    tone: str = "plain"  # or "quiet", "warning", "error", "added", "removed"


class Failure(NamedTuple):
    """A LeanError that equals another with the same words, so that a repeated check changes nothing."""

    cause: str
    next_step: str
    code: str  # LeanError's, "unwritable" where automatic mode would get round it, or "restart"
    nothing_changed: bool = False


def failure_of(error: lean.LeanError | lean.Obstacle) -> Failure:
    code = "unwritable" if error.auto_would_help else getattr(error, "code", "error")
    next_step = say("Next step: {remedy}", remedy=error.remedy)
    return Failure(error.problem, next_step, code, isinstance(error, lean.LeanError) and error.nothing_changed)


# ======================================================================================================
# 2. Session
# ======================================================================================================


@dataclass(frozen=True, eq=False)
class Step:
    """A kind of job."""

    words: str
    holds_main: bool = False  # the main window waits for it, and shows its failure
    clears_failure: bool = False  # it may have mended whatever made the last apply fail
    unasked: bool = False  # the window started it, so it leaves the user's last notice standing


SAVED = say("Saved. Press the blue button in the main window to apply it.")
UNTICKED = say("you unticked it")  # why a pair is refused
CHECKING = Step(say("Checking..."), holds_main=True, clears_failure=True)
APPLYING = Step(say("Verifying and applying..."), holds_main=True, clears_failure=True)
RESTORING = Step(say("Restoring..."), holds_main=True, clears_failure=True)
SWITCHING = Step(say("Switching modes..."), holds_main=True, clears_failure=True)
RESTARTING = Step(say("Restarting the gateway..."), holds_main=True, clears_failure=True)
SAVING = Step(say("Saving..."), clears_failure=True)
PLANNING = Step(say("Making a plan..."), holds_main=True)
READING = Step(say("Reading Hermes's text..."))
LISTING = Step(say("Asking Hermes for its skills..."))
MEASURING = Step(say("Reading your history, and measuring..."))
ASKING = Step(say("Asking the model..."))
WEIGHING = Step(say("Working out the saving..."))
DROPPING = Step(say("Closing the draft..."))
REREADING = Step(READING.words, unasked=True)
REMEASURING = Step(MEASURING.words, unasked=True)
RECHECKING = Step(CHECKING.words, unasked=True)


@dataclass(frozen=True)
class Attempt:
    """How to apply. A way round one failure is added to this, so it is kept when the next needs another."""

    auto: Optional[bool] = None  # None leaves the mode as it is
    skip_missing: bool = False


@dataclass(frozen=True)
class Snapshot:
    """All that the windows show."""

    options: lean.Options
    result: Optional[lean.Result] = None  # of the last check
    check_failure: Optional[Failure] = None  # why there is no result, or why an apply would be refused
    failure: Optional[Failure] = None  # of the last apply, restore or restart
    attempt: Attempt = Attempt()  # the last apply
    notice: tuple[str, ...] = ()  # the outcome of the user's last action
    notice_tone: str = "plain"
    news: str = ""  # what the main window says of that action, and a check cannot tell
    root: str = ""
    profile: str = ""
    profiles: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    switches: Optional[lean.Switches] = None
    skills: Optional[lean.SkillSettings] = None
    rows: tuple[lean.Override, ...] = ()
    switch_tokens: dict[str, int] = field(default_factory=dict)  # as last read
    usage: Optional[lean.Usage] = None  # as last measured
    advice: tuple[lean.Advice, ...] = ()  # from that measurement
    fitted: tuple[str, ...] = ()  # the kinds of advice that have been taken
    has_drafts: bool = False
    worksheet: Optional[lean.Draft] = None  # as last read, with no pairs
    draft: Optional[lean.Draft] = None  # with the pairs of a reply, until it is accepted or thrown away
    basis: object = ()  # what the rows depend on, as the last check found it
    rows_basis: object = None  # the basis when they were read
    tried_basis: object = None  # the basis when reading them was last tried
    worksheet_basis: object = None  # the basis when the worksheet was read, and whether it has all tools
    log: tuple[Paragraph, ...] = ()

    @property
    def applied(self) -> bool:
        return self.result is not None and self.result.standing.kind == "ok"

    @property
    def rows_are_current(self) -> bool:
        return self.rows_basis == self.basis

    @property
    def reread_is_due(self) -> bool:
        """Only once the user has had this Hermes read, and once for each change, even if that fails."""
        return bool(self.rows) and self.tried_basis != self.basis


class Job(NamedTuple):
    step: Step
    succeeded: Future[bool]
    then: Optional[Action]


def row_key(row: lean.Override) -> str:
    return f"{row.kind} {row.name}"


def usable_pairs(draft: Optional[lean.Draft]) -> list[lean.Pair]:
    """Those that the user may tick. The engine has refused the others."""
    return [pair for pair in draft.pairs if pair.refused in ("", UNTICKED)] if draft else []


def file_stamps(paths: Iterable[Path]) -> tuple[object, ...]:
    stamps = []
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            stamps.append((path, status.st_mtime_ns, status.st_size))
    return tuple(stamps)


def look_around(old: Snapshot) -> Snapshot:
    """The snapshot brought up to date from the files. Runs none of Hermes's code."""
    options = old.options
    found: dict[str, Any] = {"root": "", "profile": "", "profiles": (), "files": ()}
    found.update(switches=None, skills=None, result=None, check_failure=None, fitted=(), has_drafts=False)
    watched: list[Path] = []
    try:  # in this order, a fault leaves in view whatever helps to mend it
        found["files"] = tuple(lean.config_files(options))
        found["profiles"] = lean.profiles(replace(options, profile=None))
        hermes = lean.find_hermes(options.hermes_root, options.profile)
        found.update(root=str(hermes.root), profile=hermes.profile_name)
        watched = [hermes.root / "pyproject.toml", hermes.root / ".git/logs/HEAD", hermes.profile / "config.yaml"]
        found["switches"] = lean.switches(options)
        found["skills"] = lean.skill_settings(options, ask=False)
        found.update(fitted=lean.fitted(options), has_drafts=lean.has_drafts(options))
        found["result"] = result = lean.check(options)
        found["check_failure"] = result.obstacle and failure_of(result.obstacle)
    except Exception as error:  # a bug, too, must reach the user: the window has no console
        found["check_failure"] = failure_of(lean.explain(error))
    new = replace(old, **found)
    stamps = file_stamps([*new.files, *watched])
    return replace(new, basis=(replace(options, language=""), new.result, new.check_failure, stamps))


class Session:
    """Runs jobs one at a time, in order, and checks again after them.

    Only the worker replaces `snapshot`. The Tk thread reads it, and owns the rest.
    """

    def __init__(self, options: lean.Options) -> None:
        self.snapshot = Snapshot(options)
        self.plan: Optional[lean.Result] = None  # the last one that plan_auto made
        self.asking_plan = ""  # the last one that plan_asking made
        self.is_drafting = False  # the draft's window is open
        self.all_tools = False  # a draft takes in the deferred tools that no chat has loaded
        self.leave_behind = False  # the user's answer, for the next apply, about their wording in another copy
        self._stop_asking = threading.Event()
        self._last_tick: object = None
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._jobs: list[Job] = []
        self._jobs_started = 0
        self._clicked: dict[tuple[str, str], Any] = {}  # choices that the snapshot does not hold yet

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @property
    def step(self) -> Optional[Step]:
        """The work in hand that most deserves a mention. A check on regaining the focus deserves none."""
        steps = [job.step for job in self._jobs if job.step is not RECHECKING]
        return max(steps, key=lambda step: (step.holds_main, not step.unasked), default=None)

    def collect(self) -> list[Action]:
        """Forget the finished jobs. Returns what was to follow those that succeeded."""
        sequels = []
        while self._jobs and self._jobs[0].succeeded.done():
            job = self._jobs.pop(0)
            if job.succeeded.result() and job.then:
                sequels.append(job.then)
        if not self._jobs:
            self._clicked.clear()
        return sequels

    def as_clicked(self, group: str, name: str, saved: Any) -> Any:
        """A tick or a switch's value: the user's last click, while that is still being saved."""
        return self._clicked.get((group, name), saved)

    def _start(self, step: Step, work: Callable[[lean.Options], object], then: Optional[Action] = None) -> None:
        self._jobs_started += 1
        number = self._jobs_started
        # In a run of quick clicks, the second must not wipe the failure of the first.
        clears_notice = not step.unasked and all(job.step.unasked for job in self._jobs)

        def run() -> bool:
            if clears_notice:
                self._set(notice=(), notice_tone="plain")
            succeeded = self._try(step, work)
            if step not in (SAVING, WEIGHING) or number == self._jobs_started:  # one check serves a run of saves
                self._check_again()
            return succeeded

        self._jobs.append(Job(step, self._worker.submit(run), then))

    # On the worker thread

    def _set(self, **changes: Any) -> None:
        self.snapshot = replace(self.snapshot, **changes)

    def _log(self, *messages: str) -> None:
        heading = Paragraph(time.strftime("%H:%M:%S"), "quiet")
        if heading not in self.snapshot.log:
            self._set(log=(*self.snapshot.log, heading))
        self._set(log=(*self.snapshot.log, *map(Paragraph, messages)))

    def _tell(self, *notice: str, tone: str = "plain") -> None:
        notice = tuple(filter(None, notice))
        self._log(*notice)
        if self.snapshot.notice_tone != "error" or tone == "error":
            self._set(notice=notice, notice_tone=tone)

    def _try(self, step: Step, work: Callable[[lean.Options], object]) -> bool:
        if step.clears_failure:
            self._set(failure=None, news="")
        try:
            outcome = work(self.snapshot.options)
        except Exception as error:  # a bug, too, must reach the user
            return self._fail(step, failure_of(lean.explain(error)))
        if not isinstance(outcome, lean.Result):
            return True
        kind, reason, next_step = outcome.standing
        if kind == "failed":
            return self._fail(step, Failure(reason, next_step, "restart"))
        if step is RESTARTING and kind != "finishing":
            self._set(news=outcome.message)
        self._log(*(say("Backup: {path}", path=path) for path in outcome.backups), *outcome.warnings, *outcome.notes)
        self._tell(outcome.message)
        return True

    def _fail(self, step: Step, failure: Failure) -> bool:
        self._tell(failure.cause, failure.next_step, tone="error")
        if step.holds_main:
            self._set(failure=failure)
        return False

    def _check_again(self) -> None:
        self.snapshot = look_around(self.snapshot)

    def _drop_outdated_news(self, _: lean.Options) -> None:
        """Something outside the window may have applied, restored or updated."""
        old = self.snapshot
        new = look_around(old)
        if new.applied and not old.applied:
            new = replace(new, failure=None, notice=(), notice_tone="plain")
        elif old.applied and not new.applied and old.notice_tone == "plain":
            new = replace(new, notice=())
        if new.applied != old.applied:
            new = replace(new, news="")
        self.snapshot = new

    def _read_rows(self, options: lean.Options) -> None:
        self._check_again()
        basis = self.snapshot.basis
        self._set(tried_basis=basis)
        result = lean.wordings(options, self._log)
        self._set(rows=result.overrides, rows_basis=basis, switch_tokens=result.switch_tokens)

    def _edited(self, row: lean.Override, outranked_by: str) -> None:
        """Show the edit at once: reading the rows again takes seconds."""
        rows = {row_key(each): each for each in self.snapshot.rows}
        rows[row_key(row)] = replace(row, outranked_by=outranked_by)
        self._set(rows=tuple(rows.values()), rows_basis=None, tried_basis=None)
        if outranked_by:
            notice = "Saved, but {file} outranks it, so it has no effect. Take the entry out of that file."
            self._tell(say(notice, file=outranked_by), tone="warning")
        else:
            self._tell(SAVED)

    # Checking and applying

    def check(self) -> None:
        self._start(CHECKING, lambda _: None)

    def recheck(self) -> None:
        """Check without a sign of it, and keep a failure that the user may still be reading."""
        if not any(job.step is RECHECKING for job in self._jobs):
            self._start(RECHECKING, self._drop_outdated_news)

    def apply(self, attempt: Attempt = Attempt()) -> None:
        def work(options: lean.Options) -> lean.Result:
            self._set(attempt=attempt)
            options = replace(options, skip_missing=attempt.skip_missing, leave_behind=self.leave_behind)
            if attempt.auto is None:
                result = lean.apply(options, self._log)
            else:
                result = lean.set_auto(options, attempt.auto, self._log)
            self._check_again()
            self._set(rows=result.texts, rows_basis=self.snapshot.basis, tried_basis=self.snapshot.basis)
            return result

        self._start(APPLYING if attempt.auto is None else SWITCHING, work)

    def _change_and_apply(self, change: Callable[[lean.Options], lean.Result], then: Optional[Action] = None) -> None:
        """For an operation of the engine's that ends in an apply. Names that were skipped stay skipped."""

        def work(options: lean.Options) -> lean.Result:
            checked = self.snapshot.result
            attempt = Attempt(skip_missing=bool(checked and checked.skipped))
            self._set(attempt=attempt, rows_basis=None, tried_basis=None)
            return change(replace(options, skip_missing=attempt.skip_missing, leave_behind=self.leave_behind))

        self._start(APPLYING, work, then)

    def restart(self) -> None:
        self._start(RESTARTING, lambda options: lean.restart(options, self._log))

    def restore(self) -> None:
        self._start(RESTORING, lambda options: lean.restore(options, self._log))

    def capture(self, file: Path) -> None:
        self._start(READING, lambda options: lean.capture(options, file, self._log))

    def plan_auto(self, on: bool, then: Action) -> None:
        def work(options: lean.Options) -> None:
            self._set(attempt=Attempt(auto=on))
            self.plan = lean.set_auto(replace(options, leave_behind=self.leave_behind), on, self._log, dry_run=True)

        self._start(PLANNING, work, then)

    # Wording

    def read_rows(self, step: Step = READING) -> None:
        self._start(step, self._read_rows)

    def accept(self, name: str) -> None:
        self._change_and_apply(lambda options: lean.accept(options, name, self._log, exact=True))

    def save_wording(self, row: lean.Override, text: str, then: Optional[Action] = None) -> None:
        edited = replace(row, text=text, origin="private")
        self._start(SAVING, lambda options: self._edited(edited, lean.save_wording(options, row, text)), then)

    def use_hermes_text(self, row: lean.Override) -> None:
        edited = replace(row, text=row.hermes_text, origin="")
        self._start(SAVING, lambda options: self._edited(edited, lean.set_wording(options, row.kind, row.name, None)))

    def use_shipped_wording(self, row: lean.Override) -> None:
        self._start(SAVING, lambda options: self._edited(row, lean.reset_wording(options, row.kind, row.name)))

    # Switches and skills

    def set_switch(self, key: str, value: Any) -> None:
        self._clicked["switch", key] = value
        self._start(SAVING, lambda options: lean.set_switch(options, key, value))

    def list_skills(self) -> None:
        """The engine stores Hermes's answer, and the check that follows reads it."""
        self._start(LISTING, lambda options: lean.skill_settings(options, self._log, ask=True))

    def keep_description(self, skill: str, keep: bool) -> None:
        self._clicked["skill", skill] = keep
        self._start(SAVING, lambda options: lean.keep_description(options, skill, keep))

    def is_ticked(self, skill: lean.Skill) -> bool:
        return bool(self.as_clicked("skill", skill.name, skill.kept))

    # Savings

    def measure(self, step: Step = MEASURING) -> None:
        def work(options: lean.Options) -> None:
            result = lean.usage(options, self._log)
            self._set(usage=result.usage, advice=result.advice)
            if not step.unasked:
                self._tell(*result.notes)

        self._start(step, work)

    def _measure_again(self) -> None:
        if self.snapshot.usage:
            self.measure(REMEASURING)

    def fit(self, advice: lean.Advice) -> None:
        def change(options: lean.Options) -> lean.Result:
            return lean.set_fit(options, [advice], self._log, keep=lean.fitted(options))

        self._change_and_apply(change, self._measure_again)

    def undo_fit(self, *kinds: str) -> None:
        def change(options: lean.Options) -> lean.Result:
            others = [kind for kind in lean.fitted(options) if kind not in kinds]
            return lean.set_fit(options, (), self._log, keep=others)

        self._change_and_apply(change, self._measure_again)

    # Drafts

    def _current_worksheet(self, options: lean.Options, *, with_model: bool = False) -> lean.Draft:
        """Read again after any change. Which model would be asked, and what it has answered, no stamp can tell."""
        self._check_again()
        all_tools = self.all_tools
        basis = self.snapshot.basis, all_tools
        if with_model or self.snapshot.worksheet_basis != basis:
            result = lean.worksheet(options, progress=self._log, all_tools=all_tools, with_model=with_model)
            self._set(worksheet=result.draft, worksheet_basis=basis)
            self._tell(result.message, *result.notes)
        assert self.snapshot.worksheet
        return self.snapshot.worksheet

    def _open_worksheet(self, options: lean.Options) -> None:
        self._set(worksheet_basis=None)  # a chat may have loaded another tool
        self._current_worksheet(options)

    def take_all_tools(self, wanted: bool) -> None:
        self.all_tools = wanted
        self._start(READING, self._current_worksheet)

    def open_draft(self) -> None:
        if not self.is_drafting:
            self.is_drafting = True
            self._start(READING, self._open_worksheet)

    def close_draft(self) -> None:
        self.is_drafting = False

    def copy_worksheet(self, copy: Action) -> None:
        def work(options: lean.Options) -> None:
            self._current_worksheet(options)
            self._tell(say('Copied. Paste it into any chat, copy the reply, and press "Paste the reply".'))

        self._start(READING, work, copy)

    def plan_asking(self, then: Action) -> None:
        def work(options: lean.Options) -> None:
            self.asking_plan = lean.draft_plan(self._current_worksheet(options, with_model=True))

        self._start(READING, work, then)

    def ask_model(self) -> None:
        """Only once the user has agreed to `asking_plan`: this uses the network, and their key."""
        self._stop_asking = stop = threading.Event()
        planned = self.snapshot

        def before_each_part(step: str) -> None:
            if stop.is_set():
                raise CancelledError
            self._tell(step)

        def work(_: lean.Options) -> None:
            assert planned.worksheet
            with contextlib.suppress(CancelledError):
                self._set(draft=lean.ask_model(planned.options, planned.worksheet, before_each_part))
            self._tell()

        self._start(ASKING, work)

    def read_reply(self, reply: str) -> None:
        def work(options: lean.Options) -> None:
            self._set(draft=lean.read_answer(self._current_worksheet(options), reply))

        self._start(WEIGHING, work)

    def tick_pairs(self, pairs: Sequence[lean.Pair], ticked: bool) -> None:
        changed = {pair.ids: replace(pair, refused="" if ticked else UNTICKED) for pair in pairs}

        def work(_: lean.Options) -> None:
            if draft := self.snapshot.draft:
                draft = replace(draft, pairs=tuple(changed.get(pair.ids, pair) for pair in draft.pairs))
                if self._last_tick is work:  # working out the saving is slow, so once serves a run of ticks
                    draft = lean.with_pairs(draft, draft.pairs)
                self._set(draft=draft)

        self._last_tick = work
        for pair in pairs:
            self._clicked["pair", pair.ids[0]] = ticked
        self._start(WEIGHING, work)

    def is_pair_ticked(self, pair: lean.Pair) -> bool:
        return bool(self.as_clicked("pair", pair.ids[0], not pair.refused))

    def adopt(self) -> None:
        def change(options: lean.Options) -> lean.Result:
            assert self.snapshot.draft
            result = lean.adopt(options, self.snapshot.draft, self._log)
            self._set(draft=None, news=lean.HOW_TO_UNDO_DRAFTS)
            return result

        self._change_and_apply(change, self.close_draft)

    def undo_drafts(self) -> None:
        def change(options: lean.Options) -> lean.Result:
            result = lean.undo_drafts(options, self._log)
            self._set(news=result.notes[0])  # that note says what was undone
            return result

        self._change_and_apply(change, self.close_draft)

    @property
    def holds_reply(self) -> bool:
        """One that is not saved, or is on its way."""
        steps = [job.step for job in self._jobs]
        return DROPPING not in steps and (ASKING in steps or self.snapshot.draft is not None)

    def drop_reply(self) -> None:
        self._stop_asking.set()
        self._start(DROPPING, lambda _: self._set(draft=None))

    # What the window remembers

    def _remember(self, **changes: Any) -> None:
        if "profile" in changes:  # the figures were another profile's
            self._set(usage=None, advice=(), switch_tokens={})
        self._set(options=replace(self.snapshot.options, **changes))
        lean.remember_options(self.snapshot.options)

    def choose_folder(self, folder: str) -> None:
        """An empty name goes back to the usual places."""
        name = folder.strip().strip('"')

        def work(_: lean.Options) -> None:
            self._set(rows=())  # so nothing in the new folder runs until the user asks
            self._remember(hermes_root=Path(name) if name else None, profile=None)

        self._start(CHECKING, work)

    def choose_profile(self, profile: str) -> None:
        self._start(CHECKING, lambda _: self._remember(profile=profile))

    def choose_language(self, language: str) -> None:
        """A failure stays: it may be what the user wants to read."""
        self._start(RECHECKING, lambda _: self._remember(language=language))

    def use_config(self, file: Path, used: bool) -> None:
        def work(options: lean.Options) -> None:
            others = tuple(each for each in options.add_configs if each != file)
            self._remember(add_configs=(*others, file) if used else others)

        self._start(CHECKING, work)


# ======================================================================================================
# 3. States
# ======================================================================================================


APPLY, RESTART, CHECK_AGAIN = say("Apply"), say("Restart"), say("Check again")


class Offer(NamedTuple):
    """A second button. `asks`: the user has yet to see the plan for the other mode."""

    label: str
    attempt: Attempt
    asks: bool = False


class Banner(NamedTuple):
    """The state of the main window. `kind` picks the icon and the colour."""

    kind: str
    title: str
    advice: str
    notes: tuple[str, ...] = ()
    failure: Optional[Failure] = None
    offer: Optional[Offer] = None
    button: str = APPLY  # the big one


SEE_BELOW = say("The cause and the next step are below.")
NEEDS_APPLY = say("Needs an apply")
NEEDS_RESTART = say("Needs a restart")
STANDINGS = {  # each Standing.kind that the big button settles: (title, advice)
    "never": (say("Not applied yet"), say("Press the button to give Hermes the short wording.")),
    "restored": (say("Restored"), say("Hermes has its own wording again.")),
    "hermes_changed": (say("Needs re-apply"), say("Hermes has changed. Press the button.")),
    "config_changed": (NEEDS_APPLY, say("The wording or a setting changed. Press the button.")),
    "unverified": (say("Not verified yet"), say("Press the button to verify it on this Hermes.")),
    "new_profile": (NEEDS_APPLY, say("A new profile lacks it. Press the button.")),
    "unconfirmed": (
        say("On, not yet confirmed"),
        say("Something has changed. Your next new chat will confirm it, or the button does so now."),
    ),
}
GATEWAY_STANDINGS = {  # Standing.kind: (title, the big button)
    "restart": (NEEDS_RESTART, RESTART),
    "restart_by_hand": (NEEDS_RESTART, CHECK_AGAIN),
    "finishing": (say("Waiting for the gateway"), CHECK_AGAIN),
}


def banner(snapshot: Snapshot, step: Optional[Step] = None) -> Banner:
    """`step` is the work in hand, if any."""
    result, patience = snapshot.result, say("This usually takes a few seconds.")
    if step and step.holds_main:
        return Banner("busy", step.words, patience)
    if failure := snapshot.failure:
        advice = say("Nothing was changed.") if failure.nothing_changed else SEE_BELOW
        state = _failure_banner(failure, say("Failed"), advice, snapshot.attempt)
        return state._replace(button=_big_button(result))
    if snapshot.check_failure:
        return _failure_banner(snapshot.check_failure, say("Cannot apply"), SEE_BELOW, Attempt())
    if result is None:
        return Banner("busy", CHECKING.words, patience)
    notes = _banner_notes(result, snapshot.news)
    return _ok_banner(result, notes) if snapshot.applied else _amber_banner(result, notes)


def _banner_notes(result: lean.Result, news: str) -> tuple[str, ...]:
    """The box is small, so what the user is to do comes first."""
    notes, others = [news], list(result.notes)
    if result.long_chats:
        notes.append(others.pop(0))
    if result.skipped:
        notes.append(say("Skipped, as this Hermes lacks them: {names}", names=", ".join(result.skipped)))
    return tuple(filter(None, [*notes, *result.warnings, *others]))


def _failure_banner(failure: Failure, title: str, advice: str, attempt: Attempt) -> Banner:
    if failure.code == "not_found":
        return Banner("not_found", say("Hermes not found"), say("Pick Hermes's folder in Advanced."))
    offers = {
        "missing": Offer(say("Skip missing names and apply"), replace(attempt, skip_missing=True)),
        "unwritable": Offer(say("Use automatic mode..."), replace(attempt, auto=True), asks=True),
    }
    return Banner("error", title, advice, failure=failure, offer=offers.get(failure.code))


def _big_button(result: Optional[lean.Result]) -> str:
    if result and result.standing.kind in GATEWAY_STANDINGS:
        return GATEWAY_STANDINGS[result.standing.kind][1]
    return APPLY


def _amber_banner(result: lean.Result, notes: tuple[str, ...]) -> Banner:
    kind, reason, next_step = result.standing
    if kind in GATEWAY_STANDINGS:
        title, button = GATEWAY_STANDINGS[kind]
        notes = (reason, *notes) if result.cause else notes
        offer = Offer(say("Apply instead"), Attempt()) if result.cause == "restored" else None
        return Banner("needs_apply", title, next_step, notes, offer=offer, button=button)
    if next_step and kind != "unconfirmed":  # the button alone will not do
        title = say("Not reaching the model") if kind == "not_sent" else say("One step is left")
        return Banner("needs_apply", title, SEE_BELOW, notes, Failure(reason, next_step, "error"))
    if result.mode == "auto":  # the engine knows what the plugin has reported
        return Banner("needs_apply", *STANDINGS[kind], (reason, *notes))
    offer = None
    if kind == "hermes_changed":
        offer = Offer(say("To keep it through updates, use automatic mode..."), Attempt(auto=True), asks=True)
    return Banner("needs_apply", *STANDINGS[kind], notes, offer=offer)


def _ok_banner(result: lean.Result, notes: tuple[str, ...]) -> Banner:
    title = say("All good")
    if result.skipped:
        title = say("Applied in part")
    elif result.warnings:
        title = say("Applied, with warnings")
    if result.mode == "auto":
        return Banner("ok", title, say("Automatic mode is on, and outlasts updates."), notes)
    attempt = Attempt(auto=True, skip_missing=bool(result.skipped))
    offer = Offer(say("A Hermes update undoes this. Use automatic mode..."), attempt, asks=True)
    return Banner("ok", title, say("New chats use it, in any Hermes started since the apply."), notes, offer=offer)


def saving_title(saving: Optional[lean.Saving]) -> str:
    if saving is None:
        return say("Your saving will show here")
    percent = round(abs(saving.percent))
    if saving.percent < 0:
        return say("Last measured: {percent}% more", percent=percent)
    return say("Last measured: {percent}% less", percent=percent)


def draft_link(snapshot: Snapshot) -> str:
    """Or "" where there is too little to shorten, or a draft could not be applied."""
    tokens = snapshot.result.draftable_tokens if snapshot.result else 0
    if tokens < lean.WORTH_A_DRAFT or snapshot.check_failure:
        return ""
    return say("Have a model shorten another {tokens:,} tokens...", tokens=tokens)


def status_line(snapshot: Snapshot, step: Optional[Step]) -> tuple[tuple[str, ...], str]:
    """What the foot of Advanced says, and in which tone."""
    if step and not (step.unasked and snapshot.notice):
        return (step.words,), "plain"
    if snapshot.notice_tone != "plain":
        return snapshot.notice, snapshot.notice_tone
    if snapshot.check_failure:
        return (snapshot.check_failure.cause, snapshot.check_failure.next_step), "error"
    if snapshot.notice or snapshot.result is None:
        return snapshot.notice, "plain"
    return (snapshot.result.message,), "plain"


# ======================================================================================================
# 4. Editing
# ======================================================================================================


class Status(NamedTuple):
    words: str
    icon: str  # a kind of state, or "waiting" or "idle"


KINDS = {  # those that can be edited
    "tool": say("Tool"),
    "parameter": say("Parameter"),
    "prompt": say("Prompt text"),
    "rewrite": say("Prompt text"),
}
STATUSES = {
    "live": Status(say("Live"), "ok"),
    "conditional": Status(say("Sent in some chats"), "idle"),
    "inactive": Status(say("Not sent"), "idle"),
    "own": Status(say("No short wording"), "idle"),
    "missing": Status(say("Not in this Hermes"), "error"),
    "dead": Status(say("Has no effect"), "error"),
}
ORIGINS = {
    "shipped": say("Shipped wording"),
    "private": say("With your changes"),
    "other": say("Changed by a file"),
    "": say("Same as Hermes's"),
}
SAVE_AND_APPLY = say("Save and apply")
FIT_BUTTONS = {  # the keys of FIT_KEYS
    "defer": say("Defer tools..."),
    "catalog": say("Shorten the catalog..."),
    "skills": say("Unlist idle skills..."),
    "descriptions": say("Describe my skills..."),
}


@functools.lru_cache(maxsize=8192)
def tokens(text: str) -> int:
    return lean.estimate_tokens(text)


def needs_a_look(row: lean.Override) -> bool:
    return bool(row.warnings) or row.status in ("missing", "dead")


def family_of(row: lean.Override) -> str:
    """The key of a parameter's tool, or else the row's own."""
    return f"tool {row.name.partition('.')[0]}" if row.kind == "parameter" else row_key(row)


def listed_rows(rows: Iterable[lean.Override], search: str = "") -> list[lean.Override]:
    """Parameters follow their tool. First come matches in the name, what needs a look, what is sent, the largest."""
    wanted = search.strip().lower()
    families: dict[str, list[lean.Override]] = {}
    for row in rows:
        is_editable = row.kind in KINDS and row.status != "absent"
        if is_editable and wanted in f"{row.name}\n{row.hermes_text}\n{row.text}".lower():
            families.setdefault(family_of(row), []).append(row)

    def rank(*family: lean.Override) -> tuple[bool, bool, bool, int]:
        return (
            not any(wanted in row.name.lower() for row in family),
            not any(map(needs_a_look, family)),
            not any(row.in_request for row in family),
            -sum(tokens(row.hermes_text) for row in family),
        )

    listed = []
    for family in sorted(families.values(), key=lambda family: rank(*family)):
        listed += sorted(family, key=lambda row: (row.kind == "parameter", rank(row)))
    return listed


def _is_held_up(result: Optional[lean.Result]) -> bool:
    return not result or result.standing.kind in (*GATEWAY_STANDINGS, "unconfirmed", "not_sent", "unverified")


def row_status(row: lean.Override, snapshot: Snapshot) -> Status:
    """The engine's "live" means only that an apply would send it, and only as of when the rows were read."""
    if not snapshot.rows_are_current:
        return Status(say("Not read again yet"), "busy")
    status = STATUSES.get(row.status, STATUSES["missing"])
    if row.status in ("live", "conditional", "own") and row.is_pending:
        status = Status(say("Waiting for an apply"), "waiting")
    elif row.status in ("live", "conditional") and _is_held_up(snapshot.result):
        status = Status(say("Applied, but not known to reach the model"), "waiting")
    if row.warnings and status.icon != "error":
        return Status(status.words, "needs_apply")
    return status


def row_notes(row: lean.Override, *, edited: bool = False) -> list[Paragraph]:
    notes = []
    if row.outranked_by:
        outranked = say("{file} outranks this window: what you save here has no effect.", file=row.outranked_by)
        notes.append(Paragraph(outranked, "warning"))
    elif row.origin == "other":
        notes.append(Paragraph(say("{file} changes this text.", file=Path(row.file).name)))
    if row.detail and row.detail not in row.warnings:
        notes.append(Paragraph(row.detail))
    notes += [Paragraph(warning, "warning") for warning in row.warnings]
    notes += [Paragraph(change, "added" if change.startswith("+") else "removed") for change in row.changes]
    if row.unread:
        notes.append(Paragraph(say("The marked sentences are newer than this wording, and are sent in full.")))
    if edited:
        saving = say("Save stores only what you changed, and the rest goes on following Hermes and the short wording.")
        notes.append(Paragraph(in_turn(saving, say("A new sentence may move to the end."))))
    return notes


def token_count(text: str, hermes_text: str) -> str:
    count = lean.estimate_tokens(text)
    own = tokens(hermes_text)
    if count == own or not own:
        return f"~{count:,} tokens"
    return f"~{count:,} tokens ({count / own - 1:+.0%})"


def matching_skills(settings: Optional[lean.SkillSettings], search: str) -> list[lean.Skill]:
    if settings is None:
        return []
    wanted = search.strip().lower()
    return [skill for skill in settings.skills if wanted in f"{skill.name}\n{skill.description}".lower()]


def usage_summary(usage: lean.Usage) -> str:
    sentences: list[str] = [say("No chat was counted in that time.")]
    if usage.platforms:
        share = usage.tokens_saved / max(1, usage.input_tokens + usage.tokens_saved)
        template = (
            "{short:,} of {chats:,} chats got the short wording, which saved about {share:.0%} of all input tokens."
        )
        sentences = [say(template, short=usage.short_chats, chats=usage.chats, share=share)]
    if usage.cached_tokens:
        sentences.append(say("Cached input costs less, so saving it is worth less."))
    return in_turn(*sentences)


def usage_facts(usage: lean.Usage, advice: Iterable[lean.Advice]) -> list[Paragraph]:
    """The advice that only the user can take, and what the chats have not called."""
    facts = []
    for each in advice:
        if each.kind not in lean.FIT_KEYS:
            facts.append(Paragraph(in_turn(each.summary, each.cost, change_to_requests(each))))
    if usage.incomplete:
        return [*facts, Paragraph(in_turn(*usage.incomplete, say("So nothing is listed as not called.")))]
    if usage.too_early:
        facts.append(Paragraph(say("There are too few chats yet to tell what you do not use.")))
    unused = {
        "Tools not called: {count}, for {tokens:,} tokens a request.": ("tool", usage.unused_tools),
        "MCP servers not called: {count}, for {tokens:,} tokens a request.": ("server", usage.unused_servers),
        "Skills not loaded: {count}, for {tokens:,} tokens a request.": ("skill", usage.unused_skills),
    }
    for template, (kind, names) in unused.items():
        if names:
            cost = sum(usage.costs[f"{kind} {name}"] for name in names)
            facts += [Paragraph(say(template, count=len(names), tokens=cost)), Paragraph(", ".join(names), "quiet")]
    return facts


def change_to_requests(advice: lean.Advice) -> str:
    return say("Each request changes by {change:+,} tokens.", change=-advice.tokens_saved)


class Question(NamedTuple):
    """`answers` has a label and an action for each button. One more button, Cancel, does nothing."""

    title: str
    paragraphs: Sequence[str]
    answers: dict[str, Action]


class Editor:
    """The row that is open and the text in its box. Nothing here drops unsaved text without asking."""

    SAVE = say("Save")
    DISCARD = say("Don't save")
    REPLACE = say("Replace")
    BRING = say("Bring it over")
    LEAVE = say("Leave it behind")

    def __init__(self, session: Session, ask: Callable[[Question], object]) -> None:
        self.session = session
        self.ask = ask
        self.row: Optional[lean.Override] = None
        self.text = ""

    @property
    def unsaved(self) -> bool:
        return self.row is not None and self.text != self.row.text

    def discard(self) -> None:
        self.text = self.row.text if self.row else ""

    def follow(self) -> None:
        """Take up the latest reading of the open row. Unsaved text stays, even if its row has gone."""
        if self.row:
            latest = self._find(row_key(self.row))
            if self.unsaved:
                self.row = latest or self.row
            else:
                self.row = latest
                self.discard()

    def _find(self, key: str) -> Optional[lean.Override]:
        return next((row for row in self.session.snapshot.rows if row_key(row) == key), None)

    def open(self, key: str) -> None:
        def move() -> None:
            self.row = self._find(key)
            self.discard()

        if self.row is None or row_key(self.row) != key:
            self.once_saved(move)

    def save(self, then: Optional[Action] = None) -> None:
        if self.row and self.unsaved:
            self.session.save_wording(self.row, self.text, then)

    def once_saved(self, action: Action) -> None:
        """Do `action`, but first ask what is to become of unsaved text. A save that fails stops it."""
        self.follow()
        if self.row is None or not self.unsaved:
            action()
            return

        def save_first() -> None:
            self.save(then=lambda: self.once_saved(action))  # asks again if the user has typed on

        def discard_first() -> None:
            self.discard()
            action()

        title = say("Save your wording?")
        body = say("Your wording for {name} is not saved.", name=self.row.name)
        self.ask(Question(title, [body], {self.SAVE: save_first, self.DISCARD: discard_first}))

    def once_ready(self, apply: Action) -> None:
        """For whatever ends in an apply: first ask about unsaved text, and about wording in another copy."""

        def go_ahead(leave_behind: bool) -> None:
            self.session.leave_behind = leave_behind
            apply()

        def ask_about_the_other_copy() -> None:
            result = self.session.snapshot.result
            if not result or not result.other_copy:
                go_ahead(False)
                return
            paragraphs = [result.other_copy, say("If you leave it behind, Hermes no longer sends it.")]
            answers: dict[str, Action] = {self.BRING: lambda: go_ahead(False), self.LEAVE: lambda: go_ahead(True)}
            self.ask(Question(say("Bring your wording over?"), paragraphs, answers))

        self.once_saved(ask_about_the_other_copy)

    def use_shipped_wording(self) -> None:
        self._replace_with(self.session.use_shipped_wording)

    def use_hermes_text(self) -> None:
        self._replace_with(self.session.use_hermes_text)

    def _replace_with(self, change: Callable[[lean.Override], None]) -> None:
        row = self.row
        if row is None:
            return

        def go_ahead() -> None:
            self.discard()
            change(row)

        if self.unsaved or row.origin == "private" or row.outranked_by:
            title = say("Replace your wording?")
            body = say("What you wrote for {name} will be deleted.", name=row.name)
            self.ask(Question(title, [body], {self.REPLACE: go_ahead}))
        else:
            go_ahead()


def fit_question(advice: lean.Advice, go_ahead: Action) -> Question:
    paragraphs = [in_turn(advice.summary, change_to_requests(advice)), advice.cost]
    if advice.kind == "skills":  # its summary only counts them
        paragraphs.append(", ".join(advice.names))
    return Question(say("Make this change?"), paragraphs, {SAVE_AND_APPLY: go_ahead})


def struck_through(pair: lean.Pair) -> Iterator[Paragraph]:
    """Hermes's text, in runs of words that stay and words that are left out."""
    position = 0
    for start, end in pair.left_out:
        yield Paragraph(pair.hermes_text[position:start])
        yield Paragraph(pair.hermes_text[start:end], "removed")
        position = end
    yield Paragraph(pair.hermes_text[position:])


def draft_summary(draft: lean.Draft) -> str:
    refusals = [pair.refused for pair in draft.pairs]
    ticked, unticked = refusals.count(""), refusals.count(UNTICKED)
    counts = say(
        "Ticked: {ticked}. Unticked: {unticked}. Refused: {refused}. Unanswered: {unanswered}. Unknown IDs: {unknown}.",
        ticked=ticked,
        unticked=unticked,
        refused=len(refusals) - ticked - unticked,
        unanswered=draft.unanswered,
        unknown=draft.unknown_ids,
    )
    template = "This saves about {tokens:,} tokens a request, and {deferred:,} in deferred tools."
    return in_turn(say(template, tokens=draft.tokens_saved, deferred=draft.deferred_tokens_saved), counts)


def draft_status(snapshot: Snapshot, step: Optional[Step]) -> list[Paragraph]:
    """What the foot of the draft's window says. While the model is asked, the notice is its progress."""
    if step and not step.unasked and not (step is ASKING and snapshot.notice):
        return [Paragraph(step.words)]
    return [Paragraph(message, snapshot.notice_tone) for message in snapshot.notice]


class Drafter:
    """Nothing here sends anything to a model, or throws its reply away, without asking."""

    SEND = say("Send")
    DROP = say("Throw it away")
    UNDO = say("Undo and apply")
    REPLACES = say("The new reply takes the place of the one that is shown.")

    def __init__(self, editor: Editor) -> None:
        self.editor, self.session, self.ask = editor, editor.session, editor.ask

    def ask_model(self) -> None:
        def show_plan() -> None:
            paragraphs = [self.session.asking_plan]
            if self.session.holds_reply:
                paragraphs.append(self.REPLACES)
            self.ask(Question(say("Ask Hermes's model?"), paragraphs, {self.SEND: self.session.ask_model}))

        self.session.plan_asking(show_plan)

    def paste(self, reply: str) -> None:
        read = functools.partial(self.session.read_reply, reply)
        if self.session.holds_reply:
            self.ask(Question(say("Replace the reply?"), [self.REPLACES], {Editor.REPLACE: read}))
        else:
            read()

    def adopt(self) -> None:
        self.editor.once_ready(self.session.adopt)

    def undo_all(self) -> None:
        body = say("Every sentence that a draft has cut is sent in full again. The drafts are backed up first.")
        go_ahead = functools.partial(self.editor.once_ready, self.session.undo_drafts)
        self.once_dropped(lambda: self.ask(Question(say("Undo every draft?"), [body], {self.UNDO: go_ahead})))

    def once_dropped(self, action: Action) -> None:
        """Do `action`, but first ask whether a reply may be lost."""

        def drop_first() -> None:
            self.session.drop_reply()
            action()

        if self.session.holds_reply:
            body = say("This draft is not applied. What Hermes's model has answered is kept; a pasted reply is not.")
            self.ask(Question(say("Throw the reply away?"), [body], {self.DROP: drop_first}))
        else:
            action()


# ======================================================================================================
# 5. Look
# ======================================================================================================

PAPER, PANEL, LINE, INK, QUIET = "#ffffff", "#f3f5f8", "#cdd3dc", "#1b2430", "#566170"
BLUE, DARK_BLUE, PALE_BLUE, GREY = "#1a62d6", "#124aa6", "#dbe8fc", "#98a3b3"
GREEN, AMBER, RED = "#187a3e", "#b86a00", "#c22a2a"
TONES = {  # state: (strong colour, background)
    "ok": (GREEN, "#e4f5ea"),
    "needs_apply": (AMBER, "#ffefc7"),
    "not_found": (RED, "#fde8e8"),
    "error": (RED, "#fde8e8"),
    "busy": (QUIET, PANEL),
}
TEXT_TONES = {"plain": INK, "quiet": QUIET, "warning": "#965500", "error": RED, "added": GREEN, "removed": RED}
INDICATOR_WIDTH = 24  # of a check box or a radio button, with the space after it
FAMILIES = ("Microsoft JhengHei UI", "Microsoft JhengHei", "PingFang TC", "Noto Sans CJK TC", "Noto Sans TC")

Stroke = tuple[float, float, float, float, float]  # a round-ended line in a unit square: x0, y0, x1, y1, radius
DISC: list[Stroke] = [(0.5, 0.5, 0.5, 0.5, 0.48)]
TICK: list[Stroke] = [(0.29, 0.52, 0.44, 0.66, 0.05), (0.44, 0.66, 0.72, 0.36, 0.05)]
HOOK = [(0.5 + 0.13 * math.sin(n * 0.45), 0.38 - 0.13 * math.cos(n * 0.45)) for n in range(-3, 7)] + [(0.5, 0.58)]
RING_HOLE: list[Stroke] = [(0.5, 0.5, 0.5, 0.5, 0.39)]
DOT: list[Stroke] = [(0.5, 0.5, 0.5, 0.5, 0.2)]
LOGO: list[Stroke] = [(0.24, 0.36, 0.76, 0.36, 0.08), (0.24, 0.64, 0.42, 0.64, 0.08)]
ICONS: dict[str, tuple[str, list[Stroke]]] = {  # a state: the colour of its disc, and its glyph
    "ok": (GREEN, TICK),
    "needs_apply": (AMBER, [(0.5, 0.27, 0.5, 0.55, 0.055), (0.5, 0.73, 0.5, 0.73, 0.063)]),
    "error": (RED, [(0.34, 0.34, 0.66, 0.66, 0.05), (0.66, 0.34, 0.34, 0.66, 0.05)]),
    "not_found": (RED, [*((*a, *b, 0.045) for a, b in zip(HOOK, HOOK[1:])), (0.5, 0.74, 0.5, 0.74, 0.058)]),
    "busy": (GREY, [(x, 0.5, x, 0.5, 0.06) for x in (0.3, 0.5, 0.7)]),
    "waiting": (BLUE, [(0.5, 0.27, 0.5, 0.53, 0.055), (0.5, 0.53, 0.68, 0.62, 0.055)]),
    "idle": (GREY, RING_HOLE),
}


def _square(corner_radius: float) -> list[Stroke]:
    """A filled square with round corners: its four edges, and a disc that fills the middle."""
    corners = [(0.19, 0.19), (0.81, 0.19), (0.81, 0.81), (0.19, 0.81), (0.19, 0.19)]
    edges = [(*start, *end, corner_radius) for start, end in zip(corners, corners[1:])]
    return [*edges, (0.5, 0.5, 0.5, 0.5, 0.31 + corner_radius)]


BOX, BOX_HOLE = _square(0.19), _square(0.125)
BOX_TICK: list[Stroke] = [(0.25, 0.52, 0.43, 0.69, 0.065), (0.43, 0.69, 0.76, 0.32, 0.065)]


def _coverage(strokes: list[Stroke], x: float, y: float, size: int) -> float:
    """How much of the pixel at (x, y) the strokes cover."""
    best = -1.0
    for x0, y0, x1, y1, radius in strokes:
        dx, dy = x1 - x0, y1 - y0
        along = min(1.0, max(0.0, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1)))
        best = max(best, radius - math.hypot(x - x0 - along * dx, y - y0 - along * dy))
    return min(1.0, max(0.0, best * size + 0.5))


class Look:
    """Sizes are given for 100% and scaled here, so that nothing is stretched afterwards."""

    def __init__(self, root: tk.Tk) -> None:
        self.root = root
        installed = set(font.families(root))
        self.family = next((name for name in FAMILIES if name in installed), "") or str(
            font.Font(root, font="TkDefaultFont").actual("family")
        )
        dots_per_inch = root.winfo_fpixels("1i")
        if sys.platform == "linux":  # desktops scale fonts through Xft.dpi, which Tk does not report
            inch_high = font.Font(root, family=self.family, size=72)
            em_space = inch_high.measure("\u2003")
            if em_space < 1.5 * inch_high.metrics("linespace"):  # a Tk without Xft draws it as six characters
                dots_per_inch = em_space
        self.scale = max(1.0, round(dots_per_inch / 24) / 4)
        self._images: dict[Any, tk.PhotoImage] = {}
        self.gap = self.px(8)
        self.line_height = font.Font(root, font=self.font(9)).metrics("linespace")
        self.measure = {size: functools.cache(font.Font(root, font=self.font(size)).measure) for size in (9, 10)}
        style = ttk.Style(root)
        self._style_text(style)
        self._style_buttons(style)
        self._style_fields(style)
        self._style_lists(style)
        self._style_choices(style)

    def px(self, size: float) -> int:
        return round(size * self.scale)

    def font(self, size: int = 10, style: str = "normal") -> tuple[str, int, str]:
        return self.family, round(size * 4 / 3) if sys.platform == "darwin" else size, style

    def image(self, size: int, background: str, *layers: tuple[str, list[Stroke]]) -> tk.PhotoImage:
        """Strokes in colours, with smooth edges, which Tk's canvas does not give."""
        key = (size, background, *((colour, *strokes) for colour, strokes in layers))
        if key not in self._images:
            side = self.px(size)
            rgb = {name: bytes.fromhex(name[1:]) for name in (background, *(colour for colour, _ in layers))}

            def pixel(column: int, row: int) -> str:
                mixed = list(map(float, rgb[background]))
                for colour, strokes in layers:
                    cover = _coverage(strokes, (column + 0.5) / side, (row + 0.5) / side, side)
                    mixed = [old + (new - old) * cover for old, new in zip(mixed, rgb[colour])]
                return "#" + bytes(map(round, mixed)).hex()

            self._images[key] = tk.PhotoImage(master=self.root, width=side, height=side)
            self._images[key].put(" ".join(f"{{{' '.join(pixel(x, y) for x in range(side))}}}" for y in range(side)))
        return self._images[key]

    def icon(self, state: str, size: int = 16, background: str = PAPER) -> tk.PhotoImage:
        colour, glyph = ICONS[state]
        return self.image(size, background, (colour, DISC), (PAPER, glyph))

    def mark(self, colour: str, glyph: list[Stroke] = RING_HOLE) -> tk.PhotoImage:
        """A small disc with a glyph or, without one, a ring."""
        return self.image(16, PAPER, (colour, DISC), (PAPER, glyph))

    def check_box(self, ticked: bool, *, locked: bool = False) -> tk.PhotoImage:
        if ticked:
            return self.image(16, PAPER, (GREY if locked else BLUE, BOX), (PAPER, BOX_TICK))
        return self.image(16, PAPER, (LINE if locked else QUIET, BOX), (PAPER, BOX_HOLE))

    def _style_text(self, style: ttk.Style) -> None:
        style.theme_use("clam")  # the one theme that takes colours on every system
        style.configure(".", background=PAPER, foreground=INK, font=self.font(), troughcolor=PANEL)
        style.configure(".", bordercolor=LINE, lightcolor=PAPER, darkcolor=PAPER)
        style.map(".", background=[], foreground=[("disabled", GREY)])
        style.configure("Quiet.TLabel", foreground=QUIET, font=self.font(9))
        style.configure("Heading.TLabel", font=self.font(9, "bold"))
        style.configure("Title.TLabel", font=self.font(10, "bold"))
        for kind, (strong, pale) in TONES.items():
            style.configure(f"{kind}.TFrame", background=pale)
            style.configure(f"{kind}.TLabel", background=pale)
            style.configure(f"Strong.{kind}.TLabel", foreground=strong, font=self.font(14, "bold"))

    def _style_buttons(self, style: ttk.Style) -> None:
        px = self.px
        buttons = {  # style: (at rest, under the pointer, disabled)
            "TButton": (PANEL, PALE_BLUE, PANEL),
            "Big.TButton": (BLUE, DARK_BLUE, "#b4c6e4"),
            "Blue.TButton": (BLUE, DARK_BLUE, "#b4c6e4"),
            "Link.TButton": (PAPER, PAPER, PAPER),
        }
        for name, (rest, active, disabled) in buttons.items():
            colours = [("disabled", disabled), ("active", active), ("", rest)]
            edge: Any = [("", LINE)] if name == "TButton" else colours
            style.map(name, background=colours, lightcolor=colours, darkcolor=colours, bordercolor=edge)
        style.configure("TButton", padding=(px(10), px(3)), width=0, focusthickness=px(1))
        for name in ("Big.TButton", "Blue.TButton"):
            style.configure(name, focuscolor=PAPER)
            style.map(name, foreground=[("", PAPER)])
        style.configure("Big.TButton", font=self.font(14, "bold"), padding=px(9))
        style.configure(
            "Link.TButton", foreground=BLUE, font=self.font(10, "underline"), padding=px(2), justify="center"
        )

    def _style_fields(self, style: ttk.Style) -> None:
        px = self.px
        style.configure("TEntry", padding=px(4))
        style.configure("TCombobox", padding=px(4), arrowsize=px(14))
        style.map("TCombobox", fieldbackground=[("", PAPER)], background=[("", PANEL)], foreground=[("", INK)])
        self.root.option_add("*TCombobox*Listbox.font", self.font())
        style.configure("TNotebook", tabmargins=0)
        style.configure("TNotebook.Tab", focuscolor=QUIET)
        style.map(
            "TNotebook.Tab",
            background=[("selected", PAPER), ("", PANEL)],
            foreground=[("selected", BLUE), ("", QUIET)],
            lightcolor=[("", PAPER)],
            padding=[("", (px(10), px(4)))],
        )

    def _style_lists(self, style: ttk.Style) -> None:
        px = self.px
        style.configure("Treeview", rowheight=px(22), fieldbackground=PAPER, indent=0, font=self.font(9))
        style.map("Treeview", background=[("selected", PALE_BLUE)], foreground=[("selected", INK)])
        style.configure("Treeview.Heading", background=PANEL, foreground=QUIET, font=self.font(9), relief="flat")
        style.configure("Treeview.Heading", padding=px(3))
        cell: Any = [("Treeitem.image", {"side": "left", "sticky": ""}), ("Treeitem.text", {"sticky": "we"})]
        style.layout("Item", [("Treeitem.padding", {"sticky": "nswe", "children": cell})])
        style.configure("Item", padding=(px(5), 0))
        thumb: Any = [("Vertical.Scrollbar.thumb", {"sticky": "nswe"})]
        style.layout("Vertical.TScrollbar", [("Vertical.Scrollbar.trough", {"sticky": "ns", "children": thumb})])
        style.configure("TScrollbar", arrowsize=px(10), gripcount=0, bordercolor=PANEL, lightcolor=LINE, darkcolor=LINE)
        slider = [("disabled", PANEL), ("", LINE)]
        style.map("TScrollbar", background=slider, lightcolor=slider, darkcolor=slider)

    def _style_choices(self, style: ttk.Style) -> None:
        """The theme's own check boxes and radio buttons do not grow with the scale."""
        indicators: dict[str, list[Any]] = {
            "Radiobutton": [
                self.mark(QUIET),
                ("disabled", "selected", self.mark(GREY, DOT)),
                ("disabled", self.mark(LINE)),
                ("selected", self.mark(BLUE, DOT)),
            ],
            "Checkbutton": [
                self.check_box(False),
                ("disabled", "selected", self.check_box(True, locked=True)),
                ("disabled", self.check_box(False, locked=True)),
                ("selected", self.check_box(True)),
            ],
        }
        for widget, images in indicators.items():
            style.element_create(
                f"Drawn{widget}.indicator", "image", *images, width=self.px(INDICATOR_WIDTH), sticky="w"
            )
            label: Any = (f"{widget}.focus", {"side": "left", "children": [(f"{widget}.label", {})]})
            style.layout(f"T{widget}", [(f"Drawn{widget}.indicator", {"side": "left"}), label])
        style.configure("TCheckbutton", font=self.font(10, "bold"))


# ======================================================================================================
# 6. Widgets
# ======================================================================================================


def _enable(widget: ttk.Widget, enabled: object) -> None:
    widget.state(["!disabled" if enabled else "disabled"])


def _reveal(widget: tk.Widget, shown: object) -> None:
    if shown:
        widget.grid()
    else:
        widget.grid_remove()


def _button(parent: tk.Misc, text: str, command: Action, style: str = "TButton") -> ttk.Button:
    button = ttk.Button(parent, text=line(text), command=command, style=style)
    button.bind("<Return>", lambda _: button.invoke())
    return button


def _open_edit_menu(event: tk.Event[tk.Misc]) -> None:
    widget = event.widget
    widget.focus_set()
    edits = {
        "<<Cut>>": say("Cut"),
        "<<Copy>>": say("Copy"),
        "<<Paste>>": say("Paste"),
        "<<SelectAll>>": say("Select all"),
    }
    menu = tk.Menu(widget, name="edits", tearoff=False)
    for edit, label in edits.items():
        if str(widget["state"]) == "normal" or edit in ("<<Copy>>", "<<SelectAll>>"):
            menu.add_command(label=line(label), command=functools.partial(widget.event_generate, edit))
    menu.tk_popup(event.x_root, event.y_root)


def _bind_editing(root: tk.Tk) -> None:
    """Tk has no menu on the right button and, under X11, takes Ctrl+A as Emacs does."""
    for widget_class in ("Text", "TEntry"):
        root.bind_class(widget_class, "<<ContextMenu>>", _open_edit_menu)
    if sys.platform == "linux":
        root.event_delete("<<LineStart>>", "<Control-a>", "<Control-Lock-A>")
        root.event_add("<<SelectAll>>", "<Control-a>", "<Control-Lock-A>")


class Prose:
    """A label that breaks its lines at whatever width it is stretched to."""

    def __init__(self, parent: tk.Misc, look: Look, message: str = "", size: int = 9) -> None:
        self.message, self.measure = message, look.measure[size]
        self.label = ttk.Label(parent, style="Quiet.TLabel", font=look.font(size), width=1)
        self.label.bind("<Configure>", lambda _: self.show(self.message))

    def show(self, message: str) -> None:
        self.message, width = message, self.label.winfo_width() - 4
        self.label.configure(text=wrapped(lines(message), width - 4, self.measure), wraplength=width)


def _search_box(row: ttk.Frame, look: Look, on_change: Action) -> tuple[ttk.Entry, tk.StringVar]:
    search = tk.StringVar(row)
    search.trace_add("write", lambda *_: on_change())
    ttk.Label(row, text=line(say("Search"))).pack(side="left", padx=(0, look.gap))
    entry = ttk.Entry(row, textvariable=search, font=look.font(), width=1)
    entry.pack(fill="x")
    return entry, search


def _scroll(box: ttk.Frame, widget: Any) -> None:
    """Fill `box` with the widget and its scroll bar."""
    bar = ttk.Scrollbar(box, command=widget.yview, takefocus=False)
    widget.configure(yscrollcommand=bar.set)
    bar.pack(side="right", fill="y")
    widget.pack(side="left", fill="both", expand=True)


def _bind_wheel(widget: tk.Misc, scrolled: tk.Canvas | tk.Text) -> None:
    """Have the wheel move `scrolled` while the pointer is over something inside it, which Tk does not."""

    def turn(event: tk.Event[tk.Misc]) -> None:
        if str(event.widget).startswith(str(scrolled)):
            scrolled.yview_scroll(-1 if event.num == 4 or event.delta > 0 else 1, "units")

    for wheel in ("<MouseWheel>", "<Button-4>", "<Button-5>"):  # X11 reports a wheel as two buttons
        widget.bind(wheel, turn)


def _text_box(box: ttk.Frame, look: Look) -> tk.Text:
    text = tk.Text(box, height=1, width=1, wrap="word", font=look.font(9), takefocus=True)
    text.configure(background=PANEL, foreground=INK, relief="flat", padx=look.gap, pady=look.px(5))
    text.configure(highlightthickness=look.px(1), highlightbackground=PANEL, highlightcolor=BLUE)
    text.configure(selectbackground=BLUE, selectforeground=PAPER, insertbackground=INK)
    _scroll(box, text)
    return text


class Note:
    """Text to read and copy. With `most_lines`, its box is as tall as the text needs, up to that."""

    def __init__(self, parent: tk.Misc, look: Look, most_lines: int = 0, least_lines: int = 1) -> None:
        self.look, self.most_lines, self.least_lines = look, most_lines, least_lines
        self.box = ttk.Frame(parent)
        self.text = _text_box(self.box, look)
        self.text.configure(state="disabled")
        for tone, colour in TEXT_TONES.items():
            self.text.tag_configure(tone, foreground=colour)
        self.text.tag_configure("marked", background=TONES["needs_apply"][1])
        self.text.tag_raise("sel")
        self.text.bind("<Button-1>", lambda _: self.text.focus_set())
        self.text.bind("<Configure>", lambda _: self.show(self.paragraphs))
        self.paragraphs: tuple[Paragraph, ...] = ()
        self._shown: list[Paragraph] = []

    def show(self, paragraphs: Iterable[Paragraph]) -> None:
        """Leaves the selection and the scroll position alone when nothing is new."""
        self.paragraphs = tuple(paragraphs)
        width = self.text.winfo_width() - 3 * self.look.gap
        wanted = [Paragraph(wrapped(lines(text), width, self.look.measure[9]), tone) for text, tone in self.paragraphs]
        if wanted != self._shown:
            self._shown = wanted
            self.text.configure(state="normal")
            self.text.delete("1.0", "end")
            for number, (text, tone) in enumerate(wanted):
                self.text.insert("end", f"\n{text}" if number else text, tone)
            self.text.configure(state="disabled")
        if self.most_lines and width > 0:
            needed = int(self.text.tk.call(self.text, "count", "-update", "-displaylines", "1.0", "end"))
            self.text.configure(height=max(self.least_lines, min(needed, self.most_lines)))

    def mark(self, sentences: Iterable[str]) -> None:
        self.text.tag_remove("marked", "1.0", "end")
        for sentence in sentences:
            start = self.text.search(sentence, "1.0")
            if start:
                self.text.tag_add("marked", start, f"{start}+{len(sentence)}c")


class Row(NamedTuple):
    text: str
    cells: tuple[str, ...]
    image: Any = ""


class Table:
    """A list with headings. `columns` gives each one's width; the column named by `wide` takes the rest."""

    def __init__(self, parent: tk.Misc, look: Look, columns: dict[str, int], wide: int = 0) -> None:
        self.box = ttk.Frame(parent)
        self.tree = ttk.Treeview(self.box, columns=list(columns)[1:], selectmode="browse", height=2)
        for number, (heading, width) in enumerate(columns.items()):
            self.tree.heading(f"#{number}", text=line(heading), anchor="w")
            self.tree.column(f"#{number}", width=look.px(width), stretch=number == wide)
        self.tree.bind("<FocusIn>", lambda _: self._give_the_keys_a_start())
        _scroll(self.box, self.tree)
        self._measure, self._room = look.measure[9], self.tree.column("#0", "width") - look.px(30)
        self._made: dict[str, Row] = {}
        self._listed: list[str] = []

    def _give_the_keys_a_start(self) -> None:
        if self._listed and self.tree.focus() not in self._listed:
            self.tree.focus(self._listed[0])

    def _fitted(self, name: str) -> str:
        """The middle gives way: names differ at the start or, as those of one MCP server's tools do, at the end."""
        while self._measure(name) > self._room and len(name) > 12:
            name = f"{name[:8]}…{name[10:]}"
        return name

    @property
    def chosen(self) -> str:
        return next(iter(self.tree.selection()), "")

    def choose(self, key: str) -> None:
        """Select this row, or none if it is not listed."""
        if key not in self._listed:
            key = ""
        if key != self.chosen:
            self.tree.selection_set([key] if key else [])
            self.tree.focus(key)

    def show(self, rows: dict[str, Row]) -> None:
        """Touches only what changed: the scroll position stays, and thousands of rows stay quick."""
        for key, row in rows.items():
            if key not in self._made:
                self.tree.insert("", "end", key)
            if self._made.get(key) != row:
                self.tree.item(key, text=self._fitted(row.text), values=row.cells, image=row.image)
                self._made[key] = row
        if list(rows) != self._listed:
            self._listed = list(rows)
            self.tree.set_children("", *rows)


class Bars:
    """Counts of tokens, as bars under a title. `colours` has one for each bar's name."""

    def __init__(self, parent: tk.Misc, look: Look, colours: dict[str, str], title: str = "") -> None:
        self.box = ttk.Frame(parent)
        self.box.columnconfigure(1, weight=1)
        self.title = ttk.Label(self.box, text=line(title), style="Title.TLabel", width=1)
        self.title.grid(columnspan=3, sticky="ew", pady=(0, look.px(4)))
        self.bars = []
        for row, (name, colour) in enumerate(colours.items(), 1):
            ttk.Label(self.box, text=line(name), style="Quiet.TLabel").grid(row=row, sticky="w", pady=look.px(1))
            track = tk.Frame(self.box, height=look.px(14), background=PANEL)
            track.grid(row=row, column=1, sticky="ew", padx=look.gap)
            figure = ttk.Label(self.box, style="Quiet.TLabel")
            figure.grid(row=row, column=2, sticky="e")
            self.bars.append((tk.Frame(track, background=colour), figure))

    def show(self, counts: Sequence[int]) -> None:
        for (bar, figure), count in zip(self.bars, counts):
            figure.configure(text=f"~{count:,} tokens" if any(counts) else "")
            bar.place(relheight=1, relwidth=count / max(*counts, 1))
            if count <= 0:
                bar.place_forget()


class Dialog:
    """A question in front of `parent`. Tk's own message boxes cannot label their buttons in two languages."""

    CANCEL = say("Cancel")
    WIDTH = 540

    def __init__(self, parent: tk.Tk | tk.Toplevel, look: Look, question: Question) -> None:
        self.window = tk.Toplevel(parent, background=PAPER)
        self.window.withdraw()
        self.window.title("hermes-lean")
        self.window.transient(parent)
        self.window.resizable(False, False)
        self.window.protocol("WM_DELETE_WINDOW", self.window.destroy)
        self.window.bind("<Escape>", lambda _: self.window.destroy())
        body = ttk.Frame(self.window, padding=look.px(18))
        body.pack()
        body.columnconfigure(0, minsize=look.px(self.WIDTH))
        ttk.Label(body, text=line(question.title), font=look.font(12, "bold")).grid(sticky="w")
        top = parent.winfo_rooty() + look.px(40)
        room = parent.winfo_screenheight() - top - look.px(200)  # less the title, the buttons and a taskbar
        self.note = Note(body, look, most_lines=max(8, room // look.line_height), least_lines=2)
        self.note.box.grid(sticky="ew", pady=look.px(12))
        self.note.show([Paragraph("\n\n".join(map(lines, question.paragraphs)))])
        row = ttk.Frame(body)
        row.grid(sticky="e")
        self.buttons = {}
        for label, action in {**question.answers, self.CANCEL: None}.items():
            self.buttons[label] = _button(row, label, functools.partial(self._answer, action))
            self.buttons[label].pack(side="left", padx=(look.gap, 0))
        self._open_over(parent, top)

    def _open_over(self, parent: tk.Misc, top: int) -> None:
        self.window.update_idletasks()
        left = parent.winfo_rootx() + (parent.winfo_width() - self.window.winfo_reqwidth()) // 2
        if parent.winfo_rootx() >= 0:  # or it is on a monitor to the left
            left = max(0, left)
        self.window.geometry(f"+{left}+{top}")
        self.window.bind("<Map>", self._take_over)
        self.window.deiconify()

    def _take_over(self, event: tk.Event[tk.Misc]) -> None:
        if event.widget is self.window:
            with contextlib.suppress(tk.TclError):  # another program holds the pointer
                self.window.grab_set()
            self.buttons[self.CANCEL].focus_force()  # a stray key must not answer

    def _answer(self, action: Optional[Action]) -> None:
        self.window.destroy()
        if action:
            action()


# ======================================================================================================
# 7. Advanced
# ======================================================================================================

MEASURE = say("Measure")
JSON_FILES = [("JSON", "*.json"), ("All files", "*")]


@dataclass(frozen=True)
class Shared:
    """What the tabs work with."""

    look: Look
    session: Session
    editor: Editor
    switch_mode: Callable[[Attempt], None]
    open_drafts: Action


class Cover:
    """For a tab that has to run Hermes before it can show its page: an invitation meanwhile, and a row for buttons."""

    def __init__(self, frame: ttk.Frame, look: Look, invitation: str) -> None:
        self.page, self.foot = ttk.Frame(frame), ttk.Frame(frame)
        self.invitation = ttk.Label(frame, text=lines(invitation), anchor="center", justify="center")
        frame.columnconfigure(0, weight=1)
        frame.rowconfigure(0, weight=1)
        for widget in (self.page, self.invitation):
            widget.grid(row=0, column=0, sticky="nsew")
        self.foot.grid(sticky="ew", pady=(look.gap, 0))

    def show(self, has_page: object, button: ttk.Button) -> None:
        _reveal(self.page, has_page)
        _reveal(self.invitation, not has_page)
        button.configure(style="TButton" if has_page else "Blue.TButton")


class WordingTab:
    title = say("Wording")

    def __init__(self, frame: ttk.Frame, shared: Shared) -> None:
        self.look, self.session, self.editor = shared.look, shared.session, shared.editor
        invitation = say("Press Read to list every tool and prompt text. That runs Hermes's code, and changes nothing.")
        self.cover = Cover(frame, self.look, invitation)
        left, right = ttk.Frame(self.cover.page), ttk.Frame(self.cover.page)
        left.pack(side="left", fill="y", padx=(0, self.look.px(12)))
        right.pack(fill="both", expand=True)
        self._build_list(left)
        self._build_texts(right)
        self._build_buttons(self.cover.foot)
        self._box_holds = ""  # the key of the row whose text is in the box

    def _build_list(self, side: ttk.Frame) -> None:
        row = ttk.Frame(side)
        row.pack(fill="x", pady=(0, self.look.gap))
        self.search_entry, self.search = _search_box(row, self.look, self._on_search)
        self.table = Table(side, self.look, {say("Name"): 230, "Tokens": 88})
        self.table.box.pack(fill="both", expand=True)
        self.table.tree.bind("<<TreeviewSelect>>", lambda _: self._on_select())

    def _build_texts(self, side: ttk.Frame) -> None:
        look = self.look
        side.columnconfigure((0, 1), weight=1, uniform="half")
        side.rowconfigure(3, weight=1)
        side.bind("<Configure>", lambda event: self._share_height(event.height))
        self.name = ttk.Label(side, style="Title.TLabel", width=1)
        self.name.grid(row=0, columnspan=2, sticky="ew")
        self.status = ttk.Label(side, style="Quiet.TLabel", width=1, compound="left")
        self.status.grid(row=1, columnspan=2, sticky="ew", pady=(0, look.px(4)))
        self.hermes = Note(side, look)
        box = ttk.Frame(side)
        self.box = _text_box(box, look)
        self.box.configure(background=PAPER, highlightbackground=GREY, undo=True)
        self.box.bind("<<Modified>>", lambda _: self._on_typing())
        self.box.bind("<Tab>", lambda _: self._on_tab())
        self.box.bind("<<Paste>>", lambda _: self._drop_selection())
        self.box.bind("<Control-s>", lambda _: self.editor.save())
        self.hermes_title, self.hermes_count = self._frame_text(side, 0, self.hermes.box)
        self.box_title, self.box_count = self._frame_text(side, 1, box)
        self.hermes_title.configure(text=line(say("Hermes's text")))
        self.notes = Note(side, look, most_lines=3, least_lines=2)
        self.notes.box.grid(row=5, columnspan=2, sticky="ew", pady=(look.px(4), 0))

    def _frame_text(self, side: ttk.Frame, column: int, box: ttk.Frame) -> tuple[ttk.Label, ttk.Label]:
        """Place one of the two texts, with a title above it and a count below."""
        margin = [(0, self.look.px(4)), (self.look.px(4), 0)][column]
        title = ttk.Label(side, style="Heading.TLabel", width=1)
        count = ttk.Label(side, style="Quiet.TLabel", width=1)
        for row, widget in enumerate((title, box, count), 2):
            widget.grid(row=row, column=column, sticky="nsew", padx=margin)
        return title, count

    def _build_buttons(self, foot: ttk.Frame) -> None:
        self.read_button = _button(foot, say("Read"), self.session.read_rows)
        self.read_button.pack(side="left")
        self.accept_button = _button(foot, say("Accept"), self._on_accept)
        self.hermes_button = _button(foot, say("Use Hermes's text"), self.editor.use_hermes_text)
        self.shipped_button = _button(foot, say("Back to shipped"), self.editor.use_shipped_wording)
        self.save_button = _button(foot, Editor.SAVE, self.editor.save, "Blue.TButton")
        for button in (self.save_button, self.shipped_button, self.hermes_button, self.accept_button):
            button.pack(side="right", padx=(self.look.gap, 0))

    def _share_height(self, height: int) -> None:
        """A long list of Hermes's changes may take three fifths of what the titles and the counts leave."""
        spare = height - self.look.px(90)
        self.notes.most_lines = max(2, spare * 3 // 5 // self.look.line_height)
        self.notes.show(self.notes.paragraphs)

    def _on_search(self) -> None:
        self.show(self.session.snapshot)
        self.table.tree.yview_moveto(0)

    def _on_select(self) -> None:
        if self.table.chosen:
            self.editor.open(self.table.chosen)
            self._show_open_row(self.session.snapshot)

    def _on_typing(self) -> None:
        if self.box.edit_modified():
            self.box.edit_modified(False)
            self.editor.text = self.box.get("1.0", "end-1c")
            self._show_open_row(self.session.snapshot)

    def _on_tab(self) -> str:
        following = self.box.tk_focusNext()
        if following:
            following.focus_set()
        return "break"

    def _drop_selection(self) -> None:
        """Under X11, Tk would paste beside it."""
        if self.box.tag_ranges("sel"):
            self.box.delete("sel.first", "sel.last")

    def _on_accept(self) -> None:
        if row := self.editor.row:
            self.editor.once_ready(functools.partial(self.session.accept, row.name))

    def show(self, snapshot: Snapshot) -> None:
        rows = {}
        for row in listed_rows(snapshot.rows, self.search.get()):
            sizes = f"{tokens(row.hermes_text):,}"
            if row.text != row.hermes_text:
                sizes += f" → {tokens(row.text):,}"
            icon = self.look.icon(row_status(row, snapshot).icon)
            name = f"      .{row.name.partition('.')[2]}" if family_of(row) in rows else row.name
            rows[row_key(row)] = Row(f" {name}", (sizes,), icon)
        self.table.show(rows)
        self.editor.follow()
        if rows and self.editor.row is None:
            self.editor.open(next(iter(rows)))
        self.cover.show(snapshot.rows or self.editor.row, self.read_button)
        _enable(self.read_button, snapshot.root and not self.session.step)
        self._show_open_row(snapshot)

    def _show_open_row(self, snapshot: Snapshot) -> None:
        row, unsaved = self.editor.row, self.editor.unsaved
        key = row_key(row) if row else ""
        self.table.choose(key)
        self._fill_box(key)
        _enable(self.save_button, unsaved)
        _enable(self.shipped_button, row and (unsaved or row.origin != "shipped"))
        _enable(self.hermes_button, row and (unsaved or row.origin))
        _enable(self.accept_button, row and row.changes and not self.session.step)
        if row is None:
            return
        status = row_status(row, snapshot)
        self.name.configure(text=row.name)
        self.status.configure(text=f" {line(status.words)}  ·  {line(KINDS[row.kind])}")
        self.status.configure(image=self.look.icon(status.icon))
        self.hermes.show([Paragraph(row.hermes_text)])
        self.hermes.mark(row.unread)
        self.hermes_count.configure(text=token_count(row.hermes_text, row.hermes_text))
        self.box_count.configure(text=token_count(self.editor.text, row.hermes_text))
        if unsaved:
            self.box_title.configure(text=line(say("Not saved")), foreground=TEXT_TONES["warning"])
        else:
            self.box_title.configure(text=line(ORIGINS[row.origin]), foreground=INK)
        notes = row_notes(row, edited=unsaved)
        self.notes.show(notes)
        _reveal(self.notes.box, notes)

    def _fill_box(self, key: str) -> None:
        """Leaves the cursor and the undo history alone while the box already holds the editor's text."""
        if self.box.edit_modified():  # a key that _on_typing has yet to hear of
            return
        if key != self._box_holds or self.box.get("1.0", "end-1c") != self.editor.text:
            self._box_holds = key
            self.box.configure(state="normal")
            self.box.replace("1.0", "end", self.editor.text)
            self.box.edit_reset()
            self.box.edit_modified(False)
        self.box.configure(state="normal" if key else "disabled", wrap="char" if "。" in self.editor.text else "word")


class SavingsTab:
    title = say("Savings")
    PARTS: ClassVar = {  # the keys of Usage.remaining
        "tools": say("Tools"),
        "catalog": say("Tool catalog"),
        "skills": say("Skills"),
        "prompt": say("Prompt text"),
        "user_files": say("Your files"),
    }

    def __init__(self, frame: ttk.Frame, shared: Shared) -> None:
        self.look, self.session, self.editor = shared.look, shared.session, shared.editor
        invitation = say("Press Measure to see what your chats saved. That runs Hermes's code, and changes nothing.")
        self.cover = Cover(frame, self.look, invitation)
        self.page = self.cover.page
        self._build_figures()
        lower = ttk.Frame(self.page)
        lower.grid(row=2, columnspan=2, sticky="nsew")
        self._build_advice(lower)
        self.facts = Note(lower, self.look)
        self.facts.box.pack(fill="both", expand=True)
        self.measure_button = _button(self.cover.foot, MEASURE, self.session.measure)
        self.measure_button.pack(side="left")
        self.drafts_button = _button(self.cover.foot, say("Drafts..."), shared.open_drafts)
        self.undo_all_button = _button(self.cover.foot, say("Undo the fit"), lambda: self._on_undo(*FIT_BUTTONS))
        for button in (self.drafts_button, self.undo_all_button):
            button.pack(side="right", padx=(self.look.gap, 0))

    def _build_figures(self) -> None:
        page, look = self.page, self.look
        page.columnconfigure((0, 1), weight=1, uniform="half")
        page.rowconfigure(0, weight=1)  # in a low window, the chart gives way to the advice
        page.rowconfigure(2, weight=100, minsize=look.px(160))
        counts: dict[str, str] = {say("Input sent"): GREY, say("Of that, cached"): LINE, say("Saved, estimated"): GREEN}
        self.history = Bars(page, look, counts)
        self.history.box.grid(row=0, column=0, sticky="nsew", padx=(0, look.px(16)))
        self.chart = tk.Canvas(self.history.box, width=1, height=look.px(64), background=PAPER, highlightthickness=0)
        self.chart.grid(columnspan=3, sticky="ew", pady=(look.px(4), 0))
        self.chart.bind("<Configure>", lambda _: self.show(self.session.snapshot))
        self.remaining = Bars(page, look, dict.fromkeys(self.PARTS.values(), BLUE), say("What a request still holds"))
        self.remaining.box.grid(row=0, column=1, sticky="nsew")
        self.summary = Prose(page, look)
        self.summary.label.grid(row=1, columnspan=2, sticky="ew", pady=look.gap)

    def _build_advice(self, lower: ttk.Frame) -> None:
        side = ttk.Frame(lower)
        side.pack(side="left", fill="y", padx=(0, self.look.px(16)))
        side.columnconfigure(1, minsize=self.look.px(110))
        ttk.Label(side, text=line(say("Fit it to your use")), style="Title.TLabel").grid(columnspan=2, sticky="w")
        self.fit_buttons, self.figures, self.undo_buttons = {}, {}, {}
        for row, (kind, label) in enumerate(FIT_BUTTONS.items(), 1):
            self.fit_buttons[kind] = _button(side, label, functools.partial(self._on_fit, kind))
            self.fit_buttons[kind].grid(row=row, column=0, sticky="ew", pady=self.look.px(2))
            self.figures[kind] = ttk.Label(side, style="Quiet.TLabel")
            self.figures[kind].grid(row=row, column=1, sticky="e")
            self.undo_buttons[kind] = _button(side, say("Undo"), functools.partial(self._on_undo, kind))
            self.undo_buttons[kind].grid(row=row, column=2, padx=(self.look.gap, 0))
        self.about_advice = Prose(side, self.look)
        self.about_advice.label.grid(columnspan=3, sticky="ew", pady=(self.look.px(4), 0))

    def _on_fit(self, kind: str) -> None:
        for advice in self.session.snapshot.advice:
            if advice.kind == kind:
                fit = functools.partial(self.session.fit, advice)
                self.editor.ask(fit_question(advice, functools.partial(self.editor.once_ready, fit)))

    def _on_undo(self, *kinds: str) -> None:
        self.editor.once_ready(lambda: self.session.undo_fit(*kinds))

    def _show_advice(self, snapshot: Snapshot, is_free: bool) -> None:
        offered = {advice.kind: advice for advice in snapshot.advice if advice.kind in lean.FIT_KEYS}
        for kind, button in self.fit_buttons.items():
            advice, is_taken = offered.get(kind), kind in snapshot.fitted
            self.figures[kind].configure(text=f"{-advice.tokens_saved:+,} tokens" if advice else "")
            _reveal(button, advice or is_taken)
            _reveal(self.figures[kind], advice)
            _reveal(self.undo_buttons[kind], is_taken)
            _enable(button, advice and is_free)
            _enable(self.undo_buttons[kind], is_free)
        about = say("Each figure is for a request, with the changes above it made. No tool and no skill is removed.")
        self.about_advice.show(about if offered else say("There is nothing more to fit."))

    def _draw_chart(self, usage: lean.Usage) -> None:
        """A column for each day: what was sent, and on top of it what was saved."""
        chart, today = self.chart, datetime.date.today()
        days = [str(today - datetime.timedelta(ago)) for ago in range(usage.days, -1, -1)]
        step, floor = chart.winfo_width() / len(days), chart.winfo_height() - self.look.line_height
        scale = floor / max([1, *(day.input_tokens + day.tokens_saved for day in usage.daily)])
        chart.delete("all")
        for day in usage.daily:
            left, middle = step * bisect.bisect_left(days, day.name), floor - scale * day.input_tokens
            chart.create_rectangle(left, floor, left + step * 0.8, middle, fill=GREY, width=0)
            chart.create_rectangle(
                left, middle, left + step * 0.8, middle - scale * day.tokens_saved, fill=GREEN, width=0
            )
        chart.create_line(0, floor, chart.winfo_width(), floor, fill=LINE)
        chart.create_text(0, floor, text=days[0], anchor="nw", fill=QUIET, font=self.look.font(9))
        chart.create_text(chart.winfo_width(), floor, text=days[-1], anchor="ne", fill=QUIET, font=self.look.font(9))

    def show(self, snapshot: Snapshot) -> None:
        usage, is_free = snapshot.usage, bool(snapshot.root) and not self.session.step
        self.cover.show(usage, self.measure_button)
        _enable(self.measure_button, is_free)
        _enable(self.drafts_button, is_free)
        _enable(self.undo_all_button, is_free and snapshot.fitted)
        if usage:
            self._show_advice(snapshot, is_free)
            self.facts.show(usage_facts(usage, snapshot.advice))
            self.history.title.configure(text=line(say("The last {days} days", days=usage.days)))
            self.history.show((usage.input_tokens, usage.cached_tokens, usage.tokens_saved))
            self.remaining.show([usage.remaining[part] for part in self.PARTS])
            self.summary.show(usage_summary(usage))
            self._draw_chart(usage)


class Switch(NamedTuple):
    label: str
    cost: str


SWITCHES = {
    "auto": Switch(
        say("Automatic mode"),
        say(
            "A plugin in the Hermes home, which survives updates. It changes the plugin list in config.yaml, "
            "and is off in safe mode."
        ),
    ),
    "slim_layer": Switch(
        say("Slim layer"),
        say(
            "Saves more by dropping rules on tool use and discipline. Not for weak models, or work that nobody reviews."
        ),
    ),
    "memory_read_only": Switch(
        say("Read-only memory"),
        say(
            "Drops the memory tool, so Hermes saves nothing new. The memory files are sent whole, "
            "without its threat scan."
        ),
    ),
}
SKILL_STYLES = {
    "exceptions": Switch(say("Names only"), say("The smallest, but models pick skills less well.")),
    "own": Switch(say("Hints for my own skills"), say("Those that came with Hermes keep little more than a name.")),
    "hints": Switch(say("Names and hints"), say("Up to 6 more tokens for each skill.")),
    "all": Switch(say("Full descriptions"), say("As Hermes has it, so nothing is saved here.")),
}
STYLE_KEY, GATE_KEY = "skill_index_descriptions", "skill_index_gate"


class SwitchesTab:
    title = say("Switches")

    def __init__(self, frame: ttk.Frame, shared: Shared) -> None:
        self.look, self.session, self.switch_mode = shared.look, shared.session, shared.switch_mode
        foot = ttk.Frame(frame)
        foot.pack(side="bottom", fill="x", pady=(self.look.gap, 0))
        self.read_button = _button(foot, MEASURE, self.session.read_rows)
        self.read_button.pack(side="left", padx=(0, self.look.gap))
        about = say("Shows what each choice saves (-) or costs (+) in every request of yours. That runs Hermes's code.")
        Prose(foot, self.look, about).label.pack(fill="x")
        page = self._scrolling_page(frame)
        indent, below = (self.look.px(INDICATOR_WIDTH), 0), (0, self.look.px(14))
        self.values = {key: tk.BooleanVar(frame) for key in SWITCHES}
        self.boxes = {}
        for key, switch in SWITCHES.items():
            command = functools.partial(self._on_click, key)
            self.boxes[key] = ttk.Checkbutton(page, variable=self.values[key], command=command)
            self.boxes[key].pack(anchor="w")
            Prose(page, self.look, switch.cost).label.pack(fill="x", padx=indent, pady=below)
        self.style = tk.StringVar(frame)
        self.style_title = ttk.Label(page, style="Title.TLabel")
        self.style_title.pack(anchor="w")
        self.radios = {}
        for value, switch in SKILL_STYLES.items():
            radio = ttk.Radiobutton(page, value=value, variable=self.style)
            radio.configure(command=lambda: self.session.set_switch(STYLE_KEY, self.style.get()))
            radio.pack(anchor="w", pady=(self.look.px(6), 0))
            Prose(page, self.look, line(switch.cost)).label.pack(fill="x", padx=indent)
            self.radios[value] = radio

    def _scrolling_page(self, frame: ttk.Frame) -> ttk.Frame:
        """A small screen at a large scale has no room for all the switches."""
        canvas = tk.Canvas(frame, background=PAPER, highlightthickness=0, height=1)
        page = ttk.Frame(canvas)
        item = canvas.create_window(0, 0, window=page, anchor="nw")

        def resize(_: object) -> None:
            height = max(page.winfo_reqheight(), canvas.winfo_height())
            canvas.itemconfigure(item, width=canvas.winfo_width())
            canvas.configure(scrollregion=(0, 0, 1, height))

        canvas.bind("<Configure>", resize)
        page.bind("<Configure>", resize)
        _bind_wheel(frame.winfo_toplevel(), canvas)
        _scroll(frame, canvas)
        return page

    def _on_click(self, key: str) -> None:
        wanted = self.values[key].get()
        if key == "auto":
            self.values[key].set(not wanted)  # it shows the mode in force, and the user has yet to agree
            self.switch_mode(Attempt(auto=wanted))
        else:
            self.session.set_switch(key, wanted)

    def _value(self, switches: Optional[lean.Switches], key: str) -> Any:
        return self.session.as_clicked("switch", key, getattr(switches, key, False))

    def show(self, snapshot: Snapshot) -> None:
        switches = snapshot.switches
        locks = switches.locked_by if switches else {}
        figures = {key: f"   {count:+,} tokens" for key, count in snapshot.switch_tokens.items() if key != "exceptions"}
        _enable(self.read_button, switches and not self.session.step)
        for key, box in self.boxes.items():
            self.values[key].set(self._value(switches, key))
            box.configure(text=_with_lock(SWITCHES[key].label, locks.get(key, "")) + figures.get(key, ""))
            _enable(box, switches and key not in locks)
        if self.session.step in (PLANNING, SWITCHING):
            _enable(self.boxes["auto"], False)
        self.style.set(self._value(switches, STYLE_KEY))
        self.style_title.configure(text=_with_lock(say("The skill list"), locks.get(STYLE_KEY, "")))
        for style, radio in self.radios.items():
            radio.configure(text=line(SKILL_STYLES[style].label) + figures.get(style, ""))
            _enable(radio, switches and STYLE_KEY not in locks)


def _set_by(file: str) -> str:
    return say("Set by {file}", file=file)


def _with_lock(label: str, locked_by: str) -> str:
    if locked_by:
        return f"{line(label)}  ({line(_set_by(locked_by))})"
    return line(label)


class SkillsTab:
    title = say("Skills")
    FOLDING = say(
        "In Hermes's focus mode, categories that are not about coding are folded: the model sees only their skills' "
        "names, on one line."
    )
    GATES = (("focus", say("Whenever in focus mode")), ("focus_and_coding", say("In focus mode, in a code project")))

    def __init__(self, frame: ttk.Frame, shared: Shared) -> None:
        self.look, self.session = shared.look, shared.session
        gap = self.look.gap
        frame.columnconfigure(0, weight=1)
        frame.rowconfigure(2, weight=1)
        row = ttk.Frame(frame)
        row.grid(sticky="ew")
        self.search_entry, self.search = _search_box(row, self.look, self._on_search)
        self.total = Prose(frame, self.look)
        self.total.label.grid(sticky="ew", pady=gap // 2)
        self.table = Table(frame, self.look, {say("Skill"): 240, "Tokens": 60, say("Description"): 200}, wide=2)
        self.table.box.grid(sticky="nsew")
        self.table.tree.bind("<Button-1>", self._on_click)
        self.table.tree.bind("<space>", lambda _: self._toggle(self.table.tree.focus()))
        self.table.tree.bind("<<TreeviewSelect>>", lambda _: self._show_description())
        self.description = Note(frame, self.look, most_lines=2, least_lines=2)
        self.description.box.grid(sticky="ew", pady=gap)
        self._build_gate(frame)
        self._listed: dict[str, lean.Skill] = {}
        self._was_due = False

    def _build_gate(self, frame: ttk.Frame) -> None:
        self.gate = tk.StringVar(frame)
        self.gate_title = ttk.Label(frame, style="Heading.TLabel")
        self.gate_title.grid(sticky="w")
        Prose(frame, self.look, self.FOLDING).label.grid(sticky="ew")
        row = ttk.Frame(frame)
        row.grid(sticky="w")
        self.radios = []
        for value, label in self.GATES:
            radio = ttk.Radiobutton(row, text=line(label), value=value, variable=self.gate)
            radio.configure(command=lambda: self.session.set_switch(GATE_KEY, self.gate.get()))
            radio.pack(side="left", padx=(0, self.look.px(20)))
            self.radios.append(radio)

    def _on_search(self) -> None:
        self.show(self.session.snapshot)
        self.table.tree.yview_moveto(0)

    def ask_hermes_if_due(self) -> None:
        """Only while the tab is in view, and once for each look at it, even if that fails."""
        settings = self.session.snapshot.skills
        is_due = bool(settings and not settings.is_confirmed and self.table.tree.winfo_viewable())
        if is_due and not self._was_due:
            self.session.list_skills()
        self._was_due = is_due

    def _on_click(self, event: tk.Event[ttk.Treeview]) -> None:
        """The box and the name tick a skill. A click on its description only shows that in full."""
        if self.table.tree.identify_region(event.x, event.y) == "tree":
            self._toggle(self.table.tree.identify_row(event.y))

    def _toggle(self, key: str) -> None:
        skill = self._listed.get(key)
        if skill and not skill.locked_by:
            self.session.keep_description(skill.name, not self.session.is_ticked(skill))
            self.show(self.session.snapshot)

    def _show_description(self) -> None:
        skill = self._listed.get(self.table.chosen)
        paragraphs = []
        if skill and skill.locked_by:
            paragraphs.append(Paragraph(line(_set_by(skill.locked_by)), "warning"))
        if skill:
            paragraphs.append(Paragraph(f"{skill.name}: {skill.description}"))
        self.description.show(paragraphs or [Paragraph(line(say("Click a description to read it all.")), "quiet")])

    def show(self, snapshot: Snapshot) -> None:
        self._listed = {f"skill {skill.name}": skill for skill in matching_skills(snapshot.skills, self.search.get())}
        rows = {}
        for key, skill in self._listed.items():
            box = self.look.check_box(self.session.is_ticked(skill), locked=bool(skill.locked_by))
            rows[key] = Row(f" {skill.name}", (str(skill.tokens), " ".join(skill.description.split())), box)
        self.table.show(rows)
        self._show_description()
        self._show_total(snapshot)
        self._show_gate(snapshot.skills)

    def _show_total(self, snapshot: Snapshot) -> None:
        ticked = [skill for skill in matching_skills(snapshot.skills, "") if self.session.is_ticked(skill)]
        cost = sum(skill.tokens for skill in ticked)
        total = say("{count} ticked to keep their description: about {cost:,} tokens.", count=len(ticked), cost=cost)
        if snapshot.switches and snapshot.switches.skill_index_descriptions == "all":
            total = say("Switches is set to full descriptions, so all are sent.")
        if snapshot.skills and not snapshot.skills.is_confirmed:
            total = say("Hermes has not yet confirmed this list.")
        self.total.show(line(total))

    def _show_gate(self, settings: Optional[lean.SkillSettings]) -> None:
        gate, locked_by = "", ""
        if settings:
            gate, locked_by = settings.gate, settings.gate_locked_by
        self.gate.set(self.session.as_clicked("switch", GATE_KEY, gate))
        title = say("When to fold a category to one line")
        self.gate_title.configure(text=_with_lock(title, locked_by))
        for radio in self.radios:
            _enable(radio, settings and not locked_by)


class SetupTab:
    title = say("Setup")
    PROFILE_NOTE = say("Whose request is measured. One wording serves every profile.")
    FILES_NOTE = say("Later files win. Added files are only read.")
    ACTIONS_NOTE = say("Restore removes the short wording. Capture saves what is sent now.")

    def __init__(self, frame: ttk.Frame, shared: Shared) -> None:
        self.frame, self.look, self.session, self.editor = frame, shared.look, shared.session, shared.editor
        self._build_folder()
        self._build_profile()
        self._build_files()
        self._shown_folder = ""

    def _section(self, title: str) -> ttk.Frame:
        """A heading, and a row under it."""
        ttk.Label(self.frame, text=line(title), style="Title.TLabel").pack(anchor="w")
        row = ttk.Frame(self.frame)
        row.pack(fill="x", pady=(self.look.px(2), self.look.gap))
        return row

    def _build_folder(self) -> None:
        gap = self.look.gap
        row = self._section(say("Hermes folder"))
        self.folder = tk.StringVar(row)
        self.entry = ttk.Entry(row, textvariable=self.folder, font=self.look.font())
        self.entry.bind("<Return>", lambda _: self._choose_folder(self.folder.get()))
        self.browse_button = _button(row, say("Browse..."), self._on_browse)
        self.entry.pack(side="left", fill="both", expand=True)
        self.browse_button.pack(side="left", padx=(gap, 0))
        row = ttk.Frame(self.frame)
        row.pack(fill="x", pady=(0, gap))
        self.check_button = _button(row, say("Check"), self._on_check)
        self.restore_button = _button(row, say("Restore"), self.session.restore)
        self.capture_button = _button(row, say("Capture..."), self._on_capture)
        for button in (self.check_button, self.restore_button, self.capture_button):
            button.pack(side="left", padx=(0, gap))
        Prose(row, self.look, self.ACTIONS_NOTE).label.pack(fill="x")

    def _build_profile(self) -> None:
        row = self._section("Profile")
        self.profile = ttk.Combobox(row, state="readonly", font=self.look.font(), width=18)
        self.profile.bind("<<ComboboxSelected>>", lambda _: self._on_profile())
        self.profile.pack(side="left", padx=(0, self.look.gap))
        Prose(row, self.look, self.PROFILE_NOTE).label.pack(fill="x")

    def _build_files(self) -> None:
        row = self._section(say("Config files"))
        self.add_button = _button(row, say("Add..."), self._on_add)
        self.remove_button = _button(row, say("Remove"), self._on_remove)
        for button in (self.add_button, self.remove_button):
            button.pack(side="left", padx=(0, self.look.gap))
        Prose(row, self.look, self.FILES_NOTE).label.pack(fill="x")
        self.table = Table(self.frame, self.look, {say("Merge order"): 280, say("Folder"): 250}, wide=1)
        self.table.box.pack(fill="both", expand=True)
        self.table.tree.bind("<<TreeviewSelect>>", lambda _: _enable(self.remove_button, self._removable()))

    def _choose_folder(self, name: str) -> None:
        self.editor.once_saved(lambda: self.session.choose_folder(name))

    def _on_browse(self) -> None:
        if name := filedialog.askdirectory(parent=self.frame, title=line(say("Hermes folder")), mustexist=True):
            self._choose_folder(name)

    def _on_check(self) -> None:
        if self.folder.get() == self._shown_folder:
            self.session.check()
        else:
            self._choose_folder(self.folder.get())

    def _on_capture(self) -> None:
        name = filedialog.asksaveasfilename(
            parent=self.frame, initialfile="capture.json", defaultextension=".json", filetypes=JSON_FILES
        )
        if name:
            self.session.capture(Path(name))

    def _on_profile(self) -> None:
        wanted = self.profile.get()
        self.profile.set(self.session.snapshot.profile)  # until the change is made: the user may cancel
        self.profile.selection_clear()
        self.editor.once_saved(lambda: self.session.choose_profile(wanted))

    def _on_add(self) -> None:
        if name := filedialog.askopenfilename(parent=self.frame, filetypes=JSON_FILES):
            self.session.use_config(Path(name), True)

    def _removable(self) -> Optional[Path]:
        return next(
            (file for file in self.session.snapshot.options.add_configs if str(file) == self.table.chosen), None
        )

    def _on_remove(self) -> None:
        if file := self._removable():
            self.session.use_config(file, False)

    def show(self, snapshot: Snapshot) -> None:
        folder = str(snapshot.options.hermes_root or snapshot.root)
        if folder != self._shown_folder:  # otherwise the user may be typing there
            self._shown_folder = folder
            self.folder.set(folder)
        step = self.session.step
        for button in (self.check_button, self.restore_button, self.capture_button):
            _enable(button, not (step and step.holds_main))
        self.profile.configure(values=snapshot.profiles)
        self.profile.set(snapshot.profile)
        _enable(self.profile, snapshot.profiles)
        rows = {}
        for number, path in enumerate(snapshot.files, 1):
            rows[str(path)] = Row(f"{number}. {path.name}", (str(path.parent),))
        self.table.show(rows)
        _enable(self.remove_button, self._removable())


class LogTab:
    title = say("Log")

    def __init__(self, frame: ttk.Frame, shared: Shared) -> None:
        self.note = Note(frame, shared.look)
        self.note.box.pack(fill="both", expand=True)

    def show(self, snapshot: Snapshot) -> None:
        if snapshot.log != self.note.paragraphs:
            self.note.show(snapshot.log)
            self.note.text.see("end")


class Placement(NamedTuple):
    main_left: int
    left: int
    width: int


def place_beside(main_left: int, main_width: int, *, wanted: int, least: int, screen: int, gap: int) -> Placement:
    """Side by side where Advanced can be `least` wide. The main window moves only if it must."""
    origin = main_left // screen * screen  # a guess at the monitor that the main window is on
    if main_left + main_width + gap + wanted <= origin + screen:
        return Placement(main_left, main_left + main_width + gap, wanted)
    if main_left - gap - wanted >= origin:
        return Placement(main_left, main_left - gap - wanted, wanted)
    width = min(wanted, screen - main_width - 2 * gap)
    if width >= least:
        left = origin + (screen - main_width - gap - width) // 2
        return Placement(left, left + main_width + gap, width)
    width = min(wanted, screen - 7 * gap)  # they overlap, with the main window's icon in view
    return Placement(origin, origin + screen - gap - width, width)


class AdvancedWindow:
    SIZE = (940, 760)
    LEAST_SIZE = (780, 440)
    FRAME_AND_TASKBAR = 84

    def __init__(self, root: tk.Tk, shared: Shared) -> None:
        self.root, self.shared = root, shared
        look = shared.look
        self.window = tk.Toplevel(root, background=PAPER)
        self.window.withdraw()
        self.window.title("hermes-lean " + line(say("Advanced")))
        self.window.protocol("WM_DELETE_WINDOW", self.close)
        self.window.bind("<Escape>", lambda _: self.close())
        body = ttk.Frame(self.window, padding=look.px(10))
        body.pack(fill="both", expand=True)
        self.notebook = ttk.Notebook(body)
        self.wording = WordingTab(self._page(WordingTab.title), shared)
        self.savings = SavingsTab(self._page(SavingsTab.title), shared)
        self.switches = SwitchesTab(self._page(SwitchesTab.title), shared)
        self.skills = SkillsTab(self._page(SkillsTab.title), shared)
        self.setup = SetupTab(self._page(SetupTab.title), shared)
        self.log = LogTab(self._page(LogTab.title), shared)
        self.notice = Note(body, look, most_lines=5, least_lines=2)
        self.notice.box.pack(side="bottom", fill="x", pady=(look.gap, 0))
        self.notebook.pack(fill="both", expand=True)
        self.notebook.enable_traversal()

    def _page(self, title: str) -> ttk.Frame:
        frame = ttk.Frame(self.notebook, padding=self.shared.look.px(10))
        self.notebook.add(frame, text=line(title))
        return frame

    @property
    def shows_wording(self) -> bool:
        return bool(self.wording.read_button.winfo_viewable())

    def open(self) -> None:
        if self.window.state() == "withdrawn":
            self._place()
        self.window.deiconify()
        self.window.lift()
        if self.shared.session.snapshot.root:
            self.notebook.focus_set()
        else:
            self.notebook.select(self.setup.frame)  # type: ignore[no-untyped-call]
            self.setup.entry.focus_set()

    def _place(self) -> None:
        root, px = self.root, self.shared.look.px
        wanted_width, wanted_height = map(px, self.SIZE)
        least_width, least_height = map(px, self.LEAST_SIZE)
        main_left, main_top = map(int, root.geometry().split("+")[1:])
        screen = root.winfo_screenwidth()
        place = place_beside(
            main_left, root.winfo_width(), wanted=wanted_width, least=least_width, screen=screen, gap=px(12)
        )
        room = root.winfo_screenheight() - px(self.FRAME_AND_TASKBAR)
        height = min(wanted_height, room)
        top = max(0, min(main_top, room - height))
        if abs(place.main_left - main_left) > px(12):  # under X11, each move shifts it by its title bar
            root.geometry(f"+{place.main_left}+{main_top}")
        self.window.geometry(f"{place.width}x{height}+{place.left}+{top}")
        self.window.minsize(min(place.width, least_width), min(height, least_height))

    def close(self) -> None:
        self.shared.editor.once_saved(self.window.withdraw)

    def show(self, snapshot: Snapshot, step: Optional[Step]) -> None:
        notice, tone = status_line(snapshot, step)
        self.notice.show(Paragraph(message, tone) for message in notice)
        for tab in (self.wording, self.savings, self.switches, self.skills, self.setup, self.log):
            tab.show(snapshot)


# ======================================================================================================
# 8. Drafts
# ======================================================================================================


class DraftWindow:
    SIZE = (930, 760)
    INVITATION = say(
        "A model can leave words out of what Hermes still sends in full, MCP tools included. Ask the one that Hermes "
        "is set up with, or copy the worksheet to any chat and paste its reply. You then read each cut, and choose."
    )
    CAUTION = say("A model chose the struck words to leave out. Look for a lost rule or condition among them.")

    def __init__(self, root: tk.Tk, look: Look, drafter: Drafter) -> None:
        self.look, self.drafter, self.session = look, drafter, drafter.session
        self.window = tk.Toplevel(root, background=PAPER)
        self.window.withdraw()
        self.window.title("hermes-lean " + line(say("Draft")))
        self.window.protocol("WM_DELETE_WINDOW", self.close)
        self.window.bind("<Escape>", lambda _: self.close())
        body = ttk.Frame(self.window, padding=look.px(14))
        body.pack(fill="both", expand=True)
        body.columnconfigure(0, weight=1)
        body.rowconfigure(1, weight=1)
        self.caution = Prose(body, look, size=10)
        self.caution.label.grid(sticky="ew")
        self._build_list(body)
        self.summary = Prose(body, look)
        self.summary.label.grid(sticky="ew")
        self._build_choices(body)
        self._build_buttons(body)
        self.status = Note(body, look, most_lines=8, least_lines=2)
        self.status.box.grid(sticky="ew")
        self._place()

    def _build_list(self, body: ttk.Frame) -> None:
        box, indent = ttk.Frame(body), self.look.px(INDICATOR_WIDTH + 2)
        box.grid(sticky="nsew", pady=self.look.gap)
        self.text = text = _text_box(box, self.look)
        text.configure(background=PAPER, highlightbackground=LINE, state="disabled")
        text.tag_configure("names", font=self.look.font(9, "bold"), lmargin2=indent, spacing1=self.look.px(8))
        text.tag_configure("plain", lmargin1=indent, lmargin2=indent)
        text.tag_configure("removed", lmargin1=indent, lmargin2=indent, foreground=RED, overstrike=True)
        _bind_wheel(self.window, text)
        self.boxes: list[ttk.Checkbutton] = []
        self._listed: list[lean.Pair] = []

    def _build_choices(self, body: ttk.Frame) -> None:
        row = ttk.Frame(body)
        row.grid(sticky="ew", pady=(self.look.gap, 0))
        self.all_tools = tk.BooleanVar(row, self.session.all_tools)
        self.all_tools_box = ttk.Checkbutton(row, text=line(say("All deferred tools too")), variable=self.all_tools)
        self.all_tools_box.configure(command=lambda: self.session.take_all_tools(self.all_tools.get()))
        self.all_tools_box.pack(side="left")
        self.undo_button = _button(row, say("Undo every draft..."), self.drafter.undo_all)
        self.tick_all_button = _button(row, "", self._on_tick_all)
        for button in (self.undo_button, self.tick_all_button):
            button.pack(side="right", padx=(self.look.gap, 0))

    def _build_buttons(self, body: ttk.Frame) -> None:
        row = ttk.Frame(body)
        row.grid(sticky="ew", pady=self.look.gap)
        self.ask_button = _button(row, say("Ask my model..."), self.drafter.ask_model)
        self.copy_button = _button(row, say("Copy the worksheet"), lambda: self.session.copy_worksheet(self._copy))
        self.paste_button = _button(row, say("Paste the reply"), self._on_paste)
        for button in (self.ask_button, self.copy_button, self.paste_button):
            button.pack(side="left", padx=(0, self.look.gap))
        self.accept_button = _button(row, say("Accept and apply"), self.drafter.adopt, "Blue.TButton")
        self.accept_button.pack(side="right")

    def _place(self) -> None:
        px, screen = self.look.px, self.window.winfo_screenwidth()
        room = self.window.winfo_screenheight() - px(AdvancedWindow.FRAME_AND_TASKBAR)
        width, height = min(px(self.SIZE[0]), screen), min(px(self.SIZE[1]), room)
        self.window.geometry(f"{width}x{height}+{(screen - width) // 2}+{(room - height) // 2}")
        self.window.minsize(width, min(height, px(440)))

    def open(self) -> None:
        self.session.open_draft()
        self.window.deiconify()
        self.window.lift()

    def close(self) -> None:
        self.drafter.once_dropped(self.session.close_draft)

    def _copy(self) -> None:
        if worksheet := self.session.snapshot.worksheet:
            self.window.clipboard_clear()
            self.window.clipboard_append(worksheet.worksheet)

    def _on_paste(self) -> None:
        reply = ""
        with contextlib.suppress(tk.TclError):  # the clipboard holds no text
            reply = self.window.clipboard_get()
        self.drafter.paste(reply)

    def _on_tick(self, pair: lean.Pair) -> None:
        self.session.tick_pairs([pair], not self.session.is_pair_ticked(pair))

    def _on_tick_all(self) -> None:
        pairs = usable_pairs(self.session.snapshot.draft)
        self.session.tick_pairs(pairs, not any(map(self.session.is_pair_ticked, pairs)))

    def _list(self, pairs: list[lean.Pair]) -> None:
        """Each sentence whole and once, under its saving and the names of all the texts that have it."""
        self._listed, self.boxes, text = pairs, [], self.text
        text.configure(state="normal")
        text.delete("1.0", "end")  # which destroys the boxes
        for pair in pairs:
            box = ttk.Checkbutton(text, command=functools.partial(self._on_tick, pair), cursor="arrow")
            self.boxes.append(box)
            text.window_create("end", window=box)
            text.tag_add("names", box)
            text.insert("end", f"{-pair.tokens_saved:+,} tokens   {', '.join(pair.names)}\n", "names")
            for words, tone in struck_through(pair):
                text.insert("end", words, tone)
            text.insert("end", "\n")
        text.configure(state="disabled")

    def _show_pairs(self, pairs: list[lean.Pair], can_tick: bool) -> None:
        as_answered = [replace(pair, refused="") for pair in pairs]
        if as_answered != self._listed:  # so a tick leaves the scroll position alone
            self._list(as_answered)
        ticks = list(map(self.session.is_pair_ticked, pairs))
        for box, is_ticked in zip(self.boxes, ticks):
            box.state(["!alternate", "selected" if is_ticked else "!selected"])
            _enable(box, can_tick)
        self.tick_all_button.configure(text=line(say("Tick all") if pairs and not any(ticks) else say("Untick all")))
        _enable(self.tick_all_button, pairs and can_tick)

    def show(self, snapshot: Snapshot, step: Optional[Step]) -> None:
        if not self.session.is_drafting:
            self.window.withdraw()
            return
        draft, is_free = snapshot.draft, step is None or step.unasked
        pairs = usable_pairs(draft)
        self._show_pairs(pairs, is_free or step is WEIGHING)
        self.caution.label.configure(foreground=TEXT_TONES["warning" if draft else "plain"])
        self.caution.show(self.CAUTION if draft else self.INVITATION)
        self.summary.show(draft_summary(draft) if draft else "")
        self.status.show(draft_status(snapshot, step))
        self.ask_button.configure(style="TButton" if draft else "Blue.TButton")
        is_nothing_left = snapshot.worksheet and not snapshot.worksheet.sentences
        for button in (self.ask_button, self.copy_button, self.paste_button):
            _enable(button, is_free and not is_nothing_left)
        _enable(self.all_tools_box, is_free)
        _enable(self.undo_button, is_free and snapshot.has_drafts)
        _enable(self.accept_button, is_free and any(not pair.refused for pair in pairs))


# ======================================================================================================
# 9. Main
# ======================================================================================================

MAIN_WIDTH = 410
POLL_MILLISECONDS = 40
NO_WINDOW = "The window cannot open ({cause}), so use the command line: python apply_compact.py (or hermes-lean)."
LEFT_OUT = say("A chat's first request, without memories, a memory provider's text and project files.")
BACKS_UP = say("Verifies the short wording, and backs up first.")
TURN_ON, TURN_OFF = say("Turn on"), say("Turn off")
LANGUAGE_CHOICES = {"": BOTH, "zh-TW": ("zh-TW",), "en": ("en",)}  # Options.language: the languages shown


def mode_question(plan: lean.Result, on: bool, go_ahead: Action) -> Question:
    """The user's own file is named first, so that it is in view however many profiles there are."""
    changed = sorted(plan.changed, key=lambda path: Path(path).name != "config.yaml")
    paragraphs = [plan.message, "\n".join([line(say("Will change:")), *changed])] if changed else [plan.message]
    paragraphs += plan.notes
    if on:
        return Question(say("Turn on automatic mode?"), [*paragraphs, SWITCHES["auto"].cost], {TURN_ON: go_ahead})
    return Question(say("Turn off automatic mode?"), paragraphs, {TURN_OFF: go_ahead})


def restart_question(result: lean.Result, go_ahead: Action) -> Question:
    which = say("This restarts the gateway of these profiles: {names}.", names=", ".join(result.gateways))
    return Question(say("Restart Hermes's gateway?"), [which, result.restart_caution], {RESTART: go_ahead})


class MainWindow:
    def __init__(self, root: tk.Tk, session: Session) -> None:
        self.root, self.session, self.look = root, session, Look(root)
        self.editor = Editor(session, self.ask)
        self.drafter = Drafter(self.editor)
        self.dialog: Optional[Dialog] = None
        self.closing = False
        self.state = banner(session.snapshot)
        root.title("hermes-lean")
        root.configure(background=PAPER)
        root.resizable(False, False)
        root.iconphoto(True, self.look.image(32, BLUE, (PAPER, LOGO)))
        root.protocol("WM_DELETE_WINDOW", self.close)
        root.columnconfigure(0, minsize=self.look.px(MAIN_WIDTH))
        root.bind("<FocusIn>", self._on_focus)
        _bind_editing(root)
        self._build()
        session.check()
        self.poll()
        self._open()

    def _build(self) -> None:
        """All the windows, anew for each change of language. The session and the editor hold all that matters."""
        for widget in self.root.winfo_children():
            widget.destroy()
        self.language = self.session.snapshot.options.language
        shown_languages[:] = LANGUAGE_CHOICES.get(self.language, BOTH)
        shared = Shared(self.look, self.session, self.editor, self.switch_mode, self.open_drafts)
        self.advanced = AdvancedWindow(self.root, shared)
        self.advanced.window.bind("<FocusIn>", self._on_focus)
        self.drafts = DraftWindow(self.root, self.look, self.drafter)
        self._build_banner()
        self._build_body()
        self._shown: object = None

    def _open(self) -> None:
        root = self.root
        root.update_idletasks()
        left = (root.winfo_screenwidth() - root.winfo_reqwidth()) // 2
        top = (root.winfo_screenheight() - root.winfo_reqheight()) // 12  # a failure or a note makes the window taller
        root.geometry(f"+{max(0, left)}+{max(0, top)}")
        root.deiconify()
        self.button.focus_set()

    def _build_banner(self) -> None:
        px = self.look.px
        self.banner = ttk.Frame(self.root, padding=(px(20), px(16)))
        self.banner.grid(sticky="ew")
        self.banner.columnconfigure(1, weight=1)
        self.icon, self.title = ttk.Label(self.banner), ttk.Label(self.banner)
        self.icon.grid(row=0, padx=(0, px(14)))
        self.title.grid(row=0, column=1, sticky="w")
        self.advice = Prose(self.banner, self.look, size=10)
        self.advice.label.grid(row=1, columnspan=2, sticky="ew", pady=(px(10), 0))
        self.progress = tk.Canvas(self.banner, height=px(4), background=PANEL, highlightthickness=0)
        self.progress_bar = self.progress.create_rectangle(0, 0, 0, 0, fill=BLUE, width=0)

    def _build_body(self) -> None:
        px = self.look.px
        body = ttk.Frame(self.root, padding=(px(20), px(18), px(20), px(12)))
        body.grid(sticky="ew")
        body.columnconfigure(0, weight=1)
        self.cause, self.next_step = (Note(body, self.look, most_lines=self._room_for_lines(8)) for _ in range(2))
        self.cause.box.grid(sticky="ew", pady=(0, px(8)))
        self.next_step.box.grid(sticky="ew", pady=(0, px(12)))
        self.button = _button(body, "", self._on_button, "Big.TButton")
        self.button.grid(sticky="ew")
        self.offer_button = _button(body, "", self._on_offer)
        self.offer_button.grid(sticky="ew", pady=(px(8), 0))
        self.backs_up = ttk.Label(body, text=lines(BACKS_UP), style="Quiet.TLabel", justify="center")
        self.backs_up.grid(pady=(px(8), 0))
        self.saving = Bars(body, self.look, {say("Before"): GREY, say("After"): GREEN})
        self.saving.box.grid(sticky="ew", pady=(px(12), 0))
        self.left_out = Prose(self.saving.box, self.look, LEFT_OUT)
        self.left_out.label.grid(columnspan=3, sticky="ew", pady=(px(4), 0))
        self.notes = Note(body, self.look, most_lines=self._room_for_lines(6))
        self.notes.box.grid(sticky="ew", pady=(px(12), 0))
        self.draft_button = _button(body, "", self.open_drafts, "Link.TButton")
        self.draft_button.grid(sticky="ew", pady=(px(4), 0))
        foot = ttk.Frame(body)
        foot.grid(sticky="ew", pady=(px(8), 0))
        self.link = _button(foot, say("Advanced"), self.advanced.open, "Link.TButton")
        self.link.configure(cursor="hand2")
        self.link.pack(side="left")
        self._build_language_box(foot)

    def _build_language_box(self, foot: ttk.Frame) -> None:
        own_name, codes = say("English"), list(LANGUAGE_CHOICES)  # a catalog has its own language's name for this
        names = [" + ".join(lean.translate(own_name, each) for each in shown) for shown in LANGUAGE_CHOICES.values()]
        self.language_box = box = ttk.Combobox(foot, values=names, state="readonly", font=self.look.font(9), width=13)
        box.set(" + ".join(versions(own_name)))
        box.bind("<<ComboboxSelected>>", lambda _: self.session.choose_language(codes[box.current()]))
        if len(set(names)) == len(names):  # or there is no catalog
            box.pack(side="right")

    def _room_for_lines(self, wanted: int) -> int:
        """Fewer on a small screen, so that the button and the link stay on it."""
        spare = self.root.winfo_screenheight() - self.look.px(590)
        return max(3, min(wanted, spare // self.look.line_height))

    def _on_focus(self, event: tk.Event[tk.Misc]) -> None:
        """Hermes may have been updated meanwhile. Focus that moves within a window does not count."""
        if event.widget in (self.root, self.advanced.window) and not self.closing:
            self.session.recheck()

    def _on_button(self) -> None:
        result = self.session.snapshot.result
        if result and result.standing.kind == "restart":
            self.ask(restart_question(result, self.session.restart))
        elif self.state.button == APPLY:
            self.editor.once_ready(self.session.apply)
        else:
            self.session.check()

    def _on_offer(self) -> None:
        offer = self.state.offer
        if offer and offer.asks:
            self.switch_mode(offer.attempt)
        elif offer:
            self.editor.once_ready(lambda: self.session.apply(offer.attempt))

    def open_drafts(self) -> None:
        self.editor.once_saved(self.drafts.open)

    def switch_mode(self, attempt: Attempt) -> None:
        """Make a plan, show it, and switch if the user agrees."""
        on = bool(attempt.auto)

        def show_plan() -> None:
            if self.session.plan:
                self.ask(mode_question(self.session.plan, on, lambda: self.session.apply(attempt)))

        self.editor.once_ready(lambda: self.session.plan_auto(on, show_plan))

    def ask(self, question: Question) -> None:
        if self.closing:
            return
        if self.dialog and self.dialog.window.winfo_exists():
            self.dialog.window.destroy()  # as if cancelled
        in_view = [window for window in (self.drafts.window, self.advanced.window) if window.winfo_viewable()]
        self.dialog = Dialog(in_view[0] if in_view else self.root, self.look, question)

    def show(self, snapshot: Snapshot, step: Optional[Step]) -> None:
        self.state = state = banner(snapshot, step)
        self.banner.configure(style=f"{state.kind}.TFrame")
        self.icon.configure(style=f"{state.kind}.TLabel", image=self.look.icon(state.kind, 52, TONES[state.kind][1]))
        self.title.configure(style=f"Strong.{state.kind}.TLabel", text=lines(state.title))
        self.advice.label.configure(style=f"{state.kind}.TLabel")
        self.advice.show(state.advice)
        failure = state.failure or Failure("", "", "")
        for note, messages in (
            (self.cause, [failure.cause]),
            (self.next_step, [failure.next_step]),
            (self.notes, state.notes),
        ):
            note.show(map(Paragraph, messages))
            _reveal(note.box, any(messages))
        self.button.configure(text=line(state.button))
        if state.offer and state.offer.asks and not state.failure:
            self.offer_button.configure(text=lines(state.offer.label), style="Link.TButton")
        elif state.offer:
            self.offer_button.configure(text=line(state.offer.label), style="TButton")
        if state.kind == "busy":
            self.progress.place(rely=1, relwidth=1, anchor="sw", bordermode="outside")
        else:
            self.progress.place_forget()
        _enable(self.button, state.kind not in ("busy", "not_found"))
        _reveal(self.offer_button, state.offer)
        _reveal(self.backs_up, state.button == APPLY and not (state.failure or state.offer))
        _reveal(self.saving.box, not state.failure)
        saving = snapshot.result.saving if snapshot.result else None
        self.saving.title.configure(text="   ".join(versions(saving_title(saving))))
        self.saving.show((saving.before.tokens, saving.after.tokens) if saving else (0, 0))
        _reveal(self.left_out.label, saving)
        self.draft_button.configure(text=lines(draft_link(snapshot)))
        _reveal(self.draft_button, draft_link(snapshot) and not state.failure)

    def _animate(self) -> None:
        if self.state.kind == "busy":
            width = self.progress.winfo_width()
            left = width * (0.375 + 0.375 * math.sin(time.monotonic() * 2.5))
            self.progress.coords(self.progress_bar, left, 0, left + width / 4, self.progress.winfo_height())

    def poll(self) -> None:
        sequels = self.session.collect()  # first: once no job is left, the snapshot is final
        if self.closing and not self.session.busy:
            self.root.destroy()
            return
        try:
            for sequel in sequels:
                sequel()
            self._catch_up()
        finally:
            self.root.after_idle(self._poll_later)

    def _catch_up(self) -> None:
        session = self.session
        snapshot = session.snapshot
        if snapshot.options.language != self.language:
            was_open = self.advanced.window.winfo_viewable()
            self._build()
            if was_open:
                self.advanced.open()
            if session.is_drafting:
                self.drafts.open()
        if snapshot.reread_is_due and self.advanced.shows_wording and not session.busy:
            session.read_rows(REREADING)
        self.advanced.skills.ask_hermes_if_due()
        now = (snapshot, session.step, session.is_drafting, self.editor.row, self.editor.unsaved)
        if now != self._shown:
            self.show(snapshot, session.step)
            self.advanced.show(snapshot, session.step)
            self.drafts.show(snapshot, session.step)
        self._shown = now  # even if equal: the same objects compare at once
        self._animate()

    def _poll_later(self) -> None:
        """The pause starts once Tk is idle, so that on a slow machine polling leaves time for drawing."""
        self.root.after(POLL_MILLISECONDS, self.poll)

    def close(self) -> None:
        self.editor.once_saved(lambda: self.drafter.once_dropped(self._vanish))

    def _vanish(self) -> None:
        """poll() exits when the work in hand is done, so that Hermes is left whole."""
        self.closing = True
        self.session.close_draft()
        self.advanced.window.withdraw()
        self.root.withdraw()


def open_root() -> tk.Tk:
    """A hidden root window. Windows must hear before then that we scale ourselves, or it blurs us."""
    if sys.platform == "win32":
        import ctypes

        with contextlib.suppress(OSError, AttributeError):
            ctypes.OleDLL("shcore").SetProcessDpiAwareness(1)
    root = tk.Tk(className="hermes-lean")
    root.withdraw()
    return root


def start_options(argv: Optional[Sequence[str]]) -> lean.Options:
    parser = argparse.ArgumentParser(description="The one-button window for hermes-lean.")
    parser.add_argument("--hermes-root", type=Path, metavar="P", help="Hermes's checkout, or the Hermes home")
    parser.add_argument("--python", type=Path, metavar="P", help="Hermes's interpreter")
    args, options = parser.parse_args(argv), lean.Options()
    with contextlib.suppress(lean.LeanError):  # the window is still of use without what it remembered
        options = lean.remembered_options()
    if args.hermes_root and args.hermes_root != options.hermes_root:
        options = replace(options, hermes_root=args.hermes_root, profile=None)
    return replace(options, python=args.python)


def main(argv: Optional[Sequence[str]] = None) -> int:
    options = start_options(argv)
    if not HAS_TK:
        print(NO_WINDOW.format(cause="this Python has no Tk"), file=sys.stderr)
        return 1
    try:
        root = open_root()
    except tk.TclError:
        print(NO_WINDOW.format(cause="there is no display, or Tk is incomplete"), file=sys.stderr)
        return 1
    MainWindow(root, Session(options))
    try:
        root.mainloop()
    except KeyboardInterrupt:  # Python still waits for the worker
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
