"""--usage on histories that Hermes wrote, and what its advice does to the request."""

import json
import re

import lab_history
import lab_model
import real
from support import stamps

SKILLS = "arxiv ascii-art codex excalidraw github-issues maps notion obsidian plan youtube-content".split()
BUILT_IN = {"terminal", "read_file", "skill_view", "execute_code", "search_files"}
TIME = "mcp__time__get_current_time"
COPIES, DAYS = 9, 18  # so a copy every second day


def calls_of_five_tools(folder):
    """search_files is called only from code."""
    return [
        ("terminal", {"command": "echo one$((1 + 1)) > note.txt"}),
        ("read_file", {"path": str(folder / "note.txt")}),
        (
            "execute_code",
            {"code": f"from hermes_tools import search_files\nprint(search_files('one2', path='{folder}'))"},
        ),
        *(("skill_view", {"name": name}) for name in SKILLS),
    ]


def skills_in(chat):
    return set(re.findall(r"(?m)^ *- ([\w.-]+)", chat.prompt.partition("\n<available_skills>")[2].partition("</")[0]))


def counts_in(usage):
    return {name: usage[name] for name in ("chats", "short_chats", "requests", "input_tokens")}


class History(real.WithGateway):
    """A long chat at the terminal; an apply; then a short one and a cron job. They recur every second day."""

    calls = ()

    def work(self):
        """One chat that makes every call, each of which must succeed."""
        calls = [*calls_of_five_tools(self.user), *self.calls]
        chat = self.wire(calls=calls, flags=["--yolo"], typed=["hi"], keep_config=True)
        _, note, found, *others = chat.replies[: len(calls)]
        self.assertIn("one2", note)
        self.assertIn("note.txt", found)
        for name, reply in zip(SKILLS, others):
            self.assertEqual(json.loads(reply)["name"], name)
        return chat

    def setUp(self):
        super().setUp()
        self.write_settings({"skills": {"creation_nudge_interval": 0}})  # or Hermes reviews so long a chat
        self.long = self.wire(typed=["hi"], keep_config=True)
        self.json("--yes")
        self.short, self.job = self.work(), self.cron()
        self.leave_gateway()

    def expected(self, times, **chats):
        """The counts by the wire, for these chats so many times over."""
        requests = [request.body for chat in chats.values() for request in chat.requests]
        return {
            "chats": times * len(chats),
            "short_chats": times * len(chats.keys() - {"long"}),
            "requests": times * len(requests),
            "input_tokens": times * sum(lab_model.usage_of(body)["prompt_tokens"] for body in requests),
        }

    def checked_usage(self):
        """Lengthens the history, checks the counts, and returns the whole answer."""
        early = self.json("--usage")["usage"]
        self.assertTrue(early["too_early"])
        self.assertEqual([item["kind"] for item in early["advice"] if item["removes_ability"]], [])

        lab_history.multiply(self.home / "state.db", COPIES, DAYS)
        before = stamps(self.home), stamps(self.data)
        answer = self.json("--usage")
        self.assertEqual((stamps(self.home), stamps(self.data)), before)

        usage, times = answer["usage"], COPIES + 1
        everything = {"long": self.long, "short": self.short, "job": self.job}
        self.assertFalse(usage["too_early"])
        self.assertEqual(counts_in(usage), self.expected(times, **everything))
        self.assertEqual(
            {platform["name"]: counts_in(platform) for platform in usage["platforms"]},
            {"cli": self.expected(times, long=self.long, short=self.short), "cron": self.expected(times, job=self.job)},
        )
        self.assertEqual(sum(day["chats"] for day in usage["daily"]), usage["chats"])
        self.assertEqual(counts_in(self.json("--usage", "--days", "7")["usage"]), self.expected(4, **everything))

        saved = next(platform["tokens_saved"] for platform in usage["platforms"] if platform["name"] == "cli")
        on_the_wire = times * len(self.short.requests) * (self.long.tokens - self.short.tokens)
        self.assertAlmostEqual(saved, on_the_wire, delta=0.05 * on_the_wire)
        # By the first chat: in later ones Hermes works from a snapshot, and lists a skill that it should hide here.
        self.assertEqual(set(usage["unused_skills"]), skills_in(self.long) - set(SKILLS))
        self.assertEqual(BUILT_IN & set(usage["unused_tools"]), set())
        self.assertLessEqual({"write_file", "patch", "delegate_task", "memory"}, set(usage["unused_tools"]))
        return answer


class OlderDatabase(History, real.RealCase):
    release = "0.19.0"

    def test_the_counts_are_exact(self):
        self.checked_usage()


class Busy(History, real.BusyCase):
    calls = (("tool_call", {"calls": [{"name": TIME, "arguments": {"timezone": "UTC"}}]}),)

    def follow(self, items, promised, ceiling):
        """Run these items' commands. The request must then be as promised, and all that was used must work."""
        for item in items:
            for line in item["commands"]:
                self.shell(line)
        chat = self.work()
        self.assertIn("day_of_week", chat.replies[-1])
        self.assertLessEqual(BUILT_IN, set(chat.tools))
        self.assertLessEqual(set(SKILLS), skills_in(chat))
        self.assertAlmostEqual(promised, chat.tokens_without_users_files, delta=0.03 * promised)
        self.assertLessEqual(chat.tokens, ceiling)
        return chat

    def test_the_counts_are_exact_and_the_advice_keeps_its_promises(self):
        answer = self.checked_usage()
        usage = answer["usage"]
        self.assertCountEqual(usage["unused_servers"], ["fs", "git", "playwright"])
        self.assertNotIn(TIME, usage["unused_tools"])
        self.assertLessEqual(len(self.cli("--usage").splitlines()), 50, "one screen")

        savings = [item for item in usage["advice"] if item["tokens_saved"] > 0]
        keeping = [item for item in savings if not item["removes_ability"]]
        removing = [item for item in savings if item["removes_ability"]]
        promised = answer["saving"]["after"]["tokens"] - sum(item["tokens_saved"] for item in keeping)
        chat = self.follow(keeping, promised, ceiling=6200)
        self.assertLessEqual(tool_names_in(self.short), tool_names_in(chat), "no ability is gone")
        self.assertLessEqual(skills_in(self.short), skills_in(chat))

        self.follow(removing, promised - sum(item["tokens_saved"] for item in removing), ceiling=4800)

        for item in reversed(savings):
            for line in item["undo"]:
                self.shell(line)
        undone = self.wire(keep_config=True)
        self.assertEqual((undone.prompt, undone.tools), (self.short.prompt, self.short.tools))


def tool_names_in(chat):
    """Those that are sent, and those in the catalog."""
    catalog = chat.tools["tool_search"]["description"]
    listed = re.findall(r"(?m)(?:^- |^|(?<=\w, )|(?<=: ))([a-z]+_\w+|memory|patch)(?=: |, |$)", catalog)
    return {*chat.tools, *listed}
