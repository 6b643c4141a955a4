"""A new rewrite takes one function and one row."""

import json
import sys

from support import SCRIPT, ToyCase, edit, lean, run, slow, write

RECIPE = """
def _reword_date_line(prompt, reword):
    return _reword_match(prompt, re.search("(?m)^Conversation started: (?P<date>.*)", prompt), reword)


REWRITES = {
    "date_line": Rewrite(Inside.PROMPT_PARTS, _reword_date_line, ("date",)),
"""


class Recipe(ToyCase):
    @slow
    def test_it_is_validated_applied_and_verified(self):
        script = write(self.user / "apply_compact.py", lean.Path(SCRIPT).read_text("utf-8"))
        edit(script, "\nREWRITES = {\n", RECIPE)
        edit(self.root / "agent/system_prompt.py", "volatile = [\n", 'volatile = ["Conversation started: today",\n')

        def apply(text):
            self.configure({"compact_rewrites": {"date_line": text}})
            return json.loads(run(sys.executable, script, *self.where, "--yes", "--json").stdout)

        self.assertIn('Did you mean "date"?', apply("{data}")["message"])
        self.assertEqual(apply("Started {date}.")["overrides"][0]["status"], "live")
        self.assertIn("\nStarted today.\n", self.request().prompt)
