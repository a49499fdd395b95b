"""The trainer's command line: its commands, its data folders, and its answers to bad usage."""

import json
import math
import os
import pty
import subprocess
import unittest

import support

COMMANDS = ("train", "predict", "eval", "cv", "ground", "explain", "weights")

# Each query has one weight beneath it, so results can be worked out by hand.
TEMPLATE = """
[preset=linear]
1 line :- x.
1 class :- x.
class/0 [transformation=sigmoid]
[1, 0, -1] choice :- x.
choice/0 [transformation=softmax]
<1> echo(X) :- named(X).
<1> huge :- x. [transformation=exp]
"""

XOR = """
[preset=tanh]
hidden :- {8} a, {8} b.
xor :- {1,8} hidden.
"""


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def labelled(query, pairs):
    return "".join(f"{target} {query} :- {x} x.\n" for x, target in pairs)


class Trainer(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)
        cls.write("double.txt", labelled("line", [(1, 2), (2, 4), (-1, -2)]))
        cls.write("classes.txt", labelled("class", [(x / 10, int(x % 7 > 1) if x > 0 else 0) for x in range(-20, 30)]))

    def assert_metrics(self, got, **wanted):
        self.assert_close([[got[name] for name in wanted]], [list(wanted.values())])

    def slope(self, weights):
        self.write("unit.txt", "1 line :- 1 x.")
        return self.model.values("unit.txt", "--weights", weights)[0][0]

    def test_help_has_an_example_of_each_command(self):
        overview = self.model.run("--help").stdout
        for command in COMMANDS:
            self.assertIn(f"model {command} ", overview)
            self.assertRegex(self.model.run(command, "--help").stdout, rf"Example:\n.*model {command} ")

    def test_bad_usage_is_explained(self):
        train = "train double.txt -o unused"
        for line, message in {
            "": "a command must come first",
            "trian double.txt": "did you mean 'train'?",
            "predict": "needs DATA",
            "predict a b c": "unexpected 'c'",
            "predict double.txt --epochs 1": "predict has no option '--epochs'",
            "predict double.txt --json=yes": "takes no value",
            "predict double.txt -x": "unknown option '-x'",
            "predict double.txt -Wno-unfired-rules": "did you mean 'unfired-rule'?",
            "weights w": "--weights",
            "train double.txt": "needs -o",
            "cv double.txt --folds 1": "from 2",
            "ground double.txt --dot --json": "--dot goes with neither",
            f"{train} --optimiser sgd": "did you mean '--optimizer'?",
            f"{train} -optimizer sgd": "did you mean '--optimizer'?",
            f"{train} --epoch 3": "did you mean '--epochs'?",
            f"{train} --epochs": "needs a value",
            f"{train} --epochs -1": "whole number",
            f"{train} --batch 0": "whole number",
            f"{train} --lr 0,1": "not '0,1'",
            f"{train} --lr nan": "not 'nan'",
            f"{train} --loss hinge": "mse, xent, logits, contrast, binary-logits, mixed, mae, huber or gaussian",
            f"{train} --validation 1": "below 1",
            f"{train} --class-weights 2": "a number for each class",
            "cv double.txt --folds 2 --splits s.json": "does not go with",
        }.items():
            with self.subTest(line):
                done = self.model.run(*line.split(), status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_predict_prints_a_row_for_each_query(self):
        self.write("rows.txt", "1 line :- 0.3 x.\n1 line, 1 echo(a) :- -2 x, 5 named(a).")
        self.assertEqual(self.model.run("predict", "rows.txt").stdout, "1\tline\t0.3\n2\tline\t-2\n2\techo(a)\t5\n")
        first = self.model.run("predict", "rows.txt", "--json").stdout.splitlines()[0]
        self.assertEqual(first, '{"example": 1, "query": "line", "value": [0.3], "target": [1]}')

    def test_odd_names_stay_valid(self):
        name = 'Š "\\\t"'
        self.write("odd.txt", f"1 echo('{name}') :- named('{name}').")
        self.assertIn(name, self.model.json("predict", "odd.txt")[0]["query"])
        self.assertEqual(self.model.run("predict", "odd.txt").stdout.count("\t"), 2)

    def test_an_infinite_prediction_is_an_error(self):
        self.write("huge.txt", "1 huge :- 1 x.\n1 huge :- 1000 x.")
        for command in "predict", "eval":
            for way in [], ["--cache", "cache"]:
                done = self.model.run(command, "huge.txt", *way, status=1)
                self.assertIn("the value of huge in example 2 is infinite", done.stderr)
                self.assertNotIn("inf", done.stdout)

    def test_eval_of_a_regression(self):
        (got,) = self.model.json("eval", "double.txt")
        variance = 56 / 9
        self.assert_metrics(got, loss=2, rmse=math.sqrt(2), mae=4 / 3, r2=1 - 2 / variance, baseline_loss=variance)
        self.assertRegex(self.model.run("eval", "double.txt").stdout, r"model +baseline\n +loss +2\.0000 +6\.2222\n")

    def test_eval_of_two_classes(self):
        self.write("two.txt", labelled("class", [(2, 1), (1, 0), (1, 1), (-1, 0)]))
        loss = -sum(math.log(sigmoid(z)) for z in (2, -1, 1, 1)) / 4
        (got,) = self.model.json("eval", "two.txt")
        self.assert_metrics(got, loss=loss, accuracy=0.75, auc_roc=0.875, auc_pr=5 / 6, baseline_loss=math.log(2))
        self.assertAlmostEqual(self.model.json("eval", "two.txt", "--loss", "mse")[0]["baseline_loss"], 0.25)

    def test_eval_of_one_hot_targets(self):
        self.write("hot.txt", labelled("choice", [(1, [1, 0, 0]), (-1, [0, 0, 1]), (2, [1, 0, 0]), (3, [0, 1, 0])]))
        (got,) = self.model.json("eval", "hot.txt")
        self.assertEqual(got["accuracy"], 0.75)
        self.assertAlmostEqual(got["baseline_loss"], 1.5 * math.log(2))

    def test_logits_are_cut_at_zero(self):
        self.write("logits.txt", labelled("line", [(0.2, 1), (-0.2, 0)]))
        self.assertEqual(self.model.json("eval", "logits.txt")[0]["accuracy"], 0.5)
        self.assertEqual(self.model.json("eval", "logits.txt", "--loss", "logits")[0]["accuracy"], 1)

    def test_cross_entropy_refuses_other_targets(self):
        self.assertIn("targets from 0 to 1", self.model.run("eval", "double.txt", "--loss", "xent", status=1).stderr)

    def test_training_can_be_continued_in_place(self):
        step = ("train", "double.txt", "--optimizer", "sgd", "--lr", 0.05, "--batch", 3, "--epochs", 1, "-o", "steps")
        self.model.run(*step)
        self.assertAlmostEqual(self.slope("steps"), 1.6, 5)
        self.model.run(*step, "--weights", "steps")
        self.assertAlmostEqual(self.slope("steps"), 1.84, 5)

    def test_the_seed_decides_the_bytes_and_threads_do_not(self):
        def trained(*options):
            self.model.run("train", "classes.txt", "--epochs", 3, "-o", "seeded", *options)
            return (self.folder / "seeded").read_bytes()

        self.assertEqual(trained("--threads", 1), trained("--threads", 3))
        self.assertNotEqual(trained("--seed", 1), trained("--seed", 2))
        self.assertEqual(trained("--seed", 1, "--no-shuffle"), trained("--seed", 2, "--no-shuffle"))

    def test_a_folder_validates_and_tests(self):
        self.write("folder/trainExamples.txt", labelled("line", [(1, 2)]))
        self.write("folder/valExamples.txt", labelled("line", [(1, 1.75)]))
        self.write("folder/testExamples.txt", labelled("line", [(4, 8)]))
        (report,) = self.model.json("train", "folder", "--optimizer", "sgd", "--lr", 0.25, "--epochs", 6, "-o", "best")
        self.assertEqual((report["epochs"], report["kept_epoch"], self.slope("best")), (6, 2, 1.75))
        self.assertEqual([report[side]["loss"] for side in ("train", "validation", "test")], [0.0625, 0, 1])
        self.assertEqual(self.model.values("folder", "--weights", "best"), [[7]])
        self.assertEqual(self.model.json("eval", "folder", "--weights", "best"), [report["test"]])

    def test_cv_is_stratified_and_repeatable(self):
        def means(*options):
            return self.model.json("cv", "classes.txt", "--folds", 3, "--epochs", 4, *options)[0]

        self.assertLess({"loss", "accuracy", "f1", "auc_roc", "auc_pr", "auc_pr_std", "baseline_loss"}, set(means()))
        self.assertEqual(means("--threads", 1), means("--threads", 4))
        self.assertNotEqual(means("--seed", 1)["loss"], means("--seed", 2)["loss"])
        self.assertEqual(means("--seed", 1)["baseline_loss"], means("--seed", 2)["baseline_loss"])
        self.assertIn("3 queries cannot make 10 folds", self.model.run("cv", "double.txt", status=1).stderr)

    def test_cv_takes_given_folds(self):
        exact = ("--optimizer", "sgd", "--lr", 0.5, "--epochs", 1)
        for fold, (trained, tested) in enumerate([(2, 3), (5, 8)]):
            self.write(f"splits/fold_{fold}/trainExamples.txt", labelled("line", [(1, trained)]))
            self.write(f"splits/fold_{fold}/testExamples.txt", labelled("line", [(1, tested)]))
            self.write(f"parts/fold_{fold}/examples.txt", labelled("line", [(1, trained)]))
        self.assertEqual(self.model.json("cv", "splits", *exact)[0]["mae"], 2)
        self.assertEqual(self.model.json("cv", "parts", *exact)[0]["mae"], 3)
        self.assertIn("--folds", self.model.run("cv", "parts", "--folds", 5, status=1).stderr)
        self.assertIn("use cv", self.model.run("train", "parts", "-o", "unused", status=1).stderr)

    def test_no_failure_touches_an_existing_file(self):
        kept = self.folder / "kept"
        self.model.run("train", "double.txt", "--epochs", 0, "-o", kept)
        before = kept.read_bytes()
        self.write("underivable.txt", "1 line :- named(a).")
        for arguments, message in [
            (["underivable.txt"], "no training query can be derived"),
            (["missing.txt"], "missing.txt"),
            (["double.txt", "--weights", "double.txt"], "not a weights file"),
            (["double.txt", "--optimizer", "sgd", "--lr", 1e9], "lower the learning rate"),
            (["double.txt", "-Werror"], "[-Werror="),
        ]:
            with self.subTest(arguments):
                self.assertIn(message, self.model.run("train", *arguments, "-o", "kept", status=1).stderr)
                self.assertEqual(kept.read_bytes(), before)

    def test_the_output_is_checked_before_training(self):
        for output, message in [
            ("nowhere/w", "cannot write"),
            ("./double.txt", "overwrite"),
            ("model.lrnn", "overwrite"),
        ]:
            errors = self.model.run("train", "double.txt", "-o", output, status=1).stderr
            self.assertIn(message, errors)
            self.assertNotIn("epoch", errors)

    @unittest.skipUnless(os.path.exists("/dev/full"), "needs a device that is always full")
    def test_a_failed_write_is_an_error(self):
        done = support.run("sh", "-c", "./model predict double.txt > /dev/full", cwd=self.folder, status=1)
        self.assertIn("cannot write to standard output", done.stderr)

    def test_warnings_can_be_silenced_or_made_errors(self):
        self.write("some.txt", "1 line :- 1 x.\n1 line :- y.")
        self.assertIn("[-Wunderivable-query]", self.model.run("predict", "some.txt").stderr)
        self.assertNotIn("underivable", self.model.run("predict", "some.txt", "-Wno-underivable-query").stderr)
        done = self.model.run("predict", "some.txt", "-Werror=underivable-query", status=1)
        self.assertIn("[-Werror=underivable-query]", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_a_log_gets_a_few_plain_lines(self):
        log = self.model.run("train", "double.txt", "--epochs", 1000, "--timings", "-o", "logged").stderr
        self.assertIn("epoch 1000/1000  loss", log)
        self.assertLess(log.count("epoch "), 20)
        timings = json.loads(log.splitlines()[-1])
        self.assertEqual(list(timings), ["load_s", "epoch_s", "mean_epoch_s", "total_s"])
        self.assertTrue(0 <= timings["epoch_s"] <= timings["mean_epoch_s"] < timings["total_s"])

    def test_a_terminal_gets_a_bar(self):
        screen, terminal = pty.openpty()
        command = [self.model.path, "train", "double.txt", "--epochs", "5", "-o", "drawn"]
        environment = {**os.environ, "TERM": "xterm"}
        shown = b""
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=terminal, env=environment):
            os.close(terminal)
            while b"saved" not in shown and (more := os.read(screen, 4096)):
                shown += more
        os.close(screen)
        self.assertRegex(shown, rb"\r\[#{12}\] 0:00 left  \d+[kM]?/s  epoch 5/5")


class Defaults(support.TestCase):
    def test_learn_xor(self):
        model = self.compile(XOR)
        self.write("xor.txt", "".join(f"{a ^ b} xor :- {a} a, {b} b.\n" for a in (0, 1) for b in (0, 1)))
        self.assertIn("random and untrained", model.run("predict", "xor.txt", status=1).stderr)
        for seed in range(5):
            (report,) = model.json("train", "xor.txt", "--seed", seed, "-o", "w")
            self.assertEqual(report["train"]["accuracy"], 1)
        self.assertEqual(model.run("predict", "xor.txt", "--weights", "w").stderr, "")
