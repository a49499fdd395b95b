"""The `prune` command: what it removes, and that the template it writes is the model it scored."""

import math
import random
import re
import sys

import stand_ins
import support

NOISE = 40


def noisy_examples(seed, count):
    """The label is a or b; the forty n's say nothing."""
    draw, lines = random.Random(seed), []
    for _ in range(count):
        a, b = draw.random() < 0.3, draw.random() < 0.3
        facts = [f"{int(a)} a", f"{int(b)} b", *(f"{draw.randint(0, 1)} n{k}" for k in range(1, NOISE + 1))]
        lines.append(f"{int(a or b)} q :- {', '.join(facts)}.\n")
    return "".join(lines)


class Case(support.TestCase):
    def prune(self, model, *arguments):
        """The result and the template. Compiled again, that must have the score that was claimed."""
        result = model.json("prune", *arguments, "-o", "small.lrnn")[0]
        self.assertEqual(self.lrnnc("small.lrnn", "-o", "small", env={"CFLAGS": "-O0"}).stderr, "")
        scores = support.Trainer(self.folder / "small").json("eval", arguments[0])[0]
        self.assertAlmostEqual(scores[result["metric"]], result.get("test", result.get("train"))["after"], delta=1e-4)
        return result, (self.folder / "small.lrnn").read_text()

    def prune_values(self, model, lines, *options):
        """Like `prune`, for numeric targets, and each prediction must be the same too. Given those of the written
        template as its test targets, the same pruning must find no error."""
        self.write("values/trainExamples.txt", "".join(lines))
        lines = [line.replace(" :- ", " :- is_test, ") for line in lines]  # a query may not be in both parts
        self.write("values/testExamples.txt", "".join(lines))
        result, template = self.prune(model, "values", *options)
        values = support.Trainer(self.folder / "small").values("values")
        echoed = (f"{value!r} {line.split(' ', 1)[1]}" for (value,), line in zip(values, lines, strict=True))
        self.write("values/testExamples.txt", "".join(echoed))
        again = model.json("prune", "values", *options, "-o", "again.lrnn")[0]
        self.assertAlmostEqual(again["test"]["after"], 1, delta=1e-7)
        return result, template


