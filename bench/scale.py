"""Data at full size: a million molecules, streamed, cached and trained on, and one example of ten million facts."""

import json
import random
import re
import shutil
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

from bench.harness import Case, Figures, Harness, Run, fault, repeat
from bench.workloads import Workload, lines
from bench.workloads.standard import STANDARD

MOLECULES = (10_000, 1_000_000)
FACTS = (100_000, 1_000_000, 10_000_000)
CAP_BYTES = 4_000_000_000
EPOCHS = 2
EDGES_PER_NODE = 4
EDGE_SPANS = {"local-graph": 1000, "random-graph": FACTS[-1]}  # how many nodes apart the ends of an edge may be
GRAPH_TEMPLATE = "{4} h(X) :- feature(Y), *edge(X,Y).\n{1,4} predict :- h(X).\n"


def molecule_case(harness: Harness) -> Case:
    return harness.case("molecule-gnn", STANDARD["molecule-gnn"])


def write_molecules(workload: Workload, count: int, examples: Path, queries: Path) -> None:
    """Repeats the molecules. Each copy adds its number to the names of their atoms, in four digits at any size."""
    marked = [re.sub(r"(?<=[(, ])([a-z]\w*)(?=[,)])", r"\1#", example) for example in workload.examples]
    with open(examples, "w") as file:
        for copy, first in enumerate(range(0, count, len(marked))):
            file.write(lines(marked[: count - first]).replace("#", f"{copy:04x}"))
    queries.write_text(lines(list(islice(cycle(workload.queries), count))))


@cache
def molecule_files(case: Case, count: int) -> tuple[Path, Path]:
    files = case.folder / f"examples-{count}.txt", case.folder / f"queries-{count}.txt"
    write_molecules(case.workload, count, *files)
    return files


@cache
def train(case: Case, count: int) -> Figures:
    """A process can have no more resident memory than address space, so a limit on that enforces the cap."""
    capped = ("sh", "-c", f'ulimit -v {CAP_BYTES // 1024} && exec "$@"', "sh")
    runs = repeat(partial(case.harness.run, case.folder, *capped, *training_command(case, count)))
    return training_figures(runs) | {"count": count}


def training_command(case: Case, count: int) -> list[object]:
    options = [*case.workload.training_options, "--epochs", EPOCHS, "--timings", "--json", "-o", f"weights-{count}"]
    return [case.model, "train", *molecule_files(case, count), *options]


def training_figures(runs: list[Run]) -> Figures:
    figures = {key: min(run.timings[key] for run in runs) for key in ("load_s", "epoch_s", "total_s")}
    return figures | {"peak_mb": max(run.peak_mb for run in runs), "scores": json.loads(runs[0].stdout)["train"]}


def molecules(harness: Harness, _: str) -> Figures:
    sizes = [train(molecule_case(harness), count) for count in MOLECULES]
    scores = sizes[-1]["scores"]
    return {"sizes": sizes} | fault(not scores["loss"] < scores["baseline_loss"], "no better than a constant")


def streaming(harness: Harness, _: str) -> Figures:
    case, runs, differs = molecule_case(harness), [], False
    for command in ("predict", "eval"):
        for count in MOLECULES:
            trained = train(case, count)["scores"]
            words = (case.model, command, *molecule_files(case, count), "--weights", f"weights-{count}", "--json")
            run = harness.run(case.folder, *words, quiet=command == "predict")
            runs.append({"command": command, "count": count, "seconds": run.seconds, "peak_mb": run.peak_mb})
            differs |= command == "eval" and json.loads(run.stdout) != trained
    return {"runs": runs} | fault(differs, "eval differs from the scores that train gave")


def caching(harness: Harness, _: str) -> Figures:
    case, count = molecule_case(harness), MOLECULES[-1]
    runs, folder = {"no cache": train(case, count)}, case.folder / "cache"
    try:
        for name in ("cold", "warm"):
            runs[name] = training_figures([harness.run(case.folder, *training_command(case, count), "--cache", folder)])
        megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 2**20
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    differs = any(run["scores"] != runs["no cache"]["scores"] for run in runs.values())
    return {"runs": runs, "count": count, "file_mb": megabytes} | fault(differs, "the cache changes the result")


def write_graph(path: Path, count: int, span: int) -> None:
    """A synthetic graph with edges at random, and a number for each node."""
    draw, nodes = random.Random(0), count // (EDGES_PER_NODE + 1)
    with open(path, "w") as file:
        for node in range(nodes):
            others = ((node + int(draw.random() * span)) % nodes for _ in range(EDGES_PER_NODE))
            edges = "".join(f", edge(n{node},n{other})" for other in others)
            file.write(f"{',' if node else '1 predict :-'}\n{draw.random():.7f} feature(n{node}){edges}")
        file.write(".\n")


def facts(harness: Harness, name: str) -> Figures:
    folder, sizes = harness.scratch / name, []
    folder.mkdir()
    try:
        (folder / "template.txt").write_text(GRAPH_TEMPLATE)
        harness.run(folder, harness.lrnnc, "template.txt", "--preset", "tanh", "-o", "model")
        for count in FACTS:
            write_graph(folder / "graph.txt", count, EDGE_SPANS[name])
            words = ("./model", "train", "graph.txt", "--epochs", 1, "--timings", "--json", "-o", "weights")
            sizes.append(training_figures(repeat(partial(harness.run, folder, *words))) | {"count": count})
    finally:
        shutil.rmtree(folder)
    return {"sizes": sizes}
