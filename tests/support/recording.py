"""What the scripts release_*/record.py share: running an earlier release on its own toy Hermes.

The present engine takes no part, so it cannot make a broken promise pass.
"""

import contextlib
import dataclasses
import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


@contextlib.contextmanager
def checked_out(commit):
    """Gives promises.py, imported with that commit's engine and toy."""
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parent)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        sys.path.insert(0, f"{old}/tests")
        importlib.import_module("support")
        sys.path.insert(0, str(HERE))
        yield importlib.import_module("promises")


class Recorder:
    def __init__(self, promises, release):
        self.promises, self.release, self.lean = promises, release, promises.lean

    def save(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1) + "\n"
        self.promises.write(self.release.folder / name, text)

    def save_state(self, case, name, saved_as=None):
        text = (case.data / name).read_text("utf-8")
        for mark, path in case.marks().items():
            text = text.replace(str(path), mark)
        self.save(saved_as or name, text.replace(str(case.scratch), "<scratch>"))

    def save_generated(self, name, text):
        self.save(name, text)

    @contextlib.contextmanager
    def new_toy(self):
        case = self.promises.OldCase()
        case.release = self.release
        case.setUp()
        try:
            yield case
        finally:
            case.doCleanups()

    def record_requests(self):
        with self.new_toy() as case:
            requests, loaded = {"no config": case.sent()}, {"no config": self.lean.load_config([])}
            for stack in self.release.stacks:
                case.use(stack)
                case.cli("--yes")
                requests[stack], loaded[stack] = case.sent(), self.lean.load_config(self.release.configs(stack))
        self.save("requests.json", requests)
        lines = (f" {json.dumps(stack)}: {json.dumps(self.promises.as_json(each))}" for stack, each in loaded.items())
        self.save("load_config.json", "{\n" + ",\n".join(lines) + "\n}\n")

    def record_an_apply(self, case):
        """Saves the blocks and the state. Returns what else the apply left or said."""
        self.promises.write(case.root / ".git/HEAD", "ref: refs/heads/main\n")
        answer = case.json("--yes")
        for name, source in case.targets().items():
            self.save_generated(f"blocks/{Path(name).stem}.txt", source.removeprefix(case.original[name]).decode())
        self.lean.remember_options(self.lean.Options(case.home, add_configs=(case.marks()["<layer>"],)))
        for name in (self.lean.STATE_FILE, self.lean.WINDOW_FILE):
            self.save_state(case, name)
        for line_ends in self.promises.LINE_ENDS:  # the tests join files and blocks just as this release does
            case.put_old_blocks(line_ends)
            assert case.json("--check")["changed"] == []
        backups = [Path(each).relative_to(case.root).as_posix() for each in answer["backups"]]
        return {
            "overrides": {each["name"]: f"{each['kind']} {each['status']}" for each in answer["overrides"]},
            "leftovers": {"backups": backups, "exclude": (case.root / ".git/info/exclude").read_text("utf-8")},
        }

    def describe_interface(self, case, public_names):
        promises, flags, commands = self.promises, {}, {}
        for script in ("apply_compact.py", "compact_ui.py"):
            shown = promises.run(sys.executable, promises.PROJECT / script, "--help").stdout
            flags[script] = sorted(set(re.findall(r"(?<![\w-])(?:--[a-z-]+|-[a-z]\b)", shown)))
        for command, code, answer in case.command_line_tour():
            commands[command] = {"exit code": code, "json": ", ".join(sorted(promises.shape(answer)))}
        assert set(flags["apply_compact.py"]) - set(" ".join(commands).split()) == {"-h", "--help", "--json"}
        public = {name: getattr(self.lean, name) for name in public_names}
        kinds = {name: each for name, each in public.items() if dataclasses.is_dataclass(each)}
        return {
            "flags": flags,
            "commands": commands,
            "signatures": {name: promises.parameters(each) for name, each in public.items()},
            "fields": {name: [field.name for field in dataclasses.fields(kind)] for name, kind in kinds.items()},
        }

    def record_interface(self, public_names):
        with self.new_toy() as case:
            interface = self.describe_interface(case, public_names)
        with self.new_toy() as case:
            interface.update(self.record_an_apply(case))
        rows = re.sub(r'\[\s+("\w+",)\s+("[A-Z_]+",)\s+(.*)\s+\]', r"[\1 \2 \3]", json.dumps(interface, indent=1))
        self.save("interface.json", rows + "\n")
