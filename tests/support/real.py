"""Real Hermes installs for the tests, which patch and restore them. hermes_lab.py builds them. Linux only.

    python tests/hermes_lab.py install 0.22.2 /tmp/h22
    HERMES_LEAN_TEST_HOMES=/tmp/h22 python -m unittest discover -s tests

HERMES_LEAN_TEST_HOMES   The homes of plain installs, one for each release, separated as in PATH. Tests of a
                         release that is not among them skip. "none" skips every RealCase, even under ..._ALL.
HERMES_LEAN_TEST_BUSY    The home of another install of 0.22.2, after `hermes_lab.py furnish`, for BusyCase.
HERMES_LEAN_TEST_ALL     A test fails where it would skip for lack of an install, a display or a tool.
HERMES_LAB_RECORDINGS    The recordings that the 0.23.5 stand-in is built from. They are not in this
                         repository, so without this variable its tests may skip, even under ..._ALL.
HERMES_LAB_CACHE         The lab's downloads and tokenizer; ~/.cache/hermes-lab by default.

Two test runs must not share an install.
"""

import contextlib
import functools
import json
import os
import re
import shutil
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace

import hermes_lab
from lab import chat as lab_chat
from lab import gateway as lab_gateway

from support import PROJECT, SCRIPT, SHIPPED, SLIM, TESTS, ScratchCase, by_name, edit, lean, need, run, write

RELEASES = ("0.17.0", "0.19.0", "0.21.5", "0.22.2", *hermes_lab.STAND_INS)
OFFLINE = hermes_lab.OFFLINE
PLUGIN_RACE = re.compile(rb"Failed to load plugin '(?:hermes-lean|tickets)': dictionary (?:keys )?changed")
LAB = TESTS / "hermes_lab.py"
LAB_ENVIRONMENT = dict(os.environ)  # it keeps a cache in the real home


def release_of(home):
    return re.search(r'(?m)^version = "(.*)"', (home / "hermes-agent/pyproject.toml").read_text("utf-8")).group(1)


def folders_in(variable):
    return [Path(each).resolve() for each in os.environ.get(variable, "").split(os.pathsep) if each]


LEFT_OUT = os.environ.get("HERMES_LEAN_TEST_HOMES") == "none"
HOMES = {} if LEFT_OUT else {release_of(home): home for home in folders_in("HERMES_LEAN_TEST_HOMES")}
BUSY = next(iter(folders_in("HERMES_LEAN_TEST_BUSY")), None)
# For what does not depend on a release's text: one release of each generation, and any that the tests do not know.
OLD_AND_NEW = ("0.17.0", "0.22.2", *sorted(set(HOMES) - set(RELEASES)))


def lab(*words, inside=(), python=sys.executable):
    done = run(*inside, python, LAB, *words, env=LAB_ENVIRONMENT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need_release(release):
    """The home of that release's install. Skips without one."""
    if release in hermes_lab.STAND_INS and release not in HOMES and not hermes_lab.RECORDINGS:
        raise unittest.SkipTest(f"needs the stand-in for Hermes {release}, built from HERMES_LAB_RECORDINGS")
    need(release in HOMES, f"Hermes {release} in HERMES_LEAN_TEST_HOMES")
    return HOMES[release]


def copy_with_records_up_to(last, folder):
    """A copy of hermes-lean as if no later release had been read. Returns its script."""
    records = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())
    read = records["releases"] = records["releases"][: records["releases"].index(last) + 1]
    for name, rows in list(records["records"].items()):
        for row in rows:
            row[-1] = " ".join(release for release in row[-1].split() if release in read)
            if not row[-1]:
                row[2] = "no sentence"  # the quote stays on record, or it would be taken for a user's slip
        records["records"][name] = [row for row in rows if row[0] or row[-1]]
        if not records["records"][name]:
            del records["records"][name]
    write(folder / lean.RECORDS_NAME, records)
    for path in (SHIPPED, SLIM):
        write(folder / path.relative_to(PROJECT), path.read_bytes())
    return shutil.copy(SCRIPT, folder)


def for_each_release(namespace, releases=None):
    """Decorates a mixin: puts a test case for each of these releases, or each tested one, into the module."""

    def expand(mixin):
        for release in releases or sorted({*RELEASES, *HOMES}):
            name = f"{mixin.__name__}_{release.replace('.', '_')}"
            namespace[name] = type(name, (mixin, RealCase), {"release": release, "__module__": mixin.__module__})
        return mixin

    return expand


