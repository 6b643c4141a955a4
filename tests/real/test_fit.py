"""--fit on the wire: how long the request is, and that whatever it defers or unlists still works."""

import json
import shutil
import sys

from lab import gateway as lab_gateway
from lab import model as lab_model
from support import TESTS, lean, real, write
from support.real_history import BUILT_IN, SKILLS, History, skills_in, tool_names_in

TIME = "mcp__time__get_current_time"
UNLISTED, NAMED = "polymarket", "blogwatcher"  # the model loads the first, and a job or a card names the second
FIT = {"defer_tools": ["patch", "delegate_task"], "unlisted_skills": [UNLISTED, NAMED]}
NEWS = "The skills available in this conversation changed"


def through_bridge(tool, **arguments):
    return "tool_call", {"calls": [{"name": tool, "arguments": arguments}]}


def promised_by(answer, size):
    return size - sum(item["tokens_saved"] for item in answer["advice"])


def settings_of(home):
    names = ("config.yaml", ".env", "SOUL.md")
    return {path: path.read_bytes() for name in names for path in [home / name, *home.glob(f"profiles/*/{name}")]}


class Busy(History, real.BusyCase):
    """Its history begins on 0.19.0, with a chat that calls a tool by the name that it had then."""

    calls = (through_bridge(TIME, timezone="UTC"),)

    def earlier_chats(self):
        old = self.scratch / "old"
        old.mkdir()
        (old / "hermes-agent").symlink_to(real.need_release("0.19.0") / "hermes-agent")
        call = '--call=cronjob={"action": "list"}'
        chat = real.Chat(**json.loads(real.lab("wire", old, "--json", f"--user={self.user}", "--type=hi", call)))
        for path in old.glob("state.db*"):
            shutil.copy(path, self.home)
        return {"on 0.19.0": chat}

    def test_the_counts_are_exact_and_a_fit_keeps_its_promise_and_every_ability(self):
        answer = self.checked_usage()
        self.assertEqual(answer["usage"]["unused_servers"], ["fs", "git", "playwright"])
        self.assertEqual({TIME, "cronjob_manage"} & set(answer["usage"]["unused_tools"]), set())
        self.assertLessEqual(len(self.cli("--usage").splitlines()), 25, "one screen")

        before = settings_of(self.home)
        promised = promised_by(self.json("--fit", "--yes"), answer["saving"]["after"]["tokens"])
        pointer = self.wire(keep_config=True).prompt.partition("in these categories: ")[2].partition(". ")[0]
        self.calls += tuple(("skills_list", {"category": name}) for name in pointer.split(", "))
        chat = self.work(self.wire)
        self.assertLessEqual(chat.tokens, 5900)
        self.assertAlmostEqual(promised, chat.tokens_without_users_files, delta=0.03 * promised)
        self.assertLessEqual(BUILT_IN, set(chat.tools))
        self.assertLessEqual(tool_names_in(self.short), tool_names_in(chat))
        self.assertLessEqual(set(SKILLS), skills_in(chat))
        self.assertIn("day_of_week", chat.replies[-len(self.calls)])
        found = {skill["name"] for reply in chat.replies[1 - len(self.calls) :] for skill in skills_of(reply)}
        self.assertEqual(skills_in(self.long) - skills_in(chat) - found, set(), "the index's line leads to each")

        self.json("--restore", "--purge")
        self.assertEqual((settings_of(self.home), self.targets()), (before, self.original))


def skills_of(reply):
    return json.JSONDecoder().raw_decode(reply)[0]["skills"]


class WithNoHistory:
    def test_it_defers_a_few_tools_and_lists_every_skill(self):
        self.write_settings()
        size = self.json("--yes")["saving"]["after"]["tokens"]
        before = self.wire()
        answer = self.json("--fit", "--yes", "--strict")
        deferred = answer["advice"][0]["names"]
        after = self.wire(calls=[("tool_describe", {"names": deferred})])
        self.assertEqual(before.tools.keys() - after.tools.keys(), set(deferred))
        self.assertEqual(json.loads(after.replies[0])["tools"].keys(), set(deferred))
        self.assertEqual(tool_names_in(after), tool_names_in(before))
        self.assertLessEqual(skills_in(before), skills_in(after))
        self.assertAlmostEqual(promised_by(answer, size), after.tokens, delta=0.03 * after.tokens)
        self.assertLessEqual(after.tokens, 4600 if self.release == "0.23.5" else 4500)


