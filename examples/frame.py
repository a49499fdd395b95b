"""What every run.py shares: its options, the way to its data, and the calls of lrnnc and the trainer.

An example only prepares data and names its figures. How it is trained is in its template's first statement.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from examples import download

ROOT = Path(__file__).resolve().parents[1]
QUICK_EPOCHS = 20
QUICK_FOLDS = 2
Metrics = dict[str, Any]


class Failure(Exception):
    """Its message is for the user."""


def find_lrnnc() -> str:
    built = ROOT / "build/lrnnc"
    found = os.environ.get("LRNNC") or (str(built) if built.exists() else shutil.which("lrnnc"))
    if not found:
        raise Failure(f"cannot find lrnnc: run `make` in {ROOT}, or set LRNNC")
    return found


def data_file(name: str) -> Path:
    """A file in the folder of data sets."""
    path = download.DATA / name
    if not path.exists():
        command = shlex.join([str(download.SOURCES.with_name("download.py")), download.data_set(name)])
        raise Failure(f"{path} is missing. Set LRNN_DATA to the folder that has it, or download it with\n    {command}")
    return path


def data_lines(name: str) -> list[str]:
    try:
        return data_file(name).read_text(encoding="utf-8-sig").rstrip().splitlines()
    except UnicodeDecodeError:
        raise Failure(f"{data_file(name)}: not UTF-8 text") from None


def call(*command: object) -> str:
    """Shows a command, so that it can be repeated by hand, and returns what it prints."""
    words = [str(word) for word in command]
    print("$", shlex.join(words), file=sys.stderr, flush=True)
    done = subprocess.run(words, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise Failure(f"{words[0]} failed")
    return done.stdout


def evaluate(template: Path, *arguments: object) -> Metrics:
    """Compiles a template that has its weights, and scores it. `arguments` are DATA and any options."""
    trainer = template.with_suffix("").absolute()
    call(find_lrnnc(), template, "-o", trainer)
    quiet = [f"-Wno-{name}" for name in ("unread-predicate", "missing-predicate", "unfired-rule", "underivable-query")]
    metrics: Metrics = json.loads(call(trainer, "eval", *arguments, *quiet, "-Wno-unreached-weight", "--json"))
    return metrics


def rules_of(template: Path) -> list[str]:
    return [line for line in template.read_text(encoding="utf-8").splitlines() if " :- " in line]


def show(label: str, metrics: Metrics, *keys: str) -> None:
    """Prints a line of figures, each with its spread over folds and its baseline where the trainer gives them."""

    def figure(key: str) -> str:
        parts = {key: f"{key} {{:.3f}}", f"{key}_std": " ± {:.3f}", f"baseline_{key}": " (baseline {:.3f})"}
        known = [form.format(metrics[name]) for name, form in parts.items() if metrics.get(name) is not None]
        return "".join(known) or f"{key} undefined"

    print(f"{label}: {', '.join(map(figure, keys))}", flush=True)


@dataclass(frozen=True)
class Run:
    """One run of an example, with the user's options."""

    folder: Path  # the example's own
    out: Path
    sets: Sequence[str]
    defines: Sequence[str]
    training: Sequence[str]
    is_quick: bool
    draws: bool

    def write(self, name: str, lines: Iterable[str]) -> Path:
        path = self.out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    def compile(self, template: str, sample: Path, *parameters: str) -> Path:
        """Builds a trainer beside its sample, or inside it if that is a folder. The user's -D comes last, and wins."""
        trainer = (sample if sample.is_dir() else sample.parent) / Path(template).stem
        defines = [f"-D{define}" for define in (*parameters, *self.defines)]
        call(find_lrnnc(), os.path.relpath(self.folder / template), "--data", sample, *defines, "-o", trainer)
        return trainer.absolute()

    def search(self, metarules: str, data: Path, *options: object) -> Path:
        """Finds rules in a data folder, and leaves their template there."""
        found, defines = data / "found.lrnn", [f"-D{define}" for define in self.defines]
        source = os.path.relpath(self.folder / metarules)
        call(find_lrnnc(), "learn", source, data, *options, *defines, *self.training, "-o", found)
        return found

    def _learn(self, *command: object) -> Metrics:
        brief = ["--epochs", QUICK_EPOCHS] if self.is_quick else []
        metrics: Metrics = json.loads(call(*command, *brief, *self.training, "--json"))
        return metrics

    def cross_validate(self, trainer: Path, *arguments: object) -> Metrics:
        """`arguments` are DATA and any options."""
        brief = ["--folds", QUICK_FOLDS, "--repeats", 1] if self.is_quick else []
        return self._learn(trainer, "cv", *arguments, *brief)

    def train(self, trainer: Path, *arguments: object) -> Metrics:
        """Leaves the weights and the log beside the trainer."""
        weights, log = trainer.with_suffix(".safetensors"), trainer.with_suffix(".jsonl")
        return self._learn(trainer, "train", *arguments, "-o", weights, "--log", log)

    def report(self, trainer: Path, data: Path, *options: object) -> None:
        """With --report, trains on `data`, and draws the result as a page and as a folder of pictures."""
        if not self.draws:
            return
        if not shutil.which("lrnn"):
            raise Failure(f"--report needs the Python package: pip install {shlex.quote(str(ROOT))}")
        self.train(trainer, data, *options)
        weights, log, page = (trainer.with_suffix(suffix) for suffix in (".safetensors", ".jsonl", ".html"))
        pictures = trainer.with_name("pictures")
        call("lrnn", "report", trainer, data, "--weights", weights, "--log", log, "--svg", pictures, "-o", page)


def read_options(script: Path, description: str | None, sets: Sequence[str]) -> Run:
    parser = argparse.ArgumentParser(description=description, epilog="Options after -- go to the trainer.")
    if sets:
        parser.add_argument("sets", nargs="*", metavar="SET", help=f"{', '.join(sets)} or all; default: the first")
    parser.add_argument("-o", "--out", type=Path, default=Path("out"), help="the folder for what is made; default: out")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE", help="set a template's parameter")
    parser.add_argument("--quick", action="store_true", help="only see that it runs; the figures will be poor")
    parser.add_argument("--report", action="store_true", help="also draw what is learned")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split])
    chosen = getattr(options, "sets", []) or sets[:1]
    if unknown := [name for name in chosen if name not in (*sets, "all")]:
        parser.error(f"unknown set '{unknown[0]}'; the sets are {', '.join(sets)}")
    chosen = sets if "all" in chosen else chosen
    return Run(script.parent, options.out, chosen, options.D, words[split + 1 :], options.quick, options.report)


def start(example: Callable[[Run], None], sets: Sequence[str] = ()) -> None:
    """Runs `example` with the options of the command line. `sets` are the data sets that it offers."""
    module = sys.modules[example.__module__]
    try:
        example(read_options(Path(str(module.__file__)).resolve(), module.__doc__, sets))
    except (Failure, OSError) as error:
        sys.exit(str(error) if ": error: " in str(error) else f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
