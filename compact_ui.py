#!/usr/bin/env python3
"""The one-button window for hermes-lean. All patching is in apply_compact.py; this shows its results.

Each section uses only those above it, and the first two need no display:

1. Session   the engine's operations on a worker thread, and the snapshot that they leave
2. Words     what a snapshot says, in Traditional Chinese and English
3. Look      scale, fonts, colours and drawn icons
4. Advanced  the second window
5. Main      the first window, and start-up
"""

from __future__ import annotations

import argparse
import contextlib
import math
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Optional

import apply_compact as lean

try:
    import tkinter as tk
    from tkinter import filedialog, font, ttk
except ImportError:
    HAS_TK = False
else:
    HAS_TK = True

# ======================================================================================================
# 1. Session
# ======================================================================================================


@dataclass(frozen=True)
class Snapshot:
    """All that the windows show. `error` outranks `result`; `notice` is the outcome of an action in Advanced."""

    options: lean.Options
    result: Optional[lean.Result] = None
    error: Optional[lean.LeanError] = None
    files: tuple[Path, ...] = ()
    skills: Optional[lean.SkillSettings] = None
    overrides: tuple[lean.Override, ...] = ()
    notice: str = ""
    notice_is_error: bool = False
    log: tuple[str, ...] = ()


class Session:
    """Runs one job at a time, in order. Only the worker replaces `snapshot`, so the Tk thread just reads it."""

    def __init__(self, options: lean.Options) -> None:
        self.snapshot = Snapshot(options)
        self.step = ""
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._last: Optional[Future[None]] = None

    @property
    def busy(self) -> bool:
        return self._last is not None and not self._last.done()

    def wait(self) -> Snapshot:
        if self._last:
            self._last.result()
        return self.snapshot

    def _set(self, **changes: Any) -> None:
        self.snapshot = replace(self.snapshot, **changes)

    def _log(self, *lines: str) -> None:
        self._set(log=(*self.snapshot.log, *(f"{time.strftime('%H:%M:%S')}  {line}" for line in lines)))

    def _attempt(self, job: Callable[[lean.Options], Optional[lean.Result]]) -> Optional[lean.LeanError]:
        try:
            if result := job(self.snapshot.options):
                self._log(*(f"Backup: {path}" for path in result.backups), *result.warnings, result.message)
                self._set(notice=result.message, overrides=result.overrides or self.snapshot.overrides)
        except Exception as error:  # a bug, too, must reach the user: the window has no console
            self._log(str(failure := lean.explain(error)))
            return failure
        return None

    def _refresh(self, options: lean.Options) -> None:
        """Runs none of Hermes's code."""
        self._set(result=None, skills=None, files=tuple(lean.config_files(options)))
        self._set(skills=lean.skill_settings(options))
        self._set(result=(result := lean.check(options)))
        self._log(result.message)

    def _start(self, step: str, job: Callable[[lean.Options], Optional[lean.Result]], *, main: bool = False) -> None:
        """Run a job, then check again. The failure of a `main` job is the state of the main window."""

        def run() -> None:
            self.step = step
            self._set(notice="", notice_is_error=False)
            failure = self._attempt(job)
            if failure:
                self._set(notice=str(failure), notice_is_error=True)
            standing = self._attempt(self._refresh)
            self._set(error=failure if main and failure else standing)

        self._last = self._worker.submit(run)

    def _choose(self, change: Callable[[lean.Options], lean.Options]) -> None:
        def job(options: lean.Options) -> None:
            self._set(options=change(options), overrides=())
            lean.remember_options(self.snapshot.options)

        self._start("check", job)

    def check(self) -> None:
        self._start("check", lambda _: None)

    def apply(self, *, skip_missing: bool = False) -> None:
        self._start("apply", lambda o: lean.apply(replace(o, skip_missing=skip_missing), self._log), main=True)

    def restore(self) -> None:
        self._start("restore", lambda options: lean.restore(options, self._log), main=True)

    def capture(self, file: Path) -> None:
        self._start("read", lambda options: lean.capture(options, file, self._log))

    def review(self) -> None:
        self._start("read", lambda options: lean.report(options, self._log))

    def accept(self, name: str) -> None:
        self._start("read", lambda options: lean.accept(options, name, self._log, exact=True))

    def keep_description(self, skill: str, keep: bool) -> None:
        self._start("check", lambda options: lean.keep_description(options, skill, keep))

    def set_gate(self, gate: str) -> None:
        self._start("check", lambda options: lean.set_gate(options, gate))

    def choose_folder(self, folder: str) -> None:
        """An empty name goes back to the usual places."""
        name = folder.strip().strip('"')
        self._choose(lambda options: replace(options, hermes_root=Path(name) if name else None))

    def add_config(self, file: Path) -> None:
        self._choose(lambda options: replace(options, add_configs=tuple(dict.fromkeys((*options.add_configs, file)))))

    def remove_config(self, file: Path) -> None:
        self._choose(lambda o: replace(o, add_configs=tuple(each for each in o.add_configs if each != file)))


