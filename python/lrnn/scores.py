"""Scores of a fixed task. The runtime tells the task from the targets that it scores; here `fit` has told it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrnn.columns import Integers, Reals
from lrnn.errors import InputError
from lrnn.grounded import Grounded

Metrics = Mapping[str, Any]
OF_CLASSES, OF_NUMBERS = ("accuracy", "f1", "auc_roc", "auc_pr", "confusion"), ("rmse", "mae", "r2")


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


def with_numbers(metrics: Metrics, numbers: Mapping[str, float]) -> dict[str, Any]:
    """They replace the metrics of classes. As in JSON, an undefined one is None."""
    kept = {key: value for key, value in metrics.items() if key.removeprefix("baseline_") not in OF_CLASSES}
    return kept | {key: None if np.isnan(number) else number for key, number in numbers.items()}


def with_errors(metrics: Metrics, values: Reals, targets: Reals) -> dict[str, Any]:
    numbers = {}
    for prefix, guesses in ("", values), ("baseline_", np.tile(list(map(defined_mean, targets.T)), (len(values), 1))):
        numbers[f"{prefix}rmse"] = defined_mean((guesses - targets) ** 2) ** 0.5
        numbers[f"{prefix}mae"] = defined_mean(abs(guesses - targets))
        numbers[f"{prefix}r2"] = r2(guesses, targets, np.ones(len(values)))
    return with_numbers(metrics, numbers)


def regression_metrics(data: Grounded, metrics: Metrics) -> dict[str, Any]:
    """The metrics of `eval`, with those of numbers wherever it took targets for classes."""
    if "accuracy" not in metrics:
        return dict(metrics)
    values, targets = data.values(), data.targets()

    def of_target(own: Metrics, queries: Integers) -> dict[str, Any]:
        cells = data.elements_of(queries)
        found = with_errors(own, values[cells], targets[cells])
        if "elements" in own:
            columns = zip(own["elements"], cells.T[..., None], strict=True)
            found["elements"] = [with_errors(element, values[at], targets[at]) for element, at in columns]
        return found

    if "targets" not in metrics:
        return of_target(metrics, np.flatnonzero(data.known))
    groups = data.by_target(metrics["targets"])
    each = {name: of_target(own, groups[name]) for name, own in metrics["targets"].items()}
    keys = [prefix + name for prefix in ("", "baseline_") for name in OF_NUMBERS]
    means = {key: defined_mean([own[key] for own in each.values()]) for key in keys}
    return with_numbers(metrics, means) | {"targets": each}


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
