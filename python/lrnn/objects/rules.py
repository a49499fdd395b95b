"""Atoms, expressions and the statements that are made of them. None changes once it is made.

`text()` gives an object's text as a part of a statement, and `with_weights(change)` gives a copy in which each weight
has passed through `change`, in the order of the text.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from lrnn.columns import reals_of
from lrnn.errors import InputError, Origin, origin
from lrnn.objects.settings import Combination, Function, Metadata, Transformation, functions_of, metadata_of
from lrnn.objects.terms import (
    Comparison,
    Constant,
    Quantity,
    Term,
    Variable,
    check_public,
    side_text,
    term_of,
    term_text,
    word_text,
)
from lrnn.spelling import name_text, value_text

OPERATORS = {"sum": "+", "elproduct": "*", "product": "@"}
# Without quotes, `norm(a)` would be a call, and `import a` would name a file.
KEYWORDS = {function.name for group in (Transformation, Combination) for function in functions_of(group).values()}
KEYWORDS |= {"sigm", "layernorm", "import", "mod"}

# ---- Weights ----


@dataclass(frozen=True, eq=False)
class Weight:
    value: Any  # a tuple is the shape of a random weight; else a number or an array
    name: str | None = None
    is_fixed: bool = False

    @property
    def is_random(self) -> bool:
        return isinstance(self.value, tuple)

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns."""
        sizes: tuple[int, ...] = self.value if self.is_random else np.shape(self.value)
        rows, columns, *_ = (*sizes, 1, 1)
        return rows, columns

    def text(self) -> str:
        if self.is_random:
            text = f"{{{','.join(map(str, self.value))}}}"
        else:
            text = str(self.value) if type(self.value) is int else value_text(self.value)
        text = f"<{text}>" if self.is_fixed else text
        return text if self.name is None else f"${word_text(self.name, r'[A-Za-z0-9_][A-Za-z0-9_-]*', 'w_')}={text}"


Change = Callable[[Weight], Weight]


def weight_of(written: Any) -> Weight:
    """What stands in the brackets of `R.p[2, 3]`, `R.p[0.5]`, `R.p[[1, 2]]` or `R.p["name": 2, 3]`."""
    if type(written) is int or (type(written) is float and written - written == 0):
        return Weight(written)
    if isinstance(written, slice):
        return replace(weight_of(written.stop), name=str(written.start))
    if isinstance(written, tuple) and written and isinstance(written[0], slice):
        return replace(weight_of((written[0].stop, *written[1:])), name=str(written[0].start))
    if isinstance(written, tuple):
        if not 1 <= len(written) <= 2 or not all(isinstance(size, int | np.integer) and size > 0 for size in written):
            raise InputError(f"{written} is no shape, which has one or two sizes; for values give a list, as [[1, 2]]")
        return Weight(tuple(map(operator.index, written)))
    is_plain = type(written) is list and set(map(type, written)) <= {int, float} and math.isfinite(sum(written))
    values = np.array(written, float) if is_plain else reals_of(written, "the numbers in brackets", allows_gaps=True)
    if values.ndim > 2 or not values.size:
        raise InputError(f"a value is a number, a vector or a matrix, but this one has the shape {values.shape}")
    return Weight(values if values.ndim else float(values))


class Offset:
    """A weight that stands alone, as a bias does. It goes in a rule's body, or after a predicate and a `|`.

    `Offset((3,))` is a random column of 3, and `Offset(0.5, fixed=True)` is a constant.
    """

    def __init__(self, value: Any, name: str | None = None, fixed: bool = False) -> None:
        self.parameter = Weight(weight_of(value).value, name, fixed)

    def text(self) -> str:
        return self.parameter.text()

    __repr__ = text

    def with_weights(self, change: Change) -> "Offset":
        weight = change(self.parameter)
        return Offset(weight.value, weight.name, weight.is_fixed)


# ---- Literals ----

AnyLiteral = TypeVar("AnyLiteral", bound="Literal")


