import json
import os
from pathlib import Path


def home():
    return Path(os.environ["HERMES_HOME"])


def load_config():
    path = home() / "config.yaml"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}
