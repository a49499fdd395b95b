"""A model as a layer of a PyTorch network. Both passes run in the compiled template, on the CPU or a GPU."""

import math
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from lrnn.capi import HOST_ARRAYS, GpuPass, decode
from lrnn.columns import Integers
from lrnn.data import Data
from lrnn.errors import Error, InputError, warn
from lrnn.grounded import IDLE_PARTS, Grounded
from lrnn.model import Model
from lrnn.passes import Gpu, Passes, Reading, structure_digest, with_blanks

CPU = torch.device("cpu")
RECENT_STRUCTURES = 4  # such as those of a full batch, of the last one, and of both for validation


def to_numpy(tensor: torch.Tensor) -> Any:
    return tensor.detach().to("cpu", torch.float64).numpy()


def parameter_name(key: str) -> str:
    """PyTorch keeps the dot for its own paths, and the `$` sets `$training` apart from a module's attributes."""
    return "$" + key.replace("%", "%25").replace(":", "%3A").replace(".", ":")


def select(tensor: torch.Tensor, axis: int, indices: Integers, passes: Passes) -> torch.Tensor:
    """The indices belong to `passes`, and are sent to a device only once."""
    if (key := (id(indices), tensor.device)) not in passes.indices:
        with torch.inference_mode(False):
            passes.indices[key] = torch.from_numpy(indices).to(tensor.device)
    return tensor.index_select(axis, passes.indices[key])


