"""The task is fixed by `fit`: Classifier, Regressor, and Model's score."""

import os
import pickle
import sys
import warnings
from unittest import mock

import lrnn
import numpy as np
import support
from common import TestCase, needs

TEMPLATE = """[preset=linear]
x/0 [shape=3]
one :- {1,3} x.
other :- {1,3} x.
two :- {2,3} x.
three :- {3,3} x.
sure :- {1,3} x.
sure/0 [transformation=sigmoid]
shares :- {3,3} x.
shares/0 [transformation=softmax]
"""


def points(count=60, seed=0):
    """Synthetic points of the plane, with a constant third element."""
    places = np.random.default_rng(seed).normal(size=(count, 2))
    places += 0.3 * np.sign(places)
    return [{("x",): [*place, 1]} for place in places], places


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def estimator(kind, query, **options):
    return kind(TEMPLATE, query=query, **({"epochs": 60, "lr": 0.1} | options))


class Quiet(TestCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", "(?s).*(unfired-rule|unreached-weight)")
        self.X, self.places = points()


class Classes(Quiet):
    def values(self, model, X):
        model.save(self.folder / "weights")
        return lrnn.Model(TEMPLATE, query=model.query).load(self.folder / "weights").predict(X)

    def test_two_classes_from_logits_or_from_a_sigmoid(self):
        y = np.where(self.places[:, 0] > 0, "toxic", "safe")
        for query, link, loss in ("one", sigmoid, "logits"), ("sure", np.asarray, "xent"):
            with self.subTest(query):
                model = estimator(lrnn.Classifier, query, epochs=10).fit(self.X, y)
                self.assertEqual(
                    (model.classes_.tolist(), model.training_["options"]["loss"]), (["safe", "toxic"], loss)
                )
                self.assertEqual(model.predict(self.X).tolist(), y.tolist())
                toxic = link(self.values(model, self.X))
                self.assert_near(model.predict_proba(self.X), np.column_stack([1 - toxic, toxic]))
                self.assert_near(sigmoid(model.decision_function(self.X)), toxic)
                self.assertEqual((model.score(self.X, y), model.evaluate(self.X, y)["accuracy"]), (1, 1))

    def test_saturated_probabilities_do_not_tie_as_decisions(self):
        model = lrnn.Classifier("[preset=linear] 1 q :- x. q :- fixed. q/0 [transformation=sigmoid]", query="q")
        warnings.filterwarnings("ignore", "(?s).*missing-predicate")
        self.assert_near(model.decision_function(["2 fixed", "2 x"]), [2, 2])  # the first has no network
        self.assert_near(model.decision_function(["40 x", "50 x", "-900 x"]), [40, 50, -900])
        with self.assertWarnsRegex(lrnn.LrnnWarning, "underivable"):
            self.assert_near(model.predict_proba([{"x": 0}, {}]), [[0.5, 0.5], [1, 0]])
            self.assertEqual(model.predict([{"x": 1}, {}]).tolist(), [1, 0])

    def test_more_classes(self):
        y = np.where(self.places[:, 0] > 0, 7, np.where(self.places[:, 1] > 0, -2, 40))
        for query in "three", "shares":
            with self.subTest(query):
                model = pickle.loads(pickle.dumps(estimator(lrnn.Classifier, query).fit(self.X, y)))
                self.assertEqual((model.classes_.tolist(), model.predict(self.X).tolist()), ([-2, 7, 40], y.tolist()))
                odds = np.exp(model.decision_function(self.X))
                self.assert_near(model.predict_proba(self.X), odds / odds.sum(axis=1, keepdims=True))

    def test_a_class_that_fit_never_saw_is_missed_and_weights_count(self):
        y = np.where(self.places[:, 0] > 0, "b", "a")
        model = estimator(lrnn.Classifier, "one").fit(self.X, y)
        self.assertEqual(model.score(self.X[:3], [y[0], "c", None], sample_weight=[3, 1, 9]), 0.75)

    def test_numbered_classes_need_not_all_occur(self):
        y = 2 * (self.places[:, 0] > 0)
        model = estimator(lrnn.Classifier, "three").fit(self.X, y)
        self.assertEqual((model.classes_.tolist(), model.score(self.X, y)), ([0, 1, 2], 1))
        model = estimator(lrnn.Classifier, "one").partial_fit(self.X[:2], ["b", "b"], classes=["b", "a"])
        self.assertEqual(model.classes_.tolist(), ["a", "b"])

    def test_columns_with_gaps(self):
        full = np.column_stack([self.places > 0, self.places[:, 0] < 0]).astype(float)
        y = full.copy()
        y[::3, 0] = y[1::4, 1] = y[::5, 2] = np.nan
        for query, count in ("three", 3), (["one", "other"], 2):
            with self.subTest(query):
                model = estimator(lrnn.Classifier, query).fit(self.X, y[:, :count])
                self.assert_near(model.predict(self.X), full[:, :count])
                yes = np.column_stack([table[:, 1] for table in model.predict_proba(self.X)])
                self.assert_near(yes, sigmoid(self.values(model, self.X)))
                self.assert_near(sigmoid(model.decision_function(self.X)), yes)
                self.assertEqual(model.score(self.X, y[:, :count]), 1)

    def test_columns_of_other_types_and_sizes(self):
        y = [[bool(b > 0), "east" if a > 0 else "north" if b > 0 else "south"] for a, b in self.places]
        model = estimator(lrnn.Classifier, ["one", "three"]).fit(self.X, [[None, np.nan], *y[1:]])
        self.assertEqual([classes.tolist() for classes in model.classes_], [[False, True], ["east", "north", "south"]])
        self.assertEqual(model.predict(self.X).tolist(), y)

    def test_data_may_hold_the_targets(self):
        y = (self.places[:, 0] > 0).astype(int)
        data = lrnn.Data.from_tuples(self.X).add_queries("one", target=y)
        for X in data, data.write(self.folder / "labelled"):
            model = estimator(lrnn.Classifier, None).fit(X)
            self.assertEqual((model.predict(X).tolist(), model.score(X)), (y.tolist(), 1))

    def test_its_numbers_are_classes_like_those_of_y(self):
        y = np.where(self.places[:, 0] > 0, 5, np.where(self.places[:, 1] > 0, -1, 2))
        data = lrnn.Data.from_tuples(self.X).add_queries("three", target=y)
        model = estimator(lrnn.Classifier, None).fit(data)
        self.assertEqual((model.predict(data).tolist(), model.score(data)), (y.tolist(), 1))

    def test_cross_validation_and_report_take_classes(self):
        y = np.where(self.places[:, 0] > 0, "b", "a")
        model = estimator(lrnn.Classifier, "one", folds=2)
        self.assertGreater(model.cross_validate(self.X, y)["accuracy"], 0.9)
        self.assertFalse(hasattr(model, "classes_"))
        model.fit(self.X[:40], y[:40], validation=(self.X[40:], y[40:]))
        self.assertGreater(model.training_["validation"]["accuracy"], 0.9)
        self.assertEqual(model.report(self.X, y).metrics["accuracy"], model.score(self.X, y))

    def test_refusals_leave_the_model_as_it_was(self):
        y = np.where(self.places[:, 0] > 0, "b", "a")
        model = estimator(lrnn.Classifier, "one").fit(self.X, y)
        for cause, attempt in {
            "3 classes": lambda: model.fit(self.X, ["a", "b", "c"] * 20),
            "Regressor": lambda: model.fit(self.X, self.places[:, 0]),
            "60 queries": lambda: model.fit(self.X, [0, 1]),
            "2 columns": lambda: model.fit(self.X, self.places > 0),
            "must be 'logits'": lambda: estimator(lrnn.Classifier, "one", loss="mse").fit(self.X, y),
            "only some": lambda: estimator(lrnn.Classifier, ["one", "sure"]).fit(self.X, self.places > 0),
            "lrnn.Classifier": lambda: estimator(lrnn.Model, "one").fit(self.X, y),
        }.items():
            with self.subTest(cause):
                self.assertRaisesRegex(lrnn.InputError, cause, attempt)
        self.assertEqual(model.predict(self.X).tolist(), y.tolist())


class Tasks(Quiet):
    def test_a_model_that_was_fitted_to_numbers_scores_r2_on_zeros_and_ones(self):
        y = (self.places[:, 0] > 0).astype(float)
        for kind, fitted in (lrnn.Model, self.places[:, 0]), (lrnn.Regressor, y):
            model = estimator(kind, "one").fit(self.X, fitted)
            self.assert_near(model.score(self.X, y), 1 - np.mean((model.predict(self.X) - y) ** 2) / y.var())

    def test_a_model_that_was_fitted_to_classes_refuses_to_score_numbers(self):
        model = estimator(lrnn.Model, "sure").fit(self.X, self.places[:, 0] > 0)
        self.assertRaisesRegex(lrnn.InputError, "fitted to classes", model.score, self.X, sigmoid(self.places[:, 0]))

    def test_a_regressor_evaluates_zeros_and_ones_as_numbers(self):
        """With signs, facts and targets that are twice as large are no classes, and only the errors double."""
        labels = np.where(self.places > 0, 1.0, -1.0)
        labels[::7, 0] = np.nan
        twice = [{("x",): 2 * np.array(example["x",])} for example in self.X]
        for query, columns in ("one", 0), (["one", "other"], [0, 1]), ("three", [0, 1, 1]):
            model = estimator(lrnn.Regressor, query).fit(self.X, y := labels[:, columns])
            found, wanted = model.evaluate(self.X, y), model.evaluate(twice, 2 * y)
            parts = ([m, *m.get("targets", {}).values(), *m.get("elements", [])] for m in (found, wanted))
            for ours, doubled in zip(*parts, strict=True):
                self.assertEqual(ours.keys(), doubled.keys())
                for key in "rmse", "mae", "r2", "baseline_rmse", "baseline_mae", "baseline_r2":
                    self.assert_near(ours[key] * (1 if "r2" in key else 2), doubled[key])
        report = model.report(self.X, y)
        self.assert_near(report.metrics["r2"], found["r2"])
        self.assertIn("predictions-and-targets", report.figures)

    def test_a_regressor_minimises_squares_even_on_a_sigmoid(self):
        model = estimator(lrnn.Regressor, "sure").fit(self.X, self.places[:, 0] > 0)
        self.assertEqual(model.training_["options"]["loss"], "mse")


class Uncertainty(Quiet):
    def test_cross_validation_of_a_regressor_scores_zeros_and_ones_as_numbers(self):
        metrics = estimator(lrnn.Regressor, "one", folds=2).cross_validate(self.X, self.places[:, 0] > 0)
        self.assertEqual({"r2", "accuracy"} & metrics.keys(), {"r2"})

    def test_an_ensemble_gives_the_mean_and_the_spread_of_its_members(self):
        model = estimator(lrnn.Regressor, "three", ensemble=3, epochs=1, lr=0.001).fit(self.X, np.eye(60, 3))
        members = np.array([model.member(number).predict(self.X) for number in (1, 2, 3)])
        for same in model, pickle.loads(pickle.dumps(model)):
            self.assert_near(same.predict(self.X, return_std=True), [members.mean(axis=0), members.std(axis=0)])
        self.assertEqual([row["run"] for row in model.history_], [1, 2, 3])
        self.assertRaisesRegex(lrnn.InputError, "only an ensemble", model.member(2).spread, self.X)
        self.assertRaisesRegex(lrnn.InputError, "a whole fit", model.partial_fit, self.X, np.eye(60, 3))

    def test_a_predicted_variance_follows_the_noise(self):
        X = [{("x",): [noisy, 0, 1]} for noisy in [0, 1] * 200]
        y = 3 + np.random.default_rng(0).normal(size=400) * np.tile([0.5, 2], 200)
        model = estimator(lrnn.Regressor, "two", loss="gaussian", schedule="cosine").fit(X, y)
        wanted = [[y[::2].mean(), y[1::2].mean()], [y[::2].std(), y[1::2].std()]]
        self.assert_near(model.predict(X[:2], return_std=True), wanted, 0.03)
        self.assert_near(model.score(X, y), 1 - np.mean((model.predict(X) - y) ** 2) / y.var())
        self.assertRaisesRegex(lrnn.InputError, "log of a variance", model.set_params(query="one").fit, X, y)

    def test_sample_weights_count_in_every_way_of_training(self):
        X, y, weights = [{("x",): [0, 0, 1]}] * 8, [0.0, 4] * 4, [3, 1] * 4
        model = estimator(lrnn.Regressor, "one", batch=8, optimizer="sgd", lr=0.01, folds=2)
        self.assert_near(model.fit(X, y, weights).predict(X[:1]), [1], 1e-3)
        for _ in range(30):
            model.partial_fit(X, y, sample_weight=weights[::-1])
        self.assert_near(model.predict(X[:1]), [3], 1e-3)
        X = [{("x",): [0, i / 1e6, 1]} for i in range(8)]
        self.assert_near(model.cross_validate(X, y, sample_weight=weights)["rmse"], 5**0.5, 1e-2)
        self.assertRaisesRegex(lrnn.InputError, "all zero", model.fit, X, y, [0] * 8)

    def test_grounded_data_keeps_its_weights(self):
        model = estimator(lrnn.Regressor, "one", batch=8, optimizer="sgd", lr=0.01, folds=2)
        data = model.ground([{("x",): [0, i / 1e6, 1]} for i in range(8)], [0.0, 4] * 4)
        data.weigh([3, 1] * 4)
        self.assert_near(model.fit(data, sample_weight=[1, 3] * 4).predict(data), [3] * 8, 1e-2)
        self.assert_near(model.fit(data).predict(data), [1] * 8, 1e-2)
        self.assert_near(model.cross_validate(data)["rmse"], 5**0.5, 1e-2)

    def test_a_row_of_the_weight_0_is_as_good_as_absent(self):
        is_kept = np.arange(len(self.X)) % 3 > 0
        kept = [x for x, stays in zip(self.X, is_kept, strict=True) if stays]
        numbers, classes = np.where(is_kept[:, None], self.places, 1e6), (self.places[:, 0] > 0.5) & is_kept
        for kind, query, y, options in (
            (lrnn.Regressor, ["one", "other"], numbers, {"standardise": True, "l2": 1, "validation": 0.2}),
            (lrnn.Classifier, "one", classes, {"class_weights": "balanced", "weight_decay": 0.1}),
        ):
            for train in kind.fit, kind.partial_fit:
                weighed = train(estimator(kind, query, epochs=2, **options), self.X, y, sample_weight=is_kept)
                plain = train(estimator(kind, query, epochs=2, **options), kept, y[is_kept])
                self.assert_near(lrnn.Model.predict(weighed, self.X), lrnn.Model.predict(plain, self.X), 0)


class Exports(Quiet):
    def test_each_query_is_explained(self):
        model = estimator(lrnn.Regressor, ["one", "other"]).fit(self.X, self.places)
        for X in self.X[:3], ["[1, 2, 1] x", "[0, 1, 1] x"], model.ground(self.X[:2]):
            proofs = model.explain(X)
            self.assert_near([proof["value"][0] for proof in proofs], model.predict(X).ravel())
            self.assert_near([proof["facts"][0]["effect"] for proof in proofs], model.predict(X).ravel())
        self.assertEqual([proof["example"] for proof in model.explain(self.X[:2], "one")], [1, 2])
        self.assertRaises(lrnn.NotFittedError, estimator(lrnn.Model, "one").explain, self.X)

    def test_a_predictor_gives_the_models_values(self):
        model = estimator(lrnn.Regressor, "one", ensemble=2, epochs=1).fit(self.X, self.places[:, 0])
        source = model.to_predictor(self.folder / "line.c")
        support.run("cc", "-DLRNN_MAIN", source, "-lm", "-o", self.folder / "line")
        printed = support.run(self.folder / "line", self.write("new.txt", "one :- [1, 2, 1] x.")).stdout
        self.assert_near([float(printed.split()[-1])], model.predict(["[1, 2, 1] x"]))
        self.assertRaisesRegex(lrnn.Error, "mine.c", model.to_predictor, self.write("mine.c", "int mine;"))


class Unfitted(Quiet):
    def test_nothing_comes_from_random_weights_unless_asked_for(self):
        y = self.places[:, 0] > 0
        for kind in lrnn.Model, lrnn.Classifier, lrnn.Regressor:
            model = estimator(kind, "one")
            for method, *arguments in ("predict",), ("score", y), ("evaluate", y), ("report", y):
                with self.subTest(kind=kind, method=method):
                    self.assertRaisesRegex(lrnn.NotFittedError, "`fit`", getattr(model, method), self.X, *arguments)
            self.assertEqual(model.set_params(random_weights=True).predict(self.X).shape, (60,))

    def test_a_template_with_all_its_values_needs_no_fit(self):
        self.assert_near(lrnn.Model("[preset=linear] 0.5 q :- x.", query="q").predict(["3 x"]), [1.5])

    def test_scikit_learn_is_not_needed(self):
        script = (
            "import sys, lrnn\n"
            "model = lrnn.Classifier('[preset=linear] {1} q :- x.', query='q')\n"
            "print(*model.fit(['1 x', '-1 x'], ['a', 'b']).predict(['-2 x']), 'sklearn' in sys.modules)\n"
            "sys.modules['sklearn'] = None\n"
            "try: model.set_params(double=False, preset='linear').predict(['x'])\n"
            "except lrnn.NotFittedError: print('refused')\n"
        )
        self.assertEqual(support.run(sys.executable, "-c", script).stdout, "b False\nrefused\n")


@needs("sklearn")
class ScikitLearn(Quiet):
    def test_its_error_for_an_unfitted_model(self):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        model = estimator(lrnn.Regressor, "one")
        self.assertRaises(NotFittedError, check_is_fitted, model)
        with self.assertRaises(NotFittedError) as caught:
            model.predict(self.X)
        self.assertIsInstance(pickle.loads(pickle.dumps(caught.exception)), NotFittedError)
        check_is_fitted(model.fit(self.X, self.places[:, 0]))

    def test_scorers_work_and_folds_are_stratified(self):
        from sklearn.model_selection import GridSearchCV, cross_validate

        order = np.argsort(self.places[:, 0])
        X, y = [self.X[i] for i in order], self.places[order, 0] > 0
        scorers = ["accuracy", "roc_auc", "f1", "average_precision", "neg_log_loss"]
        scores = cross_validate(estimator(lrnn.Classifier, "one"), X, y, cv=2, scoring=scorers, error_score="raise")
        for name in scorers:
            self.assertGreater(scores[f"test_{name}"].min(), -0.5 if name == "neg_log_loss" else 0.8, name)
        search = GridSearchCV(
            estimator(lrnn.Classifier, "one"), {"l2": [1e6, 0]}, scoring="neg_log_loss", cv=2, n_jobs=2
        )
        with mock.patch.dict(os.environ, PYTHONWARNINGS="ignore"):
            self.assertEqual(search.fit(X, y).best_params_, {"l2": 0})

    def test_a_plain_model_stops_a_search_that_scores_classes(self):
        from sklearn.metrics import log_loss, make_scorer
        from sklearn.model_selection import GridSearchCV, cross_validate
        from sklearn.pipeline import make_pipeline

        model, y = estimator(lrnn.Model, "sure"), (self.places[:, 0] > 0).astype(int)
        for scoring in "accuracy", "roc_auc", "f1_macro", "neg_log_loss", ["r2", "matthews_corrcoef"]:
            for tried in model, make_pipeline(model):
                with self.assertRaisesRegex(ValueError, "use lrnn.Classifier"):
                    cross_validate(tried, self.X, y, cv=2, scoring=scoring)
        for scoring in None, "neg_mean_squared_error", make_scorer(log_loss, greater_is_better=False):
            search = GridSearchCV(model, {"lr": [1e-9, 0.1]}, scoring=scoring, cv=2).fit(self.X, y)
            self.assertEqual(search.best_params_, {"lr": 0.1})

    def test_nested_parameters_and_random_states(self):
        from sklearn.base import clone
        from sklearn.pipeline import make_pipeline

        defines = {"width": 2}
        model = lrnn.Regressor("[preset=linear]\n#let width = 1\nq :- {#width,3} x.", query="q", defines=defines)
        pipeline = clone(make_pipeline(model).set_params(regressor__defines__width=3))
        self.assertEqual((pipeline.get_params()["regressor__defines__width"], defines), (3, {"width": 2}))
        self.assertEqual(pipeline[0].weights["q/0.rule1.x"].shape, (3, 3))

        def fitted(**options):
            return (
                estimator(lrnn.Regressor, "one", epochs=1, **options).fit(self.X, self.places[:, 0]).predict(self.X)[0]
            )

        self.assertEqual(fitted(random_state=5), fitted(seed=5))
        random = np.random.RandomState(1)
        first, second = fitted(random_state=random), fitted(random_state=random)
        self.assertEqual(len({fitted(), first, second, fitted(random_state=np.random.RandomState(1))}), 3)

    def test_calibration_and_the_routing_of_weights(self):
        import sklearn
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.model_selection import cross_validate

        model, y = estimator(lrnn.Classifier, "one"), np.where(self.places[:, 0] > 0, "b", "a")
        for X in self.X, lrnn.Data.from_tuples(self.X):
            self.assertEqual(CalibratedClassifierCV(model, cv=2).fit(X, y, np.ones(60)).predict(X).tolist(), y.tolist())
        with sklearn.config_context(enable_metadata_routing=True):
            model.set_fit_request(sample_weight=False).set_score_request(sample_weight=True)
            flipped, weights = np.r_[y[:50], np.where(y[50:] == "a", "b", "a")], np.arange(60) < 50
            split = [(np.arange(40), np.arange(40, 60))]
            scores = cross_validate(model, self.X, flipped, cv=split, params={"sample_weight": weights})
        self.assertEqual(scores["test_score"].tolist(), [1])

    def test_scores_are_scikit_learns(self):
        from sklearn.base import is_classifier, is_regressor
        from sklearn.metrics import get_scorer, r2_score

        model = estimator(lrnn.Regressor, ["one", "other"], epochs=1).fit(self.X, self.places)
        weights = np.arange(60)
        wanted = r2_score(self.places, model.predict(self.X), sample_weight=weights)
        self.assert_near(model.score(self.X, self.places, weights), wanted)
        labels = estimator(lrnn.Classifier, ["one", "other"]).fit(self.X, y := (self.places > 0).astype(int))
        self.assertEqual([get_scorer(name)(labels, self.X, y) for name in ("roc_auc", "f1_macro")], [1, 1])
        self.assertEqual([is_regressor(model), is_classifier(model), is_classifier(labels)], [True, False, True])

    def test_every_option_of_the_trainer_is_a_parameter(self):
        from sklearn.base import clone

        model = lrnn.Classifier(TEMPLATE, lr=0.5)
        options = {option["name"].replace("-", "_") for option in model.describe()["options"]}
        self.assertEqual(model.get_params().keys() - {*lrnn.model.PARAMETERS}, options)
        self.assertEqual(clone(model).get_params(), model.get_params())
        self.assertEqual((model.lr, model.patience, repr(clone(model))), (0.5, None, "Classifier(<text>, lr=0.5)"))
