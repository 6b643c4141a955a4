"""The request that this user really sends: their settings, their own text, and tools from elsewhere."""

import json
import sys
import unittest

from support import SCRIPT, WINDOWS, ToyCase, edit, lean, run, slow, write

PLUGIN = "def register(context):\n    context.register_tool('ticket', 'Looks up one ticket in the tracker.', **{})\n"
PROVIDER = """
SHAPE = {"Tag": {"description": "A label for notes.", "properties": {"_id": {"description": "Its number."}}}}
PARAMETERS = {"properties": {"_id": {"description": "The note's number."}}, "$defs": SHAPE}

def register(context):
    context.add_schema({"name": "note_find", "description": "a" * 40 + " finds notes.", "parameters": PARAMETERS})
"""


class Busy(ToyCase):
    def setUp(self):
        super().setUp()
        write(self.home / "plugins/tickets/__init__.py", PLUGIN)
        write(self.home / "plugins/notes/__init__.py", PROVIDER)
        cached = {"tools": [{"name": "add_up", "description": "Adds all the numbers that it is given."}]}
        write(self.home / "cache/mcp_schema_cache.json", {"sums": cached})
        self.busy = {"plugins": {"enabled": ["tickets"]}, "memory": {"provider": "notes"}, "mcp_servers": {"sums": {}}}
        self.settings(**self.busy)

    def test_their_overrides_are_live(self):
        tools = {"ticket": "Ticket.", "note_find": "Find.", "mcp__sums__add_up": "Add."}
        parameters = {"_id": "Id.", "$defs.Tag": "Tag.", "$defs.Tag._id": "No.", "_why": "a comment"}
        overrides = self.apply({"tool_descriptions": tools, "parameter_descriptions": {"note_find": parameters}})
        statuses = {name: each.status for name, each in overrides.items() if each.kind in ("tool", "parameter")}
        self.assertEqual(list(statuses.values()), ["live"] * 6, statuses)
        sent = self.request().tools
        self.assertEqual((sent["ticket"]["description"], sent["note_find"]["description"]), ("Ticket.", "Find."))
        schema = sent["note_find"]["parameters"]
        self.assertEqual(schema["properties"]["_id"], {"description": "Id."})
        self.assertEqual(schema["$defs"]["Tag"], {"description": "Tag.", "properties": {"_id": {"description": "No."}}})

    @slow
    def test_a_providers_tool_is_reworded_once_also_when_hermes_asks_for_it_again(self):
        self.apply({"tool_descriptions": {"note_find": {"text": ["Find", {"copy": "notes|Find"}]}}})
        code = "import run_agent; print(run_agent.AIAgent()._memory_manager.get_all_tool_schemas())"
        self.assertIn("'description': 'Find notes'", self.in_hermes("-c", code))

    @slow
    def test_they_are_in_the_report_the_diff_and_a_capture(self):
        self.cli("--capture", self.user / "c.json")
        for name in ("ticket", "note_find", "mcp__sums__add_up"):
            self.assertIn(name, json.loads((self.user / "c.json").read_bytes())["tool_descriptions"])
        self.assertRegex(
            self.cli("--report", "--verbose").out, r"(?s)tool +mcp__sums__add_up.*Deferred tools.*todo_list"
        )
        self.assertIn("Adds all the numbers", self.cli("--diff", "mcp__sums__add_up").out)

    @slow
    def test_a_misspelt_mcp_name_warns_and_another_servers_does_not(self):
        self.configure({"tool_descriptions": {"mcp__sums__add-up": "Add.", "mcp__mail__send": "Send."}})
        [warning] = self.json("--yes")["warnings"]
        self.assertIn('Did you mean "mcp__sums__add_up"?', warning)

    @slow
    def test_a_wildcard_matches_nothing_and_a_verification_reports_it(self):
        for name in ("mcp__sums__*", "mcp__playwright__*"):
            with self.subTest(name):
                self.configure({"tool_descriptions": {name: "Short."}})
                answer = self.json("--check", "--verify")
                self.assertNotIn("works", answer["message"])
                [warning] = answer["warnings"]
                self.assertIn(name, warning)
                self.assertIn("wildcard", warning)

    def test_a_server_that_is_named_like_a_secret_keeps_its_list_of_tools_without_its_secrets(self):
        shown = "__import__('json').dumps(load_config().get('mcp_servers'))"
        edit(self.root / "model_tools.py", '"description": text}\n    if', f'"description": {shown}}}\n    if')
        server = {"tools": {"include": ["add_up"]}, "env": {"VAULT": "hunter2"}, "token": "hunter2"}
        self.settings(mcp_servers={"vault_secrets": server})
        seen = self.cli("--diff", "delegate_task").out
        self.assertRegex(seen, r'"vault_secrets": .*"include": \["add_up"\]')
        self.assertNotIn("hunter2", seen)

    @slow
    def test_a_pattern_that_would_hang_fails(self):
        self.environ(HERMES_LEAN_TIMEOUT=15 if WINDOWS else 6)
        self.configure({"tool_descriptions": {"note_find": {"text": [{"copy": "(a+)+b"}]}}})
        self.assertIn("would hang Hermes", self.refused())

    @slow
    def test_a_pattern_that_would_hang_on_another_profiles_mcp_tool_fails(self):
        self.environ(HERMES_LEAN_TIMEOUT=15 if WINDOWS else 6)
        cached = {"shop": {"tools": [{"name": "look-up", "description": "a" * 40}]}}
        write(write(self.home / "profiles/ops/.env", "").parent / "cache/mcp_schema_cache.json", cached)
        self.configure({"tool_descriptions": {"mcp__shop__look_up": {"text": [{"copy": "(a+)+b"}]}}})
        self.assertIn("would hang Hermes", self.refused())

    @slow
    def test_a_pattern_that_would_hang_on_a_tool_that_is_not_offered_yet_fails(self):
        self.environ(HERMES_LEAN_TIMEOUT=15 if WINDOWS else 6)
        edit(self.root / "tools/registry.py", "Types into a field of the page.", "a" * 40)
        self.configure({"tool_descriptions": {"browser_type": {"text": [{"copy": "(a+)+b"}]}}})
        done = run(sys.executable, SCRIPT, *self.where, "--yes", timeout=40)
        self.assertIn("would hang Hermes", done.stderr)

    @slow
    def test_what_cannot_be_loaded_is_left_out_and_named(self):
        self.settings(**{**self.busy, "mcp_servers": {"uncached": {}, "off": {"enabled": False}}})
        write(self.home / "plugins/tickets/__init__.py", "raise ValueError")
        self.assertRegex(self.json("--yes")["notes"][0], r"loaded: plugins.tickets, mcp_servers.uncached\.")
        write(self.home / "plugins/tickets/__init__.py", "import os; os._exit(3)")
        self.configure({"tool_descriptions": {"ticket": "Ticket."}})
        self.assertRegex(self.json("--yes")["notes"][0], r"plugins.tickets, .*memory.provider notes")


