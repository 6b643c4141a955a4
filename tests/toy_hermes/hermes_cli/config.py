import json
import os
import re
from pathlib import Path

import hermes_yaml


def home():
    return Path(os.environ["HERMES_HOME"])


def read(folder):
    path = folder / "config.yaml"
    return hermes_yaml.safe_load(path.read_text("utf-8")) if path.exists() else {}


def load_config():
    config = read(home())
    for section, pinned in read(Path(os.environ["HERMES_MANAGED_DIR"])).items():
        config.setdefault(section, {}).update(pinned)
    return config


def set_config_value(key, value):
    """None unsets it. In a list, words may be bare."""
    path, config = home() / "config.yaml", read(home())
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    comments = [line for line in lines if line.startswith("#")]
    *sections, name = key.split(".")
    holder = config
    for section in sections:
        holder = holder.setdefault(section, {})
    if value is None:
        del holder[name]
    elif value.startswith("["):
        holder[name] = re.findall(r"[\w/-]+", value)
    else:
        holder[name] = json.loads(value) if re.fullmatch(r"true|false|\d+", value) else value.strip("'")
    path.write_text("\n".join([*comments, json.dumps(config, indent=1)]), "utf-8")


def migrate_once():
    """Old settings get a new toolset. A mark beside them says that this was done, whatever becomes of the file."""
    config, mark = read(home()), home() / ".migrated"
    if config.get("_config_version") == 37 and not mark.exists():
        set_config_value("platform_toolsets.cli", json.dumps([*config["platform_toolsets"]["cli"], "memory"]))
        set_config_value("_config_version", "38")
        mark.touch()
