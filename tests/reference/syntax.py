"""The tree of a template and of its data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Shape = tuple[int, int]
Predicate = tuple[str, int]
SCALAR: Shape = (1, 1)


class Invalid(Exception):
    """The language gives this input no value, or none that can be known without the compiler's random numbers."""


class Value(NamedTuple):
    shape: Shape
    numbers: tuple[float, ...]


ONE = Value(SCALAR, (1.0,))


@dataclass(frozen=True, eq=False)
class Weight:
    """Weights are told apart by identity: all uses of a name are one object."""

    value: Value
    fixed: bool = False
    name: str | None = None


class Term(NamedTuple):
    name: str
    is_variable: bool = False
    type: str | None = None


ANYTHING = Term("_", True)
ALL_VARIABLES = Term("...")


class Atom(NamedTuple):
    name: str
    constants: tuple[str, ...]

    @property
    def predicate(self) -> Predicate:
        return (self.name, len(self.constants))

    @property
    def literal(self) -> Literal:
        return Literal(self.name, tuple(map(Term, self.constants)))


@dataclass(frozen=True)
class Literal:
    name: str
    terms: tuple[Term, ...] = ()
    sign: str = ""  # "", "!" or "~"
    hidden: bool = False
    special: bool = False  # written with @; in a head, that means @embed
    weight: Weight | None = None

    @property
    def predicate(self) -> Predicate:
        return (self.name, len(self.terms))

    @property
    def visible(self) -> bool:
        has_value = not self.special or self.name.endswith("_eval") or self.is_index
        return not self.hidden and self.sign != "!" and has_value

    @property
    def is_index(self) -> bool:
        """`@element(x, I)` is read as a call with two inputs: x, and this literal over I."""
        return self.special and self.name == "element"

    @property
    def binds(self) -> bool:
        return not self.special and self.sign != "!"

    @property
    def variables(self) -> list[str]:
        return [term.name for term in self.terms if term.is_variable]

    def ground(self, binding: dict[str, str]) -> Atom:
        return Atom(self.name, tuple([binding[t.name] if t.is_variable else t.name for t in self.terms]))


class Function(NamedTuple):
    name: str
    options: tuple[tuple[str, Any], ...] = ()

    def option(self, key: str) -> Any:
        return dict(self.options).get(key)


@dataclass(frozen=True)
class Call:
    """A transformation of one input, or a combination of several. `+`, `*` and `@` are calls too."""

    function: Function
    inputs: tuple[Literal | Call, ...]
    weight: Weight | None = None


Node = Literal | Call


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Aggregate:
    """`count`, `sum`, `min` and `max` are terms. `top` is a condition, which gives values to its own terms."""

    name: str
    terms: tuple[Expression, ...]
    literals: tuple[Literal, ...]
    conditions: tuple[Condition, ...] = ()
    most: int = 1


@dataclass(frozen=True)
class Comparison:
    symbol: str
    left: Expression
    right: Expression


Expression = Term | Operation | Aggregate
Condition = Comparison | Aggregate
VIOLATION = Literal(":-")  # the head of every constraint


def leaves(tree: Expression | Condition) -> list[Term | Aggregate]:
    return [*leaves(tree.left), *leaves(tree.right)] if isinstance(tree, Operation | Comparison) else [tree]


def walk(nodes: tuple[Node, ...]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Call):
            yield from walk(node.inputs)


@dataclass(frozen=True, eq=False)
class Rule:
    """A template fact is a rule with an empty body."""

    head: Literal
    body: tuple[Node, ...] = ()
    offset: Weight | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()

    @property
    def literals(self) -> list[Literal]:
        return [node for node in walk(self.body) if isinstance(node, Literal)]

    @property
    def visible(self) -> list[Literal]:
        return [literal for literal in self.literals if literal.visible]

    @property
    def is_ground_fact(self) -> bool:
        return not self.body and not self.conditions and not self.head.variables

    @property
    def weights(self) -> list[Weight]:
        written = [self.head.weight, *(node.weight for node in walk(self.body)), self.offset]
        return [weight for weight in written if weight]


@dataclass
class Template:
    preset: str
    rules: list[Rule] = field(default_factory=list)
    settings: dict[Predicate, dict[str, Any]] = field(default_factory=dict)  # "offset" is a Weight
    answer_sets: str = "max"


@dataclass(frozen=True)
class Fact:
    """A fact of an example, or a query, whose value is its target."""

    literal: Literal
    value: Value | None = None


@dataclass
class Data:
    examples: list[list[Fact]]
    queries: list[tuple[int, Fact]]  # each with the index of its example
