"""The C grows in proportion to the template, and the plans that keep it so derive the right atoms."""

import support


def listed(pattern, count):
    """The pattern for each i from 0, with j = i + 1."""
    return ", ".join(pattern.format(i=i, j=i + 1) for i in range(count))


def turning(head, body, count, dial, key=""):
    """The rule that turns one of `count` dials to any setting. It asks its body with that argument free."""
    names = [f"D{i}" for i in range(count)]
    before, after = (", ".join([*names[:dial], name, *names[dial + 1 :]]) for name in ("_", "New"))
    return f"{head}({key}{after}) :- *{body}({key}{before}), *setting(New).\n"


def dials(count, key=""):
    return "".join(turning("state", "state", count, dial, key) for dial in range(count))


def layered_dials(count):
    """No recursion, but each layer can double the ways in which the one below is asked."""
    turned = [(layer, dial % count) for layer in range(count) for dial in (layer, layer + count // 2)]
    return "".join(turning(f"layer{layer + 1}", f"layer{layer}", count, dial) for layer, dial in turned)


def path(head, literal, length):
    return f"{head}(X0, X{length}) :- {listed(literal + '(X{i}, X{j})', length)}.\n"


LONG_BODIES = {
    "chain": lambda n: f"q :- {listed('e(X{i}, X{j})', n)}.",
    "hidden chain": lambda n: f"q :- a(X0), {listed('*e(X{i}, X{j})', n - 1)}.",
    "cycle": lambda n: f"q :- {listed('e{i}(X{i}, X{j})', n - 1)}, e(X{n - 1}, X0).",
    "star": lambda n: f"q(X) :- {listed('e{i}(X, _Y{i})', n)}.",
    "arithmetic": lambda n: f"q :- a(X0), {listed('@next(X{i}, X{j})', n - 1)}.",
    "recursion": lambda n: path("p", "p", n),
}


class Size(support.TestCase):
    def c_of(self, template):
        self.write("t.lrnn", f"[preset=linear]\n{template}")
        self.lrnnc("t.lrnn", "-o", "t.c")
        return (self.folder / "t.c").read_text()

    def test_follows_the_rules_however_they_ask(self):
        for write_rules in dials, layered_dials:
            with self.subTest(write_rules.__name__):
                short, long = write_rules(10), write_rules(20)
                self.assertLess(len(self.c_of(long)) / len(long), 1.5 * len(self.c_of(short)) / len(short))
        self.assertLess(len(self.c_of(dials(10))), 120_000)

    def test_follows_the_length_of_a_body(self):
        """A C compiler's time goes with the number of loops, and with a power of their depth."""
        for name, write_rule in LONG_BODIES.items():
            with self.subTest(name):
                short, long = self.c_of(write_rule(64)), self.c_of(write_rule(256))
                self.assertLess(len(long), 5 * len(short))
                self.assertLess(long.count("for ("), 40)
                self.assertNotIn("\n" + " " * 4 * 8, long)


class Results(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        rules = [
            dials(9, key="Machine, "),
            layered_dials(8),
            f"walks :- {listed('e(X{i}, X{j})', 40)}. [aggregation=count]\n",
            f"starts :- a(X0), {listed('*e(X{i}, X{j})', 40)}, !a(X40). [aggregation=count]\n",
            f"rings :- {listed('e(X{i}, X{j})', 39)}, e(X39, X0), @alldiff(...). [aggregation=count]\n",
            "by9(X, Y) :- e(X, Y).\n" + path("by9", "by9", 9),
            "by40(X, Y) :- e(X, Y).\n" + path("by40", "by40", 40),
        ]
        cls.model = cls.compile("[preset=linear]\n" + "".join(rules))

    def answers(self, facts, *queries, options=()):
        self.write("facts.txt", f"{facts}.\n")
        self.write("queries.txt", "".join(f"1 {query}.\n" for query in queries))
        return self.model.json("predict", "facts.txt", "queries.txt", *options)

    def values(self, facts, *queries, options=()):
        return [row["value"][0] for row in self.answers(facts, *queries, options=options)]

    def test_a_recursion_that_frees_each_argument_reaches_all_atoms(self):
        facts = f"setting(low), setting(high), state(m, {listed('low', 9)})"
        self.assertEqual(len(self.answers(facts, f"state(m, {listed('D{i}', 9)})")), 2**9)
        self.assertEqual(self.values(facts, f"state(m, {listed('high', 9)})", f"state(m, {listed('off', 9)})"), [1, 0])

    def test_it_is_still_asked_by_the_argument_that_it_hands_down(self):
        """One machine has 9 * 512 groundings, so the budget would not do for three."""
        facts = "setting(low), setting(high), " + listed(f"state(m{{i}}, {listed('low', 9)})", 50)
        query = f"state(m7, {listed('high', 9)})"
        self.assertEqual(self.values(facts, query, options=["--max-groundings=12000"]), [1])

    def test_layers_that_are_asked_in_many_ways(self):
        facts = f"setting(high), layer0({listed('low', 8)})"
        # Of dials i and i + 4, two layers each turn one: the same one, or both.
        self.assertEqual(len(self.answers(facts, f"layer8({listed('D{i}', 8)})")), 3**4)
        queries = [f"layer8({listed('high', 8)})", f"layer8({listed('high', 4)}, {listed('low', 4)})"]
        self.assertEqual(self.values(facts, *queries, f"layer8({listed('low', 8)})"), [1, 1, 0])

    def test_long_joins_find_each_grounding_once(self):
        line = listed("e(n{i}, n{j})", 45)
        self.assertEqual(self.values(f"{line}, e(n20, fork), e(fork, n22)", "walks"), [2 * 6])
        self.assertEqual(self.values(f"{line}, e(n20, fork), e(fork, n22), {listed('a(n{i})', 42)}", "starts"), [4])
        self.assertEqual(self.values(f"{listed('e(n{i}, n{j})', 39)}, e(n39, n0), e(n5, n4)", "rings"), [40])

    def test_many_recursive_literals(self):
        """A path of k edges sums k ones, and is derived if k - 1 is a multiple of the body's length less 1."""
        for name, body in ("by9", 9), ("by40", 40):
            with self.subTest(name):
                lengths = range(1, 2 * body + 2)
                got = self.values(listed("e(n{i}, n{j})", 2 * body + 1), *(f"{name}(n0, n{k})" for k in lengths))
                wanted = [k if (k - 1) % (body - 1) == 0 else 0 for k in lengths]
                self.assert_close([got], [wanted])
