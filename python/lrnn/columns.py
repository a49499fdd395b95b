"""Ground atoms of one predicate as whole columns, in the form that the C API borrows."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn.errors import InputError

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]
MISSING = ("None", "nan", "NaT", "<NA>")  # as Python, NumPy and pandas print it


@dataclass(frozen=True)
class Column:
    """Constants: the numbers themselves, or indexes into `names`."""

    numbers: Integers
    names: tuple[str, ...] | None = None

    def texts(self) -> list[str]:
        numbers = self.numbers.tolist()
        return list(map(str, numbers)) if self.names is None else [self.names[number] for number in numbers]


@dataclass(frozen=True)
class Atoms:
    predicate: str
    count: int
    arguments: tuple[Column, ...]
    examples: Integers | None  # None puts facts in every example
    values: Reals | None  # a row, or a matrix, for each atom
    is_optional: bool = False  # a template that does not mention them is not given them, nor warned of them

    def take(self, rows: Integers, examples: Integers) -> "Atoms":
        arguments = tuple(replace(column, numbers=column.numbers[rows]) for column in self.arguments)
        values = None if self.values is None else self.values[rows]
        return replace(self, count=len(rows), arguments=arguments, examples=examples, values=values)


def array_of(values: Any) -> Any:
    """A PyTorch tensor as a NumPy array, wherever it lives and whatever its layout; anything else as it is."""
    if not hasattr(values, "detach"):
        return values
    try:
        return values.numpy()  # which serves most, and is much faster
    except (TypeError, RuntimeError):
        dense = values.detach().cpu().to_dense()
    return (dense.double() if dense.is_floating_point() and dense.element_size() < 4 else dense).numpy()


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in MISSING


def check_ordered(values: Any, what: str) -> None:
    """Rows are paired by position, so they cannot come from a set, nor from a dictionary, which would give its keys."""
    if isinstance(values, set | frozenset | Mapping):
        raise InputError(f"{what} cannot be a {type(values).__name__}, since rows are paired by position: give a list")


def index_of(values: Any) -> Any:
    """The labels of the rows of a pandas series or frame; else None."""
    return values.index if hasattr(values, "iloc") else None


def check_aligned(indexes: Iterable[Any], what: str) -> None:
    """pandas would pair rows by label. Where that differs from pairing them by position, either may be meant."""
    labelled = [index for index in indexes if index is not None]
    for first, other in pairwise(labelled):
        if len(first) == len(other) and not np.array_equal(first, other) and set(first) == set(other):
            raise InputError(
                f"{what} have the same labels in different orders: "
                "pair them by label with `.loc[...]`, or by position with `.to_numpy()`"
            )


def float_name(value: float | np.floating[Any], what: str) -> str:
    """7.0 is `7`, since pandas turns whole numbers into floats so readily."""
    if not float(value).is_integer():
        return str(value)
    if abs(float(value)) >= 2 ** (53 if isinstance(value, float) else np.finfo(value.dtype).nmant + 1):
        raise InputError(f"{what} has the float {value}, which may have lost digits: give integers or strings")
    return str(int(value))


def constant_name(value: Any, what: str) -> str:
    if isinstance(value, str):
        return str.__str__(value)  # the text itself, also of an enumeration's member
    if isinstance(value, int) and not isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float | np.floating) and not math.isnan(value):
        return float_name(value, what)
    value = array_of(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return constant_name(value[()], what)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if is_missing(value):
        raise InputError(f"{what} has a missing value; drop or fill those rows")
    if isinstance(value, np.datetime64):  # as `datetime` and pandas print it
        return str(value.astype("datetime64[us]").item() if isinstance(value.item(), int) else value.item())
    if isinstance(value, Iterable):
        raise InputError(f"{what} holds a {type(value).__name__}, which is no constant; values are given apart")
    if str(value) == object.__repr__(value):
        raise InputError(f"{what} holds a {type(value).__name__}, which has no name: give strings or numbers")
    return str(value)


def coded(values: list[Any], what: str) -> Column:
    if not set(map(type, values)) <= {str}:
        values = [constant_name(value, what) for value in values]
    codes = {name: code for code, name in enumerate(dict.fromkeys(values))}
    return Column(np.fromiter(map(codes.__getitem__, values), np.int64, len(values)), tuple(codes))


def cells_of(array: NDArray[Any]) -> list[Any]:
    """`tolist` is faster, but would give a float32 more digits, and turn some times into integers."""
    keeps_type = array.dtype.kind in "Mm" or array.dtype in (np.float16, np.float32)
    return list(array.ravel()) if keeps_type else array.ravel().tolist()


def column_of(values: Any, what: str) -> Column:
    """One constant gives a column of no dimensions, to be repeated."""
    check_ordered(values, what)
    values = array_of(values)
    if isinstance(values, Iterable) and not isinstance(values, str | bytes) and not hasattr(values, "__array__"):
        cells = list(values)
        if set(map(type, cells)) <= {int}:
            with suppress(OverflowError):
                return Column(np.array(cells, np.int64))
        return coded(cells, what)
    if hasattr(values, "factorize") and values.dtype.kind not in "iu":  # pandas
        codes, distinct = values.factorize()
        cells = [None] if (codes < 0).any() else cells_of(np.asarray(distinct))
        if values.dtype != object or set(map(type, cells)) <= {str}:  # else it may have taken 1 and True for one
            names = coded(cells, what)
            return Column(names.numbers[codes], names.names)
    array = np.asarray([None] if np.ma.is_masked(values) else values, object if isinstance(values, str) else None)
    if array.ndim > 1:
        raise InputError(f"{what} has the shape {array.shape}; give each column apart, as in `*array.T`")
    if array.dtype.kind in "iu" and np.can_cast(array.dtype, np.int64):
        return Column(np.array(array, np.int64))
    column = coded(cells_of(array), what)
    return Column(column.numbers.reshape(array.shape), column.names)


def cell_array(values: Any, what: str) -> NDArray[Any]:
    """Any table as an array, in which a masked cell is None."""
    check_ordered(values, what)
    if np.ma.is_masked(values):
        return np.array(values.tolist(), object)
    try:
        return np.asarray(list(values) if isinstance(values, Iterator) else array_of(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be of one shape: {error}") from None


def gaps_in(cells: NDArray[Any]) -> NDArray[np.bool_]:
    """Where there is NaN, None or pandas' NA."""
    if cells.dtype != object:
        return np.asarray(cells != cells)
    return np.fromiter(map(is_missing, cells.flat), bool, cells.size).reshape(cells.shape)


