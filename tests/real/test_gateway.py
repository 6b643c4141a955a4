"""A real gateway, which outlives an apply, and the requests of the platforms that it serves."""

import json
import re
import secrets
import sys

from lab.gateway import PLATFORM
from support import PROJECT, TESTS, git, real, write


class Running(real.WithGateway):
    def pid(self):
        return json.loads((self.home / "gateway.pid").read_bytes())["pid"]

    def environment_of_gateway(self):
        return self.offline("cat", f"/proc/{self.pid()}/environ")

    def assert_restart(self, answer, needed):
        self.assertEqual((answer["restart_needed"], answer["gateways"]), (needed, ["default"] * needed))


@real.for_each_release(globals(), ["0.19.0", "0.22.2"])  # the first keeps state.db in WAL mode, with prompts inline
class FromAFreshClone(Running):
    def cli(self, *arguments, code=0):
        """As the README has it, with no option that says where Hermes is."""
        return self.offline(self.scratch / "clone/apply_compact.sh", *arguments, code=code)

    def test_an_apply_reaches_the_gateway_with_the_restart_that_it_asks_for(self):
        git(self.scratch, "clone", "-q", PROJECT, "clone")
        self.environ(HERMES_HOME=self.home)
        self.write_settings({"approvals": {"destructive_slash_confirm": False}})  # or /new asks first
        self.gateway.step("start")
        own, first_pid = self.say("ann"), self.pid()

        self.assertIn("--restart", self.cli("--yes"))
        checked = self.json("--check", "--exit-code")
        self.assertEqual(checked["state"], "ok")
        self.assert_restart(checked, needed=True)

        self.assertEqual(self.say("bob").tools, own.tools, "the old process still sends Hermes's text")
        self.assertEqual(self.pid(), first_pid, "nothing restarts it unasked")
        checked = self.json("--check", "--exit-code", code=3)
        self.assertEqual((checked["state"], checked["cause"]), ("needs_apply", "not_sent"))
        self.assertEqual(checked["unsent_platforms"], [PLATFORM])

        self.environ(HERMES_YOLO_MODE=1, NOT_OF_HERMES=1)
        restarted = self.json("--restart")  # for lack of aiohttp, the restart of 0.22.2 itself crashes
        self.assertIs(restarted["restarted"], True)
        self.assert_restart(restarted, needed=False)
        self.assertNotEqual(self.pid(), first_pid)
        self.assertIn("NOT_OF_HERMES=1", self.environment_of_gateway())
        self.assertNotIn("HERMES_YOLO_MODE", self.environment_of_gateway())
        self.assertLess(self.say("cai").tokens, own.tokens / 2)

        self.assertIn(own.prompt[:3000], self.say("bob", "again").prompt)
        checked = self.json("--check", "--exit-code")
        self.assert_restart(checked, needed=False)
        self.assertEqual(checked["long_chats"], {PLATFORM: 1}, "that of bob, for ann has been silent since the apply")
        self.say("bob", "/new", reply="reset|[Ss]ession")
        self.assertEqual(self.json("--check", "--exit-code")["long_chats"], {})
        self.assertLess(self.say("bob").tokens, own.tokens / 2)

        self.assertIs(self.json("--restore", "--restart")["restarted"], True)
        self.assertEqual(self.say("dee").tools, own.tools)

        self.leave_gateway()
        self.assertTrue((self.home / "gateway.pid").exists())
        self.assertNotIn("gateway", self.cli("--yes").lower(), "a dead gateway's file is no alarm")
        self.assert_restart(self.json("--check", "--exit-code"), needed=False)


