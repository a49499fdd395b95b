"""The emitted C is clean and repeatable, and gives the same results with any compiler and processor.

A test skips if its tools are missing (`./bootstrap tools` installs them), unless LRNN_REQUIRE_TOOLS is set.
"""

import os
import platform
import random
import shlex
from pathlib import Path

import support

CC = shlex.split(os.environ.get("CC", "cc"))
AARCH64_ROOT = Path(os.environ.get("LRNN_AARCH64_ROOT", support.ROOT / "build/aarch64"))
AARCH64_LIBS = [AARCH64_ROOT / "usr/lib/aarch64-linux-gnu" / name for name in ("libjansson.a", "libz.a")]

# Scalars, narrow and wide vectors, a family of rules, recursion, negation, attention and embeddings.
TEMPLATE = """
[preset=tanh]
{20,3} h(X) :- feature(X).
{5,20} near(X) :- {20,20} h(Y), *edge(Y,X), @neq(X,Y). [aggregation=sum, transformation=relu]
share(X,Y) :- {1,5} near(X), {1,5} near(Y), *edge(Y,X). [aggregation=softmax(agg_terms=[Y])]
mixed(X) :- share(X,Y), near(Y). [combination=product]
{5} @embed_place(X) :- *feature(X).
walk(X) :- mixed(X), !edge(_,X).
walk(X) :- {5,5} near(X), embed_place(X), *edge(Y,X), !edge(_,Y).
walk(X) :- {5,5} walk(Y), mixed(X), *edge(Y,X).
{1,5} q :- walk(X).
q/0 [transformation=sigmoid]
"""
TEMPLATE += "".join(f"{{1,20}} group{g}(X) :- h(X).\n" for g in range(3))
TEMPLATE += "".join(
    f"{{1}} q :- group{a}(X), *edge(X,Y), group{b}(Y). [aggregation=max]\n" for a in range(3) for b in range(3)
)


def examples():
    generator = random.Random(0)
    for number in range(12):
        nodes = range(generator.randint(3, 20))
        facts = [f"{[round(generator.uniform(-1, 1), 2) for _ in range(3)]} feature({node})" for node in nodes]
        facts += [f"edge({a},{b})" for a in nodes for b in nodes if b == a + 1 or (a < b and generator.random() < 0.2)]
        yield f"{number % 2} q :- {', '.join(facts)}.\n"


class Portability(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("examples.txt", "".join(examples()))
        cls.expected = cls.learned_values(cls.compile(TEMPLATE).path)
        cls.lrnnc("model.lrnn", "-o", "model.c")
        cls.cflags, cls.libs = (shlex.split(cls.lrnnc(option).stdout) for option in ("--cflags", "--libs"))

    @classmethod
    def learned_values(cls, *trainer):
        support.run(*trainer, "train", "examples.txt", "--epochs", 2, "--batch", 3, "-o", "w", cwd=cls.folder)
        printed = support.run(*trainer, "predict", "examples.txt", "--weights", "w", "--json", cwd=cls.folder).stdout
        return [row["value"] for row in support.json_lines(printed)]

    def assert_learns_alike(self, *trainer):
        self.assertGreater(len({value for (value,) in self.expected}), 10)
        self.assert_close(self.learned_values(*trainer), self.expected, tolerance=1e-3)

    def require_emulation(self, *tools):
        if platform.machine() != "x86_64" or any(flag.startswith("-fsanitize") for flag in self.cflags):
            self.skipTest("needs an x86-64 build without sanitizers")
        self.require(*tools)

    def build_for(self, architecture):
        support.run(*CC, "model.c", *self.cflags, f"-march={architecture}", *self.libs, "-o", "other", cwd=self.folder)
        return self.folder / "other"

    def test_c_is_clean_under_both_compilers(self):
        """Some of GCC's warnings come from its optimiser, which takes most of the time."""
        self.require("gcc", "clang")
        strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
        for options in ([], ["-O0"], ["--double"]):
            self.lrnnc("model.lrnn", *options, "-o", "clean.c")
            for compiler in ("gcc", "clang"):
                with self.subTest(compiler=compiler, options=options):
                    depth = "-c" if support.FULL or (compiler, options) == ("gcc", []) else "-fsyntax-only"
                    done = support.run(compiler, *self.cflags, *strict, depth, "clean.c", cwd=self.folder)
                    self.assertEqual(done.stderr, "")

    def test_c_is_the_same_from_run_to_run_and_folder_to_folder(self):
        elsewhere = self.write("elsewhere/model.lrnn", TEMPLATE).parent
        for perturbation in ("1", "170"):
            support.run(
                support.LRNNC, "model.lrnn", "-o", "model.c", cwd=elsewhere, env={"MALLOC_PERTURB_": perturbation}
            )
            self.assertEqual((elsewhere / "model.c").read_bytes(), (self.folder / "model.c").read_bytes())

    def test_right_without_avx(self):
        self.require_emulation("qemu-x86_64")
        self.assert_learns_alike("qemu-x86_64", "-cpu", "qemu64", self.build_for("x86-64"))

    def test_right_with_avx2_and_says_when_that_is_lacking(self):
        self.require_emulation("qemu-x86_64")
        trainer = self.build_for("haswell")
        self.assert_learns_alike("qemu-x86_64", "-cpu", "Haswell", trainer)
        done = support.run(
            "qemu-x86_64", "-cpu", "Nehalem", trainer, "predict", "examples.txt", cwd=self.folder, status=1
        )
        self.assertRegex(done.stderr, "processor lacks.*avx2")

    def test_right_on_aarch64_and_says_when_sve_is_lacking(self):
        cc, build = "aarch64-linux-gnu-gcc", self.folder / "aarch64"
        self.require_emulation(cc, "qemu-aarch64", *AARCH64_LIBS)
        level = "-O1" if support.FULL else "-O0"  # of the runtime. The model, which has the kernels, gets -O3
        support.make(build / "liblrnn.a", f"BUILD={build}", f"CC={cc}", f"CFLAGS={level}", "WERROR=1", "-j2")
        cflags = [flag for flag in self.cflags if not flag.startswith("-m")]
        libs = [build / "liblrnn.a", *AARCH64_LIBS, "-pthread", "-lm"]
        support.run(cc, "model.c", *cflags, "-Wall", "-Wextra", "-Werror", *libs, "-o", "other", cwd=self.folder)
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
        self.assert_learns_alike(*qemu, self.folder / "other")
        support.run(cc, "model.c", *cflags, "-O0", "-march=armv8-a+sve2", *libs, "-o", "sve", cwd=self.folder)
        done = support.run(*qemu, "-cpu", "cortex-a53", "sve", "predict", "examples.txt", cwd=self.folder, status=1)
        self.assertRegex(done.stderr, "processor lacks.*: sve, sve2;")
