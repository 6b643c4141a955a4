"""The shipped wording on real releases: its size, and the facts that it must keep."""

import json
import re

from support import facts, lean, real, write
from support.facts import prose
from support.prose import prose as descriptions_in

CEILINGS = {"0.17.0": 5370, "0.19.0": 5250, "0.21.5": 5250, "0.22.2": 6020, "0.23.5": 5460}
CHANGED = {
    "delegation": {"max_concurrent_children": 15, "max_spawn_depth": 3},
    "code_execution": {"mode": "strict"},
    "memory": {"memory_enabled": False},
    "agent": {"disabled_toolsets": ["file", "web", "vision", "cronjob", "todo", "session_search", "clarify"]},
}
DISABLED = r"read_file|write_file|search_files|web_search|web_extract|vision_analyze|cronjob|todo|session_search"
JOINED = "Parallel children are joined and their results return in this tool call.\n\n"
SKILLS_IN_PROMPTS = """
import json
from agent.skills_index_delta import index_entries
print(json.dumps([sorted(index_entries(prompt)) for prompt in {prompts!r}]))
"""
# As Command R+'s chat template does, this adds each parameter's description to a string, and fails without the key.
STRICT_TEMPLATE = """
import json, jinja2
line = jinja2.Template("{{{{ tool + '.' + name + ': ' + parameter.description }}}}")
print(json.dumps("\\n".join(
    line.render(tool=tool, name=name, parameter=parameter)
    for tool, function in {tools!r}.items()
    for name, parameter in function["parameters"]["properties"].items()
)))
"""
SKILLS_INSTALLED = """
import json
from tools.skills_tool import skills_list
print(json.dumps([skill["name"] for skill in json.loads(skills_list())["skills"]]))
"""


class WordingChecks:
    def assert_kept(self, rows, own, ours):
        for releases, where, theirs, kept in rows:
            if self.release in releases:
                with self.subTest(where=where, fact=theirs):
                    self.assertRegex(own(where), theirs)
                    self.assertRegex(ours(where), kept)
                    if re.compile(theirs).groups:
                        self.assertEqual(set(re.findall(kept, ours(where))), set(re.findall(theirs, own(where))))

    def assert_every_name_kept(self, own, ours):
        """Hermes says which skills it lists: by its parser of the index or, before it had one, by skills_list."""
        if (self.root / "agent/skills_index_delta.py").exists():
            listed, kept = self.in_hermes(SKILLS_IN_PROMPTS.format(prompts=[own.prompt, ours.prompt]))
        else:
            installed = sorted(self.in_hermes(SKILLS_INSTALLED))
            listed, kept = (
                [name for name in installed if re.search(rf"(?m)^ *- {re.escape(name)}(:|$)", sent.prompt)]
                for sent in (own, ours)
            )
        self.assertGreater(len(listed), 50)
        self.assertEqual(kept, listed)
        if "tool_search" in own.tools:
            deferred = re.findall(r"(?m)^- (\w+):", prose(own, "tool_search"))
            self.assertLessEqual(set(deferred), set(re.findall(r"\w+", prose(ours, "tool_search"))))

    def before_and_after(self, **chat):
        if self.release == "0.17.0":
            self.wire(**chat)  # it lists other skills once it has a cache
        own = self.wire(**chat)
        self.applied = self.json("--yes", "--strict")
        ours = self.wire(**chat)
        self.assertEqual(lean._without_prose(ours.tools), lean._without_prose(own.tools))
        return own, ours


