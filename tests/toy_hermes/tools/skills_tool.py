import json
import re
from pathlib import Path

from hermes_cli.config import home, load_config


def _has_its_tools(header, available_tools):
    from toolsets import resolve_toolset

    lists = re.findall(r"requires_tool(?:set)?s: \[(.*)\]", header)
    required = re.findall(r"\w+", " ".join(lists))
    return all(set(resolve_toolset(name)) & set(available_tools) for name in required)


def _find_all_skills(available_tools=None):
    skills = []
    folders = [home() / "skills", *map(Path, load_config().get("skills", {}).get("external_dirs", []))]
    for path in sorted(path for folder in folders for path in folder.glob("*/*/SKILL.md")):
        header = path.read_text("utf-8").split("---\n")[1]
        if available_tools is not None and not _has_its_tools(header, available_tools):
            continue
        name = header.partition("name: ")[2].partition("\n")[0] or path.parent.name
        description = header.partition("description: ")[2].strip()
        skills.append({"name": name, "description": description, "category": path.parent.parent.name})
    return [skill for skill in skills if skill["name"] not in load_config().get("skills", {}).get("disabled", [])]


def skills_list():
    return json.dumps({"skills": _find_all_skills()})
