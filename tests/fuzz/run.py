#!/usr/bin/env python3
"""Run libFuzzer programs: replay their committed inputs, or fuzz from those and from the conformance cases."""

import argparse
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
CORPUS = TESTS / "fuzz/corpus"
SEPARATOR = b"\n?\n"  # FUZZ_QUERIES of input.h
# The files of a conformance case that make up an input.
SEED_PARTS = {
    "template": ("template.*", "examples.txt"),
    "search": (),
    "data": ("examples.txt", "queries.txt"),
    "predictor": ("examples.txt", "queries.txt"),
}
LIMITS = ["-timeout=25", "-rss_limit_mb=2048"]


def seeds(name: str) -> dict[str, bytes]:
    if name == "tables":
        return {path.parent.name: path.read_bytes() for path in TESTS.glob("imports/*/import.ini")}
    if name == "weights":
        return {path.stem: path.read_bytes() for path in TESTS.glob("weights/*.safetensors")}
    return {
        case.name: SEPARATOR.join(path.read_bytes() for part in SEED_PARTS[name] for path in case.glob(part))
        for case in TESTS.glob("conformance/cases/*")
    }


def artifact_prefix(program: Path) -> str:
    return f"-artifact_prefix={program.parents[1] / program.name}-"


def fuzz(program: Path, seconds: int) -> bool:
    """The inputs that reach new code are kept beside the program, so a later run goes on from them."""
    found = program.with_name(f"{program.name}-corpus")
    found.mkdir(exist_ok=True)
    for name, content in seeds(program.name).items():
        (found / name).write_bytes(content)
    options = [f"-max_total_time={seconds}", "-max_len=4096", "-print_final_stats=1", artifact_prefix(program)]
    options += ["-close_fd_mask=3"] * (program.name in ("predictor", "search"))  # they print as they work
    return subprocess.run([program, *LIMITS, *options, found, CORPUS / program.name], check=False).returncode == 0


def replay(program: Path) -> bool:
    inputs = sorted((CORPUS / program.name).iterdir())
    command = [program, *LIMITS, artifact_prefix(program), *inputs]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode != 0:
        print(f"FAIL {program.name}\n{done.stderr}")
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["replay", "fuzz"])
    parser.add_argument("folder", type=Path, help="where the programs are")
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seconds", type=int, default=60, help="how long to fuzz each")
    arguments = parser.parse_args()
    programs = [arguments.folder.resolve() / name for name in arguments.names]
    results = [replay(path) if arguments.action == "replay" else fuzz(path, arguments.seconds) for path in programs]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
