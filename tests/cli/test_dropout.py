"""A dropout mask belongs to a ground atom or a grounding, however the model was compiled."""

import itertools
import random
import shutil

import support

SAMPLES = support.ROOT / "tests/dropout"

# Equal neurons that merge, a rule family beside dropout, recursion, repeated groundings and a softmax across atoms.
TEMPLATE = """[preset=tanh, optimizer=sgd, lr=0.1, epochs=4, batch=2]
{4} kind(X) :- a(X).
{4} kind(X) :- b(X).
kind/1 [dropout=0.25]
near(X) :- {4,4} kind(Y), *e(X,Y). [dropout=0.3]
near(X) :- {4,4} kind(X), *e(X,_). [dropout=0.4, duplicate_grounding=true, aggregation=sum]
near(X) :- {4,4} near(Y), *e(Y,X). [dropout=0.2]
{1} flat(X) :- {1} a(X), *e(X,_).
{1} flat(X) :- {1} a(X), *e(X,_).
share(X) :- {1,4} near(X). [dropout=0.3, aggregation=softmax(agg_terms=[X])]
q(X) :- {1,4} near(X), flat(Y), share(Y), *e(X,Y). [dropout=0.1]
"""


def synthetic_graphs(order):
    """The same graphs and queries whatever `order` is, which only shuffles the facts."""
    draw, lines = random.Random(1), []
    for _ in range(12):
        facts = [f"{draw.choice('aab')}(n{i})" for i in range(5)]
        facts += [f"e(n{i}, n{j})" for i, j in itertools.permutations(range(5), 2) if draw.random() < 0.4]
        random.Random(order).shuffle(facts)
        lines.append(f"{draw.random():.2f} q(n0), {draw.random():.2f} q(n1) :- {', '.join(facts)}.\n")
    return "".join(lines)


class Masks(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE, "--double")
        cls.write("graphs.txt", synthetic_graphs(1))
        cls.trained = cls.values_after_training(cls.model, "graphs.txt")

    @staticmethod
    def values_after_training(model, examples):
        weights = f"{model.path.name}-{examples}.safetensors"
        model.run("train", examples, "-o", weights)
        return model.values("graphs.txt", "--weights", weights)

    def test_do_not_depend_on_the_optimiser(self):
        plain = self.compile(TEMPLATE, "--double", "-O0", name="plain")
        self.assert_close(self.values_after_training(plain, "graphs.txt"), self.trained, 1e-12)

    def test_do_not_depend_on_the_size_of_reals(self):
        floats = self.compile(TEMPLATE, name="floats")
        self.assert_close(self.values_after_training(floats, "graphs.txt"), self.trained, 1e-5)

    def test_do_not_depend_on_the_order_of_facts(self):
        self.write("shuffled.txt", synthetic_graphs(2))
        self.assert_close(self.values_after_training(self.model, "shuffled.txt"), self.trained, 1e-12)

    def test_differ_between_groundings_and_between_their_repeats(self):
        """Each query is the mean of 2,000 ones, half of them dropped and the others doubled. Masks that were shared
        would make it 0 or 2, for a loss of 1; independent ones make it 1 with a variance of 0.0005."""
        template = """[preset=linear]
                      apart :- 1 a(X). [dropout=0.5]
                      repeated :- 1 b, *a(X). [dropout=0.5, duplicate_grounding=true]
                      each(X) :- 1 a(X).
                      each/1 [dropout=0.5]
                      atoms :- each(X)."""
        model = self.compile(template, name="means")
        facts = ", ".join(f"a(c{i})" for i in range(2000))
        for query in "apart", "repeated", "atoms":
            with self.subTest(query):
                self.write("ones.txt", f"1 {query} :- b, {facts}.\n")
                options = ("--epochs=20", "--optimizer=sgd", "--lr=1e-12", "--loss=mse", "--log", f"{query}.jsonl")
                model.run("train", "ones.txt", *options, "-o", f"{query}.safetensors")
                records = support.json_lines((self.folder / f"{query}.jsonl").read_text())
                losses = [record["loss"] for record in records if record["epoch"] > 0]
                self.assertTrue(0.0001 < sum(losses) / len(losses) < 0.002, losses)


class OlderCheckpoint(support.TestCase):
    """The sample was saved in the first of two restarts, by the release that drew masks by a neuron's place."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile((SAMPLES / "template.lrnn").read_text(), "--double")

    def resume(self, examples, *options, status=0):
        shutil.copy(SAMPLES / "masks-by-place.checkpoint", self.folder / "w.checkpoint")
        return self.model.run("train", examples, "--seed=2", "-o", "w", "--resume", *options, status=status)

    def test_ends_as_it_would_have_then(self):
        self.resume(SAMPLES / "examples.txt", "--log", "log.jsonl")
        wanted = [[0.82549288712504987], [-0.45830462137197447], [0.079832987227202348]]
        self.assert_close(self.model.values(SAMPLES / "examples.txt", "--weights", "w"), wanted, 1e-9)
        records = support.json_lines((self.folder / "log.jsonl").read_text())
        self.assert_close(
            [[record["loss"] for record in records if record["epoch"] == 3000]], [[0.33774507, 0.06101575]], 1e-6
        )

    def test_is_refused_on_other_facts(self):
        self.write("other.txt", (SAMPLES / "examples.txt").read_text().replace("edge(b, c)", "edge(c, b)"))
        self.assertIn("the facts differ", self.resume("other.txt", status=1).stderr)
