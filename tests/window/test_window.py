"""The window on a screen."""

import sys
from unittest import mock

from support import edit, lean, slow, write
from support.window import WidgetCase, content, stored

import compact_ui as ui


class Widgets(WidgetCase):
    def test_every_tab_fills_and_the_button_applies(self):
        self.assertEqual(self.wording.table.tree.get_children(), (), "nothing is read unasked")
        self.assertTrue(self.wording.cover.invitation.winfo_ismapped() and not self.wording.box.winfo_viewable())
        self.press(self.window.button)
        self.assertEqual(self.window.title["text"], "一切正常\nAll good")
        self.assertEqual(self.wording.table.tree.item("parameter terminal.command", "text").strip(), ".command")
        self.assertEqual(self.advanced.skills.table.tree.set("skill poems", "#2"), "Writes verse.")
        self.assertEqual(self.advanced.switches.style.get(), "exceptions")
        self.assertEqual(self.advanced.setup.profile["values"], ("default", "ops"))
        self.assertEqual(len(self.advanced.setup.table.tree.get_children()), 1)
        self.assertIn("Backup:", content(self.advanced.log.note))

    @slow
    def test_typing_counts_tokens_and_a_save_is_read_back_without_moving_the_cursor(self):
        self.type_into_terminal(" Take care.")
        self.assertIn(f"~{lean.estimate_tokens('Run it. Take care.')} tokens", self.wording.box_count["text"])
        self.wording.box.mark_set("insert", "1.3")
        self.press(self.wording.save_button)
        self.assertEqual((self.box(), self.wording.box.index("insert")), ("Run it. Take care.", "1.3"))
        self.assertIn("Waiting for an apply", self.wording.status["text"])
        self.assertIn("Saved.", content(self.advanced.notice))
        self.press(self.wording.shipped_button)
        self.answer(ui.Editor.REPLACE)
        self.assertEqual(self.box(), "Run it.")

    def test_every_way_out_asks_about_unsaved_text(self):
        def pick_a_profile():
            self.advanced.setup.profile.set("ops")
            self.advanced.setup.profile.event_generate("<<ComboboxSelected>>")

        def pick_a_folder():
            with mock.patch.object(ui.filedialog, "askdirectory", return_value=str(self.user)):
                self.advanced.setup.browse_button.invoke()

        self.type_into_terminal(" Mine.")
        ways_out = {
            "another row": lambda: self.open_row("prompt TASK_COMPLETION_GUIDANCE"),
            "another profile": pick_a_profile,
            "another folder": pick_a_folder,
            "an apply": self.window.button.invoke,
            "automatic mode": self.advanced.switches.boxes["auto"].invoke,
            "closing Advanced": lambda: self.tk.call(self.advanced.window.protocol("WM_DELETE_WINDOW")),
            "closing the main window": lambda: self.tk.call(self.tk.protocol("WM_DELETE_WINDOW")),
        }
        for name, leave in ways_out.items():
            with self.subTest(name):
                self.window.dialog = None
                leave()
                self.assertIn("not saved", content(self.window.dialog.note))
                self.answer(ui.Dialog.CANCEL)
                self.assertEqual((self.box(), self.wording.table.chosen), ("Run it. Mine.", "tool terminal"))
        self.assertEqual((self.session.snapshot.options, self.advanced.setup.profile.get()), (self.options, "default"))
        self.advanced.close()
        self.answer(ui.Editor.SAVE)
        self.assertEqual(self.advanced.window.state(), "withdrawn")
        self.assertIn("Run it. Mine.", (self.data / lean.PRIVATE_FILE).read_text("utf-8"))

    @slow
    def test_a_search_and_an_update_leave_unsaved_text_alone(self):
        self.press(self.window.button)
        self.type_into_terminal(" Mine.")
        self.wording.search.set("TASK_COMPLETION")
        self.assertNotIn("tool terminal", self.wording.table.tree.get_children())
        edit(self.root / "tools/registry.py", "waits for it.", "waits. Be careful.")
        self.advanced.window.event_generate("<FocusIn>")
        self.settle()
        self.assertEqual(self.window.state.kind, "needs_apply")
        self.assertIn("Be careful.", content(self.wording.hermes))
        self.assertEqual((self.box(), self.window.dialog), ("Run it. Mine.", None))

    def test_automatic_mode_shows_its_plan_and_waits_for_a_yes(self):
        plan = lean.Result("auto", "ok", "The plan.", "", changed=("plugins/x", "config.yaml"))
        write(self.root / ".install_method", "docker")
        self.press(self.advanced.setup.check_button)
        with mock.patch.object(lean, "set_auto", return_value=plan) as set_auto:
            self.press(self.advanced.switches.boxes["auto"])
            self.assertRegex(content(self.window.dialog.note), "(?s)The plan.*config.yaml.*plugins/x.*safe mode")
            self.answer(ui.Dialog.CANCEL)
            self.assertFalse(self.advanced.switches.values["auto"].get())
            self.press(self.window.offer_button)
            self.answer(ui.TURN_ON)
        dry_runs = [call.kwargs.get("dry_run", False) for call in set_auto.call_args_list]
        self.assertEqual(dry_runs, [True, True, False])

    @slow
    def test_a_switch_that_a_later_file_sets_is_locked(self):
        write(self.data / "overrides.d/99-team.json", {"memory_read_only": True})
        self.press(self.advanced.setup.check_button)
        box = self.advanced.switches.boxes["memory_read_only"]
        self.assertTrue(box.instate(["disabled", "selected"]))
        self.assertIn("99-team.json", box["text"])

    def test_the_wheel_reaches_the_last_switch_in_a_low_window(self):
        self.advanced.window.minsize(1, 1)
        self.advanced.window.geometry("800x300")
        self.advanced.notebook.select(2)
        self.settle()
        first, last = self.advanced.switches.boxes["auto"], self.advanced.switches.radios["all"]
        view = first.master.master
        top, bottom = view.winfo_rooty(), view.winfo_rooty() + view.winfo_height()
        self.assertGreater(last.winfo_rooty(), bottom)
        for delta, in_view in ((-120, last), (120, first)):
            for _ in range(40):
                first.event_generate("<MouseWheel>", delta=delta)
            self.settle()
            self.assertTrue(top <= in_view.winfo_rooty() < bottom)

    @slow
    def test_a_hermes_that_cannot_list_its_skills_is_asked_once(self):
        with mock.patch.object(lean, "_gather_evidence", side_effect=lean.LeanError("No.", "Mend it.")) as ask:
            self.advanced.notebook.select(3)
            self.settle()
        ask.assert_called_once()
        self.assertIn("Mend it.", content(self.advanced.notice))

    def test_the_skills_are_listed_once_their_tab_is_opened_and_each_quick_click_counts(self):
        tree = self.advanced.skills.table.tree
        self.assertEqual(tree.get_children(), ())
        self.assertIn("not yet confirmed", self.advanced.skills.total.message)
        self.advanced.notebook.select(3)
        self.settle()
        for name in ("poems", "songs", "hermes-agent", "songs"):
            x, y, _, height = tree.bbox(f"skill {name}")
            tree.event_generate("<Button-1>", x=x + 12, y=y + height // 2)
        self.assertIn("2 ticked", self.advanced.skills.total.label["text"], "shown at once")
        self.settle()
        self.assertEqual(stored(self)[lean.ALLOWLIST], ["poems", "hermes-agent"])

    def test_a_long_name_keeps_its_end(self):
        table = self.wording.table
        table.show({end: ui.Row(f" mcp__a_server_with_a_long_name__browser_{end}", ()) for end in ("click", "close")})
        for end in ("click", "close"):
            shown = table.tree.item(end, "text")
            self.assertRegex(shown, f"^ mcp__a_….*browser_{end}$")
            self.assertLess(self.window.look.measure[9](shown), table.tree.column("#0", "width"))

    @slow
    def test_select_all_and_the_right_button(self):
        def menu_of(widget):
            with mock.patch.object(ui.tk.Menu, "tk_popup"):
                widget.event_generate("<Button-2>" if sys.platform == "darwin" else "<Button-3>")
            return widget.children["edits"]

        self.type_into_terminal(" Mine.")
        self.wording.search.set("term")
        for widget, text in ((self.wording.search_entry, "term"), (self.wording.box, "Run it. Mine.")):
            widget.focus_force()
            self.settle()
            widget.event_generate("<Command-a>" if sys.platform == "darwin" else "<Control-a>")
            menu_of(widget).invoke("*Copy")
            self.assertEqual(self.tk.clipboard_get().strip(), text)
        self.tk.clipboard_clear()
        self.tk.clipboard_append("Pasted.")
        menu_of(self.wording.box).invoke("*Paste")
        self.assertEqual(self.box(), "Pasted.")
        self.assertEqual(menu_of(self.wording.hermes.text).index("end"), 1, "nothing to cut or paste there")

    @slow
    def test_one_language_is_shown_at_once_and_remembered_and_unsaved_text_stays(self):
        self.addCleanup(setattr, ui, "shown_languages", list(ui.BOTH))
        self.type_into_terminal(" Mine.")
        for choice, language, title in ((1, "zh-TW", "尚未套用"), (2, "en", "Not applied yet")):
            self.window.language_box.current(choice)
            self.window.language_box.event_generate("<<ComboboxSelected>>")
            self.settle()
            self.assertEqual((self.window.title["text"], ui.start_options([]).language), (title, language))
        self.wording = self.window.advanced.wording
        self.assertEqual((self.box(), self.wording.save_button["text"]), ("Run it. Mine.", "Save"))
