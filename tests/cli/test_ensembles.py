"""Ensembles, and the losses for numbers."""

import math
import random
import signal
import statistics
import subprocess

import support

TEMPLATE = """
[preset=linear, epochs=8]
{2} @embed_kind(K) :- *kind(K).
hidden :- {2} x, embed_kind(K). [transformation=tanh]
{1,2} number :- hidden.
{1,2} yes :- hidden.
yes/0 [transformation=sigmoid]
{3,2} one :- hidden.
one/0 [transformation=softmax]
{1} level :- x.
{2} noisy :- x.
"""
ONE_HOT = ("[1,0,0]", "[0,1,0]", "[0,0,1]")
DATA = "".join(
    f"{i / 5} number, {i % 2} yes, {ONE_HOT[i % 3]} one :- {i / 10 - 1} x, kind(k{i % 4}).\n" for i in range(20)
)
MEMBERS = 3


class Ensembles(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)
        cls.data = cls.write("data.txt", DATA)
        cls.new = cls.write("new.txt", "number, yes, one :- 0.35 x, kind(k1).\nnumber, yes, one :- 2 x, kind(new).\n")
        cls.trained = cls.model.json("train", cls.data, "--ensemble", MEMBERS, "--threads", 2, "-o", "all")[0]

    def assert_near(self, got, wanted, tolerance=1e-5):
        self.assert_close([[got]], [[wanted]], tolerance)

    def of_members(self, *arguments):
        return [self.model.json(*arguments, "--weights", "all", "--member", n + 1) for n in range(MEMBERS)]

    def by_element(self, rows, statistic):
        return [
            list(map(statistic, zip(*(row["value"] for row in same), strict=True))) for same in zip(*rows, strict=True)
        ]

    def test_it_predicts_the_mean_and_the_spread_of_its_members(self):
        members = self.of_members("predict", self.new)
        self.assert_close(self.model.values(self.new, "--weights", "all"), self.by_element(members, statistics.fmean))
        rows = self.model.json("predict", self.new, "--weights", "all", "--spread")
        self.assert_close([row["value"] for row in rows], self.by_element(members, statistics.fmean))
        self.assert_close([row["spread"] for row in rows], self.by_element(members, statistics.pstdev))
        self.assertGreater(rows[0]["spread"][0], 1e-3)

    def test_the_first_member_is_the_model_of_its_seed(self):
        self.model.run("train", self.data, "-o", "single")
        alone = self.model.values(self.new, "--weights", "single")
        self.assertEqual(self.model.values(self.new, "--weights", "all", "--member", 1), alone)

    def test_every_way_of_predicting_takes_the_mean(self):
        values = self.model.values(self.new, "--weights", "all")
        self.assert_close(self.model.values(self.new, "--weights", "all", "--show", "yes"), values[1::3])
        scores = self.model.json("eval", self.data, "--weights", "all")[0]
        self.assert_near(scores["loss"], self.trained["train"]["loss"])
        self.write("again.lrnn", TEMPLATE)
        support.run(support.LRNNC, "again.lrnn", "--predictor", "--weights", "all", "-o", "p.c", cwd=self.folder)
        support.run("cc", "-DLRNN_MAIN", "p.c", "-lm", "-o", "p", cwd=self.folder)
        rows = support.json_lines(support.run("./p", self.new, "--json", cwd=self.folder).stdout)
        self.assert_close([row["value"] for row in rows], values)

    def test_an_explanation_has_the_mean_effects(self):
        question = "explain", self.new, "--query", "yes"
        (whole,), members = self.model.json(*question, "--weights", "all"), self.of_members(*question)
        self.assert_close([whole["value"]], self.by_element(members, statistics.fmean))
        for fact in whole["facts"]:
            effects = [f["effect"] for (own,) in members for f in own["facts"] if f["fact"] == fact["fact"]]
            self.assert_near(fact["effect"], statistics.fmean(effects))

    def test_threads_and_interruptions_change_no_byte(self):
        command = "train", self.data, "--ensemble", MEMBERS, "--epochs", 400
        self.model.run(*command, "--threads", 1, "-o", "whole")
        words = [self.model.path, *map(str, command), "--threads", "2", "-o", "cut"]
        with subprocess.Popen(words, cwd=self.folder, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            next(line for line in process.stderr if b"epoch " in line)
            process.send_signal(signal.SIGINT)
            process.communicate()
        self.model.run(*command, "-o", "cut", "--resume")
        self.assertEqual((self.folder / "cut").read_bytes(), (self.folder / "whole").read_bytes())
        self.assertEqual(list(self.folder.glob("whole.checkpoint*")), [])

    def test_each_member_goes_on_from_its_own_weights(self):
        self.model.run("train", self.data, "--weights", "all", "--lr", 0, "-o", "same")
        self.assertEqual((self.folder / "same").read_bytes(), (self.folder / "all").read_bytes())

    def test_cross_validation_scores_ensembles(self):
        single, several = (self.model.json("cv", self.data, "--folds", 2, "--ensemble", n)[0] for n in (1, 2))
        self.assertNotEqual(single["loss"], several["loss"])

    def test_what_needs_one_set_of_weights_says_so(self):
        for arguments, message in (
            (("weights", "--weights", "all"), "these are an ensemble of 3; choose one"),
            (("prune", self.data, "--weights", "all", "-o", "small"), "these are an ensemble of 3; choose one"),
            (("weights", "--weights", "all", "--member", 4), "there is no member 4: the weights have 3"),
            (("predict", self.new, "--weights", "all", "--member", 1, "--spread"), "only an ensemble has a spread"),
            (("train", self.data, "--weights", "all", "--ensemble", 2, "-o", "w"), "cannot go on as one of 2"),
        ):
            self.assertIn(message, self.model.run(*arguments, status=1).stderr)

    def test_a_file_that_lacks_a_member_is_refused(self):
        content = (self.folder / "all").read_bytes()
        for count, message in (b"4", "of some member"), (b"2", "no weight '#3:"), (b"x", "members is malformed"):
            (self.folder / "bad").write_bytes(content.replace(b'"members":"3"', b'"members":"' + count + b'"'))
            self.assertIn(message, self.model.run("predict", self.new, "--weights", "bad", status=1).stderr)

    # ---- Losses. A constant that is fitted under each has a known best value ----

    def fit_constant(self, query, targets, *options):
        data = self.write("constant.txt", "".join(f"{target} {query} :- x.\n" for target in targets))
        steps = "--batch", len(targets), "--epochs", 600, "--lr", 0.1, "--schedule", "cosine"
        (report,) = self.model.json("train", data, *steps, *options, "-o", "constant")
        self.assert_near(
            self.model.json("eval", data, "--weights", "constant", *options)[0]["loss"], report["train"]["loss"]
        )
        return self.model.values(data, "--weights", "constant")[0], report["train"]

    def test_absolute_error_finds_the_median(self):
        self.assert_near(self.fit_constant("level", [1, 2, 3, 4, 100], "--loss", "mae")[0][0], 3, 1e-2)

    def test_huber_limits_the_pull_of_an_outlier(self):
        value, _ = self.fit_constant("level", [1, 2, 3, 100], "--loss", "huber", "--huber-delta", 3)
        self.assert_near(value[0], 2 + 3 / 3, 1e-2)

    def test_the_gaussian_loss_finds_the_mean_and_the_variance(self):
        draw = random.Random(0)
        targets = [draw.gauss(3, 2) for _ in range(20)]
        value, scores = self.fit_constant("noisy", [f"[{target}, ?]" for target in targets], "--loss", "gaussian")
        self.assert_close([value], [[statistics.fmean(targets), math.log(statistics.pvariance(targets))]], 1e-2)
        self.assert_near(scores["loss"], scores["baseline_loss"], 1e-3)
        self.assert_near(scores["rmse"], statistics.pstdev(targets), 1e-3)
        for query in "[1, 2] noisy", "1 level":
            refusal = self.model.run(
                "train", self.write("bad.txt", f"{query} :- x."), "--loss", "gaussian", "-o", "w", status=1
            )
            self.assertRegex(refusal.stderr, r"bad.txt:1: error: under the loss 'gaussian'.*\[2.5, \?\]")

    def test_regression_takes_zeros_and_ones_as_numbers(self):
        self.assertIn("accuracy", self.fit_constant("level", [0, 1, 1, 1])[1])
        self.assertEqual(
            {"rmse", "accuracy"} & self.fit_constant("level", [0, 1, 1, 1], "--regression")[1].keys(), {"rmse"}
        )
