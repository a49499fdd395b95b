"""One large example: passes on threads, sampled neighbours, pooled layers, and dropout on sparse data."""

import json
import math
import random
import statistics
import struct
from array import array
from collections import Counter

import support

NODES, EDGES, WORDS = 1500, 24000, 200

# Every way back through a run: sums, matrices, look-ups, embeddings, slots for products of values and of weights, and
# mirrors for extremes and for inner products along the edges.
ZOO = """[preset=linear]
f/1 [shape=32]
words/1 [shape=200]
{32} @embed_own(X) :- *f(X).
h(X) :- {32,32} f(X), {32,200} words(X), embed_own(X).
h/1 {32}
h/1 [activation=tanh, dropout=0.2]
g(X) :- {32,32} h(Y), *edge(Y,X). [activation=tanh]
{1} g(X) :- h(X).
{32,32} g(X) :- h(Y), *edge(Y,X). [aggregation=elmax]
g(X) :- h(Y), *edge(Y,X). [aggregation=max]
{32} g(X) :- h(X), h(Y), *edge(Y,X). [combination=cossim]
k(X) :- {1} h(Y), *edge(Y,X).
s(X) :- {1,32} h(X).
share(Y,X) :- s(Y), {1} s(X), *edge(Y,X). [activation=sigmoid]
a(X) :- share(Y,X), h(Y). [combination=product]
q(X) :- {3,32} g(X), {3,32} k(X), {3,32} a(X).
q/1 [activation=softmax]
"""


def read_weights(path):
    """All elements of each tensor of a file of doubles."""
    content = path.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    body = content[8 + length :]
    tensors = {name: entry for name, entry in json.loads(content[8 : 8 + length]).items() if name != "__metadata__"}
    return {name: array("d", body[slice(*entry["data_offsets"])]) for name, entry in tensors.items()}


