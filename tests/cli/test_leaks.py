"""Held-out scores are held out: the splits that the trainer makes, those that it is given, and stated queries.

`memory` has a weight for each of its facts, so it can only learn random labels by heart. A leak shows as accuracy 1.
"""

import json
import random

import support

NAMES = 60
TEMPLATE = f"""
[preset=linear, epochs=30, lr=0.1]
#for i in 1..{NAMES}: 0 memory(X) :- *row(X), p#i.
memory/1 [transformation=sigmoid]
0.5 derived :- a.
"""


def label(name):
    return name % 2


def example(name, *rows):
    """With a query on each of its rows."""
    queries = ", ".join(f"{label(name)} memory({row})" for row in rows)
    return f"{queries} :- p{name}, {', '.join(f'row({row})' for row in rows)}.\n"


def examples(names, row="r"):
    return "".join(example(name, row) for name in names)


class Case(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)

    def refusal(self, *arguments):
        return self.model.run(*arguments, status=1).stderr


class Splits(Case):
    def assert_chance(self, data):
        """An unseen name has the weight 0, so all held-out values tie."""
        (folds,) = self.model.json("cv", data, "--folds", 5)
        (trained,) = self.model.json("train", data, "--validation", 0.2, "-o", "w")
        self.assertEqual((folds["auc_roc"], trained["validation"]["auc_roc"]), (0.5, 0.5))
        self.assertEqual(trained["validation"]["queries"] * 4, trained["train"]["queries"])

    def test_the_queries_of_an_example_stay_together(self):
        self.write("visits.txt", "".join(example(name, "a", "b", "c", "d") for name in range(1, 41)))
        self.assert_chance("visits.txt")

    def test_equal_examples_stay_together_whatever_their_keys(self):
        self.write("repeats.txt", "".join(example(1 + i % 40, f"key{i}") for i in range(160)))
        self.assert_chance("repeats.txt")

    def test_a_handful_of_different_examples_is_divided_all_the_same(self):
        self.write("few.txt", examples([1, 2, 3, 4] * 20))
        self.assertEqual(self.model.json("cv", "few.txt", "--folds", 5)[0]["accuracy"], 1)
        for start in (), ("--weights", "few.w"):
            (report,) = self.model.json("train", "few.txt", "--validation", 0.2, *start, "-o", "few.w")
            self.assertEqual(report["validation"]["accuracy"], 1)

    def test_the_queries_of_a_single_example_are_divided(self):
        self.write("one.txt", example(1, *range(10)))
        self.assertEqual(self.model.json("cv", "one.txt", "--folds", 5)[0]["accuracy"], 1)

    def test_fewer_examples_than_folds(self):
        self.write("three.txt", "".join(example(name, "a", "b") for name in (1, 2, 3)))
        self.assertRegex(self.refusal("cv", "three.txt", "--folds", 5), "3 examples cannot make 5 folds.*--folds 3")

    def test_a_folder_may_not_have_a_query_in_two_parts(self):
        for first, second, roles in ("train", "test", "test.*training"), ("val", "test", "test.*validation"):
            self.write(f"{first}{second}/trainExamples.txt", examples([1, 2]))
            self.write(f"{first}{second}/{first}Examples.txt", examples([3, 4]))
            self.write(f"{first}{second}/{second}Examples.txt", examples([5]) + "0 memory(r) :- row(r), p4.")
            for command in "train", "prune":
                said = self.refusal(command, first + second, "-o", "never")
                self.assertRegex(said, rf"{second}Examples.txt:2: error: the {roles} .*{first}Examples.txt:2\)")
        self.assertFalse((self.folder / "never").exists())

    def test_given_folds_may_not_either(self):
        self.write("folds/fold_1/examples.txt", examples([1, 2]))
        self.write("folds/fold_2/examples.txt", examples([2, 3]))
        self.assertRegex(self.refusal("cv", "folds"), "fold_1/examples.txt:2: error: .* not held out")
        self.write("twice.txt", examples([1, 2, 3, 1]))
        self.write("splits.json", json.dumps([{"test": [3]}]))
        self.assertRegex(self.refusal("cv", "twice.txt", "--splits", "splits.json"), "twice.txt:4: .*twice.txt:1")

    def test_other_constants_other_atoms_and_gaps_are_no_leak(self):
        self.write("keys/trainExamples.txt", examples([1, 2], "old"))
        self.write("keys/testExamples.txt", examples([1, 2], "new"))
        self.write("base/examples.txt", "p1, row(a), row(b).")
        self.write("base/trainQueries.txt", "1 memory(a).\n? memory(b).")
        self.write("base/testQueries.txt", "1 memory(b).")
        for folder in "keys", "base":
            self.assertEqual(self.model.json("train", folder, "-o", "w")[0]["test"]["accuracy"], 1)


class OwnFacts(Case):
    def test_a_query_that_its_example_states_is_predicted_but_not_scored(self):
        self.write("stated.txt", "0 memory(r) :- row(r), p2.\n1 memory(r) :- p1, memory(r).\n" * 2)
        self.write("folder/trainExamples.txt", examples([3, 4]))
        self.write("folder/testExamples.txt", "\n1 memory(r) :- p1, memory(r).")
        for command in (
            ("cv", "stated.txt", "--folds", 2),
            ("eval", "stated.txt"),
            ("eval", "stated.txt", "--cache", "cache"),
            ("train", "stated.txt", "--validation", 0.5, "-o", "w"),
            ("train", "folder", "-o", "w"),
        ):
            self.assertRegex(self.refusal(*command), r"txt:[24]\b.*the example states memory\(r\) as a fact")
        self.assertEqual(self.model.values("stated.txt")[1], [1])

    def test_a_fact_that_rules_override_does_no_harm(self):
        self.write("overridden.txt", "1 derived :- a, 7 derived.")
        self.assertEqual(self.model.json("eval", "overridden.txt", "--loss", "mse")[0]["loss"], 0.25)


