#!/usr/bin/env python3
"""Train a GRU and a recursive network on short synthetic sentences, and test them on long ones."""

import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits
from examples.language import sentences

LANGUAGES = {"sequences": sentences.sequence, "trees": sentences.tree}
PARTS = {"train": (2000, 3, 12), "val": (500, 13, 20), "test": (1000, 30, 60)}  # sentences, least and most words


def main(run: frame.Run) -> None:
    for name in run.sets:
        draw = random.Random(0)
        for part, (count, least, most) in PARTS.items():
            lengths = [draw.randint(least, most) for _ in range(count // 10 if run.is_quick else count)]
            data = run.write(f"{name}/{part}Examples.txt", (LANGUAGES[name](draw, n) for n in lengths)).parent
        trainer = run.compile(f"{name}.lrnn", data)
        splits.show_spread(name, splits.train_from_seeds(run, trainer, data), "accuracy")
        run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main, list(LANGUAGES))
