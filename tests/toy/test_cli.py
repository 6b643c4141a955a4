"""Flags, exit codes, JSON fields, reports and captures."""

import dataclasses
import io
import json
import os
import re
import shutil
import sys
from unittest import mock

from support import BASIC, SCRIPT, ToyCase, edit, git, lean, need, run, slow, stamps, tree, write


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Actions(ToyCase):
    def test_check_apply_check_restore(self):
        before = stamps(self.scratch)
        self.assertEqual(self.json("--check")["state"], "needs_apply")
        self.cli("--check", "--exit-code", code=3)
        self.assertIn("works on this Hermes", self.cli("--check", "--verify").out)
        self.cli("--check", "--verify", "--exit-code", code=3)
        self.assertEqual(stamps(self.scratch), before)
        out = self.cli("--yes").out
        self.assertIn("start a new chat", out)
        self.assertRegex(out, "(?m)^`hermes update` undoes this.*--auto on")
        self.assertRegex(out, r"About [\d,]+ tokens a request before, [\d,]+ after: \d+% less")
        self.assertEqual(self.json("--check", "--exit-code")["state"], "ok")
        patched = self.targets()
        self.assertEqual(len(self.json("--restore", "--check")["changed"]), 4)
        self.assertEqual(self.targets(), patched)
        self.cli("--restore")
        self.assertEqual(self.targets(), self.original)
        self.cli("--check", "--exit-code", code=3)

    @slow
    def test_a_second_apply_writes_nothing(self):
        self.cli("--yes")
        before = stamps(self.scratch)
        self.assertEqual(self.json("--yes")["changed"], [])
        self.assertEqual(stamps(self.scratch), before)

    def test_it_asks_in_a_terminal_and_only_there(self):
        with mock.patch("sys.stdin", io.StringIO("y\n")):
            self.assertIn("Would change: model_tools.py", self.refused("--strict"))
        for answer in ("n\n", "\n"):
            with mock.patch("sys.stdin", Terminal(answer)):
                self.assertRegex(self.cli(code=1).err, r"\[y/N\] Nothing was changed\.\n\Z")
        with mock.patch("sys.stdin", Terminal("")):  # as NUL is, on Windows
            self.assertIn("Run again with --yes.", self.refused("--strict"))
        self.assertEqual(self.targets(), self.original)
        with mock.patch("sys.stdin", Terminal("Y\n")):
            self.cli()
        self.cli("--check", "--exit-code")

    def test_restore_needs_no_config_no_interpreter_and_no_whole_hermes(self):
        self.cli("--yes")
        self.configure("{broken")
        (self.root / "agent/coding_context.py").unlink()
        self.cli("--restore", "--python", "nowhere")
        self.assertEqual((self.root / "model_tools.py").read_bytes(), self.original["model_tools.py"])

    def test_uncommitted_edits_of_the_users_in_our_files_are_named_when_a_block_is_written(self):
        need(shutil.which("git"), "git")
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "toy"]):
            git(self.root, *words)
        self.assertNotIn("uncommitted", self.cli("--yes").out)
        for name in ("model_tools.py", "toolsets.py"):
            edit(self.root / name, "from tools.", "from  tools.")
        self.configure({})
        self.assertRegex(self.cli("--yes").out, r"uncommitted edits in model_tools\.py\. .*conflict.*--auto on")

    def test_a_purge_names_each_git_stash_that_holds_our_blocks_and_leaves_it(self):
        need(shutil.which("git"), "git")
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "toy"]):
            git(self.root, *words)
        edit(self.root / "model_tools.py", "import ", "import  ")
        git(self.root, "stash")
        self.assertEqual(self.json("--restore", "--purge")["notes"], [], "that one is only the user's")
        self.cli("--yes")
        git(self.root, "stash", "--include-untracked")  # as `hermes update` does
        edit(self.root / "toolsets.py", "from tools", "from  tools")
        git(self.root, "stash")
        write(self.root / "notes.txt", "")
        git(self.root, "stash", "--include-untracked")
        stashes = git(self.root, "stash", "list")
        for words in (["--check"], []):
            out = self.cli("--restore", "--purge", *words).out
            self.assertEqual(re.findall(r"stash@\{\d\}", out), ["stash@{2}"])
        self.assertEqual(git(self.root, "stash", "list"), stashes)

    def test_wrong_usage_is_told_in_chinese_too(self):
        for words in (["--nope"], ["--auto", "maybe"], ["--config"], ["--restore", "--report"]):
            problem = self.cli("--lang", "zh-TW", *words, code=2).err.partition("\n")[0]
            self.assertIn(words[0], problem)
            self.assertNotRegex(problem, "(?i)argument")

    def test_wrong_usage(self):
        for words in (
            ["--nope"],
            ["--verify"],
            ["--exit-code"],
            ["--purge"],
            ["--report", "--check"],
            ["--restore", "--report"],
            ["--auto", "maybe"],
            ["--auto", "on", "--check", "--verify"],
            ["--lang", "fr"],
            ["--config", " "],
        ):
            with self.subTest(words):
                self.assertEqual(self.json(*words, code=2)["error"]["code"], "usage")

    @slow
    def test_json_is_one_object_with_the_promised_fields(self):
        fields = {"action", "state", "message", "root", "changed", "backups", "config_files", "saving", "overrides"}
        fields |= {"warnings", "skipped", "version"}
        actions = ["--check"], ["--yes"], ["--report"], ["--diff"], ["--accept"], ["--capture", self.user / "c.json"]
        for words in (*actions, ["--restore"]):
            self.assertLessEqual(fields, set(self.json(*words)))
        applied = self.json("--yes")
        self.assertLessEqual({"before", "after", "percent", "parts"}, set(applied["saving"]))
        self.assertLessEqual(
            {"name", "kind", "status", "detail", "hermes_text", "text", "warnings", "changes"},
            set(applied["overrides"][0]),
        )
        self.assertEqual(self.json("--version")["version"], lean.__version__)
        self.assertEqual(self.json("--check", "--hermes-root", self.user, code=1)["state"], "not_found")
        self.assertEqual(self.json("--check", "--config", self.user / "no.json", code=1)["state"], "error")

    def test_results_are_frozen(self):
        with self.assertRaises(dataclasses.FrozenInstanceError):
            lean.check(self.options).state = "ok"

    @slow
    def test_legacy_consoles(self):
        self.configure({"tool_descriptions": {"終端 Ø": "x", "terminal": "執行 Ø \U0001f600"}})
        for encoding in ("cp950", "cp1252", "ascii"):
            for words, code in ((["--yes"], 1), (["--diff", "terminal"], 0)):
                with self.subTest(encoding=encoding, words=words):
                    done = run(
                        sys.executable, SCRIPT, *self.where, *words, env={**os.environ, "PYTHONIOENCODING": encoding}
                    )
                    self.assertEqual(done.returncode, code, done.stderr)
                    self.assertIn("no tool" if code else "Sent, with the wording in", done.stdout + done.stderr)


