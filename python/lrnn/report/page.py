"""Lays the figures out as one HTML page that needs no other file."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from html import escape
from importlib.resources import files
from itertools import islice
from pathlib import Path
from string import Template

from lrnn.files import FileKind, check_replaceable, write_whole
from lrnn.report import columns, curves, maps
from lrnn.report.drawing import INK, Plot, styled
from lrnn.report.graph import dependency_graph
from lrnn.report.results import Record, Results
from lrnn.report.rules import read_rules
from lrnn.report.tables import weight_tables

MAX_MAPS = 40
PAGE = FileKind("a report", rb'\A<!doctype html>.*querySelectorAll\("figure button"\)')
FIGURE = FileKind("a figure of a report", rb'<g id="figure_1">.*%b' % INK.encode())
METRICS = {
    "loss": "Loss",
    "accuracy": "Accuracy",
    "f1": "F1",
    "auc_roc": "AUC-ROC",
    "auc_pr": "AUC-PR",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "mrr": "MRR",
}


def metric_cards(metrics: Record) -> Iterator[str]:
    for key, name in METRICS.items():
        if metrics.get(key) is not None:
            baseline = metrics.get(f"baseline_{key}")
            note = "" if baseline is None else f"<small>baseline {baseline:.3f}</small>"
            yield f"<div><dt>{name}</dt><dd>{metrics[key]:.3f}{note}</dd></div>"


def target_table(targets: dict[str, Record]) -> str:
    """A row of metrics for each of several targets."""
    keys = [key for key in METRICS if any(own.get(key) is not None for own in targets.values())]
    rows = [f"<tr><th>Target<th>Queries{''.join(f'<th>{METRICS[key]}' for key in keys)}"]
    for name, own in targets.items():
        cells = "".join("<td>" if own.get(key) is None else f"<td>{own[key]:.3f}" for key in keys)
        rows.append(f"<tr><th>{escape(name)}<td>{own['queries']:,}{cells}")
    return f"<table>{''.join(rows)}</table>" if targets else ""


def figure_html(name: str, plot: Plot) -> str:
    svg = plot.svg()
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    return (
        f'<figure><figcaption><button value="{name}.svg">Save as SVG</button><b>{escape(plot.title)}</b>'
        f"<small>{escape(plot.caption)}</small></figcaption>{svg}</figure>"
    )


class Report:
    """The page and its figures. A notebook shows it inline."""

    def __init__(self, title: str, results: Results) -> None:
        self.title, self.metrics = title, results.metrics
        self.figures: dict[str, Plot] = {}
        self._sections: dict[str, list[str]] = {}
        rules = read_rules(results.description)
        tables = weight_tables(results.tensors, rules)
        # A starter's matrices are hidden layers, so its columns take their place.
        mapped = [] if results.importances else tables
        if results.importances:
            tables = [table for table in tables if not table.title.startswith("Rules for")]
        with styled():
            self._add("Tables", columns.importances(results.importances))
            self._add("Training", curves.learning_curves(results.history))
            self._add("Predictions", curves.quality(results.predictions, results.metrics))
            self._add("Weights", map(maps.heat_map, mapped[:MAX_MAPS]))
            self._add("Embeddings", islice(filter(None, map(maps.embedding, tables)), MAX_MAPS))
            self._add("Template", dependency_graph(rules))
            self._add("Template", curves.groundings(results.counts))
        numbers = sum(tensor.size for tensor in results.tensors.values())
        self._summary = f"Rules: {len(rules):,}. Numbers in their weights: {numbers:,}."
        if results.predictions:
            self._summary += f" Queries: {len(results.predictions):,}."
        if count := len(self.metrics.get("targets", ())):
            self._summary += f" The metrics at the top are means over {count:,} targets."
        if count > curves.MAX_TARGETS:
            self._summary += f" The first {curves.MAX_TARGETS} are drawn."
        if len(mapped) > MAX_MAPS:
            self._summary += f" The first {MAX_MAPS} of {len(mapped):,} tables of weights are shown."

    def _add(self, section: str, plots: Iterator[Plot]) -> None:
        for plot in plots:
            name = "-".join(re.findall(r"\w+", plot.title.lower()))[:50] or "figure"
            if name in self.figures:
                name = f"{name}-{len(self.figures) + 1}"
            self.figures[name] = plot
            self._sections.setdefault(section, []).append(name)

    def _section_html(self, section: str) -> str:
        cards = "\n".join(figure_html(name, self.figures[name]) for name in self._sections[section])
        return f'<h2 id="{section}">{section}</h2>\n<div class="cards">{cards}</div>'

    @cached_property
    def html(self) -> str:
        return Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8")).substitute(
            title=escape(self.title),
            summary=self._summary,
            links="".join(f'<a href="#{section}">{section}</a> ' for section in self._sections),
            metrics="".join(metric_cards(self.metrics)),
            targets=target_table(self.metrics.get("targets", {})),
            sections="\n".join(map(self._section_html, self._sections)),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(Path(path), self.html, PAGE)

    def save_figures(self, folder: str | os.PathLike[str]) -> None:
        """Write each of `figures` as NAME.svg."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        plots = {Path(folder, f"{name}.svg"): plot for name, plot in self.figures.items()}
        for path in plots:
            check_replaceable(path, FIGURE)
        for path, plot in plots.items():
            write_whole(path, plot.svg(), FIGURE)

    def _repr_html_(self) -> str:
        return (
            f'<div><iframe srcdoc="{escape(self.html)}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 720px; border: 0"></iframe></div>'
        )
