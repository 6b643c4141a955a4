import json
import os
from pathlib import Path

import hermes_yaml


def home():
    return Path(os.environ["HERMES_HOME"])


def load_config():
    path = home() / "config.yaml"
    return hermes_yaml.safe_load(path.read_text("utf-8")) if path.exists() else {}


def set_config_value(key, value):
    path, config = home() / "config.yaml", load_config()
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    comments = [line for line in lines if line.startswith("#")]
    section, name = key.split(".")
    config.setdefault(section, {})[name] = json.loads(value)
    path.write_text("\n".join([*comments, json.dumps(config, indent=1)]), "utf-8")
