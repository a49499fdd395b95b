"""The importer, for data frames, Parquet files and databases: `lrnn.from_tables` and `lrnn import`."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from lrnn import arrow
from lrnn.building import find_program
from lrnn.data import Files
from lrnn.errors import InputError, warn

# Lists for these are one value, with commas. For any other option, a list repeats the option.
JOINED_OPTIONS = ("split", "split_at")


class Imported(os.PathLike[str]):
    """The data folder that `from_tables` has made. It serves wherever the path of a folder does."""

    def __init__(self, folder: Path, summary: str) -> None:
        self.folder = folder
        self.summary = summary

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return self.summary

    @property
    def template(self) -> str:
        """The text of the starter template."""
        return (self.folder / "template.lrnn").read_text(encoding="utf-8")

    def part(self, name: str) -> Files:
        """The rows of "train", "validation" or "test"; or "unlabelled", for those without a target."""
        if name != "unlabelled":
            return Files(self, name)
        for files in ("unlabelledExamples.txt",), ("examples.txt", "unlabelledQueries.txt"):
            if (self.folder / files[-1]).exists():
                return Files(*(Member(self, file) for file in files))
        raise InputError("no row is unlabelled")


class Member(os.PathLike[str]):
    """A file of an import, which keeps a temporary folder from being removed."""

    def __init__(self, imported: Imported, name: str) -> None:
        self.imported, self.name = imported, name

    def __fspath__(self) -> str:
        return str(self.imported.folder / self.name)


def run_importer(
    arguments: Sequence[str],
    frames: Mapping[str, Any] | None = None,
    stdout: IO[bytes] | None = None,
    stderr: IO[bytes] | None = None,
    folder: str | None = None,
) -> int:
    """Runs `lrnnc import`, reads for it what needs Arrow, and returns its exit status."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            importer = subprocess.Popen(
                [find_program(), "import", *arguments],
                cwd=folder,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "LRNN_ARROW_SOCKET": str(theirs.fileno())},
            )
        try:
            arrow.serve(ours, frames or {})
            return importer.wait()
        finally:
            importer.terminate()
            importer.wait()


def importer_output(
    arguments: Sequence[str],
    frames: Mapping[str, Any] | None = None,
    folder: str | None = None,
    reword: Callable[[str], str] = str,
) -> tuple[str, str]:
    """What the importer prints, and its notes. If it fails, its messages are raised. `reword` gets all messages."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status = run_importer(arguments, frames, stdout, stderr, folder)
        printed, messages = contents(stdout), reword(contents(stderr))
    if status != 0:
        raise InputError(messages.strip() or f"the importer ended with status {status}")
    return printed, messages


def contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def is_location(thing: object) -> bool:
    return isinstance(thing, str | os.PathLike)


def as_input(location: Any) -> str:
    """A path or a URL, so that it cannot be taken for an option or a frame."""
    text: str = os.fspath(location)
    return f"./{text}" if text.startswith(("-", arrow.FRAME_PREFIX)) else text


def inputs_of(tables: Any) -> tuple[list[str], Mapping[str, Any]]:
    """The importer's inputs, and the frames that some of them name."""
    if is_location(tables) or (isinstance(tables, list | tuple) and all(map(is_location, tables))):
        return [as_input(location) for location in ([tables] if is_location(tables) else tables)], {}
    inputs, frames = [], {}
    for name, table in tables.items() if isinstance(tables, Mapping) else [("table", tables)]:
        if not is_location(table) or Path(table).suffix.lower() in arrow.FILE_ENDINGS:
            inputs.append(f"{arrow.FRAME_PREFIX}{name}")
            frames[str(name)] = table
        elif re.sub(r"(?i)(\.[ct]sv|\.txt)?(\.gz)?$", "", Path(table).name, count=1).casefold() == str(name).casefold():
            inputs.append(as_input(table))
        else:
            raise InputError(f"the table {name!r} must be a frame, a Parquet file, or a CSV file of that name")
    return inputs, frames


def option_words(name: str, value: Any) -> Iterator[str]:
    option = "--" + name.replace("_", "-")
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    if isinstance(value, bool) and name != "positive":
        yield from [option] if value else []
    elif isinstance(value, Mapping):
        between = "." if name == "time" else "="
        yield from (f"{option}={left}{between}{right}" for left, right in value.items())
    elif is_list and name in JOINED_OPTIONS:
        yield f"{option}={','.join(map(str, value))}"
    elif value is not None:
        for one in value if is_list else [value]:
            yield f"{option}={os.fspath(one) if is_location(one) else one}"


def from_tables(
    tables: Any,
    target: str | Sequence[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Imported:
    """Imports tables as `lrnnc import` does, and returns the data folder with its starter template.

    `tables` is a dictionary from names to pandas or Polars frames, Arrow tables or Parquet files. It may also be one
    frame, a DuckDB connection, a PostgreSQL URL, or any path or list of paths that `lrnn import` takes.

    `target` and all other keywords are the importer's options, as in `split=(80, 10, 10)` or `no_time=True`. A list
    repeats an option. `time`, `link` and `positive` also take a dictionary, such as `time={"orders": "date"}`.
    Without `output`, the folder is temporary, and lasts as long as the result. The importer's notes become warnings.
    """
    inputs, frames = inputs_of(tables)
    scratch = Path(tempfile.mkdtemp(prefix="lrnn-tables-"))
    imported = Imported(scratch / "data" if output is None else Path(output).absolute(), "")
    weakref.finalize(imported, remove_own_folder, scratch, os.getpid())
    given = {"target": target, "output": imported, **options}
    words = [word for name, value in given.items() for word in option_words(name, value)]
    imported.summary, notes = map(str.strip, importer_output([*inputs, *words], frames))
    for note in notes.splitlines():
        warn(note)
    return imported


def remove_own_folder(folder: Path, owner: int) -> None:
    """A forked worker that ends must leave the folder to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
