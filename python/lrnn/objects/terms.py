"""Variables and constants, and the arithmetic and comparisons that are built from them."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from types import EllipsisType
from typing import Any

from lrnn.columns import constant_name
from lrnn.errors import InputError
from lrnn.spelling import name_text

NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


def word_text(name: str, pattern: str, prefix: str) -> str:
    """For names that cannot be quoted. Those that do not match are spelt in hexadecimal, and so stay apart."""
    return name if re.fullmatch(pattern, name, re.ASCII) else f"{prefix}{name.encode().hex()}"


def typed_text(kind: str | None, text: str) -> str:
    return text if kind is None else word_text(kind, r"[a-z]\w*", "type_") + f":{text}"


def constant_text(name: str) -> str:
    return name if NUMBER.fullmatch(name) else name_text(name)


def check_public(name: str) -> None:
    """copy, pickle and NumPy probe objects for special attributes, which a factory of names must not claim to have."""
    if name.startswith("__") and name.endswith("__"):
        raise AttributeError(name)


class Quantity:
    """What stands for a number in a rule. Arithmetic on it gives another, and a comparison gives a condition."""

    __array_ufunc__ = None  # so that a NumPy number on the left leaves the operator to this class

    def __repr__(self) -> str:
        return str(self)

    def __hash__(self) -> int:
        return hash(str(self))

    def __add__(self, other: Any) -> "Arithmetic":
        return Arithmetic(self, "+", other)

    def __radd__(self, other: Any) -> "Arithmetic":
        return Arithmetic(other, "+", self)

    def __sub__(self, other: Any) -> "Arithmetic":
        return Arithmetic(self, "-", other)

    def __rsub__(self, other: Any) -> "Arithmetic":
        return Arithmetic(other, "-", self)

    def __mul__(self, other: Any) -> "Arithmetic":
        return Arithmetic(self, "*", other)

    def __rmul__(self, other: Any) -> "Arithmetic":
        return Arithmetic(other, "*", self)

    def __truediv__(self, other: Any) -> "Arithmetic":
        return Arithmetic(self, "/", other)

    def __rtruediv__(self, other: Any) -> "Arithmetic":
        return Arithmetic(other, "/", self)

    def __floordiv__(self, other: Any) -> "Arithmetic":
        return Arithmetic(self, "//", other)

    def __rfloordiv__(self, other: Any) -> "Arithmetic":
        return Arithmetic(other, "//", self)

    def __mod__(self, other: Any) -> "Arithmetic":
        return Arithmetic(self, "mod", other)

    def __rmod__(self, other: Any) -> "Arithmetic":
        return Arithmetic(other, "mod", self)

    def __neg__(self) -> "Arithmetic":
        return Arithmetic(0, "-", self)

    def __eq__(self, other: object) -> "Comparison":  # type: ignore[override]
        return Comparison(self, "=", other)

    def __ne__(self, other: object) -> "Comparison":  # type: ignore[override]
        return Comparison(self, "!=", other)

    def __lt__(self, other: Any) -> "Comparison":
        return Comparison(self, "<", other)

    def __le__(self, other: Any) -> "Comparison":
        return Comparison(self, "<=", other)

    def __gt__(self, other: Any) -> "Comparison":
        return Comparison(self, ">", other)

    def __ge__(self, other: Any) -> "Comparison":
        return Comparison(self, ">=", other)


@dataclass(frozen=True, eq=False, repr=False)
class Variable(Quantity):
    """A variable of any name. `V.X` is short for `Variable("X")`, and each use of `V._` is a new variable.

    `V.X("cat")` takes only constants of the type `cat`, and `V.X[0:3]` is the list of `X0`, `X1` and `X2`.
    """

    name: str
    type: str | None = None

    __iter__ = None

    def __str__(self) -> str:
        return typed_text(self.type, word_text(self.name, r"[A-Z_][\w-]*", "_V"))

    def __call__(self, kind: str) -> "Variable":
        return Variable(self.name, kind)

    def __getitem__(self, numbers: slice) -> list["Variable"]:
        if not isinstance(numbers, slice):
            raise TypeError(f"a variable takes a range, as in {self.name}[0:3]; a weight goes after an atom")
        return [Variable(f"{self.name}{i}", self.type) for i in range(numbers.stop)[numbers]]


@dataclass(frozen=True, repr=False)
class Constant:
    """A constant of any name, even one with a capital. `C.tom` is short for `Constant("tom")`.

    `C.tom("cat")` gives it the type `cat`. Numbers, and strings that start with no capital, are constants as they are.
    """

    name: str
    type: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", constant_name(self.name, "a constant"))

    def __repr__(self) -> str:
        return typed_text(self.type, constant_text(self.name))

    def __call__(self, kind: str) -> "Constant":
        return Constant(self.name, kind)


Term = Variable | Constant | int | str | EllipsisType  # a string is the name of a constant


def term_of(value: Any) -> Term:
    if type(value) is int or value is ... or isinstance(value, Variable | Constant):
        return value
    if isinstance(value, Quantity | Comparison):
        raise InputError(f"{value} cannot be an argument: give a variable, and bind it with a condition, as V.Z == ...")
    name = constant_name(value, "an atom")
    return Variable(name) if isinstance(value, str) and (name[:1].isupper() or name == "_") else name


def term_text(term: Term) -> str:
    return constant_text(term) if isinstance(term, str) else "..." if term is ... else str(term)


def side_text(side: Any) -> str:
    if isinstance(side, Real) and not math.isfinite(side):
        raise InputError(f"a condition needs finite numbers, not {side}")
    return str(side) if isinstance(side, Quantity) else term_text(term_of(side))


def operand_text(operand: Any) -> str:
    return f"({operand})" if isinstance(operand, Arithmetic) else side_text(operand)


@dataclass(frozen=True, eq=False, repr=False)
class Arithmetic(Quantity):
    left: Any
    operator: str
    right: Any

    def __str__(self) -> str:
        return f"{operand_text(self.left)} {self.operator} {operand_text(self.right)}"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    left: Any
    operator: str
    right: Any

    def text(self) -> str:
        return f"{side_text(self.left)} {self.operator} {side_text(self.right)}"

    __repr__ = text

    def __bool__(self) -> bool:
        """Lists and dictionaries compare their items. But `1 < V.X < 5` would lose its first half here."""
        if self.operator not in ("=", "!="):
            raise TypeError(f"{self} is a condition for a rule, not a truth value: write each comparison apart")
        return (str(self.left) == str(self.right)) == (self.operator == "=")


class Variables:
    """`V.X` is the variable `X`. As in PyNeuraLogic, the name is capitalised, so `V.from_id` is `From_id`."""

    def get(self, name: str, var_type: str | None = None) -> Variable:
        """The variable of a name that is not known in advance."""
        return Variable(name.capitalize(), var_type)

    def __getattr__(self, name: str) -> Variable:
        check_public(name)
        return self.get(name)


class Constants:
    """`C.tom` is the constant `tom`. As in PyNeuraLogic, the name is put in lower case, unlike in `Constant`."""

    def get(self, name: str, const_type: str | None = None) -> Constant:
        """The constant of a name that is not known in advance."""
        return Constant(name.lower(), const_type)

    def __getattr__(self, name: str) -> Constant:
        check_public(name)
        return self.get(name)


V, C = Variables(), Constants()
