"""Grounds and merges a workload into the integers that a ceiling program reads."""

import random
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate, chain

from bench.workloads import Workload

GIN_LAYERS = 5

Encoder = Callable[[list[str]], Iterator[list[int]]]


def gin(examples: list[str]) -> Iterator[list[int]]:
    """Per graph: the node count and the distinct features, then each layer's classes of nodes and their inputs."""
    for example in examples:
        features = re.findall(r"<\[([\d,]+)\]> feature\((\d+)\)", example)
        colour: dict[str, tuple[int, ...]] = {node: (vector.split(",").index("1"),) for vector, node in features}
        into = defaultdict(list)
        for a, b in re.findall(r"edge\((\d+),(\d+)\)", example):
            into[b].append(a)
        classes = sorted(set(colour.values()))
        row = [len(colour), len(classes), *chain(*classes)]
        for _ in range(GIN_LAYERS):
            index = {node: classes.index(c) for node, c in colour.items()}
            colour = {node: tuple(sorted(index[x] for x in [node, *into[node]])) for node in index}
            count = Counter(colour.values())
            classes = sorted(count, key=len)
            row += [len(classes), *(count[c] for c in classes), *accumulate(map(len, classes)), *chain(*classes)]
        yield row


def graphlets(examples: list[str]) -> Iterator[list[int]]:
    """Per molecule: its types of atoms and bonds, then its distinct chains of five types."""
    numbers: dict[str, int] = {}
    for example in examples:
        type_of = {x: name for name, x in re.findall(r"(\w+)\((\w+)\)", example)}
        bonds = re.findall(r"bond\((\w+), (\w+), (\w+)\)", example)
        used = sorted(set(type_of.values()))
        chains = {
            tuple(used.index(type_of[x]) for x in (a, p, b, q, c))
            for a, b, p in bonds
            for middle, c, q in bonds
            if b == middle and a != c
        }
        types = [(numbers.setdefault(name, len(numbers)), int(name.startswith("b_"))) for name in used]
        yield [len(used), *chain(*types), len(chains), *chain(*sorted(chains))]


def prepare(encode: Encoder, workload: Workload) -> bytes:
    """The number of examples and of integers, then each example after its target, shuffled once."""
    targets = (int(float(query.split()[0])) for query in workload.queries)
    rows = [[target, *row] for target, row in zip(targets, encode(workload.examples), strict=True)]
    random.Random(0).shuffle(rows)
    return array("i", [len(rows), sum(map(len, rows)), *chain(*rows)]).tobytes()
