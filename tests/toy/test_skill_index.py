"""The skill index: every name stays, in every layout."""

import json
import unittest

from support import SHIPPED, ToyCase, edit, lean, slow, write

FOCUS = {"coding_context": "focus"}
HELP = "- hermes-agent: Hermes itself"


class IndexCase(ToyCase):
    def index(self, config, **where):
        self.apply(config)
        return self.request(**where).prompt.split("<available_skills>\n")[1].split("\n</")[0].split("\n")

    def skill(self, folder, description, name=None):
        named = f"name: {name}\n" if name else ""
        write(self.home / "skills" / folder / "SKILL.md", f"---\n{named}description: {description}\n---\n")

    def change_renderer(self, old, new):
        edit(self.root / "agent/prompt_builder.py", old, new)


class Styles(IndexCase):
    def test_names_stand_alone_apart_from_exceptions_and_written_hints(self):
        self.skill("creative/spike", "Tries an idea.")
        config = {"skill_description_exception_skills": ["songs"], "skill_hints": {"spike": "trial", "songs": "no"}}
        rows = ["creative:", "- poems", "- songs: Writes tunes.", "- spike: trial", "work:", HELP]
        self.assertEqual(self.index(config), rows)

    def test_own_keeps_a_picked_hint_for_a_skill_that_is_not_of_hermes(self):
        self.skill("work/tax", "Use this when the user wants to file tax forms for a firm, or pay.")
        rows = self.index({"skill_index_descriptions": "own", "hermes_skills": ["poems", "songs", "hermes-agent"]})
        self.assertEqual(rows, ["creative:", "- poems", "- songs", "work:", HELP, "- tax: file forms firm"])

    @slow
    def test_the_shipped_wording_has_that_style_and_exceptions_on_top_of_it_gives_names_alone(self):
        self.skill("work/tax", "Use this when the user wants to file tax forms for a firm, or pay.")
        self.skill("work/polymarket", "Asks for prices and order books.")
        shipped = json.loads(SHIPPED.read_bytes())
        config = {key: shipped[key] for key in ("skill_index_descriptions", "hermes_skills")}
        self.assertEqual(self.index(config)[-2:], ["- polymarket", "- tax: file forms firm"])
        self.assertEqual(
            self.index({**config, "skill_index_descriptions": "exceptions"})[-2:], ["- polymarket", "- tax"]
        )

    def test_the_plan_says_how_many_descriptions_it_takes_away(self):
        self.configure({"skill_description_exception_skills": ["songs"]})
        self.assertIn("Up to 2 skills lose their description", self.cli("--check").out)
        self.configure({"skill_index_descriptions": "all"})
        self.assertNotIn("lose their description", self.cli("--check").out)

    @slow
    def test_all_keeps_hermes_rows(self):
        self.assertIn("    - poems: Writes verse.", self.index({"skill_index_descriptions": "all"}))

    @slow
    def test_hints_take_telling_words_and_a_written_one_wins(self):
        self.skill("work/tax", "Use this when the user wants to file tax forms for a firm, or pay.")
        self.skill("work/bill", "用於整理發票，並產生每月報表")
        rows = self.index({"skill_index_descriptions": "hints", "skill_hints": {"songs": "music"}})
        for row in ("- tax: file forms firm", "- bill: 發票", "- songs: music", "- poems: writes verse"):
            self.assertIn(row, rows)

    @slow
    def test_a_hint_that_is_not_sent_is_listed_as_inactive(self):
        self.settings(agent=FOCUS)
        overrides = self.apply({"skill_hints": {"pomes": "verse", "songs": "music", "hermes-agent": "us", "_why": "x"}})
        inactive = {name: each.detail for name, each in overrides.items() if each.kind == "skill"}
        self.assertEqual(inactive.keys(), {"pomes", "songs"})
        self.assertIn('Did you mean "poems"?', inactive["pomes"])
        self.assertIn("folded", inactive["songs"])

    @slow
    def test_a_heading_that_only_repeats_its_skill_goes(self):
        self.skill("maps/maps", "Finds places.")
        self.assertEqual(self.index({}), ["- maps", "creative:", "- poems", "- songs", "work:", HELP])

    @slow
    def test_a_one_shot_run_keeps_its_own_rules(self):
        config = {"compact_rewrites": {"skills_preamble": "Skills:"}}
        write(self.root / "agent/oneshot_footprint.py", "import os\nis_single_query_session = lambda: os.getenv('ONE')")
        self.change_renderer("import sys\n", "import sys\nimport agent.oneshot_footprint\n")
        self.apply(config)
        self.assertIn("Skills:\n<available_skills>", self.request().prompt)
        self.environ(ONE=1)
        self.assertRegex(self.request().prompt, r"might help\.\n\n<available_skills>\ncreative:\n- poems\n")


@slow
class Folding(IndexCase):
    def test_the_gate(self):
        folded, workspace = "creative [names only]: poems, songs", write(self.scratch / "w/pyproject.toml", "").parent
        self.assertNotIn(folded, self.index({}))
        self.settings(agent=FOCUS)
        self.assertIn(folded, self.index({}))
        self.assertNotIn(folded, self.index({"skill_index_gate": "focus_and_coding"}))
        self.assertIn(folded, self.index({"skill_index_gate": "focus_and_coding"}, cwd=workspace))

    def test_chosen_categories_fold_and_keep_exceptions_and_the_help_pointer(self):
        self.settings(agent=FOCUS)
        config = {"skill_index_categories": ["work", "creative"], "skill_description_exception_skills": ["poems"]}
        rows = [
            "creative [names only]: poems, songs",
            "- poems: Writes verse.",
            "work [names only]: hermes-agent",
            HELP,
        ]
        self.assertEqual(self.index(config), rows)
        self.assertIn("    - poems: Writes verse.", self.index({**config, "skill_index_descriptions": "all"}))


