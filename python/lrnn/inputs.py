"""Brings the many forms of X and y down to the three that the C API takes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np

from lrnn.adapters import from_rdkit, graph_examples, is_graph
from lrnn.chemistry import MOLECULE
from lrnn.columns import Integers, Reals, check_aligned, check_ordered, constant_name, index_of
from lrnn.data import Data, Fact, Files, Text, split_fact
from lrnn.errors import InputError
from lrnn.objects.samples import plain_examples
from lrnn.spelling import atom_text, value_texts

Source = Data | Files | Text
Query = Fact | list[Fact]  # a list has a query for each target
Atom = tuple[str, ...]  # a predicate and its constants


def is_path(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """A string is a path if something is there, or if it could be no statement."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    return os.path.exists(source) or bool(re.fullmatch(r"(?!.*(?::-|<=|←|\. |%))[^\n(]*[^\s.\])}>]", source))


def atoms_in(query: Query | None, subject: tuple[str, ...] = ()) -> tuple[Atom, ...]:
    """A query that is just a name gets `subject` as its arguments."""
    atoms = []
    for one in [] if query is None else query if isinstance(query, list) else [query]:
        predicate, *constants = split_fact(one)[0]
        names = subject if isinstance(one, str) else (constant_name(value, "the query") for value in constants)
        atoms.append((predicate, *names))
    return tuple(atoms)


def no_query() -> InputError:
    return InputError("the examples have no queries: give the model one to ask of each, as in query='toxic'")


@dataclass(frozen=True)
class Examples:
    """X, with its own queries or with those of the model."""

    source: Source
    count: int | None = None  # None for files and texts, which are not read here
    asked: tuple[Atom, ...] = ()  # the model's queries, if they are asked of each example
    has_columns: bool = False  # they were given as a list, so y and the predictions have columns for each
    index: Any = None  # X's, if it came from pandas

    @property
    def are_strings(self) -> bool:
        return self.count is not None and isinstance(self.source, Text)

    @property
    def predicates(self) -> list[tuple[str, int]]:
        """The names and arities of those queries that y can serve."""
        if isinstance(self.source, Data):
            return [(atoms.predicate, len(atoms.arguments)) for atoms in self.source.queries]
        return [(atom[0], len(atom) - 1) for atom in self.asked]

    def query_numbers(self) -> Integers | None:
        """If there are columns, the number of each example's query in each. Data holds one column after another."""
        if not self.has_columns or self.count is None:
            return None
        order: Any = "F" if isinstance(self.source, Data) else "C"
        return np.arange(self.count * len(self.asked)).reshape(self.count, -1, order=order)

    def own_labels(self) -> Reals | None:
        """The targets that Data or graphs have brought, as a y; None unless each is one number."""
        tables = self.source.queries if isinstance(self.source, Data) else []
        columns = [atoms.values.ravel() for atoms in tables if atoms.values is not None]
        if not tables or list(map(len, columns)) != [atoms.count for atoms in tables]:
            return None
        return np.column_stack(columns) if self.has_columns else np.concatenate(columns)

    def check_rows(self, values: Any, what: str) -> None:
        """Rows are paired with examples by position, which their labels must not contradict."""
        check_aligned([self.index, index_of(values)], f"the examples and {what}")
        if isinstance(self.source, Data):
            self.source.check_keys(index_of(values), self.source.queries[: 1 if self.has_columns else None], what)

    def check_y(self, y: Any) -> None:
        if self.count is None:
            raise InputError("files and texts hold their own targets; with y, give a list of examples")
        if not self.predicates:
            raise no_query()
        self.check_rows(y, "the targets")
        names, columns = [atom[0] for atom in self.asked], list(getattr(y, "columns", ()))
        if self.has_columns and columns != names and set(columns) == set(names):
            raise InputError(f"the columns of y are {columns}, but the queries are {names}: give y[{names}]")

    def with_targets(self, targets: Reals, sizes: Sequence[int] = ()) -> "Examples":
        """With columns, each query takes as many as its value has elements: those are the `sizes`."""
        if isinstance(self.source, Data) and not self.has_columns:
            return replace(self, source=self.source.with_targets(targets))
        if targets.shape[:1] != (self.count,):
            raise InputError(f"there are {self.count} examples, but the targets have the shape {targets.shape}")
        parts = [targets]
        if self.has_columns:
            table, sizes = targets.reshape(len(targets), -1), sizes or [1] * len(self.asked)
            if table.shape[1] != sum(sizes):
                raise InputError(
                    f"the queries need {sum(sizes)} columns, but the targets have the shape {targets.shape}"
                )
            parts = np.split(table, np.cumsum(sizes)[:-1], axis=1)
        if isinstance(self.source, Data):
            return replace(self, source=self.source.with_query_targets(list(map(np.ascontiguousarray, parts))))
        texts = [atom_text(atom[0], atom[1:]) for atom in self.asked]
        rows = (map("{} {}".format, row, texts) for row in zip(*map(value_texts, parts), strict=True))
        return replace(self, source=replace(self.source, queries="".join(f"{', '.join(row)}.\n" for row in rows)))


