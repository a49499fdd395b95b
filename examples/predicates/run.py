#!/usr/bin/env python3
"""Predict the triples of a small knowledge base from hidden categories of its entities and its predicates."""

import dataclasses
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

SETS = ("nations", "kinships", "umls")
QUERY = re.compile(r"([01])\.0 predict\(([\w-]+),([\w-]+)(?:,([\w-]+))?\)\.")


def read_triples(file: str) -> list[tuple[str, ...]]:
    """Each is a label, a subject, a predicate and an object. Attributes have no object, and are left out."""
    triples = []
    for number, line in enumerate(frame.data_lines(file), 1):
        found = QUERY.fullmatch(line.strip())
        if line.strip() and not found:
            raise frame.Failure(f"{frame.data_file(file)}:{number}: error: expected a query like 1.0 predict(a,p,b).")
        if found and found[4]:
            triples.append(found.groups())
    return triples


def prepare(run: frame.Run, name: str) -> Path:
    """Triples are only queries. The set's own examples file would give the held-out ones away."""
    triples = read_triples(f"kbs/{name}/queries")
    facts = {fact for _, s, p, o in triples for fact in (f"entity('{s}')", f"predicate('{p}')", f"entity('{o}')")}
    run.write(f"{name}/examples.txt", [",\n".join(sorted(facts)) + "."])
    return run.write(f"{name}/queries.txt", (f"{label} holds('{s}','{p}','{o}')." for label, s, p, o in triples)).parent


def main(run: frame.Run) -> None:
    for name in run.sets:
        data = prepare(run, name)
        trainer = run.compile("predicates.lrnn", data)
        frame.show(name, run.cross_validate(trainer, data), "auc_pr", "auc_roc")
        baseline = dataclasses.replace(run, defines=[]).compile("baseline.lrnn", data)
        frame.show(f"{name} by frequency", run.cross_validate(baseline, data), "auc_pr")
        run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main, SETS)
