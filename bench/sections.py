"""What the benchmark measures. A section has a function that gives the figures of one workload.

Figures hold a "fault" when a check of correctness fails. A speed target that is missed is only reported.
"""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean, pvariance

from bench import (
    adapters,
    answers,
    forecasting,
    free_search,
    gpu,
    graphs,
    importing,
    logic,
    package,
    ranks,
    refusals,
    scale,
    searching,
)
from bench.ceiling import prepare
from bench.harness import Case, Failed, Figures, Harness, Skipped, best_seconds, fault, repeat
from bench.predictor import predictor
from bench.workloads import ROOT, Workload
from bench.workloads.further import FURTHER, LARGE_TEMPLATES, repeated
from bench.workloads.standard import STANDARD

EPOCHS = 30
AGREEMENT = 1e-5  # float against double, through several layers
NEURALOGIC_TRAINING_S = 5
PYG_TRAINING_S = 6
PYG_BATCH = 64
SAMPLE_QUERIES = 16
SCALING_LIMIT_S = 60

# By default NeuraLogic merges neurons that agree under trial weights, and prunes neurons with their functions.
# These are its fastest settings that do neither.
NEURALOGIC_EXACT = ("structuralIsoCompression=true", "pruneOnlyIdentities=true")
TIMED_WHEN_EXACT = "graphlets-max"  # the default merges most of this network away

CEILINGS = {"nci1-gin": ("gin.c", prepare.gin), "graphlets-max": ("graphlets.c", prepare.graphlets)}

# Workload, copies of its data, and command.
THREAD_JOBS = {
    "loading": ("nci1-gin", 8, "train --epochs 0"),
    "predict": ("nci1-gin", 8, "predict --json --random-weights"),
    "cv": ("nci1-gin", 1, "cv --folds 10 --epochs 5 --json"),
    "batches-narrow": ("nci1-gin", 1, "train --batch 64 --epochs 80"),
    "batches-wide": ("proteins-gin-wide", 1, "train --epochs 20"),
}

SCALING_COMMANDS = {
    "train": "--epochs 3",
    "predict": "--weights weights",
    "eval": "--weights weights",
    "cv": "--folds 3 --epochs 1",
    "ground": "--counts",
}


def standard(harness: Harness, name: str) -> Case:
    return harness.case(name, STANDARD[name])


@cache
def training(case: Case, batch: int) -> Figures:
    runs = repeat(partial(case.run, "train", "--epochs", EPOCHS, "--batch", batch, "--timings"))
    evaluation = json.loads(case.run("eval", "--weights", "weights", "--loss", case.workload.loss, "--json").stdout)
    return {
        "load_s": min(run.timings["load_s"] for run in runs),
        "epoch_s": min(run.timings["epoch_s"] for run in runs),
        "peak_mb": max(run.peak_mb for run in runs),
        "loss": evaluation["loss"],
    }


def constant_loss(workload: Workload) -> float:
    """The loss of always answering the mean target, which is the best constant under both losses."""
    targets = [float(query.split()[0]) for query in workload.queries]
    mean = fmean(targets)
    return pvariance(targets) if workload.loss == "mse" else -mean * math.log(mean) - (1 - mean) * math.log(1 - mean)


def agreement(difference: float) -> Figures:
    return {"difference": difference} | fault(not difference <= AGREEMENT, "the peer computes another model")


def learning(harness: Harness, name: str) -> Figures:
    case = standard(harness, name)
    figures, constant = training(case, case.workload.batch), constant_loss(case.workload)
    return figures | {"constant_loss": constant} | fault(not figures["loss"] < constant, "no better than a constant")


def first_queries(workload: Workload) -> Workload:
    return replace(workload, examples=workload.examples[:SAMPLE_QUERIES], queries=workload.queries[:SAMPLE_QUERIES])


def run_neuralogic(case: Case, seconds: float, *settings: str) -> Figures:
    figures = case.run_peer("time_neuralogic.py", seconds, *settings)
    figures["difference"] = case.difference(figures.pop("predictions"))
    return figures


def neuralogic(harness: Harness, name: str) -> Figures:
    harness.require_peer("neuralogic")
    case = standard(harness, name)
    ours = training(case, case.workload.batch)
    default = exact = run_neuralogic(case, NEURALOGIC_TRAINING_S)
    if name == TIMED_WHEN_EXACT:
        exact = run_neuralogic(case, NEURALOGIC_TRAINING_S, *NEURALOGIC_EXACT)
    elif not default["difference"] <= AGREEMENT:
        sample = harness.case(f"{name}-sample", partial(first_queries, case.workload))
        exact = run_neuralogic(sample, 0, *NEURALOGIC_EXACT)
    peer = exact if name == TIMED_WHEN_EXACT else default
    return {"lrnnc": ours, "peer": peer, "default": default} | agreement(exact["difference"])


def pyg(harness: Harness, name: str) -> Figures:
    harness.require_peer("torch_geometric")
    case = standard(harness, name)
    ours, peer = training(case, PYG_BATCH), case.run_peer("time_pyg.py", PYG_TRAINING_S, PYG_BATCH, "cpu")
    return {"lrnnc": ours, "peer": peer} | agreement(case.difference(peer.pop("predictions")))