# ======================================================================================================
# 2. Words
# ======================================================================================================

NO_WINDOW = "The window cannot open ({cause}), so use the command line: python apply_compact.py (or hermes-lean)."
STEPS = {
    "": ("檢查中…", "Checking..."),
    "check": ("檢查中…", "Checking..."),
    "apply": ("驗證並套用中…", "Verifying and applying..."),
    "restore": ("還原中…", "Restoring..."),
    "read": ("讀取 Hermes 的文字…", "Reading Hermes's text..."),
}
STATUSES = {
    "live": "生效 live",
    "conditional": "視情況 conditional",
    "inactive": "未送出 inactive",
    "missing": "找不到 missing",
    "dead": "無效 dead",
}
GATES = {
    "focus": "只要是 focus 模式 Whenever in focus mode",
    "focus_and_coding": "focus 模式且在程式碼專案中 In focus mode, in a code workspace",
}


@dataclass(frozen=True)
class Banner:
    """The state of the main window. `kind` picks the icon and the colour."""

    kind: str
    chinese: str
    english: str
    advice: str
    cause: str = ""
    can_apply: bool = True
    can_skip: bool = False


def banner(snapshot: Snapshot, step: Optional[str]) -> Banner:
    """`step` is the job that is running, if any."""
    error, result = snapshot.error, snapshot.result
    if step is not None or not (error or result):
        return Banner("busy", *STEPS[step or ""], "通常只需幾秒。\nThis usually takes a few seconds.", can_apply=False)
    if error and error.code == "not_found":
        advice = "請在「進階」選擇 Hermes 的資料夾。\nPick Hermes's folder in Advanced."
        return Banner("not_found", "找不到 Hermes", "Hermes not found", advice, can_apply=False)
    if error:
        advice = "沒有變更任何檔案。原因與下一步如下。\nNothing was changed."
        if error.code == "partial":
            advice = "部分檔案未能復原，Hermes 仍可啟動。\nSome files could not be put back."
        can_skip = error.code == "missing"
        remedy = "Rename or remove those entries, or skip them with the button below." if can_skip else error.remedy
        cause = f"{error.problem}\n\n下一步 Next step: {remedy}"
        return Banner("error", "失敗", "Failed", advice, cause, can_skip=can_skip)
    if result and result.state == "ok":
        advice = "重新啟動 Hermes 後，新對話即使用精簡文字。\nNew chats use it once Hermes has restarted."
        if count := len(result.skipped):
            advice = f"已套用，但略過 {count} 個項目：請看「進階」。\nApplied, but {count} skipped: see Advanced."
        elif count := len(result.warnings):
            advice = f"已套用，但有 {count} 則警告：請看「進階」。\nApplied, with {count} warning(s): see Advanced."
        return Banner("ok", "一切正常", "All good", advice)
    advice = "Hermes 或設定有變動，請按下方按鈕。\nHermes or your config changed. Press the button."
    if result and not result.saving:
        advice = "尚未套用精簡文字，請按下方按鈕。\nThe short wording is not in yet. Press the button."
    return Banner("needs_apply", "需要重新套用", "Needs re-apply", advice)


def saving_title(saving: Optional[lean.Saving]) -> str:
    if saving is None:
        return "套用後會顯示節省量 Your saving will show here"
    if saving.percent < 0:
        return f"上次測得多了 {-saving.percent:.0f}%  Last measured: {-saving.percent:.0f}% more"
    return f"上次測得省下 {saving.percent:.0f}%  Last measured: {saving.percent:.0f}% less"


def saved_chars(override: lean.Override) -> int:
    return len(override.hermes_text) - len(override.text)


def review_order(overrides: Sequence[lean.Override]) -> list[lean.Override]:
    """What needs a look first, then the largest savings. Entries for other releases are left out."""

    def order(each: lean.Override) -> tuple[bool, bool, int]:
        return not (each.warnings or each.status in ("missing", "dead")), each.status != "live", -saved_chars(each)

    return sorted((each for each in overrides if each.status != "absent"), key=order)


def review_notes(override: lean.Override) -> str:
    warnings = [each for each in override.warnings if each != override.detail]
    if override.changes:  # the first warning then names command-line options; here the button does that
        warnings[0] = "Hermes 的原文改了 Hermes changed its text:\n" + "\n".join(override.changes)
    return "\n".join(filter(None, [override.detail, *warnings])) or "沒有警告 No warnings"


def matching_skills(settings: Optional[lean.SkillSettings], search: str) -> list[lean.Skill]:
    return [skill for skill in (settings.skills if settings else ()) if search.strip().lower() in skill.name.lower()]


