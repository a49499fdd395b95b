"""The limits of docs/limits.md and docs/schemas.md: a template just within one compiles, and one past it is refused
by name, in bounded memory. Names reach the C only as text."""

import functools
import re
import shutil

import support

ADDRESS_SPACE_KB = 1 << 20


def listed(pattern, count, separator=", "):
    """The pattern for each i from 0, with j = i + 1."""
    return separator.join(pattern.format(i=i, j=i + 1) for i in range(count))


def chain(length):
    return listed("p{j}(X) :- p{i}(X).", length, "\n")


def recursive_path(length):
    return f"p(X,Y) :- e(X,Y).\np(X0,X{length}) :- {listed('p(X{i},X{j})', length)}."


def permuting(arity):
    """Rules that ask their own head with every subset of its arguments bound."""
    names = [f"X{i}" for i in range(arity)]
    head = f"h({', '.join(names)})"
    bodies = [[*names[1:], "X0"], ["X1", "X0", *names[2:]], ["Y", *names[1:]]]
    rules = [f"{head} :- h({', '.join(body)}), p(X0)." for body in bodies]
    return "\n".join([f"{head} :- {listed('p(X{i})', arity)}.", *rules])


def all_different(copies):
    names = listed("X{i}", 64)
    return f"q :- p({names})" + f", @alldiff({names})" * copies + "."


@functools.cache
def is_sanitised():
    """AddressSanitizer reserves terabytes of address space, and swells stack frames."""
    return "-fsanitize" in support.run(support.LRNNC, "--cflags").stdout


def limited(option, kilobytes):
    """What to put before a command to run it under a ulimit."""
    return [] if is_sanitised() else ["sh", "-c", f'ulimit {option} {kilobytes} && exec "$@"', "sh"]


class Limits(support.TestCase):
    def translate(self, template, status):
        self.write("t.lrnn", f"[preset=linear]\n{template}\n")
        command = [*limited("-v", ADDRESS_SPACE_KB), support.LRNNC, "t.lrnn", "-o", "t.c"]
        return support.run(*command, cwd=self.folder, status=status)

    def accept(self, template):
        self.translate(template, 0)

    def refuse(self, template, cause):
        message = self.translate(template, 1).stderr
        self.assertRegex(message, rf"t\.lrnn:\d+:\d+: error: .*{re.escape(cause)}")
        self.assertLess(len(message), 4000)

    def test_arity(self):
        names = listed("X{i}", 64)
        self.accept(f"h({names}) :- {listed('p(X{i})', 64)}.\nq :- h({names}), r({names}).")
        self.refuse(f"q :- p({names}, Y).", "the limit is 64")
        self.refuse(f"q :- {listed('e(X{i},X{j})', 64)}, @alldiff(...).", "the limit is 64")

    def test_body_length(self):
        self.accept(f"q(X0) :- {listed('e(X{i},X{j})', 256)}.")
        self.refuse(f"q :- {listed('p{i}', 257)}.", "at most 256 literals")
        self.refuse(f"q :- {listed('p{i}', 20000, ' + ')}.", "at most 256 literals")

    def test_nesting(self):
        self.accept(f"q :- {'relu(' * 60}a{')' * 60}.")
        for opening in "relu(", "(":
            self.refuse(f"q :- {opening * 100000}a{')' * 100000}.", "nested more than 64 deep")
        self.refuse(f"#let a = {'(' * 100000}1{')' * 100000}", "nested more than 64 deep")
        self.refuse(f"#let a = 1{' + 1' * 100000}", "nested more than 64 deep")

    def test_token_length(self):
        self.accept(f"q :- p('{'a' * 65535}').")
        for body in "a" * 65536, f"p('{'a' * 65536}')", f"0.{'1' * 65534} a":
            self.refuse(f"q :- {body}.", "65536 bytes, but the limit is 65535")

    def test_shapes(self):
        self.accept("q :- {4096,4096} a.")
        self.refuse("q :- {4097,4096} a.", "the limit is 16777216")
        self.refuse("q :- {4294967297,4294967296} a.", "the limit is 16777216")
        self.refuse("a/0 [shape=65536]\nq :- crosssum(a, a, a, a, a).", "more than 16777216 elements")
        self.refuse(listed("q{i} :- {{4096,4096}} a.", 65, "\n"), "limit of 1073741824 parameters")

    def test_weights_given_by_entries(self):
        self.accept("q :- [2048,2048| 0,0: 1] a.")
        self.refuse(listed("q{i} :- [4096,4096| 0,0: 1] a.", 60, "\n"), "limit of 16777216 elements")

    def test_elements_moved(self):
        self.accept("a/0 [shape=(512,512)]\nq :- transpose(a).")
        for template in (
            "a/0 [shape=(4096,4096)]\nq :- transpose(a).",
            "a/0 [shape=(4096,4096)]\nq :- a.\nq/0 [transformation=transpose]",
            "a/0 [shape=4096]\nq :- crosssum(a, a).",
            "a/0 [shape=8000000]\nq :- slice(a, rows=[1,7000000]).",
        ):
            self.refuse(template, "limit of 4194304 elements moved")

    def test_schemas(self):
        self.refuse("#for i in 1..1000000000: p#i.", "the limit is 1000000")
        self.refuse("#for i, j, k in 1..1000 if false: p#i.", "limit of 1000000 repeats")
        self.refuse("#let a0 = [1]\n" + listed("#let a{j} = a{i} + a{i}", 60, "\n"), "limit of 16000000 steps")
        self.refuse(f"#for i in 1..100000: {'a' * 1000}#i.", "64 MiB")

    def test_conditions_of_a_rule(self):
        self.accept(all_different(1))
        self.refuse(all_different(255), "conditions, but the limit is 4096")

    def test_steps_of_joins(self):
        self.accept(recursive_path(256))
        self.accept(permuting(24))
        wide = f"p(X0,X7) :- {listed('p(X{i},X{j})', 7)}, r({listed('Y{i}', 64)})"
        wide += f", @alldiff({listed('Y{i}', 64)})" * 2 + "."
        self.refuse(f"p(X,Y) :- e(X,Y).\n{wide}", "limit of 65536 steps")

    def test_rules_that_each_have_a_place(self):
        self.accept(listed("q :- a{i}.", 4096, "\n") + "\nq/0 [combination=elproduct]")
        self.refuse(listed("q :- a{i}.", 20000, "\n") + "\nq/0 [combination=elproduct]", "limit of 4096 rules")

    def test_the_longest_chain_of_predicates_runs_on_a_small_stack(self):
        self.refuse(chain(4097), "chain of predicates passes the limit of 4096")
        model = self.compile(chain(4096), "--preset", "linear")
        self.write("examples.txt", "1 p4096(a) :- 0.25 p0(a).")
        done = support.run(*limited("-s", 2048), model.path, "predict", "examples.txt", "--json", cwd=self.folder)
        self.assert_close([row["value"] for row in support.json_lines(done.stdout)], [[0.25]])


