#!python
"""The command `lrnnc` of the manylinux wheel.

The program itself lies in the package, beside the libraries that it needs. This starts it, and shows it the C compiler
of the extra `compiler`. It does not import the package, which would take longer than most runs of lrnnc do.
"""

import os
import runpy
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # where `pip install --target` puts the package
found = find_spec("lrnn")
if not found or not found.origin:
    sys.exit(f"lrnnc: {sys.executable} cannot find the package lrnn; set PYTHONPATH to the folder that has it")
package = Path(found.origin).parent
for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored_by_python, signal.SIG_DFL)
environment = runpy.run_path(str(package / "programs.py"))["environment"]()
os.execve(package / "tools/lrnnc", ["lrnnc", *sys.argv[1:]], environment)
