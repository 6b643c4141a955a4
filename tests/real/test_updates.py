"""Real Hermes as it changes: moved from release to release, or with our hooks' functions altered."""

import json
import re
import shutil

import hermes_lab
from support import TESTS, git, lean, real, run, write


def prose_of(chat):
    """The prompt and every description, with white space evened out."""

    def descriptions(schema):
        for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
            if isinstance(value, (dict, list)):
                yield from descriptions(value)
            elif key == "description":
                yield value

    return " ".join(" ".join([chat.prompt, *descriptions(chat.tools)]).split())


def push(home, edits):
    """Commit a change upstream. `edits` has a function of each file's text."""
    origin = home / "lab-origin"
    for name, change in edits.items():
        write(origin / name, change((origin / name).read_text("utf-8")))
    git(origin, "commit", "-qam", "A change")


class Updates(real.MovingCase):
    release = "0.19.0"

    def own_bytes(self):
        return {name: git(self.root, "show", f"HEAD:{name}").encode() for name in lean.BLOCKS}

    def test_blocks_and_private_wording_come_back_whether_edits_are_kept_or_discarded(self):
        mine = write(self.data / "overrides.d/90-private.json", {"tool_descriptions": {"terminal": "Run a command."}})
        self.json("--yes", "--strict")
        for release, local in (("0.21.5", "keep"), ("0.22.2", "discard")):
            real.lab("update", release, self.home, "--local", local)
            if local == "keep":
                self.assertIn("terminal", self.wire().tools)
            self.json("--check", "--exit-code", code=3)
            self.assertEqual([each.split(":")[0] for each in self.json("--yes")["warnings"]], ["terminal"])
            sent = self.wire().tools["terminal"]["description"]
            changes = self.json("--diff", "terminal")["overrides"][0]["changes"]
            new = [line[2:] for line in changes if line[0] == "+"]
            self.assertTrue(new and sent.startswith("Run a command."), sent)
            self.assertEqual([sentence for sentence in new if sentence not in sent], [])
            self.json("--accept", "terminal")
            self.json("--check", "--exit-code", "--strict")
        self.assertTrue(mine.exists())
        self.json("--restore")
        self.assertEqual(self.targets(), self.own_bytes())


class UpdatesInAutomaticMode(real.MovingCase):
    release = "0.21.5"
    NEW_RULE = "Never run a command on a Sunday."

    def with_new_rule(self, text):
        recording = json.loads(text)
        terminal = next(tool for tool in recording["tools"] if tool["name"] == "terminal")
        terminal["description"] += f"\n{self.NEW_RULE}"
        return json.dumps(recording)

    def without_plugin(self):
        chat = self.wire(settings={"plugins": {"enabled": []}})
        self.write_settings({"plugins": {"enabled": [lean.PLUGIN_NAME]}})
        return chat

    def first_chat(self):
        """--check is the only command of ours here, and it writes nothing."""
        self.assertEqual(self.json("--check")["state"], "needs_apply")
        chat = self.wire()
        self.assertEqual(self.json("--check")["state"], "ok")
        self.assertEqual(git(self.root, "status", "--porcelain"), "")
        return chat

    def assert_short_and_whole(self, ours):
        own = self.without_plugin()
        self.assertLess(ours.tokens, own.tokens * 0.6)
        self.assertEqual(hermes_lab.without_prose(ours.tools), hermes_lab.without_prose(own.tools))
        index = own.prompt.partition("\n<available_skills>")[2].partition("</available_skills>")[0]
        names = set(re.findall(r"(?m)^ +- ([\w.-]+)", index))
        self.assertGreater(len(names), 50)
        self.assertEqual(names - set(re.findall(r"[\w.-]+", ours.prompt)), set())
        for pattern in (
            r"default:? 180, (?:foreground )?max:? (\d+)",
            r"(?i)up to (\d+) (?:in parallel|for this user)",
            r"max (\d+) tool calls",
        ):
            self.assertEqual(re.search(pattern, prose_of(ours))[1], re.search(pattern, prose_of(own))[1])

    def test_each_first_chat_is_short_and_whole(self):
        self.write_settings()
        self.json("--auto", "on", "--yes")
        self.assertIn("\n- ascii-art\n", self.wire().prompt)  # a short row: the plugin works on this release too
        real.lab("update", "0.22.2", self.home)
        self.assert_short_and_whole(self.first_chat())

        if not hermes_lab.RECORDINGS:
            self.skipTest("the last step needs the stand-in for 0.23.5, built from HERMES_LAB_RECORDINGS")
        real.lab("update", "0.23.5", self.home)
        push(self.home, {"lab_recording.json": self.with_new_rule})
        git(self.root, "pull", "-q")
        chat = self.first_chat()
        self.assert_short_and_whole(chat)
        self.assertIn(self.NEW_RULE, chat.tools["terminal"]["description"])


