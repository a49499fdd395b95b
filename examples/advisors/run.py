#!/usr/bin/env python3
"""Tell who advises whom in a university department, with a written template and with a found one."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits

FOLDS = 5
QUIET = ("-Wno-unread-predicate", "-Wno-underivable-query")  # only a student and a professor make a pair


def main(run: frame.Run) -> None:
    count = frame.QUICK_FOLDS if run.is_quick else FOLDS
    folds = [frame.data_file(f"uwcse/fold_{number}") for number in range(1, count + 1)]
    run.out.mkdir(parents=True, exist_ok=True)
    trainer, found = (run.out / "advisors").absolute(), run.out / "found.lrnn"
    frame.call(frame.find_lrnnc(), run.folder / "advisors.lrnn", "-o", trainer)
    splits.show_spread("written", [run.train(trainer, fold, *QUIET)["test"] for fold in folds], "auc_pr", "auc_roc")
    scores = []
    for fold in folds:
        frame.call(frame.find_lrnnc(), "learn", fold, "-o", found)
        scores.append(frame.evaluate(found, fold))
    print(*frame.rules_of(found), sep="\n")
    splits.show_spread("found", scores, "auc_pr", "auc_roc")


if __name__ == "__main__":
    frame.start(main)