class Report(ToyCase):
    @slow
    def test_characters_are_those_of_the_request_and_parts_come_largest_first(self):
        def size(sent):
            tools = [{"type": "function", "function": each} for each in sent.tools.values()]
            return len(sent.prompt) + len(json.dumps(tools, ensure_ascii=False, separators=(",", ":")))

        self.settings(delegation={"max_concurrent_children": 1500}, agent={"disabled_toolsets": ["read_file"]})
        own, saving = size(self.request()), lean.report(self.options).saving
        self.assertEqual(self.targets(), self.original)
        self.apply()
        self.assertEqual((saving.before.chars, saving.after.chars), (own, size(self.request())))
        sizes = [part.before.chars for part in saving.parts]
        self.assertEqual(sizes, sorted(sizes, reverse=True))
        out = self.cli("--report").out
        self.assertRegex(out, r"tool +terminal .* #+\.+\n")
        self.assertRegex(out, r"tool +memory .* #+  uncompacted\n")
        self.assertRegex(out, r"prompt TASK_COMPLETION_GUIDANCE +70 +7 ")


class Capture(ToyCase):
    def round_trip(self):
        before, file = self.request(), self.user / "capture.json"
        self.cli("--capture", file)
        self.cli("--yes", "--config", file, "--strict")
        self.assertEqual(self.request(), before)
        return json.loads(file.read_text("utf-8"))

    @slow
    def test_of_hermes_own_text_and_live_facts_stay_live(self):
        self.settings(agent={"coding_context": "focus"})
        self.assertIn("Runs one command", self.round_trip()["tool_descriptions"]["terminal"])
        self.settings(delegation={"max_concurrent_children": 9})
        self.assertIn("up to 9", self.request().tools["delegate_task"]["description"])

    @slow
    def test_of_applied_wording(self):
        self.apply(
            {**BASIC, "compact_rewrites": {"profile_line": {"text": ["At", "{root}"]}}, "memory_read_only": True}
        )
        self.assertEqual(self.round_trip()["tool_descriptions"]["terminal"], "Run it.")

    @slow
    def test_of_an_earlier_tools_block(self):
        block = f"{lean.BEGIN_MARKER}\nregistry.entries['terminal'].schema['description'] = 'Old.'\n{lean.END_MARKER}\n"
        edit(self.root / "model_tools.py", "schemas.values()]\n", "schemas.values()]\n" + block)
        self.cli("--capture", self.user / "c.json")
        self.cli("--yes", "--config", self.user / "c.json")
        self.assertEqual(self.request().tools["terminal"]["description"], "Old.")

    def test_an_existing_config_is_backed_up(self):
        mine = '// mine\n{"tool_descriptions": {"terminal": "Go."}}'
        with open(self.json("--capture", write(self.user / "c.json", mine))["backups"][0], encoding="utf-8") as backup:
            self.assertEqual(backup.read(), mine)

    def test_it_never_overwrites_a_file_that_is_no_config_of_ours(self):
        files = {
            self.home / "config.yaml": "model:\n  default: m\n",
            self.home / "profiles/job/config.yaml": "{}",
            self.home / "auth.json": "{}",
            self.home / ".env": "",
            self.home / "memories/MEMORY.md": "",
            self.root / "toolsets.py": (self.root / "toolsets.py").read_bytes(),
            self.user / "package.json": {"name": "mine"},
            self.user / "list.json": [1],
            self.user / "notes.txt": "mine",
            self.user / "picture.png": b"\x89PNG\xff",
            self.data / lean.STATE_FILE: {"version": 2, "records": {}},
        }
        for path, content in files.items():
            with self.subTest(path.name):
                write(path, content)
                before = tree(self.scratch)
                self.assertIn(str(path), self.refused("--capture", path))
                self.assertEqual(tree(self.scratch), before)

    def test_it_never_overwrites_a_foreign_file_through_a_link(self):
        self.settings(model={"default": "m"})
        self.link(self.user / "c.json", self.home / "config.yaml")
        self.refused("--capture", self.user / "c.json")
