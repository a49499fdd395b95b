"""Figures of training, of predictions against their targets, and of the ground network's size."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from lrnn.grounded import softmax_log_odds
from lrnn.report.drawing import BLUE, GREY, ORANGE, Plot, label, new_axes
from lrnn.report.results import Record
from lrnn.spelling import by_target

MAX_CLASSES, MAX_POINTS, MAX_RULES, MAX_TARGETS = 10, 3000, 24, 20
SIDE = 3.0
SERIES = {"loss": ("Training", BLUE), "validation_loss": ("Validation", ORANGE)}


def learning_curves(history: list[Record]) -> Iterator[Plot]:
    if not history:
        return
    figure, axes = new_axes(6.6, 2.6)
    runs = [list(rows) for _, rows in groupby(history, lambda row: row.get("run"))]
    for key, (name, colour) in SERIES.items():
        for index, run in enumerate(runs):
            if points := [(row["epoch"], row[key]) for row in run if row.get(key) is not None]:
                marker = "." if len(points) < 20 else ""
                axes.plot(*zip(*points, strict=True), color=colour, marker=marker, label="" if index else name)
    losses = [row[key] for row in history for key in SERIES if row.get(key) is not None]
    if losses and 0 < 30 * min(losses) < max(losses):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Epoch", ylabel="Mean loss")
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    restarts = f" There is a line for each of {len(runs)} starts." if len(runs) > 1 else ""
    yield Plot("Learning curves", f"The loss in each epoch.{restarts}", figure)


def ranked_counts(scores: NDArray[Any], positive: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """True and false positives at each threshold, from the highest. Tied scores pass together."""
    order = np.argsort(-scores, kind="stable")
    last = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
    true = np.cumsum(positive[order])[last]
    return true, last + 1 - true


def class_curves(values: NDArray[Any], targets: NDArray[Any]) -> Iterator[Plot]:
    positive, known = targets == 1, ~np.isnan(targets)
    classes = [k for k in range(values.shape[1]) if 0 < positive[:, k].sum() < known[:, k].sum()]
    if not classes:
        return
    (roc_figure, roc), (pr_figure, pr) = new_axes(SIDE, SIDE), new_axes(SIDE, SIDE)
    for k in classes[:MAX_CLASSES]:
        true, false = ranked_counts(values[known[:, k], k], positive[known[:, k], k])
        recall, precision = np.append(0, true / true[-1]), true / (true + false)
        roc.plot(np.append(0, false / false[-1]), recall, label=f"Class {k}")
        pr.step(recall, np.append(precision[0], precision), where="pre", label=f"Class {k}")
    roc.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    pr.axhline(positive[:, classes].sum() / known[:, classes].sum(), linestyle="--", color=GREY, linewidth=1)
    roc.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    pr.set(xlabel="Recall", ylabel="Precision", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    caption = "The dashed line is guessing."
    if values.shape[1] > 1:
        roc.legend(loc="lower right")
        caption += " Each class is set against the rest."
    if len(classes) > MAX_CLASSES:
        caption += f" These are the first {MAX_CLASSES} of {len(classes)}."
    yield Plot("ROC curve", caption, roc_figure)
    yield Plot("Precision and recall", caption, pr_figure)


def regression(values: NDArray[Any], targets: NDArray[Any]) -> Plot:
    figure, axes = new_axes(SIDE, SIDE)
    step = -(-len(values) // MAX_POINTS)
    axes.scatter(targets[::step], values[::step], s=12, alpha=0.5, linewidths=0)
    axes.axline((targets[0], targets[0]), slope=1, linestyle="--", color=GREY, linewidth=1)
    axes.set(xlabel="Target", ylabel="Prediction")
    sample = f" One value in {step} is shown." if step > 1 else ""
    return Plot("Predictions and targets", f"On the dashed line, they are equal.{sample}", figure)


def ranks_of(predictions: list[Record], values: NDArray[Any]) -> NDArray[Any]:
    """Of all elements, as in `eval`: what cannot be derived is last, and equal values go by their margins."""
    derivable = [row.get("derivable", True) for row in predictions for _ in row["value"]]
    margins = np.concatenate([row.get("margin", row["value"]) for row in predictions])
    return np.unique(np.column_stack([derivable, values, margins]), axis=0, return_inverse=True)[1]


def target_quality(predictions: list[Record], metrics: Record) -> Iterator[Plot]:
    """A gap is null, which becomes NaN."""
    values, targets = (np.array([x for row in predictions for x in row[key]], float) for key in ("value", "target"))
    if not (known := ~np.isnan(targets)).any():
        return
    if "rmse" in metrics:
        yield regression(values[known], targets[known])
        return
    sizes = {len(row["value"]) for row in predictions}
    width = sizes.pop() if len(sizes) == 1 else 1
    if width > 1 and metrics.get("loss_function") == "logits":  # which mean something only within their row
        values = np.concatenate(list(map(softmax_log_odds, values.reshape(-1, width))))
    yield from class_curves(ranks_of(predictions, values).reshape(-1, width), targets.reshape(-1, width))


def quality(predictions: list[Record], metrics: Record) -> Iterator[Plot]:
    """Several targets are drawn apart, as they are scored."""
    if "targets" not in metrics:
        yield from target_quality(predictions, metrics) if metrics else ()
        return
    positions = by_target((row["query"] for row in predictions), metrics["targets"])
    for name, own in list(metrics["targets"].items())[:MAX_TARGETS]:
        plots = target_quality([predictions[position] for position in positions[name]], own)
        yield from (replace(plot, title=f"{plot.title}: {name}") for plot in plots)


def groundings(counts: Record) -> Iterator[Plot]:
    rules = counts.get("rules", [])
    if not rules:
        return
    shown = sorted(rules, key=lambda rule: -rule["groundings"])[:MAX_RULES]
    figure, axes = new_axes(3.4, 0.21 * len(shown) + 0.1)
    bars = axes.barh(range(len(shown)), [rule["groundings"] for rule in shown], height=0.7)
    axes.bar_label(bars, [f"{rule['groundings']:,}" for rule in shown], padding=3, fontsize=8)
    axes.set_yticks(range(len(shown)), [label(rule["rule"], 110) for rule in shown], fontsize=8)
    axes.set(xticks=[], ylim=(len(shown) - 0.4, -0.6), xlim=(0, None))
    axes.spines["bottom"].set_visible(False)
    caption = f"{counts['groundings']:,} in all, before equal ones are merged."
    if len(shown) < len(rules):
        caption += f" These are the largest {len(shown)} of {len(rules):,} rules."
    if idle := sum(rule["groundings"] == 0 for rule in rules):
        caption += f" Rules with no grounding: {idle:,}."
    yield Plot("Groundings per rule", caption, figure)
