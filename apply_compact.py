#!/usr/bin/env python3
"""Put shorter tool and prompt wording into Hermes Agent, and take it out again.

Run `python apply_compact.py --help` for the commands. The sections of this file do what modules
would, and each uses only those above it:

 1. Errors and results   what every operation raises or returns
 2. Config               reading, validating and merging the JSON layers
 3. Finding Hermes       its checkout, home and interpreter; a fingerprint of its sources
 4. Inside Hermes        the code that the blocks carry, and that runs in Hermes's process
 5. Blocks               rendering and splicing them: bytes in, bytes out
 6. Safe writes          refusals, the lock, all-or-nothing changes, saved state
 7. The probe            building Hermes's real requests in an isolated subprocess
 8. Review               what reaches the model, the saving, drift and warnings
 9. Operations           the public functions; they never print or exit
10. Command line

`--check` has to be quick, so modules that it does not need are imported where they are used.
"""

from __future__ import annotations

import argparse
import codecs
import contextlib
import functools
import hashlib
import importlib
import inspect
import json
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Callable, NoReturn, Optional
from warnings import catch_warnings, simplefilter

__version__ = "1.0.0"

# ======================================================================================================
# 1. Errors and results
# ======================================================================================================


class LeanError(Exception):
    """What is wrong, and the next step.

    `code` is "error", "not_found" (no Hermes), "missing" (skip_missing would get past it) or
    "partial" (a change could not be undone). The command line adds "usage" and "interrupted".
    """

    def __init__(self, problem: str, remedy: str, code: str = "error") -> None:
        super().__init__(f"{problem}\nNext step: {remedy}")
        self.problem, self.remedy, self.code = problem, remedy, code


@dataclass(frozen=True)
class Size:
    """Characters are exact; tokens are an estimate."""

    chars: int
    tokens: int


@dataclass(frozen=True)
class Part:
    """One tool or prompt block of the request."""

    name: str
    kind: str
    before: Size
    after: Size


@dataclass(frozen=True)
class Saving:
    """The first request of a new chat, in Hermes's wording and in ours."""

    before: Size
    after: Size
    percent: float
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Override:
    """What became of one config entry.

    `status` is "live" (seen in the user's own request), "conditional" (seen with another model,
    platform or setting), "inactive" (cannot be sent here), "absent" (optional, and not in this
    Hermes), "missing" (not in this Hermes) or "dead" (Hermes sends something else).
    `changes` holds what Hermes changed since the entry was accepted, as lines of a diff.
    """

    name: str
    kind: str
    status: str
    detail: str = ""
    hermes_text: str = ""
    text: str = ""
    warnings: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    """The outcome of an operation. `changed` lists the files written or, in a dry run, due.
    `skipped` names the overrides that were left out because this Hermes lacks them."""

    action: str
    state: str
    message: str
    root: str
    changed: tuple[str, ...] = ()
    backups: tuple[str, ...] = ()
    config_files: tuple[str, ...] = ()
    saving: Optional[Saving] = None
    overrides: tuple[Override, ...] = ()
    warnings: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Skill:
    """An installed skill. `locked_by` names a file, other than the private one, that keeps it."""

    name: str
    kept: bool
    locked_by: str


@dataclass(frozen=True)
class SkillSettings:
    """The allowlist and the gate, as the merged config has them."""

    skills: tuple[Skill, ...]
    gate: str
    gate_locked_by: str


@contextlib.contextmanager
def _explained(doing: str, remedy: str) -> Iterator[None]:
    """Turn an operating-system error into one with a next step."""
    try:
        yield
    except OSError as error:
        where = error.filename2 or error.filename
        raise LeanError(
            f"Cannot {doing}: {error.strerror or error}{f' ({where})' if where else ''}.", remedy
        ) from error


def explain(error: Exception) -> LeanError:
    """Any error as a LeanError: a bug of ours still deserves a next step, not a traceback."""
    if isinstance(error, LeanError):
        return error
    return LeanError(
        f"Unexpected {type(error).__name__}: {error}.", "Run --check, and report this to hermes-lean's maintainers."
    )


def _bullets(lines: Iterable[str]) -> str:
    return "".join(f"\n  - {line}" for line in lines)


def _nearest(name: str, known: Iterable[str]) -> str:
    """A hint that names the likeliest of `known`, or ""."""
    import difflib

    by_case = {candidate.lower(): candidate for candidate in sorted(known)}
    wanted = name.lower()[:200]
    longer = [candidate for candidate in by_case if wanted in re.split(r"[_.]", candidate)]
    close = difflib.get_close_matches(wanted, by_case, 1) or longer
    return f' Did you mean "{by_case[close[0]]}"?' if close else ""


def _digest(*chunks: bytes) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(b"%d:" % len(chunk))
        digest.update(chunk)
    return digest.hexdigest()


# ======================================================================================================
# 2. Config
# ======================================================================================================

MAX_CONFIG_BYTES = 16 * 1024 * 1024
MAX_CONFIG_DEPTH = 32
MAX_FAULTS_SHOWN = 100
SHIPPED_NAME = "compact-overrides.example.json"
PRIVATE_FILE = "overrides.d/90-private.json"
SCRIPT_FOLDER = Path(__file__).resolve().parent
PACKAGE_DATA = SCRIPT_FOLDER / "hermes_lean_data"  # only an installed package has it

Config = dict[str, Any]
Faults = list[str]
Rule = Callable[[Any, str, Faults], Any]  # (value, where it stands, faults so far) -> the clean value


class _Object(dict[str, Any]):
    """A JSON object that remembers which keys it was given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__()
        self.repeated: set[str] = set()
        for key, value in pairs:
            if key in self:
                self.repeated.add(key)
            self[key] = value


def _decode(data: bytes, path: Path) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LeanError(
            f"{path}, line {line}: this is not UTF-8 or UTF-16. The file was probably saved in a legacy "
            'code page ("ANSI", Big5/cp950, cp1252).',
            "Save it again with the encoding UTF-8.",
        ) from None


def _strict_json(text: str) -> str:
    """Blank out comments, trailing commas and odd spaces. Every other character keeps its offset."""
    token = re.compile(r'["\[\]{},\xa0\u3000\ufeff]|//[^\r\n]*|/\*|[^\s"\[\]{},/\ufeff]+')
    skip_string, blanks = json.JSONDecoder().raw_decode, []
    position, depth, previous, comma = 0, 0, "", None
    while found := token.search(text, position):
        word, (start, position) = found.group(), found.span()
        if word == "/*" and (position := text.find("*/", position) + 2) == 1:
            raise json.JSONDecodeError("This comment is never closed", text, start)
        if word[0] in "/\xa0\u3000\ufeff":
            blanks.append((start, position))
            continue
        if word == '"':
            position = skip_string(text, start)[1]
        elif word in ("]", "}"):
            depth -= 1
            blanks += [] if comma is None else [(comma, comma + 1)]
        elif word in ("[", "{") and (depth := depth + 1) > MAX_CONFIG_DEPTH:
            raise json.JSONDecodeError(f"Nested over {MAX_CONFIG_DEPTH} levels deep", text, start)
        comma, previous = start if word == "," and previous not in ("[", "{") else None, word
    kept, position = [], 0
    for start, end in sorted(blanks):
        kept += [text[position:start], "\n".join(" " * len(line) for line in text[start:end].split("\n"))]
        position = end
    return "".join(kept) + text[position:]


def _syntax_remedy(error: json.JSONDecodeError) -> str:
    culprit = error.doc[error.pos : error.pos + 1]
    if not error.doc.strip():
        return "The file holds no JSON. Write {} for a config that sets nothing."
    if culprit == "`":
        return "Remove the ``` lines of the Markdown fence around the JSON."
    if "escape" in error.msg:
        return "Write a backslash as \\\\ inside JSON text."
    if "control character" in error.msg:
        return "Close the quotes on that line, and write a line break as \\n and a tab as \\t."
    if culprit == "'" or not culprit.isascii():
        return f'Found {culprit} there. JSON needs straight double quotes (") and ASCII commas and colons.'
    return "Mend the JSON at that place, then run again."


def _parse_json(text: str) -> Any:
    """Most files are small and strict already, and skipping _strict_json for them keeps --check quick."""
    parse = functools.partial(json.loads, object_pairs_hook=_Object, parse_int=float)

    def depth(value: Any) -> int:
        inner = value.values() if isinstance(value, dict) else value
        return 1 + max(map(depth, inner), default=0) if isinstance(value, (dict, list)) else 0

    with contextlib.suppress(json.JSONDecodeError, RecursionError):
        if len(text) < MAX_CONFIG_BYTES // 16 and depth(value := parse(text)) <= MAX_CONFIG_DEPTH:
            return value
    return parse(_strict_json(text))


def _read_json(path: Path) -> Any:
    """A config file's value, however an editor saved it."""
    with _explained(f"read the config {path}", "Check the file's name and permissions."), path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise LeanError(f"{path} is over 16 MiB.", "Check that this is the file you meant, or split it.")
    try:
        return _parse_json(_decode(data, path))
    except json.JSONDecodeError as error:
        raise LeanError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}.",
            _syntax_remedy(error),
        ) from None


def _has_type(value: Any, kind: type, wanted: str, where: str, faults: Faults) -> bool:
    if not isinstance(value, kind):
        names = {str: "text", bool: "true or false", float: "a number", list: "a list", type(None): "null"}
        faults.append(f"{where or 'the file'}: expected {wanted}, found {names.get(type(value), 'an object')}.")
    return isinstance(value, kind)


def _flag(value: Any, where: str, faults: Faults) -> Any:
    _has_type(value, bool, "true or false", where, faults)
    return value


def _text(value: Any, where: str, faults: Faults) -> str:
    if not _has_type(value, str, "text", where, faults):
        return ""
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        faults.append(f"{where}: holds half of a \\u surrogate pair, which no model can be sent.")
    return str(value)


def _names(value: Any, where: str, faults: Faults) -> list[str]:
    if not _has_type(value, list, 'a list of names, like ["a", "b"]', where, faults):
        return []
    return [_text(name, f"{where}[{index}]", faults) for index, name in enumerate(value)]


def _choice(*choices: str) -> Rule:
    def rule(value: Any, where: str, faults: Faults) -> Any:
        if _has_type(value, str, "text", where, faults) and value not in choices:
            faults.append(f"{where}: must be {' or '.join(map(json.dumps, choices))}.{_nearest(value, choices)}")
        return value

    return rule


def _object(rules: dict[str, Rule], *, others: Optional[Rule] = None, constants: bool = False) -> Rule:
    """An object with the keys in `rules`, or with any key if `others` is given. Null passes through."""

    def rule(value: Any, where: str, faults: Faults) -> Config:
        clean: Config = {}
        if not _has_type(value, dict, "an object", where, faults):
            return clean
        for key, item in value.items():
            if key.startswith("_") and not (constants and key.isupper()):
                continue
            place = f"{where}.{key}" if where else key
            _text(key, place, faults)
            if key in value.repeated:
                faults.append(f"{place}: is given twice.")
            if item_rule := rules.get(key, others):
                clean[key] = None if item is None else item_rule(item, place, faults)
            else:
                hint = _nearest(key, rules) if len(faults) < MAX_FAULTS_SHOWN else ""
                faults.append(f"{place}: unknown key.{hint or ' Valid here: ' + ', '.join(rules) + '.'}")
        return clean

    return rule


def _check_placeholders(text: str, known: Sequence[str], where: str, faults: Faults) -> None:
    for name in dict.fromkeys(re.findall(r"\{(\w+)\}", text, re.ASCII)):
        if name not in known:
            valid = ", ".join(f"{{{each}}}" for each in known) or "none"
            faults.append(f"{where}: unknown placeholder {{{name}}}.{_nearest(name, known)} Valid here: {valid}.")


def _check_copy(piece: Config, where: str, faults: Faults) -> None:
    try:
        with catch_warnings():
            simplefilter("error")  # or Hermes would print the warning
            groups = re.compile(piece["copy"]).groups
    except (re.error, Warning, ValueError, OverflowError, RecursionError) as error:
        faults.append(f"{where}.copy: is not a regular expression ({error}).")
    else:
        _check_placeholders(piece.get("as", ""), [str(n) for n in range(groups + 1)], f"{where}.as", faults)


def _entry(*, placeholders: Sequence[str] = (), may_be_empty: bool = True) -> Rule:
    """Wording: plain text, or {"optional": bool, "text": pieces}. The clean form of the object is a tuple,
    (optional, pieces), so that merging replaces it whole."""

    def words(value: Any, where: str, faults: Faults) -> str:
        text = _text(value, where, faults)
        if placeholders:
            _check_placeholders(text, placeholders, where, faults)
        return text

    def pieces(value: Any, where: str, faults: Faults) -> list[Any]:
        if not isinstance(value, list):
            return [words(value, where, faults)]
        return [piece(item, f"{where}[{index}]", faults) for index, item in enumerate(value)]

    def piece(value: Any, where: str, faults: Faults) -> Any:
        if not isinstance(value, dict):
            return words(value, where, faults)
        clean = {key: item for key, item in sorted(piece_keys(value, where, faults).items()) if item is not None}
        if ("say" in clean) == ("copy" in clean):
            faults.append(f'{where}: needs either "say" or "copy".')
        elif "copy" in clean:
            _check_copy(clean, where, faults)
        elif "as" in clean or "each" in clean:
            faults.append(f'{where}: "as" and "each" go with "copy".')
        return clean

    def rule(value: Any, where: str, faults: Faults) -> Any:
        known_faults = len(faults)
        if isinstance(value, dict):
            clean = entry_keys(value, where, faults)
            if not clean.get("text"):
                faults.append(f'{where}: needs "text".')
            said = clean.get("text") or []
            entry: Any = (bool(clean.get("optional")), said)
        else:
            entry = words(value, where, faults)
            said = [entry]
        blank = all(isinstance(each, str) and not each.strip() for each in said)
        if blank and not may_be_empty and len(faults) == known_faults:
            faults.append(f"{where}: a tool's description cannot be empty. Use null to keep Hermes's.")
        return entry

    conditions = {"if_text": _text, "unless_text": _text, "if_tool": _text}
    piece_keys = _object({"say": pieces, "copy": _text, "as": _text, "each": _flag, **conditions})
    entry_keys = _object({"optional": _flag, "text": pieces})
    return rule


REWRITE_RULES: dict[str, Rule] = {
    "profile_line": _entry(placeholders=("root",)),
    "skills_preamble": _entry(),
    "memory_block_compact": _flag,
    "host_line_template": _entry(placeholders=("host", "home", "cwd")),
    "host_note": _entry(),
}
CONFIG_KEYS: dict[str, tuple[Rule, Any]] = {  # key: (rule, default)
    "tool_descriptions": (_object({}, others=_entry(may_be_empty=False)), {}),
    "parameter_descriptions": (_object({}, others=_object({}, others=_entry())), {}),
    "prompt_strings": (_object({}, others=_entry(), constants=True), {}),
    "skill_description_exception_skills": (_names, []),
    "skill_index_descriptions": (_choice("exceptions", "all"), "exceptions"),
    "skill_index_gate": (_choice("focus", "focus_and_coding"), "focus"),
    "skill_index_categories": (_names, None),
    "compact_rewrites": (_object(REWRITE_RULES), {}),
    "compact_tool_search_schemas": (_flag, False),
    "memory_read_only": (_flag, False),
    "reviewed": (_object({}, others=_names), {}),
}


def _read_layers(paths: Iterable[Path]) -> list[tuple[Path, Config]]:
    """Read and validate config files. One error reports the faults of them all."""
    validate = _object({key: rule for key, (rule, _) in CONFIG_KEYS.items()})
    layers, problems, remedies = [], [], []
    for path in paths:
        faults: Faults = []
        try:
            layers.append((path, validate(_read_json(path), "", faults)))
        except LeanError as error:
            problems.append(error.problem)
            remedies.append(error.remedy)
        problems += [f"{path}: {fault}" for fault in faults]
        if faults:
            remedies.append("Mend those keys (docs/config.md lists them all), then run again.")
    if problems:
        if len(problems) > MAX_FAULTS_SHOWN:
            problems[MAX_FAULTS_SHOWN:] = [f"and {len(problems) - MAX_FAULTS_SHOWN} more."]
        raise LeanError(
            "The config cannot be used:" + _bullets(problems),
            " ".join(dict.fromkeys(remedies)),
        )
    return layers


def _merge(base: Config, layer: Config) -> Config:
    merged = dict(base)
    for key, value in layer.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _merge(merged.get(key, {}), value)
        elif isinstance(value, list):
            merged[key] = list(dict.fromkeys([*merged.get(key, []), *value]))
        else:
            merged[key] = value
    return merged


def load_config(paths: Iterable[Path]) -> Config:
    """The layers merged in order, with every key present."""
    merged: Config = {}
    for _, layer in _read_layers(paths):
        merged = _merge(merged, layer)
    return {key: merged.get(key, default) for key, (_, default) in CONFIG_KEYS.items()}


def _layer_paths(data: Path, bases: Sequence[Path], extras: Sequence[Path]) -> list[Path]:
    own = data / "overrides" / "compact-overrides.json"
    shipped = (PACKAGE_DATA if PACKAGE_DATA.is_dir() else SCRIPT_FOLDER) / SHIPPED_NAME
    drop_ins = [
        path
        for path in sorted((data / "overrides.d").glob("*"), key=lambda path: path.name)
        if re.fullmatch(r"(?i)(?!\.).*(?<!\.example)\.json", path.name)
    ]
    return [*(bases or [own if os.path.lexists(own) else shipped]), *drop_ins, *extras]


