"""--usage: what the user's own chats saved and left unused, and advice whose commands give what they promise."""

import itertools
import json
import re
import shlex
import time

from support import PreparedCase, lean, slow, stamps, write
from toy_history import DAY, JOURNALS, LAYOUTS, PRIVATE, History

WORDY = "It has a long description, as tools from elsewhere tend to have, and says the same thing in several ways"
SERVERS = {"sums": ("add_up", "average"), "mail": [f"send_{kind}" for kind in "abcdefghijkl"]}
USED = [
    "terminal",
    ("tool_call", {"name": "mcp__sums__add_up", "arguments": {"name": "delegate_task"}}),
    ("execute_code", {"code": "from hermes_tools import read_file\nprint(read_file('memory'))"}),
]
SETTINGS = {
    "mcp_servers": {name: {} for name in SERVERS},
    "platform_toolsets": {
        "cli": ["terminal", "read_file", "delegate_task", "memory", "skill_view", "todo_list", *SERVERS]
    },
}


def tokens(sent):
    tools = [{"type": "function", "function": each} for each in sent.tools.values()]
    return lean.estimate_tokens(sent.prompt + json.dumps(tools, ensure_ascii=False, separators=(",", ":")))


class UsageCase(PreparedCase):
    prompts = None  # the long one and the short one

    def setUp(self):
        super().setUp()
        cache = {
            server: {"tools": [{"name": name, "description": f"{WORDY}. {WORDY}."} for name in names]}
            for server, names in SERVERS.items()
        }
        write(self.home / "cache/mcp_schema_cache.json", cache)
        for number in range(6):
            write(self.home / f"skills/work/idle-skill-{number}/SKILL.md", "---\ndescription: Waits.\n---\n")
        self.settings(**SETTINGS)
        long = self.prompts or self.request().prompt
        self.given("--yes")
        self.long, self.short = UsageCase.prompts = self.prompts or (long, self.request().prompt)
        self.history = History(self.home)

    def note_skills(self, **days_ago):
        def noted(days):
            when = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(time.time() - days * DAY))
            return {"use_count": 3, "view_count": 3, "last_used_at": when, "created_by": None}

        write(self.home / "skills/.usage.json", {name: noted(days) for name, days in days_ago.items()})

    def fill(self, chats=20, days=8):
        for number in range(chats):
            self.history.chat(self.short, days_ago=days - number / 100, requests=4, calls=USED)
        self.note_skills(poems=1, songs=90)

    def usage(self, *arguments):
        return self.json("--usage", *arguments)["usage"]


