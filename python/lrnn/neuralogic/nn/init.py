"""Initial values for the weights that a template gives only a shape. A model needs them before it has seen any data."""

import math
from dataclasses import dataclass

import numpy as np

from lrnn.columns import Reals

_random = [np.random.default_rng(0)]


def manual_seed(seed: int) -> None:
    """Seed the weights of the models that are built from now on. Without a call, the seed is 0."""
    _random[0] = np.random.default_rng(seed % 2**64)


class Initializer:
    """Draws weights uniformly from ±`bound`."""

    def bound(self, rows: int, columns: int) -> float:
        """The largest size of an element of such a matrix."""
        raise NotImplementedError

    def draw(self, rows: int, columns: int) -> Reals:
        """A new matrix."""
        return _random[0].uniform(-1, 1, (rows, columns)) * self.bound(rows, columns)


@dataclass
class Uniform(Initializer):
    """Uniform on ±scale/2."""

    scale: float = 2

    def bound(self, rows: int, columns: int) -> float:
        return self.scale / 2


@dataclass
class Glorot(Initializer):
    """Uniform on ±√(6/(rows + columns)). As in PyNeuraLogic, `scale` has no effect."""

    scale: float = 2

    def bound(self, rows: int, columns: int) -> float:
        return math.sqrt(6 / (rows + columns))


class He(Glorot):
    """Uniform on ±√(6/columns)."""

    def bound(self, rows: int, columns: int) -> float:
        return math.sqrt(6 / columns)


class Torch(Initializer):
    """Uniform on ±√(1/columns), as PyTorch's linear layers are."""

    def bound(self, rows: int, columns: int) -> float:
        return math.sqrt(1 / columns)


class Normal(Initializer):
    """Normal, with the deviation 2."""

    def draw(self, rows: int, columns: int) -> Reals:
        return _random[0].normal(0, 2, (rows, columns))


@dataclass
class Constant(Initializer):
    """The same value in every element."""

    value: float = 0.1

    def draw(self, rows: int, columns: int) -> Reals:
        return np.full((rows, columns), float(self.value))
