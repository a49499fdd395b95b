"""The command line of lrnnc: its options, its imports, and its care for existing files."""

import os
import shlex
import shutil

import support

DOUBLING = "[preset=linear]\n2 q :- a.\n"
QUICK = {"CFLAGS": "-O0"}


class Options(support.TestCase):
    def test_dependencies_let_make_rebuild(self):
        self.write("deps/main.lrnn", 'import "a $b#.lrnn"\n0.5 q :- p.')
        imported = self.write("deps/a $b#.lrnn", "0.5 p :- a.")
        sample = self.write("deps/sample.txt", "a.")
        self.write("deps/Makefile", "out.c:\n\ttouch $@\ninclude out.d\n")
        folder = imported.parent
        support.run(support.LRNNC, "main.lrnn", "--data", "sample.txt", "-o", "out.c", "-MD", "-MP", cwd=folder)
        for changed, status in [((), 0), (("-W", imported.name), 1), (("-W", sample.name), 1)]:
            support.run("make", "-q", *changed, cwd=folder, status=status, env={"MAKEFLAGS": ""})
        imported.unlink()
        support.run("make", cwd=folder, env={"MAKEFLAGS": ""})

    def test_bad_usage_has_status_2(self):
        self.write("t.lrnn", DOUBLING)
        for arguments, message in [
            ("", "no template"),
            ("t.lrnn", "give one of"),
            ("t.lrnn --check -o t.c", "give one of"),
            ("t.lrnn u.lrnn --check", "two templates"),
            ("t.lrnn --chekc", "did you mean '--check'?"),
            ("t.lrnn --check --preset", "needs a value"),
            ("t.lrnn --check --preset relu", "fuzzy, tanh and linear"),
            ("t.lrnn --check -Wno-typo", "singleton-variable"),
            ("t.lrnn --dump tree", "ast, checked"),
            ("t.lrnn -O t.c", "did you mean '-o'?"),
            ("t.lrnn --predictor -o t", "give -o NAME.c"),
            ("t.lrnn --predictor --prefix 2b -o t.c", "'2b' cannot start C names"),
            ("t.lrnn --predictor -o lrnn.c", "'lrnn' cannot start C names"),
            ("t.lrnn --prefix p -o t.c", "go with --predictor"),
            ("t.lrnn --check -MD", "goes with -o"),
            ("t.lrnn -o t.c -MF t.d", "go with -MD"),
            ("t.lrnn -o t.c -MD -MF", "needs a value"),
            ("t.lrnn -o t.d -MD", "cannot hold the dependencies"),
        ]:
            with self.subTest(arguments):
                self.assertIn(message, self.lrnnc(*arguments.split(), status=2).stderr)

    def test_help_and_version(self):
        self.assertIn("Example:", self.lrnnc("--help").stdout)
        self.assertRegex(self.lrnnc("--version").stdout, r"^lrnnc \d+\.\d+\.\d+\n$")

    def test_the_option_overrides_the_statement_which_overrides_the_file_name(self):
        self.write("stated.lrnn", DOUBLING)
        self.write("bare.lrnn", "q :- a.")
        self.write("bare.txt", "q :- a.")
        for arguments, preset in [
            ("stated.lrnn --preset tanh", "tanh"),
            ("stated.lrnn", "linear"),
            ("bare.lrnn", "fuzzy"),
        ]:
            self.assertIn(f"preset {preset}\n", self.lrnnc(*arguments.split(), "--dump", "checked").stdout)
        self.assertRegex(self.lrnnc("bare.txt", "--check", status=1).stderr, "fuzzy.*tanh.*linear")

    def test_warnings_can_be_silenced_or_made_errors(self):
        self.write("w.lrnn", "h(X) :- a(X), e(X,Y).")
        for flags, status, message in [
            ("", 0, "warning: 'Y'"),
            ("-Werror", 1, "error: 'Y'"),
            ("-Werror=singleton-variable", 1, "[-Werror=singleton-variable]"),
            ("-Werror=repeated", 0, "warning: 'Y'"),
            ("-Werror -Wno-error=singleton-variable", 0, "warning: 'Y'"),
        ]:
            self.assertIn(message, self.lrnnc("w.lrnn", "--check", *flags.split(), status=status).stderr)
        self.assertEqual(self.lrnnc("w.lrnn", "--check", "-Werror", "-Wno-singleton-variable").stderr, "")

    def test_only_templates_that_neuralogic_may_have_run_are_warned_of_its_shifted_weights(self):
        for name in ("shift.txt", "shift.lrnn"):
            self.write(name, "q :- *e(X), 2 p(X).")
            messages = self.lrnnc(name, "--preset", "tanh", "--check").stderr
            self.assertEqual("-Wshifted-weight" in messages, name == "shift.txt")

    def test_a_sample_may_be_a_folder(self):
        self.write("s.lrnn", "q :- f, g.")
        self.write("data/trainExamples.txt", "1 q :- [1, 2] f.")
        self.write("data/testExamples.txt", "1 q :- [1, 2] g.")
        self.assertIn("g/0: shape 2", self.lrnnc("s.lrnn", "--data", "data", "--dump", "checked").stdout)
        self.assertIn("absent", self.lrnnc("s.lrnn", "--data", "absent", "--check", status=1).stderr)