class Request:
    """One request, as the model got it."""

    def __init__(self, body):
        self.body = body
        self.prompt = hermes_lab.system_prompt(body)
        self.tools = by_name(body["tools"])

    @functools.cached_property
    def tokens(self):
        """The prompt and the tools together, in exact o200k_base tokens."""
        return hermes_lab.sizes(self.body)["total"]


class Chat:
    """One run of `hermes chat`. `prompt`, `tools` and `tokens` are those of its first request."""

    def __init__(self, requests, screen):
        main_chat, subagents = hermes_lab.split_chats(requests)
        self.requests = [Request(body) for body in requests]  # all of them, in order
        self.subagents = [Request(body) for body in subagents]  # the first request of each
        self.replies = [body["messages"][-1]["content"] for body in main_chat[1:]]  # to the scripted calls
        self.screen = screen

    prompt = property(lambda self: self.requests[0].prompt)
    tools = property(lambda self: self.requests[0].tools)
    tokens = property(lambda self: self.requests[0].tokens)

    @property
    def users_files(self):
        """The busy install's AGENTS.md and memories, as far as the prompt has them. Our figures leave them out."""
        return re.findall(r"(?ms)^# Project Context$.*?gen/24;[^\n]*|^MEMORY \(your.*?commands first\.", self.prompt)

    @property
    def tokens_without_users_files(self):
        return self.tokens - sum(hermes_lab.count_tokens(*self.users_files))


class RealCase(ScratchCase):
    """A scratch Hermes home around one release's checkout. `new` is true from 0.21 on."""

    release = "0.22.2"
    inside = ()  # a command under which `json` and `wire` run theirs

    @classmethod
    def setUpClass(cls):
        if LEFT_OUT:
            raise unittest.SkipTest("HERMES_LEAN_TEST_HOMES is none")
        cls.install = cls.find_install()
        cls.new = tuple(map(int, cls.release.split("."))) >= (0, 21)

    @classmethod
    def find_install(cls):
        return need_release(cls.release)

    def setUp(self):
        super().setUp()
        self.home, self.root = self.scratch / "home", self.install / "hermes-agent"
        self.fill_home()
        (self.home / "hermes-agent").symlink_to(self.root)
        self.restore()
        self.addCleanup(self.restore)
        self.original = self.targets()

    def fill_home(self):
        shutil.copytree(self.root / "skills", self.home / "skills")

    def restore(self):
        lean.restore(lean.Options(self.root), purge=True)

    def make_read_only(self):
        """From here on, the checkout is a read-only mount for `json` and `wire`. Root cannot write there either."""
        self.inside = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', self.root]

    def add_package(self, name):
        """Let Hermes import a package that a plain install lacks, such as aiohttp, for this test."""
        (site_packages,) = self.root.glob("venv/lib/*/site-packages")
        path_file = write(site_packages / f"lab-{name}.pth", lab("package", name))
        self.addCleanup(path_file.unlink, missing_ok=True)

    def offline(self, *command, code=0, env=os.environ):
        """Run a command with no network, expect an exit code, and return its standard output."""
        done = run(*self.inside, *OFFLINE, *command, env=env, cwd=self.user)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout

    def cli(self, *arguments, code=0):
        return self.offline(sys.executable, SCRIPT, "--hermes-root", self.home, *arguments, code=code)

    def json(self, *arguments, code=0):
        return json.loads(self.cli("--json", *arguments, code=code))

    def shell(self, line):
        """Run a command line as a user would paste it, with `hermes` on PATH."""
        env = lab_chat.environment(self.home, self.user)
        return self.offline("sh", "-c", line, env=env | {"PATH": f"{self.root}/venv/bin:{env['PATH']}"})

    def alter(self, name, old, new):
        """Edit one of Hermes's files, for this test."""
        self.addCleanup(write, self.root / name, (self.root / name).read_bytes())
        edit(self.root / name, old, new)

    def write_settings(self, settings=None, model="gpt-4.1", profile=None):
        """Write the config.yaml that `wire` would, without a chat."""
        hermes_lab.write_config(self.home / "profiles" / profile if profile else self.home, model, settings or {})

    def wire(self, *arguments, **options):
        """`chat`, but once more where Hermes's log says that it lost a plugin of the tests' in its own race.

        From 0.21.5, one thread loops over sys.modules while another imports. A user would start Hermes again too.
        real.test_auto.Plugin forces that race, to see what the user is told.
        """

        def races():
            logs = [*self.home.glob("logs/agent.log"), *self.home.glob("profiles/*/logs/agent.log")]
            return sum(len(PLUGIN_RACE.findall(log.read_bytes())) for log in logs)

        known, chat = races(), self.chat(*arguments, **options)
        if races() == known:
            return chat
        print("\nHermes lost a plugin in its race over sys.modules, so this chat is begun again.", file=sys.stderr)
        return self.chat(*arguments, **options)

    def chat(self, model="gpt-4.1", settings=None, calls=(), flags=(), *, typed=(), **options):
        """Chat once, and return the Chat. It replaces config.yaml, but for `plugins` and what `furnish` set.

        `calls` are (tool, arguments) for the model to make. `flags` go to `hermes chat`. `typed` are messages
        and /commands to type in place of the usual "hi"; such a chat ends with /quit, so it can be resumed.
        The options are those of `hermes_lab.py wire`: cwd, profile, subagents, one_shot, resume and keep_config.
        """
        words = [f"--model={model}", f"--settings={json.dumps(settings or {})}", f"--user={self.user}"]
        words += [f"--call={tool}={json.dumps(arguments)}" for tool, arguments in calls]
        words += [f"--flag={flag}" for flag in flags]
        words += [f"--type={line}" for line in typed]
        for name, value in options.items():
            if value:
                option = "--" + name.replace("_", "-")
                words.append(option if value is True else f"{option}={value}")
        return Chat(**json.loads(lab("wire", self.home, "--json", *words, inside=self.inside)))

    def slash(self, command, **chat):
        """Type a command such as /status into a new chat, and return the screen."""
        return self.wire(typed=[command], **chat).screen

    def in_hermes(self, code):
        """Run code in Hermes's interpreter; returns the JSON on the last line that it prints."""
        printed = self.offline(
            self.root / "venv/bin/python", "-c", code, env=lab_chat.environment(self.home, self.user)
        )
        return json.loads(printed.splitlines()[-1])


