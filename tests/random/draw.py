"""What the parts of the generator share: the dice, the predicates so far, and weights of a wanted shape."""

import math
import random
from dataclasses import dataclass
from typing import Any, TypeVar

from reference.syntax import SCALAR, Literal, Shape, Template, Term, Value, Weight

T = TypeVar("T")
WIDTHS = (2, 2, 2, 3, 3, 3, 3, 4, 5, 5, 8, 9, 16, 17)
SYMBOLS = ("a", "b", "c", "ab", "aZ", "d")
NUMBERS = (("0", "1", "2", "3", "4"), ("1", "2", "3", "-1", "0", "10"), ("1", "1.0", "2", "0.5", "1.5", "-2", "+1"))
STRANGERS = ("k", "7")  # constants that templates know and examples mostly lack
TYPES = ("cat", "dog")


@dataclass(frozen=True)
class Freedom:
    """Programs in one template meet only in the domain, so each is told whether it may read it and write to it."""

    reads: bool
    writes: bool
    computes: bool = False  # it may have arithmetic, aggregates, products and elements
    answer_sets: str = ""  # it makes a choice, and this is how the sets' values combine


@dataclass
class Signature:
    name: str
    arity: int
    shape: Shape
    is_input: bool = False
    positive: bool = False  # its values suit log, sqrt and inverse
    takes_facts: bool = True

    def literal(self, terms: list[Term] | tuple[Term, ...], **marks: Any) -> Literal:
        return Literal(self.name, tuple(terms), **marks)


def variable(name: str) -> Term:
    return Term(name, True)


def reaches(source: Shape, target: Shape) -> bool:
    """Whether some weight turns one shape into the other."""
    return source == SCALAR or source[1] == target[1]


class Draw(random.Random):
    def __init__(self, seed: str, name: str, preset: str, freedom: Freedom) -> None:
        super().__init__(seed)
        self.name, self.freedom, self.fuzzy = name, freedom, preset == "fuzzy"
        self.template = Template(preset, answer_sets=freedom.answer_sets or "max")
        self.signatures: list[Signature] = []
        self.named: list[Weight] = []
        self.numeric = self.chance(0.8 if freedom.computes else 0.35)
        pool = [*self.choice(NUMBERS), "a"] if self.numeric else SYMBOLS
        self.constants = self.sample(pool, 3 if freedom.answer_sets else self.randint(3, 5))
        self.types = {c: self.choice(TYPES) for c in self.constants if c[0].isalpha()} if self.chance(0.25) else {}
        self.widths = [] if self.chance(0.3) else self.choices(WIDTHS, k=2)
        self.exotic = self.choice((0.0, 0.5, 1.0, 1.5))  # plain programs are those that the optimiser rewrites most

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def rarely(self, probability: float) -> bool:
        return self.chance(probability * self.exotic)

    def pick(self, odds: dict[T, float]) -> T:
        return self.choices(list(odds), list(odds.values()))[0]

    def constant(self) -> Term:
        return Term(self.choice(STRANGERS if self.chance(0.2) else self.constants))

    def shape(self) -> Shape:
        if not self.widths or self.chance(0.25):
            return SCALAR
        if self.rarely(0.2):
            return (self.choice((1, 2, 3)), self.choice((2, 3, min(self.widths))))
        return (self.choice(self.widths), 1)

    def value(self, shape: Shape, low: float = -1.0, high: float = 1.0) -> Value:
        return Value(shape, tuple(round(self.uniform(low, high), 3) for _ in range(math.prod(shape))))

    def weight(self, shape: Shape, plain: bool = False) -> Weight:
        """A plain weight is learnable and has one use."""
        shared = [weight for weight in self.named if weight.value.shape == shape]
        if not plain and shared and self.chance(0.3):
            return self.choice(shared)
        bound = 1.2 / math.sqrt(shape[1])
        value = self.value(shape, -bound, bound)
        if shape != SCALAR and self.chance(0.08):
            value = Value(shape, tuple(x if self.chance(0.3) else 0.0 for x in value.numbers))
        elif shape == SCALAR and self.chance(0.05):
            value = Value(shape, (self.choice((0.0, 1.0, 1.0, -1.0, 2.0)),))
        if plain or self.chance(0.85):
            return Weight(value, not plain and self.chance(0.15))
        self.named.append(Weight(value, self.chance(0.1), f"{self.name}_w{len(self.named)}"))
        return self.named[-1]

    def adapter(self, source: Shape, target: Shape) -> Weight | None:
        """A weight, or none, under which a value of one shape has the other."""
        if source == target and self.chance(0.7 if source == SCALAR else 0.5):
            return self.weight(SCALAR) if self.chance(0.4) else None
        return self.weight(target if source == SCALAR else (target[0], source[0]))

    def declare(self, stem: str, arity: int, shape: Shape, **traits: bool) -> Signature:
        prefix = "embed_" if stem == "embed" else ""
        return Signature(f"{prefix}{self.name}_{stem[0]}{len(self.signatures)}", arity, shape, **traits)

    def add(self, signature: Signature) -> Signature:
        self.signatures.append(signature)
        return signature

    def new_input(self, arity: int, shape: Shape) -> Signature:
        return self.add(self.declare("input", arity, shape, is_input=True, positive=self.chance(0.3)))

    def settings(self, signature: Signature) -> dict[str, Any]:
        return self.template.settings.setdefault((signature.name, signature.arity), {})
