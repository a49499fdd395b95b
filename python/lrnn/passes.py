"""Ground data that is ready for many passes with new values of its facts: a layer of the C API, with its shapes."""

import hashlib
import itertools
import math
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lrnn import capi
from lrnn.columns import Integers
from lrnn.data import Data
from lrnn.errors import InputError
from lrnn.grounded import Grounded, address
from lrnn.instance import Instance

Shape = tuple[int, ...]


class Input(NamedTuple):
    """The facts of one predicate."""

    predicate: str
    fact_count: int
    shape: tuple[int, int]  # of one value
    is_even: bool  # there are several examples, and each has as many
    places: Integers | None  # of each fact among all, example by example; None if they were added in that order


class Reading(NamedTuple):
    """What the axes of an input's tensor stand for."""

    batch: Shape
    is_by_example: bool  # the first axis after those counts the examples


def is_even(examples: Integers, count: int) -> bool:
    return count > 1 and not np.ptp(np.bincount(examples, minlength=count))


def order_by_example(examples: Integers) -> Integers | None:
    return np.argsort(examples, kind="stable") if (np.diff(examples) < 0).any() else None


def leading_axes(shape: Shape, size: int) -> Shape | None:
    """Those before the fewest last axes, at least one, that have `size` elements."""
    return next((shape[:at] for at in reversed(range(len(shape))) if math.prod(shape[at:]) == size), None)


def read_axes(shape: Shape, facts: Input, example_count: int) -> Reading:
    """The last axes are those of a value, those before them count the facts, and any others are a batch."""
    (rows, columns), count = facts.shape, facts.fact_count
    is_matrix = min(facts.shape) > 1
    is_transposed = is_matrix and shape[-2:] == (columns, rows) != facts.shape
    if shape[:1] == (count,) and math.prod(shape) == count * rows * columns and len(shape) <= 2 + is_matrix:
        before_value, batch = shape[:1], ()
    else:
        before_value = (shape if rows * columns == 1 else leading_axes(shape, rows * columns)) or ()
        batch = leading_axes(before_value, count)  # type: ignore[assignment]
    if batch is None or is_transposed:
        value = "" if rows * columns == 1 else f" of the shape {facts.shape if is_matrix else (rows * columns,)}"
        raise InputError(f"{facts.predicate!r} has {count} facts{value}, but its values are {shape}")
    axes = before_value[len(batch) :]
    return Reading(batch, len(axes) > 1 and axes[0] == example_count and facts.is_even)


def structure_digest(data: Data, varied: Sequence[str]) -> bytes:
    """The same for data that differs only in the values of those predicates, and in its targets."""
    digest = hashlib.blake2b(repr((len(data), len(data.facts))).encode())
    for number, atoms in enumerate((*data.facts, *data.queries)):
        values = atoms.values if number < len(data.facts) and atoms.predicate not in varied else None
        arrays = [atoms.examples, values, *(column.numbers for column in atoms.arguments)]
        shapes = [None if array is None else array.shape for array in arrays]
        digest.update(repr((atoms.predicate, shapes, [column.names for column in atoms.arguments])).encode())
        for array in arrays:
            digest.update(b"" if array is None else array.tobytes())
    return digest.digest()


def with_blanks(data: Data, varied: Sequence[str], instance: Instance) -> Data:
    """The facts of those predicates need no values of their own, whatever their shape."""
    data = data.copy()
    for at, atoms in enumerate(data.facts):
        if atoms.predicate in varied and (shape := instance.shapes.get((atoms.predicate, len(atoms.arguments)))):
            data.facts[at] = replace(atoms, values=np.ones((atoms.count, math.prod(shape))))
    return data


class Gpu:
    """A card's number or capi.HOST_ARRAYS, with the weights that each pass there is given: an lrnn_gpu of the C API."""

    def __init__(self, instance: Instance, card: int, weights: Sequence[int]) -> None:
        numbers = np.array(weights, np.uintp)
        self.handle = instance.call("gpu_new", instance.handle, card, address(numbers), len(numbers))
        self.pass_names = itertools.count(1)
        weakref.finalize(self, instance.free_gpu, self.handle).atexit = False


class Passes:
    """The values of `predicates` are its inputs, one predicate after another. Its values are in the order of rows."""

    def __init__(self, data: Grounded, predicates: Sequence[str] = ()) -> None:
        self.instance = data.instance
        self.has_dropout = bool(data.instance.library.lrnn_has_dropout(data.instance.handle))
        self.has_weights = bool(data.instance.library.lrnn_weight_count(data.instance.handle))
        self.inputs: list[Input] = []
        self._last_read: tuple[tuple[Shape, ...], list[Reading]] = (), []
        self.indices: dict[Any, Any] = {}  # what a Layer keeps: `order` and the inputs' `places`, on its devices
        self.example_count = data.examples.count or 0
        tables = np.array([table for predicate in predicates for table in self._add_input(data, predicate)], np.uintp)
        self.shape = data.prediction_shape()
        self.order: Integers | None = None
        self.shape_by_example: Shape = ()
        if predicates and data.columns is None and is_even(examples := data.row_examples(), self.example_count):
            each = (len(examples) // self.example_count,) * (len(examples) > self.example_count)
            self.order, self.shape_by_example = order_by_example(examples), (self.example_count, *each, *self.shape[1:])
        order = None if data.columns is None else np.ascontiguousarray(data.columns, np.uint32)
        subset = capi.Subset(data.handle, address(order), len(data))
        self.handle = self.instance.call("layer_new", subset, address(tables), len(tables))
        weakref.finalize(self, self.instance.free_layer, self.handle, data.keeper).atexit = False

    def readings(self, shapes: tuple[Shape, ...]) -> list[Reading]:
        """Of a tensor for each input. Most calls have the shapes of the call before."""
        known, readings = self._last_read
        if shapes != known:
            pairs = zip(shapes, self.inputs, strict=True)
            readings = [read_axes(tuple(shape), facts, self.example_count) for shape, facts in pairs]
            self._last_read = shapes, readings
        return readings

    def _add_input(self, data: Grounded, predicate: str) -> list[int]:
        """Returns the positions of its tables."""
        if not isinstance(source := data.source, Data):
            raise InputError("only facts in an lrnn.Data can be given new values")
        tables = {at: atoms for at, atoms in enumerate(source.facts) if atoms.predicate == predicate}
        shapes = {self.instance.shapes.get((predicate, len(atoms.arguments))) for atoms in tables.values()}
        if len(shapes) != 1 or (shape := shapes.pop()) is None:
            raise InputError(f"new values need facts of {predicate!r} in the data, all of one shape in the template")
        examples = [atoms.examples for atoms in tables.values() if atoms.examples is not None]
        even = len(examples) == len(tables) and is_even(np.concatenate(examples), len(source))
        order = order_by_example(np.concatenate(examples)) if even else None
        count = sum(atoms.count for atoms in tables.values())
        self.inputs.append(Input(predicate, count, shape, even, None if order is None else np.argsort(order)))
        return list(tables)
