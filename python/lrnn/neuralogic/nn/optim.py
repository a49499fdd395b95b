"""Optimisers, as options of the trainer."""

from dataclasses import dataclass
from typing import Any

from lrnn.errors import InputError


class Optimizer:
    """`lr` may be changed between calls of `train`. The optimiser keeps its state."""

    lr: float
    lr_decay: Any
    weight_decay: float

    def options(self) -> dict[str, Any]:
        """The same, as parameters of `lrnn.Model`."""
        if self.lr_decay is not None:
            raise InputError("there is no lr_decay: set the optimiser's lr, or train an lrnn.Model with `schedule`")
        return {"lr": self.lr, "l2": self.weight_decay}


@dataclass
class SGD(Optimizer):
    """Gradient descent."""

    lr: float = 0.1
    lr_decay: Any = None
    weight_decay: float = 0.0

    def options(self) -> dict[str, Any]:
        return super().options() | {"optimizer": "sgd"}


@dataclass
class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). Training refuses any `betas` and `eps` but these."""

    lr: float = 0.001
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    lr_decay: Any = None
    weight_decay: float = 0.0

    def options(self) -> dict[str, Any]:
        if (tuple(self.betas), self.eps) != (Adam.betas, Adam.eps):
            raise InputError(f"Adam has betas={Adam.betas} and eps={Adam.eps}; for others, use lrnn.torch.Layer")
        return super().options() | {"optimizer": "adam"}
