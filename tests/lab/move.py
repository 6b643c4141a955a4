"""Part of the lab (see hermes_lab.py): makes on 0.22.2 the move of modules that Hermes has begun upstream.

Five modules and packages go under `hermes_agent/`, and Hermes's imports name them there. The old names live on as
aliases, served by lab/aliases.py from the table in hermes_agent/compat/moves.py, and as forwarding files.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from lab.install import GIT
from lab.tools import run

MOVED = ("agent", "model_tools", "run_agent", "tools", "toolsets")
FORWARDER = '''"""This module has moved."""
import importlib
import sys

import hermes_agent.compat

hermes_agent.compat.install()
sys.modules[__name__] = importlib.import_module("hermes_agent." + __name__)
'''


def with_new_names(source: str) -> str:
    names = "|".join(MOVED)
    source = re.sub(rf"(?m)^( *from )(?=(?:{names})(?:\.[\w.]+)? import )", r"\1hermes_agent.", source)
    source = re.sub(rf"(?m)^( *import )(?=(?:{names})(?:\.[\w.]+)? as )", r"\1hermes_agent.", source)
    return re.sub(rf"(?m)^( *import )({names})(?= *(?:#|$))", r"\1hermes_agent.\2 as \2", source)


def move_modules(tree: Path) -> None:
    for path in tree.rglob("*.py"):
        if "skills" not in path.relative_to(tree).parts:
            path.write_text(with_new_names(path.read_text(encoding="utf-8")), encoding="utf-8")

    package = tree / "hermes_agent"
    (package / "compat").mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(Path(__file__).with_name("aliases.py"), package / "compat/__init__.py")
    rows = "".join(f'    "{name}": "hermes_agent.{name}",\n' for name in MOVED)
    (package / "compat/moves.py").write_text(f'"""Old module names, and the new ones."""\n\nMOVES = {{\n{rows}}}\n')
    for name in MOVED:
        old = tree / name if (tree / name).is_dir() else tree / f"{name}.py"
        old.rename(package / old.name)
        (tree / f"{name}.py").write_text(FORWARDER)
    with (tree / "hermes_bootstrap.py").open("a", encoding="utf-8") as bootstrap:
        bootstrap.write("\nimport hermes_agent.compat\n\nhermes_agent.compat.install()\n")


def move(home: Path) -> None:
    """Commit the move upstream, and pull it. The checkout must be clean."""
    origin, checkout = home / "lab-origin", home / "hermes-agent"
    move_modules(origin)
    run(*GIT, "add", "-A", cwd=origin)
    run(*GIT, "commit", "-q", "-m", "Move modules", cwd=origin)
    run(*GIT, "pull", "-q", "--ff-only", "origin", "main", cwd=checkout)
    for name in MOVED:  # git leaves a folder that holds bytecode
        shutil.rmtree(checkout / name, ignore_errors=True)