class Settings(ToyCase):
    def test_any_setting_counts_and_a_key_by_its_name(self):
        shown = "__import__('json').dumps([load_config().get('new'), __import__('os').getenv('X_API_KEY')])"
        edit(self.root / "model_tools.py", '"description": text}\n    if', f'"description": {shown}}}\n    if')
        write(self.home / ".env", "export X_API_KEY='real'\nEMPTY_KEY=\n")
        self.settings(new={"thing": 7, "max_tokens": 5})
        self.assertIn('[{"thing": 7, "max_tokens": 5}, "dummy-not-a-key"]', self.cli("--diff", "delegate_task").out)

    @slow
    def test_the_users_system_prompt_is_counted(self):
        before = lean.report(self.options).saving.before.chars
        self.settings(agent={"system_prompt": "x" * 100})
        self.assertEqual(lean.report(self.options).saving.before.chars, before + 102)

    @slow
    def test_the_profile_that_is_measured(self):
        write(self.home / "profiles/job/config.yaml", {"delegation": {"max_concurrent_children": 7}})
        self.assertIn("up to 7", self.cli("--diff", "delegate_task", "--profile", "job").out)
        self.assertRegex(self.cli("--yes", "--profile", "job").out, '"job", without memories.*serves every profile')
        self.assertIn('Did you mean "job"?', self.refused("--yes", "--profile", "jobs"))

    @slow
    def test_a_platform_named_like_one_of_the_probes_scenarios(self):
        for name in ("workspace", "sample", "user"):
            self.configure({"prompt_strings": {f"PLATFORM_HINTS__{name}": "x"}})
            self.assertEqual(self.json("--yes", code=1)["error"]["code"], "missing")


