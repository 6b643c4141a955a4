"""The shipped wording on text that it was not read against: that text is sent, and keeps its place."""

import json
import os
import random
import re
import sys

from support import PROJECT, SHIPPED, edit, lean, placement, real, run
from support.facts import prose
from support.ties import RULE

TRIALS = 1500 * int(os.environ.get("HERMES_LEAN_TEST_ROUNDS", "1"))


@real.for_each_release(globals(), ("0.19.0", "0.22.2", "0.23.5"))
class EditsAtRandom:
    def test_nothing_is_hidden_and_all_keeps_its_place(self):
        originals = {(each["kind"], each["name"]): each["hermes_text"] for each in self.json("--report")["overrides"]}
        judges = [
            placement.Judge(lean._shorten, entry.wording["ties"], originals[entry.kind, entry.name])
            for entry in lean._config_of([SHIPPED], {}).entries
            if originals.get((entry.kind, entry.name))
        ]
        self.assertGreater(len(judges), 200)
        still_short = 0
        for trial in placement.trials(judges, random.Random(19), TRIALS):
            self.assertFalse(trial.faults, trial)
            still_short += trial.is_shortened
        self.assertGreater(still_short, TRIALS / 2)  # sending everything in full would keep every place too


class EditedHermes(real.RealCase):
    """What an update changes after an apply."""

    def change(self, name, old, new):
        path = self.root / name
        edit(path, old, new)
        self.addCleanup(edit, path, new, old)

    def test_changed_text_arrives_with_no_further_apply(self):
        self.json("--yes")
        before = self.wire()
        self.assertIn("don't shorten it with head/tail", prose(before, "terminal"))
        self.assertIn("max 8", prose(before, "delegate_task"))

        terminal = (self.root / "tools/terminal_tool.py").read_text("utf-8")
        rule = re.search(r" Output is auto-truncated.*\n\nForeground \(default\) returns", terminal)[0]
        self.change("tools/terminal_tool.py", rule, "\n\nForeground (default) returns")
        self.change("tools/terminal_tool.py", "commands with cd.\n", "commands with cd. Never reboot the host.\n")
        self.change("tools/delegate_tool.py", "must SEE (max 8)", "must SEE (max 3)")
        self.change("agent/prompt_builder.py", "# Finishing the job\\n", "# Finishing the job\\nSign your work. ")
        after = self.wire()
        self.assertIn("Never reboot the host.", prose(after, "terminal"))
        self.assertIn("Sign your work.", after.prompt)
        self.assertIn("Paths or URLs, max 3.", prose(after, "delegate_task"))
        self.assertNotRegex(prose(after, "terminal"), "head/tail|Long output")
        self.assertIn("cwd and exports persist:", prose(after, "terminal"))  # other paragraphs are still short
        self.assertIn("Batch independent calls in one turn.", after.prompt)

    def test_a_new_last_bullet_stays_in_its_section(self):
        self.json("--yes")
        self.change("agent/prompt_builder.py", '    "</verification>', '    "- Tone: is it polite?\\n</verification>')
        prompt = self.wire().prompt
        section = prompt.partition("\n<verification>\n")[2].partition("\n</verification>\n")[0].split("\n")
        self.assertEqual((section[0], section[-1]), ("Before finalizing your response:", "- Tone: is it polite?"))
        self.assertRegex(section[-2], "^- Completion:")
        self.assertIn(
            "Never guess missing facts: look them up; ask only if tools can't.", prompt
        )  # other sections are still short

    def test_a_bullet_that_moves_out_of_do_not_use_is_not_sent_as_not_for(self):
        self.json("--yes")
        self.assertIn("Not for single calls, mechanical steps", prose(self.wire(), "delegate_task"))
        heading = '    "DO NOT USE FOR (use these instead):\\n"\n'
        bullet = '    "- Mechanical multi-step work with no reasoning needed -> execute_code\\n"\n'
        self.change("tools/delegate_tool.py", heading + bullet, bullet + heading)
        sent = prose(self.wire(), "delegate_task")
        self.assertRegex(sent, r"\nUSE FOR: .*\n- Mechanical multi-step.*\nDO NOT USE FOR.*\n- A single tool call")
        self.assertNotIn("Not for", sent)

    def test_a_lead_in_that_comes_back_has_its_own_items_and_no_statement(self):
        self.json("--yes")
        self.change("tools/delegate_tool.py", '    "RULES:\\n"', '    "Children cost money.\\n\\nRULES:\\n"')
        sent = prose(self.wire(), "delegate_task")
        self.assertRegex(
            sent, r"\nDO NOT USE FOR \(use these instead\):\n(- .*\n){4}\nChildren cost money.\n\nRULES:\n- "
        )
        self.assertNotIn("Not for", sent)
        self.assertIn("Run isolated subagents", sent)  # the opening paragraph is still short

    def workers_sections(self):
        """The prompt of a kanban worker: the text under each heading."""
        parts = re.split(r"(#+ .*)\n", self.wire(env="HERMES_KANBAN_TASK=t_1").prompt)
        return dict(zip(parts[1::2], parts[2::2]))

    def test_a_heading_that_comes_back_has_its_own_rules_and_no_others(self):
        self.json("--yes")
        self.assertNotIn("## Orchestrator mode", self.workers_sections())
        self.change("agent/prompt_builder.py", "routing, not implementation.", "routing, not coding.")
        sections = self.workers_sections()
        orchestrator = sections["## Orchestrator mode"].strip().split("\n\n")
        self.assertEqual(len(orchestrator), 2, orchestrator)
        self.assertRegex(orchestrator[0], r"\AIf your task is itself a decomposition.*routing, not coding\.\Z")
        self.assertRegex(orchestrator[1], r"\A\*\*Decision ownership.*cannot see sibling context\.\Z")
        self.assertIn("**Deliverables.**", sections["## Reference details that change outcomes"])
        self.assertRegex(sections["## Do NOT"], r"\A\n(- Do not .*\n){5}\n\Z")

    def test_a_rule_that_moves_to_the_opening_paragraph_is_no_longer_conditional(self):
        self.json("--yes")
        opening, conditional = (
            "# Kanban task execution protocol",
            "If your task is to decompose a goal, don't do the work",
        )
        self.assertIn(conditional, self.workers_sections()[opening])
        rule = "Do NOT execute the work yourself; your job is routing, not implementation."
        in_source = rule.replace("work ", 'work "\n    "')
        self.change("agent/prompt_builder.py", f"of the decomposition. {in_source}", "of the decomposition.")
        self.change("agent/prompt_builder.py", "kanban.db`. Your task id", f"kanban.db`. {rule} Your task id")
        sections = self.workers_sections()
        self.assertIn(f"kanban.db`. {rule} Your task id", sections[opening])
        self.assertNotIn(conditional, "".join(sections.values()))

    def test_the_users_edits_are_sent_as_typed_and_hide_no_later_change(self):
        options = lean.Options(self.home)
        rows = {each["name"]: each for each in self.json("--report")["overrides"]}
        typed = {
            "terminal": rows["terminal"]["text"].replace("a shell command", "one command") + f" {RULE}",
            "execute_code": rows["execute_code"]["text"].replace("5-minute timeout", "5-minute limit"),
            "write_file": "寫入整個檔案。",
        }
        for name, text in typed.items():
            self.assertNotEqual(text, rows[name]["text"])
            lean.save_wording(options, lean.Override(name, "tool", "live", hermes_text=rows[name]["hermes_text"]), text)
        self.json("--yes", "--strict")
        before = self.wire()
        self.assertEqual({name: before.tools[name]["description"] for name in typed}, typed)

        self.change("tools/terminal_tool.py", "commands with cd.\n", "commands with cd. Never reboot the host.\n")
        self.change(
            "tools/file_tools.py",
            "existing content. Use this instead",
            "existing content. Never write to a device. Use this instead",
        )
        after = self.wire().tools
        self.assertRegex(after["terminal"]["description"], rf"(?s)\ARun one command\..*Never reboot the host\..*{RULE}")
        self.assertEqual(after["write_file"]["description"], "寫入整個檔案。\nNever write to a device.")