class TrainedWeights(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("first.txt", examples(range(1, 21)))
        cls.write("second.txt", examples(range(21, 41)))
        cls.model.run("train", "first.txt", "-o", "first.w")

    def assert_seen(self, *arguments):
        self.assertRegex(self.refusal(*arguments), r"txt:\d+: error: .* starting weights were trained on it")

    def test_they_are_refused_wherever_their_queries_are_held_out(self):
        self.write("folder/trainExamples.txt", examples([30, 31]))
        self.write("folder/testExamples.txt", examples([7]))
        for option in "--weights", "--init-from":
            self.assert_seen("cv", "first.txt", "--folds", 2, option, "first.w")
            self.assert_seen("train", "first.txt", "--validation", 0.2, option, "first.w", "-o", "never")
        self.assert_seen("train", "folder", "--weights", "first.w", "-o", "never")
        self.assert_seen("prune", "folder", "--weights", "first.w", "-o", "never")
        self.assert_seen("prune", "first.txt", "--validation", 0.2, "--weights", "first.w", "-o", "never")

    def test_so_is_a_reordered_partial_or_larger_set(self):
        for names in range(20, 0, -1), range(5, 9), range(20, 60):
            self.write("set.txt", examples(names))
            self.assert_seen("cv", "set.txt", "--folds", 2, "--weights", "first.w")

    def test_further_training_forgets_nothing(self):
        self.model.run("train", "second.txt", "--init-from", "first.w", "--checkpoint", "both.c", "-o", "both.w")
        for data in "first.txt", "second.txt":
            for weights in "both.w", "both.c":
                self.assert_seen("cv", data, "--folds", 2, "--weights", weights)

    def test_the_record_of_many_queries_is_bounded_and_meets_a_part_of_them(self):
        lines = [example(1 + i % NAMES, i) for i in range(6000)]
        self.write("many.txt", "".join(lines))
        self.write("part.txt", "".join(random.Random(0).sample(lines, 100)))
        self.model.run("train", "many.txt", "--epochs", 1, "-o", "many.w")
        growth = (self.folder / "many.w").stat().st_size - (self.folder / "first.w").stat().st_size
        self.assertAlmostEqual(growth, 16 * (1024 - 20), delta=8)
        self.assert_seen("cv", "part.txt", "--folds", 2, "--weights", "many.w")

    def test_they_serve_for_other_data_for_eval_and_for_their_own_validation(self):
        self.assertEqual(self.model.json("cv", "second.txt", "--folds", 2, "--weights", "first.w")[0]["auc_roc"], 0.5)
        self.assertEqual(self.model.json("eval", "first.txt", "--weights", "first.w")[0]["accuracy"], 1)
        self.model.run("train", "first.txt", "--validation", 0.2, "-o", "watched.w")
        self.model.run("train", "first.txt", "--validation", 0.2, "--weights", "watched.w", "-o", "watched.w")


class Search(support.TestCase):
    """Each kind of example has its own random class, so no rule can help on kinds that it has not seen."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("forms.lrnn", "#for P: q(X) :- P(X).")

    def assert_no_rule(self, lines):
        self.write("data.txt", "".join(lines))
        self.assertIn("no rule helps", self.lrnnc("learn", "forms.lrnn", "data.txt", "-o", "found.lrnn").stderr)

    def test_folds_keep_an_example_whole(self):
        rows = range(12)
        self.assert_no_rule(
            ", ".join(f"{label(k)} q({r})" for r in rows) + " :- " + ", ".join(f"p{k}({r})" for r in rows) + ".\n"
            for k in range(12)
        )

    def test_folds_keep_equal_examples_together(self):
        self.assert_no_rule(f"{label(i)} q(key{i}) :- p{i % 12}(key{i}).\n" for i in range(144))

    def test_validation_files_may_not_repeat_a_training_query(self):
        self.write("folder/trainExamples.txt", "1 q(a) :- 0.5 p(a).\n0 q(a) :- r(a).")
        self.write("folder/valExamples.txt", "1 q(a) :- 0.25 p(a).\n0 q(a) :- r(a).")
        said = self.lrnnc("learn", "forms.lrnn", "folder", "-o", "found.lrnn", status=1).stderr
        self.assertIn("valExamples.txt:2: error: this validation query is not held out", said)


class TestFiles(Case):
    def test_eval_refuses_a_test_query_that_the_weights_were_trained_on(self):
        training = self.write("folder/trainExamples.txt", "1 memory(r) :- p1, row(r), 2 unread(r).\n" + example(2, "r"))
        self.model.run("train", training, "-o", "w")
        test = self.write("folder/testExamples.txt", example(3, "r") + "1 memory(r) :- 2 unread(r), row(r), p1.\n")
        for options in (), ("--cache", "cache"):
            refusal = self.refusal("eval", "folder", "--weights", "w", *options)
            self.assertIn("folder/testExamples.txt:2: error: the test query memory(r) is not held out", refusal)
        self.assertEqual(self.model.json("eval", test, "--weights", "w")[0]["queries"], 2)
        self.assertEqual(len(self.model.values("folder", "--weights", "w")), 2)
        self.write("folder/testExamples.txt", example(3, "r") + "1 memory(r) :- 3 unread(r), row(r), p1.\n")
        self.assertEqual(self.model.json("eval", "folder", "--weights", "w")[0]["queries"], 2)
