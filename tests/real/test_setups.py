"""Ordinary setups on real releases: the user's own text, odd skills, other folders, and older configs."""

import re
import shutil

import hermes_lab
from support import lean, real, write

OWN_RULE = "Active Hermes profile: default. Others are under /h/profiles/<name>/. Never read the work one."
FALSE_INDEX = "<available_skills>\n  mine:\n    - not-a-skill: As I wrote it.\n</available_skills>"
CHINESE = {
    "fapiao": "整理台灣統一發票，核對中獎號碼並匯出報表。",
    "huiyi": "當使用者需要會議記錄時使用：摘要逐字稿、列出待辦事項。",
    "zhoubao": "用于生成每周工作汇报，并发送到飞书群。",
    "gupiao": "查詢 TWSE 股價與 ETF 配息資料",
    "lajiche": "追蹤垃圾車與廚餘回收路線",
    "繳費": "繳納罰鍰、牌照稅與瓦斯費",
}


def add_skill(folder, name, description):
    """`description` is YAML."""
    write(folder / "SKILL.md", f'---\nname: "{name}"\ndescription: {description}\n---\nNothing.\n')


def index_of(prompt):
    return prompt.rpartition("<available_skills>\n")[2].partition("\n</available_skills>")[0]


def rows_of(prompt):
    return re.findall(r"(?m)^- (.*)", index_of(prompt))


@real.for_each_release(globals(), ["0.19.0", "0.22.2"])
class OwnText:
    """The two generations put the user's text on different sides of Hermes's."""

    def test_quotations_of_hermes_are_sent_as_written(self):
        own = self.wire().prompt
        patterns = (r"Active Hermes profile: .*", r"# Finishing the job\n.*", r"## Skills.*\n.*", r"Host: .*\n.*\n.*")
        quoted = [re.search(f"(?m)^{pattern}", own)[0] for pattern in patterns]
        files = (self.home / "SOUL.md", self.home / "memories/MEMORY.md", self.user / "AGENTS.md")
        texts = ["\n\n".join([f"In {path.name}:", OWN_RULE, *quoted, FALSE_INDEX, OWN_RULE]) for path in files]
        for path, text in zip(files, texts):
            write(path, text)
        self.write_settings()
        applied = self.json("--yes", "--strict")
        statuses = {each["name"]: each["status"] for each in applied["overrides"]}
        for name in ("profile_line", "skills_preamble", "TASK_COMPLETION_GUIDANCE"):
            self.assertEqual(statuses[name], "live", name)

        prompt = self.wire().prompt
        for text in texts:
            self.assertIn(text, prompt)
            prompt = prompt.replace(text, "")
        for text in quoted[:3]:
            self.assertNotIn(text, prompt, "Hermes's own copy is shortened")
        self.assertIn("ascii-art", rows_of(prompt))

        profile = self.home / "profiles/work"  # where Hermes's own line is not the one that has short wording
        write(profile / "SOUL.md", texts[0])
        self.json("--check", "--verify", "--strict", "--profile", "work")
        prompt = self.wire(profile="work").prompt
        self.assertIn(texts[0], prompt)
        self.assertIn(texts[2], prompt)


@real.for_each_release(globals(), ["0.19.0", "0.22.2", "0.23.5"])
class OddSkills:
    def test_whole_names_and_no_others(self):
        skills = self.home / "skills"
        shutil.rmtree(skills)
        write(self.home / ".no-bundled-skills", "")
        add_skill(skills / "office/invoices", "Guide: Invoices", "Bills.")
        add_skill(skills / "office/contracts", "Guide: Contracts", '"Deals: signed ones."')
        add_skill(skills / "office/steps", "steps", "|\n  Do this:\n  - first: wash\n  - second\n  office:")
        add_skill(skills / "office/pointer", "pointer", "|\n  See also\n  - steps: for more")
        add_skill(skills / "alone/list", "Guide: Lists", "|\n  Has\n  - milk\n  - eggs: six")
        self.configure({"skill_description_exception_skills": ["Guide: Contracts"]})
        self.json("--yes", "--strict")
        sent = self.wire(calls=[("skill_view", {"name": "Guide: Invoices"})])
        self.assertIn("Bills.", sent.replies[0])
        varies = "alone:|autonomous-ai-agents:|- hermes-agent"  # by release
        self.assertCountEqual(
            [line for line in index_of(sent.prompt).split("\n") if not re.match(varies, line)],
            [
                "- Guide: Lists",
                "office:",
                "- Guide: Contracts: Deals: signed ones.",
                "- Guide: Invoices",
                "- pointer",
                "- steps",
            ],
        )


