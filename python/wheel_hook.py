"""Puts what `make install` gives into the wheel, so that pip installs lrnnc beside the interpreter.

The package gets its own copy of the tools: `pip install --target` drops a wheel's lib/, and may pass over its bin/.
"""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDS = "building lrnnc failed. It needs a C compiler and the libraries in docs/install.md"


class InstallCompiler(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="lrnn-wheel-")
        tree, build = Path(self.scratch.name, "tree"), os.environ.get("LRNN_BUILD") or Path(self.scratch.name, "build")
        command = ["make", "-s", f"-j{os.cpu_count() or 1}", "install", f"PREFIX={tree}", f"BUILD={build}", "DESTDIR="]
        try:
            subprocess.run(command, cwd=self.root, env={"CFLAGS": "-O2", **os.environ, "MAKEFLAGS": ""}, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise RuntimeError(f"{NEEDS}: {error}") from None
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["shared_data"].update({str(folder): folder.name for folder in tree.iterdir()})
        if version != "editable":
            tools = (tree / "bin/lrnnc", *(tree / "lib/lrnn").iterdir())
            build_data["force_include"].update({str(path): f"lrnn/tools/{path.name}" for path in tools})

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
