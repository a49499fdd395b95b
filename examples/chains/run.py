#!/usr/bin/env python3
"""Complete a knowledge base with chain rules, found for each of its relations."""

import random
import re
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits

SEEDS = 3


def read_triples(name: str) -> list[str]:
    """Each `r(relation,a,b)` of the file as `relation(a,b)`."""
    text = "\n".join(frame.data_lines(f"kbs/{name}/examples"))
    return sorted({f"{relation}({pair})" for relation, pair in re.findall(r"\br\(([^,()]+),([^()]+)\)", text)})


def write_split(run: frame.Run, name: str, seed: int) -> Path:
    """Only training triples are facts. The queries ask `is_relation`, which rules derive from those facts."""
    triples = read_triples(name)
    random.Random(seed).shuffle(triples)
    tenth = len(triples) // 10
    sides = {"test": triples[:tenth], "val": triples[tenth : 2 * tenth], "train": triples[2 * tenth :]}
    for side, listed in sides.items():
        run.write(f"{name}/{seed}/{side}Queries.txt", (f"1 is_{triple}." for triple in listed))
    return run.write(f"{name}/{seed}/examples.txt", [",\n".join(sides["train"]) + "."]).parent


def main(run: frame.Run) -> None:
    for name in run.sets:
        scores, sizes = [], []
        for seed in range(2 if run.is_quick else SEEDS):
            data = write_split(run, name, seed)
            found = run.search("chains.lrnn", data, "--seed", seed)
            sizes.append(len(frame.rules_of(found)))
            scores.append(frame.evaluate(found, data, "--rank"))
        splits.show_spread(f"{name}, {statistics.mean(sizes):.0f} rules", scores, "mrr", "hits_at_1", "hits_at_10")


if __name__ == "__main__":
    frame.start(main, ["umls", "kinships"])
