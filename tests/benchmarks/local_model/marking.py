"""The tasks, and whether a call is right. For measure.py.

A task in tasks.json has the user's message, the tool that Hermes's own text asks for, and a pattern for each argument
that matters. A pattern is searched for in the argument, whatever the case; in its JSON, if it is no string.
"""

import json
import re
from pathlib import Path

TASKS = json.loads(Path(__file__).with_name("tasks.json").read_bytes())


def fault_of(task, tool, arguments, schema):
    """Why this call is wrong, or None. `arguments` is the model's text, and `schema` that of the task's tool."""
    if not tool:
        return "no call"
    if tool != task["tool"]:
        return f"called {tool}"
    try:
        given = json.loads(arguments)
    except ValueError:
        return "the arguments are not JSON"
    if not isinstance(given, dict):
        return "the arguments are not an object"
    for name in [*schema.get("required", []), *task["arguments"]]:
        if given.get(name) is None:
            return f"no {name}"
    for name, pattern in task["arguments"].items():
        value = given[name]
        if not isinstance(value, str):
            value = json.dumps(value)
        if not re.search(pattern, value, re.IGNORECASE):
            return f"wrong {name}"
    return None
