"""Record the two requests that measure.py sends: Hermes's own, and ours with the shipped wording.

    python tests/benchmarks/local_model/record.py MODEL FOLDER

It installs a Hermes of its own in FOLDER/home, and leaves it patched. Yours is not touched. Give your model's real
name, as Hermes gives some models more guidance than others. Linux only: it needs what hermes_lab.py needs.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TESTS))

from hermes_lab import OFFLINE  # noqa: E402

LAB = [sys.executable, TESTS / "hermes_lab.py"]
APPLY = [*OFFLINE, sys.executable, TESTS.parent / "apply_compact.py", "--yes"]


def step(what, *command, env=None):
    print(what, flush=True)
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nThat failed. `hermes_lab.py --help` lists what it needs.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="the model's name")
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--release", default="0.22.2", help="of Hermes; %(default)s by default")
    args = parser.parse_args()
    folder = args.folder.resolve()
    if sys.platform != "linux":
        sys.exit("This needs Linux. docs/local-models.md says how your own Hermes can save the requests.")
    if folder.exists():
        sys.exit(f"{folder} exists already. Name a new folder.")

    home = folder / "home"
    wire = [*LAB, "wire", home, "--model", args.model, "--out"]
    own_state = os.environ | {"HERMES_HOME": str(home), "HERMES_LEAN_HOME": str(folder / "hermes-lean")}
    step(f"Installing Hermes {args.release}", *LAB, "install", args.release, home)
    step("Recording hermes.json", *wire, folder / "hermes.json")
    step("Applying the shipped wording", *APPLY, "--hermes-root", home, env=own_state)
    step("Recording ours.json", *wire, folder / "ours.json")


if __name__ == "__main__":
    main()
