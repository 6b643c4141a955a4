"""Tied wording in the toy's request, and what the commands say of it."""

import json
from unittest import mock

from support import ToyCase, edit, lean, slow, write
from support.ties import TERMINAL

TIMEOUT = [{"for": "Seconds to wait, at most {most}.", "say": "Max {most} s."}]


class InHermes(ToyCase):
    def setUp(self):
        super().setUp()
        finish = [{"for": "Finish every job that you start, and tell the truth about how it went.", "say": "Finish."}]
        self.config = {
            "tool_descriptions": {"terminal": TERMINAL},
            "parameter_descriptions": {"terminal": {"timeout": TIMEOUT}},
            "prompt_strings": {"TASK_COMPLETION_GUIDANCE": finish},
        }
        self.configure(self.config)

    def change_hermes(self):
        edit(self.root / "tools/registry.py", "The folder stays the same between calls.", "Never run sudo.")
        edit(self.root / "tools/registry.py", "at most 600.", "at most 90.")
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', 'how it went. Sign your work."\n')

    def test_a_block_that_outlives_an_update_hides_nothing(self):
        self.cli("--yes", "--strict")
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it. cwd persists.")
        self.change_hermes()
        sent = self.request()
        self.assertEqual(sent.tools["terminal"]["description"], "Run it. Never run sudo.")
        self.assertEqual(sent.tools["terminal"]["parameters"]["properties"]["timeout"]["description"], "Max 90 s.")
        self.assertIn("\nFinish. Sign your work.\n", sent.prompt)

    @slow
    def test_new_sentences_are_one_line_and_no_warning(self):
        self.config["tool_descriptions"]["terminal"] = TERMINAL[:1]
        self.configure(self.config)
        self.change_hermes()
        answer = self.json("--yes")
        self.assertEqual(answer["warnings"], [])
        self.assertRegex("\n".join(answer["notes"]), r"\A2 sentences are newer .* in full \(8 tokens\)\.\Z")
        self.assertEqual(self.json("--check")["notes"], answer["notes"])
        self.assertRegex(
            self.cli("--diff").out, r"(?s)sent in full:\n    Never run sudo\..*full:\n    Sign your work\."
        )
        for words in (["--yes"], ["--check"], ["--diff"]):
            self.assertIn("2 sentences are newer", self.refused(*words, "--strict"))

    @slow
    def test_a_text_that_is_all_new_is_not_called_live(self):
        edit(self.root / "tools/registry.py", "Seconds to wait, at most 600.", "Minutes.")
        override = self.apply()["terminal.timeout"]
        self.assertEqual((override.status, override.text), ("inactive", "Minutes."))
        self.assertIn("Hermes has no such sentence", override.warnings[0])

    def test_hermes_own_edit_by_exact_text_comes_first(self):
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', 'how it went. Use the terminal."\n')
        dropped = (
            'TASK_COMPLETION_GUIDANCE.replace(" Use the terminal.", "" if agent.model == "x" else " Use the terminal.")'
        )
        edit(self.root / "agent/system_prompt.py", "        TASK_COMPLETION_GUIDANCE,", f"        {dropped},")
        self.config["prompt_strings"]["TASK_COMPLETION_GUIDANCE"].append({"for": "Use the terminal.", "say": "Shell."})
        self.apply(self.config)
        self.assertIn("\nFinish. Shell.\n", self.request().prompt)
        self.assertIn("\nFinish.\n", self.request(model="x").prompt)

    def cut_for_gemini(self, edited):
        edit(self.root / "agent/prompt_builder.py", 'how it went."\n', 'how it went. Use the terminal."\n')
        cut = f'{edited} if "gemini" in agent.model else TASK_COMPLETION_GUIDANCE'
        edit(self.root / "agent/system_prompt.py", "        TASK_COMPLETION_GUIDANCE,", f"        {cut},")

    def test_a_rule_that_hermes_cuts_by_a_pattern_is_not_sent_in_our_words(self):
        self.cut_for_gemini('__import__("re").sub(" Use the term.*", "", TASK_COMPLETION_GUIDANCE)')
        self.config["prompt_strings"]["TASK_COMPLETION_GUIDANCE"].append({"for": "Use the terminal.", "say": "Shell."})
        self.configure(self.config)
        self.assertRegex(self.refused(), "TASK_COMPLETION_GUIDANCE: .*cuts out")

    def test_a_rule_that_hermes_cuts_from_every_chat_or_by_other_means_is_not_sent_in_our_words(self):
        self.config["prompt_strings"]["TASK_COMPLETION_GUIDANCE"].append({"for": "Use the terminal.", "say": "Shell."})
        self.configure(self.config)
        self.cut_for_gemini('TASK_COMPLETION_GUIDANCE.partition(" Use the")[0]')
        self.assertIn("TASK_COMPLETION_GUIDANCE", self.refused())
        edit(self.root / "agent/system_prompt.py", '"gemini" in agent.model else', "True else")
        self.assertIn("TASK_COMPLETION_GUIDANCE", self.refused())

    def test_a_value_that_no_quote_takes_is_not_sent_in_silence(self):
        ties = [{"for": "Seconds to wait, at most {most}.", "say": "Max {most} s in {rot}."}]
        [warning] = self.apply({"parameter_descriptions": {"terminal": {"timeout": ties}}})["terminal.timeout"].warnings
        self.assertIn("{rot}", warning)

    def test_a_seeded_soul_that_says_more_than_the_identity_loses_nothing(self):
        identity = [{"for": "You are a toy assistant, and you are glad to help with anything at all.", "say": "Toy."}]
        self.apply({"prompt_strings": {"DEFAULT_AGENT_IDENTITY": identity}})
        seeds = self.root / "hermes_cli/default_soul.py"
        edit(self.root / "agent/prompt_builder.py", "= DEFAULT_SOUL_MD\n", "= DEFAULT_SOUL_MD.partition(' Be')[0]\n")
        edit(seeds, 'at all."', 'at all. Be kind."')
        write(self.home / "SOUL.md", identity[0]["for"] + " Be kind.")
        self.assertTrue(self.request().prompt.startswith("Toy. Be kind.\n"))

    @slow
    def test_a_capture_keeps_the_ties(self):
        self.apply()
        self.cli("--capture", self.user / "c.json")
        self.cli("--yes", "--config", self.user / "c.json")
        self.change_hermes()
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it. Never run sudo.")

    @slow
    def test_strict_fails_on_a_tool_that_has_gone_and_passes_over_another_releases(self):
        def row(sentence, releases):
            return [lean.Record(sentence, "", lean._fingerprint(sentence), releases)]

        records = {
            "tool terminal": row(TERMINAL[0]["for"], "0.1 0.2") + row(TERMINAL[1]["for"], "0.2"),
            "parameter terminal.command": [],
            "parameter terminal.timeout": [],
            "tool process": row("Old.", "0.1"),
            "tool skill_view": row("Opens one skill by its name.", "0.1 0.2"),
        }
        tools = {"process": [{"drop": "Old."}], "skill_view": [{"for": "Opens one skill by its name.", "say": "Open."}]}
        self.configure({"tool_descriptions": {"terminal": TERMINAL, **tools}})
        with mock.patch.object(lean, "_load_records", return_value=records):
            self.cli("--yes", "--strict")
            edit(self.root / "tools/registry.py", '"skill_view"', '"skill_open"')
            self.assertIn("gone from this Hermes: skill_view.", self.refused("--yes", "--strict"))
            self.assertEqual(json.loads(self.cli("--yes", "--json").out)["warnings"], [])

    @slow
    def test_a_parameter_that_hermes_adds_to_a_shipped_tool_is_counted(self):
        records = {"tool terminal": [lean.Record("", "", "", "0.1")], "parameter terminal.command": []}
        with mock.patch.object(lean, "_load_records", return_value=records):
            self.cli("--yes", "--strict")
            del records["parameter terminal.command"]
            self.assertIn("1 sentence is newer", self.json("--yes")["notes"][0])
            self.assertIn("1 sentence is newer", self.refused("--yes", "--strict"))
            [listed] = self.json("--diff")["overrides"]
        self.assertEqual((listed["name"], listed["unread"]), ("terminal.command", ["The command line to run."]))

    def test_a_tie_of_ones_own_that_gives_way_warns(self):
        edit(self.root / "tools/registry.py", "between calls.", "between calls.\\nNever run:\\n- sudo\\n- reboot")
        ties = [*TERMINAL, {"for": ["Never run:", "- sudo"], "say": "No sudo."}]
        [warning] = self.apply({"tool_descriptions": {"terminal": ties}})["terminal"].warnings
        self.assertIn('is not used for "Never run:"', warning)
        sent = self.request().tools["terminal"]["description"]
        self.assertEqual(sent, "Run it. cwd persists.\nNever run:\n- sudo\n- reboot")

    @slow
    def test_a_misspelt_name_is_not_passed_over(self):
        self.configure({"tool_descriptions": {"termnal": TERMINAL}})
        self.assertIn('Did you mean "terminal"?', self.refused())
