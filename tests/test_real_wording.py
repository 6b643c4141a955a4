"""The shipped wording on real releases: its size, and the facts that it must keep."""

import json
import re

import facts
import real
from support import SLIM, lean, write

CEILINGS = {"0.17.0": 5000, "0.19.0": 5000, "0.21.5": 4600, "0.22.2": 5200}
CHANGED = {
    "delegation": {"max_concurrent_children": 15, "max_spawn_depth": 3},
    "code_execution": {"mode": "strict"},
    "memory": {"memory_enabled": False},
    "agent": {"disabled_toolsets": ["file", "web", "vision", "cronjob", "todo", "session_search", "clarify"]},
}
DISABLED = r"read_file|write_file|search_files|web_search|web_extract|vision_analyze|cronjob|todo|session_search"


def prose(sent, where):
    if where == "prompt":
        return sent.prompt
    function = sent.tools[where]
    parameters = (each.get("description", "") for _, each in lean._parameters(function["parameters"]))
    return "\n".join([function["description"], *parameters])


@real.for_each_release(globals())
class Wording:
    def assert_kept(self, rows, own, ours):
        for releases, where, theirs, kept in rows:
            if self.release in releases:
                with self.subTest(where=where, fact=theirs):
                    self.assertRegex(own(where), theirs)
                    self.assertRegex(ours(where), kept)
                    if re.compile(theirs).groups:
                        self.assertEqual(set(re.findall(kept, ours(where))), set(re.findall(theirs, own(where))))

    def before_and_after(self, **chat):
        self.wire(**chat)  # 0.17 lists other skills once it has a cache
        own = self.wire(**chat)
        self.applied = self.json("--yes", "--strict")
        ours = self.wire(**chat)
        self.assertEqual(lean._without_prose(ours.tools), lean._without_prose(own.tools))
        return own, ours

    def test_the_default_chat_keeps_its_facts(self):
        own, ours = self.before_and_after()
        self.assert_kept(facts.LIVE + facts.DEFAULT_CHAT, lambda at: prose(own, at), lambda at: prose(ours, at))
        overrides = {each["name"]: each for each in self.applied["overrides"]}
        self.assert_kept(facts.ELSEWHERE, lambda at: overrides[at]["hermes_text"], lambda at: overrides[at]["text"])
        for each in self.applied["overrides"]:
            if each["status"] == "live" and each["kind"] in ("tool", "prompt") and "/" not in each["text"]:
                self.assertIn(each["text"], prose(ours, each["name"] if each["kind"] == "tool" else "prompt"))

    def test_facts_follow_changed_settings_and_no_disabled_tool_is_named(self):
        write(self.home / ".env", "TERMINAL_MAX_FOREGROUND_TIMEOUT=1234\n")
        own, ours = self.before_and_after(model="claude-sonnet-4", settings=CHANGED)
        self.assert_kept(facts.LIVE, lambda at: prose(own, at), lambda at: prose(ours, at))
        self.assertIn("Up to 15", prose(ours, "delegate_task"))
        self.assertRegex(prose(ours, "delegate_task"), r"max_spawn_depth=3|up to 2 more")
        self.assertIn("max 1234", prose(ours, "terminal"))
        self.assertIn("temp dir", prose(ours, "execute_code"))
        self.assertEqual("target='user' only" in ours.prompt, self.new)
        skill_manage = json.dumps(ours.tools.pop("skill_manage")).replace("write_file", "")  # one of its actions
        self.assertNotRegex(ours.prompt + json.dumps(ours.tools) + skill_manage, DISABLED)

    def test_size_and_its_estimate(self):
        def tokens():
            return json.loads(real.lab("wire", self.home))["total"]

        own, saving = tokens(), self.json("--yes")["saving"]
        ours = tokens()
        self.assertLessEqual(ours, CEILINGS.get(self.release, 5200))
        self.assertLess(ours, own * 0.4)
        self.assertAlmostEqual(saving["before"]["tokens"] / own, 1, delta=0.1)
        self.assertAlmostEqual(saving["after"]["tokens"] / ours, 1, delta=0.1)

    def test_the_slim_layer(self):
        self.json("--yes", "--strict", "--add-config", SLIM)
        prompt = self.wire().prompt
        self.assertNotRegex(prompt, "Batch independent|MUST act|Always use tools|Execution discipline")
        for rule in (
            "never fabricate",
            "verify and read back",
            "copy text exactly",
            "destructive action",
            "[/OUT-OF-BAND",
        ):
            self.assertIn(rule, prompt)
        self.assertEqual("\n## Skill Safety Rule\n" in prompt, self.new)