class InAutomaticMode(Running, real.RealCase):
    def test_after_a_restart_each_chat_is_short_and_lean_speaks_of_its_own(self):
        self.add_package("aiohttp")  # with it, Hermes's own restart does not crash
        self.gateway.step("start")
        own = self.say("ann")
        self.assert_restart(self.json("--auto", "on", "--yes"), needed=True)
        self.assertIs(self.json("--restart")["restarted"], True)

        ours = self.say("bob")
        self.assertLess(ours.tokens, own.tokens / 2)
        self.assertIn(own.prompt[:3000], self.say("ann", "again").prompt, "a resumed chat keeps its long prompt")
        self.assert_restart(self.json("--check", "--exit-code"), needed=False)
        saved = re.search(r"saves about ([\d,]+) tokens", self.say("bob", "/lean", reply="hermes-lean").screen)
        self.assertAlmostEqual(int(saved[1].replace(",", "")) / (own.tokens - ours.tokens), 1, delta=0.15)
        for nick in ("ann", "cai"):  # a chat from before the change, and one that has not begun
            self.assertIn("cannot tell", self.say(nick, "/lean", reply="hermes-lean").screen)


class HardRestarts(Running, real.RealCase):
    def test_one_whose_key_was_only_in_its_terminal_is_reported_as_down(self):
        self.add_package("aiohttp")
        self.write_settings({"platforms": {"api_server": {"enabled": True}}})
        self.gateway.step("start", {"API_SERVER_KEY": secrets.token_hex(32)})
        write(self.home / ".env", "")  # the new one has no IRC to fall back on
        answer = self.json("--restart", code=1)
        self.assertEqual((answer["state"], answer["restarted"]), ("error", False))
        self.assertRegex(answer["message"], "(?s)messaging and cron jobs are down.*API_SERVER_KEY.*gateway run")
        self.assertEqual(json.loads((self.home / "gateway_state.json").read_bytes())["gateway_state"], "startup_failed")

    def test_one_that_hermes_has_stopped_and_takes_for_running_comes_back(self):
        self.add_package("aiohttp")
        # Hermes remembers a live gateway for 2 s, in which an idle one often stops. This makes that certain.
        self.alter("gateway/host_attach.py", "HOST_GATEWAY_CACHE_TTL_S = 2.0", "HOST_GATEWAY_CACHE_TTL_S = 600.0")
        self.gateway.step("start")
        first_pid = self.pid()
        self.assertIs(self.json("--restart")["restarted"], True)
        self.assertNotEqual(self.pid(), first_pid)
        self.assertIn("terminal", self.say("ann").tools)

    def test_a_supervised_one_finishes_its_work_and_then_has_the_short_wording(self):
        self.gateway.step("start", {}, True)
        own = self.say("ann")
        self.assertEqual(self.json("--yes")["restart_caution"], "")
        self.gateway.step("begin_work", "ann")
        command = [sys.executable, TESTS / "support/impatient.py", "--hermes-root", self.home, "--restart", "--json"]
        restarted = json.loads(self.offline(*command))
        for answer in (restarted, self.json("--check", "--exit-code")):
            self.assertEqual((answer["state"], answer["finishing"], answer["restarted"]), ("ok", True, None))
            self.assertIn("finishing its work", answer["message"])
        self.gateway.step("end_work")
        self.assertLess(self.say("bob").tokens, own.tokens / 2)
        self.assert_restart(self.json("--check", "--exit-code"), needed=False)


class Platforms(real.WithGateway):
    def test_the_figure_of_cron_and_of_a_gateway_platform_is_the_wires(self):
        self.write_settings({"platform_toolsets": {PLATFORM: ["terminal", "file", "skills", "memory", "web"]}})
        self.json("--yes")
        self.gateway.step("start")
        for platform, sent in ((PLATFORM, self.say("ann")), ("cron", self.cron())):
            with self.subTest(platform):
                answer = self.json("--check", "--verify", "--strict", "--platform", platform)
                saving, on_the_wire = answer["saving"], sent.tokens_without_users_files
                self.assertEqual(answer["platform"], platform)
                self.assertEqual({part["name"] for part in saving["parts"] if part["kind"] == "tool"}, set(sent.tools))
                self.assertAlmostEqual(saving["after"]["tokens"], on_the_wire, delta=0.05 * on_the_wire)
        self.assertIn("telegram", self.json("--report", "--platform", "telegramm", code=1)["message"])


real.for_each_release(globals(), ["0.22.2"])(Platforms)


class PlatformsOfTheBusyInstall(Platforms, real.BusyCase):
    pass
