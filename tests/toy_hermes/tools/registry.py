from types import SimpleNamespace

PATH = {"type": "string", "description": "A path on this machine, absolute or relative."}  # shared on purpose
GOAL = {"type": "object", "properties": {"goal": {"type": "string", "description": "What the helper is to do."}}}


class Registry:
    def __init__(self):
        self.entries = {}

    def add(self, name, description, check_fn=None, **properties):
        parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
        schema = {"name": name, "description": description, "parameters": parameters}
        self.entries[name] = SimpleNamespace(schema=schema, check_fn=check_fn)

    def get_all_tool_names(self):
        return list(self.entries)

    def get_entry(self, name):
        return self.entries.get(name)


registry = Registry()
registry.add(
    "terminal",
    "Runs one command in a shell and waits for it. The folder stays the same between calls.",
    command={"type": "string", "description": "The command line to run."},
    timeout={"type": "integer", "default": 60, "description": "Seconds to wait, at most 600."},
)
registry.add("read_file", "Reads a text file and numbers its lines for you.", path=PATH, beside=PATH)
registry.add("delegate_task", "Built later.", tasks={"type": "array", "items": {"anyOf": [{"type": "string"}, GOAL]}})
registry.add(
    "memory",
    "Keeps a note for later chats, or takes one away again.",
    action={"type": "string", "enum": ["add", "remove"]},
    content={"type": "string", "description": "The note itself. Required when the action is add."},
)
registry.add("skill_view", "Opens one skill by its name.")
registry.add("todo_list", "Keeps a list. It lasts as long as the chat does.")
registry.add("browser_type", "Types into a field of the page.", check_fn=bool)
