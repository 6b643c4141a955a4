"""Names that a later Hermes has changed, on the stand-in."""

import re

from support import real, write


class FindAllSkills(real.RealCase):
    release = "0.23.5"

    def test_a_description_of_two_lines_does_not_leave_the_index_long(self):
        def index(chat):
            return re.split(r"</?available_skills>", chat.prompt)[-2]

        names = re.findall(r"\w*find_all_skills", (self.root / "tools/skills_tool.py").read_text("utf-8"))
        self.assertEqual(set(names), {"find_all_skills"}, "install the stand-in anew")
        description = "|\n  Pays the bills.\n  - first: the rent"
        write(self.home / "skills/office/bills/SKILL.md", f"---\nname: bills\ndescription: {description}\n---\nPay.\n")
        own = index(self.wire())
        self.assertRegex(own, r"Pays the bills\.\n *- first")
        warnings = self.json("--yes")["warnings"]
        sent = index(self.wire())
        self.assertLess(len(sent), len(own) / 2)
        self.assertRegex(sent, r"(?m)^- bills\b")
        self.assertNotRegex(sent, r"(?m)^ *- first")
        self.assertEqual(warnings, [])
