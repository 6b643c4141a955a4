"""--fit: what it works out from the history, how it asks, and how it is undone. Its keys are in test_fit_keys.py."""

import json
import os
import shutil
from unittest import mock

from support import edit, lean, slow, tree, write
from support.toy_history import History
from support.usage import (
    IDLE_SKILLS,
    SEARCH_OFF,
    SETTINGS,
    UsageCase,
    loaded,
    make_skills_old,
    names_by_kind,
    skills_in,
    tokens,
    tools_in,
)


class FitCase(UsageCase):
    def saved(self):
        path = self.data / lean.FIT_FILE
        return json.loads(path.read_bytes()) if path.exists() else None

    def planned(self):
        return {each.kind: each.names for each in lean.plan_fit(self.options).advice}


class TheCommand(FitCase):
    def setUp(self):
        super().setUp()
        self.fill()

    def answering(self, answer, *arguments, code):
        with mock.patch("sys.stdin", mock.Mock(isatty=lambda: True, readline=lambda: answer)):
            return self.cli(*arguments, code=code)

    def test_it_saves_what_it_promises_keeps_every_tool_and_off_undoes_it(self):
        start, size = self.request(), self.json("--check")["saving"]["after"]["tokens"]
        settings = (self.home / "config.yaml").read_bytes()
        answer, sent = self.json("--fit", "--yes"), self.request()
        names = names_by_kind(answer)
        self.assertEqual(list(names), ["defer", "catalog", "skills", "descriptions"])
        promised = size - sum(each["tokens_saved"] for each in answer["advice"])
        self.assertAlmostEqual(tokens(sent) / promised, 1, delta=0.03)
        self.assertEqual(start.tools.keys() - sent.tools.keys(), set(names["defer"]))
        self.assertEqual(tools_in(sent), tools_in(start))
        self.assertEqual(skills_in(sent), {"poems", "hermes-agent"})
        self.assertIn("- poems: Writes verse.", sent.prompt)
        self.assertEqual((self.home / "config.yaml").read_bytes(), settings)

        self.cli("--fit", "off", "--yes")
        self.assertEqual((self.request(), self.saved()), (start, None))

    def test_it_shows_each_saving_with_its_cost_and_no_changes_nothing(self):
        before = tree(self.scratch)
        out = self.answering("n", "--fit", code=1).out
        self.assertEqual(tree(self.scratch), before)
        self.assertRegex(out, r"(?m)^-[\d,]+ tokens: Defer .* round trip")
        self.assertRegex(out, r"(?m)^-\d+ tokens: Leave 41 unused skills out .* has to look for one")
        self.assertLess(len(out.splitlines()), 10)

    @slow
    def test_yes_at_the_question_saves_it_and_no_keeps_it_from_being_undone(self):
        self.answering("y", "--fit", code=0)
        self.answering("n", "--fit", "off", code=1)
        self.assertEqual(skills_in(self.request()), {"poems", "hermes-agent"})

    @slow
    def test_a_second_one_starts_afresh(self):
        self.cli("--fit", "--yes")
        first = self.saved()
        self.cli("--fit", "--yes")
        self.assertEqual(self.saved(), first)

        for _ in range(60):
            self.history.chat(self.short, days_ago=1, calls=[("tool_call", {"name": "web_search"})])
        self.note_skills(songs=1, poems=90)
        self.cli("--fit", "--yes")
        sent = self.request()
        self.assertEqual(set(first["defer_tools"]) & sent.tools.keys(), {"web_search"})
        self.assertEqual(skills_in(sent), {"songs", "hermes-agent"})

    @slow
    def test_keep_used_skills_lists_one_that_has_been_loaded_since(self):
        self.cli("--fit", "--yes")
        self.note_skills(poems=1, songs=1)
        self.cli("--keep-used-skills", "--yes")
        self.assertIn("- poems: Writes verse.\n- songs: Writes tunes.\n", self.request().prompt)
        self.cli("--keep-used-skills", "off", "--yes")
        self.assertEqual(skills_in(self.request()), {"poems", "hermes-agent"})

    @slow
    def test_the_users_own_lists_hold_beside_it(self):
        mine = {"defer_tools": ["execute_code"], "skill_description_exception_skills": ["songs"]}
        write(self.data / lean.PRIVATE_FILE, mine)
        self.cli("--fit", "--yes")
        sent = self.request()
        self.assertEqual(sent.tools.keys() & {"execute_code", "image_generate"}, set())
        self.assertIn("- poems: Writes verse.\n- songs: Writes tunes.\n", sent.prompt)

    @slow
    def test_automatic_mode_sends_the_same(self):
        self.cli("--fit", "--yes")
        with_blocks = self.request()
        self.cli("--fit", "off", "--yes")
        self.cli("--auto", "on", "--yes")
        self.cli("--fit", "--yes")
        self.assertEqual((self.request(), self.targets()), (with_blocks, self.original))

    @slow
    def test_off_after_a_restore_does_not_apply_again(self):
        self.cli("--fit", "--yes")
        self.cli("--restore")
        self.cli("--fit", "off", "--yes")
        self.assertEqual((self.saved(), self.targets()), (None, self.original))


