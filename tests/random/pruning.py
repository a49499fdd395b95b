#!/usr/bin/env python3
"""Prune random programs, and check that each template that is written is the model that `prune` scored.

The programs of a bundle share a template, and are pruned one at a time, so the others' rules must go too. Every example
serves for training, validation and test alike: the scores only have to tell two models apart. A fact that names the
part keeps that from being refused as a leak.
"""

import argparse
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from generator import bundle
from product import Compiler, Mismatch, call
from program import Program, write_data

TOLERANCES = (1e9, 0.5, 0.01)
OF_PRUNING = re.compile(r".*\[-W(?:no-effect|repeated)\]")


def write_folder(folder: Path, program: Program) -> Path:
    data = folder / "data"
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir()
    for name in write_data(folder, program):
        for side in ("train", "val", "test"):
            text = (folder / name).read_text("utf-8")
            marked = re.sub(r"(?m)\.$", f", in_{side}.", text) if name == "examples.txt" else text
            (data / f"{side}{name.capitalize()}").write_text(marked, "utf-8")
    return data


def without_stated_queries(program: Program) -> Program:
    """A query that its example states cannot be scored. Any other on a stated predicate goes too."""
    stated = [{fact.literal.name for fact in example} for example in program.data.examples]
    queries = [(index, query) for index, query in program.data.queries if query.literal.name not in stated[index]]
    return replace(program, data=replace(program.data, queries=queries))


def check_program(lrnnc: Path, folder: Path, program: Program, tolerance: float) -> None:
    program = without_stated_queries(program)
    if not program.data.queries:
        return
    data = write_folder(folder, program)
    options = ["--tolerance", tolerance, "--epochs", 2, "--lr", 0.01, "--loss", "mse", "--json"]
    result = json.loads(call(folder, "prune", folder / "model", "prune", data, *options, "-o", "small.lrnn"))
    if not result["rules_after"]:
        return
    checked = subprocess.run([lrnnc, "small.lrnn", "--dump", "checked"], cwd=folder, capture_output=True, check=False)
    if warning := OF_PRUNING.search(checked.stderr.decode()):
        raise Mismatch("the pruned template has a warning", warning[0])
    call(folder, "lrnnc of the pruned", lrnnc, "small.lrnn", "--double", "-o", "small")
    scores = json.loads(call(folder, "eval", folder / "small", "eval", data, "--loss", "mse", "--json"))
    got, claimed = scores[result["metric"]], result["test"]["after"]
    if not math.isclose(got, claimed, rel_tol=1e-9, abs_tol=1e-9):
        raise Mismatch(f"{result['metric']} differs", f"{got}, but prune scored {claimed}")


def check_seed(lrnnc: Path, seed: int, most_programs: int) -> list[str]:
    """Returns the failures."""
    programs, failures = [program for program, _ in bundle(seed)], []
    with tempfile.TemporaryDirectory(prefix="lrnn-random-") as scratch:
        Compiler(lrnnc, ("--double",)).build(Path(scratch), programs)
        for index, program in enumerate(programs[:most_programs]):
            try:
                check_program(lrnnc, Path(scratch), program, TOLERANCES[index % len(TOLERANCES)])
            except Mismatch as mismatch:
                kept = shutil.copytree(
                    scratch, lrnnc.parent / f"random-failures/prune-{seed}-{index}", dirs_exist_ok=True
                )
                failures.append(f"{kept}: {mismatch}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lrnnc", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--programs", type=int, default=12, help="of each seed")
    options = parser.parse_args()
    failure_count = 0
    for seed in range(options.seed, options.seed + options.seeds):
        for failure in check_seed(options.lrnnc.resolve(), seed, options.programs):
            print(failure, flush=True)
            failure_count += 1
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
