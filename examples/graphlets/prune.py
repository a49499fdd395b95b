#!/usr/bin/env python3
"""Prune the graphlets, and score what is left on molecules that neither training nor pruning saw."""

import json
import random
import re
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame
from examples.graphlets.run import prepare

SEEDS = 10


def deal(labels: list[str], deck: int) -> list[int]:
    """A fold for each molecule, with even shares of each class."""
    order = random.Random(deck).sample(range(len(labels)), len(labels))
    fold_of = {index: place % SEEDS for place, index in enumerate(sorted(order, key=labels.__getitem__))}
    return [fold_of[index] for index in range(len(labels))]


def write_fold(run: frame.Run, data: Path, seed: int) -> Path:
    """Each seed holds out another tenth. Seeds from ten on deal the molecules anew."""
    files = {kind: (data / f"{kind.lower()}.txt").read_text("utf-8").splitlines() for kind in ("Examples", "Queries")}
    folds = deal(files["Queries"], seed // SEEDS)
    for kind, lines in files.items():
        for side in ("train", "test"):
            chosen = (
                line for line, fold in zip(lines, folds, strict=True) if (fold == seed % SEEDS) == (side == "test")
            )
            run.write(f"seed{seed}/{side}{kind}.txt", chosen)
    return run.out / f"seed{seed}"


def count_graphlets(template: str) -> int:
    return len(re.findall(r"(?m)^chain_", template))


def main(run: frame.Run) -> None:
    data = prepare(run, "mutagenesis")
    trainer = run.compile("graphlets.lrnn", data)
    weights, before = trainer.with_suffix(".safetensors"), count_graphlets(frame.call(trainer, "weights"))
    brief = ["--epochs", frame.QUICK_EPOCHS] if run.is_quick else []
    kept, tests = [], []
    for seed in range(1 if run.is_quick else SEEDS * (3 if "thirty" in run.sets else 1)):
        fold = write_fold(run, data, seed)
        small = fold / "small.lrnn"
        run.train(trainer, fold, "--seed", seed)
        options = ["--weights", weights, "--seed", seed, *brief, *run.training]
        tests.append(json.loads(frame.call(trainer, "prune", fold, *options, "-o", small, "--json"))["test"])
        kept.append(count_graphlets(small.read_text("utf-8")))
        frame.show(f"seed {seed}, {kept[-1]} of {before} graphlets", tests[-1], "before", "after")
    sizes = [test["queries"] for test in tests]
    means = {key: statistics.fmean([test[key] for test in tests], sizes) for key in ("before", "after")}
    frame.show("in all", {"removed": 1 - statistics.fmean(kept) / before, **means}, "removed", "before", "after")


if __name__ == "__main__":
    frame.start(main, ["ten", "thirty"])
