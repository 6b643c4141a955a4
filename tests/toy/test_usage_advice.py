"""--usage: advice whose commands give what they promise, harm nothing, and can be undone."""

import json
import re
import shutil
import unittest

from support import WINDOWS, ToyCase, lean, slow, stamps, tree, write
from support.toy_gateway import put_hermes_on_path
from support.toy_history import History
from support.usage import (
    IDLE_SKILLS,
    MCP_TOOLS,
    SEARCH_OFF,
    SETTINGS,
    UsageCase,
    names_by_kind,
    skills_in,
    tokens,
    tools_in,
)

KINDS = ["search", "defer", "catalog", "servers", "toolsets", "skills", "descriptions"]


def values_in(settings):
    """Without the empty sections that `config unset` leaves."""
    if not isinstance(settings, dict):
        return settings
    return {key: values_in(item) for key, item in settings.items() if values_in(item) != {}}


class Following(UsageCase):
    def values(self):
        return values_in(json.loads((self.home / "config.yaml").read_bytes()))

    def assert_as_promised(self, *kinds):
        """Each item gives its figure and takes only what it names. Then no advice is left, and all can be undone."""
        answer, start, values = self.json("--usage"), self.request(), self.values()
        self.assertEqual([each["kind"] for each in answer["advice"]], list(kinds))
        promised, tools, skills = answer["saving"]["after"]["tokens"], tools_in(start), skills_in(start)
        for advice in answer["advice"]:
            self.paste(*advice["commands"])
            promised -= advice["tokens_saved"]
            sent = self.request()
            self.assertAlmostEqual(tokens(sent) / promised, 1, delta=0.03, msg=advice)
            if advice["removes_ability"]:
                self.assertGreaterEqual(advice["tokens_saved"], 300)
                skills -= set(advice["names"])
                tools -= {name for name in tools if set(name.split("__")) & set(advice["names"])}
            self.assertEqual((tools_in(sent), skills_in(sent)), (tools, skills), advice["kind"])
        self.assertLessEqual({"terminal", "read_file", "mcp__sums__add_up", "poems"}, tools | skills)

        later = self.usage()
        self.assertEqual(later["advice"], [])
        self.assertEqual(later["daily"], answer["usage"]["daily"])
        for advice in reversed(answer["advice"]):
            self.paste(*advice["undo"])
        self.assertEqual(self.values(), values)
        self.assertEqual(self.request(), start)
        return names_by_kind(answer)

    @slow
    def test_its_commands_give_the_promised_figure_and_hide_no_skill(self):
        self.skill("creative/poems", "requires_toolsets: [web_search]\n")
        self.fill()
        names = self.assert_as_promised("defer", "catalog", "servers", "skills", "descriptions")
        self.assertNotIn("web_search", names["defer"])

    @slow
    def test_they_keep_what_the_user_has_set_and_the_undo_gives_that_back(self):
        mine = {"tools": {"tool_search": {"defer": ["memory"], "listing_max_tokens": 3000}}}
        servers = {"sums": {}, "books": {}, "mail": {"enabled": True}}
        self.settings(**{**SETTINGS, "mcp_servers": servers}, **mine, skills={"disabled": [IDLE_SKILLS[0]]})
        self.fill()
        self.assert_as_promised("defer", "catalog", "servers", "skills", "descriptions")

    @slow
    def test_each_toolset_and_each_server_must_be_worth_300_tokens_by_itself(self):
        self.pin(SEARCH_OFF)
        self.settings(**SETTINGS, agent={"disabled_toolsets": ["todo_list"]})
        self.fill()
        names = self.assert_as_promised("servers", "toolsets", "skills", "descriptions")
        self.assertEqual((names["servers"], names["toolsets"]), (["mail"], ["image_generate"]))

    @slow
    def test_with_tool_search_off_it_is_to_turn_that_on_even_with_no_history(self):
        self.settings(**SETTINGS, **SEARCH_OFF)
        self.assert_as_promised("search", "defer", "catalog")


