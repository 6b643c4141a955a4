"""What the window's Save stores, and what the toy then sends."""

import json

from support import ToyCase, edit, lean, slow, write
from support.ties import RULE, TERMINAL


class Saving(ToyCase):
    def setUp(self):
        super().setUp()
        self.configure({"tool_descriptions": {"terminal": TERMINAL}})
        self.private = self.data / lean.PRIVATE_FILE

    def row(self, name="terminal"):
        return next(each for each in lean.wordings(self.options, with_switches=False).overrides if each.name == name)

    def save(self, text, name="terminal"):
        self.assertEqual(lean.save_wording(self.options, self.row(name), text), "")

    def stored(self):
        return json.loads(lean._strict_json(self.private.read_text("utf-8")))["tool_descriptions"]

    def terminal(self):
        return self.request().tools["terminal"]["description"]

    def test_only_the_change_is_stored_and_the_rest_follows_hermes_with_no_apply(self):
        self.save(f"Run it now. cwd persists. {RULE}")
        self.assertEqual(self.stored(), {"terminal": {"add": [{**TERMINAL[0], "say": "Run it now."}, RULE]}})
        self.cli("--yes")
        self.assertEqual(self.terminal(), f"Run it now. cwd persists. {RULE}")
        edit(self.root / "tools/registry.py", "stays the same between calls", "is reset each time")
        self.assertEqual(self.terminal(), f"Run it now. The folder is reset each time. {RULE}")

    def test_a_second_save_keeps_the_first_and_typing_the_old_text_again_leaves_nothing(self):
        row = self.row()
        lean.save_wording(self.options, row, f"Run it. cwd persists. {RULE}")
        self.save(f"Run it. {RULE}")
        self.assertEqual(self.stored(), {"terminal": {"add": [{"drop": TERMINAL[1]["for"]}, RULE]}})
        lean.save_wording(self.options, row, row.text)
        self.assertEqual(self.stored(), {})

    def test_a_whole_rewrite_is_plain_text_that_stands_for_what_hermes_has_at_that_time(self):
        self.apply({"tool_descriptions": {"terminal": "Old."}})
        edit(self.root / "tools/registry.py", "between calls.", "between calls. No sudo.")
        self.save("執行指令。")
        self.assertEqual(self.stored(), {"terminal": "執行指令。"})
        self.cli("--yes", "--strict")
        self.assertEqual(self.terminal(), "執行指令。")

    @slow
    def test_an_edit_of_hermes_own_text_brings_no_inherited_wording_back(self):
        write(self.private, {"tool_descriptions": {"terminal": None}})
        typed = f"{self.row().hermes_text} {RULE}"
        self.save(typed)
        self.cli("--yes", "--strict")
        self.assertEqual(self.terminal(), typed)

    @slow
    def test_a_saved_line_with_a_folder_holds_none_and_serves_another_home(self):
        for old, new in (("The others, if any, are", "Others are"), (self.row("profile_line").text, f"{self.home}!")):
            self.private.unlink(missing_ok=True)
            typed = self.row("profile_line").text.replace(old, new)
            self.save(typed, "profile_line")
            self.assertNotIn(self.scratch.name, self.private.read_text("utf-8"))
            self.cli("--yes", "--strict")
            self.assertIn(typed.replace(str(self.home), str(self.user)), self.request(home=self.user).prompt)

    def test_a_rule_of_another_file_cannot_be_deleted_in_silence(self):
        other = write(self.data / "overrides.d/50-mine.json", {"tool_descriptions": {"terminal": {"add": [RULE]}}})
        with self.assertRaises(lean.LeanError) as refusal:
            self.save("Run it. cwd persists.")
        self.assertIn(str(other), refusal.exception.remedy)
        self.assertFalse(self.private.exists())
