#!/usr/bin/env python3
"""Classify the molecules of NCI1 with four graph networks, on the published ten folds."""

import dataclasses
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits

NETWORKS = ("gin", "gcn", "sage", "attention")


def main(run: frame.Run) -> None:
    if run.is_quick:  # The folds are given, so only the epochs can be fewer.
        run = dataclasses.replace(run, is_quick=False, training=["--epochs", "2", *run.training])
    folds = frame.data_file("tu-splits/NCI1_splits.json")
    data = splits.import_data(run, "NCI1", frame.data_file("NCI1/NCI1_A.txt").parent)
    for network in run.sets:
        trainer = run.compile("graphs.lrnn", data, f"network={network}")
        frame.show(network, run.cross_validate(trainer, data, "--splits", folds), "accuracy")
        run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main, NETWORKS)
