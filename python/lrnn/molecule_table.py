"""The X of a molecule estimator: molecules, and perhaps columns of descriptors and conditions beside them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrnn.chemistry import MOLECULE
from lrnn.columns import Atoms, Column, Reals, cell_array, coded, gaps_in, reals_of
from lrnn.errors import InputError
from lrnn.structures import listed_molecules

Cells = NDArray[Any]


@dataclass(frozen=True)
class MoleculeTable:
    molecules: list[Any]
    columns: dict[str, Cells] = field(default_factory=dict)
    categorical: frozenset[str] = frozenset()  # the columns that pandas knows as such, whatever they hold

    def kinds(self) -> dict[str, bool]:
        """For each column, whether it has numbers rather than categories."""
        return {name: name not in self.categorical and has_numbers(name, cells) for name, cells in self.columns.items()}


def has_numbers(name: str, cells: Cells) -> bool:
    known = cells[~gaps_in(cells)]
    if cells.dtype.kind != "O":
        return cells.dtype.kind not in "US"
    if len(kinds := {isinstance(cell, str) for cell in known}) > 1:
        raise InputError(f"the column {name!r} has both text and numbers: convert it to one or the other")
    return kinds != {True}


def molecule_column(columns: dict[str, Cells]) -> str:
    found = [name for name, cells in columns.items() if any(hasattr(cell, "GetAtoms") for cell in cells[:1])]
    found += [name for name in columns if name not in found and ("smiles" in name.lower() or name.lower() == "mol")]
    if len(found) != 1 and len(columns) != 1:
        raise InputError(
            f"X must have one column of molecules, or with 'smiles' in its name, but has the columns {list(columns)}"
        )
    return (found or list(columns))[0]


def column_name(label: object) -> str:
    """As a constant of the template, which has no escapes."""
    return re.sub(r"""['"\\]""", "_", "".join(mark if mark.isprintable() else "_" for mark in str(label))) or "_"


def molecule_table(X: Any) -> MoleculeTable:
    """X is molecules; or a frame or a dictionary of columns; or rows that each start with a molecule."""
    if hasattr(X, "columns") or isinstance(X, Mapping):
        labels = list(X if isinstance(X, Mapping) else X.columns)
        if len(set(map(column_name, labels))) < len(labels):
            raise InputError(f"X has two columns of one name among {labels}")
        columns = {column_name(label): column_cells(X[label], label) for label in labels}
        if len(set(map(len, columns.values()))) > 1:
            raise InputError("the columns of X differ in length")
        types = {column_name(label): str(getattr(X[label], "dtype", "")) for label in labels}
        categorical = frozenset(name for name in columns if types[name] == "category")
        molecules = columns.pop(molecule_column(columns))
        return MoleculeTable(list(molecules), columns, categorical)
    items = listed_molecules(X)
    if not items or not isinstance(items[0], list | tuple | np.ndarray):
        return MoleculeTable(items)
    if np.ndim(table := np.array(items, object)) != 2 or not table.size:
        raise InputError("the rows of X must be of one length, and each start with a molecule")
    return MoleculeTable(list(table[:, 0]), {f"column{i}": table[:, i] for i in range(1, table.shape[1])})


def column_cells(column: Any, label: object) -> Cells:
    """A list is kept as objects, since NumPy would turn NaN among strings into "nan"."""
    cells = cell_array(
        np.array(column, object) if isinstance(column, list | tuple) else column, f"the column {label!r}"
    )
    if cells.ndim != 1:
        raise InputError(f"the column {label!r} must have one cell for each molecule")
    return cells


def number_facts(name: str, numbers: Reals) -> Atoms:
    """A gap gives no fact."""
    rows = np.flatnonzero(~np.isnan(numbers))
    return Atoms("number", len(rows), constants(len(rows), MOLECULE, name), rows, numbers[rows])


def check_floats(tables: Iterable[Atoms]) -> None:
    """The runtime would name only the predicate `number`. RDKit's descriptor Ipc is often too large."""
    for atoms in tables:
        if atoms.predicate == "number" and atoms.values is not None and atoms.examples is not None:
            for row in np.flatnonzero(abs(atoms.values) > np.finfo(np.float32).max):
                raise InputError(
                    f"{atoms.arguments[-1].texts()[row]!r} of molecule {atoms.examples[row]} is {atoms.values[row]:g}, "
                    "which is too large for a float: leave it out, give its logarithm as a column, or give double=True"
                )


def constants(count: int, *names: str) -> tuple[Column, ...]:
    return tuple(Column(np.zeros(count, np.int64), (name,)) for name in names)


def column_facts(columns: Mapping[str, Cells], kinds: Mapping[str, bool]) -> Iterator[Atoms]:
    """`kinds` are those of the training data."""
    if columns.keys() != kinds.keys():
        raise InputError(f"X has the further columns {list(columns)}, but the model was fitted with {list(kinds)}")
    for name, is_number in kinds.items():
        cells, what = columns[name], f"the column {name!r}"
        if is_number:
            yield number_facts(name, reals_of(cells, f"the cells of {what}", allows_gaps=True))
        else:
            rows = np.flatnonzero(~gaps_in(cells))
            arguments = *constants(len(rows), MOLECULE, name), coded(list(cells[rows]), what)
            yield Atoms("category", len(rows), arguments, rows, None)
