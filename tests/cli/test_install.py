"""A source archive is built without Flex and Bison and installed; then its source is deleted and the tree moved."""

import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

import support

CC = shlex.split(os.environ.get("CC", "cc"))
PLAIN_MAKE = {"MAKEFLAGS": "", "SANITIZE": "", "WERROR": ""}
TEMPLATE = "[preset=linear]\n{1} q :- a.\n"


class Install(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if not (support.ROOT / ".git").exists():
            raise unittest.SkipTest("`make dist` needs a Git checkout")
        support.make("dist", f"BUILD={cls.folder}")
        support.run("tar", "-xf", *cls.folder.glob("lrnn-*.tar.gz"), cwd=cls.folder)
        [source] = cls.folder.glob("lrnn-*/")
        support.lend_objects(source / "build")
        options = [
            "BUILD=build",
            "CFLAGS=-O0",
            "FLEX=false",
            "BISON=false",
            f"DESTDIR={cls.folder}/a stage",
            "PREFIX=/p",
        ]
        support.run("make", f"-j{os.cpu_count()}", "install", *options, cwd=source, env=PLAIN_MAKE)
        with open(source / "grammar/parser.y", "a") as grammar:
            grammar.write("\n")
        cls.after_a_change = support.run("make", *options, cwd=source, env=PLAIN_MAKE, status=None)
        shutil.rmtree(source)
        cls.prefix = (cls.folder / "a stage/p").rename(cls.folder / "moved here")

    def setUp(self):
        self.empty = Path(tempfile.mkdtemp(dir=self.folder))
        (self.empty / "model.lrnn").write_text(TEMPLATE)
        (self.empty / "data.txt").write_text("3 q :- a.\n")

    def shell(self, *commands):
        env = {"PATH": f"{self.prefix}/bin:{os.environ['PATH']}", "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig"}
        return support.run("sh", "-ec", "\n".join(commands), cwd=self.empty, env=env | {"CFLAGS": "-O0"}).stdout

    def assert_learns(self, *commands):
        self.assertAlmostEqual(float(self.shell(*commands).split()[-1]), 3, places=3)

    def test_it_compiles_trains_and_predicts(self):
        self.assert_learns("lrnnc model.lrnn -o m", "./m train data.txt -o w", "./m predict data.txt --weights w")
        build = f"{shlex.join(CC)} -DLRNN_MAIN mol.c -lm -o mol"
        self.assert_learns("lrnnc model.lrnn --predictor --weights w -o mol.c", build, "./mol data.txt")

    def test_pkg_config_gives_the_flags(self):
        flags = self.shell("pkg-config --cflags --libs lrnn").strip()
        build = f"{shlex.join(CC)} m.c {flags} -o m"
        self.assert_learns(
            "lrnnc model.lrnn -o m.c", build, "./m train data.txt -o w", "./m predict data.txt --weights w"
        )
        self.assertEqual(self.shell("lrnnc --version"), "lrnnc " + self.shell("pkg-config --modversion lrnn"))

    def test_a_library_exports_the_api_and_nothing_else(self):
        exported = {
            line.split()[-1]
            for line in self.shell("lrnnc model.lrnn -o m.so", "nm -D --defined-only m.so").splitlines()
        }
        header = re.sub(r"(?s)/\*.*?\*/", "", (self.prefix / "lib/lrnn/include/lrnn.h").read_text())
        self.assertEqual(exported, set(re.findall(r"(?m)^LRNN_API [^(]*?(\w+)\(", header)))
        self.assertIn("lrnn_instance_new", exported)

    def test_the_importer_is_there(self):
        (self.empty / "table.csv").write_text("x,y\n" + "".join(f"{n / 4},{n / 2}\n" for n in range(20)))
        self.shell("lrnnc import table.csv --target y -o data", "lrnnc data/template.lrnn --check")

    def test_the_manual_page_has_every_option(self):
        page = (self.prefix / "share/man/man1/lrnnc.1").read_text().replace("\\-", "-")
        options = set(re.findall(r"(?<= )-(?:Wno-|[-\w]+)", self.shell("lrnnc --help")))
        self.assertEqual({option for option in options if option not in page}, set())
        self.assertIn("--predictor", options)

    def test_a_changed_grammar_is_generated_again(self):
        self.assertRegex(self.after_a_change.stderr, r"parser\.c\] Error 1")

    def test_uninstall_leaves_no_file(self):
        copy = shutil.copytree(self.prefix, self.folder / "a copy")
        support.make("uninstall", f"PREFIX={copy}")
        self.assertEqual([path for path in copy.rglob("*") if path.is_file()], [])
