"""Nothing private is tracked, and private files are ignored."""

import re
import shutil
import unittest

from support import PROJECT, git, lean, run

SECRETS = (
    r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|AKIA[A-Z0-9]{16}|xox[abp]-[\w-]{10,}|AIza[\w-]{30,})"
    r"|BEGIN [A-Z ]*PRIVATE KEY"
)
LOCAL_PATHS = r"(?:/home|/Users|[A-Z]:\\+Users)[/\\]+(?!(?:x|me|you)\b)\w|(?<![\w.>~])/(?:root|work)/"


@unittest.skipUnless(shutil.which("git") and (PROJECT / ".git").exists(), "needs a git clone")
class Tracked(unittest.TestCase):
    def texts(self):
        names = [name for name in git(PROJECT, "ls-files", "-z").split("\0") if name and not name.endswith(".png")]
        self.assertIn("apply_compact.py", names)
        return {name: (PROJECT / name).read_text("utf-8") for name in names}

    def test_the_patterns_can_match(self):
        self.assertRegex("sk-" + "a" * 30, SECRETS)
        self.assertRegex("/home" + "/alice/notes", LOCAL_PATHS)

    def test_no_secret_and_no_local_path(self):
        for name, text in self.texts().items():
            self.assertEqual(re.findall(f"{SECRETS}|{LOCAL_PATHS}", text), [], name)

    def test_no_skill_name_from_private_files_in_the_examples(self):
        examples = [PROJECT / name for name in self.texts() if name.endswith(".example.json")]
        self.assertEqual(lean._config_of(examples, {}).settings[lean.ALLOWLIST], ["my-example-skill"])

    def test_private_files_are_ignored_and_the_examples_are_not(self):
        private = ["overrides/compact-overrides.json", lean.PRIVATE_FILE, "overrides.d/95-prompt-slim.json"]
        private += [lean.STATE_FILE, lean.WINDOW_FILE, "capture.json", "capture.json.hermes-lean.1.bak"]
        public = [lean.SHIPPED_NAME, lean.RECORDS_NAME, "overrides.d/90-private.example.json"]
        self.assertEqual(
            run("git", "-C", PROJECT, "check-ignore", "--no-index", *private, *public).stdout.split(), private
        )
