"""What the tests of the two promises share with the scripts that have an earlier release write their fixtures.

Those scripts import this with that release's `support`, so it may use only what every release's has.
"""

import inspect
import io
import json
import os
import re
import shutil
import sys
import textwrap
import unittest
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from support import PROJECT, WINDOWS, ToyCase, edit, lean, run, write
from support.prose import prose
from support.toy_gateway import Gateway, put_hermes_on_path
from support.toy_history import History

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
SKILLS = {
    "creative/poems": "Writes verse.",
    "creative/songs": "Writes tunes.",
    "notes/notes": "Takes notes.",
    "work/bills": "Pays: on time.",
    "work/hermes-agent": "About the toy.",
}
WINDOWS_ONLY = ("host_note", "_WINDOWS_BASH_SHELL_HINT")
SHARED_CODE = "<shared code>"
LINE_ENDS = {"LF": (b"\n", b"\n"), "CRLF": (b"\r\n", b"\r\n"), "no final one": (b"\n", b"")}  # (each, the last)


class Release(NamedTuple):
    """An earlier release, and the folder of what it wrote. A stack is configs in merge order."""

    commit: str
    folder: Path
    stacks: dict

    def fixture(self, name):
        return json.loads((self.folder / name).read_bytes())

    def configs(self, stack):
        return [self.folder / "configs" / name for name in self.stacks[stack]]

    def generated(self, name):
        """A block or a plugin. The code that they all share is kept once, and a line of each marks its place."""
        text = (self.folder / name).read_text("utf-8")
        if mark := re.search(f"(?m)^( *){SHARED_CODE}\n", text):
            text = text.replace(mark[0], textwrap.indent((self.folder / "shared_code.txt").read_text("utf-8"), mark[1]))
        return text.encode()

    def from_history(self, name):
        done = run("git", "-C", PROJECT, "show", f"{self.commit}:{name}") if shutil.which("git") else None
        if not done or done.returncode:
            raise unittest.SkipTest(f"needs commit {self.commit} in the git history")
        return done.stdout


RELEASE_1_0 = Release(
    "14a1082",
    FIXTURES / "release_1_0",
    {
        "every key": ["every-key.json"],
        "layers": ["every-key.json", "layer.jsonc"],
        "shipped copy": ["shipped-copy.json"],
        "capture of the toy": ["capture-own.json"],
        "capture of blocks": ["capture-applied.json"],
    },
)
RELEASE_2_0 = Release(
    "c4fa801",
    FIXTURES / "release_2_0",
    {
        "every key": ["../../release_1_0/configs/every-key.json", "new-keys.json"],
        "shipped copy": ["shipped-copy.json"],
        "capture of blocks": ["capture-applied.json"],
    },
)
RELEASE_2_1 = Release(
    "ff27417",
    FIXTURES / "release_2_1",
    {
        "every key": ["../../release_1_0/configs/every-key.json", "../../release_2_0/configs/new-keys.json"],
        "every description": ["every-description.json"],
        "shipped copy": ["shipped-copy.json"],
        "capture of blocks": ["capture-applied.json"],
    },
)