class Imports(support.TestCase):
    def test_files_are_pasted_where_they_are_named(self):
        self.write(
            "top/main.lrnn", "a.\n  import ./lib/one.txt, 'b, c.txt' /* x */ % y\r\nimport lib/two words.txt \nz."
        )
        self.write("top/lib/one.txt", "import ../lib/two words.txt\nb :- a. [aggregation=sum]")
        self.write("top/lib/two words.txt", "\ufeff1 c :- a.")
        self.write("top/b, c.txt", "d.")
        pasted = self.lrnnc("top/main.lrnn", "--dump", "ast").stdout
        self.assertEqual(pasted, "a.\n1 c :- a.\nb :- a. [aggregation=sum]\nd.\n1 c :- a.\nz.\n")

    def test_an_error_names_the_imported_file_once(self):
        self.write("twice.lrnn", "import sub/bad.txt, sub/bad.txt")
        self.write("sub/bad.txt", "\nq :- @nope.")
        self.assertEqual(self.lrnnc("twice.lrnn", "--check", status=1).stderr.count("sub/bad.txt:2:6: error"), 1)

    def test_imports_that_multiply_are_refused(self):
        for level in range(40):
            self.write(f"level{level}.lrnn", f"import level{level + 1}.lrnn, level{level + 1}.lrnn")
        self.write("level40.lrnn", "1 q :- a.")
        self.assertIn("more than 10000 imports", self.lrnnc("level0.lrnn", "--check", status=1).stderr)


class Outputs(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("t.lrnn", DOUBLING)
        cls.write("examples.txt", "1 q :- 3 a.")

    def test_an_existing_output_survives_each_failure(self):
        self.write("bad.lrnn", "q :- ,.")
        kept = self.write("kept/model", "")
        self.lrnnc("t.lrnn", "-o", kept, env=QUICK)
        before = kept.read_bytes()
        for template, compiler, message in [
            ("bad.lrnn", "cc", "expected a literal"),
            ("absent.lrnn", "cc", "cannot read 'absent.lrnn'"),
            ("t.lrnn", "false", "'false' failed"),
            ("t.lrnn", "no-such-compiler", "cannot run the C compiler"),
        ]:
            self.assertIn(message, self.lrnnc(template, "-o", kept, env={"CC": compiler}, status=1).stderr)
            self.assertEqual(kept.read_bytes(), before)
            self.assertEqual(os.listdir(kept.parent), ["model"])

    def test_no_input_is_replaced(self):
        self.write("outer.lrnn", "import t.lrnn")
        (self.folder / "link.c").symlink_to("t.lrnn")
        for output in ("outer.lrnn", "./t.lrnn", "link.c", "examples.txt"):
            refusal = self.lrnnc("outer.lrnn", "--data", "examples.txt", "-o", output, status=1)
            self.assertIn("it is an input", refusal.stderr)
        self.assertEqual((self.folder / "t.lrnn").read_text(), DOUBLING)

    def test_a_place_that_cannot_be_written_is_named(self):
        self.assertIn("absent/t.c: error: cannot write it", self.lrnnc("t.lrnn", "-o", "absent/t.c", status=1).stderr)
        self.assertIn("Is a directory", self.lrnnc("t.lrnn", "-o", ".", status=1).stderr)

    def test_the_printed_flags_build_the_c_file(self):
        self.lrnnc("t.lrnn", "-o", "t.c")
        flags = self.lrnnc("--cflags", "--libs").stdout.split()
        support.run(*shlex.split(os.environ.get("CC", "cc")), "t.c", *flags, "-O0", "-o", "by-hand", cwd=self.folder)
        self.assert_close(support.Trainer(self.folder / "by-hand").values("examples.txt"), [[6]])

    def test_an_installed_tree_works_whatever_its_paths_hold(self):
        prefix = self.folder / "my $(tools); 'x'"
        shutil.copytree(support.LRNNC.parent / "include", prefix / "lib/lrnn/include")
        (prefix / "bin").mkdir()
        installed = shutil.copy(support.LRNNC, prefix / "bin")
        self.assertIn("cannot find the runtime", support.run(installed, "--libs", status=1).stderr)
        shutil.copy(support.LRNNC.parent / "liblrnn.a", prefix / "lib/lrnn")
        support.run(installed, "t.lrnn", "-o", "-a b; c", cwd=self.folder, env=QUICK)
        self.assert_close(support.Trainer(self.folder / "-a b; c").values("examples.txt"), [[6]])
