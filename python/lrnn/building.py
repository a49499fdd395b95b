"""Finds lrnnc and builds templates with it, each only once.

The cache is keyed by the C that lrnnc emits, which takes milliseconds and covers imports, options and the data sample.
Only the C compiler's work is saved, so a template's warnings appear every time.
Every model has kernels for a GPU. They are only text until a device is opened, and so cost next to nothing.
"""

import hashlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from lrnn.errors import CompileError, Origin, relocated, warn_of
from lrnn.programs import c_compiler, run_program


def installed_program(name: str) -> str | None:
    """A wheel has the programs inside this package. An editable installation has them only among its scripts."""
    if found := shutil.which(name, path=Path(__file__).with_name("tools")):
        return found
    from importlib.metadata import distributions  # which takes long to import

    files = (file for distribution in distributions(name="lrnn") for file in distribution.files or ())
    return next((shutil.which(str(file.locate())) for file in files if file.parts[-2:] == ("bin", name)), None)


def find_program(name: str = "lrnnc") -> Path:
    """$LRNNC if that is set, else the one that came with this package, else one on the PATH."""
    if chosen := os.environ.get("LRNNC"):
        if not (found := shutil.which(chosen)):
            raise CompileError(f"LRNNC is {chosen}, which is not a program")
    elif not (found := installed_program(name) or shutil.which(name)):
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
    return repr((stamps, c_compiler(), os.environ.get("CFLAGS"), processor()))


@dataclass(frozen=True)
class Recipe:
    """A command of lrnnc, but for its output. It runs in a folder that holds `files`: texts, and links to paths."""

    arguments: Sequence[str]
    files: Mapping[str, str | Path] = field(default_factory=dict)
    origins: Sequence[Origin] = ()  # of each line of a template that was printed from objects

    def with_sample(self, path: str, files: Mapping[str, str | Path] | None = None) -> "Recipe":
        return replace(self, arguments=[*self.arguments, "--data", path], files={**self.files, **(files or {})})

    @property
    def reads_files(self) -> bool:
        """Whether it may need any but its own texts."""
        template = self.files.get(self.arguments[0])
        has_paths = any(isinstance(file, Path) for file in self.files.values()) or "/" in "".join(self.arguments)
        return has_paths or not isinstance(template, str) or "import" in template

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="building-", dir=cache_folder()) as scratch:
            for name, content in self.files.items():
                (path := Path(scratch, name)).parent.mkdir(exist_ok=True)
                if isinstance(content, Path):
                    path.symlink_to(content)
                else:
                    path.write_text(content, encoding="utf-8", errors="surrogateescape")
            yield Path(scratch)

    def _run(self, lrnnc: Path, folder: Path, *options: str) -> tuple[str, str]:
        """Returns its output and its warnings."""
        try:
            done = run_program(lrnnc, [*self.arguments, *options], CompileError, folder)
        except CompileError as error:
            raise CompileError(relocated(str(error), self.origins)) from None
        return done.stdout, relocated(done.stderr, self.origins)

    def _translate(self, lrnnc: Path, folder: Path, warn: bool) -> str:
        """Returns the digest of the C."""
        _, printed = self._run(lrnnc, folder, "--gpu", "-o", "model.c")
        if warn:
            warn_of(printed)
        return hashlib.sha256((folder / "model.c").read_bytes() + tool_versions(lrnnc).encode()).hexdigest()[:32]

    def digest(self) -> str:
        """What `build` would name its result, but for the suffix."""
        with self._folder() as folder:
            return self._translate(find_program(), folder, warn=False)

    def expansion(self) -> str:
        """The template with its imports pasted and its schemas written out."""
        with suppress(OSError, ValueError):  # lrnnc says what is wrong with it
            name = self.arguments[0]
            text = str(self.files[name]) if name in self.files else Path(name).read_text(encoding="utf-8-sig")
            if "import" not in text and "#" not in text:
                return text
        with self._folder() as folder:
            return self._run(find_program(), folder, "--dump", "expanded")[0]

    def write(self, path: Path, *options: str) -> None:
        """Have lrnnc write a file outside the cache."""
        with self._folder() as folder:
            self._run(find_program(), folder, *options, f"--output={path.absolute()}")

    def build(self, suffix: str, warn: bool = True) -> Path:
        """The shared library for the suffix ".so", or the trainer for ""."""
        lrnnc = find_program()
        with self._folder() as folder:
            built = folder.with_name(self._translate(lrnnc, folder, warn) + suffix)
            if not built.exists():
                if not c_compiler():
                    raise CompileError("there is no C compiler to build the model with: pip install 'lrnn[compiler]'")
                self._run(lrnnc, folder, "--gpu", "-o", f"model{suffix}")
                (folder / f"model{suffix}").replace(built)
        return built
