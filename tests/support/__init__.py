"""What the tests share: a scratch copy of the toy Hermes, and ways to run hermes-lean on it."""

import atexit
import contextlib
import functools
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

TESTS = Path(__file__).resolve().parent.parent
PROJECT = TESTS.parent
sys.path.insert(0, str(PROJECT))

import apply_compact as lean  # noqa: E402

SCRIPT = str(PROJECT / "apply_compact.py")
SHIPPED = PROJECT / lean.SHIPPED_NAME
SLIM = PROJECT / "overrides.d" / "95-prompt-slim.example.json"
WINDOWS = sys.platform == "win32"
ODD_NAME = "王 小明 (x) & Ø"
BASIC = {"tool_descriptions": {"terminal": "Run it."}, "prompt_strings": {"TASK_COMPLETION_GUIDANCE": "Finish."}}
SKILLS = {"creative/poems": "Writes verse.", "creative/songs": "Writes tunes.", "work/hermes-agent": "About the toy."}
WRITTEN_BY_COMMANDS = {}  # see PreparedCase

# For a test or a class: a sweep, a wait or a rare case, which the README's command leaves out. Never for the only test
# that guards a user's files, or that keeps a rule of Hermes's from being hidden.
slow = unittest.skipUnless(os.environ.get("HERMES_LEAN_TEST_ALL"), "slow: HERMES_LEAN_TEST_ALL=1 runs it")


def need(present, what):
    """Skip without it, unless this run is meant to skip nothing."""
    if not present:
        if os.environ.get("HERMES_LEAN_TEST_ALL"):
            raise AssertionError(f"HERMES_LEAN_TEST_ALL is set, but this is missing: {what}")
        raise unittest.SkipTest(f"needs {what}")


def all_tests():
    def tests_in(suite):
        for each in suite:
            yield from tests_in(each) if isinstance(each, unittest.TestSuite) else [each]

    loader = unittest.TestLoader()
    tests = list(tests_in(loader.discover(str(TESTS))))
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    return tests


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, (str, bytes)) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def edit(path, old, new):
    text = path.read_bytes().decode()
    assert old in text, f"{old!r} is not in {path}"
    write(path, text.replace(old, new))


