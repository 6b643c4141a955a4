"""The functions through which the window edits the private file, and what the command line makes of it."""

from dataclasses import replace

from support import SLIM, ToyCase, lean, write


class Private(ToyCase):
    def setUp(self):
        super().setUp()
        self.private = write(self.data / lean.PRIVATE_FILE, '// mine\n{"_why": "because", /* kept */}')

    def terminal(self):
        return next(each for each in lean.wordings(self.options).overrides if each.name == "terminal")

    def test_own_wording_hermes_text_and_back(self):
        lean.set_wording(self.options, "tool", "terminal", "我的")
        self.assertEqual((self.terminal().text, self.terminal().origin), ("我的", "private"))
        lean.set_wording(self.options, "tool", "terminal", None)
        self.assertEqual(self.terminal().status, "own")
        lean.reset_wording(self.options, "tool", "terminal")
        self.assertEqual((self.terminal().text, self.terminal().origin), ("Run it.", "other"))
        self.assertRegex(self.private.read_text("utf-8"), r'(?s)\A// mine\n.*"_why": "because", /\* kept \*/')

    def test_a_later_file_is_named_and_an_earlier_one_is_not(self):
        write(self.data / "overrides.d/10-early.json", {"tool_descriptions": {"read_file": "A."}})
        write(
            self.data / "overrides.d/99-late.json", {"parameter_descriptions": {"terminal": None}, "slim_layer": False}
        )
        self.assertEqual(lean.set_wording(self.options, "tool", "read_file", "B."), "")
        self.assertEqual(lean.set_wording(self.options, "parameter", "terminal.command", "B."), "99-late.json")
        self.assertEqual(lean.switches(self.options).locked_by, {"slim_layer": "99-late.json"})

    def test_bad_text_and_a_broken_file_are_left_alone(self):
        for content, kind, name, text in (
            ("{}", "tool", "terminal", " "),
            ("{}", "rewrite", "profile_line", "{rot}"),
            ("{broken", "tool", "terminal", "Run."),
        ):
            write(self.private, content)
            self.assertRaises(lean.LeanError, lean.set_wording, self.options, kind, name, text)
            self.assertEqual(self.private.read_text(), content)

    def test_the_command_line_reads_the_slim_switch(self):
        lean.set_switch(self.options, "slim_layer", True)
        self.assertEqual(self.json("--check")["config_files"][1:], [str(SLIM), str(self.private)])
        self.assertEqual(lean.switches(self.options), lean.Switches(False, True, False, "exceptions", {}))
        lean.set_switch(self.options, "slim_layer", False)
        self.assertNotIn(str(SLIM), self.json("--check")["config_files"])

    def test_an_apply_that_drops_a_file_says_so(self):
        added = write(self.user / "added.json", {"tool_descriptions": {"terminal": "Added."}})
        lean.apply(replace(self.options, add_configs=(added,)))
        for action in ("--check", "--yes"):
            self.assertIn(f"also used {added}", self.cli(action).out)
        self.assertNotIn("also used", self.cli("--yes").out)
