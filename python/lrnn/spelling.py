"""Atoms and values as data files spell them."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from lrnn.columns import Atoms, Reals
from lrnn.errors import InputError

WORD = re.compile(r"[a-z]\w*", re.ASCII)
WORD_OR_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|[^(),\s]+""")


def name_text(name: str) -> str:
    if WORD.fullmatch(name):
        return name
    if ("'" in name and '"' in name) or re.search(r"[\r\n\0]", name):
        raise InputError(f"{name!r} cannot be written in a data file, where a name has one line and one kind of quote")
    return f'"{name}"' if "'" in name else f"'{name}'"


def atom_text(predicate: str, constants: Iterable[str]) -> str:
    terms = ", ".join(name if name.isascii() and name.isdigit() else name_text(name) for name in constants)
    return name_text(predicate) + (f"({terms})" if terms else "")


def words_of(atom: str) -> list[str]:
    """The predicate and the arguments of an atom's text, as they are spelt."""
    return WORD_OR_QUOTED.findall(atom)


def by_target(atoms: Iterable[str], names: Iterable[str] = ()) -> dict[str, list[int]]:
    """The positions of each target's queries. Scores name one as `toxic/1`, or among `names` as `y(_,toxic)`."""
    patterns = {tuple(words_of(name)): name for name in names if name.endswith(")")}
    samples = {(words[0], len(words)): words for words in patterns}  # a predicate's all have `_` in the same places
    positions = defaultdict(list)
    for position, words in enumerate(map(words_of, atoms)):
        sample = samples.get((words[0], len(words)), ())
        pattern = tuple("_" if place == "_" else word for word, place in zip(words, sample, strict=False))
        positions[patterns.get(pattern) or f"{words[0]}/{len(words) - 1}"].append(position)
    return dict(positions)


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
