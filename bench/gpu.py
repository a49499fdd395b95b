"""Training on a GPU beside PyTorch on the same card, and whether the automatic choice of a device ever loses time."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench import answers, graphs
from bench.harness import Figures, Harness, Skipped, fault, repeat
from bench.workloads import DATA_FILES, ROOT
from bench.workloads.standard import STANDARD, tu

# The width and the batch of GIN on NCI1.
GINS = {f"gin-{width}-{batch}": (width, batch) for width, batch in ((64, 64), (128, 128), (300, 256), (300, 1024))}
GRAPH = "arxiv-sized"
EPOCHS = 12
CHOICE_EPOCHS = 30
PEER_S = 1.5
PREDICTIONS_AGREE = 1e-5
LOSSES_AGREE = 1e-3  # relatively, over an epoch of steps that each round in their own way
WIDEST_COMPARED = 64  # a template that spells out wider weights takes too long to compile


def card() -> str:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    names = subprocess.run(query, capture_output=True, text=True, check=False) if shutil.which(query[0]) else None
    if not names or names.returncode != 0 or not names.stdout:
        raise Skipped("there is no NVIDIA GPU")
    return names.stdout.splitlines()[0]


def train(harness: Harness, folder: Path, options: Sequence[object], device: str) -> Figures:
    """By the trainer `gpu-model`, which saves its weights under the device's name."""
    words = ("./gpu-model", "train", *options, "--device", device, "-o", device, "--log", "log.jsonl", "--timings")
    run = harness.run(folder, *words, quiet=True)
    losses = [json.loads(line)["loss"] for line in (folder / "log.jsonl").read_text().splitlines()]
    taken = run.stderr.partition("--device ")[2].split()[0]
    return {"epoch_s": run.timings["epoch_s"], "whole_s": run.seconds, "losses": losses, "taken": taken}


def on_each_device(harness: Harness, folder: Path, options: Sequence[object]) -> Figures:
    runs = {device: train(harness, folder, options, device) for device in ("cuda", "cpu", "auto")}
    repeats = (folder / "auto").read_bytes() == (folder / runs["auto"]["taken"]).read_bytes()
    first_losses = [runs[device]["losses"][0] for device in ("cuda", "cpu")]
    return (
        {"card": card(), "lrnnc": runs["cuda"], "cpu": runs["cpu"], "auto": runs["auto"]}
        | fault(not repeats, "two runs on one device save other bytes")
        | fault(not abs(first_losses[0] / first_losses[1] - 1) <= LOSSES_AGREE, "the CPU learns another model")
    )


def gin(harness: Harness, name: str) -> Figures:
    width, batch = GINS[name]
    case = harness.case(name, partial(tu, "NCI1", "gin", width, batch))
    harness.run(case.folder, harness.lrnnc, "template.txt", "--preset", "linear", "--gpu", "-o", "gpu-model")
    figures = on_each_device(harness, case.folder, [*DATA_FILES, *case.workload.training_options, "--epochs", EPOCHS])
    peer = case.run_peer("time_pyg.py", PEER_S, batch, "cuda")
    predictions = peer.pop("predictions")
    differs = width <= WIDEST_COMPARED and not case.difference(predictions) <= PREDICTIONS_AGREE
    return figures | {"peer": peer} | fault(differs, "the peer computes another model")


def large_graph(harness: Harness, name: str) -> Figures:
    folder = harness.scratch / f"gpu-{name}"
    graphs.GRAPHS[name].write(folder)
    harness.run(folder, harness.lrnnc, "template.txt", "--gpu", "-o", "gpu-model")
    figures = on_each_device(harness, folder, [*DATA_FILES, "--epochs", EPOCHS])
    peer = graphs.run_peer(harness, folder, graphs.GRAPHS[name], "./gpu-model", EPOCHS, "cuda")
    differs = not abs(figures["lrnnc"]["losses"][-1] - peer["loss"]) <= graphs.AGREEMENT
    return figures | {"peer": peer} | fault(differs, "the peer learns another model")


def networks(harness: Harness, name: str) -> Figures:
    card()
    harness.require_peer("torch_geometric")
    return gin(harness, name) if name in GINS else large_graph(harness, name)


def negatives(harness: Harness, name: str) -> Figures:
    card()
    harness.require_peer("torch")
    folder = answers.prepare(harness, f"gpu-{name}", answers.distmult(64))
    harness.run(folder, harness.lrnnc, "model.lrnn", "--gpu", "-o", "gpu-model")
    options = ("--negatives", "all", "--no-rank", "--batch", answers.BATCH, "--epochs", 4)
    figures = on_each_device(harness, folder, ["examples.txt", "trainQueries.txt", *options])
    peer = harness.run(folder, harness.peer_python, ROOT / answers.PEER, "train", answers.BATCH, "cuda")
    return figures | {"peer": json.loads(peer.stdout)}


def choices(harness: Harness, name: str) -> Figures:
    """The workloads of `learning`, by a trainer that has kernels for the GPU and one that has none."""
    figures: Figures = {"card": card()}
    case = harness.case(name, STANDARD[name])
    options = [*DATA_FILES, *case.workload.training_options, "--epochs", CHOICE_EPOCHS]
    harness.run(
        case.folder, harness.lrnnc, "template.txt", "--preset", case.workload.preset, "--gpu", "-o", "gpu-model"
    )
    plain = repeat(partial(case.run, "train", "--epochs", CHOICE_EPOCHS))
    automatic = [train(harness, case.folder, options, "auto") for _ in plain]
    figures["cpu"] = {"whole_s": min(run.seconds for run in plain)}
    return figures | {"auto": min(automatic, key=lambda run: run["whole_s"])}
