"""What reads a template, on rules that compute and choose. tests/conformance and tests/random check their values."""

import support

COMPUTING = """[preset=linear]
{3,2} guess(I) :- image(I).
guess/1 [transformation=softmax]
digit(I,D) :- @element(guess(I), D).
total(S) :- digit(1,A), digit(2,B), S = A + B. [combination=product, aggregation=sum]
{1} big :- total(S), S >= count{I : image(I)}, top(1){J : image(J)}, J > 1. [aggregation=noisyor]
"""
SUMS = "".join(f"1 total({k % 5}), {k % 2} big :- [{k % 3},1] image(1), [1,{k % 4}] image(2).\n" for k in range(8))
CHOOSING = """[preset=linear]
in(X) :- *item(X), !out(X).
out(X) :- *item(X), !in(X).
:- count{X : in(X)} != 1.
{1} worth :- item(X), *in(X). [aggregation=sum]
"""
ITEMS = "".join(f"{k} worth :- {k} item(a), 0.5 item(b).\n" for k in range(1, 5))


class Tools:
    """The tests that both kinds of template must pass."""

    def trained(self):
        self.model.run("train", "data.txt", "--epochs", 40, "--lr", 0.05, "-o", "weights")
        return self.model.values("data.txt", "--weights", "weights")

    def test_weights_print_the_same_model(self):
        wanted, printed = self.trained(), self.model.run("weights", "--weights", "weights").stdout
        self.assert_close(self.compile(printed, name="printed").values("data.txt"), wanted)

    def test_prune_keeps_what_decides(self):
        self.trained()
        self.model.run("prune", "data.txt", "--weights", "weights", "-o", "pruned.lrnn")
        self.assertIn("count{", (self.folder / "pruned.lrnn").read_text())
        self.lrnnc("pruned.lrnn", "--check")

    def test_a_cache_changes_nothing(self):
        runs = [
            self.model.json("cv", "data.txt", "--folds", 2, "--epochs", 2, *o) for o in ([], *[["--cache", "kept"]] * 2)
        ]
        self.assertEqual(len({run[0]["loss"] for run in runs}), 1)


