"""Reads molecules into arrays, in bulk. RDKit holds Python's lock, so a long list is shared among processes.

What is read depends on what a molecule is, not on how RDKit holds it: hydrogens are counted, rings are aromatic, and
stereochemistry goes by the labels of Cahn, Ingold and Prelog.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from lrnn.columns import Integers, Reals, check_ordered
from lrnn.errors import Error, InputError

LEAST_SHARE = 1000  # molecules: fewer would not pay for starting a process
MOST_CIP_STEPS = 1_250_000  # about a second; some symmetric cages would take hours
CHIRALITIES, BOND_STEREOS = ("none", "r", "s"), ("none", "e", "z")
RINGS = ("acyclic", "aliphatic", "aromatic")

# The columns of `Structures.atoms` and, after the two ends, of `Structures.bonds`; each with the name of a code.
ATOM_FEATURES: dict[str, Callable[[int], object]] = {
    "element": lambda number: chem().GetPeriodicTable().GetElementSymbol(number) if number else "any",
    "degree": int,
    "hydrogens": int,
    "charge": int,
    "hybridisation": lambda code: chem().HybridizationType.values[code],
    "ring": RINGS.__getitem__,
    "ring_size": int,
    "chirality": CHIRALITIES.__getitem__,
}
BOND_FEATURES: dict[str, Callable[[int], object]] = {
    "bond_type": lambda code: chem().BondType.values[code],
    "bond_conjugation": ("isolated", "conjugated").__getitem__,
    "bond_stereo": BOND_STEREOS.__getitem__,
}

ATOM_PROPERTIES = ("logp", "refractivity", "polar_area", "partial_charge")


class Request(NamedTuple):
    """What to read beside the features."""

    smarts: tuple[str, ...] = ()
    descriptors: tuple[str, ...] = ()
    with_properties: bool = False


class Structures(NamedTuple):
    """Some molecules, one after another."""

    atom_counts: Integers
    bond_counts: Integers
    atoms: Integers  # a row for each: ATOM_FEATURES, then for each pattern whether the atom lies in a match
    bonds: Integers  # a row for each: its two atoms, counted within the molecule, then BOND_FEATURES
    properties: Reals  # a row of ATOM_PROPERTIES for each atom, if they were requested
    descriptors: Reals  # a row for each molecule

    def each(self) -> Iterator["Structures"]:
        """One molecule at a time."""
        arrays: tuple[Any, ...] = self
        atom_ends, bond_ends = (np.r_[0, counts.cumsum()] for counts in (self.atom_counts, self.bond_counts))
        for number, (atom_rows, bond_rows) in enumerate(zip(pairwise(atom_ends), pairwise(bond_ends), strict=True)):
            own, atoms, bonds = slice(number, number + 1), slice(*atom_rows), slice(*bond_rows)
            parts = own, own, atoms, bonds, atoms, own
            yield Structures(*(array[part] for array, part in zip(arrays, parts, strict=True)))

    def repeated(self, times: int) -> "Structures":
        arrays: tuple[Any, ...] = self
        return Structures(*(np.concatenate([array] * times) for array in arrays))


# ---- One molecule ----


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
    copy = chem().RemoveHs(molecule, hydrogen_parameters())
    chem().SetDoubleBondNeighborDirections(copy)  # the next call forgets an E or a Z that no directions state
    chem().AssignStereochemistry(copy, cleanIt=True, force=True)
    return copy


def as_parsed(molecule: Any) -> Any:
    """What one of RDKit's parsers gave, which is sanitised already; None if that is no molecule."""
    if molecule is None or molecule.GetNumAtoms() == 0:
        return None
    return molecule if molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms() else normalised(molecule)


def parse_smiles(smiles: str) -> Any:
    """None if it is no molecule."""
    return as_parsed(chem().MolFromSmiles(smiles, smiles_parameters())) if smiles.isascii() else None


def molecule_of(item: Any, number: int) -> Any:
    """A molecule of our own, from one of RDKit's or from SMILES."""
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


def as_given(item: Any) -> Any:
    """RDKit's own molecule for an item that `molecule_of` has taken. It keeps isotopes of hydrogen."""
    return chem().MolFromSmiles(item.strip(), smiles_parameters()) if isinstance(item, str) else item


def listed_molecules(items: Any) -> list[Any]:
    """Molecules or SMILES strings, or just one."""
    if hasattr(items, "columns"):  # whose items would be the names of its columns
        raise InputError("a frame is not a list of molecules: give its column of SMILES")
    check_ordered(items, "the molecules")
    return [items] if isinstance(items, str) or hasattr(items, "GetAtoms") else list(items)


def label_code(item: Any, names: tuple[str, ...]) -> int:
    label = item.GetProp("_CIPCode").lower() if item.HasProp("_CIPCode") else ""
    return names.index(label) if label in names else 0


def label_stereo(molecule: Any, number: int, atoms: list[list[int]], bonds: list[list[int]]) -> None:
    """The last code of a row is RDKit's mark, which depends on the order of the atoms. A label takes its place."""
    from rdkit.Chem import rdCIPLabeler

    try:
        rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=MOST_CIP_STEPS)
    except RuntimeError as error:
        raise InputError(f"molecule {number}: {error}; remove its stereochemistry") from None
    for rows, item_at, names in (
        (atoms, molecule.GetAtomWithIdx, CHIRALITIES),
        (bonds, molecule.GetBondWithIdx, BOND_STEREOS),
    ):
        for index, row in enumerate(rows):
            row[-1] = row[-1] and label_code(item_at(index), names)


