"""Molecules as facts. RDKit reads them, and they go to `lrnnc import` as three tables: molecule, atom and bond.

Only the structure and the target are passed on, so no other column of the input can leak into the facts.
"""

import argparse
import csv
import gzip
import io
import subprocess
import sys
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lrnn.building import find_program
from lrnn.errors import Error, InputError

ATOM_FEATURES: dict[str, Callable[[Any], object]] = {
    "element": lambda atom: atom.GetSymbol() if atom.GetAtomicNum() else "any",
    "degree": lambda atom: atom.GetDegree(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "hybridisation": lambda atom: atom.GetHybridization(),
    "ring": lambda atom: "aromatic" if atom.GetIsAromatic() else "aliphatic" if atom.IsInRing() else "acyclic",
}
PREDICATES = {"molecule", "atom", "atom_molecule", "bond", "bond_type", *ATOM_FEATURES}
MOLECULE = "m"  # what fact_columns calls each molecule

EXAMPLE = """example:
  lrnn molecules compounds.csv --target solubility --split 80,10,10 -o solubility
  lrnnc solubility/template.lrnn -o model
  ./model train solubility -o weights.safetensors
"""


class Facts(NamedTuple):
    """The facts of one predicate: for each, its example and a constant from each column."""

    predicate: str
    examples: list[int]
    columns: list[list[str]]
    values: None = None


class Record(NamedTuple):
    number: int  # its line in a table, or its place in an SDF file
    molecule: Any  # None if RDKit cannot read it
    target: str
    source: str  # how to speak of it in a message


def chem() -> Any:
    try:
        from rdkit import Chem
    except ImportError:
        raise Error("molecules need RDKit: pip install rdkit") from None
    return Chem


def rows_of(molecule: Any, name: str) -> tuple[list[list[str]], list[list[str]]]:
    """A row for each atom, and one for each direction of each bond."""
    atoms, bonds = [], []
    for index in range(molecule.GetNumAtoms()):
        features = [str(feature(molecule.GetAtomWithIdx(index))).lower() for feature in ATOM_FEATURES.values()]
        atoms.append([f"{name}_{features[0]}{index + 1}", name, *features])
    for bond in molecule.GetBonds():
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


def position_of(names: list[str], wanted: str, path: str, option: str) -> int:
    folded = [unicodedata.normalize("NFKC", name).lower() for name in (*names, wanted)]
    if folded[-1] not in folded[:-1]:
        raise InputError(f"{path}: error: {option}: there is no '{wanted}', only {', '.join(map(repr, names))}")
    return folded.index(folded[-1])


def run_importer(*arguments: str, cwd: str | None = None) -> str:
    done = subprocess.run([find_program("lrnnc"), "import", *arguments], cwd=cwd, capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise InputError(messages.strip())
    sys.stderr.write(messages)
    return done.stdout.decode()


def given(options: argparse.Namespace, *names: str) -> list[str]:
    return [f"--{name}={getattr(options, name)}" for name in names if getattr(options, name) is not None]


def read_table(options: argparse.Namespace) -> Iterator[Record]:
    header_option = ["--no-header"] if options.no_header else []
    classes = [f"--category={options.target}"] if options.classes and options.target else []
    printed = run_importer(options.input, "--print", *header_option, *classes, *given(options, "target", "decimal"))
    csv.field_size_limit(max(csv.field_size_limit(), len(printed)))
    (_, *names), *rows = csv.reader(io.StringIO(printed, newline=""))
    likely = [name for name in names if "smiles" in name.lower()]
    wanted = options.smiles or (likely[0] if len(likely) == 1 else "smiles")
    smiles = position_of(names, wanted, options.input, "--smiles")
    target = position_of(names, options.target, options.input, "--target") if options.target else None
    if target == smiles:
        raise InputError("the target cannot be the column of SMILES")
    parameters = chem().SmilesParserParams()
    parameters.parseName = False  # else a space would silently end the molecule
    for line, *cells in rows:
        molecule = chem().MolFromSmiles(cells[smiles], parameters) if cells[smiles].isascii() else None
        source = f"{options.input}:{line}: note: the SMILES {cells[smiles][:60]!r}"
        yield Record(int(line), molecule, "" if target is None else cells[target], source)


def read_sdf(options: argparse.Namespace) -> Iterator[Record]:
    content = sys.stdin.buffer.read() if options.input == "-" else Path(options.input).read_bytes()
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (EOFError, OSError) as error:
        raise InputError(f"{options.input}: error: its gzip data is damaged: {error}") from None
    molecules = list(chem().ForwardSDMolSupplier(io.BytesIO(content)))
    names = sorted({name for molecule in molecules if molecule for name in molecule.GetPropNames()})
    target = options.target and names[position_of(names, options.target, options.input, "--target")]
    for number, molecule in enumerate(molecules, 1):
        value = molecule.GetProp(target) if molecule and target and molecule.HasProp(target) else ""
        yield Record(number, molecule, value, f"{options.input}: note: record {number}")


def write_tables(folder: Path, records: Iterable[Record], target: str) -> None:
    molecules, atoms, bonds = [["molecule_id", target]], [["atom_id", "molecule", *ATOM_FEATURES]], []
    bonds.append(["first", "second", "bond_type"])
    for record in records:
        if record.molecule is None or record.molecule.GetNumAtoms() == 0:
            print(f"{record.source} is no molecule that RDKit can read, and is left out", file=sys.stderr)
            continue
        name = f"{MOLECULE}{record.number}"
        own_atoms, own_bonds = rows_of(record.molecule, name)
        molecules.append([name, record.target])
        atoms += own_atoms
        bonds += own_bonds
    if len(molecules) == 1:
        raise InputError("the input holds no molecule that RDKit can read")
    for name, rows in ("molecule", molecules), ("atom", atoms), ("bond", bonds):
        with open(folder / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)


def schema_options(options: argparse.Namespace, target: str) -> list[str]:
    links = ["atom.molecule=molecule.molecule_id", "bond.first=atom.atom_id", "bond.second=atom.atom_id"]
    categories = [f"atom.{name}" for name in ATOM_FEATURES] + ["bond.bond_type"]
    categories += [f"molecule.{target}"] if options.classes else []
    return [f"--target=molecule.{target}", *(f"--link={x}" for x in links), *(f"--category={x}" for x in categories)]


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="lrnn molecules",
        description="Turns a table of SMILES, or an SDF file, into a data folder with a starter template.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("input", metavar="FILE", help="CSV, TSV or SDF, perhaps gzipped; - is standard input")
    top.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help="the folder to make")
    top.add_argument("--target", metavar="NAME", help="the column or SDF property to predict")
    top.add_argument("--smiles", metavar="COLUMN", help="default: the one with 'smiles' in its name")
    top.add_argument("--sdf", action="store_true", help="the file is SDF, whatever its name")
    top.add_argument("--classes", action="store_true", help="the target's numbers are classes")
    top.add_argument("--positive", metavar="CLASS", help="which of two classes is 1")
    top.add_argument("--split", metavar="80,10,10", help="shares of training, validation and test data")
    top.add_argument("--seed", type=int, metavar="S", help="decides the split (default: 0)")
    top.add_argument("--parts", type=absolute, metavar="FILE", help="a given split, as for `lrnnc import`")
    top.add_argument("--like", type=absolute, metavar="FOLDER", help="treat new data as that earlier import did")
    top.add_argument("--decimal", choices=["point", "comma"], help="the decimal mark, where it is ambiguous")
    top.add_argument("--no-header", action="store_true", help="the first row is data; columns are named 1, 2, ...")
    return top


def absolute(path: str) -> Path:
    return Path(path).absolute()


def main(arguments: list[str]) -> int:
    command = parser()
    options = command.parse_args(arguments)
    if not options.target and not options.like:
        command.error("name the column to predict with --target")
    is_sdf = options.sdf or options.input.lower().removesuffix(".gz").endswith((".sdf", ".sd"))
    target = options.target if options.target and options.target.lower() not in PREDICATES else "target"
    with tempfile.TemporaryDirectory(prefix="lrnn-molecules-") as folder, chem().rdBase.BlockLogs():
        write_tables(Path(folder), read_sdf(options) if is_sdf else read_table(options), target)
        choices = given(options, "like", "split", "seed", "parts", "positive")
        choices += [] if options.like else schema_options(options, target)
        tables = ["molecule.csv", "atom.csv", "bond.csv"]
        print(run_importer(*tables, *choices, f"--output={options.output.absolute()}", cwd=folder), end="")
    return 0
