"""Real Hermes installs for the tests. HERMES_LEAN_TEST_HOMES lists their homes; the tests patch and restore them."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

from support import SCRIPT, TESTS, ScratchCase, by_name, lean, need, run

OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
LAB = os.environ.get("HERMES_LEAN_TEST_LAB")  # a script with `install`, `update` and `wire` commands
LAB_ENVIRONMENT = dict(os.environ)  # it keeps a cache in the real home


def release_of(home):
    return re.search(r'(?m)^version = "(.*)"', (home / "hermes-agent/pyproject.toml").read_text("utf-8")).group(1)


HOMES = {
    release_of(Path(home)): Path(home)
    for home in os.environ.get("HERMES_LEAN_TEST_HOMES", "").split(os.pathsep)
    if home
}


def lab(*words):
    need(LAB, "HERMES_LEAN_TEST_LAB")
    done = run(sys.executable, LAB, *words, env=LAB_ENVIRONMENT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def for_each_release(namespace):
    """Decorates a mixin: puts a test case for each tested release into the module."""

    def expand(mixin):
        for release in sorted({"0.17.0", "0.19.0", "0.21.5", "0.22.2", *HOMES}):
            name = f"{mixin.__name__}_{release.replace('.', '_')}"
            namespace[name] = type(name, (mixin, RealCase), {"release": release, "__module__": mixin.__module__})
        return mixin

    return expand


class RealCase(ScratchCase):
    """A scratch Hermes home around one release's checkout."""

    release = "0.22.2"

    def setUp(self):
        need(self.release in HOMES, f"Hermes {self.release} in HERMES_LEAN_TEST_HOMES")
        super().setUp()
        self.new = tuple(map(int, self.release.split("."))) >= (0, 21)
        self.home, self.root = self.scratch / "home", HOMES[self.release] / "hermes-agent"
        shutil.copytree(self.root / "skills", self.home / "skills")
        (self.home / "hermes-agent").symlink_to(self.root)
        self.restore()
        self.addCleanup(self.restore)
        self.original = self.targets()

    def restore(self):
        lean.restore(lean.Options(self.root), purge=True)

    def json(self, *arguments, code=0):
        done = run(*OFFLINE, sys.executable, SCRIPT, "--hermes-root", self.home, "--json", *arguments)
        self.assertEqual(done.returncode, code, done.stderr)
        return json.loads(done.stdout)

    def wire(self, model="gpt-4.1", settings=None, calls=(), flags=(), cwd=None):
        job = {"model": model, "settings": settings or {}, "calls": calls, "flags": flags, "cwd": str(cwd or self.user)}
        done = run(*OFFLINE, sys.executable, TESTS / "wire.py", self.home, json.dumps(job))
        self.assertEqual(done.returncode, 0, done.stderr)
        first, *later = json.loads(done.stdout)
        prompt = first["messages"][0]["content"]
        prompt = prompt if isinstance(prompt, str) else "".join(part["text"] for part in prompt)
        replies = [request["messages"][-1]["content"] for request in later]
        return SimpleNamespace(prompt=prompt, tools=by_name(first["tools"]), replies=replies)

    def in_hermes(self, code):
        """Run code in Hermes's interpreter; returns the JSON on the last line that it prints."""
        environment = {"HOME": str(self.user), "HERMES_HOME": str(self.home), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
        done = run(
            *OFFLINE,
            self.root / "venv/bin/python",
            "-c",
            code,
            env={**environment, "PATH": os.environ["PATH"]},
            cwd=self.user,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout.splitlines()[-1])
