"""Refuses scikit-learn's scorers of classes for a model that predicts values.

A search turns the error of a scorer into NaN, and then picks its first candidate. It stops only if every `fit` fails,
but does not tell `fit` of the scorer. So that is read from the search's frame.
"""

import sys
import traceback
from typing import Any

from lrnn.errors import InputError


def takes_values(scorer: Any) -> bool:
    """A function of the user's own is taken to know what `predict` gives."""
    if hasattr(scorer, "_scorers"):
        return all(map(takes_values, scorer._scorers.values()))
    methods = getattr(scorer, "_response_method", "predict")
    if "predict" not in ([methods] if isinstance(methods, str) else methods):
        return False
    metric: Any = getattr(scorer, "_score_func", None)
    if getattr(metric, "__module__", None) == "sklearn.metrics._classification":
        try:
            metric([0, 1], [0.25, 0.75])  # a few, such as log_loss, do take fractions
        except ValueError:
            return False
    return True


def check_scorer(model: object) -> None:
    """If scikit-learn is fitting `model`, or a pipeline that ends in it, to score it."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name != "_fit_and_score":
            continue
        estimator, scorer = frame.f_locals.get("estimator"), frame.f_locals.get("scorer")
        if getattr(estimator, "_final_estimator", estimator) is model and not takes_values(scorer):
            raise InputError("the scorer needs classes, but a Model predicts values: use lrnn.Classifier in its place")
