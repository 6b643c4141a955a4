"""Whatever goes wrong, the result is right, or there is a clear error and Hermes is unchanged."""

import contextlib
import errno
import io
import itertools
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

from support import BASIC, SCRIPT, TESTS, WINDOWS, PreparedCase, ToyCase, edit, lean, run, slow, tree, write


class Failing:
    """Makes the Nth file operation under a folder fail. A full disk stays full."""

    def __init__(self, folder, number, code):
        self.folder, self.remaining, self.code = str(folder), number, code

    def step(self, needs_space):
        self.remaining -= 1
        if self.remaining == 0 or (self.remaining < 0 and needs_space and self.code == errno.ENOSPC):
            raise OSError(self.code, os.strerror(self.code))

    def wrap(self, function, needs_space=False):
        def failing(first, *args, **kwargs):
            if isinstance(first, int) or str(first).startswith(self.folder):
                self.step(needs_space)
            return function(first, *args, **kwargs)

        return failing

    @contextlib.contextmanager
    def installed(self):
        real_open, step = self.wrap(Path.open), self.step

        class HalfWritten(io.BufferedWriter):
            def write(self, data):
                super().write(data[: len(data) // 2])
                step(needs_space=True)
                return super().write(data[len(data) // 2 :])

        def opener(path, mode="r", *args, **kwargs):
            file = real_open(path, mode, *args, **kwargs)
            return HalfWritten(file.detach()) if mode == "xb" else file

        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(Path, "open", opener))
            for holder, name in ((os, "replace"), (os, "chmod"), (os, "scandir"), (Path, "unlink"), (Path, "mkdir")):
                stack.enter_context(mock.patch.object(holder, name, self.wrap(getattr(holder, name))))
            stack.enter_context(mock.patch("os.fsync", self.wrap(lambda _: None, needs_space=True)))
            yield


class FileFaults(ToyCase):
    def setUp(self):
        super().setUp()
        write(self.root / ".git" / "HEAD", "")
        plan = lean._plan(self.options, lean.find_hermes(self.home))
        plan, evidence, _ = lean._verified(plan, lambda _: None)
        self.patched, self.seen = plan.wanted, evidence.observed

    def fail_everywhere(self, operation, start, goal):
        failures = 0
        for code in (errno.ENOSPC, errno.EACCES):
            for number in itertools.count(1):
                for pattern in ("*.bak", "exclude", "hermes-lean-*.json"):
                    for path in list(self.scratch.rglob(pattern)):
                        path.unlink()
                for name, source in start.items():
                    write(self.root / name, source)
                before, fault, error = tree(self.scratch), Failing(self.scratch, number, code), None
                with mock.patch.object(lean, "_probe", return_value=self.seen), fault.installed():
                    try:
                        operation(self.options)
                    except lean.LeanError as caught:
                        error = caught
                found, wanted = (tree(self.scratch), before) if error else (self.targets(), goal)
                self.assertEqual({name for name, _ in found.items() ^ wanted.items()}, set(), (code, number, error))
                failures += bool(error)
                if fault.remaining > 0:
                    break
        self.assertGreater(failures, 80)

    def test_apply(self):
        self.fail_everywhere(lean.apply, self.original, self.patched)

    def test_restore(self):
        self.fail_everywhere(lean.restore, self.patched, self.original)

    def test_a_rollback_that_fails_too_is_reported_and_keeps_the_old_bytes(self):
        real, calls = os.replace, itertools.count()

        def twice_only(source, target):
            if next(calls) >= 2:
                raise OSError(errno.EIO, "I/O error")
            real(source, target)

        with mock.patch("os.replace", twice_only):
            message = self.cli("--yes", code=1).err
        self.assertIn("could not be put back", message)
        self.assertNotIn("Nothing was changed", message)
        self.assertEqual([path.read_bytes() for path in self.root.glob("*.bak")], [self.original["model_tools.py"]])
        self.assertIn("terminal", self.request().tools)
        self.cli("--check", "--exit-code", code=3)

    def test_edits_made_during_verification_are_not_overwritten(self):
        for name in ("agent/system_prompt.py", "toolsets.py"):
            edited = (self.root / name).read_bytes() + b"NEW = 1\n"
            with mock.patch.object(lean, "_probe", lambda *_, n=name, e=edited: write(self.root / n, e) and self.seen):
                self.assertIn("changed", self.cli("--yes", code=1).err)
            self.assertEqual((self.root / name).read_bytes(), edited)
            self.assertEqual(self.targets()["model_tools.py"], self.original["model_tools.py"])

    def test_a_config_that_is_edited_during_verification_is_not_applied_unverified(self):
        def probe(*_):
            self.configure({**BASIC, "tool_descriptions": {"termnal": "Never verified."}})
            return self.seen

        with mock.patch.object(lean, "_probe", probe):
            self.assertIn("changed", self.refused())

    def test_a_write_that_does_not_stick_is_undone(self):
        real = os.replace

        def garbling(source, target):
            real(source, target)
            if str(source).endswith(".tmp") and target.name == "system_prompt.py":
                target.write_bytes(b"# a scanner's work")

        with mock.patch("os.replace", garbling):
            self.assertIn("does not hold what was written", self.refused())

    def test_no_room_for_the_scratch_folder(self):
        with mock.patch("tempfile.mkdtemp", side_effect=OSError(errno.ENOSPC, "No space left")):
            self.assertIn("No space left", self.refused())

    def test_a_scratch_folder_that_is_held_for_a_moment_still_goes(self):
        folder = write(self.scratch / "held" / "file", "").parent
        with mock.patch("shutil.rmtree", wraps=shutil.rmtree, side_effect=[None, mock.DEFAULT]):  # the first try fails
            lean._discard_folder(folder)
        self.assertFalse(folder.exists())

    @unittest.skipUnless(WINDOWS, "only Windows refuses to replace an open file")
    def test_a_file_held_open(self):
        for action in ("--yes", "--restore"):
            with (self.root / "agent/system_prompt.py").open("rb"):
                self.assertIn("Quit Hermes", self.refused(action))
            self.cli(action)


class EditsWithAnApply(PreparedCase):
    """A fit and a draft edit config files as they apply. Both stand or fall together."""

    def setUp(self):
        super().setUp()
        self.old = write(self.data / "overrides.d/20-old.json", {"tool_descriptions": {"read_file": "Old."}})
        self.new = self.data / "overrides.d/30-new.json"
        self.given("--yes")
        self.old.chmod(0o640)
        self.before = tree(self.scratch), self.old.stat().st_mode

    def carry_out(self, tool="terminal", progress=lambda _: None):
        """Deletes one file, and writes another."""
        edits = [
            lean._config_change(self.old, None),
            lean._config_change(self.new, {"tool_descriptions": {tool: "New."}}),
        ]
        return lean._carry_out(self.options, lean.find_hermes(self.home), progress, edits=edits)

    def assert_as_before(self):
        self.assertEqual((tree(self.scratch), self.old.stat().st_mode), self.before)

    def test_they_are_saved_listed_and_sent(self):
        self.assertLessEqual({str(self.old), str(self.new)}, set(self.carry_out().changed))
        self.assertEqual(list(self.new.parent.iterdir()), [self.new])
        sent = self.request().tools
        self.assertEqual(sent["terminal"]["description"], "New.")
        self.assertNotEqual(sent["read_file"]["description"], "Old.")
        self.cli("--check", "--exit-code")

    def test_a_verification_that_fails_takes_them_back(self):
        self.assertRaisesRegex(lean.LeanError, "termnal", self.carry_out, "termnal")
        self.assert_as_before()

    def test_an_interrupt_takes_them_back(self):
        self.assertRaises(KeyboardInterrupt, self.carry_out, progress=mock.Mock(side_effect=KeyboardInterrupt))
        self.assert_as_before()

    def test_a_failure_of_the_last_write_takes_them_back(self):
        real = os.replace

        def failing(source, target):
            if target.name == lean.STATE_FILE:
                raise OSError(errno.EIO, "I/O error")
            real(source, target)

        with mock.patch("os.replace", failing):
            self.assertRaisesRegex(lean.LeanError, "I/O error", self.carry_out)
        self.assert_as_before()


class Signals(ToyCase):
    step = 11  # from one stage that is tried to the next

    def stopped(self, name, action):
        """Yields the exit code of a run that got the signal at each stage in turn."""
        self.environ(**dict.fromkeys(("TMPDIR", "TEMP"), self.user))
        for number in itertools.count(1, self.step):
            self.cli(*(["--yes"] if action == "--restore" else ["--restore", "--purge"]))
            (self.data / lean.STATE_FILE).unlink(missing_ok=True)
            self.before = tree(self.home)
            done = run(sys.executable, TESTS / "support/stop_at.py", name, number, *self.where, action)
            if done.returncode == 99:
                self.assertGreater(number, 12)
                return
            self.assertNotIn("Traceback", done.stderr)
            yield done.returncode

    def test_ctrl_c_and_sigterm_undo_everything(self):
        for name, action in (("SIGINT", "--yes"), ("SIGTERM", "--yes"), ("SIGINT", "--restore")):
            for code in self.stopped(name, action):
                self.assertEqual(code, 130)
                self.assertEqual(tree(self.home), self.before)
                self.assertEqual(list(self.user.glob("hermes-lean-*/*")), [])

    def test_after_a_hard_kill_hermes_starts_and_the_next_run_repairs(self):
        for action in ("--yes", "--restore"):
            states = []
            for _ in self.stopped("SIGKILL", action):
                self.assertIn("terminal", self.request().tools)
                states.append(lean.check(self.options).state)
                self.cli("--yes")
                self.cli("--check", "--exit-code")
                self.assertEqual(list(self.scratch.rglob("*.tmp")), [])
            self.assertEqual(set(states[:-1]), {"needs_apply"})  # the last stage is after the last write


@slow
class SignalsAtEveryStage(Signals):
    step = 1


class TwoRuns(ToyCase):
    def test_they_take_turns(self):
        runs = []
        for word in ("Alpha", "Beta", "Gamma"):
            config = {"tool_descriptions": {"terminal": word}, "prompt_strings": {"TASK_COMPLETION_GUIDANCE": word}}
            command = [
                sys.executable,
                SCRIPT,
                *self.where,
                "--yes",
                "--config",
                write(self.user / f"{word}.json", config),
            ]
            runs.append(
                subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
            )
        self.assertEqual([each.wait() for each in runs], [0, 0, 0])
        sent = self.request()
        self.assertIn(f"\n{sent.tools['terminal']['description']}\n", sent.prompt)

    @unittest.skipIf(WINDOWS, "locks with flock")
    def test_a_disk_without_locks_is_not_another_run(self):
        with mock.patch("fcntl.flock", side_effect=OSError(errno.ENOLCK, "No locks available")):
            message = self.refused()
        self.assertIn("No locks available", message)
        self.assertNotIn("nother hermes-lean run", message)

    def test_waiting_ends_in_a_clear_error(self):
        with lean._locked(self.root, print), mock.patch.object(lean, "LOCK_WAIT_SECONDS", 0):
            for action in ("--yes", "--restore"):
                self.assertIn("Another hermes-lean run", self.refused(action))


class Verifier(ToyCase):
    def on_import(self, code):
        edit(self.root / "toolsets.py", "from tools", f"import os, sys, time\n{code}\nfrom tools")

    def test_it_hangs(self):
        self.on_import("time.sleep(60)")
        self.environ(HERMES_LEAN_TIMEOUT=1)
        self.assertIn("within 1 seconds", self.refused())

    def test_it_dies_with_bytes_that_are_not_utf8(self):
        self.on_import(r"os.write(2, b'\xff\xfe last words'); os._exit(7)")
        self.assertRegex(self.refused(), r"last words(?s:.*)exit code 7")

    def test_it_exits_quietly_as_if_all_were_well(self):
        self.on_import("os._exit(0)")
        self.assertIn("could not build", self.refused())

    def test_it_raises(self):
        self.on_import("raise ImportError('no module named luck')")
        message = self.refused()
        self.assertIn("no module named luck", message)
        self.assertNotIn("Traceback", message)

    def test_noise_does_no_harm(self):
        self.on_import(r"os.write(1, b'{\xff' * 99999); os.write(2, b'\xa4\xfd')")
        self.assertEqual(self.apply()["terminal"].status, "live")

    def test_a_target_that_does_not_compile(self):
        write(self.root / "agent/coding_context.py", "def broken(:\n")
        self.assertIn("SyntaxError", self.refused())

    def test_an_interpreter_that_is_none(self):
        self.assertIn("--python", self.refused("--yes", "--python", write(self.user / "python.exe", "text")))

    def test_a_broken_config_yaml_is_a_warning_that_quotes_nothing(self):
        write(self.home / "config.yaml", "{api_key: 'hush")
        out = self.cli("--yes").out
        self.assertIn("config.yaml could not be read", out)
        self.assertNotIn("hush", out)
