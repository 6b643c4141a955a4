"""Targets as they are found in the wild, backups, refusals and saved state."""

import json
import os
import py_compile
import re
import shutil
import stat
import unittest
from unittest import mock

from support import BASIC, PROJECT, WINDOWS, ToyCase, git, lean, tree, write

BEGIN, END = lean.BEGIN_MARKER.encode() + b"\n", lean.END_MARKER.encode() + b"\n"


class Shapes(ToyCase):
    def test_odd_files_work_and_come_back_exactly(self):
        shapes = {
            "crlf": lambda own: own.replace(b"\n", b"\r\n"),
            "bom": lambda own: b"\xef\xbb\xbf" + own,
            "no final newline": lambda own: own.rstrip(),
            "all three": lambda own: b"\xef\xbb\xbf" + own.rstrip().replace(b"\n", b"\r\n"),
            "blank lines": lambda own: own + b"\n\n",
        }
        for name, shape in shapes.items():
            with self.subTest(name):
                shaped = {file: write(self.root / file, shape(own)).read_bytes() for file, own in self.original.items()}
                self.apply()
                self.assertEqual(self.request().tools["terminal"]["description"], "Run it.")
                self.assertEqual(
                    bool(re.search(rb"(?<!\r)\n", self.targets()["model_tools.py"])), b"\r" not in shape(b"a\nb")
                )
                self.cli("--restore")
                self.assertEqual(self.targets(), shaped)

    @unittest.skipIf(WINDOWS, "no modes")
    def test_the_mode_stays(self):
        (self.root / "model_tools.py").chmod(0o750)
        for action in ("--yes", "--restore"):
            self.cli(action)
            self.assertEqual(stat.S_IMODE((self.root / "model_tools.py").stat().st_mode), 0o750)

    def test_the_other_name_of_a_hard_link_is_untouched(self):
        os.link(self.root / "model_tools.py", self.scratch / "cache.py")
        self.apply()
        self.assertEqual((self.scratch / "cache.py").read_bytes(), self.original["model_tools.py"])

    def test_code_after_the_block_survives(self):
        self.apply()
        file = write(self.root / "model_tools.py", self.targets()["model_tools.py"] + b"LATER = 1\n")
        self.cli("--check", "--exit-code", code=3)
        self.apply()
        self.assertTrue(file.read_bytes().endswith(END))
        self.cli("--restore")
        self.assertEqual(file.read_bytes(), self.original["model_tools.py"] + b"LATER = 1\n")

    def test_an_earlier_tools_block_is_replaced_or_removed(self):
        for tool in (b"hermes-lean", b"hermes-compact"):
            for actions in (["--yes", "--restore"], ["--restore"]):
                block = (b"\n\n" + BEGIN + b"raise SystemExit('old')\n" + END).replace(b"hermes-lean", tool)
                write(self.root / "model_tools.py", self.original["model_tools.py"] + block)
                for action in actions:
                    self.cli(action)
                    self.assertNotIn(b"'old'", self.targets()["model_tools.py"])
                self.assertEqual(self.targets(), self.original)

    def test_stale_bytecode_cannot_hide_a_change(self):
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(self.root / "model_tools.py"), invalidation_mode=mode, doraise=True)
        self.apply()
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it.")


