#!/usr/bin/env python3
"""Find at most three short rules that tell Michalski's eastbound trains from the westbound."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

SEEDS = 10


def main(run: frame.Run) -> None:
    for name in ("examples.txt", "queries.txt"):
        data = run.write(name, frame.data_lines(f"neuralogic/relational/trains/{name}")).parent
    for seed in range(1 if run.is_quick else SEEDS):
        found = run.search("trains.lrnn", data, "--rules", 3, "--seed", seed)
        scores, rules = frame.evaluate(found, data), frame.rules_of(found)
        if seed == 0:
            print(*rules, sep="\n")
        right = round(scores["accuracy"] * scores["queries"])
        print(f"seed {seed}: rules {len(rules)}, right {right} of {scores['queries']}")


if __name__ == "__main__":
    frame.start(main)
