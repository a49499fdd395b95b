#!/usr/bin/env python3
"""Run the tests of the Python package on the compiler that $LRNNC names.

usage: run.py [NAME...]    where NAME is like test_model, test_model.Class or test_model.Class.test_method
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLI = HERE.parents[1] / "tests/cli"

if __name__ == "__main__":
    sys.path[1:1] = [str(HERE.parent), str(CLI)]
    import support

    with tempfile.TemporaryDirectory(prefix="lrnn-cache-") as cache:
        os.environ.update(LRNNC=str(support.LRNNC), LRNN_CACHE=cache, CFLAGS="-O0", PYTHONPATH=str(HERE.parent))
        names = sys.argv[1:] or sorted(path.stem for path in HERE.glob("test_*.py"))
        sys.exit(runpy.run_path(str(CLI / "run.py"))["main"](names))