# ======================================================================================================
# 3. Look
# ======================================================================================================

PAPER, PANEL, LINE, INK, QUIET = "#ffffff", "#f3f5f8", "#cdd3dc", "#1b2430", "#566170"
BLUE, DARK_BLUE, PALE_BLUE, GREY = "#1a62d6", "#124aa6", "#dbe8fc", "#98a3b3"
TONES = {  # state: (strong colour, background)
    "ok": ("#187a3e", "#e4f5ea"),
    "needs_apply": ("#b86a00", "#ffefc7"),
    "not_found": ("#c22a2a", "#fde8e8"),
    "error": ("#c22a2a", "#fde8e8"),
    "busy": (QUIET, PANEL),
}
FAMILIES = ("Microsoft JhengHei UI", "Microsoft JhengHei", "PingFang TC", "Noto Sans CJK TC", "Noto Sans TC")

Stroke = tuple[float, float, float, float, float]  # a round-ended line in a unit square: x0, y0, x1, y1, radius
DISC: list[Stroke] = [(0.5, 0.5, 0.5, 0.5, 0.48)]
TICK: list[Stroke] = [(0.29, 0.52, 0.44, 0.66, 0.05), (0.44, 0.66, 0.72, 0.36, 0.05)]
HOOK = [(0.5 + 0.13 * math.sin(n * 0.45), 0.38 - 0.13 * math.cos(n * 0.45)) for n in range(-3, 7)] + [(0.5, 0.58)]
GLYPHS: dict[str, list[Stroke]] = {
    "ok": TICK,
    "needs_apply": [(0.5, 0.27, 0.5, 0.55, 0.055), (0.5, 0.73, 0.5, 0.73, 0.063)],
    "error": [(0.34, 0.34, 0.66, 0.66, 0.05), (0.66, 0.34, 0.34, 0.66, 0.05)],
    "not_found": [*((*a, *b, 0.045) for a, b in zip(HOOK, HOOK[1:])), (0.5, 0.74, 0.5, 0.74, 0.058)],
    "busy": [(x, 0.5, x, 0.5, 0.06) for x in (0.3, 0.5, 0.7)],
}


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
            dots_per_inch = font.Font(root, family=self.family, size=72).measure("\u2003")
        self.scale = max(1.0, round(dots_per_inch / 24) / 4)
        self._images: dict[Any, tk.PhotoImage] = {}
        self._style(ttk.Style(root))

    def px(self, size: float) -> int:
        return round(size * self.scale)

    def font(self, size: int = 10, style: str = "normal") -> tuple[str, int, str]:
        return self.family, round(size * 4 / 3) if sys.platform == "darwin" else size, style

    def image(self, size: int, background: str, *layers: tuple[str, list[Stroke]]) -> tk.PhotoImage:
        """Strokes in colours, with smooth edges, which Tk's canvas does not give."""
        key = (size, background, repr(layers))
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

    def state_icon(self, kind: str) -> tk.PhotoImage:
        return self.image(52, TONES[kind][1], (TONES[kind][0], DISC), (PAPER, GLYPHS[kind]))

    def mark(self, colour: str, glyph: Optional[list[Stroke]] = None) -> tk.PhotoImage:
        """A small disc with a glyph or, without one, a ring."""
        return self.image(16, PAPER, (colour, DISC), (PAPER, glyph or [(0.5, 0.5, 0.5, 0.5, 0.39)]))

    def _style(self, style: ttk.Style) -> None:
        px, flat = self.px, {"bordercolor": LINE, "lightcolor": PAPER, "darkcolor": PAPER}
        style.theme_use("clam")  # the one theme that takes colours on every system
        style.configure(".", background=PAPER, foreground=INK, font=self.font(), troughcolor=PANEL, **flat)
        style.map(".", background=[], foreground=[("disabled", GREY)])
        style.configure("Quiet.TLabel", foreground=QUIET, font=self.font(9))
        style.configure("Title.TLabel", font=self.font(10, "bold"))
        for kind, (strong, pale) in TONES.items():
            style.configure(f"{kind}.TFrame", background=pale)
            style.configure(f"{kind}.TLabel", background=pale)
            style.configure(f"Strong.{kind}.TLabel", foreground=strong, font=self.font(14, "bold"))
        buttons = {  # style: (at rest, under the pointer, disabled)
            "TButton": (PANEL, PALE_BLUE, PANEL),
            "Big.TButton": (BLUE, DARK_BLUE, "#b4c6e4"),
            "Link.TButton": (PAPER, PAPER, PAPER),
        }
        for name, (rest, active, disabled) in buttons.items():
            colours = [("disabled", disabled), ("active", active), ("", rest)]
            edge: Any = [("", LINE)] if name == "TButton" else colours
            style.map(name, background=colours, lightcolor=colours, darkcolor=colours, bordercolor=edge)
        style.configure("TButton", padding=(px(10), px(3)), width=0, focusthickness=px(1))
        style.configure("Big.TButton", foreground=PAPER, focuscolor=PAPER, font=self.font(14, "bold"), padding=px(9))
        style.map("Big.TButton", foreground=[("", PAPER)])
        style.configure("Link.TButton", foreground=BLUE, font=self.font(10, "underline"), padding=px(2))
        style.configure("TEntry", padding=px(4))
        style.configure("TNotebook", tabmargins=0)
        style.configure("TNotebook.Tab", focuscolor=QUIET)
        style.map(
            "TNotebook.Tab",
            background=[("selected", PAPER), ("", PANEL)],
            foreground=[("selected", BLUE), ("", QUIET)],
            lightcolor=[("", PAPER)],
            padding=[("", (px(10), px(4)))],
        )
        style.configure("Treeview", rowheight=px(24), fieldbackground=PAPER, indent=0)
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
        dot = self.mark(BLUE, [(0.5, 0.5, 0.5, 0.5, 0.2)])
        style.element_create("Drawn.indicator", "image", self.mark(GREY), ("selected", dot), width=px(24), sticky="w")
        label: Any = ("Radiobutton.focus", {"side": "left", "children": [("Radiobutton.label", {})]})
        style.layout("TRadiobutton", [("Drawn.indicator", {"side": "left"}), label])

    @staticmethod
    def _fill(box: ttk.Frame, widget: Any) -> None:
        bar = ttk.Scrollbar(box, command=widget.yview, takefocus=False)
        widget.configure(yscrollcommand=bar.set)
        bar.pack(side="right", fill="y")
        widget.pack(side="left", fill="both", expand=True)

    def text(self, box: ttk.Frame, lines: int = 3) -> tk.Text:
        """Fill `box` with text to read and copy."""
        text = tk.Text(box, height=lines, width=1, wrap="word", font=self.font(9), state="disabled")
        text.configure(background=PANEL, foreground=INK, relief="flat", padx=self.px(8), pady=self.px(5))
        text.configure(highlightthickness=self.px(1), highlightbackground=PANEL, highlightcolor=BLUE, takefocus=True)
        text.bind("<Button-1>", lambda _: text.focus_set())
        self._fill(box, text)
        return text

    def table(self, box: ttk.Frame, columns: dict[str, int]) -> ttk.Treeview:
        """Fill `box` with a list that has headings. The first column takes the spare width."""
        names = [f"#{number}" for number in range(len(columns))]
        table = ttk.Treeview(box, columns=list(columns)[1:], selectmode="browse", height=3)
        for name, (heading, width) in zip(names, columns.items()):
            table.heading(name, text=heading, anchor="w")
            table.column(name, width=self.px(width), stretch=name == "#0")
        table.bind("<FocusIn>", lambda _: table.focus() or [table.focus(row) for row in table.get_children()[:1]])
        self._fill(box, table)
        return table


