"""Automatic mode on real releases: what the plugin sends, and what turning it on and off does to a home."""

import functools
import re
import stat

import hermes_lab
from support import git, lean, real, tree, write

MARKED = {"tool_descriptions": {"terminal": "<terminal>"}, "compact_rewrites": {"profile_line": "<profile>"}}
DELEGATE = ("delegate_task", {"tasks": [{"goal": "Count the files in this folder, and say how many there are."}]})
NO_TOOLCHAIN_LINE = {"agent": {"environment_probe": False}}  # that line varies when Hermes's probe runs out of time
TERMINAL_TEXT = 'TERMINAL_TOOL_DESCRIPTION = """'
CLEAR_CACHE = "import model_tools, agent.prompt_builder\nagent.prompt_builder.build_environment_hints.cache_clear()\n"
STORE_WRITE = """
import json, model_tools
from tools.memory_tool import MemoryStore
print(json.dumps(MemoryStore().add('user', 'Sneaked in.')))
"""
# A plugin that loads before ours. It has a thread import something while Hermes, loading ours, loops over the modules.
IMPORTS_MEANWHILE = """
import sys, threading

class Name(str):
    def startswith(self, prefix, *_):
        if prefix == "hermes_plugins.hermes_lean.":
            thread = threading.Thread(target=__import__, args=["tabnanny"])
            thread.start()
            thread.join()
        return False

def register(ctx):
    sys.modules[Name("a_name")] = sys
"""
SETTINGS = """\
# My settings. 我的設定
model:
  default: gpt-4.1  # the cheap one
  provider: custom
  base_url: "http://127.0.0.1:9/v1"
  api_key: ${MY_KEY}
  context_length: 200000

display:
  tool_progress: 'off'
  personality: |
    Be brief.
    # Not a comment.

plugins:
  # Keep this short.
  enabled:
    - disk-cleanup

# toolsets: [all]
"""


def plugin_folder(profile):
    return profile / "plugins" / lean.PLUGIN_NAME


def marks_in(chat):
    """Whether MARKED's tool text was sent, and whether its prompt text was."""
    return chat.tools["terminal"]["description"] == "<terminal>", "<profile>" in chat.prompt


def logged_warnings(profile):
    return re.findall(r"(?m)^.* WARNING .*hermes-lean: .*", (profile / "logs/agent.log").read_text("utf-8"))


class SameRequest(real.RealCase):
    def requests(self):
        wire = functools.partial(self.wire, settings=NO_TOOLCHAIN_LINE)
        chat = wire(calls=[DELEGATE], subagents=1)
        return {
            "chat": chat.requests[0],
            "subagent": chat.subagents[0],
            "one-shot": wire(one_shot=True).requests[0],
            "profile": wire(profile="work").requests[0],
        }

    def test_from_a_read_only_checkout_the_plugin_sends_what_blocks_send(self):
        write(self.home / "profiles/work/skills/notes/jot/SKILL.md", "---\nname: jot\ndescription: Jots.\n---\n")
        self.write_settings(profile="work")
        own = self.wire()
        self.json("--yes")
        with_blocks = self.requests()
        self.assertLess(with_blocks["chat"].tokens, own.tokens * 0.7)
        self.assertEqual(len({each.prompt for each in with_blocks.values()}), len(with_blocks))
        self.restore()

        self.make_read_only()
        self.assertIn("--auto on", self.json("--yes", code=1)["error"]["remedy"])
        self.assertEqual(self.json("--auto", "on", "--yes")["mode"], "auto")
        self.assertEqual(self.targets(), self.original)
        for kind, sent in self.requests().items():
            with self.subTest(kind):
                self.assertEqual(sent.prompt, with_blocks[kind].prompt)
                self.assertEqual(sent.body["tools"], with_blocks[kind].body["tools"])
        self.assertEqual(logged_warnings(self.home) + logged_warnings(self.home / "profiles/work"), [])
        self.json("--check", "--exit-code")


