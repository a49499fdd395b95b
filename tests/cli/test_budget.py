"""The budget of grounding: whatever explodes, on whichever path, is stopped, and the message says what to change."""

import os
import random
import shlex

import support
from test_limits import is_sanitised, limited

TEMPLATE = """[preset=linear, random-weights=true]
many :- {1} a(X), a(Y), a(Z).
none :- a(X), *a(Y), *a(Z), @lt(X,Y), @lt(Y,Z), @lt(Z,X).
w(X,Y) :- {4096,1} a(X), {4096,1} a(Y). [transformation=tanh]
wide :- {1,4096} w(X,Y).
deep :- tanh({1} a(X) + {1} a(Y)), relu({1} a(X) * {1} a(Y)).
pair(X,Y) :- a(X), a(Y).
late :- pair(X,Y).
link(X,Y) :- {1} seen(X,Y).
link(X,Y) :- {1} hub(Y), seen(X,_), a(U), a(V), a(W).
"""
CUBE = "a(X) x a(Y) x a(Z)"


def facts(count):
    draw = random.Random(0)
    return ", ".join(f"{draw.random():.6f} a({i})" for i in range(count))


class Budget(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("model.lrnn", TEMPLATE)
        cls.lrnnc("model.lrnn", "-o", "model", env={"CFLAGS": "-O1"})
        cls.model = support.Trainer(cls.folder / "model")

    def explode(self, query, count):
        self.write("examples.txt", f"1 {query} :- a(1).\n0 {query} :- {facts(count)}.\n")

    def assert_names(self, done, *parts):
        for part in parts:
            self.assertIn(part, done.stderr)

    def test_every_command_keeps_to_both_budgets(self):
        self.explode("many", 200)
        commands = [
            "train -o w",
            "predict",
            "predict --show a/1",
            "eval",
            "cv --folds 2",
            "ground",
            "explain --example 2",
        ]
        for command in commands:
            for option, value in ("--max-groundings", 1000), ("--max-memory", "8M"):
                with self.subTest(command=command, option=option):
                    name, *rest = command.split()
                    done = self.model.run(name, "examples.txt", *rest, option, value, status=1)
                    self.assert_names(done, "examples.txt:2", "model.lrnn:2", CUBE, option)

    def test_a_join_that_finds_nothing_is_stopped(self):
        self.explode("none", 100)
        done = self.model.run("predict", "examples.txt", "--max-groundings", 1000, status=1)
        self.assert_names(done, "examples.txt:2", "tried more rows", "model.lrnn:3", CUBE)
        self.assert_close(self.model.values("examples.txt"), [[0], [0]])

    def test_queries_with_variables_try_only_the_rows_that_fit(self):
        """Going through all pairs for each query would be 1,620,000 tries, where 480,000 are allowed."""
        self.write("kb.txt", f"{facts(90)}.\n")
        self.write("queries.txt", "".join(f"pair({i},X).\npair(X,{i}).\n" for i in range(100)))
        self.write("examples.txt", "".join(f"pair({i},{j}).\n" for i in range(90) for j in range(90)))
        rows = self.model.json("predict", "kb.txt", "queries.txt", "--max-groundings", 30000)
        values = {row["query"]: row["value"] for row in self.model.json("predict", "kb.txt", "examples.txt")}
        self.assertEqual(sorted((row["query"], row["value"]) for row in rows), sorted(2 * list(values.items())))

    def test_queries_that_no_index_helps_are_stopped(self):
        self.write("kb.txt", f"{facts(90)}.\n")
        self.write("queries.txt", "pair(X,X).\n" * 100)
        done = self.model.run("predict", "kb.txt", "queries.txt", "--max-groundings", 30000, status=1)
        self.assert_names(done, "kb.txt:1", "tried more rows")

    def test_wide_values_are_refused_before_they_are_made(self):
        self.explode("wide", 400)
        done = self.model.run("predict", "examples.txt", "--max-memory", "1G", status=1)
        self.assert_names(done, "examples.txt:2", "--max-memory", "model.lrnn:4", "a(X) x a(Y)")

    def test_values_count_once_from_example_to_example(self):
        self.write("examples.txt", f"1 wide :- {facts(40)}.\n" * 3)
        self.model.run("predict", "examples.txt", "--max-memory", "80M", "--threads", 1)
        self.model.run("predict", "examples.txt", "--max-memory", "40M", "--threads", 1, status=1)

    def test_neurons_that_outgrow_a_small_join_are_put_down_to_its_rule(self):
        self.explode("deep", 300)
        done = self.model.run("predict", "examples.txt", "--max-memory", "8M", status=1)
        self.assert_names(done, "examples.txt:2", "8192 KiB (--max-memory)", "model.lrnn:6", "a(X) x a(Y)")

    def test_the_rule_that_spent_the_budget_is_named_and_not_the_last(self):
        self.write("examples.txt", f"late :- {facts(30)}.\n")
        done = self.model.run("predict", "examples.txt", "--max-groundings", 905, status=1)
        self.assert_names(done, "model.lrnn:7")

    def test_negatives_and_ranks_keep_to_the_budget(self):
        self.write("kb.txt", f"seen(x,y), seen(z,x), hub(z), {facts(100)}.\n")
        self.write("queries.txt", "1 link(x,y).\n1 link(z,x).\n")
        common = ["kb.txt", "queries.txt", "--max-groundings", 10000]
        self.model.run("predict", *common)
        for command in ["train", *common, "--negatives", 100, "--epochs", 2, "-o", "w"], ["eval", *common, "--rank"]:
            self.assert_names(self.model.run(*command, status=1), "--max-groundings", "model.lrnn:10")

    def test_threads_share_the_memory(self):
        self.write("examples.txt", f"1 deep :- {facts(12)}.\n" * 2000)
        command = ["train", "examples.txt", "-o", "w", "--epochs", 1, "--threads", 8, "--max-memory"]
        self.assert_names(self.model.run(*command, "12M", status=1), "--max-memory")
        self.model.run(*command, "200M")

    def test_the_default_follows_ulimit(self):
        if is_sanitised():
            self.skipTest("AddressSanitizer cannot run under ulimit -v")
        self.explode("many", 2000)
        command = [*limited("-v", 200 << 10), "./model", "predict", "examples.txt", "--threads", 1]
        self.assert_names(support.run(*command, cwd=self.folder, status=1), "150 MiB (--max-memory)", CUBE)

    def test_a_predictor_has_the_same_budgets(self):
        self.write("small.lrnn", "[preset=linear]\nmany :- a(X), a(Y), a(Z).\n")
        self.lrnnc("small.lrnn", "--predictor", "-o", "small.c")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        support.run(*compiler, "-DLRNN_MAIN", "small.c", "-lm", "-o", "small", cwd=self.folder)
        self.explode("many", 2000)
        for options in [], ["--max-groundings=1000"], ["--max-memory", "8M"]:
            done = support.run("./small", "examples.txt", *options, cwd=self.folder, status=1)
            self.assert_names(done, "examples.txt:2", "small.lrnn:2", CUBE)
            self.assertRegex(done.stderr, options[0].split("=")[0] if options else "--max-(groundings|memory)")
