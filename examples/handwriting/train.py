#!/usr/bin/env python3
"""A PyTorch network learns to read digits from pairs of images, and is told only the sum of each pair."""

import argparse
from pathlib import Path

import lrnn
import torch
from lrnn.torch import Layer
from sklearn.datasets import load_digits

TRAINING_IMAGES, BATCH = 1200, 32


def main(epochs: int, seed: int) -> None:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
    pairs = torch.randperm(len(digits))[:-1].view(-1, 2)
    images, digits = pixels[pairs].float() / 16, digits[pairs]
    sums, training, test = digits.sum(1), torch.arange(TRAINING_IMAGES // 2), slice(TRAINING_IMAGES // 2, None)

    pair = lrnn.Data().add_facts("digit", "a", range(10)).add_facts("digit", "b", range(10))
    pair.add_queries("sum", range(19))
    add = Layer(lrnn.compile(Path(__file__).with_name("addition.lrnn")))
    read = torch.nn.Sequential(
        torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10), torch.nn.Softmax(-1)
    )

    optimiser = torch.optim.Adam(read.parameters(), 0.005)
    for _ in range(epochs):
        for batch in training[torch.randperm(len(training))].split(BATCH):
            chances = add(pair, {"digit": read(images[batch])})  # from (32, 2, 10) to (32, 19)
            optimiser.zero_grad()
            torch.nn.functional.nll_loss((chances + 1e-12).log(), sums[batch]).backward()
            optimiser.step()

    with torch.no_grad():
        readings = read(images[test])
        found_sums = add(pair, {"digit": readings}).argmax(-1)
    print(f"Held-out digits: {(readings.argmax(-1) == digits[test]).float().mean():.3f}")
    print(f"Held-out sums: {(found_sums == sums[test]).float().mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