class UnreadRelease(real.RealCase):
    release = "0.23.5"

    def new_sentences(self, own):
        """The sentences of a request that only this release's records know."""
        rows = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())["records"]
        texts = {"prompt HERMES_AGENT_HELP_GUIDANCE": own.prompt}  # the stand-in's only new prompt text
        for name, function in own.tools.items():
            texts[f"tool {name}"] = function["description"]
            for path, _ in lean._parameters(function["parameters"]):
                texts[f"parameter {name}.{path}"] = "\n".join(lean._descriptions(function, path))
        for name, text in texts.items():
            for sentence in lean._split_sentences(text):
                releases = {
                    release
                    for quote, _, fingerprint, its_releases in rows.get(name, [])
                    if (found := lean._find_quote(quote, sentence.text))
                    and lean._in_place(found.fingerprint, sentence) == fingerprint
                    for release in its_releases.split()
                }
                if releases == {self.release}:
                    yield sentence.text

    def test_before_it_was_read_it_shrank_and_lost_no_new_sentence(self):
        command = [
            *real.OFFLINE,
            sys.executable,
            real.copy_with_records_up_to("0.22.2", self.scratch / "unread"),
            "--hermes-root",
            self.home,
        ]
        own = self.wire()
        applied = json.loads(run(*command, "--json", "--yes").stdout)
        ours = self.wire()
        self.assertLessEqual(ours.tokens, own.tokens * 0.66)
        self.assertEqual(applied["warnings"], [])
        self.assertRegex("\n".join(applied["notes"]), r"\A\d+ sentences are newer than this wording[^\n]*\Z")

        new, listed = list(self.new_sentences(own)), run(*command, "--diff").stdout
        sent = "\n".join(prose(ours, where) for where in ("prompt", *ours.tools))
        self.assertGreater(len(new), 50)
        self.assertEqual([sentence for sentence in new if sentence not in sent], [])
        self.assertEqual([sentence for sentence in new if sentence not in listed], [])
        strict = run(*command, "--check", "--verify", "--strict")
        self.assertEqual(strict.returncode, 1)
        self.assertIn("newer than this wording", strict.stderr)
