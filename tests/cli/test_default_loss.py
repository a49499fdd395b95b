"""The default loss follows the template, however it is compiled, and an early checkpoint keeps the one that it had."""

import math
import shutil

import support

TEMPLATE = """
[preset=linear, epochs=5]
averaged :- 0.5 x(X). [transformation=sigmoid]
passed_on :- averaged.
either :- 0.5 x(X).
either :- weightless.
either/0 [transformation=sigmoid]
summed :- 0.5 x(X). [transformation=sigmoid, aggregation=sum]
"""
MERGING = ("2 x(a), 2 x(b)", "-1 x(a), -1 x(b)")
DISTINCT = ("2 x(a), 1 x(b)", "-1 x(a), 0.5 x(b)")


class DefaultLoss(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.models = [cls.compile(TEMPLATE), cls.compile(TEMPLATE, "-O0", name="literal")]

    def train(self, query, facts, loss):
        """Returns the data, once both builds have trained alike on it."""
        data = self.write("data.txt", f"1 {query} :- {facts[0]}.\n0 {query} :- {facts[1]}.\n")
        values = []
        for model in self.models:
            self.assertEqual(model.json("train", data, "-o", "w")[0]["options"]["loss"], loss)
            values.append(model.values(data, "--weights", "w"))
        self.assert_close(*values, 1e-5)
        return data

    def test_an_average_of_sigmoids_has_cross_entropy_whether_or_not_they_merge(self):
        for query in "averaged", "passed_on":
            for facts in MERGING, DISTINCT:
                self.train(query, facts, "xent")

    def test_a_query_without_a_weight_beneath_it_changes_nothing(self):
        data = self.train("either", ("2 x(a)", "3 weightless"), "xent")
        wanted = (math.log1p(math.exp(-1)) + math.log1p(math.exp(3))) / 2
        for model in self.models:
            self.assertAlmostEqual(model.json("eval", data)[0]["loss"], wanted, 5)

    def test_a_sum_of_sigmoids_is_no_probability(self):
        self.train("summed", MERGING, "mse")


class EarlyCheckpoint(support.TestCase):
    def test_it_keeps_its_loss_and_its_facts_are_checked_beneath_a_saturated_constant(self):
        shutil.copytree(support.ROOT / "tests/checkpoints/saturated", self.folder, dirs_exist_ok=True)
        model = self.compile((self.folder / "template.lrnn").read_text(), "--double")
        self.write("other.txt", (self.folder / "examples.txt").read_text().replace("4 x(a)", "5 x(a)"))
        self.assertIn("the facts differ", model.run("train", "other.txt", "-o", "early", "--resume", status=1).stderr)
        model.run("eval", "examples.txt", "--cache", "cache")
        resumed = model.run("train", "examples.txt", "-o", "early", "--resume", "--cache", "cache")
        self.assertIn("resuming", resumed.stderr)
        rows = model.run("weights", "--weights", "early", "--csv").stdout.splitlines()[1:]
        self.assert_close([[float(row.split(",")[-1]) for row in rows]], [[30, 0.6368414282, -0.8821983391]], 1e-8)
