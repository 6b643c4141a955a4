"""The shipped wording on real releases: its size, the facts that it must keep, and text that it has not read."""

import json
import re
import shutil
import sys

import facts
import real
from support import PROJECT, SCRIPT, SHIPPED, SLIM, edit, lean, run, write

CEILINGS = {"0.17.0": 5000, "0.19.0": 5000, "0.21.5": 4750, "0.22.2": 5350, "0.23.5": 4900}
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
SKILLS_INSTALLED = """
import json
from tools.skills_tool import skills_list
print(json.dumps([skill["name"] for skill in json.loads(skills_list())["skills"]]))
"""


def prose(sent, where):
    if where == "prompt":
        return sent.prompt
    function = sent.tools[where]
    parameters = (each.get("description", "") for _, each in lean._parameters(function["parameters"]))
    return "\n".join([function["description"], *parameters])


def all_prose(sent):
    return "\n".join(prose(sent, where) for where in ("prompt", *sent.tools))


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
        overrides = {each["name"]: each for each in self.applied["overrides"]}
        self.assert_kept(facts.ELSEWHERE, lambda at: overrides[at]["hermes_text"], lambda at: overrides[at]["text"])
        for each in self.applied["overrides"]:
            if each["status"] == "live" and each["kind"] in ("tool", "prompt") and "/" not in each["text"]:
                self.assertIn(each["text"], prose(ours, each["name"] if each["kind"] == "tool" else "prompt"))

        self.assertLessEqual(ours.tokens, CEILINGS.get(self.release, 5350))
        self.assertAlmostEqual(self.applied["saving"]["before"]["tokens"] / own.tokens, 1, delta=0.1)
        self.assertAlmostEqual(self.applied["saving"]["after"]["tokens"] / ours.tokens, 1, delta=0.1)

    def test_the_slim_layer(self):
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


class EditedHermes(real.RealCase):
    """What Hermes changes after an apply, in an update or by itself at run time."""

    def change(self, name, old, new):
        path = self.root / name
        edit(path, old, new)
        self.addCleanup(edit, path, new, old)

    def test_changed_text_arrives_with_no_further_apply(self):
        self.json("--yes")
        before = self.wire()
        self.assertIn("don't pipe to head/tail", prose(before, "terminal"))
        self.assertIn("max 8", prose(before, "delegate_task"))

        terminal = (self.root / "tools/terminal_tool.py").read_text("utf-8")
        rule = re.search(r" Output is auto-truncated.*\n\nForeground \(default\) returns", terminal)[0]
        self.change("tools/terminal_tool.py", rule, "\n\nForeground (default) returns")
        self.change("tools/terminal_tool.py", "commands with cd.\n", "commands with cd. Never reboot the host.\n")
        self.change("tools/delegate_tool.py", "must SEE (max 8)", "must SEE (max 3)")
        self.change("agent/prompt_builder.py", "# Finishing the job\\n", "# Finishing the job\\nSign your work. ")
        after = self.wire()
        self.assertIn("Never reboot the host.", prose(after, "terminal"))
        self.assertIn("Sign your work.", after.prompt)
        self.assertIn("Paths or URLs, max 3.", prose(after, "delegate_task"))
        self.assertNotRegex(prose(after, "terminal"), "head/tail|Long output")
        self.assertAlmostEqual(after.tokens, before.tokens, delta=10)  # every other sentence is still short

    def test_without_a_terminal_the_lines_that_hermes_drops_have_no_short_form(self):
        self.json("--yes")
        prompt = self.wire(settings={"agent": {"disabled_toolsets": ["terminal", "code_execution"]}}).prompt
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
        self.assertIn("Summaries may be wrong", description)

    def copy_without_its_records(self):
        """A copy of hermes-lean as it was before this release was read. Returns its script."""
        copy = self.scratch / "unread"
        records = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())
        records["releases"].remove(self.release)
        for name, rows in records["records"].items():
            for row in rows:
                row[-1] = row[-1].replace(self.release, "").strip()
            records["records"][name] = [row for row in rows if row[-1]]
        write(copy / lean.RECORDS_NAME, records)
        for path in (SHIPPED, SLIM):
            write(copy / path.relative_to(PROJECT), path.read_bytes())
        return shutil.copy(SCRIPT, copy)

    def new_sentences(self, own):
        """The sentences of a request that only this release's records know."""
        rows = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())["records"]
        texts = {"prompt HERMES_AGENT_HELP_GUIDANCE": own.prompt}  # the stand-in's only new prompt text
        for name, function in own.tools.items():
            texts[f"tool {name}"] = function["description"]
            for path, _ in lean._parameters(function["parameters"]):
                texts[f"parameter {name}.{path}"] = "\n".join(lean._descriptions(function, path))
        for name, text in texts.items():
            for sentence in lean._split_sentences(text):
                releases = {
                    release
                    for quote, _, fingerprint, its_releases in rows.get(name, [])
                    if (found := lean._find_quote(quote, sentence.text)) and found.fingerprint == fingerprint
                    for release in its_releases.split()
                }
                if releases == {self.release}:
                    yield sentence.text

    def test_before_it_was_read_it_shrank_and_lost_no_new_sentence(self):
        command = [*real.OFFLINE, sys.executable, self.copy_without_its_records(), "--hermes-root", self.home]
        own = self.wire()
        applied = json.loads(run(*command, "--json", "--yes").stdout)
        ours = self.wire()
        self.assertLessEqual(ours.tokens, own.tokens * 0.65)
        self.assertEqual(applied["warnings"], [])
        self.assertRegex("\n".join(applied["notes"]), r"\A\d+ sentences are newer than this wording[^\n]*\Z")

        new, sent, listed = list(self.new_sentences(own)), all_prose(ours), run(*command, "--diff").stdout
        self.assertGreater(len(new), 50)
        self.assertEqual([sentence for sentence in new if sentence not in sent], [])
        self.assertEqual([sentence for sentence in new if sentence not in listed], [])
        strict = run(*command, "--check", "--verify", "--strict")
        self.assertEqual(strict.returncode, 1)
        self.assertIn("newer than this wording", strict.stderr)
