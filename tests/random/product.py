"""Drives lrnnc and the trainers that it makes, through their command lines only."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from device import devices
from program import Program, write_data, write_sample, write_template
from reference.learning import ground
from reference.neurons import Network

TIME_LIMIT_S = 300
SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING): \w+Sanitizer.*|: runtime error: .*")


class Mismatch(Exception):
    """lrnnc and the reference disagree. `kind` is what must stay the same while the program is shrunk."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def call(folder: Path, step: str, *command: object, **variables: str) -> str:
    environment = {"CFLAGS": "-O0", **os.environ, **variables}  # cc's optimiser would take most of the time
    try:
        done = subprocess.run(
            [str(word) for word in command],
            cwd=folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Mismatch(f"{step} hangs", f"no answer in {TIME_LIMIT_S} s") from None
    return output_of(step, done)


def output_of(step: str, done: subprocess.CompletedProcess[str] | devices.Done) -> str:
    if report := SANITIZER_REPORT.search(done.stderr):
        raise Mismatch(f"{step} trips a sanitizer", report[0])
    if done.returncode:
        error = re.search(r"error: (.*)", done.stderr)
        gist = " ".join(re.findall(r"(?<!\S)[a-z]+(?!\S)", error[1])[:6]) if error else ""
        raise Mismatch(f"{step} ends with {done.returncode} ({gist})", error[0] if error else done.stderr[-300:])
    return done.stdout


@dataclass(frozen=True)
class Compiler:
    path: Path
    options: tuple[str, ...]
    device: str | None = None

    def build(self, folder: Path, programs: list[Program]) -> "Trainer":
        inputs = [write_template(folder, programs), "--data", write_sample(folder, programs)]
        command = [self.path, *inputs, "--preset", programs[0].template.preset, *self.options, "-o", "model"]
        if self.device:
            call(folder, "lrnnc", *command, "--gpu", **devices.linking())
            return DeviceTrainer(folder, "--double" in self.options, devices.Server(folder / "model", self.device))
        call(folder, "lrnnc", *command)
        return Trainer(folder, "--double" in self.options)


@dataclass(frozen=True)
class Trainer:
    folder: Path
    in_doubles: bool

    def text(self, command: str, program: Program, *options: object) -> str:
        return call(self.folder, command, self.folder / "model", command, *write_data(self.folder, program), *options)

    def run(self, command: str, program: Program, *options: object) -> list[Any]:
        printed = self.text(command, program, *options)
        try:
            return [json.loads(line) for line in printed.splitlines()] if "--json" in options else []
        except ValueError:
            raise Mismatch(f"{command} prints no JSON", printed[:200]) from None

    def predict(self, program: Program, *options: object) -> list[list[float]]:
        return [row["value"] for row in self.run("predict", program, "--json", *options)]

    def train_and_predict(self, program: Program) -> list[list[float]]:
        flags = [word for key, value in vars(program.training).items() for word in (f"--{key}", value)]
        self.run("train", program, *flags, "--no-shuffle", "-o", "weights.safetensors")
        return self.predict(program, "--weights", "weights.safetensors")

    def end(self) -> None:
        """After the last command."""


def needs_neurons(program: Program) -> bool:
    """Whether rules derive some query. A fact or a false atom has its value without them."""
    queries = ground(Network(program.template, program.data.examples), program.data)
    return any(query.atom in query.world.derived for query in queries)


@dataclass(frozen=True)
class DeviceTrainer(Trainer):
    server: devices.Server

    def text(self, command: str, program: Program, *options: object) -> str:
        done = self.server.run(command, *write_data(self.folder, program), *options)
        printed = output_of(command, done)
        if command in ("predict", "train") and not done.ran_on_device and (done.launches or needs_neurons(program)):
            raise Mismatch(f"{command} stays on the CPU", f"kernels on the device: {sorted(done.launches)}")
        return printed

    def end(self) -> None:
        output_of("the trainer", self.server.end())
