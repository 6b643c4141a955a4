import json

from hermes_cli.config import home


def get_memory_dir():
    return home() / "memories"


class MemoryStore:
    def load_from_disk(self):
        paths = {"memory": get_memory_dir() / "MEMORY.md", "user": get_memory_dir() / "USER.md"}
        self.notes = {key: path.read_text("utf-8", "replace")[:60] for key, path in paths.items() if path.exists()}

    def format_for_system_prompt(self, target):
        rule = "═" * 9
        return f"{rule}\n{target.upper()} NOTES\n{rule}\n{self.notes[target]}" if target in self.notes else None

    def add(self, target, content):
        self._write_file(get_memory_dir() / "MEMORY.md", [content])
        return {"success": True}

    @staticmethod
    def _write_file(path, entries):
        path.write_text("\n".join(entries), "utf-8")


def memory_tool(action, target, content, store):
    return json.dumps(store.add(target, content))
