"""The shipped wording on the toy, which is a Hermes that has rewritten nearly every sentence."""

from support import SLIM, ToyCase, edit, slow
from support.prose import prose, use_quoted_sentences

PREAMBLE = "## Skills\nLook through this list before you answer, and open whichever skill might help.\n"


class Shipped(ToyCase):
    def setUp(self):
        super().setUp()
        (self.data / "overrides/compact-overrides.json").unlink()

    def assert_hides_nothing(self, *arguments):
        original = self.request()
        self.assertEqual(self.json("--yes", *arguments)["warnings"], [])
        sent = self.request()
        head, _, rest = original.prompt.partition("<available_skills>")
        for line in (head + rest.partition("</available_skills>")[2]).splitlines():
            self.assertIn(line, sent.prompt)
        return original, sent

    def test_it_applies_though_only_the_heading_of_the_skills_preamble_is_left(self):
        use_quoted_sentences(self.root)
        original, sent = self.assert_hides_nothing()
        self.assertRegex(sent.prompt, rf"{PREAMBLE}+<available_skills>\ncreative:\n- poems: \w")
        self.assertIn("</available_skills>\n\nOnly proceed if none fits.", sent.prompt)
        before, after = prose(original.tools), prose(sent.tools)
        self.assertEqual([name for name in before if after.get(name) != before[name]], ["terminal", "memory.content"])
        self.assertLess(len(after["terminal"]), len(before["terminal"]))

    @slow
    def test_with_the_slim_layer_and_in_automatic_mode(self):
        self.assert_hides_nothing("--add-config", SLIM, "--auto", "on")

    @slow
    def test_however_else_that_preamble_is_rewritten(self):
        builder = self.root / "agent/prompt_builder.py"
        for old, new in (
            ("\\n\\nOnly proceed if none fits.", ""),
            ("Only proceed if", "Go on if"),
            ("## Skills\\n", "## Skills (mandatory)\\n"),
            ("## Skills\\n", "# Abilities\\n"),
            ("Look through this list before you answer, and open whichever skill might help.\\n\\n", ""),
        ):
            with self.subTest(old):
                self.cli("--restore")
                builder.write_bytes(self.original["agent/prompt_builder.py"])
                edit(builder, old, new)
                self.assert_hides_nothing()

    @slow
    def test_strict_names_the_sentences_that_are_sent_in_full(self):
        self.assertRegex(self.refused("--yes", "--strict"), r"\d+ sentences are newer")
