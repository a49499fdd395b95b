#!/usr/bin/env python3
"""Check that each folder of C includes only the folders below it, as docs/internals.md draws them.

usage: layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

RUNTIME = [
    "base",
    "kernels",
    "engine",
    "data",
    "predict",
    "weights",
    "dataset",
    "device",
    "explain",
    "score",
    "train",
    "prune",
    "api",
    "cli",
]
COMPILER = [
    "compiler/base",
    "grammar",
    "compiler/front",
    "compiler/logic",
    "compiler/neural",
    "compiler/emit",
    "compiler/driver",
]
SUBCOMMANDS = ["search", "import"]
FOR_THE_COMPILER = ["base", "kernels", "engine", "data", "weights"]
PASTED = RUNTIME[: RUNTIME.index("predict") + 1]
LIBRARIES = {"glib.h", "jansson.h", "xxhash.h", "zlib.h", "mpi.h"}

# A file of those folders that says this is left out of predictors, and so may use a library.
NOT_PASTED = '#error "predictors do without'


def allowed_folders() -> dict[str, set[str]]:
    """What each folder may include. `runtime` itself has the public headers, which include none of the others."""
    runtime = [f"runtime/{name}" for name in RUNTIME]
    shared = {f"runtime/{name}" for name in FOR_THE_COMPILER}
    allowed = {"runtime": {"runtime"}}
    for i, folder in enumerate(runtime):
        allowed[folder] = {*runtime[: i + 1], *([] if RUNTIME[i] in PASTED else ["runtime"])}
    for i, folder in enumerate(COMPILER):
        allowed[folder] = {*COMPILER[: i + 1], *shared}
    for name in SUBCOMMANDS:
        allowed[f"compiler/{name}"] = {*COMPILER, *shared, f"compiler/{name}"}
    return allowed


def faults_of(root: Path, path: Path, allowed: set[str]) -> Iterator[str]:
    name = path.relative_to(root).as_posix()
    is_pasted = name.split("/")[:2] in (["runtime", layer] for layer in PASTED)
    text = path.read_text("utf-8")
    for number, line in enumerate(text.splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*[<"](.+?)[>"]', line):
            header = match[1]
            if is_pasted and header in LIBRARIES and NOT_PASTED not in text:
                yield f"{name}:{number}: predictors paste this folder, so it may not include <{header}>"
            places = [path.parent, *(root / top for top in ("runtime", "compiler", "grammar"))]
            found = next((place / header for place in places if (place / header).exists()), None)
            folder = found.resolve().parent.relative_to(root).as_posix() if found else None
            if folder and folder not in allowed:
                yield f"{name}:{number}: {header} is in {folder}, which is not below this folder"


def faults(root: Path) -> Iterator[str]:
    allowed = allowed_folders()
    for top in "grammar", "compiler", "runtime":
        for path in sorted((root / top).glob("**/*.[chly]")):
            folder = path.parent.relative_to(root).as_posix()
            if folder in allowed:
                yield from faults_of(root, path, allowed[folder])
            elif not folder.startswith("grammar/shipped"):
                yield f"{path.relative_to(root)}: its folder has no place among the layers of tests/layers.py"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1]).resolve()))
    sys.exit("\n".join(found) if found else 0)
