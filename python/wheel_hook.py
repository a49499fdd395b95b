"""Puts what `make install` gives into the wheel.

The package gets its own copy of the tools: `pip install --target` drops a wheel's lib/, and may pass over its bin/.
A plain wheel also installs the whole tree beside the interpreter, and uses the system's libraries.

With LRNN_MANYLINUX=1, as `make wheel` sets it, the wheel is for a system that has only Python. Models are then linked
with the static Jansson and zlib that lie beside the runtime. auditwheel adds the shared libraries of the programs
afterwards, and finds them only from inside the package, so the command `lrnnc` is a script that starts the one there.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FEDORA_NAMES = {"build-essential": "gcc", "libglib2.0-dev": "glib2-devel", "libjansson-dev": "jansson-devel"}
FEDORA_NAMES |= {"libxxhash-dev": "xxhash-devel", "zlib1g-dev": "zlib-devel", "libsqlite3-dev": "sqlite-devel"}
SYSTEM_LIBRARY = re.compile(r"/(ld-linux|lib(c|m|dl|pthread|rt|z|gcc_s)\.so)")  # which every manylinux system has


def output_of(*command: object, **options: Any) -> str:
    return str(subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout)


def advice(root: str, scratch: Path) -> str:
    """What to do about a failed build. Its last line is the command that installs what is missing."""
    try:
        missing = output_of("bash", "bootstrap", "missing", cwd=root, env={**os.environ, "BUILD": str(scratch)}).split()
    except (OSError, subprocess.CalledProcessError):
        missing = []
    if not missing:
        return "Building lrnnc failed; see the messages above. docs/install.md lists what it needs."
    sudo = "sudo " if os.geteuid() else ""
    if shutil.which("dnf") and not shutil.which("apt-get"):
        names = (FEDORA_NAMES.get(name, re.sub("-dev$", "-devel", name)) for name in missing)
        return f"Building lrnnc failed. This installs what is missing:\n{sudo}dnf install {' '.join(names)}"
    where = "This installs" if shutil.which("apt-get") else "On Debian or Ubuntu, this installs"
    return f"Building lrnnc failed. {where} what is missing:\n{sudo}apt-get install {' '.join(missing)}"


def library_file(package: str, variable: str, name: str) -> Path:
    return Path(output_of("pkg-config", f"--variable={variable}", package).strip(), name)


def add_static_libraries(tools: Path, scratch: Path) -> list[Path]:
    """Returns the system's files that they came from."""
    jansson, zlib = library_file("jansson", "libdir", "libjansson.a"), library_file("zlib", "libdir", "libz.a")
    shutil.copy(zlib, tools)
    # Debian compiles static libraries for programs, so Jansson's one use of `stdin` would not link into a shared model.
    # It only compares a stream with it, to name the stream in a message, and so a null pointer serves.
    output_of("objcopy", "--redefine-sym", "stdin=jansson_stdin", jansson, tools / jansson.name)
    output_of("cc", "-c", "-fPIC", "-x", "c", "-", "-o", scratch / "stdin.o", input="void *const jansson_stdin = 0;")
    output_of("ar", "rs", tools / jansson.name, scratch / "stdin.o")
    return [jansson, zlib]


def add_processor_check(tools: Path, scratch: Path) -> Path:
    """The runtime asks GCC's library what an x86 processor can do. In zig cc's stand-in, the answer is "nothing"."""
    libgcc = Path(output_of("cc", "-print-libgcc-file-name").strip())
    if "cpuinfo.o" in output_of("ar", "t", libgcc).split():
        output_of("ar", "x", libgcc, "cpuinfo.o", cwd=scratch)
        output_of("ar", "qs", tools / "liblrnn.a", scratch / "cpuinfo.o")
    return libgcc


def add_licences(folder: Path, files: list[Path]) -> None:
    """Those of the Debian packages that have these files, with the full texts that they refer to."""
    folder.mkdir()
    sources = set()
    for file in files:
        owner = output_of("dpkg-query", "--search", f"*/{file.parent.name}/{file.name}").partition(": ")[0]
        name, source = output_of(
            "dpkg-query", "--show", "-f", "${Package} ${source:Package}=${source:Version}", owner
        ).split()
        text = Path("/usr/share/doc", name, "copyright").read_text(encoding="utf-8")
        (folder / f"{source.partition('=')[0]}.txt").write_text(text, encoding="utf-8")
        for common in set(re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", text)):
            shutil.copy(common, folder)
        sources.add(f"apt-get source {source}\n")
    system = output_of("sh", "-c", ". /etc/os-release && echo $PRETTY_NAME").strip()
    about = f"This wheel has libraries of {system}, under the licences in this folder. Their sources come with:\n\n"
    (folder / "README.txt").write_text(about + "".join(sorted(sources)), encoding="utf-8")


def add_glib(tools: Path, programs: list[Path], glib: Path) -> None:
    """The manylinux policy takes GLib for granted, so auditwheel would leave it out. Small systems lack it."""
    copy = Path(shutil.copy(glib, tools / "libglib-lrnn.so"))
    output_of("patchelf", "--set-soname", copy.name, copy)
    for program in programs:
        output_of("patchelf", "--replace-needed", glib.name, copy.name, program)
        output_of("patchelf", "--set-rpath", "$ORIGIN", program)


def make_self_contained(tools: Path, scratch: Path) -> None:
    programs = [path for path in tools.iterdir() if path.is_file() and os.access(path, os.X_OK)]
    output_of("strip", *programs)
    output_of("strip", "--strip-debug", tools / "liblrnn.a")
    shared = {path for path in re.findall(r"=> (/\S+)", output_of("ldd", *programs)) if not SYSTEM_LIBRARY.search(path)}
    add_glib(tools, programs, next(Path(path) for path in shared if "/libglib-" in path))
    included = [*add_static_libraries(tools, scratch), library_file("libxxhash", "includedir", "xxhash.h")]
    included.append(add_processor_check(tools, scratch))
    add_licences(tools / "licences", [*map(Path, sorted(shared)), *included])


class InstallCompiler(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="lrnn-wheel-")
        scratch = Path(self.scratch.name)
        tree, tools, build = scratch / "tree", scratch / "tools", os.environ.get("LRNN_BUILD") or scratch / "build"
        command = ["make", "-s", f"-j{os.cpu_count() or 1}", "install", f"PREFIX={tree}", f"BUILD={build}", "DESTDIR="]
        try:
            subprocess.run(command, cwd=self.root, env={"CFLAGS": "-O2", **os.environ, "MAKEFLAGS": ""}, check=True)
        except (OSError, subprocess.CalledProcessError):
            sys.exit(advice(self.root, scratch))  # an exception would put its traceback after the advice
        shutil.copytree(tree / "lib/lrnn", tools)
        shutil.copy(tree / "bin/lrnnc", tools)
        if os.environ.get("LRNN_MANYLINUX"):
            make_self_contained(tools, scratch)
            build_data["shared_scripts"]["packaging/lrnnc.py"] = "lrnnc"
            build_data["shared_data"][str(tree / "share")] = "share"
        else:
            build_data["shared_data"].update({str(folder): folder.name for folder in tree.iterdir()})
        if version != "editable":
            build_data["force_include"][str(tools)] = "lrnn/tools"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
