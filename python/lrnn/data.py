"""Examples and queries: as columns in memory, as text, or in files."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrnn.columns import Atoms, Integers, Reals, atoms_of, check_aligned, check_ordered, column_of, index_of, reals_of
from lrnn.errors import InputError
from lrnn.files import FileKind, check_replaceable, write_whole
from lrnn.objects.rules import Relation
from lrnn.spelling import atom_texts

Fact = str | tuple[Any, ...] | Relation

# The text of `Data` is known by its links; any other gets a last line.
LINK, SIGNATURE = r"\Aexample\(\d+\) :- ", "% Written by lrnn\n"
DATA_FILE = FileKind("a data file that this package wrote", rf"{LINK}|\n{SIGNATURE}\Z".encode())


@dataclass(frozen=True)
class Files:
    """An examples file and perhaps a queries file; or a data folder and perhaps "train", "validation" or "test"."""

    examples: str | os.PathLike[str]
    queries: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class Text:
    """What an examples file, and perhaps a queries file, would hold."""

    examples: str
    queries: str | None = None

    def write(self, folder: str | os.PathLike[str]) -> Files:
        """Save it as a data folder, in place of what was saved there before."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        if rivals := [*Path(folder).glob("train[EQ]*.txt*"), *Path(folder).glob("queries.txt.gz")]:
            raise FileExistsError(f"{rivals[0]} would be read in place of this data: choose another folder")
        examples, queries = Path(folder, "examples.txt"), Path(folder, "queries.txt")
        for path in examples, queries:
            check_replaceable(path, DATA_FILE)
        write_whole(examples, signed(self.examples), DATA_FILE)
        if self.queries is None:
            queries.unlink(missing_ok=True)  # they were about other examples
            return Files(examples)
        write_whole(queries, signed(self.queries), DATA_FILE)
        return Files(examples, queries)


def signed(text: str) -> str:
    return text if not text or re.match(LINK, text) else text.removesuffix("\n") + "\n" + SIGNATURE


def split_fact(fact: Any) -> tuple[tuple[Any, ...], Any]:
    """Its predicate with its constants, and its value or None."""
    if isinstance(fact, Relation):
        return fact.as_fact()
    if isinstance(fact, str):
        if "(" in fact:
            raise InputError(f"{fact!r} would be the name of a predicate: write an atom as ('bond', 'a', 'b')")
        return (fact,), None
    if isinstance(fact, tuple | list) and fact and isinstance(fact[0], str):
        return tuple(fact), None
    if isinstance(fact, tuple | list) and len(fact) == 2 and isinstance(fact[0], tuple) and fact[0]:
        return fact[0], fact[1]
    raise InputError(f"{fact!r} is no fact: write ('bond', 'a', 'b'), or with a value (('charge', 'a'), -0.8)")


def rows_in(examples: Integers, wanted: Integers) -> tuple[Integers, Integers]:
    """The rows of each wanted example in turn, and the position in `wanted` that each row serves."""
    order = np.argsort(examples, kind="stable")
    starts, ends = (np.searchsorted(examples[order], wanted, side) for side in ("left", "right"))
    owners = np.repeat(np.arange(len(wanted)), ends - starts)
    return order[np.arange(len(owners)) + (ends - np.cumsum(ends - starts))[owners]], owners


