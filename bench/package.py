"""The Python package beside the trainer: the same files, options and work, through each."""

import json
import os
from functools import partial

from bench.harness import Figures, Harness, Skipped, best_seconds, repeat
from bench.workloads import ROOT
from bench.workloads.standard import STANDARD

WORKLOADS = ("molecule-gnn", "graphlets-max", "nations", "nci1-gin")
EPOCHS = 30


def package(harness: Harness, name: str) -> Figures:
    if not (python := os.environ.get("LRNN_PACKAGE_PYTHON")):
        raise Skipped("it needs NumPy: run `make python-env`, or set LRNN_PACKAGE_PYTHON")
    case = harness.case(name, STANDARD[name])
    trainer = {
        "fit": best_seconds(repeat(partial(case.run, "train", "--epochs", EPOCHS))),
        "predict": best_seconds(repeat(partial(case.run, "predict", "--weights", "weights", quiet=True))),
    }
    variables = (f"PYTHONPATH={ROOT / 'python'}", f"LRNNC={harness.lrnnc}", f"LRNN_CACHE={harness.scratch / 'cache'}")
    script = (os.path.abspath(python), ROOT / "bench/time_package.py", EPOCHS)
    ours = json.loads(harness.run(case.folder, "env", *variables, *script).stdout)
    same = (case.folder / "weights").read_bytes() == (case.folder / "package-weights").read_bytes()
    return {"trainer": trainer, "package": ours} | ({} if same else {"fault": "Python learns other weights"})