class Counts(UsageCase):
    def assert_exact(self, history):
        history.chat(self.long, days_ago=40, requests=50, calls=["memory"])
        history.chat(self.long, days_ago=9, requests=5, calls=USED)
        first = history.chat(self.short, days_ago=2, requests=3, end_reason="compression")
        history.chat(self.short, days_ago=2, requests=4, parent_session_id=first)
        history.chat(self.short, "cron", days_ago=1, requests=2, calls=[("skill_view", {"name": "idle-skill-0"})])
        history.chat(None, "telegram", requests=0)
        self.note_skills(poems=1, songs=90)
        before = stamps(self.scratch)
        answer = self.json("--usage")
        self.assertEqual(stamps(self.scratch), before)
        self.assertNotIn(PRIVATE, json.dumps(answer))

        usage, counts = answer["usage"], ("chats", "short_chats", "requests", "input_tokens")
        by_platform = {each["name"]: [each[key] for key in counts] for each in usage["platforms"]}
        self.assertEqual(by_platform, {"cli": [2, 1, 12, 12000], "cron": [1, 1, 2, 2000], "telegram": [1, 0, 0, 0]})
        self.assertEqual([usage[key] for key in counts], [4, 2, 14, 14000])
        self.assertEqual([each["chats"] for each in usage["daily"]], [1, 1, 1, 1])
        saved = answer["saving"]["before"]["tokens"] - answer["saving"]["after"]["tokens"]
        self.assertEqual(usage["platforms"][0]["tokens_saved"], 7 * saved)
        self.assertEqual(usage["tokens_saved"], sum(each["tokens_saved"] for each in usage["platforms"]))
        unused = ["delegate_task", "memory", "todo_list", "mcp__sums__average"]
        self.assertCountEqual(usage["unused_tools"], [*unused, *(f"mcp__mail__{name}" for name in SERVERS["mail"])])
        self.assertEqual(usage["unused_servers"], ["mail"])
        self.assertEqual(usage["unused_skills"], ["hermes-agent", *(f"idle-skill-{n}" for n in range(1, 6)), "songs"])

    def test_they_are_exact_and_nothing_is_written_or_quoted(self):
        self.assert_exact(self.history)

    @slow
    def test_in_every_kind_of_database(self):
        for layout, journal in itertools.product(LAYOUTS, JOURNALS):
            with self.subTest(layout=layout, journal=journal):
                self.assert_exact(History(self.home, layout, journal))

    @slow
    def test_the_days_and_the_profile(self):
        self.history.chat(self.short, days_ago=40, calls=["memory"])
        self.history.chat(self.short, days_ago=2)
        self.assertEqual(self.usage("--days", 1)["chats"], 0)
        usage = self.usage("--days", 50)
        self.assertEqual((usage["days"], usage["chats"], "memory" in usage["unused_tools"]), (50, 2, False))
        History(write(self.home / "profiles/job/config.yaml", {}).parent).chat(self.long, "irc")
        [irc] = lean.usage(lean.Options(self.home, self.options.python, profile="job")).usage.platforms
        self.assertEqual((irc.name, irc.chats), ("irc", 1))

    def test_days_that_are_none(self):
        for words in (*(["--usage", "--days", days] for days in ("0", "-1", "1.5", "x", "9" * 20)), ["--days", "3"]):
            self.cli(*words, code=2)

    @slow
    def test_chats_under_earlier_wording_of_ours_count_as_short(self):
        self.history.chat(self.short, days_ago=2)
        self.apply({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": "Complete it."}})
        self.assertEqual(self.usage()["short_chats"], 1)

    @slow
    def test_without_a_usable_database_nothing_is_called_unused(self):
        for content in (None, b"no database"):
            self.history.path.unlink() if content is None else write(self.history.path, content)
            write(self.home / "skills/.usage.json", content or "[]")
            usage = self.usage()
            self.assertEqual((usage["chats"], usage["unused_tools"], usage["unused_skills"]), (0, [], []))

    @slow
    def test_odd_rows_do_not_stop_the_count(self):
        self.history.chat(self.short, calls=USED)
        odd = ["{", "null", "[1]", '["tool_call"]', '{"a": "tool_call"}', '[{"function": "execute_code"}]']
        odd += [
            json.dumps([{"function": {"name": "tool_call", "arguments": each}}]) for each in ("{", {"name": 1}, None)
        ]
        with self.history.open() as database:
            database.execute("INSERT INTO sessions (id, started_at) VALUES ('bare', ?)", [time.time()])
            rows = [(calls, time.time()) for calls in odd]
            database.executemany("INSERT INTO messages (session_id, tool_calls, timestamp) VALUES ('bare', ?, ?)", rows)
        usage = self.usage()
        self.assertEqual((usage["chats"], usage["unused_servers"]), (2, ["mail"]))

    @slow
    def test_the_output_fits_a_screen_and_calls_the_saving_an_estimate(self):
        self.fill()
        out = self.cli("--usage").out
        self.assertLess(len(out.splitlines()), 40)
        self.assertRegex(
            out, r"(?s)estimate.*cli +20 +20 +80 +80,000.*Unused MCP servers.*mail \d+.*Removes an ability"
        )
        self.assertNotRegex(out, r"[$€]\s?\d")


class Advice(UsageCase):
    def follow(self, command):
        """Run a line as a shell would cut it."""
        program, *words = (word.strip('"') for word in shlex.split(command, posix=False))
        if program == "hermes":
            self.in_hermes("-m", "hermes_cli.main", *words)
        else:
            self.cli(*words[1:])

    def assert_as_promised(self, answer):
        """Each step gives its figure, what was used stays, and undoing it all brings the request back."""
        start, promised = self.request(), answer["saving"]["after"]["tokens"]
        for advice in answer["advice"]:
            for command in advice["commands"]:
                self.follow(command)
            promised -= advice["tokens_saved"]
            sent = self.request()
            self.assertAlmostEqual(tokens(sent) / promised, 1, delta=0.03, msg=advice)
            reachable = {*sent.tools, *re.findall(r"\w+", sent.tools.get("tool_search", {}).get("description", ""))}
            used = {"terminal", "read_file", "mcp__sums__add_up"}
            self.assertLessEqual(used if advice["removes_ability"] else used & set(start.tools), reachable)
            self.assertIn("- poems", sent.prompt)
        for advice in reversed(answer["advice"]):
            for command in advice["undo"]:
                self.follow(command)
        self.assertEqual(self.request(), start)

    @slow
    def test_its_commands_give_the_promised_figure_and_can_be_undone(self):
        self.fill()
        answer = self.json("--usage")
        kinds = [each["kind"] for each in answer["advice"]]
        self.assertLessEqual({"defer", "catalog", "servers", "skills", "descriptions"}, set(kinds))
        self.assert_as_promised(answer)

    @slow
    def test_they_keep_what_the_user_has_set_and_the_undo_gives_that_back(self):
        mine = {"tools": {"tool_search": {"defer": ["memory"], "listing_max_tokens": 3000}}}
        self.settings(
            **SETTINGS, **mine, skills={"disabled": ["idle-skill-0"]}, agent={"disabled_toolsets": ["todo_list"]}
        )
        self.fill()
        self.assert_as_promised(self.json("--usage"))

    @slow
    def test_what_keeps_every_ability_comes_first_and_nothing_that_is_used_is_touched(self):
        self.fill()
        before = stamps(self.home)
        advice = [each for each in self.usage()["advice"] if each["kind"] != "descriptions"]
        self.assertEqual(stamps(self.home), before)
        self.assertEqual(advice, sorted(advice, key=lambda each: (each["removes_ability"], -each["tokens_saved"])))
        self.assertTrue(all(each["tokens_saved"] > 0 and each["cost"] and each["undo"] for each in advice))
        names = {each["kind"]: each["names"] for each in advice}
        self.assertEqual(names["servers"], ["mail"])
        self.assertEqual(names["skills"], [*(f"idle-skill-{number}" for number in range(6)), "songs"])
        self.assertIn("mcp__sums__average", names["defer"])
        self.assertNotIn("mcp__sums__add_up", names["defer"])

    @slow
    def test_with_under_20_chats_or_7_days_it_is_too_early_to_switch_anything_off(self):
        for chats, days in ((19, 8), (20, 6.5)):
            self.history = History(self.home)
            self.fill(chats, days)
            usage = self.usage()
            self.assertTrue(usage["too_early"])
            self.assertEqual({each["removes_ability"] for each in usage["advice"]}, {False})
        self.assertIn("too early", self.cli("--usage").out)

    def test_a_report_ends_with_it_and_its_commands_name_the_profile(self):
        write(self.home / "active_profile", "job")  # without -p, Hermes would change this one
        write(self.home / "profiles/job/config.yaml", {})
        answer = self.json("--report", "--profile", "default")
        self.assertIn(answer["deferral"]["command"], answer["advice"][0]["commands"])
        self.follow(answer["deferral"]["command"])
        self.assertEqual((self.home / "profiles/job/config.yaml").read_text(), "{}")
        self.assertTrue(set(answer["deferral"]["tools"]).isdisjoint(self.request().tools))

    @slow
    def test_a_report_has_the_same_advice_and_lists_deferred_tools_only_if_verbose(self):
        self.fill()
        for reported, advised in itertools.zip_longest(self.json("--report")["advice"], self.usage()["advice"]):
            self.assertAlmostEqual(reported.pop("tokens_saved"), advised.pop("tokens_saved"), delta=2)  # rounding
            self.assertEqual(reported, advised)
        self.assertNotIn("todo_list:", self.cli("--report").out)
        self.assertIn("todo_list:", self.cli("--report", "--verbose").out)


class UsedSkills(UsageCase):
    def kept(self):
        return [skill.name for skill in lean.skill_settings(self.options).skills if skill.kept]

    def test_one_flag_keeps_their_descriptions_and_takes_back_only_what_it_did(self):
        private = write(self.data / lean.PRIVATE_FILE, '{"skill_description_exception_skills": ["songs" /* mine */]}')
        self.note_skills(**{"poems": 1, "songs": 1, "uninstalled": 1, "idle-skill-0": 90})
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


class Platforms(UsageCase):
    def test_the_request_of_another_has_its_own_toolsets_and_hint(self):
        self.settings(platform_toolsets={"cron": ["terminal"], "cli": ["read_file"]})
        self.configure({"tool_descriptions": {"terminal": "Run.", "read_file": "Read."}})
        answer = self.json("--yes", "--platform", "cron")
        self.assertEqual([each["status"] for each in answer["overrides"][:2]], ["live", "inactive"])
        self.assertAlmostEqual(
            answer["saving"]["after"]["tokens"] / tokens(self.request(platform="cron")), 1, delta=0.03
        )
        self.assertNotIn("PLATFORM_HINTS__cli", [part["name"] for part in answer["saving"]["parts"]])

    @slow
    def test_an_unknown_one_is_refused(self):
        self.assertIn('Did you mean "telegram"?', self.refused("--yes", "--platform", "telegramm"))
