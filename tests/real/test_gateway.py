"""A real gateway, which outlives an apply, and the requests of the platforms that it serves."""

import json
import os
import re
import sys

from lab.gateway import PLATFORM
from lab.model import ANSWER
from support import PROJECT, TESTS, git, real, write

SYSTEMCTL = """#!/bin/sh
echo "$*" >>"$0.log"
case "$*" in
*is-active*) echo active ;;
*is-system-running*) echo running ;;
*show*) printf 'ActiveState=active\\nSubState=running\\n' ;;
esac
"""


class Running(real.WithGateway):
    def pid(self):
        return json.loads((self.home / "gateway.pid").read_bytes())["pid"]

    def assert_left_alone(self, *arguments):
        first_pid, answer = self.pid(), self.json(*arguments, "--restart", code=1)
        self.assertRegex(answer["message"], r"\A.*left alone.*in its own terminal\.\Z")
        self.assertEqual((answer["restarted"], self.pid()), (False, first_pid))
        self.assertEqual(json.loads((self.home / "gateway_state.json").read_bytes())["gateway_state"], "running")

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

        self.assertIn("stop and start it in its own terminal", self.cli("--yes"))
        checked = self.json("--check", "--exit-code")
        self.assertEqual(checked["state"], "ok")
        self.assert_restart(checked, needed=True)

        self.assertEqual(self.say("bob").tools, own.tools, "the old process still sends Hermes's text")
        self.assertEqual(self.pid(), first_pid, "nothing restarts it unasked")
        checked = self.json("--check", "--exit-code", code=3)
        self.assertEqual((checked["state"], checked["cause"]), ("needs_apply", "not_sent"))
        self.assertEqual(checked["unsent_platforms"], [PLATFORM])

        self.gateway.step("stop")
        self.gateway.step("start")
        self.assertLess(self.say("cai").tokens, own.tokens / 2)

        self.assertIn(own.prompt[:3000], self.say("bob", "again").prompt)
        checked = self.json("--check", "--exit-code")
        self.assert_restart(checked, needed=False)
        self.assertEqual(checked["long_chats"], {PLATFORM: 1}, "that of bob, for ann has been silent since the apply")
        self.say("bob", "/new", reply="reset|[Ss]ession")
        self.assertEqual(self.json("--check", "--exit-code")["long_chats"], {})
        self.assertLess(self.say("bob").tokens, own.tokens / 2)

        self.assert_restart(self.json("--restore"), needed=True)
        self.leave_gateway()
        self.assertTrue((self.home / "gateway.pid").exists())
        self.assertNotIn("gateway", self.cli("--yes").lower(), "a dead gateway's file is no alarm")
        self.assert_restart(self.json("--check", "--exit-code"), needed=False)


class InAutomaticMode(Running, real.RealCase):
    def test_after_a_restart_each_chat_is_short_and_lean_speaks_of_its_own(self):
        self.gateway.step("start", {}, "supervisor")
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


class SupervisedOnAnOldRelease(Running, real.RealCase):
    release = "0.19.0"

    def test_it_is_left_alone_as_that_restart_would_take_it_from_its_supervisor(self):
        self.gateway.step("start", {}, "supervisor")
        self.assert_left_alone()


class Owners(Running, real.RealCase):
    def test_one_that_was_started_by_hand_is_left_alone_and_finishes_its_job(self):
        self.gateway.step("start_with_a_job")
        self.assert_left_alone("--yes")
        self.assertIn(ANSWER, self.gateway.step("end_job"))

    def pretend_systemd(self):
        """A host, even where the tests run in a container, whose systemctl finds every unit active."""
        self.alter("hermes_platform/host/runtime.py", "    return _container_detected\n", "    return False\n")
        self.alter("hermes_cli/gateway.py", 'Path("/etc/systemd/system")', f"Path({str(self.scratch / 'system')!r})")
        for name in ("systemctl", "loginctl"):
            write(self.scratch / "bin" / name, SYSTEMCTL).chmod(0o755)
        bus = write(self.scratch / "run/bus", "")  # Hermes looks whether there is one
        self.environ(PATH=f"{self.scratch / 'bin'}:{os.environ['PATH']}", XDG_CONFIG_HOME=self.scratch / "xdg")
        self.environ(XDG_RUNTIME_DIR=bus.parent, DBUS_SESSION_BUS_ADDRESS=f"unix:path={bus}")

    def test_a_unit_under_xdg_config_home_or_of_the_system_is_restarted(self):
        self.pretend_systemd()
        self.gateway.step("start", {"PATH": os.environ["PATH"], "INVOCATION_ID": "1"}, "service")
        name = self.in_hermes("import json, hermes_cli.gateway as g; print(json.dumps(g.get_service_name()))")
        for folder, asked in (("xdg/systemd/user", f"--user is-active {name}"), ("system", f"is-active {name}")):
            with self.subTest(folder):
                unit, first_pid = write(self.scratch / folder / f"{name}.service", "[Service]\nUser=root\n"), self.pid()
                answer = self.json("--restart")
                unit.unlink()
                self.assertEqual((answer["restarted"], self.pid() != first_pid), (True, True))
                self.assertIn(asked, (self.scratch / "bin/systemctl.log").read_text().splitlines())

    def test_a_supervised_one_finishes_its_work_and_then_has_the_short_wording(self):
        self.gateway.step("start", {}, "supervisor")
        own = self.say("ann")
        self.assertIn("--restart", self.json("--yes")["next_step"])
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
