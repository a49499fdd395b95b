"""The special predicates, as tests on the spellings of constants."""

import math
import operator
import re
from collections.abc import Callable

NUMERIC = re.compile(r"-?(\d+(\.\d+)?|\.\d+)([eE][+-]?\d+)?")
COMPARISONS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "leq": operator.le,
    "gt": operator.gt,
    "geq": operator.ge,
}
ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a / b if b else a * math.inf,
    "mod": lambda a, b: math.fmod(a, b) if b else math.nan,
    "max": max,
    "min": min,
}


def holds(name: str, constants: tuple[str, ...]) -> bool:
    if name in ("true", "false"):
        return name == "true"
    if name == "element":
        return True  # its index is drawn from those that the vector has
    if name == "alldiff":
        return len(set(constants)) == len(constants)
    if name == "in":
        return constants[0] in constants[1:]
    if name == "maxcard":
        return len(set(constants[1:])) <= float(constants[0])
    if not all(NUMERIC.fullmatch(constant) for constant in constants):
        return name in COMPARISONS and bool(COMPARISONS[name](*constants))
    numbers = [float(constant) for constant in constants]
    if name in COMPARISONS:
        return bool(COMPARISONS[name](*numbers))
    if name == "next":
        return numbers[0] + 1 == numbers[1]
    return name.endswith("_eval") or ARITHMETIC[name](numbers[0], numbers[1]) == numbers[2]


def evaluate(name: str, constants: tuple[str, ...]) -> float:
    """What a literal such as @add_eval(1,2) contributes."""
    if name == "element":
        return float(constants[0])
    return ARITHMETIC[name.removesuffix("_eval")](float(constants[0]), float(constants[1]))
