#!/usr/bin/env python3
"""GCC with line counters, for `make coverage`. What tests compile in scratch folders leaves its counts in
$LRNN_COVERAGE instead, under the names of the runtime's own files."""

import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREDICTOR_OPENING = "/* A predictor that lrnnc generated"


def with_origins(pasted: str) -> str:
    """Marks each function of runtime/predict/ with the place that it was pasted from."""
    origins = {
        line: f'#line {number} "{path}"\n'
        for path in ROOT.glob("runtime/predict/*.c")
        for number, line in enumerate(path.read_text("utf-8").splitlines(keepends=True), 1)
        if line[0].isalpha() and "(" in line and line.endswith(("{\n", ",\n"))
    }
    lines = pasted.splitlines(keepends=True)
    return "".join(origins.get(line, "") + line + '#line 1 "pasted.c"\n' * (line == "}\n") for line in lines)


def traceable(word: str, folder: Path) -> str:
    text = Path(word).read_text("utf-8", "replace") if word.endswith(".c") and Path(word).is_file() else ""
    if not text.startswith(PREDICTOR_OPENING):
        return word
    copy = folder / Path(word).name
    copy.write_text(with_origins(text), "utf-8")
    return str(copy)


def main() -> None:
    words = sys.argv[1:]
    # The unit tests have every kernel, so none of their lines may be optimised out of the total.
    added = ["--coverage", "-O0" if any(word.startswith("tests/unit/") for word in words) else "-O1"]
    if "-MMD" not in words and any(word.endswith(".c") for word in words):
        folder = Path(tempfile.mkdtemp(dir=os.environ["LRNN_COVERAGE"]))
        words = [f"-I{ROOT}/runtime", *(traceable(word, folder) for word in words), "-dumpdir", f"{folder}/"]
    os.execvp("gcc", ["gcc", *words, *added])


if __name__ == "__main__":
    main()
