"""A real gateway, which outlives an apply, and the requests of the platforms that it serves."""

import json
import re

import real
from lab_gateway import PLATFORM
from support import PROJECT, git


class Running(real.WithGateway):
    def pid(self):
        return json.loads((self.home / "gateway.pid").read_bytes())["pid"]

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
        self.gateway.step("start")
        own, first_pid = self.say("ann"), self.pid()

        self.assertIn("hermes gateway restart", self.cli("--yes"))
        checked = self.json("--check", "--exit-code")
        self.assertEqual(checked["state"], "ok")
        self.assert_restart(checked, needed=True)

        self.assertEqual(self.say("bob").tools, own.tools, "the old process still sends Hermes's text")
        self.assertEqual(self.pid(), first_pid, "nothing restarts it unasked")
        checked = self.json("--check", "--exit-code", code=3)
        self.assertEqual((checked["state"], checked["cause"]), ("needs_apply", "not_sent"))
        self.assertEqual(checked["unsent_platforms"], [PLATFORM])

        restarted = self.json("--restart")
        self.assertIs(restarted["restarted"], True)
        self.assert_restart(restarted, needed=False)
        self.assertNotEqual(self.pid(), first_pid)
        self.assertLess(self.say("cai").tokens, own.tokens / 2)
        self.assert_restart(self.json("--check", "--exit-code"), needed=False)

        self.assertIs(self.json("--restore", "--restart")["restarted"], True)
        self.assertEqual(self.say("dee").tools, own.tools)

        self.leave_gateway()
        self.assertTrue((self.home / "gateway.pid").exists())
        self.assertNotIn("gateway", self.cli("--yes").lower(), "a dead gateway's file is no alarm")
        self.assert_restart(self.json("--check", "--exit-code"), needed=False)


class InAutomaticMode(Running, real.RealCase):
    def test_after_a_restart_each_chat_is_short_and_lean_speaks_of_its_own(self):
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


real.for_each_release(globals(), ["0.19.0", "0.22.2"])(Platforms)


class PlatformsOfTheBusyInstall(Platforms, real.BusyCase):
    pass