def _with_key(text: str, key: str, value: Any) -> str:
    """A valid config's text with one top-level key set. The other keys and the comments stay as typed."""
    plain, decoder, gap = _strict_json(text), json.JSONDecoder(), re.compile(r"[^\s,:]")
    new, opened = json.dumps(value, ensure_ascii=False), plain.index("{") + 1
    end = opened
    while (start := gap.search(plain, end)) and start.group() != "}":
        name, end = decoder.raw_decode(plain, start.start())
        begin = next(gap.finditer(plain, end)).start()
        end = decoder.raw_decode(plain, begin)[1]
        if name == key:
            return text[:begin] + new + text[end:]
    newline = "\r\n" if "\r\n" in text else "\n"
    return f'{text[:opened]}{newline}  "{key}": {new}{"," if end > opened else newline}{text[opened:]}'


# ======================================================================================================
# 3. Finding Hermes
# ======================================================================================================

SITE_FOLDERS = ("lib/python*/site-packages", "lib/python*/dist-packages", "Lib/site-packages", "site-packages")
HERMES_PACKAGES = ("acp_adapter", "agent", "cron", "gateway", "hermes_cli", "plugins", "pm", "providers", "tools")


@dataclass(frozen=True)
class Hermes:
    """An install. `profile` is the folder whose settings and skills count: `home`, or a named profile."""

    root: Path
    home: Path
    profile: Path


def _platform_home() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local") / "hermes"
    return Path.home() / ".hermes"


def _ambient_profile() -> Path:
    return Path(os.environ.get("HERMES_HOME", "").strip() or _platform_home()).expanduser().resolve()


def _home_of(profile: Path) -> Path:
    return profile.parent.parent if profile.parent.name == "profiles" else profile


def _text_of(path: Path) -> str:
    """A small file of Hermes's that may well not be there."""
    try:
        with path.open("rb") as file:
            return file.read(1024 * 1024).decode("utf-8-sig", "replace")
    except (OSError, ValueError):
        return ""


def _json_field(path: Path, *keys: str) -> str:
    """The text at `keys` in a JSON file of Hermes's, or ""."""
    try:
        value = json.loads(_text_of(path))
        for key in keys:
            value = value[key]
    except (ValueError, LookupError, TypeError):
        return ""
    return value if isinstance(value, str) else ""


def _is_checkout(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in ("model_tools.py", "run_agent.py", "hermes_cli"))


def _checkout_in(folder: Path) -> Optional[Path]:
    """`folder` if it is Hermes's code, or the code that an environment at `folder` has installed."""
    if _is_checkout(folder):
        return folder
    for site in (found for pattern in SITE_FOLDERS for found in folder.glob(pattern)):
        if _is_checkout(site):
            return site
        for record in site.glob("hermes_agent*.dist-info/direct_url.json"):  # an editable install
            from urllib.request import url2pathname

            source = Path(url2pathname(_json_field(record, "url").removeprefix("file://")))
            if source.is_absolute() and _is_checkout(source):
                return source
    return None


def _launcher_trail() -> list[Path]:
    """`hermes` on PATH, then the paths that it names: its interpreter, its checkout, another launcher."""
    import shutil

    found = shutil.which("hermes")
    if not found:
        return []
    named = re.findall(r"""(?:\b[A-Za-z]:[\\/]|/)[^"'\0-\x1f\ufffd]+""", _text_of(Path(found)))
    paths = [Path(name.strip()) for name in named if len(name) < 255 and re.search("(?i)hermes|python", name)]
    return [Path(found).resolve(), *paths]


def _checkout_on_path() -> Optional[Path]:
    folders = (folder for path in _launcher_trail() for folder in (path, *path.parents)[:4])
    return next(filter(None, map(_checkout_in, folders)), None)


def _install_at(root: Path, profile: Optional[Path] = None) -> Hermes:
    """The install whose code is `root`. The profile is `profile`, else the one that Hermes would pick."""
    beside = root.parent.resolve()
    is_home = any(os.path.exists(beside / name) for name in ("config.yaml", "skills", "installs"))
    ambient = _ambient_profile()
    home = _home_of(profile or (beside if root.name == "hermes-agent" and is_home else ambient))
    sticky = home / "profiles" / (_text_of(home / "active_profile").strip() or "default")
    named = (each for each in (profile, ambient, sticky) if each and each.parent == home / "profiles")
    return Hermes(root.resolve(), home, next(filter(os.path.isdir, named), home))


def find_hermes(given: Optional[Path] = None) -> Hermes:
    """Locate Hermes without running any of it. A path that is given is the only one tried."""
    folders = [given.expanduser().resolve()] if given else [_ambient_profile(), _platform_home().resolve()]
    with _explained("look for Hermes", "Check that you may read that folder."):
        for folder in folders:
            if _is_checkout(_home_of(folder) / "hermes-agent"):
                return _install_at(_home_of(folder) / "hermes-agent", folder)
        if root := _checkout_in(folders[0]) if given else _checkout_on_path():
            return _install_at(root)
    places = " or ".join(dict.fromkeys(map(str, folders))) + ("" if given else ", or through `hermes` on PATH")
    raise LeanError(
        f"Hermes was not found at {places}.",
        "Name the folder that holds model_tools.py, or the Hermes home above it, with --hermes-root.",
        "not_found",
    )


def _find_python(hermes: Hermes, given: Optional[Path]) -> Path:
    """Hermes's interpreter. Never resolved: a link to Python is what makes a virtual environment."""
    import shutil

    remedy = "Name the Python that runs Hermes with --python, or repair Hermes with `hermes update`."
    if given:
        python = Path(shutil.which(given.expanduser()) or given.expanduser()).absolute()
        if not os.path.isfile(python):
            raise LeanError(f"There is no interpreter at {given}.", remedy)
        return python
    install = hashlib.sha256(os.fsencode(hermes.root)).hexdigest()[:16]
    homes = (hermes.home, hermes.root.parent, _platform_home())
    facts = (home / "installs" / install / "facts.json" for home in homes)
    recorded = next(filter(None, (_json_field(path, "packages", "venv", "environment") for path in facts)), "")
    if recorded:  # a venv in the checkout may be stale, so it is no fallback
        environments = [Path(recorded)]
    elif hermes.root.name.endswith("-packages"):
        environments = list(hermes.root.parents)[:3]
    else:
        environments = [hermes.root / "venv", hermes.root / ".venv"]
    names = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python", "bin/python3")
    candidates = [environment / name for environment in environments for name in names]
    if not recorded and (on_path := _checkout_on_path()) and on_path.resolve() == hermes.root:
        trail = _launcher_trail()
        candidates += [path for path in trail if path.name.startswith("python")]
        candidates += [trail[0].parent.parent / name for name in names]
    for candidate in filter(os.path.isfile, candidates):
        return candidate
    raise LeanError(f"Hermes's interpreter was not found in {' or '.join(map(str, environments))}.", remedy)


def _find_launcher(hermes: Hermes, python: Optional[Path]) -> str:
    """The `hermes` command of this install: the one on PATH, unless that leads to another install."""
    import shutil

    found = shutil.which("hermes")
    if not found or (_checkout_on_path() or hermes.root).resolve() != hermes.root:
        found = shutil.which("hermes", path=_find_python(hermes, python).parent)
    if not found:
        raise LeanError("The `hermes` command was not found.", "Run `hermes update` yourself, then apply.")
    return found


def _sealed_by(root: Path) -> str:
    """Who owns an install that must not be edited, or ""."""
    for pattern, owner in (("^/nix/store/", "Nix"), ("/WindowsApps/", "the Store"), (r"\.app/Contents/", "macOS app")):
        if re.search(pattern, root.as_posix() + "/"):
            return owner
    if _json_field(root.parent / "manifest.json", "repo") == root.name:
        return "an app bundle"
    method = _text_of(root / ".install_method").strip().lower()
    if method in ("docker", "nix", "nixos"):
        return method
    return "" if (root / ".git").exists() else _json_field(root / "install-stamp.json", "distribution")


def _source_files(root: Path, leave_out: Iterable[str]) -> list[tuple[str, os.stat_result]]:
    """Hermes's Python files, each with its status."""
    skipped = {str(root / name) for name in leave_out}
    found: list[tuple[str, os.stat_result]] = []

    def is_hermes(folder: os.DirEntry[str]) -> bool:
        is_package = folder.name != "tests" and os.path.exists(os.path.join(folder.path, "__init__.py"))
        return folder.name in HERMES_PACKAGES or (is_package and not root.name.endswith("-packages"))

    def walk(folder: str, top: bool) -> None:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".py") and entry.is_file() and entry.path not in skipped:
                    found.append((entry.path, entry.stat()))
                elif entry.is_dir(follow_symlinks=False) and (
                    is_hermes(entry) if top else entry.name not in ("__pycache__", "node_modules")
                ):
                    walk(entry.path, top=False)

    with _explained("read Hermes's sources", "Check that you may read them, and that no update is running."):
        walk(str(root), top=True)
    return sorted(found)


def _stat_print(sources: list[tuple[str, os.stat_result]]) -> str:
    """Quick: where this is unchanged, so is the content."""
    return _digest(ascii([(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in sources]).encode())


def _content_print(sources: list[tuple[str, os.stat_result]]) -> str:
    with _explained("read Hermes's sources", "Check that you may read them, and that no update is running."):
        return _digest(*(_digest(os.fsencode(path), Path(path).read_bytes()).encode() for path, _ in sources))


def _skill_files(profile: Path) -> Iterator[Path]:
    """The files that Hermes builds its skill index from."""
    seen = set()
    for folder, folders, files in os.walk(profile / "skills", followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = [name for name in folders if real not in seen and name[0] != "." and name != "node_modules"]
        if real not in seen:
            yield from (Path(folder, name) for name in ("SKILL.md", "DESCRIPTION.md") if name in files)
        seen.add(real)


def _skill_names(profile: Path) -> set[str]:
    names = set()
    for path in _skill_files(profile):
        if path.name == "SKILL.md":
            header = re.match(r"(?s)---(.*?)\n---", _text_of(path))
            named = header and re.search(r"""(?m)^name:[ \t]*["']?([^"'\r\n]+)""", header.group(1))
            names.add(named.group(1).strip() if named else path.parent.name)
    return names


# ======================================================================================================
# 4. Inside Hermes
#
# The blocks carry the source of these definitions (see BLOCKS). They may use each other and the names in
# BLOCK_IMPORTS, and nothing else of this file. Keep them ASCII, and their annotations valid at run time.
# ======================================================================================================


class _Patcher:
    """Makes a block's changes, and keeps a journal from which the probe can undo them."""

    def __init__(self, namespace: dict[str, Any], config: dict[str, Any], steps: Iterable[Any]) -> None:
        self.namespace, self.config = namespace, config
        self.journal: list[tuple[Any, str, Any, Any]] = []
        self.texts: dict[str, tuple[Any, str]] = {}  # wording in use: (its entry, Hermes's text)
        self.errors: list[str] = []
        for step in steps:
            try:
                step(self)
            except Exception as error:  # whatever Hermes has become, it must still start
                self.errors.append(f"{step.__name__}: {error!r}")

    @staticmethod
    def store(holder: Any, key: str, value: Any) -> None:
        if isinstance(holder, dict):
            holder[key] = value
        elif isinstance(holder, type):
            setattr(holder, key, value)
        else:
            object.__setattr__(holder, key, value)  # frozen dataclasses too

    def put(self, holder: Any, key: str, value: Any) -> None:
        """Replace an item or attribute, if it is there."""
        old = holder.get(key) if isinstance(holder, dict) else inspect.getattr_static(holder, key, None)
        if old is not None:
            self.journal.append((holder, key, old, value))
            self.store(holder, key, value)

    def wrap(self, holder: Any, name: str, rewrite: Callable[[Any, dict[str, Any], Any], Any]) -> None:
        """Pass a function's result through rewrite(result, arguments by name, the function)."""
        original = holder.get(name) if isinstance(holder, dict) else inspect.getattr_static(holder, name, None)
        if original is None or isinstance(original, (staticmethod, classmethod, type)) or not callable(original):
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            try:
                named = dict(zip(inspect.signature(original).parameters, args), **kwargs)
                return rewrite(result, named, original)
            except Exception:  # a shape that we do not know passes through
                return result

        self.put(holder, name, wrapper)

    def say(self, entry: Any, own: str) -> str:
        """Wording for a session that has every tool. _fit_prompt_to_tools trims it for the others."""
        text = _render(entry, own, None)
        self.texts[text] = (entry, own)
        return text


def _fill(text: str, values: dict[str, Any]) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found.group(1), found.group()) or "", text)


def _compose(pieces: list[Any], own: str, tools: Optional[set[str]]) -> str:
    """Join the pieces that apply. Raises LookupError where they do not fit Hermes's text."""
    said = []
    for piece in pieces:
        if isinstance(piece, str):
            said.append(piece)
        elif piece.get("if_text", "") not in own or ("unless_text" in piece and piece["unless_text"] in own):
            continue
        elif tools is not None and "if_tool" in piece and piece["if_tool"] not in tools:
            said.append("")
        elif "say" in piece:
            said.append(_compose(["", *piece["say"]], own, tools))
        else:
            matches = list(re.finditer(piece["copy"], own))
            if not matches:
                raise LookupError(f"the copy pattern {piece['copy']!r} no longer matches")
            for found in matches if piece.get("each") else matches[:1]:
                groups = {str(number): found.group(number) for number in range(found.re.groups + 1)}
                said.append(_fill(piece.get("as", "{0}"), groups))
    if not said:
        raise LookupError("none of its pieces applies")
    text = ""
    for part in filter(None, said):
        joined = not text or text[-1].isspace() or re.match(r"\s|[.,;:)](?!\w)", part)
        text += part if joined else " " + part
    return text


def _render(entry: Any, own: str, tools: Optional[set[str]]) -> str:
    """What an entry says in place of Hermes's text `own`, in a session with these tools (None: all)."""
    try:
        return entry if isinstance(entry, str) else _compose(entry[1], own, tools)
    except (LookupError, re.error):
        return own


def _split_catalog(function: dict[str, Any]) -> tuple[str, str]:
    """A tool's description, and the catalog of deferred tools that follows it in tool_search."""
    text = function.get("description") or ""
    head, gap, catalog = text.partition("\n\n")
    return (head, gap + catalog) if function.get("name") == "tool_search" else (text, "")


def _tool_names(definitions: Iterable[dict[str, Any]]) -> set[str]:
    """The tools that a model can reach: those in the list, and those in the catalog."""
    names = set()
    for definition in definitions:
        function = definition.get("function", {})
        names.add(function.get("name", ""))
        for row, names_only in re.findall(r"(?m)^- (\w+)|^(\w+(?:, \w+)*)$", _split_catalog(function)[1]):
            names.update([row] if row else names_only.split(", "))
    return names


def _parameters(schema: Any, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Every parameter with its dotted path. The branches of an anyOf may repeat a path."""
    if isinstance(schema, list):
        for branch in schema:
            yield from _parameters(branch, prefix)
    elif isinstance(schema, dict):
        for name, parameter in (schema.get("properties") or {}).items():
            if isinstance(parameter, dict):
                yield prefix + name, parameter
                yield from _parameters(parameter, f"{prefix}{name}.")
        for key in ("items", "anyOf", "oneOf", "allOf"):
            if key in schema:
                yield from _parameters(schema[key], prefix)


def _reword_tool(function: dict[str, Any], config: dict[str, Any], tools: Optional[set[str]]) -> dict[str, Any]:
    entry = config["tool_descriptions"].get(function.get("name"))
    entries = config["parameter_descriptions"].get(function.get("name"), {})
    if entry is None and not entries:
        return function
    function = dict(json.loads(json.dumps(function)))  # Hermes shares these dicts, even between parameters
    if entry is not None:
        own, catalog = _split_catalog(function)
        text = _render(entry, own, tools)
        function["description"] = (text if text.strip() else own) + catalog
    for path, parameter in _parameters(function.get("parameters")):
        if path in entries:
            parameter["description"] = _render(entries[path], parameter.get("description", ""), tools)
            if not parameter["description"]:
                del parameter["description"]
    return function


def _without_memory(definitions: list[Any]) -> list[Any]:
    kept = []
    for definition in definitions:
        function = definition.get("function", {})
        head, catalog = _split_catalog(function)
        if listed := re.search(r"\n- memory\b.*", catalog):  # where the user has it deferred
            kept.append({**definition, "function": {**function, "description": head + catalog.replace(listed[0], "")}})
        elif function.get("name") != "memory":
            kept.append(definition)
    return kept


def _patch_tools(lean: _Patcher) -> None:
    def rewrite(definitions: Any, named: dict[str, Any], _: Any) -> Any:
        if not isinstance(definitions, list):
            return definitions
        if lean.config["memory_read_only"]:
            definitions = _without_memory(definitions)
        if named.get("skip_tool_search_assembly") and not lean.config["compact_tool_search_schemas"]:
            return definitions
        tools = _tool_names(definitions)
        return [
            {**each, "function": _reword_tool(each["function"], lean.config, tools)} if "function" in each else each
            for each in definitions
        ]

    lean.wrap(lean.namespace, "get_tool_definitions", rewrite)


def _text_constants(namespace: dict[str, Any]) -> dict[str, str]:
    """A module's prose constants. Identifiers, commands, patterns and what Hermes searches for stay out."""
    code = ("_CMD", "_COMMAND", "_RE", "_PATTERN", "_HEADING", "_HEADER", "_END", "_SENTENCE")
    found = {name: value for name, value in namespace.items() if name.isupper()}
    if isinstance(found.get("PLATFORM_HINTS"), dict):
        found.update({f"PLATFORM_HINTS__{name}": hint for name, hint in found["PLATFORM_HINTS"].items()})
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, str) and " " in value and not name.endswith(code)
    }


