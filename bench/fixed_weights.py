"""Gives lrnnc and a peer the same weights, so that their predictions can be compared."""

import json
import math
import random
import re
from dataclasses import dataclass
from pathlib import Path

RANDOM_WEIGHT = re.compile(r"\{(\d+)(?:,(\d+))?\}")

Matrix = list[list[float]]


@dataclass(frozen=True)
class FixedWeights:
    """`{2,3}` in a template becomes `$w0={2,3}` in `named`, its numbers in `valued`, and `matrices["w0"]`."""

    named: str
    valued: str
    matrices: dict[str, Matrix]

    def write(self, folder: Path) -> None:
        (folder / "named.txt").write_text(self.named)
        (folder / "valued.txt").write_text(self.valued)
        (folder / "matrices.json").write_text(json.dumps(self.matrices))


def literal(matrix: Matrix) -> str:
    if len(matrix[0]) > 1:
        return json.dumps(matrix)
    column = [row[0] for row in matrix]
    return json.dumps(column if len(column) > 1 else column[0])


def fix_weights(template: str) -> FixedWeights:
    """Draws them small enough that outputs do not saturate, where different models would agree."""
    generator = random.Random(0)
    matrices: dict[str, Matrix] = {}

    def draw(weight: re.Match[str]) -> str:
        rows, columns = int(weight[1]), int(weight[2] or 1)
        bound = 1 / math.sqrt(columns)
        name = f"w{len(matrices)}"
        matrices[name] = [[round(generator.uniform(-bound, bound), 4) for _ in range(columns)] for _ in range(rows)]
        return f"${name}={weight[0]}"

    named = RANDOM_WEIGHT.sub(draw, template)
    values = iter(matrices.values())
    return FixedWeights(named, RANDOM_WEIGHT.sub(lambda _: literal(next(values)), template), matrices)
