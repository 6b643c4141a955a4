"""Part of a moved Hermes (see lab/move.py), as hermes_agent/compat/__init__.py: serves the old module names."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from hermes_agent.compat.moves import MOVES


def new_name(name: str) -> str | None:
    """A package's modules move with it."""
    package, dot, rest = name.partition(".")
    return MOVES[package] + dot + rest if package in MOVES else None


class Aliases:
    """A finder and a loader. An old name gives the very module that the new name gives."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if new_name(name) else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = importlib.import_module(new_name(placeholder.__name__))


def install() -> None:
    if not any(isinstance(finder, Aliases) for finder in sys.meta_path):
        sys.meta_path.insert(0, Aliases())