def as_json(value):
    """A Python value as JSON that still tells a tuple from a list."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [as_json(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    return value


def shape(value, path=""):
    """The fields of a --json answer with their types, and the values that scripts branch on."""
    if isinstance(value, dict):
        return {path}.union(*(shape(item, f"{path}.{key}") for key, item in value.items())) - {""}
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(shape(item, f"{path}[]") for item in value))
    if path in (".action", ".state", ".error.code"):
        return {f"{path} = {value}"}
    if path in (".mode", ".cause"):
        return {f"{path} = {value}", f"{path}: {type(value).__name__}", path}
    return {path if value is None else f"{path}: {type(value).__name__}", path}


def parameters(function):
    """[name, kind, default] for each parameter. None stands for no default."""

    def default(value):
        if value is inspect.Parameter.empty:
            return None
        return "a function" if callable(value) else repr(value)

    return [
        [each.name, each.kind.name, default(each.default)] for each in inspect.signature(function).parameters.values()
    ]


def index_rows(index):
    """The skill index, less its layout: the indents, and a heading that repeats the name of the skill under it."""
    rows = [row.strip() for row in index.strip().splitlines()]
    names = [row.partition(":")[0] for row in rows]
    return [row for row, name, below in zip(rows, names, [*names[1:], ""]) if below != f"- {name}"]


class OldCase(ToyCase):
    """The toy, furnished as it was when the release wrote the fixtures."""

    release = RELEASE_1_0

    def setUp(self):
        super().setUp()
        shutil.rmtree(self.home / "skills")
        for name, description in SKILLS.items():
            write(self.home / "skills" / name / "SKILL.md", f"---\ndescription: {description}\n---\n")
        write(self.home / "memories/MEMORY.md", "The kettle is blue.")
        self.workspace = write(self.scratch / "code/pyproject.toml", "").parent
        self.use("every key")

    def use(self, stack):
        """Put these configs where a user keeps them."""
        base, *layers = self.release.configs(stack)
        self.configure(base.read_bytes())
        shutil.rmtree(self.data / "overrides.d", ignore_errors=True)
        for layer in layers:  # as Windows PowerShell saves a file
            write(self.data / "overrides.d/50-mine.json", layer.read_text("utf-8").encode("utf-16"))

    def passages(self, request):
        """What a request says, in order, without what depends on the system or on the layout of the skill index."""
        prompt = request.prompt.replace(str(self.home), "<home>")
        prompt = re.sub(r"\nNote: on Windows.*\n\nThe shell here.*", "", prompt)
        before, index, after = re.split(r"</?available_skills>", prompt)
        found = [*before.split("\n\n"), *index_rows(index), *after.split("\n\n")]
        for route, tools in (("tool", request.tools), ("tool_describe", request.side)):
            found += [f"{route} {path}: {line}" for path, text in prose(tools).items() for line in text.split("\n")]
        return found

    def sent(self):
        """The passages of two chats that have little in common."""
        chats = {"default": self.passages(self.request())}
        agent = {"coding_context": "focus", "disabled_toolsets": ["read_file"]}
        self.settings(agent=agent, delegation={"max_concurrent_children": 15})
        other = self.request(cwd=self.workspace, model="gemini", platform="desktop")
        self.settings()
        return {**chats, "other": self.passages(other)}

    def put_old_blocks(self, line_ends="LF"):
        """Returns the files as they are without the blocks."""
        newline, last = LINE_ENDS[line_ends]
        own = {name: source.rstrip(b"\n").replace(b"\n", newline) + last for name, source in self.original.items()}
        for name, source in own.items():
            block = self.release.generated(f"blocks/{Path(name).stem}.txt").rstrip(b"\n").replace(b"\n", newline)
            write(self.root / name, source + block + last if last else source + newline + block)
        return own

    def put(self, name):
        """A file of saved state, with this test's paths in it."""
        text = (self.release.folder / name).read_text("utf-8")
        for mark, path in self.marks().items():
            text = text.replace(json.dumps(mark), json.dumps(str(path)))
        return write(self.data / name, text)

    def marks(self):
        return {
            "<root>": self.root,
            "<layer>": self.scratch / "layer.json",
            "<settings>": self.home / "config.yaml",
            "<home>": self.home,
        }

    def use_own_ties(self):
        """Give the toy a tool for each case of own-ties.json, and the user its ties. Returns the cases."""
        cases = json.loads((self.release.folder / "configs/own-ties.json").read_bytes())
        with open(self.root / "tools/registry.py", "a", encoding="utf-8") as registry:
            for name, case in cases.items():
                registry.write(f"registry.add({name!r}, {case['text']!r})\n")
        shutil.rmtree(self.data / "overrides.d", ignore_errors=True)
        self.configure({"tool_descriptions": {name: case["ties"] for name, case in cases.items()}})
        return cases

    def put_as_if_current(self, name):
        """Saved warnings are shown only while their apply stands, so the state gets the digests of one made now."""
        self.cli("--yes")
        state_file = self.data / lean.STATE_FILE
        verified = json.loads(state_file.read_bytes())["records"][str(self.root)]["verified"]
        old = json.loads(self.put(name).read_bytes())
        old["records"][str(self.root)]["verified"] = verified
        write(state_file, old)

    def command_line_tour(self):
        """Use every flag, and meet every exit code. Yields (the command, its exit code, its --json answer)."""
        self.configure({"tool_descriptions": {"terminal": "Run it."}})
        files = {
            "CAPTURE": self.scratch / "capture.json",
            "MISSING": write(self.scratch / "missing.json", {"tool_descriptions": {"termnal": "Run it."}}),
            "WORDY": write(self.scratch / "wordy.json", {"tool_descriptions": {"skill_view": "Open it. " * 9}}),
            "BROKEN": write(self.scratch / "broken.json", "{"),
            "NOWHERE": self.scratch / "nowhere",
            "PYTHON": sys.executable,
        }
        launcher = self.scratch / "bin" / ("hermes.bat" if WINDOWS else "hermes")
        self.environ(PATH=f"{launcher.parent}{os.pathsep}{os.environ['PATH']}")

        def call(command, note="", typed=None):
            keyboard = mock.Mock(
                spec=io.StringIO, **{"isatty.return_value": bool(typed), "readline.side_effect": typed}
            )
            words = [str(files.get(word, word)) for word in command.split()]
            with mock.patch.multiple(sys, stdin=keyboard, stdout=io.StringIO(), stderr=io.StringIO()):
                code = lean.main([*self.where, *words, "--json"])
                return f"{command} {note}".strip(), code, json.loads(sys.stdout.getvalue())

        for command in ("--version", "--check", "--check --exit-code", "--check --verify", "--report"):
            yield call(command, "(before an apply)")
        yield call("", "(no terminal)")
        yield call("", "(n)", ["n\n"])
        yield call("", "(Ctrl-C)", KeyboardInterrupt)
        yield call("", "(y)", ["y\n"])
        for command in (
            "--yes",
            "-y --python PYTHON",
            "--check",
            "--check --exit-code",
            "--check --verify --strict",
            "--capture CAPTURE",
            "--yes --strict --add-config WORDY",
            "--yes --config BROKEN",
            "--yes --config MISSING",
            "--yes --skip-missing --config MISSING --config WORDY",
            "--check --hermes-root NOWHERE",
            "--no-such-flag",
            "--purge",
            "--check --report",
        ):
            yield call(command)
        edit(self.root / "tools/registry.py", "The folder stays the same", "The folder is reset")
        for command in ("--diff", "--diff terminal", "--diff --strict", "--accept terminal", "--accept"):
            yield call(command)
        for code in (0, 7):
            write(launcher, f"@exit /b {code}\r\n" if WINDOWS else f"#!/bin/sh\nexit {code}\n").chmod(0o755)
            yield call("--update", f"(Hermes exits with {code})")
        for command in ("--restore --check", "--restore", "--restore --purge"):
            yield call(command)
        if self.release is RELEASE_1_0:
            return
        yield call("--auto on", "(no terminal)")
        for command in (
            "--auto on --check",
            "--auto on --yes",
            "--check --exit-code --verbose",
            "--report --profile default --lang zh-TW",
            "--check --profile nobody",
            "--auto maybe",
            "--auto off --yes",
        ):
            yield call(command)
        if self.release is not RELEASE_2_0:
            yield from self.tour_of_chats_and_gateways(call)

    def tour_of_chats_and_gateways(self, call):
        put_hermes_on_path(self)
        yield call("--usage", "(no chats)")
        yield call("--restart", "(no gateway)")
        wordy = "It has a long description, as tools from elsewhere tend to have, and says it in several ways. " * 2
        mail = [{"name": f"send_{kind}", "description": wordy} for kind in "abcdefghijkl"]
        write(self.home / "cache/mcp_schema_cache.json", {"mail": {"tools": mail}})
        self.settings(mcp_servers={"mail": {}})
        gateway = Gateway(self)
        yield call("--restore", "(a gateway runs)")
        long = self.request().prompt
        yield call("--yes --restart", "(a gateway runs)")
        history, short = History(self.home), self.request().prompt
        for _ in range(20):
            history.chat(short, days_ago=8, requests=4, calls=["terminal", ("skill_view", {"name": "songs"})])
        for command in (
            "--usage",
            "--usage --days 50",
            "--usage --days none",
            "--report --days 50 --platform cron",
            "--keep-used-skills --days 50",
            "--yes",
        ):
            yield call(command, "(20 chats)")
        gateway.stop()
        history.chat(long)
        yield call("--check --exit-code", "(a chat has Hermes's own wording)")


