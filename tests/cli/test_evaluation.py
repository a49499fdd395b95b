"""Metrics, folds that are given, and knowledge bases against ranks counted here."""

import json
import random
import statistics

import support

ECHO = """
[preset=linear]
<1> one :- x.
1 line :- x.
"""

# Knowledge is in the facts `score`, in the embeddings, or in a recursion that queries extend.
KNOWLEDGE = """
[preset=linear, random-weights=true]
<1> given(H,T) :- score(H,T).
{8} @embed_head(E) :- *entity(E).
{8} @embed_tail(E) :- *entity(E).
{1,8} likes(H,T) :- embed_head(H) * embed_tail(T).
likes/2 [transformation=sigmoid]
<1> path(H,T) :- score(H,T), *entity(H).
<0.5> path(H,T) :- path(H,M), score(M,T), *@lt(H,M), *@lt(M,T). [aggregation=max]
"""


class Metrics(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(ECHO, "--double")

    def test_a_confusion_matrix_has_a_row_for_each_true_class(self):
        self.write("rows.txt", "1 one :- 0.9 x.\n1 one :- 0.2 x.\n1 one :- 0.1 x.\n0 one :- 0.3 x.\n")
        (got,) = self.model.json("eval", "rows.txt")
        self.assertEqual((got["confusion"], got["f1"]), ([[1, 0], [2, 1]], 0.5))
        self.assertEqual((got["baseline_accuracy"], got["baseline_auc_roc"]), (0.75, 0.5))
        self.assertRegex(self.model.run("eval", "rows.txt").stdout, r"true 0 +1 +0\n +true 1 +2 +1\n")

    def test_cv_takes_splits_from_json(self):
        self.write("four.txt", "".join(f"{target} line :- 1 x.\n" for target in (2, 5, 7, 11)))
        exact = ("cv", "four.txt", "--optimizer", "sgd", "--lr", 0.5, "--batch", 1, "--epochs", 1, "--no-shuffle")
        nested = {"test": [0], "model_selection": [{"train": [2], "validation": [3]}]}
        self.write("splits.json", json.dumps([nested, {"test": [3]}, {"test": [1], "train": [0]}]))
        (got,) = self.model.json(*exact, "--splits", "splits.json", "--repeats", 2)
        self.assert_close([[got["mae"], got["mae_std"]]], [[4, statistics.pstdev([5, 4, 3])]])
        self.assertEqual((got["folds"], got["repeats"], got["queries"]), (3, 2, 6))
        for text, message in [
            ('[{"test": [4]}]', "from 0 to 3"),
            ('[{"test": [1], "train": [1]}]', "has query 1 twice"),
            ("[[0, 1]]", 'no "test" queries'),
            ('[{"test": [1}]', "bad.json:1:"),
        ]:
            self.write("bad.json", text)
            self.assertIn(message, self.model.run(*exact, "--splits", "bad.json", status=1).stderr)

    def test_repeats_are_the_runs_of_the_next_seeds(self):
        self.write("many.txt", "".join(f"{x * x % 7} line :- {x} x.\n" for x in range(20)))

        def loss(*options):
            return self.model.json("cv", "many.txt", "--folds", 3, "--epochs", 2, *options)[0]["loss"]

        self.assertAlmostEqual(loss("--seed", 4, "--repeats", 2), (loss("--seed", 4) + loss("--seed", 5)) / 2, 10)


def queries(predicate, pairs):
    return "".join(f"1 {predicate}({head},{tail}).\n" for head, tail in pairs)


class KnowledgeBase(support.TestCase):
    ENTITIES = range(40)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(KNOWLEDGE)
        generator = random.Random(0)
        cls.pairs = [(head, tail) for head in cls.ENTITIES for tail in cls.ENTITIES]
        facts = [f"{generator.randint(-2, 4)} score({head},{tail})" for head, tail in generator.sample(cls.pairs, 500)]
        cls.write("kb/examples.txt", ", ".join([f"entity({entity})" for entity in cls.ENTITIES] + facts) + ".")
        cls.true = generator.sample(cls.pairs, 300)

    def filtered_ranks(self, predicate, tested, sides):
        self.write("all.txt", queries(predicate, self.pairs))
        rows = self.model.json("predict", "kb/examples.txt", "all.txt")
        values = {pair: (row.get("derivable", True), row["value"]) for pair, row in zip(self.pairs, rows, strict=True)}
        for pair in tested:
            for side in sides:
                rivals = {(entity, pair[1]) if side == 0 else (pair[0], entity) for entity in self.ENTITIES}
                scores = [values[rival] for rival in rivals - set(self.true)]
                yield 1 + sum(score > values[pair] for score in scores) + scores.count(values[pair]) / 2

    def test_ranks_are_filtered_and_ties_count_as_their_mean(self):
        for predicate, corrupt, sides in [("given", "both", (0, 1)), ("path", "last", (1,)), ("likes", "first", (0,))]:
            with self.subTest(predicate):
                self.write("kb/trainQueries.txt", queries(predicate, self.true[100:]))
                self.write("kb/testQueries.txt", queries(predicate, self.true[:100]))
                ranks = list(self.filtered_ranks(predicate, self.true[:100], sides))
                (got,) = self.model.json("eval", "kb", "--rank", "--corrupt", corrupt, "--threads", 2)
                self.assertAlmostEqual(got["mrr"], statistics.mean(1 / rank for rank in ranks), 10)
                for k in (1, 3, 10):
                    self.assertAlmostEqual(got[f"hits_at_{k}"], statistics.mean(rank <= k for rank in ranks), 10)
                named = ("kb/examples.txt", "kb/testQueries.txt", "--known", "kb/trainQueries.txt")
                self.assertEqual(self.model.json("eval", *named, "--rank", "--corrupt", corrupt), [got])

    def test_negatives_teach_what_true_queries_alone_cannot(self):
        liked = [(head, tail) for head, tail in self.pairs if (tail - head) % 4 in (1, 2)]
        random.Random(1).shuffle(liked)
        self.write("likes/examples.txt", (self.folder / "kb/examples.txt").read_text())
        for name, pairs in [("train", liked[80:]), ("val", liked[40:80]), ("test", liked[:40])]:
            self.write(f"likes/{name}Queries.txt", queries("likes", pairs))

        def mrr(*options):
            return self.model.json("train", "likes", "--epochs", 20, "--lr", 0.03, "-o", "w", *options)[0]["test"][
                "mrr"
            ]

        self.assertLess(mrr("--rank"), 0.7)
        self.assertGreater(mrr("--negatives", 8, "--loss", "xent"), 0.8)
        self.assertGreater(mrr("--negatives", 8, "--threads", 1), 0.9)
        alone = (self.folder / "w").read_bytes()
        mrr("--negatives", 8, "--threads", 3)
        self.assertEqual((self.folder / "w").read_bytes(), alone)
        self.assertGreater(
            self.model.json("cv", "likes", "--folds", 4, "--negatives", 8, "--epochs", 20)[0]["mrr"], 0.3
        )

    def test_negatives_and_ranks_work_from_a_pipe(self):
        self.write("asked.txt", queries("likes", self.pairs[:40]))
        facts = (self.folder / "kb/examples.txt").read_text()
        results = []
        for examples in "kb/examples.txt", "-":
            self.model.run("train", examples, "asked.txt", "--negatives", 2, "--epochs", 2, "-o", "w", stdin=facts)
            scored = self.model.run("eval", examples, "asked.txt", "--weights", "w", "--rank", "--json", stdin=facts)
            results.append((support.json_lines(scored.stdout)[0]["mrr"], (self.folder / "w").read_bytes()))
        self.assertEqual(*results)

    def test_negatives_need_one_knowledge_base(self):
        self.write("two.txt", "1 likes(a,b) :- entity(a), entity(b).\n" * 2)
        for options, message in [(["--negatives", 2], "on another example"), (["--loss", "contrast"], "negatives")]:
            self.assertIn(message, self.model.run("train", "two.txt", *options, "-o", "w", status=1).stderr)
