"""Runs lrnnc and trainers."""

import subprocess
from collections.abc import Sequence
from pathlib import Path


def run_program(
    program: Path, arguments: Sequence[str], failure: type[Exception], folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Raises `failure` with the program's messages, unless it succeeds."""
    done = subprocess.run(
        [program.absolute(), *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise failure(done.stderr.strip() or f"{program} ended with status {done.returncode}")
    return done
