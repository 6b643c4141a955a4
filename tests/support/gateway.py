"""For the tests of gateways: a toy whose gateway is older than the apply."""

from support import PreparedCase, write
from support.toy_gateway import Gateway, put_hermes_on_path

COMMAND = "--restart"


class GatewayCase(PreparedCase):
    def setUp(self):
        super().setUp()
        put_hermes_on_path(self)

    def service(self, home=None, conditions=(), **how):
        """Start a gateway that a service runs."""
        return Gateway(self, home, conditions=["service", *conditions], **how)

    def older_gateway(self, home=None, conditions=(), **how):
        gateway = self.service(home, conditions, **how)
        self.cli("--yes")
        return gateway

    def profile(self, name):
        return write(self.home / "profiles" / name / "config.yaml", {}).parent

    def assert_named(self, answer, *profiles):
        self.assertEqual((answer["restart_needed"], answer["gateways"]), (True, list(profiles)))
        self.assertIn("gateway still sends the old wording", answer["message"])
        self.assertNotRegex(answer["message"], "gateway restart|(?i:every chat)", "a terminal's chats are not its own")

    def assert_restarted(self, answer, gateway, description="Run it."):
        self.assertEqual((answer["state"], answer["restarted"], answer["restart_needed"]), ("ok", True, False))
        self.assertEqual((gateway.was_restarted(), gateway.state()), (True, "running"))
        self.assertIn(description, gateway.tools()["terminal"]["description"])

    def assert_failed(self, answer, *words):
        self.assertEqual((answer["state"], answer["restarted"], answer["finishing"]), ("error", False, False))
        self.assertNotIn("has restarted", answer["message"])
        for each in words:
            self.assertIn(each, answer["message"])

    def assert_no_word_of_gateways(self, *arguments):
        shown = self.cli(*arguments)
        self.assertNotIn("gateway", shown.out + shown.err)
        self.assertFalse(self.json("--check")["restart_needed"])
