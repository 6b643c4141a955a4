"""Finding Hermes, its profile and its interpreter."""

import hashlib
import json
import shutil
import sys

from support import WINDOWS, ScratchCase, lean, write

PYTHON = "Scripts/python.exe" if WINDOWS else "bin/python"
SITE = "Lib/site-packages" if WINDOWS else "lib/python3.12/site-packages"


class Finding(ScratchCase):
    def setUp(self):
        super().setUp()
        self.environ(PATH=self.scratch / "path")

    def checkout(self, folder):
        return write(folder / "model_tools.py", "").parent

    def launcher(self, content):
        write(self.scratch / "path" / ("hermes.bat" if WINDOWS else "hermes"), content).chmod(0o755)

    def test_the_order_of_places(self):
        with self.assertRaises(lean.LeanError) as caught:
            lean.find_hermes()
        self.assertEqual(caught.exception.code, "not_found")
        on_path = self.checkout(self.scratch / "my src" / "hermes")
        self.launcher(f'#!/bin/sh\nexec "{on_path / "venv" / "bin" / "hermes"}" "$@"\n')
        self.assertEqual(lean.find_hermes().root, on_path)
        default = self.checkout(self.user / ("hermes" if WINDOWS else ".hermes") / "hermes-agent")
        self.assertEqual(lean.find_hermes().root, default)
        chosen = self.checkout(self.scratch / "chosen" / "hermes-agent")
        self.environ(HERMES_HOME=chosen.parent)
        self.assertEqual(lean.find_hermes().root, chosen)
        self.assertEqual(lean.find_hermes(on_path).root, on_path)
        self.assertEqual(lean.find_hermes(default.parent).root, default)
        with self.assertRaisesRegex(lean.LeanError, "not found"):
            lean.find_hermes(self.scratch / "typo")

    def test_a_pip_install_through_its_launcher(self):
        site, python = self.checkout(self.scratch / "env" / SITE), write(self.scratch / "env" / PYTHON, "")
        self.launcher(b"MZ\0\xff#!" + bytes(python) + b"\nPK")
        hermes = lean.find_hermes()
        self.assertEqual((hermes.root, lean._find_python(hermes, None)), (site, python))

    def test_an_editable_install_through_its_launcher(self):
        source, python = self.checkout(self.scratch / "the source"), write(self.scratch / "env" / PYTHON, "")
        write(self.scratch / "env" / SITE / "hermes_agent-1.dist-info" / "direct_url.json", {"url": source.as_uri()})
        self.launcher(f"#!{python}\n")
        hermes = lean.find_hermes()
        self.assertEqual((hermes.root, lean._find_python(hermes, None)), (source, python))

    def test_profiles(self):
        home = self.checkout(self.scratch / "h" / "hermes-agent").parent
        job, play = (write(home / "profiles" / name / "config.yaml", "").parent for name in ("job", "play"))
        write(home / "config.yaml", "")
        self.assertEqual(lean.find_hermes(home).profile, home)
        write(home / "active_profile", "play\n")
        self.assertEqual(lean.find_hermes(home).profile, play)
        self.environ(HERMES_HOME=job)
        for given in (None, home, home / "hermes-agent", job):
            self.assertEqual(lean.find_hermes(given), lean.Hermes(home / "hermes-agent", home, job))

    def test_the_recorded_interpreter_wins_and_a_stale_venv_is_no_fallback(self):
        root = self.checkout(self.scratch / "h" / "hermes-agent")
        hermes = lean.find_hermes(root.parent)
        with self.assertRaisesRegex(lean.LeanError, "--python"):
            lean._find_python(hermes, None)
        for name in (".venv", "venv"):
            python = write(root / name / PYTHON, "")
            self.assertEqual(lean._find_python(hermes, None), python)
        install = root.parent / "installs" / hashlib.sha256(str(root).encode()).hexdigest()[:16]
        python = write(install / "environments" / "1" / PYTHON, "")
        facts = {"packages": {"venv": {"environment": str(install / "environments" / "1")}}}
        write(install / "facts.json", json.dumps(facts).encode("utf-8-sig"))
        self.assertEqual(lean._find_python(hermes, None), python)
        shutil.rmtree(install / "environments")
        with self.assertRaisesRegex(lean.LeanError, "environments"):
            lean._find_python(hermes, None)
        self.assertTrue(lean._find_python(hermes, lean.Path(sys.executable)).samefile(sys.executable))
