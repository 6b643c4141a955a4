"""The shipped wording lists the skills that come with Hermes. Any other skill keeps a hint from its description."""

import json
import re
import unittest
from pathlib import Path

import hermes_lab
from support import SHIPPED, real, write

LISTED = set(json.loads(SHIPPED.read_bytes())["hermes_skills"])
OWN_SKILL = "---\nname: tallyho\ndescription: Reconcile invoices against bank statements.\n---\nCompare them.\n"


def skills_in(checkout):
    files = [*checkout.glob("skills/**/SKILL.md"), *checkout.glob("optional-skills/**/SKILL.md")]
    return {re.search(r"""(?m)^name: *["']?([^"'\s]+)""", path.read_text("utf-8"))[1] for path in files}


@real.for_each_release(globals())
class Listed:
    def test_every_bundled_and_optional_skill_is_on_the_list(self):
        skills = skills_in(self.root)
        self.assertIn("hermes-agent", skills)
        self.assertEqual(skills - LISTED, set())


class Recorded(unittest.TestCase):
    @unittest.skipUnless(hermes_lab.RECORDINGS, "needs HERMES_LAB_RECORDINGS")
    def test_every_skill_of_a_recorded_request_is_on_the_list(self):
        for release in hermes_lab.STAND_INS:
            prompt = json.loads(Path(hermes_lab.RECORDINGS, f"{release}.json").read_bytes())["system"]
            index = prompt.partition("<available_skills>")[2].partition("</available_skills>")[0]
            skills = set(re.findall(r"(?m)^ +- ([^:\n]+):", index))
            self.assertIn("hermes-agent", skills)
            self.assertEqual(skills - LISTED, set())


@real.for_each_release(globals(), real.OLD_AND_NEW)
class OwnSkill:
    def test_it_keeps_a_hint_beside_the_bare_names_of_hermes(self):
        write(self.home / "skills/finance/tallyho/SKILL.md", OWN_SKILL)
        self.json("--yes", "--strict")
        prompt = self.wire().prompt
        self.assertRegex(prompt, r"(?m)^- tallyho: (?i:reconcile invoices)")
        self.assertRegex(prompt, r"(?m)^- arxiv$")
        self.assertRegex(prompt, r"(?m)^- himalaya: email$")
