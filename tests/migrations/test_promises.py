"""Two promises to those who use release 1.0, tested with what it wrote: see release_1_0/record.py.

1. Its command line, its JSON and its Python API keep working. They may gain things.
2. Its blocks, its saved state and its configs keep their meaning.
"""

import codecs
import dataclasses
import json
import re
import shutil
import sys

from support import PROJECT, WINDOWS, edit, lean, real, run, slow, tree, write
from support.promises import (
    LINE_ENDS,
    RELEASE_1_0,
    WINDOWS_ONLY,
    OldCase,
    OldRequests,
    as_json,
    parameters,
    prose,
    shape,
)

ENCODINGS = {
    "utf-8": (b"", codecs.BOM_UTF8),
    "utf-16-le": (b"", codecs.BOM_UTF16_LE),
    "utf-16-be": (b"", codecs.BOM_UTF16_BE),
    "utf-32-le": (codecs.BOM_UTF32_LE,),
}


class InterfaceTests:
    """Promise 1. Each class of this kind serves every release."""

    @slow
    def test_every_flag_gives_the_same_exit_code_and_json_fields(self):
        recorded = self.release.fixture("interface.json")["commands"]
        for command, code, answer in self.command_line_tour():
            with self.subTest(command):
                then = recorded.pop(command)
                self.assertEqual(code, then["exit code"], answer.get("message"))
                self.assertEqual(set(then["json"].split(", ")) - shape(answer), set())
        self.assertEqual(recorded, {})

    @slow
    def test_the_help_names_every_flag(self):
        for script, flags in self.release.fixture("interface.json")["flags"].items():
            shown = run(sys.executable, PROJECT / script, "--help").stdout
            self.assertEqual(set(flags) - set(re.findall(r"-[\w-]+", shown)), set(), script)

    def test_every_call_of_a_public_function_or_class_still_fits(self):
        for name, then in self.release.fixture("interface.json")["signatures"].items():
            with self.subTest(name):
                now = parameters(getattr(lean, name))
                by_position = [each for each in then if each[1] != "KEYWORD_ONLY"]
                self.assertEqual(now[: len(by_position)], by_position)
                self.assertEqual([each for each in then if each not in now], [])
                added = [each for each in now if each not in then and not each[1].startswith("VAR_")]
                self.assertEqual([each for each in added if each[2] is None], [], "a new parameter needs a default")

    def test_results_are_frozen_dataclasses_with_their_fields_in_order(self):
        for name, then in self.release.fixture("interface.json")["fields"].items():
            with self.subTest(name):
                kind = getattr(lean, name)
                self.assertEqual([each.name for each in dataclasses.fields(kind)][: len(then)], then)
                self.assertTrue(kind.__dataclass_params__.frozen)

    def test_load_config_gives_the_same_values(self):
        for stack, then in self.release.fixture("load_config.json").items():
            with self.subTest(stack):
                now = lean.load_config(self.release.configs(stack) if stack in self.release.stacks else [])
                self.assertEqual({key: as_json(now[key]) for key in then}, then)

    @slow
    def test_each_override_has_the_same_kind_and_status(self):
        found = {each["name"]: f"{each['kind']} {each['status']}" for each in self.json("--yes")["overrides"]}
        then = {
            name: was
            for name, was in self.release.fixture("interface.json")["overrides"].items()
            if name not in WINDOWS_ONLY
        }
        self.assertEqual({name: found.get(name) for name in then}, then)


