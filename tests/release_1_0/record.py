"""Have release 1.0 write the fixtures of test_promises.py, on its own toy Hermes. Linux, in a git clone.

    python tests/release_1_0/record.py

Run it only after a change to the inputs: the configs every-key.json, layer.jsonc and shipped-copy.json (whose
`reviewed` record it writes), or OldCase. The present engine takes no part, so it cannot make a broken promise pass.
"""

import dataclasses
import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMMIT = "14a1082"
PUBLIC = """
    check verify apply restore report diff accept capture update find_hermes data_folder config_files load_config
    estimate_tokens explain main skill_settings keep_description set_gate remembered_options remember_options
    LeanError Options Result Saving Part Size Override Skill SkillSettings Hermes
""".split()  # what its docs/commands.md names, and the types of their results


def save(name, content):
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1) + "\n"
    (HERE / name).parent.mkdir(exist_ok=True)
    (HERE / name).write_text(text, encoding="utf-8")


def record_configs(case, lean):
    """The `reviewed` record, as its .ci/record_wording.py makes one, and two captures."""
    file = HERE / "configs/shipped-copy.json"
    config = lean.load_config([file])
    options = dataclasses.replace(case.options, configs=(file,))
    trial = lean._tried(lean._plan(options, lean.find_hermes(case.home)), options, print)
    lines = []
    for wording in lean._wordings(config):
        if (reference := lean._judge(trial, wording).reference) is not None:
            lines.append(f'    "{wording.record_name}": ["{lean._signature(reference)}"]')
    head, records = file.read_text("utf-8").partition('  "reviewed":')[0], ",\n".join(lines)
    save(file, f'{head}  "reviewed": {{\n{records}\n  }}\n}}\n')
    for name in ("capture-own.json", "capture-applied.json"):
        case.cli("--capture", case.scratch / name)
        save(f"configs/{name}", (case.scratch / name).read_text("utf-8"))
        case.cli("--yes")


def record_requests(case, promises):
    requests, loaded = {"no config": case.sent()}, {"no config": promises.lean.load_config([])}
    for stack in promises.STACKS:
        case.use(stack)
        case.cli("--yes")
        requests[stack], loaded[stack] = case.sent(), promises.lean.load_config(promises.configs(stack))
    save("requests.json", requests)
    lines = (f" {json.dumps(stack)}: {json.dumps(promises.as_json(config))}" for stack, config in loaded.items())
    save("load_config.json", "{\n" + ",\n".join(lines) + "\n}\n")


def record_an_apply(case, promises):
    """Saves the blocks and the state. Returns what else the apply left or said."""
    lean, layer = promises.lean, case.scratch / "layer.json"
    promises.write(case.root / ".git/HEAD", "ref: refs/heads/main\n")
    answer = case.json("--yes")
    for name, source in case.targets().items():
        save(f"blocks/{Path(name).stem}.txt", source.removeprefix(case.original[name]).decode())
    lean.remember_options(lean.Options(case.home, add_configs=(layer,)))
    for name in (lean.STATE_FILE, lean.WINDOW_FILE):
        text = (case.data / name).read_text("utf-8")
        for mark, path in (("<root>", case.root), ("<layer>", layer), ("<home>", case.home)):
            text = text.replace(str(path), mark)
        save(name, text)
    for line_ends in promises.LINE_ENDS:  # the tests join files and blocks just as this release does
        case.put_old_blocks(line_ends)
        assert case.json("--check")["changed"] == []
    backups = [Path(each).relative_to(case.root).as_posix() for each in answer["backups"]]
    return {
        "overrides": {each["name"]: f"{each['kind']} {each['status']}" for each in answer["overrides"]},
        "leftovers": {"backups": backups, "exclude": (case.root / ".git/info/exclude").read_text("utf-8")},
    }


def describe_interface(case, promises):
    flags, commands = {}, {}
    for script in ("apply_compact.py", "compact_ui.py"):
        shown = promises.run(sys.executable, promises.PROJECT / script, "--help").stdout
        flags[script] = sorted(set(re.findall(r"(?<![\w-])(?:--[a-z-]+|-[a-z]\b)", shown)))
    for command, code, answer in case.command_line_tour():
        commands[command] = {"exit code": code, "json": ", ".join(sorted(promises.shape(answer)))}
    assert set(flags["apply_compact.py"]) - set(" ".join(commands).split()) == {"-h", "--help", "--json"}
    public = {name: getattr(promises.lean, name) for name in PUBLIC}
    kinds = {name: each for name, each in public.items() if dataclasses.is_dataclass(each)}
    return {
        "flags": flags,
        "commands": commands,
        "signatures": {name: promises.parameters(each) for name, each in public.items()},
        "fields": {name: [field.name for field in dataclasses.fields(kind)] for name, kind in kinds.items()},
    }


def main():
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=HERE.parent.parent)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        sys.path.insert(0, f"{old}/tests")
        lean = importlib.import_module("support").lean  # with it, the tests below get the old engine and toy
        sys.path.insert(0, str(HERE.parent))
        promises = importlib.import_module("test_promises")

        def on_a_new_toy(step, argument):
            case = promises.OldCase()
            case.setUp()
            try:
                return step(case, argument)
            finally:
                case.doCleanups()

        on_a_new_toy(record_configs, lean)
        on_a_new_toy(record_requests, promises)
        interface = {**on_a_new_toy(describe_interface, promises), **on_a_new_toy(record_an_apply, promises)}
        rows = re.sub(r'\[\s+("\w+",)\s+("[A-Z_]+",)\s+(.*)\s+\]', r"[\1 \2 \3]", json.dumps(interface, indent=1))
        save("interface.json", rows + "\n")


if __name__ == "__main__":
    main()
