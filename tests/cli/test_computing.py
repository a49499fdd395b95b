"""What reads a template, on rules that compute and choose. tests/conformance and tests/random check their values."""

import support

COMPUTING = """[preset=linear]
{3,2} guess(I) :- image(I).
guess/1 [transformation=softmax]
digit(I,D) :- @element(guess(I), D).
total(S) :- digit(1,A), digit(2,B), S = A + B. [combination=product, aggregation=sum]
{1} big :- total(S), S >= count{I : image(I)}, top(1){J : image(J)}, J > 1. [aggregation=noisyor]
"""
SUMS = "".join(f"1 total({k % 5}), {k % 2} big :- [{k % 3},1] image(1), [1,{k % 4}] image(2).\n" for k in range(8))
CHOOSING = """[preset=linear]
in(X) :- *item(X), !out(X).
out(X) :- *item(X), !in(X).
:- count{X : in(X)} != 1.
{1} worth :- item(X), *in(X). [aggregation=sum]
"""
ITEMS = "".join(f"{k} worth :- {k} item(a), 0.5 item(b).\n" for k in range(1, 5))


class Tools:
    """The tests that both kinds of template must pass."""

    def trained(self):
        self.model.run("train", "data.txt", "--epochs", 40, "--lr", 0.05, "-o", "weights")
        return self.model.values("data.txt", "--weights", "weights")

    def test_weights_print_the_same_model(self):
        wanted, printed = self.trained(), self.model.run("weights", "--weights", "weights").stdout
        self.assert_close(self.compile(printed, name="printed").values("data.txt"), wanted)

    def test_prune_keeps_what_decides(self):
        self.trained()
        self.model.run("prune", "data.txt", "--weights", "weights", "-o", "pruned.lrnn")
        self.assertIn("count{", (self.folder / "pruned.lrnn").read_text())
        self.lrnnc("pruned.lrnn", "--check")

    def test_a_cache_changes_nothing(self):
        runs = [
            self.model.json("cv", "data.txt", "--folds", 2, "--epochs", 2, *o) for o in ([], *[["--cache", "kept"]] * 2)
        ]
        self.assertEqual(len({run[0]["loss"] for run in runs}), 1)


class Computing(Tools, support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(COMPUTING)
        cls.write("data.txt", SUMS)

    def test_explain_shows_the_arithmetic(self):
        self.assertRegex(
            self.model.run("explain", "data.txt", "--random-weights", "--example", 2).stdout, r"1 = (0 \+ 1|1 \+ 0)"
        )

    def test_endless_counting_is_named(self):
        endless = self.compile("[preset=linear]\nn(M) :- n(N), M = N + 1.\nq :- n(X).\n", name="endless")
        self.write("zero.txt", "q :- n(0).")
        said = endless.run("predict", "zero.txt", "--max-groundings", 10000, status=1).stderr
        self.assertRegex(said, r"budget.*endless.lrnn:2:1")

    def test_a_sum_that_stays_in_the_domain_is_pointed_out(self):
        self.write("old.lrnn", "total(S) :- first(A), second(B), @add(A,B,S).\n")
        self.assertIn("'S = A + B' [-Wdomain-arithmetic]", self.lrnnc("old.lrnn", "--check").stderr)

    def test_slips_are_mended(self):
        for body, advice in (("p(N), M = N-1", "N - 1"), ("p(M), M == 1", "'='"), ("p(M), @gt(p(M), 2)", "count{")):
            self.write("slip.lrnn", f"q(M) :- {body}.\n")
            self.assertIn(advice, self.lrnnc("slip.lrnn", "--check", status=1).stderr)


class Choosing(Tools, support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(CHOOSING)
        cls.write("data.txt", ITEMS)

    def setUp(self):
        self.require_clingo()

    def test_explain_names_the_set(self):
        self.assertRegex(
            self.model.run("explain", "data.txt", "--random-weights").stdout, r"answer set \d of 2: \{in\("
        )

    def test_no_answer_set_is_an_error(self):
        self.write("none.txt", "1 worth :- other.")
        self.assertIn("no answer set", self.model.run("predict", "none.txt", "--random-weights", status=1).stderr)

    def test_a_missing_solver_is_named(self):
        said = self.model.run(
            "predict", "data.txt", "--random-weights", env={"LRNN_CLINGO": str(self.folder / "absent.so")}, status=1
        ).stderr
        self.assertRegex(said, "clingo.*gringo")
