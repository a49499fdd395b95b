"""Ground atoms of one predicate as whole columns, in the form that the C API borrows."""

from dataclasses import dataclass, replace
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

    def take(self, rows: Integers, examples: Integers) -> "Atoms":
        arguments = tuple(replace(column, numbers=column.numbers[rows]) for column in self.arguments)
        return Atoms(self.predicate, len(rows), arguments, examples, None if self.values is None else self.values[rows])


def constant_name(value: Any, what: str) -> str:
    """7.0 is `7`, since pandas turns whole numbers into floats so readily."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if str(value) in MISSING:
        raise InputError(f"{what} has a missing value; drop or fill those rows")
    if isinstance(value, list | tuple | set | dict | np.ndarray):
        raise InputError(f"{what} holds a {type(value).__name__}, which is no constant; values are given apart")
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def coded(values: list[Any], what: str) -> Column:
    if not set(map(type, values)) <= {str}:
        values = [constant_name(value, what) for value in values]
    codes = {name: code for code, name in enumerate(dict.fromkeys(values))}
    return Column(np.fromiter(map(codes.__getitem__, values), np.int64, len(values)), tuple(codes))


def column_of(values: Any, what: str) -> Column:
    """One constant gives a column of no dimensions, to be repeated."""
    if isinstance(values, list | tuple) and not set(map(type, values)) <= {int}:
        return coded(list(values), what)
    if hasattr(values, "factorize") and values.dtype.kind not in "iu":  # pandas
        codes, distinct = values.factorize()
        names = coded([*distinct, None] if (codes < 0).any() else list(distinct), what)
        return Column(names.numbers[codes], names.names)
    array = np.asarray(values)
    if array.ndim > 1:
        raise InputError(f"{what} has the shape {array.shape}; give each column apart, as in `*array.T`")
    if array.dtype.kind in "iu" and np.can_cast(array.dtype, np.int64):
        return Column(np.array(array, np.int64))
    column = coded(array.ravel().tolist(), what)
    return Column(column.numbers.reshape(array.shape), column.names)


def reals_of(values: ArrayLike, what: str) -> Reals:
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, of one shape: {error}") from None
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0][0]
        raise InputError(f"{what} must be finite, but row {row} is missing or infinite")
    if array.ndim > 3:
        raise InputError(f"{what} have the shape {array.shape}, but each must be a number, a vector or a matrix")
    return array


def atoms_of(predicate: str, columns: tuple[Any, ...], examples: Integers | None, values: ArrayLike | None) -> Atoms:
    if not isinstance(predicate, str) or not predicate:
        raise InputError(f"a predicate must be a name, not {predicate!r}")
    arguments = [column_of(column, f"argument {i} of {predicate!r}") for i, column in enumerate(columns, 1)]
    reals = None if values is None else reals_of(values, f"the values of {predicate!r}")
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
