"""The earlier releases, what they stored (fixtures/release_*), and a toy furnished as it was then.

fixtures/record_release.py imports this with that release's `support`, so it may use only what every release's has.
"""

import json
import re
import shutil
import textwrap
import unittest
from pathlib import Path
from typing import NamedTuple

from support import PROJECT, ToyCase, run, write
from support.prose import prose

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
SKILLS = {
    "creative/poems": "Writes verse.",
    "creative/songs": "Writes tunes.",
    "notes/notes": "Takes notes.",
    "work/bills": "Pays: on time.",
    "work/hermes-agent": "About the toy.",
}
STATE, WINDOW, DRAFT = "hermes-lean-state.json", "hermes-lean-window.json", "overrides.d/00-draft.json"
PLUGIN_FILES = ("__init__.py", "plugin.yaml", "measured.json", "report.json")
DRAFTED = ("delegate_task", "read_file", "read_file.beside", "terminal")
SHARED_CODE = "<shared code>"
LINE_ENDS = {"LF": (b"\n", b"\n"), "CRLF": (b"\r\n", b"\r\n"), "no final one": (b"\n", b"")}  # (each, the last)


class Release(NamedTuple):
    """An earlier release, and the folder of what it wrote. A stack is configs in merge order."""

    name: str
    commit: str
    stacks: dict

    @property
    def folder(self):
        return FIXTURES / f"release_{self.name.replace('.', '_')}"

    def fixture(self, name):
        return json.loads((self.folder / name).read_bytes())

    def configs(self, stack):
        return [self.folder / name for name in self.stacks[stack]]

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


RELEASES = {name: Release(name, **row) for name, row in json.loads((FIXTURES / "releases.json").read_bytes()).items()}


def for_each_release(namespace, base, since="1.0", slow_before=None):
    """Decorates a mixin: puts a test case for each release from `since` on into the module."""
    from support import slow  # release 1.0's has none

    def expand(mixin):
        for release in RELEASES.values():
            if release.name >= since:
                name = f"{mixin.__name__}_{release.name.replace('.', '_')}"
                case = type(name, (mixin, base), {"release": release, "__module__": mixin.__module__})
                namespace[name] = slow(case) if slow_before and release.name < slow_before else case
        return mixin

    return expand


def index_rows(index):
    """The skill index, less its layout: the indents, and a heading that repeats the name of the skill under it."""
    rows = [row.strip() for row in index.strip().splitlines()]
    names = [row.partition(":")[0] for row in rows]
    return [row for row, name, below in zip(rows, names, [*names[1:], ""]) if below != f"- {name}"]


class OldCase(ToyCase):
    """The toy, furnished as it was when the release wrote the fixtures."""

    release = None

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
            found += [
                f"{route} {path}: {line}" for path, text in prose(tools).items() for line in text.split("\n") if text
            ]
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

    def put(self, fixture, name):
        """Save a fixture of state under that name, with this test's paths in it."""

        def with_our_path(match):
            return json.dumps(str(self.marks()[match[1]] / match[2]))

        text = (self.release.folder / fixture).read_text("utf-8")
        return write(self.data / name, re.sub(r'"(<root>|<home>|<scratch>)/?([^"]*)"', with_our_path, text))

    def marks(self):
        return {"<root>": self.root, "<home>": self.home, "<scratch>": self.scratch}

    def use_only(self, config):
        shutil.rmtree(self.data / "overrides.d", ignore_errors=True)
        return self.configure(config)

    def apply_a_capture(self):
        """Capture what Hermes holds, restore it, and apply that capture alone."""
        capture = self.scratch / "capture.json"
        self.cli("--capture", capture)
        self.cli("--restore")
        self.use_only(capture.read_bytes())
        self.cli("--yes")

    def use_own_ties(self):
        """Give the toy a tool for each case of own-ties.json, and the user its ties. Returns the cases."""
        cases = self.release.fixture("configs/own-ties.json")
        with open(self.root / "tools/registry.py", "a", encoding="utf-8") as registry:
            for name, case in cases.items():
                registry.write(f"registry.add({name!r}, {case['text']!r})\n")
        self.use_only({"tool_descriptions": {name: case["ties"] for name, case in cases.items() if "ties" in case}})
        if added := {name: {"add": case["add"]} for name, case in cases.items() if "add" in case}:
            write(self.data / "overrides.d/50-mine.json", {"tool_descriptions": added})
        return cases

    def use_shipped_wording(self):
        self.use_only({}).unlink()

    def drafted_texts(self):
        """What the toy sends for each text that the fixture of a draft covers."""
        sent = self.request()
        paragraph = next(each for each in sent.prompt.split("\n\n") if each.startswith("## Skills"))
        return {
            "skills_preamble": paragraph.partition("<available_skills>")[0],
            **{name: prose(sent.tools).get(name, "") for name in DRAFTED},
        }


def with_reworded_row(passages):
    """Since 2.2, the wording that tool_describe hands out for a deferred tool is in its row too."""
    described = next(each for each in passages if each.startswith("tool_describe todo_list: ")).partition(": ")[2]
    row = "tool tool_search: - todo_list: "
    return [row + re.split(r"(?<=\.) ", described)[0] if each.startswith(row) else each for each in passages]


def with_changed_limit(passages):
    """Plain text stands for the sentences that an apply saw. One whose number has changed since is sent after it."""
    at = 1 + max(at for at, each in enumerate(passages) if each.startswith("tool delegate_task: "))
    return [*passages[:at], "tool delegate_task: Hand work to helpers, up to 15 at once.", *passages[at:]]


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
            if (self.release.name, stack, chat, by_old_code) == ("1.0", "layers", "other", False):
                passages = with_changed_limit(passages)
            self.assertCountEqual(sent[chat], passages)
            in_place = [each for each in passages if not each.startswith("- notes")]  # with no heading, it goes first
            self.assertEqual([each for each in sent[chat] if each in in_place], in_place)
