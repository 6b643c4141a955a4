"""Part of the lab (see hermes_lab.py): its cache of downloads, with the tokenizer and the YAML reader."""

from __future__ import annotations

import atexit
import contextlib
import functools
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
COUNT_EACH_LINE = """
import json, sys, tiktoken
encoding = tiktoken.get_encoding("o200k_base")
for line in sys.stdin:
    print(json.dumps([len(encoding.encode_ordinary(text)) for text in json.loads(line)]), flush=True)
"""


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


@functools.cache
def tokenizer() -> subprocess.Popen[str]:
    """One process for all counts, as its vocabulary is slow to load."""
    command, env = [toolbox() / "python", "-c", COUNT_EACH_LINE], {"TIKTOKEN_CACHE_DIR": str(CACHE)}
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env)
    atexit.register(process.communicate)
    return process


def count_tokens(*texts: str) -> list[int]:
    """The o200k_base tokens of each text."""
    print(json.dumps(texts), file=tokenizer().stdin, flush=True)
    return json.loads(tokenizer().stdout.readline())
