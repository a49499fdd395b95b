"""Runs lrnnc and trainers. The wheel's command `lrnnc` reads this file too, so it imports nothing of the package."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def c_compiler() -> str | None:
    """$CC if that is set; else the system's `cc`; else the one that the extra `compiler` installs."""
    if chosen := os.environ.get("CC", "").strip():
        return chosen
    if shutil.which("cc"):
        return "cc"
    zig = find_spec("ziglang")
    return shlex.join([str(Path(zig.origin).with_name("zig")), "cc"]) if zig and zig.origin else None


@cache
def announce_cuda_wheels() -> None:
    """Sets $LRNN_CUDA_PATH, unless it is set, to where NVIDIA's wheels have NVRTC and cuBLAS. PyTorch installs those.

    The libraries are large, so the runtime loads them only once it takes a GPU."""
    wheels = find_spec("nvidia")
    roots = wheels.submodule_search_locations or () if wheels else ()
    folders = [
        folder
        for root in roots
        for folder in sorted(Path(root).glob("cu*/lib"))
        if any(folder.glob("libnvrtc.so.*")) or any(folder.glob("libcublas.so.*"))
    ]
    if folders:
        os.environ.setdefault("LRNN_CUDA_PATH", os.pathsep.join(map(str, folders)))


def environment() -> dict[str, str]:
    """Ours, with $CC set if lrnnc would find no C compiler by itself."""
    compiler = c_compiler()
    return {**os.environ, **({"CC": compiler} if compiler and compiler != "cc" else {})}


def run_program(
    program: Path, arguments: Sequence[str], failure: type[Exception], folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Raises `failure` with the program's messages, unless it succeeds."""
    done = subprocess.run(
        [program.absolute(), *arguments],
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise failure(done.stderr.strip() or f"{program} ended with status {done.returncode}")
    return done
