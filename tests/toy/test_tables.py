"""An action, a switch and each name of Hermes's is one row of a table."""

import json
import re
import sys

from support import SCRIPT, ToyCase, edit, lean, run, slow, tree, write

NEW_ACTION = """
    Action("--greet", say("say hello"), lambda command: Result("greet", "ok", "Hello.", "")),
"""
NEW_SWITCH = '    "polite": Key(_flag, False),\n'
ITS_WORK = """
def _patch_manners(lean: _Patcher) -> None:
    if lean.settings["polite"]:
        lean.wrap(Inside.PROMPT_PARTS, lambda call: {**call.result, "context": "Say please."})


"""
ITS_CHECK = """
@_checks("polite", off=False)
def _check_manners(evidence: Evidence) -> Status:
    return _live_if("Say please." in evidence.after["prompt"])


"""


class NewRows(ToyCase):
    def setUp(self):
        super().setUp()
        self.script = write(self.user / "apply_compact.py", lean.Path(SCRIPT).read_text("utf-8"))

    def changed(self, *arguments, code=0):
        done = run(sys.executable, self.script, *self.where, *arguments)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout + done.stderr

    @slow
    def test_an_action(self):
        edit(self.script, "\nACTIONS = (\n", f"\nACTIONS = ({NEW_ACTION}")
        before = tree(self.home)
        self.assertEqual(self.changed("--greet", "--yes"), "Hello.\n")
        self.assertEqual(tree(self.home), before)
        self.assertRegex(self.changed("--help"), r"--greet +say hello")
        self.assertIn("does not go with --greet", self.changed("--greet", "--purge", code=2))

    @slow
    def test_a_switch_with_its_check(self):
        edit(self.script, "\nSWITCHES = {\n", f"\nSWITCHES = {{\n{NEW_SWITCH}")
        edit(self.script, "\ndef _judge_switches(", f"{ITS_CHECK}def _judge_switches(")
        self.configure({"polite": "yes"})
        self.assertIn("polite: expected true or false", self.changed("--yes", code=1))
        self.configure({"polite": True})
        self.assertIn("polite: has no effect on this Hermes; set it to false", self.changed("--yes", code=1))

        edit(self.script, "\nSTEPS: ", f"{ITS_WORK}STEPS: ")
        edit(self.script, "        _fit_prompt_to_tools,\n", "        _fit_prompt_to_tools,\n        _patch_manners,\n")
        overrides = json.JSONDecoder().raw_decode(self.changed("--yes", "--json"))[0]["overrides"]
        self.assertIn(("polite", "live"), [(each["name"], each["status"]) for each in overrides])
        self.assertIn("Say please.", self.request().prompt)
        self.changed("--capture", self.user / "c.json")
        self.assertIs(json.loads((self.user / "c.json").read_bytes())["polite"], True)


def tied(sentence, statement):
    return [{"for": sentence, "say": statement}]


IDENTITY = "You are a toy assistant, and you are glad to help with anything at all."
EVERY_PART = {  # tied or optional, as the shipped wording is
    "tool_descriptions": {"skill_view": tied("Opens one skill by its name.", "Open it."), "todo_list": "List."},
    "prompt_strings": {
        "DEFAULT_AGENT_IDENTITY": tied(IDENTITY, "A toy."),
        "MEMORY_GUIDANCE": tied("You keep notes between chats, so write down whatever will matter later.", "Note."),
        "CODING_AGENT_GUIDANCE": tied("Read the code before you change it, and run the tests afterwards.", "Test."),
    },
    "compact_rewrites": {
        "skills_preamble": {"optional": True, "text": "Skills:"},
        "host_line_template": {"optional": True, "text": "On {host}."},
        "memory_block_compact": True,
    },
    "skill_index_categories": ["work"],
    "compact_tool_search_schemas": True,
}
SIGNS = {  # of each part, in a request
    "tools": "'Open it.'",
    "deferred tools": "'description': 'List.'",
    "catalog row": "- todo_list: List.",
    "identity": "A toy.",
    "memory guidance": "Note.",
    "coding guidance": "Test.",
    "host": "On Toy.",
    "preamble": "Skills:",
    "index": "\\n- poems\\n",
    "folding": "work [names only]",
    "memory frame": "\\nMEMORY NOTES\\nThe kettle",
}
COSTS = {  # the parts that may go with a name; any other name may cost none
    "REGISTRY": {"catalog row"},
    "SEARCH_INDEX": {"deferred tools", "catalog row"},
    "CODING_GUIDANCE": {"coding guidance"},
    "HOST_HINTS": {"host"},
    "SOUL": {"identity"},
    "SEEDED_SOUL": {"identity"},
    "SKILLS_PROMPT": {"preamble", "index"},
    "FOLDED": {"index"},
    "GATE": {"folding", "index"},
    "IS_CODING": {"folding", "index"},
    "FOCUS": {"folding", "index"},
    "MEMORY_BLOCK": {"memory frame"},
    "MEMORY_STORE": {"memory frame"},
}
PATTERNS = {  # where the name's last word means other things too
    "ALL_SKILLS": r"find_all_skills\b",
    "TOOLS": r"(?<=agent\.)tools\b",
    "REGISTRY": r"(?<!tools\.)\bregistry\b",
    "CODING_GUIDANCE": r"\bguidance\b",
    "GATE": r"compact_skill_categories(?=\()",
    "USUAL_FOLDS": r"compact_skill_categories(?!\()",
    "MEMORY_TOOL": r"memory_tool(?=\()",
}
OF_AN_APPLY = [row for row in (*lean.Inside, *lean.Probed) if not re.search("a draft|advice on", row.purpose)]
ROWS = [row for row in OF_AN_APPLY if row.need != lean.IF_PRESENT]


