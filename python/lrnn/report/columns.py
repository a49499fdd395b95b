"""Figures of how much each imported table and column moves the predictions."""

from collections.abc import Iterator

from lrnn.report.drawing import Plot, label, new_axes
from lrnn.report.results import Record

MAX_BARS = 25


def name_of(item: Record) -> str:
    """What is no column, such as a number of rows, is in brackets."""
    column = item.get("column")
    return item["table"] if column is None else f"{item['table']}{' ' if column.startswith('(') else '.'}{column}"


def importances(ranking: Record) -> Iterator[Plot]:
    """`ranking` is what `explain --columns` prints, or is empty."""
    for kind in ("tables", "columns") if ranking else ():
        shown = ranking[kind][:MAX_BARS]
        figure, axes = new_axes(3.0, 0.24 * len(shown) + 0.1)
        bars = axes.barh(range(len(shown)), [item["importance"] for item in shown], height=0.7)
        axes.bar_label(bars, [f"{item['importance']:.2g}" for item in shown], padding=3, fontsize=8)
        axes.set_yticks(range(len(shown)), [label(name_of(item)) for item in shown])
        axes.set(xticks=[], ylim=(len(shown) - 0.4, -0.6), xlim=(0, None))
        axes.spines["bottom"].set_visible(False)
        caption = (
            f"How much each moves the prediction: the deviation of its effect over {ranking['queries']:,} queries."
        )
        if len(shown) < len(ranking[kind]):
            caption += f" These are the first {len(shown)} of {len(ranking[kind]):,}."
        yield Plot(f"{kind.capitalize()} by importance", caption, figure)
