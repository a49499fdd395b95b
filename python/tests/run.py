#!/usr/bin/env python3
"""Run the tests of the Python package on the compiler that $LRNNC names. The options are those of tests/cli/run.py."""

import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = HERE.parents[1] / "tests"

if __name__ == "__main__":
    sys.path[1:1] = [str(HERE.parent), str(TESTS / "cli"), str(TESTS)]
    import support
    from cli import run

    with tempfile.TemporaryDirectory(prefix="lrnn-cache-") as cache:
        os.environ.update(LRNNC=str(support.LRNNC), LRNN_CACHE=cache, PYTHONPATH=str(HERE.parent))
        sys.exit(run.main(HERE))
