"""Finds lrnnc and builds templates with it, each only once.

The cache is keyed by the C that lrnnc emits, which takes milliseconds and covers imports, options and the data sample.
Only the C compiler's work is saved, so a template's warnings appear every time.
"""

import hashlib
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from lrnn.errors import CompileError, warn_of
from lrnn.programs import run_program


def installed_folders() -> list[Path]:
    """Where pip may have put the programs: under the prefix that holds this package, or the interpreter's."""
    prefixes = (*Path(__file__).parents[1:5], Path(sys.prefix))
    return [prefix / "bin" for prefix in prefixes if (prefix / "lib/lrnn").is_dir()]


def find_program(name: str = "lrnnc") -> Path:
    """$LRNNC if that is set, else the one that came with this package, else one on the PATH."""
    if chosen := os.environ.get("LRNNC"):
        if not (found := shutil.which(chosen)):
            raise CompileError(f"LRNNC is {chosen}, which is not a program")
    elif not (found := shutil.which(name, path=os.pathsep.join(map(str, installed_folders()))) or shutil.which(name)):
        raise CompileError(f"cannot find {name}: install this package with pip, or set LRNNC to the compiler's path")
    return Path(found).resolve()


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lrnn")
    folder = Path(os.environ.get("LRNN_CACHE") or default).absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CompileError(f"cannot keep models in {folder}: {error.strerror}; set LRNN_CACHE to a folder") from None
    return folder


@cache
def processor() -> str:
    """Models are built for this one, and machines may share a home folder."""
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            return next((line for line in lines if re.match(r"flags|Features", line)), platform.node())
    except OSError:
        return platform.node()


def tool_versions(lrnnc: Path) -> str:
    parts = (lrnnc, lrnnc.with_name("liblrnn.a"), lrnnc.parents[1] / "lib/lrnn/liblrnn.a")
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in parts if path.exists()]
    return repr((stamps, os.environ.get("CC"), os.environ.get("CFLAGS"), processor()))


@dataclass(frozen=True)
class Recipe:
    """A command of lrnnc, but for its output. It runs in a folder that holds `texts` under their names."""

    arguments: Sequence[str]
    texts: Mapping[str, str] = field(default_factory=dict)

    def run(self, lrnnc: Path, folder: Path, output: str) -> str:
        return run_program(lrnnc, [*self.arguments, "-o", output], CompileError, folder).stderr

    def build(self, suffix: str, warn: bool = True) -> Path:
        """The shared library for the suffix ".so", or the trainer for ""."""
        lrnnc, store = find_program(), cache_folder()
        with tempfile.TemporaryDirectory(prefix="building-", dir=store) as scratch:
            folder = Path(scratch)
            for name, text in self.texts.items():
                (folder / name).write_text(text, encoding="utf-8")
            printed = self.run(lrnnc, folder, "model.c")
            if warn:
                warn_of(printed)
            digest = hashlib.sha256((folder / "model.c").read_bytes() + tool_versions(lrnnc).encode())
            built = store / f"{digest.hexdigest()[:32]}{suffix}"
            if not built.exists():
                self.run(lrnnc, folder, f"model{suffix}")
                (folder / f"model{suffix}").replace(built)
        return built
