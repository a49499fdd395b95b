"""Time DistMult on the imported triples in this folder: its ranks in NumPy, or an epoch in PyTorch.

usage: time_distmult.py rank | time_distmult.py train BATCH

Both take the head and the tail of each triple against all entities, in float32 on all threads. Reading is not timed,
and neither is the filter of known triples. The epoch is reckoned from the median of its first steps.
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


def train(batch: int) -> dict[str, Any]:
    import torch

    named = triples("train")
    number = {name: i for i, name in enumerate(sorted({name for h, _, t in named for name in (h, t)}))}
    kind = {name: i for i, name in enumerate(sorted({r for _, r, _ in named}))}
    table = torch.tensor([(number[h], kind[r], number[t]) for h, r, t in named])[torch.randperm(len(named))]
    entities, relations = (torch.nn.Parameter(0.2 * torch.randn(len(names), WIDTH)) for names in (number, kind))
    optimiser, seconds = torch.optim.Adam([entities, relations], fused=True), []
    for step in table.split(batch)[:STEPS]:
        start = time.perf_counter()
        optimiser.zero_grad()
        heads, kinds, tails = step.T
        rows = entities[torch.cat([heads, tails])] * relations[kinds].repeat(2, 1)
        torch.autograd.backward(torch.nn.functional.cross_entropy(rows @ entities.T, torch.cat([tails, heads])))
        optimiser.step()
        seconds.append(time.perf_counter() - start)
    return {"version": torch.__version__, "epoch_s": statistics.median(seconds) * len(table) / batch}


if __name__ == "__main__":
    print(json.dumps(rank() if sys.argv[1] == "rank" else train(int(sys.argv[2]))))
