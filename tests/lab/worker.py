"""lab/worker.py HOME USER [TOOL=JSON ...]: part of the lab (see hermes_lab.py). Has Hermes work on its kanban card.

Hermes's dispatcher starts the worker, and the model makes those calls. This prints the requests and the screen, as
JSON. Run it under lab.gateway.APART, so that the worker has no network, and ends when this does.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lab.chat import PATIENCE, environment
from lab.model import Model


def main(home: str, user: str, *calls: str) -> None:
    model, deadline = Model(list(calls)), time.monotonic() + PATIENCE
    screen = subprocess.check_output(
        [f"{home}/hermes-agent/venv/bin/hermes", "kanban", "dispatch"],
        cwd=user,
        env=environment(Path(home), Path(user)),
        stdin=subprocess.DEVNULL,
        encoding="utf-8",
        timeout=PATIENCE,
    )
    while not model.has_finished():
        if time.monotonic() > deadline:
            logs = [path.read_text("utf-8", "replace") for path in Path(home).glob("kanban/logs/*")]
            sys.exit("\n".join(["The worker did not finish. Hermes printed:", screen, *logs]))
        time.sleep(0.1)
    print(json.dumps({"requests": model.requests, "screen": screen}))


if __name__ == "__main__":
    main(*sys.argv[1:])