class Literal:
    """What an atom and an expression share: a weight, and the operators."""

    parameter: Weight | None
    __iter__ = None  # which `__getitem__` would otherwise stand in for
    __array_ufunc__ = None

    def bare_text(self) -> str:
        raise NotImplementedError

    def weighted(self: AnyLiteral, parameter: Weight) -> AnyLiteral:
        raise NotImplementedError

    def text(self) -> str:
        return self.bare_text() if self.parameter is None else f"{self.parameter.text()} {self.bare_text()}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self.text() == other.text()

    def __hash__(self) -> int:
        return hash(self.text())

    @property
    def weight(self) -> Any:
        """The shape or the value that was given in brackets, or None."""
        return self.parameter and self.parameter.value

    def __getitem__(self: AnyLiteral, written: Any) -> AnyLiteral:
        if self.parameter:
            raise InputError(f"{self.text()} already has a weight")
        return self.weighted(weight_of(written))

    def fixed(self: AnyLiteral) -> AnyLiteral:
        """The same, with a weight that is not learned."""
        if not self.parameter:
            raise InputError(f"{self.text()} has no weight to fix: give one first, as in R.p[0.5].fixed()")
        return self.weighted(Weight(self.parameter.value, self.parameter.name, True))

    @property
    def T(self) -> "Call":
        """The transpose of its value."""
        return Call(Transformation.TRANSP, (self,))

    def __neg__(self) -> "Call":
        return Call(Transformation.REVERSE, (self,))

    def _joined(self, function: Function, other: "Literal") -> "Call":
        if isinstance(self, Call) and self.function == function and not self.parameter:
            return Call(function, (*self.inputs, other))
        return Call(function, (self, other))

    def __add__(self, other: "Literal") -> "Call":
        return self._joined(Combination.SUM, other)

    def __mul__(self, other: "Literal") -> "Call":
        return self._joined(Combination.ELPRODUCT, other)

    def __matmul__(self, other: "Literal") -> "Call":
        return self._joined(Combination.PRODUCT, other)

    def __and__(self, other: Any) -> "RuleBody":
        return RuleBody((self, *items_of(other)))

    def __rand__(self, other: Any) -> "RuleBody":
        return RuleBody(items_of(other)) & self

    def __or__(self, settings: Metadata | Iterable[Function]) -> "RuleBody":
        return RuleBody((self,)) | settings


@dataclass(frozen=True, repr=False)
class Predicate:
    """`R.p / 2`. With `|` it takes settings or an `Offset`, and is then a statement."""

    name: str
    arity: int = 0
    hidden: bool = False
    special: bool = False

    def name_text(self) -> str:
        if self.special:
            return word_text(self.name, r"[a-z]\w*", "special_")
        return f"'{self.name}'" if self.name in KEYWORDS else name_text(self.name)

    def __repr__(self) -> str:
        return f"{self.name_text()}/{self.arity}"

    def __or__(self, settings: "Metadata | Iterable[Function] | Offset") -> "Declaration":
        return Declaration(self, settings if isinstance(settings, Offset) else metadata_of(settings))


def predicate_of(named: "str | Predicate | Relation") -> Predicate:
    return Predicate(named) if isinstance(named, str) else named if isinstance(named, Predicate) else named.predicate


@dataclass(frozen=True, eq=False, repr=False)
class Relation(Literal):
    """An atom, perhaps with a weight. It is a fact, a query, a literal of a body, or with `<=` the head of a rule."""

    predicate: Predicate
    terms: tuple[Term, ...] = ()
    parameter: Weight | None = None
    negated: bool = False

    def __call__(self, *terms: Any) -> "Relation":
        if self.terms or self.parameter:
            raise InputError(f"{self.text()} takes no more arguments: they come once and first, as in R.p(V.X)[2, 3]")
        flat: list[Any] = []
        for term in terms:
            is_one = isinstance(term, int | str | bytes) or not isinstance(term, Iterable)
            flat.extend([term] if is_one or getattr(term, "ndim", 1) == 0 else term)
        name = self.predicate
        predicate = Predicate(name.name, len(flat), name.hidden, name.special)
        return Relation(predicate, tuple(map(term_of, flat)), None, self.negated)

    def weighted(self, parameter: Weight) -> "Relation":
        return Relation(self.predicate, self.terms, parameter, self.negated)

    def __invert__(self) -> "Relation":
        return Relation(replace(self.predicate, hidden=True), self.terms, self.parameter, not self.negated)

    def __truediv__(self, arity: int) -> Predicate:
        if self.terms or self.parameter or not isinstance(arity, int) or arity < 0:
            raise InputError(
                f"a predicate is a bare name and a count of arguments, as R.p / 2, not {self.text()} / {arity}"
            )
        return replace(self.predicate, arity=arity)

    def __le__(self, body: Any) -> "Rule":
        return Rule(self, items_of(body), body.metadata if isinstance(body, RuleBody) else Metadata())

    def atom_text(self) -> str:
        """Without its weight and its marks."""
        return self.predicate.name_text() + (f"({', '.join(map(term_text, self.terms))})" if self.terms else "")

    def bare_text(self) -> str:
        mark = "!" if self.negated else "*" if self.predicate.hidden else ""
        return mark + "@" * self.predicate.special + self.atom_text()

    def __repr__(self) -> str:
        return f"{self.text()}."

    def with_weights(self, change: Change) -> "Relation":
        return self.weighted(change(self.parameter)) if self.parameter else self

    def check_as_data(self) -> None:
        if self.parameter and self.parameter.is_random:
            raise InputError(f"{self} has a shape in place of a value; give a list, or move it to the template")
        if self.negated or self.predicate.special:
            raise InputError(f"{self} is a test, which only a rule can have; an atom is false if it is left out")

    def check_ground(self) -> None:
        for term in self.terms:
            if isinstance(term, Variable):
                raise InputError(f"{self} has the variable {term}; for a constant, write Constant({term.name!r})")

    def as_fact(self) -> tuple[tuple[Any, ...], Any]:
        """Its predicate with its constants, and its value or None."""
        self.check_as_data()
        self.check_ground()
        for term in self.terms:
            if isinstance(term, Constant) and term.type:
                raise InputError(
                    f"{self} has a typed constant, which an lrnn.Data cannot hold: give a list of examples"
                )
        return (self.predicate.name, *(getattr(term, "name", term) for term in self.terms)), self.weight


