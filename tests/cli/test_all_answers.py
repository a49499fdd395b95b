"""A query against all its answers, and `restates`. Both are checked against `predict` on one atom at a time."""

import itertools
import math
import random
import statistics

import support
import test_large

HEAD = """
[preset=linear, init=0.7]
holds/3 [restates=triple, transformation=sigmoid]
{3} @embed_e(E) :- *entity(E).
{3} @embed_r(R) :- *relation(R).
"""
SCORES = {
    "bilinear": """
        {3,3} @embed_m(R) :- *relation(R).
        {1} @embed_bias(E) :- *entity(E).
        holds(H,R,T) :- transpose(embed_e(H)) @ (embed_m(R) @ embed_e(T)), embed_bias(T), *@neq(H,T).
        {1} holds(H,R,T) :- embed_bias(H) * embed_bias(T), *relation(R), H != T.
        {1,3} holds(H,R,T) :- embed_e(H) * embed_r(R) * embed_e(T).
    """,
    "distance": """
        gap(H,R,T) :- embed_e(H), embed_r(R), <-1> embed_e(T).
        holds(H,R,T) :- <-1> sqrt(transpose(gap(H,R,T)) @ gap(H,R,T)).
        {1} holds(H,R,T) :- triple(H,_,X), triple(X,R,T). [aggregation=sum]
    """,
    "counts": """
        {1} holds(H,R,T) :- triple(_X,R,T), *entity(H). [aggregation=sum]
        {1} holds(H,R,T) :- entity(T), *triple(H,R,_), !triple(T,_,H).
        {1} holds(H,R,T) :- triple(H,_S,T), *relation(R). [aggregation=sum]
    """,
    "neighbours": """
        near(E) :- embed_e(X) * embed_r(S), *triple(X,S,E).
        near(E) :- embed_e(E).
        far(E) :- {3,3} near(X), *triple(E,_,X).
        {1,3} holds(H,R,T) :- near(H) * embed_r(R) * near(T).
        {1,3} holds(H,R,T) :- far(H) * embed_r(R) * far(T).
    """,
    "kinds": """
        {3} @embed_s(S) :- *triple(_,S,_).
        leaving(E,S) :- triple(E,S,_T). [aggregation=sum]
        kind(E) :- embed_s(S) * sqrt(leaving(E,S)). [aggregation=sum]
        {1,3} holds(H,R,T) :- kind(H) * embed_s(R) * kind(T).
    """,
    "layers": """
        l0(H,R,H) :- embed_r(R), *entity(H).
        #for k in 1..2:
            l#k(H,R,T) :- {3,3} (l#{k-1}(H,R,X) * embed_r(S)), *triple(X,S,T). [aggregation=sum]
            l#k(H,R,T) :- {3,3} l#{k-1}(H,R,X), *triple(T,_,X).
            l#k/3 [transformation=tanh]
        {1,3} holds(H,R,T) :- l2(H,R,T).
        {1,3} holds(H,R,T) :- l1(H,R,T).
    """,
    "network": """
        hidden(H,R,T) :- {3,3} embed_e(H), embed_r(R), {3,3} embed_e(T). [transformation=tanh]
        {1,3} holds(H,R,T) :- hidden(H,R,T).
        {1} holds(H,R,T) :- triple(H,R,T).
    """,
}
ENTITIES, RELATIONS = [f"e{i}" for i in range(9)], ["p", "q"]
ATOMS = list(itertools.product(ENTITIES, RELATIONS, ENTITIES))
TRUE = random.Random(0).sample(ATOMS, 30)
FACTS, ASKED = TRUE[:27], TRUE[24:]  # three of those asked are facts


def example(triples):
    names = [f"entity({e})" for e in ENTITIES] + [f"relation({r})" for r in RELATIONS]
    return ", ".join(names + [f"triple({','.join(triple)})" for triple in triples]) + ".\n"