class WithGateway:
    """For a RealCase: Hermes's gateway and cron. The test's commands run beside them, until `leave_gateway`."""

    def setUp(self):
        super().setUp()
        self.write_settings()
        self.environ(HERMES_DISABLE_LAZY_INSTALLS=1)  # or a restarted gateway tries to download a Python
        self.gateway = lab_gateway.Remote(self.home, self.user)
        self.addCleanup(self.leave_gateway)

    def leave_gateway(self):
        """Kill it, as a power cut would."""
        if self.gateway:
            self.gateway.close()
            self.gateway = None

    def offline(self, *command, code=0, env=os.environ):
        if not self.gateway:
            return super().offline(*command, code=code, env=env)
        done = SimpleNamespace(**self.gateway.step("run", command, dict(env)))
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout

    def say(self, nick, text="hi", reply=hermes_lab.ANSWER):
        """The Chat of one private message on IRC. A new nick begins a new chat."""
        return Chat(**self.gateway.step("say", nick, text, reply))

    def cron(self):
        return Chat(**self.gateway.step("cron"))


class MovingCase(RealCase):
    """An install of the test's own, which it may move to other releases."""

    def setUp(self):
        ScratchCase.setUp(self)
        self.home = self.scratch / "home"
        self.root = self.home / "hermes-agent"
        python = (self.install / "hermes-agent/venv/bin/python").resolve()  # all that it takes from the shared install
        lab("install", self.release, self.home, python=python)


class BusyCase(RealCase):
    """A scratch copy of the furnished home, with its MCP schema cache filled. AGENTS.md is in `self.user`."""

    SCHEMA_CACHE = "cache/mcp_schema_cache.json"

    @classmethod
    def find_install(cls):
        need(BUSY, "a furnished install in HERMES_LEAN_TEST_BUSY")
        if not (BUSY / cls.SCHEMA_CACHE).exists():
            lab("wire", BUSY)
        return BUSY

    def fill_home(self):
        for folder in ("skills", "plugins", "memories", "profiles/ops/skills"):
            shutil.copytree(BUSY / folder, self.home / folder)
        (self.home / "cache").mkdir()
        for name in (
            self.SCHEMA_CACHE,
            ".env",
            "lab-settings.json",
            "profiles/ops/.env",
            "profiles/ops/lab-settings.json",
        ):
            shutil.copy(BUSY / name, self.home / name)
        shutil.copy(BUSY / "lab-user/AGENTS.md", self.user)
        self.write_settings()
        self.write_settings(profile="ops")


@contextlib.contextmanager
def scratch_home(kind, release="0.22.2"):
    """What a test of that kind gets."""
    case = type("Case", (kind,), {"release": release})()
    case.setUpClass()
    try:
        case.setUp()
        yield case
    finally:
        case.doCleanups()
