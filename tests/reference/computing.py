"""Arithmetic, comparisons and aggregates, on the spellings of constants."""

import math
import operator
import re
from datetime import datetime, timedelta
from fractions import Fraction

from .specials import NUMERIC
from .syntax import Invalid

Quantity = int | float | str  # a str is a name
DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")
TICKS_PER_DAY = 2**37
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def settled(number: float | Fraction) -> int | float:
    if abs(number) >= 2**63:
        raise Invalid("overflow")
    return int(number) if number == int(number) else float(number)


def quantity(constant: str) -> Quantity:
    if DATE.fullmatch(constant):
        days, rest = divmod(datetime.fromisoformat(constant) - datetime.fromisoformat("1970-01-01"), timedelta(days=1))
        return settled(days + round(rest / timedelta(days=1) * TICKS_PER_DAY) / TICKS_PER_DAY)
    if not NUMERIC.fullmatch(constant):
        return constant
    return settled(int(constant) if constant.lstrip("-").isdigit() else float(constant))


def spelling(value: Quantity) -> str:
    return re.sub(r"e-0", "e-", repr(value)) if isinstance(value, float) else str(value)


def respelt(constant: str) -> str:
    """What `=` makes of a constant: a number in its shortest form, and a name or a date as it is."""
    return spelling(quantity(constant)) if NUMERIC.fullmatch(constant) else constant


def calculate(symbol: str, a: int | float, b: int | float) -> int | float:
    if b == 0 and symbol in ("/", "//", "mod"):
        raise Invalid("division by zero")
    x, y = (Fraction(a), Fraction(b)) if isinstance(a, int) and isinstance(b, int) else (a, b)
    if symbol == "mod":
        return settled(x - math.trunc(x / y) * y if isinstance(x, Fraction) else math.fmod(x, y))
    return settled(math.trunc(x / y) if symbol == "//" else OPERATIONS[symbol](x, y))


def compare(symbol: str, left: str, right: str) -> bool:
    a, b = quantity(left), quantity(right)
    return bool(COMPARISONS[symbol](a, b)) if isinstance(a, str) == isinstance(b, str) else symbol == "!="


def rank(row: tuple[str, ...]) -> list[tuple[bool, Quantity, str]]:
    """Numbers come before names, and equal numbers go by their spellings."""
    return [(isinstance(quantity(constant), str), quantity(constant), constant) for constant in row]


def fold(name: str, rows: set[tuple[str, ...]]) -> str | None:
    if name == "count":
        return str(len(rows))
    if name == "sum":
        numbers = [quantity(row[0]) for row in rows]
        return spelling(settled(sum((Fraction(x) for x in numbers if not isinstance(x, str)), Fraction(0))))
    return (min if name == "min" else max)(rows, key=rank)[0] if rows else None
