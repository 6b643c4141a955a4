"""For the tests of --usage and --fit: a toy with enough tools, servers and skills to be worth a fit, and a history."""

import json
import os
import re
import time

from support import PreparedCase, edit, lean, write
from support.toy_history import DAY, History

WORDY = "It has a long description, as tools from elsewhere tend to have, and says the same thing in several ways. "
MORE_TOOLS = {
    "execute_code": "Runs a script, which can call read_file(path), write_file(path, text) and search_files(pattern).",
    "write_file": 8 * WORDY,
    "search_files": 8 * WORDY,
    "cronjob_manage": 8 * WORDY,
    "image_generate": 20 * WORDY,
    "web_search": 8 * WORDY,
}
TOOLSETS = ["terminal", "read_file", "delegation", "memory", "skill_view", "skills_list", "todo_list", *MORE_TOOLS]
SERVERS = {
    "sums": ["add_up", "average"],
    "books": ["close_quarter", "list_debts"],
    "mail": [f"send_a_letter_to_office_{number}" for number in range(60)],
}
MCP_TOOLS = [f"mcp__{server}__{name}" for server in SERVERS for name in SERVERS[server]]
IDLE_SKILLS = sorted(f"idle-skill-that-waits-for-its-turn-{number}" for number in range(40))
SETTINGS = {"mcp_servers": {name: {} for name in SERVERS}, "platform_toolsets": {"cli": [*TOOLSETS, *SERVERS]}}
SEARCH_OFF = {"tools": {"tool_search": {"enabled": "off"}}}
USED = [
    "terminal",
    ("tool_call", {"name": "mcp__sums__add_up", "arguments": {"name": "delegate_task"}}),
    ("execute_code", {"code": "from hermes_tools import read_file\nprint(read_file('memory'))"}),
]


def make_fittable(root):
    """Give a toy the tools by which the model reaches a deferred tool and an unlisted skill."""
    edit(root / "tools/tool_search.py", "BESIDE_SEARCH = ()", 'BESIDE_SEARCH = ("tool_describe", "tool_call")')
    with (root / "tools/registry.py").open("a", encoding="utf-8") as file:
        file.write('registry.add("skills_list", "Lists the skills.")\n')


def make_skills_old(home):
    """A skill's age is that of its file."""
    long_ago = time.time() - 31 * DAY
    for path in [*home.glob("skills/**/SKILL.md"), *home.glob("profiles/*/skills/**/SKILL.md")]:
        os.utime(path, (long_ago, long_ago))


def tokens(sent):
    tools = [{"type": "function", "function": each} for each in sent.tools.values()]
    return lean.estimate_tokens(sent.prompt + json.dumps(tools, ensure_ascii=False, separators=(",", ":")))


def tools_in(sent):
    """Those that are listed, and those in the catalog."""
    catalog = sent.tools.get("tool_search", {}).get("description", "")
    return {*sent.tools, *re.findall(r"\w+", catalog)} & set(sent.side)


def skills_in(sent):
    return set(re.findall(r"(?m)^ *- ([\w-]+)", sent.prompt.partition("<available_skills>")[2]))


def names_by_kind(answer):
    return {each["kind"]: each["names"] for each in answer["advice"]}


def loaded(days_ago):
    """Hermes's note on a skill."""
    when = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(time.time() - days_ago * DAY))
    return {"use_count": 3, "view_count": 3, "last_used_at": when, "created_by": None}


class UsageCase(PreparedCase):
    prompts = None  # the long one and the short one

    def setUp(self):
        super().setUp()
        self.furnish()
        long = self.prompts or self.request().prompt
        self.given("--yes")
        self.long, self.short = UsageCase.prompts = self.prompts or (long, self.request().prompt)
        self.history = History(self.home)

    def furnish(self):
        make_fittable(self.root)
        with (self.root / "tools/registry.py").open("a", encoding="utf-8") as file:
            file.writelines(f"registry.add({name!r}, {text.strip()!r})\n" for name, text in MORE_TOOLS.items())
        edit(self.root / "tools/tool_search.py", "ALWAYS_DEFERRED = ()", 'ALWAYS_DEFERRED = ("mcp__",)')
        cache = {
            server: {"tools": [{"name": name, "description": 2 * WORDY} for name in names]}
            for server, names in SERVERS.items()
        }
        write(self.home / "cache/mcp_schema_cache.json", cache)
        for name in IDLE_SKILLS:
            self.skill(f"work/{name}")
        self.ships_with_hermes("poems", "songs", "hermes-agent", *IDLE_SKILLS)
        make_skills_old(self.home)
        self.settings(**SETTINGS)

    def ships_with_hermes(self, *names):
        with (self.home / "skills/.bundled_manifest").open("a", encoding="utf-8") as file:
            file.writelines(f"{name}:0123\n" for name in names)

    def skill(self, folder, header="", body=""):
        write(self.home / "skills" / folder / "SKILL.md", f"---\n{header}description: Waits.\n---\n{body}\n")

    def note_skills(self, **days_ago):
        write(self.home / "skills/.usage.json", {name: loaded(days) for name, days in days_ago.items()})

    def fill(self, chats=20, days=8):
        for number in range(chats):
            self.history.chat(self.short, days_ago=days - number / 100, requests=4, calls=USED)
        self.note_skills(poems=1, songs=90)

    def usage(self, *arguments):
        return self.json("--usage", *arguments)["usage"]
