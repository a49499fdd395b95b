"""The C API, as a program that links a model's shared library sees it."""

import json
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


class WithLibrary(support.TestCase):
    template = TEMPLATE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("model.lrnn", cls.template)
        cls.lrnnc("model.lrnn", "--double", "-o", "model.so")

    @classmethod
    def build_client(cls, source, name="client"):
        compiler = shlex.split(os.environ.get("CC", "cc"))
        flags = shlex.split(cls.lrnnc("--cflags").stdout)
        support.run(*compiler, source, *flags, "-O0", "./model.so", "-lm", "-o", name, cwd=cls.folder)


class Api(WithLibrary):
    def run_client(self, source):
        self.build_client(source)
        done = support.run("./client", cwd=self.folder, status=None)
        self.assertEqual((done.stdout + done.stderr, done.returncode), ("", 0))

    def test_columns_gradients_training_and_refusals(self):
        self.run_client(Path(__file__).with_name("api_client.c").resolve())

    def test_the_programs_of_the_manual(self):
        manual = (support.ROOT / "docs/c-api.md").read_text("utf-8")
        self.write("examples.txt", "1 q :- [1,2] feature(a), kind(a,c).")
        training, reading = (code for code in re.findall(r"```c\n(.*?)```", manual, re.DOTALL) if "main(" in code)
        self.run_client(self.write("main.c", training))
        self.assertTrue((self.folder / "w.safetensors").exists())
        self.build_client(self.write("main.c", reading))
        predicted, latent, explained = support.run("./client", cwd=self.folder).stdout.splitlines()
        self.assertRegex(predicted, r"^predicted: example 0, q = 0\.[5-9]")
        self.assertRegex(latent, r"^latent: example 0, h\(a\) = ")
        self.assertEqual(json.loads(explained)["facts"][0]["fact"], "feature(a)")

    def test_the_library_exports_just_the_header(self):
        declared = re.findall(r"^LRNN_API .*?(\w+)\(", (support.ROOT / "runtime/lrnn.h").read_text(), re.MULTILINE)
        symbols = support.run("nm", "-D", "--defined-only", "model.so", cwd=self.folder).stdout
        self.assertEqual(set(re.findall(r" (lrnn_\w+)", symbols)), set(declared))


class Reading(WithLibrary):
    """Streaming, showing and explaining give what the trainer prints."""

    TABLES = "0 q :- [1,2] feature(a), kind(a,c).\n1 q :- [3,4] feature(b), kind(b,c).\n"
    BAD_INPUT, INTERRUPTED = 1, 5

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.build_client(Path(__file__).with_name("reading_client.c").resolve())
        cls.lrnnc("model.lrnn", "--double", "-o", "model")
        rows = (f"{i % 2} q :- [{i % 7},1] feature(n{i}), kind(n{i},{'cd'[i % 5 == 4]}).\n" for i in range(3000))
        cls.write("many.txt", "".join(rows))
        cls.write("two.txt", cls.TABLES)
        support.run("./model", "train", "two.txt", "-o", "w", cwd=cls.folder)

    def trainer(self, *words):
        return support.run("./model", *words, "--weights", "w", "--json", cwd=self.folder).stdout

    def client(self, *words, status=0):
        return support.run("./client", *words, cwd=self.folder, status=status)

    def assert_rows(self, printed, *parts):
        wanted = [{"part": part, **json.loads(line)} for part, text in enumerate(parts) for line in text.splitlines()]
        self.assertGreater(len(wanted), 1)
        self.assertEqual([json.loads(line) for line in printed.splitlines()], wanted)

    def test_a_stream_gives_each_part_in_order(self):
        printed = self.client("stream", 0, "many.txt", self.TABLES).stdout
        self.assert_rows(printed, self.trainer("predict", "many.txt"), self.trainer("predict", "two.txt"))

    def test_the_callback_stops_a_stream(self):
        done = self.client("stream", 1500, "many.txt", "two.txt", status=self.INTERRUPTED)
        self.assertEqual(len(done.stdout.splitlines()), 1500)

    def test_a_faulty_example_comes_after_the_values_before_it(self):
        done = self.client("stream", 0, self.TABLES + "1 q :- [1,2,3] feature(a).", status=self.BAD_INPUT)
        self.assert_rows(done.stdout, self.trainer("predict", "two.txt"))
        self.assertIn("<examples>:3:", done.stderr)

    def test_atoms_are_shown_from_files_texts_and_tables(self):
        shown = self.trainer("predict", "two.txt", "--show", "h")
        self.assert_rows(self.client("show", "h(X)", "two.txt", self.TABLES).stdout, shown, shown)
        self.assert_rows(self.client("show", "h/1", "tables").stdout, shown)

    def test_explanations_have_the_trainers_bytes(self):
        for argument, options in {
            "": (),
            "2,1,1,": ("--example", 2, "--depth", 1, "--facts", 1),
            "0,0,0,h(b)": ("--query", "h(b)"),
            "1,0,0,h(b)": ("--query", "h(b)", "--example", 1),
        }.items():
            wanted = self.trainer("explain", "two.txt", *options)
            for source in "two.txt", self.TABLES, "tables":
                self.assertEqual(self.client("explain", argument, source).stdout, wanted, (argument, source))

    def test_an_explanation_goes_on_to_later_parts(self):
        printed = self.client("explain", "0,0,0,h(n7)", "two.txt", "many.txt").stdout
        self.assertEqual(printed, self.trainer("explain", "many.txt", "--query", "h(n7)"))

    def test_refusals(self):
        for words, message in {
            ("show", "hh", "two.txt"): "no predicate 'hh/0'",
            ("explain", "3,0,0,", "two.txt"): "two.txt has no example 3",
            ("explain", "3,0,0,", "tables"): "the data has no example 3",
            ("stream", 0, "tables"): "files and texts",
        }.items():
            done = self.client(*words, status=self.BAD_INPUT)
            self.assertEqual(done.stdout, "")
            self.assertIn(message, done.stderr)

    def test_the_trainer_describes_the_model_without_weights(self):
        described = json.loads(support.run("./model", "describe", cwd=self.folder).stdout)
        self.assertEqual({row["name"] for row in described["predicates"]}, {"h", "feature", "kind", "q"})
        self.assertEqual(len(described["rules"]), 3)
        for words, message in (["two.txt"], "describe takes no data"), (["--weights", "w"], "describe has no option"):
            self.assertIn(message, support.run("./model", "describe", *words, cwd=self.folder, status=2).stderr)


class Overflow(WithLibrary):
    template = "[preset=linear]\n[1,2] @embed_kind(K) :- *kind(K).\nh(K) :- embed_kind(K).\n"

    def test_embedded_atoms_that_overflow_in_showing_do_not_fail_the_next_call(self):
        self.build_client(Path(__file__).with_name("reading_client.c").resolve())
        self.write("new.txt", "".join(f"h(X) :- kind(k{i}).\n" for i in range(50000)))
        done = support.run("./client", "overflow", "2M", "new.txt", cwd=self.folder)
        self.assertIn("embedded atoms run out of memory", done.stdout)
