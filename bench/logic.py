"""Rules that compute: Datalog on synthetic facts against clingo's grounder, and sums of digits against ProbLog."""

import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.harness import Failed, Figures, Harness, best_seconds, fault, repeat
from bench.workloads import ROOT
from examples import frame
from examples.addition import run as addition

PLACES = addition.PLACES
SMALL = 0.03  # the scale at which every atom is compared; at full size, their number is
PROBLOG_AGREEMENT = 1e-6
SUM_OF_TWO = """[preset=linear]
scores/1 [shape=10]
guess(I) :- softmax(scores(I)).
digit(I,D) :- @element(guess(I), D).
total(S) :- digit(1,A), digit(2,B), S = A + B. [combination=product, aggregation=sum]
"""


@dataclass(frozen=True)
class Datalog:
    rules: str
    result: str  # the atom whose instances are counted
    size: int
    facts: Callable[[random.Random, int], Iterator[str]]

    @property
    def template(self) -> str:
        """Every literal is hidden, so the rules make facts and no neurons, as clingo's do."""
        hidden = re.sub(r"\{.*?\}|(?<=[-,] )(?=\w+\()", lambda found: found[0] or "*", self.rules)
        terms = self.result[self.result.index("(") + 1 : -1]
        return f"[preset=linear]\n{hidden}\nsize(Size) :- Size = count{{{terms} : {self.result}}}.\n"

    @property
    def for_clingo(self) -> str:
        return re.sub(r"\b(count|sum|min|max)\{", r"#\1{", self.rules)