class Hardship(support.TestCase):
    """lrnnc and the importer on a machine that runs short. Older files stay, and nothing is left half written."""

    def setUp(self):
        self.write("old.c", "/* Generated by lrnnc from another template. */")
        self.write("t.lrnn", "[preset=linear]\n#for i in 1..100000: p#i(X) :- {2,2} a(X), e(X,Y).\n")
        self.write("small.lrnn", "[preset=linear]\nq :- 2 a.\n")
        self.write("table.csv", "x,name,y\n" + "".join(f"{i},n{i},{i % 2}\n" for i in range(400_000)))
        self.write("small.csv", "x,y\n" + "".join(f"{i / 7},{i % 2}\n" for i in range(200)))

    def assert_refused(self, cause, *command):
        before = {path: path.stat().st_mtime_ns for path in self.folder.iterdir()}
        self.assertIn(cause, support.run(*command, cwd=self.folder, status=1).stderr)
        self.assertEqual({path: path.stat().st_mtime_ns for path in self.folder.iterdir()}, before)

    def assert_refused_under(self, option, amount, cause, *arguments):
        if is_sanitised():
            self.skipTest("AddressSanitizer cannot run under a ulimit")
        self.assert_refused(cause, *limited(option, amount), support.LRNNC, *arguments)

    def test_too_little_memory(self):
        for megabytes in range(14, 34, 2):
            for arguments in ["t.lrnn", "-o", "old.c"], ["import", "table.csv", "--target", "y", "-o", "new"]:
                self.assert_refused_under("-v", megabytes << 10, "out of memory", *arguments)

    def test_too_little_disk(self):
        for arguments in ["small.lrnn", "-o", "old.c"], ["import", "small.csv", "--target", "y", "-o", "new"]:
            self.assert_refused_under("-f", 1, "File too large", *arguments)

    def test_a_full_standard_output(self):
        for arguments in ["small.lrnn", "--dump", "plan"], ["--help"], ["import", "--help"], ["--cflags"]:
            self.assert_refused("standard output", "sh", "-c", '"$@" > /dev/full', "sh", support.LRNNC, *arguments)

    def test_no_input_or_other_output_is_overwritten(self):
        self.write("sample.txt", "1 q :- a.")
        self.write("outer.lrnn", "import small.lrnn\n")
        for cause, *arguments in (
            ("an input", "outer.lrnn", "-o", "./small.lrnn"),
            ("an input", "small.lrnn", "--data", "sample.txt", "-o", "sample.txt"),
            ("an input", "small.lrnn", "-o", "old.c", "-MD", "-MF", "small.lrnn"),
            ("another output", "small.lrnn", "-o", "new.c", "-MD", "-MF", "./new.c"),
            ("No such file", "small.lrnn", "-o", "old.c", "-MD", "-MF", "nowhere/new.d"),
        ):
            with self.subTest(arguments=arguments):
                self.assert_refused(cause, support.LRNNC, *arguments)


class Names(support.TestCase):
    def test_the_path_of_the_runtime_stays_text(self):
        odd = self.folder / 'a "b\n$c'
        odd.mkdir()
        shutil.copy(support.LRNNC, odd)
        for name in "liblrnn.a", "include":
            (odd / name).symlink_to(support.LRNNC.parent / name)
        self.write("odd.lrnn", "[preset=tanh]\n{1} q :- a.\n")
        support.run(odd / "lrnnc", "odd.lrnn", "-o", "odd", cwd=self.folder, env={"CFLAGS": "-O0"})
        self.assertIn("q :- a.", support.Trainer(self.folder / "odd").run("weights", "--random-weights").stdout)

    def test_names_that_mean_something_in_c_stay_text(self):
        odd = r"""'*/ ??/ %s \'({}, '"); abort(); /*')"""
        template = f"""int(EOF, NULL) :- while(EOF), 'static'(NULL), printf(errno).
                       main :- int(FILE, I), $stdin=2 {odd.format("FILE")}, *free(I)."""
        model = self.compile(template, "--preset", "linear")
        self.write("examples.txt", f"1 main :- while(a), static(b), printf(errno), free(b), {odd.format('a')}.")
        self.assert_close(model.values("examples.txt"), [[3 + 2]])