class Refusals(ToyCase):
    def test_damaged_markers_and_conflicts(self):
        cases = {
            BEGIN: "no end marker",
            END: "has no block",
            END + BEGIN: "has no block",
            BEGIN + BEGIN + END: "inside a block",
            b"<<<<<<< Updated upstream\n=======\n>>>>>>> Stashed changes\n": "conflict marker",
        }
        for tail, expected in cases.items():
            write(self.root / "agent/system_prompt.py", self.original["agent/system_prompt.py"] + tail)
            for action in ("--yes", "--restore", "--check"):
                with self.subTest(tail=tail, action=action):
                    self.assertRegex(self.refused(action), rf"system_prompt.py, line \d+: .*{expected}")

    def test_a_release_that_is_too_old(self):
        (self.root / "agent/coding_context.py").unlink()
        self.assertIn("0.17 or later", self.refused())

    def test_links_at_or_above_a_target(self):
        for name in ("model_tools.py", "agent"):
            moved = (self.root / name).rename(self.scratch / name)
            self.link(self.root / name, moved)
            self.assertIn("symlink", self.refused())
            self.assertEqual(self.targets(), self.original)
            (self.root / name).unlink()
            moved.rename(self.root / name)

    def test_a_reparse_point(self):
        junction = mock.Mock(st_mode=stat.S_IFDIR, st_file_attributes=stat.FILE_ATTRIBUTE_REPARSE_POINT)
        with (
            mock.patch.object(lean.Path, "lstat", return_value=junction),
            self.assertRaisesRegex(lean.LeanError, "reparse"),
        ):
            lean._refuse_links(self.root, lean.BLOCKS)

    def test_a_link_to_the_whole_checkout_is_fine(self):
        self.link(self.root, self.root.rename(self.scratch / "elsewhere"))
        self.apply()
        self.assertIn("Finish.", self.request().prompt)

    def test_a_read_only_file(self):
        (self.root / "model_tools.py").chmod(0o444)
        self.addCleanup((self.root / "model_tools.py").chmod, 0o644)
        self.assertIn("read-only", self.refused())

    @unittest.skipIf(WINDOWS, "no user ids")
    def test_a_read_only_folder_for_a_user_other_than_root(self):
        self.apply()  # loads what that user might not be allowed to import
        self.cli("--restore", "--purge")
        shipped = self.scratch / "shipped"  # nor may they enter the project's folder, perhaps
        for name in (lean.SHIPPED_NAME, lean.RECORDS_NAME, "messages.zh-TW.json"):
            write(shipped / name, (PROJECT / name).read_bytes())
        patch = mock.patch.multiple(lean, SCRIPT_FOLDER=shipped, PACKAGE_DATA=shipped / "hermes_lean_data")
        patch.start()
        self.addCleanup(patch.stop)
        python = write(self.scratch / "python", "")  # or that of this Python, which the refusal comes before
        for path in (self.scratch, *self.scratch.rglob("*")):
            path.chmod(0o777)
        (self.root / "agent").chmod(0o755 if os.getuid() == 0 else 0o555)
        self.addCleanup((self.root / "agent").chmod, 0o755)
        if os.getuid() == 0:
            os.setresuid(65534, 65534, 0)
            self.addCleanup(os.setresuid, 0, 0, 0)
        self.assertIn(f"{self.root / 'agent'} is read-only", self.refused("--yes", "--python", python))

    def test_a_check_exits_0_though_hermes_cannot_be_written(self):
        write(self.root / ".install_method", "docker")
        answer = self.json("--check")
        self.assertEqual(answer["state"], "needs_apply")
        self.assertIn("sealed", answer["message"])
        self.cli("--check", "--exit-code", code=3)

    @unittest.skipIf(WINDOWS, "no modes")
    def test_a_data_folder_that_cannot_be_written_is_named_before_the_verification(self):
        self.data.chmod(0o555)
        self.addCleanup(self.data.chmod, 0o755)
        message = self.refused()
        self.assertIn("HERMES_LEAN_HOME", message)
        self.assertNotIn("Building", message)

    def test_sealed_installs(self):
        marks = {
            self.root / ".install_method": "docker\n",
            self.root / "install-stamp.json": {"distribution": "desktop-app"},
            self.home / "manifest.json": {"repo": "hermes-agent"},
        }
        for path, content in marks.items():
            write(path, content)
            self.assertIn("sealed", self.refused())
            path.unlink()