def _show_text(widget: tk.Text, content: str) -> None:
    if widget.get("1.0", "end-1c") != content:
        widget.configure(state="normal")
        widget.replace("1.0", "end", content)
        widget.configure(state="disabled")


def _show_rows(table: ttk.Treeview, rows: dict[str, dict[str, Any]]) -> None:
    """Bring a table up to date in place, so that the selection and the scroll position stay."""
    table.delete(*(row for row in table.get_children() if row not in rows))
    for position, (row, cells) in enumerate(rows.items()):
        if not table.exists(row):
            table.insert("", "end", row)
        table.item(row, **cells)
        table.move(row, "", position)


def _enable(widget: ttk.Widget, enabled: object) -> None:
    widget.state(["!disabled" if enabled else "disabled"])


def _reveal(widget: ttk.Widget, shown: object) -> None:
    if shown:
        widget.grid()
    else:
        widget.grid_remove()


def _button(parent: tk.Misc, text: str, command: Callable[[], object], style: str = "TButton") -> ttk.Button:
    button = ttk.Button(parent, text=text, command=command, style=style)
    button.bind("<Return>", lambda _: button.invoke())
    return button


# ======================================================================================================
# 4. Advanced
# ======================================================================================================

JSON_FILES = [("JSON", "*.json"), ("All files", "*")]


