"""scikit-learn's own checks of estimators. They have only tables of numbers, so a row becomes an example here."""

import warnings

import lrnn
import numpy as np
from common import TestCase, needs

TEMPLATE = """[preset=linear, lr=0.05, epochs=10, schedule=cosine]
#let size = 1
{#size} @embed_column(J) :- *cell(J).
q :- cell(J) * embed_column(J). [aggregation=sum]
q/0 {#size}
"""
EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "repeated rows fall into several minibatches"}


class OnRows:
    """What is about tables is left to scikit-learn. The size of the query follows y."""

    _size = 1

    def _compiler_settings(self):
        template, arguments, sample = super()._compiler_settings()
        return template, [*arguments, f"-Dsize={self._size}"], sample

    def _examples(self, X, y, labelled):
        from sklearn.utils.validation import validate_data

        rows = validate_data(self, X, reset=labelled and not self.history_)
        examples, columns = np.indices(rows.shape).reshape(2, -1)
        data = lrnn.Data().add_facts("cell", columns, example=examples, value=rows.ravel())
        return super()._examples(data, y, labelled)

    def fit(self, X, y=None, sample_weight=None):
        self._forget_training()
        self._size = self._size_for(np.asarray(y))
        return super().fit(X, y, sample_weight)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.target_tags.required = True
        return tags


class RowClassifier(OnRows, lrnn.Classifier):
    def _size_for(self, y):
        count = len(set(y.ravel().tolist()))
        return y.shape[1] if y.ndim == 2 and count == 2 else count if 2 < count < 9 else 1

    def partial_fit(self, X, y, classes=None, sample_weight=None):
        self._size = self._size if classes is None else self._size_for(np.asarray(classes))
        return super().partial_fit(X, y, classes, sample_weight)


class RowRegressor(OnRows, lrnn.Regressor):
    def _size_for(self, y):
        return y.shape[1] if y.ndim == 2 else 1


@needs("sklearn")
class Checks(TestCase):
    def test_the_estimators_pass(self):
        from sklearn.utils.estimator_checks import check_estimator

        warnings.simplefilter("ignore")
        for kind in RowClassifier, RowRegressor:
            results = check_estimator(kind(TEMPLATE, query="q"), expected_failed_checks=EXPECTED_FAILURES, on_skip=None)
            self.assertGreater(sum(result["status"] == "passed" for result in results), 50)

    def test_with_one_batch_a_weight_equals_repeated_rows(self):
        from sklearn.utils.estimator_checks import check_sample_weight_equivalence_on_dense_data as check

        for kind, options in (
            (RowClassifier, {}),
            (RowClassifier, {"class_weights": "balanced"}),
            (RowRegressor, {}),
            (RowRegressor, {"standardise": True, "l2": 1}),
        ):
            with self.subTest(kind=kind.__name__, **options):
                check(kind.__name__, kind(TEMPLATE, query="q", batch=100, double=True, **options))

    def test_those_of_molecules_pass_the_checks_that_need_no_data(self):
        from sklearn.utils import estimator_checks

        for estimator in lrnn.MoleculeClassifier(), lrnn.MoleculeRegressor(patterns={"halogen": "[F,Cl]"}):
            for check in (
                *("estimator_cloneable", "estimator_repr", "valid_tag_types", "no_attributes_set_in_init"),
                *("parameters_default_constructible", "get_params_invariance", "set_params"),
                "do_not_raise_errors_in_init_or_set_params",
            ):
                getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)
