"""Batches, shards and threads take the steps that the textbook optimisers do."""

import math
import random

import support

KINDS = 12
# q(X) is the sum of the weights of X's kinds.
TEMPLATE = "[preset=linear]\n" + "".join(f"0.5 q(X) :- k{k}(X).\n" for k in range(KINDS))
PROBES = "".join(f"0 q(x) :- k{k}(x).\n" for k in range(KINDS))


def trained_weights(queries, batch, epochs, rate):
    """Lazy Adam on squared error. A query is its target and its kinds."""
    w, m, v, t = [0.5] * KINDS, [0.0] * KINDS, [0.0] * KINDS, 0
    for first in list(range(0, len(queries), batch)) * epochs:
        gradient = {}
        for target, kinds in queries[first : first + batch]:
            for k in kinds:
                gradient[k] = gradient.get(k, 0) + 2 * (sum(w[j] for j in kinds) - target)
        t += bool(gradient)  # queries that cannot be derived cause no update
        for k, g in gradient.items():
            m[k], v[k] = 0.9 * m[k] + 0.1 * g, 0.999 * v[k] + 0.001 * g * g
            w[k] -= rate * m[k] / (1 - 0.9**t) / (math.sqrt(v[k] / (1 - 0.999**t)) + 1e-8)
    return [[x] for x in w]


def random_queries(count):
    """Some have no kind, and so cannot be derived."""
    draw = random.Random(count)
    return [(round(draw.random(), 3), draw.sample(range(KINDS), draw.randrange(4))) for _ in range(count)]


def facts(number, kinds):
    return ", ".join([f"thing(x{number})", *(f"k{k}(x{number})" for k in kinds)])


class Steps(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE, "--double")
        cls.write("probes.txt", PROBES)

    def check(self, data, queries, batch, threads=1):
        """Return the bytes of the weights."""
        options = ["--optimizer", "adam", "--loss", "mse", "--lr", 0.01, "--epochs", 3, "--no-shuffle"]
        self.model.run("train", *data, *options, "--batch", batch, "--threads", threads, "-o", "w")
        got = self.model.values("probes.txt", "--weights", "w")
        self.assert_close(got, trained_weights(queries, batch, 3, 0.01), 1e-9)
        return (self.folder / "w").read_bytes()

    def test_an_example_for_each_query(self):
        queries = random_queries(9000)
        self.write("each.txt", "".join(f"{t} q(x{i}) :- {facts(i, kinds)}.\n" for i, (t, kinds) in enumerate(queries)))
        for batch in (1, 7):
            self.check(["each.txt"], queries, batch)
        # Enough work for several shards.
        self.assertEqual(len({self.check(["each.txt"], queries, 4000, threads) for threads in (1, 2, 3)}), 1)

    def test_one_example_for_all(self):
        distinct = random_queries(30)
        asked = [*range(30), 3, 3, 17]
        self.write("all.txt", ",\n".join(facts(i, kinds) for i, (_, kinds) in enumerate(distinct)) + ".\n")
        self.write("asked.txt", "".join(f"{distinct[i][0]} q(x{i}).\n" for i in asked))
        for batch in (1, 4, 32, 100):
            self.check(["all.txt", "asked.txt"], [distinct[i] for i in asked], batch)


class NotANumber(support.TestCase):
    is_optimised = True

    def test_the_first_example_at_fault_is_named_at_any_thread_count(self):
        model = self.compile("[preset=linear]\n1 q :- a. [transformation=sqrt]\n")
        self.write("data.txt", "".join(f"1 q :- {-1 if i % 700 == 0 else i} a.\n" for i in range(1, 3001)))
        for command in (["predict"], ["train", "--no-shuffle", "--batch", 3000, "-o", "w"]):
            for threads in (1, 3):
                failed = model.run(command[0], "data.txt", *command[1:], "--threads", threads, status=1)
                self.assertIn("NaN beneath q in example 700", failed.stderr)