class Interface(InterfaceTests, OldCase):
    @slow
    def test_the_operations_from_python(self):
        steps = []
        self.assertEqual(lean.check(self.options).state, "needs_apply")
        for name in ("verify", "report", "apply", "diff", "accept", "restore"):
            result = getattr(lean, name)(self.options, progress=steps.append)
            self.assertEqual((type(result), result.action, result.root), (lean.Result, name, str(self.root)))
            self.assertTrue(all(isinstance(text, str) for text in (result.message, *result.warnings, *steps)))
        self.assertTrue(steps)
        self.assertEqual(lean.capture(self.options, self.scratch / "c.json").changed, (str(self.scratch / "c.json"),))

    def test_errors_from_python(self):
        with self.assertRaises(lean.LeanError) as caught:
            lean.find_hermes(self.scratch / "nowhere")
        self.assertEqual(caught.exception.code, "not_found")
        self.assertIs(lean.explain(caught.exception), caught.exception)
        self.assertIn("odd", lean.explain(ValueError("odd")).problem)
        error = lean.LeanError("Wrong.", "Mend it.")
        self.assertEqual((error.problem, error.remedy, error.code), ("Wrong.", "Mend it.", "error"))
        self.assertEqual(str(error), "Wrong.\nNext step: Mend it.")

    def test_places_and_the_private_file_from_python(self):
        hermes = lean.find_hermes(self.home)
        self.assertEqual((hermes.root, hermes.home, hermes.profile), (self.root, self.home, self.home))
        self.assertEqual(lean.data_folder(), self.data)
        lean.keep_description(self.options, "songs", True)
        lean.set_gate(self.options, "focus_and_coding")
        files = [self.data / "overrides/compact-overrides.json", self.data / "overrides.d/90-private.json"]
        self.assertEqual(lean.config_files(self.options), files)
        settings = lean.skill_settings(self.options)
        kept = {skill.name: skill.locked_by for skill in settings.skills if skill.kept}
        self.assertEqual(kept, {"bills": files[0].name, "poems": files[0].name, "songs": ""})
        self.assertEqual((settings.gate, settings.gate_locked_by), ("focus_and_coding", ""))


class BlockTests:
    """Promise 2, for the blocks that the release wrote from the stack "every key"."""

    @slow
    def test_the_fixtures_fit_the_toy(self):
        self.assert_sends_as_then("no config")
        self.put_old_blocks()
        self.assert_sends_as_then("every key", by_old_code=True)

    def test_they_are_found_and_restored_to_the_byte(self):
        self.configure("not even JSON")
        for line_ends in LINE_ENDS:
            with self.subTest(line_ends):
                own = self.put_old_blocks(line_ends)
                self.assertEqual(sorted(self.json("--restore", "--check")["changed"]), sorted(own))
                self.cli("--restore")
                self.assertEqual(self.targets(), own)

    @slow
    def test_they_are_replaced_and_leave_no_trace(self):
        self.use("shipped copy")
        for line_ends in LINE_ENDS:
            with self.subTest(line_ends):
                own = self.put_old_blocks(line_ends)
                self.cli("--check", "--exit-code", code=3)
                self.cli("--yes")
                self.assert_sends_as_then("shipped copy")
                over_old_blocks = self.targets()
                self.cli("--restore")
                self.assertEqual(self.targets(), own)
                self.cli("--yes")
                self.assertEqual(self.targets(), over_old_blocks)

    @slow
    def test_the_saving_is_measured_from_hermes_and_not_from_them(self):
        own = self.json("--report")["saving"]
        self.put_old_blocks()
        self.assertEqual(self.json("--report")["saving"], own)

    @slow
    def test_they_are_captured_as_they_were_written(self):
        self.put_old_blocks()
        capture = self.scratch / "capture.json"
        self.cli("--capture", capture)
        now, then = lean.load_config([capture]), lean.load_config(self.release.configs("every key"))
        for key in ("tool_descriptions", "prompt_strings", "compact_rewrites"):
            self.assertEqual({name: now[key].get(name) for name in then[key]}, then[key])
        self.cli("--restore")
        self.cli("--yes", "--config", capture)
        self.assert_sends_as_then("every key")

    def test_a_purge_removes_the_old_backups_and_the_lines_that_hid_them(self):
        write(self.root / ".git/HEAD", "ref: refs/heads/main\n")
        exclude = write(self.root / ".git/info/exclude", "mine\n")
        before, leftovers = tree(self.root), self.release.fixture("interface.json")["leftovers"]
        write(exclude, leftovers["exclude"] + "mine\n")
        for name in leftovers["backups"]:
            write(self.root / name, "old bytes")
        self.put_old_blocks()
        self.cli("--restore", "--purge")
        self.assertEqual(tree(self.root), before)


class OldBlocks(BlockTests, OldRequests):
    pass


