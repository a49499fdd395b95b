"""Molecules as facts, the same for `lrnn molecules` and for `from_rdkit`.

A molecule's facts depend on what it is, not on how RDKit holds it: hydrogens are counted, and rings are aromatic.
"""

import re
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lrnn.columns import Column
from lrnn.data import Data
from lrnn.errors import Error, InputError, warn

if TYPE_CHECKING:
    from lrnn.model import Model

ATOM_FEATURES: dict[str, Callable[[Any], object]] = {
    "element": lambda atom: atom.GetSymbol() if atom.GetAtomicNum() else "any",
    "degree": lambda atom: atom.GetDegree(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "hybridisation": lambda atom: atom.GetHybridization(),
    "ring": lambda atom: "aromatic" if atom.GetIsAromatic() else "aliphatic" if atom.IsInRing() else "acyclic",
}
FEATURES = {"bond_type", *ATOM_FEATURES}  # predicates whose last argument is a category
PREDICATES = {"molecule", "atom", "atom_molecule", "bond", *FEATURES}
MOLECULE = "m"  # what fact_columns calls each molecule


class Facts(NamedTuple):
    """The facts of one predicate: for each, its example and a constant from each column."""

    predicate: str
    examples: list[int]
    columns: list[list[str]]
    values: None = None


def chem() -> Any:
    try:
        from rdkit import Chem
    except ImportError:
        raise Error("molecules need RDKit: pip install rdkit") from None
    return Chem


@cache
def smiles_parameters() -> Any:
    parameters = chem().SmilesParserParams()
    parameters.parseName = False  # else a space would silently end the molecule
    return parameters


@cache
def hydrogen_parameters() -> Any:
    """RDKit's default keeps some hydrogens as atoms, for the sake of things that the facts do not state."""
    parameters = chem().RemoveHsParameters()
    parameters.removeIsotopes = parameters.removeDefiningBondStereo = parameters.removeDummyNeighbors = True
    parameters.showWarnings = False
    return parameters


def normalised(molecule: Any) -> Any:
    """A sanitised copy without hydrogen atoms. Raises ValueError if it is no valid molecule."""
    return chem().RemoveHs(molecule, hydrogen_parameters())


def as_parsed(molecule: Any) -> Any:
    """What one of RDKit's parsers gave, which is sanitised already; None if that is no molecule."""
    if molecule is None or molecule.GetNumAtoms() == 0:
        return None
    return molecule if molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms() else normalised(molecule)


def parse_smiles(smiles: str) -> Any:
    """None if it is no molecule."""
    return as_parsed(chem().MolFromSmiles(smiles, smiles_parameters())) if smiles.isascii() else None


def molecule_of(item: Any, number: int) -> Any:
    if item is None:
        raise InputError(f"molecule {number} is None, which is what RDKit gives for text that it cannot read")
    if isinstance(item, str):
        if (molecule := parse_smiles(item.strip())) is None:
            raise InputError(f"molecule {number} is {item!r:.60}, which RDKit cannot read as SMILES")
        return molecule
    if not hasattr(item, "GetAtoms"):
        raise InputError(f"molecule {number} is {item!r:.60}, neither an RDKit molecule nor a SMILES string")
    if item.GetNumAtoms() == 0:
        raise InputError(f"molecule {number} has no atoms")
    try:
        return normalised(item)
    except ValueError as error:
        raise InputError(f"molecule {number} is not valid: {error}") from None


def molecules_of(items: Any) -> list[Any]:
    """Molecules or SMILES strings, or just one, ready for `rows_of`."""
    if hasattr(items, "columns"):  # whose items would be the names of its columns
        raise InputError("a frame is not a list of molecules: give its column of SMILES")
    listed = [items] if isinstance(items, str) or hasattr(items, "GetAtoms") else items
    return [molecule_of(item, number) for number, item in enumerate(listed)]


def rows_of(molecule: Any, name: str) -> tuple[list[list[str]], list[list[str]]]:
    """A row for each atom, and one for each direction of each bond."""
    atoms, bonds = [], []
    for index, atom in enumerate(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())), 1):
        features = [str(feature(atom)).lower() for feature in ATOM_FEATURES.values()]
        atoms.append([f"{name}_{features[0]}{index}", name, *features])
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        first, second = atoms[bond.GetBeginAtomIdx()][0], atoms[bond.GetEndAtomIdx()][0]
        kind = str(bond.GetBondType()).lower()
        bonds += [[first, second, kind], [second, first, kind]]
    return atoms, bonds


def fact_columns(molecules: Iterable[Any]) -> list[Facts]:
    """The facts that `lrnn molecules` writes, for RDKit molecules. Each is an example, and is called `m` in it."""
    found: dict[str, list[tuple[int, tuple[str, ...]]]] = defaultdict(list)
    for example, molecule in enumerate(molecules):
        atoms, bonds = rows_of(molecule, MOLECULE)
        found["molecule"].append((example, (MOLECULE,)))
        for atom, *cells in atoms:
            found["atom"].append((example, (atom,)))
            for predicate, cell in zip(["atom_molecule", *ATOM_FEATURES], cells, strict=True):
                found[predicate].append((example, (atom, cell)))
        for first, second, kind in bonds:
            found["bond"].append((example, (first, second)))
            found["bond_type"].append((example, (first, second, kind)))
    return [
        Facts(name, [example for example, _ in facts], [list(c) for c in zip(*(row for _, row in facts), strict=True)])
        for name, facts in found.items()
    ]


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
