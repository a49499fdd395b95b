"""What all figures share: one look, and users' names drawn as plain text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

INK, GREY, BLUE, ORANGE = "#1f2933", "#8a94a0", "#2166ac", "#d6603a"
CHARACTER_INCHES = 0.072
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(
        color=[BLUE, ORANGE, "#3a9663", "#8560a8", "#c9a227", "#2aa5b8", "#c2528b", "#7a5c43", "#5c6b7a", "#93b13c"]
    ),
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: Figure

    def svg(self) -> str:
        text = io.StringIO()
        with styled({"svg.hashsalt": self.title + self.caption}):
            self.figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
        return text.getvalue()


@contextmanager
def styled(more: dict[str, Any] | None = None) -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE, more or {}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the browser has the fonts
        yield


def new_axes(width: float, height: float) -> tuple[Figure, Axes]:
    """Axes of exactly that many inches. Saving adds room for their labels."""
    figure = Figure(figsize=(width, height))
    return figure, figure.add_axes((0, 0, 1, 1))


def label(name: str, limit: int = 48) -> str:
    """A name that fits a figure, and that XML can hold."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"