class FilesTab:
    title = "設定檔 Config files"

    def __init__(self, frame: ttk.Frame, look: Look, session: Session) -> None:
        self.frame, self.session = frame, session
        note = "後面的檔案優先；加入的檔案只會被讀取。\nLater files win. Added files are only read."
        ttk.Label(frame, text=note, style="Quiet.TLabel").pack(anchor="w")
        row = ttk.Frame(frame)
        row.pack(side="bottom", fill="x")
        self.table = look.table(box := ttk.Frame(frame), {"合併順序 Merge order": 230, "資料夾 Folder": 250})
        box.pack(fill="both", expand=True, pady=look.px(8))
        self.table.bind("<<TreeviewSelect>>", lambda _: self.show(session.snapshot))
        self.add_button = _button(row, "加入 Add...", self.add)
        self.remove_button = _button(row, "移除 Remove", self.remove)
        self.add_button.pack(side="left")
        self.remove_button.pack(side="left", padx=look.px(8))

    def removable(self) -> list[Path]:
        snapshot = self.session.snapshot
        chosen = [path for number, path in enumerate(snapshot.files) if str(number) in self.table.selection()]
        return [path for path in chosen if path in snapshot.options.add_configs]

    def remove(self) -> None:
        for file in self.removable():
            self.session.remove_config(file)

    def add(self) -> None:
        if name := filedialog.askopenfilename(parent=self.frame, filetypes=JSON_FILES):
            self.session.add_config(Path(name))

    def show(self, snapshot: Snapshot) -> None:
        rows = {
            str(n): {"text": f"{n + 1}. {path.name}", "values": [path.parent]} for n, path in enumerate(snapshot.files)
        }
        _show_rows(self.table, rows)
        _enable(self.remove_button, self.removable())


class SkillsTab:
    title = "技能 Skills"

    def __init__(self, frame: ttk.Frame, look: Look, session: Session) -> None:
        self.look, self.session = look, session
        self.search, self.gate = tk.StringVar(frame), tk.StringVar(frame)
        note = "勾選的技能保留說明，其餘只列名稱。 Ticked skills keep their description."
        ttk.Label(frame, text=note, style="Quiet.TLabel").pack(anchor="w")
        row = ttk.Frame(frame)
        row.pack(fill="x", pady=look.px(8))
        ttk.Label(row, text="搜尋 Search").pack(side="left", padx=(0, look.px(8)))
        self.search_entry = ttk.Entry(row, textvariable=self.search, font=look.font())
        self.search_entry.pack(fill="x")
        self.search.trace_add("write", lambda *_: self.show(session.snapshot))
        self.table = look.table(box := ttk.Frame(frame), {"技能 Skill": 230, "由其他檔案鎖定 Locked by": 250})
        self.table.bind("<Button-1>", lambda event: self.toggle(self.table.identify_row(event.y)))
        self.table.bind("<space>", lambda _: self.toggle(self.table.focus()))
        gate = ttk.Frame(frame)
        gate.pack(side="bottom", fill="x", pady=(look.px(8), 0))
        box.pack(fill="both", expand=True)
        self.gate_title = ttk.Label(gate, style="Title.TLabel")
        self.gate_title.pack(anchor="w")
        self.radios = [
            ttk.Radiobutton(gate, text=text, value=value, variable=self.gate, command=self.choose_gate)
            for value, text in GATES.items()
        ]
        for radio in self.radios:
            radio.pack(anchor="w", pady=(look.px(2), 0))

    def choose_gate(self) -> None:
        self.session.set_gate(self.gate.get())

    def toggle(self, row: str) -> None:
        for skill in matching_skills(self.session.snapshot.skills, ""):
            if f"skill {skill.name}" == row and not skill.locked_by:
                self.session.keep_description(skill.name, not skill.kept)

    def show(self, snapshot: Snapshot) -> None:
        rows = {}
        for skill in matching_skills(snapshot.skills, self.search.get()):
            mark = self.look.mark(GREY if skill.locked_by or not skill.kept else BLUE, TICK if skill.kept else None)
            rows[f"skill {skill.name}"] = {"text": f"  {skill.name}", "image": mark, "values": [skill.locked_by]}
        _show_rows(self.table, rows)
        locked_by = snapshot.skills.gate_locked_by if snapshot.skills else ""
        self.gate.set(snapshot.skills.gate if snapshot.skills else "")
        title = "何時將類別縮成一行 When to fold a category to one line"
        self.gate_title.configure(text=f"由其他檔案鎖定 Locked by {locked_by}" if locked_by else title)
        for radio in self.radios:
            _enable(radio, snapshot.skills and not locked_by)


