"""drive_window.py HOME: use the window with real clicks and keys, through xdotool. Needs a window manager."""

import os
import subprocess
import sys
import time
from pathlib import Path

from support import lean, write

import compact_ui as ui

home, data = Path(sys.argv[1]), Path(os.environ["HERMES_LEAN_HOME"])
root = ui.open_root()
root.report_callback_exception = lambda *error: (sys.excepthook(*error), os._exit(1))
window = ui.MainWindow(root, ui.Session(ui.start_options([])))
advanced = window.advanced


def until(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up, f"gave up at: {window.state}"
        root.update()
        time.sleep(0.01)


def xdotool(*words):
    process = subprocess.Popen(["xdotool", *map(str, words)])
    until(lambda: process.poll() is not None)


def click(widget, x=None, y=None):
    until(widget.winfo_viewable)
    xdotool("sleep", 0.3)
    x, y = x or widget.winfo_width() // 2, y or widget.winfo_height() // 2
    xdotool("mousemove", widget.winfo_rootx() + x, widget.winfo_rooty() + y, "sleep", 0.1, "click", 1)


def reaches(kind):
    until(lambda: window.state.kind == kind and not window.session.busy)


def open_tab(number):
    book = advanced.notebook
    y = window.look.px(12)
    click(book, next(x for x in range(5, 2000, 5) if book.tk.call(book, "identify", "tab", x, y) == number) + 10, y)
    until(lambda: book.index("current") == number)


def span(top):
    return range(top.winfo_rootx(), top.winfo_rootx() + top.winfo_width())


reaches("not_found")
size = root.winfo_width(), root.winfo_height()
click(window.link)
until(advanced.window.winfo_viewable)
xdotool("sleep", 0.5)
assert (root.winfo_width(), root.winfo_height()) == size and not set(span(root)) & set(span(advanced.window))

typing = 'xdotool search --sync --onlyvisible --name folder windowactivate --sync sleep 1 key ctrl+slash type "$1"'
typist = subprocess.Popen(["sh", "-c", f"{typing}; xdotool key Return sleep 0.5 key Return", "sh", str(home)])
click(advanced.browse_button)
reaches("needs_apply")
typist.wait()

click(window.button)
until(lambda: window.state.kind == "busy")
open_tab(1)
assert window.session.busy, "the window answers a click while it applies"
reaches("ok")
assert "% less" in window.saving_title["text"]

click(advanced.skills.search_entry)
xdotool("type", "arxiv")
until(lambda: advanced.skills.table.get_children() == ("skill arxiv",))
x, y, _, height = advanced.skills.table.bbox("skill arxiv")
click(advanced.skills.table, x + 12, y + height // 2)
reaches("needs_apply")
assert "arxiv" in (data / lean.PRIVATE_FILE).read_text("utf-8")

click(window.icon)
xdotool("sleep", 0.3, "key", "space")  # the button kept the focus
reaches("ok")
click(advanced.restore_button)
reaches("needs_apply")

own = lean._read_targets(lean.find_hermes(home).root)
write(data / "overrides.d/50-old.json", {"tool_descriptions": {"todo": "List."}})
click(window.button)
reaches("error")
assert "todo_list" in window.cause.get("1.0", "end") and "Nothing was changed" in window.advice["text"]
assert lean._read_targets(lean.find_hermes(home).root) == own

click(window.skip_button)
until(lambda: window.state.kind == "busy")
xdotool("key", "alt+F4")
until(lambda: window.closing)
assert window.session.busy, "closed in the middle of the apply"
root.mainloop()
print("closed")
