"""Real Hermes as it changes: moved from release to release, or with our hooks' functions altered."""

import re

import real
from support import ScratchCase, git, lean, write


class Updates(real.RealCase):
    def setUp(self):
        ScratchCase.setUp(self)
        self.home = self.scratch / "home"
        self.root = self.home / "hermes-agent"
        real.lab("install", "0.19.0", self.home)

    def own_bytes(self):
        return {name: git(self.root, "show", f"HEAD:{name}").encode() for name in lean.BLOCKS}

    def travel(self, local):
        mine = write(self.data / "overrides.d/90-private.json", {"tool_descriptions": {"terminal": "Run a command."}})
        self.json("--yes", "--strict")
        for release in ("0.21.5", "0.22.2"):
            real.lab("update", release, self.home, "--local", local)
            self.assertIn("terminal", self.wire().tools)
            self.json("--check", "--exit-code", code=3)
            moved = self.targets()
            self.json(
                "--yes", "--add-config", write(self.scratch / "bad.json", {"tool_descriptions": {"todo": "x"}}), code=1
            )
            self.assertEqual(self.targets(), moved)
            for _ in range(2):
                self.assertEqual([each.split(":")[0] for each in self.json("--yes")["warnings"]], ["terminal"])
            self.json("--check", "--exit-code")
            self.assertEqual(self.wire().tools["terminal"]["description"], "Run a command.")
            self.assertTrue(any(line[0] == "+" for line in self.json("--diff")["overrides"][0]["changes"]))
            self.json("--accept", "terminal")
            self.json("--yes", "--strict")
        self.assertTrue(mine.exists())
        self.json("--restore")
        self.assertEqual(self.targets(), self.own_bytes())

    def test_with_local_edits_kept(self):
        self.travel("keep")

    def test_with_local_edits_discarded(self):
        self.travel("discard")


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

    def assert_truthful(self, terminal, profile):
        sent = self.wire()
        self.assertEqual(
            (sent.tools["terminal"]["description"] == "<terminal>", "<profile>" in sent.prompt), (terminal, profile)
        )
        self.json("--check", "--exit-code", code=3)
        answer = self.json("--yes", code=0 if terminal and profile else 1)
        self.assertEqual(
            ("- terminal:" not in answer["message"], "- profile_line:" not in answer["message"]), (terminal, profile)
        )

    def test_renamed(self):
        self.alter("agent/system_prompt.py", r"\bbuild_system_prompt_parts\(", "assemble_parts(")
        self.assert_truthful(terminal=True, profile=False)

    def test_bypassed(self):
        self.alter("agent/agent_init.py", r"\.get_tool_definitions\(", "._compute_tool_definitions(")
        self.assert_truthful(terminal=False, profile=True)

    def test_new_arguments(self):
        self.alter("agent/system_prompt.py", r"def build_system_prompt_parts\(", "def build_system_prompt_parts(mood, ")
        self.alter(
            "agent/system_prompt.py", r"build_system_prompt_parts\(agent,", "build_system_prompt_parts(1, agent,"
        )
        self.assert_truthful(terminal=True, profile=True)