def queries(atoms, target="1 "):
    return "".join(f"{target}holds({','.join(atom)}).\n" for atom in atoms)


def replacements(atom, side):
    return [(entity, *atom[1:]) if side == 0 else (*atom[:2], entity) for entity in ENTITIES]


def logit(value):
    return math.log(value / (1 - value))


class Checks:
    """For the template that `score` names."""

    score = ""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        rules = "".join(f"{line[8:]}\n" for line in SCORES[cls.score].splitlines())
        cls.model = cls.compile(HEAD + rules, "--double")
        cls.write("facts.txt", example(FACTS))
        for name, atoms in [("true", TRUE), ("asked", ASKED), ("all", ATOMS)]:
            cls.write(f"{name}.txt", queries(atoms))
        cls.model.run("train", "facts.txt", "all.txt", "--epochs", 1, "--lr", 0.001, "-o", "w")

    def values_without(self, deleted):
        """Of all atoms, with -inf for those that cannot be derived. `--show` hides nothing."""
        self.write("rest.txt", example(fact for fact in FACTS if fact not in deleted))
        rows = self.model.json("predict", "rest.txt", "--weights", "w", "--show", "holds(H,R,T)")
        found = {tuple(row["query"][6:-1].replace(" ", "").split(",")): logit(row["value"][0]) for row in rows}
        return {atom: round(found[atom], 11) if atom in found else -math.inf for atom in ATOMS}

    def test_agrees_with_deleting_the_fact(self):
        ranks, own = [], []
        for atom in ASKED:
            values = self.values_without([atom])
            own.append([1 / (1 + math.exp(-values[atom]))])
            for side in 0, 1:
                rivals = [values[rival] for rival in replacements(atom, side) if rival not in TRUE]
                ranks.append(1 + sum(x > values[atom] for x in rivals) + rivals.count(values[atom]) / 2)
        data = ("facts.txt", "asked.txt", "--weights", "w")
        self.assert_close(self.model.values(*data), own, 1e-9)
        (got,) = self.model.json("eval", *data, "--rank", "--known", "true.txt", "--threads", 2)
        self.assertAlmostEqual(got["mrr"], statistics.mean(1 / rank for rank in ranks), 10)

    def test_top_hides_nothing_and_passes_over_what_is_known(self):
        values = self.values_without([])
        self.write("open.txt", "holds(e1,p,T).\nholds(H,q,e2).\n")
        rows = self.model.json("predict", "facts.txt", "open.txt", "--weights", "w", "--top", 3, "--known", "true.txt")
        wanted = []
        for atom, side in [(("e1", "p", None), 1), ((None, "q", "e2"), 0)]:
            rivals = [values[rival] for rival in replacements(atom, side) if rival not in TRUE]
            wanted += [[x] for x in sorted(rivals, reverse=True)[:3] if x > -math.inf]
        self.assert_close([[logit(row["value"][0])] for row in rows], wanted, 1e-9)

    def loss_against_all(self):
        values, losses = self.values_without(TRUE[:12]), []
        met = {entity for head, _, tail in TRUE[:12] for entity in (head, tail)}
        for atom, side in itertools.product(TRUE[:12], (0, 1)):
            rivals = [values[r] for r in replacements(atom, side) if r not in TRUE[:12] and r[2 * side] in met]
            total = sum(math.exp(x) for x in [values[atom], *rivals])
            losses.append(math.log(1 + len(rivals)) if values[atom] == -math.inf else math.log(total) - values[atom])
        return statistics.mean(losses)

    def test_a_step_against_all_descends_the_loss_without_its_batch(self):
        self.write("batch.txt", queries(TRUE[:12]))
        before, rate = self.loss_against_all(), 1e-4
        step = ("train", "facts.txt", "batch.txt", "--negatives", "all", "--no-rank", "--batch", 12, "--epochs", 1)
        step += ("--optimizer", "sgd", "--lr", rate, "--weights", "w")
        (got,) = self.model.json(*step, "--threads", 1, "-o", "after")
        self.assertAlmostEqual(got["train"]["loss"], before, 9)
        self.model.run(*step, "--threads", 3, "-o", "again")
        start, after = (self.folder / "w").read_bytes(), (self.folder / "after").read_bytes()
        self.assertEqual((self.folder / "again").read_bytes(), after)

        # If the step is the gradient, the summed loss falls by the step's squared length over the rate.
        old, new = test_large.read_weights(self.folder / "w"), test_large.read_weights(self.folder / "after")
        length = sum((a - b) ** 2 for name in old for a, b in zip(old[name], new[name], strict=True))
        self.write("w", after)
        self.addCleanup(self.write, "w", start)
        self.assertAlmostEqual((before - self.loss_against_all()) * 12 * rate / length, 1, 2)


