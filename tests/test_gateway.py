"""A gateway that is older than the change is named, and restarted only when the user asks."""

import os
import sys
import time
import unittest
from unittest import mock

from impatient import impatience
from support import BASIC, SCRIPT, WINDOWS, PreparedCase, edit, lean, run, slow, write
from toy_gateway import Gateway, put_hermes_on_path, wait_until

COMMAND = "--restart"
CRASH = "def restart(options):\n    raise ValueError('bad key ' + (home() / '.env').read_text().partition('=')[2])"
PER_RUN = (
    "HERMES_YOLO_MODE",
    "HERMES_ACCEPT_HOOKS",
    "HERMES_SAFE_MODE",
    "HERMES_IGNORE_RULES",
    "HERMES_IGNORE_USER_CONFIG",
    "HERMES_SESSION_SOURCE",
    "HERMES_SINGLE_QUERY_SESSION",
    "TERMINAL_CWD",
)
LASTING = ("HERMES_TIMEZONE", "HERMES_REDACT_SECRETS", "TELEGRAM_BOT_TOKEN", "TERMINAL_ENV")


class GatewayCase(PreparedCase):
    def setUp(self):
        super().setUp()
        put_hermes_on_path(self)

    def older_gateway(self, home=None, **how):
        gateway = Gateway(self, home, **how)
        self.given("--yes")
        return gateway

    def profile(self, name):
        return write(self.home / "profiles" / name / "config.yaml", {}).parent

    def assert_named(self, answer, *profiles):
        self.assertEqual((answer["restart_needed"], answer["gateways"]), (True, list(profiles)))
        self.assertIn(COMMAND, answer["message"])
        self.assertNotRegex(answer["message"], "gateway restart|(?i:every chat)", "a terminal's chats are not its own")

    def assert_restarted(self, answer, gateway, description="Run it."):
        self.assertEqual((answer["state"], answer["restarted"], answer["restart_needed"]), ("ok", True, False))
        self.assertEqual((gateway.was_restarted(), gateway.state()), (True, "running"))
        self.assertIn(description, gateway.tools()["terminal"]["description"])

    def assert_no_word_of_gateways(self, *arguments):
        shown = self.cli(*arguments)
        self.assertNotIn("gateway", shown.out + shown.err)
        self.assertFalse(self.json("--check")["restart_needed"])


class Finding(GatewayCase):
    def test_an_apply_and_a_check_name_it_and_leave_it_running(self):
        gateway = Gateway(self)
        for answer in (self.json("--yes"), self.json("--check", "--exit-code")):
            self.assert_named(answer, "default")
            self.assertEqual((answer["state"], answer["restarted"]), ("ok", None))
        self.assertIn(COMMAND, self.cli("--check", "--lang", "zh-TW").out)
        self.assertFalse(gateway.was_restarted())

    def test_so_does_a_restore_but_not_its_dry_run(self):
        self.given("--yes")
        Gateway(self)
        self.assert_no_word_of_gateways("--check")
        self.assert_no_word_of_gateways("--restore", "--check")
        self.assert_named(self.json("--restore"), "default")
        self.assert_named(self.json("--check"), "default")

    @slow
    def test_so_does_a_change_of_mode_or_of_wording(self):
        self.given("--yes")
        for words in (["--auto", "on"], ["--config", write(self.user / "c.json", {})], ["--auto", "off"]):
            gateway = Gateway(self)
            self.assert_no_word_of_gateways("--check")
            self.assert_named(self.json(*words, "--yes"), "default")
            gateway.stop()
            self.cli("--yes")

    @slow
    def test_an_apply_that_changes_nothing_neither_raises_nor_clears_it(self):
        gateway = self.older_gateway()
        self.assert_named(self.json("--yes"), "default")
        gateway.stop()
        Gateway(self)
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

    def test_nor_is_a_reused_id_or_a_damaged_file(self):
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
    def test_nor_is_one_that_has_ended_and_waits_to_be_collected(self):
        gateway = self.older_gateway(conditions=["power-cut"])
        gateway.ask_to_stop()
        os.waitid(os.P_PID, gateway.first_pid, os.WEXITED | os.WNOWAIT)
        self.assert_no_word_of_gateways("--check")