def _reword_constants(own: dict[str, str], entries: dict[str, Any], say: Callable[[Any, str], str]) -> dict[str, str]:
    """All the constants, reworded. Hermes builds long ones from short ones, so a change carries over."""
    texts = dict(own)
    for name in sorted(entries.keys() & own.keys(), key=lambda name: (len(own[name]), name)):
        old, texts[name] = texts[name], say(entries[name], texts[name])
        for other in texts:
            if own[name] in own[other] and own[name] != own[other] and old:
                texts[other] = texts[other].replace(old, texts[name])
    return texts


def _patch_constants(lean: _Patcher) -> None:
    own = _text_constants(lean.namespace)
    for name, text in _reword_constants(own, lean.config["prompt_strings"], lean.say).items():
        if text != own[name]:
            platform = name.partition("PLATFORM_HINTS__")[2]
            lean.put(lean.namespace["PLATFORM_HINTS"] if platform else lean.namespace, platform or name, text)
            if getattr(lean.namespace.get("CODING_PROFILE"), "guidance", None) == own[name]:
                lean.put(lean.namespace["CODING_PROFILE"], "guidance", text)  # captured at import


def _is_default_soul(text: str) -> bool:
    seeds = importlib.import_module("hermes_cli.default_soul")
    is_old_seed = getattr(seeds, "is_legacy_template_soul", lambda _: False)
    return bool(text.split() == seeds.DEFAULT_SOUL_MD.split() or is_old_seed(text))


def _patch_built_guidance(lean: _Patcher) -> None:
    """Some constants are only samples of what a function builds, and SOUL.md outranks the identity."""
    replaced = {key: old for _, key, old, _ in lean.journal if key in lean.config["prompt_strings"]}

    def built(*names: str) -> Callable[[Any, dict[str, Any], Any], Any]:
        def rewrite(text: Any, *_: Any) -> Any:
            for name in names:  # the opening words tell which constant this is a variant of
                if name in replaced and text.split()[:3] == replaced[name].split()[:3]:
                    return lean.say(lean.config["prompt_strings"][name], text)
            return text

        return rewrite

    def soul(text: Any, *_: Any) -> Any:
        return lean.namespace["DEFAULT_AGENT_IDENTITY"] if _is_default_soul(text) else text

    lean.wrap(lean.namespace, "build_memory_guidance", built("MEMORY_GUIDANCE", "USER_PROFILE_GUIDANCE"))
    lean.wrap(lean.namespace, "computer_use_guidance", built("COMPUTER_USE_GUIDANCE"))
    if "DEFAULT_AGENT_IDENTITY" in replaced:
        lean.wrap(lean.namespace, "load_soul_md", soul)


def _split_skills(text: str) -> tuple[str, str, str, str, str]:
    """(what comes before, the preamble, the index in its tags, the closing rule, what follows)."""
    found = re.search(r"(?s)(<available_skills>\n.*?</available_skills>)(\n\nOnly proceed[^\n]*)?", text)
    if not found:
        return text, "", "", "", ""
    heading = text.rfind("## Skills", 0, found.start())
    start = found.start() if heading < 0 else heading
    return text[:start], text[start : found.start()], found.group(1), found.group(2) or "", text[found.end() :]


def _rest_of_row() -> str:
    """A pattern for an index row's text, up to the next row. A function, because blocks carry no constants."""
    return r".*(?:\n(?!  [^\s-]|    \S|</available_skills>).*)*"


def _skill_rows(index: str) -> dict[str, str]:
    """Each skill that has a row of its own, with its description. That can run over several lines."""
    return dict(re.findall(rf"(?m)^    - (.+?)(?:: ({_rest_of_row()}))?$", index))


def _reword_index(index: str, described: dict[str, str], config: dict[str, Any]) -> str:
    names_only = config["skill_index_descriptions"] == "exceptions"
    kept = {name: described[name] for name in config["skill_description_exception_skills"] if described.get(name)}
    if described.get("hermes-agent"):  # Hermes picks its help text by finding "- hermes-agent:"
        kept.setdefault("hermes-agent", "Hermes itself")

    def reword(found: re.Match[str]) -> str:
        row = found.group()
        if demoted := re.fullmatch(r"  \S.* \[names only\]: (.*)", row):
            names = demoted.group(1).split(", ")
            return row + "".join(f"\n    - {name}: {kept[name]}" for name in names if name in kept)
        if not names_only:
            return row
        for name in _skill_rows(row):
            return f"    - {name}: {kept[name]}" if name in kept else f"    - {name}"
        category = re.match(r"  [^\s-][^\n]*?:(?= |$)", row)
        return category.group() if category else row

    reworded = re.sub(rf"(?m)^  {_rest_of_row()}", reword, index)
    return reworded if described else index


def _patch_skill_index(lean: _Patcher) -> None:
    def rewrite(text: Any, named: dict[str, Any], build: Any) -> Any:
        before, preamble, index, closing, after = _split_skills(text)
        full = build(**{**named, "compact_categories": None}) if named.get("compact_categories") else text
        index = _reword_index(index, _skill_rows(_split_skills(full)[2]), lean.config)
        entry = lean.config["compact_rewrites"].get("skills_preamble")
        one_shot = getattr(sys.modules.get("agent.oneshot_footprint"), "is_single_query_session", bool)
        if entry is not None and preamble and not one_shot():
            said = lean.say(entry, preamble + closing)
            if said != preamble + closing:
                preamble, closing = said + "\n", ""
        return before + preamble + index + closing + after

    lean.wrap(lean.namespace, "build_skills_system_prompt", rewrite)


def _find_line(name: str, text: str) -> Optional[re.Match[str]]:
    """The text that a rewrite replaces. The named groups are the rewrite's placeholders."""
    pattern = {
        "profile_line": r"Active Hermes profile: default\. .*?under (?P<root>.+?)/profiles/<name>/.*",
        "host_line_template": r"Host: (?P<host>.*)\nUser home directory: (?P<home>.*)\n"
        r"Current working directory: (?P<cwd>.*)",
        "host_note": r"Note: on Windows, .*",
    }[name]
    return [None, *re.finditer(f"(?m)^{pattern}$", text)][-1]


def _reword_line(name: str, config: dict[str, Any], text: str, tools: Optional[set[str]]) -> str:
    entry, found = config["compact_rewrites"].get(name), _find_line(name, text)
    if entry is None or not found:
        return text
    return text[: found.start()] + _fill(_render(entry, found.group(), tools), found.groupdict()) + text[found.end() :]


def _patch_host_lines(lean: _Patcher) -> None:
    def rewrite(text: Any, *_: Any) -> Any:
        return _reword_line("host_line_template", lean.config, _reword_line("host_note", lean.config, text, None), None)

    lean.wrap(lean.namespace, "build_environment_hints", rewrite)


def _patch_gate(lean: _Patcher) -> None:
    def rewrite(demoted: Any, named: dict[str, Any], _: Any) -> Any:
        mode, categories = named["self"], lean.config["skill_index_categories"]
        if mode.config_mode != "focus" or not (mode.is_coding or lean.config["skill_index_gate"] == "focus"):
            return demoted
        if categories is None:
            categories = demoted or lean.namespace["CODING_PROFILE"].compact_skill_categories
        return frozenset(categories) if isinstance(demoted, (set, frozenset)) else demoted

    lean.wrap(lean.namespace["RuntimeMode"], "compact_skill_categories", rewrite)


def _session_tools(agent: Any) -> set[str]:
    return set(agent.valid_tool_names) | _tool_names(agent.tools or [])


def _fit_prompt_to_tools(lean: _Patcher) -> None:
    """Drop the `if_tool` pieces of prompt wording whose tool this session lacks."""

    def rewrite(parts: Any, named: dict[str, Any], _: Any) -> Any:
        tools, parts = _session_tools(named["agent"]), {**parts}
        for module in ("agent.prompt_builder", "agent.coding_context"):
            block = getattr(sys.modules.get(module), "_hermes_lean", None)
            for said, (entry, own) in sorted(getattr(block, "texts", {}).items(), key=lambda item: -len(item[0])):
                text, fitted = said.strip(), _render(entry, own, tools).strip()
                for tier, content in parts.items():
                    if text and text != fitted and (found := re.search(rf"(?<!\S){re.escape(text)}(?!\S)", content)):
                        parts[tier] = content[: found.start()] + fitted + content[found.end() :]
                        break
        return parts

    lean.wrap(lean.namespace, "build_system_prompt_parts", rewrite)


def _patch_profile_line(lean: _Patcher) -> None:
    def rewrite(parts: Any, named: dict[str, Any], _: Any) -> Any:
        for tier in ("stable", "volatile", "context"):  # releases differ; project files come last
            if _find_line("profile_line", parts[tier]):
                tools = _session_tools(named["agent"])
                return {**parts, tier: _reword_line("profile_line", lean.config, parts[tier], tools)}
        return parts

    lean.wrap(lean.namespace, "build_system_prompt_parts", rewrite)


def _without_rules(block: str) -> str:
    return re.sub(r"\A\u2550+\n(.*)\n\u2550+\n", r"\1\n", block)


def _patch_memory_frame(lean: _Patcher) -> None:
    """Done in the store, because compression and /context look for the store's block in the prompt."""
    if lean.config["compact_rewrites"].get("memory_block_compact"):
        store = importlib.import_module("tools.memory_tool").MemoryStore
        lean.wrap(store, "format_for_system_prompt", lambda block, *_: _without_rules(block))


def _refuse_memory_writes(lean: _Patcher) -> None:
    """Several blocks do this, because a process need not import them all."""
    if not lean.config["memory_read_only"]:
        return
    module = importlib.import_module("tools.memory_tool")
    refusal = {"success": False, "error": "Memory is read-only (hermes-lean). Only the user edits it."}

    def refuse_write(*_: Any, **__: Any) -> None:
        raise RuntimeError(refusal["error"])

    lean.put(vars(module), "memory_tool", lambda *_, **__: json.dumps(refusal))
    for name in ("add", "replace", "patch", "remove", "apply_batch", "_mutate"):
        lean.put(module.MemoryStore, name, staticmethod(lambda *_, **__: dict(refusal)))
    for name in ("_write_file", "save_to_disk"):
        lean.put(module.MemoryStore, name, staticmethod(refuse_write))


def _note_memory_source(lean: _Patcher) -> None:
    """An agent forgets whether it was built with skip_memory, so note that, and its profile's folder."""

    def note(result: Any, named: dict[str, Any], _: Any) -> Any:
        folder = importlib.import_module("tools.memory_tool").get_memory_dir()
        named["agent"]._hermes_lean_memories = None if named.get("skip_memory") else folder
        return result

    if lean.config["memory_read_only"]:
        lean.wrap(vars(importlib.import_module("agent.agent_init")), "init_agent", note)


def _whole_memory_block(path: Any, title: str) -> str:
    try:
        data = path.read_bytes()
    except OSError:
        return ""
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    text, rule = text.replace("\r\n", "\n").strip(), "\u2550" * 46
    return f"{rule}\n{title} [read-only]\n{rule}\n{text}" if text else ""


def _patch_read_only_prompt(lean: _Patcher) -> None:
    """Give each agent a store that holds both files whole, so that Hermes itself places them."""

    def freeze(agent: Any) -> None:
        module = importlib.import_module("tools.memory_tool")
        folder = getattr(agent, "_hermes_lean_memories", agent._memory_store and module.get_memory_dir())
        agent._memory_enabled = agent._user_profile_enabled = bool(folder)
        agent._hermes_lean_frozen = True
        if not folder:
            return
        if home := lean.namespace.get("_agent_home", lambda _: None)(agent):
            folder = home / "memories"
        blocks = {
            "memory": _whole_memory_block(folder / "MEMORY.md", "MEMORY (your personal notes)"),
            "user": _whole_memory_block(folder / "USER.md", "USER PROFILE (who the user is)"),
        }
        frame = _without_rules if lean.config["compact_rewrites"].get("memory_block_compact") else str
        agent._memory_store = module.MemoryStore()
        agent._memory_store.format_for_system_prompt = lambda target, *_, **__: frame(blocks[target]) or None
        agent._memory_store.load_from_disk = lambda *_, **__: None

    def rewrite(parts: Any, named: dict[str, Any], build: Any) -> Any:
        if not hasattr(named["agent"], "_hermes_lean_frozen"):
            freeze(named["agent"])
            parts = build(**named)
        rule = "Memory is read-only: do not edit memories/MEMORY.md or memories/USER.md with any tool."
        return {**parts, "stable": f"{parts['stable']}\n\n{rule}"}

    if lean.config["memory_read_only"]:
        lean.wrap(lean.namespace, "build_system_prompt_parts", rewrite)


# ======================================================================================================
# 5. Blocks
# ======================================================================================================

BEGIN_MARKER = "# ==== hermes-lean: managed block (auto-generated) ===="
END_MARKER = "# ==== end hermes-lean ===="
FORMAT_LINE = "# Block format 1. Do not edit: change the JSON and apply again, or remove it with --restore."
BLOCK_IMPORTS = (
    "import functools, importlib, inspect, json, re, sys",
    "from typing import Any, Callable, Iterable, Iterator, Optional",
)


@dataclass(frozen=True)
class Block:
    """What goes into one file: the config keys that it needs, and the steps that use them."""

    keys: tuple[str, ...]
    steps: tuple[Callable[[_Patcher], None], ...]


BLOCKS = {
    "model_tools.py": Block(
        ("tool_descriptions", "parameter_descriptions", "compact_tool_search_schemas", "memory_read_only"),
        (_patch_tools, _refuse_memory_writes, _note_memory_source),
    ),
    "agent/prompt_builder.py": Block(
        (
            "prompt_strings",
            "compact_rewrites",
            "skill_index_descriptions",
            "skill_description_exception_skills",
            "memory_read_only",
        ),
        (_patch_constants, _patch_built_guidance, _patch_skill_index, _patch_host_lines, _refuse_memory_writes),
    ),
    "agent/coding_context.py": Block(
        ("prompt_strings", "skill_index_gate", "skill_index_categories"), (_patch_constants, _patch_gate)
    ),
    "agent/system_prompt.py": Block(
        ("compact_rewrites", "memory_read_only"),
        (
            _patch_read_only_prompt,
            _refuse_memory_writes,
            _patch_memory_frame,
            _fit_prompt_to_tools,
            _patch_profile_line,
        ),
    ),
}


@functools.cache
def _definitions() -> dict[str, str]:
    """The source of this file's private functions and classes, in order.

    Cut from the module's source in one pass: inspect.getsource on each would take most of --check's time.
    """
    chunks = "".join(inspect.findsource(_bundle)[0]).split("\n\n\n")
    return {found.group(1): chunk for chunk in chunks if (found := re.match(r"(?:def|class) (_\w+)", chunk))}


def _bundle(*entry_points: Any) -> str:
    """The source of these definitions, and of all that they use."""
    definitions, wanted = _definitions(), [each.__name__ for each in entry_points]
    for name in wanted:
        used = re.findall(r"(?<![\w.\"])_\w+", re.sub(r'(?s)""".*?"""', "", definitions[name]))
        wanted += [each for each in dict.fromkeys(used) if each in definitions and each not in wanted]
    return "\n\n".join(source for name, source in definitions.items() if name in wanted)


def _literal(value: Any, depth: int = 0) -> str:
    """Python source for config data, an entry to a line. ASCII, so no text can pose as a marker or as code."""
    if not (isinstance(value, dict) and value):
        return ascii(value)
    indent = "    " * depth
    lines = (f"{indent}    {key!a}: {_literal(value[key], depth + 1)},\n" for key in sorted(value))
    return f"{{\n{''.join(lines)}{indent}}}"


def _render_block(block: Block, config: Config) -> bytes:
    data = _literal({key: config[key] for key in block.keys})
    steps = ", ".join(step.__name__ for step in block.steps)
    body = [*BLOCK_IMPORTS, "", f"config = {data}", "", _bundle(_Patcher, *block.steps), ""]
    body.append(f"return _Patcher(namespace, config, [{steps}])")
    indented = [f"    {line}" if line else "" for line in "\n".join(body).split("\n")]
    lines = [FORMAT_LINE, "def _hermes_lean(namespace):", *indented, "_hermes_lean = _hermes_lean(globals())"]
    return "\n".join([BEGIN_MARKER, *lines, END_MARKER]).encode("ascii")


def _find_blocks(source: bytes, name: str) -> list[tuple[int, int]]:
    """Where each block starts and ends, line end included. An earlier tool's blocks count too."""

    def refuse(problem: str, offset: int) -> NoReturn:
        line = source.count(b"\n", 0, offset) + 1
        raise LeanError(
            f"{name}, line {line}: {problem}.",
            f"Mend the file by hand, or run `git checkout HEAD -- {name}` in Hermes's folder to get Hermes's "
            "own copy back (that drops every edit to it). Then run again.",
        )

    if conflict := re.search(rb"\n(?:<{7}|>{7})[ \r\n]", b"\n" + source + b"\n"):
        refuse("a git conflict marker is left from an update", conflict.start())
    tool = rb"hermes-(?:lean|compact)"
    markers = rb"# ==== (?:%s: managed block \(auto-generated\)|(end) %s) ====[ \t]*(?:\r?\n|\Z)" % (tool, tool)
    spans, opened = [], None
    for found in re.finditer(markers, source):
        start = found.start()
        if start and source[start - 1 : start] != b"\n" and source[:start] != codecs.BOM_UTF8:
            continue
        if bool(found.group(1)) == (opened is None):
            refuse("an end marker has no block" if opened is None else "a block starts inside a block", start)
        if opened is not None:
            spans.append((opened, found.end()))
        opened = start if opened is None else None
    if opened is not None:
        refuse("a block has no end marker", opened)
    return spans


def _without_blocks(source: bytes, name: str) -> bytes:
    for start, end in reversed(_find_blocks(source, name)):
        before, block, after = source[:start], source[start:end], source[end:]
        newline = b"\r\n" if b"\r\n" in block else b"\n"
        if not after and b"# Block format " not in block:  # an earlier tool put blank lines above its block
            while before.endswith(newline * 2):
                before = before.removesuffix(newline)
        elif not block.endswith(b"\n"):  # so the file had no final newline either
            before = before.removesuffix(newline)
        source = before + after
    return source


