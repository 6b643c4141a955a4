"""Two promises to those who use release 1.0 (commit 14a1082), tested with what it wrote: see release_1_0/record.py.

1. Its command line, its JSON and its Python API keep working. They may gain things.
2. Its blocks, its saved state and its configs keep their meaning.
"""

import codecs
import dataclasses
import inspect
import io
import json
import os
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import real
from support import PROJECT, WINDOWS, ToyCase, edit, lean, run, tree, write

COMMIT = "14a1082"
FIXTURES = Path(__file__).resolve().with_name("release_1_0")
SKILLS = {
    "creative/poems": "Writes verse.",
    "creative/songs": "Writes tunes.",
    "notes/notes": "Takes notes.",
    "work/bills": "Pays: on time.",
    "work/hermes-agent": "About the toy.",
}
STACKS = {  # configs, in merge order
    "every key": ["every-key.json"],
    "layers": ["every-key.json", "layer.jsonc"],
    "shipped copy": ["shipped-copy.json"],
    "capture of the toy": ["capture-own.json"],
    "capture of blocks": ["capture-applied.json"],
}
WINDOWS_ONLY = ("host_note", "_WINDOWS_BASH_SHELL_HINT")
ENCODINGS = {
    "utf-8": (b"", codecs.BOM_UTF8),
    "utf-16-le": (b"", codecs.BOM_UTF16_LE),
    "utf-16-be": (b"", codecs.BOM_UTF16_BE),
    "utf-32-le": (codecs.BOM_UTF32_LE,),
}
LINE_ENDS = {"LF": (b"\n", b"\n"), "CRLF": (b"\r\n", b"\r\n"), "no final one": (b"\n", b"")}  # (each, the last)


def fixture(name):
    return json.loads((FIXTURES / name).read_bytes())


def configs(stack):
    return [FIXTURES / "configs" / name for name in STACKS[stack]]


def old_block(name):
    return (FIXTURES / "blocks" / f"{Path(name).stem}.txt").read_bytes().rstrip(b"\n")


