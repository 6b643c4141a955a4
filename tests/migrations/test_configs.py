"""Configs and drafts that were written for, or by, each earlier release keep their meaning."""

import codecs

from support import WINDOWS, edit, slow, write
from support.prose import prose, use_quoted_sentences
from support.releases import DRAFT, RELEASES, OldCase, OldRequests, for_each_release

ENCODINGS = {
    "utf-8": (b"", codecs.BOM_UTF8),
    "utf-16-le": (b"", codecs.BOM_UTF16_LE),
    "utf-16-be": (b"", codecs.BOM_UTF16_BE),
    "utf-32-le": (codecs.BOM_UTF32_LE,),
}


@for_each_release(globals(), OldRequests)
class Stacks:
    @slow
    def test_each_gives_the_request_that_it_gave(self):
        for stack in self.release.stacks:
            with self.subTest(stack):
                self.use(stack)
                self.cli("--yes")
                self.assert_sends_as_then(stack)


@slow
class AsOtherSystemsHaveThem(OldCase):
    release = RELEASES["1.0"]

    def test_the_text_that_only_windows_gets(self):
        self.cli("--yes")
        reworded = "\nNote: on Windows, two names.\n\nThe shell here is bash."
        self.assertEqual(reworded in self.request().prompt, WINDOWS)

    def test_every_encoding_gives_the_same_blocks(self):
        self.use("layers")
        self.cli("--yes")
        blocks, text = self.targets(), self.release.configs("layers")[1].read_text("utf-8").replace("\n", "\r\n")
        for encoding, marks in ENCODINGS.items():
            for mark in marks:
                with self.subTest(encoding=encoding, mark=mark):
                    write(self.data / "overrides.d/50-mine.json", mark + text.encode(encoding))
                    self.cli("--yes")
                    self.assertEqual(self.targets(), blocks)


@for_each_release(globals(), OldCase, since="2.1")
class OwnTies:
    def test_they_send_the_same_words_in_the_same_order(self):
        cases = self.use_own_ties()
        self.cli("--yes")
        tools, then = self.request().tools, self.release.fixture("own-ties-sent.json")
        # One change is meant. Release 2.0 made this drop and 2.1 did not, and the user's tie says to make it.
        then["a_drop_gives_way_beside_untied_text"] = "Search boards. Max 20. Closed boards are left out."
        for name, case in cases.items():
            with self.subTest(name):
                self.assertLess(len(then[name]), len(case["text"]), "no tie of this case was in force")
                self.assertEqual(tools[name]["description"].split(), then[name].split())


@for_each_release(globals(), OldCase, since="2.0", slow_before="2.2")
class CopyOfTheShippedFile:
    def test_its_statements_stand_for_the_sentences_that_they_were_read_against_and_no_others(self):
        self.use("shipped copy")
        use_quoted_sentences(self.root)
        original = prose(self.request().tools)
        self.assertEqual(self.json("--yes")["warnings"], [])
        sent, then = prose(self.request().tools), self.release.fixture("shipped-copy-sent.json")
        for name in ("terminal", "memory.content"):
            self.assertEqual(sent[name], then[name])
            self.assertLess(len(sent[name]), len(original[name]))
        edit(self.root / "tools/registry.py", "Execute shell commands.", "Execute shell commands as root.")
        self.assertIn("Execute shell commands as root.", self.request().tools["terminal"]["description"])


class CopyWithAReviewedRecord(OldCase):
    """Release 1.0's shipped wording was plain text, with a record of the sentences that it was read against."""

    release = RELEASES["1.0"]

    def setUp(self):
        super().setUp()
        self.copy = self.use_only((self.release.folder / "configs/shipped-copy.json").read_bytes())

    def test_it_opens_and_the_users_own_entries_in_it_are_sent(self):
        edit(self.copy, "Read a file, numbered.", "My own words.")
        edit(self.copy, '"gone_tool":', '"memory": "Mine too.", "gone_tool":')
        self.cli("--yes")
        sent = prose(self.request().tools)
        self.assertIn("My own words.", sent["read_file"])
        self.assertIn("Mine too.", sent["memory"])

    def test_a_sentence_that_hermes_added_or_changed_is_sent(self):
        registry, builder = self.root / "tools/registry.py", self.root / "agent/prompt_builder.py"
        edit(registry, "numbers its lines for you.", "numbers its lines for you. Lists folders.")
        edit(registry, "The command line to run.", "The command line to run, in ASCII.")
        edit(builder, "about how it went.", "about how it went. Then rest.")
        edit(builder, "might help.", "might help. Open two at most.")
        self.cli("--yes")
        request = self.request()
        self.assertIn("Lists folders.", prose(request.tools)["read_file"])
        self.assertIn("The command line to run, in ASCII.", prose(request.tools)["terminal.command"])
        self.assertIn("Then rest.", request.prompt)
        self.assertIn("Open two at most.", request.prompt)

    def test_a_clause_that_hermes_added_to_a_sentence_is_sent(self):
        edit(self.root / "tools/registry.py", "and waits for it.", "and waits for it, and never retry.")
        edit(self.root / "tools/registry.py", "at most 600.", "at most 600, and never retry.")
        edit(self.root / "model_tools.py", "at once.", "at once, and never retry.")
        self.cli("--yes")
        sent = prose(self.request().tools)
        for name in ("terminal", "terminal.timeout", "delegate_task"):
            with self.subTest(name):
                self.assertIn("and never retry", sent[name])


@for_each_release(globals(), OldCase, since="2.2")
class Draft:
    """Its statements are paraphrases, which a new draft may no longer make."""

    def setUp(self):
        super().setUp()
        self.use_shipped_wording()
        write(self.data / DRAFT, (self.release.folder / "configs/draft.json").read_bytes())

    def test_its_statements_are_sent_until_their_sentences_change(self):
        own, then = self.drafted_texts(), self.release.fixture("draft-sent.json")
        self.assertEqual([name for name in own if own[name] == then[name]], [], "the draft had no effect on these")
        self.assertEqual(self.json("--yes")["warnings"], [])
        self.assertEqual(self.drafted_texts(), then)
        edit(self.root / "tools/registry.py", "and waits for it.", "and waits for it, and never retry.")
        self.assertIn("and waits for it, and never retry.", self.drafted_texts()["terminal"])

    def test_a_new_worksheet_asks_what_went_unanswered_and_not_what_was_answered(self):
        self.cli("--draft", self.user / "worksheet.txt", "--yes")
        worksheet = (self.user / "worksheet.txt").read_text("utf-8")
        self.assertRegex(worksheet, r"(?m)^\[\w+\] The folder stays the same between calls\.")
        self.assertNotRegex(worksheet, r"(?m)^\[\w+\] Runs one command")
