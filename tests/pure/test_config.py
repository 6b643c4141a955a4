"""Reading, validating and merging config files."""

import json
import sys
import unittest

from support import SCRIPT, SHIPPED, SLIM, ScratchCase, lean, run, slow, write
from support.config import merged_config

SAMPLE = '{\n  "tool_descriptions": {"terminal": "執行 // not a comment, ]"}\n}\n'


class ConfigCase(ScratchCase):
    def load(self, *contents):
        return merged_config([write(self.scratch / f"{n}.json", each) for n, each in enumerate(contents)])

    def fault(self, *contents):
        with self.assertRaises(lean.LeanError) as caught:
            self.load(*contents)
        return str(caught.exception)


class Reading(ConfigCase):
    def test_files_as_people_save_them(self):
        forms = {
            **{name: SAMPLE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
            "big-endian with a mark": ("\ufeff" + SAMPLE).encode("utf-16-be"),
            "two marks": ("\ufeff" + SAMPLE).encode("utf-8-sig"),
            "crlf": SAMPLE.replace("\n", "\r\n"),
            "cr with a comment": ("// note\n" + SAMPLE).replace("\n", "\r"),
            "comments": '// a "quote\n/* and\n{ */' + SAMPLE + "// end",
            "trailing commas": SAMPLE.replace('"}\n', '",}, // last\n'),
            "wide spaces": SAMPLE.replace("\n  ", "\n\u3000\xa0"),
        }
        for name, content in forms.items():
            with self.subTest(name):
                self.assertEqual(self.load(content)["tool_descriptions"], {"terminal": "執行 // not a comment, ]"})

    def test_syntax_errors_name_the_cause(self):
        cases = {
            SAMPLE.encode("cp950"): "legacy code page",
            '{"a": "é"}'.encode("cp1252"): "legacy code page",
            "": "Write {}",
            "```json\n{}\n```": "Markdown fence",
            '{"a": "C:\\Users"}': "Write a backslash as",
            '{"a": "one\ntwo"}': "line break",
            "{“a”: 1}": "straight double quotes",
            '{"a"：1}': "ASCII commas and colons",
            '// one\n{"a" 1}': "line 2, column 6",
            "{} /* open": "never closed",
            "[]": "expected an object, found a list",
            "{,}": "line 1",
            '{"a": [,]}': "line 1",
        }
        for content, expected in cases.items():
            with self.subTest(content):
                self.assertIn(expected, self.fault(content))

    def test_limits(self):
        self.assertIn("16 MiB", self.fault(b" " * lean.MAX_CONFIG_BYTES + b"{}"))
        self.assertIn("200,000 values", self.fault({"_": [0] * lean.MAX_CONFIG_VALUES}))
        self.load('{"_": ' + "[" * 31 + "]" * 31 + "}")
        self.assertIn("32 levels", self.fault('{"_": ' + "[" * 32 + "]" * 32 + "}"))

    @slow
    @unittest.skipUnless(sys.platform == "linux", "needs an address-space limit")
    def test_input_past_the_limits_is_refused_under_a_memory_cap(self):
        import resource

        write(self.scratch / "hermes" / "model_tools.py", "")
        huge = write(self.scratch / "huge.json", "")
        with huge.open("wb") as file:
            file.truncate(4 * 1024**3)
        wide_then_deep = "[" + "[]," * 90_000 + "[" * 40 + "]" * 41
        wide = write(self.scratch / "wide.json", "[" + "[]," * 2_000_000 + "]")
        cases = [(huge, "16 MiB"), ("/dev/zero", "16 MiB"), (wide, "200,000 values")]
        for number, content in enumerate(("[" * 16_000_000, wide_then_deep)):
            cases.append((write(self.scratch / f"deep{number}.json", content), "32 levels"))
        for path, expected in cases:
            with self.subTest(str(path)):
                done = run(
                    *(sys.executable, SCRIPT, "--check", "--hermes-root", self.scratch / "hermes", "--config", path),
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (200 * 1024**2,) * 2),
                )
                self.assertEqual(done.returncode, 1)
                self.assertIn(expected, done.stderr)


