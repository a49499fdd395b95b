"""Rules that explode on synthetic data: how soon the default budget of grounding stops them, and at what memory."""

import random
from collections.abc import Callable, Iterator

from bench.harness import Figures, Harness, fault
from bench.workloads import DATA_FILES, Workload
from bench.workloads.further import example

FAILURE = 1


def atoms() -> Iterator[str]:
    draw = random.Random(0)
    return (f"{draw.random():.6f} a({atom})" for atom in range(2000))


def chain() -> Iterator[str]:
    return (f"e({node},{node + 1})" for node in range(50_000))


def bipartite_graph() -> Iterator[str]:
    """It has no cycle of odd length."""
    draw, side = random.Random(0), 2000
    for _ in range(200_000):
        left, right = draw.randrange(side), side + draw.randrange(side)
        yield f"e({left},{right}), e({right},{left})"


# The template, whose first rule is the one at fault, and the facts.
EXPLOSIONS: dict[str, tuple[list[str], Callable[[], Iterator[str]]]] = {
    "cross-product": (["q :- {1} a(X), a(Y), a(Z)."], atoms),
    "all-triples": (["t(X,Y,Z) :- {1} a(X), a(Y), a(Z).", "q :- t(X,Y,Z)."], atoms),
    "closure": (["path(X,Z) :- {1} path(X,Y), e(Y,Z).", "path(X,Y) :- e(X,Y).", "q :- path(X,Y)."], chain),
    "no-match": (["q :- {1} e(A,B), e(B,C), e(C,D), e(D,E), e(E,A)."], bipartite_graph),
}


def measure(harness: Harness, name: str) -> Figures:
    rules, facts = EXPLOSIONS[name]
    case = harness.case(name, lambda: Workload(rules, [example(facts())], ["1 q."], "tanh"))
    run = harness.run(case.folder, case.model, "predict", *DATA_FILES, "--random-weights", status=FAILURE)
    figures = {"rule": rules[0], "seconds": run.seconds, "peak_mb": run.peak_mb}
    return figures | fault("template.txt:1:1" not in run.stderr, f"the rule is not named: {run.stderr}")
