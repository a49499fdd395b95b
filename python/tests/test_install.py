"""pip brings the package and lrnnc, and they work with the checkout gone.

The libraries of the interpreter under test are lent to each new environment, so nothing is fetched.
"""

import os
import shlex
import shutil
import site
import sys
import unittest
from unittest import mock

import lrnn
import support
from common import TestCase, needs

SCRIPT = """
import sys, lrnn
assert lrnn.__file__.startswith(sys.argv[1]) and str(lrnn.building.find_program()).startswith(sys.argv[2])
model = lrnn.compile("{1} q :- a.", preset="linear", query="q", epochs=500, lr=0.05).fit([[("a",)]], [3])
print(round(model.predict(["a"])[0], 1))
"""


@needs("hatchling")
@unittest.skipUnless(shutil.which("git") and (support.ROOT / ".git").exists(), "this is no git checkout")
class Installing(TestCase):
    def environment(self, name, *options):
        support.run(sys.executable, "-m", "venv", "--without-pip", *options, prefix := self.folder / name)
        (packages,) = prefix.glob("lib/*/site-packages")
        (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
        return prefix / "bin"

    def pip(self, folder, *arguments, **variables):
        options = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check")
        variables |= {"PYTHONPATH": "", "LRNN_BUILD": str(self.folder / "objects"), "CFLAGS": "-O0"}
        support.run(folder / "python", "-m", "pip", *arguments, *options, env=variables)

    def check_package(self, python, package, tools, **variables):
        """With no lrnnc on the PATH."""
        folders = [folder for folder in os.get_exec_path() if not shutil.which("lrnnc", path=folder)]
        variables = {"PYTHONPATH": "", "LRNNC": "", "PATH": os.pathsep.join(folders)} | variables
        done = support.run(python, "-c", SCRIPT, package, tools, cwd=self.folder, env=variables)
        self.assertEqual(done.stdout, "3.0\n")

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

        self.check_package(programs / "python", programs.parent, programs.parent)
        run("echo '{1} q :- a.' > m.lrnn; echo '1 q :- a.' > e; lrnnc m.lrnn -o m; ./m train e -o w")
        self.assertGreater(float(run("./m predict e --weights w").split()[-1]), 0.9)
        self.assertIn("table", run("lrnnc import --help").lower())
        self.assertIn("<svg", run("lrnn report ./m --weights w; cat report.html"))

    def check_other_places(self, programs, wheel):
        target, prefix, user = (self.folder / name for name in ("target", "prefix", "user"))
        self.pip(programs, "install", "--target", target, wheel)
        self.check_package(programs / "python", target, target, PYTHONPATH=str(target))
        support.run(target / "bin/lrnnc", "import", "--help")
        self.pip(programs, "install", "--prefix", prefix, wheel)
        self.check_package(programs / "python", prefix, prefix, PYTHONPATH=str(*prefix.glob("lib/*/site-packages")))
        self.pip(programs, "install", "--user", wheel, PYTHONUSERBASE=str(user))
        self.check_package(programs / "python", user, user, PYTHONUSERBASE=str(user))

    def test_from_a_git_url_a_checkout_and_a_wheel(self):
        tree, from_git, from_wheel = self.checkout(), self.environment("git"), self.environment("wheel")
        open_to_user, user = self.environment("open", "--system-site-packages"), self.folder / "editable"
        support.lend_objects(self.folder / "objects")
        self.pip(from_git, "install", f"git+{tree.as_uri()}")
        self.pip(from_wheel, "wheel", "--wheel-dir", self.folder, tree)
        self.pip(open_to_user, "install", "--user", "--editable", tree, PYTHONUSERBASE=str(user))
        self.check_package(open_to_user / "python", tree, user, PYTHONUSERBASE=str(user))
        shutil.rmtree(tree)
        shutil.rmtree(self.folder / "objects")
        (wheel,) = self.folder.glob("lrnn-*.whl")
        self.pip(from_wheel, "install", wheel)
        self.check(from_git)
        self.check(from_wheel)
        self.check_other_places(open_to_user, wheel)

    def test_a_failed_build_ends_with_the_line_that_installs_what_is_missing(self):
        self.require("apt-get")
        self.write("tools/bison", "#!/bin/sh\nexit 127\n").chmod(0o755)
        self.write("tools/make", '#!/bin/sh\ntest "$1" = --version\n').chmod(0o755)
        variables = {"PATH": f"{self.folder / 'tools'}{os.pathsep}{os.environ['PATH']}"}
        build = "import sys, hatchling.build; hatchling.build.build_wheel(sys.argv[1])"
        done = support.run(sys.executable, "-c", build, self.folder, cwd=support.ROOT, env=variables, status=1)
        self.assertRegex(done.stderr, r"\n(sudo )?apt-get install bison\n\Z")


class Compilers(TestCase):
    def test_the_extra_serves_where_the_system_has_no_compiler(self):
        zig = self.write("with space/ziglang/__init__.py", "").with_name("zig")
        with mock.patch.dict(os.environ, CC="", PATH=str(self.folder)):
            with mock.patch.object(sys, "path", []), self.assertRaisesRegex(lrnn.CompileError, r"lrnn\[compiler\]"):
                lrnn.compile("[preset=linear] 0.125 unbuilt :- a.")
            with mock.patch.object(sys, "path", [str(zig.parents[1])]):
                self.assertEqual(shlex.split(lrnn.programs.environment()["CC"]), [str(zig), "cc"])
