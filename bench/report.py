"""Turns the benchmark's figures into Markdown tables, each measure beside its target."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean

from bench import chart
from bench.harness import Figures
from bench.sections import SCALING_COMMANDS, SECTIONS, TIMED_WHEN_EXACT
from bench.workloads.further import LARGE_TEMPLATES

MARKED = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
NEURALOGIC_MEASURES = {"epoch_s": "Epoch", "load_s": "Reading and grounding", "peak_mb": "Peak memory"}

Rows = dict[str, Figures]


def number(value: float) -> str:
    """Three significant digits."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"


def amount(key: str, value: float) -> str:
    return f"{number(value)} MB" if key == "peak_mb" else duration(value)


def times(ratio: float) -> str:
    return f"{number(ratio)}×"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def advantage(row: Figures, key: str = "epoch_s") -> float:
    return float(row["peer"][key] / row["lrnnc"][key])


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def versus(row: Figures, key: str) -> list[str]:
    return [amount(key, row["lrnnc"][key]), amount(key, row["peer"][key]), times(advantage(row, key))]


def compiling(rows: Rows) -> str:
    cells = ([name, f"{row['rules']:,}", duration(row["seconds"])] for name, row in rows.items())
    return table(["Template", "Rules", "To executable"], cells)


def learning(rows: Rows) -> str:
    cells = (
        [
            name,
            *(amount(key, row[key]) for key in NEURALOGIC_MEASURES),
            *map(number, (row["loss"], row["constant_loss"])),
        ]
        for name, row in rows.items()
    )
    return table(["Workload", *NEURALOGIC_MEASURES.values(), "Loss", "Best constant's loss"], cells)


def ceiling(rows: Rows) -> str:
    cells = ([name, *versus(row, "epoch_s")[:2], times(1 / advantage(row))] for name, row in rows.items())
    return table(["Workload", "Epoch", "Ceiling", "Our time over its"], cells)


def peer_version(rows: Rows) -> str:
    return str(next(iter(rows.values()))["peer"]["version"])


def neuralogic(rows: Rows) -> str:
    shown = dict(rows)
    if TIMED_WHEN_EXACT in rows:
        row = rows[TIMED_WHEN_EXACT]
        shown[f"{TIMED_WHEN_EXACT}, default settings (wrong values; not in the means)"] = row | {"peer": row["default"]}
    header = [cell for title in NEURALOGIC_MEASURES.values() for cell in (title, "NeuraLogic", "Ratio")]
    speed = ([name, *(cell for key in NEURALOGIC_MEASURES for cell in versus(row, key))] for name, row in shown.items())
    values = ([name, f"{row['difference']:.0e}", f"{row['default']['difference']:.0e}"] for name, row in rows.items())
    return (
        f"Against NeuraLogic {peer_version(rows)}:\n\n{table(['Workload', *header], speed)}\n"
        "The largest difference between its predictions and ours, under the same weights:\n\n"
        + table(["Workload", "Where it computes the template", "With its default settings"], values)
    )


def pyg(rows: Rows) -> str:
    cells = ([name, *versus(row, "epoch_s"), f"{row['difference']:.0e}"] for name, row in rows.items())
    header = ["Workload", "Epoch", "PyTorch Geometric", "Ratio", "Largest difference in predictions"]
    return f"Against PyTorch Geometric {peer_version(rows)}:\n\n{table(header, cells)}"


def speedup(row: Figures) -> float:
    return float(row["seconds"][0] / row["seconds"][1])


def threads(rows: Rows) -> str:
    def same(row: Figures) -> str:
        return "no" if "fault" in row else "yes"

    cells = (
        [f"`{row['command']}`", row["data"], *map(duration, row["seconds"]), times(speedup(row)), same(row)]
        for row in rows.values()
    )
    return table(["Command", "Data", "One thread", "Two", "Ratio", "Same bytes"], cells)


def scaling(rows: Rows) -> str:
    def growth(key: str, small: float, large: float) -> str:
        return f"{amount(key, small)} → {amount(key, large)} ({times(large / small)})"

    cells = (
        [name, *(growth("seconds", *pair) for pair in row["seconds"].values()), growth("peak_mb", *row["peak_mb"])]
        for name, row in rows.items()
    )
    return table(["Workload", *(f"`{command}`" for command in SCALING_COMMANDS), "Memory of `train`"], cells)


def python(rows: Rows) -> str:
    cells = (
        [name, job, duration(seconds), duration(row["trainer"][job]), times(seconds / row["trainer"][job])]
        for name, row in rows.items()
        for job, seconds in row["package"].items()
    )
    return table(["Workload", "Method", "Python", "Trainer", "Ratio"], cells)


def python_cost(row: Figures) -> float:
    return float(max(seconds / row["trainer"][job] for job, seconds in row["package"].items()))


def importing(rows: Rows) -> str:
    cells = ([name, *versus(row, "seconds"), *versus(row, "peak_mb")[:2]] for name, row in rows.items())
    header = ["Table", "`lrnnc import`", "pandas", "Ratio", "Peak memory", "Of pandas"]
    return f"Against pandas {peer_version(rows)}:\n\n{table(header, cells)}"


