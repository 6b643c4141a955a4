"""For the tests of gateways: a toy whose gateway is older than the apply."""

from support import PreparedCase, write
from support.toy_gateway import Gateway, put_hermes_on_path

COMMAND = "--restart"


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
