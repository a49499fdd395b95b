"""The heads and bodies of rules, as a trainer's `describe` gives them, with labels for figures."""

from dataclasses import dataclass
from typing import Any

VARIABLE = "·"


@dataclass(frozen=True)
class Atom:
    name: str
    arguments: tuple[str, ...]  # constants, and VARIABLE
    marks: str = ""  # as a template writes them: "!" or "*", then "@"

    @property
    def predicate(self) -> str:
        return f"{self.name}/{len(self.arguments)}"

    @property
    def label(self) -> str:
        """Its predicate, and its constants if it has any."""
        has_constants = set(self.arguments) - {VARIABLE}
        return self.marks + self.name + (f"({', '.join(self.arguments)})" if has_constants else "")


@dataclass(frozen=True)
class Rule:
    number: int  # among its predicate's, from 1
    head: Atom
    body: tuple[Atom, ...]  # the visible literals first
    weight: str | None  # the tensor of its head, if that is learned
    weights: tuple[str, ...]  # all its tensors


def term_label(term: dict[str, Any]) -> str:
    if "variable" in term:
        return VARIABLE
    return f"{term['type']}:{term['constant']}" if term["type"] else str(term["constant"])


def atom_of(literal: dict[str, Any], marks: str = "") -> Atom:
    return Atom(literal["name"], tuple(map(term_label, literal["arguments"])), marks)


def marks_of(literal: dict[str, Any]) -> str:
    has_value = not literal["special"] or literal["name"].endswith("_eval")
    sign = "!" if literal["negated"] else "*" if has_value and not literal["visible"] else ""
    return sign + ("@" if literal["special"] else "")


def read_rules(description: dict[str, Any]) -> list[Rule]:
    """Grouped by their predicates."""
    groups: dict[str, list[Rule]] = {f"{p['name']}/{p['arity']}": [] for p in description["predicates"]}
    for rule in description["rules"]:
        head = atom_of(rule["head"])
        literals = sorted(rule["body"], key=lambda literal: not literal["visible"])
        body = tuple(atom_of(literal, marks_of(literal)) for literal in literals)
        group = groups[head.predicate]
        group.append(Rule(len(group) + 1, head, body, rule["learned_head_weight"], tuple(rule["weights"])))
    return [rule for group in groups.values() for rule in group]
