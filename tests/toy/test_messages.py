"""The command line speaks the user's language, and says little."""

import os
import shutil
import sys

from support import BASIC, SCRIPT, ToyCase, lean, run, slow, write
from support.prose import use_quoted_sentences


class Language(ToyCase):
    def said(self, *words, **variables):
        variables = {"LANGUAGE": "", "LC_ALL": "", "LANG": "en_US.UTF-8", "PYTHONIOENCODING": "utf-8", **variables}
        encoding = variables["PYTHONIOENCODING"]
        return run(
            sys.executable, SCRIPT, *self.where, *words, env={**os.environ, **variables}, encoding=encoding
        ).stdout

    @slow
    def test_it_follows_the_system_or_the_flag(self):
        taiwan = {"LANG": "zh_TW.UTF-8"}
        self.assertIn("需要套用", self.said("--check", **taiwan))
        self.assertIn("需要套用", self.said("--check", "--lang=zh-TW", PYTHONIOENCODING="cp950"))
        self.assertIn("範例", self.said("--lang", "zh-TW", "--help"))
        self.assertIn("An apply is due", self.said("--check"))
        self.assertIn("An apply is due", self.said("--check", "--lang", "en", **taiwan))
        self.assertIn("has its own wording", self.said("--check", "--json", "--lang", "zh-TW"))

    def test_without_the_catalog_it_is_english(self):
        script = write(self.user / "apply_compact.py", lean.Path(SCRIPT).read_bytes())
        shown = run(sys.executable, "-X", "utf8", script, *self.where, "--check", "--lang", "zh-TW").stdout
        self.assertIn("An apply is due", shown)

    @slow
    def test_errors_and_saved_warnings_are_in_chinese(self):
        self.configure({"tool_descriptions": {"termnal": "x"}})
        self.assertRegex(self.cli("--yes", "--lang", "zh-TW", code=1).err, "(?s)你是指「terminal」嗎.*下一步")
        self.apply({"tool_descriptions": {"terminal": "Long. " * 99}})
        self.assertIn("警告：terminal：比 Hermes 的原文還長", self.cli("--check", "--lang", "zh-TW").out)


class Brevity(ToyCase):
    @slow
    def test_an_apply_prints_at_most_nine_lines_with_the_result_first(self):
        tools = dict.fromkeys(("terminal", "read_file", "memory", "skill_view", "delegate_task"), "Long. " * 99)
        for config, count in ((BASIC, 5), ({"tool_descriptions": tools}, 8)):
            self.configure(config)
            printed = self.cli("--yes")
            self.assertEqual(len((printed.out + printed.err).splitlines()), count)
            self.assertTrue(printed.out.startswith("Applied and verified.\nAbout "))
            self.assertNotRegex(printed.out, "block|TASK_COMPLETION")
        self.assertIn("3 more need attention", printed.out)
        self.assertEqual(self.cli("--yes", "--verbose").out.count("Warning:"), 5)

    @slow
    def test_the_profile_is_named_in_a_report_and_where_there_are_several(self):
        line = 'That is profile "default"'
        self.assertNotIn(line, self.cli("--yes").out)
        self.assertIn(line, self.cli("--report").out)
        write(self.home / "profiles/job/config.yaml", {})
        self.assertIn(line, self.cli("--yes").out)

    @slow
    def test_diff_shows_any_text_and_no_empty_section(self):
        out = self.cli("--diff", "read_file").out
        self.assertRegex(out, r"(?s)Reads a text file.*== read_file.path ==")
        self.assertNotRegex(out, "Hermes changed:|Sent, with")
        self.assertIn("use whole paths", self.cli("--diff", "GOOGLE_MODEL_OPERATIONAL_GUIDANCE").out)

    def test_diff_calls_the_shipped_wording_shipped(self):
        shutil.rmtree(self.data / "overrides")
        use_quoted_sentences(self.root)
        out = self.cli("--diff", "terminal").out
        self.assertIn("Sent, with the shipped wording:", out)
        self.assertNotRegex(out, "(?i)your wording")

    @slow
    def test_why_an_apply_is_due(self):
        def cause():
            return self.json("--check")["cause"]

        self.assertEqual(cause(), "never")
        self.cli("--yes")
        self.configure({})
        self.assertEqual(cause(), "config_changed")
        self.cli("--restore")
        self.assertEqual(cause(), "restored")
        self.cli("--yes")
        write(self.root / "toolsets.py", (self.root / "toolsets.py").read_bytes() + b"# Updated.\n")
        self.assertEqual(cause(), "hermes_changed")
        for name, source in self.original.items():
            (self.root / name).write_bytes(source)
        self.assertEqual(cause(), "hermes_changed")
