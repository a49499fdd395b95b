"""Time DistMult on the imported triples in this folder: its ranks in NumPy, or an epoch in PyTorch.

usage: time_distmult.py rank | time_distmult.py train BATCH [DEVICE]

Both take the head and the tail of each triple against all entities, in float32 on all threads. Reading is not timed,
and neither is the filter of known triples. On the CPU the epoch is reckoned from the median of its first steps. On a
GPU, such as `cuda`, it is the best of some whole epochs after one to warm up, with the triples already there.
"""

import json
import re
import statistics
import struct
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

ROWS = 256  # that are multiplied and counted at once
STEPS = 7
EPOCHS = 5
WIDTH = 64


def triples(part: str) -> list[tuple[str, ...]]:
    text = Path(f"{part}Queries.txt").read_text().replace("'", "")
    return [tuple(found.split(",")) for found in re.findall(r"holds\((.*)\)", text)]


def saved_vectors() -> dict[str, Any]:
    """By the constant that each belongs to."""
    content = Path("weights").read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    return {
        name[name.index("[") + 1 : -1].replace("'", "").replace("%27", ""): np.frombuffer(
            content[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], "<f4"
        )
        for name, entry in header.items()
        if name.endswith("]")
    }


def rank() -> dict[str, Any]:
    vectors, fillers = saved_vectors(), defaultdict(set)
    for head, relation, tail in triples("train") + triples("val") + triples("test"):
        fillers[head, relation, "tail"].add(tail)
        fillers[tail, relation, "head"].add(head)
    number = {name: i for i, name in enumerate(sorted({key[0] for key in fillers}))}
    zeros = np.zeros_like(next(iter(vectors.values())))
    entities = np.array([vectors.get(name, zeros) for name in number])
    asked = [each for h, r, t in triples("test") for each in (((h, r, "tail"), t), ((t, r, "head"), h))]
    rows = np.array([entities[number[given]] * vectors[relation] for (given, relation, _), _ in asked])
    own = np.array([number[answer] for _, answer in asked])

    def count_above() -> float:
        start = time.perf_counter()
        for first in range(0, len(rows), ROWS):
            scores = rows[first : first + ROWS] @ entities.T
            (scores > scores[np.arange(len(scores)), own[first : first + ROWS], None]).sum(axis=1)
        return time.perf_counter() - start

    seconds, total = min(count_above() for _ in range(2)), 0.0
    is_absent = ~entities.any(axis=1)
    for first in range(0, len(rows), ROWS):
        for i, scores in enumerate(rows[first : first + ROWS] @ entities.T, first):
            scores[is_absent | (not rows[i].any())] = -np.inf
            level = scores[own[i]]
            scores[[number[name] for name in fillers[asked[i][0]]]] = np.nan
            total += 1 / (1 + np.count_nonzero(scores > level) + np.count_nonzero(scores == level) / 2)
    return {"version": np.__version__, "seconds": seconds, "mrr": total / len(rows)}


def train(batch: int, device: str = "cpu") -> dict[str, Any]:
    import torch
    from torch.nn.functional import cross_entropy, embedding

    named = triples("train")
    number = {name: i for i, name in enumerate(sorted({name for h, _, t in named for name in (h, t)}))}
    kind = {name: i for i, name in enumerate(sorted({r for _, r, _ in named}))}
    table = torch.tensor([(number[h], kind[r], number[t]) for h, r, t in named], device=device)
    entities, relations = (
        torch.nn.Parameter(0.2 * torch.randn(len(names), WIDTH, device=device)) for names in (number, kind)
    )
    optimiser = torch.optim.Adam([entities, relations], fused=True)

    def seconds_of(triples: Any) -> float:
        start = time.perf_counter()
        for step in triples.split(batch):
            optimiser.zero_grad()
            heads, kinds, tails = step.T
            rows = embedding(torch.cat([heads, tails]), entities) * embedding(kinds, relations).repeat(2, 1)
            torch.autograd.backward(cross_entropy(rows @ entities.T, torch.cat([tails, heads])))
            optimiser.step()
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def shuffled() -> Any:
        return table[torch.randperm(len(table), device=device)]

    if device == "cpu":
        epoch = statistics.median(map(seconds_of, shuffled().split(batch)[:STEPS])) * len(table) / batch
    else:
        epoch = min([seconds_of(shuffled()) for _ in range(1 + EPOCHS)][1:])
    return {"version": torch.__version__, "epoch_s": epoch}


if __name__ == "__main__":
    print(json.dumps(rank() if sys.argv[1] == "rank" else train(int(sys.argv[2]), *sys.argv[3:])))