class HermesNames(ToyCase):
    def setUp(self):
        super().setUp()
        self.toy = tree(self.root)
        self.workspace = write(self.scratch / "code/pyproject.toml", "").parent
        self.settings(agent={"coding_context": "focus"})
        write(self.home / "SOUL.md", IDENTITY)
        write(self.home / ".env", "TOY_COLOUR=blue")
        write(self.home / "memories/MEMORY.md", "The kettle is blue.")
        self.configure(EVERY_PART)

    def rename(self, row):
        """Throughout a fresh toy, which goes on working."""
        pattern = PATTERNS.get(row.name, rf"\b{row.keys[0]}\b")
        renamed = {name: re.sub(pattern, r"\g<0>_2", source.decode()) for name, source in self.toy.items()}
        self.assertNotEqual(renamed, {name: source.decode() for name, source in self.toy.items()}, "not in the toy")
        for name, source in renamed.items():
            write(self.root / name, source)

    def parts_lost(self):
        sent = repr(self.request(cwd=self.workspace))
        return {part for part, sign in SIGNS.items() if sign not in sent}

    def assert_costs_only_its_part(self, row):
        self.rename(row)
        warnings = self.json("--yes")["warnings"]
        lost = self.parts_lost()
        self.assertLessEqual(lost, COSTS.get(row.name, set()))
        self.assertNotIn("failed inside Hermes", "\n".join(warnings))
        if lost or isinstance(row, lean.Probed):
            self.assertRegex("\n".join(warnings), rf"lacks \S*\b{row.keys[0]}\b\S*, so this is left out: ")

    def assert_followed(self, row):
        """With the new spelling in front, the row serves the renamed Hermes and the older one."""
        source = lean.Path(SCRIPT).read_text("utf-8")
        for each in (*lean.Inside, *lean.Probed):  # a class stands in the rows of its methods too
            renamed = re.sub(rf"(?<=[:.(]){row.keys[0]}(?=$|[.) ])", r"\g<0>_2", each.where)
            if renamed != each.where:
                source = source.replace(f'"{each.where}"', f'"{renamed} or {each.where}"')
        script = write(self.user / "apply_compact.py", source)
        write(self.user / lean.RECORDS_NAME, {"records": {}})
        for is_renamed in (True, False):
            for name, original in self.toy.items():
                write(self.root / name, original)
            if is_renamed:
                self.rename(row)
            done = run(sys.executable, script, *self.where, "--yes", "--json")
            self.assertEqual(json.loads(done.stdout).get("warnings"), [], done.stderr)
            self.assertEqual(self.parts_lost(), set())

    @slow
    def test_a_rename_is_followed_without_dropping_the_older_release(self):
        self.assert_followed(lean.Inside.SKILLS_PROMPT)

    @slow
    def test_a_renamed_argument_method_attribute_or_name_of_the_probe_is_followed(self):
        inside = lean.Inside
        for row in (inside.ALL_TOOLS, inside.MEMORY_BLOCK, inside.TOOLS, inside.CODING_GUIDANCE, lean.Probed.SKILLS):
            with self.subTest(row.where):
                self.assert_followed(row)

    def test_the_needed_ones_are_few(self):
        self.assertLessEqual(len([row for row in ROWS if row.need == lean.NEEDED]), 8)

    @slow
    def test_with_all_of_them_every_part_is_there(self):
        self.assertEqual(self.json("--yes")["warnings"], [])
        self.assertEqual(self.parts_lost(), set())

    def test_an_optional_one_costs_only_its_part_and_is_reported(self):
        self.assert_costs_only_its_part(lean.Inside.SKILLS_PROMPT)

    @slow
    def test_each_optional_one_costs_only_its_part(self):
        for row in (row for row in ROWS if row.need == lean.OPTIONAL):
            with self.subTest(row.where):
                self.assert_costs_only_its_part(row)

    @slow
    def test_without_one_that_read_only_memory_uses_it_holds_or_is_refused_by_that_name(self):
        self.configure({"memory_read_only": True})
        for row in (row for row in ROWS if "memory" in row.where.lower() + row.purpose):
            with self.subTest(row.where):
                self.rename(row)
                try:
                    lean.apply(self.options)
                except lean.LeanError as error:
                    self.assertRegex(error.problem, rf"lacks \S*\b{row.keys[0]}\b")
                else:
                    self.assertRegex(self.request().prompt, r"(?s)Memory is read-only.*The kettle is blue")

    def assert_named_in_the_error(self, row):
        self.rename(row)
        self.request()
        message = self.refused("--auto", "on", "--yes") if row.name == "CONFIG_SET" else self.refused()
        self.assertIn(f"lacks {row.where}, which is needed", message)
        self.assertNotIn("AttributeError", message)

    def test_a_needed_one_is_named_in_the_error(self):
        self.assert_named_in_the_error(lean.Inside.TOOL_LIST)

    @slow
    def test_each_needed_one_is_named_in_the_error(self):
        write(self.home / "config.yaml", "# so that it is no JSON\n{}")
        write(self.root / "yaml.py", "")  # in front of any that this Python has
        for row in (row for row in ROWS if row.need == lean.NEEDED):
            with self.subTest(row.where):
                self.assert_named_in_the_error(row)

    @slow
    def test_blocks_that_outlive_any_rename_leave_hermes_working(self):
        self.configure({**EVERY_PART, "memory_read_only": True})
        self.cli("--yes")
        blocks = {name: source.removeprefix(self.original[name]) for name, source in self.targets().items()}
        for row in (row for row in ROWS if isinstance(row, lean.Inside)):
            with self.subTest(row.where):
                self.rename(row)
                for name, block in blocks.items():
                    write(self.root / name, (self.root / name).read_bytes() + block)
                self.assertIn("terminal", self.request().tools)
