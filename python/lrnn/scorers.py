"""Refuses scikit-learn's scorers of classes for a model that predicts values.

A search turns the error of a scorer into NaN, and then picks its first candidate. It tells the estimator nothing of the
scorer. So when a model is cloned, this looks among the callers for the documented parameters `estimator` and `scoring`.
"""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lrnn.errors import InputError


def takes_values(scoring: Any) -> bool:
    """Found by trying it. A function of the user's own is taken to know what `predict` gives."""
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics import get_scorer

    if isinstance(scoring, Mapping | list | tuple | set):
        return all(map(takes_values, scoring.values() if isinstance(scoring, Mapping) else scoring))
    if not isinstance(scoring, str) and not type(scoring).__module__.startswith("sklearn."):
        return True
    scorer, failure = get_scorer(scoring), None
    for least in 0, 1:  # some metrics need probabilities, and others positive targets
        values = np.array([[0.25], [0.75]]) + least
        try:
            scorer(LinearRegression().fit(values, values[:, 0]), values, [least, least + 1])
            return True
        except Exception as error:
            failure = error
    return not (isinstance(failure, AttributeError) or "continuous" in str(failure))


def scorings_of(model: object) -> Iterator[Any]:
    """Of the searches and cross-validations under way on this model, or on a pipeline that ends in it."""
    frame = inspect.currentframe()
    while frame and (frame := frame.f_back):
        if frame.f_globals.get("__name__", "").startswith("sklearn."):
            given = frame.f_locals
            given = getattr(given["self"], "__dict__", {}) if "self" in given else given
            estimator = given.get("estimator")
            if (estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator) is model:  # type: ignore[union-attr]
                yield given.get("scoring")


def check_scoring(model: object) -> None:
    if not all(map(takes_values, scorings_of(model))):
        raise InputError("the scorer needs classes, but a Model predicts values: use lrnn.Classifier in its place")
