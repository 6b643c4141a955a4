"""The two promises of test_promises.py, to those who use release 2.0. See release_2_0/record.py."""

import json
import re

from support import edit, lean, slow, tree, write
from support.promises import RELEASE_2_0, OldCase, OldRequests
from support.prose import prose, use_quoted_sentences

from migrations import test_promises as earlier

STORED_AS_TEXT = ("__init__.py", "plugin.yaml", "measured.json", "report.json")


class Interface(earlier.InterfaceTests, OldCase):
    release = RELEASE_2_0

    def test_the_windows_functions_from_python(self):
        self.assertEqual(lean.profiles(self.options), ("default",))
        lean.set_switch(self.options, "slim_layer", True)
        self.assertEqual(lean.switches(self.options).slim_layer, True)
        self.assertEqual(lean.set_wording(self.options, "tool", "terminal", "Mine."), "")
        self.assertEqual(lean.load_config(lean.config_files(self.options))["tool_descriptions"]["terminal"], "Mine.")
        self.assertEqual(lean.reset_wording(self.options, "tool", "terminal"), "")
        plan = lean.set_auto(self.options, True, dry_run=True)
        self.assertEqual((plan.action, plan.mode, plan.cause), ("auto", "", "never"))
        self.assertRegex(lean.translate(plan.message, "zh-TW"), "[\u4e00-\u9fff]")


class OldBlocks(earlier.BlockTests, OldRequests):
    release = RELEASE_2_0


class OldConfigs(earlier.ConfigTests, OldRequests):
    release = RELEASE_2_0


class OldState(earlier.StateTests, OldCase):
    release = RELEASE_2_0

    def test_its_warnings_and_notes_are_still_shown_in_chinese(self):
        def latin_words(text):
            return set(re.findall("[A-Za-z]+", text))

        self.put_as_if_current("state-with-warnings.json")
        result, then = lean.check(self.options), self.release.fixture("warnings.json")
        shown = {each: lean.translate(each, "zh-TW") for each in (*result.warnings, *result.notes)}
        self.assertGreater(len(then), 15)
        for english, chinese in then.items():
            with self.subTest(english):
                self.assertIn(english, shown)
                self.assertLessEqual(latin_words(shown[english]), latin_words(chinese), shown[english])


class OldPlugin(OldRequests):
    release = RELEASE_2_0

    def setUp(self):
        super().setUp()
        self.plugin, self.before = self.home / "plugins/hermes-lean", set(tree(self.home))
        for name in STORED_AS_TEXT:
            content = self.release.generated(f"plugin/{name}.txt")
            write(self.plugin / name, content.replace(b'"<root>"', json.dumps(str(self.root)).encode()))
        self.settings()
        self.put(lean.STATE_FILE)

    def settings(self, **settings):
        super().settings(**settings, plugins={"enabled": ["hermes-lean"]})

    def test_the_fixture_fits_the_toy(self):
        self.assert_sends_as_then("every key", by_old_code=True)

    def test_an_apply_replaces_it_and_stays_in_automatic_mode(self):
        code = self.plugin / "__init__.py"
        old, answer = code.read_bytes(), self.json("--check", "--exit-code", code=3)
        self.assertEqual(answer["mode"], "auto")
        self.assertEqual(self.json("--yes")["mode"], "auto")
        self.cli("--check", "--exit-code")
        self.assertEqual(self.targets(), self.original)
        self.assert_sends_as_then("every key")
        over_the_old_one = code.read_bytes()
        self.cli("--restore")
        self.cli("--auto", "on", "--yes")
        self.assertEqual(over_the_old_one, code.read_bytes())
        self.assertEqual(answer["changed"], [] if old == code.read_bytes() else [str(self.plugin)])

    @slow
    def test_it_is_captured_as_it_was_written(self):
        capture = self.scratch / "capture.json"
        self.cli("--capture", capture)
        self.cli("--restore")
        self.cli("--yes", "--config", capture)
        self.assert_sends_as_then("every key")

    @slow
    def test_a_restore_removes_it(self):
        self.cli("--restore", "--purge")
        self.assertEqual(set(tree(self.home)), {*self.before, "config.yaml"})
        self.assertNotIn("hermes-lean", (self.home / "config.yaml").read_text())


class CopyOfTheShippedFile(OldCase):
    release = RELEASE_2_0

    def test_its_statements_are_sent_for_the_sentences_that_they_were_read_against(self):
        self.use("shipped copy")
        use_quoted_sentences(self.root)
        original = prose(self.request().tools)
        self.assertEqual(self.json("--yes")["warnings"], [])
        sent, then = prose(self.request().tools), self.release.fixture("shipped-copy-sent.json")
        for name in ("terminal", "memory.content"):
            self.assertEqual(sent[name], then[name])
            self.assertLess(len(sent[name]), len(original[name]))

    @slow
    def test_a_sentence_that_has_changed_since_is_sent_in_full(self):
        self.use("shipped copy")
        use_quoted_sentences(self.root)
        self.cli("--yes")
        edit(self.root / "tools/registry.py", "Execute shell commands.", "Execute shell commands as root.")
        self.assertIn("Execute shell commands as root.", self.request().tools["terminal"]["description"])

    def test_each_tie_of_the_whole_file_is_on_record_for_every_sentence_that_it_was(self):
        records = json.loads(self.release.from_history(lean.RECORDS_NAME))["records"]
        for name in (lean.SHIPPED_NAME, lean.SLIM_NAME):
            copy = write(self.scratch / "copy.json", self.release.from_history(name))
            entries = lean._config_of([copy], {}).entries
            self.assertTrue(entries)
            for entry in entries:
                rows = [row for row in records[f"{entry.kind} {entry.name}"] if len(row) == 4]
                for tie in entry.wording["ties"]:
                    quotes, key = {each for quotes in tie["quotes"] for each in quotes}, lean._statement_key(tie)
                    then = {row[2].partition("/")[0] for row in rows if row[0] in quotes and row[1] == key}
                    now = {each.partition("/")[0] for each in tie["read"]}
                    self.assertTrue(then and then <= now, f"{entry.name}: {quotes}")
