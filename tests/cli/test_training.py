"""The options of training, against updates worked out by hand."""

import csv
import io
import json
import math

import support

# The value of `line` is its weights times the inputs, so its gradient is plain.
TEMPLATE = """
[preset=linear, random-weights=true]
$slope=1 line :- x.
$other=2 line :- y.
$gate=1 class :- x.
class/0 [transformation=sigmoid]
$drawn={200,40} wide :- input.
$guess={1} random :- x.
$dropped=1 noisy :- kept.
kept :- x. [dropout=0.5]
root(X) :- 1 level(X). [transformation=sqrt]
1 above :- root(X).
"""

SGD = ("--optimizer", "sgd", "--lr", 0.1, "--batch", 100, "--epochs")


class Training(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)
        cls.write("one.txt", "3 line :- 1 x.")  # the gradient of the slope w is 2 (w - 3)
        cls.write("both.txt", "0 line :- 3 x, 4 y.")

    def weights(self, *arguments):
        rows = csv.DictReader(io.StringIO(self.model.run("weights", "--csv", *arguments).stdout))
        table = {}
        for row in rows:
            table.setdefault(row["weight"], []).append(float(row["value"]))
        return table

    def trained(self, *arguments, name="slope"):
        self.model.run("train", *arguments, "-o", "w")
        return self.weights("--weights", "w")[name][0]

    def test_each_option_takes_the_step_that_it_should(self):
        for options, wanted in [
            ((*SGD, 2), 1.72),
            ((*SGD, 2, "--momentum", 0.5), 1.4 + 0.1 * (0.5 * 4 + 3.2)),
            ((*SGD, 2, "--optimizer", "momentum"), 1.4 + 0.1 * (0.9 * 4 + 3.2)),
            ((*SGD, 1, "--l2", 0.5), 1.35),
            ((*SGD, 2, "--l1", 1), 1.3 + 0.1 * (3.4 - 1)),
            ((*SGD, 1, "--clip", 1), 1.1),
            ((*SGD, 1, "--clip", 5), 1.4),
            ((*SGD, 1, "--optimizer", "adamw", "--weight-decay", 0.5), 0.95 + 0.1),
            ((*SGD, 1, "--optimizer", "adam", "--l2", 5), 0.9),
        ]:
            with self.subTest(options):
                self.assertAlmostEqual(self.trained("one.txt", *options), wanted, 5)

    def test_clipping_keeps_the_direction(self):
        self.assertAlmostEqual(self.trained("both.txt", *SGD, 1, "--clip", 1), 1 - 0.06, 5)
        self.assertAlmostEqual(self.weights("--weights", "w")["other"][0], 2 - 0.08, 5)

    def test_penalties_spare_the_weights_that_a_step_does_not_touch(self):
        self.assertEqual(self.trained("one.txt", *SGD, 3, "--l2", 1, "--l1", 1, "--weight-decay", 1, name="other"), 2)

    def test_schedules_as_the_log_shows_them(self):
        for options, shares in [
            (["--schedule", "linear"], [1, 0.75, 0.5, 0.25]),
            (["--schedule", "cosine"], [(1 + math.cos(math.pi * i / 4)) / 2 for i in range(4)]),
            (["--schedule", "exponential"], [0.01 ** (i / 4) for i in range(4)]),
            (["--schedule", "linear", "--warmup", 0.5], [0.5, 1, 1, 0.5]),
        ]:
            with self.subTest(options):
                slope = self.trained("one.txt", *SGD, 4, *options, "--log", "log.jsonl")
                log = support.json_lines((self.folder / "log.jsonl").read_text())
                self.assert_close([[row["lr"] for row in log]], [[share / 10 for share in shares]])
                self.assertAlmostEqual(slope, 3 - 2 * math.prod(1 - 0.2 * share for share in shares), 5)

    def test_a_log_in_csv(self):
        self.model.run("train", "one.txt", *SGD, 2, "--log", "log.csv", "-o", "w")
        rows = list(csv.DictReader(io.StringIO((self.folder / "log.csv").read_text())))
        self.assertEqual([(row["epoch"], row["validation_loss"]) for row in rows], [("1", ""), ("2", "")])
        self.assert_close([[float(row["loss"]) for row in rows]], [[4, 2.56]])
        self.assertIn("overwrite", self.model.run("train", "one.txt", "--log", "one.txt", "-o", "w", status=1).stderr)

    def test_initialisers_have_their_bounds(self):
        for name, bound in [("glorot", math.sqrt(6 / 240)), ("he", math.sqrt(6 / 40)), (0.01, 0.01)]:
            weights = self.weights("--init", name)
            self.assertTrue(0.99 * bound < max(map(abs, weights["drawn"])) <= bound * 1.0001, name)
            self.assertEqual(weights["slope"], [1])

    def test_weights_of_classes_and_queries(self):
        self.write("classes.txt", "1 class :- 1 x.\n0 class :- 1 x.\n0 class :- 1 x.")
        self.write("factors.txt", "\ufeff2\r\n0\r\n1\r\n")
        p = 1 / (1 + math.exp(-1))
        for options, (yes, no) in [
            (["--class-weights", "1,5"], (5, 2)),
            (["--class-weights", "balanced"], (1.5, 1.5)),
            (["--query-weights", "factors.txt"], (2, 1)),
            (["--query-weights", "factors.txt", "--class-weights", "3,5"], (10, 3)),
            (["--query-weights", "factors.txt", "--class-weights", "balanced"], (1.5, 1.5)),
        ]:
            with self.subTest(options):
                wanted = 1 - 0.1 * (yes * (p - 1) + no * p)
                self.assertAlmostEqual(self.trained("classes.txt", *SGD, 1, *options, name="gate"), wanted, 5)
        self.write("commas.txt", "1\n0,5\n1\n")
        self.write("zeros.txt", "0\n0\n0\n")
        for arguments, message in [
            (["one.txt", "--class-weights", "balanced"], "needs classes"),
            (["classes.txt", "--class-weights", "1,2,3"], "3 numbers, but there are 2 classes"),
            (["one.txt", "--query-weights", "factors.txt"], "3 weights for 1 queries"),
            (["classes.txt", "--query-weights", "commas.txt"], "commas.txt:2: error: expected a weight"),
            (["classes.txt", "--query-weights", "zeros.txt"], "all 3 training queries have the weight 0"),
        ]:
            self.assertIn(message, self.model.run("train", *arguments, "-o", "w", status=1).stderr)

    def test_validation_queries_of_the_weight_0_cannot_choose_an_epoch(self):
        self.write("four.txt", "".join(f"{x % 2} class :- {x} x.\n" for x in range(4)))
        self.write("factors.txt", "1\n1\n0\n1\n")
        self.write("folds.json", '[{"test": [3], "validation": [2]}]')
        failed = self.model.run("cv", "four.txt", "--query-weights", "factors.txt", "--splits", "folds.json", status=1)
        self.assertIn("all 1 validation queries have the weight 0", failed.stderr)

    def test_early_stopping_keeps_the_best(self):
        self.write("early/trainExamples.txt", "3 line :- 1 x.")
        self.write("early/valExamples.txt", "1.72 line :- 1 x.")
        (report,) = self.model.json("train", "early", *SGD, 100, "--patience", 3, "-o", "w")
        self.assertEqual((report["epochs"], report["kept_epoch"]), (5, 2))
        self.assertAlmostEqual(self.weights("--weights", "w")["slope"][0], 1.72, 5)

    def test_a_validation_split_is_stratified_and_not_trained_on(self):
        self.write("many.txt", "".join(f"{int(i % 4 == 0)} class :- {i / 40} x.\n" for i in range(40)))
        (report,) = self.model.json("train", "many.txt", "--validation", 0.2, "--epochs", 1, "-o", "w")
        counts = [[sum(row) for row in report[side]["confusion"]] for side in ("train", "validation")]
        self.assertEqual(counts, [[24, 8], [6, 2]])
        done = self.model.run("cv", "many.txt", "--folds", 2, "--validation", 0.25, "--epochs", 1, "--json")
        self.assertIn("training on 15 queries", done.stderr)
        self.assertEqual(json.loads(done.stdout)["queries"], 40)

    def test_restarts_keep_the_best_run(self):
        self.write("random.txt", "0.3 random :- 1 x.")
        arguments = ("random.txt", "--lr", 0, "--epochs", 1, "--restarts", 8, "--log", "runs.jsonl", "-o", "w")
        (report,) = self.model.json("train", *arguments)
        losses = [row["loss"] for row in support.json_lines((self.folder / "runs.jsonl").read_text())]
        self.assertEqual(len(set(losses)), 8)
        self.assertEqual(report["kept_run"], 1 + losses.index(min(losses)))
        self.assertAlmostEqual(report["train"]["loss"], min(losses), 6)

    def test_freezing_by_name(self):
        for names in ("slope", "sl*", "gate, s*e"):
            self.assertEqual(self.trained("both.txt", *SGD, 1, "--freeze", names, "--l2", 1), 1)
            self.assertAlmostEqual(self.weights("--weights", "w")["other"][0], 2 - 0.1 * (88 + 2), 5)
        errors = self.model.run("train", "both.txt", "--freeze", "slop", "-o", "w", status=1).stderr
        self.assertIn("no weight 'slop' to freeze; did you mean 'slope'?", errors)

    def test_a_template_has_options_and_starts_from_another(self):
        self.model.run("train", "one.txt", *SGD, 1, "-o", "donor")
        heir = self.compile(
            "[preset=linear, optimizer=sgd, lr=0.25, epochs=1]\n$slope=9 line :- x.\n$other=[5,6] pair :- y.",
            name="heir",
        )

        def value(*options):
            heir.run("train", "one.txt", *options, "-o", "inherited")
            return heir.values("one.txt", "--weights", "inherited")

        self.assert_close(value(), [[6]])
        self.assert_close(value("--lr", 0.5), [[3]])
        self.assert_close(value("--init-from", "donor"), [[2.2]])
        self.assertIn("other,1,0,6", heir.run("weights", "--csv", "--weights", "inherited").stdout)
        self.assertIn("another template", heir.run("predict", "one.txt", "--weights", "donor", status=1).stderr)

    def test_dropout_is_on_only_in_training_and_the_same_on_any_threads(self):
        self.write("noisy.txt", "1 noisy :- 1 x.\n" * 600)
        self.assertEqual(self.model.values("noisy.txt"), [[1]] * 600)
        # Half of the inputs are 0 and half 2, so the best weight is a half.
        options = ("noisy.txt", "--optimizer", "sgd", "--lr", 1e-4, "--batch", 600, "--epochs", 20, "--threads")
        alone = self.trained(*options, 1, name="dropped")
        self.assertAlmostEqual(alone, 0.5, delta=0.01)
        self.assertEqual(self.trained(*options, 3, name="dropped"), alone)
        self.assertNotEqual(self.trained(*options, 1, "--seed", 1, name="dropped"), alone)

    def test_a_nan_is_traced_to_its_rule(self):
        self.write("nan.txt", "1 above :- 4 level(a).\n1 above :- 4 level(a), -1 level(b).")
        for command in (["train", "-o", "w"], ["cv", "--folds", 2], ["predict"], ["eval"]):
            errors = self.model.run(*command, "nan.txt", status=1).stderr
            self.assertRegex(errors, r"(?s)example 2.*arises in root\(b\), by the rule at model.lrnn:11:")