class Validation(ConfigCase):
    def test_every_fault_of_every_file_is_reported_at_once(self):
        message = self.fault(
            '{"tool_description": {}, "memory_read_only": "yes", "skill_index_gate": "focs",'
            ' "tool_descriptions": {"a": "x", "a": "y", "b": " "}}',
            {"compact_rewrites": {"profile_line": "{rot}", "hostnote": ""}, "skill_index_categories": [1]},
            "{",
        )
        for expected in (
            '0.json: tool_description: unknown key. Did you mean "tool_descriptions"?',
            "memory_read_only: expected true or false, found text",
            'Did you mean "focus"?',
            "tool_descriptions.a: is given twice",
            "tool_descriptions.b: a tool's description cannot be empty",
            '1.json: compact_rewrites.profile_line: unknown placeholder {rot}. Did you mean "root"?',
            'Did you mean "host_note"?',
            "skill_index_categories[0]: expected text, found a number",
            "2.json, line 1",
        ):
            self.assertIn(expected, message)

    def test_faults_in_the_object_form(self):
        cases = {
            'needs "text"': {"optional": True},
            'Did you mean "if_text"?': {"text": [{"say": "a", "iftext": "b"}]},
            'either "say" or "copy"': {"text": [{"say": "a", "copy": "b"}]},
            "not a regular expression": {"text": [{"copy": "("}]},
            "nested set": {"text": [{"copy": "[[a]"}]},
            "unknown placeholder {2}": {"text": [{"copy": "(a)", "as": "{2}"}]},
            'go with "copy"': {"text": [{"say": "a", "each": True}]},
            "surrogate": "\ud800",
            'so "add" can hold rules there, and no ties': {"text": "a", "add": [{"drop": "b"}]},
            "a rule cannot be empty": {"add": [" "]},
        }
        for expected, entry in cases.items():
            with self.subTest(expected):
                self.assertIn(expected, self.fault({"prompt_strings": {"A": entry}}))

    def test_each_wrong_guess_at_adding_a_rule_is_shown_the_right_way(self):
        for entry in (["No push."], {"append": "No push."}, {"rules": ["No push."]}):
            self.assertIn('{"add": ["Your rule."]}', self.fault({"tool_descriptions": {"terminal": entry}}))
        for config in ({"rules": ["No push."]}, {"terminal": {"add": ["No push."]}}):
            self.assertRegex(self.fault(config), r'"add": \["Your rule.*SOUL\.md')

    def test_underscore_keys_are_comments_except_constants(self):
        config = self.load(
            {
                "_a": 1,
                "tool_descriptions": {"_NOTE": [], "t": {"_why": 1, "text": [{"_": 1, "say": "x"}]}},
                "prompt_strings": {"_note": 1, "_WINDOWS_BASH_SHELL_HINT": "bash"},
            }
        )
        self.assertEqual(list(config["tool_descriptions"]), ["t"])
        self.assertEqual(config["prompt_strings"], {"_WINDOWS_BASH_SHELL_HINT": "bash"})

    def test_the_examples_are_valid(self):
        config = merged_config([SHIPPED, SLIM.with_name("90-private.example.json"), SLIM])
        self.assertIn("terminal", config["tool_descriptions"])
        self.assertFalse(config["memory_read_only"])
        self.assertTrue(config["compact_tool_search_schemas"])
        self.assertFalse(self.load({})["compact_tool_search_schemas"])

    def test_every_shipped_statement_is_on_record_as_it_is_worded(self):
        for path in (SHIPPED, SLIM):
            entries = lean._config_of([path], {}).entries
            self.assertEqual([each.name for each in entries if not (each.is_tied and each.optional)], [])
            for entry in entries:
                recorded = {(each.quote, each.statement) for each in entry.records}
                used = {
                    (q, lean._statement_key(tie)) for tie in entry.wording["ties"] for qs in tie["quotes"] for q in qs
                }
                self.assertEqual(used - recorded, set(), f"{entry.name}: run .ci/record_wording.py")

    def test_faults_in_ties(self):
        cases = {
            'needs "for" with "say"': [{"for": "a"}],
            'or "drop"': [{"for": [], "say": "a"}],
            "takes {n} from Hermes's text, but does not say it": [{"for": "max {n} s", "say": "Max 5 s."}],
            "a name of its own": [{"keep": "{a} to {a}"}],
            "some of Hermes's words": [{"drop": "..."}],
            'Did you mean "drop"?': [{"drops": "a"}],
            "copy: unknown key": [{"for": "a", "say": [{"copy": "b"}]}],
        }
        for expected, entry in cases.items():
            with self.subTest(expected):
                self.assertIn(expected, self.fault({"prompt_strings": {"A": entry}}))

    def test_a_misspelt_placeholder_in_a_statement(self):
        for say in ("At {rot}.", ["At", {"say": "{rot}.", "if_tool": "terminal"}]):
            message = self.fault({"compact_rewrites": {"profile_line": [{"for": "Active", "say": say}]}})
            self.assertIn('unknown placeholder {rot}. Did you mean "root"?', message)
        self.load({"compact_rewrites": {"profile_line": [{"for": "Active {name}.", "say": "{name} at {root}."}]}})

    def test_the_earlier_tools_skills_read_only(self):
        self.assertEqual(self.load({"skills_read_only": False}), self.load({}))
        message = self.fault({"skills_read_only": True})
        self.assertIn("no such feature", message)
        self.assertNotIn("memory_read_only", message)

    def test_a_callers_edit_does_not_leak_into_the_next_load(self):
        for value in self.load({}).values():
            if isinstance(value, dict):
                value["a"] = "b"
            elif isinstance(value, list):
                value.append("a")
        self.assertEqual([key for key, value in self.load({}).items() if value and not isinstance(value, str)], [])


