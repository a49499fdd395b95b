"""Brings the many forms of X and y down to the three that the C API takes."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrnn.adapters import from_pyg, from_rdkit, is_graph
from lrnn.columns import reals_of
from lrnn.data import Data, Files, Text, split_fact
from lrnn.errors import InputError
from lrnn.spelling import atom_text, atom_texts, value_text

Source = Data | Files | Text
Query = str | tuple[Any, ...]


def is_path(source: object) -> bool:
    """A string is a path if something is there, or if it could be no statement."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    return os.path.exists(source) or bool(re.fullmatch(r"(?!.*(?::-|<=|←|\. |%))[^\n(]*[^\s.\])}>]", source))


def from_strings(examples: list[str], y: ArrayLike | None, query: Query | None) -> Text:
    text = "".join(f"{example}\n" if example.rstrip().endswith(".") else f"{example}.\n" for example in examples)
    if query is None:
        if y is not None:
            raise no_query()
        return Text(text)
    if empty := [number for number, example in enumerate(examples) if not example.strip()]:
        raise InputError(f"example {empty[0]} is empty, which only a list of tuples can be")
    predicate, *constants = split_fact(query)[0]
    atom = atom_text(predicate, map(str, constants))
    if y is None:
        return Text(text, f"{atom}.\n" * len(examples))
    targets = reals_of(y, "the targets")
    if targets.shape[:1] != (len(examples),):
        raise InputError(f"there are {len(examples)} examples, but the targets have the shape {targets.shape}")
    return Text(text, "".join(f"{value_text(target)} {atom}.\n" for target in targets))


def no_query() -> InputError:
    return InputError("the examples have no queries: give the model one to ask of each, as in query='toxic'")


def from_objects(examples: list[Any], query: Query | None) -> Data:
    if any(hasattr(example, "GetAtoms") for example in examples):
        return from_rdkit(examples, query=query)
    if examples and is_graph(examples[0]):
        return from_pyg(examples, query=None)
    return Data.from_tuples(examples)


def source_of(X: Any, y: ArrayLike | None = None, query: Query | None = None, asks: bool = True) -> Source:
    """With `asks` false, only the facts matter."""
    if isinstance(X, str | os.PathLike):
        X = Files(X) if is_path(X) else Text(str(X))
    if isinstance(X, Files | Text):
        if y is not None:
            raise InputError("files and texts hold their own targets; with y, give a list of examples")
        return X
    if not isinstance(X, Data):
        if hasattr(X, "columns") or not isinstance(X, Iterable):
            raise InputError(f"a {type(X).__name__} is not a list of examples: put its columns in an lrnn.Data")
        examples: list[Any] = [X] if is_graph(X) else list(X)
        if examples and all(isinstance(example, str) for example in examples):
            return from_strings(examples, y, query)
        X = from_objects(examples, query)
    data: Data = X
    if asks and not len(data):
        raise InputError("there are no examples")
    if asks and not data.queries:
        if query is None:
            raise no_query()
        predicate, *constants = split_fact(query)[0]
        asked = Data().add_queries(predicate, *constants, example=np.arange(len(data)))
        data = data.copy()
        data.queries = asked.queries
    return data if y is None else data.with_targets(y)


def folder_part(source: Source, part: str) -> Files | None:
    """A data folder's "validation" or "test" files, if it has them and no part was asked for."""
    if not isinstance(source, Files) or source.queries is not None:
        return None
    names = (f"{'val' if part == 'validation' else part}{kind}.txt" for kind in ("Examples", "Queries"))
    found = any(Path(source.examples, name + suffix).exists() for name in names for suffix in ("", ".gz"))
    return Files(source.examples, part) if found else None


def sample_text(data: Data) -> str:
    """One fact of each table, which is all that the compiler needs to see."""
    first = np.zeros(1, np.int64)
    samples = [atoms.take(first, first) for atoms in data.facts]
    plain = (replace(one, arguments=tuple(replace(c, names=None) for c in one.arguments)) for one in samples)
    return "".join(f"{atom_texts(one)[0]}.\n" for one in plain)
