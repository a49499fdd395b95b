"""Atoms and values as data files spell them."""

import re
from collections.abc import Container, Iterable

import numpy as np
from numpy.typing import ArrayLike

from lrnn.columns import Atoms, Reals
from lrnn.errors import InputError

WORD = re.compile(r"[a-z]\w*", re.ASCII)
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[(),]|[^(),]+""")


def name_text(name: str) -> str:
    if WORD.fullmatch(name):
        return name
    if ("'" in name and '"' in name) or re.search(r"[\r\n\0]", name):
        raise InputError(f"{name!r} cannot be written in a data file, where a name has one line and one kind of quote")
    return f'"{name}"' if "'" in name else f"'{name}'"


def atom_text(predicate: str, constants: Iterable[str]) -> str:
    terms = ", ".join(name if name.isascii() and name.isdigit() else name_text(name) for name in constants)
    return name_text(predicate) + (f"({terms})" if terms else "")


def target_of(atom: str, names: Container[str]) -> str:
    """What scores call the target of a query: the atom itself if that is among their `names`, or such as `bond/2`."""
    if atom in names:
        return atom
    tokens = TOKEN.findall(atom)
    name = tokens[0][1:-1] if tokens[0][0] in "'\"" else tokens[0]
    return f"{name}/{tokens.count('(') + tokens.count(',')}"


def value_text(value: ArrayLike) -> str:
    return value_texts(np.asarray(value, np.float64)[np.newaxis])[0]


def value_texts(values: Reals) -> list[str]:
    """One for each row. NaN is a gap in a target."""
    rows = values.ravel() if values.size == len(values) else values
    return [repr(row).replace("nan", "?") for row in rows.tolist()]


def atom_texts(atoms: Atoms) -> list[str]:
    rows = zip(*(column.texts() for column in atoms.arguments), strict=True) if atoms.arguments else [()] * atoms.count
    texts = [atom_text(atoms.predicate, row) for row in rows]
    if atoms.values is None:
        return texts
    return [f"{value} {text}" for value, text in zip(value_texts(atoms.values), texts, strict=True)]
