"""Time PyTorch Geometric on a gcn, sage or gin workload folder, and predict with the folder's fixed weights.

usage: time_pyg.py FOLDER RESULT_FILE SECONDS BATCH DEVICE

The network is the template's. Batches are collated and moved to the device once, outside the timing. epoch_s is the
best epoch in SECONDS; on the CPU, half of them go to one thread and half to all.
"""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch_geometric
from torch.nn import Linear, ModuleList, ReLU, Sequential
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, GINConv, SAGEConv, global_mean_pool


def graph(example: str, query: str) -> Any:
    nodes = re.findall(r"<(\[[\d,]+\])> feature\((\d+)\)", example)
    first = int(nodes[0][1])
    edges = [(int(a) - first, int(b) - first) for a, b in re.findall(r"edge\((\d+),(\d+)\)", example)]
    x = torch.tensor([json.loads(vector) for vector, _ in nodes], dtype=torch.float)
    y, bonded = torch.tensor([float(query.split()[0])]), len({end for _, end in edges})
    return Data(x=x, edge_index=torch.tensor(edges).T.contiguous(), y=y, bonded=torch.tensor([bonded / len(nodes)]))


class Network:
    """Takes its matrices in the order in which the template has them."""

    def __init__(self, template: str, matrices: Iterator[Any]) -> None:
        self.kind = "gin" if "s1(X)" in template else "gcn" if "aggregation=sum" in template else "sage"
        self.matrices = matrices
        self.embed = self.dense()
        self.layers, self.outputs = ModuleList(), ModuleList()
        depth = 5 if self.kind == "gin" else 2
        for layer in range(1, depth + 1):
            self.layers.append(self.convolution(self.embed.out_features))
            self.outputs.append(self.dense() if self.kind == "gin" or layer == depth else None)

    def dense(self) -> Any:
        matrix = next(self.matrices)
        layer = Linear(matrix.shape[1], matrix.shape[0], bias=False)
        layer.weight.data = matrix
        return layer

    def convolution(self, width: int) -> Any:
        if self.kind == "gin":
            layer = GINConv(Sequential())
            outer, inner = self.dense(), self.dense()
            layer.nn = Sequential(inner, ReLU(), outer)  # set afterwards, or GINConv would draw new weights
        elif self.kind == "sage":
            layer = SAGEConv(width, width, bias=False)
            layer.lin_r.weight.data, layer.lin_l.weight.data = next(self.matrices), next(self.matrices)
        else:
            layer = GCNConv(width, width, normalize=False, bias=False)
            layer.lin.weight.data = next(self.matrices)
        return layer

    def modules(self) -> Any:
        return ModuleList([self.embed, self.layers, self.outputs])

    def logits(self, batch: Any) -> Any:
        h, terms = self.embed(batch.x), []
        for layer, output in zip(self.layers, self.outputs, strict=True):
            h = layer(h, batch.edge_index)
            if self.kind == "gin" or output is None:
                h = h.relu()
            if output is not None:
                terms.append(output(global_mean_pool(h, batch.batch, batch.num_graphs)))
        logits = sum(terms[1:], terms[0]).view(-1)
        # The GCN template derives nothing for a node without edges, which therefore is no part of the mean.
        return logits / batch.bonded if self.kind == "gcn" else logits


def best_epoch(network: Network, batches: list[Any], rate: float, seconds: float) -> float:
    optimizer = torch.optim.Adam(network.modules().parameters(), rate, fused=True)
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        for batch in batches:
            optimizer.zero_grad()
            logits = network.logits(batch)
            torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.y, reduction="sum").backward()
            optimizer.step()
        if batches[0].x.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def main(folder: Path, result_file: Path, seconds: float, batch_size: int, device: str) -> None:
    template, run, matrices, examples, queries = (
        (folder / name).read_text()
        for name in ("template.txt", "run.json", "matrices.json", "examples.txt", "queries.txt")
    )
    torch.set_flush_denormal(True)
    network = Network(template, map(torch.tensor, json.loads(matrices).values()))
    network.modules().to(device)
    graphs = list(map(graph, examples.splitlines(), queries.splitlines()))
    batches = [batch.to(device) for batch in DataLoader(graphs, batch_size)]
    with torch.no_grad():
        predictions = torch.cat([network.logits(batch) for batch in batches]).sigmoid().tolist()

    times, counts = [], (1, os.cpu_count()) if device == "cpu" else (1,)
    for threads in counts:
        torch.set_num_threads(threads)
        times.append(best_epoch(network, batches, json.loads(run)["lr"], seconds / len(counts)))
    version = f"{torch_geometric.__version__} on PyTorch {torch.__version__}"
    result_file.write_text(json.dumps({"version": version, "epoch_s": min(times), "predictions": predictions}))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
