"""No output replaces a file of another kind, loosens a mode, or leaves anything behind."""

import os
import signal
import stat
import subprocess
import sys
import time

import support

QUICK = {"CFLAGS": "-O0"}
TRAIN = ("train", "examples.txt", "--epochs", 2)
IMPORT = ("import", "table.csv", "--target", "y", "-o")
SLOW_CC = f"#!{sys.executable}\nimport os, time\nopen('cc.pid', 'w').write(str(os.getpid()))\ntime.sleep(100)\n"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


class Overwriting(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("library.txt", "{1} q :- b(X).\n")
        cls.write("model.lrnn", "[preset=linear]\nimport library.txt\n{1} q :- a(X).\n")
        cls.write("examples.txt", "".join(f"{i % 2} q :- {'ba'[i % 2]}(x{i}).\n" for i in range(20)))
        cls.write("forms.lrnn", "#for P, Q: P :- Q(X).\n")
        cls.write("table.csv", "x,y\n1.5,no\n2.5,yes\n")
        cls.lrnnc("model.lrnn", "-o", "model", env=QUICK)
        cls.model = support.Trainer(cls.folder / "model")
        cls.model.run(*TRAIN, "-o", "weights")
        trainer, compiler = [cls.model.path], [support.LRNNC, "model.lrnn"]
        cls.writers = {  # a kind, the suffix that its name needs, and the command that ends in that name
            ("weights", ""): [*trainer, *TRAIN, "-o"],
            ("log", ""): [*trainer, *TRAIN, "-o", "weights", "--log"],
            ("log", ".csv"): [*trainer, *TRAIN, "-o", "weights", "--log"],
            ("pruned", ""): [*trainer, "prune", "examples.txt", "--weights", "weights", "--epochs", 2, "-o"],
            ("found", ""): [support.LRNNC, "learn", "forms.lrnn", "examples.txt", "-o"],
            ("c", ".c"): [*compiler, "-o"],
            ("rule", ""): [*compiler, "-o", "model.c", "-MD", "-MP", "-MF"],
            ("program", ""): [*compiler, "-o"],
            ("program", ".so"): [*compiler, "-o"],
        }
        cls.samples = {}
        for (kind, suffix), command in cls.writers.items():
            support.run(*command, kind + suffix, cwd=cls.folder, env=QUICK)
            cls.samples[kind, suffix] = (cls.folder / (kind + suffix)).read_bytes()

    def run_writer(self, writer, path, status=0):
        return support.run(*self.writers[writer], path, cwd=self.folder, env=QUICK, status=status)

    def test_files_of_other_kinds_stay(self):
        handwritten = [b"q :- a(X).\n", b"1 q(a).\n", b"/* mine */\n", b"model: model.lrnn\n\tlrnnc $< -o $@\n"]
        foreign = [b"run,time\n1,2\n", b"\x02\0\0\0\0\0\0\0{}", b"\x7fELF of another program"]
        for kind, suffix in self.writers:
            others = [content for (other, _), content in self.samples.items() if other != kind]
            for content in handwritten + foreign + others:
                with self.subTest(kind=kind, content=content[:30]):
                    path = self.write("precious" + suffix, content)
                    said = self.run_writer((kind, suffix), path, status=1).stderr
                    self.assertIn(f"{path}: error: it exists and is not", said)
                    self.assertEqual(path.read_bytes(), content)

    def test_a_file_of_its_own_kind_is_replaced_through_a_link_and_keeps_its_mode(self):
        for (kind, suffix), content in self.samples.items():
            with self.subTest(kind=kind, suffix=suffix):
                path, link = self.write("private" + suffix, content), self.folder / f"link-{kind}{suffix}"
                path.chmod(0o600)
                os.utime(path, (0, 0))
                link.symlink_to(path)
                self.run_writer((kind, suffix), link)
                self.assertTrue(link.is_symlink() and path.stat().st_mtime > 0)
                self.assertEqual(mode_of(path), 0o700 if kind == "program" else 0o600)

    def test_a_handwritten_header_stops_the_whole_predictor(self):
        command = ("model.lrnn", "--predictor", "--weights", "weights", "-o", "mol.c")
        header = self.write("mol.h", "/* mine */\n")
        self.assertIn("mol.h: error: it exists", self.lrnnc(*command, status=1).stderr)
        self.assertEqual((header.read_text(), (self.folder / "mol.c").exists()), ("/* mine */\n", False))
        header.unlink()
        for _ in range(2):
            self.lrnnc(*command)

    def test_an_import_fills_any_empty_folder(self):
        wanted = ["examples.txt", "import.ini", "template.lrnn"]
        for name in "here", "real", "closed":
            (self.folder / name).mkdir(0o700)
        (self.folder / "to-real").symlink_to("real")
        (self.folder / "to-nowhere").symlink_to("new/inner")
        support.run(support.LRNNC, "import", "../table.csv", "--target", "y", "-o", ".", cwd=self.folder / "here")
        for name in "to-real", "to-nowhere", "closed/":
            self.lrnnc(*IMPORT, name)
        for name in "here", "real", "new/inner", "closed":
            self.assertEqual(sorted(os.listdir(self.folder / name)), wanted)
        self.assertEqual(mode_of(self.folder / "closed"), 0o700)

    def test_mount_points_are_written(self):
        if support.run("sh", "-c", "unshare -rm true", status=None).returncode != 0:
            self.skipTest("needs a mount namespace")
        outside = self.write("outside", "")
        self.write("inside", "")
        for name in "volume", "mounted":
            (self.folder / name).mkdir()
        script = "mount --bind outside inside; mount --bind volume mounted; "
        script += './model train examples.txt --epochs 2 -o inside; "$@"'
        support.run("unshare", "-rm", "sh", "-ec", script, "sh", support.LRNNC, *IMPORT, "mounted", cwd=self.folder)
        self.assertEqual(outside.read_bytes(), self.samples["weights", ""])
        self.assertTrue((self.folder / "volume/examples.txt").exists())
        self.assertEqual(list(self.folder.glob(".lrnn*")), [])

    def test_a_signal_ends_the_c_compiler_and_leaves_nothing(self):
        scratch, marker = self.folder / "scratch", self.folder / "cc.pid"
        scratch.mkdir()
        self.write("slow-cc", SLOW_CC).chmod(0o755)
        env = os.environ | {"CC": "./slow-cc", "TMPDIR": str(scratch)}
        for number in signal.SIGTERM, signal.SIGPIPE:
            marker.write_text("")
            command = [support.LRNNC, "model.lrnn", "-o", "scratch/model"]
            with subprocess.Popen(command, cwd=self.folder, env=env) as child:
                while not marker.read_text() and child.poll() is None:
                    time.sleep(0.01)
                child.send_signal(number)
            self.assertEqual((child.returncode, os.listdir(scratch)), (-number, []))
            self.assertRaises(ProcessLookupError, os.kill, int(marker.read_text()), 0)

    def test_no_option_that_is_given_twice_is_dropped_in_silence(self):
        for twice in ("--weights", "weights", "--weights", "log"), ("--freeze", "a", "--freeze", "b"), ("-o", "other"):
            self.assertIn("is given twice", self.model.run(*TRAIN, "-o", "w", *twice, status=2).stderr)
        for twice in ("--data", "examples.txt", "--data", "table.csv"), ("-o", "other.c"), ("-MF", "a", "-MF", "b"):
            self.assertIn("is given twice", self.lrnnc("model.lrnn", "-o", "model.c", *twice, status=2).stderr)
        done = self.model.run(*TRAIN, "-o", "w", "--epochs", 3, "--json")
        self.assertIn("--epochs is given twice, and '3' overrides '2'", done.stderr)
        self.assertEqual(support.json_lines(done.stdout)[0]["epochs"], 3)
        self.assertIn("did you mean '--check'", self.lrnnc("model.lrnn", "--che", status=2).stderr)

    def test_random_weights_are_refused_unless_asked_for(self):
        data = "examples.txt"
        for command in ["predict", data], ["eval", data], ["explain", data], ["weights"], ["prune", data, "-o", "p"]:
            done = self.model.run(*command, status=1)
            self.assertEqual(done.stdout, "")
            self.assertIn("random and untrained", done.stderr)
            self.model.run(*command, "--random-weights")
        self.assertEqual(self.model.values(data, "-Wno-random-weights"), self.model.values(data, "--random-weights"))
