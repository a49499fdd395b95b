"""Reverse-mode differentiation over scalars.

A tape can also jitter: it then spoils each result by a few rounding errors and settles open ties by lot. An answer
that moves under jitter sits at a kink, a tie or an ill-conditioned point, where correct programs may differ.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .syntax import Invalid, Shape, Value


class OutOfRange(Invalid):
    """A NaN, or a number beyond the tape's limit."""


@dataclass(slots=True, eq=False)
class Scalar:
    value: float
    parents: Sequence[Scalar] = ()
    slopes: Sequence[float] = ()
    adjoint: float = 0.0


class Tensor(NamedTuple):
    shape: Shape
    items: list[Scalar]

    @property
    def numbers(self) -> list[float]:
        return [item.value for item in self.items]


@dataclass
class Jitter:
    size: float
    lot: random.Random

    def __call__(self, number: float) -> float:
        return number * (1 + self.size * self.lot.uniform(-1, 1))


class Tape:
    def __init__(self, limit: float | None = math.inf, jitter: Jitter | None = None) -> None:
        """With no limit, even a NaN passes."""
        self.limit, self.jitter = limit, jitter
        self.scalars: list[Scalar] = []

    def record(self, value: float, parents: Sequence[Scalar] = (), slopes: Sequence[float] = ()) -> Scalar:
        if self.limit is not None and not abs(value) <= self.limit:
            raise OutOfRange(f"a neuron's value is {value}")
        scalar = Scalar(self.jitter(value) if self.jitter else value, parents, slopes)
        self.scalars.append(scalar)
        return scalar

    def leaf(self, value: Value) -> Tensor:
        """Small multiples of 1/8 are exact in any precision, so jitter leaves them alone and their ties stay ties."""
        return Tensor(value.shape, [Scalar(x) if (x * 8).is_integer() else self.record(x) for x in value.numbers])

    def total(self, terms: Sequence[Scalar], factor: float = 1.0) -> Scalar:
        if len(terms) == 1 and factor == 1:
            return terms[0]
        return self.record(factor * sum([term.value for term in terms]), terms, [factor] * len(terms))

    def times(self, a: Scalar, b: Scalar) -> Scalar:
        return self.record(a.value * b.value, (a, b), (b.value, a.value))

    def minus(self, a: Scalar, b: Scalar) -> Scalar:
        return self.record(a.value - b.value, (a, b), (1.0, -1.0))

    def dot(self, left: list[Scalar], right: list[Scalar]) -> Scalar:
        xs, ys = [a.value for a in left], [b.value for b in right]
        return self.record(sum([x * y for x, y in zip(xs, ys, strict=True)]), left + right, ys + xs)

    def backward(self) -> None:
        """Carries the adjoints that the caller has set down to the leaves."""
        for scalar in reversed(self.scalars):
            if scalar.adjoint:
                for parent, slope in zip(scalar.parents, scalar.slopes, strict=True):
                    share = scalar.adjoint * slope
                    parent.adjoint += self.jitter(share) if self.jitter else share
