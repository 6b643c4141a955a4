"""The window runs nothing from a folder until asked, and writes one config file only."""

import os
import shutil
from dataclasses import replace
from unittest import mock

from support import ToyCase, lean, stamps, tree, write
from support.window import wait

import compact_ui as ui


class BoobyTrap(ToyCase):
    def test_opening_and_picking_a_folder_run_nothing(self):
        sprung = self.scratch / "sprung"
        for path in (*self.root.rglob("*.py"), self.root / "sitecustomize.py", self.root / "json.py"):
            write(path, f"open({str(sprung)!r}, 'w')\n")
        for name in ("venv/bin/python", "venv/bin/hermes"):
            write(self.root / name, f"#!/bin/sh\ntouch '{sprung}'\n").chmod(0o755)
        self.environ(HERMES_HOME=self.home, PATH=f"{self.root / 'venv/bin'}{os.pathsep}{os.environ['PATH']}")
        before, session = stamps(self.home), ui.Session(lean.Options())
        with mock.patch("subprocess.Popen") as start:
            session.check()
            session.choose_folder(str(self.root))
            session.keep_description("poems", True)
            session.set_switch("slim_layer", True)
            session.choose_profile("default")
            session.choose_language("en")
            session.recheck()
            self.assertEqual(ui.banner(wait(session)).kind, "needs_apply")
            self.assertFalse(session.snapshot.reread_is_due)
        start.assert_not_called()
        self.assertEqual((sprung.exists(), stamps(self.home)), (False, before))
        self.in_hermes(self.root / "model_tools.py")
        self.assertTrue(sprung.exists(), "the trap does work")

    def test_having_read_one_hermes_is_no_leave_to_run_another(self):
        other = shutil.copytree(self.home, self.scratch / "other")
        session = ui.Session(self.options)
        session.read_rows()
        self.assertTrue(wait(session).rows)
        session.choose_folder(str(other))
        self.assertFalse(wait(session).reread_is_due)


class Edits(ToyCase):
    def setUp(self):
        super().setUp()
        self.imported = write(self.user / "team.json", {"skill_description_exception_skills": ["songs"]})
        self.private = self.data / lean.PRIVATE_FILE
        self.session = ui.Session(replace(self.options, add_configs=(self.imported,)))

    def test_they_change_the_private_file_alone_and_keep_the_rest_of_it(self):
        write(
            self.private,
            '{\n  // mine\n  "_note": "王",\n  "tool_descriptions": {"terminal": "Go."},\n}'.encode("utf-16"),
        )
        self.session.read_rows()
        self.session.list_skills()
        row = next(row for row in wait(self.session).rows if row.name == "TASK_COMPLETION_GUIDANCE")
        before = tree(self.scratch)
        for skill, keep in (("poems", True), ("hermes-agent", True), ("hermes-agent", False)):
            self.session.keep_description(skill, keep)
        self.session.set_switch(ui.GATE_KEY, "focus_and_coding")
        self.session.set_switch("memory_read_only", True)
        self.session.save_wording(row, "Be done.")
        settings, after = wait(self.session).skills, tree(self.scratch)
        self.assertEqual({name for name in after if after[name] != before.get(name)}, {f"data/{lean.PRIVATE_FILE}"})
        self.assertIn(
            '// mine\n  "_note": "王",\n  "tool_descriptions": {"terminal": "Go."},', self.private.read_text("utf-8")
        )
        self.assertIn("Be done.", self.private.read_text("utf-8"))
        found = [(skill.name, skill.kept, skill.locked_by) for skill in settings.skills]
        self.assertEqual(found, [("hermes-agent", False, ""), ("poems", True, ""), ("songs", True, "team.json")])
        self.assertEqual((settings.gate, settings.gate_locked_by), ("focus_and_coding", ""))

    def test_a_broken_private_file_is_named_and_left_alone(self):
        for content in (b'{"a": ', b'{"unknown": 1}', b"\xa4\xfd"):
            write(self.private, content)
            self.session.set_switch(ui.GATE_KEY, "focus")
            self.assertIn("90-private.json", wait(self.session).notice[0])
            self.assertEqual(tree(self.private.parent), {"90-private.json": content})

    def test_a_gate_set_by_a_later_file_is_locked(self):
        write(self.imported, {"skill_index_gate": "focus"})
        self.assertEqual(lean.skill_settings(self.session.snapshot.options, ask=False).gate_locked_by, "team.json")

    def test_imported_files_are_never_written(self):
        before = stamps(self.user)
        self.session.apply()
        self.session.capture(self.imported)
        self.assertEqual(wait(self.session).notice_tone, "error")
        self.session.use_config(self.imported, False)
        wait(self.session)
        self.assertEqual(stamps(self.user), before)
