"""Seeded random inputs. HERMES_LEAN_TEST_ROUNDS=100 makes a fuzzing run of it."""

import json
import os
import random
import unittest

from support import SHIPPED, ScratchCase, ToyCase, lean, slow, write

ROUNDS = int(os.environ.get("HERMES_LEAN_TEST_ROUNDS", "1"))
MARKERS = [lean.BEGIN_MARKER, lean.END_MARKER, lean.END_MARKER.replace("lean", "compact")]
AWKWARD = [
    *MARKERS,
    *"\n\r\t\0'\"\\{}%$ a中Ø\u2028\x85\U0001f600",
    '"""',
    "\\n",
    "{root}",
    "{0}",
    "\\1",
    "<<<<<<< x",
    "//",
]


def text(rng):
    return "<" + "".join(rng.choices(AWKWARD, k=rng.randrange(12))) + ">"


def config(rng):
    tools = {text(rng): {"pieces": [text(rng)]}}
    return {**lean._config_of([], {}).settings, "tool_descriptions": tools, "memory_read_only": rng.random() < 0.5}


class Splicing(unittest.TestCase):
    def test_twice_is_once_b_after_a_is_b_and_restore_is_exact(self):
        rng, name = random.Random(1), "model_tools.py"
        pieces = [b"x = 1", b"\n", b"\r\n", b"\r", b" ", b"\xef\xbb\xbf", b"\xff", b"x " + MARKERS[1].encode()]
        for _ in range(150 * ROUNDS):
            source, a, b = b"".join(rng.choices(pieces, k=rng.randrange(7))), config(rng), config(rng)
            once = lean._with_block(source, name, a)
            self.assertEqual(lean._with_block(once, name, a), once, source)
            self.assertEqual(lean._with_block(once, name, b), lean._with_block(source, name, b), source)
            self.assertEqual(lean._without_blocks(once, name), source)
            written = {tool: wording["pieces"][0] for tool, wording in a["tool_descriptions"].items()}
            self.assertEqual(lean._installed_config({name: once}, None)["tool_descriptions"], written)

    def test_the_marker_parser_refuses_or_keeps_every_line_outside_blocks(self):
        rng, outcomes = random.Random(2), set()
        for _ in range(2000 * ROUNDS):
            lines = rng.choices([*MARKERS, MARKERS[0] + " ", "code", "", " " + MARKERS[0]], k=rng.randrange(7))
            source = rng.choice(["\n", "\r\n"]).join(lines).encode()
            marks = "".join("(" if "managed" in line else ")" for line in lines if line.startswith("#"))
            try:
                cleaned = lean._without_blocks(source, "f")
            except lean.LeanError:
                outcomes.add("refused")
                self.assertNotEqual(marks, "()" * (len(marks) // 2), source)
                continue
            outcomes.add("cleaned")
            outside = [line for n, line in enumerate(lines) if sum(each.startswith("#") for each in lines[:n]) % 2 == 0]
            self.assertEqual(cleaned.count(b"code"), outside.count("code"), source)
            self.assertEqual(lean._find_blocks(cleaned, "f"), [])
        self.assertEqual(outcomes, {"refused", "cleaned"})


class ConfigReader(ScratchCase):
    def test_key_order_does_not_change_a_block(self):
        def block(tools):
            loaded = lean._config_of([write(self.scratch / "c.json", {"tool_descriptions": tools})], {})
            return lean._with_block(b"", "model_tools.py", loaded.settings)

        self.assertEqual(
            block({"a": {"text": [{"say": "x", "if_tool": "t"}]}, "b": "y"}),
            block({"b": "y", "a": {"text": [{"if_tool": "t", "say": "x"}]}}),
        )

    @slow
    def test_mangled_files_load_and_render_or_get_a_clear_error(self):
        rng, shipped, outcomes = random.Random(3), json.loads(SHIPPED.read_bytes()), set()
        seeds = [
            {key: dict([item])}
            for key in ("tool_descriptions", "parameter_descriptions", "prompt_strings")
            for item in shipped[key].items()
        ]
        seeds += [{"prompt_strings": {"A": {"text": ["a", {"copy": "(to) 3", "as": "{1}", "if_text": "up"}]}}}] * 50
        junk = [
            *'{}[],:"\\/*\0\n',
            "null",
            "1e999",
            "9" * 5000,
            "NaN",
            "\\ud800",
            "true",
            '"x"',
            "(?",
            "{99999999999}",
            "[[a",
            '"say":',
        ]
        for _ in range(400 * ROUNDS):
            content = json.dumps(rng.choice(seeds))
            for _ in range(rng.randrange(1, 3)):
                at = rng.randrange(len(content))
                content = content[:at] + rng.choice(junk) + content[at + rng.randrange(4) :]
            data = content.encode(rng.choice(["utf-8", "utf-8", "utf-16"]))[: rng.choice([None, None, None, -1])]
            try:
                loaded = lean._config_of([write(self.scratch / "c.json", data)], {})
            except lean.LeanError:
                outcomes.add("refused")
                continue
            outcomes.add("loaded")
            for entry in loaded.entries:
                self.assertIsInstance(lean._render(entry.wording, "up to 3", {"terminal"}), str)
        self.assertEqual(outcomes, {"refused", "loaded"})

    def test_the_lenient_reader_agrees_with_json_on_strict_input(self):
        rng = random.Random(4)
        for _ in range(300 * ROUNDS):
            value = {text(rng): [text(rng), {text(rng): []}]}
            self.assertEqual(json.loads(lean._strict_json(json.dumps(value, ensure_ascii=False) + " // c")), value)


class AnyText(ToyCase):
    @slow
    def test_reaches_the_model_unchanged(self):
        rng = random.Random(5)
        for number in range(4 * min(ROUNDS, 20)):
            tool, parameter, constant, preamble = (text(rng) if number else f"<{''.join(AWKWARD)}>" for _ in range(4))
            self.apply(
                {
                    "tool_descriptions": {"terminal": tool},
                    "parameter_descriptions": {"terminal": {"command": {"text": [parameter]}}},
                    "prompt_strings": {"MEMORY_GUIDANCE": constant},
                    "compact_rewrites": {"skills_preamble": preamble},
                }
            )
            sent = self.request()
            self.assertEqual(sent.tools["terminal"]["description"], tool)
            self.assertEqual(sent.tools["terminal"]["parameters"]["properties"]["command"]["description"], parameter)
            self.assertIn(f"\n\n{constant}\n\n", sent.prompt)
            self.assertIn(f"\n\n{preamble}\n<available_skills>", sent.prompt)
        self.cli("--restore")
        self.assertEqual(self.targets(), self.original)
