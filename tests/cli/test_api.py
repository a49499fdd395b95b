"""The C API, as a program that links a model's shared library sees it."""

import os
import re
import shlex
from pathlib import Path

import support

TEMPLATE = """
[preset=linear, epochs=40, lr=0.01]
h(X) :- $mix={3,2} feature(X), *kind(X,c). [transformation=tanh]
h(X) :- {3,2} feature(X), *kind(X,'Heavy metal').
{1,3} q :- h(X).
q/0 [transformation=sigmoid]
"""


class Api(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("model.lrnn", TEMPLATE)
        cls.lrnnc("model.lrnn", "--double", "-o", "model.so")

    def run_client(self, source):
        compiler = shlex.split(os.environ.get("CC", "cc"))
        flags = shlex.split(self.lrnnc("--cflags").stdout)
        support.run(*compiler, source, *flags, "-O0", "./model.so", "-lm", "-o", "client", cwd=self.folder)
        done = support.run("./client", cwd=self.folder, status=None)
        self.assertEqual((done.stdout + done.stderr, done.returncode), ("", 0))

    def test_columns_gradients_training_and_refusals(self):
        self.run_client(Path(__file__).with_name("api_client.c").resolve())

    def test_the_program_of_the_manual(self):
        manual = (support.ROOT / "docs/c-api.md").read_text("utf-8")
        self.write("examples.txt", "1 q :- [1,2] feature(a), kind(a,c).")
        self.run_client(self.write("main.c", re.findall(r"```c\n(.*?)```", manual, re.DOTALL)[0]))
        self.assertTrue((self.folder / "w.safetensors").exists())

    def test_the_library_exports_just_the_header(self):
        declared = re.findall(r"^LRNN_API .*?(\w+)\(", (support.ROOT / "runtime/lrnn.h").read_text(), re.MULTILINE)
        symbols = support.run("nm", "-D", "--defined-only", "model.so", cwd=self.folder).stdout
        self.assertEqual(set(re.findall(r" (lrnn_\w+)", symbols)), set(declared))
