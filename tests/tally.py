#!/usr/bin/env python3
"""Run test commands, going on after a failure, and add up the counts that they end with."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

OURS = re.compile(r"^(\d+) passed, (\d+) failed")
CRITERION = re.compile(r"Passing: (\d+) \| Failing: (\d+)")


def show(text: str) -> None:
    print(text, end="", flush=True)


def run(command: str, write: Callable[[str], None] = show) -> tuple[int, int]:
    """Passed and failed tests. A command that fails or reports no test counts as at least one failure."""
    write(f"== {command}\n")
    start, passed, failed = time.monotonic(), 0, 0
    with subprocess.Popen(
        shlex.split(command),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        close_fds=False,  # make's job server
    ) as child:
        for line in child.stdout:
            write(f"   {line}")
            if counts := OURS.search(line) or CRITERION.search(line):
                passed, failed = map(int, counts.groups())
        _, child.returncode, usage = os.wait4(child.pid, 0)
    write(f"   ({time.monotonic() - start:.0f} s, and {usage.ru_utime + usage.ru_stime:.0f} s of CPU time)\n")
    return passed, max(failed, int(child.returncode != 0 or passed == 0))


def run_and_then_show(command: str) -> tuple[int, int]:
    lines: list[str] = []
    counts = run(command, lines.append)
    show("".join(lines))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+")
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once; then each is shown when it ends")
    arguments = parser.parse_args()
    if arguments.jobs == 1:
        results = [run(command) for command in arguments.commands]
    else:
        with ThreadPoolExecutor(arguments.jobs) as pool:
            results = list(pool.map(run_and_then_show, arguments.commands))
    for command, (_, failed) in zip(arguments.commands, results, strict=True):
        if failed:
            print(f"FAIL {command}")
    passed, failed = map(sum, zip(*results, strict=True))
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
