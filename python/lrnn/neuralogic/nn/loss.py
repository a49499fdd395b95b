"""Losses, as names of the trainer's. Their formulas here serve only the errors that a model reports for each sample."""

from dataclasses import dataclass

import numpy as np

from lrnn.columns import Reals
from lrnn.errors import InputError


@dataclass
class ErrorFunction:
    """`reduction` is "mean", over a batch and the elements of its values, or "sum"."""

    reduction: str = "mean"

    def __post_init__(self) -> None:
        if self.reduction not in ("mean", "sum"):
            raise InputError(f"the reduction is 'mean' or 'sum', not {self.reduction!r}")

    @property
    def name(self) -> str:
        """The trainer's name for it."""
        raise NotImplementedError

    def error(self, target: Reals, value: Reals) -> float:
        """Of one sample, summed over its elements."""
        raise NotImplementedError


class MSE(ErrorFunction):
    """Squared error."""

    name = "mse"

    def error(self, target: Reals, value: Reals) -> float:
        return float(np.nansum((value - target) ** 2))


class CrossEntropy(ErrorFunction):
    """Cross-entropy of logits, or else of probabilities.

    In that case a queried predicate that states no transformation gets a sigmoid, or for a vector a softmax.
    """

    def __init__(self, with_logits: bool = True, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.with_logits = with_logits

    @property
    def name(self) -> str:
        return "logits" if self.with_logits else "xent"

    def error(self, target: Reals, value: Reals) -> float:
        if value.size == 1:  # yes and no are two classes
            target, value = np.append(target, 1 - target), np.append(value, 0 if self.with_logits else 1 - value)
        logs = value - np.logaddexp.reduce(value) if self.with_logits else np.log(value.clip(np.finfo(float).tiny))
        return float(-np.nansum(target * logs))


class SoftEntropy(CrossEntropy):
    """Cross-entropy of logits."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(True, reduction)
