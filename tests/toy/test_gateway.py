"""A gateway that is older than the change is named, and restarted only when the user asks."""

import os
import sys
import time
import unittest
from unittest import mock

from support import BASIC, SCRIPT, WINDOWS, edit, lean, run, slow, write
from support.gateway import COMMAND, GatewayCase


class Finding(GatewayCase):
    def test_an_apply_and_a_check_name_it_and_leave_it_running(self):
        gateway = self.service()
        for answer in (self.json("--yes"), self.json("--check", "--exit-code")):
            self.assert_named(answer, "default")
            self.assertEqual((answer["state"], answer["restarted"]), ("ok", None))
        self.assertIn(COMMAND, self.cli("--check", "--lang", "zh-TW").out)
        self.assertFalse(gateway.was_restarted())

    def test_a_restore_names_it_and_its_dry_run_does_not(self):
        self.given("--yes")
        self.service()
        self.assert_no_word_of_gateways("--check")
        self.assert_no_word_of_gateways("--restore", "--check")
        self.assert_named(self.json("--restore"), "default")
        self.assert_named(self.json("--check"), "default")

    @slow
    def test_a_change_of_mode_or_of_wording_names_it(self):
        self.given("--yes")
        for words in (["--auto", "on"], ["--config", write(self.user / "c.json", {})], ["--auto", "off"]):
            gateway = self.service()
            self.assert_no_word_of_gateways("--check")
            self.assert_named(self.json(*words, "--yes"), "default")
            gateway.stop()
            self.cli("--yes")

    @slow
    def test_an_apply_that_changes_nothing_leaves_the_alarm_as_it_was(self):
        gateway = self.older_gateway()
        self.assert_named(self.json("--yes"), "default")
        gateway.stop()
        self.service()
        self.assert_no_word_of_gateways("--yes")

    def test_that_of_any_profile(self):
        self.older_gateway(self.profile("bot"))
        self.assert_named(self.json("--check"), "bot")

    @slow
    def test_the_default_homes_serves_every_profile(self):
        self.profile("bot")
        self.older_gateway()
        self.assert_named(self.json("--check", "--profile", "bot"), "default")

    def test_with_none_running_nothing_is_said(self):
        for words in (["--yes"], ["--check"], ["--restore"]):
            self.assert_no_word_of_gateways(*words)

    @slow
    def test_one_whose_pid_file_is_empty_or_gone_is_known_by_its_lock_or_its_state(self):
        gateway = self.older_gateway()
        write(gateway.pid_file, "")
        self.assert_named(self.json("--check"), "default")
        gateway.pid_file.unlink()
        for name in ("gateway.lock", "gateway_state.json"):
            with self.subTest(without=name):
                (self.home / name).rename(self.home / "aside")
                answer = self.json("--check")
                (self.home / "aside").rename(self.home / name)
                self.assert_named(answer, "default")

    @slow
    def test_a_copy_of_its_files_in_another_profile_is_no_second_gateway(self):
        self.older_gateway()
        for name in ("gateway.pid", "gateway.lock", "gateway_state.json"):
            write(self.profile("clone") / name, (self.home / name).read_bytes())
        self.assert_named(self.json("--check"), "default")

    def test_a_dead_gateways_files_are_no_alarm(self):
        gateway = self.older_gateway(conditions=["power-cut"])
        noted = gateway.noted()
        gateway.stop()
        self.assertEqual(gateway.read("gateway_state.json")["gateway_state"], "running")
        for content in (noted, {"pid": noted["pid"]}):
            write(gateway.pid_file, content)
            self.assert_no_word_of_gateways("--check")

    @slow
    def test_a_reused_id_or_a_damaged_file_is_no_alarm(self):
        gateway = self.older_gateway()
        gateway.stop()
        reused = {"pid": os.getpid(), "start_time": gateway.noted()["start_time"] + 100_000}
        damaged = ["", "{", "[]", "null", b"\xff", *({"pid": pid} for pid in (None, "x", [], 0, -1, 10**30))]
        for content in (reused, *damaged):
            with self.subTest(content):
                for name in ("gateway.pid", "gateway.lock", "gateway_state.json"):
                    write(self.home / name, content)
                self.assert_no_word_of_gateways("--check")

    @slow
    def test_an_older_releases_bare_id_counts_unless_the_process_is_younger_than_the_file(self):
        self.given("--yes")
        pid_file = write(self.home / "gateway.pid", str(os.getpid()))
        self.assert_named(self.json("--check"), "default")
        os.utime(pid_file, (time.time() - 86400,) * 2)
        self.assert_no_word_of_gateways("--check")

    @slow
    @unittest.skipUnless(sys.platform == "linux", "needs /proc")
    def test_one_that_has_ended_and_waits_to_be_collected_is_no_alarm(self):
        gateway = self.older_gateway(conditions=["power-cut"])
        gateway.ask_to_stop()
        os.waitid(os.P_PID, gateway.first_pid, os.WEXITED | os.WNOWAIT)
        self.assert_no_word_of_gateways("--check")


