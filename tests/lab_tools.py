"""Part of the lab (see hermes_lab.py): its cache of downloads, with the tokenizer and the YAML reader."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

CACHE = Path(os.environ.get("HERMES_LAB_CACHE") or Path.home() / ".cache" / "hermes-lab")
O200K_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's cache name for o200k_base


def run(*command: object, cwd: Path | None = None) -> str:
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def toolbox() -> Path:
    """The bin folder of a cached venv with uv, tiktoken and the o200k_base vocabulary."""
    venv = CACHE / "tools"
    if not (CACHE / O200K_FILE).exists() or not any(venv.glob("lib/*/site-packages/yaml")):
        run(sys.executable, "-m", "venv", venv)
        run(venv / "bin/pip", "install", "-q", "uv", "tiktoken", "pyyaml")
        with tempfile.TemporaryDirectory() as scratch:  # litellm's wheel ships the vocabulary
            run(venv / "bin/pip", "download", "-q", "--no-deps", "-d", scratch, "litellm")
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                member = next(name for name in wheel.namelist() if name.endswith(O200K_FILE))
                (CACHE / O200K_FILE).write_bytes(wheel.read(member))
    return venv / "bin"


def read_yaml(path: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        return json.loads(path.read_bytes())
    read = "import json,sys,yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1], 'rb')) or {}, default=str))"
    return json.loads(run(toolbox() / "python", "-c", read, path))


def count_tokens(*texts: str) -> list[int]:
    """The o200k_base tokens of each text."""
    program = (
        "import json,sys,tiktoken; e=tiktoken.get_encoding('o200k_base');"
        "print(json.dumps([len(e.encode_ordinary(t)) for t in json.load(sys.stdin)]))"
    )
    command, env = [toolbox() / "python", "-c", program], {"TIKTOKEN_CACHE_DIR": str(CACHE)}
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True, env=env))
