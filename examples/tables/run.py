#!/usr/bin/env python3
"""Tell hepatitis B from C, straight from seven CSV files."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits

# These columns hold codes, which would else be taken for numbers.
CODES = "sex age fibros activity got gpt alb tbil dbil che ttt ztt tcho tp dur"


def main(run: frame.Run) -> None:
    tables = frame.data_file("hepatitis/dispat.csv").parent
    categories = [f"--category={column}" for column in CODES.split()]
    data = splits.import_data(run, "hepatitis", tables, "--target", "Type", *categories)
    trainer = run.compile("tables.lrnn", data)
    frame.show("hepatitis", run.cross_validate(trainer, data), "accuracy")
    run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main)
