"""The manual's recipe for a new rewrite works: one function and one row."""

import json
import re
import sys

from support import PROJECT, SCRIPT, ToyCase, edit, lean, run, slow, write


class Recipe(ToyCase):
    @slow
    def test_it_is_validated_applied_and_verified(self):
        manual = (PROJECT / "docs/development.md").read_text("utf-8")
        recipe = re.search(r"(?s)```python\n(def _reword_date_line.*?)    # \.\.\.", manual)[1]
        script = write(self.user / "apply_compact.py", lean.Path(SCRIPT).read_text("utf-8"))
        edit(script, "\nREWRITES = {\n", f"\n{recipe}")
        edit(self.root / "agent/system_prompt.py", "volatile = [\n", 'volatile = ["Conversation started: today",\n')

        def apply(text):
            self.configure({"compact_rewrites": {"date_line": text}})
            return json.loads(run(sys.executable, script, *self.where, "--yes", "--json").stdout)

        self.assertIn('Did you mean "date"?', apply("{data}")["message"])
        self.assertEqual(apply("Started {date}.")["overrides"][0]["status"], "live")
        self.assertIn("\nStarted today.\n", self.request().prompt)
