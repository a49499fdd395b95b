"""`lrnn molecules`. RDKit reads them, and they go to `lrnnc import` as three tables: molecule, atom and bond.

Only the structure and the targets are passed on, so no other column of the input can leak into the facts.
"""

import argparse
import configparser
import csv
import gzip
import io
import re
import sys
import tempfile
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from lrnn.chemistry import MOLECULE, PREDICATES, rows_of
from lrnn.errors import InputError
from lrnn.structures import ATOM_FEATURES, BOND_FEATURES, as_parsed, chem, parse_smiles
from lrnn.tables import importer_output

KEY = "molecule_id"


class Record(NamedTuple):
    number: int  # its line in a table, or its place in an SDF file
    molecule: Any  # None if RDKit cannot read it
    targets: list[str]
    place: str  # FILE:LINE
    description: str


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


def position_of(names: list[str], wanted: str, path: str, option: str) -> int:
    """Letter case counts only if it must."""
    found = [i for i, name in enumerate(names) if name == wanted]
    found = found or [i for i, name in enumerate(names) if folded(name) == folded(wanted)]
    if not found:
        raise InputError(f"{path}: error: {option}: there is no '{wanted}', only {', '.join(map(repr, names))}")
    if len(found) > 1:
        raise InputError(f"{path}: error: {option}: {len(found)} columns are called '{wanted}'; rename all but one")
    return found[0]


def given(options: argparse.Namespace, *names: str) -> list[str]:
    """Those options, as the importer takes them."""
    arguments = []
    for name in names:
        value = getattr(options, name)
        arguments += [f"--{name}={one}" for one in (value if isinstance(value, list) else [value]) if one is not None]
    return arguments


def table_switches(options: argparse.Namespace) -> list[str]:
    return [f"--{name}" for name in ("header", "no-header", "multiline") if getattr(options, name.replace("-", "_"))]


def read_table(options: argparse.Namespace) -> Iterator[Record]:
    choices = given(options, "target", "category", "number", "missing", "decimal", "encoding") + table_switches(options)
    printed, notes = importer_output([options.input, "--print", *choices])
    sys.stderr.write(notes)
    csv.field_size_limit(max(csv.field_size_limit(), len(printed)))
    (_, *names), *rows = csv.reader(io.StringIO(printed, newline=""))
    likely = [name for name in names if "smiles" in name.lower()]
    wanted = options.smiles or (likely[0] if len(likely) == 1 else "smiles")
    smiles = position_of(names, wanted, options.input, "--smiles")
    targets = [position_of(names, target, options.input, "--target") for target in options.target]
    if smiles in targets:
        raise InputError("the target cannot be the column of SMILES")
    for line, *cells in rows:
        place, description = f"{options.input}:{line}", f"the SMILES {cells[smiles][:60]!r}"
        yield Record(int(line), parse_smiles(cells[smiles]), [cells[at] for at in targets], place, description)


def sdf_content(options: argparse.Namespace) -> bytes:
    """Unpacked, and in UTF-8 if an encoding is given."""
    content = sys.stdin.buffer.read() if options.input == "-" else Path(options.input).read_bytes()
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"{options.input}: error: its gzip data is damaged: {error}") from None
    try:
        return content.decode(options.encoding).encode() if options.encoding else content
    except LookupError:
        raise InputError(f"--encoding: '{options.encoding}' is unknown; try LATIN1, CP1252 or UTF-16") from None
    except UnicodeError as error:
        raise InputError(f"{options.input}: error: it is not in {options.encoding}: {error}") from None


