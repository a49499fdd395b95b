"""A model as a layer of a PyTorch network. Both passes run in the compiled template, on the CPU."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from lrnn.capi import decode
from lrnn.columns import reals_of
from lrnn.data import Data
from lrnn.errors import Error, InputError
from lrnn.grounded import Grounded
from lrnn.model import Model


def to_numpy(tensor: torch.Tensor) -> Any:
    return tensor.detach().to("cpu", torch.float64).numpy()


def parameter_name(key: str) -> str:
    """PyTorch keeps the dot for its own paths, and the `$` sets `$training` apart from a module's attributes."""
    return "$" + key.replace("%", "%25").replace(":", "%3A").replace(".", ":")


class _Call(NamedTuple):
    """What the two passes of one call share. Their tensors are the parameters, then the values of `tables`."""

    layer: "Layer"
    data: Grounded
    tables: tuple[int, ...]  # positions among the Data's facts
    dropout_seed: int


class _Forward(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, call: _Call, *tensors: torch.Tensor) -> Any:
        context.call = call
        context.save_for_backward(*tensors)
        with call.data.instance.turn():
            call.layer._write(tensors)
            values = call.data.predict(call.dropout_seed)
        if values.dtype == object:
            raise InputError("a layer's queries must all have the same size")
        return torch.from_numpy(values).to(tensors[0] if tensors else call.layer.dtype)

    @staticmethod
    def backward(context: Any, adjoints: torch.Tensor) -> Any:
        return None, *_Backward.apply(context.call, adjoints, *context.saved_tensors)


class _Backward(torch.autograd.Function):  # type: ignore[misc]
    """A function of its own, so that PyTorch knows what the gradients depend on, and does not take them as constant."""

    @staticmethod
    def forward(context: Any, call: _Call, adjoints: torch.Tensor, *tensors: torch.Tensor) -> Any:
        layer = call.layer
        with call.data.instance.turn():
            layer._write(tensors)  # another pass may have come between
            of_facts = call.data.backward(to_numpy(adjoints), call.tables, call.dropout_seed)
            gradients = [*map(layer.model.weights.gradient, layer.names), *of_facts]
        pairs = zip(gradients, tensors, strict=True)
        return tuple(torch.from_numpy(gradient).reshape(like.shape).to(like) for gradient, like in pairs)

    @staticmethod
    def backward(context: Any, *adjoints: torch.Tensor) -> Any:
        raise DerivativeError("an lrnn Layer has first derivatives only; take differences of its gradients instead")


class DerivativeError(Error, NotImplementedError):
    """A gradient of the layer was differentiated. Like PyTorch's own such errors, it is a RuntimeError."""


