"""`lrnnc learn` with nothing but the data: beside Popper, on knowledge graphs, beside Markov logic, and on noise."""

import gzip
import json
import random
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from bench.harness import Failed, Figures, Harness, Run
from bench.workloads import ROOT
from examples import frame

# Popper 5.0 with each problem's own declarations, on one core: test accuracy, literals, and CPU seconds.
POPPER = {
    "trains1": (1, 6, 3.5),
    "trains2": (0.967, 6, 3.3),
    "trains4": (1, 26, 12),
    "zendo1": (1, 6, 3.3),
    "zendo2": (1, 14, 60),
    "imdb3": (1, 10, 7.1),
    "iggp-rps-next-score": (1, 16, 2.8),
    "iggp-buttons-next": (1, 52, 5.0),
    "iggp-minimal-decay-next-value": (1, 9, 2.2),
    "noisy-zendo2-10": (0.9, 14, 12),
    "noisy-alzheimer_toxic": (0.821, 25, 10.9),
    "noisy-drugdrug": (0.701, 35, 18),
}
GRAPHS = {"WN18RR": (120, 0.48), "FB15k-237": (600, 0.34)}  # the seconds allowed, and the MRR wanted
SYSTEMS = ("written", "found", "mln-boost", "psl")
PEERS = {"mln-boost": "srlearn", "psl": "pslpython"}
SHUFFLED = ("zendo1", "zendo2", "trains2")
FOLDS, SEEDS, SHUFFLES, RANKING_LIMIT_S = 5, 10, 30, 3600


def data_folder(name: str) -> Path:
    try:
        return frame.data_file(name)
    except frame.Failure as failure:
        raise Failed(str(failure)) from None


def work_folder(harness: Harness, name: str) -> Path:
    (folder := harness.scratch / f"free-{name}").mkdir(exist_ok=True)
    return folder


def learn(harness: Harness, folder: Path, data: Path, *options: object) -> tuple[Run, list[str]]:
    """Returns the run, and the weighted statements that it found."""
    run = harness.run(folder, harness.lrnnc, "learn", data, *options, "-o", "found.lrnn", limit=RANKING_LIMIT_S)
    text = (folder / "found.lrnn").read_text(encoding="utf-8").partition("% What the rules add to.")[0]
    return run, re.findall(r"(?m)^-?\d\S* (.*)", text)


def test_found(harness: Harness, folder: Path, data: Path, *options: object) -> Figures:
    compiled = harness.run(folder, harness.lrnnc, "found.lrnn", "-o", "found")
    scored = harness.run(folder, "./found", "eval", data, *options, "--json", limit=RANKING_LIMIT_S)
    return {**json.loads(scored.stdout), "compile_s": compiled.seconds, "eval_s": scored.seconds}


def problems(harness: Harness, name: str) -> Figures:
    folder, data = work_folder(harness, name), data_folder(f"ilp/{name}")
    run, rules = learn(harness, folder, data)
    ours = {"accuracy": test_found(harness, folder, data)["accuracy"], "seconds": run.seconds}
    ours["literals"] = sum(rule.count("(") for rule in rules)
    return {"lrnnc": ours, "peer": dict(zip(("accuracy", "literals", "seconds"), POPPER[name], strict=True))}


def graphs(harness: Harness, name: str) -> Figures:
    folder, (seconds, wanted) = work_folder(harness, name), GRAPHS[name]
    harness.run(folder, harness.lrnnc, "import", data_folder(name), "-o", "data")
    run, rules = learn(harness, folder, folder / "data", "--seconds", seconds)
    scores = test_found(harness, folder, folder / "data", "--rank")
    kept = {key: scores[key] for key in ("mrr", "hits_at_1", "hits_at_10", "compile_s", "eval_s")}
    return kept | {"wanted_mrr": wanted, "rules": len(rules), "seconds": run.seconds, "peak_mb": run.peak_mb}


def score_fold(harness: Harness, folder: Path, system: str, fold: Path, seed: int) -> Figures:
    if system == "found":
        run, rules = learn(harness, folder, fold, "--seed", seed)
        return test_found(harness, folder, fold) | {"seconds": run.seconds, "is_empty": not rules}
    if system == "written":
        run = harness.run(folder, "./written", "train", fold, "--json", "-o", "weights")
        return {**json.loads(run.stdout)["test"], "seconds": run.seconds}
    harness.run(folder, harness.peer_python, ROOT / "bench/peers/time_markov.py", fold, "peer.json", system, quiet=True)
    return dict(json.loads((folder / "peer.json").read_text()))


def advisors(harness: Harness, system: str) -> Figures:
    """Means over the folds of UW-CSE, and for the search over its seeds too."""
    folder = work_folder(harness, system)
    if system in PEERS:
        harness.require_peer(PEERS[system])
    if system == "written":
        harness.run(folder, harness.lrnnc, ROOT / "examples/advisors/advisors.lrnn", "-o", "written")
    folds = [data_folder(f"uwcse/fold_{number}") for number in range(1, FOLDS + 1)]
    seeds: Sequence[int] = range(SEEDS) if system == "found" else [0]
    runs = [score_fold(harness, folder, system, fold, seed) for seed in seeds for fold in folds]
    means = {key: fmean(run[key] for run in runs) for key in ("auc_pr", "auc_roc", "seconds")}
    return means | {"runs": len(runs), "empty": sum(run.get("is_empty", False) for run in runs)}


def noise(harness: Harness, name: str) -> Figures:
    """A problem's training labels are shuffled, so that any rule is a mistake."""
    folder, data = work_folder(harness, name), data_folder(f"ilp/{name.removeprefix('shuffled-')}")
    (folder / "examples.txt.gz").write_bytes((data / "examples.txt.gz").read_bytes())
    queries = gzip.decompress((data / "trainQueries.txt.gz").read_bytes()).decode()
    rows = [line.split(" ", 1) for line in queries.splitlines()]
    with_rules = 0
    for seed in range(SHUFFLES):
        labels = random.Random(seed).sample([label for label, _ in rows], len(rows))
        lines = (f"{label} {query}\n" for label, (_, query) in zip(labels, rows, strict=True))
        (folder / "queries.txt").write_text("".join(lines), encoding="utf-8")
        with_rules += bool(learn(harness, folder, folder, "--seed", seed)[1])
    return {"queries": len(rows), "runs": SHUFFLES, "with_rules": with_rules}
