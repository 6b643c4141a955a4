"""The toy's settings are JSON, with whole lines of comment."""

import json


def safe_load(text):
    return json.loads("".join(line for line in text.splitlines() if not line.startswith("#")) or "{}")
