"""Each config key, seen in the request that the toy Hermes builds from the patched files."""

from support import WINDOWS, PreparedCase, ToyCase, edit, lean, slow, write


class Tools(ToyCase):
    def test_descriptions_change_and_nothing_else_does(self):
        own = self.request()
        parameters = {"delegate_task": {"tasks.goal": "Aim."}, "read_file": {"path": ""}}
        overrides = self.apply({"tool_descriptions": {"terminal": "Run."}, "parameter_descriptions": parameters})
        sent = self.request()
        self.assertEqual(sent.tools["terminal"]["description"], "Run.")
        tasks = sent.tools["delegate_task"]["parameters"]["properties"]["tasks"]
        self.assertEqual(tasks["items"]["anyOf"][1]["properties"]["goal"]["description"], "Aim.")
        properties = sent.tools["read_file"]["parameters"]["properties"]
        self.assertEqual(properties["path"], {"type": "string"})
        self.assertEqual(properties["beside"], own.tools["read_file"]["parameters"]["properties"]["beside"])
        self.assertEqual(lean._without_prose(sent.tools), lean._without_prose(own.tools))
        self.assertEqual(sent.side, own.side)
        self.assertEqual(overrides["delegate_task.tasks.goal"].status, "live")

    @slow
    def test_the_side_path_on_request(self):
        config = {"tool_descriptions": {"todo_list": "List."}}
        self.assertIn("deferred", self.apply(config)["todo_list"].detail)
        self.assertEqual(self.apply({**config, "compact_tool_search_schemas": True})["todo_list"].status, "conditional")
        self.assertEqual(self.request().side["todo_list"]["description"], "List.")

    @slow
    def test_the_catalog_stays(self):
        self.apply({"tool_descriptions": {"tool_search": "Find."}})
        text = self.request().tools["tool_search"]["description"]
        self.assertEqual(text, "Find.\n\nCatalog:\n- todo_list: Keeps a list.")

    def test_deferred_tools_count_as_present_in_both_forms_of_the_catalog(self):
        search = {
            "name": "tool_search",
            "description": "Find.\n\nCatalog:\na tools (1):\n- a: Does.\nb tools (2):\nb, c_d",
        }
        self.assertEqual(lean._tool_names([search]), {"tool_search", "a", "b", "c_d"})

    def test_pieces_follow_settings_that_change_after_the_apply(self):
        pieces = [
            {"copy": r"up to (\d+)", "as": "Max {1}"},
            ".",
            {"say": "No questions.", "if_text": "cannot ask"},
            {"say": "Never.", "unless_text": "cannot ask"},
            {"say": ["Or", "read."], "if_tool": "read_file"},
            {"say": "List.", "if_tool": "todo_list"},
            {"copy": "[Hh]elpers", "each": True},
        ]
        self.apply({"tool_descriptions": {"delegate_task": {"text": pieces}}})
        text = self.request().tools["delegate_task"]["description"]
        self.assertEqual(text, "Max 3. No questions. Or read. List. helpers Helpers")
        self.settings(delegation={"max_concurrent_children": 15}, agent={"disabled_toolsets": ["read_file"]})
        text = self.request().tools["delegate_task"]["description"]
        self.assertEqual(text, "Max 15. No questions. List. helpers Helpers")

    def test_a_copy_that_does_not_match_sends_hermes_own_text_and_warns(self):
        own = self.request().tools["terminal"]
        override = self.apply({"tool_descriptions": {"terminal": {"text": ["Run.", {"copy": "gone"}]}}})["terminal"]
        self.assertEqual(self.request().tools["terminal"], own)
        self.assertEqual(override.status, "inactive")
        self.assertIn("no longer matches", override.warnings[0])

    @slow
    def test_what_cannot_be_sent_is_listed_and_is_used_once_it_is_there(self):
        tools = {"browser_type": "Type.", "mcp_x_y": "Y.", "plug": {"optional": True, "text": "P."}}
        overrides = self.apply({"tool_descriptions": tools})
        self.assertEqual([overrides[name].status for name in tools], ["inactive", "absent", "absent"])
        self.assertRegex(self.cli("--yes", "--verbose").out, r"Inactive .*browser_type\n(?s:.*)Optional.*mcp_x_y, plug")
        edit(
            self.root / "tools/registry.py",
            "registry = Registry()",
            'registry = Registry()\nregistry.add("mcp_x_y", "z")',
        )
        self.assertEqual(self.request().tools["mcp_x_y"]["description"], "Y.")