class MovedModules(real.MovingCase):
    """Upstream is moving its modules under hermes_agent/, and serves their old names as aliases."""

    OLD_NAMES = "import tools.registry\nfrom agent.skill_utils import parse_frontmatter\n"

    def test_automatic_mode_follows_them(self):
        plugin = self.home / "plugins/tickets"
        shutil.copytree(TESTS / "lab/plugins/tickets", plugin)
        write(plugin / "__init__.py", self.OLD_NAMES + (plugin / "__init__.py").read_text("utf-8"))
        self.write_settings({"plugins": {"enabled": ["tickets"]}})
        own = self.wire()
        self.assertIn("ticket_search", own.tools["tool_search"]["description"])
        self.json("--auto", "on", "--yes")
        before = self.wire()
        self.assertLess(before.tokens, own.tokens / 2)

        real.lab("move", self.home)
        self.assertFalse((self.root / "agent").exists())
        self.assertIs(self.json("--check")["unconfirmed"], True)
        after = self.wire()
        self.assertEqual((after.prompt, after.tools), (before.prompt, before.tools))
        self.json("--check", "--exit-code")

        applied = self.json("--yes", "--strict")
        self.assertEqual((applied["mode"], applied["notes"]), ("auto", []))
        self.assertIn("ticket_search", [part["name"] for part in applied["saving"]["deferred"]])
        self.assertAlmostEqual(applied["saving"]["after"]["tokens"], after.tokens, delta=0.05 * after.tokens)
        self.json("--restore")
        self.assertEqual(self.wire().tools, own.tools)
        self.assertEqual(git(self.root, "status", "--porcelain"), "")


class HermesUpdate(real.MovingCase):
    """The real `hermes update`. Offline it can finish only within 0.21: the move to 0.22 downloads a Python."""

    release = "0.21.5"
    inside = ("unshare", "-rpf", "--kill-child", "--mount-proc")  # it restarts every Hermes process that it can see

    def test_it_meets_a_conflict_with_blocks_and_none_under_our_update(self):
        self.environ(PIP_NO_INDEX=1)  # or pip waits for the network
        self.write_settings()
        self.json("--yes")
        with_blocks = self.targets()
        push(self.home, dict.fromkeys(lean.BLOCKS, lambda text: text + "NEW_LAST_LINE = 1\n"))

        command = ["env", f"HERMES_HOME={self.home}", self.root / "venv/bin/hermes", "update"]
        done = run(*self.inside, *real.OFFLINE, *command)
        self.assertIn("restoring local changes hit conflicts", done.stdout)
        self.assertNotEqual(git(self.root, "stash", "list"), "")

        git(self.root, "reset", "-q", "--hard", "HEAD~")
        git(self.root, "stash", "clear")
        for name, source in with_blocks.items():
            write(self.root / name, source)
        self.assertEqual(self.json("--update")["state"], "ok")
        self.assertEqual(git(self.root, "stash", "list"), "")
        for source in self.targets().values():
            self.assertIn(f"NEW_LAST_LINE = 1\n{lean.BEGIN_MARKER}", source.decode())
        self.json("--check", "--exit-code")


class AlteredSeams(real.RealCase):
    """The blocks survive an update that alters what they wrap."""

    def setUp(self):
        super().setUp()
        self.configure(
            {"tool_descriptions": {"terminal": "<terminal>"}, "compact_rewrites": {"profile_line": "<profile>"}}
        )
        self.json("--yes")

    def alter(self, name, old, new):
        """Change Hermes's part of a file, not the block."""
        path, was = self.root / name, (self.root / name).read_bytes()
        self.addCleanup(write, path, was)
        own, marker, block = was.decode().partition(lean.BEGIN_MARKER)
        self.assertRegex(own, old)
        write(path, re.sub(old, new, own) + marker + block)

    def assert_sent(self, terminal, profile):
        sent = self.wire()
        self.assertEqual(
            (sent.tools["terminal"]["description"] == "<terminal>", "<profile>" in sent.prompt), (terminal, profile)
        )
        self.json("--check", "--exit-code", code=3)

    def assert_truthful(self, terminal, profile):
        self.assert_sent(terminal, profile)
        answer = self.json("--yes", code=0 if terminal and profile else 1)
        self.assertEqual(
            ("- terminal:" not in answer["message"], "- profile_line:" not in answer["message"]), (terminal, profile)
        )

    def test_renamed(self):
        self.alter("agent/system_prompt.py", r"\bbuild_system_prompt_parts\(", "assemble_parts(")
        self.assert_sent(terminal=True, profile=False)
        self.assertIn("lacks agent.system_prompt:build_system_prompt_parts", self.json("--yes", code=1)["message"])

    def test_bypassed(self):
        self.alter("agent/agent_init.py", r"\.get_tool_definitions\(", "._compute_tool_definitions(")
        self.assert_truthful(terminal=False, profile=True)

    def test_new_arguments(self):
        self.alter("agent/system_prompt.py", r"def build_system_prompt_parts\(", "def build_system_prompt_parts(mood, ")
        self.alter(
            "agent/system_prompt.py", r"build_system_prompt_parts\(agent,", "build_system_prompt_parts(1, agent,"
        )
        self.assert_truthful(terminal=True, profile=True)