def read_molecule(molecule: Any, number: int) -> tuple[list[list[int]], list[list[int]]]:
    """The rows of its atoms and its bonds. RDKit's iterators would take longer than all of these calls."""
    count = molecule.GetNumAtoms()
    ring_sizes = map(molecule.GetRingInfo().MinAtomRingSize, range(count))
    atoms = [
        [
            atom.GetAtomicNum(),
            atom.GetDegree(),
            atom.GetTotalNumHs(),
            atom.GetFormalCharge(),
            atom.GetHybridization(),
            size and 1 + atom.GetIsAromatic(),
            size,
            atom.GetChiralTag(),
        ]
        for atom, size in zip(map(molecule.GetAtomWithIdx, range(count)), ring_sizes, strict=True)
    ]
    bonds = [
        [bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType(), bond.GetIsConjugated(), bond.GetStereo()]
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    if any(row[-1] for row in atoms) or any(row[-1] for row in bonds):
        label_stereo(molecule, number, atoms, bonds)
    return atoms, bonds


def atom_properties(molecule: Any) -> list[float]:
    """Atom by atom: its share of Crippen's logP and refractivity and of Ertl's area, and Gasteiger's charge."""
    from rdkit.Chem import rdMolDescriptors, rdPartialCharges

    rdPartialCharges.ComputeGasteigerCharges(molecule)
    shares = zip(
        rdMolDescriptors._CalcCrippenContribs(molecule), rdMolDescriptors._CalcTPSAContribs(molecule), strict=True
    )
    numbers: list[float] = []
    for index, (crippen, area) in enumerate(shares):
        numbers += *crippen, area, molecule.GetAtomWithIdx(index).GetDoubleProp("_GasteigerCharge")
    return numbers


def pattern_of(smarts: str) -> Any:
    """Its hydrogen atoms become counts, as the molecules' do."""
    is_word = isinstance(smarts, str) and len(smarts.split()) == 1
    with chem().rdBase.BlockLogs():
        pattern = chem().MolFromSmarts(smarts, mergeHs=True) if is_word else None
    if pattern is None:
        raise InputError(f"the pattern {smarts!r:.80} is not SMARTS that RDKit can read")
    return pattern


def descriptor_of(name: str) -> Callable[[Any], float]:
    from rdkit.Chem import Descriptors

    functions: dict[str, Callable[[Any], float]] = dict(Descriptors.descList)
    if name not in functions:
        raise InputError(f"RDKit has no descriptor {name!r}; give one such as 'MolLogP', or a column of your own")
    return functions[name]


# ---- Many ----


def read_share(items: Sequence[Any], first: int, request: Request) -> Structures:
    """`first` is the number of the first molecule, for messages."""
    patterns, functions = list(map(pattern_of, request.smarts)), list(map(descriptor_of, request.descriptors))
    counts, numbers = [], []
    atom_codes: list[int] = []
    bond_codes: list[int] = []
    properties: list[float] = []
    for number, item in enumerate(items, first):
        molecule = molecule_of(item, number)
        with_isotopes = chem().RemoveHs(as_given(item)) if functions else None
        numbers.append([function(with_isotopes) for function in functions])
        atoms, bonds = read_molecule(molecule, number)
        properties += atom_properties(molecule) if request.with_properties else []
        for pattern in patterns:
            matched = set().union(*molecule.GetSubstructMatches(pattern, useChirality=True, maxMatches=0))
            for index, row in enumerate(atoms):
                row.append(index in matched)
        counts.append((len(atoms), len(bonds)))
        atom_codes += chain.from_iterable(atoms)
        bond_codes += chain.from_iterable(bonds)
    atom_counts, bond_counts = np.array(counts, np.int64).reshape(-1, 2).T
    return Structures(
        atom_counts,
        bond_counts,
        np.fromiter(atom_codes, np.int64).reshape(-1, len(ATOM_FEATURES) + len(patterns)),
        np.fromiter(bond_codes, np.int64).reshape(-1, 2 + len(BOND_FEATURES)),
        np.nan_to_num(np.array(properties), posinf=0, neginf=0).reshape(-1, len(ATOM_PROPERTIES)),  # as for metals
        np.array(numbers, float).reshape(len(items), len(functions)),
    )


def read_elsewhere(*arguments: Any) -> Structures | None:
    """`read_share` in a new process; None if that fails. A fork could hang, and multiprocessing reruns the script."""
    try:
        done = subprocess.run(
            [sys.executable, "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps(arguments),
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            cwd=os.path.dirname(os.path.dirname(__file__)),  # which is searched first for modules
            capture_output=True,
            check=True,
        )
        return Structures(*pickle.loads(done.stdout))
    except (OSError, subprocess.SubprocessError, pickle.PickleError, TypeError, AttributeError, EOFError):
        return None


def serve() -> None:
    pickle.dump(read_share(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def usable_processors() -> int:
    """As in the runtime, $OMP_NUM_THREADS has the last word, since joblib sets it for its workers."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_structures(items: Sequence[Any], request: Request, processes: int | None = None) -> Structures:
    """A share that fails elsewhere is read again here, so the error is that of the first faulty molecule."""
    count = max(1, min(int(processes or 0) or usable_processors(), len(items) // LEAST_SHARE))
    if getattr(sys, "frozen", False):  # sys.executable is the application
        count = 1
    starts = [len(items) * share // count for share in range(count + 1)]
    shares = [(items[start:end], start, request) for start, end in pairwise(starts)]
    with ThreadPoolExecutor(count) as pool:
        pending = [pool.submit(read_elsewhere, *share) for share in shares[1:]]
        parts = [read_share(*shares[0])]
        parts += [other.result() or read_share(*share) for other, share in zip(pending, shares[1:], strict=True)]
    return Structures(*map(np.concatenate, zip(*parts, strict=True)))