class TheUsersOwnText(ToyCase):
    def test_it_is_never_reworded_and_never_fails_an_apply(self):
        rule = "Active Hermes profile: default. Others are under /h/profiles/<name>/. Never read the work one."
        own = self.request().prompt
        soul = (
            f"Me.\n{rule}\n<available_skills>\n    - fake: Skill.\n</available_skills>\nFinish. Use it.\n\n{own}\nEnd."
        )
        write(self.home / "SOUL.md", soul)
        write(self.home / "memories/MEMORY.md", rule[:59] + "\n")
        finish = {"text": ["Finish.", {"say": "Use it.", "if_tool": "browser_type"}]}
        rewrites = {"profile_line": "Profile.", "skills_preamble": "Skills:", "host_line_template": "{host}"}
        overrides = self.apply({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": finish}, "compact_rewrites": rewrites})
        self.assertEqual({overrides[name].status for name in (*rewrites, "TASK_COMPLETION_GUIDANCE")}, {"live"})
        prompt = self.request().prompt
        self.assertTrue(prompt.startswith(f"{soul}\n\nFinish.\n\n"), prompt)
        self.assertIn("\n\nProfile.\n\n", prompt)

    def test_the_users_own_hint_after_the_host_lines(self):
        hint = "Scratch directory: mine, and keep it tidy."
        edit(self.root / "agent/prompt_builder.py", "    return lines\n", f"    return lines + '\\n\\n{hint}'\n")
        self.apply({"compact_rewrites": {"scratch_line": {"optional": True, "text": "Temp."}}})
        self.assertIn(hint, self.request().prompt)

    def test_a_profile_line_in_the_users_hint_about_the_environment(self):
        rule = "Active Hermes profile: default. Others are under /h/profiles/<name>/. Never read the work one."
        builder = self.root / "agent/prompt_builder.py"
        edit(builder, "    return lines\n", "    return lines + '\\n\\n' + _embedder_environment_hint()\n")
        write(builder, builder.read_text("utf-8") + f"\n\ndef _embedder_environment_hint():\n    return {rule!r}\n")
        self.apply({"compact_rewrites": {"profile_line": "Profile."}})
        self.assertRegex(self.request().prompt, r"(?s)\nProfile\.\n.*Never read the work one")

    def test_a_hint_that_hermes_has_changed_a_line_of(self):
        hint = (
            "# Heading\nActive Hermes profile: default. Others are under /h/profiles/<name>/. Never read the work one."
        )
        builder = self.root / "agent/prompt_builder.py"
        edit(
            builder, "    return lines\n", "    return lines + '\\n\\nNotes.\\n> ' + _embedder_environment_hint()[7:]\n"
        )
        write(
            builder, builder.read_text("utf-8") + f"\n\n_embedder_environment_hint = lambda: 'Notes.\\n' + {hint!r}\n"
        )
        self.apply({"compact_rewrites": {"profile_line": "Profile."}})
        self.assertRegex(self.request().prompt, r"(?s)\nProfile\.\n.*Never read the work one")

    @slow
    def test_a_quoted_default_profile_line_in_a_named_profile(self):
        rule = "Active Hermes profile: default. Others are under /h/profiles/<name>/. Never read the work one."
        profile = write(self.home / "profiles/job/SOUL.md", f"Me.\n{rule}").parent
        self.apply({"compact_rewrites": {"profile_line": "Profile."}})
        self.assertIn(rule, self.request(home=profile).prompt)


class TheHermesThatRuns(ToyCase):
    def site(self, environment):
        return environment / ("Lib/site-packages" if WINDOWS else "lib/python3.12/site-packages")

    @slow
    def test_a_checkout_that_its_python_does_not_import_is_refused(self):
        self.cli("--yes")
        write(self.root / ("venv/Scripts/python.exe" if WINDOWS else "venv/bin/python"), "")
        copy = write(self.site(self.root / "venv") / "model_tools.py", "").parent
        self.where = ["--hermes-root", str(self.home)]
        self.assertIn(f"imports the copy in {copy}", self.refused())
        self.assertEqual(self.json("--check")["state"], "needs_apply")

    @slow
    def test_a_hermes_on_path_that_leads_elsewhere_is_a_warning(self):
        other = write(self.scratch / "other/model_tools.py", "").parent
        launcher = write(self.scratch / "bin" / ("hermes.bat" if WINDOWS else "hermes"), f'"{other / "bin/hermes"}"')
        launcher.chmod(0o755)
        self.environ(PATH=f"{launcher.parent}{lean.os.pathsep}{lean.os.environ['PATH']}")
        for action in ("--yes", "--check"):
            [warning] = self.json(action)["warnings"]
            self.assertIn(str(other), warning)
        self.environ(ABOVE=self.scratch)
        write(launcher, '"%ABOVE%\\other\\bin\\hermes"' if WINDOWS else 'exec "$ABOVE/other/bin/hermes" "$@"')
        self.assertIn(str(other), self.json("--check")["warnings"][0])
        write(launcher, 'exec "$NOT_SET/hermes"')
        done = run(sys.executable, SCRIPT, *self.where, "--check", cwd=other)
        self.assertEqual((done.returncode, "another install" in done.stdout), (0, False))
        launcher.unlink()
        self.assertEqual(self.json("--check")["warnings"], [])

    def test_hermes_home_counts_where_the_code_is_in_another_home(self):
        default = self.home.rename(self.user / ("hermes" if WINDOWS else ".hermes"))
        elsewhere = write(self.scratch / "elsewhere/config.yaml", {}).parent
        self.environ(HERMES_HOME=elsewhere)
        for given in (None, default, default / "hermes-agent"):
            self.assertEqual(lean.find_hermes(given), lean.Hermes(default / "hermes-agent", elsewhere, elsewhere))
        self.assertEqual(lean.check(lean.Options(python=lean.Path(sys.executable))).state, "needs_apply")


class Catalog(unittest.TestCase):
    def test_a_caution_stays(self):
        catalog = (
            "\n- delete_files: Delete files without asking.\n- read_file: Deprecated.\n- drop_table: Irreversibly."
        )
        self.assertEqual(lean._shorten_catalog(catalog), catalog)

    def test_one_word_can_be_all_that_matters(self):
        rows = ["begin: Use this tool before any other.", "sync: Sync and delete.", "order: A REAL order."]
        rows += [f"reset_{n}: Reset the {'production' if n else 'staging'} database." for n in range(5)]
        catalog = "".join(f"\n- {row}" for row in rows)
        self.assertEqual(lean._shorten_catalog(catalog), catalog)

    def test_every_name_stays_and_only_what_repeats_it_goes(self):
        catalog = (
            "\n\nCatalog:\nterminal tools (1):\n- jobs: Poll, wait on or kill background work of the…"
            "\nfs tools (3):\n- mcp__fs__get_prompt: Get a prompt by name from MCP server 'fs'"
            "\n- mcp__fs__read_file: Read the contents of a file.\n- mcp__fs__put: Overwrites a whole file."
            "\nzh tools (1):\n- mcp__zh__a: 查詢\nbig (90 tools, names not listed)"
        )
        self.assertEqual(
            lean._shorten_catalog(catalog),
            "\n\nCatalog:\nmcp__fs__get_prompt, mcp__fs__read_file\n- mcp__fs__put: Overwrites a whole file."
            "\nterminal tools (1):\n- jobs: Poll, wait on or kill background work…"
            "\nzh tools (1):\n- mcp__zh__a: 查詢\nbig (90 tools, names not listed)",
        )