@dataclass(frozen=True, eq=False, repr=False)
class Call(Literal):
    """A function of literals, such as `F.relu(R.a[2, 3] + R.b)`."""

    function: Function
    inputs: tuple[Any, ...]
    parameter: Weight | None = None

    def __post_init__(self) -> None:
        for item in self.inputs:
            if not isinstance(item, Literal):
                raise TypeError(f"{self.function} takes literals, not {item!r}; a number is a weight, as in R.p[2.0]")

    def __call__(self, *terms: Any) -> "Call":
        """As in `R.p.T(V.X)`, the arguments go to the atom."""
        (atom,) = self.inputs
        return replace(self, inputs=(atom(*terms),))

    def weighted(self, parameter: Weight) -> "Call":
        return replace(self, parameter=parameter)

    def bare_text(self) -> str:
        texts = [item.text() for item in self.inputs]
        if self.function.name in OPERATORS and len(texts) > 1:
            return f"({f' {OPERATORS[self.function.name]} '.join(texts)})"
        if self.function.name == "noisyor":  # of bare names, it would be an atom
            pairs = zip(self.inputs, texts, strict=True)
            texts = [f"{text}()" if isinstance(item, Relation) and not item.terms else text for item, text in pairs]
        return self.function.text(*texts)

    def __repr__(self) -> str:
        return self.text()

    def with_weights(self, change: Change) -> "Call":
        parameter = self.parameter and change(self.parameter)
        return Call(self.function, tuple(item.with_weights(change) for item in self.inputs), parameter)


@dataclass(frozen=True)
class Selection:
    """What `Aggregate.top` gives: a condition that binds its terms."""

    chosen: "Aggregate"

    def text(self) -> str:
        return str(self.chosen)


Item = Literal | Offset | Comparison | Selection


def items_of(body: Any) -> tuple[Item, ...]:
    items = body.items if isinstance(body, RuleBody) else tuple(body) if isinstance(body, Iterable) else (body,)
    for item in items:
        if not isinstance(item, Item):
            raise TypeError(f"a body holds atoms, expressions, conditions and offsets, but not {item!r}")
    return items


def body_text(items: Iterable[Item]) -> str:
    return ", ".join(item.text() for item in items)


@dataclass(frozen=True)
class RuleBody:
    """`a & b | settings`, which Python evaluates before the `<=` in front of it."""

    items: tuple[Item, ...]
    metadata: Metadata = field(default_factory=Metadata)

    def __and__(self, other: Any) -> "RuleBody":
        return replace(self, items=self.items + items_of(other))

    def __or__(self, settings: Metadata | Iterable[Function]) -> "RuleBody":
        return replace(self, metadata=metadata_of(settings))


class Aggregate(Quantity):
    """A number from all matches of a body, for a condition, as in `V.N == Aggregate.count(V.Y, R.edge(V.X, V.Y))`.

    The first argument is a term or a tuple of terms, and each different tuple counts once.
    """

    def __init__(self, name: str, terms: Any, body: Iterable[Any]) -> None:
        listed = terms if isinstance(terms, tuple | list) else [terms]
        items = (item for part in body for item in items_of(part))
        self._text = f"{name}{{{', '.join(map(side_text, listed))} : {body_text(items)}}}"

    def __str__(self) -> str:
        return self._text

    @classmethod
    def count(cls, terms: Any, *body: Any) -> "Aggregate":
        """The number of tuples."""
        return cls("count", terms, body)

    @classmethod
    def sum(cls, terms: Any, *body: Any) -> "Aggregate":
        """The sum of the tuples' first terms."""
        return cls("sum", terms, body)

    @classmethod
    def min(cls, terms: Any, *body: Any) -> "Aggregate":
        """The least of the tuples' first terms."""
        return cls("min", terms, body)

    @classmethod
    def max(cls, terms: Any, *body: Any) -> "Aggregate":
        """The greatest of the tuples' first terms."""
        return cls("max", terms, body)

    @classmethod
    def top(cls, count: int, variables: Any, *body: Any) -> Selection:
        """Not a number but a condition, which binds the variables to each of the `count` greatest tuples."""
        return Selection(cls(f"top({operator.index(count)})", variables, body))