class WhatIsAdvised(UsageCase):
    @slow
    def test_what_keeps_every_ability_comes_first_and_nothing_that_is_used_is_touched(self):
        self.settings(**SETTINGS, **SEARCH_OFF)
        self.skill("work/leader", "requires_toolsets: [delegation]\n")
        self.fill()
        self.history.chat(self.short, days_ago=1, calls=[("execute_code", {"code": "search_files('*.py')"})])
        before = stamps(self.home)
        usage = self.usage()
        self.assertEqual(stamps(self.home), before)
        *advice, _ = usage["advice"]
        names = names_by_kind(usage)
        self.assertEqual(list(names), [kind for kind in KINDS if kind != "toolsets"])
        self.assertEqual([each["removes_ability"] for each in advice], [False, False, False, True, True])
        self.assertTrue(all(each["tokens_saved"] > 0 and each["cost"] and each["undo"] for each in advice))
        self.assertEqual(names["servers"], ["mail"])
        self.assertEqual(names["skills"], [*IDLE_SKILLS, "leader", "songs"])
        self.assertCountEqual(names["defer"], ["cronjob_manage", "image_generate", "web_search", "write_file"])
        self.assertRegex(advice[1]["cost"], "write_file.*not from a script")

    @slow
    def test_a_few_skills_are_not_worth_giving_up(self):
        for name in IDLE_SKILLS[10:]:
            shutil.rmtree(self.home / "skills/work" / name)
        self.fill()
        usage = self.usage()
        self.assertEqual(len(usage["unused_skills"]), 12)
        self.assertNotIn("skills", names_by_kind(usage))

    @slow
    def test_with_under_20_chats_or_7_days_it_is_too_early_to_switch_anything_off(self):
        for chats, days in ((19, 8), (20, 6.5)):
            self.history = History(self.home)
            self.fill(chats, days)
            usage = self.usage()
            self.assertTrue(usage["too_early"])
            self.assertEqual({each["removes_ability"] for each in usage["advice"]}, {False})
            self.assertEqual({"write_file", "search_files"} & set(names_by_kind(usage)["defer"]), set(), "a script's")
        self.assertIn("too early", self.cli("--usage").out)

    @slow
    def test_nothing_that_an_administrator_has_pinned(self):
        self.pin({"tools": {"tool_search": {"defer": []}}, "skills": {"disabled": []}})
        self.fill()
        self.assertEqual(list(names_by_kind(self.usage())), ["catalog", "servers", "toolsets", "descriptions"])

    @slow
    def test_no_setting_of_hermes_where_nix_writes_them(self):
        write(self.home / ".managed", "nixos")
        self.fill()
        self.assertEqual(list(names_by_kind(self.usage())), ["descriptions"])

    @slow
    def test_no_undo_has_a_masked_value_or_drops_what_was_there(self):
        self.fill()
        for earlier in (["https://example.invalid/skill?key=1"], "songs", ["it's $(here)"]):
            with self.subTest(earlier):
                self.settings(**SETTINGS, skills={"disabled": earlier})
                self.assertEqual(list(names_by_kind(self.usage())), ["defer", "catalog", "servers", "descriptions"])


class WhatIsPrinted(UsageCase):
    @slow
    def test_a_long_command_is_shown_only_if_verbose(self):
        self.fill()
        commands = {each["kind"]: each["commands"][0] for each in self.usage()["advice"]}
        out = self.cli("--usage").out
        self.assertIn(commands["servers"], out)
        self.assertNotIn("skills.disabled", out)
        self.assertIn("--verbose", out)
        self.assertIn(commands["skills"], self.cli("--usage", "--verbose").out)

    @slow
    def test_a_report_has_the_same_advice_and_lists_deferred_tools_only_if_verbose(self):
        self.fill()
        reported, advised = self.json("--report")["advice"], self.usage()["advice"]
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


class WhichHermes(ToyCase):
    home_name = "home $(touch ran) `touch ran` 'a'"

    def setUp(self):
        super().setUp()
        write(self.home / "skills/.usage.json", {"songs": {"use_count": 3}})
        self.other = write(self.user / ".hermes/config.yaml", {"tools": {"tool_search": {"defer": ["mine"]}}}).parent
        shutil.copytree(self.root, self.other / "hermes-agent")
        self.environ(HERMES_HOME=self.other)

    @slow
    @unittest.skipIf(WINDOWS, "its shells have no common way to name a home")
    def test_the_commands_act_on_the_one_that_was_measured_and_its_path_stays_text(self):
        (self.scratch / "plain").symlink_to(self.root)
        self.root = self.scratch / "plain"  # for the toy's launcher, which quotes nothing
        put_hermes_on_path(self)
        other, usage = tree(self.other), self.json("--usage")["usage"]
        self.assertEqual(list(names_by_kind(usage)), ["defer", "descriptions"])
        for advice in usage["advice"]:
            UsageCase.paste(self, *advice["commands"])
        sent = self.request()
        self.assertNotIn("delegate_task", sent.tools)
        self.assertIn("songs: Writes tunes.", sent.prompt)
        self.assertEqual(tree(self.other), other)
        self.assertEqual(list(self.scratch.rglob("ran")), [])

    @unittest.skipUnless(WINDOWS, "other shells can name a home")
    def test_on_windows_there_are_none_where_they_would_act_on_another(self):
        answer = self.json("--usage")
        self.assertEqual(answer["advice"], [])
        self.assertIn("another install", " ".join(answer["notes"]))


class WhichProfile(UsageCase):
    @slow
    def test_a_report_ends_with_the_advice_and_its_commands_name_the_profile(self):
        write(self.home / "active_profile", "job")  # without -p, Hermes would change this one
        write(self.home / "profiles/job/config.yaml", {})
        answer = self.json("--report", "--profile", "default")
        self.assertIn(answer["deferral"]["command"], answer["advice"][0]["commands"])
        self.paste(answer["deferral"]["command"])
        self.assertEqual((self.home / "profiles/job/config.yaml").read_text(), "{}")
        self.assertTrue(set(answer["deferral"]["tools"]).isdisjoint(self.request().tools))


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
