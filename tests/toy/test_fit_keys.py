"""What the keys that --fit writes do inside Hermes, and what the user is told where Hermes lacks their hooks."""

import re

from support import ToyCase, edit, lean, slow, write
from support.usage import WORDY, make_fittable, skills_in, tokens

POINTER = r"\n[^\n]*categories: {}\. [^\n]*skills_list[^\n]*\n</available_skills>"


class KeysCase(ToyCase):
    def setUp(self):
        super().setUp()
        make_fittable(self.root)

    def skill(self, folder, header=""):
        write(self.home / "skills" / folder / "SKILL.md", f"---\n{header}description: Waits.\n---\n")


class Deferring(KeysCase):
    def test_it_adds_to_hermes_list_and_hides_no_skill_that_requires_the_tool(self):
        self.skill("work/leader", "requires_toolsets: [delegation]\n")
        self.assertEqual(self.apply({"defer_tools": ["delegate_task"]})["defer_tools"].status, "live")
        self.settings(tools={"tool_search": {"defer": ["read_file"]}})
        sent = self.request()
        catalog = re.findall(r"(?m)^- (\w+)", sent.tools["tool_search"]["description"])
        self.assertEqual(catalog, ["read_file", "delegate_task"])
        self.assertNotIn("delegate_task", sent.tools)
        self.assertIn("leader", skills_in(sent))

    @slow
    def test_with_tool_search_off_the_tool_stays_and_the_key_is_not_called_live(self):
        self.settings(tools={"tool_search": {"enabled": "off"}})
        self.assertEqual(self.apply({"defer_tools": ["delegate_task"]})["defer_tools"].status, "inactive")
        self.assertIn("delegate_task", self.request().tools)

    def test_a_tool_that_hermes_needs_in_the_list_is_refused(self):
        for name in ("terminal", "write_file", "clarify", "skills_list", "tool_call", "kanban_complete"):
            self.configure({"defer_tools": [name]})
            self.assertIn(f"{name} cannot be deferred", self.refused())

    @slow
    def test_names_alone_are_all_listed_where_hermes_would_drop_them(self):
        edit(self.root / "tools/tool_search.py", 'else ", ".join(deferred)', 'else "Too many to name."')
        self.settings(tools={"tool_search": {"listing_max_tokens": 1}})
        self.apply({"defer_tools": ["delegate_task"], "tool_catalog_names_only": True})
        self.assertRegex(self.request().tools["tool_search"]["description"], r"Catalog:\ndelegate_task, todo_list$")


class Unlisting(KeysCase):
    def test_one_line_names_their_categories_and_a_skill_that_is_installed_later_is_listed(self):
        self.skill("games/chess")
        overrides = self.apply({"unlisted_skills": ["poems", "chess", "hermes-agent", "uninstalled"]})
        self.assertEqual(overrides["unlisted_skills"].status, "live")
        self.skill("creative/limericks")
        sent = self.request()
        self.assertEqual(skills_in(sent), {"songs", "limericks", "hermes-agent"})
        self.assertRegex(sent.prompt, POINTER.format("creative, games"))
        self.assertNotIn("games:", sent.prompt)

        without_the_tool = self.request(disabled_toolsets=["skills_list"])
        self.assertLessEqual({"poems", "chess"}, skills_in(without_the_tool))

    @slow
    def test_in_hermes_own_rows_too(self):
        self.apply({"unlisted_skills": ["poems"], "skill_index_descriptions": "all"})
        prompt = self.request().prompt
        self.assertIn("  creative: Things to do with creative.\n    - songs: Writes tunes.\n", prompt)
        self.assertRegex(prompt, POINTER.format("creative"))

    @slow
    def test_in_a_folded_category_too(self):
        self.settings(agent={"coding_context": "focus"})
        self.apply({"unlisted_skills": ["poems"]})
        self.assertIn("\ncreative [names only]: songs\n", self.request().prompt)


class WhatIsLost(KeysCase):
    """A warning about a part that is left out gives the tokens that this costs."""

    def assert_warns_of_the_loss(self, config, file, old, new):
        self.apply(config)
        whole = tokens(self.request())
        edit(self.root / file, old, new)
        (warning,) = [each for each in lean.apply(self.options).warnings if old in each]
        figure = int(re.search(r"left out.* costs about (\d+) tokens a request", warning)[1])
        lost = tokens(self.request()) - whole
        self.assertAlmostEqual(figure, lost, delta=0.15 * lost)

    def test_without_the_hook_for_deferring(self):
        with (self.root / "tools/registry.py").open("a", encoding="utf-8") as file:
            file.write(f"registry.add('paint', 'Paints. ' + {20 * WORDY!r})\n")
        self.assert_warns_of_the_loss(
            {"defer_tools": ["paint"]}, "tools/tool_search.py", "effective_defer_tools", "tools_to_defer"
        )

    @slow
    def test_without_the_hook_for_the_skill_index(self):
        names = [f"idle-skill-{number}" for number in range(60)]
        for name in names:
            self.skill(f"work/{name}")
        self.assert_warns_of_the_loss(
            {"unlisted_skills": names}, "agent/prompt_builder.py", "compact_categories", "categories_to_fold"
        )
