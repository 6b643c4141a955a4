"""The desktop app's bundle: found by its manifest, run with its own Python, and never patched."""

import json
import os
import sys
import unittest

from support import WINDOWS, ToyCase, lean, slow, tree, write

PLACES = {  # the app's folder, and the bundle in it
    "macOS": ("Hermes.app", "Contents/Resources/agent-payload"),
    "Windows and Linux": ("Hermes", "resources/agent-payload"),
}
STARTER = """
import os, runpy, site, sys
here = os.path.dirname(os.path.abspath(__file__))
site.addsitedir(os.path.join(here, "..", "venv", "packages"))
sys.path.insert(0, os.path.join(here, "..", "code"))
runpy.run_module("hermes_cli.main", run_name="__main__")
"""


class BundleCase(ToyCase):
    home_name = "user/hermes" if WINDOWS else "user/.hermes"

    def bundle(self, place="Windows and Linux", *, absolute=False, encoding="utf-8"):
        """Move the toy into one, with its YAML library in the bundle's packages. From here on, no option is given."""
        self.app = self.scratch / PLACES[place][0]
        folder = self.app / PLACES[place][1]
        folder.mkdir(parents=True, exist_ok=True)
        self.root = self.root.rename(folder / "code")
        self.packages = folder / "venv/packages"
        self.packages.mkdir(parents=True, exist_ok=True)
        if (self.root / "hermes_yaml.py").exists():
            (self.root / "hermes_yaml.py").rename(self.packages / "hermes_yaml.py")
        write(folder / ("venv/Scripts/python.exe" if WINDOWS else "venv/bin/python"), "this one does not run")
        write(folder / "bin/start.py", STARTER)
        script = f'@"{sys.executable}" "%~dp0start.py" %*' if WINDOWS else f"#!{sys.executable}\n{STARTER}"
        self.launcher = write(folder / "bin" / ("hermes.bat" if WINDOWS else "hermes"), script)
        self.launcher.chmod(0o755)
        top = f"{folder.as_posix()}/" if absolute else ""
        runtime = {"repoDir": f"{top}code", "storePython": sys.executable, "sitePackages": f"{top}venv/packages"}
        manifest = {
            "schema": 1,
            "repo": "code",
            "runtime": {**runtime, "commands": {"hermes": f"{top}bin/{self.launcher.name}"}},
        }
        self.manifest = write(folder / "manifest.json", json.dumps(manifest).encode(encoding))
        self.where = []

    def on_path(self, folder):
        self.environ(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")

    def hermes_environment(self, home=None):
        return {**super().hermes_environment(home), "PYTHONPATH": f"{self.root}{os.pathsep}{self.packages}"}

    def assert_found(self, given=None):
        hermes = lean.find_hermes(given)
        self.assertEqual((hermes.root, hermes.home), (self.root, self.home))
        self.assertEqual(lean._find_python(hermes, None), lean.Path(sys.executable))


class Finding(BundleCase):
    def test_through_its_hermes_on_path_on_each_system(self):
        for place, options in (("macOS", {"encoding": "utf-8-sig"}), ("Windows and Linux", {"absolute": True})):
            with self.subTest(place):
                self.bundle(place, **options)
                self.on_path(self.launcher.parent)
                self.assert_found()

    def test_by_the_folder_of_the_app_the_bundle_or_the_code(self):
        for place in PLACES:
            self.bundle(place)
            for given in (self.app, self.manifest.parent, self.root):
                with self.subTest(given):
                    self.assert_found(given)

    @unittest.skipIf(WINDOWS, "needs symlinks")
    def test_through_a_link_or_a_script_that_leads_to_its_hermes(self):
        self.bundle("macOS")
        on_path = write(self.scratch / "bin/hermes", f'#!/bin/sh\nexec "{self.launcher}" "$@"\n')
        on_path.chmod(0o755)
        self.on_path(on_path.parent)
        self.assert_found()
        on_path.unlink()
        self.link(on_path, self.launcher)
        self.assert_found()

    def test_a_manifest_of_something_else_is_no_bundle(self):
        self.bundle()
        self.on_path(self.launcher.parent)
        for content in (
            "{",
            "[]",
            {"runtime": "node"},
            {"runtime": {"repoDir": "nowhere"}},
            {"runtime": {"repoDir": 1}},
        ):
            write(self.manifest, content)
            self.assertEqual(self.json("--check", code=1)["state"], "not_found")


class Using(BundleCase):
    def setUp(self):
        super().setUp()
        self.bundle()
        self.on_path(self.launcher.parent)
        write(self.home / "config.yaml", '# mine\n{"model": {"default": "m"}}')

    def test_it_is_sent_to_automatic_mode_which_works_with_no_option(self):
        before = tree(self.app)
        self.assertRegex(self.refused(), r"(?s)sealed.*--auto on")
        self.assertEqual(self.json("--auto", "on", "--yes")["warnings"], [])
        self.assertEqual(self.request().tools["terminal"]["description"], "Run it.")
        self.cli("--check", "--exit-code")
        self.assertEqual(tree(self.app), before)

    @slow
    def test_with_its_python_given_and_off_again(self):
        self.cli("--auto", "on", "--yes", "--python", sys.executable)
        self.assertEqual(self.json("--restore")["notes"], [])
        self.assertNotIn("hermes-lean", (self.home / "config.yaml").read_text())

    @slow
    def test_a_missing_library_is_not_blamed_on_config_yaml(self):
        (self.packages / "hermes_yaml.py").unlink()
        self.assertNotRegex(self.refused("--auto", "on", "--yes"), "not valid YAML|hermes config edit")
