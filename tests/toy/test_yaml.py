"""A check reads a few settings from config.yaml by itself. What is expected here is what ruamel.yaml reads."""

from support import ScratchCase, ToyCase, lean, write

LONG = "/srv/the shared folder of the whole team/with a name that is long enough to be folded/skills"
FOLDERS = {  # what follows "external_dirs:", and what that means
    ' "/srv/team #1/skills"  # ours': ["/srv/team #1/skills"],
    " ['/srv/team #1', /srv/c#, \"/srv/a, [b]\"] # it's ours": ["/srv/team #1", "/srv/c#", "/srv/a, [b]"],
    "\n    - /srv/ann's  # Ann's\n    - '/srv/bob''s'": ["/srv/ann's", "/srv/bob's"],
    "\n    - " + LONG.replace(" to be", "\n      to be") + "\n    - /b": [LONG, "/b"],
    "\n  - '" + LONG.replace(" to be", "\n    to be") + "'\n  - /b": [LONG, "/b"],
    ' "' + LONG.replace(" to be", "\\\n    \\ to be") + '"': [LONG],
    " \n    " + LONG: [LONG],
    " >-\n    " + LONG.replace(" to be", "\n    to be"): [LONG],
    "\n    - C:\\Teams\\Ann Lee\\new\n    - '\\\\nas\\team'": ["C:\\Teams\\Ann Lee\\new", "\\\\nas\\team"],
    ' ["D:\\\\new\\\\u1234", "/say \\"hi\\""]': ["D:\\new\\u1234", '/say "hi"'],
    ' "D:\\\\team\\\\\n    skills"': ["D:\\team\\ skills"],
    '\n    - /技能 庫\n    - "/\\u6280\\u80FD \\xD8 \\U0001F600"': ["/技能 庫", "/技能 Ø \U0001f600"],
    "\n    - /100%20\n    - '/100%20'": ["/100%20", "/100%20"],
    "\n    - /srv/R&D\n    - /srv/sales &marketing/a - b": ["/srv/R&D", "/srv/sales &marketing/a - b"],
}
NEIGHBOURS = (  # text of the user's, which says nothing of skills
    "agent:\n  system_prompt: You're kind, 'tis said\n",
    "agent:\n  system_prompt: 'One, ''two\n\n\n    skills:\n\n      external_dirs: [\"no\n\n    '\n",
    'agent:\n  system_prompt: |\n    Say: "hi\n    skills:\n      external_dirs: [no]\n',
    "# skills: 'no\n",
)


class Reading(ScratchCase):
    def folders(self, text):
        write(self.user / "config.yaml", text)
        return lean._setting_words(self.user, "skills", "external_dirs")

    def test_folders_as_people_and_hermes_write_them(self):
        for source, folders in FOLDERS.items():
            with self.subTest(source):
                text = f"skills:\n  external_dirs:{source}\n  other: it's\n"
                self.assertEqual(self.folders(text), folders)
                self.assertEqual(self.folders(text.replace("\n", "\r\n")), folders)

    def test_a_stray_quote_elsewhere_changes_nothing(self):
        for text in NEIGHBOURS:
            with self.subTest(text):
                self.assertEqual(self.folders(f"{text}skills:\n  external_dirs: ['/a #1', \"/b\"]\n"), ["/a #1", "/b"])


class Skills(ToyCase):
    def test_those_of_such_a_folder_are_listed(self):
        folder = write(self.user / "團隊 #1 a/audit/SKILL.md", "---\ndescription: Checks books.\n---\n").parent.parent
        folded = str(folder).replace("#1 a", "#1\n      a")
        write(self.home / "config.yaml", f"skills:\n  external_dirs:\n    - '{folded}'  # ours\n")
        self.assertIn("audit", [each.name for each in lean.skill_settings(self.options).skills])
