#!/usr/bin/env python3
"""Predict the cells of the Animals table from learned vectors."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame
from examples.animals import cells


def main(run: frame.Run) -> None:
    data = cells.prepare(run)
    trainer = run.compile("animals.lrnn", data)
    frame.show("animals", run.cross_validate(trainer, data), "auc_roc", "auc_pr")
    run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main)
