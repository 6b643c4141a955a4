"""Every message exists in Traditional Chinese, and the command line says little."""

import ast
import json
import os
import re
import sys
import unittest

from support import BASIC, PROJECT, SCRIPT, ToyCase, lean, run, slow, write
from templates import ENGINE, WINDOW, called, fields

import compact_ui as ui

CHINESE = "[\u4e00-\u9fff]"
CATALOG = json.loads((PROJECT / "messages.zh-TW.json").read_bytes())
MAINLAND_TERMS = "文件|默認|信息|用戶|軟件|插件|網絡|設置|支持|運行|字符|服務器|加載|保存|目錄|屏幕|內存|配置"
NEVER_IN_THE_WINDOW = ("--strict", "Mend the wording")  # it is never strict
TAKES_A_MESSAGE = {"LeanError": 2, "ProbeCrash": 2, "_explained": 2, "progress": 1, "fault": 1, "tell": 1}


def has_words(template):
    return bool(re.search("[A-Za-z]", re.sub(r"\{\w+(?::[^}]*)?\}", "", template)))


class Catalog(unittest.TestCase):
    maxDiff = None

    def test_it_has_each_template_of_the_code_and_no_other(self):
        used = [*ENGINE.templates(), *WINDOW.templates(), *ui.WINDOW_WORDS.values()]
        self.assertEqual([each for each in used if has_words(each) and each not in CATALOG], [], "these lack Chinese")
        self.assertEqual([each for each in CATALOG if each not in used], [], "the code no longer says these")

    def test_each_translation_has_the_same_values_and_is_written_as_in_taiwan(self):
        for english, chinese in CATALOG.items():
            with self.subTest(english):
                self.assertEqual(fields(chinese), fields(english))
                self.assertEqual(bool(re.search(CHINESE, chinese)), has_words(english))
                self.assertNotRegex(chinese, MAINLAND_TERMS)
                chinese.encode("cp950")  # Big5 has no simplified characters, and is Taiwan's console's
                self.assertTrue(english.isascii())

    def test_each_message_is_given_its_values(self):
        """A function may keep several templates in one variable. Then each must fit a call, and each call one."""
        pairs = [(call, template) for call, template in (*ENGINE.said(), *WINDOW.said()) if called(call) == "say"]
        fitting = set()
        for call, template in pairs:
            given = {each.arg for each in call.keywords}
            if None in given or fields(template) <= given:  # None stands for **values
                fitting |= {call, template}
        self.assertEqual([(call.lineno, template) for call, template in pairs if not {call, template} <= fitting], [])

    def test_the_window_has_other_words_for_each_message_that_names_a_flag(self):
        command_line = re.search(r"(?m)^# \d+\. Command line$", ENGINE.text).start()
        last_line = ENGINE.text.count("\n", 0, command_line)
        within_reach = {template for call, template in ENGINE.said() if call.lineno < last_line}
        self.assertLessEqual(set(ui.WINDOW_WORDS), within_reach)
        for template in within_reach:
            if not template.startswith(NEVER_IN_THE_WINDOW):
                with self.subTest(template):
                    message = lean.say(template, **dict.fromkeys(fields(template), 1))
                    self.assertNotRegex(ui.lines(message), r"--[a-z]")

    def test_nothing_is_said_without_say(self):
        for call in filter(called, ast.walk(ENGINE.tree)):
            said = call.args[: TAKES_A_MESSAGE.get(called(call), 0)]
            said += call.args[{"Diagnosis": 1, "Result": 2, "Override": 3}.get(called(call), 99) :][:1]
            for argument in said:
                if getattr(argument, "value", None) != "":
                    self.assertNotIsInstance(argument, (ast.Constant, ast.JoinedStr, ast.BinOp), f"line {call.lineno}")

    def test_values_are_translated_too(self):
        twice = lean.say("{name}: {text}", name="a", text=lean.say("is given twice."))
        message = lean.say("The config cannot be used:{faults}", faults=[twice, "{as it is}"])
        self.assertEqual(message, "The config cannot be used:\n  - a: is given twice.\n  - {as it is}")
        self.assertEqual(lean.translate(message, "zh-TW"), "設定檔無法使用：\n  - a：重複出現。\n  - {as it is}")
        self.assertIn("a: Twice!", lean.translate(message, "en", {"is given twice.": "Twice!"}))


class Language(ToyCase):
    def said(self, *words, **variables):
        variables = {"LANGUAGE": "", "LC_ALL": "", "LANG": "en_US.UTF-8", "PYTHONIOENCODING": "utf-8", **variables}
        encoding = variables["PYTHONIOENCODING"]
        return run(
            sys.executable, SCRIPT, *self.where, *words, env={**os.environ, **variables}, encoding=encoding
        ).stdout

    @slow
    def test_it_follows_the_system_or_the_flag_and_the_console(self):
        taiwan = {"LANG": "zh_TW.UTF-8"}
        self.assertIn("需要套用", self.said("--check", **taiwan))
        self.assertIn("需要套用", self.said("--check", "--lang=zh-TW", PYTHONIOENCODING="cp950"))
        self.assertIn("範例", self.said("--lang", "zh-TW", "--help"))
        self.assertIn("An apply is due", self.said("--check"))
        self.assertIn("An apply is due", self.said("--check", "--lang", "en", **taiwan))
        self.assertIn("An apply is due", self.said("--check", "--lang", "zh-TW", PYTHONIOENCODING="cp1252"))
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
    def test_an_apply_prints_at_most_eight_lines_with_the_result_first(self):
        tools = dict.fromkeys(("terminal", "read_file", "memory", "skill_view", "delegate_task"), "Long. " * 99)
        for config, count in ((BASIC, 4), ({"tool_descriptions": tools}, 7)):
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

    def test_diff_shows_any_text_and_no_empty_section(self):
        out = self.cli("--diff", "read_file").out
        self.assertRegex(out, r"(?s)Reads a text file.*== read_file.path ==")
        self.assertNotRegex(out, "Hermes changed:|Your wording")
        self.assertIn("use whole paths", self.cli("--diff", "GOOGLE_MODEL_OPERATIONAL_GUIDANCE").out)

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
