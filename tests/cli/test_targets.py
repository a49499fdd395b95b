"""Several targets with gaps, targets out of the template's reach, and targets in any unit."""

import math
import random
import shutil
import statistics

import support

SGD_STEP = ("--optimizer", "sgd", "--lr", 0.1, "--batch", 100, "--epochs", 1)


class SeveralTargets(support.TestCase):
    TEMPLATE = """
    [preset=linear]
    1 cracked :- x.
    cracked/0 [transformation=sigmoid]
    1 weight :- x.
    [1, 1, 1] flaws :- x.
    flaws/0 [transformation=sigmoid]
    [1, 2] sizes :- x.
    [1, 0, -1] grade :- x.
    grade/0 [transformation=softmax]
    0.9 has(P, rust) :- *part(P).
    0.1 has(P, dent) :- *part(P).
    """
    ROWS = """
    1 cracked, 3 weight, [1, ?, 0] flaws, [2, ?] sizes :- 2 x.
    0 cracked, ? weight, [0, 1, ?] flaws, [?, 3] sizes :- 1 x.
    ? cracked, 5 weight, [1, 0, 0] flaws, [5, 6] sizes :- 4 x.
    0 cracked, 1 weight, ? flaws, [0, -2] sizes :- -1 x.
    """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(cls.TEMPLATE, "--double")
        cls.write("rows.txt", cls.ROWS)

    def weights(self, rows, *options):
        """Of each predicate, after training."""
        self.write("train.txt", rows)
        self.model.run("train", "train.txt", *options, "-o", "trained")
        found = {}
        for line in self.model.run("weights", "--weights", "trained", "--csv").stdout.splitlines()[1:]:
            found.setdefault(line.split("/")[0], []).append(float(line.split(",")[-1]))
        return found

    def test_each_target_has_its_own_task_loss_and_metrics(self):
        (got,) = self.model.json("eval", "rows.txt")
        self.assertEqual(self.model.json("eval", "rows.txt", "--cache", "cache"), [got])
        targets = got["targets"]
        self.assertEqual(
            {name: (target["loss_function"], target["queries"]) for name, target in targets.items()},
            {"cracked/0": ("xent", 3), "weight/0": ("mse", 3), "flaws/0": ("xent", 3), "sizes/0": ("mse", 4)},
        )
        self.write("reversed.txt", "1 weight, 1 cracked :- x.")
        self.assertEqual(list(self.model.json("eval", "reversed.txt")[0]["targets"]), ["cracked/0", "weight/0"])
        cracked, weight = targets["cracked/0"], targets["weight/0"]
        self.assertEqual((cracked["auc_roc"], cracked["confusion"]), (1, [[1, 1], [0, 1]]))
        self.assertAlmostEqual(cracked["loss"], statistics.mean(math.log1p(math.exp(z)) for z in (-2, 1, -1)))
        self.assertAlmostEqual(cracked["baseline_accuracy"], 2 / 3)
        self.assert_close([[weight["loss"], weight["r2"], weight["baseline_loss"]]], [[2, 1 - 6 / 8, 8 / 3]])
        self.assertFalse("r2" in cracked or "accuracy" in weight)
        self.assertEqual((got["loss_function"], got["queries"]), ("mixed", 13))
        for metric in "loss", "auc_roc", "r2", "baseline_rmse":
            self.assertAlmostEqual(got[metric], statistics.mean(t[metric] for t in targets.values() if metric in t))

    def test_each_element_has_metrics_of_its_known_targets(self):
        targets = self.model.json("eval", "rows.txt")[0]["targets"]
        flaws, sizes = targets["flaws/0"]["elements"], targets["sizes/0"]["elements"]
        self.assertEqual([(e["queries"], e["auc_roc"]) for e in flaws], [(3, 1), (2, 0), (2, None)])
        self.assert_close([[e["mae"] for e in sizes]], [[2 / 3, 1]])
        self.assertAlmostEqual(targets["flaws/0"]["accuracy"], 3 / 7)
        table = self.model.run("eval", "rows.txt").stdout
        self.assertRegex(table, r"\n  weight/0 +3 +2\.0000( +-)+ +1\.4142 +1\.3333 +0\.2500\n")
        self.assertRegex(table, r"\n    2 +2 +- +0\.0000 +0\.0000 +undefined")

    def test_constants_in_the_heads_name_targets(self):
        rows = ["1 has(p,rust), 0 has(p,dent) :- part(p)."] * 9 + ["0 has(q,rust), 1 has(q,dent) :- part(q)."]
        self.write("parts.txt", "\n".join(rows))
        (got,) = self.model.json("eval", "parts.txt")
        self.assertEqual((got["auc_roc"], list(got["targets"])), (0.5, ["has(_,rust)", "has(_,dent)"]))

    def test_one_target_has_no_list_of_targets(self):
        self.write("one.txt", "1 cracked, ? weight :- 2 x.\n0 cracked :- 1 x.")
        (got,) = self.model.json("eval", "one.txt")
        self.assertEqual((got["queries"], got["confusion"], "targets" in got), (2, [[0, 1], [0, 1]], False))
        self.write("none.txt", "? cracked :- 2 x.")
        self.assertIn("no query has a known target", self.model.run("eval", "none.txt", status=1).stderr)

    def test_a_step_takes_each_loss_and_no_gap(self):
        got = self.weights("1 cracked, 3 weight, [1, ?, 0] flaws, [?, 1] sizes, ? grade :- 2 x.", *SGD_STEP)
        yes = 1 / (1 + math.exp(-2))
        raised, lowered = 1 - 0.2 * (yes - 1), 1 - 0.2 * yes
        self.assert_close(
            [got[name] for name in ("cracked", "weight", "flaws", "sizes", "grade")],
            [[raised], [1.4], [raised, 1, lowered], [1, 0.8], [1, 0, -1]],
            1e-12,
        )

    def test_gaps_train_as_if_they_were_not_asked(self):
        rows = [f"{i % 2} cracked, {i if i % 3 else '?'} weight :- {i / 40} x.\n" for i in range(40)]
        with_gaps = self.weights("".join(rows), "--epochs", 3)
        self.assertEqual(with_gaps, self.weights("".join(rows).replace(", ? weight", ""), "--epochs", 3))

    def test_classes_are_balanced_within_their_target(self):
        rows = "1 cracked, 2 weight :- x.\n0 cracked, 4 weight :- x.\n0 cracked :- x.\n0 cracked :- x.\n? cracked :- x."
        got = self.weights(rows, *SGD_STEP, "--class-weights", "balanced")
        yes = 1 / (1 + math.exp(-1))
        self.assert_close([got["cracked"], got["weight"]], [[1 - 0.1 * (2 * (yes - 1) + 2 * yes)], [1.8]], 1e-12)

    def test_standardising_divides_by_the_variance(self):
        got = self.weights("2 weight :- x.\n6 weight :- x.\n? weight :- x.", *SGD_STEP, "--standardise")
        self.assert_close([got["weight"]], [[1 + 0.1 * 2 * (1 + 5) / 4]], 1e-12)

    def test_folds_score_each_target(self):
        self.write("many.txt", "".join(f"{i % 2} cracked, {2 * i} weight :- {i} x.\n" for i in range(12)))
        (got,) = self.model.json("cv", "many.txt", "--folds", 3, "--epochs", 200, "--lr", 0.05)
        cracked, weight = got["targets"].values()
        self.assertEqual((cracked["queries"], sum(map(sum, cracked["confusion"]))), (12, 12))
        self.assertEqual((got["auc_roc"], got["r2"]), (cracked["auc_roc"], weight["r2"]))
        self.assertGreater(weight["r2"], 0.99)
        self.assertLess(weight["r2_std"], 0.01)

    def test_logits_of_several_labels_need_their_own_loss(self):
        self.write("labels.txt", "[1, 1] sizes :- x.\n[0, 0] sizes :- -1 x.")
        self.assertIn("--loss binary-logits", self.model.run("eval", "labels.txt", "--loss", "logits", status=1).stderr)
        (got,) = self.model.json("eval", "labels.txt", "--loss", "binary-logits")
        self.assertEqual(got["accuracy"], 1)
        self.assertAlmostEqual(got["loss"], math.log1p(math.exp(-1)) + math.log1p(math.exp(-2)))


