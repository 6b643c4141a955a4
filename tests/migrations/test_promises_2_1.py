"""The two promises of test_promises.py, to those who use release 2.1. See release_2_1/record.py."""

import sys
from datetime import datetime, timezone
from unittest import mock

from support import lean, real, run, slow, tree, write
from support.promises import RELEASE_2_1, OldCase, OldRequests, prose
from support.toy_history import History

from migrations import test_promises as for_1_0
from migrations import test_promises_2_0 as for_2_0


class Interface(for_2_0.Interface):
    release = RELEASE_2_1

    @slow
    def test_its_new_operations_from_python(self):
        lean.apply(self.options)
        History(self.home).chat(self.request().prompt, requests=3)
        used = {"use_count": 3, "last_used_at": datetime.now(timezone.utc).isoformat()}
        write(self.home / "skills/.usage.json", {"songs": used})
        self.assertIsNone(lean.restart(self.options).restarted)
        usage = lean.usage(self.options).usage
        self.assertEqual((type(usage), usage.chats, usage.short_chats, usage.requests), (lean.Usage, 1, 1, 3))
        self.assertEqual([(type(each), each.name) for each in usage.platforms], [(lean.Tally, "cli")])
        self.assertIsInstance(lean.keep_used_skills(self.options), lean.Result)
        self.assertIn("songs", [skill.name for skill in lean.skill_settings(self.options).skills if skill.kept])
        self.assertEqual(lean.say("Cannot read {path}", path="x"), "Cannot read x")


class OldBlocks(for_1_0.BlockTests, OldRequests):
    release = RELEASE_2_1


class OldConfigs(for_1_0.ConfigTests, OldRequests):
    release = RELEASE_2_1


class OwnTies(OldCase):
    release = RELEASE_2_1

    def test_they_send_the_same_words_in_the_same_order(self):
        cases = self.use_own_ties()
        self.cli("--yes")
        tools, then = self.request().tools, self.release.fixture("own-ties-sent.json")
        # One change is meant. Release 2.0 made this drop and 2.1 did not, and the user's tie says to make it.
        then["a_drop_gives_way_beside_untied_text"] = "Search boards. Max 20. Closed boards are left out."
        for name, case in cases.items():
            with self.subTest(name):
                self.assertLess(len(then[name]), len(case["text"]), "no tie of this case was in force")
                self.assertEqual(tools[name]["description"].split(), then[name].split())


class OldState(for_2_0.OldState):
    release = RELEASE_2_1

    def assert_chats_are_judged_from_then(self, long, short):
        """That takes both the time of the apply, and the sentences by which a chat shows its wording."""
        applied_at = self.record["applied_at"]
        for prompt, seconds_later, cause in ((long, -60, ""), (short, 60, ""), (long, 60, "not_sent")):
            History(self.home).chat(prompt, started_at=applied_at + seconds_later)
            with mock.patch("time.time", return_value=applied_at + 3600):  # chats from the future are passed over
                self.assertEqual(self.json("--check")["cause"], cause)

    def test_the_time_and_the_marks_of_its_apply_are_still_used_and_outlast_a_new_save(self):
        short = self.request().prompt
        self.cli("--restore")
        long = self.request().prompt
        self.put_as_if_current(lean.STATE_FILE)
        self.assert_chats_are_judged_from_then(long, short)
        then = self.state_file.read_bytes()
        self.cli("--accept")
        self.assertNotEqual(self.state_file.read_bytes(), then)
        self.assert_chats_are_judged_from_then(long, short)
        self.assertEqual(self.json("--check")["saving"]["percent"], self.record["saving"][-1])

    def test_the_window_remembers_its_profile_and_its_language(self):
        write(self.home / "profiles/job/config.yaml", {})
        self.put("window-in-chinese.json").replace(self.data / lean.WINDOW_FILE)
        options = lean.remembered_options()
        self.assertEqual((options.profile, options.language), ("job", "zh-TW"))


class OldPlugin(for_2_0.OldPlugin):
    release = RELEASE_2_1

    def test_a_purge_removes_the_settings_file_that_it_created_even_after_an_apply(self):
        self.put("state-with-plugin.json").replace(self.data / lean.STATE_FILE)
        self.cli("--yes")
        self.cli("--restore", "--purge")
        self.assertEqual(set(tree(self.home)), self.before - {"config.yaml"})


class CopyOfTheShippedFile(for_2_0.CopyOfTheShippedFile):
    release = RELEASE_2_1


@real.for_each_release(globals(), ["0.22.2"])
class OldShippedFile:
    """A user's copy of release 2.1's wording, under that release's engine and under this one."""

    def assert_sends_the_same_words(self, copy):
        """Returns the chat under this engine."""
        self.configure(copy)
        old = self.scratch / "old"
        for name in ("apply_compact.py", "compact-overrides.records.json", "messages.zh-TW.json"):
            write(old / name, RELEASE_2_1.from_history(name))
        done = run(*real.OFFLINE, sys.executable, old / "apply_compact.py", "--hermes-root", self.home, "--yes")
        self.assertEqual(done.returncode, 0, done.stderr)
        then = self.wire()
        self.json("--yes")
        now = self.wire()
        self.assertEqual(now.prompt.split(), then.prompt.split())
        self.assertEqual(
            {path: text.split() for path, text in prose(now.tools).items()},
            {path: text.split() for path, text in prose(then.tools).items()},
        )
        return now

    def test_an_extract_with_ties_that_cross_paragraphs(self):
        extract = RELEASE_2_1.folder / "configs/shipped-copy-for-real-hermes.json"
        chat = self.assert_sends_the_same_words(extract.read_bytes())
        self.assertIn("Batch steps; for many items, append", chat.tools["browser_exec"]["description"])
        self.assertIn("If a skill fits your task, even partly", chat.prompt)

    def test_the_whole_file(self):
        self.assert_sends_the_same_words(RELEASE_2_1.from_history("compact-overrides.example.json"))