class ConfigTests:
    """Promise 2, for configs."""

    @slow
    def test_each_gives_the_request_that_it_gave(self):
        for stack in self.release.stacks:
            with self.subTest(stack):
                self.use(stack)
                self.cli("--yes")
                self.assert_sends_as_then(stack)


class OldConfigs(ConfigTests, OldRequests):
    @slow
    def test_the_text_that_only_windows_gets(self):
        self.cli("--yes")
        reworded = "\nNote: on Windows, two names.\n\nThe shell here is bash."
        self.assertEqual(reworded in self.request().prompt, WINDOWS)

    def test_every_encoding_opens(self):
        base, layer = self.release.configs("layers")
        for encoding, marks in ENCODINGS.items():
            for mark in marks:
                with self.subTest(encoding=encoding, mark=mark):
                    text = layer.read_text("utf-8").replace("\n", "\r\n")
                    saved = write(self.scratch / "saved.json", mark + text.encode(encoding))
                    self.assertEqual(lean.load_config([base, saved]), lean.load_config([base, layer]))


class CopyOfTheShippedFile(OldCase):
    """The one change of meaning: such an entry gives way where its `reviewed` record does not match Hermes."""

    def setUp(self):
        super().setUp()
        self.use("shipped copy")

    @slow
    def test_where_the_records_match_nothing_is_amiss(self):
        self.assertEqual(self.json("--yes", "--strict")["warnings"], [])

    @slow
    def test_a_changed_tool_and_parameter_give_way_and_the_others_stay(self):
        edit(self.root / "tools/registry.py", "numbers its lines for you.", "numbers its lines for you. Lists folders.")
        edit(self.root / "tools/registry.py", "The command line to run.", "The command line to run, in ASCII.")
        own = prose(self.request().tools)
        self.cli("--yes")
        sent = prose(self.request().tools)
        for name in ("read_file", "terminal.command"):
            self.assertEqual(sent.get(name), own[name])
        self.assertEqual(sent["terminal"], "Run a command; the folder persists.")
        self.assertEqual(sent["terminal.timeout"], "Seconds, max 600.")

    @slow
    def test_changed_prompt_text_gives_way_and_the_rest_stays(self):
        edit(self.root / "agent/prompt_builder.py", "about how it went.", "about how it went. Then rest.")
        edit(self.root / "agent/prompt_builder.py", "might help.", "might help. Open two at most.")
        self.cli("--yes")
        prompt = self.request(cwd=self.workspace).prompt
        self.assertIn("Finish every job that you start, and tell the truth about how it went. Then rest.", prompt)
        self.assertIn("and open whichever skill might help. Open two at most.", prompt)
        self.assertNotRegex(prompt, "be truthful|Open one that fits")
        self.assertIn("Read, change, test.", prompt)

    @slow
    def test_an_entry_that_the_user_edited_is_theirs_and_is_sent_as_written(self):
        edit(self.data / "overrides/compact-overrides.json", "Read a file, numbered.", "My own words.")
        write(self.data / "overrides.d/50-mine.json", {"tool_descriptions": {"skill_view": "Mine too."}})
        edit(self.root / "tools/registry.py", "numbers its lines for you.", "numbers its lines for you. Lists folders.")
        edit(self.root / "tools/registry.py", "Opens one skill by its name.", "Opens one skill, or a file of it.")
        self.cli("--yes")
        sent = prose(self.request().tools)
        self.assertEqual((sent["read_file"], sent["skill_view"]), ("My own words.", "Mine too."))


