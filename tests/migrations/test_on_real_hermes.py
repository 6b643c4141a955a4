"""A user's copy of an earlier release's whole shipped wording, on a real Hermes. It needs the git history."""

import json
import re
import sys

from support import real, run, write
from support.prose import prose
from support.releases import RELEASES

SHIPPED = "compact-overrides.example.json"


def without_empty_texts(schema):
    """A dropped description now keeps its key. It must not stand for another variant's parameter of that name."""
    return {key: value for key, value in schema.items() if value != ""}


@real.for_each_release(globals(), ["0.22.2"])
class TiedWording:
    def assert_sends_the_same_words_as_its_own_engine(self, release):
        def words(chat):
            tools = json.loads(json.dumps(chat.tools), object_hook=without_empty_texts)
            texts = {"the prompt": chat.prompt, **prose(tools)}
            return {path: " ".join(text.split()) for path, text in texts.items()}

        self.configure(release.from_history(SHIPPED))
        old = self.scratch / "old"
        for name in ("apply_compact.py", "compact-overrides.records.json", "messages.zh-TW.json"):
            write(old / name, release.from_history(name))
        done = run(*real.OFFLINE, sys.executable, old / "apply_compact.py", "--hermes-root", self.home, "--yes")
        self.assertEqual(done.returncode, 0, done.stderr)
        then = words(self.wire())
        self.json("--yes")
        now = words(self.wire())
        changed = {path: (then.get(path), now.get(path)) for path in {*then, *now} if then.get(path) != now.get(path)}
        self.assertEqual(changed, {})

    def test_that_of_2_1_sends_the_same_words(self):
        self.assert_sends_the_same_words_as_its_own_engine(RELEASES["2.1"])

    def test_that_of_2_2_sends_the_same_words(self):
        self.assert_sends_the_same_words_as_its_own_engine(RELEASES["2.2"])


@real.for_each_release(globals(), ["0.23.5"])
class PlainWording:
    def test_that_of_1_0_opens_and_hides_no_skill_or_text_that_hermes_has_changed(self):
        def skills(chat):
            index = re.split(r"</?available_skills>", chat.prompt)[1]
            return sorted(re.findall(r"(?m)^ *- ([\w-]+)", index))

        self.configure(RELEASES["1.0"].from_history(SHIPPED))
        own = self.wire()
        self.json("--yes")
        now = self.wire()
        self.assertIn("read_file(", now.tools["execute_code"]["description"])  # which that wording left out
        self.assertEqual(skills(now), skills(own))
