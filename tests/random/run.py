#!/usr/bin/env python3
"""Compare lrnnc with the reference evaluator on random programs.

Each seed gives a bundle of programs that share one compiled model. Seeds take the presets in turn, and likewise the
default options, -O0 and --double. Every fourth bundle is compiled again with its rules shuffled and its constants
renamed. Odd seeds also compute, and half of those have answer sets. Models are compiled with CFLAGS=-O0 unless CFLAGS
is set.
"""

import argparse
import itertools
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from compare import compare_bundle
from device import devices
from disguise import disguised
from generator import answer, bundle, freedoms
from product import Compiler, Mismatch
from program import Program, write_case, write_sample, write_template
from reference.syntax import Invalid
from shrink import fewest, shrink

OPTIONS = ((), ("-O0",), ("--double",))


@dataclass(frozen=True)
class Failure:
    seed: int
    index: int
    disguise: bool
    kind: str
    message: str


def compiler_for(lrnnc: Compiler, seed: int) -> Compiler:
    return replace(lrnnc, options=OPTIONS[(seed + seed // 3) % len(OPTIONS)])


def check_seed(lrnnc: Compiler, seed: int) -> list[Failure | set[str]]:
    """For each program, its failure, or else the stages that were excused."""
    programs, compiler = bundle(seed), compiler_for(lrnnc, seed)
    results: list[Failure | set[str]] = [set() for _ in programs]
    with tempfile.TemporaryDirectory(prefix="lrnn-random-") as scratch:
        for disguise in (False, True) if seed % 16 in (0, 4, 9, 15) and not lrnnc.device else (False,):
            outcomes = compare_bundle(compiler, Path(scratch), programs, disguise)
            if all(outcome is outcomes[0] for outcome in outcomes):  # the build failed: find out whose fault it is
                alone = [compare_bundle(compiler, Path(scratch), [pair], disguise)[0] for pair in programs]
                outcomes = alone if any(isinstance(outcome, Mismatch) for outcome in alone) else outcomes
            for index, outcome in enumerate(outcomes):
                if isinstance(results[index], Failure):
                    continue
                failed = isinstance(outcome, Mismatch)
                results[index] = (
                    Failure(seed, index, disguise, outcome.kind, str(outcome)) if failed else results[index] | outcome
                )
    return results


def keep_failure(lrnnc: Compiler, parent: Path, failure: Failure) -> str:
    """Shrinks a failure, and writes it as a conformance case. Neighbours that it needs join its template."""

    def mismatch(program: Program, neighbours: list) -> Mismatch | None:
        try:
            pairs = [(program, answer(program)), *neighbours]
        except Invalid:
            return None
        outcome = compare_bundle(compiler, Path(scratch), pairs, failure.disguise)[0]
        return outcome if isinstance(outcome, Mismatch) and outcome.kind == failure.kind else None

    compiler, neighbours = compiler_for(lrnnc, failure.seed), bundle(failure.seed)
    program, _ = neighbours.pop(failure.index)
    with tempfile.TemporaryDirectory(prefix="lrnn-random-") as scratch:
        neighbours = [] if mismatch(program, []) else fewest(neighbours, lambda kept: bool(mismatch(program, kept)))
        program = shrink(program, lambda smaller: bool(mismatch(smaller, neighbours)))
        about = f"{' '.join(compiler.options) or 'By default'}: {mismatch(program, neighbours) or failure.message}"
    folder, answers = parent / f"seed-{failure.seed}-{failure.index}", answer(program)
    programs = [disguised(*pair) if failure.disguise else pair[0] for pair in [(program, answers), *neighbours]]
    expected = {"before": answers.before} | ({"after": answers.after} if answers.after else {})
    write_case(folder, programs[0], {"about": about, **expected})
    if neighbours:
        write_template(folder, programs)
        write_sample(folder, programs)
    return f"{folder}: {about}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lrnnc", type=Path)
    parser.add_argument("--programs", type=int, default=500, help="run at least this many (default: 500)")
    parser.add_argument("--seed", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--step", type=int, default=1, help="from seed to seed; 2 after an odd one computes throughout")
    parser.add_argument("--device", choices=devices.NAMES, help="compile with --gpu, and run every command there")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--shrink", type=int, default=3, help="how many failures to shrink and keep (default: 3)")
    parser.add_argument("--keep", type=Path, help="the folder for those (default: random-failures, beside lrnnc)")
    arguments = parser.parse_args()
    if not arguments.lrnnc.is_file() or arguments.programs < 1:
        parser.error("name a built lrnnc, and at least one program")
    return arguments


def seeds_for(first: int, step: int, programs: int) -> range:
    totals = itertools.accumulate(len(freedoms(seed)) for seed in itertools.count(first, step))
    return range(first, first + step * next(count for count, total in enumerate(totals, 1) if total >= programs), step)


def varied_first(failures: list[Failure]) -> list[Failure]:
    """One failure of each kind, then a second of each, and so on."""
    return sorted(failures, key=lambda failure: [f for f in failures if f.kind == failure.kind].index(failure))


def main() -> int:
    arguments = parse_arguments()
    lrnnc = Compiler(arguments.lrnnc.resolve(), (), arguments.device)
    failures: list[Failure] = []
    passed: list[set[str]] = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for results in pool.map(
            partial(check_seed, lrnnc), seeds_for(arguments.seed, arguments.step, arguments.programs)
        ):
            for result in results:
                (failures if isinstance(result, Failure) else passed).append(result)
                if isinstance(result, Failure):
                    print(
                        f"FAIL --seed {result.seed} --programs 1, p{result.index}: {result.message[:300]}", flush=True
                    )
        keep = partial(keep_failure, lrnnc, arguments.keep or lrnnc.path.parent / "random-failures")
        for line in pool.map(keep, varied_first(failures)[: arguments.shrink]):
            print(f"Kept in {line[:400]}", flush=True)
    excused = Counter(stage for stages in passed for stage in stages)
    print(
        f"Skipped at a kink, a tie or an ill-conditioned point: some values of {excused['values']} programs, "
        f"and some gradients of {excused['gradients']}"
    )
    print(f"Not held against clingo, which cannot add their fractions: {excused['clingo']} programs")
    print(f"{len(passed)} passed, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
