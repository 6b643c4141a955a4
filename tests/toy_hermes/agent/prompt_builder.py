import os
import sys

from hermes_cli.config import home
from hermes_cli.default_soul import DEFAULT_SOUL_MD
from tools.skills_tool import _find_all_skills

DEFAULT_AGENT_IDENTITY = DEFAULT_SOUL_MD
TASK_COMPLETION_GUIDANCE = "Finish every job that you start, and tell the truth about how it went."
GOOGLE_MODEL_OPERATIONAL_GUIDANCE = "Gemini, please use whole paths everywhere."
UNREAD_GUIDANCE = "No prompt ever holds this sentence."
STEER_MARKER_OPEN = "[OUT-OF-BAND USER MESSAGE from the toy]"
STEER_CHANNEL_NOTE = f"A real interruption starts with this line, and no other:\n{STEER_MARKER_OPEN}"
PLATFORM_HINTS = {"cli": "This is a bare terminal, so write plainly.", "desktop": "This window can show pictures."}
_WINDOWS_BASH_SHELL_HINT = "The shell here is bash, whatever you may expect."
_PROBE_CMD = "uname -a"


def build_memory_guidance():
    return "You keep notes between chats, so write down whatever will matter later."


MEMORY_GUIDANCE = build_memory_guidance()


def load_soul_md():
    path = home() / "SOUL.md"
    return path.read_text("utf-8").strip() if path.exists() else None


def build_environment_hints():
    lines = (
        f"Host: Toy\nUser home directory: /toy\nCurrent working directory: {os.path.basename(os.getcwd())}\nMood: fine"
    )
    if sys.platform == "win32":
        lines += f"\nNote: on Windows, the machine and its user have two names.\n\n{_WINDOWS_BASH_SHELL_HINT}"
    return lines


def build_skills_system_prompt(available_tools=None, compact_categories=None):
    lines, folded = [], compact_categories or ()
    found = _find_all_skills(available_tools)
    for category in sorted({skill["category"] for skill in found}):
        skills = {skill["name"]: skill["description"] for skill in found if skill["category"] == category}
        if category in folded:
            lines.append(f"  {category} [names only]: {', '.join(skills)}")
            continue
        lines.append(f"  {category}: Things to do with {category}.")
        lines += [f"    - {name}: {description}" for name, description in skills.items()]
    index = "\n".join(lines)
    head = "## Skills\nLook through this list before you answer, and open whichever skill might help.\n\n"
    return index and f"{head}<available_skills>\n{index}\n</available_skills>\n\nOnly proceed if none fits."
