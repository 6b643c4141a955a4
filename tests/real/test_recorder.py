"""The steps of "Changing the wording" in docs/development.md, as an outsider takes them: with one public release."""

import os
import shutil
import sys

from support import PROJECT, edit, lean, real, run

OLD_WORDS, NEW_WORDS = '"Run a shell command."', '"Run one shell command."'  # 0.23.5 has a sentence of its own for this


class AnOutsider(real.RealCase):
    release = "0.19.0"

    def setUp(self):
        super().setUp()
        self.clone = self.scratch / "clone"
        shutil.copytree(PROJECT, self.clone, ignore=shutil.ignore_patterns(".git", "*_cache", "*venv", "__pycache__"))

    def python(self, *words, code=0):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HERMES_")}
        done = run(sys.executable, *words, cwd=self.clone, env=environment)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def recorder(self, *words, code=0):
        return self.python(".ci/record_wording.py", "--texts", self.scratch / "texts", *words, self.home, code=code)

    def check_of_the_records(self, code=0):
        return self.python("-m", "unittest", "discover", "-s", "tests", "-k", "is_on_record_as_it_is_worded", code=code)

    def test_changes_one_shipped_word(self):
        self.recorder("--check")
        edit(self.clone / lean.SHIPPED_NAME, OLD_WORDS, NEW_WORDS)
        edited = (self.clone / lean.SHIPPED_NAME).read_bytes()
        self.assertIn("run .ci/record_wording.py", self.check_of_the_records(code=1))
        self.assertRegex(self.recorder("--show", "terminal"), r'1 Execute shell(?s:.*)characters: "Run one shell')

        self.assertIn(f"=> {NEW_WORDS}", self.recorder())
        self.assertIn("Ran 1 test", self.check_of_the_records())
        self.recorder("--check")
        self.assertEqual((self.clone / lean.SHIPPED_NAME).read_bytes(), edited)
        old_lines, new_lines = (
            {line.rstrip(",") for line in (folder / lean.RECORDS_NAME).read_text("utf-8").splitlines()}
            for folder in (PROJECT, self.clone)
        )
        self.assertLess(old_lines, new_lines)
        self.assertIn("0.23.5", "".join(new_lines - old_lines))
