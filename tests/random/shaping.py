"""Draws functions backwards: given the shape that is wanted, a function and the shapes that it must be fed."""

import math

from draw import Draw
from reference.syntax import SCALAR, Function, Shape

COMMON = ("identity", "identity", "identity", "tanh", "sigmoid", "sigmoid", "relu", "relu", "leakyrelu")
UNUSUAL = ("lukasiewicz", "signum", "reverse", "exp")
NEEDS_POSITIVE = ("log", "sqrt", "inverse")


def with_size(draw: Draw, size: int) -> Shape:
    columns = draw.choice([k for k in range(1, size + 1) if size % k == 0]) if draw.chance(0.4) else 1
    return (size // columns, columns)


def parts(draw: Draw, total: int) -> list[int]:
    cuts = sorted(draw.sample(range(1, total), min(total - 1, draw.randint(1, 2))))
    return [end - start for start, end in zip([0, *cuts], [*cuts, total], strict=True)]


def sliced(draw: Draw, shape: Shape) -> tuple[Function, Shape]:
    (rows, columns), top, left = shape, draw.randint(0, 2), draw.choice((None, None, 0, 1))
    options = (("rows", (top, top + rows)), ("cols", None if left is None else (left, left + columns)))
    return Function("slice", options), (top + rows + draw.randint(0, 1), columns if left is None else columns + 1)


def transformation(draw: Draw, shape: Shape, as_call: bool = False) -> tuple[Function, Shape]:
    """A call in a body takes no options."""
    (rows, columns), size = shape, math.prod(shape)
    if size > 1 and draw.rarely(0.3):
        names = ["transpose"] + ["norm"] * (size > 2) + ["softmax", "sparsemax"] * (columns == 1)
        name = draw.choice(names + ["slice", "reshape"] * (not as_call))
        if name == "slice":
            return sliced(draw, shape)
        if name == "reshape":
            return Function(name, (("shape", shape),)), with_size(draw, size)
        turned = name == "transpose" or (name != "norm" and draw.chance(0.1))
        return Function(name), (columns, rows) if turned else shape
    return Function(draw.choice(UNUSUAL if draw.rarely(0.2) else COMMON)), shape


def elementwise(draw: Draw, shape: Shape, count: int, names: tuple[str, ...]) -> tuple[Function, list[Shape]]:
    """The first input has the whole shape; others may be scalars where those broadcast."""
    name = draw.choice(names)
    scalars = 0.2 if name in ("sum", "avg", "elproduct") else 0
    return Function(name), [shape] + [SCALAR if draw.chance(scalars) else shape for _ in range(count - 1)]


def structural(draw: Draw, shape: Shape) -> tuple[Function, list[Shape]]:
    """A combination of two or more inputs whose shapes matter."""
    rows, columns = shape
    factors = [k for k in range(1, rows + 1) if rows % k == 0]
    names = ["product", "product"] + ["count", "cossim"] * (shape == SCALAR) + ["stack"] * (min(shape) > 1)
    if columns == 1 and rows > 1:
        names += ["concat", "concat", "crosssum"] + ["softmax", "sparsemax"] * (rows <= 4)
    name, inner = draw.choice(names), draw.choice([1, *draw.widths[:1], 2])
    match name:
        case "product":
            chain = [(rows, inner), (inner, columns)] if draw.chance(0.6) else draw.sample([SCALAR, shape], 2)
            if draw.chance(0.25):
                chain.insert(1, draw.choice((SCALAR, (chain[0][1], chain[0][1]))))
            return Function(name), chain
        case "count":
            return Function(name), [draw.shape() for _ in range(draw.randint(2, 3))]
        case "cossim":
            return Function(name), [(max(inner, 2), 1)] * 2
        case "stack":
            return Function("concat", (("axis", 0),)), [(part, columns) for part in parts(draw, rows)]
        case "concat":
            return Function(name), [with_size(draw, part) for part in parts(draw, rows)]
        case "crosssum":
            first = draw.choice(factors)
            return Function(name), [(first, 1), (rows // first, 1)]
    return Function(name), [SCALAR] * rows


def combination(draw: Draw, shape: Shape) -> tuple[Function, list[Shape]]:
    if draw.chance(0.55):
        return structural(draw, shape)
    return elementwise(draw, shape, draw.randint(2, 3), ("sum", "avg", "elproduct", "elproduct", "max", "min"))
