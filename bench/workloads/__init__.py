"""Workloads: a template, its data and its training options, as text that both lrnnc and NeuraLogic read."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("LRNN_DATA") or ROOT / "data").resolve()
DATA_FILES = ("examples.txt", "queries.txt")
LEARNING_RATE = 0.001


@dataclass(frozen=True)
class Workload:
    rules: list[str]
    examples: list[str]  # each with its full stop
    queries: list[str]
    preset: str
    loss: str = "xent"
    batch: int = 1

    @property
    def template(self) -> str:
        return lines(self.rules)

    @property
    def training_options(self) -> list[str]:
        return f"--optimizer adam --lr {LEARNING_RATE} --loss {self.loss} --batch {self.batch}".split()

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "template.txt").write_text(self.template)
        for name, statements in zip(DATA_FILES, (self.examples, self.queries), strict=True):
            (folder / name).write_text(lines(statements))
        run = {"preset": self.preset, "optimizer": "adam", "lr": LEARNING_RATE, "loss": self.loss, "batch": self.batch}
        (folder / "run.json").write_text(json.dumps(run) + "\n")


def lines(statements: list[str]) -> str:
    return "".join(f"{statement}\n" for statement in statements)


def shape(rows: int, columns: int) -> str:
    """A weight that starts at random."""
    return f"{{{rows},{columns}}}"
