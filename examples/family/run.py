#!/usr/bin/env python3
"""Find the rules of kinship in a synthetic family, and try them on a larger one."""

import itertools
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

Pairs = set[tuple[int, int]]
SEEDS = 10
NOISE = 0.1


@dataclass(frozen=True)
class Family:
    size: int
    men: set[int]
    parent: Pairs

    def facts(self) -> Iterator[str]:
        for person in range(self.size):
            yield f"{'male' if person in self.men else 'female'}(p{person}),"
        yield ",\n".join(f"{'father' if a in self.men else 'mother'}(p{a},p{b})" for a, b in sorted(self.parent)) + "."


def make_family(draw: random.Random, generations: int, couples: int) -> Family:
    """In each generation, some children marry people from outside."""
    people = itertools.count()
    men: set[int] = set()
    parent: Pairs = set()
    children = [next(people) for _ in range(couples)]
    for _ in range(generations - 1):
        marrying, children = draw.sample(children, couples), []
        for person in marrying:
            spouse = next(people)
            if person not in men:
                men.add(spouse)
            for child in itertools.islice(people, draw.randint(2, 3)):
                children.append(child)
                parent |= {(person, child), (spouse, child)}
                if draw.random() < 1 / 2:
                    men.add(child)
    return Family(next(people), men, parent)


def chain(first: Pairs, second: Pairs) -> Pairs:
    return {(a, c) for a, b in first for link, c in second if b == link}


def ancestors(family: Family) -> Pairs:
    found, newest = set(), family.parent
    while newest:
        found |= newest
        newest = chain(newest, family.parent) - found
    return found


def siblings(family: Family) -> Pairs:
    return {(a, b) for a, b in chain({(b, a) for a, b in family.parent}, family.parent) if a != b}


CONCEPTS: dict[str, Callable[[Family], Pairs]] = {
    "grandparent": lambda family: chain(family.parent, family.parent),
    "ancestor": ancestors,
    "sibling": siblings,
    "grandmother": lambda family: {(a, b) for a, b in chain(family.parent, family.parent) if a not in family.men},
    "great_grandparent": lambda family: chain(family.parent, chain(family.parent, family.parent)),
    "descendant": lambda family: {(b, a) for a, b in ancestors(family)},
    "uncle": lambda family: {(a, b) for a, b in chain(siblings(family), family.parent) if a in family.men},
    "cousin": lambda family: chain({(b, a) for a, b in family.parent}, chain(siblings(family), family.parent)),
}


def queries(name: str, family: Family, draw: random.Random, noise: float) -> list[str]:
    """Every pair of people, with that share of the labels flipped."""
    true, pairs = CONCEPTS[name](family), list(itertools.product(range(family.size), repeat=2))
    flipped = set(draw.sample(pairs, round(noise * len(pairs))))
    return [f"{int(((a, b) in true) != ((a, b) in flipped))} {name}(p{a},p{b})." for a, b in pairs]


def is_recovered(run: frame.Run, name: str, seed: int, noise: float) -> bool:
    draw = random.Random(seed)
    small, large = make_family(draw, generations=5, couples=5), make_family(draw, generations=8, couples=8)
    folder = f"{name}/{noise}/{seed}"
    run.write(f"{folder}/trainExamples.txt", small.facts())
    run.write(f"{folder}/trainQueries.txt", queries(name, small, draw, noise))
    run.write(f"{folder}/testExamples.txt", large.facts())
    data = run.write(f"{folder}/testQueries.txt", queries(name, large, draw, 0)).parent
    found = run.search("family.lrnn", data, "--seed", seed)
    if seed == 0:
        print(*frame.rules_of(found), sep="\n")
    return bool(frame.evaluate(found, data)["accuracy"] == 1)


def main(run: frame.Run) -> None:
    seeds = range(1 if run.is_quick else SEEDS)
    for name, noise in itertools.product(run.sets, (0, NOISE)):
        exact = sum(is_recovered(run, name, seed, noise) for seed in seeds)
        print(f"{name}, {noise:.0%} of labels flipped: exact {exact} of {len(seeds)}", flush=True)


if __name__ == "__main__":
    frame.start(main, list(CONCEPTS))
