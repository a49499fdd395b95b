"""What the end-to-end tests share: a scratch folder, the compiler under test, and its trainers.

tests/cli/run.py finds every test_*.py beside this file. $LRNNC names the compiler (default: build/lrnnc).
Classes run side by side, each in one process. A class usually compiles one model, in setUpClass:

    class Water(support.TestCase):
        @classmethod
        def setUpClass(cls):
            super().setUpClass()
            cls.model = cls.compile("0.5 q :- a.", "--preset", "linear")

        def test_scales_its_input(self):
            self.write("examples.txt", "1 q :- a.")
            self.assert_close(self.model.values("examples.txt"), [[0.5]])
"""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
LRNNC = Path(os.environ.get("LRNNC", ROOT / "build/lrnnc")).resolve()
FULL = bool(os.environ.get("FULL"))
TIME_LIMIT_S = 300
SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING): \w+Sanitizer|: runtime error: ")

# The C compiler's optimiser would take most of the time. See TestCase.is_optimised.
os.environ.setdefault("CFLAGS", "-O0")

Result = subprocess.CompletedProcess[str]


def run(
    *command: object,
    cwd: Path | None = None,
    status: int | None = 0,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
) -> Result:
    """Run a command, with `env` added to ours. Fails on a sanitizer's report, or on any status but `status`."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=TIME_LIMIT_S,
        check=False,
    )
    if SANITIZER_REPORT.search(done.stderr) or status not in (None, done.returncode):
        raise AssertionError(f"{' '.join(words)}: exit status {done.returncode}, expected {status}\n{done.stderr}")
    return done


def make(*arguments: object) -> Result:
    """Run the project's Makefile, apart from any `make` that started the tests."""
    return run("make", "-s", *arguments, cwd=ROOT, env={"MAKEFLAGS": ""})


def lend_objects(build: Path) -> None:
    """Give a test's own build most objects of the one under test, dated so that make takes them as new.

    It still compiles the grammar and the driver, which holds the paths and flags of a build, and links everything.
    Under FULL it gets nothing, and neither from an instrumented build.
    """
    if FULL or os.environ.get("SANITIZE") or os.environ.get("LRNN_COVERAGE"):
        return
    made = (path for folder in ("runtime", "compiler") for path in LRNNC.parent.glob(f"{folder}/*/*.o"))
    copies = {path: build / path.relative_to(LRNNC.parent) for path in made if path.parent.name != "driver"}
    for path, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    if copies:
        run("strip", "-S", *copies.values())
    for copy in copies.values():
        os.utime(copy, (time.time() + 3600,) * 2)


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


@dataclass(frozen=True)
class Trainer:
    """A compiled model. It runs in its own folder, so files written there can be named without a path."""

    path: Path

    def run(self, *arguments: object, **options: Any) -> Result:
        return run(self.path, *arguments, cwd=self.path.parent, **options)

    def json(self, *arguments: object) -> list[Any]:
        """The objects that a command prints with --json, one per line."""
        return json_lines(self.run(*arguments, "--json").stdout)

    def values(self, *arguments: object) -> list[list[float]]:
        """The value that `predict` gives each query."""
        return [row["value"] for row in self.json("predict", *arguments)]


class TestCase(unittest.TestCase):
    """Gives the tests of a class one scratch folder, `folder`."""

    folder: Path
    # Whether models are compiled as users compile them. For tests of speed, and of what the optimiser could change:
    # rounding, overflow and the bytes of a result.
    is_optimised = False

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="lrnn-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        if cls.is_optimised:
            cls.addClassCleanup(os.environ.update, CFLAGS=os.environ["CFLAGS"])
            os.environ["CFLAGS"] = ""

    @classmethod
    def write(cls, name: str, content: str | bytes) -> Path:
        path = cls.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    @classmethod
    def lrnnc(cls, *arguments: object, **options: Any) -> Result:
        return run(LRNNC, *arguments, cwd=cls.folder, **options)

    @classmethod
    def compile(cls, template: str, *flags: object, name: str = "model") -> Trainer:
        """Write NAME.lrnn, whose preset is `fuzzy` unless it or a flag says otherwise, and build NAME from it."""
        cls.write(f"{name}.lrnn", template)
        cls.lrnnc(f"{name}.lrnn", *flags, "-o", name)
        return Trainer(cls.folder / name)

    def require(self, *tools: str | Path) -> None:
        """Skip without these programs or files, which `./bootstrap tools` installs; fail under LRNN_REQUIRE_TOOLS."""
        if missing := [str(tool) for tool in tools if not shutil.which(tool) and not os.path.exists(tool)]:
            (self.fail if "LRNN_REQUIRE_TOOLS" in os.environ else self.skipTest)(f"needs {', '.join(missing)}")

    def require_clingo(self) -> None:
        self.require(os.environ.get("LRNN_CLINGO", "clingo"))

    def assert_close(
        self, got: Sequence[Sequence[float]], wanted: Sequence[Sequence[float]], tolerance: float = 1e-5
    ) -> None:
        """Compare the values of queries."""
        self.assertEqual([len(row) for row in got], [len(row) for row in wanted])
        for query, (row, wanted_row) in enumerate(zip(got, wanted, strict=True), 1):
            pairs = zip(row, wanted_row, strict=True)
            close = all(math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance) for a, b in pairs)
            self.assertTrue(close, f"query {query}: got {row}, expected {wanted_row}")