# ---- Statements ----


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """`head <= body`. With `|` it gives a new rule that has those settings, and with `&` one with a longer body."""

    head: Relation
    body: tuple[Item, ...]
    metadata: Metadata = field(default_factory=Metadata)
    origin: Origin = field(default_factory=origin)
    varied_at: list[Origin] = field(default_factory=list, init=False)  # where PyNeuraLogic would have changed it

    def _varied(self, **changes: Any) -> "Rule":
        self.varied_at.append(origin())
        return replace(self, **changes)

    def __and__(self, other: Any) -> "Rule":
        return self._varied(body=self.body + items_of(other))

    def __or__(self, settings: Metadata | Iterable[Function]) -> "Rule":
        return self._varied(metadata=metadata_of(settings))

    def __bool__(self) -> bool:
        raise TypeError("a rule is not a truth value: `a <= b <= c` is two rules, to be written apart")

    def __repr__(self) -> str:
        text = f"{self.head.text()} :- {body_text(self.body)}." if self.body else repr(self.head)
        return f"{text} {self.metadata}" if self.metadata and self.body else text

    def with_weights(self, change: Change) -> "Rule":
        head = self.head.with_weights(change)
        body = (item.with_weights(change) if isinstance(item, Relation | Call | Offset) else item for item in self.body)
        return replace(self, head=head, body=tuple(body))

    def with_shared_names(self, prefix: str) -> "Rule":
        """In expressions, an object that is used twice has one weight. In the text, that takes a name."""
        if not any(isinstance(item, Call) and len(weights_of(item)) > 1 for item in self.body):
            return self
        uses = Counter(weight for item in self.body if isinstance(item, Call) for weight in weights_of(item))
        shared = [weight for weight, count in uses.items() if count > 1 and weight.name is None]
        named = {weight: replace(weight, name=f"{prefix}_{number}") for number, weight in enumerate(shared, 1)}
        return replace(self.with_weights(lambda weight: named.get(weight, weight)), head=self.head)


class Constraint:
    """`Constraint(a, b)` is `:- a, b.`: no answer set may make all of the body true."""

    def __init__(self, *body: Any) -> None:
        self.body, self.origin = tuple(item for part in body for item in items_of(part)), origin()

    def __repr__(self) -> str:
        return f":- {body_text(self.body)}."

    def with_weights(self, change: Change) -> "Constraint":
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Declaration:
    """`R.p / 2 | settings`, or `R.p / 2 | Offset(...)`."""

    predicate: Predicate
    metadata: Metadata | Offset
    origin: Origin = field(default_factory=origin)

    def __repr__(self) -> str:
        return f"{self.predicate} {self.metadata}"

    def with_weights(self, change: Change) -> "Declaration":
        return replace(self, metadata=self.metadata.with_weights(change)) if isinstance(self.metadata, Offset) else self


def weights_of(part: Any) -> list[Weight]:
    found: list[Weight] = []

    def note(weight: Weight) -> Weight:
        found.append(weight)
        return weight

    part.with_weights(note)
    return found


# ---- Naming atoms ----


class Relations:
    """`R.bond` is the atom `bond`, and `R.bond(V.X, "a")` gives it arguments.

    `R.hidden.bond` and `R._bond` are hidden, and `R.special.lt` is the special literal `@lt`.
    `R.special.element(vector, V.D)` gives each element of an expression's value, with its number in `D`.
    """

    def __init__(self, hidden: bool = False) -> None:
        self._is_hidden_ = hidden  # a name that no predicate would have

    def get(self, name: str) -> Relation:
        """The atom of any name, such as "hidden", "get" or one that is not known in advance."""
        if not isinstance(name, str) or not name.removeprefix("_"):
            raise InputError(f"a predicate must be a name, not {name!r}")
        return Relation(Predicate(name.removeprefix("_"), hidden=self._is_hidden_ or name[0] == "_"))

    @property
    def hidden(self) -> "Relations":
        """The same names, for literals that must hold but give no value."""
        return type(self)(hidden=True)

    @property
    def special(self) -> "SpecialRelations":
        """The special literals, and the heads `@embed...`."""
        return SpecialRelations(self._is_hidden_)

    def __getattr__(self, name: str) -> Relation:
        check_public(name)
        vars(self)[name] = atom = self.get(name)  # so that Python finds it at once the next time
        return atom


class SpecialRelations(Relations):
    def get(self, name: str) -> Relation:
        name = {"_in": "in", "truepred": "true"}.get(name, name)  # `in` is a keyword of Python
        return Relation(replace(super().get(name).predicate, special=True))

    def element(self, vector: Literal, number: Any) -> Call:
        return Call(Function("@element", "transformation", parameters=(side_text(number),)), (vector,))


R = Relations()
