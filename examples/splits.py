"""For the examples with training, validation and test data: importing a split, and figures over several runs."""

import shutil
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from examples import frame

SEEDS = 5


def import_data(run: frame.Run, name: str, *arguments: object) -> Path:
    """Calls `lrnnc import`. That takes only a new folder, so its data files are then moved over the last run's."""
    folder = run.out / name
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=run.out) as scratch:
        frame.call(frame.find_lrnnc(), "import", *arguments, "-o", scratch)
        for file in [*Path(scratch).glob("*.txt"), Path(scratch, "import.ini")]:
            shutil.move(file, folder / file.name)
    return folder


def train_from_seeds(run: frame.Run, trainer: Path, data: Path) -> list[frame.Metrics]:
    """The test metrics of each run."""
    return [run.train(trainer, data, "--seed", seed)["test"] for seed in range(2 if run.is_quick else SEEDS)]


def show_spread(label: str, scores: Sequence[frame.Metrics], *keys: str) -> None:
    """Prints means and standard deviations over runs."""
    summary = {}
    for key in keys:
        for name in (key, f"baseline_{key}"):
            summary[name] = statistics.mean(score[name] for score in scores)
        summary[f"{key}_std"] = statistics.stdev(score[key] for score in scores)
    frame.show(label, summary, *keys)
