"""What automatic mode tells of a Hermes that has changed under it: in a check, and in /lean."""

import json
import re
import shutil

from support import BASIC, edit, lean, slow, write
from support.auto import AutoCase
from support.ties import TERMINAL

START = """
import os, run_agent, hermes_cli.plugins
def chat(**settings):
    run_agent.AIAgent(**settings)._build_system_prompt()
def ask(session=''):
    os.environ['HERMES_SESSION_ID'] = session
    print(hermes_cli.plugins.commands['lean'](''), end='|')
"""
FINISH = "how it went."


class ReportCase(AutoCase):
    def answers(self, steps="chat(); ask()"):
        return self.in_hermes("-c", START + steps).split("|")[:-1]

    def saved_in(self, answer):
        return int(re.search(r"is on, and saves about (\d+) tokens", answer)[1])

    def change(self, file, old, new):
        edit(self.root / file, old, new)


class Unconfirmed(ReportCase):
    def test_it_is_on_and_then_has_the_figure_of_the_chat_that_confirms_it(self):
        self.given_on()
        then = self.json("--check")["saving"]
        added = " More words here." * 100
        self.change("tools/registry.py", "its lines for you.", "its lines for you." + added)
        answer = self.json("--check", "--exit-code", code=3)
        self.assertTrue(answer["unconfirmed"])
        self.assertRegex(self.cli("--check").out, r"\AAutomatic mode is on, not yet confirmed")
        self.request()
        answer = self.json("--check", "--exit-code")
        self.assertFalse(answer["unconfirmed"])
        verified = self.json("--yes")["saving"]
        for side in ("before", "after"):
            self.assertEqual(answer["saving"][side], verified[side])
            self.assertEqual(answer["saving"][side]["chars"], then[side]["chars"] + len(added))

    def test_another_installs_report_confirms_nothing(self):
        self.given_on()
        self.update_hermes()
        root, self.root = self.root, shutil.copytree(self.root, self.scratch / "other")
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it. Never run sudo.")
        self.assertTrue(self.json("--check")["unconfirmed"])
        self.root = root
        self.request()
        self.cli("--check", "--exit-code")

    def test_a_damaged_report_confirms_nothing(self):
        self.given_on()
        self.update_hermes()
        self.request()
        report = json.loads((self.plugin / lean.REPORT_FILE).read_text())
        for content in ("", "[]", {**report, "started": "now"}, {**report, "measured": {}}, {**report, "measured": 1}):
            with self.subTest(content):
                write(self.plugin / lean.REPORT_FILE, content)
                self.assertTrue(self.json("--check")["unconfirmed"])


class HiddenRules(ReportCase):
    def assert_warned_of(self, *names):
        [answer] = self.answers()
        warnings = self.json("--check")["warnings"]
        self.assertCountEqual([each.partition(":")[0] for each in warnings], names)
        self.cli("--check", "--strict", code=1 if names else 0)
        self.assertEqual(len(answer.splitlines()) > 2, bool(names), answer)
        for name in names:
            self.assertIn(name, answer)

    def test_plain_text_over_a_sentence_that_hermes_has_added(self):
        self.given_on()
        self.update_hermes()
        self.change("agent/prompt_builder.py", FINISH, f"{FINISH} Sign your work.")
        self.assert_warned_of("terminal", "TASK_COMPLETION_GUIDANCE")

    def test_an_entry_whose_name_has_gone(self):
        self.given_on()
        self.change("tools/registry.py", '"terminal"', '"shell"')
        for file in ("agent/prompt_builder.py", "agent/system_prompt.py"):
            self.change(file, "TASK_COMPLETION_GUIDANCE", "FINISHING_GUIDANCE")
        self.assert_warned_of("terminal", "TASK_COMPLETION_GUIDANCE")

    def test_a_change_elsewhere_or_a_tool_that_is_only_switched_off_is_no_warning(self):
        self.given_on()
        self.change("tools/registry.py", "Opens one", "Opens a")
        self.settings(plugins={"enabled": ["hermes-lean"]}, agent={"disabled_toolsets": ["terminal"]})
        self.assert_warned_of()

    def test_every_kind_of_entry(self):
        self.configure(
            {
                "tool_descriptions": {"delegate_task": {"text": ["Delegate."]}, "todo_list": "List."},
                "parameter_descriptions": {"terminal": {"command": "", "timeout": "Wait."}},
                "prompt_strings": {"MEMORY_GUIDANCE": "Note.", "PLATFORM_HINTS__desktop": "Pictures."},
                "compact_rewrites": {"skills_preamble": "Skills:", "profile_line": "Default."},
                "compact_tool_search_schemas": True,
            }
        )
        self.turn("on")
        self.change("model_tools.py", "they claim.", "they claim. Never nest them.")
        self.change("tools/registry.py", "line to run.", "line to run. No pipes.")
        self.change("tools/registry.py", "the chat does.", "the chat does. Ten at most.")
        self.change("tools/registry.py", "timeout={", "limit={")
        self.change("agent/prompt_builder.py", "matter later.", "matter later. No secrets.")
        self.change("agent/prompt_builder.py", "show pictures.", "show pictures. Not films.")
        self.change("agent/prompt_builder.py", "might help.", "might help. Open two at most.")
        self.change("agent/system_prompt.py", "Leave them be.", "Leave them be. Ask first.")
        tools = ("delegate_task", "todo_list", "terminal.command", "terminal.timeout")
        self.assert_warned_of(*tools, "MEMORY_GUIDANCE", "skills_preamble", "profile_line")
        self.assertIn("\nPictures. Not films.\n", self.request(platform="desktop").prompt)

    @slow
    def test_a_setting_that_changes_a_copied_number_is_no_new_rule(self):
        self.configure({"tool_descriptions": {"delegate_task": {"text": [{"copy": r"up to \d+"}]}}})
        self.turn("on")
        self.change("tools/registry.py", "Opens one", "Opens a")
        self.settings(plugins={"enabled": ["hermes-lean"]}, delegation={"max_concurrent_children": 15})
        self.assert_warned_of()

    def test_the_warning_stands_through_an_apply_until_it_is_accepted(self):
        self.given_on()
        self.update_hermes()
        self.cli("--yes")
        self.assert_warned_of("terminal")
        self.cli("--accept", "terminal")
        self.assert_warned_of()

    @slow
    def test_accepting_settles_it_without_an_apply_too(self):
        self.given_on()
        self.update_hermes()
        self.assert_warned_of("terminal")
        self.cli("--accept", "terminal")
        self.assert_warned_of()