def tree(folder):
    """Every file under a folder, with its bytes."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stamps(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in [folder, *folder.rglob("*")]}


def by_name(definitions):
    return {each["function"]["name"]: each["function"] for each in definitions}


def run(*command, **options):
    options = {"stdin": subprocess.DEVNULL, "encoding": "utf-8", "errors": "replace", "timeout": 600, **options}
    return subprocess.run([str(word) for word in command], capture_output=True, check=False, **options)


def git(folder, *words):
    done = run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "-C", folder, *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


class ScratchCase(unittest.TestCase):
    """A scratch folder, which also stands for the user's home and hermes-lean's data folder."""

    maxDiff = None

    def setUp(self):
        self.scratch = self.new_scratch()
        self.addCleanup(shutil.rmtree, self.scratch, ignore_errors=True)
        self.data, self.user = self.scratch / "data", self.scratch / "user"
        self.user.mkdir()
        self.environ(**dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), self.user))
        self.environ(HERMES_LEAN_HOME=self.data, HERMES_HOME="", PYTHONDONTWRITEBYTECODE="1", LANGUAGE="en")
        self.environ(HERMES_MANAGED_DIR=self.scratch / "etc", HERMES_MANAGED="")
        self.environ(HERMES_SESSION_KEY="", HERMES_SESSION_ID="")
        folders = os.environ["PATH"].split(os.pathsep)  # the developer's own Hermes is none of the tests' business
        self.environ(PATH=os.pathsep.join(each for each in folders if not shutil.which("hermes", path=each)))

    def new_scratch(self):
        return Path(tempfile.mkdtemp(prefix="lean-test-")).resolve()

    def environ(self, **values):
        patch = mock.patch.dict(os.environ, {name: str(value) for name, value in values.items()})
        patch.start()
        self.addCleanup(patch.stop)

    def configure(self, config):
        return write(self.data / "overrides" / "compact-overrides.json", config)

    def targets(self):
        return {name: (self.root / name).read_bytes() for name in lean.BLOCKS}

    def link(self, path, target):
        with contextlib.suppress(OSError):
            path.symlink_to(target, target.is_dir())
        if not path.is_symlink():
            self.skipTest("this system makes no symlinks for us")


class ToyCase(ScratchCase):
    home_name = "home"
    program = "run_agent.py"  # that prints the toy's request

    def setUp(self):
        super().setUp()
        self.home = self.scratch / self.home_name
        self.root = self.home / "hermes-agent"
        shutil.copytree(TESTS / "fixtures/toy_hermes", self.root, ignore=shutil.ignore_patterns("__pycache__"))
        for name, description in SKILLS.items():
            write(self.home / "skills" / name / "SKILL.md", f"---\ndescription: {description}\n---\n")
        self.original = self.targets()
        self.options = lean.Options(self.home, Path(sys.executable))
        self.where = ["--hermes-root", str(self.home), "--python", sys.executable]
        self.configure(BASIC)

    def cli(self, *arguments, code=0):
        """Run the command line in this process, and expect an exit code."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            actual = lean.main([*self.where, *map(str, arguments)])
        self.assertEqual(actual, code, out.getvalue() + err.getvalue())
        self.assertNotIn("Unexpected", err.getvalue())
        return SimpleNamespace(out=out.getvalue(), err=err.getvalue())

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).out)

    def apply(self, config=None):
        """Apply, and return the overrides by name."""
        if config is not None:
            self.configure(config)
        return {each.name: each for each in lean.apply(self.options).overrides}

    def refused(self, *arguments):
        """Expect exit 1, a next step, and Hermes's folder as it was. Returns the message."""
        before = tree(self.home)
        message = self.cli(*(arguments or ["--yes"]), code=1).err
        self.assertIn("Next step:", message)
        self.assertEqual(tree(self.home), before)
        return message

    def settings(self, **settings):
        write(self.home / "config.yaml", settings)

    def in_hermes(self, *arguments, cwd=None, home=None):
        done = run(sys.executable, "-S", *arguments, cwd=cwd or self.user, env=self.hermes_environment(home))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def hermes_environment(self, home=None):
        return {**os.environ, "HERMES_HOME": str(home or self.home), "PYTHONPATH": str(self.root), "PYTHONUTF8": "1"}

    def request(self, cwd=None, home=None, **agent):
        """What the toy sends from the files on disk. Knows nothing of hermes-lean."""
        sent = json.loads(self.in_hermes(self.root / self.program, json.dumps(agent), cwd=cwd, home=home))
        return SimpleNamespace(prompt=sent["prompt"], tools=by_name(sent["tools"]), side=by_name(sent["side"]))


@functools.cache
def folder_of_this_run():
    folder = Path(tempfile.mkdtemp(prefix="lean-test-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class PreparedCase(ToyCase):
    """For tests that start from an applied toy. They all get the same path, since saved state holds paths."""

    def new_scratch(self):
        with contextlib.suppress(FileExistsError):  # on Windows, the last test's may still be held
            (folder_of_this_run() / "scratch").mkdir()
            return folder_of_this_run() / "scratch"
        return super().new_scratch()

    def given(self, *arguments):
        """Run a command as a step of the set-up or, if a test has run it on these very files, copy what it wrote."""
        before = tree(self.scratch)
        key = (self.scratch, arguments, frozenset(before.items()))
        if key not in WRITTEN_BY_COMMANDS:
            self.cli(*arguments)
            WRITTEN_BY_COMMANDS[key] = tree(self.scratch).items() - before.items()
            return
        for name, content in WRITTEN_BY_COMMANDS[key]:
            write(self.scratch / name, content)