class Threads(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        draw = random.Random(0)
        edges = {(int(draw.random() ** 3 * NODES), int(draw.random() ** 2 * NODES)) for _ in range(EDGES)}
        facts = [f"edge({a},{b})" for a, b in sorted(edges | {(i, i) for i in range(NODES)})]
        for i in range(NODES):
            facts.append(f"{[draw.randint(-9, 9) / 10 for _ in range(32)]} f({i})")
            facts.append(f"{[int(draw.random() < 0.03) for _ in range(WORDS)]} words({i})")
        cls.write("graph.txt", ",\n".join(facts) + ".\n")
        cls.write("queries.txt", "".join(f"{[int(i % 3 == k) for k in range(3)]} q({i}).\n" for i in range(NODES)))
        cls.model = cls.compile(ZOO, "--double")

    def train(self, *options, model=None):
        (model or self.model).run("train", "graph.txt", "queries.txt", "--no-shuffle", "-o", "weights", *options)
        return self.folder / "weights"

    def test_threads_change_no_byte(self):
        for options in (("--batch", NODES), ("--batch", 700, "--neighbours", 8)):
            with self.subTest(options):
                runs = {self.train(*options, "--epochs", 1, "--threads", count).read_bytes() for count in (1, 3)}
                self.assertEqual(len(runs), 1)
        data = ("predict", "graph.txt", "queries.txt", "--weights", "weights", "--json")
        self.assertEqual(len({self.model.run(*data, "--threads", count).stdout for count in (1, 3)}), 1)

    def test_gradient_is_that_of_small_passes(self):
        """Steps this short hardly move the weights, so the small batches of an epoch add up to the full one."""
        model = self.compile(ZOO.replace(", dropout=0.2", ""), "--double", name="steady")
        options = ("--optimizer", "sgd", "--lr", 1e-9)
        start = read_weights(self.train(*options, "--epochs", 1, "--lr", 0, "--batch", NODES, model=model))
        whole = read_weights(self.train(*options, "--epochs", 1, "--batch", NODES, model=model))
        parts = read_weights(self.train(*options, "--epochs", 1, "--batch", 10, model=model))
        for name, initial in start.items():
            step = math.dist(parts[name], initial)
            self.assertGreater(step, 0, name)
            self.assertLess(math.dist(whole[name], parts[name]), 1e-3 * step, name)


VALUES, STEPS = (1, 2, 4, 8, 8), 400
FACTS = [f"{value} f(n{i}), edge(n{i},a), edge(n{i},b)" for i, value in enumerate(VALUES)]


def sampled_errors(test, model, steps, *options, graph="graph.txt"):
    """How far each step's value is from the target in query.txt, if two neighbours are drawn and nothing is learned."""
    training = ("--neighbours", 2, "--lr", 0, "--loss", "mse", "--epochs", steps, "--log", "log.jsonl")
    model.run("train", graph, "query.txt", *training, "-o", "weights", *options)
    rows = support.json_lines((test.folder / "log.jsonl").read_text())
    return [round(math.sqrt(row["loss"]), 3) for row in rows if row["epoch"] > 0]


def assert_drawn_from(test, draws, values, value_of_pair):
    """Each pair of different groundings is as likely as any other."""
    pairs = [(a, b) for i, a in enumerate(values) for b in values[:i]]
    wanted, got = Counter(round(value_of_pair(*pair), 3) for pair in pairs), Counter(draws)
    test.assertEqual(set(got), set(wanted))
    for value, count in wanted.items():
        expected = len(draws) * count / len(pairs)
        test.assertLess(abs(got[value] - expected), 4 * math.sqrt(expected), value)


class Neighbours(support.TestCase):
    TEMPLATE = """[preset=linear]
    f/1 [shape=1]
    sum(X) :- 1 f(Y), *edge(Y,X). [aggregation=sum]
    mean(X) :- f(Y), *edge(Y,X). [aggregation=avg]
    most(X) :- f(Y), *edge(Y,X). [aggregation=max]
    count(X) :- f(Y), *edge(Y,X). [aggregation=count]
    beside(X) :- f(Y), *edge(Y,X). [aggregation=sum]
    beside(X) :- <100> one(X).
    beside(X) :- <1000> one(X).
    pair(Y) :- <[1,0]> f(Y).
    split(X) :- [[1,1],[0,0]] pair(Y), [[-1,0],[0,0]] pair(Y), *edge(Y,X), [1,0]. [aggregation=sum]
    both(X) :- [[1,0]] split(X).
    twins :- sum(a), <-1> sum(b), <100>.
    linked(X) :- <0.1> f(Y), *edge(Y,X). [aggregation=sum]
    linked/1 [activation=sigmoid]
    """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.example = ", ".join([*FACTS, "one(a), edge(n0,c), edge(n1,c)"]) + ".\n"
        cls.write("graph.txt", cls.example)
        cls.model = cls.compile(cls.TEMPLATE)

    def draws(self, query, *options, model=None, steps=STEPS):
        self.write("query.txt", f"0 {query}.\n")
        return sampled_errors(self, model or self.model, steps, *options)

    def test_each_aggregation(self):
        for query, value_of_pair in {
            "sum(a)": lambda a, b: (a + b) * 5 / 2,
            "mean(a)": lambda a, b: (a + b) / 2,
            "most(a)": max,
            "count(a)": lambda a, b: 5,
            "beside(a)": lambda a, b: (a + b) * 5 / 2 + 1100,
            "linked(a)": lambda a, b: 1 / (1 + math.exp(-(a + b) / 4)),
            "both(a)": lambda a, b: 5,  # two sums of one aggregation, which cancel if they draw alike
            "sum(c)": lambda a, b: 3,  # it has no more groundings than may be taken
        }.items():
            with self.subTest(query):
                assert_drawn_from(self, self.draws(query), VALUES, value_of_pair)

    def test_equal_atoms_draw_apart(self):
        draws = self.draws("twins")
        self.assertGreater(len(set(draws)), 5)
        self.assertAlmostEqual(statistics.fmean(draws), 100, delta=3)

    def test_draws_depend_on_the_seed_and_not_on_the_optimiser(self):
        plain = self.compile(self.TEMPLATE, "-O0", name="plain")
        draws = self.draws("beside(a)", steps=30)
        self.assertEqual(self.draws("beside(a)", model=plain, steps=30), draws)
        self.assertNotEqual(self.draws("beside(a)", "--seed", 1, steps=30), draws)

    def test_predictions_take_all_groundings(self):
        self.draws("sum(a)", steps=1)
        self.assertEqual(self.model.values("graph.txt", "query.txt", "--weights", "weights"), [[23]])

    def test_many_examples_train_alike_through_a_cache(self):
        self.write("many.txt", "".join(f"{i} sum(a) :- {self.example}" for i in range(20)))
        runs = []
        for options in ((), ("--cache", "cache"), ("--cache", "cache"), ("--neighbours", 0)):
            self.model.run("train", "many.txt", "--neighbours", 2, "--epochs", 2, "-o", "weights", *options)
            runs.append(self.model.run("weights", "--weights", "weights").stdout)
        self.assertEqual(runs[1:3], runs[:1] * 2)
        self.assertNotEqual(runs[3], runs[0])


class NeighboursInLinkPrediction(support.TestCase):
    """A lone true query is its own only replacement, so its loss has no negative in it."""

    TEMPLATE = """[preset=linear]
    f/1 [shape=1]
    sum(X) :- 1 f(Y), *edge(Y,X). [aggregation=sum]
    mean(X) :- 1 f(Y), *edge(Y,X). [aggregation=avg]
    most(X) :- 1 f(Y), *edge(Y,X). [aggregation=max]
    count(X) :- 1 f(Y), *edge(Y,X). [aggregation=count]
    two(X) :- 1 f(Y), *edge(Y,X). [aggregation=avg]
    two(X) :- <100> f(Y), *edge(Y,X). [aggregation=count]
    twins(a) :- sum(a), <-1> sum(b), <100>.
    """
    CYCLE = """reach(X) :- 1 f(X).
    reach(X) :- reach(Y), *edge(Y,X). [aggregation=sum]
    reach(Y) :- reach(X), *edge(Y,X). [aggregation=sum]
    """
    RESTATES = """[preset=linear]
    f/1 [shape=1]
    link/2 [restates=edge]
    sum(X) :- 1 f(Y), *edge(Y,X). [aggregation=sum]
    link(Y,X) :- sum(X), *f(Y).
    """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("graph.txt", ", ".join(FACTS) + ".\n")

    def draws(self, model, query, *options):
        self.write("query.txt", f"1 {query}.\n")
        return [round(value + 1, 3) for value in sampled_errors(self, model, STEPS, *options)]

    def test_each_aggregation_with_negatives(self):
        for name, template in {"acyclic": self.TEMPLATE, "recursive": self.TEMPLATE + self.CYCLE}.items():
            model = self.compile(template, name=name)
            for query, value_of_pair in {
                "sum(a)": lambda a, b: (a + b) * 5 / 2,
                "mean(a)": lambda a, b: (a + b) / 2,
                "most(a)": max,
                "count(a)": lambda a, b: 5,
                "two(a)": lambda a, b: (a + b) / 2 + 5,
                **({"reach(a)": lambda a, b: (a + b) * 5 / 2} if name == "recursive" else {}),
            }.items():
                with self.subTest(name, query=query):
                    assert_drawn_from(self, self.draws(model, query, "--negatives", 1), VALUES, value_of_pair)
            self.assertGreater(len(set(self.draws(model, "twins(a)", "--negatives", 1))), 5)

    def test_a_hidden_fact_is_never_drawn(self):
        model = self.compile(self.RESTATES, name="hides")
        for options in ((), ("--negatives", 1), ("--negatives", "all", "--corrupt", "first")):
            with self.subTest(options):
                draws = self.draws(model, "link(n2,a)", *options)
                assert_drawn_from(self, draws, (1, 2, 8, 8), lambda a, b: (a + b) * 4 / 2)

    def test_each_query_hides_only_its_own_fact(self):
        """Any two groundings that are left give the same sum, and the targets are those sums."""
        model = self.compile(self.RESTATES, name="hides")
        self.write("even.txt", ", ".join(f"2 f(n{i}), edge(n{i},a)" for i in range(5)) + ", 2 f(x), 2 f(y).\n")
        self.write("query.txt", "8 link(n0,a).\n8 link(n1,a).\n10 link(x,a).\n10 link(y,a).\n")
        self.assertEqual(sampled_errors(self, model, 3, graph="even.txt"), [0, 0, 0])


class Pooling(support.TestCase):
    TEMPLATE = """[preset=linear]
    f/1 [shape=2]
    g(X) :- {3,2} f(X). [activation=tanh]
    {3,3} h(X) :- g(X).
    {3,3} h(X) :- g(Y), *edge(Y,X).
    h/1 {3}
    {1,3} q :- h(X).
    """

    def test_a_linear_layer_under_a_readout_learns_as_written(self):
        draw = random.Random(0)

        def example(target):
            facts = [f"{[draw.randint(-3, 3), draw.randint(1, 3)]} f({i})" for i in range(6)]
            return (
                f"{target} q :- {', '.join(facts + [f'edge({draw.randrange(6)},{i})' for i in (0, 1, 1, 2, 3, 3)])}.\n"
            )

        self.write("data.txt", "".join(example(i % 3) for i in range(8)))
        values = []
        for level in ((), ("-O0",)):
            model = self.compile(self.TEMPLATE, "--double", *level)
            model.run("train", "data.txt", "--epochs", 5, "-o", "weights")
            values.append(model.values("data.txt", "--weights", "weights"))
        self.assert_close(*values, 1e-9)
        self.lrnnc("model.lrnn", "-o", "model.c")
        self.assertIn("lrnn_pool(graph", (self.folder / "model.c").read_text())


class SparseDropout(support.TestCase):
    TEMPLATE = """[preset=linear]
    f/1 [shape=100000]
    x(X) :- f(X).
    x/1 [dropout=0.5]
    h(X) :- {2,100000} x(Y), *edge(Y,X).
    {2,100000} h(X) :- f(Y), *edge(Y,X). [dropout=0.3]
    {1,2} q(X) :- h(X).
    """

    def test_it_learns_as_dense_dropout_does_in_far_less_memory(self):
        def fact(i):
            return f"[{','.join('2' if k in (i, 7 * i + 50) else '0' for k in range(100000))}] f({i})"

        edges = [f"edge({a},{b})" for a in range(8) for b in range(8)]
        self.write("graph.txt", ", ".join([*map(fact, range(8)), *edges]) + ".\n")
        self.write("queries.txt", "".join(f"{i} q({i}).\n" for i in range(8)))
        train = ("train", "graph.txt", "queries.txt", "--epochs", 2, "--batch", 8, "--lr", 0.1, "--optimizer", "sgd")
        sparse, dense = self.compile(self.TEMPLATE), self.compile(self.TEMPLATE, "-O0", name="dense")
        sparse.run(*train, "--max-memory", "45M", "-o", "sparse.weights")
        self.assertIn("memory limit", dense.run(*train, "--max-memory", "45M", "-o", "no.weights", status=1).stderr)
        dense.run(*train, "-o", "dense.weights")
        values = [
            sparse.values("graph.txt", "queries.txt", "--weights", f"{name}.weights") for name in ("sparse", "dense")
        ]
        self.assert_close(*values, 1e-4)
