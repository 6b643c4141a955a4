"""Gather every text that a real Hermes install can send, for record_wording.py. Linux only.

Hermes builds much of its prose at run time, so each of the VARIANTS below is tried in a process of its own.
That process runs this same file with Hermes's interpreter, in a scratch home and with no network.
The install is only read.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

Texts = dict[str, list[str]]  # an entry's name, such as "tool terminal": its distinct texts
Found = Iterator[tuple[str, str]]  # (an entry's name, one text)

MADE_UP = "/made-up"  # stands for the scratch folder in the texts, so that two runs agree
SECONDS_PER_VARIANT = 300


class GatherError(Exception):
    """Hermes's texts could not be had."""


# ---- What is tried ----


@dataclass(frozen=True)
class Variant:
    """One way to set Hermes up. A release ignores the settings and answers that it does not know."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)  # for config.yaml, by dotted name
    environment: dict[str, str] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)  # what a function returns, where no setting decides it
    home: str = "user/.hermes"  # in the scratch folder


KEYS = dict.fromkeys(["FAL_KEY", "TAVILY_API_KEY", "XAI_API_KEY"], "dummy-not-a-key")
OPS_TOOLSETS = ["terminal", "kanban", "cronjob", "web", "x_search", "video_gen", "memory", "skills"]
NATIVE_VISION = "tools.vision_tools._should_use_native_vision_fast_path"
EDIT_ONLY_MODEL = {"provider": "Made-up", "model": "Editor", "modalities": ["image"], "max_reference_images": 0}


def _discord_bot(*, has_intents: bool) -> dict[str, Any]:
    """Hermes would ask Discord what the bot may do."""
    capabilities = {"detected": True, "has_members_intent": has_intents, "has_message_content": has_intents}
    return {
        "tools.discord_tool._get_bot_token": "dummy-not-a-token",
        "tools.discord_tool._detect_capabilities": capabilities,
        "tools.discord_tool._detect_capabilities_nonblocking": capabilities,
    }


VARIANTS = [
    Variant("default"),
    Variant(
        "other limits, Claude, nothing deferred",
        settings={
            "model.default": "claude-sonnet-4-5",
            "model.supports_vision": True,
            "tools.tool_search.enabled": "off",
            "delegation.max_concurrent_children": 17,
            "delegation.max_spawn_depth": 3,
            "delegation.independent_completions": True,
            "code_execution.mode": "strict",
            "code_execution.timeout": 420,
            "code_execution.max_tool_calls": 77,
            "terminal.timeout": 240,
            "file_read_max_chars": 70000,
            "memory.memory_enabled": False,
            "browser.backend": "browser-use",
            "browser.use_real_profile": True,
        },
        environment={"TERMINAL_MAX_FOREGROUND_TIMEOUT": "900", "TERMINAL_TIMEOUT": "240"},
        answers={
            NATIVE_VISION: True,
            "tools.read_extract.hosted_ocr_available": True,
            "tools.image_generation_tool._active_image_capabilities": EDIT_ONLY_MODEL,
        },
        home="srv/hermes home",
    ),
    Variant(
        "a profile with keys, the kanban board, FAL, Discord",
        settings={
            "toolsets": OPS_TOOLSETS,
            "platform_toolsets.cli": OPS_TOOLSETS,
            "delegation.max_concurrent_children": 1,
            "delegation.max_spawn_depth": 2,
            "memory.user_profile_enabled": False,
            "video_gen.provider": "fal",
            "browser.backend": "off",
        },
        environment=KEYS,
        answers=_discord_bot(has_intents=True),
        home="user/.hermes/profiles/ops",
    ),
    Variant(
        "kanban worker, xAI, Lightpanda",
        settings={
            "model.default": "gemini-2.5-pro",
            "delegation.max_spawn_depth": 4,
            "delegation.orchestrator_enabled": False,
            "image_gen.provider": "xai",
            "video_gen.provider": "xai",
        },
        environment={**KEYS, "HERMES_KANBAN_TASK": "t_1"},
        answers={"tools.browser_tool_lightpanda_fallback.lightpanda_engine_status": (True, "")},
    ),
    Variant(
        "one-shot, an image model that cannot edit",
        settings={"image_gen.model": "fal-ai/z-image/turbo", "delegation.independent_completions": True},
        environment={**KEYS, "HERMES_SINGLE_QUERY_SESSION": "1"},
    ),
    Variant(
        "Krea's style references, Discord without intents",
        settings={"image_gen.provider": "krea"},
        environment={"KREA_API_KEY": "dummy-not-a-key"},
        answers=_discord_bot(has_intents=False),
    ),
]

# In each variant, every tool is also built beside all the others but these. Descriptions name their neighbours.
ABSENT_TOOLS = [
    [],
    ["web_search"],
    ["web_extract"],
    ["web_search", "web_extract"],
    ["terminal"],
    ["web_search", "web_extract", "terminal"],
    ["read_file", "write_file", "patch", "search_files"],
    ["web_search", "web_extract", "terminal", "read_file", "write_file", "patch", "search_files"],
    ["memory"],
    ["clarify", "cronjob", "cronjob_manage"],
    ["clarify", "cronjob", "cronjob_manage", "memory"],
    ["browser_exec"],
    ["browser_exec", "browser_type"],
    ["browser_vault"],
]
DEFERRED_COUNTS = [1, 7, 64]
PROMPT_TOOLS = ["terminal", "execute_code", "read_file", "search_files", "web_search"]  # tried in every combination
LINES = {
    "profile_line": "Active Hermes profile: default. ",
    "host_note": "Note: on Windows, ",
    "scratch_line": "Scratch directory: ",
}


# ---- Outside Hermes ----


def release_of(home: Path) -> str:
    project = home / "hermes-agent" / "pyproject.toml"
    found = project.is_file() and re.search(r'(?m)^version = "(.+)"', project.read_text(encoding="utf-8"))
    if not found:
        raise GatherError(f"{home} is not a Hermes home: {project} gives no version.")
    return found[1]


def gather(home: Path) -> Texts:
    """The texts of the install in HOME/hermes-agent, over all the variants."""
    checkout = home.resolve() / "hermes-agent"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = list(pool.map(lambda variant: _try_variant(checkout, variant), VARIANTS))
    texts: Texts = {}
    for name, text in itertools.chain(*answers):
        if text.strip() and text not in texts.get(name, []):
            texts.setdefault(name, []).append(text)
    return dict(sorted(texts.items()))


def _config_of(variant: Variant) -> dict[str, Any]:
    offline = {  # with a context length, Hermes looks nothing up
        "model.default": "gpt-4.1",
        "model.provider": "custom",
        "model.base_url": "http://127.0.0.1:9/v1",
        "model.api_key": "none",
        "model.context_length": 200000,
        "model.ollama_num_ctx": 200000,
        "agent.environment_probe": False,
        "security.allow_lazy_installs": False,
        "security.tirith_enabled": False,
    }
    config: dict[str, Any] = {}
    for name, value in {**offline, **variant.settings}.items():
        *sections, key = name.split(".")
        holder = config
        for section in sections:
            holder = holder.setdefault(section, {})
        holder[key] = value
    return config


def _furnish(scratch: Path, variant: Variant) -> dict[str, str]:
    """Make the variant's home, and return the environment to run Hermes in."""
    home = scratch / variant.home
    skill = home / "skills" / "sample" / "sample" / "SKILL.md"
    for folder in (skill.parent, scratch / "user", scratch / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    skill.write_text("---\nname: sample\ndescription: A made-up skill.\n---\nNothing.\n", encoding="utf-8")
    (home / "config.yaml").write_text(json.dumps(_config_of(variant)), encoding="utf-8")
    return {
        "PATH": os.defpath,
        "HOME": str(scratch / "user"),
        "TMPDIR": str(scratch / "tmp"),
        "HERMES_HOME": str(home),
        "HERMES_INTERACTIVE": "1",
        "HERMES_DISABLE_LAZY_INSTALLS": "1",
        **variant.environment,
    }


def _try_variant(checkout: Path, variant: Variant) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        environment = _furnish(scratch, variant)
        python = [str(checkout / "venv" / "bin" / "python"), "-I", "-B", "-X", "utf8"]
        script = [str(Path(__file__).resolve()), str(checkout), str(scratch), variant.name]
        try:
            done = subprocess.run(
                ["unshare", "-rn", *python, *script],
                cwd=scratch / "user",
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SECONDS_PER_VARIANT,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GatherError(f'{checkout}, variant "{variant.name}": {error}') from None
        if done.returncode:
            printed = done.stderr.decode("utf-8", "replace")[-2000:]
            raise GatherError(f'{checkout}, variant "{variant.name}":\n{printed}')
        answer = json.loads((scratch / "answer.json").read_text(encoding="utf-8"))
    return [(name, text.replace(str(scratch), MADE_UP)) for name, text in answer]


# ---- Inside Hermes ----


def _isolate(scratch: str) -> None:
    """Refuse connections, other programs, and any secrets or writes outside the scratch folder."""
    outward = {"socket.connect", "socket.sendto", "socket.getaddrinfo", "subprocess.Popen", "os.system", "os.exec"}
    changing = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.utime", "os.truncate", "os.link"}

    def is_outside(path: Any) -> bool:
        if not isinstance(path, (str, bytes, os.PathLike)) or path == os.devnull:
            return False
        return not (os.path.abspath(os.fsdecode(path)) + "/").startswith(scratch + "/")

    def guard(event: str, args: tuple[Any, ...]) -> None:
        if event in outward:
            raise PermissionError(13, "texts are gathered offline")
        if event in changing and any(map(is_outside, args[:2])):
            raise PermissionError(13, "texts are gathered without writing", args[0])
        if event == "open" and is_outside(args[0]):
            if args[2] & (os.O_WRONLY | os.O_RDWR):
                raise PermissionError(13, "texts are gathered without writing", args[0])
            if str(args[0]).endswith((".env", "auth.json")):
                raise FileNotFoundError(2, "texts are gathered without secrets", args[0])

    sys.addaudithook(guard)


def _start_chat(checkout: str, variant: Variant) -> Any:
    """Import Hermes from the checkout, and build the agent of a command-line chat."""
    sys.path.insert(0, checkout)
    sys.modules["hermes_bootstrap"] = mock.MagicMock(__file__=f"{checkout}/hermes_bootstrap.py")  # it can relaunch
    agent_class = importlib.import_module("run_agent").AIAgent
    agent_class._create_openai_client = lambda *_, **__: None  # nothing is sent, and the SDK is slow to import
    for function, answer in variant.answers.items():
        with contextlib.suppress(ImportError, AttributeError):  # not in this release
            mock.patch(function, return_value=answer).start()
    config = importlib.import_module("hermes_cli.config").load_config()
    toolsets = importlib.import_module("hermes_cli.tools_config")._get_platform_tools(config, "cli")
    endpoint = {key: config["model"][key] for key in ("provider", "base_url", "api_key")}
    model = config["model"]["default"]
    return agent_class(model=model, enabled_toolsets=sorted(toolsets), platform="cli", quiet_mode=True, **endpoint)


def _parameter_texts(schema: Any, prefix: str) -> Found:
    if isinstance(schema, list):
        for branch in schema:
            yield from _parameter_texts(branch, prefix)
    elif isinstance(schema, dict):
        for key in ("properties", "$defs", "definitions"):
            for name, parameter in (schema.get(key) or {}).items():
                path = f"{prefix}.{name}" if key == "properties" else f"{prefix}.{key}.{name}"
                if isinstance(parameter, dict):
                    yield path, parameter.get("description") or ""
                    yield from _parameter_texts(parameter, path)
        for key in ("items", "anyOf", "oneOf", "allOf"):
            yield from _parameter_texts(schema.get(key), prefix)


def tool_texts(definitions: list[dict[str, Any]]) -> Found:
    """The prose in a request's list of tools."""
    for definition in definitions:
        name = definition["function"]["name"]
        text = definition["function"].get("description") or ""
        if name == "tool_search":
            text = text.partition("\n\n")[0]  # the catalog of deferred tools follows
        yield f"tool {name}", text
        yield from _parameter_texts(definition["function"].get("parameters"), f"parameter {name}")


def _tool_lists(agent: Any) -> Iterator[list[dict[str, Any]]]:
    """The chat's own list, the side path that tool search reads, then every tool as registered, and ungated."""
    get_tools = importlib.import_module("model_tools").get_tool_definitions
    yield agent.tools
    yield get_tools(agent.enabled_toolsets)
    yield get_tools(agent.enabled_toolsets, skip_tool_search_assembly=True)

    registry = importlib.import_module("tools.registry").registry
    names = registry.get_all_tool_names()
    for name in names:
        entry = registry.get_entry(name)
        yield [{"function": {**entry.schema, "name": name}}]  # sent when the tool's own builder fails
        entry.check_fn = None
        if entry.dynamic_schema_overrides:  # ask once: some load every plugin again
            entry.dynamic_schema_overrides = mock.Mock(return_value=entry.dynamic_schema_overrides())
    for number, absent in enumerate(ABSENT_TOOLS):
        toolset = f"sample-{number}"
        present = [name for name in names if name not in absent]
        importlib.import_module("toolsets").create_custom_toolset(toolset, "", tools=present)
        yield get_tools([toolset], skip_tool_search_assembly=True)
    yield get_tools(["sample-0"])


def _bridge_lists() -> Iterator[list[dict[str, Any]]]:
    """tool_search and its two companions, which no registry holds."""
    build = importlib.import_module("tools.tool_search").bridge_tool_schemas
    for count in DEFERRED_COUNTS:
        yield build(count)
    if "connections_granted" in inspect.signature(build).parameters:
        for count in (0, *DEFERRED_COUNTS):
            yield build(count, connections_granted=True)


def _constants(module: Any) -> Found:
    """A module's prose constants. Identifiers, commands, patterns and what Hermes searches for stay out."""
    code = ("_CMD", "_COMMAND", "_RE", "_PATTERN", "_HEADING", "_HEADER", "_END", "_SENTENCE")
    constants = {name: value for name, value in vars(module).items() if name.isupper()}
    for platform, hint in constants.get("PLATFORM_HINTS", {}).items():
        constants[f"PLATFORM_HINTS__{platform}"] = hint
    for name, value in constants.items():
        if isinstance(value, str) and " " in value and not name.endswith(code):
            yield f"prompt {name}", value


def _tool_combinations() -> Iterator[set[str]]:
    for size in range(len(PROMPT_TOOLS), -1, -1):
        yield from map(set, itertools.combinations(PROMPT_TOOLS, size))


def _built_guidance(builder: Any, coding: Any) -> Found:
    """What Hermes sends in place of a constant: a function's text, or the constant after an edit of its own."""
    if hasattr(builder, "computer_use_guidance"):
        for system in ("linux", "darwin", "win32"):
            yield "prompt COMPUTER_USE_GUIDANCE", builder.computer_use_guidance(system)
    if hasattr(builder, "build_memory_guidance"):
        for memory, profile, skills in itertools.product([True, False], repeat=3):
            text = builder.build_memory_guidance(memory, profile, skill_manage_available=skills)
            for name in ("MEMORY_GUIDANCE", "USER_PROFILE_GUIDANCE"):
                if text.split()[:3] == getattr(builder, name).split()[:3]:
                    yield f"prompt {name}", text
    if hasattr(builder, "execution_guidance_text"):
        takes_tools = inspect.signature(builder.execution_guidance_text).parameters
        for tools in _tool_combinations():
            text = builder.execution_guidance_text(tools) if takes_tools else builder.execution_guidance_text()
            yield "prompt OPENAI_MODEL_EXECUTION_GUIDANCE", text
    if hasattr(coding, "_TODO_SENTENCE"):
        without_todo = coding.CODING_AGENT_GUIDANCE.replace(coding._TODO_SENTENCE, coding._NO_TODO_SENTENCE)
        yield "prompt CODING_AGENT_GUIDANCE", without_todo


def _skills_preambles(builder: Any) -> Found:
    """The text before the skill index, and the rule after it."""
    pattern = r"(?s)(## Skills.*?)<available_skills>\n.*?</available_skills>(\n\nOnly proceed[^\n]*)?"
    for tools in ({"terminal", "web_search"}, {"terminal"}):
        found = re.search(pattern, builder.build_skills_system_prompt(available_tools=tools))
        if found:
            yield "rewrite skills_preamble", found[1] + (found[2] or "")


def _lines(agent: Any, builder: Any) -> Found:
    prompt = agent._build_system_prompt()
    with contextlib.ExitStack() as windows:
        windows.enter_context(mock.patch("sys.platform", "win32"))
        windows.enter_context(mock.patch.object(builder, "is_wsl", return_value=False))
        windows.enter_context(mock.patch.object(builder, "_windows_marketing_version", lambda: "11", create=True))
        prompt += "\n" + builder.build_environment_hints()
    for line in prompt.splitlines():
        for name, opening in LINES.items():
            if line.startswith(opening):
                yield f"rewrite {name}", line


def _observe(checkout: str, variant: Variant) -> Found:
    agent = _start_chat(checkout, variant)
    builder = importlib.import_module("agent.prompt_builder")
    coding = importlib.import_module("agent.coding_context")
    yield from _constants(builder)
    yield from _constants(coding)
    yield from _built_guidance(builder, coding)
    if "HERMES_SINGLE_QUERY_SESSION" not in variant.environment:  # a one-shot run's preamble is left alone
        yield from _skills_preambles(builder)
    yield from _lines(agent, builder)
    for definitions in itertools.chain(_tool_lists(agent), _bridge_lists()):
        yield from tool_texts(definitions)


def _inside_hermes(checkout: str, scratch: str, variant_name: str) -> None:
    variant = next(each for each in VARIANTS if each.name == variant_name)
    _isolate(scratch)
    try:
        found = list(dict.fromkeys(_observe(checkout, variant)))
        Path(scratch, "answer.json").write_text(json.dumps(found), encoding="utf-8")
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(1)
    os._exit(0)  # Hermes's threads and exit handlers have nothing to save


if __name__ == "__main__":
    _inside_hermes(*sys.argv[1:])
