"""--usage on histories that Hermes wrote, and what its advice does to the request."""

import json
import re
import shlex
import shutil
import sys

import hermes_lab
from lab import history as lab_history
from lab import model as lab_model
from support import TESTS, real, stamps, write

SKILLS = "arxiv ascii-art codex excalidraw github-issues maps notion obsidian plan youtube-content".split()
BUILT_IN = {"terminal", "read_file", "skill_view", "execute_code", "search_files"}
TIME = "mcp__time__get_current_time"
COPIES, DAYS = 9, 18  # so a copy every second day
JOB_SKILL, JOB_TOOL = "polymarket", "mcp__fs__list_allowed_directories"
JOB = {"name": "yearly", "schedule": "0 9 1 7 *", "skills": [f"research/{JOB_SKILL}"], "prompt": f"Call {JOB_TOOL}."}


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

    def earlier_chats(self):
        """By name. They have the long text."""
        return {}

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
        self.earlier = self.earlier_chats()
        self.long = self.wire(typed=["hi"], keep_config=True)
        self.json("--yes")
        self.short, self.job = self.work(), self.cron()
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
        self.assertLessEqual(unused, never_loaded - {"github-auth"}, "github-issues names that one")
        self.assertGreater(len(unused), len(never_loaded) / 2)
        self.assertEqual(BUILT_IN & set(usage["unused_tools"]), set())
        self.assertLessEqual({"skill_manage", "vision_analyze"}, set(usage["unused_tools"]))
        return answer


class OlderDatabase(History, real.RealCase):
    release = "0.19.0"

    def test_the_counts_are_exact(self):
        early = self.json("--usage")["usage"]
        self.assertTrue(early["too_early"])
        self.assertEqual([item["kind"] for item in early["advice"] if item["removes_ability"]], [])

        self.checked_usage()
        week = self.json("--usage", "--days", "7")["usage"]
        self.assertEqual(counts_in(week), self.expected(4, long=self.long, short=self.short, job=self.job))
        self.assertFalse(week["too_early"])


