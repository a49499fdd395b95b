"""A standalone predictor on molecules: its speed when warm and from process start, its memory and its size."""

import json
from contextlib import suppress

from bench.harness import Figures, Harness, Skipped
from bench.workloads import ROOT
from bench.workloads.standard import STANDARD

AGREEMENT = 1e-5
STARTS = 50
PEER_S = 10


def predictor(harness: Harness, name: str) -> Figures:
    case = harness.case(name, STANDARD[name])
    folder, examples = case.folder, (case.folder / "examples.txt").read_text().splitlines()
    harness.run(folder, harness.lrnnc, "valued.txt", "--preset", case.workload.preset, "--predictor", "-o", "mol.c")
    harness.run(folder, *harness.cc, "-O2", "-I.", ROOT / "bench/predictor.c", "mol.c", "-lm", "-o", "warm")
    harness.run(folder, *harness.cc, "-O2", "-s", "-DLRNN_MAIN", "mol.c", "-lm", "-o", "mol")
    warm = json.loads(harness.run(folder, "./warm", "examples.txt").stdout)

    typical = sorted(examples, key=len)[len(examples) // 2]
    (folder / "one.txt").write_text(f"predict :- {typical}\n")
    starts = [harness.run(folder, "./mol", "one.txt", "-Wno-missing-predicate") for _ in range(STARTS)]
    figures: Figures = {
        "warm_s": warm["warm_s"],
        "start_s": sorted(run.seconds for run in starts)[STARTS // 2],
        "peak_mb": max(run.peak_mb for run in starts),
        "size_kb": (folder / "mol").stat().st_size / 1000,
    }
    predictions = [warm["predictions"]]
    with suppress(Skipped):
        harness.require_peer("neuralogic")
        peer = case.run_peer("predict_neuralogic.py", PEER_S)
        figures["peer_warm_s"] = peer["warm_s"]
        predictions.append(peer["predictions"])
    if (difference := max(map(case.difference, predictions))) > AGREEMENT:
        figures["fault"] = f"predictions differ from the trainer's by {difference:.2g}"
    return figures
