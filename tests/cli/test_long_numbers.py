"""Constants with more digits than a double holds, such as ids and times in nanoseconds."""

import itertools
from decimal import Decimal

import support

TEMPLATE = """[preset=linear]
equal(X,Y) :- *n(X), *n(Y), @eq(X,Y).
unequal(X,Y) :- *n(X), *n(Y), @neq(X,Y).
less(X,Y) :- *n(X), *n(Y), @lt(X,Y).
even(X) :- *n(X), @mod(X,2,0).
follows(Y) :- *n(X), @next(X,Y).
"""
FIRST, SECOND = "1700000000000000001", "1700000000000000002"


class LongNumbers(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)

    def derived(self, predicate, facts):
        rows = self.model.run("predict", "-", "--show", predicate, stdin=facts).stdout.splitlines()
        return {row.split("\t")[1] for row in rows}

    def test_they_compare_by_all_their_digits(self):
        numbers = [SECOND, FIRST, f"-{FIRST}", f"-{SECOND}", f"00{FIRST}.0", "1.700000000000000001e18", "17e17"]
        numbers += ["0.017000000000000000015E20", "13e400", "12e345", "120e344", "9007199254740993", str(2**53), "7"]
        facts = ", ".join(f"n({number})" for number in numbers) + "."
        for predicate, holds in ("equal", Decimal.__eq__), ("unequal", Decimal.__ne__), ("less", Decimal.__lt__):
            with self.subTest(predicate):
                pairs = itertools.product(numbers, repeat=2)
                wanted = {f"{predicate}({a},{b})" for a, b in pairs if holds(Decimal(a), Decimal(b))}
                self.assertEqual(self.derived(predicate, facts), wanted)

    def test_arithmetic_refuses_them(self):
        for query, facts in (f"even({FIRST})", f"n({FIRST})"), ("follows(X)", f"n({2**53 - 1}), m({2**53 + 1})"):
            with self.subTest(query):
                done = self.model.run("predict", "-", stdin=f"even(2) :- n(2).\n{query} :- {facts}.", status=1)
                self.assertRegex(done.stderr, r"<stdin>:2:1: error: \d+ is too large for @next")

    def test_arithmetic_on_other_constants_goes_on(self):
        facts = f"n({2**53 - 2}), id({FIRST}), id({2**53 - 1})."
        self.assertEqual(self.derived("even", facts), {f"even({2**53 - 2})"})
        self.assertEqual(self.derived("follows", facts), {f"follows({2**53 - 1})"})

    def test_the_search_for_rules_tells_them_apart(self):
        times = [(int(FIRST) + i, int(FIRST) + i + (1 if i % 2 else -1)) for i in range(20)]
        self.write("d.txt", "".join(f"{int(a < b)} early :- sent({a}), due({b}).\n" for a, b in times))
        self.write("forms.lrnn", "#for P, Q, R: P :- Q(X), R(Y), @lt(X,Y).\n")
        self.assertIn("validation accuracy 1.000", self.lrnnc("learn", "forms.lrnn", "d.txt", "-o", "found").stderr)
        self.write("forms.lrnn", "#for P, Q, R: P :- Q(X), R(Y), @next(X,Y).\n")
        said = self.lrnnc("learn", "forms.lrnn", "d.txt", "-o", "found", status=1).stderr
        self.assertRegex(said, r"error: \d+ is too large for @next")
