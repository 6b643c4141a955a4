"""What each earlier release saved when it applied the stack "every key"."""

import json
import shutil
from unittest import mock

from support import edit, lean, slow, write
from support.releases import STATE, WINDOW, OldCase, for_each_release
from support.toy_history import History


class StateCase(OldCase):
    def setUp(self):
        super().setUp()
        self.put_old_blocks()
        self.state_file = self.put(STATE, STATE)
        self.record = self.release.fixture(STATE)["records"]["<root>"]

    def assert_saving_as_then(self, saving):
        sizes = [saving.before.chars, saving.before.tokens, saving.after.chars, saving.after.tokens]
        self.assertEqual(sizes, self.record["saving"][:4])

    def assert_not_taken_for_damaged(self):
        self.assertEqual(list(self.data.glob("*.bak")), [])


@for_each_release(globals(), StateCase)
class State:
    def test_the_saving_is_still_known(self):
        self.assert_saving_as_then(lean.check(self.options).saving)

    def test_the_window_remembers_what_was_chosen_in_it(self):
        write(self.home / "profiles/job/config.yaml", {})
        self.put(WINDOW, WINDOW)
        options = lean.remembered_options()
        self.assertEqual((options.hermes_root, options.add_configs), (self.home, (self.scratch / "layer.json",)))
        if self.release.name >= "2.1":
            self.assertEqual((options.profile, options.language), ("job", "zh-TW"))

    @slow
    def test_an_apply_keeps_the_record_of_another_install(self):
        other = self.scratch / "other/hermes-agent"
        shutil.copytree(self.home, other.parent)
        state = json.loads(self.state_file.read_bytes())
        state["records"][str(other)] = state["records"][str(self.root)]
        write(self.state_file, state)
        self.cli("--yes")
        self.assert_saving_as_then(lean.check(lean.Options(other)).saving)
        self.assert_not_taken_for_damaged()


@for_each_release(globals(), StateCase, slow_before="2.2")
class AcceptedTexts:
    def changed(self):
        return sorted(each["name"] for each in self.json("--diff")["overrides"])

    def test_changes_are_judged_against_them_through_an_apply_until_they_are_accepted(self):
        self.assertEqual(self.changed(), [])
        edit(self.root / "tools/registry.py", "The folder stays the same", "The folder is reset")
        edit(self.root / "tools/registry.py", "What the helper is to do.", "What the helper must not do.")
        edit(self.root / "agent/coding_context.py", "run the tests afterwards.", "run no tests.")
        self.assertTrue(any(each.startswith("terminal: ") for each in self.json("--yes")["warnings"]))
        self.assertEqual(self.changed(), ["CODING_AGENT_GUIDANCE", "delegate_task.tasks.goal", "terminal"])
        self.assertIn('Run "it" in C:\\x {y}\n執行。', self.request().tools["terminal"]["description"])
        self.cli("--accept")
        self.assertEqual(self.changed(), [])


@for_each_release(globals(), StateCase, since="2.0")
class SavedWarnings:
    @slow
    def test_state_with_one_of_every_kind_opens_in_both_languages(self):
        self.put("state-with-warnings.json", STATE)
        self.record = self.release.fixture("state-with-warnings.json")["records"]["<root>"]
        self.assertGreater(len(self.record["warnings"]), 15)
        self.assert_saving_as_then(lean.check(self.options).saving)
        self.cli("--check", "--verbose", "--lang", "zh-TW")
        self.cli("--yes")
        self.assert_not_taken_for_damaged()


@for_each_release(globals(), StateCase, since="2.2")
class PastApplies:
    @slow
    def test_a_chat_from_before_the_upgrade_counts_with_the_saving_of_its_own_day(self):
        [(applied_at, saved, _)] = self.record["savings"]["default"]
        History(self.home).chat(self.request().prompt, requests=3, started_at=applied_at + 60)
        self.use_only({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": "Finish."}})
        with mock.patch("time.time", return_value=applied_at + 3600):
            self.cli("--yes")
            usage = self.json("--usage")["usage"]
        self.assertEqual((usage["short_chats"], usage["tokens_saved"]), (1, 3 * saved["cli"]))
