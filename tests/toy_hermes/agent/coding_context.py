from dataclasses import dataclass
from pathlib import Path

from hermes_cli.config import load_config

CODING_AGENT_GUIDANCE = "Read the code before you change it, and run the tests afterwards."


@dataclass(frozen=True)
class Profile:
    guidance: str
    compact_skill_categories: tuple


CODING_PROFILE = Profile(CODING_AGENT_GUIDANCE, ("creative",))


class RuntimeMode:
    def __init__(self):
        self.is_coding = Path("pyproject.toml").exists()
        self.config_mode = load_config().get("agent", {}).get("coding_context", "auto")

    def compact_skill_categories(self):
        folded = self.is_coding and self.config_mode == "focus"
        return frozenset(CODING_PROFILE.compact_skill_categories if folded else ())
