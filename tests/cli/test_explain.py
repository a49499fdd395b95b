"""`explain` and `predict --show`, and the internal rules that `ground` must not show."""

import itertools
import math
import os
import re
import shutil
import unittest

import support

TEMPLATE = """[preset=linear]
[[0.3, -0.2], [0.5, 0.4]] h(X) :- [[0.7, 0.1], [-0.6, 0.9]] f(Y), *e(X,Y), s(X). [transformation=tanh, aggregation=sum]
g(X) :- [[0.2, -0.8], [0.4, 0.3]] f(Y), *e(X,Y). [aggregation=avg]
top :- [1,2| 0,0: 0.9, 0,1: -0.4] h(X), [1,2| 0,0: 0.5, 0,1: 0.6] g(X). [transformation=sigmoid, aggregation=max]
attention(X,Y) :- s(Y), *e(X,Y), !stop(Y,_). [aggregation=softmax(agg_terms=[Y])]
reach(X) :- start(X).
reach(Y) :- reach(X), *next(X,Y).
ring(X) :- *e(X,Y), *e(Y,X), @neq(X,Y).
cyclic :- s(X), *ring(X).
age(P) :- *born(P,B), *now(N), @sub_eval(N,B).
root(X) :- s(X). [transformation=sqrt]
roots :- root(X).
cat(X) :- s(cat:X).
every(X) :- start(a).
both(X) :- s(X), start(X).
0.25 colour(red).
"""
EDGES = "e(a,b), e(b,a), e(a,c), e(c,c)"
VALUES = {"f(a)": [1, 0], "f(b)": [1, 0], "f(c)": [-0.5, 2], "s(a)": [0.5], "s(b)": [0.5], "s(c)": [1]}


def graph(values):
    written = (f"{value if len(value) > 1 else value[0]} {fact}" for fact, value in values.items())
    return f"{', '.join(written)}, {EDGES}"


def children(report, parent):
    return [step for step in report["steps"] if step["parent"] == parent]


def literals(report, kind):
    return [step["literal"] for step in report["steps"] if step["kind"] == kind]