@real.for_each_release(globals())
class Wording(WordingChecks):
    def test_the_default_chat_keeps_its_facts_and_is_small(self):
        own, ours = self.before_and_after()
        self.assertEqual((self.applied["warnings"], self.applied["notes"]), ([], []))
        self.assert_kept(facts.LIVE + facts.DEFAULT_CHAT, lambda at: prose(own, at), lambda at: prose(ours, at))
        self.assert_every_name_kept(own, ours)
        self.assertLessEqual(facts.required_with_text(own.tools), facts.required_with_text(ours.tools))
        self.assertLessEqual(descriptions_in(own.tools).keys(), descriptions_in(ours.tools).keys())
        self.assertIn("read_file.offset", self.in_hermes(STRICT_TEMPLATE.format(tools=ours.tools)))
        overrides = {each["name"]: each for each in self.applied["overrides"]}
        self.assert_kept(facts.ELSEWHERE, lambda at: overrides[at]["hermes_text"], lambda at: overrides[at]["text"])
        for each in self.applied["overrides"]:
            if each["status"] == "live" and each["kind"] in ("tool", "prompt") and "/" not in each["text"]:
                self.assertIn(each["text"], prose(ours, each["name"] if each["kind"] == "tool" else "prompt"))

        self.assertLessEqual(ours.tokens, CEILINGS.get(self.release, max(CEILINGS.values())))
        self.assertAlmostEqual(self.applied["saving"]["before"]["tokens"] / own.tokens, 1, delta=0.1)
        self.assertAlmostEqual(self.applied["saving"]["after"]["tokens"] / ours.tokens, 1, delta=0.1)


@real.for_each_release(globals(), real.OLD_AND_NEW)
class SlimLayer:
    def test_its_rules_are_kept(self):
        write(self.data / "overrides.d/90-private.json", {"slim_layer": True})
        self.json("--yes", "--strict")
        prompt = self.wire().prompt
        self.assertNotRegex(prompt, "Batch independent|MUST take|Always use tools|Execution discipline")
        for rule in (
            "Never fabricate",
            "verify and read back",
            "copy text exactly",
            "destructive action",
            "[/OUT-OF-BAND",
        ):
            self.assertIn(rule, prompt)
        self.assertEqual("\n## Skill Safety Rule\n" in prompt, self.new)


@real.for_each_release(globals(), facts.OLD + facts.V21 + facts.V22)  # the stand-in's tools follow no setting
class ChangedSettings(WordingChecks):
    def test_facts_follow_them_and_no_disabled_tool_is_named(self):
        write(self.home / ".env", "TERMINAL_MAX_FOREGROUND_TIMEOUT=1234\n")
        own, ours = self.before_and_after(model="claude-sonnet-4", settings=CHANGED)
        self.assert_kept(facts.LIVE, lambda at: prose(own, at), lambda at: prose(ours, at))
        self.assertIn("Up to 15", prose(ours, "delegate_task"))
        self.assertIn("max_spawn_depth=3", prose(ours, "delegate_task"))
        self.assertIn("max 1234", prose(ours, "terminal"))
        self.assertIn("temp dir", prose(ours, "execute_code"))
        self.assertEqual("target='user' only" in ours.prompt, self.new)
        skill_manage = json.dumps(ours.tools.pop("skill_manage")).replace("write_file", "")  # one of its actions
        others = re.sub(r"Any of '[^.]*", "", json.dumps(ours.tools))  # 0.17 lists every toolset, disabled or not
        self.assertNotRegex(ours.prompt + others + skill_manage, DISABLED)


class EditedByHermes(real.RealCase):
    def test_without_a_terminal_the_lines_that_hermes_drops_have_no_short_form(self):
        self.json("--yes")
        prompt = self.wire(settings={"agent": {"disabled_toolsets": ["terminal", "code_execution"]}}).prompt
        prompt = prompt.partition("<available_skills>")[0]  # a skill's hint may speak of math
        self.assertNotRegex(prompt, r"(?i)\bmath\b|hashes|system state|\bgit\b[ ,]|NEVER answer these")
        self.assertIn("Always use a tool for files.", prompt)
        self.assertIn("Always look up current facts", prompt)


class NewestRelease(real.RealCase):
    release = "0.23.5"

    def test_a_one_shot_run_is_told_that_children_are_joined(self):
        self.json("--yes")
        description = self.wire(one_shot=True).tools["delegate_task"]["description"]
        self.assertIn(JOINED, description)
        self.assertNotRegex(description, "Sessions without|END YOUR TURN")
        self.assertIn("Summaries aren't verified", description)
