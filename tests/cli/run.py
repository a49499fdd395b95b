#!/usr/bin/env python3
"""Run the end-to-end tests on the compiler that $LRNNC names, one class at a time on each core."""

import argparse
import multiprocessing
import os
import sys
import unittest
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from pathlib import Path

# These start first, so that no core is left waiting for one of them at the end.
SLOW_MODULES = {"test_install", "test_kernels", "test_mpi", "test_portability", "test_predictor"}
OF_DEVICE = set(Path(__file__).parent.glob("test_device*.py"))  # `make test-device` names these
SHOWN_SECONDS = 0.5


def cpu_seconds() -> float:
    """Of this process and of the children that it has waited for."""
    return sum(os.times()[:4])


@dataclass
class Report:
    """What the tests of one class came to."""

    passed: int = 0
    failed: int = 0
    messages: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)


class TimedResult(unittest.TestResult):
    def __init__(self, class_name: str) -> None:
        super().__init__()
        self.seconds: dict[str, float] = {}
        self.set_up = f"{class_name}.setUpClass"
        self.last = cpu_seconds()

    def charge(self, name: str) -> None:
        now = cpu_seconds()
        self.seconds[name] = self.seconds.get(name, 0) + now - self.last
        self.last = now

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.charge(self.set_up)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.charge(test.id())


def run_class(class_name: str, names: list[str]) -> Report:
    result = TimedResult(class_name)
    unittest.TestLoader().loadTestsFromNames(names).run(result)
    for idler in multiprocessing.active_children():  # such as joblib's, which would keep us waiting for minutes
        idler.terminate()
    broken = result.failures + result.errors
    failed = {getattr(test, "test_case", test).id() for test, _ in broken}  # subtests count once
    absent = {getattr(test, "test_case", test).id() for test, _ in result.skipped} | failed
    passed = result.testsRun - len(absent.intersection(names))  # a setUpClass that fails or skips is not a test run
    messages = [f"FAIL {test.id()}\n{trace}" for test, trace in broken]
    messages += [f"SKIP {test.id()}: {reason}" for test, reason in result.skipped]
    return Report(passed, len(failed), messages, result.seconds)


def tests_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from tests_in(member) if isinstance(member, unittest.TestSuite) else [member]


def names_by_class(suite: unittest.TestSuite) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = {}
    for test in sorted(tests_in(suite), key=lambda test: type(test).__module__ not in SLOW_MODULES):
        if type(test).__module__ != "unittest.loader":  # its stand-in for a name that could not be loaded
            classes.setdefault(test.id().rpartition(".")[0], []).append(test.id())
    return classes


def run_classes(classes: dict[str, list[str]], jobs: int) -> Iterator[Report]:
    with ProcessPoolExecutor(jobs) as pool:
        started = {pool.submit(run_class, *item): item[0] for item in classes.items()}
        for future in as_completed(started):
            try:
                yield future.result()
            except BrokenProcessPool:
                yield Report(failed=1, messages=[f"FAIL {started[future]}: did not end, as a test's process died"])


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="like test_train, test_train.Class or test_train.Class.test_method")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many classes run at once")
    parser.add_argument("--times", action="store_true", help="list the slow tests, with their seconds of CPU time")
    arguments = parser.parse_args()
    loader = unittest.TestLoader()
    modules = sorted(path.stem for path in set(folder.glob("test_*.py")) - OF_DEVICE)
    suite = loader.loadTestsFromNames(arguments.names or modules)
    for error in loader.errors:
        print(f"FAIL {error}")
    passed, failed, seconds = 0, len(loader.errors), {}
    for report in run_classes(names_by_class(suite), arguments.jobs):
        passed += report.passed
        failed += report.failed
        seconds |= report.seconds
        for message in report.messages:
            print(message, flush=True)
    if arguments.times:
        for name in sorted(seconds, key=seconds.__getitem__):
            if seconds[name] >= SHOWN_SECONDS:
                print(f"{seconds[name]:6.1f} s  {name}")
        print(f"{sum(seconds.values()):6.1f} s  in all")
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main(Path(__file__).parent))