class Explain(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE, "--double")
        cls.write("graph.txt", f"{graph(VALUES)}.")

    def explain(self, query, *options, facts=None):
        data = self.write("facts.txt", facts) if facts else "graph.txt"
        (report,) = self.model.json("explain", data, "--query", query, *options)
        return report

    def predict(self, query, *examples):
        return self.model.values(self.write("asked.txt", "".join(f"{query} :- {facts}.\n" for facts in examples)))

    def test_every_atom_has_its_predicted_value(self):
        report = self.explain("top", "--breadth", 9, "--steps", 99)
        atoms = {
            step["literal"]: step["value"] for step in report["steps"] if step["kind"] == "atom" and "value" in step
        }
        self.assertLessEqual({"top", "h(a)", "g(b)", "f(c)"}, atoms.keys())
        self.assert_close(list(atoms.values()), self.predict(", ".join(atoms), graph(VALUES)), 1e-12)

    def test_a_grounding_has_the_value_of_its_rule_neuron_though_the_matrix_is_applied_after_the_average(self):
        by_neighbour = {step["substitution"]["Y"]: step["value"] for step in children(self.explain("g(a)"), 0)}
        self.assert_close([by_neighbour["b"], by_neighbour["c"]], [[0.2, 0.4], [-1.7, 0.4]], 1e-12)

    def test_gradients_match_central_differences_even_for_facts_of_equal_value(self):
        step, places = 1e-6, [(fact, k) for fact, value in VALUES.items() for k in range(len(value))]
        nudged = [
            graph(VALUES | {fact: [x + shift * (i == k) for i, x in enumerate(VALUES[fact])]})
            for fact, k in places
            for shift in (step, -step)
        ]
        for query, element in (("top", 1), ("h(a)", 2), ("g(a)", 1), ("attention(a,b)", 1)):
            values = [value[element - 1] for value in self.predict(query, *nudged)]
            slopes = [(up - down) / (2 * step) for up, down in zip(values[::2], values[1::2], strict=True)]
            facts = self.explain(query, "--element", element, "--facts", 99)["facts"]
            gradients = {fact["fact"]: fact["gradient"] for fact in facts if "gradient" in fact}
            self.assertTrue(any(slopes))
            self.assert_close([[gradients.get(fact, [0, 0])[k] for fact, k in places]], [slopes], 1e-7)

    def test_the_strongest_comes_first_and_the_losers_of_a_maximum_only_on_request(self):
        report = self.explain("top")
        (winner,) = children(report, 0)
        self.assertEqual(report["steps"][0]["omitted"], 2)
        self.assert_close([winner["value"]], [report["value"]], 1e-12)
        self.assertEqual([step["effect"] != 0 for step in children(self.explain("top", "--breadth", 3), 0)], [1, 0, 0])
        for ranked in (report["facts"], children(self.explain("g(a)"), 0)):
            effects = [abs(item["effect"]) for item in ranked]
            self.assertEqual(effects, sorted(effects, reverse=True))

    def test_a_hidden_fact_has_the_effect_of_its_grounding(self):
        facts = {fact["fact"]: fact for fact in self.explain("g(a)", "--element", 1)["facts"]}
        self.assertEqual(facts["e(a,c)"].keys(), {"fact", "effect"})
        self.assert_close([[facts["e(a,c)"]["effect"], facts["e(a,b)"]["effect"]]], [[-1.7 / 2, 0.2 / 2]])

    def test_a_hidden_atom_is_proved_down_to_its_facts(self):
        report = self.explain("cyclic", facts="3 s(a), s(c), e(a,c), e(a,b), e(b,a), e(c,c).")
        self.assertEqual(literals(report, "atom"), ["cyclic", "s(a)", "ring(a)", "e(a,b)", "e(b,a)"])
        self.assertEqual(literals(report, "test"), ["@neq(a,b)"])
        self.assertEqual({f["fact"]: f["effect"] for f in report["facts"]}, {"s(a)": 3, "e(a,b)": 3, "e(b,a)": 3})

    def test_a_failure_is_followed_into_derived_literals(self):
        report = self.explain("cyclic", facts="s(a), s(b), e(b,b).")
        self.assertFalse(report["derived"])
        self.assertEqual(literals(report, "failure"), ["cyclic", "ring(a)", "e(a,Y)"])
        report = self.explain("ring(b)", facts="e(b,a), e(b,b).")
        self.assertEqual(children(report, 0)[0]["substitution"], {"X": "b", "Y": "b"})
        self.assertEqual(literals(report, "failure"), ["ring(b)", "@neq(b,b)"])

    def test_a_typed_variable_takes_only_its_type(self):
        facts = "s(pet:a), s(b), e(a,b)."
        self.assertEqual(self.model.run("predict", "-", "--show", "s(pet:X)", stdin=facts).stdout, "1\ts(a)\t1\n")
        self.assertNotIn("s(b)", self.model.run("explain", "-", "--query", "s(pet:X)", stdin=facts).stdout)
        for query in ("s(toy:X)", "root(b:X)"):
            printed = self.model.run("explain", "-", "--query", query, stdin=facts).stdout
            self.assertIn("(atoms match, but none has the types of the query's variables)", printed)

    def test_each_kind_of_failure_names_its_cause(self):
        facts = "s(b), e(a,b), stop(b,z), start(a), next(p,q), next(q,p)."
        for query, line in {
            "attention(a,b)": "!stop(b,_) fails  (the negated atom is true)",
            "cat(b)": "cat:b fails  (the constant lacks that type)",
            "every(nobody)": "nobody fails  (no true atom has such a constant)",
            "reach(p)": "reach(p) fails  (explained elsewhere)",
            "both(X)": "start(b) fails  (no fact matches)",
        }.items():
            self.assertIn(line, self.model.run("explain", "-", "--query", query, stdin=facts).stdout)

    def test_no_output_shows_what_the_compiler_added(self):
        self.write("inner.txt", f"attention(a,b), age(ann) :- {graph(VALUES)}, born(ann,1990), now(2020).")
        for command, options in itertools.product(("explain", "ground"), ([], ["--dot"], ["--json"])):
            printed = self.model.run(command, "inner.txt", *options).stdout
            self.assertNotRegex(printed, r":(score|peak|total)|'@|V0|stop\(.\)")
            self.assertTrue(options == ["--json"] or "@sub_eval(2020,1990)" in printed, printed)
        (counts,) = self.model.json("ground", "inner.txt")
        self.assertEqual([(r["atoms"], r["groundings"]) for r in counts["rules"] if "softmax" in r["rule"]], [(2, 2)])
        self.assertIn("attention(a,c) :- s(c).", self.model.run("ground", "inner.txt").stdout)

    def test_a_long_proof_is_cut_at_the_depth_or_else_printed_whole(self):
        length = 30000
        chain = f"start(0), {', '.join(f'next({i},{i + 1})' for i in range(length))}."
        self.assertEqual(len(self.explain(f"reach({length})", "--depth", 2, facts=chain)["steps"]), 7)
        printed = self.model.run("explain", "facts.txt", "--query", f"reach({length})", "--depth", 2 * length).stdout
        self.assertIn("start(0) = 1", printed)
        self.assertLess(max(map(len, printed.splitlines())), 200)

    def test_the_example_is_the_one_that_suits_the_query(self):
        self.write("three.txt", "root(a) :- s(a).\nroot(b) :- s(b), s(c), s(d), e(y,z).\nroot(c) :- s(c).")
        for options, wanted in {
            (): (1, "root(a)"),
            ("--example", 3): (3, "root(c)"),
            ("--query", "root(c)"): (3, "root(c)"),
            ("--query", "root(d)."): (2, "root(d)"),
            ("--query", "root(z)"): (2, "root(z)"),
            ("--query", "root(c)", "--example", 1): (1, "root(c)"),
        }.items():
            reports = self.model.json("explain", "three.txt", *options)
            self.assertEqual([(report["example"], report["query"]) for report in reports], [wanted])

    def test_bad_requests_are_refused_with_their_cause(self):
        for options, message in {
            ("--query", "rech(a)"): "no predicate 'rech/1'; did you mean 'reach/1'?",
            ("--query", "top, roots"): "--query takes one atom",
            ("--query", ""): "--query takes one atom",
            ("--query", "h(a"): "--query:1:",
            ("--query", "top", "--example", 2): "graph.txt has no example 2",
            ("--query", "h(a)", "--element", 3): "there is no element 3",
            (): "name one with --query",
        }.items():
            done = self.model.run("explain", "graph.txt", *options, status=1)
            self.assertIn(message, done.stderr)
            self.assertEqual(done.stdout, "")

    def test_a_nan_is_traced_to_its_rule(self):
        self.write("negative.txt", "roots :- 4 s(a), -1 s(b).")
        for command in (["explain"], ["predict", "--show", "roots"]):
            done = self.model.run(*command, "negative.txt", status=1)
            self.assertIn("a NaN first arises in root(b), by the rule at model.lrnn:11:1", done.stderr)

    def test_names_stay_text(self):
        name = "'a \"b\" \\n &amp; <é>'"
        self.assertEqual(literals(self.explain("roots", facts=f"s({name})."), "atom")[-1], f"s({name})")
        dot = self.model.run("explain", "facts.txt", "--query", "roots", "--dot").stdout
        self.assertIn(r"s('a \"b\" \\n &amp;amp; <é>')", dot)

    def test_dot_is_utf8_whatever_the_file_is_called(self):
        try:
            model = self.compile("q :- a.", name=os.fsdecode(b"caf\xe9"))
        except OSError:
            self.skipTest("the file system takes only UTF-8")
        self.assertIn("caf?.lrnn:1:1", model.run("explain", "-", "--dot", stdin="q :- a.").stdout)
        self.assertNotIn("\ufffd", model.run("ground", "-", "--dot", stdin="q :- a.").stdout)

    @unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
    def test_graphviz_draws_each_step(self):
        for query in ("top", "ring(c)"):
            dot = self.model.run("explain", "graph.txt", "--query", query, "--dot").stdout
            drawn = support.run("dot", "-Tplain", stdin=dot).stdout
            self.assertEqual(len(re.findall("(?m)^node ", drawn)), len(self.explain(query)["steps"]))

    def test_show_prints_a_predicate_as_if_it_were_asked(self):
        asked = self.model.run("predict", self.write("all.txt", f"h(X) :- {graph(VALUES)}.")).stdout
        self.assertEqual(len(asked.splitlines()), 3)
        for wanted in ("h", "h/1", "h(X)"):
            self.assertEqual(self.model.run("predict", "graph.txt", "--show", wanted).stdout, asked)
        rows = self.model.json("predict", "graph.txt", "--show", "attention(a,Y)")
        self.assertEqual([row["query"] for row in rows], ["attention(a,b)", "attention(a,c)"])
        self.assertTrue(math.isclose(sum(row["value"][0] for row in rows), 1))
        self.assertEqual(self.model.run("predict", "graph.txt", "--show", "colour").stdout, "1\tcolour(red)\t0.25\n")
        self.assertIn("did you mean", self.model.run("predict", "graph.txt", "--show", "color", status=1).stderr)


