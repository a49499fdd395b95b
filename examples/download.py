#!/usr/bin/env python3
"""Download public data sets into data/ of the checkout, or $LRNN_DATA, and check each file against sources.tsv.

A source is a path on GitHub: owner/repository/revision/file. If it is an archive, the file is the member of the same
name. Files that are there already are checked, and never replaced.
"""

import argparse
import csv
import gzip
import hashlib
import http.client
import io
import os
import sys
import tarfile
import urllib.parse
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

SOURCES = Path(__file__).resolve().with_name("sources.tsv")
DATA = Path(os.environ.get("LRNN_DATA") or SOURCES.parents[1] / "data").resolve()
MAX_BYTES = 64 << 20
TIMEOUT_S = 60
TRANSFER_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    http.client.HTTPException,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_limited(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    with stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
    return content


@lru_cache(maxsize=1)  # an archive's files are listed together
def fetch(url: str) -> bytes:
    return read_limited(urllib.request.urlopen(url, timeout=TIMEOUT_S))


def candidates(url: str, name: str) -> Iterator[bytes]:
    """What the source holds under that name. An archive's own paths are never written to."""
    content = io.BytesIO(fetch(url))
    if url.endswith(".zip"):
        with zipfile.ZipFile(content) as zipped:
            yield from (read_limited(zipped.open(m)) for m in zipped.namelist() if PurePosixPath(m).name == name)
    elif url.endswith(".tar.gz"):
        with tarfile.open(fileobj=content) as tarred:
            for member in tarred:
                if PurePosixPath(member.name).name == name and member.isfile() and (file := tarred.extractfile(member)):
                    yield read_limited(file)
    else:
        yield read_limited(gzip.GzipFile(fileobj=content) if url.endswith(".gz") else content)


def provide(path: Path, url: str, checksum: str) -> str:
    """Returns what was done."""
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise ValueError("the file that is there has another checksum; remove it to download it again")
        return "checked"
    content = next((c for c in candidates(url, path.name) if hashlib.sha256(c).hexdigest() == checksum), None)
    if content is None:
        raise ValueError("the source has no such file with the expected checksum")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)
    return "downloaded"


def data_set(file: str) -> str:
    return file.split("/", maxsplit=1)[0]


def main() -> int:
    with SOURCES.open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    known = list(dict.fromkeys(data_set(row["file"]) for row in rows))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--mirror", default="https://raw.githubusercontent.com", metavar="URL", help="%(default)s")
    options = parser.parse_args()
    if unknown := [name for name in options.sets if name not in known]:
        parser.error(f"unknown set '{unknown[0]}'; the sets are {', '.join(known)}")

    status = 0
    for row in (row for row in rows if data_set(row["file"]) in (options.sets or known)):
        path, url = DATA / row["file"], f"{options.mirror.rstrip('/')}/{urllib.parse.quote(row['source'])}"
        try:
            print(provide(path, url, row["sha256"]), path)
        except TRANSFER_ERRORS as error:
            print(f"{path}: error: {error} ({url})", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
