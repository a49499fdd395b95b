"""Data that a model has unfolded into networks, ready to be used many times."""

import ctypes
import os
import weakref
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn import capi
from lrnn.columns import Atoms, Reals, reals_of
from lrnn.data import Data, Files, Text
from lrnn.errors import InputError
from lrnn.inputs import Source
from lrnn.instance import Instance

# A few new examples seldom use every rule, so these warnings are only for training data.
IDLE_PARTS = ("unfired-rule", "unreached-weight")


class QueryInfo(NamedTuple):
    example: int  # from 0
    text: str
    target: list[float] | None
    is_derivable: bool


def address(array: NDArray[Any] | None) -> int | None:
    return None if array is None else int(array.ctypes.data)


def table_of(atoms: Atoms) -> capi.Table:
    """It keeps the names alive, and `atoms` the arrays."""
    columns = (capi.Column * len(atoms.arguments))()
    for column, argument in zip(columns, atoms.arguments, strict=True):
        column.numbers = address(argument.numbers)
        if argument.names is not None:
            column.names = (ctypes.c_char_p * len(argument.names))(*map(capi.encode, argument.names))
            column.name_count = len(argument.names)
    size = 0 if atoms.values is None else atoms.values.size // atoms.count
    predicate, examples = capi.encode(atoms.predicate), address(atoms.examples)
    return capi.Table(predicate, atoms.count, examples, columns, len(columns), address(atoms.values), size)


class Grounded:
    """What `Model.ground` returns. That model's methods take it in place of X and y."""

    def __init__(self, instance: Instance, source: Source, for_training: bool) -> None:
        self.instance, self.source = instance, source.copy() if isinstance(source, Data) else source
        self.handle = instance.library.lrnn_data_new(instance.handle)
        if not self.handle:
            raise MemoryError
        self._borrowed: list[object] = [self.source]
        weakref.finalize(self, instance.free_data, self.handle, self._borrowed).atexit = False
        self.subset = capi.Subset(self.handle, None, 0)
        self._add(self.source)
        instance.call_long("data_ground", self.handle, unwanted=() if for_training else IDLE_PARTS)
        self.subset.count = len(self)

    def _add(self, source: Source) -> None:
        if isinstance(source, Files):
            paths = (path and capi.encode(os.fspath(path)) for path in (source.examples, source.queries))
            self.instance.call("data_add_files", self.handle, *paths)
        elif isinstance(source, Text):
            queries = None if source.queries is None else capi.encode(source.queries)
            self.instance.call("data_add_text", self.handle, capi.encode(source.examples), queries)
        else:
            for function, tables in (("data_add_facts", source.facts), ("data_add_queries", source.queries)):
                for table in map(table_of, tables):
                    self._borrowed.append(table)
                    self.instance.call(function, self.handle, table)

    def __len__(self) -> int:
        """The number of queries."""
        return int(self.instance.library.lrnn_data_query_count(self.handle))

    @cached_property
    def _infos(self) -> Any:
        infos = (capi.QueryInfo * len(self))()
        self.instance.call("data_queries", infos, self.handle, 0, len(self))
        return infos

    @property
    def queries(self) -> list[QueryInfo]:
        """In the order of the predictions."""
        return [
            QueryInfo(q.example, capi.decode(q.text), q.target[: q.size] if q.target else None, bool(q.is_derivable))
            for q in self._infos
        ]

    def weigh(self, weights: ArrayLike | None) -> None:
        """Set a factor for each query's loss in training; 1 if None."""
        factors = np.ones(len(self)) if weights is None else reals_of(weights, "the queries' weights")
        self.instance.call("data_weigh_queries", self.handle, address(factors), factors.size)

    def predict(self, dropout_seed: int = 0) -> NDArray[Any]:
        values = np.empty(self.instance.call("subset_size", self.subset))
        self.instance.call_long("subset_predict_with_dropout", address(values), values.size, self.subset, dropout_seed)
        if values.size == len(self):
            return values
        sizes = np.array([info.size for info in self._infos])
        if (sizes == sizes[0]).all():
            return values.reshape(len(self), -1)
        return np.array(np.split(values, np.cumsum(sizes)[:-1]), dtype=object)

    def backward(self, adjoints: ArrayLike, tables: tuple[int, ...] = (), dropout_seed: int = 0) -> list[Reals]:
        """Differentiate the sum of `adjoints` times the predictions.

        Returns the gradients of the values of the Data's `facts` at the positions `tables`, and leaves those of the
        weights for `Weights.gradient`.
        """
        seeds = np.ascontiguousarray(adjoints, np.float64)
        facts = self.source.facts if isinstance(self.source, Data) else []
        if not all(0 <= table < len(facts) and facts[table].values is not None for table in tables):
            raise InputError("only facts that were given values as columns have gradients")
        gradients = {table: np.zeros(np.shape(facts[table].values)) for table in tables}  # type: ignore[arg-type]
        rooms = (ctypes.c_void_p * len(facts))(*(address(gradients.get(table)) for table in range(len(facts))))
        arguments = rooms if tables else None, self.subset, address(seeds), seeds.size
        self.instance.call_long("subset_backward_with_dropout", *arguments, dropout_seed)
        return [gradients[table] for table in tables]