def from_strings(strings: list[str], asked: tuple[Atom, ...]) -> Examples:
    if empty := [number for number, string in enumerate(strings) if not string.strip()]:
        raise InputError(f"example {empty[0]} is empty, which only a list of tuples can be")
    text = "".join(f"{string}\n" if string.rstrip().endswith(".") else f"{string}.\n" for string in strings)
    line = ", ".join(atom_text(atom[0], atom[1:]) for atom in asked)
    return Examples(Text(text, f"{line}.\n" * len(strings) if asked else None), len(strings), asked)


def from_data(data: Data, asked: tuple[Atom, ...]) -> Examples:
    if data.queries:
        return Examples(data, len(data))
    data = data.copy()
    data.queries = [Data().add_queries(*atom, example=np.arange(len(data))).queries[0] for atom in asked if len(data)]
    return Examples(data, len(data), asked)


def from_list(items: list[Any], query: Query | None, labelled: bool) -> Examples:
    if items and all(isinstance(item, str) for item in items):
        return from_strings(items, atoms_in(query))
    if any(hasattr(item, "GetAtoms") for item in items):
        return from_data(from_rdkit(items), atoms_in(query, (MOLECULE,)))
    if items and isinstance(items[0], str):
        number, other = next(pair for pair in enumerate(items) if not isinstance(pair[1], str))
        raise InputError(f"example {number} is {other!r:.60}, but the first is a string")
    if not items or not is_graph(items[0]):
        return from_data(Data.from_tuples(items), atoms_in(query))
    return replace(from_data(graph_examples(items, query, labelled), atoms_in(query)), asked=atoms_in(query))


def examples_of(X: Any, query: Query | None = None, labelled: bool = False) -> Examples:
    """If `labelled`, graphs bring their own targets."""
    X = plain_examples(X)
    if isinstance(X, str | os.PathLike):
        X = Files(X) if is_path(X) else Text(str(X))
    if isinstance(X, Files | Text):
        return Examples(X)
    if isinstance(X, Data):
        examples = from_data(X, atoms_in(query))
    elif is_graph(X):
        examples = from_list([X], query, labelled)
    elif hasattr(X, "columns") or not (isinstance(X, Iterable) or hasattr(X, "__len__")):
        raise InputError(f"a {type(X).__name__} is not a list of examples: put its columns in an lrnn.Data")
    else:
        check_ordered(X, "the examples")
        examples = from_list(list(X), query, labelled)
    return replace(examples, has_columns=bool(examples.asked) and isinstance(query, list), index=index_of(X))


def asked_examples(X: Any, query: Query | None, labelled: bool = False) -> Examples:
    """Like `examples_of`, but there must be something to predict."""
    if not labelled and type(getattr(X, "sampler", None)).__name__.endswith("RandomSampler"):
        raise InputError("a loader that shuffles would pair its graphs with other rows: give its `dataset` instead")
    examples = examples_of(X, query, labelled)
    if examples.count == 0:
        raise InputError("there are no examples")
    if isinstance(examples.source, Data) and not examples.source.queries:
        raise no_query()
    return examples
