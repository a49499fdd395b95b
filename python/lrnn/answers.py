"""The answers to a query with variables: one row for each true atom that matches it."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from lrnn import capi
from lrnn.data import Data, Text
from lrnn.display import table_html
from lrnn.errors import InputError
from lrnn.grounded import IDLE_PARTS, Grounded, folder_part, opened
from lrnn.inputs import Source, examples_of
from lrnn.instance import Instance
from lrnn.objects.rules import R, Relation
from lrnn.spelling import words_of

QUOTED = re.compile(r"""('[^']*'|"[^"]*")""")
TYPE = re.compile(QUOTED.pattern + r"""|[^\s(),:'"]+\s*:\s*""")


class Answers(list[tuple[Any, ...]]):
    """A list of tuples: the example, the constant of each variable, and the value. `columns` has their names.

    A constant is an `int` or a `float` if it is spelt as Python spells that number, and otherwise a string.
    """

    def __init__(self, rows: Iterable[tuple[Any, ...]] = (), columns: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.columns = list(columns)

    def to_frame(self) -> Any:
        """The same as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self, columns=self.columns)

    def _repr_html_(self) -> str:
        return table_html(self.columns, self)


def constant_of(word: str) -> int | float | str:
    name = word[1:-1] if word[0] in "'\"" else word
    if re.fullmatch(r"0|-?[1-9]\d{0,99}", name, re.ASCII):
        return int(name)
    is_float = re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", name, re.ASCII) and repr(float(name)) == name
    return float(name) if is_float and not float(name).is_integer() else name  # 7.0 would go back in as 7


def pattern_of(query: Any) -> str:
    if isinstance(query, tuple) and query and isinstance(query[0], str):
        query = R.get(query[0])(*query[1:])
    if isinstance(query, Relation) and not query.negated:
        query = query.atom_text()
    if not isinstance(query, str) or not (words := words_of(query)) or re.search(r"/\d+$", words[0]):
        raise InputError(f"the query must be an atom, as 'path(a, X)' or R.path('a', V.X), and not {query!r}")
    if re.search(r"\)\s*,", QUOTED.sub("", query)):
        raise InputError(f"the query must be one atom; to ask for {query!r}, make it the body of a rule")
    return query.strip().removesuffix(".")


def variables_of(pattern: str) -> dict[str, int]:
    """Where each named variable first stands among the words of an atom."""
    places: dict[str, int] = {}
    for place, word in enumerate(words_of(TYPE.sub(r"\1", pattern))):
        if place and word != "_" and re.match(r"[A-Z_]", word):
            places.setdefault(word, place)
    return places


def source_of(X: Any) -> Source:
    return Text("") if X is None else X.source if isinstance(X, Grounded) else examples_of(X).source


def readable(instance: Instance, source: Source) -> Source:
    if not isinstance(source, Data):
        return folder_part(instance, source, "test") or source
    data = source.copy()
    data.queries = []
    for atoms in data.facts:  # an example in tables counts only if it has a query, and one on facts costs least
        if (atoms.predicate, len(atoms.arguments)) in instance.shapes:
            each = data.keys or np.arange(len(data))
            return data.add_queries(atoms.predicate, *[0] * len(atoms.arguments), example=each)
    return data.text()


def find_answers(instance: Instance, X: Any, query: Any) -> Answers:
    source, pattern = source_of(X), pattern_of(query)
    places, found = variables_of(pattern), []

    def take(_: object, atom: Any, value: Any) -> int:
        info = atom.contents
        found.append((info.example, info.text, value[0] if info.size == 1 else np.array(value[: info.size])))
        return 0

    instance.check_fitted()
    with opened(instance, readable(instance, source)) as handle:
        asked = capi.encode(pattern if "(" in pattern else f"{pattern}/0")
        unwanted = (*IDLE_PARTS, "underivable-query")
        instance.call_long("data_show", handle, asked, capi.ValueCallback(take), None, unwanted=unwanted)
    keys, constant = source.keys if isinstance(source, Data) else None, cache(constant_of)
    answers = Answers(columns=["example", *places, "value"])
    for example, text, value in found:
        words = words_of(capi.decode(text))
        answers.append((keys[example] if keys else example, *(constant(words[at]) for at in places.values()), value))
    return answers
