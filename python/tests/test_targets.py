"""Several targets, with gaps."""

import lrnn
import numpy as np
from common import TestCase, needs

TEMPLATE = """[preset=linear]
cracked :- {1} a.
cracked/0 [transformation=sigmoid]
bend :- {1} b.
"""
QUERY = ["cracked", "bend"]
A, B = np.random.default_rng(0).normal(size=(2, 24))
TUPLES = [{"a": a, "b": b} for a, b in zip(A, B, strict=True)]
STRINGS = [f"{a} a, {b} b" for a, b in zip(A, B, strict=True)]
FULL = np.column_stack([A > 0, 3 * B])
Y = FULL.copy()
Y[::3, 0] = Y[1::4, 1] = np.nan


def model(**options):
    return lrnn.Model(TEMPLATE, query=QUERY, epochs=100, lr=0.1, **options)


class Gaps(TestCase):
    def test_a_gap_is_predicted_but_not_learned_or_scored(self):
        for X in TUPLES, STRINGS:
            fitted = model().fit(X, Y)
            values, metrics = fitted.predict(X), fitted.evaluate(X, Y)["targets"]
            self.assert_near(np.column_stack([values[:, 0] > 0.5, values[:, 1]]), FULL, 0.05)
            self.assertEqual({name: own["queries"] for name, own in metrics.items()}, {"cracked/0": 16, "bend/0": 18})
            self.assert_near(fitted.score(X, Y), (metrics["cracked/0"]["accuracy"] + metrics["bend/0"]["r2"]) / 2)
            self.assertEqual([query.text for query in fitted.ground(X).queries[:3]], ["cracked", "bend", "cracked"])

    @needs("pandas")
    def test_every_spelling_of_a_gap(self):
        import pandas as pd

        fitted, frame = model().fit(TUPLES, Y), pd.DataFrame(Y, columns=QUERY)
        wanted = fitted.evaluate(TUPLES, Y)
        nones = [[None if np.isnan(cell) else cell for cell in row] for row in Y]
        for y in (
            nones,
            np.ma.masked_array(FULL, np.isnan(Y)),
            frame,
            frame.astype({"cracked": "boolean", "bend": "Float64"}),
        ):
            self.assertEqual(fitted.evaluate(TUPLES, y), wanted)
        self.assertRaisesRegex(lrnn.InputError, "columns of y are", fitted.evaluate, TUPLES, frame[QUERY[::-1]])

    def test_data_and_its_files_keep_the_gaps(self):
        data = lrnn.Data.from_tuples(TUPLES).add_queries("cracked", target=Y[:, 0]).add_queries("bend", target=Y[:, 1])
        fitted, files = model().fit(TUPLES, Y), data.write(self.folder / "gaps")
        self.assertIn("example(0) :- ? cracked.", files.queries.read_text())
        for X in data, files:
            self.assert_near(fitted.score(X), fitted.score(TUPLES, Y))
        self.assertIn("[1.0, ?] v", lrnn.Data().add_queries("v", target=[[1, None]]).text().queries)

    def test_weights_and_folds_are_given_for_each_example(self):
        spoilt, is_sound = Y.copy(), np.arange(24) % 2
        spoilt[::2, 1] = 50
        for X in TUPLES, STRINGS:
            self.assert_near(model().fit(X, spoilt, is_sound).weights["bend/0.rule1.b"], [[3]], 0.05)
            scores = model().cross_validate(X, Y, folds=is_sound)["targets"]
            self.assertGreater(min(scores["cracked/0"]["accuracy"], scores["bend/0"]["r2"]), 0.99)

    def test_each_target_keeps_the_task_that_it_was_fitted_to(self):
        fitted, y = model().fit(TUPLES, Y), np.column_stack([A > 0, B > 0]).astype(float)
        r2 = 1 - np.mean((fitted.predict(TUPLES)[:, 1] - y[:, 1]) ** 2) / y[:, 1].var()
        self.assert_near(fitted.score(TUPLES, y), (1 + r2) / 2)

    def test_targets_may_be_told_by_a_constant(self):
        template = "[preset=linear] 'y y'(X, 'a, b') :- a, *it(X). 'y y'(X, b) :- 2 b, *it(X)."
        data = lrnn.Data.from_tuples(TUPLES).add_facts("it", "m")
        for name, target in ("a, b", A), ("b", B + 100):
            data.add_queries("y y", "m", name, example=range(24), target=target)
        fitted = lrnn.Regressor(template)
        self.assert_near(fitted.score(data), (2 - np.mean((B - 100) ** 2) / B.var()) / 2)
        points = fitted.report(data).figures["predictions-and-targets-y-y-_-a-b"].figure.axes[0].collections[0]
        self.assert_near(points.get_offsets()[:, 1], A)

    def test_y_must_have_the_columns(self):
        for y in Y.T, Y[:, 0], Y.ravel():
            self.assertRaisesRegex(lrnn.InputError, "have the shape", model().fit, TUPLES, y)

    def test_gradients_are_laid_out_like_predictions(self):
        fitted = model().fit(TUPLES, Y)
        fitted.ground(TUPLES).backward(np.tile([0, 1], (24, 1)))
        self.assert_near([fitted.weights.gradient(name).item() for name in fitted.weights], [0, B.sum()])

    def test_the_report_draws_each_target_without_its_gaps(self):
        report = model().set_params(epochs=3).fit(TUPLES, Y).report(TUPLES, Y)
        points = report.figures["predictions-and-targets-bend-0"].figure.axes[0].collections[0].get_offsets()
        self.assert_near(points[:, 0], Y[~np.isnan(Y[:, 1]), 1])
        curve = report.figures["roc-curve-cracked-0"].figure.axes[0].lines[0].get_xydata()
        self.assertEqual(len(curve), 17)
        self.assertIn("<tr><th>cracked/0<td>16<td>", report.html)