class Layouts(IndexCase):
    def test_whole_names_and_no_others(self):
        self.skill("work/a", "Bills: all of them.", name="Guide: Invoices")
        self.skill("work/b", "Steps:\n- read\n    - sign\n- poems\nwork:", name="Guide: Contracts")
        self.skill("work/c", "From a plugin.", name="plug:in, two")
        rows = ["work:", "- Guide: Invoices", "- Guide: Contracts", "- plug:in, two", HELP]
        self.assertEqual(self.index({})[3:], rows)
        kept = self.index({"skill_description_exception_skills": ["Guide: Contracts"]})
        self.assertIn("- Guide: Contracts: Steps: - read - sign - poems work:", kept)

    @slow
    def test_indented_lines_of_a_description_are_no_skills_or_headings(self):
        rows = ["creative:", "- poems", "- songs", "work:", "- a", "- Tax, VAT", HELP]
        self.skill("work/b", "Files it.", name="Tax, VAT")
        for description in ("Steps:\n  - poems\n  - build", "Use for:\n  creative: work", "Tax:\n\n    - VAT"):
            self.skill("work/a", description)
            self.assertEqual(self.index({}), rows)

    @slow
    def test_lines_of_a_categorys_description_are_no_skills_or_headings(self):
        write(self.home / "skills/work/DESCRIPTION.md", "---\ndescription: |\n  Office:\n    - print\n  Scan.\n---\n")
        self.change_renderer("{category}: Th", "{category}: Office:\\n  - print\\nScan.\\n(new) Th")
        rows = self.index({})
        self.assertEqual([row[:5] for row in rows[rows.index("work:") :]], ["work:", "(new)", HELP[:5]])

    @slow
    def test_a_skill_with_no_heading_does_not_join_the_category_above(self):
        rows = '[f"  - {name}: {text}" for name, text in skills.items()]'
        lone = f"if len(skills) == 1:\n            lines += {rows}\n            continue"
        self.change_renderer('lines.append(f"  {category}: Th', lone + '\n        lines.append(f"  {category}: Th')
        self.assertEqual(self.index({}), [HELP, "creative:", "- poems", "- songs"])

    def test_unknown_rows_pass_through(self):
        unknown = ["    * pack (3 skills)", "    - ghost: Not in any list.", "(2 more are hidden)"]
        self.change_renderer("in skills.items()]\n", f"in skills.items()] + {unknown}\n")
        self.assertEqual(self.index({}), ["creative:", "- poems", "- songs", *unknown, "work:", HELP, *unknown])

    @slow
    def test_hermes_reads_its_note_on_a_new_skill_back_by_the_indent(self):
        write(self.root / "agent/skills_index_delta.py", "def index_entries(prompt):\n    return {'a': '- a', 'b': ''}")
        self.apply({})
        code = "import run_agent; from agent.skills_index_delta import index_entries; print(index_entries(''))"
        self.assertEqual(self.in_hermes("-c", code).strip(), "{'a': '    - a', 'b': ''}")


class ExternalFolders(IndexCase):
    @slow
    def test_each_way_to_name_one(self):
        self.environ(SHELF=self.user)
        for folder in (self.user / "shared", self.scratch / "library"):
            write(folder / "team/audit/SKILL.md", "---\ndescription: Checks books.\n---\n")
        write(self.home / ".env", f"TEAM='{self.user}' # ours\n")
        settings = ("~/shared", ["../library"], ["${SHELF}/shared"], ["${TEAM}/shared"], ["${HERMES_HOME}/../library"])
        for setting in settings:
            with self.subTest(setting):
                self.settings(skills={"external_dirs": setting})
                self.configure({"skill_description_exception_skills": ["audit"]})
                self.assertNotIn("skill", [each.kind for each in lean.verify(self.options).overrides])
                skills = {each.name: each for each in lean.skill_settings(self.options).skills}
                self.assertEqual((skills["audit"].description, skills["audit"].tokens), ("Checks books.", 4))


class Hints(unittest.TestCase):
    def test_no_cut_word_and_no_word_of_the_name(self):
        self.assertEqual(lean._derived_hint("pdf-edit", "Edit PDF text and fix typ..."), "text fix")

    def test_words_that_any_skill_could_have_come_in_only_where_there_is_room(self):
        self.assertEqual(
            lean._derived_hint("deck", "Create, read and edit slides, maps and notes."), "slides maps notes"
        )
        self.assertEqual(lean._derived_hint("deck", "Create, read and edit slides."), "create read slides")

    def test_the_usual_openings_of_a_chinese_description_are_passed_over(self):
        hints = {
            "當使用者需要整理發票並申報營業稅時使用": "發票",
            "当用户需要整理发票时使用": "发票",
            "這個技能可以幫你查詢台鐵時刻表": "台鐵",
            "將會議錄音轉成逐字稿": "會議",
            "不動產估價": "不動",
            "備份，不要用於正式環境、測試": "備份",
        }
        self.assertEqual({description: lean._derived_hint("x", description) for description in hints}, hints)
        self.assertEqual(lean._derived_hint("x", "No-code forms"), "No-code forms")

    def test_nothing_from_after_a_negation_or_from_inside_a_chinese_word(self):
        self.assertEqual(lean._derived_hint("db", "Test data. Do not use for production."), "test data")
        self.assertTrue(lean._derived_hint("food", "當地餐廳推薦").startswith("當地"))