class Restarting(GatewayCase):
    def break_the_command(self, code):
        edit(self.root / "hermes_cli/main.py", "    main(sys.argv[1:])", f"    {code}")

    def test_alone_and_it_returns_though_hermes_stays_in_the_foreground(self):
        gateway = self.older_gateway()
        self.assertIn("Runs one command", gateway.tools()["terminal"]["description"])
        self.assert_restarted(self.json("--restart"), gateway)
        self.assert_no_word_of_gateways("--check")

    @slow
    def test_with_an_apply_and_with_a_restore(self):
        gateway = Gateway(self)
        self.assert_restarted(self.json("--yes", "--restart"), gateway)
        self.assert_restarted(self.json("--restore", "--restart"), gateway, "Runs one command")

    @slow
    def test_with_a_change_of_mode(self):
        gateway = Gateway(self)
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
        new, old = self.profile("new"), [Gateway(self), Gateway(self, self.profile("bot"))]
        write(self.home / "active_profile", "new")
        self.cli("--yes")
        young = Gateway(self, new)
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
        Gateway(self)
        self.break_the_command("sys.exit(1)")
        answer = self.json("--yes", "--restart", code=1)
        self.assertEqual((answer["state"], answer["restarted"], answer["restart_needed"]), ("error", False, True))
        self.assertIn(COMMAND, answer["message"])
        self.assertNotIn("Nothing was changed", self.cli("--restart", code=1).err)
        self.cli("--check", "--exit-code")

    @slow
    def test_so_is_one_that_exits_0_or_hangs_and_brings_no_new_process(self):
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


