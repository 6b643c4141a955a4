"""--usage: what the user's own chats saved. Its other parts are in test_usage_unused.py and test_usage_advice.py."""

import itertools
import json
import re
import time

from support import BASIC, lean, slow, stamps, write
from support.toy_history import JOURNALS, LAYOUTS, PRIVATE, History
from support.usage import IDLE_SKILLS, MCP_TOOLS, SETTINGS, USED, UsageCase, tokens

COUNTS = ("chats", "short_chats", "requests", "input_tokens")


def by_platform(usage, *keys):
    return {each["name"]: [each[key] for key in keys] for each in usage["platforms"]}


def saving_in(answer):
    return answer["saving"]["before"]["tokens"] - answer["saving"]["after"]["tokens"]


class Counts(UsageCase):
    def assert_exact(self, history):
        history.chat(self.long, days_ago=40, requests=50, calls=["memory"])
        history.chat(self.long, days_ago=9, requests=5, calls=USED)
        first = history.chat(self.short, days_ago=2, requests=3, end_reason="compression")
        history.chat(self.short, days_ago=2, requests=4, parent_session_id=first)
        history.chat(self.short, "cron", days_ago=1, requests=2, calls=[("skill_view", {"name": IDLE_SKILLS[0]})])
        history.chat(None, "telegram", requests=0)
        self.note_skills(poems=1, songs=90)
        before = stamps(self.scratch)
        answer = self.json("--usage")
        self.assertEqual(stamps(self.scratch), before)
        self.assertNotIn(PRIVATE, json.dumps(answer))

        usage = answer["usage"]
        expected = {"cli": [2, 1, 12, 12000], "cron": [1, 1, 2, 2000], "telegram": [1, 0, 0, 0]}
        self.assertEqual(by_platform(usage, *COUNTS), expected)
        self.assertEqual([usage[key] for key in (*COUNTS, "cached_tokens")], [4, 2, 14, 14000, 9800])
        self.assertEqual([each["chats"] for each in usage["daily"]], [1, 1, 1, 1])
        self.assertEqual(usage["platforms"][0]["tokens_saved"], 7 * saving_in(answer))
        self.assertEqual(usage["tokens_saved"], sum(each["tokens_saved"] for each in usage["platforms"]))
        unused = "delegate_task memory skills_list todo_list write_file search_files cronjob_manage image_generate"
        self.assertCountEqual(usage["unused_tools"], {*unused.split(), "web_search", *MCP_TOOLS[1:]})
        self.assertEqual(usage["unused_servers"], ["books", "mail"])
        self.assertEqual(usage["unused_skills"], ["hermes-agent", *IDLE_SKILLS[1:], "songs"])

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

    @slow
    def test_days_that_are_none(self):
        for words in (*(["--usage", "--days", days] for days in ("0", "-1", "1.5", "x", "9" * 20)), ["--days", "3"]):
            self.cli(*words, code=2)

    @slow
    def test_a_chat_goes_by_the_days_of_its_messages_and_by_what_it_really_is(self):
        ongoing = self.history.chat(self.short, "telegram", days_ago=31, requests=10)
        self.history.go_on(ongoing, days_ago=30.5, answers=6)
        self.history.go_on(ongoing, answers=4)
        silent = self.history.chat(self.short, "irc", days_ago=31, requests=10)
        self.history.go_on(silent, days_ago=30.5, answers=10)
        parent = self.history.chat(self.short, "local", days_ago=1, created_source="desktop")
        marked = json.dumps({"_delegate_from": parent})
        self.history.chat(self.short, "desktop", days_ago=1, requests=2, parent_session_id=parent, model_config=marked)

        usage = self.usage()
        expected = {"telegram": [1, 1, 4, 4000], "desktop": [1, 1, 1, 1000], "subagent": [1, 1, 2, 2000]}
        self.assertEqual(by_platform(usage, *COUNTS), expected)
        self.assertEqual([each["requests"] for each in usage["daily"]], [3, 4])

    @slow
    def test_chats_under_earlier_wording_of_ours_count_as_short(self):
        self.history.chat(self.short, days_ago=2)
        self.apply({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": "Complete it."}})
        self.assertEqual(self.usage()["short_chats"], 1)

    @slow
    def test_wording_that_only_drops_text_is_known_by_what_is_missing(self):
        self.apply({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": ""}, "skill_index_descriptions": "all"})
        self.history.chat(self.request().prompt, "cli")
        self.history.chat(self.long, "telegram")
        self.assertEqual(by_platform(self.usage(), "short_chats"), {"cli": [1], "telegram": [0]})

    @slow
    def test_odd_rows_are_skipped_and_do_not_stop_the_count(self):
        self.fill()
        odd = ["{", "null", "[1]", '["tool_call"]', '{"a": "tool_call"}', '[{"function": "execute_code"}]', b"\xff"]
        odd += [
            json.dumps([{"function": {"name": "tool_call", "arguments": each}}]) for each in ("{", {"name": 1}, None)
        ]
        self.history.execute("INSERT INTO sessions (id, started_at) VALUES ('bare', ?)", time.time())
        self.history.go_on("bare", messages=[("assistant", calls, None) for calls in odd])
        self.history.execute("INSERT INTO messages (session_id, role, timestamp) VALUES ('bare', 'user', 'noon')")
        self.history.execute("INSERT INTO messages (session_id, tool_name) VALUES ('gone', x'ff')")
        for started_at in ("yesterday", None, 1e300, -1e300):
            self.history.go_on(self.history.chat(self.short, days_ago=1, started_at=started_at), answers=1)
        self.history.chat(self.short, b"\xff", days_ago=1, requests=0, model_config="{")
        self.history.chat(self.short, "irc", days_ago=1, requests=0, input_tokens="many", cache_read_tokens=-5)
        self.history.execute("UPDATE sessions SET api_call_count = 9e999 WHERE source = 'irc'")

        usage = self.usage()
        expected = {"cli": [20, 20, 80, 80000], "unknown": [2, 1, 0, 0], "irc": [1, 1, 0, 0]}
        self.assertEqual(by_platform(usage, *COUNTS), expected)
        self.assertEqual((usage["incomplete"], usage["unused_servers"]), ([], ["books", "mail"]))

    @slow
    def test_the_output_fits_a_screen_has_headings_and_calls_the_saving_an_estimate(self):
        self.fill()
        self.history.chat(self.long, "telegram", days_ago=1, requests=20, cache_read_tokens=0, input_tokens=16000)
        out = self.cli("--usage").out
        self.assertLess(len(out.splitlines()), 40)
        self.assertRegex(out, r"(?s)estimate.*MCP servers not called.*mail \d+.*--fit")
        self.assertNotRegex(out, r"[$€]\s?\d")

        lines = re.search(r"(?m)^platform.*\n.*\n.*\n.*", out)[0].splitlines()
        headings, *rows = (re.split(r"  +", line) for line in lines)
        plain = ["platform", "chats", "short chats", "requests", "input tokens", "cached", "tokens saved"]
        self.assertEqual(headings, [*plain, "share saved"])
        self.assertEqual([len(row) for row in rows], 3 * [len(headings)])
        self.assertEqual(rows[0][:6], ["cli", "20", "20", "80", "80,000", "70%"])
        self.assertEqual(rows[1], ["telegram", "1", "0", "20", "20,000", "0%", "0", "0%"])
        self.assertEqual(rows[2][:6], ["all together", "21", "20", "100", "100,000", "56%"])


class ThePast(UsageCase):
    def saved_by_day(self):
        return [each["tokens_saved"] for each in self.usage()["daily"]]

    def switch_skills_off(self, names):
        """Which leaves less to shorten."""
        self.settings(**SETTINGS, skills={"disabled": names})

    @slow
    def test_a_change_of_settings_counts_only_for_the_chats_after_it(self):
        saving = saving_in(self.json("--check"))
        self.history.chat(self.short, days_ago=3, requests=10)
        self.switch_skills_off(IDLE_SKILLS)
        self.history.chat(self.request().prompt, requests=100)
        answer = self.json("--usage")
        self.assertLess(saving_in(answer), saving / 2)
        saved = [each["tokens_saved"] for each in answer["usage"]["daily"]]
        self.assertEqual(saved, [10 * saving, 100 * saving_in(answer)])

    @slow
    def test_each_chat_keeps_the_saving_of_its_own_wording_through_later_applies(self):
        savings = []
        for text in ("Finish.", "Finish each job, and say how it went.", "Finish each job."):
            self.configure({**BASIC, "prompt_strings": {"TASK_COMPLETION_GUIDANCE": text}})
            savings.append(saving_in(self.json("--yes")))
            self.history.chat(self.request().prompt, requests=100 ** len(savings))
        self.switch_skills_off(IDLE_SKILLS)
        self.cli("--yes")
        self.assertEqual(len(set(savings)), 3)
        self.assertEqual(self.usage()["tokens_saved"], 100 * savings[0] + 100**2 * savings[1] + 100**3 * savings[2])

    @slow
    def test_it_stays_as_it_is_where_the_settings_have_changed_before(self):
        self.switch_skills_off(IDLE_SKILLS[:20])
        self.history.chat(self.request().prompt, requests=10)
        before = self.usage()["tokens_saved"]
        self.switch_skills_off(IDLE_SKILLS)
        self.assertEqual(self.usage()["tokens_saved"], before)

    @slow
    def test_a_chat_from_before_the_apply_whose_prompt_was_rewritten_saved_nothing(self):
        for platform in ("compressed", "resumed"):
            chat = self.history.chat(self.short, platform, days_ago=9, requests=1000)
            self.history.go_on(chat, days_ago=8, answers=5)
            if platform == "compressed":
                self.history.execute("UPDATE messages SET compacted = 1")
            else:
                self.history.go_on(chat, answers=1)
        saved = by_platform(self.usage(), "requests", "tokens_saved")
        self.assertEqual(saved, {"compressed": [1000, 0], "resumed": [1000, 0]})


class Platforms(UsageCase):
    @slow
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
