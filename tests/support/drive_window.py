"""drive_window.py HOME RULE: use the window with real clicks and keys, through xdotool.

Needs a window manager. It prints the name of each stop, and goes on when it reads a line.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import lean, write
from support.window import content

import compact_ui as ui

home, my_rule = Path(sys.argv[1]), sys.argv[2]
data = Path(os.environ["HERMES_LEAN_HOME"])
root = ui.open_root()
root.report_callback_exception = lambda *error: (sys.excepthook(*error), os._exit(1))
window = ui.MainWindow(root, ui.Session(ui.start_options([])))
session, advanced = window.session, window.advanced
wording, switches, skills, setup = advanced.wording, advanced.switches, advanced.skills, advanced.setup


def until(condition):
    give_up = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < give_up, f"gave up at: {window.state}\n{content(advanced.notice)}"
        root.update()
        time.sleep(0.01)


def xdotool(*words):
    process = subprocess.Popen(["xdotool", *map(str, words)])
    until(lambda: process.poll() is not None)


def click(widget, x=None, y=None):
    until(widget.winfo_viewable)
    if isinstance(widget, ui.ttk.Widget):
        until(lambda: widget.instate(["!disabled"]))
    xdotool("sleep", 0.3)
    x, y = x or widget.winfo_width() // 2, y or widget.winfo_height() // 2
    xdotool("mousemove", widget.winfo_rootx() + x, widget.winfo_rooty() + y, "sleep", 0.1, "click", 1, "sleep", 0.1)


def click_row(table, key):
    until(lambda: table.tree.exists(key) and table.tree.bbox(key))
    x, y, _, height = table.tree.bbox(key)
    click(table.tree, x + 12, y + height // 2)


def open_tab(tab):
    book, y = advanced.notebook, window.look.px(12)
    number = [book.tab(each, "text") for each in book.tabs()].index(ui.line(tab.title))
    click(book, next(x for x in range(5, 2000, 5) if book.tk.call(book, "identify", "tab", x, y) == number) + 10, y)
    until(lambda: book.index("current") == number)


def answer(label):
    until(lambda: window.dialog and window.dialog.window.winfo_exists())
    click(window.dialog.buttons[label])
    until(lambda: not window.dialog.window.winfo_exists())


def reaches(kind):
    until(lambda: window.state.kind == kind and not session.busy)


def apply():
    reaches("needs_apply")
    click(window.button)
    reaches("ok")


def stop(name):
    print(name, flush=True)
    input()


def span(top):
    return range(top.winfo_rootx(), top.winfo_rootx() + top.winfo_width())


def find_hermes():
    reaches("not_found")
    size = root.winfo_width(), root.winfo_height()
    click(window.link)
    until(advanced.window.winfo_viewable)
    xdotool("sleep", 0.5)
    assert (root.winfo_width(), root.winfo_height()) == size and not set(span(root)) & set(span(advanced.window))
    typing = 'xdotool search --sync --onlyvisible --name folder windowactivate --sync sleep 1 key ctrl+slash type "$1"'
    typist = subprocess.Popen(["sh", "-c", f"{typing}; xdotool key Return sleep 0.5 key Return", "sh", str(home)])
    click(setup.browse_button)
    reaches("needs_apply")
    typist.wait()


def edit_a_tool():
    open_tab(wording)
    click(wording.read_button)
    until(lambda: session.snapshot.rows and not session.busy)
    click(wording.search_entry)
    xdotool("type", "terminal")
    click_row(wording.table, "tool terminal")
    in_view = [row for row in wording.table.tree.get_children() if wording.table.tree.bbox(row)]
    assert len(in_view) >= 15, f"only {len(in_view)} rows fit at 1366x768"
    click(wording.box)
    xdotool("key", "ctrl+End", "type", f" {my_rule}")
    until(lambda: window.editor.text.endswith(my_rule))
    xdotool("key", "alt+F4")
    answer(ui.Dialog.CANCEL)
    click(wording.save_button)
    until(lambda: not window.editor.unsaved)
    assert json.loads((data / lean.PRIVATE_FILE).read_bytes())["tool_descriptions"] == {"terminal": {"add": [my_rule]}}


def tick_a_skill():
    open_tab(skills)
    click(skills.search_entry)
    xdotool("type", "arxiv")
    click_row(skills.table, "skill arxiv")


def undo_the_edit():
    open_tab(wording)
    click(wording.shipped_button)
    answer(ui.Editor.REPLACE)
    until(lambda: window.editor.row.origin == "shipped")


def flip_the_switches(skill_style, agreement):
    open_tab(switches)
    click(switches.boxes["slim_layer"])
    click(switches.boxes["memory_read_only"])
    click(switches.radios[skill_style])
    reaches("needs_apply")
    click(switches.boxes["auto"])
    answer(agreement)
    until(lambda: window.state.kind == "busy")
    open_tab(setup)
    assert session.busy, "the window answers a click while it works"
    reaches("ok")


def notice_a_restore_from_outside():
    lean.restore(lean.Options(home))
    assert window.state.kind == "ok"
    click(window.icon)  # the focus was on Advanced
    reaches("needs_apply")
    assert "Restored" in window.title["text"]


def fail_then_skip_and_close_meanwhile():
    write(data / "overrides.d/50-old.json", {"tool_descriptions": {"todo": "List."}})
    xdotool("key", "space")  # the button kept the focus
    reaches("error")
    click(advanced.notice.text)
    click(window.icon)
    until(lambda: not session.busy)
    assert window.state.kind == "error" and "todo_list" in content(window.cause), (
        "the failure outlives a change of focus"
    )
    click(window.offer_button)
    until(lambda: window.state.kind == "busy")
    xdotool("key", "alt+F4")
    until(lambda: window.closing)
    assert session.busy, "closed in the middle of the apply"
    root.mainloop()


input()
find_hermes()
edit_a_tool()
tick_a_skill()
apply()
assert "% less" in window.saving.title["text"]
stop("edited")

undo_the_edit()
flip_the_switches("all", ui.TURN_ON)
assert switches.values["auto"].get()
stop("undone, and switches on")

flip_the_switches("own", ui.TURN_OFF)
assert not switches.values["auto"].get()
stop("switches off")

notice_a_restore_from_outside()
fail_then_skip_and_close_meanwhile()
print("closed")