class Noise(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        rules = f"#for k in 1..{NOISE}: {{1}} q :- noise#k.\n#for k in 1..{NOISE}: noise#k :- n#k.\n"
        cls.model = cls.compile(f"[epochs=100, lr=0.1]\n{rules}{{1}} q :- a.\n{{1}} q :- b.\nidle :- a.\n0.5 spare(x).")
        for seed, side in enumerate(("train", "val", "test")):
            cls.write(f"data/{side}Examples.txt", noisy_examples(seed, 200))
        cls.model.run("train", "data", "-o", "w")

    def test_keeps_just_the_rules_that_matter(self):
        result, template = self.prune(self.model, "data", "--weights", "w")
        self.assertEqual((result["rules_before"], result["rules_after"], result["test"]["after"]), (83, 2, 1))
        form = r"% support 200 of 200; without it, validation accuracy falls by (\S+)\n\S+ q :- ([ab])\."
        rules = re.findall(form, template)
        self.assertEqual(sorted(body for _, body in rules), ["a", "b"])
        self.assertGreaterEqual(float(rules[0][0]), float(rules[1][0]))
        self.assertNotRegex(template, "idle|spare|noise")

    def test_borrows_training_queries_if_none_are_set_aside(self):
        result, _ = self.prune(self.model, "data/trainExamples.txt", "--weights", "w")
        self.assertEqual((result["rules_after"], result["train"]), (2, {"before": 1, "after": 1, "queries": 200}))

    def text(self, data, *options):
        self.model.run("prune", data, "--weights", "w", "-o", "again.lrnn", *options)
        return re.sub("% test .*\n", "", (self.folder / "again.lrnn").read_text())

    def test_repeats_whatever_the_threads_and_the_test_files(self):
        for seed, side in ((0, "train"), (1, "val"), (7, "test")):
            self.write(f"other/{side}Examples.txt", noisy_examples(seed, 200))
        self.assertEqual(self.text("data", "--threads", 1), self.text("other", "--threads", 3))

    def test_a_wide_tolerance_leaves_one_rule(self):
        self.assertIn("83 before pruning, 1 after", self.text("data", "--tolerance", 1))

    def test_checks_its_files_first(self):
        before = (self.folder / "w").read_bytes()
        for output, cause in (
            ("w", "would overwrite an input"),
            ("model.lrnn", "would overwrite an input"),
            ("data/valExamples.txt", "would overwrite an input"),
            ("missing/small.lrnn", "cannot write it"),
        ):
            printed = self.model.run("prune", "data", "--weights", "w", "-o", output, status=1).stderr
            self.assertRegex(printed, f"^{output}: error: .*{cause}")
        self.assertEqual((self.folder / "w").read_bytes(), before)
        self.assertIn(
            "must be a file", self.model.run("prune", "-", "--weights", "w", "-o", "small.lrnn", status=1).stderr
        )


class Meaning(Case):
    def test_an_atom_neuron_stays_as_it_was(self):
        """Each predicate would change with the wrong rule gone: its sigmoid, its shape, its size or a type."""
        model = self.compile(
            """
            either :- a.  either :- b.  either :- c.  either/0 [combination=avg]
            wide :- a.  [0.01, 0.02] wide :- b.  wide :- c.
            both :- a.  both :- b.  both/0 [combination=concat]
            typed :- 0.01 a, !e(cat:tom).  typed :- e(cat:X).
            loop(X) :- e(X).  [[1, 2], [3, 4]] loop(X) :- loop(Y), *@next(Y,X).  loop(X) :- c, *e(X).
            q :- either, [[1, -1]] wide, [[1, 2]] both, typed, [[1, 1]] loop(2).
            """,
            name="meaning",
        )
        draw = random.Random(1)
        form = "{:.2f} q :- {:.2f} a, {:.2f} b, {:.2f} c, e(tom), e(1), e(2).\n"
        lines = [form.format(*(draw.random() for _ in range(4))) for _ in range(20)]
        result, template = self.prune_values(model, lines, "--tolerance", 1e6, "--epochs", 3)
        counts = [len(re.findall(rf"\b{head} :- ", template)) for head in ("either", "wide", "both")]
        self.assertEqual((result["metric"], counts), ("r2", [2, 1, 2]))
        self.assertLess(template.index("both :- a"), template.index("both :- b"))

    def test_a_family_that_needs_many_of_its_rules(self):
        """Those are retrained within the family, beside zeros for the others."""
        rules = "#for k in 1..32: {1} q :- {1} f(X), {1} one. [transformation=tanh, aggregation=sum]"
        model = self.compile(f"[preset=linear, lr=0.05, epochs=200, schedule=cosine]\n{rules}", name="wave")
        lines = [f"{math.sin(k / 5):.3f} q :- {k / 10 - 3:.1f} f(a), one.\n" for k in range(60)]
        self.write("wave.txt", "".join(lines))
        model.run("train", "wave.txt", "-o", "wave.w")
        result, _ = self.prune_values(model, lines, "--weights", "wave.w")
        self.assertIn(result["rules_after"], range(3, 17))
        self.assertGreaterEqual(result["train"]["after"], result["train"]["before"] - 0.01)

    def test_a_fact_that_only_the_domain_needs_stays(self):
        model = self.compile(
            "[preset=linear]\nspare(z).\nany(_X) :- a.\n<1> q :- any(X). [aggregation=sum]", name="domain"
        )
        self.write("domain.txt", "".join(f"{2 * k} q :- {k} a, b(y).\n" for k in range(10)))
        result, template = self.prune(model, "domain.txt", "--tolerance", 100)
        self.assertEqual(result["train"]["after"], 1)
        self.assertIn("spare(z).", template)

    def test_ranks_and_embeddings(self):
        model = self.compile(
            """
            [preset=linear, negatives=4, epochs=20]
            {1} likes(X,Y) :- *friend(X,Y), one.
            {1} likes(X,Y) :- *friend(Y,X), one.
            {1} likes(X,Y) :- *near(X,Y), one.
            {1} likes(X,Y) :- embed_fame(Y), *near(X,_).
            {1} @embed_fame(Y) :- *near(Y,_).
            """,
            name="likes",
        )
        pairs = [f"(p{k},p{(k * 7 + 3) % 40})" for k in range(40)]
        facts = [*(f"friend{pair}" for pair in pairs), *(f"near(p{k},p{(k + 2) % 40})" for k in range(40))]
        self.write("base/trainExamples.txt", f"one, {', '.join(facts)}.\n")
        for side, chosen in (("train", pairs[:30]), ("val", pairs[30:35]), ("test", pairs[35:])):
            self.write(f"base/{side}Queries.txt", "".join(f"1 likes{pair}.\n" for pair in chosen))
        model.run("train", "base", "-o", "likes.w")
        result, template = self.prune(model, "base", "--weights", "likes.w")
        self.assertEqual((result["metric"], result["rules_after"], result["test"]["after"]), ("mrr", 1, 1))
        self.assertNotIn("embed", template)

    def test_random_templates(self):
        count = 2 if support.FULL else 1
        support.run(sys.executable, support.ROOT / "tests/random/pruning.py", support.LRNNC, "--programs", count)


class Learned(Case):
    METARULES = """\
        near(X,Y) :- link(X,Y).
        near(X,Z) :- near(X,Y), link(Y,Z).
        #for Q, R:
            q(X) :- Q(X).
            q(X) :- Q(X,Y), R(Y). [aggregation=count]
    """

    @staticmethod
    def graph(draw):
        """A node loses one for each hot node that it reaches, and gains a little if it is odd."""
        hot, odd = draw.sample(range(5), 2), draw.sample(range(5), 2)
        length, node = draw.randrange(1, 5), draw.randrange(5)
        facts = [*(f"link({k},{k + 1})" for k in range(length)), *(f"hot({k})" for k in hot)]
        facts += [*(f"odd({k})" for k in odd), *(f"node({k})" for k in range(5))]
        return f"{3 - sum(node < k <= length for k in hot) + 0.1 * (node in odd)} q({node}) :- {', '.join(facts)}.\n"

    def test_a_template_that_the_search_wrote(self):
        draw = random.Random(0)
        lines = [self.graph(draw) for _ in range(80)]
        self.write("graphs.txt", "".join(lines))
        self.write("meta.lrnn", self.METARULES)
        self.lrnnc("learn", "meta.lrnn", "graphs.txt", "--rounds", 1, "--folds", 0, "-o", "found.lrnn")
        found = (self.folder / "found.lrnn").read_text()
        result, template = self.prune_values(self.compile(found), lines)
        for part in ("hot(Y). [aggregation=count]", "*near(X, Y), *link(Y, Z)", " q(_)."):
            self.assertIn(part, template)
        self.assertEqual(("odd(X)" in found, "odd(X)" in template), (True, False))
        self.assertGreater(result["train"]["after"], 0.98)


class Example(support.TestCase):
    def test_graphlets(self):
        for path, lines in stand_ins.mutagenesis().items():
            self.write(f"data/{path}", "".join(f"{line}\n" for line in lines))
        env = {"LRNNC": str(support.LRNNC), "LRNN_DATA": str(self.folder / "data")}
        script = support.ROOT / "examples/graphlets/prune.py"
        printed = support.run(
            script, "--quick", "-o", self.folder, "-D", "groups=2", "--", "--epochs", 200, env=env
        ).stdout
        removed, before, after = map(float, re.search(r"removed (.+), before (.+), after (.+)", printed).groups())
        self.assertGreater(removed, 0.8)
        self.assertGreaterEqual(after, max(before, 0.9))
