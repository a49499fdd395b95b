#!/usr/bin/env python3
"""Prune the graphlets, and score what is left on molecules that neither training nor pruning saw."""

import json
import os
import random
import re
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame
from examples.graphlets.run import prepare

FOLDS = SEEDS = 10
RUNS = {"hundred": 100, "ten": 10}


def deal(labels: list[str], deck: int) -> list[int]:
    """A fold for each molecule, with even shares of each class."""
    order = random.Random(deck).sample(range(len(labels)), len(labels))
    fold_of = {index: place % FOLDS for place, index in enumerate(sorted(order, key=labels.__getitem__))}
    return [fold_of[index] for index in range(len(labels))]


def write_fold(run: frame.Run, data: Path, number: int) -> Path:
    """Every ten folds make a cross-validation, and then the molecules are dealt anew."""
    files = {kind: (data / f"{kind.lower()}.txt").read_text("utf-8").splitlines() for kind in ("Examples", "Queries")}
    folds = deal(files["Queries"], number // FOLDS)
    for kind, lines in files.items():
        for side in ("train", "test"):
            chosen = (
                line for line, fold in zip(lines, folds, strict=True) if (fold == number % FOLDS) == (side == "test")
            )
            run.write(f"fold{number}/{side}{kind}.txt", chosen)
    return run.out / f"fold{number}"


def count_graphlets(template: str) -> int:
    return len(re.findall(r"(?m)^chain_", template))


def prune_fold(run: frame.Run, trainer: Path, fold: Path, seed: int) -> frame.Metrics:
    weights, small = fold / "whole.safetensors", fold / "small.lrnn"
    brief = ["--epochs", frame.QUICK_EPOCHS] if run.is_quick else []
    options = ["--seed", seed, "--threads", 1, *brief, *run.training, "--json"]
    frame.call(trainer, "train", fold, "-o", weights, *options)
    result = json.loads(frame.call(trainer, "prune", fold, "--weights", weights, "-o", small, *options))
    return {**result["test"], "trained": result["train"]["before"], "kept": count_graphlets(small.read_text("utf-8"))}


def main(run: frame.Run) -> None:
    data = prepare(run, "mutagenesis")
    trainer = run.compile("graphlets.lrnn", data)
    before = count_graphlets(frame.call(trainer, "weights", "--random-weights"))

    def measure(number: int) -> frame.Metrics:
        seed = number % SEEDS
        test = prune_fold(run, trainer, write_fold(run, data, number), seed)
        frame.show(f"seed {seed}, fold {number}, {test['kept']} graphlets", test, "trained", "before", "after")
        return test

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tests = list(pool.map(measure, range(1 if run.is_quick else RUNS[run.sets[-1]])))
    sizes = [test["queries"] for test in tests]
    means = {key: statistics.fmean([test[key] for test in tests], sizes) for key in ("before", "after")}
    removed = 1 - statistics.fmean(test["kept"] for test in tests) / before
    frame.show("in all", {"removed": removed, **means}, "removed", "before", "after")


if __name__ == "__main__":
    frame.start(main, list(RUNS))
