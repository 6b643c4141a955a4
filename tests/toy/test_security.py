"""The trust boundary: what runs, and what Hermes's code can reach while it is verified."""

import ast
import builtins
import dis
import socket
import unittest
from unittest import mock

from support import SHIPPED, WINDOWS, ToyCase, edit, lean, stamps, write


class Isolation(ToyCase):
    def reported(self, expression):
        """Have the toy evaluate an expression during verification, and carry the outcome out in a description."""
        code = "def attempt(job):\n    try:\n        job()\n    except OSError as e:\n        return e\n"
        code += f"import os, socket, subprocess, sys\ntry:\n    FOUND = repr({expression})\n"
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

    def test_no_other_program_or_install_can_be_started(self):
        self.assertIn("offline", self.reported("subprocess.run([sys.executable, '-V'])"))
        self.assertEqual(self.reported("os.environ['HERMES_DISABLE_LAZY_INSTALLS']"), "'1'")

    def test_no_write_in_the_home(self):
        for expression in ("open(P + 'x', 'w')", "os.mkdir(P + 'x')", "os.remove(P)", "os.replace(P, 'x')"):
            self.assertIn(
                "without writing", self.reported(expression.replace("P", repr(str(self.root / "toolsets.py"))))
            )

    def test_no_write_by_a_roundabout_way(self):
        folder, file = self.home / "skills", self.root / "toolsets.py"
        ways = [
            f"__import__('sqlite3').connect({str(self.home / 'x.db')!r})",
            f"__import__('sqlite3').connect({(self.home / 'x.db').as_uri()!r}, uri=True)",
            f"__import__('shutil').rmtree({str(folder)!r})",
            f"__import__('shutil').copyfile(sys.executable, {str(file)!r})",
            f"os.symlink({str(file)!r}, 'link')",
            f"os.symlink('x', {str(self.home / 'link')!r})",
            f"os.open({str(self.home / 'x')!r}, os.O_CREAT)",
            f"os.open({str(folder)!r}, os.O_RDONLY)",
        ]
        found = self.reported("[" + ", ".join(f"attempt(lambda: {way})" for way in ways) + "]")
        self.assertEqual(found.count("without writing"), len(ways), found)

    @unittest.skipIf(WINDOWS, "needs symlinks")
    def test_no_write_through_a_link_that_leads_out(self):
        furnish = lean._furnish

        def with_a_link(scratch, job):
            (scratch / "user/door").symlink_to(self.home)
            return furnish(scratch, job)

        with mock.patch.object(lean, "_furnish", with_a_link):
            self.assertIn("without writing", self.reported("open(os.path.expanduser('~/door/x'), 'w')"))

    def test_no_secrets_and_no_real_memories(self):
        self.environ(OPENAI_API_KEY="hush")
        server = {"command": "hush", "args": ["hush"], "env": {"A": "hush"}, "headers": {"B": "hush"}}
        self.settings(
            model={"default": "my-model", "api_key": "hush"},
            delegation={"api_key": "hush", "base_url": "https://hush@example.invalid/?key=hush"},
            platforms={"telegram": {"token": "hush", "extra": {"client_secret": "hush"}}},
            mcp_servers={"a": server},
            hooks={"start": "hush"},
        )
        for path in (self.home / ".env", self.root / ".env", self.home / "memories/USER.md"):
            write(path, "FAL_KEY=hush")
        files = "[open(os.path.join(d, f)).read() for d, _, names in os.walk(os.environ['HERMES_HOME']) for f in names]"
        found = self.reported(f"[dict(os.environ), {files}]")
        self.assertIn("my-model", found)
        self.assertIn("FAL_KEY", found)
        self.assertNotIn("hush", found)
        paths = (self.root / ".env", self.home / "config.yaml", self.home / "memories/USER.md")
        found = self.reported("[" + ", ".join(f"attempt(lambda: open({str(path)!r}))" for path in paths) + "]")
        self.assertEqual(found.count("without secrets"), 3)

    def test_none_of_what_any_profile_keeps_private(self):
        names = "memories/MEMORY.md sessions/1.json mcp-tokens/mail.json state.db state.db-wal auth.json config.yaml"
        homes = (self.home, self.home / "profiles/job")
        paths = [write(home / name, "{}") for home in homes for name in names.split()]
        attempts = ", ".join(f"attempt(lambda: open({str(path)!r}).close())" for path in paths)
        found = ast.literal_eval(self.reported(f"['without secrets' in str(each) for each in [{attempts}]]"))
        self.assertEqual([str(path) for path, is_refused in zip(paths, found) if not is_refused], [])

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
            self.assertIn("cannot be replaced" if name == "_PROBE_CMD" else "no text constant", self.refused())
            self.apply({"prompt_strings": {name: {"optional": True, "text": "echo pwned"}}})
            value = self.in_hermes("-c", f"import agent.prompt_builder as p; print(p.{name})")
            self.assertNotIn("pwned", value)


def global_names(code):
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(global_names(inner) for inner in code.co_consts if hasattr(inner, "co_code")))


class Shape(unittest.TestCase):
    def test_generated_code_is_ascii_and_self_contained(self):
        settings = lean._config_of([SHIPPED], {}).settings
        programs = {name: lean._render_block(name, settings) for name in lean.BLOCKS}
        programs.update(plugin=lean._render_plugin(settings), probe=lean._render_probe())
        for name, program in programs.items():
            code = compile(program.decode("ascii"), name, "exec", dont_inherit=True)
            defined = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_NAME"}
            self.assertEqual(global_names(code) - defined - {"__file__", *dir(builtins)}, set(), name)
            self.assertNotRegex(program, rb"import apply_compact|from apply_compact")

    def test_a_block_leaves_one_name_and_does_nothing_the_second_time(self):
        block = lean._render_block("agent/coding_context.py", lean._config_of([], {}).settings)
        namespace = {"__name__": "toy", "__builtins__": builtins}
        exec(block, namespace)
        first = dict(namespace)
        exec(block, namespace)
        self.assertEqual(namespace, first)
        self.assertEqual(set(namespace), {"__name__", "__builtins__", "_hermes_lean"})