class ExternalSkills(real.RealCase):
    def test_every_way_to_name_their_folder(self):
        folders = {"tilde": self.user / "shared", "relative": self.scratch / "library", "variable": self.user / "team"}
        for name, folder in folders.items():
            add_skill(folder / "extra" / name, name, "From elsewhere.")
        for setting, names in (("~/shared", ["tilde"]), (["../library", "${HOME}/team"], ["relative", "variable"])):
            with self.subTest(setting):
                settings = {"skills": {"external_dirs": setting}}
                self.write_settings(settings)
                self.configure({"skill_description_exception_skills": list(folders)})
                unseen = [each["name"] for each in self.json("--yes")["overrides"] if each["kind"] == "skill"]
                self.assertCountEqual(unseen, set(folders) - set(names))
                rows = rows_of(self.wire(settings=settings).prompt)
                self.assertEqual([row for row in rows if "From" in row], [f"{each}: From elsewhere." for each in names])

    def test_flow_style_yaml_variables_of_dot_env_and_a_comment_after_a_name_are_read_as_hermes_reads_them(self):
        skill = "---\nname: invoices # ours\ndescription: >-\n  Sends\n  bills.\n---\nNothing.\n"
        write(self.user / "team #1/skills/office/billing/SKILL.md", skill)
        write(self.home / ".env", 'ABOVE=${HOME}\nexport TEAM="${ABOVE}/team #1"  # ours\n')
        self.write_settings()
        settings = (self.home / "config.yaml").read_text("utf-8").rstrip().removesuffix("}")
        flow = "skills: {disabled: [ascii-art,\n  arxiv], external_dirs: ['${TEAM}/skills']}"
        write(self.home / "config.yaml", f"# mine\n{settings}, {flow}}}\n")
        self.configure({"skill_description_exception_skills": ["invoices"]})
        self.json("--yes", "--strict")

        stored = lean.skill_settings(lean.Options(self.home), ask=False)
        descriptions = {each.name: each.description for each in stored.skills}
        self.assertEqual((stored.is_confirmed, descriptions["invoices"]), (True, "Sends bills."))
        rows = rows_of(self.wire(keep_config=True).prompt)
        self.assertIn("invoices: Sends bills.", rows)
        self.assertGreaterEqual(set(descriptions), {row.partition(": ")[0] for row in rows})
        self.assertEqual({"ascii-art", "arxiv", "billing"} & set(descriptions), set())


class Hints(real.BusyCase):
    def test_a_hint_costs_at_most_six_tokens(self):
        for name, description in CHINESE.items():
            add_skill(self.home / "skills/mine" / name, name, description)
        settings = {"mcp_servers": {}}
        self.write_settings(settings)
        self.configure({"skill_index_descriptions": "hints"})
        self.json("--yes", "--strict")
        rows = rows_of(self.wire(settings=settings).prompt)
        names = [row.partition(": ")[0] for row in rows]
        counts = hermes_lab.count_tokens(*(f"- {text}\n" for text in rows + names))
        costs = {row: hinted - bare for row, hinted, bare in zip(rows, counts, counts[len(rows) :])}
        self.assertGreater(len(costs), 150)
        self.assertEqual({row: cost for row, cost in costs.items() if cost > 6}, {})
        without_hint = set(rows) & set(names)
        self.assertLess(len(without_hint), 5)
        self.assertEqual(without_hint & set(CHINESE), set())


@real.for_each_release(globals(), ["0.19.0", "0.22.2"])
class OlderConfigs:
    def test_a_value_is_warned_of_where_hermes_rejects_it(self):
        self.configure({"parameter_descriptions": {"memory": {"action": "add, replace or remove."}}})
        allowed = self.wire().tools["memory"]["parameters"]["properties"]["action"]["enum"]
        self.assertEqual("replace" not in allowed, self.new)
        warnings = self.json("--check", "--verify")["warnings"]
        self.assertEqual(['names the value "replace"' in each for each in warnings], [True] * self.new, warnings)


class OlderCaptures(real.RealCase):
    def test_an_entry_that_changes_nothing_applies(self):
        name = "USER_PROFILE_GUIDANCE"
        text = self.in_hermes(f"import json, agent.prompt_builder as p; print(json.dumps(p.{name}))")
        self.configure({"prompt_strings": {name: text}})
        for settings in ({}, {"memory": {"memory_enabled": False}}):
            self.write_settings(settings)
            self.assertEqual(self.json("--yes", "--strict")["state"], "ok")


class Resumed(real.RealCase):
    def wording_of(self, **options):
        """Whether a chat has the short prompt, and the short tools."""
        chat = self.wire(**options)
        self.assertEqual(len(chat.requests[0].body["messages"]) > 2, "resume" in options)
        return "<finish>" in chat.prompt, chat.tools["terminal"]["description"] == "<run>"

    def test_it_keeps_its_prompt_and_gets_the_tools_of_today(self):
        self.configure(
            {"tool_descriptions": {"terminal": "<run>"}, "prompt_strings": {"TASK_COMPLETION_GUIDANCE": "<finish>"}}
        )
        self.wire(typed=["hi"])
        self.json("--yes")
        self.assertEqual(self.wording_of(resume=True), (False, True))
        self.assertEqual(self.wording_of(typed=["hi"]), (True, True))
        self.restore()
        self.assertEqual(self.wording_of(resume=True), (True, False))