@real.for_each_release(globals(), ("0.21.5", "0.22.2"))
class Switching:
    def test_on_and_off_change_only_the_plugin_list(self):
        path = write(self.home / "config.yaml", SETTINGS)
        path.chmod(0o640)
        backups = self.json("--auto", "on", "--yes")["backups"]
        self.assertEqual(hermes_lab.read_yaml(path)["plugins"]["enabled"], ["disk-cleanup", "hermes-lean"])
        self.assertEqual(path.read_text("utf-8").replace("    - hermes-lean\n", ""), SETTINGS)
        self.assertEqual([(self.home / each).read_text("utf-8") for each in backups], [SETTINGS])
        for each in (path, self.home / backups[0]):
            self.assertEqual(stat.S_IMODE(each.stat().st_mode), 0o640)
        self.assertEqual(git(self.root, "status", "--porcelain"), "")

        self.assertEqual(self.json("--auto", "off", "--yes")["mode"], "blocks")
        self.assertEqual((path.read_text("utf-8"), stat.S_IMODE(path.stat().st_mode)), (SETTINGS, 0o640))
        self.assertFalse(plugin_folder(self.home).exists())
        self.assertTrue(all(lean.BEGIN_MARKER.encode() in source for source in self.targets().values()))
        self.json("--check", "--exit-code")


class TooOld(real.RealCase):
    release = "0.19.0"

    def test_a_release_that_would_drop_comments_is_refused(self):
        write(self.home / "config.yaml", SETTINGS)
        before = tree(self.home)
        self.assertIn("dropping your comments", self.json("--auto", "on", "--yes", code=1)["message"])
        self.assertEqual((tree(self.home), self.targets()), (before, self.original))


