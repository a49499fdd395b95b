#!/usr/bin/env python3
"""Run the end-to-end tests on the compiler that $LRNNC names.

usage: run.py [NAME...]    where NAME is like test_train, test_train.Class or test_train.Class.test_method
"""

import sys
import unittest
from pathlib import Path


def main(names: list[str]) -> int:
    loader = unittest.TestLoader()
    suite = loader.loadTestsFromNames(names) if names else loader.discover(str(Path(__file__).parent))
    result = unittest.TextTestRunner().run(suite)
    for test, reason in result.skipped:
        print(f"SKIP {test.id()}: {reason}")
    broken = [test for test, _ in result.failures + result.errors]
    failed = {getattr(test, "test_case", test).id() for test in broken}  # subtests count once
    never_ran = sum(not isinstance(test, unittest.TestCase) for test in broken)  # errors in setUpClass
    passed = result.testsRun - len(result.skipped) - len(failed) + never_ran
    print(f"{passed} passed, {len(failed)} failed")
    return 0 if result.wasSuccessful() and result.testsRun else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