class Lean(ReportCase):
    def test_it_speaks_of_the_chat_that_asks_or_says_that_it_cannot(self):
        self.given_on()
        steps = "chat(session_id='a'); chat(session_id='b', disabled_toolsets=['terminal']);"
        steps += "chat(session_id='c', platform='subagent'); ask('a'); ask('b'); ask('resumed'); ask()"
        first, second, *unknown = self.answers(steps)
        self.assertGreater(self.saved_in(first), self.saved_in(second) + 10)
        for answer in unknown:
            self.assertIn("cannot tell", answer)
            self.assertNotIn("is on", answer)

    @slow
    def test_its_figure_leaves_out_text_that_this_chat_is_not_sent(self):
        names = ("GOOGLE_MODEL_OPERATIONAL_GUIDANCE", "CODING_AGENT_GUIDANCE", "PLATFORM_HINTS__desktop")
        self.configure({**BASIC, "prompt_strings": dict(zip(names, ("Paths.", "Test.", "Pictures.")))})
        saving = self.turn("on")["saving"]
        [answer] = self.answers()
        self.assertAlmostEqual(self.saved_in(answer), saving["before"]["tokens"] - saving["after"]["tokens"], delta=3)

    @slow
    def test_also_where_its_short_wording_happens_to_be_in_the_prompt(self):
        names = ("GOOGLE_MODEL_OPERATIONAL_GUIDANCE", "CODING_AGENT_GUIDANCE", "TASK_COMPLETION_GUIDANCE")
        self.configure({"prompt_strings": dict.fromkeys(names, "Finish.")})
        saving = self.turn("on")["saving"]
        [answer] = self.answers()
        self.assertAlmostEqual(self.saved_in(answer), saving["before"]["tokens"] - saving["after"]["tokens"], delta=3)

    @slow
    def test_it_counts_text_that_is_dropped_whole(self):
        self.configure({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": ""}})
        saving = self.turn("on")["saving"]
        [answer] = self.answers()
        self.assertAlmostEqual(self.saved_in(answer), saving["before"]["tokens"] - saving["after"]["tokens"], delta=3)

    def test_it_does_not_say_on_where_nothing_was_patched(self):
        self.given_on()
        (self.root / "agent").rename(self.root / "core")
        (self.root / "model_tools.py").rename(self.root / "tool_list.py")
        for path in self.root.rglob("*.py"):
            write(
                path, re.sub(r"from agent\b", "from core", path.read_text("utf-8")).replace("model_tools", "tool_list")
            )
        self.assertFalse(self.is_short())
        self.assertNotIn("is on", self.answers()[0])

    @slow
    def test_it_lists_the_sentences_that_are_sent_in_full(self):
        self.configure({"tool_descriptions": {"terminal": TERMINAL}})
        saving = self.turn("on")["saving"]
        self.update_hermes()
        before, after = self.answers("ask(); chat(); ask()")
        self.assertRegex(before, rf"last verified.* {saving['before']['tokens'] - saving['after']['tokens']} tokens")
        self.assertRegex(after, r"(?s)is on, and saves about \d\d tokens.*sent in full: 1.*- Never run sudo\.")
        self.assertIn("1 sentence is newer", self.refused("--check", "--strict"))

    @slow
    def test_it_answers_in_the_language_of_the_system_whatever_one_run_was_given(self):
        self.environ(LANGUAGE="zh_TW")
        self.cli("--auto", "on", "--yes", "--lang", "en")
        self.assertRegex(self.answers()[0], "[\u4e00-\u9fff]")
        self.environ(LANGUAGE="en")
        self.cli("--yes", "--lang", "en")
        self.assertRegex(self.answers()[0], "[\u4e00-\u9fff]")
        self.cli("--check", "--exit-code")


class Purging(AutoCase):
    def test_the_dry_run_lists_what_the_real_one_changes(self):
        self.given_on()
        planned = self.json("--restore", "--purge", "--check")["changed"]
        self.assertIn(str(self.config), planned)
        self.assertCountEqual(planned, self.json("--restore", "--purge")["changed"])
