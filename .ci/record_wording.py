"""Rewrite the `reviewed` record in the shipped wording and the slim layer, from real Hermes installs.

    python .ci/record_wording.py HOME [HOME ...]

Run it after you have read the wording against each of those releases: it silences drift warnings for them.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PROJECT))

import apply_compact as lean  # noqa: E402


def record(file: Path, homes: list[Path]) -> dict[str, list[str]]:
    config = lean.load_config([file])
    signatures: dict[str, list[str]] = {}
    for home in homes:
        hermes = lean.find_hermes(home)
        sources = {name: lean._with_block(old, name, config) for name, old in lean._read_targets(hermes.root).items()}
        trial = lean._Trial(config, lean._probe(hermes, lean._find_python(hermes, None), sources, config), hermes)
        for wording in lean._wordings(config):
            if (reference := lean._judge(trial, wording).reference) is not None:
                signatures.setdefault(wording.record_name, []).append(lean._signature(reference))
    return {name: list(dict.fromkeys(each)) for name, each in signatures.items()}


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for file in (PROJECT / lean.SHIPPED_NAME, PROJECT / "overrides.d" / "95-prompt-slim.example.json"):
        signatures = record(file, [Path(home) for home in sys.argv[1:]])
        lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(each)}" for name, each in signatures.items())
        wording = file.read_text(encoding="utf-8").partition('  "reviewed":')[0]  # the record is the last key
        file.write_bytes(f'{wording}  "reviewed": {{\n{lines}\n  }}\n}}\n'.encode())
        print(f"{file.name}: {len(signatures)} entries recorded")


if __name__ == "__main__":
    main()
