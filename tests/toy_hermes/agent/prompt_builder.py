import os
import sys

from hermes_cli.config import home
from hermes_cli.default_soul import DEFAULT_SOUL_MD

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
    for folder in sorted((home() / "skills").glob("*")):
        skills = {path.parent.name: path.read_text("utf-8") for path in sorted(folder.glob("*/SKILL.md"))}
        if folder.name in folded:
            lines.append(f"  {folder.name} [names only]: {', '.join(skills)}")
            continue
        lines.append(f"  {folder.name}: Things to do with {folder.name}.")
        lines += [f"    - {name}: {text.split('description: ')[1].splitlines()[0]}" for name, text in skills.items()]
    index = "\n".join(lines)
    head = "## Skills\nLook through this list before you answer, and open whichever skill might help.\n\n"
    return index and f"{head}<available_skills>\n{index}\n</available_skills>\n\nOnly proceed if none fits."
