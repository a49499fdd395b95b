"""`lrnnc learn` with the metarules of the examples, from the start of its process to the written template."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.harness import Failed, Figures, Harness, best_seconds, repeat
from bench.workloads import ROOT
from examples import frame
from examples.chains import run as chains
from examples.family import run as family
from examples.lrnn2015 import convert


def families(concept: str, count: int, run: frame.Run) -> Path:
    """Each is an example, with a label for every pair of its people and a tenth of those flipped."""
    draw, examples = random.Random(0), []
    for _ in range(count):
        made = family.make_family(draw, generations=5, couples=5)
        labels = ", ".join(query.rstrip(".") for query in family.queries(concept, made, draw, family.NOISE))
        examples.append(f"{labels} :- {' '.join(made.facts())}")
    return run.write("examples.txt", examples).parent


def molecules(name: str, run: frame.Run) -> Path:
    examples, queries = convert.convert_examples(frame.data_file(f"lrnn2015/{name}/examples"), "active")
    run.write("examples.txt", examples)
    return run.write("queries.txt", queries).parent


SEARCHES: dict[str, tuple[str, Callable[[frame.Run], Path]]] = {
    "grandparent": ("family", partial(families, "grandparent", 1)),
    "grandparent-x10": ("family", partial(families, "grandparent", 10)),
    "ancestor": ("family", partial(families, "ancestor", 1)),
    "ancestor-x10": ("family", partial(families, "ancestor", 10)),
    "mutagenesis": ("fragments", partial(molecules, "muta")),
    "bt-549": ("fragments", partial(molecules, "nci/BT_549")),
    "umls": ("chains", partial(chains.write_split, name="umls", seed=0)),
    "kinships": ("chains", partial(chains.write_split, name="kinships", seed=0)),
}


def measure(harness: Harness, name: str) -> Figures:
    example, write = SEARCHES[name]
    source, folder = ROOT / "examples" / example, harness.scratch / f"searching-{name}"
    try:
        data = write(frame.Run(source, folder, sets=(), defines=(), training=(), is_quick=False, draws=False))
    except frame.Failure as failure:
        raise Failed(str(failure)) from None
    command = (harness.lrnnc, "learn", source / f"{example}.lrnn", data, "-o", "found.lrnn")
    runs = repeat(partial(harness.run, folder, *command))
    return {
        "seconds": best_seconds(runs),
        "peak_mb": max(run.peak_mb for run in runs),
        "rules": len(frame.rules_of(folder / "found.lrnn")),
    }
