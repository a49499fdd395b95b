"""Transformations and combinations, spelt out in scalar operations so that the tape finds their gradients."""

import itertools
import math
from collections.abc import Callable
from functools import reduce

from .syntax import SCALAR, Function, Invalid, Shape, Value
from .tape import OutOfRange, Scalar, Tape, Tensor


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x)) if x >= 0 else math.exp(x) / (1 + math.exp(x))


# Each function y(x), and its slope given x and y.
ELEMENTWISE: dict[str, tuple[Callable[[float], float], Callable[[float, float], float]]] = {
    "tanh": (math.tanh, lambda x, y: 1 - y * y),
    "exp": (math.exp, lambda x, y: y),
    "log": (math.log, lambda x, y: 1 / x),
    "sqrt": (math.sqrt, lambda x, y: 0.5 / y if y else math.inf),
    "sigmoid": (sigmoid, lambda x, y: y * (1 - y)),
    "lukasiewicz": (lambda x: sigmoid(6 * x + 0.5), lambda x, y: 6 * y * (1 - y)),
    "relu": (lambda x: x if x > 0 else 0.0, lambda x, y: 1.0 if x > 0 else 0.0),
    "leakyrelu": (lambda x: x if x > 0 else 0.01 * x, lambda x, y: 1.0 if x > 0 else 0.01),
    "signum": (lambda x: 1.0 if x > 0 else 0.0, lambda x, y: 0.0),
    "inverse": (lambda x: 1 / x, lambda x, y: -y * y),
    "reverse": (lambda x: 1 - x, lambda x, y: -1.0),
}
TRANSFORMATIONS = {*ELEMENTWISE, "identity", "transpose", "softmax", "sparsemax", "norm", "slice", "reshape"}


def apply(tape: Tape, name: str, x: Scalar) -> Scalar:
    function, slope = ELEMENTWISE[name]
    try:
        y = tape.record(function(x.value), (x,))
        y.slopes = (slope(x.value, y.value),)
    except (ValueError, ArithmeticError):
        return tape.record(math.nan)
    if name == "log" and tape.limit and y.slopes[0] > tape.limit**2:
        raise OutOfRange(f"the logarithm of {x.value}")
    return y


def constant(tape: Tape, number: float) -> Tensor:
    return tape.leaf(Value(SCALAR, (float(number),)))


def column(items: list[Scalar]) -> Tensor:
    return Tensor((len(items), 1), items)


def vector_items(x: Tensor) -> list[Scalar]:
    if 1 not in x.shape:
        raise Invalid("a matrix where a vector is due")
    return x.items


def softmax(tape: Tape, xs: list[Scalar]) -> list[Scalar]:
    shift = Scalar(max(x.value for x in xs))
    powers = [apply(tape, "exp", tape.minus(x, shift)) for x in xs]
    scale = apply(tape, "inverse", tape.total(powers))
    return [tape.times(power, scale) for power in powers]


def sparsemax(tape: Tape, xs: list[Scalar]) -> list[Scalar]:
    """The support is the most elements that all stay above the threshold they imply."""
    support = sorted(xs, key=lambda x: -x.value)
    while len(support) > 1 and support[-1].value <= (sum(x.value for x in support) - 1) / len(support):
        support.pop()
    threshold = tape.total([*support, Scalar(-1.0)], 1 / len(support))
    return [tape.minus(x, threshold) if x in support else Scalar(0.0) for x in xs]


def norm(tape: Tape, xs: list[Scalar]) -> list[Scalar]:
    mean = tape.total(xs, 1 / len(xs))
    centred = [tape.minus(x, mean) for x in xs]
    variance = tape.total([tape.dot(centred, centred)], 1 / len(xs))
    scale = apply(tape, "inverse", apply(tape, "sqrt", tape.total([variance, Scalar(1e-10)])))
    return [tape.times(x, scale) for x in centred]


def rearrange(function: Function, x: Tensor) -> Tensor:
    rows, columns = x.shape
    if function.name == "transpose":
        return Tensor((columns, rows), [item for j in range(columns) for item in x.items[j::columns]])
    if function.name == "reshape":
        if math.prod(function.option("shape")) != len(x.items):
            raise Invalid("reshape changes the size")
        return Tensor(function.option("shape"), x.items)
    kept_rows = range(*function.option("rows") or (rows,))
    kept_columns = range(*function.option("cols") or (columns,))
    if kept_rows.stop > rows or kept_columns.stop > columns:
        raise Invalid("slice out of range")
    items = [x.items[i * columns + j] for i in kept_rows for j in kept_columns]
    return Tensor((len(kept_rows), len(kept_columns)), items)


