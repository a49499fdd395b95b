#!/usr/bin/env python3
"""Check rules about similar things against nearest neighbours and kernel regression, then learn the kernel."""

import json
import math
import random
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

COLOURS = ("red", "green", "blue")
SIDE = 20
FARTHEST = 15
QUIET = "-Wno-unfired-rule"  # each kind of query needs only some of the rules


class Thing(NamedTuple):
    name: str
    place: tuple[int, int]
    colour: str
    size: float


def synthetic_things() -> list[Thing]:
    """One on each square of a board. Size varies smoothly with the place, under some noise."""
    draw = random.Random(0)
    things = [
        Thing(f"t{x}_{y}", (x, y), draw.choice(COLOURS), math.sin(x / 3) + math.cos(y / 3) + draw.gauss(0, 0.1))
        for x in range(SIDE)
        for y in range(SIDE)
    ]
    return draw.sample(things, len(things))


def level(a: Thing, b: Thing) -> int:
    return min(FARTHEST, sum(abs(p - q) for p, q in zip(a.place, b.place, strict=True)))


def nearest_colours(thing: Thing, known: list[Thing]) -> set[str]:
    """Several, if neighbours tie."""
    least = min(level(thing, other) for other in known)
    return {other.colour for other in known if level(thing, other) == least}


def kernel_regression(thing: Thing, known: list[Thing]) -> float:
    weights = [math.exp(-level(thing, other) / 10) for other in known]
    return sum(weight * other.size for weight, other in zip(weights, known, strict=True)) / sum(weights)


def predict(trainer: Path, examples: Path, queries: Path) -> list[float]:
    rows = frame.call(trainer, "predict", examples, queries, "--json", QUIET)
    return [json.loads(row)["value"][0] for row in rows.splitlines()]


def main(run: frame.Run) -> None:
    things = synthetic_things()
    known, new = things[:100], things[100:]
    facts = [f"HasProperty({b.name}, {b.colour}), {b.size} size({b.name})" for b in known]
    facts += [f"Similar({a.name}, {b.name}, {level(a, b)})" for a in new for b in known]
    examples = run.write("similarity/examples.txt", [",\n".join(facts) + "."])
    for part, members in {"train": new[:150], "val": new[150:200], "test": new[200:]}.items():
        run.write(f"similarity/{part}Queries.txt", (f"{a.size} estimate({a.name})." for a in members))
    trainer = run.compile("similarity.lrnn", examples.parent)

    queries = run.write("similarity/colours.txt", (f"HasProperty({a.name}, {c})." for a in new for c in COLOURS))
    values, agreed = iter(predict(trainer, examples, queries)), 0
    for thing in new:
        scores = {colour: next(values) for colour in COLOURS}
        agreed += {c for c in COLOURS if scores[c] == max(scores.values())} == nearest_colours(thing, known)
    print(f"nearest neighbour: {agreed} of {len(new)} agree")

    queries = run.write("similarity/sizes.txt", (f"estimate({a.name})." for a in new))
    pairs = zip(new, predict(trainer, examples, queries), strict=True)
    print(f"kernel regression: largest difference {max(abs(v - kernel_regression(a, known)) for a, v in pairs):.1e}")

    frame.show("initial kernel", json.loads(frame.call(trainer, "eval", examples.parent, "--json", QUIET)), "rmse")
    frame.show("learned kernel", run.train(trainer, examples.parent, QUIET)["test"], "rmse")
    run.report(trainer, examples.parent, QUIET)


if __name__ == "__main__":
    frame.start(main)