class StateTests:
    """Promise 2, for what the release saved when it applied the stack "every key"."""

    def setUp(self):
        super().setUp()
        self.put_old_blocks()
        self.state_file = self.put("hermes-lean-state.json")
        self.record = self.release.fixture("hermes-lean-state.json")["records"]["<root>"]

    def test_the_saving_is_still_known(self):
        saving = lean.check(self.options).saving
        sizes = [saving.before.chars, saving.before.tokens, saving.after.chars, saving.after.tokens]
        self.assertEqual([*sizes, saving.percent], self.record["saving"])

    @slow
    def test_the_warnings_are_still_shown_while_their_apply_stands(self):
        self.put_as_if_current(lean.STATE_FILE)
        answer = self.json("--check", "--exit-code")
        self.assertTrue(self.record["warnings"])
        self.assertEqual(
            answer["warnings"],
            [each["english"] if isinstance(each, dict) else each for each in self.record["warnings"]],
        )
        self.cli("--check", "--strict", code=1)

    @slow
    def test_drift_is_judged_against_the_texts_that_were_accepted_then(self):
        self.assertEqual(self.json("--diff")["overrides"], [])
        edit(self.root / "tools/registry.py", "The folder stays the same", "The folder is reset")
        edit(self.root / "tools/registry.py", "What the helper is to do.", "What the helper must not do.")
        edit(self.root / "agent/coding_context.py", "run the tests afterwards.", "run no tests.")
        for _ in range(2):  # an apply saves the state anew, and must not settle anything
            changes = {each["name"]: each["changes"] for each in self.json("--diff")["overrides"]}
            self.assertEqual(sorted(changes), ["CODING_AGENT_GUIDANCE", "delegate_task.tasks.goal", "terminal"])
            self.assertEqual(
                changes["terminal"],
                ["- The folder stays the same between calls.", "+ The folder is reset between calls."],
            )
            self.assertTrue(any(each.startswith("terminal: ") for each in self.json("--yes")["warnings"]))
        self.assertEqual(self.request().tools["terminal"]["description"], 'Run "it" in C:\\x {y}\n執行。')
        self.cli("--accept")
        self.assertEqual(self.json("--diff")["overrides"], [])

    @slow
    def test_an_apply_keeps_the_record_of_another_install(self):
        other = self.scratch / "other/hermes-agent"
        shutil.copytree(self.home, other.parent)
        state = json.loads(self.state_file.read_bytes())
        state["records"][str(other)] = self.record
        write(self.state_file, state)
        self.cli("--yes")
        self.assertEqual(lean.check(lean.Options(other)).saving.percent, self.record["saving"][-1])
        self.assertEqual(list(self.data.glob("*.bak")), [], "the old state was taken for a damaged one")

    def test_the_window_remembers_its_folder_and_its_added_files(self):
        self.put("hermes-lean-window.json")
        options = lean.remembered_options()
        self.assertEqual((options.hermes_root, options.add_configs), (self.home, (self.scratch / "layer.json",)))


class OldState(StateTests, OldCase):
    pass


@real.for_each_release(globals(), ["0.22.2", "0.23.5"])
class OldShippedFile:
    """Release 1.0's whole shipped file as the user's base config, under that release's engine and under this one."""

    def test_entries_give_way_exactly_where_hermes_has_changed(self):
        self.configure(RELEASE_1_0.from_history("compact-overrides.example.json"))
        old_engine = write(self.scratch / "old/apply_compact.py", RELEASE_1_0.from_history("apply_compact.py"))
        own = self.wire()
        done = run(*real.OFFLINE, sys.executable, old_engine, "--hermes-root", self.home, "--yes", "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        changed = {each["name"] for each in json.loads(done.stdout)["overrides"] if each["changes"]}
        then = self.wire()
        self.json("--yes")
        now = self.wire()

        if self.release == "0.22.2":
            self.assertEqual(changed, set())
            self.assertEqual(now.tools, then.tools)
        else:
            changed.remove("patch")  # the recording has the form that 0.22.2 sends to other models
            changed.add("tool_search")  # release 1.0 missed that, as it compared another copy of the text
            self.assertIn("execute_code", changed)
            self.assertNotIn("read_file(", then.tools["execute_code"]["description"])
            self.assertIn("read_file(", now.tools["execute_code"]["description"])
        expected = {**prose(then.tools), **{path: text for path, text in prose(own.tools).items() if path in changed}}
        self.assertEqual(prose(now.tools), expected)

        def skills(chat):
            index = re.split(r"</?available_skills>", chat.prompt)[1]
            return re.findall(r"(?m)^ *- ([\w-]+)", index)

        self.assertEqual(sorted(skills(now)), sorted(skills(own)))
