"""Part of a stand-in release (see hermes_lab.py): makes Hermes 0.22.2 send a later release's tool schemas."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path
from typing import Any, Callable

Tools = list[dict[str, Any]]

RECORDING = json.loads(Path(__file__).with_name("lab_recording.json").read_text(encoding="utf-8"))
RECORDED = {tool["name"]: tool for tool in RECORDING["tools"]}
JOINED = "Parallel children are joined and their results return in this tool call.\n\n"


def background_paragraph() -> str:
    from tools.delegate_tool import _DESCRIPTION_HEAD

    return re.findall(r"Sessions without.*\n\n", _DESCRIPTION_HEAD.format(delivery="one message per call"))[0]


def replayed(live: dict[str, Any]) -> dict[str, Any]:
    name = live["name"]
    tool: dict[str, Any] = json.loads(json.dumps(RECORDED.get(name, live)))
    if name == "delegate_task":  # the recording has its one-shot form
        tool["description"] = tool["description"].replace(JOINED, background_paragraph())
        tool["parameters"]["properties"] = live["parameters"]["properties"] | tool["parameters"]["properties"]
    if name == "tool_search":  # a tool that the recording has in its list may be deferred here
        rows = [row for row in re.finditer(r"\n- (\w+):.*", live["description"]) if row[1] in RECORDED]
        tool["description"] += "".join(row[0] for row in rows)
    return tool


def as_recorded(compute: Callable[..., Tools]) -> Callable[..., Tools]:
    @functools.wraps(compute)
    def wrapper(*args: Any, **kwargs: Any) -> Tools:
        tools = compute(*args, **kwargs)
        names = {tool["function"]["name"] for tool in tools}
        deferred = re.findall(r"(?m)^- (\w+):", RECORDED["tool_search"]["description"]) * ("tool_search" in names)
        return [
            {**tool, "function": replayed(tool["function"])}
            for tool in tools
            if tool["function"]["name"] not in deferred
        ]

    return wrapper


def join_if_one_shot(tools: Tools) -> Tools:
    """From 0.23, Hermes swaps this paragraph by its exact text, after get_tool_definitions has returned."""
    from agent.oneshot_footprint import is_single_query_session

    copied: Tools = json.loads(json.dumps(tools))
    if is_single_query_session() and JOINED in RECORDED["delegate_task"]["description"]:
        for function in (tool["function"] for tool in copied if tool["function"]["name"] == "delegate_task"):
            function["description"] = function["description"].replace(background_paragraph(), JOINED)
    return copied
