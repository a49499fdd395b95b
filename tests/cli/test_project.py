"""The project's own checks can fail, and its build follows the files. Each test works on a small tree of its own."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import support


class Tree(support.TestCase):
    def setUp(self):
        self.tree = Path(tempfile.mkdtemp(dir=self.folder))

    def plant(self, files):
        for name, text in files.items():
            self.write(f"{self.tree.name}/{name}", text)


class Layers(Tree):
    def setUp(self):
        super().setUp()
        self.plant({"runtime/base/heap.h": "", "runtime/engine/graph.h": '#include "base/heap.h"\n'})

    def faults(self, status=1):
        return support.run(sys.executable, support.ROOT / "tests/layers.py", self.tree, status=status).stderr

    def test_a_circle_fails(self):
        self.assertEqual(self.faults(status=0), "")
        for spelling in '"engine/graph.h"', '"../engine/graph.h"', "<engine/graph.h>":
            self.plant({"runtime/base/heap.c": f"\n#include {spelling}\n"})
            self.assertRegex(self.faults(), r"^runtime/base/heap.c:2: \S+graph.h is in runtime/engine, which is not")

    def test_the_runtime_may_not_include_the_compiler(self):
        self.plant({"compiler/front/checker.h": "", "runtime/cli/main.c": '#include "front/checker.h"\n'})
        self.assertIn("is in compiler/front", self.faults())

    def test_a_pasted_folder_may_not_use_a_library(self):
        self.plant({"runtime/engine/graph.c": "#include <jansson.h>\n"})
        self.assertIn("predictors paste this folder", self.faults())

    def test_a_new_folder_needs_a_place(self):
        self.plant({"runtime/extras/thing.c": ""})
        self.assertIn("has no place among the layers", self.faults())

    def test_the_linter_runs_it(self):
        self.assertIn("tests/layers.py", support.make("--dry-run", "lint", "C_FILES=", f"BUILD={self.tree}").stdout)


class Build(Tree):
    def test_nothing_stays_of_a_removed_or_renamed_file(self):
        def make(*options):
            targets = ["build/liblrnn.a", *(f"build/include/base/{path.name}" for path in base.glob("*.h"))]
            plain = ["BUILD=build", "SANITIZE=", "CC=cc"]
            support.run("make", *options, *plain, *targets, cwd=self.tree, env={"MAKEFLAGS": ""})

        base = self.tree / "runtime/base"
        self.plant({"runtime/base/kept.c": "int kept;", "runtime/base/gone.c": "int gone;", "runtime/base/old.h": ""})
        shutil.copy(support.ROOT / "Makefile", self.tree)
        make()
        (base / "gone.c").unlink()
        (base / "old.h").rename(base / "new.h")
        make()
        self.assertEqual(support.run("ar", "t", self.tree / "build/liblrnn.a").stdout.split(), ["kept.o"])
        self.assertEqual(os.listdir(self.tree / "build/include/base"), ["new.h"])
        make("--question")


SAMPLE_TESTS = """\
import os, unittest

class Mixed(unittest.TestCase):
    def test_passes(self): pass
    def test_is_skipped(self): self.skipTest("no reason")
    def test_fails_twice(self):
        for number in 1, 2:
            with self.subTest(number): self.fail()

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_never_runs(self): pass

class Crashing(unittest.TestCase):
    def test_dies(self): os._exit(0)
"""


class Runners(Tree):
    def last_line(self, script, *arguments, status):
        done = support.run(
            sys.executable, support.ROOT / script, *arguments, env={"PYTHONPATH": str(self.tree)}, status=status
        )
        return done.stdout.splitlines()[-1]

    def test_every_way_for_a_test_to_fail_is_counted(self):
        self.plant({"sample.py": SAMPLE_TESTS, "unloadable.py": "import nothing_of_this_name"})
        for names, status, counts in (
            (["sample.Mixed.test_passes"], 0, "1 passed, 0 failed"),
            (["sample.Mixed", "sample.Unready", "sample.Absent", "unloadable"], 1, "1 passed, 4 failed"),
            (["sample.Crashing"], 1, "0 passed, 1 failed"),
            (["sample.Mixed.test_is_skipped"], 1, "0 passed, 0 failed"),
        ):
            self.assertEqual(self.last_line("tests/cli/run.py", *names, status=status), counts)

    def test_a_suite_that_fails_or_says_nothing_is_counted(self):
        suites = [
            "echo 2 passed, 3 failed",
            "sh -c 'echo 4 passed, 0 failed; exit 1'",
            "true",
            "echo 1 passed, 0 failed",
        ]
        for jobs in 1, 2:
            self.assertEqual(self.last_line("tests/tally.py", "--jobs", jobs, *suites, status=1), "7 passed, 5 failed")