def with_reworded_row(passages):
    """One change is meant: the wording that tool_describe hands out for a deferred tool is now in its row too."""
    described = next(each for each in passages if each.startswith("tool_describe todo_list: ")).partition(": ")[2]
    row = "tool tool_search: - todo_list: "
    return [row + re.split(r"(?<=\.) ", described)[0] if each.startswith(row) else each for each in passages]


class OldRequests(OldCase):
    def setUp(self):
        super().setUp()
        self.recorded = self.release.fixture("requests.json")
        if "added_to_the_toy" not in vars(type(self)):  # since the release; found once for a class
            then = self.recorded["no config"]
            type(self).added_to_the_toy = {chat: set(now) - set(then[chat]) for chat, now in self.sent().items()}

    def assert_sends_as_then(self, stack, *, by_old_code=False):
        sent = {
            chat: [each for each in passages if each not in self.added_to_the_toy[chat]]
            for chat, passages in self.sent().items()
        }
        for chat, then in self.recorded[stack].items():
            passages = then if by_old_code else with_reworded_row(then)
            self.assertCountEqual(sent[chat], passages)
            in_place = [each for each in passages if not each.startswith("- notes")]  # with no heading, it goes first
            self.assertEqual([each for each in sent[chat] if each in in_place], in_place)
