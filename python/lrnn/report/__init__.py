"""A trained model on one HTML page, drawn from what its trainer prints."""

import os
from pathlib import Path

from lrnn.report.page import Report
from lrnn.report.results import gather, read_log

__all__ = ["Report", "from_trainer", "gather"]


def from_trainer(
    trainer: str | os.PathLike[str],
    *data: str | os.PathLike[str],
    weights: str | os.PathLike[str],
    log: str | os.PathLike[str] | None = None,
    loss: str | None = None,
    title: str | None = None,
) -> Report:
    """Report on `weights`. `data` is the trainer's DATA, and `log` the file of `train --log`."""
    history = read_log(Path(log)) if log else []
    results = gather(Path(trainer), [os.path.abspath(path) for path in data], Path(weights), history, loss)
    return Report(title or Path(trainer).name, results)
