"""Heat maps of tables of weights, and their rows as points in a plane."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from lrnn.report.drawing import BLUE, CHARACTER_INCHES, Plot, label, new_axes
from lrnn.report.tables import Table

MAX_LABELS = 100  # along an axis
MAX_LIST = 20  # rows of a table of one column
MAX_WRITTEN = 160  # cells that show their numbers
MAX_POINTS = 3000
PAGE_INCHES = 10.5
COLOURS = colormaps["RdBu_r"].with_extremes(bad="#d5d9de")


def strongest(values: NDArray[Any], count: int) -> NDArray[Any]:
    """The rows that hold the largest weights, in their own order."""
    return np.sort(np.argsort(-np.abs(np.nan_to_num(values)).max(axis=1), kind="stable")[:count])


def write_numbers(axes: Axes, values: NDArray[Any], limit: float) -> None:
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            text = f"{value:.2f}" if abs(value) < 9.995 else f"{value:.3g}"
            colour = "white" if abs(value) > 0.6 * limit else "black"
            axes.text(column, row, text.replace("-", "−"), ha="center", va="center", fontsize=7, color=colour)


def mark_axis(axis: Any, names: list[str], count: int, **style: Any) -> None:
    if names:
        axis.set_ticks(range(count), names, fontsize=8, **style)
    else:
        axis.set_ticks(range(0, count, -(-count // 8)))


def heat_map(table: Table) -> Plot:
    values, rows, columns, caption = table.values, table.rows, table.columns, table.caption
    if len(rows) > (most := MAX_LABELS if values.shape[1] > 1 else MAX_LIST):
        caption += f" These {most} of {len(rows):,} have the largest weights."
        kept = strongest(values, most)
        values, rows = values[kept], [rows[i] for i in kept]
    if len(columns) > MAX_LABELS:
        caption += f" So have these {MAX_LABELS} of {len(columns):,} columns."
        kept = strongest(values.T, MAX_LABELS)
        values, columns = values[:, kept], [columns[i] for i in kept]
    rows, columns = [label(name, 80) for name in rows], [label(name) for name in columns]
    if rows and values.shape[1] < len(rows) and columns != [""] and max(map(len, rows)) <= 20:
        values, rows, columns = values.T, columns, rows  # a page has more room across than down
    height, width = values.shape
    is_written = values.size <= MAX_WRITTEN and width <= 20
    across = 0.42 if is_written else min(0.2, (PAGE_INCHES if columns else 3.4) / width)
    down = 0.26 if is_written else 0.15 if len(rows) > 20 else min(0.2, 3.4 / height)
    size = (max(across * width, 0.3), max(down * height, 0.2))
    figure, axes = new_axes(*size)
    limit = float(np.nanmax(np.abs(values))) or 1.0
    image = axes.imshow(values, cmap=COLOURS, norm=Normalize(-limit, limit), aspect="auto", interpolation="none")
    is_tight = CHARACTER_INCHES * max(map(len, columns), default=0) > across + 0.03
    slant = {"rotation": 90} if across < 0.2 else {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    axes.xaxis.tick_top()
    mark_axis(axes.xaxis, columns, width, **(slant if is_tight else {}))
    mark_axis(axes.yaxis, rows, height)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    if is_written:
        write_numbers(axes, values, limit)
    else:
        bar = axes.inset_axes((0, -0.2 / size[1], 1.4 / size[0], 0.08 / size[1]))
        figure.colorbar(image, bar, orientation="horizontal").outline.set_visible(False)
        bar.tick_params(labelsize=7, length=2)
    return Plot(table.title, caption, figure)


def project(values: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    """The first two principal components, with the names of their axes."""
    centred = values - values.mean(axis=0)
    _, spreads, directions = np.linalg.svd(centred, full_matrices=False)
    shares = spreads**2 / ((spreads**2).sum() or 1)
    return centred @ directions[:2].T, [f"Component {k + 1} ({shares[k]:.0%} of the variance)" for k in (0, 1)]


def name_points(axes: Axes, points: NDArray[Any], names: list[str], size: tuple[float, float]) -> int:
    """Names each point that has room beside it, from the outside in, and returns how many."""
    inches = axes.transLimits.transform(points) * size
    boxes = [(x, y, 0.02) for x, y in inches] if len(names) < 300 else []  # a name hides no point
    dots = len(boxes)
    for i in np.argsort(-np.hypot(*(inches - inches.mean(axis=0)).T), kind="stable"):
        text = label(names[i], 24)
        width = 0.8 * CHARACTER_INCHES * len(text) + 0.04
        for side, lift in ((1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1), (0, 1), (0, -1)):
            x, y = inches[i, 0] + side * (width / 2 + 0.04), inches[i, 1] + 0.09 * lift
            if all(abs(x - u) > (width + w) / 2 or abs(y - v) > (0.11 if w > 0.02 else 0.06) for u, v, w in boxes):
                boxes.append((x, y, width))
                place: dict[str, Any] = {"ha": ("center", "left", "right")[side], "va": "center", "fontsize": 7}
                axes.annotate(text, tuple(points[i]), (4 * side, 6.5 * lift), textcoords="offset points", **place)
                break
    return len(boxes) - dots


def embedding(table: Table) -> Plot | None:
    """None unless the table gives several things a place in two or more dimensions."""
    categories = set(table.columns)
    things = np.array([i for i, name in enumerate(table.rows) if name not in categories], int)
    is_full = ~np.isnan(table.values[things]).any(axis=1)
    things = things[is_full] if 2 * is_full.sum() > len(things) else things[:0]
    if not table.is_embedding or len(things) < 4 or table.values.shape[1] < 2:
        return None
    if table.values.shape[1] == 2:
        points, titles = table.values[things], table.columns or ["Element 0", "Element 1"]
    else:
        points, titles = project(table.values[things].astype(float))
    step = -(-len(things) // MAX_POINTS)
    points, names = points[::step], [table.rows[i] for i in things[::step]]
    size = (3.8, 3.2) if len(names) <= 25 else (9.0, 5.5)
    figure, axes = new_axes(*size)
    axes.scatter(points[:, 0], points[:, 1], s=18 if len(names) < 300 else 5, color=BLUE, alpha=0.7, linewidths=0)
    axes.margins(0.08)
    axes.set(xlabel=label(titles[0]), ylabel=label(titles[1]), xlim=axes.get_xlim(), ylim=axes.get_ylim())
    named = name_points(axes, points, names, size)
    caption = f"{len(things):,} points from {table.values.shape[1]} dimensions. Near ones have like weights."
    caption += f" One in {step} is shown." if step > 1 else ""
    caption += f" There is room for {named} names." if named < len(names) else ""
    return Plot(f"{table.title}, in two dimensions", caption, figure)
