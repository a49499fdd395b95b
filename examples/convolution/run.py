#!/usr/bin/env python3
"""Read handwritten digits with a convolutional network."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits


def main(run: frame.Run) -> None:
    columns = ("--image", "8x8", "--target", 65, "--category", 65)
    data = splits.import_data(
        run, "digits", frame.data_file("digits/digits.csv"), *columns, "--scale", "--split", "60,20,20"
    )
    trainer = run.compile("convolution.lrnn", data)
    splits.show_spread("digits", splits.train_from_seeds(run, trainer, data), "accuracy")
    run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main)