def address_of(tensor: torch.Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


class _Call(NamedTuple):
    """What the two passes of one call share. Their tensors are the inputs, if there are any, then the parameters."""

    layer: "Layer"
    passes: Passes
    batch: tuple[int, ...]
    dropout_seed: int

    def run(self, function: str, result: torch.Tensor, tensors: Sequence[torch.Tensor], *more: int) -> None:
        """Another pass may have come between the two, so each writes the weights."""
        layer, passes, batch, seed = self
        inputs, parameters = (tensors[0].data_ptr(), tensors[1:]) if passes.inputs else (None, tensors)
        if passes.has_weights:
            layer._write(parameters)
        passes.instance.call_briefly(function, result.data_ptr(), passes.handle, inputs, *more, math.prod(batch), seed)

    def values(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        values = torch.empty(self.batch + self.passes.shape, dtype=self.layer.dtype, device=CPU)
        with self.passes.instance.turn():
            self.run("lrnn_layer_forward", values, tensors)
        return values

    def gradients(self, adjoints: torch.Tensor, tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor | None]:
        layer, passes = self.layer, self.passes
        adjoints = adjoints.contiguous()
        found = [torch.empty_like(tensors[0])] if passes.inputs else []
        with passes.instance.turn():
            self.run("lrnn_layer_backward", found[0] if found else adjoints, tensors, adjoints.data_ptr())
            for name, like in zip(layer.names, tensors[len(found) :], strict=True):
                found.append(torch.from_numpy(layer._built.weights.gradient(name)).reshape(like.shape).to(like))
        return found


class _GpuCall:
    """The same on a GPU, which gets the parameters as one tensor. Its tensors lie on `device`, which may be the CPU."""

    def __init__(self, call: _Call, gpu: Gpu, device: torch.device) -> None:
        self.call, self.gpu, self.device, self.name = call, gpu, device, next(gpu.pass_names)
        self.weights: torch.Tensor | None = None

    def run(self, function: str, found: Sequence[torch.Tensor | None], inputs: torch.Tensor | None, *more: int) -> None:
        _, passes, batch, seed = self.call
        stream = torch.cuda.current_stream(self.device).cuda_stream if self.device != CPU else None
        given = GpuPass(
            self.gpu.handle, address_of(inputs), address_of(self.weights), math.prod(batch), seed, self.name, stream
        )
        arguments = *map(address_of, found), passes.handle, given, *more
        with passes.instance.turn():
            try:
                passes.instance.call_briefly(function, *arguments)
            except MemoryError:  # PyTorch may be holding memory that it does not use
                torch.cuda.empty_cache()
                passes.instance.call_briefly(function, *arguments)

    def split(self, tensors: Sequence[torch.Tensor]) -> tuple[torch.Tensor | None, Sequence[torch.Tensor]]:
        return (tensors[0], tensors[1:]) if self.call.passes.inputs else (None, tensors)

    def values(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        (layer, passes, batch, _), (inputs, parameters) = self.call, self.split(tensors)
        if self.device != CPU and torch.cuda.is_current_stream_capturing():
            raise InputError("an lrnn Layer cannot be captured in a CUDA graph")
        if parameters:
            self.weights = torch.cat([parameter.reshape(-1) for parameter in parameters]).to(self.device, layer.dtype)
        values = torch.empty(batch + passes.shape, dtype=layer.dtype, device=self.device)
        self.run("lrnn_layer_forward_on_gpu", [values], inputs)
        is_spoiled = self.device == CPU and not values.isfinite().all()
        return self.call.values(tensors) if is_spoiled else values  # the CPU raises an error that says why

    def gradients(self, adjoints: torch.Tensor, tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor | None]:
        (inputs, parameters), adjoints = self.split(tensors), adjoints.contiguous()
        of_inputs = torch.empty_like(inputs) if inputs is not None and inputs.requires_grad else None
        of_weights = None if self.weights is None else torch.empty_like(self.weights)
        self.run("lrnn_layer_backward_on_gpu", [of_inputs, of_weights], inputs, adjoints.data_ptr())
        found = [] if inputs is None else [of_inputs]
        if of_weights is not None:
            pieces = of_weights.to(parameters[0].device).split([parameter.numel() for parameter in parameters])
            found += [piece.view_as(like) for piece, like in zip(pieces, parameters, strict=True)]
        return found


class _Forward(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, call: _Call | _GpuCall, *tensors: torch.Tensor) -> Any:
        context.call = call
        context.save_for_backward(*tensors)
        return call.values(tensors)

    @staticmethod
    def backward(context: Any, adjoints: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            return None, *_Backward.apply(context.call, adjoints, *context.saved_tensors)
        return None, *context.call.gradients(adjoints, context.saved_tensors)


class _Backward(torch.autograd.Function):  # type: ignore[misc]
    """A function of its own, so that PyTorch knows what the gradients depend on, and does not take them as constant."""

    @staticmethod
    def forward(context: Any, call: _Call | _GpuCall, adjoints: torch.Tensor, *tensors: torch.Tensor) -> Any:
        return tuple(call.gradients(adjoints, tensors))

    @staticmethod
    def backward(context: Any, *adjoints: torch.Tensor) -> Any:
        raise DerivativeError("an lrnn Layer has first derivatives only; take differences of its gradients instead")


class DerivativeError(Error, NotImplementedError):
    """A gradient of the layer was differentiated. Like PyTorch's own such errors, it is a RuntimeError."""


class Layer(torch.nn.Module):  # type: ignore[misc]
    """Its parameters are the model's learnable weights. With `@embed` rules, `data` says which atoms get one.

    A parameter is named after its weight's rule and atom, so a state dictionary fits in any order of rules and data.
    Where the parameters or the new values are CUDA tensors, it runs on their card and gives a tensor there.
    """

    def __init__(self, model: Model, data: Any = None) -> None:
        super().__init__()
        self._attach(model)
        if model._instance.member_count() > 1:
            raise InputError("a layer takes one set of weights, but the model is an ensemble: give `model.member(1)`")
        if data is not None:
            model._ground(data, None, for_training=True)
        self.model, self.dtype = model, torch.float64 if model.double else torch.float32
        weights = model.weights
        learnable = [name for name in weights if weights.is_learnable(name)]
        self._register({name: torch.nn.Parameter(torch.tensor(weights[name], dtype=self.dtype)) for name in learnable})
        self._order_embedded(sorted(self._keys.values()))  # since data meets them in any order
        for name in self._fixed:  # writing keeps its fixed embedded atoms from counting as zero
            weights[name] = weights[name]

    def _attach(self, model: Model) -> None:
        self._built = model._compiled()
        self._kept: weakref.WeakKeyDictionary[Data, dict[Any, Any]] = weakref.WeakKeyDictionary()
        self._recent: dict[Any, Passes] = {}
        self._gpus: dict[tuple[int, str | None], Gpu | None] = {}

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
        self._gpus = {}  # they have the old order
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

    def _check_model(self) -> None:
        if self.model._compiled() is not self._built:
            raise InputError("the layer's model has another template since the layer was made: make a new layer")

    def _write(self, tensors: Sequence[torch.Tensor]) -> None:
        """An embedded atom without a parameter counts as zero, as it does in a saved model."""
        instance, weights = self._built.instance, self._built.weights
        for name, tensor in zip(self.names, tensors, strict=True):
            weights[name] = to_numpy(tensor)
        instance.library.lrnn_weights_settle_embeddings(instance.handle)

    def to_model(self) -> Model:
        """The model, with the present parameters as its weights."""
        self._check_model()
        with self._built.instance.turn():
            self._write(list(self.weights.values()))
        return self.model

    def _open_gpu(self, card: int, parameters: Sequence[torch.Tensor]) -> Gpu | None:
        self._check_model()
        with self._built.instance.turn():
            self._write(parameters)  # so that the model has their atoms, and takes none of them for untrained
            numbers = {name: number for number, name in enumerate(self._built.weights)}
            try:
                return Gpu(self._built.instance, card, [numbers[name] for name in self.names])
            except (InputError, OSError) as error:
                if self.model.options.get("device") in ("cuda", "opencl"):
                    raise
                warn(f"the layer runs on the CPU: {error}")
                return None

    def _gpu_for(self, home: torch.device, parameters: Sequence[torch.Tensor]) -> tuple[Gpu | None, torch.device]:
        """What runs a call whose result goes to `home`, and where its tensors must lie."""
        option = self.model.options.get("device")
        is_on_card = home.type == "cuda" and option not in ("cpu", "opencl")
        if not is_on_card and option not in ("cuda", "opencl"):
            return None, CPU
        if (key := (home.index if is_on_card else HOST_ARRAYS, option)) not in self._gpus:
            self._gpus[key] = self._open_gpu(key[0], parameters)
        gpu = self._gpus[key]
        return gpu, home if gpu and is_on_card else CPU

    def _prepare(self, X: Any, values: Mapping[str, torch.Tensor]) -> Passes:
        """Data that differs from some recent data only in those values is not ground again."""
        self._check_model()
        if isinstance(X, Grounded) or not values:
            return Passes(self.model._ground(X, None), list(values))
        instance, examples = self.model._instance, self.model._examples(X, None, labelled=False)
        if not isinstance(examples.source, Data):
            raise InputError("only facts in an lrnn.Data can be given new values")
        key = tuple(values), examples.has_columns, structure_digest(examples.source, list(values))
        if (passes := self._recent.pop(key, None)) is None:
            data = with_blanks(examples.source, list(values), instance)
            passes = Passes(Grounded(instance, replace(examples, source=data), IDLE_PARTS), list(values))
        self._recent = dict([*self._recent.items(), (key, passes)][-RECENT_STRUCTURES:])
        return passes

    def _passes_for(self, X: Any, values: Mapping[str, torch.Tensor], keeps: bool) -> Passes:
        """What is kept for an object lasts as long as that object does, or until something is added to it."""
        if keeps and isinstance(X, Data):
            kept, tables = self._kept.get(X) or self._kept.setdefault(X, {}), X.facts + X.queries
        elif keeps and isinstance(X, Grounded):
            kept, tables = X.prepared, []
        else:
            return self._prepare(X, values)
        settings = self._built.instance, repr(self.model.query), self.model.options.get("device")
        key = *settings, tuple(values), len(X), *map(id, tables)
        if (found := kept.get(key)) is None:
            kept.clear()
            found = kept[key] = self._prepare(X, values), tables  # which must live, for their ids to stay theirs
        passes: Passes = found[0]
        return passes

    def _inputs(
        self, passes: Passes, values: Mapping[str, torch.Tensor], device: torch.device
    ) -> tuple[torch.Tensor, Reading]:
        """A row for each item of the batch, with the values of one predicate after another."""
        readings, rows = passes.readings(tuple([tensor.shape for tensor in values.values()])), []
        for facts, reading, given in zip(passes.inputs, readings, values.values(), strict=True):
            tensor = given if given.dtype == self.dtype and given.device == device else given.to(device, self.dtype)
            if reading.is_by_example and facts.places is not None:
                tensor = tensor.reshape(*reading.batch, facts.fact_count, math.prod(facts.shape))
                tensor = select(tensor, -2, facts.places, passes)
            rows.append(tensor)
        if len(rows) == 1:
            return rows[0].contiguous(), readings[0]
        try:
            batch = np.broadcast_shapes(*(reading.batch for reading in readings))
        except ValueError:
            raise InputError(f"the batches of the values differ: {[reading.batch for reading in readings]}") from None
        flat = (row.flatten(len(reading.batch)).expand(*batch, -1) for row, reading in zip(rows, readings, strict=True))
        return torch.cat(list(flat), -1).contiguous(), Reading(batch, any(each.is_by_example for each in readings))

    def forward(self, X: Any, values: Mapping[str, torch.Tensor] | None = None) -> torch.Tensor:
        """The value of each query. `values` gives the facts of some predicates new values, which get gradients.

        The last axes of such a tensor count the facts, and then the elements of a value. Any axes before those are a
        batch, which the result has too.
        """
        values = values or {}
        parameters = [getattr(self, self._keys[name]) for name in self.names]
        given = [*parameters[:1], *values.values()]
        home = next((tensor.device for tensor in given if tensor.is_cuda), given[0].device if given else CPU)
        gpu, device = self._gpu_for(home, parameters)
        passes = self._passes_for(X, values, bool(values or gpu))
        *inputs, reading = self._inputs(passes, values, device) if values else (Reading((), False),)
        seed = int(torch.randint(1, 2**62, (), device=CPU)) if self.training and passes.has_dropout else 0
        call = _Call(self, passes, reading.batch, seed)
        result = _Forward.apply(_GpuCall(call, gpu, device) if gpu else call, *inputs, *parameters)
        if reading.is_by_example and passes.shape_by_example:
            if passes.order is not None:
                result = select(result, len(reading.batch), passes.order, passes)
            result = result.view(reading.batch + passes.shape_by_example)
        dtype = given[0].dtype if given and given[0].is_floating_point() else self.dtype
        return result if dtype == self.dtype and home == device else result.to(home, dtype)

    def __getstate__(self) -> dict[str, Any]:
        """Networks belong to one model in one process."""
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_built", "_kept", "_recent", "_gpus")}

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
        self._attach(self.model)
        if "values" in self._modules:  # a pickle of version 0.1
            parameters = list(self._modules.pop("values"))
            self._write(parameters)  # its model may lack the embedded atoms
            self._register(dict(zip(self.names, parameters, strict=True)))
