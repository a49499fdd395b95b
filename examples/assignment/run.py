#!/usr/bin/env python3
"""Learn what lies behind the best assignments of workers to jobs, on synthetic data."""

import itertools
import json
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

WORKERS = ("ann", "bob", "cy", "dee", "eve", "flo", "gus", "hal")
JOBS = ("bake", "cook", "dig", "drive", "paint", "sew", "type", "weld")
PRESENT = 4
TRAINING_DAYS, QUICK_DAYS, TEST_DAYS = 1000, 300, 200
Pair = tuple[str, str]


class Day:
    """Some of the workers, as many jobs, and the best way to pair them."""

    def __init__(self, draw: random.Random, fit: dict[Pair, float]) -> None:
        workers, jobs = draw.sample(WORKERS, PRESENT), draw.sample(JOBS, PRESENT)
        ways = [list(zip(workers, order, strict=True)) for order in itertools.permutations(jobs)]
        self.worth, self.best = max((sum(fit[pair] for pair in way), way) for way in ways)
        self.pairs = list(itertools.product(workers, jobs))
        self.facts = ", ".join([*(f"worker({w})" for w in workers), *(f"job({j})" for j in jobs)])

    def labelled(self) -> str:
        return f"{self.worth:.4f} worth :- {self.facts}."

    def asked(self) -> str:
        return f"{', '.join(f'keeping({w},{j})' for w, j in self.pairs)} :- {self.facts}."

    def is_solved_by(self, values: list[float]) -> bool:
        """`values` answer `asked`. The pairs of the assignment that the model prefers have the largest."""
        return {pair for _, pair in sorted(zip(values, self.pairs, strict=True))[-PRESENT:]} == set(self.best)


def main(run: frame.Run) -> None:
    draw = random.Random(0)
    fit = {pair: draw.random() for pair in itertools.product(WORKERS, JOBS)}
    days = [Day(draw, fit) for _ in range(QUICK_DAYS if run.is_quick else TRAINING_DAYS)]
    seen = {frozenset(day.pairs) for day in days}
    unseen = (day for day in (Day(draw, fit) for _ in itertools.count()) if frozenset(day.pairs) not in seen)
    tests = list(itertools.islice(unseen, TEST_DAYS))
    training = run.write("training.txt", map(Day.labelled, days))
    trainer = run.compile("assignment.lrnn", training)
    run.train(trainer, training, "-Wno-unfired-rule")
    options = ("--weights", trainer.with_suffix(".safetensors"), "--json")
    scores = frame.call(trainer, "eval", run.write("test.txt", map(Day.labelled, tests)), *options)
    frame.show("worth", json.loads(scores), "rmse")
    printed = frame.call(trainer, "predict", run.write("pairs.txt", map(Day.asked, tests)), *options)
    values = (json.loads(line)["value"][0] for line in printed.splitlines())
    solved = sum(day.is_solved_by(list(itertools.islice(values, len(day.pairs)))) for day in tests)
    print(f"assignments: best {solved} of {len(tests)}")
    run.report(trainer, training)


if __name__ == "__main__":
    frame.start(main)