def as_json(value):
    """A Python value as JSON that still tells a tuple from a list."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [as_json(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    return value


def shape(value, path=""):
    """The fields of a --json answer with their types, and the values that scripts branch on."""
    if isinstance(value, dict):
        return {each for key, item in value.items() for each in shape(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(shape(item, f"{path}[]") for item in value))
    if path in (".action", ".state", ".error.code"):
        return {f"{path} = {value}"}
    return {path if value is None else f"{path}: {type(value).__name__}", path}


def parameters(function):
    """[name, kind, default] for each parameter. None stands for no default."""

    def default(value):
        if value is inspect.Parameter.empty:
            return None
        return "a function" if callable(value) else repr(value)

    return [
        [each.name, each.kind.name, default(each.default)] for each in inspect.signature(function).parameters.values()
    ]


def index_rows(index):
    """The skill index, less its layout: the indents, and a heading that repeats the name of the skill under it."""
    rows = [row.strip() for row in index.strip().splitlines()]
    names = [row.partition(":")[0] for row in rows]
    return [row for row, name, below in zip(rows, names, [*names[1:], ""]) if below != f"- {name}"]


def descriptions(schema, path):
    """{dotted path: description} for a tool and its parameters."""
    found = {}
    if isinstance(schema.get("description"), str):
        found[path] = schema["description"]
    for name, parameter in schema.get("properties", {}).items():
        found.update(descriptions(parameter, f"{path}.{name}"))
    for inner in filter(None, (schema.get("parameters"), schema.get("items"), *schema.get("anyOf", ()))):
        found.update({at: text for at, text in descriptions(inner, path).items() if at != path})
    return found


def prose(tools):
    return {path: text for name, tool in tools.items() for path, text in descriptions(tool, name).items()}


class OldCase(ToyCase):
    """The toy, furnished as it was when release 1.0 wrote the fixtures."""

    def setUp(self):
        super().setUp()
        shutil.rmtree(self.home / "skills")
        for name, description in SKILLS.items():
            write(self.home / "skills" / name / "SKILL.md", f"---\ndescription: {description}\n---\n")
        write(self.home / "memories/MEMORY.md", "The kettle is blue.")
        self.workspace = write(self.scratch / "code/pyproject.toml", "").parent
        self.use("every key")

    def use(self, stack):
        """Put these configs where a user keeps them."""
        base, *layers = configs(stack)
        self.configure(base.read_bytes())
        shutil.rmtree(self.data / "overrides.d", ignore_errors=True)
        for layer in layers:  # as Windows PowerShell saves a file
            write(self.data / "overrides.d/50-mine.json", layer.read_text("utf-8").encode("utf-16"))

    def passages(self, request):
        """What a request says, in order, without what depends on the system or on the layout of the skill index."""
        prompt = request.prompt.replace(str(self.home), "<home>")
        prompt = re.sub(r"\nNote: on Windows.*\n\nThe shell here.*", "", prompt)
        before, index, after = re.split(r"</?available_skills>", prompt)
        found = [*before.split("\n\n"), *index_rows(index), *after.split("\n\n")]
        for route, tools in (("tool", request.tools), ("tool_describe", request.side)):
            found += [f"{route} {path}: {line}" for path, text in prose(tools).items() for line in text.split("\n")]
        return found

    def sent(self):
        """The passages of two chats that have little in common."""
        chats = {"default": self.passages(self.request())}
        agent = {"coding_context": "focus", "disabled_toolsets": ["read_file"]}
        self.settings(agent=agent, delegation={"max_concurrent_children": 15})
        other = self.request(cwd=self.workspace, model="gemini", platform="desktop")
        (self.home / "config.yaml").unlink()
        return {**chats, "other": self.passages(other)}

    def put_old_blocks(self, line_ends="LF"):
        """Returns the files as they are without the blocks."""
        newline, last = LINE_ENDS[line_ends]
        own = {name: source.rstrip(b"\n").replace(b"\n", newline) + last for name, source in self.original.items()}
        for name, source in own.items():
            block = old_block(name).replace(b"\n", newline)
            write(self.root / name, source + block + last if last else source + newline + block)
        return own

    def command_line_tour(self):
        """Use every flag, and meet every exit code. Yields (the command, its exit code, its --json answer)."""
        self.configure({"tool_descriptions": {"terminal": "Run it."}})
        files = {
            "CAPTURE": self.scratch / "capture.json",
            "MISSING": write(self.scratch / "missing.json", {"tool_descriptions": {"termnal": "Run it."}}),
            "WORDY": write(self.scratch / "wordy.json", {"tool_descriptions": {"skill_view": "Open it. " * 9}}),
            "BROKEN": write(self.scratch / "broken.json", "{"),
            "NOWHERE": self.scratch / "nowhere",
            "PYTHON": sys.executable,
        }
        launcher = self.scratch / "bin" / ("hermes.bat" if WINDOWS else "hermes")
        self.environ(PATH=f"{launcher.parent}{os.pathsep}{os.environ['PATH']}")

        def call(command, note="", typed=None):
            keyboard = mock.Mock(
                spec=io.StringIO, **{"isatty.return_value": bool(typed), "readline.side_effect": typed}
            )
            words = [str(files.get(word, word)) for word in command.split()]
            with mock.patch.multiple(sys, stdin=keyboard, stdout=io.StringIO(), stderr=io.StringIO()):
                code = lean.main([*self.where, *words, "--json"])
                return f"{command} {note}".strip(), code, json.loads(sys.stdout.getvalue())

        for command in ("--version", "--check", "--check --exit-code", "--check --verify", "--report"):
            yield call(command, "(before an apply)")
        yield call("", "(no terminal)")
        yield call("", "(n)", ["n\n"])
        yield call("", "(Ctrl-C)", KeyboardInterrupt)
        yield call("", "(y)", ["y\n"])
        for command in (
            "--yes",
            "-y --python PYTHON",
            "--check",
            "--check --exit-code",
            "--check --verify --strict",
            "--capture CAPTURE",
            "--yes --strict --add-config WORDY",
            "--yes --config BROKEN",
            "--yes --config MISSING",
            "--yes --skip-missing --config MISSING --config WORDY",
            "--check --hermes-root NOWHERE",
            "--no-such-flag",
            "--purge",
            "--check --report",
        ):
            yield call(command)
        edit(self.root / "tools/registry.py", "The folder stays the same", "The folder is reset")
        for command in ("--diff", "--diff terminal", "--diff --strict", "--accept terminal", "--accept"):
            yield call(command)
        for code in (0, 7):
            write(launcher, f"@exit /b {code}\r\n" if WINDOWS else f"#!/bin/sh\nexit {code}\n").chmod(0o755)
            yield call("--update", f"(Hermes exits with {code})")
        for command in ("--restore --check", "--restore", "--restore --purge"):
            yield call(command)


class Interface(OldCase):
    """Promise 1."""

    def test_every_flag_gives_the_same_exit_code_and_json_fields(self):
        recorded = fixture("interface.json")["commands"]
        for command, code, answer in self.command_line_tour():
            with self.subTest(command):
                then = recorded.pop(command)
                self.assertEqual(code, then["exit code"], answer.get("message"))
                self.assertEqual(set(then["json"].split(", ")) - shape(answer), set())
        self.assertEqual(recorded, {})

    def test_the_help_names_every_flag(self):
        for script, flags in fixture("interface.json")["flags"].items():
            shown = run(sys.executable, PROJECT / script, "--help").stdout
            self.assertEqual(set(flags) - set(re.findall(r"-[\w-]+", shown)), set(), script)

    def test_every_call_of_a_public_function_or_class_still_fits(self):
        for name, then in fixture("interface.json")["signatures"].items():
            with self.subTest(name):
                now = parameters(getattr(lean, name))
                by_position = [each for each in then if each[1] != "KEYWORD_ONLY"]
                self.assertEqual(now[: len(by_position)], by_position)
                self.assertEqual([each for each in then if each not in now], [])
                added = [each for each in now if each not in then and not each[1].startswith("VAR_")]
                self.assertEqual([each for each in added if each[2] is None], [], "a new parameter needs a default")

    def test_results_are_frozen_dataclasses_with_their_fields_in_order(self):
        for name, then in fixture("interface.json")["fields"].items():
            with self.subTest(name):
                kind = getattr(lean, name)
                self.assertEqual([each.name for each in dataclasses.fields(kind)][: len(then)], then)
                self.assertTrue(kind.__dataclass_params__.frozen)

    def test_load_config_gives_the_same_values(self):
        for stack, then in fixture("load_config.json").items():
            with self.subTest(stack):
                now = lean.load_config(configs(stack) if stack in STACKS else [])
                self.assertEqual({key: as_json(now[key]) for key in then}, then)

    def test_each_override_has_the_same_kind_and_status(self):
        found = {each["name"]: f"{each['kind']} {each['status']}" for each in self.json("--yes")["overrides"]}
        then = {name: was for name, was in fixture("interface.json")["overrides"].items() if name not in WINDOWS_ONLY}
        self.assertEqual({name: found.get(name) for name in then}, then)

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


class OldRequests(OldCase):
    def setUp(self):
        super().setUp()
        self.recorded = fixture("requests.json")
        own = self.recorded["no config"]
        self.added_to_the_toy = {chat: set(passages) - set(own[chat]) for chat, passages in self.sent().items()}

    def assert_sends_as_then(self, stack):
        sent = {
            chat: [each for each in passages if each not in self.added_to_the_toy[chat]]
            for chat, passages in self.sent().items()
        }
        for chat, passages in self.recorded[stack].items():
            self.assertCountEqual(sent[chat], passages)
            in_place = [each for each in passages if not each.startswith("- notes")]  # with no heading, it goes first
            self.assertEqual([each for each in sent[chat] if each in in_place], in_place)


class OldBlocks(OldRequests):
    """Promise 2, for the blocks that release 1.0 wrote from every-key.json."""

    def test_the_fixtures_fit_the_toy(self):
        self.assert_sends_as_then("no config")
        self.put_old_blocks()
        self.assert_sends_as_then("every key")

    def test_they_are_found_and_restored_to_the_byte(self):
        self.configure("not even JSON")
        for line_ends in LINE_ENDS:
            with self.subTest(line_ends):
                own = self.put_old_blocks(line_ends)
                self.assertEqual(sorted(self.json("--restore", "--check")["changed"]), sorted(own))
                self.cli("--restore")
                self.assertEqual(self.targets(), own)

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

    def test_the_saving_is_measured_from_hermes_and_not_from_them(self):
        own = self.json("--report")["saving"]
        self.put_old_blocks()
        self.assertEqual(self.json("--report")["saving"], own)

    def test_they_are_captured_as_they_were_written(self):
        self.put_old_blocks()
        capture = self.scratch / "capture.json"
        self.cli("--capture", capture)
        now, then = lean.load_config([capture]), lean.load_config(configs("every key"))
        for key in ("tool_descriptions", "prompt_strings", "compact_rewrites"):
            self.assertEqual({name: now[key].get(name) for name in then[key]}, then[key])
        self.cli("--restore")
        self.cli("--yes", "--config", capture)
        self.assert_sends_as_then("every key")

    def test_a_purge_removes_the_old_backups_and_the_lines_that_hid_them(self):
        write(self.root / ".git/HEAD", "ref: refs/heads/main\n")
        exclude = write(self.root / ".git/info/exclude", "mine\n")
        before, leftovers = tree(self.root), fixture("interface.json")["leftovers"]
        write(exclude, leftovers["exclude"] + "mine\n")
        for name in leftovers["backups"]:
            write(self.root / name, "old bytes")
        self.put_old_blocks()
        self.cli("--restore", "--purge")
        self.assertEqual(tree(self.root), before)


class OldConfigs(OldRequests):
    """Promise 2, for configs."""

    def test_each_gives_the_request_that_it_gave(self):
        for stack in STACKS:
            with self.subTest(stack):
                self.use(stack)
                self.cli("--yes")
                self.assert_sends_as_then(stack)

    def test_the_text_that_only_windows_gets(self):
        self.cli("--yes")
        reworded = "\nNote: on Windows, two names.\n\nThe shell here is bash."
        self.assertEqual(reworded in self.request().prompt, WINDOWS)

    def test_every_encoding_opens(self):
        base, layer = configs("layers")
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

    def test_where_the_records_match_nothing_is_amiss(self):
        self.assertEqual(self.json("--yes", "--strict")["warnings"], [])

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

    def test_changed_prompt_text_gives_way_and_the_rest_stays(self):
        edit(self.root / "agent/prompt_builder.py", "about how it went.", "about how it went. Then rest.")
        edit(self.root / "agent/prompt_builder.py", "might help.", "might help. Open two at most.")
        self.cli("--yes")
        prompt = self.request(cwd=self.workspace).prompt
        self.assertIn("Finish every job that you start, and tell the truth about how it went. Then rest.", prompt)
        self.assertIn("and open whichever skill might help. Open two at most.", prompt)
        self.assertNotRegex(prompt, "be truthful|Open one that fits")
        self.assertIn("Read, change, test.", prompt)

    def test_an_entry_that_the_user_edited_is_theirs_and_is_sent_as_written(self):
        edit(self.data / "overrides/compact-overrides.json", "Read a file, numbered.", "My own words.")
        write(self.data / "overrides.d/50-mine.json", {"tool_descriptions": {"skill_view": "Mine too."}})
        edit(self.root / "tools/registry.py", "numbers its lines for you.", "numbers its lines for you. Lists folders.")
        edit(self.root / "tools/registry.py", "Opens one skill by its name.", "Opens one skill, or a file of it.")
        self.cli("--yes")
        sent = prose(self.request().tools)
        self.assertEqual((sent["read_file"], sent["skill_view"]), ("My own words.", "Mine too."))


class OldState(OldCase):
    """Promise 2, for what release 1.0 saved when it applied every-key.json."""

    def setUp(self):
        super().setUp()
        self.put_old_blocks()
        self.state_file = self.put("hermes-lean-state.json")
        self.record = fixture("hermes-lean-state.json")["records"]["<root>"]

    def put(self, name):
        text = (FIXTURES / name).read_text("utf-8")
        for mark, path in (("<root>", self.root), ("<home>", self.home), ("<layer>", self.scratch / "layer.json")):
            text = text.replace(json.dumps(mark), json.dumps(str(path)))
        return write(self.data / name, text)

    def test_the_saving_is_still_known(self):
        saving = lean.check(self.options).saving
        sizes = [saving.before.chars, saving.before.tokens, saving.after.chars, saving.after.tokens]
        self.assertEqual([*sizes, saving.percent], self.record["saving"])

    def test_the_warnings_are_still_shown_while_their_apply_stands(self):
        old = json.loads(self.state_file.read_bytes())
        self.cli("--yes")
        new = json.loads(self.state_file.read_bytes())
        old["records"][str(self.root)]["verified"] = new["records"][str(self.root)]["verified"]
        write(self.state_file, old)
        answer = self.json("--check", "--exit-code")
        self.assertTrue(self.record["warnings"])
        self.assertEqual(answer["warnings"], self.record["warnings"])
        self.cli("--check", "--strict", code=1)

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


@real.for_each_release(globals(), ["0.22.2", "0.23.5"])
class OldShippedFile:
    """Release 1.0's whole shipped file as the user's base config, under that release's engine and under this one."""

    def from_history(self, name):
        done = run("git", "-C", PROJECT, "show", f"{COMMIT}:{name}")
        if done.returncode:
            self.skipTest(f"needs commit {COMMIT} in the git history")
        return done.stdout

    def test_entries_give_way_exactly_where_hermes_has_changed(self):
        self.configure(self.from_history("compact-overrides.example.json"))
        old_engine = write(self.scratch / "old/apply_compact.py", self.from_history("apply_compact.py"))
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