def reals_of(values: ArrayLike, what: str, *, allows_gaps: bool = False) -> Reals:
    """A copy, with NaN for a gap."""
    cells = cell_array(values, what)
    if cells.dtype.kind in "cMm":
        raise InputError(f"{what} must be real numbers, not {cells.dtype}")
    try:
        array = np.array(np.where(gaps_in(cells), np.nan, cells) if cells.dtype == object else cells, float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        hint = "; lrnn.Classifier takes classes of any type" if allows_gaps else ""
        raise InputError(f"{what} must be numbers, of one shape: {error}{hint}") from None
    if (is_wrong := np.isinf(array) if allows_gaps else ~np.isfinite(array)).any():
        row = np.argwhere(np.atleast_1d(is_wrong))[0][0]
        raise InputError(f"{what} must be finite, but row {row} is {'' if allows_gaps else 'missing or '}infinite")
    if array.ndim > 3:
        raise InputError(f"{what} have the shape {array.shape}, but each must be a number, a vector or a matrix")
    return array


def atoms_of(predicate: str, columns: tuple[Any, ...], examples: Integers | None, reals: Reals | None) -> Atoms:
    if not isinstance(predicate, str) or not predicate:
        raise InputError(f"a predicate must be a name, not {predicate!r}")
    arguments = [column_of(column, f"argument {i} of {predicate!r}") for i, column in enumerate(columns, 1)]
    lengths = [len(keys) for keys in (*(c.numbers for c in arguments), examples) if keys is not None and keys.ndim]
    if reals is not None and reals.ndim and not lengths:
        reals = reals[np.newaxis]  # the vector or matrix of one atom
    lengths += [len(reals)] if reals is not None and reals.ndim else []
    if len(set(lengths)) > 1:
        raise InputError(f"the columns of {predicate!r} differ in length: {', '.join(map(str, lengths))}")
    count = lengths[0] if lengths else 1

    def full(array: NDArray[Any]) -> NDArray[Any]:
        return array if array.ndim else np.full(count, array)

    return Atoms(
        predicate,
        count,
        tuple(replace(column, numbers=full(column.numbers)) for column in arguments),
        None if examples is None else full(examples),
        None if reals is None else full(reals),
    )