class Merging(ConfigCase):
    def test_later_wins_objects_merge_lists_unite_and_null_takes_back(self):
        config = self.load(
            {
                "tool_descriptions": {"a": "1", "b": "1", "c": {"optional": True, "text": "1"}},
                "parameter_descriptions": {"t": {"x": "1", "y": "1"}},
                "skill_description_exception_skills": ["p", "q"],
                "skill_index_categories": ["m"],
                "skill_index_gate": "focus_and_coding",
            },
            {
                "tool_descriptions": {"a": "2", "b": None, "c": {"text": "2"}, "never": None},
                "parameter_descriptions": {"t": {"y": None, "z": "2"}},
                "skill_description_exception_skills": ["r", "p"],
                "skill_index_categories": None,
                "skill_index_gate": None,
            },
        )
        self.assertEqual(config["tool_descriptions"], {"a": "2", "c": {"optional": False, "text": ["2"]}})
        self.assertEqual(config["parameter_descriptions"], {"t": {"x": "1", "z": "2"}})
        self.assertEqual(config["skill_description_exception_skills"], ["p", "q", "r"])
        self.assertEqual((config["skill_index_categories"], config["skill_index_gate"]), (None, "focus"))

    def test_order_of_layers(self):
        drop_ins = self.data / "overrides.d"
        for name in ("20-b.json", "10-a.JSON", "15.example.json", "notes.txt", ".#10-a.json"):
            write(drop_ins / name, {})
        middle, extra = [drop_ins / "10-a.JSON", drop_ins / "20-b.json"], self.scratch / "x.json"
        self.assertEqual(lean.config_files(lean.Options(add_configs=(extra,))), [SHIPPED, *middle, extra])
        own = self.configure({})
        self.assertEqual(lean.config_files(lean.Options()), [own, *middle])
        self.assertEqual(lean.config_files(lean.Options(configs=(extra, SLIM))), [extra, SLIM, *middle])

    def test_a_named_file_that_is_missing_is_an_error(self):
        with self.assertRaisesRegex(lean.LeanError, "gone.json"):
            merged_config([self.scratch / "gone.json"])


class EditingOneKey(unittest.TestCase):
    def test_everything_else_stays_as_typed(self):
        text = '// mine\n{"_k": {"k": 1}, /* "k" */ "k": [1,\n 2,], // why\n "z": "}",}'
        self.assertEqual(lean._with_key(text, ["k"], ["é"]), text.replace("[1,\n 2,]", '["é"]'))

    def test_a_new_key(self):
        for text, others in (("{}", {}), ('{"a": 1}', {"a": 1}), ('{ // c\r\n"a": 1,}', {"a": 1})):
            self.assertEqual(json.loads(lean._strict_json(lean._with_key(text, ["k"], 2))), {"k": 2, **others})

    def test_nested_keys_are_set_and_removed(self):
        texts = (
            "{}",
            '{"a": null}',
            '{"z": 1, /* note */ "a": {"b": 1}}',
            '{\n "a": {\n  "x": 1, // note\n  "b": {"text": "y"} /* note */ ,\n  "y": 2\n }\n}',
            '{"a": {"x": 1, // note,\n "b": 2}}',
        )
        for text in texts:
            with self.subTest(text):
                before = json.loads(lean._strict_json(text))
                others = {key: value for key, value in (before.get("a") or {}).items() if key != "b"}
                edited = lean._with_key(text, ["a", "b"], "new")
                self.assertEqual(json.loads(lean._strict_json(edited)), {**before, "a": {**others, "b": "new"}})
                edited = lean._with_key(edited, ["a", "b"], lean.REMOVED)
                self.assertEqual(json.loads(lean._strict_json(edited)), {**before, "a": others})
                self.assertEqual(edited.count("note"), text.count("note"))
                self.assertEqual(lean._with_key(text, ["a", "q"], lean.REMOVED), text)
