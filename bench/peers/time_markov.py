"""Scores a system of Markov logic on one fold of UW-CSE: time_markov.py FOLD RESULT mln-boost|psl. Both need Java."""

import gzip
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from sklearn.metrics import average_precision_score, roc_auc_score

Pair = tuple[str, ...]
Facts = dict[str, list[Pair]]
Part = tuple[Facts, dict[Pair, int]]

TYPES = {
    "advisedby": ["person", "person"],
    "student": ["person"],
    "professor": ["person"],
    "publication": ["title", "person"],
    "ta": ["course", "person", "quarter"],
    "taughtby": ["course", "person", "quarter"],
    "tempadvisedby": ["person", "person"],
    "projectmember": ["project", "person"],
    "inphase": ["person", "#phase"],
    "hasposition": ["person", "#position"],
    "yearsinprogram": ["person", "#year"],
    "courselevel": ["course", "#level"],
}

# What examples/advisors/advisors.lrnn knows, and that a student has about one advisor.
PSL_RULES = [
    "pair(S,P) & publication(T,S) & publication(T,P) -> advisedby(S,P)",
    "pair(S,P) & ta(C,S,Q) & taughtby(C,P,Q) -> advisedby(S,P)",
    "pair(S,P) & tempadvisedby(S,O) -> !advisedby(S,P)",
    *(f"pair(S,P) & inphase(S,'{phase}') -> advisedby(S,P)" for phase in ("pre_quals", "post_quals", "post_generals")),
    "pair(S,P) & hasposition(P,'faculty') -> advisedby(S,P)",
    "!advisedby(S,P)",
    "advisedby(S,+P) <= 1",
]


def read_part(fold: Path, name: str) -> Part:
    def text(kind: str) -> str:
        return gzip.decompress((fold / f"{name}{kind}.txt.gz").read_bytes()).decode()

    facts: Facts = defaultdict(list)
    for predicate, arguments in re.findall(r"(\w+)\(([^)]*)\)", text("Examples")):
        facts[predicate].append(tuple(arguments.split(",")))
    return facts, {(a, b): int(y) for y, a, b in re.findall(r"(\d) advisedby\((\w+),(\w+)\)", text("Queries"))}


def modes() -> list[str]:
    """Each argument in turn is the input. Categories are constants."""
    lines = ["mode: advisedby(+person,+person)."]
    for name, types in list(TYPES.items())[1:]:
        for given in (place for place, kind in enumerate(types) if kind[0] != "#"):
            marked = (kind if kind[0] == "#" else "-+"[place == given] + kind for place, kind in enumerate(types))
            lines.append(f"mode: {name}({','.join(marked)}).")
    return lines


def mln_boost(train: Part, test: Part) -> dict[Pair, float]:
    """srlearn has no switch for Markov logic, so its copy of BoostSRL is called directly."""
    package = Path(str(getattr(find_spec("srlearn"), "origin", ""))).parent
    with tempfile.TemporaryDirectory() as scratch:
        for name, (facts, labels) in ("train", train), ("test", test):
            files = {
                "bk": ["usePrologVariables: true.", "setParam: nodeSize=2.", "setParam: maxTreeDepth=3.", *modes()],
                "facts": [f"{predicate}({','.join(row)})." for predicate, rows in facts.items() for row in rows],
                "pos": [f"advisedby({','.join(pair)})." for pair, label in labels.items() if label],
                "neg": [f"advisedby({','.join(pair)})." for pair, label in labels.items() if not label],
            }
            Path(scratch, name).mkdir()
            for kind, lines in files.items():
                Path(scratch, name, f"{name}_{kind}.txt").write_text("\n".join(lines) + "\n")
        java = ["java", "-jar", str(package / "BoostSRL.jar"), "-mln", "-target", "advisedby", "-trees", "10"]
        inference = ["-i", "-test", "test/", "-model", "train/models/", "-testNegPosRatio", "-1"]
        for words in ["-l", "-train", "train/"], [*inference, "-aucJarPath", str(package)]:
            subprocess.run([*java, *words], cwd=scratch, stdout=subprocess.DEVNULL, check=True)
        results = Path(scratch, "test/results_advisedby.db").read_text()
    rows = re.findall(r"(!?)advisedby\((\w+), ?(\w+)\) (\S+)", results)
    return {(a, b): 1 - float(chance) if is_negated else float(chance) for is_negated, a, b, chance in rows}


def psl(train: Part, test: Part) -> dict[Pair, float]:
    from pslpython.model import Model
    from pslpython.predicate import Predicate
    from pslpython.rule import Rule

    model = Model("advisors")
    arities = {name: len(types) for name, types in TYPES.items() if any(f"{name}(" in rule for rule in PSL_RULES)}
    predicates = {name: Predicate(name, size=arity) for name, arity in (arities | {"pair": 2}).items()}
    for predicate in predicates.values():
        model.add_predicate(predicate)
    for text in PSL_RULES:
        model.add_rule(Rule(text, weighted=True, weight=1.0, squared=True))

    def load(facts: Facts) -> list[Pair]:
        pairs: list[Pair] = [(*student, *professor) for student in facts["student"] for professor in facts["professor"]]
        for name, predicate in predicates.items():
            predicate.clear_data()
            if rows := [list(row) for row in (pairs if name == "pair" else facts[name])]:
                predicate.add_observed_data(rows)
        predicates["advisedby"].add_target_data([list(pair) for pair in pairs])
        return pairs

    predicates["advisedby"].add_truth_data([[*pair, train[1].get(pair, 0)] for pair in load(train[0])])
    model.learn()
    load(test[0])
    inferred = model.infer()[predicates["advisedby"]]
    return dict.fromkeys(test[1], -1.0) | {(a, b): value for a, b, value in inferred.itertuples(index=False)}


def main(fold: str, result: str, system: str) -> None:
    train, test = read_part(Path(fold), "train"), read_part(Path(fold), "test")
    start = time.perf_counter()
    scores = {"mln-boost": mln_boost, "psl": psl}[system](train, test)
    seconds = time.perf_counter() - start
    wanted, given = list(test[1].values()), [scores[pair] for pair in test[1]]
    figures = {"auc_pr": average_precision_score(wanted, given), "auc_roc": roc_auc_score(wanted, given)}
    Path(result).write_text(json.dumps(figures | {"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