def transform(tape: Tape, function: Function, x: Tensor) -> Tensor:
    name = function.name
    if name == "identity":
        return x
    if name in ELEMENTWISE:
        return Tensor(x.shape, [apply(tape, name, item) for item in x.items])
    if name == "norm":
        return Tensor(x.shape, norm(tape, x.items))
    if name in ("softmax", "sparsemax"):
        return column((softmax if name == "softmax" else sparsemax)(tape, vector_items(x)))
    if name not in TRANSFORMATIONS:
        raise Invalid(f"unknown transformation {name}")
    return rearrange(function, x)


def multiply(tape: Tape, a: Tensor, b: Tensor) -> Tensor:
    if a.shape == SCALAR:
        return Tensor(b.shape, [tape.times(a.items[0], item) for item in b.items])
    if b.shape == SCALAR:
        return multiply(tape, b, a)
    (rows, inner), columns = a.shape, b.shape[1]
    if inner != b.shape[0]:
        raise Invalid(f"a product of {a.shape} and {b.shape}")
    left = [a.items[i * inner : (i + 1) * inner] for i in range(rows)]
    return Tensor((rows, columns), [tape.dot(row, b.items[j::columns]) for row in left for j in range(columns)])


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    if x.shape == shape:
        return x
    if x.shape != SCALAR:
        raise Invalid(f"{x.shape} does not fit {shape}")
    return Tensor(shape, x.items * math.prod(shape))


def elementwise(tape: Tape, name: str, xs: list[Tensor]) -> Tensor:
    shape = max([x.shape for x in xs])
    places = zip(*[broadcast(x, shape).items for x in xs], strict=True)
    if name == "noisyor":
        misses = [reduce(tape.times, [apply(tape, "reverse", x) for x in place]) for place in places]
        return Tensor(shape, [apply(tape, "reverse", miss) for miss in misses])
    if name == "elproduct":
        return Tensor(shape, [reduce(tape.times, place) for place in places])
    return Tensor(shape, [tape.total(place, 1 / len(xs) if name == "avg" else 1) for place in places])


def extreme(name: str, xs: list[Tensor]) -> Tensor:
    """The first input with the largest or the smallest sum."""
    if any(x.shape != xs[0].shape for x in xs):
        raise Invalid(f"{name} of unequal shapes")
    return (max if name == "max" else min)(xs, key=lambda x: sum(x.numbers))


def cosine(tape: Tape, xs: list[Tensor]) -> Tensor:
    if len(xs) != 2 or len(xs[0].items) != len(xs[1].items):
        raise Invalid("cossim needs two vectors of one length")
    a, b = map(vector_items, xs)
    lengths = tape.times(apply(tape, "sqrt", tape.dot(a, a)), apply(tape, "sqrt", tape.dot(b, b)))
    return column([tape.times(tape.dot(a, b), apply(tape, "inverse", lengths))])


def concatenate(function: Function, xs: list[Tensor]) -> Tensor:
    items = [item for x in xs for item in x.items]
    if function.option("axis") != 0:
        return column(items)
    if any(x.shape[1] != xs[0].shape[1] for x in xs):
        raise Invalid("rows of unequal width")
    return Tensor((sum(x.shape[0] for x in xs), xs[0].shape[1]), items)


def combine(tape: Tape, function: Function, xs: list[Tensor]) -> Tensor:
    name = function.name
    if len(xs) == 1:
        return constant(tape, 1) if name in ("count", "softmax", "sparsemax") else xs[0]
    match name:
        case "sum" | "avg" | "elproduct" | "noisyor":
            return elementwise(tape, name, xs)
        case "element":
            return column([xs[0].items[round(xs[1].numbers[0])]])
        case "max" | "min":
            return extreme(name, xs)
        case "count":
            return constant(tape, len(xs))
        case "product":
            return reduce(lambda a, b: multiply(tape, a, b), xs)
        case "concat":
            return concatenate(function, xs)
        case "crosssum":
            return column([tape.total(choice) for choice in itertools.product(*(x.items for x in xs))])
        case "cossim":
            return cosine(tape, xs)
        case "softmax" | "sparsemax" if all(x.shape == SCALAR for x in xs):
            return transform(tape, function, column([x.items[0] for x in xs]))
    raise Invalid(f"{name} cannot combine these inputs")


def aggregate(tape: Tape, function: Function, xs: list[Tensor]) -> Tensor:
    """Unlike a combination, it has no order: a tie goes to the greatest value, and among equal ones to any."""
    if function.name == "product":
        return elementwise(tape, "elproduct", xs)
    if function.name not in ("sum", "avg", "max", "min", "count", "noisyor"):
        raise Invalid(f"{function.name} is no aggregation")
    if function.name in ("max", "min"):
        xs = tape.jitter.lot.sample(xs, len(xs)) if tape.jitter else xs
        xs = sorted(xs, key=lambda x: x.numbers, reverse=True)
    return combine(tape, function, xs)
