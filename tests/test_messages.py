"""Every message exists in Traditional Chinese, and the command line says little."""

import ast
import os
import re
import string
import sys
import unittest

from support import BASIC, SCRIPT, ToyCase, edit, lean, run

CHINESE = "[\u4e00-\u9fff]"
ONLY_JOINTS = {"ABOUT", "IN_TURN", "THEN_RESTART", "INDENTED", "BECAUSE", "STEP"}
MAINLAND_TERMS = "文件|默認|信息|用戶|軟件|插件|網絡|設置|支持|運行|字符|服務器|加載|保存|目錄|屏幕|內存|配置"
TAKES_A_MESSAGE = {"LeanError": 2, "ProbeCrash": 2, "_explained": 2, "progress": 1, "fault": 1, "tell": 1}


def fields(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name}


class Table(unittest.TestCase):
    def test_each_has_chinese_with_the_same_values(self):
        for say in lean.Say:
            with self.subTest(say.name):
                self.assertEqual(fields(say.chinese), fields(say.english))
                self.assertEqual(bool(re.search(CHINESE, say.chinese)), say.name not in ONLY_JOINTS)
                self.assertNotRegex(say.chinese, MAINLAND_TERMS)
                say.chinese.encode("cp950")  # Big5 has no simplified characters, and is Taiwan's console's
                self.assertTrue(say.english.isascii())

    def test_each_is_used_with_its_values_and_nothing_is_said_outside_the_table(self):
        with open(SCRIPT, encoding="utf-8") as file:
            nodes = list(ast.walk(ast.parse(file.read())))

        def message_of(node):
            is_say = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "Say"
            return lean.Say[node.attr] if is_say else None

        self.assertEqual(set(lean.Say) - set(map(message_of, nodes)), set())
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if say := message_of(call.func):
                self.assertEqual({each.arg for each in call.keywords}, fields(say.english), say.name)
            name = getattr(call.func, "id", getattr(call.func, "attr", ""))
            said = call.args[: TAKES_A_MESSAGE.get(name, 0)]
            said += call.args[{"Verdict": 1, "Standing": 1, "Result": 2, "Override": 3}.get(name, 99) :][:1]
            for argument in said:
                self.assertNotIsInstance(argument, (ast.Constant, ast.JoinedStr, ast.BinOp), f"line {call.lineno}")

    def test_values_are_translated_too(self):
        message = lean.Say.BAD_CONFIG(faults=[lean.Say.ABOUT(name="a", text=lean.Say.GIVEN_TWICE()), "{as it is}"])
        self.assertEqual(message, "The config cannot be used:\n  - a: is given twice.\n  - {as it is}")
        self.assertEqual(lean.translate(message, "zh-TW"), "設定檔無法使用：\n  - a：重複出現。\n  - {as it is}")
        self.assertIn("a: Twice!", lean.translate(message, "en", {lean.Say.GIVEN_TWICE: ("Twice!", "")}))


class Language(ToyCase):
    def said(self, *words, **variables):
        variables = {"LANGUAGE": "", "LC_ALL": "", "LANG": "en_US.UTF-8", "PYTHONIOENCODING": "utf-8", **variables}
        encoding = variables["PYTHONIOENCODING"]
        return run(
            sys.executable, SCRIPT, *self.where, *words, env={**os.environ, **variables}, encoding=encoding
        ).stdout

    def test_it_follows_the_system_or_the_flag_and_the_console(self):
        taiwan = {"LANG": "zh_TW.UTF-8"}
        self.assertIn("需要套用", self.said("--check", **taiwan))
        self.assertIn("需要套用", self.said("--check", "--lang=zh-TW", PYTHONIOENCODING="cp950"))
        self.assertIn("範例", self.said("--lang", "zh-TW", "--help"))
        self.assertIn("An apply is due", self.said("--check"))
        self.assertIn("An apply is due", self.said("--check", "--lang", "en", **taiwan))
        self.assertIn("An apply is due", self.said("--check", "--lang", "zh-TW", PYTHONIOENCODING="cp1252"))
        self.assertIn("has its own wording", self.said("--check", "--json", "--lang", "zh-TW"))

    def test_errors_and_saved_warnings_are_in_chinese(self):
        self.configure({"tool_descriptions": {"termnal": "x"}})
        self.assertRegex(self.cli("--yes", "--lang", "zh-TW", code=1).err, "(?s)你是指「terminal」嗎.*下一步")
        self.apply({"tool_descriptions": {"terminal": "Long. " * 99}})
        self.assertIn("警告：terminal：比 Hermes 的原文還長", self.cli("--check", "--lang", "zh-TW").out)


class Brevity(ToyCase):
    def test_an_apply_prints_at_most_eight_lines_with_the_result_first(self):
        tools = dict.fromkeys(("terminal", "read_file", "memory", "skill_view", "delegate_task"), "Long. " * 99)
        for config, count in ((BASIC, 5), ({"tool_descriptions": tools}, 8)):
            self.configure(config)
            printed = self.cli("--yes")
            self.assertEqual(len((printed.out + printed.err).splitlines()), count)
            self.assertTrue(printed.out.startswith("Applied and verified.\nAbout "))
            self.assertNotRegex(printed.out, "block|TASK_COMPLETION")
        self.assertIn("3 more need attention", printed.out)
        self.assertEqual(self.cli("--yes", "--verbose").out.count("Warning:"), 5)

    def test_diff_shows_any_text_and_no_empty_section(self):
        out = self.cli("--diff", "read_file").out
        self.assertRegex(out, r"(?s)Reads a text file.*== read_file.path ==")
        self.assertNotRegex(out, "Hermes changed:|Your wording")
        self.assertIn("use whole paths", self.cli("--diff", "GOOGLE_MODEL_OPERATIONAL_GUIDANCE").out)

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
        edit(self.root / "toolsets.py", "name]", "name] ")
        self.assertEqual(cause(), "hermes_changed")
        for name, source in self.original.items():
            (self.root / name).write_bytes(source)
        self.assertEqual(cause(), "hermes_changed")
