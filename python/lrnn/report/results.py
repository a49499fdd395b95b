"""Gathers what a report shows, by running a trainer and reading the files that it wrote."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from lrnn.errors import InputError
from lrnn.programs import run_program

Record = dict[str, Any]


@dataclass(frozen=True)
class Results:
    tensors: dict[str, NDArray[Any]]
    description: Record
    history: list[Record]
    metrics: Record
    predictions: list[Record]
    counts: Record
    importances: Record = field(default_factory=dict)  # of the tables and columns that a starter reads


def output(trainer: Path, *arguments: str) -> str:
    return run_program(trainer, arguments, InputError).stdout


def run(trainer: Path, *arguments: str) -> list[Record]:
    return [json.loads(line) for line in output(trainer, *arguments, "--json").split("\n") if line]


def read_weights(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with safe_open(path, "numpy") as file:
            names, metadata = file.offset_keys(), file.metadata() or {}
            if "members" in metadata:  # an ensemble shows its first
                names = [name for name in names if not name.startswith("#")]
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise InputError(f"{path} is not a weights file: {error}") from None
    if "signature" not in metadata:
        raise InputError(f"{path} was not saved by a trainer")
    return tensors


def read_log(path: Path) -> list[Record]:
    """The rows of `train --log`, in either of its formats."""
    try:
        lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        if lines and lines[0].startswith("{"):
            rows = [json.loads(line) for line in lines]
        else:
            rows = [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(lines)]
        if all("epoch" in row for row in rows):
            return rows
        cause = "it has no column 'epoch'"
    except (ValueError, TypeError) as error:
        cause = str(error)
    raise InputError(f"{path} is not a log of `train --log`: {cause}")


def rank_columns(trainer: Path, scored: list[str]) -> Record:
    """Empty unless the data was imported and the template is its starter, as the trainer refuses otherwise."""
    data = Path(scored[0])
    if not (data if data.is_dir() else data.parent).joinpath("import.ini").exists():
        return {}
    try:
        return run(trainer, "explain", *scored, "--columns")[0]
    except InputError as error:
        if "--columns needs" not in str(error):
            raise
        return {}


def gather(trainer: Path, data: Sequence[str], weights: Path, history: list[Record], loss: str | None) -> Results:
    tensors, description = read_weights(weights), json.loads(output(trainer, "describe"))
    if not data:
        output(trainer, "weights", "--weights", str(weights), "--member", "1")  # refuses those of another template
        return Results(tensors, description, history, {}, [], {})
    scored = [*data, "--weights", str(weights)]
    predictions = run(trainer, "predict", *scored)
    has_targets = all("target" in row for row in predictions)
    metrics = run(trainer, "eval", *scored, *(["--loss", loss] if loss else []))[0] if has_targets else {}
    counts = run(trainer, "ground", *data)[0]
    return Results(tensors, description, history, metrics, predictions, counts, rank_columns(trainer, scored))
