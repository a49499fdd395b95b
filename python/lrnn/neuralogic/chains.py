"""Finds the functions that PyNeuraLogic's chain pruning would leave out. Its values then differ from ours.

That pruning is on by default. It deletes each neuron that has one input and no weight, and is no output. The neuron's
function goes with it, so an LSTM loses the tanh of its cell, and `GCNConv` the square root of its degrees. Whether an
atom has one input depends on the data, so the same rules mean different things in different examples. We compute the
rules as they are written, and warn.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lrnn.errors import warn
from lrnn.objects.rules import Call, Declaration, Offset, Predicate, Relation, Rule
from lrnn.objects.settings import Function, Metadata, Transformation, functions_of
from lrnn.objects.template import Line

RESHAPING = {"transpose", "slice", "reshape"}  # their neurons are kept
# Those that change a single input.
CHANGING = {function.name for function in functions_of(Transformation).values()} - RESHAPING - {"identity"} | {"count"}


def changing(*functions: Function | None) -> list[str]:
    return [function.name for function in functions if function and function.name in CHANGING]


def lost_with(settings: Metadata, *calls: Call) -> list[str]:
    """The functions that go if a neuron with these settings and expressions is deleted."""
    is_kept = settings.transformation and settings.transformation.name in RESHAPING
    return [] if is_kept else changing(settings.transformation, settings.combination, *(c.function for c in calls))


def parts_of(items: Iterable[Any]) -> Iterator[Any]:
    """The atoms that give values, the offsets, and all expressions at any depth."""
    for item in items:
        if isinstance(item, Call):
            yield from (item, *parts_of(item.inputs))
        elif isinstance(item, Offset) or (isinstance(item, Relation) and not item.predicate.hidden):
            yield item


def is_value(part: Any) -> bool:
    return isinstance(part, Relation) and not part.predicate.special


def lost_in_rule(rule: Rule) -> list[str]:
    """A function of a bare atom is a neuron of its own. All other expressions are part of the rule's neuron."""
    parts = list(parts_of(rule.body))
    calls = [part for part in parts if isinstance(part, Call)]
    on_atoms = (c for c in calls if len(c.inputs) == 1 and is_value(c.inputs[0]) and not c.inputs[0].parameter)
    has_one_input = len({id(part) for part in parts if is_value(part)}) == 1
    is_chain = has_one_input and not any(part.parameter for part in parts)
    return changing(*(call.function for call in on_atoms)) + (lost_with(rule.metadata, *calls) if is_chain else [])


def key_of(predicate: Predicate) -> tuple[str, int]:
    return predicate.name, predicate.arity


def lost_functions(lines: list[Line]) -> Iterator[tuple[str, Line]]:
    """Each with the line that has it. An atom may have one input wherever a rule without a head weight derives it."""
    rules = [line.statement for line in lines if isinstance(line.statement, Rule)]
    read = {key_of(part.predicate) for rule in rules for part in parts_of(rule.body) if is_value(part)}
    inner_links = read & {key_of(rule.head.predicate) for rule in rules if not rule.head.parameter}
    for line in lines:
        statement, names = line.statement, []
        if isinstance(statement, Rule):
            names = lost_in_rule(statement)
        elif isinstance(statement, Declaration) and isinstance(statement.metadata, Metadata):
            names = lost_with(statement.metadata) if key_of(statement.predicate) in inner_links else []
        yield from ((name, line) for name in names)


def lost_aggregations(lines: list[Line]) -> Iterator[tuple[str, Line]]:
    """A count or a softmax of one grounding is 1, but pruning passes the grounding's value on."""
    for line in lines:
        if isinstance(line.statement, Rule):
            yield from ((name, line) for name in changing(line.statement.metadata.aggregation))


def warn_of_pruning(lines: list[Line], model_file: str | None, only_identities: bool) -> None:
    """`only_identities` spares all but aggregations. The rules of a file are not objects, so there any name counts."""
    lost = [*([] if only_identities else lost_functions(lines)), *lost_aggregations(lines)]
    found = [(name, f"{line.origin[0]}:{line.origin[1]}", f"`{line.statement}`") for name, line in lost]
    if model_file and Path(model_file).is_file():
        words = re.findall(r"\w+", Path(model_file).read_text(encoding="utf-8", errors="replace").lower())
        found += [(word, model_file, "this file") for word in words if word in CHANGING]
    for name, place, statement in found[:1]:
        warn(
            f"{place}: warning: under chain_pruning=True, PyNeuraLogic may leave out the {name} of {statement}, "
            "and so compute other values than those here, where every function counts. Weights that were trained "
            "that way do not carry over. With Settings(chain_pruning=False), the two agree [-Wchain-pruning]"
        )
