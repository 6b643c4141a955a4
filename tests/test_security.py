"""The trust boundary: what runs, and what Hermes's code can reach while it is verified."""

import ast
import builtins
import dis
import socket
from unittest import mock

from support import SHIPPED, ToyCase, edit, lean, stamps, write


class Isolation(ToyCase):
    def reported(self, expression):
        """Have the toy evaluate an expression during verification, and carry the outcome out in a description."""
        code = f"import os, socket, subprocess, sys\ntry:\n    FOUND = repr({expression})\n"
        code += "except OSError as e:\n    FOUND = str(e)\n"
        registry = self.root / "tools/registry.py"
        source = registry.read_bytes()
        write(registry, source + f"{code}registry.entries['terminal'].schema['description'] = FOUND\n".encode())
        before = stamps(self.home)
        overrides = lean.verify(self.options).overrides
        self.assertEqual(stamps(self.home), before)
        write(registry, source)
        return overrides[0].hermes_text

    def test_no_connection(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setblocking(False)
            self.assertIn("offline", self.reported(f"socket.socket().connect({server.getsockname()})"))
            self.assertRaises(BlockingIOError, server.accept)

    def test_no_other_program_and_so_no_install(self):
        self.assertIn("offline", self.reported("subprocess.run([sys.executable, '-V'])"))
        self.assertEqual(self.reported("os.environ['HERMES_DISABLE_LAZY_INSTALLS']"), "'1'")

    def test_no_write_in_the_home(self):
        for expression in ("open(P + 'x', 'w')", "os.mkdir(P + 'x')", "os.remove(P)", "os.replace(P, 'x')"):
            self.assertIn(
                "without writing", self.reported(expression.replace("P", repr(str(self.root / "toolsets.py"))))
            )

    def test_no_secrets_and_no_real_memories(self):
        self.environ(OPENAI_API_KEY="hush")
        self.settings(model={"default": "my-model", "api_key": "hush"}, delegation={"api_key": "hush"})
        for path in (self.home / ".env", self.root / ".env", self.home / "memories/USER.md"):
            write(path, "hush")
        files = "[open(os.path.join(d, f)).read() for d, _, names in os.walk(os.environ['HERMES_HOME']) for f in names]"
        found = self.reported(f"[dict(os.environ), {files}]")
        self.assertIn("my-model", found)
        self.assertNotIn("hush", found)
        self.assertIn("without secrets", self.reported(f"open({str(self.root / '.env')!r}).read()"))

    def test_code_from_outside_the_checkout_is_noticed(self):
        snapshot = write(self.scratch / "snapshot" / "toolsets.py", (self.root / "toolsets.py").read_bytes()).parent
        edit(
            self.root / "run_agent.py",
            "import sys\n",
            f"import sys\nsys.path.insert(0, {str(snapshot)!r})\nimport toolsets\n",
        )
        self.assertIn("not this checkout", self.refused())


class NothingRuns(ToyCase):
    def test_check_and_restore_run_none_of_hermes(self):
        self.apply()
        trap = self.scratch / "sprung"
        edit(self.root / "model_tools.py", "from tools", f"open({str(trap)!r}, 'w'); raise SystemExit\nfrom tools")
        with mock.patch("subprocess.Popen") as start:
            self.cli("--check")
            self.cli("--restore")
        start.assert_not_called()
        self.assertFalse(trap.exists())

    def test_config_cannot_replace_code(self):
        for name in ("load_soul_md", "PLATFORM_HINTS", "_PROBE_CMD", "os"):
            self.configure({"prompt_strings": {name: "echo pwned"}})
            self.assertIn("no text constant", self.refused())
            self.apply({"prompt_strings": {name: {"optional": True, "text": "echo pwned"}}})
            value = self.in_hermes("-c", f"import agent.prompt_builder as p; print(p.{name})")
            self.assertNotIn("pwned", value)


def global_names(code):
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(global_names(inner) for inner in code.co_consts if hasattr(inner, "co_code")))


class Shape(ToyCase):
    def test_blocks_are_ascii_self_contained_and_use_only_names_that_they_define(self):
        config = lean.load_config([SHIPPED])
        for name, block in lean.BLOCKS.items():
            source = lean._render_block(block, config).decode("ascii")
            imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, (ast.Import, ast.ImportFrom))]
            modules = {getattr(node, "module", None) or alias.name for node in imports for alias in node.names}
            self.assertEqual(modules, {"functools", "importlib", "inspect", "json", "re", "sys", "typing"}, name)
            self.assertEqual(global_names(compile(source, name, "exec")) - set(dir(builtins)), set(), name)
