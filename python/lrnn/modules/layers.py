"""Linear layers, pooling, and recurrent and recursive networks. None has a bias."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from lrnn.errors import InputError
from lrnn.objects.rules import Declaration, R, Relation
from lrnn.objects.settings import Aggregation, F, Function, Metadata, Transformation
from lrnn.objects.template import Module
from lrnn.objects.terms import V, Variable

T, BEFORE = V.T, V.S  # a step of time, and the one before it


def indices(count: int) -> list[Variable]:
    """The arguments that a layer only hands on."""
    return V.X[0:count]


def shape(name: str, arity: int, size: int) -> Declaration:
    return R.get(name) / arity | Metadata(shape=size)


@dataclass
class Linear(Module):
    """y = activation(W x), for each atom of the input, which has `arity` arguments."""

    in_channels: int
    out_channels: int
    output_name: str
    input_name: str
    activation: Function = Transformation.IDENTITY
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(self.input_name, self.arity, self.in_channels)]

    def __call__(self) -> list[Any]:
        y, x, at = R.get(self.output_name), R.get(self.input_name), indices(self.arity)
        return [y(at)[self.out_channels, self.in_channels] <= x(at), y / self.arity | [self.activation]]


@dataclass
class MLP(Module):
    """Linear layers, where `units` has the size of the input and of each layer's output.

    `activation` is one function, or a list with one for each layer. One rule holds two layers. If the number of layers
    is odd, the last rule has no second matrix, but it still has a second activation, and the list needs that too.
    """

    units: Sequence[int]
    output_name: str
    input_name: str
    activation: Function | Sequence[Function] = Transformation.RELU
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(self.input_name, self.arity, self.units[0])]

    def __call__(self) -> list[Any]:
        matrices = [(rows, columns) for columns, rows in pairwise(self.units)]
        count = len(matrices) + len(matrices) % 2
        functions = self.activation if isinstance(self.activation, Sequence) else [self.activation] * count
        if not matrices:
            raise InputError("an MLP needs at least two sizes in `units`")
        if len(functions) < count:
            raise InputError(f"an MLP of {len(matrices)} layers needs {count} activations, not {len(functions)}")
        x, at, rules = R.get(self.input_name), indices(self.arity), []
        for layer in range(0, count, 2):
            y = R.get(self.output_name if layer + 2 == count else f"{self.output_name}__mlp{layer // 2}")
            head = y(at)[matrices[layer + 1]] if layer + 1 < len(matrices) else y(at)
            rules += [(head <= x(at)[matrices[layer]]) | [functions[layer]], y / self.arity | [functions[layer + 1]]]
            x = y
        return rules


@dataclass
class Pooling(Module):
    """One value, the aggregation of all atoms of the input."""

    output_name: str
    input_name: str
    aggregation: Function
    input_arity: int = 1

    def __call__(self) -> list[Any]:
        return [(R.get(self.output_name) <= R.get(self.input_name)(indices(self.input_arity))) | [self.aggregation]]


class SumPooling(Pooling):
    """The sum of all atoms of the input."""

    def __init__(self, output_name: str, input_name: str, input_arity: int = 1) -> None:
        super().__init__(output_name, input_name, Aggregation.SUM, input_arity)


class AvgPooling(Pooling):
    """The mean of all atoms of the input."""

    def __init__(self, output_name: str, input_name: str, input_arity: int = 1) -> None:
        super().__init__(output_name, input_name, Aggregation.AVG, input_arity)


class MaxPooling(Pooling):
    """The one atom of the input whose elements have the largest sum.

    For the largest of each element, use `Pooling` with `Aggregation.ELMAX`.
    """

    def __init__(self, output_name: str, input_name: str, input_arity: int = 1) -> None:
        super().__init__(output_name, input_name, Aggregation.MAX, input_arity)


@dataclass
class Recurrent(Module):
    """The input and the output have `arity` arguments and then the step, from 1. The first state has no step."""

    input_size: int
    hidden_size: int
    output_name: str
    input_name: str
    hidden_0_name: str

    def shapes(self) -> list[Declaration]:
        arity = vars(self)["arity"]
        return [shape(self.input_name, arity + 1, self.input_size), shape(self.hidden_0_name, arity, self.hidden_size)]

    def _at(self, name: str, *step: Any) -> Relation:
        return R.get(name)(indices(vars(self)["arity"]), *step)

    def _part(self, name: str, step: Any = T) -> Relation:
        return self._at(f"{self.output_name}__{name}", step)

    def _input(self) -> Relation:
        """W x(t), with a new matrix at each call."""
        return self._at(self.input_name, T)[self.hidden_size, self.input_size]

    def _state(self) -> Relation:
        """U h(t - 1), likewise."""
        return self._at(self.output_name, BEFORE)[self.hidden_size, self.hidden_size]

    def _gate(self, head: Relation, function: Function) -> Any:
        return (head <= (self._input(), self._state(), R.special.next(BEFORE, T))) | [function]

    def _start(self) -> Any:
        return self._at(self.output_name, 0) <= self._at(self.hidden_0_name)


@dataclass
class RNN(Recurrent):
    """Elman's network: h(t) = activation(W x(t) + U h(t - 1)).

    The input and the output have `arity` arguments and then the step, from 1. The first state has no step.
    """

    activation: Function = Transformation.TANH
    arity: int = 1

    def __call__(self) -> list[Any]:
        return [self._start(), self._gate(self._at(self.output_name, T), self.activation)]


@dataclass
class GRU(Recurrent):
    """The gated recurrent unit (Cho et al., 2014): h(t) = (1 - z) * tanh(r * U h(t - 1) + W x(t)) + z * h(t - 1).

    The gates r and z are sigmoids of the input and the state. Arguments are as in `RNN`. `next_name` has no effect.
    """

    arity: int = 1
    next_name: str = "_next__positive"

    def __call__(self) -> list[Any]:
        reset, update, new = map(self._part, "rzn")
        follows = R.special.next(BEFORE, T)
        return [
            self._start(),
            self._gate(reset, F.sigmoid),
            self._gate(update, F.sigmoid),
            new <= (F.tanh(reset * self._state() + self._input()), follows),
            self._at(self.output_name, T) <= (-update * new + update * self._at(self.output_name, BEFORE), follows),
        ]


@dataclass
class LSTM(Recurrent):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997): c(t) = f * c(t - 1) + i * n, h(t) = o * tanh(c(t)).

    The gates i, f and o are sigmoids of the input and the state, and n is their tanh. Arguments are as in `RNN`.
    """

    cell_state_0_name: str
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [*super().shapes(), shape(self.cell_state_0_name, self.arity, self.hidden_size)]

    def __call__(self) -> list[Any]:
        admit, forget, emit, new, cell = map(self._part, "ifonc")
        return [
            self._start(),
            self._part("c", 0) <= self._at(self.cell_state_0_name),
            *(self._gate(gate, F.sigmoid) for gate in (admit, forget, emit)),
            self._gate(new, F.tanh),
            cell <= (forget * self._part("c", BEFORE) + admit * new, R.special.next(BEFORE, T)),
            self._at(self.output_name, T) <= emit * F.tanh(cell),
        ]