real.for_each_release(globals(), ["0.21.5", "0.22.2", "0.23.5"])(WithNoHistory)


class Running:
    """Each kind of run edits a file with a deferred tool, and loads a skill that is not in its index."""

    def setUp(self):
        super().setUp()
        self.write_settings()
        self.note = write(self.user / "note.txt", "Blank.")
        self.change = {"path": str(self.note), "old_string": "Blank", "new_string": "Written"}
        self.calls = [through_bridge("patch", **self.change), ("skill_view", {"name": UNLISTED})]

    def fit(self):
        write(self.data / lean.FIT_FILE, FIT)
        self.json(*self.mode, "--yes", "--strict")

    def assert_it_worked(self, request):
        """`request` is the run's last."""
        self.assertNotIn("patch", request.tools)
        self.assertEqual(skills_in(request) & {UNLISTED, NAMED, "arxiv"}, {"arxiv"})
        self.assertEqual(self.note.read_text("utf-8"), "Written.")
        replies = [message["content"] for message in request.body["messages"] if message["role"] == "tool"]
        self.assertEqual(json.loads(replies[1])["name"], UNLISTED)
        write(self.note, "Blank.")

    def run_of(self, script, *arguments, last_calls=()):
        calls = [f"{tool}={json.dumps(given)}" for tool, given in [*self.calls, *last_calls]]
        command = [*lab_gateway.APART, sys.executable, TESTS / "lab" / script, self.home, self.user]
        run = real.Chat(**json.loads(self.offline(*command, *arguments, *calls)))
        last_line = (self.home / "skills/research" / NAMED / "SKILL.md").read_text("utf-8").strip().splitlines()[-1]
        self.assertIn(last_line, run.prompt + lab_model.first_user_message(run.requests[0].body))
        return run.requests[-1]

    def test_a_cron_job_a_kanban_worker_and_a_subagent(self):
        self.shell(f"hermes cron create 'every 24h' 'Take a note.' --name lab --skill {NAMED}")
        self.shell(f"hermes kanban create 'Take a note.' --assignee default --skill {NAMED}")
        self.fit()
        with self.subTest("cron job"):
            self.assert_it_worked(self.run_of("job.py", "lab"))
        with self.subTest("kanban worker"):
            self.assert_it_worked(self.run_of("worker.py", last_calls=[("kanban_complete", {"summary": "Noted."})]))
            self.assertEqual([card["status"] for card in json.loads(self.shell("hermes kanban list --json"))], ["done"])
        with self.subTest("subagent"):
            calls = [(lab_model.IN_SUBAGENT + tool, arguments) for tool, arguments in self.calls]
            delegation = through_bridge("delegate_task", tasks=[{"goal": "Take a note of what you can load."}])
            chat = self.wire(keep_config=True, calls=[delegation, *calls], subagents=1)
            request = [each for each in chat.requests if each.prompt == chat.subagents[0].prompt][-1]
            self.assert_it_worked(request)
            self.assertNotIn("delegate_task", tool_names_in(request), "Hermes keeps it from subagents")


class RunningWithBlocks(Running, real.RealCase):
    mode = ()

    def test_a_deferred_tool_works_when_it_is_called_directly_or_from_a_script(self):
        """Left to itself, Hermes says that there is no such tool, or runs one whose name is like it."""
        self.fit()
        script = f"from hermes_tools import patch\npatch('{self.note}', 'Written', 'Written twice')"
        self.wire(calls=[("patch", self.change), ("execute_code", {"code": script})], flags=["--yolo"])
        self.assertEqual(self.note.read_text("utf-8"), "Written twice.")

    def test_only_a_skill_that_is_installed_later_is_news_in_mid_chat(self):
        self.wire(typed=["hi"])
        self.fit()
        begun_before = self.wire(resume=True, typed=["again"]).requests[-1]
        self.assertIn(UNLISTED, skills_in(begun_before))
        self.assertNotIn(NEWS, json.dumps(begun_before.body))

        self.wire(typed=["hi"])
        write(self.home / "skills/research/later/SKILL.md", "---\nname: later\ndescription: Is new.\n---\n")
        begun_after = self.wire(resume=True, typed=["again", "more"]).requests[-1]
        (news,) = [each["content"] for each in begun_after.body["messages"] if NEWS in str(each["content"])]
        self.assertRegex(news, r"Now available[^\n]*\n +- later\b[^\n]*\]")
        self.assertNotIn("No longer", news)


class RunningInAutomaticMode(Running, real.RealCase):
    mode = ("--auto", "on")
