"""lab/job.py HOME USER JOB [TOOL=JSON ...]: part of the lab (see hermes_lab.py). Has Hermes's scheduler run a job now.

The model makes those calls. This prints the requests and the screen, as JSON. Run it without a network.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lab.chat import PATIENCE, environment
from lab.model import Model


def main(home: str, user: str, job: str, *calls: str) -> None:
    model = Model(list(calls))
    done = subprocess.run(
        [f"{home}/hermes-agent/venv/bin/hermes", "cron", "run", job],
        cwd=user,
        env=environment(Path(home), Path(user)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
        check=False,
    )
    if not model.requests:
        sys.exit(f"The job sent no request. Hermes printed:\n{done.stdout}{done.stderr}")
    print(json.dumps({"requests": model.requests, "screen": done.stdout + done.stderr}))


if __name__ == "__main__":
    main(*sys.argv[1:])
