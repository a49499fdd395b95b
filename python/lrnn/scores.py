"""Scores of a fixed task. The runtime tells the task from the targets that it scores; here `fit` has told it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrnn.columns import Integers, Reals
from lrnn.errors import InputError
from lrnn.grounded import Grounded

Metrics = Mapping[str, Any]


def defined_mean(numbers: Any) -> float:
    """Over those that are neither None nor NaN."""
    array = np.array(numbers, float)
    defined = array[~np.isnan(array)]
    return float(defined.mean()) if defined.size else float("nan")


def weighted_mean(values: NDArray[Any], weights: Reals) -> float:
    return float(np.average(values, weights=weights)) if weights.sum() else float("nan")


def r2(values: Reals, targets: Reals, weights: Reals) -> float:
    """The mean over the columns where it is defined, as in `eval`. Gaps do not count."""
    scores = []
    for predicted, wanted in zip(values.T, targets.T, strict=True):
        known = ~np.isnan(wanted) & (weights > 0)
        if known.any() and np.ptp(wanted[known]) > 0:
            error = weighted_mean((predicted - wanted)[known] ** 2, weights[known])
            centre = weighted_mean(wanted[known], weights[known])
            scores.append(1 - error / weighted_mean((wanted[known] - centre) ** 2, weights[known]))
    return defined_mean(scores)


def mean_r2(data: Grounded, groups: Iterable[Integers], weights: Reals) -> float:
    """Each group has the numbers of one target's queries."""
    values, targets = data.values(), data.targets()
    places = ((data.elements_of(queries), queries) for queries in groups)
    return defined_mean([r2(values[cells], targets[cells], weights[queries]) for cells, queries in places])


def task_score(data: Grounded, metrics: Metrics, fitted: Metrics) -> float:
    """The mean over the targets of accuracy or R². `fitted` has the metrics of training, or nothing.

    A target counts as classes only if it is so both there and here. Then all folds of a data set agree.
    """
    targets, scores = metrics.get("targets"), []
    if not targets and "targets" in fitted:  # just one of those that were fitted
        targets = {next(iter(data.by_target(fitted["targets"]))): metrics}
    for name, now in (targets or {"": metrics}).items():
        then = fitted["targets"].get(name, {}) if "targets" in fitted else fitted
        if "r2" in then and "accuracy" in now:
            groups = data.by_target(targets or ())
            scores.append(mean_r2(data, [groups[name]] if name else groups.values(), np.ones(len(data))))
        elif "accuracy" in then and "r2" in now and then["loss_function"] != "mse":
            raise InputError(f"{name or 'the model'} was fitted to classes, but these targets are other numbers")
        else:
            scores.append(now.get("accuracy", now.get("r2")))
    return defined_mean(scores)
