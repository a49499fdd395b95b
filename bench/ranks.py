"""One process beside two MPI ranks, with a thread each: the time of an epoch, and the memory of the larger rank."""

import json
import math
import shutil

from bench.harness import Figures, Harness, Skipped, fault
from bench.workloads import DATA_FILES
from bench.workloads.further import repeated
from bench.workloads.standard import STANDARD

# Workload, copies of its data, batch and epochs.
JOBS = {"ranks-narrow": ("nci1-gin", 32, 1024, 4), "ranks-wide": ("proteins-gin-wide", 40, 1024, 3)}
AS_ROOT = ("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
AGREEMENT = 1e-3  # of the first epoch's losses: training magnifies rounding, so later ones drift apart


def ranks(harness: Harness, name: str) -> Figures:
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        raise Skipped("MPI is not installed: `./bootstrap test` installs it")
    workload, copies, batch, epochs = JOBS[name]
    case = harness.case(f"{workload}-x{copies}", lambda: repeated(STANDARD[workload](), copies))
    harness.run(case.folder, harness.lrnnc, "template.txt", "--preset", case.workload.preset, "--mpi", "-o", "ranks")
    options = (*case.workload.training_options, "--batch", batch, "--epochs", epochs, "--threads", 1)
    train = ("./ranks", "train", *DATA_FILES, *options, "-o", "weights", "--log", "log", "--timings")
    runs, losses = [], []
    for launcher in ((), ("env", *AS_ROOT, "mpirun", "-n", 2)):
        runs.append(harness.run(case.folder, *launcher, *train))
        losses.append(json.loads((case.folder / "log").read_text().splitlines()[0])["loss"])
    one, two = losses
    return {
        "data": f"{workload}, {len(case.workload.examples):,} examples, batches of {batch:,}",
        "seconds": [run.timings["epoch_s"] for run in runs],
        "load_s": [run.timings["load_s"] for run in runs],
        "peak_mb": [run.peak_mb for run in runs],
        "loss": [one, two],
    } | fault(not math.isclose(one, two, rel_tol=AGREEMENT), f"the losses differ: {one} and {two}")