class Layer(torch.nn.Module):  # type: ignore[misc]
    """Its parameters are the model's learnable weights. With `@embed` rules, `data` says which atoms get one.

    A parameter is named after its weight's rule and atom, so a state dictionary fits in any order of rules and data.
    """

    def __init__(self, model: Model, data: Any = None) -> None:
        super().__init__()
        if data is not None:
            model._ground(data, None, for_training=True)
        self.model, self.dtype = model, torch.float64 if model.double else torch.float32
        weights = model.weights
        learnable = [name for name in weights if weights.is_learnable(name)]
        self._register({name: torch.nn.Parameter(torch.tensor(weights[name], dtype=self.dtype)) for name in learnable})
        self._order_embedded(sorted(self._keys.values()))  # since data meets them in any order
        for name in self._fixed:  # writing keeps its fixed embedded atoms from counting as zero
            weights[name] = weights[name]

    def _register(self, parameters: dict[str, torch.nn.Parameter]) -> None:
        instance, weights = self.model._instance, self.model.weights
        keys = (instance.call("weight_key", instance.handle, index) for index in range(len(weights)))
        self._keys = {name: parameter_name(decode(key)) for name, key in zip(weights, keys, strict=True)}
        self._fixed = [name for name in weights if not weights.is_learnable(name)]
        self.names, self._as_met = list(parameters), list(parameters)
        for name in self.names:
            self.register_parameter(self._keys[name], parameters[name])

    def _order_embedded(self, keys: Iterable[str]) -> None:
        """Deal the embedded atoms to their parameters in the order of `keys`, unless it lacks one.

        An optimiser's state goes by position. It may hold the parameters already, so they stay and the atoms move.
        """
        embedded = {self._keys[name]: name for name in self.names if name.endswith("]")}
        wanted = [key for key in keys if key in embedded]
        if len(wanted) < len(embedded) or wanted == list(embedded):
            return
        parameters = {key: self._parameters.pop(key) for key in embedded}
        contents = {key: (parameter.data, parameter.requires_grad) for key, parameter in parameters.items()}
        for key, parameter in zip(wanted, parameters.values(), strict=True):
            parameter.grad = None
            parameter.data, parameter.requires_grad = contents[key]
            self.register_parameter(key, parameter)
        self.names = [name for name in self.names if self._keys[name] not in embedded] + [embedded[k] for k in wanted]

    @property
    def weights(self) -> dict[str, torch.nn.Parameter]:
        return {name: getattr(self, self._keys[name]) for name in self.names}

    def _write(self, tensors: Sequence[torch.Tensor]) -> None:
        """An embedded atom without a parameter counts as zero, as it does in a saved model."""
        instance, weights = self.model._instance, self.model.weights
        for name, tensor in zip(self.names, tensors, strict=False):
            weights[name] = to_numpy(tensor)
        instance.call("weights_settle_embeddings", instance.handle)

    def to_model(self) -> Model:
        """The model, with the present parameters as its weights."""
        self._write(list(self.weights.values()))
        return self.model

    def _with_values(self, X: Any, values: Mapping[str, torch.Tensor]) -> tuple[Grounded, dict[int, torch.Tensor]]:
        """The data, ground with those values, and those values by the positions of their tables."""
        examples = X.examples if isinstance(X, Grounded) else self.model._examples(X, None, labelled=False)
        if not isinstance(examples.source, Data):
            raise InputError("only facts in an lrnn.Data can be given new values")
        data = examples.source.copy()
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
        return Grounded(self.model._instance, replace(examples, source=data), for_training=False), parts

    def forward(self, X: Any, values: Mapping[str, torch.Tensor] | None = None) -> torch.Tensor:
        """The value of each query. `values` gives the facts of some predicates new values, which get gradients."""
        data, parts = self._with_values(X, values) if values else (self.model._ground(X, None), {})
        instance = self.model._instance
        drops = self.training and instance.library.lrnn_has_dropout(instance.handle)
        seed = int(torch.randint(1, 2**62, ())) if drops else 0
        call = _Call(self, data, tuple(parts), seed)
        return _Forward.apply(call, *self.weights.values(), *parts.values())

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        """Fixed weights too, since one such as `<{2,3}>` depends on the model's seed."""
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name in self._fixed:
            destination[prefix + self._keys[name]] = torch.tensor(self.model.weights[name], dtype=self.dtype)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        for position, name in enumerate(self._as_met):  # version 0.1 numbered the parameters
            if (numbered := f"{prefix}values.{position}") in state:
                state[prefix + self._keys[name]] = state.pop(numbered)
        for name in self._fixed:
            if (key := prefix + self._keys[name]) in state:
                self.model.weights[name] = to_numpy(state.pop(key))
        self._order_embedded(key.removeprefix(prefix) for key in state if key.startswith(prefix))
        super()._load_from_state_dict(state, prefix, *others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "values" in self._modules:  # a pickle of version 0.1
            parameters = list(self._modules.pop("values"))
            self._write(parameters)  # its model may lack the embedded atoms
            self._register(dict(zip(self.names, parameters, strict=True)))
