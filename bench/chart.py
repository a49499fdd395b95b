"""Draws ratios as panels of horizontal bars on a log scale, in SVG. Bars start at 1, which means no difference."""

import math
from collections.abc import Callable
from html import escape

LABEL_WIDTH, PANEL_WIDTH, VALUE_WIDTH = 140, 290, 60
TOP, ROW_HEIGHT, BOTTOM = 60, 24, 30


def label(x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" font-weight="{weight}">{escape(text)}</text>'


def panel(left: int, title: str, ratios: list[float], decades: range, show: Callable[[float], str]) -> list[str]:
    def x(ratio: float) -> float:
        return left + (PANEL_WIDTH - VALUE_WIDTH) * (math.log10(ratio) - decades[0]) / (len(decades) - 1)

    bottom = TOP + ROW_HEIGHT * len(ratios)
    parts = [label(left, TOP - 10, title, weight="bold")]
    for tick in (10.0**decade for decade in decades):
        parts.append(f'<path d="M{x(tick):.1f} {TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(label(x(tick), bottom + 16, f"{tick:,g}", "middle"))
    for row, ratio in enumerate(ratios):
        y, (start, end) = TOP + ROW_HEIGHT * row, sorted((x(1), x(ratio)))
        parts.append(f'<rect x="{start:.1f}" y="{y + 4}" width="{end - start:.1f}" height="16" fill="#2b6cb0"/>')
        parts.append(label(end + 4, y + 16, show(ratio)))
    return parts


def bars(title: str, panels: dict[str, dict[str, float]], show: Callable[[float], str]) -> str:
    """Every panel has a ratio for each of the same names."""
    names = list(next(iter(panels.values())))
    logs = [math.log10(ratio) for ratios in panels.values() for ratio in ratios.values()]
    decades = range(math.floor(min(0, *logs)), math.ceil(max(1, *logs)) + 1)
    width, height = LABEL_WIDTH + PANEL_WIDTH * len(panels), TOP + ROW_HEIGHT * len(names) + BOTTOM
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        label(width / 2, 22, title, "middle", "bold"),
        *(label(LABEL_WIDTH - 8, TOP + ROW_HEIGHT * row + 16, name, "end") for row, name in enumerate(names)),
    ]
    for column, (heading, ratios) in enumerate(panels.items()):
        parts += panel(LABEL_WIDTH + PANEL_WIDTH * column, heading, list(ratios.values()), decades, show)
    return "\n".join([*parts, "</svg>\n"])
