"""Have release 2.0 write the fixtures of test_promises_2_0.py, on its own toy Hermes. Linux, in a git clone.

    cd tests && python -m release_2_0.record

Run it only after a change to the inputs: the configs new-keys.json and slips.json, or OldCase.
"""

import json
import textwrap

from recording import Recorder, checked_out
from release_1_0.record import PUBLIC

MORE_PUBLIC = "set_auto wordings translate profiles switches set_switch set_wording reset_wording Deferral Switches"
COPIED = {  # of its shipped wording
    "tool_descriptions": ("terminal", "skill_view"),
    "parameter_descriptions": ("memory",),
    "prompt_strings": ("TASK_COMPLETION_GUIDANCE", "PLATFORM_HINTS__cli"),
    "compact_rewrites": ("scratch_line", "memory_block_compact", "tool_catalog_compact"),
}


class Recorder20(Recorder):
    public = (*PUBLIC, *MORE_PUBLIC.split())

    def steps(self):
        """Each gets a new toy."""
        return [self.record_configs, self.record_shipped_copy, self.record_plugin, self.record_warnings]

    def record_all(self):
        for step in self.steps():
            with self.new_toy() as case:
                step(case)
        self.record_requests()
        self.record_interface(self.public)

    def save_generated(self, name, text):
        shared = self.lean._region("inside Hermes") + "\n"
        self.save("shared_code.txt", shared)
        marked = text
        for indent in ("", "    "):
            marked = marked.replace(textwrap.indent(shared, indent), f"{indent}{self.promises.SHARED_CODE}\n")
        self.save(name, marked)
        assert marked != text and self.release.generated(name).decode() == text

    def save_extract(self, file, copied):
        """A user's copy of the shipped wording, with only these entries."""
        shipped = json.loads((self.promises.PROJECT / self.lean.SHIPPED_NAME).read_bytes())
        for key, names in copied.items():
            shipped[key] = {name: shipped[key][name] for name in names}
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in shipped.items())
        self.save(file, "{\n" + ",\n".join(lines) + "\n}\n")

    def record_configs(self, case):
        self.save_extract("configs/shipped-copy.json", COPIED)
        case.cli("--yes")
        case.cli("--capture", case.scratch / "capture.json")
        self.save("configs/capture-applied.json", (case.scratch / "capture.json").read_text("utf-8"))

    def record_shipped_copy(self, case):
        case.use("shipped copy")
        self.promises.use_quoted_sentences(case.root)
        case.cli("--yes")
        self.save("shipped-copy-sent.json", self.promises.prose(case.request().tools))

    def record_plugin(self, case):
        case.cli("--auto", "on", "--yes")
        case.request()  # the plugin writes its report
        folder = case.home / "plugins/hermes-lean"
        self.save_generated("plugin/__init__.py.txt", (folder / "__init__.py").read_text("utf-8"))
        for name in ("plugin.yaml", "measured.json", "report.json"):
            self.save(f"plugin/{name}.txt", (folder / name).read_text("utf-8").replace(str(case.root), "<root>"))

    def record_warnings(self, case):
        """State with a warning of every kind, and the Chinese that this release showed for each."""
        write = self.promises.write
        case.use("shipped copy")  # with no layer over it
        case.configure((self.promises.RELEASE_2_0.folder / "configs/slips.json").read_bytes())
        case.cli("--yes")
        self.promises.edit(case.root / "tools/registry.py", "The folder stays the same", "The folder is reset")
        write(case.root / "agent/resume.py", 'ANCHOR = "User home directory:"')
        write(
            case.home / "cache/mcp_schema_cache.json", {"sums": {"tools": [{"name": "add_up", "description": "Adds."}]}}
        )
        case.settings(
            delegation={"max_concurrent_children": 15},
            agent={"disabled_toolsets": ["read_file"]},
            mcp_servers={"sums": {}, "uncached": {}},
        )
        case.cli("--yes")
        self.save_state(case, self.lean.STATE_FILE, "state-with-warnings.json")
        result = self.lean.check(case.options)
        shown = [*result.warnings, *result.notes]
        self.save("warnings.json", {each: self.lean.translate(each, "zh-TW") for each in shown})


def main():
    with checked_out("c4fa801") as promises:
        Recorder20(promises, promises.RELEASE_2_0).record_all()


if __name__ == "__main__":
    main()
