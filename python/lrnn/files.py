"""Writing a file so that an older one survives any failure."""

import tempfile
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_text(text, encoding="utf-8")
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    with tempfile.TemporaryDirectory(prefix=".lrnn-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
