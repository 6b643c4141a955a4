import json

from hermes_cli.config import home


def _find_all_skills():
    skills = []
    for path in sorted((home() / "skills").glob("*/*/SKILL.md")):
        header = path.read_text("utf-8").split("---\n")[1]
        name = header.partition("name: ")[2].partition("\n")[0] or path.parent.name
        description = header.partition("description: ")[2].strip()
        skills.append({"name": name, "description": description, "category": path.parent.parent.name})
    return skills


def skills_list():
    return json.dumps({"skills": _find_all_skills()})
