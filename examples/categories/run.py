#!/usr/bin/env python3
"""Predict the cells of the Animals table from hidden categories of animals and of properties."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame
from examples.animals import cells

QUIET = "-Wno-unread-predicate"  # only the schemas read the facts, for the names in them


def main(run: frame.Run) -> None:
    data = cells.prepare(run)
    trainer = run.compile("categories.lrnn", data)
    frame.show("animals", run.cross_validate(trainer, data, QUIET), "auc_roc", "auc_pr")
    run.report(trainer, data, QUIET)


if __name__ == "__main__":
    frame.start(main)
