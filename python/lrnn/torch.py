"""A model as a layer of a PyTorch network. Both passes run in the compiled template, on the CPU."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from lrnn.columns import reals_of
from lrnn.data import Data
from lrnn.errors import InputError
from lrnn.grounded import Grounded
from lrnn.inputs import source_of
from lrnn.model import Model


def to_numpy(tensor: torch.Tensor) -> Any:
    return tensor.detach().to("cpu", torch.float64).numpy()


class _Pass(torch.autograd.Function):  # type: ignore[misc]
    """Its tensors are the layer's parameters, then the values of the facts in `tables`."""

    @staticmethod
    def forward(context: Any, layer: "Layer", data: Grounded, tables: tuple[int, ...], *tensors: torch.Tensor) -> Any:
        context.layer, context.data, context.tables = layer, data, tables
        context.save_for_backward(*tensors)
        layer._write(tensors)
        values = data.predict()
        if values.dtype == object:
            raise InputError("a layer's queries must all have the same size")
        return torch.from_numpy(values).to(tensors[0] if tensors else layer.dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, adjoints: torch.Tensor) -> Any:
        layer, tensors = context.layer, context.saved_tensors
        layer._write(tensors)  # another pass may have come between
        of_facts = context.data.backward(to_numpy(adjoints), context.tables)
        gradients = [*map(layer.model.weights.gradient, layer.names), *of_facts]
        shaped = (torch.from_numpy(g).reshape(like.shape).to(like) for g, like in zip(gradients, tensors, strict=True))
        return None, None, None, *shaped


class Layer(torch.nn.Module):  # type: ignore[misc]
    """Its parameters are the model's learnable weights. With `@embed` rules, `data` says which atoms get one."""

    def __init__(self, model: Model, data: Any = None) -> None:
        super().__init__()
        if data is not None:
            model.ground(data)
        self.model, self.dtype = model, torch.float64 if model.double else torch.float32
        self.names = [name for name in model.weights if model.weights.is_learnable(name)]
        self.values = torch.nn.ParameterList(torch.tensor(model.weights[name], dtype=self.dtype) for name in self.names)

    @property
    def weights(self) -> dict[str, torch.nn.Parameter]:
        return dict(zip(self.names, self.values, strict=True))

    def _write(self, tensors: Any) -> None:
        weights = self.model.weights
        for name, tensor in zip(self.names, tensors, strict=False):
            weights[name] = to_numpy(tensor)

    def to_model(self) -> Model:
        """The model, with the present parameters as its weights."""
        self._write(self.values)
        return self.model

    def forward(self, X: Any, values: Mapping[str, torch.Tensor] | None = None) -> torch.Tensor:
        """The value of each query. `values` gives the facts of some predicates new values, which get gradients."""
        if not values:
            return _Pass.apply(self, self.model._ground(X, None), (), *self.values)
        data = X.source if isinstance(X, Grounded) else source_of(X, None, self.model.query)
        if not isinstance(data, Data):
            raise InputError("only facts in an lrnn.Data can be given new values")
        data = data.copy()
        parts: dict[int, torch.Tensor] = {}
        for predicate, tensor in values.items():
            tables = [table for table, atoms in enumerate(data.facts) if atoms.predicate == predicate]
            counts = [data.facts[table].count for table in tables]
            if tensor.shape[:1] != (sum(counts),):
                raise InputError(f"{predicate!r} has {sum(counts)} facts, but its values are {tuple(tensor.shape)}")
            parts.update(zip(tables, tensor.split(counts), strict=True))
        for table, part in parts.items():
            reals = reals_of(to_numpy(part), f"the values of {data.facts[table].predicate!r}")
            data.facts[table] = replace(data.facts[table], values=reals)
        return _Pass.apply(self, self.model._ground(data, None), tuple(parts), *self.values, *parts.values())
