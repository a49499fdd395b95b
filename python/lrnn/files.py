"""Writing a file so that an older one survives any failure, and so that only a file of its own kind is replaced."""

import errno
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

TOLD_WITHIN = 1 << 16  # bytes of either end of a file


class FileKind(NamedTuple):
    name: str  # with its article, as in "a report"
    pattern: bytes  # a regular expression that is found in every such file


def ends_of(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(TOLD_WITHIN)
        file.seek(max(len(start), path.stat().st_size - TOLD_WITHIN))
        return start + file.read()


def check_replaceable(path: Path, kind: FileKind) -> None:
    if path.is_file() and (content := ends_of(path)) and not re.search(kind.pattern, content, re.DOTALL):
        raise FileExistsError(f"{path} exists and is not {kind.name}: remove it, or choose another name")


def write_whole(path: Path, text: str, kind: FileKind) -> None:
    """A link is followed, and a file keeps its mode."""
    content = text.encode("utf-8", "surrogateescape")
    check_replaceable(path, kind)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    with tempfile.TemporaryDirectory(prefix=".lrnn-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        try:
            draft.replace(path)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            path.write_bytes(content)  # it is a mount point
