"""List the test cases that need a real Hermes, longest first, so that the lanes of .ci/run end together."""

import collections
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support import all_tests, real

if __name__ == "__main__":
    cases = collections.Counter(map(type, all_tests()))

    def rough_length(case: type) -> int:
        if issubclass(case, (real.MovingCase, real.WithGateway)):
            return 5 * cases[case]
        return cases[case]

    for case in sorted(cases, key=rough_length, reverse=True):
        if issubclass(case, real.RealCase):
            print(f"{case.__module__}.{case.__qualname__}")