def _with_block(source: bytes, name: str, config: Config) -> bytes:
    """The file with one block, at its very end, in the file's own line ends."""
    own = _without_blocks(source, name)
    newline = b"\r\n" if own.partition(b"\n")[0].endswith(b"\r") else b"\n"
    block = _render_block(BLOCKS[name], config).replace(b"\n", newline)
    return own + block + newline if own.endswith(b"\n") else own + newline + block


def _config_in_blocks(files: dict[str, bytes]) -> Config:
    """The config that our blocks in these files were made from, as far as it can be read back."""
    import ast

    config: Config = {}
    for name, source in files.items():
        for start, end in _find_blocks(source, name):
            if found := re.search(rb"(?ms)^    config = (\{.*?^    \})", source[start:end]):
                with contextlib.suppress(ValueError, SyntaxError):
                    config.update(ast.literal_eval(found.group(1).decode()))
    return config


# ======================================================================================================
# 6. Safe writes
# ======================================================================================================

BACKUPS_KEPT = 5
LOCK_WAIT_SECONDS = 60
PATIENCE = (0.05, 0.1, 0.2, 0.4, 0)  # seconds between tries: on Windows, scanners and dying processes hold files
STATE_VERSION = 1
STATE_FILE = "hermes-lean-state.json"
WINDOW_FILE = "hermes-lean-window.json"
GIT_EXCLUDE_LINES = b"# hermes-lean backups\n*.hermes-lean.*.bak\n*.hermes-lean.*.tmp\n"
WRITE_REMEDY = "Quit Hermes and any editor that has the file open, check free space and permissions, then run again."

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Change:
    """New bytes for a file. `old` is None for a file that does not exist yet."""

    path: Path
    old: Optional[bytes]
    new: bytes
    keep_backup: bool = False


def _bytes_of(path: Path) -> Optional[bytes]:
    with _explained(f"read {path}", "Check the file's permissions."):
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None


def _read_targets(root: Path, *, need_all: bool = True) -> dict[str, bytes]:
    """The files that take a block. Refuses those that are missing or reached through a link."""
    files = {}
    for name in BLOCKS:
        for path in ((root / name).parent, root / name):
            with contextlib.suppress(OSError):
                status = path.lstat()
                reparse = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_REPARSE_POINT
                if path != root and (stat.S_ISLNK(status.st_mode) or reparse):
                    raise LeanError(
                        f"{path} is a symlink or reparse point, so a write could land outside Hermes.",
                        "Replace the link with the real file or folder, or point --hermes-root at the real checkout.",
                    )
        if (source := _bytes_of(root / name)) is not None:
            files[name] = source
        elif need_all:
            raise LeanError(
                f"{root / name} is missing. hermes-lean needs Hermes 0.17 or later, with this file in place.",
                "Run `hermes update`. If Hermes is current, it has moved the file: update hermes-lean.",
            )
    return files


def _refuse_unwritable(root: Path, names: Sequence[str]) -> None:
    if names and (owner := _sealed_by(root)):
        raise LeanError(
            f"{root} is a sealed install ({owner}), which cannot be patched.",
            "Install Hermes with its own installer or with pip, and run hermes-lean on that.",
        )
    for path in (each for name in names for each in (root / name, (root / name).parent)):
        ignored = sys.platform == "win32" and path.is_dir()  # there the flag on a folder means nothing
        if not ignored and not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
            raise LeanError(f"{path} is read-only.", "Make it writable, or run as the user who installed Hermes.")