def predictor(rows: Rows) -> str:
    """Its targets have units of their own, so they are judged here."""
    limits = [
        ("A prediction, warm", "warm_s", 1e6, 20, "µs"),
        ("From process start to exit", "start_s", 1e3, 2, "ms"),
        ("Peak memory", "peak_mb", 1, 3, "MB"),
        ("The program, stripped", "size_kb", 1, 150, "kB"),
    ]
    cells = []
    for name, row in rows.items():
        for title, key, scale, most, unit in limits:
            value = row[key] * scale
            cells.append([name, title, f"{number(value)} {unit}", f"≤ {most} {unit}", verdict(value <= most)])
        if "peer_warm_s" in row:
            ratio = row["peer_warm_s"] / row["warm_s"]
            title = f"NeuraLogic's {duration(row['peer_warm_s'])} over ours"
            cells.append([name, title, times(ratio), "≥ 100×", verdict(ratio >= 100)])
    return table(["Workload", "Measure", "Measured", "Target", "Verdict"], cells)


TABLES: dict[str, Callable[[Rows], str]] = {
    render.__name__: render
    for render in (compiling, learning, ceiling, neuralogic, pyg, predictor, python, importing, threads, scaling)
}


def measured(results: Figures, section: str) -> Rows:
    rows = results["sections"].get(section, {})
    return {name: row for name, row in rows.items() if "skipped" not in row and "failed" not in row}


def section_text(results: Figures, section: str) -> str:
    rows, remarks = measured(results, section), []
    for name, row in results["sections"].get(section, {}).items():
        if "skipped" in row:
            remarks.append(f"Not measured, as {row['skipped']}.\n")
        elif problem := row.get("failed") or row.get("fault"):
            remarks.append(f"**{name} failed:** {' '.join(problem.split())}\n")
    return "\n".join([*([TABLES[section](rows)] if rows else []), *dict.fromkeys(remarks)]) or "Not measured.\n"


def targets(results: Figures) -> str:
    """A target is judged only if every workload that it covers was measured."""
    lines = []

    def judge(
        title: str,
        section: str,
        figure: Callable[[Figures], float],
        combine: Callable[[list[float]], float],
        bound: float,
        covers: Callable[[str], bool] = lambda _: True,
    ) -> None:
        rows, names = measured(results, section), list(filter(covers, SECTIONS[section].workloads))
        if all(name in rows for name in names):
            value, show = combine([figure(rows[name]) for name in names]), duration if section == "compiling" else times
            met, sign = (value <= bound, "≤") if combine is max else (value >= bound, "≥")
            lines.append([title, show(value), f"{sign} {show(bound)}", verdict(met)])

    def against_neuralogic(key: str, bound: float) -> None:
        title = f"{NEURALOGIC_MEASURES[key]}: NeuraLogic's over ours, geometric mean"
        judge(title, "neuralogic", lambda row: advantage(row, key), geometric_mean, bound)

    def seconds(row: Figures) -> float:
        return float(row["seconds"])

    against_neuralogic("epoch_s", 50)
    judge("Epoch: NeuraLogic's over ours, least", "neuralogic", advantage, min, 15)
    against_neuralogic("load_s", 300)
    against_neuralogic("peak_mb", 50)
    judge("Epoch: PyTorch Geometric's over ours, least on NCI1", "pyg", advantage, min, 10, lambda n: "nci1" in n)
    judge("Epoch: PyTorch Geometric's over ours, width 64", "pyg", advantage, min, 2, lambda n: "nci1" not in n)
    judge("Epoch: ours over the ceiling's, greatest", "ceiling", lambda row: 1 / advantage(row), max, 1.5)
    judge(
        "Template to executable, slowest of the nine", "compiling", seconds, max, 2, lambda n: n not in LARGE_TEMPLATES
    )
    judge("Template to executable, 2,500 rules", "compiling", seconds, max, 10, lambda n: n in LARGE_TEMPLATES)
    judge("Python's fit and predict over the trainer's, greatest", "python", python_cost, max, 1.2)
    judge("Importing: pandas' time over ours, least", "importing", lambda row: advantage(row, "seconds"), min, 1)
    judge("One thread's time over two's, least", "threads", speedup, min, 1.7)
    where = f"Measured on {results['machine']}. The run took {results['minutes']:.0f} minutes.\n"
    return f"{where}\n{table(['Measure', 'Measured', 'Target', 'Verdict'], lines)}" if lines else where


def text(results: Figures) -> str:
    sections = [f"## {section}\n\n{section_text(results, section)}" for section in results["sections"]]
    return "\n".join([*sections, f"## targets\n\n{targets(results)}"])


def publish(results: Figures, page: Path) -> None:
    """Replaces what stands between `<!-- figures: NAME -->` and `<!-- end -->`. The chart is saved beside the page."""
    picture = page.with_suffix(".svg")
    rows = measured(results, "neuralogic")
    panels = {
        title: {name: advantage(row, key) for name, row in rows.items()} for key, title in NEURALOGIC_MEASURES.items()
    }

    def fill(marked: re.Match[str]) -> str:
        name = marked[2]
        if name == "chart":
            body = f"![NeuraLogic's time and memory over ours]({picture.name})\n" if rows else ""
        else:
            body = targets(results) if name == "targets" else section_text(results, name)
        return f"{marked[1]}{body}\n{marked[3]}"

    page.write_text(MARKED.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")
    if rows:
        picture.write_text(chart.bars("NeuraLogic's cost over lrnnc's (log scale)", panels, times), encoding="utf-8")
