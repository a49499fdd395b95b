#!/usr/bin/env python3
"""Fail each allocation and each file operation of the runtime in turn, once and for good. A run must end in a clear
error or in the right result, and leave each file as it was or as it should become."""

import argparse
import gzip
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

TRAINED = "--weights trained.safetensors"
# A program of rules.mk, and its arguments. To try another command, add its line.
# After `again`, it starts with the files of a run that succeeded.
COMMANDS = [
    "trainer train examples.txt -o old.safetensors --log log.jsonl --validation 0.5 --restarts 2",
    "trainer train folder -o new.safetensors --init-from trained.safetensors --json",
    "trainer train examples.txt -o old.safetensors --query-weights factors.txt --checkpoint-every 0 --resume",
    "trainer train graph.txt links.txt -o old.safetensors --negatives 2",
    "trainer train examples.txt -o old.safetensors --cache cache",
    "again trainer train examples.txt -o old.safetensors --cache cache",
    "again trainer train examples.txt -o old.safetensors --resume",
    f"trainer predict examples.txt.gz {TRAINED}",
    f"trainer predict named.txt linked.txt {TRAINED} --json",
    f"trainer predict examples.txt {TRAINED} --show h/1",
    f"trainer eval examples.txt {TRAINED}",
    f"trainer eval graph.txt links.txt {TRAINED} --rank --known links.txt --json",
    "trainer cv examples.txt --folds 2",
    "trainer cv examples.txt --splits splits.json --json",
    "trainer ground examples.txt",
    "trainer ground examples.txt --dot",
    "trainer ground examples.txt --counts --json",
    f"trainer explain examples.txt {TRAINED}",
    f"trainer explain examples.txt {TRAINED} --query path(a,c) --json",
    f"trainer explain examples.txt {TRAINED} --query link(a,z) --dot",
    f"trainer weights {TRAINED}",
    f"trainer weights {TRAINED} --csv",
    f"trainer prune examples.txt {TRAINED} -o old.lrnn --tolerance 1",
    f"trainer prune folder {TRAINED} -o old.lrnn --json",
    "client",
    "predictor examples.txt",
    "predictor named.txt linked.txt --json",
    "predictor --help",
]

EXAMPLES = Path(__file__).with_name("examples.txt").read_bytes()
INPUTS = {
    "examples.txt": EXAMPLES,
    "examples.txt.gz": gzip.compress(EXAMPLES),
    "folder/trainExamples.txt": EXAMPLES,
    "folder/testExamples.txt": EXAMPLES.replace(b" :- ", b" :- is_test, "),
    "factors.txt": b"1\n2\n1\n1\n",
    "splits.json": b'[{"test": [0, 1]}, {"test": [2, 3]}]',
    "named.txt": b"one :- [1,2] v(a), e(a,b).\ntwo :- [2,2] v(b).\n",
    "linked.txt": b"two :- 0 q.\none :- 1 q, h(X).\n",
    "graph.txt": b"[1,2] v(a), [0,1] v(b), [1,0] v(c).\n",
    "links.txt": b"1 link(a,b).\n1 link(b,c).\n",
    "old.lrnn": b"% rules: 2 before pruning, 1 after\n",
}
# A failure may leave these in any state. If it does, the command is run again, and must then give the right result.
WORKING_FILES = re.compile(r"\.checkpoint$|^cache/|^log\.jsonl$")
CLEAR_ERROR = re.compile(r"error: .*(memory|No space left|Input/output error|cannot write)")
TIMES = re.compile(rb'"(?:seconds|\w+_s)": [-+.e\d]+')
SHOWN_FLAWS = 2

Files = dict[str, bytes]


@dataclass(frozen=True)
class Outcome:
    status: int
    points: int
    function: str
    stdout: bytes
    stderr: str
    files: Files


