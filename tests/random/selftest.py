#!/usr/bin/env python3
"""Tests of the judge, which need no lrnnc: the reference on random programs, the generator, comparer and shrinker."""

import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from compare import Comparison, differs
from disguise import disguised
from generator import answer, bundle
from product import Mismatch
from program import Program, template_lines, write_data, write_sample, write_template
from reference.learning import Model, Training, ground
from reference.logic import Logic
from reference.neurons import Network
from reference.parser import TemplateParser, read_data, read_entries, read_template
from reference.syntax import Invalid, Value
from shrink import shrink
from translation import agrees_with_clingo


def written(text, examples, preset="linear", training=None):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "examples.txt")
        path.write_text(examples, encoding="utf-8")
        return Program("p", TemplateParser(text, preset).parse(), read_data(path), training)


def flat(rows):
    return [number for row in rows for number in row]


class RandomPrograms(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.bundles = [bundle(seed) for seed in range(5)]
        cls.programs = [pair for pairs in cls.bundles for pair in pairs]

    def test_a_shared_template_reads_back_to_the_same_values(self):
        for pairs in self.bundles:
            with tempfile.TemporaryDirectory() as scratch:
                folder, programs = Path(scratch), [program for program, _ in pairs]
                template = read_template(folder / write_template(folder, programs), programs[0].template.preset)
                network = Network(
                    template, [facts for _, facts in read_entries(folder / write_sample(folder, programs))]
                )
                for program, answers in pairs:
                    data = read_data(*(folder / name for name in write_data(folder, program)))
                    got = Model(network).predict(ground(network, data))
                    self.assertFalse(differs(flat(got), flat(answers.before), 1e-12), program.name)

    def test_disguise_changes_no_value(self):
        for program, answers in self.programs:
            got = answer(disguised(program, answers)).before
            self.assertFalse(differs(flat(got), flat(answers.before), 1e-9), program.name)

    def test_gradients_match_central_differences(self):
        def loss(key, shift):
            shape, numbers = key[0].value
            model.learned = {key: Value(shape, tuple(x + shift * (k + 1) for k, x in enumerate(numbers)))}
            targets = flat(query.target.numbers for query in queries)
            return sum((y - t) ** 2 for y, t in zip(flat(model.predict(queries)), targets, strict=True))

        step, smooth = 1e-8, 0
        for program, answers in self.programs:
            model, queries = Model(answers.network), answers.queries
            for key, gradient in list(model.gradients(queries, "mse").items())[:4]:
                left, middle, right = (loss(key, shift) for shift in (-step, 0, step))
                tolerance = 1e-4 * (1 + middle) * len(gradient)
                if abs(left - 2 * middle + right) / step < tolerance:  # else it is at a kink
                    slope = sum(g * (k + 1) for k, g in enumerate(gradient))
                    self.assertAlmostEqual((right - left) / (2 * step), slope, delta=tolerance, msg=program.name)
                    smooth += slope != 0
        self.assertGreater(smooth, len(self.programs))

    def test_shrinking_leaves_only_what_fails(self):
        def fails(program):
            try:
                answer(program)
            except Invalid:
                return False
            return any("=relu" in line for line in template_lines(program.template))

        program = next(program for program, _ in self.programs if fails(program) and len(program.template.rules) > 3)
        small = shrink(program, fails)
        self.assertTrue(fails(small))
        self.assertLessEqual(len(small.template.rules), 2)
        self.assertEqual(len(small.data.queries), 1)


class Readings(unittest.TestCase):
    """Points that no conformance case shows."""

    def test_an_embedding_is_learned_per_head_and_is_zero_if_never_seen(self):
        program = written("0.5 @embed_x(X) :- *p(X).", "1 embed_x(a), 0 embed_x(b), 0 embed_x(c) :- p(a), p(b), p(c).")
        answers = answer(program)
        model = Model(answers.network)
        model.train(answers.queries[:2], Training(lr=0.25))
        self.assertEqual(answers.before, [[0.5], [0.5], [0.5]])
        self.assertEqual(model.predict(answers.queries), [[0.75], [0.25], [0.0]])

    def test_the_domain_waits_for_rules_that_add_constants(self):
        text = "n :- all(X). [aggregation=count] all(X) :- a. slot(S) :- a, @in(S,u,v). end(w) :- slot(u), !b."
        self.assertEqual(answer(written(text, "n :- a, p(c).")).before, [[4.0]])

    def test_a_constant_that_refutes_its_own_rule_leaves_no_answer_set(self):
        with self.assertRaisesRegex(Invalid, "no answer set"):
            answer(written("all(X) :- a. end(w) :- a, !all(w).", "all(c) :- a, p(c)."))

    def test_a_variable_that_is_computed_with_needs_a_value(self):
        """Also within braces. Else the generator and the shrinker would make programs that lrnnc must refuse."""
        for body in ("Z > 1, !p(Z)", "sum{P : p(P), P > Z} > 0", "count{P : !p(P)} > 0", "count{P + Z : p(P)} > 0"):
            with self.subTest(body), self.assertRaisesRegex(Invalid, "without a value"):
                answer(written(f"q :- a, {body}.", "q :- a, p(1)."))

    def test_a_key_that_only_braces_hold_ranges_over_the_domain(self):
        self.assertEqual(answer(written("q(X) :- a, count{Y : e(X,Y)} = 0.", "q(c) :- a, e(b,c).")).before, [[1.0]])
        with self.assertRaisesRegex(Invalid, "computed numbers"):
            answer(written("e(N,Y) :- p(Y), N = Y + 1. q(X) :- a, count{Y : e(X,Y)} = 0.", "q(1) :- a, p(1)."))


class Translation(unittest.TestCase):
    def agrees(self, text, judged):
        program = written(text, "q :- a, p(1), p(3), p(0.5).")
        (query,) = answer(program).queries
        logic = Logic(TemplateParser(judged, "linear").parse().rules)
        return agrees_with_clingo(logic, program.data.examples[0], query.world)

    def test_a_difference_in_one_atom_is_a_mismatch(self):
        text = "q :- a. total(S) :- a, S = sum{X : p(X)}. best(X) :- top(2){X : p(X)}."
        self.assertTrue(self.agrees(text, text))
        for other in (text.replace("sum", "max"), text.replace("top(2)", "top(1)"), f"{text} u :- a, !v. v :- a, !u."):
            with self.subTest(other), self.assertRaises(Mismatch):
                self.agrees(text, other)


class Excuses(unittest.TestCase):
    def compare(self, text, examples, got):
        program = written(text, examples)
        comparison = Comparison(SimpleNamespace(in_doubles=False), program, answer(program))
        comparison.expect("values", got, comparison.answers)
        return comparison.excused

    def test_a_small_error_at_a_steady_point_is_a_mismatch(self):
        with self.assertRaises(Mismatch):
            self.compare("q :- 0.3 a, -0.1 b.", "q :- a, b.", [[0.2001]])

    def test_the_wrong_side_of_an_exact_tie_is_a_mismatch(self):
        with self.assertRaises(Mismatch):
            self.compare("q :- v(X). [aggregation=max]", "q :- [0,1] v(a), [1,0] v(b).", [[0.0, 1.0]])

    def test_either_side_of_a_step_is_excused(self):
        text = "q :- 0.3 a, -0.1 a, -0.2 a. [transformation=signum]"
        self.assertEqual(self.compare(text, "q :- a.", [[1.0]]), {"values"})


if __name__ == "__main__":
    result = unittest.main(exit=False).result
    failed = len(result.failures) + len(result.errors)
    print(f"{result.testsRun - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)