class ReviewTab:
    title = "檢視 Review"

    def __init__(self, frame: ttk.Frame, look: Look, session: Session) -> None:
        self.look, self.session = look, session
        frame.columnconfigure((0, 1), weight=1, uniform="half")
        frame.rowconfigure((1, 3), weight=1)
        gap, row = look.px(8), ttk.Frame(frame)
        row.grid(columnspan=2, sticky="ew")
        self.load_button = _button(row, "比對 Compare", session.review)
        self.load_button.pack(side="left")
        ttk.Label(row, text="會執行 Hermes 的程式 Runs Hermes's code", style="Quiet.TLabel").pack(side="left", padx=gap)
        self.accept_button = _button(row, "接受 Accept", lambda: session.accept(self.chosen()[0].name))
        self.accept_button.pack(side="right")
        columns = {"項目 Override": 170, "狀態 Status": 130, "省下字元 Saved": 105, "警告 Warnings": 100}
        self.table = look.table(box := ttk.Frame(frame), columns)
        box.grid(row=1, columnspan=2, sticky="nsew", pady=gap)
        self.table.bind("<<TreeviewSelect>>", lambda _: self.show_chosen())
        boxes = [ttk.Frame(frame) for _ in range(3)]
        self.own, self.ours, self.notes = map(look.text, boxes)
        for column, title in enumerate(("原文 Hermes's text", "精簡後 Your wording")):
            side = (gap // 2, 0) if column else (0, gap // 2)
            ttk.Label(frame, text=title, style="Quiet.TLabel").grid(row=2, column=column, sticky="w", padx=side)
            boxes[column].grid(row=3, column=column, sticky="nsew", padx=side)
        boxes[2].grid(row=4, columnspan=2, sticky="ew", pady=(gap, 0))

    def chosen(self) -> list[lean.Override]:
        return [
            each for each in self.session.snapshot.overrides if f"{each.kind} {each.name}" in self.table.selection()
        ]

    def show_chosen(self) -> None:
        chosen = next(iter(self.chosen()), None)
        _show_text(self.own, chosen.hermes_text if chosen else "")
        _show_text(self.ours, chosen.text if chosen else "")
        _show_text(
            self.notes,
            review_notes(chosen) if chosen else "按「比對」列出每個項目。 Press Compare to list the overrides.",
        )
        _enable(self.accept_button, chosen and chosen.changes)

    def show(self, snapshot: Snapshot) -> None:
        rows = {}
        for each in review_order(snapshot.overrides):
            tone = "error" if each.status in ("missing", "dead") else "needs_apply" if each.warnings else "ok"
            sent = tone != "ok" or each.status == "live"
            rows[f"{each.kind} {each.name}"] = {
                "text": f"  {each.name}",
                "image": self.look.mark(TONES[tone][0], GLYPHS[tone]) if sent else self.look.mark(GREY),
                "values": [
                    STATUSES[each.status],
                    f"{saved_chars(each):,}" if each.hermes_text else "",
                    len(each.warnings) or "",
                ],
            }
        _show_rows(self.table, rows)
        if not self.table.selection():
            self.table.selection_set(list(rows)[:1])
        self.show_chosen()


class LogTab:
    title = "紀錄 Log"

    def __init__(self, frame: ttk.Frame, look: Look, session: Session) -> None:
        self.text = look.text(frame)

    def show(self, snapshot: Snapshot) -> None:
        _show_text(self.text, "\n".join(snapshot.log))
        self.text.see("end")


def place_beside(main_x: int, main_width: int, wanted: int, screen: int, gap: int) -> tuple[int, int, int]:
    """(the main window's x, Advanced's x, Advanced's width), side by side. The main one moves only if it must."""
    origin = main_x // screen * screen  # a guess at the monitor that the main window is on
    if main_x + main_width + gap + wanted <= origin + screen:
        return main_x, main_x + main_width + gap, wanted
    if main_x - gap - wanted >= origin:
        return main_x, main_x - gap - wanted, wanted
    width = max(min(wanted, screen - main_width - 2 * gap), wanted // 2)
    left = origin + max(0, (screen - main_width - gap - width) // 2)
    return left, left + main_width + gap, width


class AdvancedWindow:
    def __init__(self, root: tk.Tk, look: Look, session: Session) -> None:
        self.root, self.look, self.session = root, look, session
        self.window = tk.Toplevel(root, background=PAPER)
        self.window.withdraw()
        self.window.title("hermes-lean 進階 Advanced")
        self.window.protocol("WM_DELETE_WINDOW", self.window.withdraw)
        self.window.bind("<Escape>", lambda _: self.window.withdraw())
        body, gap = ttk.Frame(self.window, padding=look.px(16)), look.px(8)
        body.pack(fill="both", expand=True)
        ttk.Label(body, text="Hermes 資料夾 Hermes folder", style="Title.TLabel").pack(anchor="w")
        folder_row, action_row = ttk.Frame(body), ttk.Frame(body)
        folder_row.pack(fill="x", pady=(gap // 2, gap))
        action_row.pack(fill="x")
        self.folder = tk.StringVar(root)
        self._shown_folder = ""
        self.entry = ttk.Entry(folder_row, textvariable=self.folder, font=look.font())
        self.entry.bind("<Return>", lambda _: session.choose_folder(self.folder.get()))
        self.browse_button = _button(folder_row, "瀏覽 Browse...", self.browse)
        self.browse_button.pack(side="right", padx=(gap, 0))
        self.entry.pack(fill="both", expand=True)
        self.check_button = _button(action_row, "檢查 Check", self.check)
        self.restore_button = _button(action_row, "還原 Restore", session.restore)
        self.capture_button = _button(action_row, "擷取 Capture...", self.capture)
        for button in (self.check_button, self.restore_button, self.capture_button):
            button.pack(side="left", padx=(0, gap))
        self.notebook = ttk.Notebook(body)
        self.files, self.skills, self.review, self.log = map(self._add_tab, (FilesTab, SkillsTab, ReviewTab, LogTab))
        self.notice = look.text(box := ttk.Frame(body), 2)
        box.pack(side="bottom", fill="x")
        self.notebook.pack(fill="both", expand=True, pady=(look.px(12), gap))
        self.notebook.enable_traversal()

    def _add_tab(self, kind: Any) -> Any:
        frame = ttk.Frame(self.notebook, padding=self.look.px(12))
        self.notebook.add(frame, text=kind.title)
        return kind(frame, self.look, self.session)

    def check(self) -> None:
        if self.folder.get() == self._shown_folder:
            self.session.check()
        else:
            self.session.choose_folder(self.folder.get())

    def browse(self) -> None:
        if name := filedialog.askdirectory(parent=self.window, title="Hermes 資料夾 Hermes folder", mustexist=True):
            self.session.choose_folder(name)

    def capture(self) -> None:
        options: dict[str, Any] = {"initialfile": "capture.json", "defaultextension": ".json", "filetypes": JSON_FILES}
        if name := filedialog.asksaveasfilename(parent=self.window, **options):
            self.session.capture(Path(name))

    def open(self) -> None:
        root, px = self.root, self.look.px
        if self.window.state() == "withdrawn":
            _, x, y = root.geometry().split("+")
            main_x, left, width = place_beside(int(x), root.winfo_width(), px(720), root.winfo_screenwidth(), px(12))
            height = min(px(680), root.winfo_screenheight() - px(80))
            top = max(0, min(int(y), root.winfo_screenheight() - px(80) - height))
            root.geometry(f"+{main_x}+{y}")
            self.window.geometry(f"{width}x{height}+{left}+{top}")
            self.window.minsize(min(width, px(560)), min(height, px(520)))
        self.window.deiconify()
        self.window.lift()
        self.entry.focus_set()

    def show(self, snapshot: Snapshot, step: Optional[str]) -> None:
        for button in (self.check_button, self.restore_button, self.capture_button, self.review.load_button):
            _enable(button, step is None)
        self.notice.configure(foreground=TONES["error"][0] if snapshot.notice_is_error or snapshot.error else QUIET)
        if step is not None:
            _show_text(self.notice, " ".join(STEPS[step]))
            return
        standing = snapshot.error or (snapshot.result and snapshot.result.message)
        _show_text(self.notice, snapshot.notice or str(standing or ""))
        folder = str(snapshot.options.hermes_root or (snapshot.result.root if snapshot.result else ""))
        if folder != self._shown_folder:
            self._shown_folder = folder
            self.folder.set(folder)
        for tab in (self.files, self.skills, self.review, self.log):
            tab.show(snapshot)


# ======================================================================================================
# 5. Main
# ======================================================================================================

MAIN_WIDTH = 410
POLL_MILLISECONDS = 30


class MainWindow:
    def __init__(self, root: tk.Tk, session: Session) -> None:
        self.root, self.session, self.look = root, session, Look(root)
        self.closing = False
        self.state = banner(session.snapshot, "")
        self._shown: Optional[tuple[Snapshot, Optional[str]]] = None
        root.title("hermes-lean")
        root.configure(background=PAPER)
        root.resizable(False, False)
        root.iconphoto(
            True, self.look.image(32, BLUE, (PAPER, [(0.24, 0.36, 0.76, 0.36, 0.08), (0.24, 0.64, 0.42, 0.64, 0.08)]))
        )
        root.protocol("WM_DELETE_WINDOW", self.close)
        root.columnconfigure(0, minsize=self.look.px(MAIN_WIDTH))
        self.advanced = AdvancedWindow(root, self.look, session)
        self._build_banner()
        self._build_body()
        session.check()
        self.poll()
        root.update_idletasks()
        left = (root.winfo_screenwidth() - root.winfo_reqwidth()) // 2
        root.geometry(f"+{max(0, left)}+{max(0, (root.winfo_screenheight() - root.winfo_reqheight()) // 4)}")
        root.deiconify()
        self.button.focus_set()

    def _build_banner(self) -> None:
        px = self.look.px
        self.banner = ttk.Frame(self.root, padding=(px(20), px(16)))
        self.banner.grid(sticky="ew")
        self.icon, self.chinese, self.english, self.advice = (ttk.Label(self.banner) for _ in range(4))
        self.banner.columnconfigure(1, weight=1)
        self.icon.grid(row=0, rowspan=2, padx=(0, px(14)))
        self.chinese.grid(row=0, column=1, sticky="sw")
        self.english.grid(row=1, column=1, sticky="nw")
        self.advice.configure(wraplength=px(MAIN_WIDTH - 44))
        self.advice.grid(row=2, columnspan=2, sticky="w", pady=(px(10), 0))
        self.progress = tk.Frame(self.banner, height=px(4), background=BLUE)

    def _build_body(self) -> None:
        px = self.look.px
        body = ttk.Frame(self.root, padding=(px(20), px(18), px(20), px(12)))
        body.grid(sticky="ew")
        body.columnconfigure(0, weight=1)
        self.cause_box = ttk.Frame(body)
        self.cause = self.look.text(self.cause_box, 9)
        self.cause_box.grid(sticky="ew", pady=(0, px(12)))
        self.button = _button(body, "套用精簡文字  Apply", self.session.apply, "Big.TButton")
        self.button.grid(sticky="ew")
        self.skip_button = _button(
            body, "略過找不到的項目 Skip missing names and apply", lambda: self.session.apply(skip_missing=True)
        )
        self.skip_button.grid(sticky="ew", pady=(px(8), 0))
        note = (
            "會先備份。完成後請重新啟動 Hermes，並開新對話。\nBacks up first. Then restart Hermes and start a new chat."
        )
        ttk.Label(body, text=note, style="Quiet.TLabel", justify="center").grid(pady=(px(8), 0))
        self.saving = ttk.Frame(body)
        self.saving.grid(sticky="ew", pady=(px(16), 0))
        self.saving.columnconfigure(1, weight=1)
        self.saving_title = ttk.Label(self.saving, style="Title.TLabel")
        self.saving_title.grid(columnspan=3, sticky="w", pady=(0, px(4)))
        self.bars = []
        for row, (name, colour) in enumerate({"之前 Before": GREY, "之後 After": TONES["ok"][0]}.items(), 1):
            ttk.Label(self.saving, text=name, style="Quiet.TLabel").grid(row=row, sticky="w", pady=px(1))
            track = tk.Frame(self.saving, height=px(14), background=PANEL)
            track.grid(row=row, column=1, sticky="ew", padx=px(8))
            figure = ttk.Label(self.saving, style="Quiet.TLabel")
            figure.grid(row=row, column=2, sticky="e")
            self.bars.append((tk.Frame(track, background=colour), figure))
        self.link = _button(body, "進階 Advanced", self.advanced.open, "Link.TButton")
        self.link.configure(cursor="hand2")
        self.link.grid(pady=(px(8), 0))

    def show(self, snapshot: Snapshot, step: Optional[str]) -> None:
        self.state = state = banner(snapshot, step)
        self.banner.configure(style=f"{state.kind}.TFrame")
        self.icon.configure(style=f"{state.kind}.TLabel", image=self.look.state_icon(state.kind))
        self.chinese.configure(style=f"Strong.{state.kind}.TLabel", text=state.chinese)
        self.english.configure(style=f"Strong.{state.kind}.TLabel", text=state.english)
        self.advice.configure(style=f"{state.kind}.TLabel", text=state.advice)
        _show_text(self.cause, state.cause)
        _enable(self.button, state.can_apply)
        _reveal(self.cause_box, state.cause)
        _reveal(self.skip_button, state.can_skip)
        _reveal(self.saving, not state.cause)
        if step is not None:
            return
        self.progress.place_forget()
        saving = snapshot.result.saving if snapshot.result else None
        self.saving_title.configure(text=saving_title(saving))
        tokens = (saving.before.tokens, saving.after.tokens) if saving else (0, 0)
        for (bar, figure), count in zip(self.bars, tokens):
            figure.configure(text=f"~{count:,} tokens" if count else "")
            bar.place(x=0 if count else -9, relheight=1, relwidth=count / max(*tokens, 1))

    def poll(self) -> None:
        step = self.session.step if self.session.busy else None  # read first: once idle, the snapshot is final
        now = (self.session.snapshot, step)
        if self.closing and step is None:
            self.root.destroy()
            return
        self.root.after(POLL_MILLISECONDS, self.poll)
        if step is not None:
            swing = 0.375 + 0.375 * math.sin(time.monotonic() * 2.5)
            self.progress.place(relx=swing, rely=1, relwidth=0.25, anchor="sw", bordermode="outside")
        if self._shown is None or now[1] != self._shown[1] or (step is None and now[0] is not self._shown[0]):
            self._shown = now
            self.show(*now)
            self.advanced.show(*now)

    def close(self) -> None:
        """Vanish now, and exit when the work in hand is done, so that Hermes is left whole."""
        self.closing = True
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
    return replace(options, hermes_root=args.hermes_root or options.hermes_root, python=args.python)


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
