"""A restart that goes wrong, or takes long, does no harm and is reported as what it is."""

from unittest import mock

from support import edit, lean, slow, write
from support.gateway import COMMAND, GatewayCase
from support.impatient import impatience
from support.toy_gateway import wait_until

CRASH = """def restart(options):
    raise ValueError(f"bad key {(home() / '.env').read_text()} {os.environ['TOY_TOKEN']} https://ann:hunter2@host")"""


class Outcomes(GatewayCase):
    """What we say is what the gateway says of itself."""

    @slow
    def test_one_that_dies_after_starting_has_not_restarted(self):
        gateway = self.older_gateway()
        gateway.set("needs-key")
        answer = self.json("--restart", code=1)
        self.assert_failed(answer, "messaging and cron jobs are down", "The toy platform has no key.", "gateway start")
        self.assertIsNone(gateway.state())
        self.assertEqual(gateway.commands(), ["restart"])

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

    @slow
    @mock.patch.object(lean, "SERVICE_START_SECONDS", 0)
    def test_a_service_that_brings_none_back_is_reported_and_none_is_started_in_its_place(self):
        gateway = self.older_gateway(conditions=["broken-service"])
        result = lean.restart(self.options)
        self.assert_failed(vars(result), "are down", "gateway start")
        self.assertEqual((result.standing.kind, gateway.was_restarted(), gateway.state()), ("failed", False, None))

    def test_what_a_crash_prints_is_shown_without_any_key(self):
        write(self.home / ".env", "TOY_API_KEY=not-for-any-eyes\nexport ODDLY_NAMED='nor-is-this-one' # mine\n")
        self.environ(TOY_TOKEN="of-the-shell")
        gateway = self.older_gateway()
        edit(self.root / "hermes_cli/gateway.py", "def restart(options):", CRASH)
        answer = self.json("--restart", code=1)
        self.assert_failed(answer, "still runs", "ValueError: bad key", "ODDLY_NAMED", "***@host")
        self.assertNotRegex(str(answer), "not-for-any-eyes|nor-is-this-one|of-the-shell|hunter2")
        self.assertEqual((answer["gateways"], gateway.was_restarted()), (["default"], False))

    @slow
    def test_one_that_is_finishing_its_work_is_no_error(self):
        gateway = self.older_gateway(conditions=["busy"])
        with impatience():
            restarted = self.json("--restart")
        for answer in (restarted, self.json("--check", "--exit-code")):
            self.assertEqual((answer["state"], answer["finishing"], answer["restarted"]), ("ok", True, None))
            self.assertIn("finishing its work", answer["message"])
            self.assertNotIn(COMMAND, answer["message"])
        self.assertEqual(lean.check(self.options).standing.kind, "finishing")
        gateway.clear("busy")
        wait_until(lambda: gateway.state() == "running")
        self.assert_no_word_of_gateways("--check")

    @slow
    def test_work_that_ends_soon_is_waited_for(self):
        gateway = self.older_gateway(conditions=["busy"])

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
        good = self.service()
        self.older_gateway(self.profile("bot"), conditions=["newest", "busy"])
        answer = self.json("--restart", code=1)
        self.assertEqual((answer["restarted"], answer["gateways"], good.was_restarted()), (False, ["bot"], True))
        self.assertRegex(answer["message"], "bot: The gateway was not restarted")
