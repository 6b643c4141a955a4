"""The request that a user really sends: with MCP servers, plugins, a memory provider, keys and profiles."""

import json
import re
import time

import hermes_lab
from support import real, stamps, write

CLAUDE = "claude-sonnet-4-5"
SEARCH_OFF = {"tools": {"tool_search": {"enabled": "off"}}}
MCP_TOOL = "mcp__time__convert_time"
TOOLS = {MCP_TOOL: "Convert it.", "ticket_search": "Find tickets.", "notebook_find": "Find notes."}
PARAMETERS = {
    MCP_TOOL: {"time": "HH:MM", "$defs.Place.city": "A city."},
    "ticket_search": {"query": "Words."},
    "notebook_find": {"words": "Terms."},
}
PLACE = {"type": "object", "properties": {"city": {"type": "string", "description": "The city that the place is in."}}}


def by_entry(answer, field):
    return {each["name"]: each[field] for each in answer["overrides"]}


def tool_parts(answer, group="parts"):
    return {part["name"] for part in answer["saving"][group] if part["kind"] == "tool"}


def assert_close(case, printed, sent, share=0.05):
    case.assertAlmostEqual(printed, sent, delta=share * sent)


class Sizes(real.BusyCase):
    def measure(self, ceiling, model="gpt-4.1", settings=None, profile=None):
        """Returns Hermes's own chat, and ours."""
        chat = {"model": model, "settings": settings, "profile": profile}
        own = self.wire(**chat)
        applied = self.json("--yes", "--profile", profile or "default")
        ours = self.wire(**chat)
        self.assertEqual(len(ours.users_files), 1 if profile else 2)
        self.assertEqual(applied["warnings"] + applied["notes"], [])
        self.assertEqual(tool_parts(applied), set(ours.tools))
        assert_close(self, applied["saving"]["before"]["tokens"], own.tokens_without_users_files)
        assert_close(self, applied["saving"]["after"]["tokens"], ours.tokens_without_users_files)
        self.assertLessEqual(ours.tokens, ceiling)
        return own, ours

    def test_the_default_profile_and_its_catalog(self):
        own, ours = (chat.tools["tool_search"]["description"] for chat in self.measure(8520, CLAUDE))
        names = re.findall(r"(?m)^- (\w+)", own)
        self.assertGreater(len(names), 60)
        listed = re.findall(r"(?m)(?:^- |^|(?<=\w, ))(\w+)(?=: |, |$)", ours)
        self.assertEqual(sorted(name for name in listed if name in names), sorted(names))
        self.assertLess(len(ours), 0.75 * len(own))

    def test_a_profile_with_the_kanban_tools(self):
        _, ours = self.measure(7430, profile="ops")
        self.assertIn("kanban_create", ours.tools)

    def test_with_tool_search_off(self):
        own, ours = self.measure(17030, CLAUDE, SEARCH_OFF)
        self.assertIn("mcp__playwright__browser_click", ours.tools)
        self.assertIn('"$schema"', json.dumps(own.tools))
        self.assertNotIn('"$schema"', json.dumps(ours.tools))