class Server:
    """A program that is linked with inject.c, in a folder of its own."""

    def __init__(self, words: list[str], scratch: Path) -> None:
        self.folder = scratch / "work"
        self.folder.mkdir()
        self.files: Files = {}
        options = os.environ.get("ASAN_OPTIONS", "") + ":exitcode=99"
        self.process = subprocess.Popen(
            words,
            cwd=self.folder,
            env={**os.environ, "OMP_NUM_THREADS": "1", "ASAN_OPTIONS": options, "UBSAN_OPTIONS": "exitcode=99"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def lay_out(self, files: Files) -> None:
        for name in self.files.keys() - files.keys():
            (self.folder / name).unlink()
        for name, content in files.items() - self.files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)

    def run(self, files: Files, point: int = 0, *, is_lasting: bool = False) -> Outcome:
        self.lay_out(files)
        assert self.process.stdin
        assert self.process.stdout
        print(point, int(is_lasting), file=self.process.stdin, flush=True)
        status, points, function = self.process.stdout.readline().split()
        paths = [Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names]
        self.files = {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}
        stdout, stderr = ((self.folder.parent / name).read_bytes() for name in ("stdout", "stderr"))
        return Outcome(int(status), int(points), function, stdout, stderr.decode(errors="replace"), self.files)


def differing(a: Files, b: Files) -> set[str]:
    return {name for name in a | b if a.get(name) != b.get(name) and timeless(a, name) != timeless(b, name)}


def timeless(files: Files, name: str) -> bytes | None:
    return TIMES.sub(b"", files[name]) if name in files else None


def flaw(got: Outcome, right: Outcome, inputs: Files) -> str | None:
    wrong = differing(got.files, right.files)
    if got.status not in (0, 1):
        return f"exit status {got.status} (90: a leak; 91: a file left open; 99: a sanitizer's report)"
    if got.status == 1 and not CLEAR_ERROR.search(got.stderr):
        return "the error does not give the cause"
    for line, wanted in zip_longest(*(TIMES.sub(b"", run.stdout).split(b"\n") for run in (got, right))):
        if got.status == 0 and line != wanted:
            return f"it printed {line!r}, not {wanted!r}"
    if got.status == 1:
        wrong &= differing(got.files, inputs)
    lost = sorted(name for name in wrong if not WORKING_FILES.search(name) or (got.status == 0 and "log" in name))
    return f"wrong files: {', '.join(lost)}" if lost else None


def check_point(server: Server, right: Outcome, inputs: Files, point: int, *, is_lasting: bool) -> str | None:
    got = server.run(inputs, point, is_lasting=is_lasting)
    where = f"{got.function} at point {point}{' and from then on' * is_lasting}"
    if not flaw(got, right, inputs) and differing(got.files, inputs) & differing(got.files, right.files):
        got = server.run(got.files)
        where += ", and the next run"
        if got.status != 0:
            return f"{where}: fails\n{got.stderr}"
    found = flaw(got, right, inputs)
    return found and f"{where}: {found}\n{got.stderr[-3000:]}"


def check_command(command: str, programs: Path, inputs: Files, sample: int, seed: int) -> tuple[int, list[str]]:
    """Returns the number of runs, and what went wrong."""
    name, *arguments = shlex.split(command.removeprefix("again "))
    with tempfile.TemporaryDirectory(prefix="lrnn-faults-") as scratch:
        server = Server([str(programs / name), *arguments], Path(scratch))
        with server.process:
            inputs = server.run(inputs).files if command.startswith("again ") else inputs
            right = server.run(inputs)
            if right.status != 0:
                return 0, [f"exit status {right.status} though nothing failed\n{right.stderr}"]
            trials = [(point + 1, is_lasting) for point in range(right.points) for is_lasting in (False, True)]
            if 0 < sample < len(trials):
                trials = sorted(random.Random(seed).sample(trials, sample))
            found = [check_point(server, right, inputs, point, is_lasting=is_lasting) for point, is_lasting in trials]
    return len(trials), [text for text in found if text]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="where the programs are")
    parser.add_argument("--sample", type=int, default=0, help="at most so many runs of each command; 0 for all")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--only", default="", help="just the commands that hold this text")
    options = parser.parse_args()
    programs = options.programs.resolve()
    inputs = INPUTS | dict.fromkeys(
        ("trained.safetensors", "old.safetensors"), (programs / "trained.safetensors").read_bytes()
    )
    commands = [command for command in COMMANDS if options.only in command]
    total = failed = 0
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(check_command, line, programs, inputs, options.sample, options.seed) for line in commands]
        for command, job in zip(commands, jobs, strict=True):
            runs, flaws = job.result()
            total += runs
            failed += bool(flaws)
            if flaws or not options.sample:
                print(f"{len(flaws)} of {runs} runs went wrong: {command}", *flaws[:SHOWN_FLAWS], sep="\n", flush=True)
    print(f"{total} runs with a fault\n{len(commands) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