@dataclass
class RvNN(Module):
    """A recursive network over a tree (Goller and Küchler, 1996): h(p) = activation(W1 h(c1) + ... + Wk h(ck)).

    `parent_map(P, C1, ..., Ck)` gives a node's children, and `parent_map(P)` marks a leaf, whose h is the activation
    of its input. The value of that atom is a term of the sum too, unless its name starts with `_`.
    The input and the output have `arity` arguments and then the node.
    """

    input_size: int
    output_name: str
    input_name: str
    parent_map_name: str
    max_children: int = 2
    activation: Function = Transformation.TANH
    aggregation: Function = Aggregation.SUM
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(self.input_name, self.arity + 1, self.input_size)]

    def __call__(self) -> list[Any]:
        h, parent, at, size = R.get(self.output_name), R.get(self.parent_map_name), indices(self.arity), self.input_size
        children = V.C[1 : self.max_children + 1]
        terms = [h(at, child)[f"{self.output_name}__rvnn_{i}" : size, size] for i, child in enumerate(children, 1)]
        bodies = [[R.get(self.input_name)(at, V.P), parent(V.P)]]
        bodies += ([*terms[:count], parent(V.P, children[:count])] for count in range(1, len(children) + 1))
        return [(h(at, V.P) <= body) | [self.activation, self.aggregation] for body in bodies]
