"""The estimators that find their own rules, on synthetic data."""

import pickle
import tempfile
import unittest
from pathlib import Path

import lrnn
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier


def fruits(count):
    """The facts of each, and its kind."""
    rows = [(["red", "green"][n % 2], ["round", "long"][n // 2 % 2]) for n in range(count)]
    kinds = ["pepper" if shape == "long" else "apple" if colour == "red" else "lime" for colour, shape in rows]
    return [[(colour, "x"), (shape, "x")] for colour, shape in rows], kinds


class Search(unittest.TestCase):
    def test_classes_are_printed_pickled_trained_further_and_deployed(self):
        X, y = fruits(60)
        search = clone(lrnn.RuleClassifier(query="kind")).fit(X, y)
        self.assertTrue(is_classifier(search))
        self.assertEqual(len(search.rules_), 3)
        self.assertIn("*long(_)", str(search))
        self.assertEqual(pickle.loads(pickle.dumps(search)).predict(X).tolist(), y)
        before = search.predict_proba(X).max(axis=1).mean()
        search.model_.set_params(epochs=20, lr=0.1).fit(X, y)
        self.assertGreater(search.predict_proba(X).max(axis=1).mean(), before)
        with tempfile.TemporaryDirectory() as folder:
            self.assertTrue(search.model_.to_predictor(Path(folder, "kind.c")).exists())

    def test_data_with_metarules(self):
        data = lrnn.Data().add_facts("next", np.arange(30), np.arange(1, 31))
        data.add_queries("two", np.arange(29), np.arange(2, 31), target=np.ones(29))
        search = lrnn.RuleSearch("#for P, Q, R: P(X,Y) :- Q(X,Z), R(Z,Y).").fit(data)
        self.assertEqual([rule.split(" ", 1)[1] for rule in search.rules_], ["two(X,Y) :- *next(X,Z), *next(Z,Y)."])

    def test_imported_tables(self):
        draw = np.random.default_rng(0)
        orders = pd.DataFrame({"customer_id": draw.integers(120, size=300), "price": draw.integers(10, size=300)})
        customers = pd.DataFrame({"id": np.arange(120), "town": draw.choice(["oslo", "rome"], 120)})
        customers["loyal"] = np.where(customers["id"].isin(orders[orders["price"] > 7]["customer_id"]), "yes", "no")
        data = lrnn.from_tables({"customers": customers, "orders": orders}, "loyal", split=(80, 0, 20))
        search = lrnn.RuleClassifier().fit(data)
        self.assertRegex(search.rules_[0], r"'price > ")
        self.assertEqual(search.score(data.part("test")), 1)

    def test_mistakes(self):
        with self.assertRaises(lrnn.NotFittedError):
            lrnn.RuleSearch().predict([])
        with self.assertRaisesRegex(lrnn.InputError, "--rules needs a whole number"):
            lrnn.RuleRegressor(query="q", rules=0).fit(fruits(4)[0], [0.5, 1, 2, 3])
        with self.assertRaisesRegex(lrnn.InputError, "RuleRegressor"):
            lrnn.RuleClassifier(query="q").fit(fruits(4)[0], [0.5, 1, 2, 3])