class EarlyCheckpoint(support.TestCase):
    def test_it_goes_on_with_one_loss_and_its_own_shuffles(self):
        shutil.copytree(support.ROOT / "tests/checkpoints/several-targets", self.folder, dirs_exist_ok=True)
        model = self.compile((self.folder / "template.lrnn").read_text(), "--double")
        self.assertIn("resuming", model.run("train", "examples.txt", "-o", "early", "--resume").stderr)
        rows = model.run("weights", "--weights", "early", "--csv").stdout.splitlines()[1:]
        self.assert_close([[float(row.split(",")[-1]) for row in rows]], [[0.2846284085, 0.0013925447]], 1e-8)


class Reach(support.TestCase):
    TEMPLATE = """
    [preset=linear]
    1 chance :- x.
    chance/0 [transformation=sigmoid]
    1 sign :- x.
    sign/0 [transformation=tanh]
    amount :- 1 x. [transformation=relu]
    rate :- 1 x. [transformation=exp]
    [1, 2] choice :- x.
    choice/0 [transformation=softmax]
    <10> percent :- chance.
    total :- <1> each(X). [aggregation=sum]
    each(X) :- 1 x, *item(X). [transformation=sigmoid]
    """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(cls.TEMPLATE)

    def run_on(self, query, targets, *command, status, facts="x, item(a)"):
        self.write("rows.txt", "".join(f"{target} {query} :- {i + 1} {facts}.\n" for i, target in enumerate(targets)))
        name, *options = command or ("train", "--epochs", 1, "-o", "trained")
        return self.model.run(name, "rows.txt", *options, status=status).stderr

    def test_a_target_out_of_range_is_refused_with_the_range(self):
        for query, targets, bounds in [
            ("chance", (1, -1), "0 to 1"),
            ("chance", (1, 2), "0 to 1"),
            ("sign", (0.5, -1.5), "-1 to 1"),
            ("amount", (3, -0.5), "0 to inf"),
            ("rate", (1, -1), "0 to inf"),
            ("choice", ([0, 1], [0, 2]), "0 to 1"),
            ("percent", (5, 11), "0 to 10"),
            ("total", (5, -2), "0 to inf"),
        ]:
            with self.subTest(query=query, targets=targets):
                said = self.run_on(query, targets, status=1)
                self.assertRegex(said, rf"rows.txt:2: error: {query} has the target .* only values from {bounds}; ")

    def test_the_ends_of_a_range_are_within_it(self):
        for query, targets in [("chance", (0, 1)), ("sign", (-1, 1)), ("amount", (0, 1e6)), ("total", (0, 7))]:
            self.run_on(query, targets, status=0)

    def test_stated_facts_can_widen_a_range(self):
        self.run_on("total", (5, -2), status=0, facts="x, -2 each(b)")

    def test_every_command_refuses_classes_that_cannot_be_told(self):
        self.assertIn("from 0 to 1", self.run_on("chance", (1, -1), "eval", status=1))
        self.assertIn("from 0 to 1", self.run_on("chance", (1, 2, 1, 2), "cv", "--folds", 2, status=1))
        self.assertIn("from 0 to 1", self.run_on("chance", (1, 2), "train", "--loss", "mse", "-o", "trained", status=1))
        self.assertIn("never say no", self.run_on("chance", (1, 0), "eval", "--loss", "logits", status=1))
        self.assertIn("several ones", self.run_on("choice", ([1, 1], [0, 1]), status=1))

    def test_a_named_loss_may_approach_fractions(self):
        self.run_on("chance", (0.5, -0.1), "train", "--loss", "mse", "--epochs", 1, "-o", "trained", status=0)