def sdf_blocks(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Each record with its first line. RDKit gets one at a time, as a damaged one can make it skip the next."""
    line = 1
    for block in re.split(rb"\n\$\$\$\$[^\n]*\n?", content):
        if block.strip():
            yield line, block + b"\n\n$$$$\n"
        line += block.count(b"\n") + 2


@contextmanager
def decoding(place: str) -> Iterator[None]:
    """Around reading a record's properties. The values of those that are no targets need not be text."""
    try:
        yield
    except UnicodeDecodeError:
        advice = "name the file's encoding, as in --encoding LATIN1"
        raise InputError(f"{place}: error: a property of this record is not UTF-8; {advice}") from None


def read_sdf(options: argparse.Namespace) -> Iterator[Record]:
    parsed = [
        (f"{options.input}:{line}", next(chem().ForwardSDMolSupplier(io.BytesIO(block)), None))
        for line, block in sdf_blocks(sdf_content(options))
    ]
    properties: set[str] = set()
    for place, molecule in parsed:
        with decoding(place):
            properties.update(molecule.GetPropNames() if molecule else ())
    names = sorted(properties)
    is_read = any(molecule for _, molecule in parsed)
    targets = [names[position_of(names, name, options.input, "--target")] for name in options.target if is_read]
    for number, (place, molecule) in enumerate(parsed, 1):
        with decoding(place):
            values = [molecule.GetProp(name) if molecule and molecule.HasProp(name) else "" for name in targets]
        yield Record(number, as_parsed(molecule), values, place, f"record {number}")


def readable(records: Iterable[Record], options: argparse.Namespace) -> Iterator[Record]:
    """New molecules are there to be predicted, so none of them is left out unless the user says so."""
    complaints, count = [], 0
    for record in records:
        if record.molecule is None:
            complaints.append((record.place, f"{record.description} is no molecule that RDKit can read"))
        else:
            count += 1
            yield record
    if complaints and options.like and not options.skip_unreadable:
        errors = "".join(f"{place}: error: {complaint}\n" for place, complaint in complaints)
        raise InputError(f"{errors}note: these would get no prediction; mend them, or give --skip-unreadable")
    for place, complaint in complaints:
        print(f"{place}: note: {complaint}, and is left out", file=sys.stderr)
    if not count:
        raise InputError(f"{options.input}: error: it holds no molecule that RDKit can read")
    if complaints:
        print(f"left out: {len(complaints)} of {count + len(complaints)} molecules, which RDKit cannot read")


def earlier_import(folder: Path | None) -> configparser.ConfigParser:
    """The import.ini of --like; empty without that option."""
    recipe = configparser.ConfigParser(interpolation=None, delimiters="=")
    try:
        recipe.read_string((folder / "import.ini").read_text(encoding="utf-8") if folder else "")
    except (configparser.Error, UnicodeError, OSError):
        raise InputError(f"{folder}: error: --like: it has no import.ini of an earlier import") from None
    return recipe


def target_columns(options: argparse.Namespace, recipe: configparser.ConfigParser) -> list[str]:
    """What the targets are called in the table of molecules, where the names of the facts are taken."""
    earlier = [folded(group.get("name", "")) for group in recipe.values() if group.get("target") == "true"]
    is_single = len(earlier or options.target) == 1
    columns: list[str] = []
    for name in options.target:
        column = name if name.lower() not in {*PREDICATES, KEY} else "target" if is_single else f"{name}_target"
        if options.like and folded(column) not in earlier:
            raise InputError(f"--target: the earlier import has no target '{name}', only {', '.join(earlier)}")
        if folded(column) in map(folded, columns):
            raise InputError(f"--target: '{name}' is given twice")
        columns.append(column)
    return columns


def write_tables(folder: Path, records: Iterable[Record], targets: list[str]) -> dict[str, list[str]]:
    """Returns, for each file, the place in the input that each row after its header comes from."""
    tables = {
        "molecule.csv": [[KEY, *targets]],
        "atom.csv": [["atom_id", "molecule", *ATOM_FEATURES]],
        "bond.csv": [["first", "second", *BOND_FEATURES]],
    }
    places: dict[str, list[str]] = {file: [] for file in tables}
    for record in records:
        name = f"{MOLECULE}{record.number}"
        molecule = [name, *(target.replace("\n", " ") for target in record.targets)]
        for file, rows in zip(tables, ([molecule], *rows_of(record.molecule, name, record.number)), strict=True):
            tables[file] += rows
            places[file] += [record.place] * len(rows)
    for file, rows in tables.items():
        with open(folder / file, "w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(rows)
    return places


def relocated(messages: str, places: dict[str, list[str]], path: str) -> str:
    """The importer's messages, about the user's file in place of the tables that were made from it."""

    def place(match: re.Match[str]) -> str:
        line = int(match[2] or 0)
        return f"{places[match[1]][line - 2] if line > 1 else path}: "

    return re.sub(rf"^({'|'.join(map(re.escape, places))})(?::(\d+))?: ", place, messages, flags=re.MULTILINE)


def schema_options(options: argparse.Namespace, targets: list[str]) -> list[str]:
    links = [f"atom.molecule=molecule.{KEY}", "bond.first=atom.atom_id", "bond.second=atom.atom_id"]
    categories = [f"atom.{name}" for name in ATOM_FEATURES] + [f"bond.{name}" for name in BOND_FEATURES]
    arguments = [*(f"--link={link}" for link in links), *(f"--category={category}" for category in categories)]
    for option in "target", "category", "number":
        positions = (position_of(options.target, name, "lrnn", f"--{option}") for name in getattr(options, option))
        arguments += [f"--{option}=molecule.{targets[position]}" for position in positions]
    return arguments


def import_molecules(options: argparse.Namespace) -> None:
    is_sdf = options.sdf or options.input.lower().removesuffix(".gz").endswith((".sdf", ".sd"))
    if is_sdf and (options.smiles or table_switches(options)):
        raise InputError("--smiles, --header, --no-header and --multiline are for tables, but this is an SDF file")
    if options.classes:
        options.category = list(dict.fromkeys(options.target + options.category))
    recipe = earlier_import(options.like)
    targets = target_columns(options, recipe)
    choices = given(options, "like", "split", "seed", "parts", "positive")
    choices += given(options, "decimal") if is_sdf else []  # a table's numbers are made plain as it is read
    choices += given(options, "missing") if is_sdf or not options.like else []
    choices += [] if options.like else schema_options(options, targets)
    options.missing = options.missing + recipe.get("import", "missing", fallback="").split(";")[:-1]
    with tempfile.TemporaryDirectory(prefix="lrnn-molecules-") as folder, chem().rdBase.BlockLogs():
        records = readable(read_sdf(options) if is_sdf else read_table(options), options)
        places = write_tables(Path(folder), records, targets)
        reword = partial(relocated, places=places, path=options.input)
        arguments = [*places, *choices, f"--output={options.output.absolute()}"]
        summary, notes = importer_output(arguments, folder=folder, reword=reword)
    sys.stderr.write(notes)
    sys.stdout.write(summary)
