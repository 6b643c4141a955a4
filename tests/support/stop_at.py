"""stop_at.py SIGNAL N ARGUMENTS...: run hermes-lean, and signal it at its Nth stage. Exit 99 if there is none."""

import os
import signal
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import lean

name, remaining = sys.argv[1], int(sys.argv[2])


def stage():
    global remaining  # noqa: PLW0603
    remaining -= 1
    if remaining == 0 and name == "SIGKILL":
        os.kill(os.getpid(), getattr(signal, name, 9))
    elif remaining == 0 or (remaining < 0 and name == "SIGINT"):  # people press Ctrl-C more than once
        signal.raise_signal(getattr(signal, name))


def then_stage(function):
    def staged(*args):
        result = function(*args)
        stage()
        return result

    return staged


lean._run_program, os.fsync, os.replace = map(then_stage, (lean._run_program, os.fsync, os.replace))
code = lean.main(sys.argv[3:])
sys.exit(99 if remaining > 0 else code)
