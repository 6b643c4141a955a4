"""The verifier can fail: with a fault put into the code that runs in Hermes, an apply is refused."""

import unittest
from unittest import mock

from support import ToyCase, lean, slow
from support.ties import TERMINAL

FINISH = "Finish every job that you start, and tell the truth about how it went."


class Sabotage(ToyCase):
    def refused_with(self, old, new, config):
        """Only the copy that goes into Hermes has the fault, unless the test patches the judge's too."""
        regions = {name: lean._region(name) for name in ("inside Hermes", "inside the probe")}
        self.assertEqual(regions["inside Hermes"].count(old), 1, old)
        regions["inside Hermes"] = regions["inside Hermes"].replace(old, new)
        self.configure(config)
        with mock.patch.object(lean, "_region", regions.get):
            return self.refused()

    def test_tools_that_are_not_reworded(self):
        entries = {
            "plain": "Run.",
            "pieces": {"text": ["Run."]},
            "copy": {"text": [{"copy": "Runs"}]},
            "tied": TERMINAL,
        }
        for name, entry in entries.items():
            with self.subTest(name), mock.patch.object(lean, "_reword_tool", lambda function, *_: function):
                config = {"tool_descriptions": {"terminal": entry}}
                message = self.refused_with("if wording is None and not by_path", "if True or not by_path", config)
                self.assertRegex(message, r"terminal: does not reach the tool list .*compact-overrides.json")

    def test_a_parameter_that_is_not_reworded(self):
        config = {"parameter_descriptions": {"terminal": {"command": ""}}}
        self.assertIn("terminal.command: does not", self.refused_with("by_path.get(path)", "None", config))

    def test_a_renderer_that_hides_a_new_sentence(self):
        config = {"tool_descriptions": {"terminal": TERMINAL[:1]}}
        message = self.refused_with("parts[position] = sentence.text", "pass", config)
        self.assertIn("terminal: does not reach", message)

    def test_prompt_text_that_is_not_reworded(self):
        for entry in ("Finish.", "", [{"for": FINISH, "say": "Finish."}]):
            config = {"prompt_strings": {"TASK_COMPLETION_GUIDANCE": entry}}
            with self.subTest(entry), mock.patch.object(lean, "_render", lambda _, original, *__: original):
                message = self.refused_with("lean.put(lean.namespace, name, text)", "pass", config)
                self.assertIn("TASK_COMPLETION_GUIDANCE: does not reach the prompt: Hermes still sends", message)

    def test_a_rewrite_that_is_not_made(self):
        config = {"compact_rewrites": {"profile_line": "P."}}
        message = self.refused_with(
            "reword(found[0], found.groupdict())", "(reword(found[0], {}) and found[0])", config
        )
        self.assertIn("profile_line: does not reach", message)

    def test_a_schema_that_changes(self):
        config = {"tool_descriptions": {"terminal": "Run."}}
        fault = "original, catalog = _split_catalog(function)"
        self.assertIn(
            "tool schemas", self.refused_with(fault, f"{fault}; reworded['parameters']['required'] = []", config)
        )

    def test_a_side_path_that_is_reworded_unasked(self):
        config = {"tool_descriptions": {"terminal": "Run."}}
        message = self.refused_with("if is_for_search and not", "if False and not", config)
        self.assertIn("tool schemas", message)

    def test_an_index_that_loses_a_skill_or_is_not_shortened(self):
        whole = '"\\n".join(loose + grouped)'
        for fault in (whole + '.replace("\\n- songs", "")', '"\\n".join(line.text for line in lines)'):
            self.assertIn("skill_index_descriptions: has no effect", self.refused_with(whole, fault, {}))

    def test_a_hint_that_is_dropped(self):
        hint, config = 'text = settings["skill_hints"][skill.name]', {"skill_hints": {"songs": "music"}}
        self.assertIn("skill_index_descriptions", self.refused_with(hint, 'text = ""', config))

    def test_a_kept_description_that_is_dropped(self):
        config = {"skill_description_exception_skills": ["songs"]}
        self.assertIn("skill_index_descriptions", self.refused_with("text = skill.description", 'text = ""', config))

    def test_a_gate_that_does_not_fold(self):
        self.assertIn("skill_index_gate: has no effect", self.refused_with("or not applies or", "or True or", {}))

    def test_a_catalog_that_loses_a_name(self):
        config = {"compact_rewrites": {"tool_catalog_compact": True}}
        message = self.refused_with("return _shorten_catalog(", 'return "" and (', config)
        self.assertIn("tool_catalog_compact: has no effect", message)

    def test_a_memory_frame_that_stays(self):
        config = {"compact_rewrites": {"memory_block_compact": True}}
        message = self.refused_with("lambda call: _without_frame(call.result)", "lambda call: call.result", config)
        self.assertIn("memory_block_compact: has no effect", message)


class Harmless(ToyCase):
    def test_an_entry_that_changes_nothing_applies(self):
        self.configure({"prompt_strings": {"UNREAD_GUIDANCE": "No prompt ever holds this sentence."}})
        self.cli("--yes", "--strict")

    def test_a_constant_that_cannot_be_replaced_takes_only_an_entry_that_changes_nothing(self):
        self.assertEqual(self.apply({"prompt_strings": {"_PROBE_CMD": "uname -a"}})["_PROBE_CMD"].status, "inactive")
        self.configure({"prompt_strings": {"_PROBE_CMD": "uname -r"}})
        self.assertIn("Hermes's code reads this text", self.refused())

    @slow
    def test_if_text_and_unless_text_choose_the_pieces(self):
        pieces = [{"say": "Here.", "if_text": "shell"}, {"say": "Absent.", "if_text": "nowhere"}]
        pieces += [{"say": "Barred.", "unless_text": "shell"}, {"say": "Free.", "unless_text": "nowhere"}]
        self.apply({"tool_descriptions": {"terminal": {"text": pieces}}})
        self.assertEqual(self.request().tools["terminal"]["description"], "Here. Free.")

    @slow
    def test_if_tool_in_the_host_lines(self):
        pieces = ["At {cwd}.", {"say": "Read it.", "if_tool": "read_file"}]
        self.apply({"compact_rewrites": {"host_line_template": {"text": pieces}}})
        self.assertIn("\nAt user. Read it.\n", self.request().prompt)
        self.settings(agent={"disabled_toolsets": ["read_file"]})
        self.assertIn("\nAt user.\n", self.request().prompt)


class Estimate(unittest.TestCase):
    def test_it_is_near_counts_made_with_o200k_base(self):
        samples = {
            "Run the tests before you commit, and never edit a generated file by hand.": 16,
            '{"type":"function","function":{"name":"read_file","parameters":{"required":["path"]}}}': 20,
            "- weekly-report\n- tax-forms: file and pay\nresearch:\n- arxiv": 18,
            "請完全結束程式，再開一個新的對話。": 14,
        }
        for text, tokens in samples.items():
            self.assertAlmostEqual(lean.estimate_tokens(text) / tokens, 1, delta=0.2, msg=text)
