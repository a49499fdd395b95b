"""Time full-batch GraphSAGE in PyTorch Geometric on the graph in this folder, from lrnnc's initial weights.

usage: time_pyg_graph.py EPOCHS RATE DEVICE

It gets a sparse matrix, which is its fastest form, float32, fused Adam and all threads. epoch_s is the best epoch.
"""

import json
import struct
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_torch_csr_tensor


def initial_layers() -> Any:
    content = Path("initial").read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header, layers = json.loads(content[8:start]), torch.nn.ModuleList()

    def matrix(name: str) -> Any:
        first, end = header[name]["data_offsets"]
        return torch.tensor(np.frombuffer(content[start + first : start + end], "<f4").reshape(header[name]["shape"]))

    while (head := f"h{len(layers) + 1}/1") + ".rule1.head" in header:
        of_neighbours, of_self = matrix(f"{head}.rule1.head"), matrix(f"{head}.rule2.head")
        layers.append(SAGEConv(of_self.shape[1], of_self.shape[0], bias=False))
        layers[-1].lin_l.weight.data, layers[-1].lin_r.weight.data = of_neighbours, of_self
    return layers


def main(epochs: int, rate: float, device: str) -> None:
    warnings.simplefilter("ignore")
    layers = initial_layers().to(device)
    features = torch.from_numpy(np.fromfile("features", np.float32)).view(-1, layers[0].in_channels).to(device)
    edges, labels = (
        torch.from_numpy(np.fromfile(name, np.int32)).to(device, torch.long) for name in ("edges", "labels")
    )
    links = to_torch_csr_tensor(edges.view(-1, 2).T.flip(0), size=(len(features), len(features)))
    del edges
    optimizer, times = torch.optim.Adam(layers.parameters(), rate, fused=True), []
    for _ in range(epochs):
        start, h = time.perf_counter(), features
        for layer in layers[:-1]:
            h = layer(h, links).relu()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(layers[-1](h, links)[: len(labels)], labels, reduction="sum")
        loss.backward()
        optimizer.step()
        mean_loss = loss.item() / len(labels)  # waits for a GPU
        times.append(time.perf_counter() - start)
    version = f"{torch_geometric.__version__} on PyTorch {torch.__version__}"
    print(json.dumps({"version": version, "epoch_s": min(times), "loss": mean_loss}))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
