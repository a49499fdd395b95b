"""Molecules as facts, the same for `lrnn molecules`, for `from_rdkit` and for the molecule estimators."""

import re
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lrnn.columns import Atoms, Column, Integers, Reals
from lrnn.data import Data
from lrnn.errors import warn
from lrnn.structures import ATOM_FEATURES, ATOM_PROPERTIES, BOND_FEATURES, Structures, read_molecule

if TYPE_CHECKING:
    from lrnn.model import Model

FEATURES = {*BOND_FEATURES, *ATOM_FEATURES}  # predicates whose last argument is a category
PREDICATES = {"molecule", "atom", "atom_molecule", "bond", *FEATURES}
OPTIONAL = {"ring_size", "chirality", "bond_conjugation", "bond_stereo"}  # few templates need them, so none is warned
MOLECULE = "m"  # what each molecule is called in its own example

RADIUS = 2  # of the largest environments, in bonds
INVARIANTS = [list(ATOM_FEATURES).index(name) for name in ("element", "degree", "hydrogens", "charge", "ring")]
Flags = NDArray[np.bool_]


# ---- Names ----


def feature_names(features: dict[str, Callable[[int], object]], codes: Sequence[int]) -> list[str]:
    return [str(name_of(int(code))).lower() for name_of, code in zip(features.values(), codes, strict=False)]


def atom_name(molecule: str, element: int, index: int) -> str:
    return f"{molecule}_{feature_names(ATOM_FEATURES, [element])[0]}{index + 1}"


def rows_of(molecule: Any, name: str, number: int) -> tuple[list[list[str]], list[list[str]]]:
    """The rows of tables: one for each atom, and one for each direction of each bond."""
    atom_codes, bond_codes = read_molecule(molecule, number)
    atoms = [[atom_name(name, row[0], i), name, *feature_names(ATOM_FEATURES, row)] for i, row in enumerate(atom_codes)]
    bonds = []
    for first, second, *codes in bond_codes:
        ends, features = [atoms[first][0], atoms[second][0]], feature_names(BOND_FEATURES, codes)
        bonds += [ends + features, ends[::-1] + features]
    return atoms, bonds