class Computing(Tools, support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(COMPUTING)
        cls.write("data.txt", SUMS)

    def test_explain_shows_the_arithmetic(self):
        self.assertRegex(
            self.model.run("explain", "data.txt", "--random-weights", "--example", 2).stdout, r"1 = (0 \+ 1|1 \+ 0)"
        )

    def steps(self, query):
        (report,) = self.model.json("explain", "data.txt", "--random-weights", "--query", query, "--depth", 1)
        return {step["literal"]: step for step in report["steps"][1:] if "literal" in step}

    def test_explain_shows_an_index_as_no_input(self):
        steps = self.steps("digit(2,1)")
        self.assertEqual(list(steps), ["guess(2)", "@element(guess(2), 1)"])
        self.assertEqual(steps["@element(guess(2), 1)"].keys() & {"value", "effect"}, set())
        self.assertEqual(self.steps("digit(2,3)")["@element(guess(2), 3)"]["cause"], "the vector has no such element")

    def test_endless_counting_is_named(self):
        endless = self.compile("[preset=linear]\nn(M) :- n(N), M = N + 1.\nq :- n(X).\n", name="endless")
        self.write("zero.txt", "q :- n(0).")
        said = endless.run("predict", "zero.txt", "--max-groundings", 10000, status=1).stderr
        self.assertRegex(said, r"budget.*endless.lrnn:2:1")

    def test_a_sum_that_stays_in_the_domain_is_pointed_out(self):
        self.write("old.lrnn", "total(S) :- first(A), second(B), @add(A,B,S).\n")
        self.assertIn("'S = A + B' [-Wdomain-arithmetic]", self.lrnnc("old.lrnn", "--check").stderr)

    def test_slips_are_mended(self):
        for body, advice in (
            ("p(N), M = N-1", "N - 1"),
            ("p(M), M == 1", "'='"),
            ("p(M), @gt(p(M), 2)", "count{"),
            ("count{Y : r(M,Y)} > 0. r(N,Y) :- p(Y), N = Y + 1", "needs an atom outside the braces"),
            ("p(M), M > +5", "write the number as '5'"),
            ("p(M), M <= '2024-6-1'", "is no date"),
            ("p(M), '2023-02-29' < M", "is no date"),
        ):
            self.write("slip.lrnn", f"q(M) :- {body}.\n")
            self.assertIn(advice, self.lrnnc("slip.lrnn", "--check", status=1).stderr)


class Corners(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile("""[preset=linear]
            edge :- *cut(C), at(T), T = C - 90. [aggregation=sum]
            atom :- noisyor(a, b).
            call :- noisyor(a(), b).
            any(X).
            few(X) :- left(X), count{Y : e(X,Y), Y != 'X'} < 2, top(1){Z : e(X,Z)}, min{Y : f(X,Y)} > 0.
            size :- any(X). [aggregation=count]
            link(X,Y) :- left(X), right(X), @in(Y,u,v).""")

    def value(self, example):
        self.write("data.txt", example)
        return self.model.values("data.txt")[0][0]

    def test_times_move_by_whole_days_exactly(self):
        """The number of days passed 2^14 in November 2014, and so lost a binary digit of its fraction."""
        self.assertEqual(self.value("edge :- cut('2015-01-18 10:00:07'), at('2014-10-20 10:00:07')."), 1)

    def test_times_have_zones(self):
        times = ("2024-03-02T23:10Z", "2024-03-03T01:10:00+02:00", "2024-03-02 17:40-05:30", "2024-03-02T23:10+01:00")
        facts = ", ".join(f"{2**k} at('{time}')" for k, time in enumerate(times))
        self.assertEqual(self.value(f"edge :- cut('2024-05-31 23:10'), {facts}."), 1 + 2 + 4)

    def test_explain_fills_in_the_keys_of_an_aggregate(self):
        self.write("data.txt", "few(a), few(b) :- left(a), left(b), e(a,u), e(a,'X'), f(a,5), e(b,u).")
        proved, failed = ([s.get("literal") for s in r["steps"]] for r in self.model.json("explain", "data.txt"))
        for literal in ("count{Y : e(a, Y), Y != 'X'} = 1", "top(1){Z : e(a, Z)}", "min{Y : f(a, Y)} = 5"):
            self.assertIn(literal, proved)
        self.assertEqual(failed[-1], "min{Y : f(b, Y)}")

    def test_noisyor_of_constants_is_an_atom(self):
        facts = "3 noisyor(a,b), 0.5 a, 0.5 b"
        self.assertEqual([self.value(f"{query} :- {facts}.") for query in ("atom", "call")], [3, 0.75])

    def test_half_a_rule_adds_nothing_to_the_domain(self):
        """The plan that ranks `link` has a rule for each of its two sides."""
        self.assertEqual(self.value("size :- left(c)."), 1)


class Choosing(Tools, support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(CHOOSING)
        cls.write("data.txt", ITEMS)

    def setUp(self):
        self.require_clingo()

    def test_explain_names_the_set(self):
        self.assertRegex(
            self.model.run("explain", "data.txt", "--random-weights").stdout, r"answer set \d of 2: \{in\("
        )

    def test_no_answer_set_is_an_error(self):
        self.write("none.txt", "1 worth :- other.")
        self.assertIn("no answer set", self.model.run("predict", "none.txt", "--random-weights", status=1).stderr)

    def test_too_many_answer_sets_are_an_error(self):
        free = self.compile(CHOOSING.replace("!= 1", "> 17"), name="free")
        self.write("many.txt", f"1 worth :- {', '.join(f'item({k})' for k in range(17))}.")
        self.assertRegex(
            free.run("predict", "many.txt", "--random-weights", status=1).stderr, "more than 100,?000 answer sets"
        )

    def test_a_missing_solver_is_named(self):
        said = self.model.run(
            "predict", "data.txt", "--random-weights", env={"LRNN_CLINGO": str(self.folder / "absent.so")}, status=1
        ).stderr
        self.assertRegex(said, "clingo.*gringo")