class Busy(History, real.BusyCase):
    """Its history begins on 0.19.0, with a chat that schedules a yearly job. That job has not run yet."""

    calls = (("tool_call", {"calls": [{"name": TIME, "arguments": {"timezone": "UTC"}}]}),)

    def earlier_chats(self):
        old = self.scratch / "old"
        shutil.copytree(self.home / "skills/research", old / "skills/research")
        (old / "hermes-agent").symlink_to(real.need_release("0.19.0") / "hermes-agent")
        call = "--call=cronjob=" + json.dumps({"action": "create", **JOB})
        chat = real.Chat(**json.loads(real.lab("wire", old, "--json", f"--user={self.user}", "--type=hi", call)))
        self.assertTrue(json.loads(chat.replies[0])["success"])
        for path in [*old.glob("state.db*"), old / "cron/jobs.json"]:
            write(self.home / path.relative_to(old), path.read_bytes())
        return {"on 0.19.0": chat}

    def assert_job_runs_whole(self):
        """`hermes cron list` says ok even of a run that lacked its skill or its tool, so this looks at the wire."""
        call = "tool_call=" + json.dumps({"calls": [{"name": JOB_TOOL, "arguments": {}}]})
        printed = self.offline(sys.executable, TESTS / "lab/job.py", self.home, self.user, JOB["name"], call)
        run = real.Chat(**json.loads(printed))
        skill = (self.home / "skills/research" / JOB_SKILL / "SKILL.md").read_text("utf-8")
        self.assertIn(skill.strip().splitlines()[-1], lab_model.first_user_message(run.requests[0].body))
        self.assertIn(JOB_TOOL, tool_names_in(run))
        self.assertIn("Allowed directories", run.replies[0])

    def shell(self, line):
        """Our own command is among the advice, and must find this test's data folder."""
        return super().shell(f"export HERMES_LEAN_HOME={shlex.quote(str(self.data))}; {line}")

    def follow(self, items):
        for item in items:
            for line in item["commands"]:
                self.shell(line)
                with self.subTest(after=line):
                    self.assert_job_runs_whole()

    def checked_chat(self, promised, ceiling):
        """The request must be as promised, and all that was used must work."""
        chat = self.work()
        self.assertIn("day_of_week", chat.replies[-1])
        self.assertLessEqual(BUILT_IN, set(chat.tools))
        self.assertLessEqual({*SKILLS, JOB_SKILL}, skills_in(chat))
        self.assertAlmostEqual(promised, chat.tokens_without_users_files, delta=0.03 * promised)
        self.assertLessEqual(chat.tokens, ceiling)
        return chat

    def test_the_counts_are_exact_and_the_advice_keeps_its_promises(self):
        answer = self.checked_usage()
        usage, settings = answer["usage"], hermes_lab.read_yaml(self.home / "config.yaml")
        self.assertEqual(usage["unused_servers"], ["git", "playwright"])
        self.assertEqual({TIME, JOB_TOOL, "cronjob_manage"} & set(usage["unused_tools"]), set())
        self.assertLessEqual(len(self.cli("--usage").splitlines()), 50, "one screen")

        savings = [item for item in usage["advice"] if item["tokens_saved"] > 0]
        keeping = [item for item in savings if not item["removes_ability"]]
        removing = [item for item in savings if item["removes_ability"]]
        self.assertIn("skills", [item["kind"] for item in removing])
        self.follow(keeping)
        promised = answer["saving"]["after"]["tokens"] - sum(item["tokens_saved"] for item in keeping)
        chat = self.checked_chat(promised, ceiling=6700)
        self.assertLessEqual(tool_names_in(self.short), tool_names_in(chat), "no ability is gone")
        self.assertLessEqual(skills_in(self.short), skills_in(chat))

        self.follow(removing)
        self.checked_chat(promised - sum(item["tokens_saved"] for item in removing), ceiling=5750)
        self.follow([item for item in usage["advice"] if item not in savings])

        later = self.json("--usage")["usage"]
        self.assertEqual(later["advice"], [])
        self.assertEqual(later["daily"][:COPIES], usage["daily"][:COPIES], "the past is as it was")

        for item in reversed(usage["advice"]):
            for line in item["undo"]:
                self.shell(line)
        self.assertEqual(values_in(hermes_lab.read_yaml(self.home / "config.yaml")), values_in(settings))
        undone = self.wire(keep_config=True)
        self.assertEqual((undone.prompt, undone.tools), (self.short.prompt, self.short.tools))


class SearchOff(real.BusyCase):
    def test_the_advice_is_to_turn_it_on_and_nothing_is_lost(self):
        self.write_settings({"tools": {"tool_search": {"enabled": "off"}}})
        settings = hermes_lab.read_yaml(self.home / "config.yaml")
        self.json("--yes")
        off = self.wire(keep_config=True)
        answer = self.json("--usage")
        search = answer["advice"][0]
        self.assertEqual((search["kind"], search["removes_ability"]), ("search", False))

        self.shell(*search["commands"])
        on = self.wire(keep_config=True)
        promised = answer["saving"]["after"]["tokens"] - search["tokens_saved"]
        self.assertAlmostEqual(promised, on.tokens_without_users_files, delta=0.03 * promised)
        self.assertLess(on.tokens, 0.55 * off.tokens)
        self.assertLessEqual(set(off.tools), tool_names_in(on))
        self.assertLessEqual(skills_in(off), skills_in(on))

        self.shell(*search["undo"])
        self.assertEqual(values_in(hermes_lab.read_yaml(self.home / "config.yaml")), values_in(settings))


def values_in(settings, path=""):
    """By dotted key, without the marks that Hermes itself adds to config.yaml."""
    if not isinstance(settings, dict):
        return {path: settings}
    values = {}
    for key in settings.keys() - {"_config_version", "onboarding"}:
        values.update(values_in(settings[key], f"{path}.{key}"))
    return values


def tool_names_in(chat):
    """Those that are sent, and those in the catalog."""
    catalog = chat.tools["tool_search"]["description"]
    listed = re.findall(r"(?m)(?:^- |^|(?<=\w, )|(?<=: ))([a-z]+_\w+|memory|patch)(?=: |, |$)", catalog)
    return {*chat.tools, *listed}