def ring(draw: random.Random, size: int) -> Iterator[str]:
    yield from (f"edge({node},{(node + 1) % size})" for node in range(size))
    yield from (f"edge({draw.randrange(size)},{draw.randrange(size)})" for _ in range(size // 2))


def tree(_: random.Random, size: int) -> Iterator[str]:
    return (f"parent({node},{node // 2})" for node in range(2, size))


def roads(draw: random.Random, size: int) -> Iterator[str]:
    yield "start(0)"
    yield from (f"road({n % size},{draw.randrange(size)},{draw.randint(1, 9)})" for n in range(3 * size))


def items(draw: random.Random, size: int) -> Iterator[str]:
    yield "start(0)"
    yield from (f"item({number},{draw.randint(1, 200)})" for number in range(size))


def orders(draw: random.Random, size: int) -> Iterator[str]:
    return (f"order({n // 50},{n},{draw.randrange(1000)},{draw.randint(1, 99)})" for n in range(size))


DATALOG = {
    "closure": Datalog("path(X,Y) :- edge(X,Y).\npath(X,Z) :- path(X,Y), edge(Y,Z).", "path(X,Y)", 3162, ring),
    "generations": Datalog(
        "same(X,Y) :- parent(X,P), parent(Y,P).\nsame(X,Y) :- parent(X,P), same(P,Q), parent(Y,Q).",
        "same(X,Y)",
        2048,
        tree,
    ),
    "distances": Datalog(
        "trip(X,0) :- start(X).\ntrip(Y,D) :- trip(X,C), road(X,Y,L), D = C + L, D <= 150.\n"
        "place(X) :- trip(X,_).\nspan(X,A,N) :- place(X), A = min{D : trip(X,D)}, N = count{D : trip(X,D)}.",
        "span(X,A,N)",
        10_000,
        roads,
    ),
    "subset-sums": Datalog(
        "reach(I,0) :- start(I).\nreach(J,S) :- reach(I,S), item(I,_), J = I + 1.\n"
        "reach(J,T) :- reach(I,S), item(I,W), J = I + 1, T = S + W, T <= 8000.",
        "reach(I,S)",
        300,
        items,
    ),
    "windows": Datalog(
        "recent(O,N,S) :- order(C,O,T,_), N = count{P : order(C,P,U,_), U < T, U >= T - 90},"
        " S = sum{A,P : order(C,P,U,A), U < T, U >= T - 90}.",
        "recent(O,N,S)",
        100_000,
        orders,
    ),
}


def run_peer(harness: Harness, folder: Path, script: str, *arguments: object) -> Figures:
    run = harness.run(folder, harness.peer_python, ROOT / "bench/peers" / script, *arguments)
    return {**json.loads(run.stdout), "peak_mb": run.peak_mb}


def write_facts(folder: Path, workload: Datalog, scale: float, query: str) -> None:
    facts = list(workload.facts(random.Random(0), round(workload.size * scale)))
    (folder / "facts.txt").write_text(",\n".join(facts) + ".\n")
    (folder / "query.txt").write_text(f"{query}.\n")
    (folder / "program.lp").write_text(".\n".join(facts) + f".\n{workload.for_clingo}\n")


def datalog(harness: Harness, name: str) -> Figures:
    """Our time is that of a whole process on one thread. clingo's is that of parsing and grounding."""
    harness.require_peer("clingo")
    workload, folder = DATALOG[name], harness.scratch / f"datalog-{name}"
    folder.mkdir()
    (folder / "model.lrnn").write_text(workload.template)
    harness.run(folder, harness.lrnnc, "model.lrnn", "-o", "model")
    command = "./model predict facts.txt query.txt --json --threads 1 --max-groundings 1000000000"
    predict = partial(harness.run, folder, *command.split())
    clingo = partial(run_peer, harness, folder, "clingo_grounder.py", "program.lp", workload.result)
    write_facts(folder, workload, SMALL, workload.result)
    atoms = sorted(json.loads(line)["query"] for line in predict().stdout.splitlines())
    has_same_atoms = atoms == clingo("--atoms")["atoms"]
    write_facts(folder, workload, 1, "size(N)")
    runs, peer = repeat(predict), clingo()
    agrees = has_same_atoms and json.loads(runs[0].stdout)["query"] == f"size({peer['count']})"
    ours = {"seconds": best_seconds(runs), "peak_mb": max(run.peak_mb for run in runs)}
    return {
        "lrnnc": ours,
        "derived": peer.pop("derived"),
        "peer": peer,
        **fault(not agrees, "clingo derives other atoms"),
    }


def difference_from_problog(harness: Harness, folder: Path) -> float:
    draw = random.Random(0)
    scores = [[round(draw.gauss(0, 2), 3) for _ in range(10)] for _ in range(2)]
    queries = ", ".join(f"total({total})" for total in range(19))
    (folder / "two.lrnn").write_text(SUM_OF_TWO)
    (folder / "two.txt").write_text(f"{queries} :- {scores[0]} scores(1), {scores[1]} scores(2).\n")
    harness.run(folder, harness.lrnnc, "two.lrnn", "-o", "two")
    printed = harness.run(folder, "./two", "predict", "two.txt", "--json").stdout
    ours: list[float] = [json.loads(line)["value"][0] for line in printed.splitlines()]
    theirs: list[float] = run_peer(harness, folder, "problog_sums.py", json.dumps(scores))["totals"]
    return max(abs(a - b) for a, b in zip(ours, theirs, strict=True))


def sums(harness: Harness, name: str) -> Figures:
    """The example `addition`, trained on one thread."""
    harness.require_peer("problog")
    source, folder = ROOT / "examples/addition", harness.scratch / f"sums-{name}"
    try:
        data = addition.write_data(frame.Run(source, folder, (), (), (), is_quick=False, draws=False), name)
    except frame.Failure as failure:
        raise Failed(str(failure)) from None
    harness.run(folder, harness.lrnnc, source / "addition.lrnn", "-o", "model")
    training = harness.run(folder, "./model", "train", data, "--threads", 1, "-o", "weights")
    scoring = harness.run(folder, "./model", "eval", data.with_stem("test"), "--weights", "weights", "--json")
    difference = difference_from_problog(harness, folder)
    return {
        "seconds": training.seconds,
        "accuracy": json.loads(scoring.stdout)["accuracy"],
        "difference": difference,
        **fault(difference > PROBLOG_AGREEMENT, "ProbLog gives other probabilities"),
    }
