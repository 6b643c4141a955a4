"""For the tests of --usage and --fit on a real Hermes: a scripted history, which Hermes itself writes."""

import json
import re

from lab import history as lab_history
from lab import model as lab_model

from support import real, stamps
from support.usage import make_skills_old

SKILLS = "arxiv ascii-art codex excalidraw github-issues maps notion obsidian plan youtube-content".split()
BUILT_IN = {"terminal", "read_file", "skill_view", "execute_code", "search_files"}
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


def tool_names_in(chat):
    """Those that are sent, and those in the catalog."""
    catalog = chat.tools["tool_search"]["description"]
    listed = re.findall(r"(?m)(?:^- |^|(?<=\w, )|(?<=: ))([a-z]+_\w+|memory|patch)(?=: |, |$)", catalog)
    return {*chat.tools, *listed}


def counts_in(usage):
    return {name: usage[name] for name in ("chats", "short_chats", "requests", "input_tokens")}


class History(real.WithGateway):
    """A long chat at the terminal; an apply; then a short one and a cron job. They recur every second day."""

    calls = ()

    def earlier_chats(self):
        """By name. They have the long text."""
        return {}

    def work(self, begin):
        """One chat that makes every call, each of which must succeed. `begin` is `chat` or `wire`."""
        calls = [*calls_of_five_tools(self.user), *self.calls]
        chat = begin(calls=calls, flags=["--yolo"], typed=["hi"], keep_config=True)
        _, note, found, *others = chat.replies[: len(calls)]
        self.assertIn("one2", note)
        self.assertIn("note.txt", found)
        for name, reply in zip(SKILLS, others):
            self.assertEqual(json.loads(reply)["name"], name)
        return chat

    def setUp(self):
        super().setUp()
        make_skills_old(self.home)
        self.write_settings({"skills": {"creation_nudge_interval": 0}})  # or Hermes reviews so long a chat
        self.earlier = self.earlier_chats()
        self.long = self.chat(typed=["hi"], keep_config=True)  # `wire` may chat twice, and both would be counted
        self.json("--yes")
        self.short, self.job = self.work(self.chat), self.cron()
        self.leave_gateway()

    def expected(self, times, **chats):
        """The counts by the wire, for these chats so many times over."""
        requests = [request.body for chat in chats.values() for request in chat.requests]
        return {
            "chats": times * len(chats),
            "short_chats": times * len(chats.keys() - {"long", *self.earlier}),
            "requests": times * len(requests),
            "input_tokens": times * sum(lab_model.usage_of(body)["prompt_tokens"] for body in requests),
        }

    def checked_usage(self):
        """Lengthens the history, checks the counts, and returns the whole answer."""
        lab_history.multiply(self.home / "state.db", COPIES, DAYS)
        before = stamps(self.home), stamps(self.data)
        answer = self.json("--usage")
        self.assertEqual((stamps(self.home), stamps(self.data)), before)

        usage, times = answer["usage"], COPIES + 1
        at_terminal = {**self.earlier, "long": self.long, "short": self.short}
        everything = {**at_terminal, "job": self.job}
        self.assertEqual((usage["too_early"], usage["incomplete"]), (False, []))
        self.assertEqual(counts_in(usage), self.expected(times, **everything))
        self.assertEqual(
            {platform["name"]: counts_in(platform) for platform in usage["platforms"]},
            {"cli": self.expected(times, **at_terminal), "cron": self.expected(times, job=self.job)},
        )
        self.assertEqual(sum(day["chats"] for day in usage["daily"]), usage["chats"])
        self.assertAlmostEqual(usage["cached_tokens"], usage["input_tokens"] / 3, delta=usage["requests"])

        saved = next(platform["tokens_saved"] for platform in usage["platforms"] if platform["name"] == "cli")
        on_the_wire = times * len(self.short.requests) * (self.long.tokens - self.short.tokens)
        self.assertAlmostEqual(saved, on_the_wire, delta=0.05 * on_the_wire)
        # By the first chat: in later ones Hermes works from a snapshot, and lists a skill that it should hide here.
        never_loaded, unused = skills_in(self.long) - set(SKILLS), set(usage["unused_skills"])
        self.assertEqual(unused, never_loaded)
        self.assertEqual(BUILT_IN & set(usage["unused_tools"]), set())
        self.assertLessEqual({"skill_manage", "vision_analyze"}, set(usage["unused_tools"]))
        return answer
