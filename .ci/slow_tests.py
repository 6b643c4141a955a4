"""List the tests that are marked @slow, which the README's command skips. Run it without HERMES_LEAN_TEST_ALL."""

import sys
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from support import all_tests  # noqa: E402


def is_slow(test: unittest.TestCase) -> bool:
    method = getattr(test, test.id().rpartition(".")[2])
    return any(getattr(each, "__unittest_skip_why__", "").startswith("slow") for each in (test, method))


if __name__ == "__main__":
    names = [test.id() for test in all_tests() if is_slow(test)]
    if not names:
        sys.exit("No test is skipped as slow. Is HERMES_LEAN_TEST_ALL set?")
    print(*names, sep="\n")
