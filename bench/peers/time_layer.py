"""A training step of digit addition on synthetic images: through the layer, and written by hand in PyTorch.

usage: time_layer.py TEMPLATE BATCH

The steps differ only in how the chances of two digits become those of their sum. They take turns, on one thread.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import lrnn
import torch
from lrnn.torch import Layer

ROUNDS, STEPS = 15, 40
Adder = Callable[[torch.Tensor], torch.Tensor]


def through_layer(template: Path) -> Adder:
    pair = lrnn.Data().add_facts("digit", "a", range(10)).add_facts("digit", "b", range(10))
    pair.add_queries("sum", range(19))
    layer = Layer(lrnn.compile(template))
    return lambda digits: layer(pair, {"digit": digits})


def by_hand() -> dict[str, Adder]:
    sums = (torch.arange(10)[:, None] + torch.arange(10)).flatten()
    matrix = torch.nn.functional.one_hot(sums).float()

    def products(digits: torch.Tensor) -> torch.Tensor:
        return (digits[:, 0, :, None] * digits[:, 1, None, :]).flatten(1)

    return {
        "index_add": lambda digits: torch.zeros(len(digits), 19).index_add(1, sums, products(digits)),
        "matrix": lambda digits: products(digits) @ matrix,
    }


class Training:
    def __init__(self, add: Adder, batch: int) -> None:
        torch.manual_seed(0)
        self.add, self.images, self.sums = add, torch.rand(batch, 2, 64), torch.randint(19, (batch,))
        self.reader = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
        self.optimiser = torch.optim.Adam(self.reader.parameters(), 1e-4)

    def step(self) -> None:
        self.optimiser.zero_grad()
        chances = self.add(self.reader(self.images).softmax(-1))
        torch.nn.functional.nll_loss(chances.log(), self.sums).backward()
        self.optimiser.step()

    def first_gradient(self) -> torch.Tensor:
        self.step()
        return self.reader[0].weight.grad

    def seconds(self) -> float:
        start = time.perf_counter()
        for _ in range(STEPS):
            self.step()
        return (time.perf_counter() - start) / STEPS


def main(template: str, batch: str) -> None:
    torch.set_num_threads(1)
    adders = {"layer": through_layer(Path(template)), **by_hand()}
    trainings = [Training(add, int(batch)) for add in adders.values()]
    ours, *others = (training.first_gradient() for training in trainings)
    difference = max(float((ours - other).abs().max() / other.abs().max()) for other in others)
    rounds = torch.tensor([[training.seconds() for training in trainings] for _ in range(ROUNDS)])
    seconds = dict(zip(adders, rounds.amin(0).tolist(), strict=True))
    print(json.dumps({"seconds": seconds, "difference": difference, "version": torch.__version__}))


if __name__ == "__main__":
    main(*sys.argv[1:])
