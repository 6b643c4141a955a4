"""A restart that goes wrong, or takes long, does no harm and is reported as what it is."""

from unittest import mock

from support import edit, lean, slow, write
from support.gateway import COMMAND, GatewayCase
from support.impatient import impatience
from support.toy_gateway import Gateway, wait_until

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
    def test_a_detached_one_that_dies_has_not_restarted_though_its_command_exits_0(self):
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
    def test_one_that_had_lost_a_platform_before_is_as_good_as_it_was(self):
        gateway = self.older_gateway(conditions=["degraded"])
        answer = self.json("--restart")
        self.assertEqual((answer["restarted"], gateway.was_restarted(), gateway.state()), (True, True, "degraded"))

    def test_a_restart_that_stops_it_and_crashes_ends_with_a_running_gateway(self):
        gateway = self.older_gateway(conditions=["no-aiohttp"])
        self.assert_restarted(self.json("--restart"), gateway)

    @mock.patch.object(lean, "SERVICE_START_SECONDS", 0)
    @slow
    def test_a_restart_that_stops_it_and_sees_nothing_to_start_ends_with_a_running_gateway(self):
        gateway = self.older_gateway(conditions=["stale-view"])
        self.assert_restarted(self.json("--restart"), gateway)

    @slow
    @mock.patch.object(lean, "SERVICE_START_SECONDS", 0)
    def test_none_is_started_in_place_of_a_service_that_we_cannot_see(self):
        gateway = self.older_gateway(conditions=["system-service"])
        self.assert_failed(self.json("--restart", code=1), "are down")
        self.assertNotIn("run", gateway.commands())

    @slow
    def test_another_profiles_service_does_not_keep_it_down(self):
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

    @slow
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
    def test_an_interrupt_says_that_it_may_be_down(self):
        self.older_gateway()
        with mock.patch.object(lean, "_restart_gateway", side_effect=KeyboardInterrupt):
            said = self.cli("--restart", code=130).err
        self.assertRegex(said, "(?s)may be down.*gateway status")
        self.assertNotIn("Nothing was changed", said)

    @slow
    def test_of_two_gateways_the_one_that_failed_is_named(self):
        good = Gateway(self)
        self.older_gateway(self.profile("bot"), conditions=["newest", "busy"])
        answer = self.json("--restart", code=1)
        self.assertEqual((answer["restarted"], answer["gateways"], good.was_restarted()), (False, ["bot"], True))
        self.assertRegex(answer["message"], "bot: The gateway was not restarted")


class Variables(GatewayCase):
    @slow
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
