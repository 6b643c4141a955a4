"""Every message exists in Traditional Chinese."""

import ast
import json
import re
import unittest

from support import PROJECT, lean
from support.templates import ENGINE, WINDOW, called, fields

import compact_ui as ui

CHINESE = "[\u4e00-\u9fff]"
CATALOG = json.loads((PROJECT / "messages.zh-TW.json").read_bytes())
MAINLAND_TERMS = "文件|默認|信息|用戶|軟件|插件|網絡|設置|支持|運行|字符|服務器|加載|保存|目錄|屏幕|內存|配置"
NEVER_IN_THE_WINDOW = ("--strict", "Mend the wording", "Paste {path}")  # it is not strict, and saves no worksheet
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
        command_line = re.search(r"(?m)^# \d+\. Output$", ENGINE.text).start()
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