class WhatIsSpared(FitCase):
    """One history has every case, each with a skill or a tool of its own. The tests share its plan."""

    plan = None

    def setUp(self):
        if not WhatIsSpared.plan:
            super().setUp()
            self.fill()
            self.write_skills()
            other = History(write(self.home / "profiles/job/config.yaml", {}).parent)
            for _ in range(60):
                other.chat(self.short, days_ago=2, calls=["cronjob_manage", ("skill_view", {"name": "viewed-there"})])
            self.history.chat(self.short, days_ago=1, calls=[("execute_code", {"code": "search_files('*.py')"})])
            self.history.chat(self.short, days_ago=1, requests=4, calls=["image_generate"])
            WhatIsSpared.plan = self.planned()

    def write_skills(self):
        shipped = ["recent", "recent-there", "pinned", "pinned-there", "by-the-agent", "viewed-there", "noted-there"]
        for name in (*shipped, "own", "from-a-hub"):
            self.skill(f"work/{name}")
        self.skill("work/leader", "requires_toolsets: [web_search]\n")
        self.ships_with_hermes(*shipped, "in-no-category")
        self.skill("in-no-category")
        write(self.home / "skills/.hub/lock.json", {"installed": {"from-a-hub": {}}})
        make_skills_old(self.home)
        os.utime(self.home / "skills/work/recent/SKILL.md")
        write(self.home / "profiles/job/skills/work/recent-there/SKILL.md", "")
        notes = {"poems": loaded(29), "songs": loaded(31), "pinned": {"pinned": True}}
        write(self.home / "skills/.usage.json", {**notes, "by-the-agent": {"created_by": "agent"}})
        notes = {"noted-there": loaded(1), "pinned-there": {"pinned": True}}
        write(self.home / "profiles/job/skills/.usage.json", notes)

    def test_only_an_old_skill_of_others_in_a_category_that_no_profile_loads_or_pins_is_unlisted(self):
        self.assertEqual(self.plan["skills"], ("from-a-hub", *IDLE_SKILLS, "songs"))

    def test_the_skills_that_any_profile_loads_keep_their_description(self):
        self.assertCountEqual(self.plan["descriptions"], ["poems", "viewed-there", "noted-there"])

    def test_a_tool_that_is_rarely_or_never_called_is_deferred(self):
        self.assertLessEqual({"image_generate", "delegate_task"}, set(self.plan["defer"]))

    def test_a_tool_that_another_profile_often_calls_is_not(self):
        self.assertNotIn("cronjob_manage", self.plan["defer"])

    def test_a_tool_that_a_skill_requires_or_a_script_has_called_is_not(self):
        self.assertEqual({"web_search", "search_files"} & set(self.plan["defer"]), set())

    def test_an_everyday_tool_is_not_though_it_went_unused(self):
        self.assertEqual({"memory", "write_file", "skill_view", "skills_list"} & set(self.plan["defer"]), set())


class WhatIsLeftOut(FitCase):
    def test_with_under_20_chats_or_7_days_it_says_that_and_unlists_nothing(self):
        for chats, days in ((19, 8), (20, 6.5)):
            self.history = History(self.home)
            self.fill(chats, days)
            plan = lean.plan_fit(self.options)
            names = {each.kind: each.names for each in plan.advice}
            self.assertIn("too little history", plan.notes[0])
            self.assertEqual(list(names), ["defer", "catalog", "descriptions"])
            self.assertNotIn("search_files", names["defer"], "a script may need it")

    @slow
    def test_a_history_of_another_profile_that_cannot_be_read_unlists_nothing(self):
        self.fill()
        write(write(self.home / "profiles/job/config.yaml", {}).with_name("state.db"), b"no database")
        self.assertIn("could not be read", self.cli("--fit", "--yes").out)
        self.assertNotIn("unlisted_skills", self.saved())

    @slow
    def test_with_tool_search_off_it_says_how_to_turn_that_on_and_fits_the_skills(self):
        self.settings(**SETTINGS, **SEARCH_OFF)
        self.fill()
        settings = (self.home / "config.yaml").read_bytes()
        self.assertIn("tools.tool_search.enabled auto", self.cli("--fit", "--yes").out)
        self.assertEqual(lean.fitted(self.options), ("skills", "descriptions"))
        self.assertEqual((self.home / "config.yaml").read_bytes(), settings)

    @slow
    def test_a_hermes_without_the_hook_for_deferring_gets_the_rest_and_is_named(self):
        edit(self.root / "tools/tool_search.py", "effective_defer_tools", "tools_to_defer")
        self.fill()
        self.assertIn("cannot defer tools of our choice", self.cli("--fit", "--yes").out)
        self.assertEqual(lean.fitted(self.options), ("skills", "descriptions"))

    def test_delegate_task_stays_listed_where_hermes_reads_it_back_to_wait_for_subagents(self):
        with (self.root / "tools/registry.py").open("a", encoding="utf-8") as file:
            file.write('JOINED = "Parallel children are waited for."\n')
        self.assertEqual({"delegate_task", "image_generate"} & set(self.planned()["defer"]), {"image_generate"})
        self.configure({"defer_tools": ["delegate_task"]})
        self.assertIn("take delegate_task off this list", self.refused())

    @slow
    def test_without_skills_list_every_skill_stays_listed(self):
        toolsets = [name for name in SETTINGS["platform_toolsets"]["cli"] if name != "skills_list"]
        self.settings(**{**SETTINGS, "platform_toolsets": {"cli": toolsets}})
        self.fill()
        self.assertNotIn("skills", self.planned())

    @slow
    def test_a_few_skills_are_not_worth_the_line_that_stands_for_them(self):
        for name in IDLE_SKILLS[2:]:
            shutil.rmtree(self.home / "skills/work" / name)
        self.fill()
        self.assertNotIn("skills", self.planned())
