"""An error says "Nothing was changed" only where that is so. What can be refused beforehand is refused beforehand."""

import contextlib
import io
import json
from unittest import mock

from support import PreparedCase, edit, lean, slow, tree, write
from support.toy_gateway import Gateway, put_hermes_on_path

NOTHING = "Nothing was changed"


class NothingCase(PreparedCase):
    def setUp(self):
        super().setUp()
        self.given("--yes")

    def files(self):
        return tree(self.home), tree(self.data)

    def assert_refused_beforehand(self, *arguments):
        before = self.files()
        self.assertIn(NOTHING, self.cli(*arguments, code=1).err)
        self.assertIs(self.json(*arguments, code=1)["error"]["nothing_changed"], True)
        self.assertTrue(self.files() == before, "a file has changed")

    def use_a_skill(self):
        write(self.home / "skills/.usage.json", {"songs": {"use_count": 20}})

    def damage_a_marker(self):
        edit(self.root / "agent/system_prompt.py", lean.END_MARKER, "")


class Beforehand(NothingCase):
    def test_a_restart_in_a_profile_that_does_not_exist(self):
        self.assert_refused_beforehand("--restore", "--restart", "--profile", "typo")

    def test_a_time_limit_that_is_no_number(self):
        put_hermes_on_path(self)
        gateway = Gateway(self)
        self.environ(HERMES_LEAN_TIMEOUT="3m")
        for words in (["--restore", "--restart"], ["--restart"], ["--update"]):
            with self.subTest(words):
                self.assert_refused_beforehand(*words)
        self.assertEqual(gateway.commands(), [])

    def test_keeping_used_skills_with_a_damaged_marker(self):
        self.use_a_skill()
        source = self.targets()["agent/system_prompt.py"]
        self.damage_a_marker()
        self.assert_refused_beforehand("--keep-used-skills")
        write(self.root / "agent/system_prompt.py", source)
        before = self.files()
        self.cli("--keep-used-skills")
        self.assertNotEqual(self.files(), before, "so there was something to change")

    @slow
    def test_keeping_used_skills_where_the_apply_fails(self):
        self.use_a_skill()
        self.assert_refused_beforehand("--keep-used-skills", "--yes", "--platform", "nowhere")


class Afterwards(NothingCase):
    def test_an_error_after_a_restore_says_that_the_restore_was_done(self):
        Gateway(self)
        with mock.patch.object(lean, "restart", side_effect=lean.LeanError("It broke.", "Mend it.")):
            said = self.cli("--restore", "--restart", code=1).err
        self.assertEqual(self.targets(), self.original)
        self.assertRegex(said, "its own wording again.*It broke")
        self.assertNotIn(NOTHING, said)


@slow
class Sweep(NothingCase):
    """Each command that writes, with each thing that can be wrong."""

    def commands(self):
        yield from (["--restore"], ["--restore", "--purge"], ["--keep-used-skills"], ["--accept"])
        yield from (["--auto", "on", "--yes"], ["--capture", self.data / "capture.json"])

    def put_back(self, files):
        for folder, contents in zip((self.home, self.data), files):
            for name in tree(folder).keys() - contents.keys():
                (folder / name).unlink()
            for name, content in contents.items() - tree(folder).items():
                write(folder / name, content)

    def sweep(self, *wrong):
        before, refusals = self.files(), 0
        for command in self.commands():
            with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
                lean.main([*self.where, "--json", *map(str, command), *wrong])
            if json.loads(out.getvalue()).get("error", {}).get("nothing_changed"):
                refusals += 1
                with self.subTest(command):
                    self.assertTrue(self.files() == before, "a file has changed")
            self.put_back(before)
        self.assertGreater(refusals, 0)

    def setUp(self):
        super().setUp()
        self.use_a_skill()
        edit(self.root / "tools/registry.py", "between calls.", "between calls. Never run sudo.")

    def test_a_wrong_option(self):
        for option in ("--profile", "--platform", "--python", "--config"):
            with self.subTest(option):
                self.sweep(option, "nowhere")

    def test_a_damaged_marker(self):
        self.damage_a_marker()
        self.sweep()

    def test_a_config_that_cannot_be_read(self):
        write(self.data / "overrides.d/50-mine.json", "{")
        self.sweep()

    def test_state_of_a_newer_release(self):
        write(self.data / lean.STATE_FILE, {"version": 99})
        self.sweep()