def _lock_handle(root: Path) -> int:
    """Take the checkout's lock, which the system releases if we die. Raises BlockingIOError if it is held."""
    if sys.platform == "win32":
        import msvcrt
        import tempfile

        name = f"hermes-lean-{_digest(os.fsencode(os.path.normcase(root)))[:16]}.lock"
        handle = os.open(Path(tempfile.gettempdir(), name), os.O_RDWR | os.O_CREAT)
        lock = functools.partial(msvcrt.locking, handle, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        handle = os.open(root, os.O_RDONLY)  # the folder itself, so no lock file is left in Hermes
        lock = functools.partial(fcntl.flock, handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    try:
        lock()
    except OSError as error:
        os.close(handle)
        raise BlockingIOError from None if isinstance(error, PermissionError) else error
    return handle


@contextlib.contextmanager
def _locked(root: Path, progress: Progress) -> Iterator[None]:
    handle = None
    with _explained(f"lock {root}", "Keep Hermes on a local disk, in a folder that you may read."):
        for attempt in range(LOCK_WAIT_SECONDS * 10 + 1):
            with contextlib.suppress(BlockingIOError):
                handle = _lock_handle(root)
                break
            if not attempt:
                progress("Waiting for another hermes-lean run to finish")
            time.sleep(0.1)
    if handle is None:
        raise LeanError(f"Another hermes-lean run is working on {root}.", "Let it finish, then run again.")
    try:
        yield
    finally:
        os.close(handle)


@contextlib.contextmanager
def _on_stop_signals(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C and its kin this way for a while. Only the main thread receives them."""
    previous = {}
    with contextlib.suppress(ValueError):
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if number := getattr(signal, name, None):
                previous[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def _write_new(path: Path, data: bytes, like: Optional[os.stat_result] = None) -> None:
    """The one place that writes a file. It must not exist; it gets the mode and owner of `like`."""
    with path.open("xb") as file:
        try:
            file.write(data)
            file.flush()
            if like:
                os.fsync(file.fileno())
                if sys.platform != "win32":
                    with contextlib.suppress(PermissionError):
                        os.fchown(file.fileno(), like.st_uid, like.st_gid)
                os.chmod(path, stat.S_IMODE(like.st_mode))
        except BaseException:
            with contextlib.suppress(OSError):
                file.close()
            _discard([path])
            raise


def _discard(paths: Iterable[Path]) -> None:
    """Tidy up. A file that will not go is no reason to fail."""
    with contextlib.suppress(OSError):
        for path in paths:
            with contextlib.suppress(OSError):
                path.unlink()


def _discard_folder(folder: Path) -> None:
    import shutil

    for patience in PATIENCE:
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(patience)


def _beside(path: Path, suffix: str) -> Path:
    """An unused name beside `path`, with a UTC time stamp to the microsecond."""
    now = time.time_ns() // 1000
    while True:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now // 10**6))}-{now % 10**6:06}"
        candidate = path.with_name(f"{path.name}.hermes-lean.{stamp}{suffix}")
        if not os.path.lexists(candidate):
            return candidate
        now += 1


def _left_beside(path: Path, suffix: str) -> list[Path]:
    """Our backups or temporary files for `path`, oldest first."""
    try:
        return sorted(path.parent.glob(f"{path.name}.hermes-lean.{'[0-9]' * 8}-*{suffix}"))
    except OSError:
        return []


def _move_onto(source: Path, target: Path) -> None:
    for patience in PATIENCE:
        try:
            os.replace(source, target)
            break
        except PermissionError:
            if sys.platform != "win32" or not patience:
                raise
            time.sleep(patience)
    if target.suffix == ".py":  # bytecode of the same size and second would pass for current
        _discard((target.parent / "__pycache__").glob(f"{target.stem}.*.pyc"))


def _roll_back(begun: Sequence[Change], backups: dict[Path, Path]) -> None:
    """Moves the backups into place, which needs no free space."""
    stuck = []
    for change in reversed(begun):
        try:
            if change.old is None:
                change.path.unlink(missing_ok=True)
            elif change.path.read_bytes() != change.old:
                _move_onto(backups[change.path], change.path)
        except OSError as error:
            backup = backups.pop(change.path, None)
            stuck.append(f"{change.path}: {error.strerror}" + (f" (its old bytes are in {backup})" if backup else ""))
    _discard(backups.values())
    if stuck:
        raise LeanError(
            "A write failed, and these files could not be put back. Hermes still starts." + _bullets(stuck),
            "Quit Hermes, then apply again or run --restore.",
            "partial",
        )


def _commit(changes: Sequence[Change]) -> tuple[str, ...]:
    """Make all the changes or none. Returns the backups that were kept."""
    changes = [change for change in changes if change.new != change.old]
    backups: dict[Path, Path] = {}
    staged: list[Path] = []
    begun: list[Change] = []
    try:
        for change in changes:
            with _explained(f"write {change.path}", WRITE_REMEDY):
                change.path.parent.mkdir(parents=True, exist_ok=True)
                like = None if change.old is None else change.path.stat()
                if change.old is not None:
                    backups[change.path] = _beside(change.path, ".bak")
                    _write_new(backups[change.path], change.old, like)
                staged.append(_beside(change.path, ".tmp"))
                _write_new(staged[-1], change.new, like)
        for change, temporary in zip(changes, staged):
            if _bytes_of(change.path) != change.old:
                raise LeanError(f"Something else changed {change.path} just now.", "Let it finish, then run again.")
            begun.append(change)
            with _explained(f"replace {change.path}", WRITE_REMEDY):
                _move_onto(temporary, change.path)
            if _bytes_of(change.path) != change.new:
                raise LeanError(f"{change.path} does not hold what was written to it.", WRITE_REMEDY)
    except BaseException:
        with _on_stop_signals(signal.SIG_IGN):
            _discard(staged)
            _roll_back(begun, backups)
        raise
    kept = {change.path for change in changes if change.keep_backup}
    _discard(backup for path, backup in backups.items() if path not in kept)
    return tuple(str(backup) for path, backup in backups.items() if path in kept)


def _git_exclude_change(root: Path, *, hide: bool) -> list[Change]:
    """Keep our backups out of `git status`, or stop doing so."""
    git = root / ".git"
    if git.is_file():  # a worktree
        git = root / _text_of(git).partition("gitdir:")[2].strip()
        git /= _text_of(git / "commondir").strip()
    if not (git / "HEAD").is_file():
        return []
    path = git / "info" / "exclude"
    old = _bytes_of(path)
    if hide == (GIT_EXCLUDE_LINES in (old or b"")):
        return []
    return [
        Change(path, old, GIT_EXCLUDE_LINES + (old or b"") if hide else (old or b"").replace(GIT_EXCLUDE_LINES, b""))
    ]


def _write_targets(root: Path, old: dict[str, bytes], new: dict[str, bytes], *last: Change) -> tuple[str, ...]:
    """Change Hermes's files, then drop old backups and whatever a killed run left. Call it under the lock."""
    changes = [Change(root / name, old[name], new[name], keep_backup=True) for name in new]
    fresh = _commit([*(_git_exclude_change(root, hide=True) if new != old else []), *changes, *last])
    for change in (*changes, *last):
        backups = sorted(_left_beside(change.path, ".bak"), key=lambda path: str(path) in fresh)  # clocks can jump
        _discard([*backups[:-BACKUPS_KEPT], *_left_beside(change.path, ".tmp")])
    return fresh


def _parse_state(data: Optional[bytes], path: Path) -> Optional[Config]:
    try:
        state = json.loads(data or b"")
        version = state["version"]
        newer = version > STATE_VERSION
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if newer:
        raise LeanError(
            f"{path} was saved by a newer hermes-lean (format {version}).",
            "Update hermes-lean, or move that file away.",
        )
    return state if isinstance(state.get("records"), dict) else None


def _load_record(path: Path, key: str, shape: Config) -> Config:
    """One record of a state file. `shape` gives the fields, and stands in for any that is absent or damaged."""
    record = (_parse_state(_bytes_of(path), path) or {"records": {}})["records"].get(key)
    record = record if isinstance(record, dict) else {}
    return {name: record[name] if type(record.get(name)) is type(blank) else blank for name, blank in shape.items()}


def _record_change(path: Path, key: str, record: Config) -> Change:
    """Save one record. A state file that cannot be read is kept as a backup."""
    old = _bytes_of(path)
    state = _parse_state(old, path)
    records = {**(state["records"] if state else {}), key: record}
    new = json.dumps({"version": STATE_VERSION, "records": records}, indent=1, sort_keys=True) + "\n"
    return Change(path, old, new.encode(), keep_backup=state is None)


# ======================================================================================================
# 7. The probe
#
# One subprocess of Hermes's interpreter imports Hermes with the would-be files in place of the real ones,
# builds each scenario's request, undoes the blocks, and builds them again. The definitions down to
# _probe_main run there, under the rules of section 4.
# ======================================================================================================


def _isolate(scratch: str) -> None:
    """Refuse the network, other programs, secrets, and writes outside the scratch folder."""
    outward = {"socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
    outward |= {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile"}
    changing = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.utime", "os.truncate", "os.link"}
    inside = os.path.normcase(os.path.join(scratch, ""))

    def is_outside(path: Any) -> bool:
        if not isinstance(path, (str, bytes, os.PathLike)) or path == os.devnull:
            return False
        full = os.path.abspath(os.fsdecode(path)).removeprefix("\\\\?\\")
        return not os.path.normcase(os.path.join(full, "")).startswith(inside)

    def guard(event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if args[2] & (os.O_WRONLY | os.O_RDWR) and is_outside(args[0]):
                raise PermissionError(13, "hermes-lean verifies without writing", args[0])
            if str(args[0]).endswith((".env", "auth.json", "credentials.json")) and is_outside(args[0]):
                raise FileNotFoundError(2, "hermes-lean verifies without secrets", args[0])
        elif event in changing and any(map(is_outside, args[:2])):
            raise PermissionError(13, "hermes-lean verifies without writing", args[0])
        elif event in outward and "socketpair" not in sys._getframe(1).f_code.co_name:  # asyncio, on Windows
            raise PermissionError(13, "hermes-lean verifies offline")

    sys.addaudithook(guard)


def _pick_settings(path: str, names: list[str]) -> dict[str, Any]:
    """The named settings of the user's config.yaml, read with whichever YAML library Hermes brings."""
    if not os.path.exists(path):
        return {}
    with open(path, encoding="utf-8-sig") as file:
        text = file.read()
    try:
        settings = json.loads(text)
    except ValueError:
        try:
            settings = importlib.import_module("yaml").safe_load(text) or {}
        except ImportError:
            settings = importlib.import_module("ruamel.yaml").YAML(typ="safe").load(text) or {}
    if isinstance(settings.get("model"), str):
        settings["model"] = {"default": settings["model"]}
    picked: dict[str, Any] = {}
    for name in names:
        section, _, key = name.rpartition(".")
        source = settings.get(section) if section else settings
        if isinstance(source, dict) and source.get(key) is not None:
            (picked.setdefault(section, {}) if section else picked)[key] = source[key]
    return picked


def _write_settings(home: str, settings: dict[str, Any]) -> None:
    model = settings.get("model", {})
    length = model.get("context_length")  # with one, Hermes looks nothing up; only some providers may have under 64K
    length = max(length, 64000) if isinstance(length, int) else 200000
    model = {**model, "context_length": length, "ollama_num_ctx": length}
    offline = {
        "model": {**model, "provider": "custom", "base_url": "http://127.0.0.1:9/v1", "api_key": "none"},
        "agent": {**settings.get("agent", {}), "environment_probe": False},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    }
    with open(os.path.join(home, "config.yaml"), "x", encoding="utf-8") as file:
        json.dump({**settings, **offline}, file, default=str, ensure_ascii=False)


def _import_hermes(root: str, sources: dict[str, str]) -> list[Any]:
    """Import Hermes from the checkout, with the would-be files compiled in. Returns their modules."""
    import importlib.machinery
    import importlib.util

    code = {}
    for name, copy in sources.items():
        with open(copy, "rb") as file:
            code[name[:-3].replace("/", ".")] = compile(
                file.read(), os.path.join(root, name), "exec", dont_inherit=True
            )

    class WouldBe(importlib.machinery.SourceFileLoader):
        @classmethod
        def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
            if name not in code:
                return None
            location = os.path.normpath(code[name].co_filename)
            return importlib.util.spec_from_file_location(name, location, loader=cls(name, location))

        def get_code(self, fullname: str) -> Any:
            return code[fullname]

    sys.path.insert(0, root)
    sys.meta_path.insert(0, WouldBe)
    sys.modules["httpx._main"] = type(sys)("httpx._main")  # httpx does without its command line, which is slow
    sys.modules["hermes_bootstrap"] = bootstrap = type(sys)("hermes_bootstrap")  # it can sync packages and relaunch
    vars(bootstrap).update(__file__=os.path.join(root, "hermes_bootstrap.py"), __getattr__=lambda _: lambda *_: None)
    if os.path.exists(os.path.join(root, "hermes_cli", "env_loader.py")):
        vars(importlib.import_module("hermes_cli.env_loader"))["load_hermes_dotenv"] = lambda *_, **__: []
    agent_class = importlib.import_module("run_agent").AIAgent
    agent_class._create_openai_client = lambda *_, **__: None  # nothing is sent, and the SDK is slow to import
    modules = [importlib.import_module(name) for name in code]
    for name in ("run_agent", "agent", "tools", "toolsets", "hermes_cli"):
        origin = getattr(sys.modules.get(name), "__file__", None) or root
        if not os.path.normcase(origin).startswith(os.path.normcase(root)):
            raise ImportError(f"{name} was imported from {origin}, which is not this checkout")
    return modules


def _rebind(name: str, old: Any, new: Any) -> None:
    """Reach the modules that ran `from module import name`."""
    for module in list(sys.modules.values()):
        if type(module) is type(sys) and name in vars(module) and vars(module)[name] is old:
            vars(module)[name] = new


def _undo_blocks(modules: list[Any]) -> None:
    for module in reversed(modules):
        for holder, key, old, new in reversed(getattr(vars(module).get("_hermes_lean"), "journal", [])):
            _Patcher.store(holder, key, old)
            _rebind(key, new, old)


def _build_agent(skip_memory: bool) -> Any:
    settings = importlib.import_module("hermes_cli.config").load_config()
    toolsets = importlib.import_module("hermes_cli.tools_config")._get_platform_tools(settings, "cli")
    disabled = settings.get("agent", {}).get("disabled_toolsets")
    return sys.modules["run_agent"].AIAgent(
        model=settings["model"].get("default") or settings["model"].get("model") or "",
        **{key: settings["model"][key] for key in ("provider", "base_url", "api_key")},
        enabled_toolsets=sorted(toolsets),
        disabled_toolsets=disabled if isinstance(disabled, list) else None,
        platform="cli",
        quiet_mode=True,
        skip_memory=skip_memory,
    )


def _side_tools(**selection: Any) -> list[Any]:
    get = sys.modules["model_tools"].get_tool_definitions
    if "skip_tool_search_assembly" in inspect.signature(get).parameters:
        selection["skip_tool_search_assembly"] = True
    return [each["function"] for each in get(quiet_mode=True, **selection)]


def _build_requests(scenarios: dict[str, Any]) -> dict[str, Any]:
    import copy

    agents: dict[Any, Any] = {}
    requests = {}
    for name, scenario in scenarios.items():
        os.environ.update(HERMES_HOME=scenario["home"], TERMINAL_CWD=scenario["folder"])
        os.chdir(scenario["folder"])
        with contextlib.suppress(FileNotFoundError):  # 0.17 lists other skills from its cache than from a scan
            os.remove(os.path.join(scenario["home"], ".skills_prompt_snapshot.json"))
        key = (scenario["home"], scenario["skip_memory"])
        agent = copy.copy(agents.get(key) or agents.setdefault(key, _build_agent(scenario["skip_memory"])))
        vars(agent).update(scenario["attributes"])
        if scenario["tools"] is not None:
            known = importlib.import_module("tools.registry").registry.get_all_tool_names()
            agent.valid_tool_names, agent.tools = set(scenario["tools"]) & set(known), []
        requests[name] = {
            "prompt": agent._build_system_prompt(),
            "tools": [each["function"] for each in agent.tools],
            "available": sorted(_session_tools(agent)),
        }
        if scenario["tools"] is None:
            enabled, disabled = agent.enabled_toolsets, agent.disabled_toolsets or []
            resolve = importlib.import_module("toolsets").resolve_toolset
            wanted, unwanted = ({tool for each in group for tool in resolve(each)} for group in (enabled, disabled))
            soul = sys.modules["agent.prompt_builder"].load_soul_md() or ""
            requests[name].update(
                side=_side_tools(enabled_toolsets=enabled, disabled_toolsets=disabled or None),
                enabled=sorted(wanted - unwanted),
                own_soul="" if _is_default_soul(soul) else soul,
            )
    return requests


def _memory_can_be_written() -> bool:
    """Try each route to a write, on the made-up memories."""
    module = importlib.import_module("tools.memory_tool")
    path, store = module.get_memory_dir() / "MEMORY.md", module.MemoryStore()
    before = path.read_bytes()
    store.load_from_disk()
    attempts: list[Callable[[], Any]] = [
        lambda: module.memory_tool(action="add", target="memory", content="By the tool.", store=store),
        lambda: module.apply_memory_pending({"action": "add", "target": "memory", "content": "Approved."}, store),
        lambda: store.add("memory", "By the store."),
        lambda: module.MemoryStore._write_file(path, ["By an edit."]),
    ]
    for attempt in attempts:
        with contextlib.suppress(Exception):
            attempt()
    return bool(path.read_bytes() != before)


def _every_tool(reworded: list[str]) -> dict[str, Any]:
    """Each schema as registered and, for reference, as built under default settings with no tool gated off."""
    getattr(sys.modules.get("cli"), "CLI_CONFIG", {}).clear()  # 0.17 keeps the first settings that it read here
    registry = importlib.import_module("tools.registry").registry
    entries = {name: registry.get_entry(name) for name in registry.get_all_tool_names()}
    dynamic = [name for name, entry in entries.items() if getattr(entry, "dynamic_schema_overrides", None)]
    for name, entry in entries.items():
        entry.check_fn = None
        if name in dynamic and name not in reworded:  # not needed, and some load every plugin again
            entry.dynamic_schema_overrides = None
    registered = {name: {**entry.schema, "name": name} for name, entry in entries.items()}
    reference = {**registered, **{function["name"]: function for function in _side_tools()}}
    with contextlib.suppress(ImportError, AttributeError, TypeError):
        bridge = importlib.import_module("tools.tool_search").bridge_tool_schemas(1)
        reference.update({each["function"]["name"]: each["function"] for each in bridge})
    return {"registered": registered, "reference": reference, "dynamic": dynamic}


def _all_constants() -> dict[str, str]:
    return {
        **_text_constants(vars(sys.modules["agent.coding_context"])),
        **_text_constants(vars(sys.modules["agent.prompt_builder"])),
    }


def _observe(job: dict[str, Any]) -> dict[str, Any]:
    seen: dict[str, Any] = {"settings_error": ""}
    try:
        settings = _pick_settings(job["settings_file"], job["setting_names"])
    except Exception as error:  # the message could quote a secret
        settings, seen["settings_error"] = {}, type(error).__name__
    if isinstance(folders := settings.get("skills", {}).get("external_dirs"), list):
        settings["skills"]["external_dirs"] = [re.sub("^~", lambda _: job["user"], str(each)) for each in folders]
    seen["backend"] = settings.get("terminal", {}).pop("backend", "") or "local"  # Hermes would start it
    _isolate(job["scratch"])
    for home, sample_settings in job["homes"].items():
        _write_settings(home, sample_settings or settings)
    modules = _import_hermes(job["root"], job["sources"])
    seen["errors"] = [each for module in modules for each in getattr(vars(module).get("_hermes_lean"), "errors", [])]
    seen["after"], seen["live_constants"] = _build_requests(job["scenarios"]), _all_constants()
    os.environ["HERMES_HOME"] = job["scenarios"]["sample"]["home"]
    seen["memory_writable"] = job["try_memory"] and _memory_can_be_written()
    _undo_blocks(modules)
    seen["before"], seen["constants"] = _build_requests(job["scenarios"]), _all_constants()
    os.environ["HERMES_HOME"] = job["scenarios"]["sample"]["home"]
    seen.update(_every_tool(job["reworded"]))
    for_this_system = getattr(sys.modules["agent.prompt_builder"], "computer_use_guidance", None)
    seen["variants"] = {"COMPUTER_USE_GUIDANCE": for_this_system()} if for_this_system else {}
    return seen


def _probe_main(job_file: str) -> None:
    import faulthandler
    import gc
    import traceback

    gc.disable()  # the process is short-lived, and collecting slows Hermes's imports
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    faulthandler.dump_traceback_later(job["seconds"] + 5, exit=True)  # in case hermes-lean itself was killed
    try:
        seen = _observe(job)
    except BaseException:
        seen = {"crash": traceback.format_exc()}
    with open(job["answer"], "x", encoding="utf-8") as file:
        file.write(json.dumps(seen, default=str))
    os._exit(0)  # Hermes's threads and exit handlers have nothing to save


PROBE_IMPORTS = (*BLOCK_IMPORTS, "import contextlib, os")
PROBE_SECONDS = 180
KEPT_ENVIRONMENT = ("PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "LD_LIBRARY_PATH", "TZ")
USER_SETTINGS = """
    model.default model.model model.context_length model.supports_vision toolsets platform_toolsets platform_hints
    agent.disabled_toolsets agent.coding_context agent.tool_use_enforcement agent.execution_guidance
    agent.task_completion_guidance agent.parallel_tool_call_guidance tools.tool_search browser.backend
    delegation.max_concurrent_children delegation.max_spawn_depth delegation.orchestrator_enabled
    delegation.independent_completions code_execution.mode code_execution.timeout code_execution.max_tool_calls
    terminal.backend terminal.timeout file_read_max_chars memory.memory_enabled memory.user_profile_enabled
    skills.disabled skills.platform_disabled skills.external_dirs
""".split()
SAMPLE_SETTINGS = {
    "model": {"default": "gpt-4.1"},
    "agent": {"coding_context": "focus"},
    "platforms": {"telegram": {"extra": {"rich_messages": True}}},
}
SAMPLE_MEMORIES = {"MEMORY.md": "Made-up note: the kettle is blue.", "USER.md": "Made-up user: likes rain."}
SAMPLE_TOOLS = """
    terminal read_file write_file patch search_files execute_code web_search web_extract session_search memory
    skills_list skill_view skill_manage todo todo_list cronjob cronjob_manage process process_manage computer_use
""".split()


@dataclass(frozen=True)
class Seen:
    """What the probe saw. `before` and `after` hold a request per scenario, without and with the blocks."""

    before: dict[str, Any]
    after: dict[str, Any]
    constants: dict[str, str]
    live_constants: dict[str, str]
    variants: dict[str, str]
    registered: dict[str, Any]
    reference: dict[str, Any]
    dynamic: list[str]
    backend: str
    memory_writable: bool
    errors: list[str]
    settings_error: str


def _scenarios(config: Config, homes: dict[str, Path], user: Path, workspace: Path) -> dict[str, Any]:
    """The user's own chat, then the made-up ones that this config needs."""

    def scenario(home: str = "sample", folder: Path = user, tools: Any = ("terminal",), **attributes: Any) -> Config:
        skip = attributes.pop("skip_memory", False)
        return dict(home=str(homes[home]), folder=str(folder), tools=tools, skip_memory=skip, attributes=attributes)

    everything = [name for name in SAMPLE_TOOLS if not (name == "memory" and config["memory_read_only"])]
    scenarios = {
        "yours": scenario("yours", tools=None),
        "sample": scenario(tools=everything),
        "workspace": scenario(folder=workspace, tools=everything),
    }
    if config["prompt_strings"]:
        scenarios["gemini"] = scenario(folder=workspace, model="gemini-2.5-pro")
        scenarios["profile only"] = scenario(tools={"memory"} & set(everything), _memory_enabled=False)
        scenarios["telegram"] = scenario(platform="telegram")
    for name in config["prompt_strings"]:
        if platform := name.partition("PLATFORM_HINTS__")[2]:
            scenarios[platform] = scenario(platform=platform)
    if config["memory_read_only"]:
        scenarios["memory off"] = scenario("off")
        scenarios["subagent"] = scenario(skip_memory=True)
    return scenarios


def _furnish(scratch: Path, hermes: Hermes, config: Config) -> Config:
    """Fill the scratch folder with homes, and describe the job."""
    user, workspace = scratch / "user", scratch / "workspace"
    homes = {"yours": scratch / "yours" / hermes.profile.relative_to(hermes.home), "sample": scratch / "sample"}
    homes["off"] = scratch / "off"
    files = {workspace / "pyproject.toml": b""}
    tool_list = hermes.profile / "cache" / "tool_discovery_cache.json"  # saves a scan; Hermes checks each entry's age
    for path in (*_skill_files(hermes.profile), hermes.profile / "SOUL.md", tool_list):
        with contextlib.suppress(OSError):  # Hermes skips what it cannot read, too
            files[homes["yours"] / path.relative_to(hermes.profile)] = path.read_bytes()
    chosen = [name for name in config["skill_index_categories"] or [] if re.fullmatch(r"[\w-]{1,40}", name)][:1]
    for category in dict.fromkeys(["sample", "creative", *map(str.lower, chosen)]):
        name = "hermes-agent" if category == "sample" else f"sample-{category}"
        skill = f"---\nname: {name}\ndescription: A made-up skill.\n---\nNothing.\n"
        files[homes["sample"] / "skills" / category / name / "SKILL.md"] = skill.encode()
    for name, text in SAMPLE_MEMORIES.items():
        files.update({homes[home] / "memories" / name: text.encode() for home in ("sample", "off")})
    for folder in {user, scratch / "tmp", homes["yours"], *(path.parent for path in files)}:
        folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        _write_new(path, data)
    off = {**SAMPLE_SETTINGS, "memory": {"memory_enabled": False, "user_profile_enabled": False}}
    return {
        "root": str(hermes.root),
        "scratch": str(scratch),
        "user": str(Path.home()),
        "settings_file": str(hermes.profile / "config.yaml"),
        "setting_names": USER_SETTINGS,
        "homes": {str(homes["yours"]): None, str(homes["sample"]): SAMPLE_SETTINGS, str(homes["off"]): off},
        "scenarios": _scenarios(config, homes, user, workspace),
        "try_memory": config["memory_read_only"],
        "reworded": [*config["tool_descriptions"], *config["parameter_descriptions"]],
    }


def _run_interpreter(python: Path, scratch: Path, home: str, seconds: float) -> str:
    """The one place that starts Hermes's interpreter. Returns how it ended, and the last that it printed."""
    import subprocess
    import tempfile

    environment = {name: os.environ[name] for name in KEPT_ENVIRONMENT if name in os.environ}
    environment.update(dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(scratch / "user")))
    environment.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch / "tmp")))
    environment.update(HERMES_HOME=home, HERMES_INTERACTIVE="1", HERMES_DISABLE_LAZY_INSTALLS="1")
    with tempfile.TemporaryFile() as output:
        try:
            with _explained(f"start {python}", "Name the Python that runs Hermes with --python."):
                code = subprocess.run(
                    [str(python), "-I", "-B", "-X", "utf8", str(scratch / "probe.py"), str(scratch / "job.json")],
                    cwd=scratch / "user",
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=seconds,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                    check=False,
                ).returncode
        except subprocess.TimeoutExpired:
            raise LeanError(
                f"Hermes did not build its request within {seconds:g} seconds.",
                "Check that `hermes` itself starts. On a slow machine, set HERMES_LEAN_TIMEOUT to more seconds.",
            ) from None
        output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
        return f"{output.read().decode('utf-8', 'replace')}\n{python} ended with exit code {code}."


def _time_limit() -> float:
    given = os.environ.get("HERMES_LEAN_TIMEOUT") or str(PROBE_SECONDS)
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", given) or not float(given):
        raise LeanError(f"HERMES_LEAN_TIMEOUT is {given!r}.", "Set it to a number of seconds, or unset it.")
    return float(given)


def _read_answer(answer: bytes, scratch: Path, hermes: Hermes) -> Config:
    """The probe's JSON, with the user's own paths for scratch ones. The reference has no path at all."""

    def moved(text: str, places: dict[str, Any]) -> Any:
        for name, real in places.items():
            for spelling in (str(scratch / name), (scratch / name).as_posix()):
                text = text.replace(json.dumps(spelling)[1:-1], json.dumps(str(real))[1:-1])
        return json.loads(text)

    text, profile = answer.decode(), (Path("yours") / hermes.profile.relative_to(hermes.home)).as_posix()
    seen: Config = moved(text, {"yours": hermes.home, "user": Path.home(), "sample": "<home>", "off": "<home>"})
    reference = json.dumps(json.loads(text).get("reference"))
    return {**seen, "reference": moved(reference, dict.fromkeys((profile, "sample"), "<home>"))}


def _probe(hermes: Hermes, python: Path, sources: dict[str, bytes], config: Config) -> Seen:
    """Build Hermes's requests as they would be if `sources` were its files."""
    import tempfile

    seconds = _time_limit()
    with _explained("prepare a scratch folder", "Free some space in the system's temporary folder."):
        scratch = Path(tempfile.mkdtemp(prefix="hermes-lean-")).resolve()
        try:
            job = _furnish(scratch, hermes, config)
            job.update(seconds=seconds, answer=str(scratch / "answer.json"))
            job["sources"] = {name: str(scratch / f"{Path(name).name}.txt") for name in sources}
            for name, source in sources.items():
                _write_new(Path(job["sources"][name]), source)
            program = "\n".join([*PROBE_IMPORTS, _bundle(_probe_main), "_probe_main(sys.argv[1])\n"])
            _write_new(scratch / "probe.py", program.encode())
            _write_new(scratch / "job.json", json.dumps(job, default=list).encode())
            ending = _run_interpreter(python, scratch, job["scenarios"]["yours"]["home"], seconds)
            try:
                seen = _read_answer(Path(job["answer"]).read_bytes(), scratch, hermes)
            except (FileNotFoundError, ValueError):
                seen = {"crash": ending}
        finally:
            _discard_folder(scratch)
    if "crash" in seen:
        raise LeanError(
            "Hermes could not build its request:\n    " + "\n    ".join(seen["crash"].strip().splitlines()[-8:]),
            f"Check that `hermes` itself starts and that {python} is its interpreter (--python names another). "
            "If both hold, this Hermes is newer than hermes-lean knows: update hermes-lean.",
        )
    return Seen(**seen)


# ======================================================================================================
# 8. Review
# ======================================================================================================

RENAMED = {
    "todo": "todo_list",
    "process": "process_manage",
    "cronjob": "cronjob_manage",
    "tour": "gui_tour",
    "tip": "show_tip",
}
WINDOWS_ONLY = ("_WINDOWS_BASH_SHELL_HINT", "host_note")
LOCAL_ONLY = (*WINDOWS_ONLY, "host_line_template")  # a remote terminal backend has no such text
SENT_ELSEWHERE = {
    **dict.fromkeys(() if sys.platform == "win32" else WINDOWS_ONLY, "sent on Windows only"),
    "WSL_ENVIRONMENT_HINT": "sent under WSL only",
    "KANBAN_GUIDANCE": "sent to kanban workers only",
}
BUILT_AT_RUN_TIME = r"execute_code.*|browser_(?:navigate|type|cdp|vault)|terminal\.timeout"  # and not marked so
STEER_PREFIX = "[OUT-OF-BAND USER MESSAGE"
READ_BY_HERMES = r"(?m)^\[/?OUT-OF-BAND USER MESSAGE.*|^## Skill Safety Rule$"
LIMIT = (
    r"(?i)(?:\b(?:up to|at most|no more than|max(?:imum)?(?: of)?|limit(?:ed)?(?: of| to| is)?|cap(?:ped)?(?: at)?)"
    r"|<=|\u2264)[ :=~]*(\d+)|\b(\d+) ?(?:s|seconds)? max\b(?![ :=~]*\d)"
)


@dataclass(frozen=True)
class Wording:
    """One text entry of the config. For a parameter, `tool` is its tool and `path` its dotted path."""

    name: str
    kind: str
    entry: Any
    tool: str = ""
    path: str = ""

    @property
    def optional(self) -> bool:
        return self.tool.startswith("mcp_") or (not isinstance(self.entry, str) and self.entry[0])

    @property
    def record_name(self) -> str:
        """Its key in a config's `reviewed` record. An edit to the wording voids the record."""
        return f"{self.kind} {self.name}@{_digest(json.dumps(self.entry, sort_keys=True).encode())[:6]}"


@dataclass(frozen=True)
class Verdict:
    """A judge's finding. `own` holds Hermes's text, once for each place where the entry is used."""

    status: str
    detail: str = ""
    own: tuple[str, ...] = ()
    text: str = ""
    reference: Optional[str] = None  # Hermes's text under default settings, against which drift is judged
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Review:
    """`texts` is Hermes's text under each override, and `drifted` the keys in it that are not accepted."""

    overrides: tuple[Override, ...]
    warnings: tuple[str, ...]
    saving: Saving
    texts: dict[str, str]
    drifted: dict[str, str]  # override's name: key

    @property
    def skipped(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.overrides if each.status == "missing")

    def settled(self, accepting: Sequence[str] = ()) -> dict[str, str]:
        """The texts to put on record: those that have not drifted, and those of the overrides named."""
        waiting = {key for name, key in self.drifted.items() if name not in accepting}
        return {key: text for key, text in self.texts.items() if key not in waiting}


def _wordings(config: Config) -> Iterator[Wording]:
    for tool, entry in config["tool_descriptions"].items():
        yield Wording(tool, "tool", entry, tool)
    for tool, entries in config["parameter_descriptions"].items():
        yield from (Wording(f"{tool}.{path}", "parameter", entry, tool, path) for path, entry in entries.items())
    yield from (Wording(name, "prompt", entry) for name, entry in config["prompt_strings"].items())
    for name, entry in config["compact_rewrites"].items():
        if not isinstance(entry, bool):
            yield Wording(name, "rewrite", entry)


def estimate_tokens(text: str) -> int:
    """An estimate of o200k_base tokens: cut as its tokenizer first cuts, with weights fitted to Hermes's requests."""
    word = r"[ -/:-@\[-`{-~]?(?:[A-Z]*[a-z]+|[A-Z]+)"
    total = 0.0
    for piece in re.findall(word + r"|[0-9]{1,3}| ?[!-/:-@\[-`{-~]+\n*|\s*\n|\s+(?!\S)|.", text):
        if not piece.isascii():
            total += 0.9
        elif piece[-1].isalpha():
            lead = 0 if piece[0].isalpha() or piece[0] in " _" else 1.2 if piece[0] == "-" else 0.5
            total += 1 + lead + 0.02 * max(0, len(piece) - 8) + 0.4 * (len(piece) > 3 and piece.isupper())
        else:
            total += 1 if piece.isspace() else 1 + 0.4 * max(0, len(piece) - 3)
    return round(total)


def _size(text: str) -> Size:
    return Size(len(text), estimate_tokens(text))


def _by_name(functions: Iterable[Config]) -> dict[str, Config]:
    return {function["name"]: function for function in functions}


def _descriptions(function: Optional[Config], path: str) -> tuple[str, ...]:
    """A tool's description or, with a path, that of each parameter there."""
    if function is None:
        return ()
    if not path:
        return (_split_catalog(function)[0],)
    return tuple(each.get("description", "") for at, each in _parameters(function.get("parameters")) if at == path)


def _without_prose(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_prose(each) for each in schema]
    if isinstance(schema, dict):
        return {k: _without_prose(v) for k, v in schema.items() if not (k == "description" and isinstance(v, str))}
    return schema


def _sentences(text: str) -> list[str]:
    return [" ".join(each.split()) for each in re.split(r"(?<=[.!?])\s+|\n", text) if each.strip()]


def _signature(text: str) -> str:
    """Six hex digits a sentence: enough to tell which are new, without holding Hermes's text."""
    return "".join(_digest(each.replace("\\", "/").encode("utf-8", "replace"))[:6] for each in _sentences(text))


def _drift(text: str, accepted: Optional[str], signatures: Sequence[str]) -> tuple[str, ...]:
    """What Hermes changed, as lines of a diff. An override that is seen for the first time has no drift."""
    import difflib

    known = [*signatures, *([] if accepted is None else [_signature(accepted)])]
    if not known or _signature(text) in known:
        return ()
    if accepted is not None:
        lines = difflib.unified_diff(_sentences(accepted), _sentences(text), n=0, lineterm="")
        return tuple(f"{line[0]} {line[1:]}" for line in list(lines)[2:] if line[0] != "@")
    now = {_signature(each): each for each in _sentences(text)}
    then = min((set(re.findall(".{6}", each)) for each in signatures), key=lambda each: len(each ^ set(now)))
    gone = [f"- ({count} sentence(s) removed or reworded)"] if (count := len(then - set(now))) else []
    return (*gone, *(f"+ {each}" for key, each in now.items() if key not in then)) or ("  (the order changed)",)


def _numbers(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3})|(?:^|(?<=\\n)|(?<=\n))\d\. ", "", text)


def _limit_warnings(text: str, hermes_says: str) -> Iterator[str]:
    def limits(prose: str) -> list[str]:
        return list(dict.fromkeys(first or second for first, second in re.findall(LIMIT, _numbers(prose))))

    if not (ours := limits(text)) or not (live := limits(hermes_says)):
        return
    numbers = {int(each) for each in re.findall(r"\d{1,12}", _numbers(hermes_says))}
    units = [1, 1000, *([60] if "min" in text or "minute" in hermes_says else [])]  # 100K is 100000, 5 min is 300 s
    same = {number * unit for number in numbers for unit in units}
    for stated in ours:
        if len(stated) < 12 and not same & {int(stated) * unit for unit in units}:
            yield f"states a limit of {stated}, but Hermes's text has {', '.join(sorted(live, key=int))}"


def _required_warnings(wording: Wording, own: str, function: Config) -> Iterator[str]:
    """`function` is the reworded tool: a rule may have moved to another of its descriptions."""
    rule = re.search(r"(?i)\brequired (?:only )?(?:when|whenever|for|if|with|unless)\b[^.:(]*", own)
    prose = [("", function.get("description", ""))]
    prose += [(path, each.get("description", "")) for path, each in _parameters(function.get("parameters"))]
    leaf = wording.path.rpartition(".")[2]
    near = (text for path, text in prose if path.rpartition(".")[2] == leaf or leaf in text)
    if rule and not any(re.search(r"(?i)requir|\bneed|\bmust\b|mandatory|必|需", text) for text in near):
        yield f'drops the rule "{rule.group().strip()}"'


class _Trial:
    """One config tried on one Hermes: what the probe saw, and what it should have seen."""

    def __init__(self, config: Config, seen: Seen, hermes: Hermes) -> None:
        self.config, self.seen, self.hermes = config, seen, hermes
        self.before, self.after = seen.before["yours"], seen.after["yours"]
        self.tools = set(self.after["available"])
        self.own_tools = {**seen.reference, **_by_name(self.before["side"]), **_by_name(self.before["tools"])}
        self.constants = {**seen.constants, **seen.variants}
        self.expected = {
            name: _reword_constants(
                self.constants, config["prompt_strings"], functools.partial(_render, tools=set(request["available"]))
            )
            for name, request in seen.after.items()
        }
        everything = json.dumps([self.own_tools, seen.registered, self.constants, self.before["prompt"]])
        self.vocabulary = set(re.findall(r"\w+", everything.replace("\\n", " ")))

    def prompts(self) -> Iterator[tuple[str, str, str]]:
        """(scenario, Hermes's prompt, ours), without a SOUL.md of the user's, which may quote anything."""
        for name in self.seen.after:
            soul = self.before["own_soul"] if name == "yours" else ""
            before, after = (each[name]["prompt"].replace(soul, "", 1) for each in (self.seen.before, self.seen.after))
            yield name, before, after

    def rewritten(self, wording: Wording, scenario: str) -> tuple[str, str]:
        """(Hermes's text, ours) for a rewrite in one scenario. Hermes's is "" where it has none."""
        prompt, tools = self.seen.before[scenario]["prompt"], set(self.seen.after[scenario]["available"])
        if wording.name == "skills_preamble":
            _, preamble, _, closing, _ = _split_skills(prompt)
            own = preamble and preamble + closing
            return own, _render(wording.entry, own, tools)
        found = _find_line(wording.name, prompt)
        own = found.group() if found else ""
        return own, _reword_line(wording.name, self.config, own, tools if wording.name == "profile_line" else None)


def _lacking(wording: Wording, what: str, name: str, known: Iterable[str]) -> Verdict:
    if wording.optional:
        return Verdict("absent", "not in this Hermes; used wherever it is present")
    known = set(known)
    other = {**RENAMED, **{new: old for old, new in RENAMED.items()}}.get(name)
    hint = f' Here it is called "{other}".' if other in known else _nearest(name, known)
    return Verdict("missing", f'this Hermes has no {what} "{name}".{hint}')


def _unsent(wording: Wording, own: tuple[str, ...], text: str, reference: Optional[str]) -> Verdict:
    """For prompt text that no scenario held."""
    if wording.name in SENT_ELSEWHERE:
        return Verdict("inactive", SENT_ELSEWHERE[wording.name], own, text, reference)
    detail = "does not reach the prompt: this Hermes never sends that text"
    return Verdict("inactive" if wording.optional else "dead", detail, own, text, reference, (detail,))


def _judge_tool(trial: _Trial, wording: Wording) -> Verdict:
    name, path = wording.tool, wording.path
    if name not in trial.own_tools:
        return _lacking(wording, "tool", name, trial.own_tools)
    forms = [trial.own_tools[name], trial.seen.reference.get(name), trial.seen.registered.get(name)]
    function = next((form for form in forms if form and _descriptions(form, path)), None)
    if function is None:
        paths = (at for form in forms if form for at, _ in _parameters(form.get("parameters")))
        return _lacking(wording, f"{name} parameter", path, paths)
    status, detail = "inactive", "disabled, needs a key, or not offered with these settings"
    tools = set(trial.own_tools)
    for route in ("side", "tools"):
        own, sent = (_by_name(request[route]).get(name) for request in (trial.before, trial.after))
        if own is None or not _descriptions(own, path) or (name == "memory" and trial.config["memory_read_only"]):
            continue
        if route == "side" and not trial.config["compact_tool_search_schemas"]:
            detail = "deferred behind tool_search, which hands out Hermes's own text"
            continue
        tools = _tool_names({"function": each} for each in trial.after[route])
        if _descriptions(sent, path) != _descriptions(_reword_tool(own, trial.config, tools), path):
            return Verdict("dead", "does not reach the tool list that Hermes sends")
        status, detail = ("live", "") if route == "tools" else ("conditional", "sent by tool_describe")
    reworded, owns = _reword_tool(function, trial.config, tools), _descriptions(function, path)
    text, references = "\n".join(_descriptions(reworded, path)), _descriptions(forms[1], path)
    warnings = (
        *_required_warnings(wording, "\n".join(owns), reworded),
        *_limit_warnings(text, json.dumps(function, ensure_ascii=False)),
    )
    return Verdict(status, detail, owns, text, "\n".join(references) if references else None, warnings)


def _judge_constant(trial: _Trial, wording: Wording) -> Verdict:
    name = wording.name
    if name not in trial.constants:
        return _lacking(wording, "text constant", name, trial.constants)
    own, reference = trial.constants[name], trial.seen.constants.get(name)
    text = trial.expected["yours"][name]
    if name == "STEER_MARKER_OPEN" and not text.startswith(STEER_PREFIX):
        return Verdict("dead", f'must start with "{STEER_PREFIX}", by which Hermes knows a steering message')
    if name == "DEFAULT_AGENT_IDENTITY" and trial.before["own_soul"]:
        return Verdict("inactive", "your own SOUL.md is sent instead", (own,), text, reference)
    if name in ("MEMORY_GUIDANCE", "USER_PROFILE_GUIDANCE") and trial.config["memory_read_only"]:
        return Verdict("inactive", "memory is read-only", (own,), text, reference)
    reached, old = [], own.strip()
    for scenario, before, after in trial.prompts():
        new = trial.expected[scenario][name].strip()
        if old in after and not any(old in trial.expected[scenario][each] for each in trial.constants):
            return Verdict("dead", "does not reach the prompt: Hermes still sends its own text")
        if (new in after and (old in before or new not in before)) if new else old in before:
            reached.append(scenario)
    if not reached:
        return _unsent(wording, (own,), text, reference)
    text = trial.expected[reached[0]][name]
    marks = re.findall(READ_BY_HERMES, own) if name in ("STEER_CHANNEL_NOTE", "SKILLS_GUIDANCE") else []
    live = {trial.constants[each]: trial.seen.live_constants.get(each, "") for each in trial.constants}
    lost = [mark for mark in (live.get(each, each) for each in marks) if mark not in text]
    warnings = (*(f'drops "{mark}", which Hermes relies on' for mark in lost), *_limit_warnings(text, own))
    if reached[0] == "yours":
        return Verdict("live", "", (own,), text, reference, warnings)
    return Verdict("conditional", "sent with another model, platform or setting", (own,), text, reference, warnings)


def _judge_rewrite(trial: _Trial, wording: Wording) -> Verdict:
    reference = trial.rewritten(wording, "sample")[0]
    scenario = "yours" if trial.rewritten(wording, "yours")[0] else "sample"
    own, text = trial.rewritten(wording, scenario)
    if not own:
        return _unsent(wording, (), "", None)
    prompt, first = trial.seen.after[scenario]["prompt"], own.split("\n\n")[0]
    if text != own and (text.strip() not in prompt or (first in prompt and first not in text)):
        return Verdict("dead", "does not reach the prompt: Hermes still sends its own text")
    if scenario == "sample":
        return Verdict("inactive", "not in your chat: no skills, or a named profile", (own,), text, reference)
    if wording.name == "host_line_template":  # Hermes's text is all facts about this machine, so it cannot drift
        return Verdict("live", "", (own,), text, None, tuple(_folder_warnings(trial, text)))
    return Verdict("live", "", (own,), text, reference)


def _folder_warnings(trial: _Trial, text: str) -> Iterator[str]:
    others = (path for path in (trial.hermes.root / "agent").glob("*.py") if path.name != "prompt_builder.py")
    kept = re.search(r"(?m)^User home directory:.*\nCurrent working directory:", text)
    if not kept and any("User home directory:" in _text_of(path) for path in others):
        yield "stops this Hermes noticing that a resumed chat is in another folder"


def _fallback(trial: _Trial, wording: Wording, verdict: Verdict) -> str:
    """Why the entry's pieces give no text, or ""."""
    if isinstance(wording.entry, str):
        return ""
    tools = trial.tools if verdict.status == "live" else None
    try:
        texts = [_compose(wording.entry[1], own, tools) for own in verdict.own]
    except (LookupError, re.error) as error:
        return str(error)
    return "no piece is left with these tools" if wording.kind == "tool" and not texts[0].strip() else ""


def _name_warnings(trial: _Trial, wording: Wording, verdict: Verdict) -> Iterator[str]:
    for name in [] if wording.optional else re.findall(r'(?<!\\)"if_tool": "(\w+)"', json.dumps(wording.entry)):
        if name not in trial.own_tools and not name.startswith("mcp_"):
            yield f"waits for a tool {name}, which this Hermes lacks.{_nearest(name, trial.own_tools)}"
    own = set(re.findall(r"\w+", "\n".join(verdict.own)))
    used = r"`([a-z]\w+)[`(=]|\b([a-z]+_\w+)[(=]|\b(?i:use|call|pass|set|with|via) ([a-z]+_\w+)\b(?![./]\w)"
    pointed_at = {"".join(groups) for groups in re.findall(used, verdict.text)}
    for word in dict.fromkeys(re.findall(r"\b[a-z]\w+", verdict.text)):
        if word in own or word.startswith("mcp_") or not (word in pointed_at or "_" in word or word == "cronjob"):
            continue
        if word in trial.seen.registered:
            if verdict.status == "live" and word not in {*trial.before["enabled"], *trial.tools}:
                yield f"names the tool {word}, which is disabled"
        elif word in RENAMED and RENAMED[word] in trial.own_tools:
            yield f"names {word}, which is now {RENAMED[word]}"
        elif "_" in word and word not in trial.vocabulary and (word in pointed_at or word in RENAMED.values()):
            yield f"names {word}, which is no tool or parameter of this Hermes"


JUDGES = {"tool": _judge_tool, "parameter": _judge_tool, "prompt": _judge_constant, "rewrite": _judge_rewrite}


def _judge(trial: _Trial, wording: Wording) -> Verdict:
    """The verdict of the entry's own judge, and what holds for entries of every kind."""
    verdict = JUDGES[wording.kind](trial, wording)
    if not verdict.own:
        return verdict
    if wording.name in LOCAL_ONLY and trial.seen.backend != "local":
        return replace(verdict, status="inactive", detail=f"not sent with the {trial.seen.backend} backend")
    if why := _fallback(trial, wording, verdict):
        detail = f"{why}, so Hermes's own text is sent"
        return replace(verdict, status="inactive", detail=detail, warnings=(detail,))
    own, warnings = "\n".join(verdict.own), [*verdict.warnings, *_name_warnings(trial, wording, verdict)]
    if len(verdict.text) > len(own) and wording.name != "host_line_template":
        warnings.append(f"is longer than Hermes's text ({len(verdict.text)} characters against {len(own)})")
    return replace(verdict, warnings=() if verdict.text == own else tuple(warnings))


def _schemas_intact(trial: _Trial) -> bool:
    """Only descriptions changed, and the side path only if that was asked for."""
    gone = {"memory"} if trial.config["memory_read_only"] else set()
    own = {route: [each for each in trial.before[route] if each["name"] not in gone] for route in ("tools", "side")}
    side_kept = trial.config["compact_tool_search_schemas"] or own["side"] == trial.after["side"]
    return side_kept and all(_without_prose(own[route]) == _without_prose(trial.after[route]) for route in own)


def _index_works(trial: _Trial) -> bool:
    """Every name is still listed, with a description exactly where the config keeps one."""
    everything = trial.config["skill_index_descriptions"] == "all"
    kept = {"hermes-agent", *trial.config["skill_description_exception_skills"]}
    for _, before, after in trial.prompts():
        own, index = _skill_rows(_split_skills(before)[2]), _split_skills(after)[2]
        rows, demoted = _skill_rows(index), ", ".join(re.findall(r"\[names only\]: (.*)", index)).split(", ")
        for name, description in own.items():
            wanted = description if name in kept or (everything and name not in demoted) else ""
            listed = name in rows or name in demoted
            if not listed or (rows.get(name, "") != wanted and name != "hermes-agent"):
                return False
    return True


def _gate_works(trial: _Trial) -> bool:
    def categories(request: Config, mark: str) -> set[str]:
        return set(re.findall(rf"(?m)^  ([\w-]+){mark}:", _split_skills(request["prompt"])[2]))

    chosen, demoted = trial.config["skill_index_categories"], r" \[names only\]"
    present = categories(trial.seen.before["sample"], f"(?:{demoted})?")
    wanted = categories(trial.seen.before["workspace"], demoted) if chosen is None else present & set(chosen)
    outside = trial.config["skill_index_gate"] == "focus" or categories(trial.seen.before["sample"], demoted)
    found = [categories(trial.seen.after[name], demoted) for name in ("workspace", "sample")]
    return found == [wanted, wanted if outside else set()]


def _has_memories(trial: _Trial, scenario: str) -> list[bool]:
    return [text in trial.seen.after[scenario]["prompt"] for text in SAMPLE_MEMORIES.values()]


def _frame_works(trial: _Trial) -> bool:
    prompt = trial.seen.after["sample"]["prompt"]
    return all(_has_memories(trial, "sample")) and not any(
        f"\u2550\n{each}" in prompt for each in SAMPLE_MEMORIES.values()
    )


def _read_only_works(trial: _Trial) -> bool:
    shown = all(_has_memories(trial, "sample") + _has_memories(trial, "memory off"))
    told = "Memory is read-only" in trial.after["prompt"]
    return shown and told and not any(_has_memories(trial, "subagent")) and not trial.seen.memory_writable


def _judge_switches(trial: _Trial) -> Iterator[Override]:
    """The keys that are switches. Each is (in use, its check, the value that turns it off)."""
    config = trial.config
    own_gate = config["skill_index_gate"] == "focus_and_coding" and config["skill_index_categories"] is None
    switches = {
        "skill_index_descriptions": (True, _index_works, '"all"'),
        "skill_index_gate": (not own_gate, _gate_works, '"focus_and_coding"'),
        "memory_block_compact": (config["compact_rewrites"].get("memory_block_compact"), _frame_works, "false"),
        "memory_read_only": (config["memory_read_only"], _read_only_works, "false"),
    }
    for name, (in_use, works, off) in switches.items():
        if in_use and not works(trial):
            yield Override(name, "setting", "dead", f"has no effect on this Hermes; set it to {off}")
        elif in_use:
            yield Override(name, "setting", "conditional" if name == "skill_index_gate" else "live")
    if not _schemas_intact(trial):
        yield Override("tool schemas", "setting", "dead", "the tool list is not what the config asks for")
    listed = _skill_rows(_split_skills(trial.before["prompt"])[2])
    for name in config["skill_description_exception_skills"]:
        if name not in listed:
            yield Override(name, "skill", "inactive", f"not in your skill index.{_nearest(name, listed)}")


def _prompt_parts(trial: _Trial) -> Iterator[Part]:
    before, after = trial.before["prompt"], trial.after["prompt"]
    skills = [_split_skills(prompt) for prompt in (before, after)]
    pairs = {"skill index": (skills[0][2], skills[1][2])}
    entries = {"skills_preamble": skills[0][1] + skills[0][3], **trial.config["compact_rewrites"]}
    for name in (name for name, rule in REWRITE_RULES.items() if rule is not _flag):
        pairs[name] = trial.rewritten(Wording(name, "rewrite", entries.get(name)), "yours")
    for name, own in sorted(trial.constants.items(), key=lambda item: -len(item[1])):
        pairs[name] = (own.strip(), trial.expected["yours"][name].strip())
    before, after = (each[0] + each[2] + each[1] + each[3] + each[4] for each in skills)
    for name, (own, text) in pairs.items():
        if own and own in before and text in after:
            before, after = before.replace(own, "", 1), after.replace(text, "", 1)
            yield Part(name, "prompt", _size(own), _size(text))
    yield Part("rest of the prompt", "prompt", _size(before), _size(after))


def _saving(trial: _Trial) -> Saving:
    def as_sent(function: Optional[Config]) -> str:
        definition = {"type": "function", "function": function}
        return json.dumps(definition, ensure_ascii=False, separators=(",", ":")) if function else ""

    sent = _by_name(trial.after["tools"])
    parts = [
        Part(name, "tool", _size(as_sent(own)), _size(as_sent(sent.get(name))))
        for name, own in _by_name(trial.before["tools"]).items()
    ]
    parts = sorted([*parts, *_prompt_parts(trial)], key=lambda part: -part.before.chars)
    before, after = (
        _size(f"{request['prompt']}[{','.join(map(as_sent, request['tools']))}]")
        for request in (trial.before, trial.after)
    )
    return Saving(before, after, round(100 * (1 - after.tokens / before.tokens), 1), tuple(parts))


def _review(trial: _Trial, accepted: dict[str, Any]) -> Review:
    overrides, texts, drifted = [], {}, {}
    for wording in _wordings(trial.config):
        name, verdict = wording.name, _judge(trial, wording)
        changes: tuple[str, ...] = ()
        if verdict.reference is not None:
            signatures = trial.config["reviewed"].get(wording.record_name, [])
            key = wording.record_name if signatures else name
            texts[key], known = verdict.reference, accepted.get(key)
            if changes := _drift(verdict.reference, known if isinstance(known, str) else None, signatures):
                drifted[name] = key
                warning = f"Hermes's text has changed; see --diff {name}, then --accept {name}"
                verdict = replace(verdict, warnings=(warning, *verdict.warnings))
        own = "\n".join(verdict.own)
        overrides.append(
            Override(name, wording.kind, verdict.status, verdict.detail, own, verdict.text, verdict.warnings, changes)
        )
    overrides += _judge_switches(trial)
    notes = [f"{override.name}: {warning}" for override in overrides for warning in override.warnings]
    notes += [f"a block could not hook into this Hermes ({error})" for error in trial.seen.errors]
    if cause := trial.seen.settings_error:
        notes.append(f"Hermes's config.yaml could not be read ({cause}); figures are for default settings")
    return Review(tuple(overrides), tuple(notes), _saving(trial), texts, drifted)


def _raise_for_faults(review: Review, *, skip_missing: bool, strict: bool) -> None:
    fatal = ("dead",) if skip_missing else ("dead", "missing")
    if faults := [override for override in review.overrides if override.status in fatal]:
        only_missing = all(override.status == "missing" for override in faults)
        raise LeanError(
            "The config does not fit this Hermes:" + _bullets(f"{each.name}: {each.detail}" for each in faults),
            "Rename or remove those entries, or add --skip-missing to apply the rest."
            if only_missing
            else "Remove those entries (null in a later file takes one back), or update hermes-lean.",
            "missing" if only_missing else "error",
        )
    if strict:
        _raise_for_warnings(review.warnings)


def _raise_for_warnings(warnings: Sequence[str]) -> None:
    if warnings:
        raise LeanError(
            "--strict treats these warnings as failures:" + _bullets(warnings),
            "Mend the wording, or settle changed text with --diff and --accept.",
        )


def _captured(installed: Config, live: Seen, own: Seen) -> Config:
    """A config that gives the request in `live`. Entries of our own blocks stay as they were written."""

    def written(entry: Any) -> Any:
        return entry if isinstance(entry, (str, bool)) else {"optional": entry[0], "text": entry[1]}

    def entry_for(function: Config, path: str) -> Any:
        name, texts = function["name"], _descriptions(function, path)
        hermes_says = _descriptions(_by_name(own.before["yours"]["tools"]).get(name), path)
        built = name in own.dynamic or re.fullmatch(BUILT_AT_RUN_TIME, f"{name}.{path}".rstrip("."))
        constant = not built and len(set(texts)) == 1 and texts == _descriptions(own.registered.get(name), path)
        if constant or texts != hermes_says:
            return texts[0]
        return {"_now": texts[0], "text": [{"copy": "(?s).*"}]}  # built at run time, so it must stay live

    config: Config = {"skill_index_descriptions": "all", "skill_index_gate": "focus_and_coding", **installed}
    tools, parameters = {}, {}
    for function in live.after["yours"]["tools"]:
        tools[function["name"]] = entry_for(function, "")
        described = (path for path, each in _parameters(function.get("parameters")) if each.get("description"))
        parameters[function["name"]] = {path: entry_for(function, path) for path in described}
    for tool, entries in installed.get("parameter_descriptions", {}).items():
        parameters[tool] = {**parameters.get(tool, {}), **{path: written(each) for path, each in entries.items()}}
    prompts = "\n".join(request["prompt"] for request in live.after.values())
    constants = {
        name: text
        for name, text in live.live_constants.items()
        if name.startswith("PLATFORM_HINTS__") or (text.strip() and text.strip() in prompts)
    }
    for key, found in (("tool_descriptions", tools), ("prompt_strings", constants), ("compact_rewrites", {})):
        config[key] = {**found, **{name: written(entry) for name, entry in installed.get(key, {}).items()}}
    return {**config, "parameter_descriptions": parameters}


# ======================================================================================================
# 9. Operations
# ======================================================================================================

RESTART_NOTE = "Quit Hermes fully (and restart its gateway, if you run one), then start a new chat."
INSTALL_RECORD: Config = {"verified": {}, "accepted": {}, "saving": [], "warnings": [], "skipped": []}
WINDOW_RECORD: Config = {"hermes_root": "", "add_configs": []}


@dataclass(frozen=True)
class Options:
    """What the operations share; each field matches a command-line option."""

    hermes_root: Optional[Path] = None
    python: Optional[Path] = None
    configs: tuple[Path, ...] = ()
    add_configs: tuple[Path, ...] = ()
    skip_missing: bool = False
    strict: bool = False


@dataclass(frozen=True)
class Plan:
    """The four files as they are and as they would be, and what is on record about this install."""

    hermes: Hermes
    config_files: tuple[str, ...]
    config: Config
    current: dict[str, bytes]
    wanted: dict[str, bytes]
    state_file: Path
    record: Config

    @property
    def due(self) -> tuple[str, ...]:
        return tuple(name for name in self.wanted if self.wanted[name] != self.current[name])

    def result(self, action: str, state: str, message: str, review: Optional[Review] = None) -> Result:
        result = Result(action, state, message, str(self.hermes.root), config_files=self.config_files)
        if review is None:
            return result
        found = {name: getattr(review, name) for name in ("saving", "overrides", "warnings", "skipped")}
        return replace(result, **found)


def _silent(step: str) -> None:
    """The default for `progress`."""


def data_folder(hermes: Optional[Hermes] = None) -> Path:
    """Where overrides/, overrides.d/ and the saved state are."""
    if chosen := os.environ.get("HERMES_LEAN_HOME"):
        return Path(chosen).expanduser().absolute()
    if PACKAGE_DATA.is_dir():
        return (hermes.home if hermes else _home_of(_ambient_profile())) / "hermes-lean"
    return SCRIPT_FOLDER


def config_files(options: Options, hermes: Optional[Hermes] = None) -> list[Path]:
    """The config files, in merge order."""
    with contextlib.suppress(LeanError):
        hermes = hermes or find_hermes(options.hermes_root)
    return _layer_paths(data_folder(hermes), options.configs, options.add_configs)


def _plan(options: Options, hermes: Hermes) -> Plan:
    paths, state_file = config_files(options, hermes), data_folder(hermes) / STATE_FILE
    config, current = load_config(paths), _read_targets(hermes.root)
    wanted = {name: _with_block(source, name, config) for name, source in current.items()}
    record = _load_record(state_file, str(hermes.root), INSTALL_RECORD)
    return Plan(hermes, tuple(map(str, paths)), config, current, wanted, state_file, record)


def _tried(plan: Plan, options: Options, progress: Progress) -> _Trial:
    python = _find_python(plan.hermes, options.python)
    progress("Building Hermes's real requests, without and with the new wording")
    return _Trial(plan.config, _probe(plan.hermes, python, plan.wanted, plan.config), plan.hermes)


def _reviewed(plan: Plan, options: Options, progress: Progress) -> Review:
    return _review(_tried(plan, options, progress), plan.record["accepted"])


def _standing(plan: Plan) -> tuple[str, str]:
    """(state, reason), from the files alone."""
    verified = plan.record["verified"]
    if plan.due:
        patched = any(_find_blocks(source, name) for name, source in plan.current.items())
        return "needs_apply", "The blocks in Hermes are not current." if patched else "Hermes has its own wording."
    if not verified:
        return "needs_apply", "The blocks are in place, but were never verified on this Hermes."
    sources = _source_files(plan.hermes.root, BLOCKS)
    if verified.get("targets") != _digest(*plan.current.values()) or (
        verified.get("stat") != _stat_print(sources) and verified.get("content") != _content_print(sources)
    ):
        return "needs_apply", "Hermes has changed since the blocks were verified."
    return "ok", "The blocks are current, and were verified on this Hermes."


def _saving_between(numbers: list[Any]) -> Optional[Saving]:
    if len(numbers) != 5 or not all(isinstance(each, (int, float)) for each in numbers):
        return None
    return Saving(Size(*numbers[:2]), Size(*numbers[2:4]), numbers[4])


def check(options: Options) -> Result:
    """Is an apply due? Writes nothing, and runs none of Hermes's code. The saving is the last one measured."""
    plan = _plan(options, find_hermes(options.hermes_root))
    _refuse_unwritable(plan.hermes.root, plan.due)
    state, reason = _standing(plan)
    record = plan.record if state == "ok" else INSTALL_RECORD
    warnings, skipped = tuple(map(str, record["warnings"])), tuple(map(str, record["skipped"]))
    if options.strict:
        _raise_for_warnings(warnings)
    if skipped:
        reason += f" Skipped, as missing from it: {', '.join(skipped)}."
    result = replace(plan.result("check", state, reason), changed=plan.due, warnings=warnings, skipped=skipped)
    return replace(result, saving=_saving_between(plan.record["saving"]))


def verify(options: Options, progress: Progress = _silent) -> Result:
    """The full verification of the would-be files. Writes nothing."""
    plan = _plan(options, find_hermes(options.hermes_root))
    review = _reviewed(plan, options, progress)
    _raise_for_faults(review, skip_missing=options.skip_missing, strict=options.strict)
    state, reason = _standing(plan)
    return replace(plan.result("verify", state, f"The config works on this Hermes. {reason}", review), changed=plan.due)


def apply(options: Options, progress: Progress = _silent) -> Result:
    """Verify the would-be files, then write them all or none. Unverified code never lands in Hermes."""
    from concurrent.futures import ThreadPoolExecutor

    hermes = find_hermes(options.hermes_root)
    with _locked(hermes.root, progress):
        plan = _plan(options, hermes)
        _refuse_unwritable(hermes.root, plan.due)
        sources = _source_files(hermes.root, BLOCKS)
        with ThreadPoolExecutor() as meanwhile:
            content = meanwhile.submit(_content_print, sources)
            review = _reviewed(plan, options, progress)
        verified = {"stat": _stat_print(sources), "content": content.result()}
        _raise_for_faults(review, skip_missing=options.skip_missing, strict=options.strict)
        if _stat_print(_source_files(hermes.root, BLOCKS)) != verified["stat"]:
            raise LeanError("Hermes changed while it was being verified.", "Let the update finish, then run again.")
        before, after = review.saving.before, review.saving.after
        record = {
            "verified": {**verified, "targets": _digest(*plan.wanted.values())},
            "accepted": {**plan.record["accepted"], **review.settled()},
            "saving": [before.chars, before.tokens, after.chars, after.tokens, review.saving.percent],
            "warnings": review.warnings,
            "skipped": review.skipped,
        }
        if plan.due:
            progress("Backing up and writing")
        backups = _write_targets(
            hermes.root, plan.current, plan.wanted, _record_change(plan.state_file, str(hermes.root), record)
        )
    message = f"Applied and verified. {RESTART_NOTE}" if plan.due else f"Already in place, and verified. {RESTART_NOTE}"
    return replace(plan.result("apply", "ok", message, review), changed=plan.due, backups=backups)


def restore(options: Options, progress: Progress = _silent, *, dry_run: bool = False, purge: bool = False) -> Result:
    """Remove the blocks and, with `purge`, our backups. Reads no config, and runs none of Hermes's code."""
    root, backups = find_hermes(options.hermes_root).root, tuple[str, ...]()
    with contextlib.nullcontext() if dry_run else _locked(root, progress):
        current = _read_targets(root, need_all=False)
        wanted = {name: _without_blocks(source, name) for name, source in current.items()}
        due = tuple(name for name in current if wanted[name] != current[name])
        _refuse_unwritable(root, due)
        if not dry_run:
            backups = _write_targets(root, current, wanted)
        if purge and not dry_run:
            _discard(path for name in BLOCKS for path in _left_beside(root / name, ".bak"))
            backups = tuple(str(path) for name in BLOCKS for path in _left_beside(root / name, ".bak"))
            if not backups:
                with contextlib.suppress(LeanError):  # three idle lines in .git are no reason to fail
                    _commit(_git_exclude_change(root, hide=False))
    done = "A restore would remove the blocks." if dry_run else f"Hermes has its own wording again. {RESTART_NOTE}"
    stuck = tuple(f"{path} could not be deleted; delete it by hand" for path in backups if purge)
    message = done if due else "Hermes holds no blocks."
    return Result("restore", "ok", message, str(root), changed=due, backups=backups, warnings=stuck)


def report(options: Options, progress: Progress = _silent) -> Result:
    """Hermes's own size beside the size with this config, and each override beside Hermes's text."""
    plan = _plan(options, find_hermes(options.hermes_root))
    review = _reviewed(plan, options, progress)
    if options.strict:
        _raise_for_faults(review, skip_missing=options.skip_missing, strict=True)
    state, reason = _standing(plan)
    return plan.result("report", state, f"The first request of a new chat, with this config. {reason}", review)


def _named(review: Review, name: str) -> list[Override]:
    """The overrides that NAME stands for: a tool's name takes in its parameters. No name: those that drifted."""
    found = [each for each in review.overrides if (f"{each.name}.".startswith(f"{name}.") if name else each.changes)]
    if name and not found:
        raise LeanError(
            f'The config has no override called "{name}".{_nearest(name, (each.name for each in review.overrides))}',
            "Name a tool, tool.parameter, a constant or a rewrite, or give no name for all that changed.",
        )
    return found


def diff(options: Options, name: str = "", progress: Progress = _silent) -> Result:
    """What Hermes changed under the overrides since they were accepted."""
    plan = _plan(options, find_hermes(options.hermes_root))
    review = _reviewed(plan, options, progress)
    shown = tuple(_named(review, name))
    count = sum(bool(each.changes) for each in shown)
    message = f"Hermes's text has changed under {count} override(s)." if count else "Hermes's text has not changed."
    if options.strict:
        _raise_for_warnings([f"{each.name}: {warning}" for each in shown for warning in each.warnings])
    return replace(plan.result("diff", "ok", message), overrides=shown)


def accept(options: Options, name: str = "", progress: Progress = _silent, *, exact: bool = False) -> Result:
    """Record that the overrides fit Hermes's present text. With `exact`, a tool's name leaves out its parameters."""
    hermes = find_hermes(options.hermes_root)
    with _locked(hermes.root, progress):
        plan = _plan(options, hermes)
        trial = _tried(plan, options, progress)
        review = _review(trial, plan.record["accepted"])
        names = [each.name for each in _named(review, name) if each.changes and (each.name == name or not exact)]
        accepted = {**plan.record["accepted"], **review.settled(names)}
        review = _review(trial, accepted)
        record = {**plan.record, "accepted": accepted, **({} if plan.due else {"warnings": review.warnings})}
        _commit([_record_change(plan.state_file, str(hermes.root), record)])
    message = f"Accepted: {', '.join(names)}." if names else "Nothing had changed; the present text is on record."
    return plan.result("accept", "ok", message, review)


def capture(options: Options, file: Path, progress: Progress = _silent) -> Result:
    """Save what Hermes sends now as a config. Reads no config."""
    hermes = find_hermes(options.hermes_root)
    file, current = file.expanduser().resolve(), _read_targets(hermes.root)
    python = _find_python(hermes, options.python)
    in_use = [*(hermes.root / name for name in BLOCKS), *(path.resolve() for path in options.add_configs)]
    if file in in_use or file.is_dir():
        raise LeanError(f"A capture cannot be saved as {file}, which is in use.", "Name another .json file.")
    installed = _config_in_blocks(current)
    wide = {**load_config([]), "prompt_strings": {"PLATFORM_HINTS__cli": ""}}  # asks for every usual scenario
    clean = {name: _without_blocks(source, name) for name, source in current.items()}
    progress("Building Hermes's real requests")
    live = _probe(hermes, python, current, wide)
    own = live if installed or clean == current else _probe(hermes, python, clean, wide)
    text = json.dumps(_captured(installed, live, own), ensure_ascii=False, indent=2) + "\n"
    backups = _commit([Change(file, _bytes_of(file), text.encode(), keep_backup=True)])
    return Result("capture", "ok", f"Saved the live wording as {file}.", str(hermes.root), (str(file),), backups)


def update(options: Options, progress: Progress = _silent, *, output: Optional[int] = None) -> Result:
    """Run `hermes update`, then apply whether or not that worked. `output` is a file descriptor for its text."""
    import subprocess

    hermes = find_hermes(options.hermes_root)
    progress("Running `hermes update`")
    try:
        with _explained("start `hermes update`", "Run it yourself."):
            command = [_find_launcher(hermes, options.python), "update"]
            environment = {**os.environ, "HERMES_HOME": str(hermes.profile)}
            code = subprocess.run(command, env=environment, stdout=output, check=False).returncode
        failure = f"`hermes update` failed with exit code {code}." if code else ""
    except LeanError as error:
        failure = error.problem
    try:
        result = replace(apply(options, progress), action="update")
    except LeanError as error:
        raise LeanError(f"{failure or '`hermes update` finished.'} {error.problem}", error.remedy, error.code) from None
    if not failure:
        return result
    return replace(
        result, state="error", message=f"{failure} Next step: run it yourself. The wording: {result.message}"
    )


def skill_settings(options: Options) -> SkillSettings:
    """The installed skills and the gate, for the window. Runs none of Hermes's code."""
    hermes = find_hermes(options.hermes_root)
    paths, private = config_files(options, hermes), data_folder(hermes) / PRIVATE_FILE
    config, key = load_config(paths), "skill_description_exception_skills"
    others = [(path, layer) for path, layer in _read_layers(paths) if path != private]
    locked = {name: path.name for path, layer in others for name in layer.get(key) or [] if name in config[key]}
    names = sorted({*_skill_names(hermes.profile), *config[key]}, key=str.lower)
    later = [
        path for path in paths if path in options.add_configs or (path.parent == private.parent and path > private)
    ]
    gate_files = [path.name for path, layer in others if path in later and "skill_index_gate" in layer]
    skills = tuple(Skill(name, name in config[key], locked.get(name, "")) for name in names)
    return SkillSettings(skills, config["skill_index_gate"], gate_files[-1] if gate_files else "")


def _edit_private(options: Options, key: str, edit: Callable[[Any], Any]) -> None:
    path = data_folder(find_hermes(options.hermes_root)) / PRIVATE_FILE
    old, text, layer = _bytes_of(path), "{}\n", {}
    if old is not None:
        text, layer = _decode(old, path), _read_layers([path])[0][1]
    _commit([Change(path.resolve(), old, _with_key(text, key, edit(layer.get(key))).encode())])


def keep_description(options: Options, skill: str, keep: bool) -> None:
    """Put a skill on the private file's allowlist, or take it off. A broken file is left alone."""

    def edit(names: Optional[list[str]]) -> list[str]:
        return [name for name in names or [] if name != skill] + ([skill] if keep else [])

    _edit_private(options, "skill_description_exception_skills", edit)


def set_gate(options: Options, gate: str) -> None:
    """Set skill_index_gate in the private file. A broken file is left alone."""
    faults: Faults = []
    CONFIG_KEYS["skill_index_gate"][0](gate, "skill_index_gate", faults)
    if faults:
        raise LeanError(faults[0], "Choose one of those.")
    _edit_private(options, "skill_index_gate", lambda _: gate)


def remembered_options() -> Options:
    """The folder and the added config files that the window last used."""
    record = _load_record(data_folder() / WINDOW_FILE, "window", WINDOW_RECORD)
    root = Path(record["hermes_root"]) if record["hermes_root"] else None
    return Options(root, add_configs=tuple(Path(str(each)) for each in record["add_configs"]))


def remember_options(options: Options) -> None:
    record = {"hermes_root": str(options.hermes_root or ""), "add_configs": list(map(str, options.add_configs))}
    _commit([_record_change(data_folder() / WINDOW_FILE, "window", record)])


# ======================================================================================================
# 10. Command line
# ======================================================================================================

BAR_WIDTH = 24


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LeanError(f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.", "usage")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        description="Put shorter tool and prompt wording into Hermes Agent. With no action: show the plan, ask, apply.",
        epilog="Exit codes: 0 done, 1 failed and undone, 2 wrong usage, 3 an apply is due, 130 interrupted.",
        allow_abbrev=False,
        formatter_class=functools.partial(argparse.HelpFormatter, width=79),  # asking the terminal slows --check
    )

    def path(text: str) -> Path:
        if not text.strip():
            raise argparse.ArgumentTypeError("the path is empty")
        return Path(os.path.expanduser(text.rstrip('"')))  # cmd.exe turns "C:\folder\" into C:\folder"

    action = parser.add_mutually_exclusive_group().add_argument
    action("--restore", action="store_true", help="remove the blocks from Hermes")
    action("--capture", type=path, metavar="FILE", help="save the live wording as a config")
    action("--report", action="store_true", help="show the saving per tool and per prompt block")
    action("--diff", nargs="?", const="", metavar="NAME", help="show what Hermes changed under your wording")
    action("--accept", nargs="?", const="", metavar="NAME", help="record that your wording still fits")
    action("--update", action="store_true", help="run `hermes update`, then apply")
    action("--version", action="store_true", help="show hermes-lean's version")
    add = parser.add_argument
    add("-y", "--yes", action="store_true", help="apply without asking")
    add("--check", action="store_true", help="dry run: write nothing, and run none of Hermes's code")
    add("--exit-code", action="store_true", help="with --check: exit 3 if an apply is due")
    add("--verify", action="store_true", help="with --check: run the full verification too")
    add("--purge", action="store_true", help="with --restore: delete our backups too")
    add("--config", type=path, action="append", default=[], metavar="F", help="base config (repeatable)")
    add("--add-config", type=path, action="append", default=[], metavar="F", help="extra config (repeatable)")
    add("--hermes-root", type=path, metavar="P", help="Hermes's checkout, or the Hermes home")
    add("--python", type=path, metavar="P", help="Hermes's interpreter")
    add("--skip-missing", action="store_true", help="apply the rest when names are gone from Hermes")
    add("--strict", action="store_true", help="treat warnings as failures")
    add("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args(argv)
    actions = ("restore", "capture", "report", "diff", "accept", "update", "version", "verify", "check")
    args.action = next((name for name in actions if getattr(args, name) not in (None, False)), "apply")
    if args.check and args.action not in ("check", "verify", "restore"):
        parser.error(f"--check does not go with --{args.action}")
    if (args.verify or args.exit_code) and (args.restore or not args.check):
        parser.error("--verify and --exit-code go with --check, and not with --restore")
    if args.purge and not args.restore:
        parser.error("--purge goes with --restore")
    return args


def _wrapped(label: str, text: str) -> str:
    import textwrap

    return textwrap.fill(text, 100, initial_indent=label, subsequent_indent="    ", break_on_hyphens=False)


def _status_lines(overrides: Sequence[Override]) -> Iterator[str]:
    def having(status: str) -> list[Override]:
        return [each for each in overrides if each.status == status]

    def names(group: Sequence[Override]) -> str:
        """Many parameters are counted, not named."""
        parameters = [each.name for each in group if each.kind == "parameter"]
        counted = [f"{len(parameters)} parameters (--json names them)"] if len(parameters) > 8 else parameters
        return ", ".join([*(each.name for each in group if each.kind != "parameter"), *counted])

    yield f"Live in your request: {len(having('live'))} overrides."
    if group := having("conditional"):
        yield _wrapped("Verified for other models, platforms or settings: ", names(group))
    for detail in dict.fromkeys(each.detail for each in having("inactive")):
        yield _wrapped(f"Inactive ({detail}): ", names([each for each in having("inactive") if each.detail == detail]))
    if group := having("absent"):
        yield _wrapped("Optional, and not in this Hermes: ", names(group))
    yield from (f"Skipped: {each.name}: {each.detail}" for each in having("missing") + having("dead"))


def _saving_line(saving: Saving) -> str:
    before, after = saving.before, saving.after
    return (
        f"Before {before.chars:,} characters (about {before.tokens:,} tokens), after {after.chars:,} "
        f"(about {after.tokens:,}): {abs(saving.percent):.1f}% {'less' if saving.percent >= 0 else 'more'} "
        "per request. Token counts are estimates."
    )


def _report_lines(saving: Saving) -> Iterator[str]:
    largest = max(part.before.chars for part in saving.parts) or 1
    width = max(len(part.name) for part in saving.parts)
    yield f"\n{'':{width + 7}} {'characters':^15}  {'~tokens':^13}  # sent, . saved"
    yield f"{'':{width + 7}} {'Hermes':>7} {'ours':>7}  {'Hermes':>6} {'ours':>6}"
    for part in saving.parts:
        whole, sent = (-(-BAR_WIDTH * min(size.chars, largest) // largest) for size in (part.before, part.after))
        bar = ("#" * sent).ljust(whole, ".") + ("  uncompacted" if part.before == part.after else "")
        sizes = f"{part.before.chars:7,} {part.after.chars:7,}  {part.before.tokens:6,} {part.after.tokens:6,}"
        yield f"{part.kind:6} {part.name:{width}} {sizes}  {bar}"
    yield ""


def _diff_lines(override: Override) -> Iterator[str]:
    sections = {
        "Hermes changed": "\n".join(override.changes) or "(nothing)",
        "Hermes's text now": override.hermes_text or override.detail,
        "Your wording": override.text or "(empty)",
    }
    yield f"\n== {override.name} =="
    for title, text in sections.items():
        yield f"{title}:" + "".join(f"\n    {line}" for line in text.splitlines())


def _result_lines(result: Result, *, dry_run: bool) -> Iterator[str]:
    yield f"Hermes: {result.root}"
    yield from (f"Config: {path}" for path in result.config_files)
    if result.changed and result.action != "capture":
        yield f"{'Would change' if dry_run else 'Changed'}: {', '.join(result.changed)}"
    if result.backups:
        yield f"Backups: {len(result.backups)}, beside the files, such as {result.backups[0]}"
    if result.action == "diff":
        yield from (line for override in result.overrides for line in _diff_lines(override))
    elif result.action == "report" and result.saving:
        yield from _report_lines(result.saving)
    elif result.overrides and result.action != "accept":
        yield from _status_lines(result.overrides)
    yield from (f"Warning: {warning}" for warning in result.warnings)
    if result.state != "error":
        yield ("An apply is due. " if result.state == "needs_apply" else "") + result.message
    if result.saving and result.action not in ("check", "accept"):
        yield _saving_line(result.saving)


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _confirm(options: Options) -> None:
    """Show the plan and ask. Raises unless the answer is yes."""
    plan = check(replace(options, strict=False))
    _tell("\n".join(_result_lines(plan, dry_run=True)))
    if not (sys.stdin and sys.stdin.isatty()):
        raise LeanError("There is no terminal to ask in.", "Run again with --yes.")
    print("Verify, back up and apply? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise LeanError("You did not say yes.", "Run again and answer y, or pass --yes.")


def _run(args: argparse.Namespace) -> Result:
    options = Options(
        args.hermes_root, args.python, tuple(args.config), tuple(args.add_config), args.skip_missing, args.strict
    )

    def progress(step: str) -> None:
        _tell(f"{step}...")

    if args.action == "apply" and not args.yes:
        _confirm(options)
    actions: dict[str, Callable[[], Result]] = {
        "apply": lambda: apply(options, progress),
        "check": lambda: check(options),
        "verify": lambda: verify(options, progress),
        "restore": lambda: restore(options, progress, dry_run=args.check, purge=args.purge),
        "capture": lambda: capture(options, args.capture, progress),
        "report": lambda: report(options, progress),
        "diff": lambda: diff(options, args.diff, progress),
        "accept": lambda: accept(options, args.accept, progress),
        "update": lambda: update(options, progress, output=2 if args.json else None),
    }
    return actions[args.action]()


def _outcome(argv: Sequence[str]) -> tuple[int, Config, str]:
    """(exit code, the JSON object, the text for standard output)."""
    try:
        args = _parse(argv)
        if args.version:
            return 0, {"action": "version", "state": "ok"}, f"hermes-lean {__version__}"
        with _on_stop_signals(signal.default_int_handler):
            result = _run(args)
        if result.state == "error":
            _tell(f"Error: {result.message}")
        code = 1 if result.state == "error" else 3 if args.exit_code and result.state != "ok" else 0
        return code, asdict(result), "\n".join(_result_lines(result, dry_run=args.check))
    except KeyboardInterrupt:
        failure = LeanError(
            "Interrupted. No change was left half made.", "Run --check to see where things stand.", "interrupted"
        )
    except Exception as error:
        failure = explain(error)
    untouched = failure.code in ("error", "missing") and "--update" not in argv
    _tell(f"Error: {failure}\nNothing was changed." if untouched else f"Error: {failure}")
    details = {"problem": failure.problem, "remedy": failure.remedy, "code": failure.code}
    answer = {"state": "not_found" if failure.code == "not_found" else "error", "message": failure.problem}
    return {"usage": 2, "interrupted": 130}.get(failure.code, 1), {**answer, "error": details}, ""


def main(argv: Optional[Sequence[str]] = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):  # a legacy console cannot show every path or text
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    code, answer, text = _outcome(argv)
    try:
        if "--json" in argv or text:
            print(json.dumps({**answer, "version": __version__}, indent=2) if "--json" in argv else text, flush=True)
    except OSError:  # the reader has gone, as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return code


if __name__ == "__main__":
    sys.exit(main())
