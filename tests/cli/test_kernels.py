"""The kernels' checks on each instruction set that this machine can run or emulate."""

import os
import shutil
from pathlib import Path

import support

MAIN = """
#include "support_kernels.h"
int main(void) {
    const char *wrong = check_kernels();
    printf("%s\\n%s\\n", wrong ? wrong : "right", LRNN_CPU);
}
"""
UNIT = support.ROOT / "tests/unit"
FLAGS = ["-std=c11", "-O3", "-ffp-contract=fast", "-Wall", "-Wextra", "-pedantic", "-Werror"]
INCLUDES = [f"-I{support.ROOT / 'runtime'}", f"-I{UNIT}"]
CC = os.environ.get("CC", "cc").split()


def cpu_has(feature):
    info = Path("/proc/cpuinfo")
    return info.exists() and feature in info.read_text().split()


class InstructionSets(support.TestCase):
    def check(self, compiler, *flags, emulator=()):
        """Return the instruction sets that the program says it needs."""
        sources = [self.write("main.c", MAIN), UNIT / "support_formulas.c"]
        support.run(*compiler, *FLAGS, *INCLUDES, *flags, *sources, "-lm", "-o", self.folder / "check")
        verdict, needs = support.run(*emulator, self.folder / "check").stdout.splitlines()
        self.assertEqual(verdict, "right")
        return needs.split()

    def test_this_machine(self):
        needs = self.check(CC, "-march=native")
        self.assertEqual("avx512f" in needs, cpu_has("avx512f"))

    def test_this_machine_in_doubles(self):
        self.check(CC, "-march=native", "-DLRNN_DOUBLE")

    def test_avx2(self):
        if not (cpu_has("avx2") and cpu_has("fma")):
            self.skipTest("needs a CPU with AVX2")
        needs = self.check(CC, "-mavx2", "-mfma")
        self.assertIn("avx2", needs)
        self.assertNotIn("avx512f", needs)

    def test_aarch64(self):
        if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
            self.skipTest("needs gcc-aarch64-linux-gnu and qemu-user")
        self.assertEqual(self.check(["aarch64-linux-gnu-gcc"], "-static", emulator=["qemu-aarch64"]), [])
