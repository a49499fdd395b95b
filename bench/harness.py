"""Builds workloads in scratch folders, and runs commands there with their time and memory measured."""

import json
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.fixed_weights import fix_weights
from bench.workloads import DATA_FILES, ROOT, Workload

TIME_LIMIT_S = 240
REPEATS = 3
REPEAT_WITHIN_S = 1.0  # a command that has already taken this long is not repeated

Figures = dict[str, Any]


class Failed(Exception):
    """A measurement could not be taken."""


class Skipped(Exception):
    """A measurement needs something optional that is not here."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    stdout: str
    stderr: str

    @property
    def timings(self) -> dict[str, float]:
        """What a trainer's --timings printed."""
        timings: dict[str, float] = json.loads([line for line in self.stderr.splitlines() if line.startswith("{")][-1])
        return timings


def repeat(measure: Callable[[], Run]) -> list[Run]:
    runs = [measure()]
    while len(runs) < REPEATS and sum(run.seconds for run in runs) < REPEAT_WITHIN_S:
        runs.append(measure())
    return runs


def fault(found: bool, message: str) -> Figures:
    return {"fault": message} if found else {}


def best_seconds(runs: list[Run]) -> float:
    return min(run.seconds for run in runs)


class Harness:
    def __init__(self, scratch: Path, lrnnc: Path, peer_python: str | None) -> None:
        self.scratch, self.lrnnc, self.peer_python = scratch, lrnnc, peer_python
        self.cc = shlex.split(os.environ.get("CC", "cc"))
        self.launcher = scratch / "measure"
        self.cases: dict[str, Case] = {}
        subprocess.run([*self.cc, "-O2", ROOT / "bench/measure.c", "-o", self.launcher], check=True)

    def run(
        self,
        folder: Path,
        *command: object,
        stdin: bytes = b"",
        quiet: bool = False,
        limit: int = TIME_LIMIT_S,
        status: int = 0,
    ) -> Run:
        """The command must end with `status`. With `quiet`, standard output is thrown away."""
        words, cost = [str(word) for word in command], folder / "cost.json"
        with open(os.devnull if quiet else folder / "stdout", "w+") as stdout:
            launch = [str(self.launcher), str(cost), str(limit), *words]
            done = subprocess.run(launch, cwd=folder, input=stdin, stdout=stdout, stderr=subprocess.PIPE, check=False)
            stdout.seek(0)
            printed, stderr = stdout.read(), done.stderr.decode(errors="replace")
        if done.returncode == 128 + signal.SIGALRM:
            raise Failed(f"{words[1]}: no answer in {limit} s")
        if done.returncode != status:
            raise Failed(f"{Path(words[0]).name} ended with status {done.returncode}: {stderr.strip()[-400:]}")
        return Run(**json.loads(cost.read_text()), stdout=printed, stderr=stderr)

    def case(self, name: str, make: Callable[[], Workload]) -> "Case":
        """The workload in its folder. Sections that ask for the same name share it, and what was measured on it."""
        if name not in self.cases:
            try:
                self.cases[name] = Case(self, self.scratch / name, make())
            except FileNotFoundError as error:
                raise Failed(f"{error.filename} is missing: run examples/download.py, or set LRNN_DATA") from None
        return self.cases[name]

    def require_peer(self, package: str) -> None:
        find = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{package}'))"
        if not self.peer_python or subprocess.run([self.peer_python, "-c", find], check=False).returncode != 0:
            raise Skipped(f"{package} is not installed: run `make bench-peers`, or set LRNN_PEER_PYTHON")


class Case:
    def __init__(self, harness: Harness, folder: Path, workload: Workload) -> None:
        self.harness, self.folder, self.workload = harness, folder, workload
        workload.write(folder)
        fix_weights(workload.template).write(folder)

    def compile(self, template: str = "template.txt", output: str = "model") -> Run:
        command = (self.harness.lrnnc, template, "--preset", self.workload.preset, "-o", output)
        return self.harness.run(self.folder, *command)

    @cached_property
    def model(self) -> Path:
        if not (self.folder / "model").exists():
            self.compile()
        return self.folder / "model"

    def run(self, command: str, *options: object, quiet: bool = False, limit: int = TIME_LIMIT_S) -> Run:
        """Run a command of the trainer on the workload's data. `train` saves to the file `weights`."""
        training = self.workload.training_options if command in ("train", "cv") else []
        output = ["-o", "weights"] if command == "train" else []
        words = (self.model, command, *DATA_FILES, *training, *output, *options)
        return self.harness.run(self.folder, *words, quiet=quiet, limit=limit)

    def run_peer(self, script: str, *arguments: object) -> Figures:
        result = self.folder / "peer.json"
        command = (self.harness.peer_python, ROOT / "bench/peers" / script, self.folder, result, *arguments)
        run = self.harness.run(self.folder, *command, quiet=True)
        return {**json.loads(result.read_text()), "peak_mb": run.peak_mb}

    @cached_property
    def fixed_predictions(self) -> list[float]:
        self.compile("valued.txt", "valued")
        printed = self.harness.run(self.folder, "./valued", "predict", *DATA_FILES, "--json").stdout
        return [json.loads(line)["value"][0] for line in printed.splitlines()]

    def difference(self, predictions: Sequence[float]) -> float:
        """How far a peer's predictions with the fixed weights are from ours, at most."""
        if len(predictions) != len(self.fixed_predictions):
            raise Failed(f"the peer answered {len(predictions)} queries of {len(self.fixed_predictions)}")
        return max(abs(a - b) for a, b in zip(predictions, self.fixed_predictions, strict=True))
