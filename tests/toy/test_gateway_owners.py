"""Who runs a gateway decides what --restart does with it: only what Hermes can do faithfully."""

from unittest import mock

from support import WINDOWS, edit, lean, slow, write
from support.gateway import COMMAND, GatewayCase
from support.toy_gateway import Gateway


class OwnerCase(GatewayCase):
    def outdated(self, **how):
        gateway = Gateway(self, **how)
        self.applied = lean.apply(self.options)
        return gateway

    def assert_offered(self):
        """By the apply, and by a check, which asks Hermes nothing."""
        with mock.patch.object(lean, "_start", side_effect=AssertionError("a check ran Hermes")):
            checked = lean.check(self.options)
        for result in (self.applied, checked):
            self.assertEqual(result.standing.kind, "restart")
            self.assertIn(COMMAND, result.standing.next_step)

    def assert_untouched(self, gateway):
        self.assertEqual((gateway.commands(), gateway.was_restarted(), gateway.state()), ([], False, "running"))

    def assert_left_to_the_user(self, gateway, words):
        for result in (self.applied, lean.check(self.options)):
            self.assertEqual((result.standing.kind, result.restart_caution), ("restart_by_hand", ""))
            self.assertIn(words, result.standing.next_step)
            self.assertNotIn(COMMAND, result.message)
        answer = self.json(COMMAND, code=1)
        self.assert_failed(answer, words)
        self.assertEqual((answer["gateways"], len(answer["message"].splitlines())), (["default"], 1))
        self.assert_untouched(gateway)


class StartedByHand(OwnerCase):
    def test_it_is_not_touched_and_the_user_gets_one_line(self):
        self.assert_left_to_the_user(self.outdated(conditions=["busy"]), "in its own terminal")

    @slow
    def test_one_that_is_up_to_date_is_not_said_to_send_the_old_wording(self):
        self.given("--yes")
        gateway = Gateway(self)
        answer = self.json(COMMAND, code=1)
        self.assert_failed(answer, "in its own terminal")
        self.assertNotIn("old wording", answer["message"])
        self.assert_untouched(gateway)

    @slow
    def test_another_profiles_service_is_restarted_without_it(self):
        served = self.service(self.profile("bot"))
        by_hand = self.outdated()
        self.assert_offered()
        answer = self.json(COMMAND, code=1)
        self.assertRegex(answer["message"], "default: .*its own terminal.*bot: The gateway has restarted")
        self.assertEqual((answer["gateways"], served.was_restarted()), (["default"], True))
        self.assert_untouched(by_hand)

    @slow
    def test_a_hermes_that_cannot_say_who_runs_it_is_not_asked_to_restart_it(self):
        edit(self.root / "hermes_cli/gateway.py", "return SimpleNamespace(", "raise OSError(")
        self.assert_left_to_the_user(self.outdated(conditions=["service"]), "in its own terminal")

    @slow
    def test_a_release_that_would_take_it_from_its_supervisor_is_not_asked_either(self):
        (self.root / "hermes_cli/gateway_supervised_restart.py").unlink()
        self.assert_left_to_the_user(self.outdated(supervised=True), "in its own terminal")


class Services(OwnerCase):
    def assert_hermes_restarts(self, gateway):
        self.assert_offered()
        self.assert_restarted(self.json(COMMAND), gateway)
        self.assertEqual(gateway.commands(), ["restart"])
        self.assert_no_word_of_gateways("--check")

    def test_one_that_hermes_reports_is_restarted(self):
        self.assert_hermes_restarts(self.outdated(conditions=["service"]))

    @slow
    def test_one_with_an_external_supervisor_is_restarted(self):
        self.assert_hermes_restarts(self.outdated(supervised=True))

    @slow
    def test_a_scheduled_task_counts_on_windows_alone(self):
        gateway = self.outdated(conditions=["windows-task"])
        if WINDOWS:
            self.assert_hermes_restarts(gateway)
        else:
            self.assert_left_to_the_user(gateway, "in its own terminal")

    @slow
    def test_a_release_that_detaches_is_not_told_to_where_a_service_runs_it(self):
        self.assert_hermes_restarts(self.outdated(conditions=["service", "newest"]))


@slow
class Detaching(OwnerCase):
    def test_hermes_refuses_while_work_runs_and_restarts_it_afterwards(self):
        gateway = self.outdated(conditions=["newest", "busy"])
        self.assert_offered()
        answer = self.json("--yes", COMMAND, code=1)  # our --yes is for the apply
        self.assert_failed(answer, "One job is still running.", "still runs")
        self.assertEqual((answer["restart_needed"], gateway.was_restarted()), (True, False))
        gateway.clear("busy")
        self.assert_restarted(self.json(COMMAND), gateway)
        self.assertEqual(gateway.commands(), ["restart --detach"] * 2)

    def test_one_that_dies_has_not_restarted_though_its_command_exits_0(self):
        self.outdated(conditions=["needs-key", "newest"], variables={"TOY_KEY": "only in its terminal"})
        self.assert_failed(self.json(COMMAND, code=1), "are down", "The toy platform has no key.", "gateway run`")


class OfAChat(OwnerCase):
    def outdated(self, *conditions):
        return super().outdated(conditions=["newest", *conditions], of_a_chat=True)

    def test_an_idle_one_is_stopped_and_none_takes_its_place(self):
        write(self.home / "cron/jobs.json", {"jobs": [{"name": "paused", "enabled": False}]})
        gateway = self.outdated()
        self.assert_offered()
        answer = self.json(COMMAND)
        self.assertEqual((answer["state"], answer["restarted"], answer["restart_needed"]), ("ok", None, False))
        self.assertIn("Your next chat starts a new one.", answer["message"])
        self.assertEqual((gateway.commands(), gateway.state()), (["stop"], None))

    def test_a_busy_one_is_left_to_its_work(self):
        gateway = self.outdated("busy")
        self.assert_failed(self.json(COMMAND, code=1), "not idle", COMMAND)
        self.assert_untouched(gateway)

    @slow
    def test_one_with_messaging_is_left_to_the_user(self):
        self.assert_left_to_the_user(self.outdated("messaging"), "`hermes -p default gateway stop`")

    @slow
    def test_one_with_any_profiles_jobs_or_an_unreadable_list_of_them_is_left_to_the_user(self):
        jobs = write(self.profile("bot") / "cron/jobs.json", {"jobs": [{"name": "daily"}]})
        gateway = self.outdated()
        self.assert_left_to_the_user(gateway, "`hermes -p default gateway stop`")
        write(jobs, "{")
        self.assert_left_to_the_user(gateway, "`hermes -p default gateway stop`")

    @slow
    def test_a_stop_that_leaves_it_running_is_a_failure(self):
        self.outdated()
        edit(self.root / "hermes_cli/gateway.py", '"stop":\n        stop()', '"stop":\n        print("No luck.")')
        self.assert_failed(self.json(COMMAND, code=1), "still runs", "No luck.")
