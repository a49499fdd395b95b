"""GraphSAGE on one large synthetic graph, in full and in sampled batches, beside PyTorch Geometric."""

import json
import os
import random
from array import array
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from bench.harness import Figures, Harness, Run, fault
from bench.workloads import DATA_FILES, LEARNING_RATE, ROOT, shape

EPOCHS = 4
SAMPLED = ("--neighbours", 10, "--batch", 1024, "--epochs", 2)
AGREEMENT = 1e-4  # of the losses, after the same steps from the same weights


@dataclass(frozen=True)
class Graph:
    """Half of the nodes have a label. The default sizes are those of ogbn-arxiv."""

    nodes: int = 169_343
    edges: int = 2_300_000
    sizes: tuple[int, ...] = (128, 256, 256, 40)  # features, hidden layers, classes
    skew: float = 1  # above 1, a few nodes have most of the edges

    def template(self) -> str:
        lines = [f"[preset=linear, lr={LEARNING_RATE}, batch={self.nodes // 2}]", f"h0/1 [shape={self.sizes[0]}]"]
        for layer, (columns, rows) in enumerate(pairwise(self.sizes), 1):
            head = f"{shape(rows, columns)} h{layer}(X)"
            lines += [f"{head} :- h{layer - 1}(Y), *edge(Y,X).", f"{head} :- h{layer - 1}(X)."]
            lines.append(f"h{layer}/1 [activation={'softmax' if layer + 1 == len(self.sizes) else 'relu'}]")
        return "\n".join(lines) + "\n"

    def write(self, folder: Path) -> None:
        """As text for lrnnc, and as arrays of 32-bit numbers for the peer."""
        folder.mkdir(parents=True)
        (folder / "template.txt").write_text(self.template())
        draw = random.Random(0)

        def node() -> int:
            return int(draw.random() ** self.skew * self.nodes)

        levels = [round(draw.gauss(0, 1), 2) for _ in range(256)]
        spelt, features = [str(level) for level in levels], array("f")
        edges = sorted({(node(), node()) for _ in range(self.edges)})
        with open(folder / DATA_FILES[0], "w") as text:
            for i in range(self.nodes):
                row = draw.randbytes(self.sizes[0])
                features.extend(map(levels.__getitem__, row))
                text.write(f"[{', '.join(map(spelt.__getitem__, row))}] h0({i}),\n")
            text.write(",\n".join(f"edge({a},{b})" for a, b in edges) + ".\n")
        classes = self.sizes[-1]
        labels = [draw.randrange(classes) for _ in range(self.nodes // 2)]
        one_hot = [str([int(k == label) for k in range(classes)]) for label in range(classes)]
        queries = (f"{one_hot[label]} h{len(self.sizes) - 1}({i}).\n" for i, label in enumerate(labels))
        (folder / DATA_FILES[1]).write_text("".join(queries))
        (folder / "features").write_bytes(features.tobytes())
        (folder / "edges").write_bytes(array("i", (end for edge in edges for end in edge)).tobytes())
        (folder / "labels").write_bytes(array("i", labels).tobytes())


GRAPHS = {
    "arxiv-sized": Graph(),
    "arxiv-skewed": Graph(skew=3),
    "narrow-sparse": Graph(nodes=600_000, edges=3_000_000, sizes=(32, 64, 64, 10)),
}


def costs(run: Run, timings: dict[str, float]) -> Figures:
    return {"load_s": timings["load_s"], "epoch_s": timings["epoch_s"], "peak_mb": run.peak_mb}


def other_fronts(harness: Harness, folder: Path) -> dict[str, Figures]:
    """Each saves its weights under its own name."""
    harness.run(folder, harness.lrnnc, "template.txt", "-o", "model.so")
    include = harness.run(folder, harness.lrnnc, "--cflags").stdout.split()
    harness.run(folder, *harness.cc, "-O2", *include, ROOT / "bench/graphs.c", folder / "model.so", "-o", "client")
    commands: dict[str, tuple[object, ...]] = {"C API": ("./client",)}
    if python := os.environ.get("LRNN_PACKAGE_PYTHON"):
        variables = (
            f"PYTHONPATH={ROOT / 'python'}",
            f"LRNNC={harness.lrnnc}",
            f"LRNN_CACHE={harness.scratch / 'cache'}",
        )
        commands["Python"] = ("env", *variables, os.path.abspath(python), ROOT / "bench/time_graphs.py")
    runs = {front: harness.run(folder, *command, EPOCHS, front) for front, command in commands.items()}
    return {front: costs(run, json.loads(run.stdout)) for front, run in runs.items()}


def run_peer(harness: Harness, folder: Path, graph: Graph, trainer: str, epochs: int, device: str) -> Figures:
    """It starts from the weights that the trainer draws."""
    (folder / "no-data.txt").write_text(f"{[1] * graph.sizes[0]} h0(0).\n")
    (folder / "one-query.txt").write_text((folder / DATA_FILES[1]).read_text().partition("\n")[0])
    harness.run(folder, trainer, "train", "no-data.txt", "one-query.txt", "--epochs", 0, "-o", "initial")
    script = (harness.peer_python, ROOT / "bench/peers/time_pyg_graph.py", epochs, LEARNING_RATE, device)
    run = harness.run(folder, *script)
    peer: Figures = json.loads(run.stdout)
    return peer | {"peak_mb": run.peak_mb}


def measure(harness: Harness, name: str) -> Figures:
    harness.require_peer("torch_geometric")
    folder = harness.scratch / name
    GRAPHS[name].write(folder)
    harness.run(folder, harness.lrnnc, "template.txt", "-o", "model")

    def train(output: str, *options: object) -> Figures:
        run = harness.run(folder, "./model", "train", *DATA_FILES, "-o", output, "--timings", *options, quiet=True)
        return costs(run, run.timings)

    full = ("--epochs", EPOCHS, "--log", "log.jsonl")
    fronts = {
        "trainer, one thread": train("trainer, one thread", *full, "--threads", 1),
        "trainer": train("trainer", *full),
    }
    fronts |= other_fronts(harness, folder)
    loss = json.loads((folder / "log.jsonl").read_text().splitlines()[-1])["loss"]
    differ = len({(folder / front).read_bytes() for front in fronts}) > 1

    peer = run_peer(harness, folder, GRAPHS[name], "./model", EPOCHS, "cpu")
    return (
        {"fronts": fronts, "lrnnc": fronts["trainer"], "sampled": train("sampled", *SAMPLED), "peer": peer}
        | fault(differ, "the weights depend on the front or on the threads")
        | fault(not abs(loss - peer["loss"]) <= AGREEMENT, "the peer learns another model")
    )
