"""The functions through which the window edits the private file, and what the command line makes of it."""

import contextlib
import json
from dataclasses import replace

from support import SLIM, ToyCase, lean, slow, write
from support.config import merged_config

ALLOWLIST = "skill_description_exception_skills"


def entries(config, path=""):
    """By dotted path."""
    if not isinstance(config, dict):
        return {path[1:]: config}
    return {at: value for key, inner in config.items() for at, value in entries(inner, f"{path}.{key}").items()}


class Private(ToyCase):
    def setUp(self):
        super().setUp()
        self.private = write(self.data / lean.PRIVATE_FILE, '// mine\n{"_why": "because", /* kept */}')

    def terminal(self):
        return next(each for each in lean.wordings(self.options).overrides if each.name == "terminal")

    @slow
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

    @slow
    def test_an_apply_that_drops_a_file_reports_it(self):
        added = write(self.user / "added.json", {"tool_descriptions": {"terminal": "Added."}})
        lean.apply(replace(self.options, add_configs=(added,)))
        for action in ("--check", "--yes"):
            self.assertIn(f"also used {added}", self.cli(action).out)
        self.assertNotIn("also used", self.cli("--yes").out)


class NoMoreThanWasAsked(ToyCase):
    def private(self, text):
        self.file = write(self.data / lean.PRIVATE_FILE, text)

    def merged(self):
        return merged_config(lean.config_files(self.options))

    def saved(self):
        return json.loads(lean._strict_json(self.file.read_text("utf-8")))

    def test_ticking_a_skill_keeps_the_comments_inside_the_list(self):
        for items in (
            '"a", // one\n /* two */ "b" // three\n',
            '\r\n  // one\r\n  "a",\r\n  "b", /* two, "c"] */\r\n  // three\r\n',
            '"a" /* one */, "b" // two, three\n ,',
            '/* one */ "a", "b", "a" /* two */ /* three */',
        ):
            self.private(f'{{"{ALLOWLIST}": [{items}]}}')
            for skill, keep, kept in (("c", True, "abc"), ("c", True, "abc"), ("a", False, "bc"), ("c", False, "b")):
                with self.subTest(items=items, skill=skill, keep=keep):
                    lean.keep_description(self.options, skill, keep)
                    self.assertEqual(self.merged()[ALLOWLIST], list(kept))
                    self.assertRegex(self.file.read_text(), r"(?s)one.*two.*three")
        self.private(f'{{"{ALLOWLIST}": [ // none yet\n]}}')
        lean.keep_description(self.options, "我的", True)
        self.assertEqual((self.merged()[ALLOWLIST], "// none yet" in self.file.read_text("utf-8")), (["我的"], True))

    def test_an_entry_saved_under_a_null_revives_no_other(self):
        self.configure(
            {
                "tool_descriptions": {"terminal": "Run.", "memory": "Note."},
                "parameter_descriptions": {"memory": {"content": "Text.", "action": ""}, "terminal": {"command": ""}},
                "prompt_strings": {"MEMORY_GUIDANCE": "Note.", "TASK_COMPLETION_GUIDANCE": "Finish."},
                "compact_rewrites": {"profile_line": "P.", "host_note": "H.", "tool_catalog_compact": True},
            }
        )
        for null, kind, name in (
            ({"parameter_descriptions": {"memory": None}}, "parameter", "memory.content"),
            ({"parameter_descriptions": None}, "parameter", "memory.content"),
            ({"tool_descriptions": None}, "tool", "terminal"),
            ({"prompt_strings": None}, "prompt", "MEMORY_GUIDANCE"),
            ({"compact_rewrites": None}, "rewrite", "profile_line"),
        ):
            with self.subTest(null):
                self.private(null)
                before = entries(self.merged())
                lean.set_wording(self.options, kind, name, "Mine.")
                key = ".".join([*null, name])
                self.assertEqual(entries(self.merged()), {**before, key: "Mine."})
                lean.reset_wording(self.options, kind, name)
                self.assertEqual({**entries(self.merged()), key: None}, {**before, key: None})

    def test_a_skill_that_is_ticked_under_a_null_revives_no_other(self):
        self.configure({ALLOWLIST: ["poems"]})
        self.private({ALLOWLIST: None})
        with contextlib.suppress(lean.LeanError):
            lean.keep_description(self.options, "songs", True)
        self.assertNotIn("poems", self.merged()[ALLOWLIST])

    def test_saving_over_an_entry_keeps_its_other_keys_and_its_comments(self):
        self.private('{"tool_descriptions": {"plug": {"_why": "mine", /* note */ "optional": true, "text": ["Old."]}}}')
        lean.set_wording(self.options, "tool", "plug", "New.")
        self.assertEqual(self.saved()["tool_descriptions"]["plug"], {"_why": "mine", "optional": True, "text": "New."})
        self.assertIn("/* note */", self.file.read_text())

    def test_an_entry_that_was_optional_in_an_earlier_file_stays_optional(self):
        self.configure({"tool_descriptions": {"plug": {"optional": True, "text": "Old."}}})
        lean.set_wording(self.options, "tool", "plug", "New.")
        self.assertEqual(self.merged()["tool_descriptions"]["plug"], {"optional": True, "text": ["New."]})