def ceiling(harness: Harness, name: str) -> Figures:
    case, (source, encode) = standard(harness, name), CEILINGS[name]
    compile_here = partial(harness.run, case.folder, *harness.cc, "-O3", "-march=native")
    if not all(macro in compile_here("-dM", "-E", "-").stdout for macro in ("__AVX2__", "__FMA__")):
        raise Skipped("the ceiling programs need AVX2 and FMA")
    compile_here(ROOT / "bench/ceiling" / source, "-lm", "-o", "ceiling")
    run = harness.run(case.folder, "./ceiling", stdin=prepare.prepare(encode, case.workload))
    return {"lrnnc": training(case, case.workload.batch), "peer": json.loads(run.stdout)}


def compiling(harness: Harness, name: str) -> Figures:
    case = harness.case(name, (STANDARD | LARGE_TEMPLATES)[name])
    rules = sum(":-" in rule for rule in case.workload.rules)
    return {"rules": rules, "seconds": best_seconds(repeat(case.compile))}


def threads(harness: Harness, name: str) -> Figures:
    workload, copies, command = THREAD_JOBS[name]
    case = harness.case(f"{workload}-x{copies}", lambda: repeated(STANDARD[workload](), copies))
    seconds, outputs = [], set()
    for count in (1, 2):
        runs = [case.run(*command.split(), "--threads", count) for _ in range(2)]
        seconds.append(best_seconds(runs))
        outputs.add((case.folder / "weights").read_bytes() if command.startswith("train") else runs[-1].stdout)
    figures = {"command": command, "data": f"{workload}, {len(case.workload.examples):,} examples"}
    return figures | {"seconds": seconds} | fault(len(outputs) > 1, "the output depends on the threads")


def scaling(harness: Harness, name: str) -> Figures:
    figures: Figures = {"seconds": {command: [] for command in SCALING_COMMANDS}, "peak_mb": [], "queries": []}
    for factor in (1, 10):
        case = harness.case(f"{name}-x{factor}", partial(FURTHER[name], factor))
        figures["queries"].append(len(case.workload.queries))
        for command, options in SCALING_COMMANDS.items():
            try:
                runs = repeat(partial(case.run, command, *options.split(), quiet=True, limit=SCALING_LIMIT_S))
            except Failed as failure:
                raise Failed(f"at scale {factor}, {failure}") from None
            figures["seconds"][command].append(best_seconds(runs))
            if command == "train":
                figures["peak_mb"].append(max(run.peak_mb for run in runs))
    return figures


@dataclass(frozen=True)
class Section:
    measure: Callable[[Harness, str], Figures]
    workloads: Iterable[str]


SECTIONS = {
    "compiling": Section(compiling, STANDARD | LARGE_TEMPLATES),
    "learning": Section(learning, STANDARD),
    "ceiling": Section(ceiling, CEILINGS),
    "neuralogic": Section(neuralogic, STANDARD),
    "pyg": Section(pyg, ["nci1-gcn", "nci1-sage", "nci1-gin", "proteins-gin-wide"]),
    "graphs": Section(graphs.measure, graphs.GRAPHS),
    "ranking": Section(answers.ranking, answers.RANKED),
    "negatives": Section(answers.negatives, ["distmult-64"]),
    "gpu": Section(gpu.networks, [*gpu.GINS, gpu.GRAPH]),
    "gpu_negatives": Section(gpu.negatives, ["distmult-64"]),
    "choices": Section(gpu.choices, STANDARD),
    "completion": Section(answers.completion, answers.WANTED_MRR),
    "predictor": Section(predictor, ["molecule-gnn"]),
    "python": Section(package.package, package.WORKLOADS),
    "chemistry": Section(adapters.chemistry, adapters.MOLECULE_SETS),
    "layer": Section(adapters.layer, adapters.DIGIT_BATCHES),
    "importing": Section(importing.measure, importing.TABLES),
    "forecasts": Section(forecasting.forecasts, forecasting.TASKS),
    "histories": Section(forecasting.histories, ["orders"]),
    "threads": Section(threads, THREAD_JOBS),
    "ranks": Section(ranks.ranks, ranks.JOBS),
    "scaling": Section(scaling, FURTHER),
    "searching": Section(searching.measure, searching.SEARCHES),
    "popper": Section(free_search.problems, free_search.POPPER),
    "graph_rules": Section(free_search.graphs, free_search.GRAPHS),
    "markov": Section(free_search.advisors, free_search.SYSTEMS),
    "noise": Section(free_search.noise, [f"shuffled-{name}" for name in free_search.SHUFFLED]),
    "datalog": Section(logic.datalog, logic.DATALOG),
    "sums": Section(logic.sums, logic.PLACES),
    "refusals": Section(refusals.measure, refusals.EXPLOSIONS),
    "molecules": Section(scale.molecules, ["million-molecules"]),
    "streaming": Section(scale.streaming, ["million-molecules"]),
    "caching": Section(scale.caching, ["million-molecules"]),
    "facts": Section(scale.facts, scale.EDGE_SPANS),
}