class Prompt(ToyCase):
    def test_constants_reach_the_prompt_however_hermes_reads_them(self):
        names = ["DEFAULT_AGENT_IDENTITY", "MEMORY_GUIDANCE", "CODING_AGENT_GUIDANCE", "PLATFORM_HINTS__desktop"]
        names.append("GOOGLE_MODEL_OPERATIONAL_GUIDANCE")
        overrides = self.apply({"prompt_strings": {name: f"<{name}>" for name in names}})
        self.assertEqual([overrides[name].status for name in names], ["live"] * 2 + ["conditional"] * 3)
        workspace = write(self.scratch / "code" / "pyproject.toml", "").parent
        prompt = self.request(cwd=workspace, platform="desktop", model="gemini").prompt
        for name in names:
            self.assertIn(f"<{name}>", prompt)
            self.assertNotIn(overrides[name].hermes_text, prompt)

    @slow
    def test_empty_text_drops_the_block(self):
        self.apply({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": ""}})
        self.assertNotIn("Finish every job", self.request().prompt)

    def test_the_identity_replaces_only_a_seeded_soul_and_never_the_users(self):
        seeded = self.request().prompt.split("\n")[0]
        write(self.home / "SOUL.md", seeded + "\r\n")
        self.assertEqual(
            self.apply({"prompt_strings": {"DEFAULT_AGENT_IDENTITY": "Toy."}})["DEFAULT_AGENT_IDENTITY"].status, "live"
        )
        self.assertTrue(self.request().prompt.startswith("Toy.\n"))
        write(self.home / "SOUL.md", seeded + " Speak Welsh.")
        self.assertEqual(self.apply()["DEFAULT_AGENT_IDENTITY"].status, "inactive")
        self.assertTrue(self.request().prompt.startswith(seeded + " Speak Welsh."))

    @slow
    def test_the_steer_note_follows_its_marker_which_keeps_its_prefix(self):
        self.apply({"prompt_strings": {"STEER_MARKER_OPEN": "[OUT-OF-BAND USER MESSAGE]"}})
        self.assertIn("no other:\n[OUT-OF-BAND USER MESSAGE]\n", self.request().prompt)
        self.configure({"prompt_strings": {"STEER_MARKER_OPEN": "[USER SAYS]"}})
        self.assertIn("must start with", self.refused())

    @slow
    def test_prompt_wording_names_no_tool_that_the_session_lacks(self):
        entry = {"text": ["Finish.", {"say": "Use read_file.", "if_tool": "read_file"}]}
        self.apply({"prompt_strings": {"TASK_COMPLETION_GUIDANCE": entry}})
        self.assertIn("\nFinish. Use read_file.\n", self.request().prompt)
        self.settings(agent={"disabled_toolsets": ["read_file"]})
        self.assertIn("\nFinish.\n", self.request().prompt)

    def test_rewrites(self):
        write(self.home / "memories" / "MEMORY.md", "a\n═══\nb")
        rewrites = {
            "profile_line": 'At {root} {"x": 1}',
            "skills_preamble": "Skills:",
            "memory_block_compact": True,
            "host_line_template": "{host}|{home}|{cwd}",
            "host_note": "No host names.",
        }
        overrides = self.apply({"compact_rewrites": rewrites})
        prompt = self.request().prompt
        self.assertIn(f'\n\nAt {self.home} {{"x": 1}}\n\n', prompt)
        self.assertIn("\n\nSkills:\n<available_skills>", prompt)
        self.assertIn("</available_skills>\n\nMEMORY NOTES\na\n═══\nb\n\n", prompt)
        self.assertIn("\n\nToy|/toy|user\nMood: fine", prompt)
        self.assertEqual("No host names." in prompt, WINDOWS)
        self.assertEqual(overrides["host_note"].status, "live" if WINDOWS else "inactive")

    @slow
    def test_host_lines_are_inactive_with_a_remote_backend(self):
        self.settings(terminal={"backend": "docker"})
        self.assertEqual(
            self.apply({"compact_rewrites": {"host_line_template": "{cwd}"}})["host_line_template"].status, "inactive"
        )

    def test_rules_in_other_text_are_not_the_memory_frame(self):
        config = {
            "prompt_strings": {"TASK_COMPLETION_GUIDANCE": "═══\nFinish."},
            "compact_rewrites": {"memory_block_compact": True},
        }
        self.assertEqual(self.apply(config)["memory_block_compact"].status, "live")

    @slow
    def test_a_named_profile_keeps_its_line_and_gives_its_settings(self):
        profile = write(
            self.home / "profiles" / "job" / "config.yaml", {"delegation": {"max_concurrent_children": 7}}
        ).parent
        self.environ(HERMES_HOME=profile)
        self.options = lean.Options(python=self.options.python)
        overrides = self.apply({"compact_rewrites": {"profile_line": "P"}, "tool_descriptions": {"delegate_task": "D"}})
        self.assertEqual(overrides["profile_line"].status, "inactive")
        self.assertIn("up to 7", overrides["delegate_task"].hermes_text)
        self.assertIn("Active Hermes profile: job.", self.request(home=profile).prompt)


class ReadOnlyMemory(PreparedCase):
    def setUp(self):
        super().setUp()
        self.long = "A long note. " * 400 + "The end."
        self.notes = write(self.home / "memories" / "MEMORY.md", self.long.encode("utf-16"))
        self.configure({"memory_read_only": True})
        self.given("--yes")

    def test_the_whole_file_is_sent_even_with_memory_off_and_the_tool_is_gone(self):
        self.settings(memory={"memory_enabled": False})
        sent = self.request()
        self.assertIn(self.long, sent.prompt)
        self.assertIn("do not edit memories/MEMORY.md", sent.prompt)
        self.assertNotIn("USER PROFILE", sent.prompt)
        self.assertNotIn("memory", {*sent.tools, *sent.side})
        self.assertEqual(list(self.notes.parent.iterdir()), [self.notes])

    def test_subagents_get_none_of_it(self):
        for subagent in ({"skip_memory": True}, {"skip_memory": False, "memory_agent_context": "subagent"}):
            self.assertNotIn("A long note", self.request(**subagent).prompt)

    @slow
    def test_an_agent_keeps_its_first_text(self):
        self.in_hermes(
            "-c",
            "import run_agent, tools.memory_tool as m; a = run_agent.AIAgent(); first = a._build_system_prompt();"
            "(m.get_memory_dir() / 'MEMORY.md').write_text('Later.'); a._memory_store.load_from_disk();"
            "assert a._build_system_prompt() == first; assert 'Later.' in run_agent.AIAgent()._build_system_prompt()",
        )

    def test_writes_are_refused(self):
        answer = self.in_hermes(
            "-c",
            "import model_tools, tools.memory_tool as m; s = m.MemoryStore();"
            "print(m.memory_tool('add', 'memory', 'x', s), s.add('memory', 'x'))",
        )
        self.assertEqual(answer.count("read-only"), 2)
        self.assertEqual(self.notes.read_text("utf-16"), self.long)

    def test_an_unguarded_route_fails_the_apply(self):
        edit(
            self.root / "tools/memory_tool.py",
            "def memory_tool(",
            "def apply_memory_pending(*_):\n    (get_memory_dir() / 'MEMORY.md').write_text('x')\n\n\ndef memory_tool(",
        )
        self.assertIn("memory_read_only: has no effect", self.refused())


class Misfits(ToyCase):
    def test_unknown_names_fail_with_the_likely_one(self):
        self.configure(
            {
                "tool_descriptions": {"todo": "x", "termnal": "x"},
                "parameter_descriptions": {"delegate_task": {"goal": "x"}},
                "prompt_strings": {"MEMORY_GUIDENCE": "x", "PLATFORM_HINTS__desktp": "x"},
            }
        )
        message = self.refused()
        for likely in ("todo_list", "terminal", "tasks.goal", "MEMORY_GUIDANCE", "PLATFORM_HINTS__desktop"):
            self.assertIn(f'"{likely}"', message)

    def test_a_constant_that_nothing_reads_fails_even_with_skip_missing(self):
        for text in ("x", "", "Finish every job"):
            self.configure({"prompt_strings": {"UNREAD_GUIDANCE": text}})
            self.assertIn("does not reach the prompt", self.refused("--yes", "--skip-missing"))

    def test_skip_missing_applies_the_rest_and_says_what_it_left(self):
        self.configure({"tool_descriptions": {"todo": "x", "terminal": "Run."}})
        self.assertIn("Skipped: todo", self.cli("--yes", "--skip-missing").out)
        self.assertEqual(self.request().tools["terminal"]["description"], "Run.")
        self.assertEqual(self.json("--check", "--exit-code")["skipped"], ["todo"])