class Bilinear(Checks, support.TestCase):
    score = "bilinear"


class Distance(Checks, support.TestCase):
    score = "distance"


class Counts(Checks, support.TestCase):
    score = "counts"


class Neighbours(Checks, support.TestCase):
    score = "neighbours"


class Kinds(Checks, support.TestCase):
    score = "kinds"


class Layers(Checks, support.TestCase):
    score = "layers"


class Network(Checks, support.TestCase):
    score = "network"


class Restating(support.TestCase):
    FACTS = "triple(a,p,b), triple(b,p,c), triple(a,p,c), triple(c,p,d), triple(b,q,c).\n"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile("""
            [preset=linear]
            holds/3 [restates=triple]
            reach(X,Y) :- triple(X,p,Y).
            reach(X,Z) :- reach(X,Y) * triple(Y,p,Z). [aggregation=sum]
            <1> constant(X).
            1 holds(H,R,T) :- reach(H,T), *triple(_,R,_).
            10 holds(H,R,T) :- constant(H) * constant(T), *triple(_,R,_), !triple(H,R,T).
        """)
        cls.write("facts.txt", cls.FACTS)
        cls.write("asked.txt", "1 holds(a,p,c).\n1 holds(c,p,d).\n1 holds(a,p,d).\n1 holds(b,q,c).\n1 holds(a,p,b).\n")

    def test_recursion_negation_and_the_domain_lose_the_fact(self):
        wanted = [[11], [0], [12], [0], [10]]
        for options in (), ("--threads", 3), ("--cache", "cache"), ("--cache", "cache"):
            self.assert_close(self.model.values("facts.txt", "asked.txt", *options), wanted)

    def test_the_listed_template_hides_too(self):
        listed = self.compile(self.model.run("weights").stdout, name="listed")
        self.assertEqual(listed.values("facts.txt", "asked.txt"), self.model.values("facts.txt", "asked.txt"))

    def test_an_explanation_does_without_the_fact(self):
        self.write("one.txt", "1 holds(a,p,c).\n")
        shown = self.model.run("explain", "facts.txt", "one.txt").stdout
        self.assertIn("holds(a,p,c) = 11", shown)
        self.assertNotIn("triple(a,p,c) = 1", shown)

    def test_drawn_negatives_do_not_see_the_fact(self):
        model = self.compile(
            """[preset=linear]
            holds/3 [restates=triple, transformation=sigmoid]
            0 holds(H,R,T) :- triple(H,R,T).
            <1> holds(H,R,T) :- entity(H), entity(T), *relation(R).""",
            name="copy",
        )
        self.write("graph.txt", example(TRUE))
        self.write("true.txt", queries(TRUE))
        for negatives in 4, "all":
            model.run("train", "graph.txt", "true.txt", "--negatives", negatives, "--epochs", 2, "-o", "w")
            self.assertIn("\n0 holds(H, R, T)", model.run("weights", "--weights", "w").stdout)

    def test_the_baseline_counts(self):
        self.write("kb/examples.txt", self.FACTS)
        self.write("kb/trainQueries.txt", "1 holds(a,p,b).\n1 holds(b,p,c).\n1 holds(a,p,c).\n1 holds(c,p,d).\n")
        self.write("kb/testQueries.txt", "1 holds(d,p,c).\n1 holds(b,p,d).\n")
        (got,) = self.model.json("eval", "kb", "--rank", "--corrupt", "last")
        self.assertAlmostEqual(got["baseline_mrr"], (1 + 1 / 1.5) / 2)

    def test_a_relation_leaves_all_candidates_with_its_last_triple(self):
        """Without triple(a,q,b) there is no `kind(q)`, which c, d and e would otherwise gain by."""
        names = "entity(a), entity(b), entity(c), entity(d), entity(e), relation(p), relation(q)"
        graph = f"{names}, triple(a,q,b), triple(b,p,a), triple(a,p,a)"
        self.write("one.txt", "1 holds(a,q,b).\n")
        self.write("others.txt", "1 holds(c,p,d).\n1 holds(d,p,e).\n")
        ways = {
            "stated": ("has(E,S) :- triple(E,S,_T).", ", 5 has(c,q), 5 has(d,q), 5 has(e,q)", 1 / 1.5),
            "counted": ("has(E,S) :- *entity(E), *relation(S), count{T : triple(E,S,T)} < 5.", "", 1 / 3),
        }
        for name, (rule, facts, wanted) in ways.items():
            with self.subTest(name):
                model = self.compile(
                    f"""[preset=linear]
                    holds/3 [restates=triple]
                    <1> kind(S) :- *triple(_,S,_).
                    {rule}
                    size(E) :- kind(S) * has(E,S). [aggregation=sum]
                    holds(H,R,T) :- size(T), *entity(H), *relation(R).""",
                    name=name,
                )
                self.write("graph.txt", f"{graph}{facts}.\n")
                (got,) = model.json("eval", "graph.txt", "one.txt", "--corrupt", "last", "--known", "others.txt")
                self.assertAlmostEqual(got["mrr"], wanted)

    def test_no_warning_where_hiding_takes_a_constant_away(self):
        self.write("two.txt", "1 holds(c,p,d).\n1 holds(a,p,unknown).\n")
        warnings = self.model.run("eval", "facts.txt", "two.txt").stderr
        self.assertIn("holds(a,p,unknown) cannot be derived", warnings)
        self.assertNotIn("holds(c,p,d)", warnings)

    def test_refuses_what_cannot_be_restated(self):
        for rules in "p(X) :- q(X). p/1 [restates=r]", "p(X) :- q(X). q(X) :- r(X). p/1 [restates=q]":
            self.write("bad.lrnn", rules)
            self.assertIn("restate", self.lrnnc("bad.lrnn", "-o", "bad.c", status=1).stderr)


class Starter(support.TestCase):
    def test_beats_counting_on_a_sparse_graph_of_popular_tails(self):
        """Each film has one of each. A few genres and languages are common, and many directors have only one film."""
        draw, rows = random.Random(0), []
        for film in range(150):
            rows.append(f"f{film}\tdirector\td{draw.randrange(80)}\n")
            rows += [f"f{film}\t{kind}\t{kind}{int(draw.paretovariate(1.2))}\n" for kind in ("genre", "language")]
        self.write("films.tsv", "".join(rows))
        self.lrnnc("import", "--triples", "films.tsv", "--split", "70,10,20", "-o", "films")
        model = self.compile((self.folder / "films/template.lrnn").read_text())
        trained = model.run("train", "films", "-o", "w", "--json")
        self.assertNotRegex(trained.stderr, "trainQueries.*cannot be derived|never fired|no query reaches")
        both = support.json_lines(trained.stdout)[0]["test"]
        self.assertGreater(both["mrr"], both["baseline_mrr"])
