"""Ranks and areas under curves, where values have saturated or cannot be derived."""

import support

# Each predicate reads the fact s, with a learnable weight or as a constant.
ENDINGS = ("sigmoid", "tanh", "lukasiewicz", "exp")
TEMPLATE = (
    "[preset=linear]\n"
    + "".join(
        f"1 learned_{ending}(H,T) :- s(H,T).\nlearned_{ending}/2 [transformation={ending}]\n"
        f"constant_{ending}(H,T) :- s(H,T). [transformation={ending}]\n"
        for ending in ENDINGS
    )
    + "plain(H,T) :- s(H,T).\n[1, 0] choice(H,T) :- s(H,T).\nchoice/2 [transformation=softmax]\n"
)


class Saturation(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)

    def scores(self, values, queries, *options):
        self.write("facts.txt", ", ".join(f"{value} s(h,t{i})" for i, value in enumerate(values)) + ".")
        self.write("queries.txt", ", ".join(queries) + ".")
        return self.model.json("eval", "facts.txt", "queries.txt", *options)[0]

    def test_values_that_round_alike_keep_their_order(self):
        for ending in ENDINGS:
            for predicate in f"learned_{ending}", f"constant_{ending}":
                for values in [[-800, -900, -1000, -1100]] + ([] if ending == "exp" else [[70, 60, 50, 40]]):
                    with self.subTest(predicate=predicate, values=values):
                        queries = [f"{target} {predicate}(h,t{i})" for i, target in enumerate((1, 0, 1, 0))]
                        streamed = self.scores(values, queries)
                        ranked = self.scores(values, queries, "--rank", "--corrupt", "last")
                        self.assertEqual((streamed["auc_roc"], ranked["auc_roc"]), (0.75, 0.75))
                        self.assertAlmostEqual(ranked["mrr"], (1 + 1 / 2) / 2)

    def test_a_softmax_keeps_its_order(self):
        queries = [f"{target} choice(h,t{i})" for i, target in enumerate(([1, 0], [0, 1], [1, 0], [0, 1]))]
        self.assertEqual(self.scores([900, 800, 60, 50], queries)["auc_roc"], 0.75)

    def test_what_cannot_be_derived_comes_last(self):
        queries = ["0 plain(h,t0)", "0 plain(h,t1)", "0 plain(h,t2)", "1 plain(h,stranger)"]
        got = self.scores([-1, -2, -3], queries, "--rank", "--corrupt", "last")
        self.assertEqual((got["mrr"], got["auc_roc"]), (0.25, 0))
        queries = ["1 plain(h,t0)", "0 plain(h,stranger)", "0 plain(h,another)"]
        got = self.scores([-1], queries, "--rank", "--corrupt", "last")
        self.assertEqual((got["mrr"], got["auc_roc"]), (1, 1))


class Logits(support.TestCase):
    def test_a_shift_of_a_vector_of_logits_changes_no_area(self):
        model = self.compile("[preset=linear]\nkind :- x.\nx/0 [shape=3]\n")
        rows = ("[1, 0, 0]", "[2, 0, 0]"), ("[0, 1, 0]", "[10, 12, 10]"), ("[0, 0, 1]", "[-10, -10, -8]")
        data = self.write("data.txt", "".join(f"{target} kind :- {logits} x.\n" for target, logits in rows))
        (scores,) = model.json("eval", data, "--loss", "logits")
        self.assertEqual((scores["accuracy"], scores["auc_roc"], scores["auc_pr"]), (1, 1, 1))