class Data:
    """Facts and queries as columns. Examples are numbered from 0, or named by the keys in `examples`."""

    # A part of some data may have its queries in another order than the same part of that data's y.
    _takes_y = True

    def __init__(self, examples: int | Iterable[Hashable] = 0) -> None:
        self.facts: list[Atoms] = []
        self.queries: list[Atoms] = []
        self._keys: dict[str, int] | None = None
        if isinstance(examples, int | np.integer):
            self._count = int(examples)
            return
        check_ordered(examples, "the examples' keys")
        keys = column_of(list(examples), "the examples' keys").texts()
        self._keys, self._count = {key: number for number, key in enumerate(keys)}, len(keys)
        if len(self._keys) < len(keys):
            repeated = next(key for number, key in enumerate(keys) if self._keys[key] != number)
            raise InputError(f"two examples have the key {repeated!r}")

    @property
    def keys(self) -> list[str] | None:
        """The examples' keys, if they have any."""
        return None if self._keys is None else list(self._keys)

    def _numbers(self, example: Any, predicate: str) -> Integers:
        column = column_of(example, f"the examples of {predicate!r}")
        if self._keys is None:
            if column.numbers.size and (column.names is not None or column.numbers.min() < 0):
                raise InputError(f"the examples of {predicate!r} must be numbers from 0, or keys of Data(examples=...)")
            return column.numbers
        codes, inverse = np.unique(column.numbers, return_inverse=True)
        keys = replace(column, numbers=codes).texts()
        if unknown := [key for key in keys if key not in self._keys]:
            raise InputError(f"{predicate!r} has a row for {unknown[0]!r}, which is not among the examples' keys")
        return np.array([self._keys[key] for key in keys], np.int64)[inverse].reshape(column.numbers.shape)

    def _add(self, tables: list[Atoms], atoms: Atoms) -> "Data":
        if atoms.count:
            tables.append(atoms)
            self._count = max(self._count, 1 if atoms.examples is None else int(atoms.examples.max()) + 1)
        return self

    def add_facts(self, predicate: str, *columns: Any, example: Any = None, value: ArrayLike | None = None) -> "Data":
        """A fact for each row, with a column for each argument. Without `example`, they hold in every example."""
        examples = None if example is None else self._numbers(example, predicate)
        check_aligned(map(index_of, (*columns, example, value)), f"the columns of {predicate!r}")
        values = None if value is None else reals_of(value, f"the values of {predicate!r}")
        return self._add(self.facts, atoms_of(predicate, columns, examples, values))

    def add_queries(
        self, predicate: str, *columns: Any, example: Any = None, target: ArrayLike | None = None
    ) -> "Data":
        """A query for each row. Without `example`, they ask of the only one; or with no columns, of each.

        A target that is NaN or None is a gap: the query is predicted, but neither learned nor scored.
        """
        if example is not None:
            examples = self._numbers(example, predicate)
        elif not columns:
            examples = np.arange(max(self._count, 1))
        elif self._count <= 1:
            examples = np.zeros((), np.int64)
        else:
            raise InputError(f"there are {self._count} examples, so the queries of {predicate!r} need `example`")
        check_aligned(map(index_of, (*columns, example, target)), f"the columns of {predicate!r}")
        targets = None if target is None else reals_of(target, f"the targets of {predicate!r}", allows_gaps=True)
        atoms = atoms_of(predicate, columns, examples, targets)
        if index_of(example) is None:
            self.check_keys(index_of(target), [atoms], f"the targets of {predicate!r}")
        return self._add(self.queries, atoms)

    def check_keys(self, index: Any, queries: list[Atoms], what: str) -> None:
        """A pandas index that holds the keys of the queries' examples must have them in their order."""
        if index is not None and self._keys is not None and queries:
            keys = np.array(list(self._keys), object)[example_numbers(queries)]
            check_aligned([index.map(str), keys], f"{what} and the examples' keys")

    def add_frame(
        self,
        predicate: str,
        frame: Any,
        arguments: Sequence[Hashable] | None = None,
        *,
        example: Hashable | None = None,
        value: Hashable | list[Hashable] | None = None,
        target: Hashable | list[Hashable] | None = None,
    ) -> "Data":
        """A pandas frame's rows as facts, or with `target` as queries. The options name its columns.

        The arguments are by default all the other columns, in order.
        """
        if value is not None and target is not None:
            raise InputError("rows are facts with a `value` or queries with a `target`, not both")
        numbers = value if target is None else target
        taken = [name for name in (example, *(numbers if isinstance(numbers, list) else [numbers])) if name is not None]
        if arguments is None:
            arguments = [name for name in frame.columns if name not in taken]
        names = [arguments] if isinstance(arguments, str) else list(arguments)
        if missing := [name for name in (*names, *taken) if name not in frame.columns]:
            raise InputError(f"the frame has no column {missing[0]!r}, only {list(frame.columns)}")
        columns, examples = [frame[name] for name in names], None if example is None else frame[example]
        if target is not None:
            return self.add_queries(predicate, *columns, example=examples, target=frame[target])
        return self.add_facts(predicate, *columns, example=examples, value=None if value is None else frame[value])

    @classmethod
    def from_tuples(cls, examples: Iterable[Iterable[Fact] | Mapping[Fact, Any]]) -> "Data":
        """An example lists facts such as ("bond", "a", "b") and (("charge", "a"), -0.8), or maps facts to values."""
        groups: dict[tuple[str, int], list[tuple[Any, ...]]] = defaultdict(list)
        listed = list(examples)
        for number, facts in enumerate(listed):
            if isinstance(facts, Mapping):
                pairs = [(split_fact(fact)[0], value) for fact, value in facts.items()]
            elif isinstance(facts, str) or not isinstance(facts, Iterable) or is_fact(facts):
                raise InputError(f"example {number} must be a list of facts, not {facts!r:.60}")
            else:
                pairs = list(map(split_fact, facts))
            for (predicate, *constants), value in pairs:
                groups[predicate, len(constants)].append((number, value, *constants))
        data = cls(len(listed))
        for (predicate, _), rows in groups.items():
            numbers, values, *columns = zip(*rows, strict=True)
            data.add_facts(predicate, *columns, example=numbers, value=with_ones(values))
        return data

    def copy(self) -> "Data":
        """Adding to it leaves the original as it is."""
        data = Data()
        data.__dict__.update(self.__dict__, facts=list(self.facts), queries=list(self.queries))
        return data

    __copy__ = copy

    def with_targets(self, targets: ArrayLike) -> "Data":
        """A copy whose queries have these targets, in order."""
        if not self._takes_y:
            raise InputError(
                "these examples were taken from data whose queries are not in the order of its examples, so y would "
                "meet the wrong ones: add the queries at once and in that order, or give `add_queries` the targets"
            )
        self.check_keys(index_of(targets), self.queries, "the targets")
        reals, counts = reals_of(targets, "the targets", allows_gaps=True), [atoms.count for atoms in self.queries]
        if reals.ndim == 0 or len(reals) != sum(counts):
            raise InputError(f"there are {sum(counts)} queries, but the targets have the shape {reals.shape}")
        return self.with_query_targets(np.split(reals, np.cumsum(counts)[:-1]))

    def with_query_targets(self, tables: Sequence[Reals | None]) -> "Data":
        """A copy in which each table of queries has its own targets."""
        data = self.copy()
        data.queries = [replace(atoms, values=part) for atoms, part in zip(self.queries, tables, strict=False)]
        return data

    def __len__(self) -> int:
        return self._count

    @property
    def shape(self) -> tuple[int]:
        """Makes scikit-learn index this like an array."""
        return (self._count,)

    def __getitem__(self, index: Any) -> "Data":
        """The examples at these positions, numbered anew, with their queries."""
        wanted = np.atleast_1d(np.arange(self._count)[index])
        data = Data(len(wanted))
        for source, tables in ((self.facts, data.facts), (self.queries, data.queries)):
            for atoms in source:
                part = atoms if atoms.examples is None else atoms.take(*rows_in(atoms.examples, wanted))
                if part.count:
                    tables.append(part)
        if len(asked := example_numbers(self.queries)) == self._count:  # so scikit-learn would split y alike
            rows, taken = np.argsort(asked)[wanted], example_numbers(data.queries)
            data._takes_y = self._takes_y and np.array_equal(rows, wanted) and np.array_equal(taken, range(len(wanted)))
        return data

    def __repr__(self) -> str:
        facts, queries = (sum(atoms.count for atoms in tables) for tables in (self.facts, self.queries))
        return f"<lrnn.Data: {self._count} examples, {facts} facts, {queries} queries>"

    def text(self) -> Text:
        """The same data as the trainer reads it."""
        examples: list[list[str]] = [[] for _ in range(self._count)]
        for atoms in self.facts:
            texts = atom_texts(atoms)
            if atoms.examples is None:
                for facts in examples:
                    facts.extend(texts)
            else:
                for number, text in zip(atoms.examples.tolist(), texts, strict=True):
                    examples[number].append(text)
        queries = (
            f"example({number}) :- {text}.\n"
            for atoms in self.queries
            for number, text in zip(np.asarray(atoms.examples).tolist(), atom_texts(atoms), strict=True)
        )
        lines = (f"example({number}) :- {', '.join(facts)}.\n" for number, facts in enumerate(examples))
        return Text("".join(lines), "".join(queries) or None)

    def write(self, folder: str | os.PathLike[str]) -> Files:
        """Save it as a data folder."""
        return self.text().write(folder)


def example_numbers(queries: list[Atoms]) -> Integers:
    return np.concatenate([np.zeros(0, np.int64), *(np.asarray(atoms.examples) for atoms in queries)])


def with_ones(values: Sequence[Any]) -> list[Any] | None:
    """As in a file, a fact without a value has the value 1. None if they are all such."""
    given = next((value for value in values if value is not None), None)
    if given is None:
        return None
    one = np.ones(np.shape(given)) if np.size(given) == 1 else 1
    return [one if value is None else value for value in values]


def is_fact(item: object) -> bool:
    return isinstance(item, tuple) and bool(item) and isinstance(item[0], str)
