"""Predicting and scoring on a device, against the CPU."""

import random

import support
from test_device import DEVICE, OnDevice

# A matrix, a sum and another operation each end in a function that saturates. A NaN in `root` does not reach `guarded`.
TEMPLATE = """[preset=linear]
{3} @embed_kind(K) :- *kind(_, K).
node(X) :- *kind(X, K), {4,3} embed_kind(K). [transformation=tanh]
{1,4} label :- node(Y), *edge(_, Y).
label/0 [transformation=sigmoid]
pair(X) :- {2,4} node(X). [transformation=tanh]
twice(X) :- 2 s(X).
[1, 2] wide(X) :- twice(X).
product(X) :- [[0.5, 0.25]] wide(X), *s(X). [transformation=tanh]
1 summed(X) :- s(X).
summed/1 [transformation=tanh]
square(X) :- twice(X), s(X). [combination=product, transformation=tanh]
root(X) :- twice(X). [transformation=sqrt]
guarded :- root(X). [aggregation=max]
dense :- square(X), square(Y). [transformation=tanh]
"""


def molecule(draw, kinds=6, size=None):
    size = size or draw.randrange(2, 9)
    return ", ".join(f"kind({i}, k{draw.randrange(kinds)}), edge({i}, {draw.randrange(size)})" for i in range(size))


def labelled(count, kinds=6):
    """Synthetic graphs. Some derive nothing, and some ask for a vector too."""
    draw = random.Random(count)
    heads = (f"{draw.randrange(2)} label" + ", [0.5, 0] pair(1)" * (i % 7 == 0) for i in range(count))
    return "".join(f"{head} :- {molecule(draw, kinds) if i % 50 else 'edge(1, 2)'}.\n" for i, head in enumerate(heads))


class Predictions(OnDevice):
    template = TEMPLATE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("train.txt", labelled(40))
        cls.write("many.txt", labelled(900, kinds=9))  # in several chunks, with atoms that training has not seen
        for name, members in ("one", 1), ("three", 3):
            cls().run_on("cpu", "train", "train.txt", "--epochs=2", f"--ensemble={members}", "-o", name)

    def compared(self, *arguments, status=0):
        """What the device prints, once the CPU has agreed with it."""
        got, wanted = (self.run_on(device, *arguments, "--json", status=status) for device in (DEVICE, "cpu"))
        self.assertIn("lrnn_copy_results", got.launches)
        self.assertFalse(wanted.launches)
        self.assertEqual(got.stderr, wanted.stderr)
        self.assert_alike(support.json_lines(got.stdout), support.json_lines(wanted.stdout))
        return got

    def test_streams_and_datasets_agree_with_the_cpu(self):
        for command in "predict", "eval":
            for weights in ("--weights=one",), ("--weights=three",), ("--random-weights",):
                for cache in (), ("--cache=cache",):
                    with self.subTest(command=command, weights=weights, cache=cache):
                        self.compared(command, "many.txt", *weights, *cache)
        self.compared("predict", "many.txt", "--weights=three", "--spread")

    def test_examples_go_together_whatever_the_threads(self):
        for cache in (), ("--cache=cache",):
            one, many = (
                self.run_on(DEVICE, "predict", "many.txt", "--weights=one", *cache, f"--threads={n}") for n in (1, 5)
            )
            self.assertEqual((one.stdout, one.launches), (many.stdout, many.launches))
            self.assertLess(one.launches["lrnn_copy_results"], 10)

    def test_a_short_text_with_large_networks_goes_in_several_batches(self):
        facts = ", ".join(f"{i / 900:.3f} s({i})" for i in range(450))
        self.write("dense.txt", f"dense :- {facts}.\n" + "dense :- s(a).")
        self.assertEqual(self.compared("predict", "dense.txt", "--weights=one").launches["lrnn_copy_results"], 2)

    def test_values_that_round_alike_keep_their_order(self):
        facts = ", ".join(f"{70 - 10 * i} s({i})" for i in range(4))
        for predicate in "product", "summed", "square":
            queries = ", ".join(f"{(i + 1) % 2} {predicate}({i})" for i in range(4))
            self.write("saturated.txt", f"{queries} :- {facts}.")
            for cache in (), ("--cache=cache",):
                done = self.compared("eval", "saturated.txt", "--weights=one", *cache)
                self.assertEqual(support.json_lines(done.stdout)[0]["auc_roc"], 0.75)

    def test_a_failure_comes_after_the_rows_before_it(self):
        before, after = "guarded :- 2 s(a).\n" * 2, "guarded :- 2 s(a).\nguarded :- s(."
        for line, message in (
            ("guarded :- 2 s(a), -1 s(b).", "NaN beneath guarded in example 3"),
            ("root(a) :- -1 s(a).", "NaN beneath root(a) in example 3"),
            ("guarded :- [1, 2] s(a).", "bad.txt:3:"),
        ):
            self.write("bad.txt", f"{before}{line}\n{after}")
            done = self.compared("predict", "bad.txt", "--weights=one", status=1)
            self.assertIn(message, done.stderr)
            self.assertEqual(len(done.stdout.splitlines()), 2)

    def test_little_memory_takes_more_rounds(self):
        done = self.compared("eval", "train.txt", "--weights=three", "--device-memory=100K")
        self.assertGreater(done.launches["lrnn_copy_results"], 3 * 2)

    def test_what_does_not_fit_is_refused_with_the_sizes(self):
        self.write("large.txt", f"label :- edge(1, 2).\nlabel :- {molecule(random.Random(1), 20000, 20000)}.")
        done = self.run_on(DEVICE, "predict", "large.txt", "--random-weights", "--device-memory=500K", status=1)
        self.assertRegex(done.stderr, r"example 2 needs [\d.]+ MB on .*, but there is room for 0\.\d MB")
        self.assertEqual(len(done.stdout.splitlines()), 1)
        done = self.run_on(DEVICE, "predict", "large.txt", "--random-weights", "--device-memory=100K", status=1)
        self.assertRegex(done.stderr, r"the weights need 0\.\d MB on .*, but there is room for 0\.1 MB")

    def test_without_the_option_it_stays_on_the_cpu(self):
        self.assertFalse(self.run_on("auto", "predict", "many.txt", "--weights=one").launches)
        self.assertFalse(self.run_on("auto", "eval", "many.txt", "--weights=one", "--cache=cache").launches)

    def test_what_stays_on_the_cpu_still_works(self):
        self.write("open.txt", "summed(X) :- 1 s(a), 2 s(b).")
        for arguments in (
            ("explain", "train.txt", "--example=2"),
            ("predict", "open.txt", "--top=1"),
            ("predict", "train.txt", "--show=node(X)"),
        ):
            got, wanted = (self.run_on(device, *arguments, "--weights=one").stdout for device in (DEVICE, "cpu"))
            self.assertTrue(got)
            self.assertEqual(got, wanted)