class Demo(support.TestCase):
    def test_the_carbon_and_halogen_are_named(self):
        support.run(support.ROOT / "examples/halogens/demo.py", self.folder, env={"LRNNC": str(support.LRNNC)})
        model = support.Trainer(self.folder / "halogens")
        molecules = (self.folder / "test.txt").read_text(encoding="utf-8").splitlines()[:100]
        positives = [(number, text) for number, text in enumerate(molecules, 1) if text.startswith("1")]
        self.assertEqual(len(positives), 50)
        for number, text in positives:
            (report,) = model.json("explain", "test.txt", "--weights", "halogens.safetensors", "--example", number)
            element = {atom: name for name, atom in re.findall(r"(\w+)\((a\d+)\)", text)}
            with self.subTest(molecule=number):
                pair = next(step["substitution"] for step in report["steps"] if "Y" in step.get("substitution", {}))
                carbon, halogen = sorted(pair.values(), key=lambda atom, element=element: element[atom] != "c")
                self.assertEqual(element[carbon], "c")
                self.assertIn(element[halogen], ("f", "cl", "br"))
                self.assertIn(f"bond({carbon},{halogen})", text)
                strongest = [fact["fact"] for fact in report["facts"] if fact["effect"] > 0][:4]
                self.assertLessEqual({f"c({carbon})", f"{element[halogen]}({halogen})"}, set(strongest))
