#!/usr/bin/env python3
"""Approximate a synthetic relation of three places by learned relations of two."""

import itertools
import random
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

KINDS = ("teacher", "course", "room")
SUITED = 0.7  # the share of pairs that go together
NOISE = 0.02  # the share of triples with the wrong label
QUIET = "-Wno-unread-predicate"  # the facts only name constants for the schemas


def prepare(run: frame.Run) -> Path:
    """A triple holds if each of its pairs is suited. The pairs themselves are never written."""
    draw = random.Random(0)
    things = {kind: [f"{kind}{i}" for i in range(10 if run.is_quick else 16)] for kind in KINDS}
    pairs = itertools.combinations(itertools.chain(*things.values()), 2)
    suited = {pair for pair in pairs if draw.random() < SUITED}
    queries = []
    for triple in itertools.product(*things.values()):
        holds = suited.issuperset(itertools.combinations(triple, 2)) != (draw.random() < NOISE)
        queries.append(f"{holds:d} lecture({', '.join(triple)}).")
    facts = [f"{kind}({name})" for kind, names in things.items() for name in names]
    run.write("hypergraph/examples.txt", [",\n".join(facts) + "."])
    return run.write("hypergraph/queries.txt", queries).parent


def main(run: frame.Run) -> None:
    data = prepare(run)
    baseline = replace(run, defines=()).compile("baseline.lrnn", data)
    trainer = run.compile("hypergraph.lrnn", data)
    for label, model in {"single places": baseline, "pairs": trainer}.items():
        frame.show(label, run.cross_validate(model, data, QUIET), "auc_roc", "auc_pr")
    run.report(trainer, data, QUIET)


if __name__ == "__main__":
    frame.start(main)
