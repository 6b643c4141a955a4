"""impatient.py ARGUMENT...: the command line, with a clock that jumps an hour once a gateway is finishing its work."""

import contextlib
import sys
import time
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import lean


@contextlib.contextmanager
def impatience():
    clock, steps = time.monotonic, []

    def now():
        return clock() + 3600 * any("finishing its work" in step for step in steps)

    with mock.patch.object(lean.Console, "progress", steps.append), mock.patch("time.monotonic", now):
        yield


if __name__ == "__main__":
    with impatience():
        sys.exit(lean.main())
