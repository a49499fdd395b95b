"""Grounding makes what the queries need and no more, and the optimiser changes no result."""

import random

import support

ENTITIES = 40_000


class Scale(support.TestCase):
    """Each of these would need gigabytes or hours if it were grounded naively."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(
            """
            holds(X,R,Y) :- a(X), r(R), a(Y).
            score(X,Y) :- holds(X,likes,Y), !holds(X,nothing,Y).
            path(X,Y) :- next(X,Y).
            path(X,Z) :- next(X,Y), path(Y,Z).
            count(X) :- start(X).
            count(Y) :- count(X), next(X,Y).
            triangles :- e(A,B), *e(B,C), *e(C,A). [aggregation=sum]
            """,
            "--preset",
            "linear",
        )

    def predict(self, facts, queries):
        self.write("examples.txt", ",\n".join(facts) + ".\n")
        self.write("queries.txt", queries)
        return self.model.values("examples.txt", "queries.txt")

    def test_makes_only_the_atoms_asked_for(self):
        facts = [f"{i % 7} a(n{i})" for i in range(ENTITIES)] + ["10 r(likes)"]
        self.assert_close(self.predict(facts, "holds(n1,likes,n2). score(n3,n4)."), [[13], [17]])
        rules = self.model.json("ground", "examples.txt", "queries.txt")[0]["rules"]
        self.assertEqual([rule["groundings"] for rule in rules[:2]], [2, 1])

    def test_a_query_with_a_variable_binds_the_rest(self):
        facts = [f"a(n{i})" for i in range(ENTITIES)] + ["r(likes)"]
        self.assertEqual(self.predict(facts, "holds(n1,likes,Y)."), [[3]] * ENTITIES)

    def test_recursion_follows_the_query(self):
        facts = [f"next({i},{i + 1})" for i in range(ENTITIES)]
        self.assert_close(self.predict(facts, f"path(0,{ENTITIES})."), [[ENTITIES]])

    def test_a_chain_of_a_million_atoms_needs_no_stack(self):
        facts = ["start(0)"] + [f"next({i},{i + 1})" for i in range(1_000_000)]
        self.assert_close(self.predict(facts, "count(1000000)."), [[1_000_001]])

    def test_a_hub_does_not_square_a_cyclic_join(self):
        spokes = [f"e(hub,{i}), e({i},hub)" for i in range(10 * ENTITIES)]
        self.assert_close(self.predict([*spokes, "e(0,1)"], "triangles."), [[3]])


class Families(support.TestCase):
    def test_a_batch_may_mix_examples_that_name_a_member_with_those_that_do_not(self):
        groups = [f"{{1}} g{g}(X) :- {kind}(X)." for g in range(5) for kind in "abc"]
        pairs = [f"{{1}} q :- g{g}(X), *e(X,Y), g{h}(Y)." for g in range(5) for h in range(5)]
        draw = random.Random(0)
        lines = []
        for number in range(12):
            facts = [f"{draw.random():.3f} {draw.choice('abc')}({i}), e({i},{(i + 1) % 3})" for i in range(3)]
            facts += ["0.9 g3(7), e(7,0)"] * (number % 3 == 0)
            lines.append(f"{number % 2} q :- {', '.join(facts)}.\n")
        self.write("examples.txt", "".join(lines))
        results = []
        for options in (["--double"], ["--double", "-O0"]):
            model = self.compile("\n".join(groups + pairs), "--preset", "fuzzy", *options)
            model.run("train", "examples.txt", "--batch", 4, "--epochs", 5, "--optimizer", "adam", "-o", "w")
            results.append(model.values("examples.txt", "--weights", "w"))
        self.assert_close(*results, tolerance=1e-9)


class Pooling(support.TestCase):
    def test_elmax_and_elmin_choose_each_element_apart(self):
        template = """
            x/1 [shape=2]
            high :- 2 x(X), <[1, 0]>. [aggregation=elmax, transformation=relu]
            low :- x(X). [aggregation=elmin]
        """
        self.write("examples.txt", "[0, 0] high, [0, 0] low :- [1, -4] x(a), [-3, 2] x(b).")
        for options in ([], ["-O0"]):
            model = self.compile(template, "--preset", "linear", *options)
            self.assert_close(model.values("examples.txt"), [[3, 4], [-3, -4]])
            # The weight's gradient is 2*3*1 + 2*4*2 = 22.
            steps = ["--optimizer", "sgd", "--lr", 0.01, "--epochs", 1, "--loss", "mse"]
            model.run("train", "examples.txt", *steps, "-o", "w")
            self.assert_close(model.values("examples.txt", "--weights", "w")[:1], [[2.78, 3.56]])

    def test_dropout_on_facts_is_reported(self):
        self.write("idle.lrnn", "q :- x.\nx/0 [dropout=0.5]")
        self.assertIn("has no effect: 'x/0' has only facts", self.lrnnc("idle.lrnn", "--check").stderr)


class Names(support.TestCase):
    def test_names_stay_text_in_the_emitted_c(self):
        template = r"""
            int(NULL) :- 'a */ b'(NULL, EOF), 2 "??/"(EOF), !while('\'), @neq(NULL, "%s").
            main :- int(X).
        """
        self.write("examples.txt", "main :- 3 'a */ b'(x, y), 0.5 '??/'(y).")
        self.assert_close(self.compile(template, "--preset", "linear").values("examples.txt"), [[4]])
