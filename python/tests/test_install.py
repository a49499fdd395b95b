"""pip brings the package and lrnnc, and they work with the checkout gone.

The libraries of the interpreter under test are lent to each new environment, so nothing is fetched.
"""

import os
import shutil
import site
import sys
import unittest

import support
from common import TestCase, needs

SCRIPT = """
import sys, lrnn
assert lrnn.__file__.startswith(sys.prefix) and str(lrnn.building.find_program()).startswith(sys.prefix)
model = lrnn.compile("{1} q :- a.", preset="linear", query="q", epochs=500, lr=0.05).fit([[("a",)]], [3])
print(round(model.predict(["a"])[0], 1))
"""


@needs("hatchling")
@unittest.skipUnless(shutil.which("git") and (support.ROOT / ".git").exists(), "this is no git checkout")
class Installing(TestCase):
    def environment(self, name):
        support.run(sys.executable, "-m", "venv", "--without-pip", prefix := self.folder / name)
        (packages,) = prefix.glob("lib/*/site-packages")
        (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
        return prefix / "bin"

    def pip(self, folder, *arguments):
        options = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check")
        variables = {"PYTHONPATH": "", "LRNN_BUILD": str(self.folder / "objects")}
        support.run(folder / "python", "-m", "pip", *arguments, *options, env=variables)

    def checkout(self):
        tree = self.folder / "checkout"
        for name in support.run("git", "ls-files", "-z", cwd=support.ROOT).stdout.split("\0"):
            if (support.ROOT / name).is_file() and not name.startswith("tests/conformance"):
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(support.ROOT / name, tree / name)
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m Test"):
            support.run("git", *command.split(), cwd=tree)
        return tree

    def check(self, programs):
        (empty := programs.parent / "empty").mkdir()
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        variables = {"PATH": path, "PYTHONPATH": "", "LRNNC": "", "LRNN_CACHE": str(empty / "cache")}

        def run(command):
            return support.run("sh", "-ec", command, cwd=empty, env=variables).stdout

        (empty / "script.py").write_text(SCRIPT)
        self.assertEqual(run("python script.py"), "3.0\n")
        run("echo '{1} q :- a.' > m.lrnn; echo '1 q :- a.' > e; lrnnc m.lrnn -o m; ./m train e -o w")
        self.assertGreater(float(run("./m predict e --weights w").split()[-1]), 0.9)
        self.assertIn("table", run("lrnnc import --help").lower())
        self.assertIn("<svg", run("lrnn report ./m --weights w; cat report.html"))

    def test_from_a_git_url_and_from_a_wheel(self):
        tree, from_git, from_wheel = self.checkout(), self.environment("git"), self.environment("wheel")
        self.pip(from_git, "install", f"git+{tree.as_uri()}")
        self.pip(from_wheel, "wheel", "--wheel-dir", self.folder, tree)
        shutil.rmtree(tree)
        shutil.rmtree(self.folder / "objects")
        self.pip(from_wheel, "install", *self.folder.glob("lrnn-*.whl"))
        self.check(from_git)
        self.check(from_wheel)