class Restarting(GatewayCase):
    def break_the_command(self, code):
        edit(self.root / "hermes_cli/main.py", "    main(sys.argv[1:])", f"    {code}")

    @slow
    def test_with_an_apply_and_with_a_restore(self):
        gateway = self.service()
        self.assert_restarted(self.json("--yes", "--restart"), gateway)
        self.assert_restarted(self.json("--restore", "--restart"), gateway, "Runs one command")

    @slow
    def test_with_a_change_of_mode(self):
        gateway = self.service()
        self.assert_restarted(self.json("--auto", "on", "--yes", "--restart"), gateway)

    @slow
    def test_a_script_that_reads_our_output_is_not_kept_waiting_by_the_new_gateway(self):
        gateway = self.older_gateway()
        if WINDOWS:  # Wine, which runs these tests, hands every pipe to a batch file, whatever the caller asked for
            (self.scratch / "bin/hermes.bat").unlink()
        done = run(sys.executable, SCRIPT, *self.where, "--restart", timeout=100)
        self.assertEqual((done.returncode, gateway.was_restarted()), (0, True), done.stderr)

    @slow
    def test_each_old_one_is_restarted_in_its_own_profile_and_no_other(self):
        new, old = self.profile("new"), [self.service(), self.service(self.profile("bot"))]
        write(self.home / "active_profile", "new")
        self.cli("--yes")
        young = self.service(new)
        answer = self.json("--restart")
        for gateway in old:
            self.assert_restarted(answer, gateway)
        self.assertFalse(young.was_restarted())

    def test_with_none_running_none_is_started(self):
        with mock.patch("subprocess.Popen") as start:
            self.assertIsNone(self.json("--restart")["restarted"])
            self.cli("--restore", "--restart")
        start.assert_not_called()
        self.assertEqual(self.targets(), self.original)

    @slow
    def test_a_failed_apply_or_a_dry_run_restarts_nothing(self):
        gateway = self.older_gateway()
        self.configure("{")
        self.refused("--yes", "--restart")
        self.configure(BASIC)
        for words in (["--check"], ["--restore", "--check"], ["--report"]):
            self.cli(*words, "--restart", code=2)
        self.assertFalse(gateway.was_restarted())

    def test_a_command_that_fails_is_reported_and_the_apply_stands(self):
        self.service()
        self.break_the_command("sys.exit(1)")
        answer = self.json("--yes", "--restart", code=1)
        self.assertEqual((answer["state"], answer["restarted"], answer["restart_needed"]), ("error", False, True))
        self.assertIn(COMMAND, answer["message"])
        self.assertNotIn("Nothing was changed", self.cli("--restart", code=1).err)
        self.cli("--check", "--exit-code")

    @slow
    def test_a_command_that_exits_0_or_hangs_and_brings_no_new_process_is_a_failure(self):
        self.older_gateway()
        self.environ(HERMES_LEAN_TIMEOUT=1)
        self.break_the_command("pass")
        self.assertIs(self.json("--restart", code=1)["restarted"], False)
        edit(self.root / "hermes_cli/main.py", "    pass", "    __import__('time').sleep(4)")
        self.assertIs(self.json("--restart", code=1)["restarted"], False)

    @slow
    def test_from_python_and_with_no_hermes_on_path(self):
        gateway = self.older_gateway()
        for launcher in (self.scratch / "bin").iterdir():
            launcher.unlink()
        result = lean.restart(self.options)
        self.assertEqual((result.action, result.restarted, gateway.was_restarted()), ("restart", True, True))
