"""Data that a model has unfolded into networks, ready to be used many times."""

import ctypes
import os
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn import capi
from lrnn.columns import Atoms, Integers, Reals, reals_of
from lrnn.data import Data, Files, Text
from lrnn.errors import InputError
from lrnn.inputs import Examples, Source
from lrnn.instance import Instance
from lrnn.spelling import by_target, words_of

# A few new examples seldom use every rule, so these warnings are only for training data.
IDLE_PARTS = ("unfired-rule", "unreached-weight")
Start = Callable[[Integers], dict[str, Reals]]  # from the numbers of the training queries to some weights, by name


class QueryInfo(NamedTuple):
    example: int  # from 0
    text: str
    target: list[float] | None  # with NaN for a gap
    is_derivable: bool


def finite_log(values: Reals) -> Reals:
    """scikit-learn's metrics would refuse an infinity."""
    return np.asarray(np.log(values.clip(np.finfo(float).tiny)))


def softmax_log_odds(logits: Reals) -> Reals:
    others = np.where(np.eye(len(logits), dtype=bool), -np.inf, logits)
    return np.asarray(logits - np.logaddexp.reduce(others, axis=1))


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


def check_matrices(atoms: Atoms, instance: Instance) -> None:
    """The C API sees only the number of elements, so it would misread a transposed matrix."""
    if atoms.values is not None and atoms.values.ndim == 3:
        given, wanted = atoms.values.shape[1:], instance.shapes.get((atoms.predicate, len(atoms.arguments)))
        if wanted and given != wanted and 1 not in given:
            raise InputError(f"a value of {atoms.predicate!r} has the shape {wanted} in the model, but {given} here")


def folder_part(instance: Instance, source: Source, part: str) -> Files | None:
    """A data folder's "validation" or "test" files, if it has them and no part was asked for."""
    if not isinstance(source, Files) or source.queries is not None or not os.path.isdir(source.examples):
        return None
    probe = instance.call("data_new", instance.handle)
    try:
        instance.call("data_add_files", probe, capi.encode(os.fspath(source.examples)), capi.encode(part))
    except InputError:  # any other fault shows again when its training files are read
        return None
    finally:
        instance.free_data(probe, None)
    return Files(source.examples, part)


def add_source(instance: Instance, handle: int, source: Source, borrowed: list[object]) -> None:
    """What the C API borrows goes into `borrowed`, which must last as long as the data."""
    if isinstance(source, Files):
        paths = (path and capi.encode(os.fspath(path)) for path in (source.examples, source.queries))
        instance.call("data_add_files", handle, *paths)
    elif isinstance(source, Text):
        queries = None if source.queries is None else capi.encode(source.queries)
        instance.call("data_add_text", handle, capi.encode(source.examples), queries)
    else:
        for atoms in (*source.facts, *source.queries):
            check_matrices(atoms, instance)
        for function, tables in (("data_add_facts", source.facts), ("data_add_queries", source.queries)):
            for atoms in tables:
                table = table_of(atoms)
                if atoms.is_optional and (atoms.predicate, len(atoms.arguments)) not in instance.shapes:
                    table.row_count = 0  # it keeps its place among the tables
                borrowed.append(table)
                instance.call(function, handle, table)


@contextmanager
def opened(instance: Instance, source: Source) -> Iterator[int]:
    """The handle of data that is not ground, for the calls that read it without keeping it."""
    borrowed: list[object] = [source]
    handle = instance.call("data_new", instance.handle)
    try:
        add_source(instance, handle, source, borrowed)
        yield handle
    finally:
        instance.free_data(handle, borrowed)


class Keeper:
    """The C API's data lives as long as this does. A layer holds this, since its `Grounded` may hold the layer."""