class Plugin(real.RealCase):
    def turn_on(self, config=None):
        if config:
            self.configure(config)
        self.write_settings()
        return self.json("--auto", "on", "--yes")

    def test_isolated_plugins_are_refused(self):
        write(self.home / "config.yaml", SETTINGS.replace("plugins:\n", "plugins:\n  isolation: host\n"))
        before = tree(self.home)
        self.assertIn("`plugins.isolation: host`", self.json("--auto", "on", "--yes", code=1)["message"])
        self.assertEqual((tree(self.home), self.targets()), (before, self.original))

    def test_with_blocks_too_nothing_is_reworded_twice(self):
        write(self.data / "overrides.d/90-private.json", {"memory_read_only": True})  # its rule is appended
        self.json("--yes")
        blocks, with_blocks = self.targets(), self.wire()
        self.turn_on()
        self.assertEqual(self.targets(), self.original)
        for name, source in blocks.items():
            write(self.root / name, source)
        with_both = self.wire(typed=["hi", "/lean"])
        self.assertEqual((with_both.prompt, with_both.tools), (with_blocks.prompt, with_blocks.tools))
        self.assertEqual(with_both.prompt.count(lean.MEMORY_RULE), 1)
        self.assertIn("cannot tell what this chat is sent", with_both.screen)  # the plugin leaves it to the blocks
        self.json("--check", "--exit-code", code=3)

    def test_lean_tells_the_saving_before_and_after_a_first_message(self):
        own = self.wire()
        self.turn_on()
        chat = self.wire(typed=["/lean", "hi", "/lean"])
        before, _, after = " ".join(chat.screen.split()).partition(hermes_lab.ANSWER)
        for screen, words in (
            (before, "When last verified, the short wording saved about"),
            (after, "is on, and saves about"),
        ):
            saved = re.search(rf"{words} ([\d,]+) tokens", screen)
            self.assertTrue(saved, screen)
            self.assertAlmostEqual(int(saved[1].replace(",", "")) / (own.tokens - chat.tokens), 1, delta=0.15)
        self.assertIn("cannot tell what this chat is sent", before)
        self.assertNotRegex(before, "(?<!whether the short )wording is on")  # the menu of commands may be drawn too
        self.assertIn("sent in full: 0", after)

    def test_lean_names_a_sentence_that_is_sent_in_full(self):
        self.turn_on()
        self.alter("tools/terminal_tool.py", TERMINAL_TEXT, f"{TERMINAL_TEXT}Mind the gap. ")
        chat = self.wire(typed=["hi", "/lean"])
        self.assertIn("Mind the gap.", chat.tools["terminal"]["description"])
        self.assertRegex(chat.screen, r"(?s)sent in full: 1\b.*- Mind the gap\.")

    def test_a_new_rule_is_sent_after_the_users_text_with_a_warning_and_a_cached_function_keeps_its_methods(self):
        self.turn_on(MARKED)
        self.alter("tools/terminal_tool.py", TERMINAL_TEXT, f"{TERMINAL_TEXT}Mind the gap. ")
        cached = "import functools\n\n\n@functools.lru_cache\ndef build_environment_hints("
        self.alter("agent/prompt_builder.py", "def build_environment_hints(", cached)
        self.alter("agent/agent_init.py", "\nimport os\n", f"\nimport os\n{CLEAR_CACHE}")
        self.assertIs(self.json("--check")["unconfirmed"], True)
        chat = self.wire(typed=["hi", "/lean"])
        self.assertRegex(chat.tools["terminal"]["description"], r"\A<terminal>\s+Mind the gap\.\Z")
        self.assertIn("<profile>", chat.prompt)
        self.assertRegex(chat.screen, r"your wording[^.]*: terminal\.")
        self.assertEqual([each.split(":")[0] for each in self.json("--check")["warnings"]], ["terminal"])
        self.assertIn("terminal", self.json("--check", "--strict", code=1)["message"])

    def test_a_chat_without_the_plugin_is_told_until_one_has_it(self):
        self.turn_on()
        own = self.wire(env="HERMES_SAFE_MODE=1", typed=["hi"])
        checked = self.json("--check", "--exit-code", code=3)
        self.assertEqual((checked["cause"], checked["unsent_platforms"]), ("not_sent", ["cli"]))
        self.assertLess(self.wire(typed=["hi"]).tokens, own.tokens / 2)
        self.json("--check", "--exit-code")

    def test_a_chat_whose_plugin_hermes_dropped_in_a_race_is_told(self):
        self.turn_on()
        write(self.home / "plugins/a-thread/plugin.yaml", "name: a-thread\nversion: 1.0.0\n")
        write(self.home / "plugins/a-thread/__init__.py", IMPORTS_MEANWHILE)
        self.chat(settings={"plugins": {"enabled": ["a-thread", lean.PLUGIN_NAME]}}, typed=["hi"])
        log = (self.home / "logs/agent.log").read_text("utf-8")
        self.assertIn(f"Failed to load plugin '{lean.PLUGIN_NAME}': dictionary changed size", log)
        checked = self.json("--check", "--exit-code", code=3)
        self.assertEqual((checked["cause"], checked["unsent_platforms"]), ("not_sent", ["cli"]))

    def assert_lapse_is_told(self, hook, marks):
        chat = self.wire(typed=["hi", "again", "/lean"])
        self.assertEqual(marks_in(chat), marks)
        self.assertRegex(chat.screen, f"part of the short wording is off.*{hook}")
        self.assertEqual([hook in line for line in logged_warnings(self.home)], [True])
        self.assertIn(hook, self.json("--check", "--exit-code", code=3)["message"])

    def test_a_hook_that_is_bypassed_is_told(self):
        self.turn_on(MARKED)
        self.alter("agent/agent_init.py", ".get_tool_definitions(", "._compute_tool_definitions(")
        self.assert_lapse_is_told("get_tool_definitions", (False, True))

    def test_a_hook_whose_function_is_gone_is_told(self):
        self.turn_on(MARKED)
        self.alter("agent/system_prompt.py", "build_system_prompt_parts(", "assemble_parts(")
        self.assert_lapse_is_told("build_system_prompt_parts", (True, False))

    def test_read_only_memory_holds(self):
        notes = "A fact that is kept. " * 300 + "The end."
        memories = write(self.home / "memories/MEMORY.md", notes).parent
        self.turn_on({"memory_read_only": True})
        chat = self.wire(calls=[("memory", {"action": "add", "target": "user", "content": "Sneaked in."})])
        self.assertEqual(chat.prompt.count(notes), 1)
        self.assertNotIn("memory", chat.tools)
        self.assertIn(lean.MEMORY_REFUSAL, self.in_hermes(STORE_WRITE)["error"])
        self.assertEqual(tree(memories), {"MEMORY.md": notes.encode()})

    def test_restore_deletes_the_plugin_from_a_broken_hermes(self):
        self.turn_on(MARKED)
        settings = (self.home / "config.yaml").read_bytes()
        self.alter("hermes_cli/config.py", "\nimport os\n", "\nimport a_package_that_is_gone\n")
        answer = self.json("--restore")
        self.assertFalse(plugin_folder(self.home).exists())
        self.assertIn("may still be listed", " ".join(answer["notes"]))
        self.assertEqual((self.home / "config.yaml").read_bytes(), settings)

    def test_a_list_that_hermes_cannot_empty_without_breaking_the_file_is_left(self):
        path = write(self.home / "config.yaml", "plugins:\n  enabled: []  # none yet\n\n# Mine\nmodel:\n  default: m\n")
        self.configure(MARKED)
        self.json("--auto", "on", "--yes")
        settings = path.read_bytes()
        self.assertIn("may still be listed", " ".join(self.json("--restore")["notes"]))
        self.assertFalse(plugin_folder(self.home).exists())
        self.assertEqual(path.read_bytes(), settings)
