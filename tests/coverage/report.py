#!/usr/bin/env python3
"""Print the line coverage that gcov finds under a folder. Fail if the compiler's or the runtime's is too low."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PARTS = {"compiler": ("compiler/", "grammar/"), "runtime": ("runtime/",)}
LEAST_SHARE = 0.9
LISTED_FILES = 15

Lines = set[tuple[str, int]]


def read_counts(notes: Path) -> tuple[Lines, Lines]:
    """The lines of one compiled unit that have code, and those of them that ran."""
    unit = json.loads(
        subprocess.run(["gcov", "--json-format", "--stdout", notes], capture_output=True, check=True).stdout
    )
    known: Lines = set()
    covered: Lines = set()
    for file in unit["files"]:
        name = os.path.relpath(Path(unit["current_working_directory"], file["file"]), ROOT)
        if any(name.startswith(folders) for folders in PARTS.values()):
            known.update((name, line["line_number"]) for line in file["lines"])
            covered.update((name, line["line_number"]) for line in file["lines"] if line["count"])
    return known, covered


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    known: Lines = set()
    covered: Lines = set()
    with ProcessPoolExecutor() as pool:
        for unit_known, unit_covered in pool.map(read_counts, folder.rglob("*.gcno")):
            known |= unit_known
            covered |= unit_covered
    files: dict[str, list[bool]] = defaultdict(list)
    for line in known:
        files[line[0]].append(line in covered)
    (folder / "missed.txt").write_text("".join(f"{name}:{number}\n" for name, number in sorted(known - covered)))
    print(f"The least covered files; {folder / 'missed.txt'} has every line that never ran:")
    for name, lines in sorted(files.items(), key=lambda item: sum(item[1]) / len(item[1]))[:LISTED_FILES]:
        print(f"  {sum(lines) / len(lines):6.1%} of {len(lines):4} lines  {name}")
    shares = []
    for part, folders in PARTS.items():
        lines = [ran for name, file in files.items() if name.startswith(folders) for ran in file]
        shares.append(sum(lines) / len(lines))
        print(f"{part}: {shares[-1]:.1%} of {len(lines)} lines")
    if min(shares) < LEAST_SHARE:
        print(f"error: coverage is under {LEAST_SHARE:.0%}", file=sys.stderr)
    return int(min(shares) < LEAST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