class Grounded:
    """What `Model.ground` returns. That model's methods take it in place of X and y.

    A *row* is an example if the model has a list of queries to ask of each, and otherwise a query.
    """

    def __init__(self, instance: Instance, examples: Examples, unwanted_warnings: tuple[str, ...] = ()) -> None:
        source = examples.source.copy() if isinstance(examples.source, Data) else examples.source
        self.instance, self.source, self.examples = instance, source, replace(examples, source=source)
        self.classes: Any = None  # what a Classifier's targets stand for
        self.prepared: dict[Any, Any] = {}  # what a Layer keeps for it
        self.factors: Reals | None = None  # of each row's loss, once `weigh` has set them
        self.columns = examples.query_numbers()
        self.handle = instance.library.lrnn_data_new(instance.handle)
        if not self.handle:
            raise MemoryError
        self._borrowed: list[object] = [self.source]
        self.keeper = Keeper()
        weakref.finalize(self.keeper, instance.free_data, self.handle, self._borrowed).atexit = False
        self.subset = capi.Subset(self.handle, None, 0)
        add_source(instance, self.handle, self.source, self._borrowed)
        instance.call_long("data_ground", self.handle, unwanted=unwanted_warnings)
        self.subset.count = len(self)
        self._size = instance.call("subset_size", self.subset)
        if examples.asked and len(self) != len(examples.asked) * (examples.count or 0):
            raise InputError("each string must hold the facts of one example, and no queries of its own")

    def __copy__(self) -> "Grounded":
        return self

    def __reduce__(self) -> str:
        raise TypeError("grounded data belongs to one model in one process, so it cannot be copied: use its `source`")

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
        """In the order of the predictions, row by row."""
        infos = self._infos if self.columns is None else (self._infos[number] for number in self.columns.flat)
        return [
            QueryInfo(q.example, capi.decode(q.text), q.target[: q.size] if q.target else None, bool(q.is_derivable))
            for q in infos
        ]

    # ---- By query, in the order of the C API ----

    def _field(self, name: str) -> Integers:
        words = np.frombuffer(self._infos, np.uint32).reshape(-1, ctypes.sizeof(capi.QueryInfo) // 4)
        return words[:, getattr(capi.QueryInfo, name).offset // 4].astype(np.int64)

    @cached_property
    def _sizes(self) -> Integers:
        return self._field("size")

    @property
    def derivable(self) -> NDArray[np.bool_]:
        return self._field("is_derivable").astype(bool)

    def predicates(self) -> set[tuple[str, int]]:
        """The names and arities of those that are asked."""
        if self.examples.predicates:
            return set(self.examples.predicates)
        atoms = (words_of(capi.decode(info.text)) for info in self._infos)
        return {(name[1:-1] if name[0] in "'\"" else name, len(arguments)) for name, *arguments in atoms}

    def by_target(self, names: Iterable[str]) -> dict[str, Integers]:
        """The numbers of each target's queries, given the targets' names in scores."""
        found = by_target((capi.decode(info.text) for info in self._infos), names)
        return {name: np.array(numbers) for name, numbers in found.items()}

    def values(self, dropout_seed: int = 0) -> Reals:
        """The elements of all values, end to end. Dropout is off unless it has a seed."""
        self.instance.check_fitted()
        values = np.empty(self._size)
        self.instance.call_long("subset_predict_with_dropout", address(values), values.size, self.subset, dropout_seed)
        return values

    def spreads(self) -> Reals:
        """Laid out like `values`: the standard deviation among the members of an ensemble."""
        spreads = np.empty(self._size)
        self.instance.call_long("subset_spread", address(spreads), spreads.size, self.subset)
        return spreads

    def _with_logits(self) -> tuple[Reals, Reals, NDArray[np.intc]]:
        """`values`, the arguments of their last functions, and which function each query ends in."""
        (values, logits), endings = np.empty((2, self._size)), np.empty(len(self), np.intc)
        self.instance.call_long("subset_predict_with_logits", address(values), address(logits), self._size, self.subset)
        self.instance.call("data_endings", address(endings), self.handle, 0, len(self))
        return values, logits, endings

    def margins(self) -> list[Reals]:
        """For each query, what orders its elements among values that a last function has rounded alike."""
        _, logits, endings = self._with_logits()
        rows = zip(np.split(logits, np.cumsum(self._sizes)[:-1]), endings, strict=True)
        return [softmax_log_odds(row) if ending == capi.ENDS_IN_SOFTMAX else row for row, ending in rows]

    def log_odds(self) -> Reals:
        """Of `values` that are probabilities. A sigmoid gives its argument, since its values tie where it saturates."""
        values, logits, endings = self._with_logits()
        is_sigmoid = np.repeat(endings == capi.ENDS_IN_SIGMOID, self._sizes)
        return np.where(is_sigmoid, logits, finite_log(values) - finite_log(1 - values))

    @property
    def has_targets(self) -> bool:
        return all(info.target for info in self._infos)

    def targets(self) -> Reals:
        """Laid out like `values`."""
        if not self.has_targets:
            raise InputError("the queries have no targets: give y")
        return np.array([element for info in self._infos for element in info.target[: info.size]])

    @property
    def known(self) -> NDArray[np.bool_]:
        """Whether each query's target is more than a gap."""
        return np.asarray(np.logical_or.reduceat(~np.isnan(self.targets()), np.cumsum(self._sizes) - self._sizes))

    def elements_of(self, queries: Integers) -> Integers:
        """Where queries of one size lie in `values`: a row for each."""
        starts = np.cumsum(self._sizes) - self._sizes
        return np.asarray(starts[queries, None] + np.arange(self._sizes[queries[0]]))

    # ---- By row ----

    @property
    def row_count(self) -> int:
        return len(self) if self.columns is None else len(self.columns)

    def column_sizes(self) -> list[int]:
        """Of the values in a row."""
        if self.columns is not None:
            return [int(size) for size in self._sizes[self.columns[0]]]
        if len(sizes := np.unique(self._sizes)) != 1:
            raise InputError(
                f"the queries must be of one size, not {sizes.tolist()}; for several targets, list them in `query`"
            )
        return [int(sizes[0])]

    def prediction_shape(self) -> tuple[int, ...]:
        """Fails where the predictions would be an array of arrays."""
        if self.columns is not None:
            return self.row_count, sum(self.column_sizes())
        return (len(self),) if self._size == len(self) else (len(self), *self.column_sizes())

    def row_examples(self) -> Integers:
        return self.by_row(self._field("example")).reshape(self.row_count, -1)[:, 0]

    def by_row(self, of_queries: NDArray[Any]) -> NDArray[Any]:
        return of_queries if self.columns is None else of_queries[self.columns]

    def by_query(self, of_rows: NDArray[Any], what: str) -> NDArray[Any]:
        if of_rows.shape != (self.row_count,):
            rows = "queries" if self.columns is None else "examples"
            raise InputError(f"there are {self.row_count} {rows}, but {what} have the shape {of_rows.shape}")
        if self.columns is None:
            return of_rows
        of_queries = np.empty(len(self), of_rows.dtype)
        of_queries[self.columns] = of_rows[:, None]
        return of_queries

    def query_weights(self, weights: ArrayLike | None) -> Reals:
        """From a weight for each row; 1 if None."""
        if weights is None:
            return np.ones(len(self))
        self.examples.check_rows(weights, "the weights")
        return self.by_query(np.atleast_1d(reals_of(weights, "the weights").squeeze()), "the weights")

    def row_weights(self, weights: ArrayLike | None) -> Reals:
        return self.by_row(self.query_weights(weights)).reshape(self.row_count, -1)[:, 0]

    def weigh(self, weights: ArrayLike | None) -> None:
        """Set a factor for each row's loss in training; 1 if None."""
        factors = self.query_weights(weights)
        if factors.size and not factors.any():
            raise InputError("the weights are all zero, so there is nothing to learn from")
        self.instance.call("data_weigh_queries", self.handle, address(factors), factors.size)
        self.factors = None if weights is None else reals_of(weights, "the weights").flatten()

    @contextmanager
    def weighed(self, weights: ArrayLike | None) -> Iterator[None]:
        """With these weights for a while; or if they are None, with those that it has."""
        before = self.factors
        if weights is not None:
            self.weigh(weights)
        try:
            yield
        finally:
            if weights is not None:
                self.weigh(before)

    @contextmanager
    def starting_with(self, start: Start | None) -> Iterator[None]:
        """For a while, a fit and each fold begin by calling `start`, on any thread. It must not use the instance."""
        library, failures = self.instance.library, list[BaseException]()

        def prepare(_: object, run: int, queries: Any, count: int) -> bool:
            try:
                for name, values in (start(np.array(queries[:count], np.int64)) if start else {}).items():
                    library.lrnn_start_write_weight(run, capi.encode(name), address(values), values.size)
            except BaseException as failure:
                failures.append(failure)
            return bool(failures)

        callback = capi.StartCallback(prepare) if start else capi.StartCallback()
        library.lrnn_data_set_start_callback(self.handle, callback, None)
        try:
            yield
        finally:
            library.lrnn_data_set_start_callback(self.handle, capi.StartCallback(), None)
            if failures:
                raise failures[0]

    def arranged(self, elements: NDArray[Any]) -> NDArray[Any]:
        """What is laid out like `values`, in the shape of the predictions."""
        if self.columns is not None:
            return np.hstack([elements[self.elements_of(column)] for column in self.columns.T])
        if elements.size == len(self):
            return elements
        if (self._sizes == self._sizes[0]).all():
            return elements.reshape(len(self), -1)
        return np.array(np.split(elements, np.cumsum(self._sizes)[:-1]), dtype=object)

    def predict(self, dropout_seed: int = 0) -> NDArray[Any]:
        return self.arranged(self.values(dropout_seed))

    def backward(self, adjoints: ArrayLike, tables: tuple[int, ...] = (), dropout_seed: int = 0) -> list[Reals]:
        """Differentiate the sum of `adjoints` times the predictions.

        Returns the gradients of the values of the Data's `facts` at the positions `tables`, and leaves those of the
        weights for `Weights.gradient`.
        """
        seeds = np.ascontiguousarray(adjoints, np.float64)
        if self.columns is not None and seeds.size == self._size:
            seeds = seeds.ravel()[np.argsort(self.arranged(np.arange(seeds.size)), axis=None)]
        facts = self.source.facts if isinstance(self.source, Data) else []
        if not all(0 <= table < len(facts) and facts[table].values is not None for table in tables):
            raise InputError("only facts that were given values as columns have gradients")
        gradients = {table: np.zeros(np.shape(facts[table].values)) for table in tables}  # type: ignore[arg-type]
        rooms = (ctypes.c_void_p * len(facts))(*(address(gradients.get(table)) for table in range(len(facts))))
        arguments = rooms if tables else None, self.subset, address(seeds), seeds.size
        self.instance.call_long("subset_backward_with_dropout", *arguments, dropout_seed)
        return [gradients[table] for table in tables]
