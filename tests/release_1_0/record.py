"""Have release 1.0 write the fixtures of test_promises.py, on its own toy Hermes. Linux, in a git clone.

    cd tests && python -m release_1_0.record

Run it only after a change to the inputs: the configs every-key.json, layer.jsonc and shipped-copy.json (whose
`reviewed` record it writes), or OldCase.
"""

import dataclasses

from recording import Recorder, checked_out

PUBLIC = """
    check verify apply restore report diff accept capture update find_hermes data_folder config_files load_config
    estimate_tokens explain main skill_settings keep_description set_gate remembered_options remember_options
    LeanError Options Result Saving Part Size Override Skill SkillSettings Hermes
""".split()  # what its docs/commands.md names, and the types of their results


def record_configs(recorder, case):
    """The `reviewed` record, as its .ci/record_wording.py makes one, and two captures."""
    lean, file = recorder.lean, recorder.release.folder / "configs/shipped-copy.json"
    config = lean.load_config([file])
    options = dataclasses.replace(case.options, configs=(file,))
    trial = lean._tried(lean._plan(options, lean.find_hermes(case.home)), options, print)
    lines = []
    for wording in lean._wordings(config):
        if (reference := lean._judge(trial, wording).reference) is not None:
            lines.append(f'    "{wording.record_name}": ["{lean._signature(reference)}"]')
    head, records = file.read_text("utf-8").partition('  "reviewed":')[0], ",\n".join(lines)
    recorder.save(file, f'{head}  "reviewed": {{\n{records}\n  }}\n}}\n')
    for name in ("capture-own.json", "capture-applied.json"):
        case.cli("--capture", case.scratch / name)
        recorder.save(f"configs/{name}", (case.scratch / name).read_text("utf-8"))
        case.cli("--yes")


def main():
    with checked_out("14a1082") as promises:
        recorder = Recorder(promises, promises.RELEASE_1_0)
        with recorder.new_toy() as case:
            record_configs(recorder, case)
        recorder.record_requests()
        recorder.record_interface(PUBLIC)


if __name__ == "__main__":
    main()
