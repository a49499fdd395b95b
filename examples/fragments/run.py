#!/usr/bin/env python3
"""Find the fragments that make a molecule mutagenic, with the whole search inside each training fold."""

import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits
from examples.lrnn2015 import convert

SEEDS = 3
FOLDS = 10


def main(run: frame.Run) -> None:
    try:
        examples, queries = convert.convert_examples(frame.data_file("lrnn2015/muta/examples"), "active")
    except convert.BadInput as error:
        raise frame.Failure(error) from None
    seeds, folds = (1, frame.QUICK_FOLDS) if run.is_quick else (SEEDS, FOLDS)
    scores, sizes, seconds = [], [], []
    for seed in range(seeds):
        order = sorted(random.Random(seed).sample(range(len(queries)), len(queries)), key=queries.__getitem__)
        for fold in range(folds):
            held_out = set(order[fold::folds])
            for side, rows in (("train", sorted(set(order) - held_out)), ("test", sorted(held_out))):
                run.write(f"{seed}/{fold}/{side}Examples.txt", (examples[row] for row in rows))
                data = run.write(f"{seed}/{fold}/{side}Queries.txt", (queries[row] for row in rows)).parent
            start = time.monotonic()
            found = run.search("fragments.lrnn", data, "--seed", seed)
            seconds.append(time.monotonic() - start)
            sizes.append(len(frame.rules_of(found)))
            scores.append(frame.evaluate(found, data))
    splits.show_spread("mutagenesis", scores, "accuracy", "auc_roc")
    print(f"rules {statistics.mean(sizes):.1f}, at most {max(sizes)}; at most {max(seconds):.2f} s a fold")


if __name__ == "__main__":
    frame.start(main)