def named(codes: Integers, name_of: Callable[[int], object]) -> Column:
    """Codes lie close together, so counting them is faster than sorting."""
    least = codes.min(initial=0)
    occurs = np.bincount(codes - least).astype(bool)
    names = (str(name_of(int(code))).lower() for code in np.flatnonzero(occurs) + least)
    return Column((occurs.cumsum() - 1)[codes - least], tuple(names))


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Trained weights are named after these hashes, so they must never change."""
    numbers = (numbers ^ numbers >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((numbers ^ numbers >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9))


# ---- Facts ----


class MoleculeFacts:
    """The tables of facts of some structures, each of which is an example. Atoms that are `absent` are in no fact."""

    def __init__(self, structures: Structures, absent: Flags | None = None) -> None:
        self.structures, counts = structures, structures.atom_counts
        self.owners = np.arange(len(counts)).repeat(counts)
        self.present = np.ones(len(self.owners), bool) if absent is None else ~absent
        starts, longest = counts.cumsum() - counts, counts.max(initial=1)
        codes = structures.atoms[:, 0] * longest + np.arange(len(self.owners)) - starts[self.owners]
        self.names = named(codes, lambda code: atom_name(MOLECULE, *divmod(code, longest)))
        ends = structures.bonds[:, :2] + starts.repeat(structures.bond_counts)[:, None]
        self.first, self.second = ends.ravel(), ends[:, ::-1].ravel()  # of each bond, in both directions
        self.bond_codes = structures.bonds[:, 2:].repeat(2, axis=0)

    def atoms_at(self, rows: Integers) -> Column:
        return replace(self.names, numbers=self.names.numbers[rows])

    def of_atoms(self, predicate: str, *columns: Column, where: Any = True, values: Reals | None = None) -> Atoms:
        table = Atoms(predicate, len(self.owners), (self.names, *columns), self.owners, values, predicate in OPTIONAL)
        rows = np.flatnonzero(self.present & where)
        return table if len(rows) == table.count else table.take(rows, self.owners[rows])

    def of_bonds(self, predicate: str, *columns: Column) -> Atoms:
        ends, owners = (self.atoms_at(self.first), self.atoms_at(self.second)), self.owners[self.first]
        table = Atoms(predicate, len(owners), (*ends, *columns), owners, None, predicate in OPTIONAL)
        rows = np.flatnonzero(self.present[self.first] & self.present[self.second])
        return table if len(rows) == table.count else table.take(rows, owners[rows])

    def structure(self) -> Iterator[Atoms]:
        """What `lrnn molecules` writes."""
        count = len(self.structures.atom_counts)
        yield Atoms("molecule", count, (Column(np.zeros(count, np.int64), (MOLECULE,)),), np.arange(count), None)
        yield self.of_atoms("atom")
        yield self.of_atoms("atom_molecule", Column(np.zeros_like(self.owners), (MOLECULE,)))
        for (predicate, name_of), codes in zip(ATOM_FEATURES.items(), self.structures.atoms.T, strict=False):
            yield self.of_atoms(predicate, named(codes, name_of))
        yield self.of_bonds("bond")
        for (predicate, name_of), codes in zip(BOND_FEATURES.items(), self.bond_codes.T, strict=True):
            yield self.of_bonds(predicate, named(codes, name_of))

    def properties(self) -> Iterator[Atoms]:
        for predicate, values in zip(ATOM_PROPERTIES, self.structures.properties.T, strict=True):
            yield self.of_atoms(predicate, values=np.ascontiguousarray(values))

    def patterns(self, names: Sequence[str]) -> Iterator[Atoms]:
        for name, matches in zip(names, self.structures.atoms[:, len(ATOM_FEATURES) :].T.astype(bool), strict=True):
            yield self.of_atoms(name, where=matches)
            yield self.of_atoms("pattern", Column(np.zeros_like(self.owners), (name,)), where=matches)

    def environments(self) -> Iterator[Atoms]:
        """A number for what surrounds each atom at each radius, as in a fingerprint (Rogers and Hahn, 2010)."""
        hashes, is_whole = np.zeros(len(self.owners), np.uint64), self.present.copy()
        for codes in self.structures.atoms[:, INVARIANTS].T:
            hashes = scrambled(hashes + codes.astype(np.uint64) + np.uint64(1))
        for radius in range(RADIUS + 1):
            if radius:
                around = scrambled(hashes + np.uint64(77))
                np.add.at(around, self.first, scrambled(hashes[self.second] + self.bond_codes[:, 0].astype(np.uint64)))
                hashes = scrambled(around)
                is_whole[self.first[~is_whole[self.second]]] = False
            yield self.of_atoms("environment", Column((hashes >> np.uint64(16)).astype(np.int64)), where=is_whole)


def data_of(tables: Iterator[Atoms] | Sequence[Atoms], count: int) -> Data:
    data = Data(count)
    data.facts = [atoms for atoms in tables if atoms.count]
    return data


# ---- Values without weights ----


def weighted_categories(model: "Model") -> dict[str, set[str]]:
    """The values of each feature that have weights, for those that a rule looks up as the starter template does.

    `element(X, V) * element_vector(V)` and the weights `element_vector(c)`, `element_vector(n)` give {"c", "n"}.
    """
    constants: dict[str, set[str]] = defaultdict(set)
    for name in model.weights:
        if (fact := re.fullmatch(r"(\w+)\('?([^,']*)'?\)", name)) and model.weights.is_learnable(name):
            constants[fact[1]].add(fact[2])
    categories: dict[str, set[str]] = defaultdict(set)
    for rule in model.describe()["rules"]:
        for feature, variable in re.findall(rf"\b({'|'.join(FEATURES)})\([^()]*, ([A-Z]\w*)\)", rule["text"]):
            for table in re.findall(rf"(\w+)\({variable}\)", rule["text"]):
                categories[feature] |= constants[table]
    return {feature: values for feature, values in categories.items() if values}


CATEGORIES: "weakref.WeakKeyDictionary[object, dict[str, set[str]]]" = weakref.WeakKeyDictionary()  # by instance


def warn_of_unseen_features(data: Data, model: "Model") -> None:
    """As `lrnn molecules --like` does. Such a value adds nothing to its atom."""
    tables = [atoms for atoms in data.facts if atoms.predicate in FEATURES and len(atoms.arguments) > 1]
    if not tables:
        return
    if (categories := CATEGORIES.get(instance := model._instance)) is None:
        categories = CATEGORIES[instance] = weighted_categories(model)
    for atoms in (atoms for atoms in tables if atoms.predicate in categories):
        column = atoms.arguments[-1]
        codes, rows = np.unique(column.numbers, return_index=True)
        for value, row in zip(Column(codes, column.names).texts(), rows, strict=True):
            if value not in categories[atoms.predicate]:
                place = "" if atoms.examples is None else f"molecule {atoms.examples[row]}: "
                warn(
                    f"{place}warning: '{value}' was not among the training values of '{atoms.predicate}', "
                    "so it has no weights [-Wunseen-category]"
                )
