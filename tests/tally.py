#!/usr/bin/env python3
"""Run test commands in turn, going on after a failure, and add up the counts that they end with.

usage: tally.py COMMAND...
"""

import re
import shlex
import subprocess
import sys
import time

OURS = re.compile(r"^(\d+) passed, (\d+) failed")
CRITERION = re.compile(r"Passing: (\d+) \| Failing: (\d+)")


def run(command: str) -> tuple[int, int]:
    """Passed and failed tests. A command that fails or reports no test counts as at least one failure."""
    print(f"== {command}", flush=True)
    start, passed, failed = time.monotonic(), 0, 0
    with subprocess.Popen(
        shlex.split(command),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        close_fds=False,  # make's job server
    ) as child:
        for line in child.stdout:
            print(f"   {line}", end="", flush=True)
            if counts := OURS.search(line) or CRITERION.search(line):
                passed, failed = map(int, counts.groups())
    print(f"   ({time.monotonic() - start:.0f} s)")
    return passed, max(failed, int(child.returncode != 0 or passed == 0))


def main(commands: list[str]) -> int:
    if not commands:
        sys.exit(__doc__)
    results = [run(command) for command in commands]
    for command, (_, failed) in zip(commands, results, strict=True):
        if failed:
            print(f"FAIL {command}")
    passed, failed = map(sum, zip(*results, strict=True))
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
