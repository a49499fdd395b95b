#!/usr/bin/env python3
"""What the tests of a device share. As a command, it prints why the device that it is given cannot be tested here.

Opening a device takes far longer than a small command does. So a trainer is linked with serve.c, and one process runs
all its commands. That process also tells which kernels each one launched, so no check passes on the CPU unnoticed.

    subprocess.run([lrnnc, "model.lrnn", "--gpu", "-o", "model"], env={**os.environ, **devices.linking()})
    with devices.Server(Path("model"), "opencl") as server:
        done = server.run("predict", "examples.txt")
        assert done.ran_on_device

$DEVICE_WRAPPER is a command that the process runs under, such as compute-sanitizer.
"""

import ctypes
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

NAMES = ("opencl", "cuda")
SOURCE = Path(__file__).resolve().with_name("serve.c")
TIME_LIMIT_S = 900

# PoCL compiles each kernel at its first launch, and its optimiser would take most of the time. All tests must have the
# same settings, or they would not share its cache.
os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")
os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", "1")


def lack(device: str) -> str:
    """Why the device cannot be tested, or nothing."""
    count = ctypes.c_uint(0)
    try:
        if device == "cuda":
            driver = ctypes.CDLL("libcuda.so.1")
            driver.cuInit(0)
            driver.cuDeviceGetCount(ctypes.byref(count))
        else:
            ctypes.CDLL("libclblast.so.1")
            ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, ctypes.byref(count))
    except OSError as error:
        return f"there is no {device} here: {error}"
    return "" if count.value else f"{device} finds no device here"


def linking() -> dict[str, str]:
    """The environment in which lrnnc links a trainer with serve.c."""
    wraps = [f"-Wl,--wrap={name}" for name in re.findall(r"^WRAP\((\w+)", SOURCE.read_text(), re.M)]
    flags = ["-D_POSIX_C_SOURCE=200809L", f"-I{SOURCE.parents[2] / 'runtime'}", str(SOURCE), "-Wl,-u,lrnn_trainer_main"]
    return {"CFLAGS": f"{os.environ.get('CFLAGS', '-O0')} {shlex.join(flags + wraps)}"}


@dataclass(frozen=True)
class Done:
    returncode: int
    stdout: str
    stderr: str
    launches: Counter[str]

    @property
    def ran_on_device(self) -> bool:
        return bool(self.launches) and "nan" not in self.launches


class Server(ExitStack):
    """A trainer's process, which starts with the first command, and again after one that ended it."""

    def __init__(self, model: Path, device: str, folder: Path | None = None) -> None:
        super().__init__()
        self.model, self.device, self.folder = model, device, folder or model.parent
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        self.ours, theirs = map(self.enter_context, socket.socketpair())
        self.ours.settimeout(TIME_LIMIT_S)
        self.answers = self.enter_context(self.ours.makefile())
        self.outputs = [self.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(2)]  # noqa: SIM115
        command = [*shlex.split(os.environ.get("DEVICE_WRAPPER", "")), self.model]
        with theirs:
            process = subprocess.Popen(
                command, cwd=self.folder, stdin=theirs, stdout=self.outputs[0], stderr=self.outputs[1]
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def collect(self, status: int, launches: list[str]) -> Done:
        texts = []
        for output in self.outputs:  # the process shares their positions
            output.seek(0)
            texts.append(output.read().decode(errors="replace"))
            output.seek(0)
            output.truncate()
        counts: Counter[str] = Counter()
        for name, count in zip(launches[::2], launches[1::2], strict=True):
            counts[name] += int(count)
        return Done(status, texts[0], texts[1], counts)

    def run(self, command: str, *arguments: object) -> Done:
        """A later --device among the arguments overrides the server's."""
        self.process = self.process or self.start()
        words = [command, *([] if "--device" in arguments else ["--device", self.device]), *map(str, arguments)]
        with suppress(OSError):
            self.ours.sendall(os.fsencode("\t".join(words) + "\n"))
            if answer := self.answers.readline().split():
                return self.collect(int(answer[0]), answer[1:])
        done = self.end(patience_s=10)
        return Done(done.returncode or -1, done.stdout, done.stderr, done.launches)

    def end(self, patience_s: float = TIME_LIMIT_S) -> Done:
        """The status of the process, and what it said as it ended: a sanitizer reports then."""
        if not self.process:
            return Done(0, "", "", Counter())
        with suppress(OSError, subprocess.TimeoutExpired):
            self.ours.shutdown(socket.SHUT_WR)
            self.process.wait(patience_s)
        self.process.kill()
        done, self.process = self.collect(self.process.wait(), []), None
        self.close()
        return done


if __name__ == "__main__":
    print(lack(sys.argv[1]), end="")