class Backups(ToyCase):
    def backups(self):
        return sorted(self.root.glob("model_tools.py.*.bak"))

    def test_the_newest_five_are_kept_and_other_peoples_are_left(self):
        theirs = write(self.root / "model_tools.py.bak", "theirs")
        versions = []
        for number in range(7):
            versions.append(self.targets()["model_tools.py"])
            self.apply({"tool_descriptions": {"terminal": f"Run {number}."}})
        self.assertEqual([path.read_bytes() for path in self.backups()], versions[-5:])
        self.assertRegex(self.backups()[0].name, r"\.\d{8}-\d{6}-\d{6}\.bak$")
        self.cli("--restore", "--purge")
        self.assertEqual(list(self.root.rglob("*.bak")), [theirs])

    def test_the_dry_run_of_a_purge_lists_what_the_real_one_deletes(self):
        self.apply()
        self.cli("--restore")
        before = tree(self.home)
        listed = self.json("--restore", "--check", "--purge")["changed"]
        self.assertIn(listed[0], self.cli("--restore", "--check", "--purge").out)
        self.assertEqual((tree(self.home), len(listed)), (before, 9))
        self.assertIn(str(self.home / lean.ORIGIN_FILE), listed)
        self.cli("--restore", "--purge")
        self.assertCountEqual([str(self.home / name) for name in before.keys() - tree(self.home).keys()], listed)

    def test_a_purge_finds_them_after_hermes_was_uninstalled(self):
        self.apply()
        site = self.scratch / "env" / "Lib" / "site-packages"
        for given in (site, self.scratch / "env"):
            for backup in self.root.rglob("*.bak"):
                write(site / backup.relative_to(self.root), "old")
            self.cli("--restore", "--purge", "--hermes-root", given)
            self.assertEqual(list(site.iterdir()), [])
        self.assertEqual(self.json("--restore", "--hermes-root", site, code=1)["state"], "not_found")

    def test_a_stopped_clock_overwrites_no_backup(self):
        with mock.patch("time.time_ns", return_value=10**18):
            self.apply()
            self.cli("--restore")
        self.assertEqual(
            [path.read_bytes() == self.original["model_tools.py"] for path in self.backups()], [True, False]
        )

    @unittest.skipUnless(shutil.which("git"), "needs git")
    def test_they_stay_out_of_git_status_in_a_worktree_too(self):
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "toy"], ["worktree", "add", "-q", "../tree"]):
            git(self.root, *words)
        exclude = tree(self.root / ".git" / "info")
        for root in (self.root, self.home / "tree"):
            self.cli("--yes", "--hermes-root", root)
            self.assertNotIn("??", git(root, "status", "--porcelain"))
            self.cli("--restore", "--hermes-root", root)
            self.assertEqual(git(root, "status", "--porcelain"), "")
            self.cli("--restore", "--purge", "--hermes-root", root)
            self.assertEqual(git(root, "status", "--porcelain", "--ignored"), "")
            self.assertEqual(tree(self.root / ".git" / "info"), exclude)


class SavedState(ToyCase):
    def test_format_1_opens(self):
        record = {"accepted": {"terminal": "Words of old."}, "saving": [400, 100, 200, 50, 50.0]}
        write(self.data / lean.STATE_FILE, {"version": 1, "records": {str(self.root): record, "other": {"a": 1}}})
        self.assertEqual(lean.check(self.options).saving, lean.Saving(lean.Size(400, 100), lean.Size(200, 50), 50.0))
        self.assertIn("- Words of old.", self.apply()["terminal"].changes)
        self.assertEqual(json.loads((self.data / lean.STATE_FILE).read_bytes())["records"]["other"], {"a": 1})

    def test_damaged_state_is_kept_as_a_backup(self):
        for content in (b"\xff{", b"[]", b'{"version": "1"}', b'{"version": 1, "records": 3}'):
            write(self.data / lean.STATE_FILE, content)
            self.cli("--check", "--exit-code", code=3)
            self.apply(BASIC)
            self.assertIn(content, tree(self.data).values())
            self.cli("--check", "--exit-code")

    def test_newer_state_is_left_alone(self):
        state = write(self.data / lean.STATE_FILE, {"version": lean.STATE_VERSION + 1})
        self.assertIn("newer hermes-lean", self.refused())
        self.assertEqual(json.loads(state.read_text()), {"version": lean.STATE_VERSION + 1})