class AddedTools(real.BusyCase):
    """With one MCP server, whose tools Hermes takes from its cache. There, one of them has gained `$defs`."""

    def setUp(self):
        super().setUp()
        cache = json.loads((self.home / self.SCHEMA_CACHE).read_bytes())
        schema = next(tool for tool in cache["time"]["tools"] if tool["name"] == "convert_time")["inputSchema"]
        schema["$defs"], schema["properties"]["place"] = {"Place": PLACE}, {"$ref": "#/$defs/Place"}
        write(self.home / self.SCHEMA_CACHE, cache)
        furnished = json.loads((self.home / "lab-settings.json").read_bytes())
        self.servers = furnished["mcp_servers"] = {"time": {**furnished["mcp_servers"]["time"], "lazy": True}}
        write(self.home / "lab-settings.json", furnished)
        self.write_settings()
        self.configure({"tool_descriptions": TOOLS, "parameter_descriptions": PARAMETERS})

    def assert_reworded(self, function):
        name, schema = function["name"], function["parameters"]
        self.assertEqual(function["description"], TOOLS[name])
        for path, text in PARAMETERS[name].items():
            holder = schema["$defs"]["Place"] if path.startswith("$defs") else schema
            self.assertEqual(holder["properties"][path.rpartition(".")[2]]["description"], text)

    def test_with_tool_search_off_every_override_is_live(self):
        self.write_settings(SEARCH_OFF)
        applied = self.json("--yes", "--strict")
        statuses = by_entry(applied, "status")
        for tool, paths in PARAMETERS.items():
            for name in (tool, *(f"{tool}.{path}" for path in paths)):
                self.assertEqual(statuses[name], "live", name)
        sent = self.wire(settings=SEARCH_OFF)
        for name in TOOLS:
            self.assert_reworded(sent.tools[name])

    def test_deferred_tools_say_when_they_are_not_reworded_and_the_providers_outlives_a_refresh(self):
        applied = self.json("--yes", "--strict")
        statuses, details = by_entry(applied, "status"), by_entry(applied, "detail")
        self.assertEqual([statuses[name] for name in TOOLS], ["inactive", "inactive", "live"])
        for name in (MCP_TOOL, f"{MCP_TOOL}.$defs.Place.city", "ticket_search"):
            self.assertIn("deferred", details[name])
        settings = {"approvals": {"mcp_reload_confirm": False}, "mcp_servers": {"time": {**self.servers["time"]}}}
        del settings["mcp_servers"]["time"]["lazy"]
        chat = self.wire(settings=settings, typed=["hi", "/reload-mcp", "again"])
        first, last = chat.requests[0], chat.requests[-1]
        self.assertIn("MCP servers have been reloaded", json.dumps(last.body["messages"]))
        for request in (first, last):
            self.assert_reworded(request.tools["notebook_find"])

    def test_a_report_a_diff_and_a_capture_have_them(self):
        self.configure({"tool_descriptions": {"mcp__time__convert_tme": "x", "mcp__jira__search": "x"}})
        report = self.json("--report")
        self.assertIn("notebook_find", tool_parts(report))
        self.assertLessEqual({MCP_TOOL, "ticket_search"}, tool_parts(report, "deferred"))
        (warning,) = report["warnings"]  # a server that is not set up here is no slip
        self.assertRegex(warning, f'convert_tme.*Did you mean "{MCP_TOOL}"')

        self.configure({})
        shown = by_entry(self.json("--diff", MCP_TOOL), "hermes_text")
        self.assertEqual(shown[f"{MCP_TOOL}.$defs.Place.city"], PLACE["properties"]["city"]["description"])
        self.assertIn(
            "long-term notebook", by_entry(self.json("--diff", "notebook_find"), "hermes_text")["notebook_find"]
        )

        self.json("--capture", self.scratch / "capture.json")
        capture = json.loads((self.scratch / "capture.json").read_bytes())
        self.assertIn("ticket tracker", capture["tool_descriptions"]["ticket_search"])
        self.assertIn("long-term notebook", capture["tool_descriptions"]["notebook_find"])
        for tool, paths in PARAMETERS.items():
            self.assertLessEqual(set(paths), set(capture["parameter_descriptions"][tool]))

    def test_a_pattern_that_would_hang_fails_verification(self):
        started = time.monotonic()
        self.json("--check", "--verify")
        self.environ(HERMES_LEAN_TIMEOUT=round(2 * (time.monotonic() - started)) + 3)
        for name in (MCP_TOOL, "notebook_find"):  # one that is deferred, and one that Hermes adds late
            with self.subTest(name):
                self.configure({"tool_descriptions": {name: {"text": [{"copy": r"(.*.*)*\d{9}"}]}}})
                self.assertIn("would hang Hermes", self.json("--yes", code=1)["message"])
                self.assertEqual(self.targets(), self.original)

    def enable(self, **plugins):
        for name, code in plugins.items():
            write(self.home / "plugins" / name / "plugin.yaml", f"name: {name}\nversion: 1.0.0\n")
            write(self.home / "plugins" / name / "__init__.py", f"{code}\ndef register(ctx): pass\n")
        servers = {**self.servers, "uncached": {"command": "touch", "args": [str(self.home / "started")]}}
        self.write_settings({"plugins": {"enabled": [*plugins, "tickets"]}, "mcp_servers": servers})

    def test_what_cannot_be_loaded_is_passed_over_and_nothing_is_written(self):
        self.enable(
            raises="raise RuntimeError('no licence')",
            exits="import sys; sys.exit('no licence')",
            writes=f"import sqlite3; sqlite3.connect({str(self.home / 'own.db')!r}).execute('create table t (a)')",
        )
        before = stamps(self.home), stamps(self.user)
        verified = self.json("--check", "--verify", "--strict")
        self.assertEqual((stamps(self.home), stamps(self.user)), before)
        (note,) = verified["notes"]
        self.assertEqual(
            set(re.findall(r"\w+\.\w+", note)),
            {"plugins.raises", "plugins.exits", "plugins.writes", "mcp_servers.uncached"},
        )
        self.assertIn("notebook_find", tool_parts(verified))
        self.assertLessEqual({MCP_TOOL, "ticket_search"}, tool_parts(verified, "deferred"))

    def test_a_plugin_that_ends_the_process_does_not_stop_an_apply(self):
        self.enable(dies="import os; os._exit(3)")
        applied = self.json("--yes")  # though the config has entries for tools that then go unseen
        self.assertIn("plugins.dies", applied["notes"][0])
        self.assertNotEqual(self.targets(), self.original)


class OwnSettings(real.RealCase):
    def test_the_figures_follow_settings_that_hermes_lean_knows_nothing_of(self):
        rules = "Answer as a ship's captain would. " * 150
        yaml = f"agent:\n  system_prompt: {rules}\nskills:\n  auto_load: [arxiv]\nweb:\n  keyless_fallback: off\n"
        settings = hermes_lab.read_yaml(write(self.home / "config.yaml", f"model:\n  default: gpt-4.1\n{yaml}"))
        del settings["model"]
        applied = self.json("--yes")
        sent = self.wire(settings=settings)
        self.assertIn(rules.strip(), sent.prompt)
        self.assertIn("export.arxiv.org", sent.prompt)
        self.assertNotIn("web_search", sent.tools)
        self.assertEqual(tool_parts(applied), set(sent.tools))
        tools = json.dumps(sent.requests[0].body["tools"], ensure_ascii=False, separators=(",", ":"))
        assert_close(self, applied["saving"]["after"]["chars"], len(sent.prompt + tools), share=0.02)
