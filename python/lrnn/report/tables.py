"""Arranges a template's many small tensors as a few tables, labelled by predicate and constant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote as percent_decode

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from lrnn.report.rules import Rule

Tensors = dict[str, NDArray[Any]]
Cells = dict[tuple[str, str], float]
EMBEDDED = re.compile(r"(.*)\[([^\[\]]*)\]", re.DOTALL)
QUOTED = r"""'[^']*'|"[^"]*\""""
FACT = re.compile(rf"""({QUOTED}|[^\s(),'"]+)\(((?:{QUOTED}|[^()'"])+)\)""")  # names the tensor of a fact
ARGUMENT = re.compile(rf"""(?:{QUOTED}|[^,'"])+""")
MAX_CELLS = 4_000_000  # a sparse relation is not spread over a table larger than this


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    values: NDArray[Any]  # NaN where there is no weight
    rows: list[str] = field(default_factory=list)  # none, for the rows of a plain matrix
    columns: list[str] = field(default_factory=list)
    is_embedding: bool = False  # each row places one thing in a space


def some(names: list[str], shown: int = 3) -> str:
    if len(names) <= shown + 1:
        return ", ".join(names)
    return f"{', '.join(names[:shown])} and {len(names) - shown} more"


def natural(name: str) -> list[tuple[int, str]]:
    """A key that sorts c2 before c10."""
    return [(len(part) if i % 2 else 0, part) for i, part in enumerate(re.split(r"([0-9]+)", name.replace("'", "")))]


def blocks(cells: Cells) -> Iterator[tuple[NDArray[Any], list[str], list[str]]]:
    """The parts of a sparse table that share no row or column."""
    graph = nx.Graph(((0, row), (1, column)) for row, column in cells)
    order = {node: position for position, node in enumerate(graph)}
    for part in nx.connected_components(graph):
        rows, columns = ([name for axis, name in sorted(part, key=order.__getitem__) if axis == a] for a in (0, 1))
        rows = rows[: max(1, MAX_CELLS // len(columns))]
        yield np.array([[cells.get((row, column), np.nan) for column in columns] for row in rows]), rows, columns


def stacked(title: str, caption: str, vectors: Tensors) -> Iterator[Table]:
    for size in sorted({vector.size for vector in vectors.values()}):
        rows = [name for name, vector in vectors.items() if vector.size == size]
        values = np.stack([vectors[name].ravel() for name in rows])
        yield Table(title, caption, values, rows, [""] if size == 1 else [], is_embedding=True)


def body_labels(rules: list[Rule]) -> list[str]:
    bodies = ([atom for atom in rule.body if not atom.marks] or rule.body for rule in rules)
    labels = [", ".join(atom.label for atom in body) or "(always)" for body in bodies]
    uses = Counter((rule.head.label, label) for rule, label in zip(rules, labels, strict=True))
    return [
        label if uses[rule.head.label, label] == 1 else f"{rule.head.predicate} rule {rule.number}: {label}"
        for rule, label in zip(rules, labels, strict=True)
    ]


def rule_tables(left: Tensors, rules: list[Rule]) -> Iterator[Table]:
    """Head weights by body: scalars against their heads, and vectors against their elements."""
    rules = [rule for rule in rules if rule.weight in left]
    scalars: Cells = {}
    names: dict[tuple[str, str], str] = {}
    vectors: dict[str, dict[str, str]] = defaultdict(dict)
    for rule, body in zip(rules, body_labels(rules), strict=True):
        name = str(rule.weight)
        if left[name].size == 1:
            scalars[body, rule.head.label], names[body, rule.head.label] = left[name].item(), name
        elif left[name].shape[1] == 1:
            vectors[rule.head.label][body] = name
    shown: set[str] = set()
    for values, bodies, heads in blocks(scalars):
        if values.size > 1:
            caption = "The weight of each rule, by its body and its head."
            yield Table(f"Rules for {some(heads)}", caption, values, bodies, heads, is_embedding=True)
            shown.update(names[body, head] for body in bodies for head in heads if (body, head) in names)
    for head, by_body in vectors.items():
        if len(by_body) > 1:
            caption = "The vector of each rule, by its body."
            yield from stacked(f"Rules for {head}", caption, {body: left[name] for body, name in by_body.items()})
            shown.update(by_body.values())
    for name in shown:
        del left[name]


def unquote(name: str) -> str:
    return name[1:-1] if re.fullmatch(QUOTED, name) else name


def atom_weights(left: Tensors, rules: list[Rule]) -> dict[str, dict[tuple[str, ...], NDArray[Any]]]:
    """Takes the tensors of facts and of embedded atoms, by predicate and arguments."""
    heads = {rule.weight: rule.head.predicate for rule in rules}
    found: dict[str, dict[tuple[str, ...], NDArray[Any]]] = defaultdict(dict)
    for name in sorted(left, key=natural):
        if (embedded := EMBEDDED.fullmatch(name)) and embedded[1] in heads:
            found[heads[embedded[1]]][tuple(map(percent_decode, embedded[2].split(",")))] = left.pop(name)
        elif fact := FACT.fullmatch(name):
            arguments = tuple(map(unquote, ARGUMENT.findall(fact[2])))
            found[f"{unquote(fact[1])}/{len(arguments)}"][arguments] = left.pop(name)
    return found


def atom_tables(predicate: str, atoms: dict[tuple[str, ...], NDArray[Any]]) -> Iterator[Table]:
    cells = {(key[0], ", ".join(key[1:])): w.item() for key, w in atoms.items() if len(key) > 1 and w.size == 1}
    parts = list(blocks(cells))
    if len(cells) < len(atoms) or 2 * len(parts) > len(cells):
        vectors = {", ".join(key): weight for key, weight in atoms.items()}
        yield from stacked(predicate, "The weight of each atom, by its constants.", vectors)
        return
    for values, rows, columns in parts:
        title = predicate if len(parts) == 1 else f"{predicate} for {some(columns)}"
        caption = "The weight of each atom, by its first argument and the rest."
        yield Table(title, caption, values, rows, columns, is_embedding=True)


def matrix_table(name: str, values: NDArray[Any], rules: dict[str, Rule]) -> Table:
    caption = f"{values.shape[0]} × {values.shape[1]}"
    if rule := rules.get(name):
        caption += f", in {rule.head.label} :- {some([atom.label for atom in rule.body], 4)}"
    return Table(name, caption, values)


def without_repeats(scalars: Tensors) -> Tensors:
    """Equal weights whose names differ only in numbers, like the fixed offsets of many rules, share a row."""
    groups: dict[tuple[str, float], list[str]] = defaultdict(list)
    for name, value in scalars.items():
        groups[re.sub(r"[0-9]+", "", name), value.item()].append(name)
    return {some(names, 1): scalars[names[0]] for names in groups.values()}


def weight_tables(tensors: Tensors, rules: list[Rule]) -> list[Table]:
    """Every tensor is in one of them."""
    left = dict(tensors)
    tables = list(rule_tables(left, rules))
    for predicate, atoms in atom_weights(left, rules).items():
        tables += atom_tables(predicate, atoms)
    if scalars := {name: values for name, values in left.items() if values.size == 1}:
        tables += stacked("Other scalars", "Offsets and single weights, by name.", without_repeats(scalars))
    # A body's weight with a `$name` may serve several rules, so it is captioned with none.
    by_name = {name: rule for rule in rules for name in rule.weights if name == rule.weight or ".rule" in name}
    return tables + [matrix_table(name, values, by_name) for name, values in left.items() if values.size > 1]
