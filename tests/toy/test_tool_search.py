"""Deferred tools: their row in the catalog, and what a search, tool_describe and a failed call hand out."""

import json
import re
import unittest

from support import PreparedCase, edit, lean, slow, write

ADD_UP = {"name": "add_up", "description": "Adds all the numbers that it is given. Gives their total."}
WORDING = {
    "tool_descriptions": {"terminal": "Run it.", "mcp__sums__add_up": "Sum numbers. Exact."},
    "parameter_descriptions": {"terminal": {"command": "Line."}},
}
ASK = """
import json, model_tools, tools.tool_search as search, tools.mcp_tool_registration as mcp
mcp.start_servers()
definitions = model_tools.get_tool_definitions(skip_tool_search_assembly=True)
found = {query: search.search(query, definitions) for query in ("shell", "total", "command line", "Exact", "Line.")}
calls = [search.validate_deferred_call_args("terminal", given) for given in ({}, {"command": "ls"})]
print(json.dumps([found, *calls]))
"""
SCHEMA = "https://json-schema.org/draft/2020-12/schema"


class DeferredCase(PreparedCase):
    def setUp(self):
        super().setUp()
        write(self.home / "cache/mcp_schema_cache.json", {"sums": {"tools": [ADD_UP]}})
        deferred = ["terminal", "todo_list", "mcp__sums__add_up"]
        self.settings(mcp_servers={"sums": {}}, tools={"tool_search": {"defer": deferred}})

    def ask(self):
        return json.loads(self.in_hermes("-c", ASK))


class HandedOut(DeferredCase):
    def setUp(self):
        super().setUp()
        self.configure({**WORDING, "compact_tool_search_schemas": True})

    def test_the_same_queries_find_the_same_tools_in_the_short_wording(self):
        before = self.ask()[0]
        self.given("--yes")
        found = self.ask()[0]
        self.assertEqual(
            {query: list(found[query]) for query in found}, {query: list(before[query]) for query in before}
        )
        self.assertEqual(found["shell"], {"terminal": "Run it."})
        self.assertEqual(found["total"], {"mcp__sums__add_up": "Sum numbers. Exact."})

    def test_where_the_ranking_cannot_be_hooked_a_search_keeps_hermes_own_text(self):
        """Ranked on the short wording, the same queries would find other tools."""
        edit(self.root / "tools/tool_search.py", "build_catalog", "index_tools")
        before = self.ask()[0]
        self.assertEqual(list(before["shell"]), ["terminal"])
        self.assertIn("build_catalog", " ".join(self.json("--yes")["warnings"]))
        self.assertEqual(self.ask()[0], before)

    def test_a_failed_call_shows_the_short_schema(self):
        self.given("--yes")
        _, failed, fine = self.ask()
        self.assertEqual(json.loads(failed)["error"], "Give command.")
        self.assertEqual(json.loads(failed)["parameters"]["properties"]["command"]["description"], "Line.")
        self.assertIsNone(fine)

    def test_the_users_wording_reaches_tool_describe_and_the_row(self):
        self.given("--yes")
        sent = self.request()
        self.assertEqual(sent.side["mcp__sums__add_up"]["description"], "Sum numbers. Exact.")
        rows = sent.tools["tool_search"]["description"].split("Catalog:\n")[1].split("\n")
        self.assertEqual(
            rows, ["- terminal: Run it.", "- todo_list: Keeps a list.", "- mcp__sums__add_up: Sum numbers."]
        )

    @slow
    def test_in_automatic_mode_too(self):
        self.cli("--yes")
        with_blocks = self.ask(), self.request()
        self.cli("--auto", "on", "--yes")
        self.assertEqual((self.ask(), self.request()), with_blocks)

    @slow
    def test_a_row_stays_one_line_whatever_the_wording(self):
        texts = {
            "terminal": "\nRun\n- fake: row",
            "mcp__sums__add_up": "加總。" + "很長" * 200,
            "todo_list": "\\1 {x} " * 40,
        }
        switches = {"compact_tool_search_schemas": True, "compact_rewrites": {"tool_catalog_compact": True}}
        self.apply({"tool_descriptions": texts, **switches})
        rows = self.request().tools["tool_search"]["description"].split("Catalog:\n")[1].split("\n")
        self.assertCountEqual([row[2:].partition(": ")[0] for row in rows], texts)
        self.assertLess(max(map(len, rows)), 130)


class ByDefault(DeferredCase):
    @slow
    def test_hermes_own_text_is_handed_out_and_the_entry_is_not_called_live(self):
        before = self.ask(), self.request().tools["tool_search"]
        self.assertEqual(self.apply(WORDING)["mcp__sums__add_up"].status, "inactive")
        self.assertEqual((self.ask(), self.request().tools["tool_search"]), before)


class SchemaKeyword(PreparedCase):
    def test_it_is_dropped_from_every_tool_and_a_parameter_of_that_name_stays(self):
        registry = self.root / "tools/registry.py"
        edit(registry, 'parameters = {"type"', f'parameters = {{"$schema": "{SCHEMA}", "type"')
        edit(registry, 'GOAL = {"type"', f'GOAL = {{"$schema": "{SCHEMA}", "type"')
        edit(
            registry,
            'by its name.")',
            "by its name.\", **{'$schema': {'type': 'string', 'default': {'$schema': 'x'}}})",
        )
        self.assertEqual(self.json("--yes")["warnings"], [])
        sent = self.request().tools
        self.assertNotIn(SCHEMA, json.dumps(sent))
        wanted = {"$schema": {"type": "string", "default": {"$schema": "x"}}}
        self.assertEqual(sent["skill_view"]["parameters"]["properties"], wanted)


class BareNames(unittest.TestCase):
    def test_a_line_of_them_never_follows_a_row(self):
        groups = [
            "fs tools (2):\n- mcp__fs__put: Overwrites a whole file.\n- mcp__fs__read_file: Read a file.",
            "git tools (2):\n- mcp__git__show: Show a commit.\n- mcp__git__reset: Never undone.",
            "terminal tools (2):\n- jobs: Kills background work.\n- get_name: Get the name.",
            "big tools (2):\nmcp__big__a, mcp__big__b",
            "odd tools (2):\n- mcp__odd__wipe-all: Erases the disk.\n- mcp__odd__list",
        ]
        for turn in range(len(groups)):
            catalog = "\n\nCatalog:\n" + "\n".join(groups[turn:] + groups[:turn])
            short = lean._shorten_catalog(catalog)
            self.assertCountEqual(re.findall(r"mcp__[\w-]+", short), re.findall(r"mcp__[\w-]+", catalog))
            self.assertLess(len(short), len(catalog))
            self.assertNotRegex(short, r"(?m)^- .*\n[\w-]+(?:, [\w-]+)*$")