class Outcomes(GatewayCase):
    """What we say is what the gateway says of itself."""

    def assert_failed(self, answer, *words):
        self.assertEqual((answer["state"], answer["restarted"], answer["finishing"]), ("error", False, False))
        self.assertNotIn("has restarted", answer["message"])
        for each in words:
            self.assertIn(each, answer["message"])

    def install_service(self, name):
        write(self.user / ".config/systemd/user" / f"{name}.service", "")

    def test_one_that_dies_after_starting_has_not_restarted(self):
        gateway = self.older_gateway(conditions=["needs-key"], variables={"TOY_KEY": "only in its terminal"})
        answer = self.json("--restart", code=1)
        self.assert_failed(answer, "messaging and cron jobs are down", "The toy platform has no key.", "gateway run")
        self.assertIsNone(gateway.state())
        self.assertEqual(gateway.commands(), ["restart --detach", "restart"], "it would only fail again")

    @slow
    def test_nor_has_a_detached_one_whose_command_exits_0(self):
        self.older_gateway(conditions=["needs-key", "newest"], variables={"TOY_KEY": "only in its terminal"})
        self.assert_failed(self.json("--restart", code=1), "are down", "The toy platform has no key.")

    @slow
    def test_one_that_has_lost_a_platform_is_no_success(self):
        gateway = self.older_gateway()
        gateway.set("degraded")
        answer = self.json("--restart", code=1)
        self.assert_failed(answer, "gateway status")
        self.assertFalse(answer["restart_needed"])

    @slow
    def test_but_one_that_had_lost_it_before_is_as_good_as_it_was(self):
        gateway = self.older_gateway(conditions=["degraded"])
        answer = self.json("--restart")
        self.assertEqual((answer["restarted"], gateway.was_restarted(), gateway.state()), (True, True, "degraded"))

    def test_a_restart_that_stops_it_and_crashes_ends_with_a_running_gateway(self):
        gateway = self.older_gateway(conditions=["no-aiohttp"])
        self.assert_restarted(self.json("--restart"), gateway)

    @slow
    def test_also_where_another_profile_has_a_service(self):
        self.install_service("hermes-gateway-bot")
        gateway = self.older_gateway(conditions=["no-aiohttp"])
        self.assertIn("by hand", self.json("--check")["restart_caution"])
        self.assert_restarted(self.json("--restart"), gateway)

    @slow
    def test_a_services_gateway_is_never_started_beside_its_service(self):
        self.install_service("hermes-gateway")
        gateway = self.older_gateway(conditions=["no-aiohttp"])
        self.assert_failed(self.json("--restart", code=1), "are down", "No module named 'aiohttp'", "gateway start")
        self.assertNotIn("run", gateway.commands())

    @slow
    def test_a_crash_that_leaves_the_old_one_starts_no_second_and_shows_no_key(self):
        write(self.home / ".env", "TOY_API_KEY=not-for-any-eyes")
        gateway = self.older_gateway()
        edit(self.root / "hermes_cli/gateway.py", "def restart(options):", CRASH)
        answer = self.json("--restart", code=1)
        self.assert_failed(answer, "still runs", "ValueError: bad key")
        self.assertNotIn("not-for-any-eyes", answer["message"])
        self.assertEqual((answer["gateways"], gateway.was_restarted()), (["default"], False))

    def test_the_newest_hermes_refuses_while_work_runs_and_then_detaches(self):
        gateway = self.older_gateway(conditions=["newest", "busy"])
        answer = self.json("--yes", "--restart", code=1)  # our --yes is for the apply
        self.assert_failed(answer, "One job is still running.", "still runs")
        self.assertEqual((answer["restart_needed"], gateway.was_restarted()), (True, False))
        gateway.clear("busy")
        self.assert_restarted(self.json("--restart"), gateway)
        self.assertEqual(gateway.commands(), ["restart --detach", "restart --detach", "run"])

    @slow
    def test_a_supervised_one_that_is_finishing_its_work_is_no_error(self):
        gateway = self.older_gateway(conditions=["busy"], supervised=True)
        with impatience():
            restarted = self.json("--restart")
        for answer in (restarted, self.json("--check", "--exit-code")):
            self.assertEqual((answer["state"], answer["finishing"], answer["restarted"]), ("ok", True, None))
            self.assertIn("finishing its work", answer["message"])
            self.assertNotIn(COMMAND, answer["message"])
        gateway.clear("busy")
        wait_until(lambda: gateway.state() == "running")
        self.assert_no_word_of_gateways("--check")

    @slow
    def test_and_is_waited_for_if_that_does_not_take_long(self):
        gateway = self.older_gateway(conditions=["busy"], supervised=True)

        def end_work(step):
            if "finishing its work" in step:
                gateway.clear("busy")

        result = lean.restart(self.options, end_work)
        self.assertEqual((result.restarted, result.finishing, gateway.state()), (True, False, "running"))

    @slow
    def test_of_two_gateways_the_one_that_failed_is_named(self):
        good = Gateway(self)
        self.older_gateway(self.profile("bot"), conditions=["newest", "busy"])
        answer = self.json("--restart", code=1)
        self.assertEqual((answer["restarted"], answer["gateways"], good.was_restarted()), (False, ["bot"], True))
        self.assertRegex(answer["message"], "bot: The gateway was not restarted")


class Variables(GatewayCase):
    def test_those_of_one_run_stay_behind_and_the_user_hears_first_of_the_old_terminals(self):
        gateway = self.older_gateway()
        self.assertIn("that terminal's variables", self.cli("--check").out)
        self.environ(**dict.fromkeys((*PER_RUN, *LASTING), 1))
        steps = []
        lean.restart(self.options, lambda step: steps.append((step, gateway.commands())))
        self.assertIn("that terminal's variables", steps[0][0])
        self.assertEqual(steps[0][1], [])
        self.assertEqual({*PER_RUN, *LASTING} & set(gateway.environment()), set(LASTING))

    @slow
    def test_a_supervised_gateway_has_no_terminal_to_speak_of(self):
        gateway = self.older_gateway(supervised=True)
        self.assertEqual(self.json("--check")["restart_caution"], "")
        self.assertNotIn("terminal", "".join(vars(self.cli("--restart")).values()))
        self.assertTrue(gateway.was_restarted())
