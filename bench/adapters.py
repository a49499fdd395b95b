"""The molecule estimators beside Chemprop and a random forest, and the PyTorch layer beside PyTorch alone."""

import json
import os
from pathlib import Path

from bench.harness import Failed, Figures, Harness, fault
from bench.workloads import ROOT
from examples import download

# The file, its column of SMILES, and a pattern of its targets' names.
MOLECULE_SETS = {
    "freesolv": ("SAMPL.csv", "smiles", "^expt$"),
    "lipophilicity": ("Lipophilicity.csv", "smiles", "^exp$"),
    "bace": ("bace.csv", "mol", "^Class$"),
    "tox21": ("tox21.csv", "smiles", "^(NR|SR)-"),
}
SPLITS = 3
CHEMPROP_LIMIT_S = 3600
DIGIT_BATCHES = {"digit-pairs-32": 32, "digit-pairs-256": 256}
AGREEMENT = 1e-5


def run_script(harness: Harness, folder: Path, script: str, *arguments: object) -> Figures:
    """The package's cache is empty, so compiling the template counts."""
    folder.mkdir(parents=True)
    variables = (f"PYTHONPATH={ROOT / 'python'}", f"LRNNC={harness.lrnnc}", f"LRNN_CACHE={folder / 'cache'}")
    command = ("env", *variables, harness.peer_python, ROOT / "bench/peers" / script, *arguments)
    figures: Figures = json.loads(harness.run(folder, *command, limit=CHEMPROP_LIMIT_S).stdout)
    return figures


def chemistry(harness: Harness, name: str) -> Figures:
    """Chemprop takes minutes for a split, and runs only if LRNN_CHEMPROP names its program."""
    for package in ("rdkit", "sklearn", "pandas"):
        harness.require_peer(package)
    file, *columns = MOLECULE_SETS[name]
    plain = download.DATA / "smiles" / file
    if not (path := next(filter(Path.exists, (plain, plain.with_suffix(".csv.gz"))), None)):
        raise Failed(f"{plain} is missing: run examples/download.py, or set LRNN_DATA")
    methods = ["lrnnc", "forest"] + ["chemprop"] * bool(os.environ.get("LRNN_CHEMPROP"))

    def run(method: str, seed: int) -> Figures:
        folder = harness.scratch / f"{name}-{method}-{seed}"
        return run_script(harness, folder, "time_molecules.py", method, path, *columns, seed)

    return {method: [run(method, seed) for seed in range(SPLITS)] for method in methods}


def layer(harness: Harness, name: str) -> Figures:
    harness.require_peer("torch")
    template = ROOT / "examples/handwriting/addition.lrnn"
    figures = run_script(harness, harness.scratch / name, "time_layer.py", template, DIGIT_BATCHES[name])
    return figures | fault(not figures["difference"] <= AGREEMENT, "PyTorch computes other gradients")
