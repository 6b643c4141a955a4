"""What --usage and --report end with, and --keep-used-skills. What a fit would hold is in test_fit.py."""

import re

from support import lean, slow, write
from support.usage import IDLE_SKILLS, MCP_TOOLS, SEARCH_OFF, SETTINGS, UsageCase, names_by_kind, tokens


class WhatIsPrinted(UsageCase):
    @slow
    def test_it_points_to_fit_and_has_no_command_of_hermes(self):
        self.fill()
        out = self.cli("--usage", "--verbose").out
        self.assertRegex(out, r"(?s)Skills not loaded: 42, for [\d,]+ tokens.*Leave 41 unused skills out.*--fit")
        self.assertNotIn("config set", out)

    @slow
    def test_with_tool_search_off_the_advice_is_to_turn_it_on_and_gives_its_figure(self):
        self.settings(**SETTINGS, **SEARCH_OFF)
        answer = self.json("--usage")
        self.assertEqual(list(names_by_kind(answer)), ["search"])
        self.settings(**SETTINGS)
        promised = answer["saving"]["after"]["tokens"] - answer["advice"][0]["tokens_saved"]
        self.assertAlmostEqual(tokens(self.request()) / promised, 1, delta=0.03)

    @slow
    def test_a_report_has_the_same_advice_and_lists_deferred_tools_only_if_verbose(self):
        self.fill()
        reported, advised = self.json("--report")["advice"], self.json("--usage")["advice"]
        for one, other in zip(reported, advised):
            self.assertAlmostEqual(one.pop("tokens_saved"), other.pop("tokens_saved"), delta=2)  # rounding
        self.assertEqual(reported, advised)
        self.assertNotIn("todo_list:", self.cli("--report").out)
        self.assertIn("todo_list:", self.cli("--report", "--verbose").out)

    @slow
    def test_a_report_sums_mcp_tools_by_server(self):
        self.settings(**SETTINGS, **SEARCH_OFF)
        out, verbose = self.cli("--report").out, self.cli("--report", "--verbose").out
        self.assertNotIn("mcp__", out)
        self.assertCountEqual(re.findall(r"(?m)^tool +(mcp__\w+)", verbose), MCP_TOOLS)
        characters = sum(map(int, re.findall(r"(?m)^tool +mcp__mail__\w+ +(\d+)", verbose)))
        self.assertRegex(out, rf"(?m)^server mail \(60\) +{characters:,} ")


class UsedSkills(UsageCase):
    def kept(self):
        return [skill.name for skill in lean.skill_settings(self.options).skills if skill.kept]

    def test_one_flag_keeps_their_descriptions_and_takes_back_only_what_it_did(self):
        private = write(self.data / lean.PRIVATE_FILE, '{"skill_description_exception_skills": ["songs" /* mine */]}')
        self.note_skills(**{"poems": 1, "songs": 1, "uninstalled": 1, IDLE_SKILLS[0]: 90})
        self.assertEqual(self.json("--keep-used-skills")["cause"], "config_changed")
        self.assertEqual(self.kept(), ["poems", "songs"])
        self.cli("--keep-used-skills", "off")
        self.assertEqual(self.kept(), ["songs"])
        self.assertIn("/* mine */", private.read_text())

    def test_those_that_the_agent_wrote_come_first(self):
        names = [f"skill-{number}" for number in range(40)]
        for name in names:
            write(self.home / f"skills/work/{name}/SKILL.md", "---\ndescription: Helps.\n---\n")
        notes = {name: {"use_count": 9} for name in names}
        write(self.home / "skills/.usage.json", {**notes, "songs": {"use_count": 1, "created_by": "agent"}})
        self.cli("--keep-used-skills")
        self.assertIn("songs", self.kept())
        self.assertLess(len(self.kept()), len(names))