class Units(support.TestCase):
    TEMPLATE = """
    [preset=linear, epochs=60]
    hidden :- [0.5, 0.4] x, [0.1, -0.2].
    a :- [[0.3, 0.2]] hidden * unit_a.
    b :- [[0.1, 0.4]] hidden * unit_b.
    0.5 line :- x.
    """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(cls.TEMPLATE)
        cls.inputs = [random.Random(i).uniform(-2, 2) for i in range(64)]

    def trained(self, rows, *options):
        self.write("rows.txt", "".join(rows))
        return self.model.json("train", "rows.txt", *options, "-o", "trained")[0]["train"]

    def test_a_target_is_learned_in_any_unit(self):
        for unit in 1e-25, 1e-6, 1, 1e11, 1e25:
            with self.subTest(unit):
                got = self.trained(f"{(2 * x + 1) * unit} a :- {x} x, {unit} unit_a.\n" for x in self.inputs)
                self.assertGreater(got["r2"], 0.9999)

    def test_penalties_and_clipping_keep_their_meaning_in_a_large_unit(self):
        def r2(unit):
            rows = (f"{(2 * x + 1) * unit} a :- {x} x, {unit} unit_a.\n" for x in self.inputs)
            return self.trained(rows, "--l2", 4 * unit**2, "--clip", 20 * unit**2)["r2"]

        self.assertLess(r2(1), 0.99)
        self.assertAlmostEqual(r2(2**40), r2(1), 4)

    def test_targets_in_other_units_train_alike(self):
        def scores(unit):
            rows = (f"{(x + 1) * unit} a, {x * x} b :- {x} x, {unit} unit_a, unit_b.\n" for x in self.inputs)
            return [target["r2"] for target in self.trained(rows, "--epochs", 5)["targets"].values()]

        self.assert_close([scores(2**-30), scores(2**30)], [scores(1)] * 2)

    def test_a_table_shows_errors_in_a_small_unit(self):
        self.write("small.txt", "1e-14 line :- 4e-14 x.\n3e-14 line :- 4e-14 x.")
        self.assertRegex(self.model.run("eval", "small.txt").stdout, r"rmse +1\.00e-14 +1\.00e-14")

    def test_an_overflow_of_adams_moments_is_an_error(self):
        self.write("huge.txt", "2 line :- 1e12 x.\n4 line :- 2e12 x.")
        said = self.model.run("train", "huge.txt", "-o", "never", status=1).stderr
        self.assertRegex(said, "'line/0.rule1.head' is too large for Adam.*--clip or compile with --double")
        self.assertFalse((self.folder / "never").exists())
        self.model.run("train", "huge.txt", "--clip", 1, "-o", "clipped")
