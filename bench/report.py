"""Turns the benchmark's figures into Markdown tables, and publishes them in docs/performance.md and the README.

A page marks each place for figures, and publishing replaces what stands between the two marks:

    <!-- figures: learning -->
    <!-- end -->

The name is that of a section of the benchmark, or `targets`, `chart` or `headlines`. A run may cover only
some sections. The figures of the others then stay as they are, so every table names the machine it was measured on.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean, geometric_mean

from bench import chart
from bench.harness import Figures
from bench.sections import SCALING_COMMANDS, SECTIONS, TIMED_WHEN_EXACT
from bench.workloads.further import LARGE_TEMPLATES

MARKED = re.compile(r"(<!-- figures: (\w+) -->\n)(.*?)\n(<!-- end -->)", re.DOTALL)
NEURALOGIC_MEASURES = {"epoch_s": "Epoch", "load_s": "Reading and grounding", "peak_mb": "Peak memory"}
(MOLECULE,) = SECTIONS["predictor"].workloads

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


def graphs(rows: Rows) -> str:
    def cells(name: str, row: Figures) -> Iterable[list[str]]:
        peer = row["peer"]
        yield [name, "PyTorch Geometric", duration(peer["epoch_s"]), "", "", amount("peak_mb", peer["peak_mb"])]
        for front, run in (row["fronts"] | {"trainer, `--neighbours 10 --batch 1024`": row["sampled"]}).items():
            epoch, load, memory = (amount(key, run[key]) for key in NEURALOGIC_MEASURES)
            yield [name, front, epoch, times(peer["epoch_s"] / run["epoch_s"]), load, memory]

    header = ["Graph", "Through", "Epoch", "The peer's over it", "Reading and grounding", "Peak memory"]
    lines = chain.from_iterable(cells(name, row) for name, row in rows.items())
    return f"Against PyTorch Geometric {peer_version(rows)}:\n\n{table(header, lines)}"


def gain_of_threads(row: Figures, key: str) -> float:
    return float(row["fronts"]["trainer, one thread"][key] / row["lrnnc"][key])


def in_peer_epochs(row: Figures, run: str, key: str) -> float:
    return float(row[run][key] / row["peer"]["epoch_s"])


def ranking(rows: Rows) -> str:
    cells = ([name, *versus(row, "seconds"), duration(row["lrnnc"]["whole_s"])] for name, row in rows.items())
    header = ["Score", "Ranking", "Product and count", "The peer's over ours", "All of `eval`"]
    return f"The test triples of WN18RR, against NumPy {peer_version(rows)}:\n\n{table(header, cells)}"


def negatives(rows: Rows) -> str:
    cells = ([name, *versus(row, "epoch_s")] for name, row in rows.items())
    header = ["Model", "Epoch", "The peer's", "The peer's over ours"]
    return f"`--negatives all` on WN18RR, against PyTorch {peer_version(rows)}:\n\n{table(header, cells)}"


def card_of(rows: Rows) -> str:
    return str(next(iter(rows.values()))["card"])


def choice(row: Figures) -> list[str]:
    return [row["auto"]["taken"], duration(row["auto"]["whole_s"]), duration(row["cpu"]["whole_s"])]


CHOICE_COLUMNS = ["Taken without `--device`", "That whole run", "The whole run on the CPU"]


def on_gpu(rows: Rows, peer: str) -> str:
    cells = (
        [name, *versus(row, "epoch_s"), duration(row["cpu"]["epoch_s"]), *choice(row)] for name, row in rows.items()
    )
    header = ["Workload", "Epoch", peer, "The peer's over ours", "Our epoch on the CPU", *CHOICE_COLUMNS]
    return f"On an {card_of(rows)}, against {peer} {peer_version(rows)}:\n\n{table(header, cells)}"


def gpu(rows: Rows) -> str:
    return on_gpu(rows, "PyTorch Geometric")


def gpu_negatives(rows: Rows) -> str:
    return on_gpu(rows, "PyTorch")


def choices(rows: Rows) -> str:
    cells = ([name, *choice(row)] for name, row in rows.items())
    return f"Beside an {card_of(rows)}:\n\n{table(['Workload', *CHOICE_COLUMNS], cells)}"


def completion(rows: Rows) -> str:
    cells = (
        [name, duration(row["seconds"]), *(f"{row[key]:.3f}" for key in ("mrr", "counting", "wanted"))]
        for name, row in rows.items()
    )
    return table(["Graph", "The whole run", "Filtered MRR", "By counting", "Wanted"], cells)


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


def memory_share(row: Figures) -> float:
    return float(row["peak_mb"][1] / row["peak_mb"][0])


def ranks(rows: Rows) -> str:
    def pair(row: Figures, key: str, ratio: float) -> list[str]:
        return [*(amount(key, value) for value in row[key]), times(ratio)]

    cells = (
        [row["data"], *pair(row, "seconds", speedup(row)), *pair(row, "peak_mb", memory_share(row))]
        for row in rows.values()
    )
    return table(["Data", "Epoch of one", "Of two", "Ratio", "Memory of one", "Of each of two", "Ratio"], cells)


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


def datalog(rows: Rows) -> str:
    cells = (
        [name, f"{row['derived']:,}", *versus(row, "seconds"), *versus(row, "peak_mb")[:2]]
        for name, row in rows.items()
    )
    header = ["Workload", "Derived atoms", "lrnnc", "clingo", "Ratio", "Peak memory", "Of clingo"]
    return f"Against the grounder of clingo {peer_version(rows)}:\n\n{table(header, cells)}"


def sums(rows: Rows) -> str:
    cells = (
        [name, duration(row["seconds"]), f"{row['accuracy']:.3f}", f"{row['difference']:.1e}"]
        for name, row in rows.items()
    )
    return table(["Sums of", "Training", "Test accuracy of a digit", "A sum of two: distance from ProbLog"], cells)


def forecasts(rows: Rows) -> str:
    cells = (
        [
            name,
            "AUC-ROC" if row["peer"]["measure"] == "auc_roc" else "RMSE",
            f"{row['lrnnc']['score']:.3f}",
            " ".join(f"{score:.3f}" for score in row["lrnnc"]["scores"]),
            f"{row['peer']['score']:.3f}",
            duration(row["lrnnc"]["seconds"]),
        ]
        for name, row in rows.items()
    )
    header = ["Task", "Test measure", "Starter", "Its seeds", "LightGBM", "Import, compile and train"]
    return f"Against LightGBM {peer_version(rows)}:\n\n{table(header, cells)}"


def histories(rows: Rows) -> str:
    cells = (
        [
            f"{size['rows']:,}",
            f"{size['cutoffs']:,}",
            *(amount(key, size[key]) for key in ("import_s", "train_s", "peak_mb")),
        ]
        for row in rows.values()
        for size in row["sizes"]
    )
    return table(["Rows", "Cut-offs", "Import", "Loading and an epoch", "Peak memory"], cells)


def mean_of_splits(runs: list[Figures], key: str) -> float:
    return fmean(run[key] for run in runs)


def beats(row: Figures, peer: str) -> bool:
    ours, theirs = (mean_of_splits(row[method], "score") for method in ("lrnnc", peer))
    return ours > theirs if row["lrnnc"][0]["has_classes"] else ours < theirs


def gain_on_chemprop(row: Figures) -> float:
    return mean_of_splits(row["chemprop"], "seconds") / mean_of_splits(row["lrnnc"], "seconds")


def chemistry(rows: Rows) -> str:
    def cells(name: str, row: Figures) -> list[str]:
        runs = [row.get(method) for method in ("lrnnc", "chemprop", "forest")]
        scores = (f"{mean_of_splits(each, 'score'):.3f}" if each else "not run" for each in runs)
        seconds = (duration(mean_of_splits(each, "seconds")) if each else "not run" for each in runs)
        return [name, "AUC-ROC" if row["lrnnc"][0]["has_classes"] else "RMSE", *scores, *seconds]

    header = ["Set", "Score", "Ours", "Chemprop's", "The forest's", "Our time", "Chemprop's", "The forest's"]
    return table(header, (cells(name, row) for name, row in rows.items()))


def layer_cost(row: Figures) -> float:
    ours, *by_hand = row["seconds"].values()
    return float(ours / min(by_hand))


def layer(rows: Rows) -> str:
    def cells(name: str, row: Figures) -> list[str]:
        return [name, *map(duration, row["seconds"].values()), times(layer_cost(row))]

    header = ["Workload", "A step with the layer", "With `index_add`", "With a matrix", "Ours over the faster"]
    return table(header, (cells(name, row) for name, row in rows.items()))


def popper(rows: Rows) -> str:
    def cells(name: str, ours: Figures, peer: Figures) -> list[str]:
        is_short = name.startswith("noisy") or ours["literals"] <= 1.2 * peer["literals"]
        is_met = round(ours["accuracy"], 3) >= peer["accuracy"] and is_short and ours["seconds"] <= 10
        pairs = [f"{side['accuracy']:.3f}, {side['literals']}, {duration(side['seconds'])}" for side in (ours, peer)]
        return [name, *pairs, verdict(is_met)]

    lines = (cells(name, row["lrnnc"], row["peer"]) for name, row in rows.items())
    speed = geometric_mean(row["peer"]["seconds"] / row["lrnnc"]["seconds"] for row in rows.values())
    header = ["Problem", "lrnnc: test accuracy, literals, time", "Popper", "Target"]
    return f"{table(header, lines)}\nIn the geometric mean, lrnnc is {times(speed)} as fast: {verdict(speed >= 5)}.\n"


def graph_rules(rows: Rows) -> str:
    def cells(name: str, row: Figures) -> list[str]:
        costs = [amount(key, row[key]) for key in ("seconds", "peak_mb", "compile_s", "eval_s")]
        wanted = f"{row['wanted_mrr']}: {verdict(row['mrr'] >= row['wanted_mrr'])}"
        return [name, f"{row['rules']:,}", f"{row['mrr']:.3f}", f"{row['hits_at_10']:.3f}", *costs, wanted]

    header = ["Graph", "Rules", "Test MRR", "Hits@10", "Search", "Its memory", "Compiling", "Ranking", "MRR wanted"]
    return table(header, (cells(name, row) for name, row in rows.items()))


def markov(rows: Rows) -> str:
    cells = (
        [
            name,
            f"{row['auc_pr']:.3f}",
            f"{row['auc_roc']:.3f}",
            duration(row["seconds"]),
            f"{row['empty']} of {row['runs']}",
        ]
        for name, row in rows.items()
    )
    return table(["System", "AUC-PR", "AUC-ROC", "Time for a fold", "Empty theories"], cells)


def noise(rows: Rows) -> str:
    cells = ([name, str(row["queries"]), f"{row['with_rules']} of {row['runs']}"] for name, row in rows.items())
    return table(["Labels", "Queries", "Runs that find a rule"], cells)


def searching(rows: Rows) -> str:
    cells = (
        [name, str(row["rules"]), duration(row["seconds"]), amount("peak_mb", row["peak_mb"])]
        for name, row in rows.items()
    )
    return table(["Search", "Rules found", "Time", "Peak memory"], cells)


def predictor(rows: Rows) -> str:
    """Its targets have units of their own, so they are judged here."""
    limits = [
        ("A prediction, warm", "warm_s", 1e6, 10, "µs"),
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


def refusals(rows: Rows) -> str:
    cells = (
        [name, f"`{row['rule']}`", duration(row["seconds"]), amount("peak_mb", row["peak_mb"])]
        for name, row in rows.items()
    )
    return table(["Workload", "Rule", "Stopped after", "Peak memory"], cells)


def each(size: Figures, key: str) -> float:
    return float(size[key] / size["count"])


def growth_of_each(row: Figures, key: str) -> float:
    """The cost of a molecule or a fact at the largest size, over that at the size before."""
    return each(row["sizes"][-1], key) / each(row["sizes"][-2], key)


def sizes_table(title: str, rows: Rows) -> str:
    def cells(name: str, size: Figures) -> list[str]:
        costs = ((duration(size[key]), f"{number(each(size, key) * 1e6)} µs") for key in ("load_s", "epoch_s"))
        return [name, f"{size['count']:,}", *chain.from_iterable(costs), amount("peak_mb", size["peak_mb"])]

    header = ["Workload", title, "Reading and grounding", "For each", "Epoch", "For each", "Peak memory"]
    return table(header, (cells(name, size) for name, row in rows.items() for size in row["sizes"]))


def molecules(rows: Rows) -> str:
    return sizes_table("Molecules", rows)


def facts(rows: Rows) -> str:
    return sizes_table("Facts", rows)


def streaming(rows: Rows) -> str:
    cells = (
        [f"`{run['command']}`", f"{run['count']:,}", duration(run["seconds"]), amount("peak_mb", run["peak_mb"])]
        for row in rows.values()
        for run in row["runs"]
    )
    return table(["Command", "Molecules", "Time", "Peak memory"], cells)


def caching(rows: Rows) -> str:
    (row,) = rows.values()
    cells = ([name, *(duration(run[key]) for key in ("load_s", "epoch_s"))] for name, run in row["runs"].items())
    size = f"The file of {row['count']:,} molecules takes {number(row['file_mb'])} MB.\n"
    return f"{table(['Cache', 'Until the networks are ready', 'Epoch'], cells)}\n{size}"


TABLES: dict[str, Callable[[Rows], str]] = {section: globals()[section] for section in SECTIONS}


def measured(results: Figures, section: str) -> Rows:
    rows = results["sections"].get(section, {})
    return {name: row for name, row in rows.items() if "skipped" not in row and "failed" not in row}


def has_chemprop(results: Figures) -> bool:
    return all("chemprop" in row for row in measured(results, "chemistry").values())


def section_text(results: Figures, section: str) -> str:
    rows, remarks = measured(results, section), []
    for name, row in results["sections"].get(section, {}).items():
        if "skipped" in row:
            remarks.append(f"Not measured, as {row['skipped']}.\n")
        elif problem := row.get("failed") or row.get("fault"):
            remarks.append(f"**{name} failed:** {' '.join(problem.split())}\n")
    return "\n".join([*([TABLES[section](rows)] if rows else []), *dict.fromkeys(remarks)]) or "Not measured.\n"


def judged(results: Figures) -> list[list[str]]:
    """The rows of the table of targets. A target is judged only if every workload that it covers was measured."""
    lines = []

    def judge(
        title: str,
        section: str,
        figure: Callable[[Figures], float],
        combine: Callable[[list[float]], float],
        bound: float,
        covers: Callable[[str], bool] = lambda _: True,
        show: Callable[[float], str] = times,
    ) -> None:
        rows, names = measured(results, section), list(filter(covers, SECTIONS[section].workloads))
        if all(name in rows for name in names):
            value = combine([figure(rows[name]) for name in names])
            met, sign = (value <= bound, "≤") if combine is max else (value >= bound, "≥")
            lines.append([title, show(value), f"{sign} {show(bound)}", verdict(met), f"`{section}`"])

    def is_at_its_defaults(name: str) -> bool:
        """On the other workload, NeuraLogic needs slower settings to give the right values."""
        return name != "graphlets-max"

    def against_neuralogic(key: str, bound: float) -> None:
        title = f"{NEURALOGIC_MEASURES[key]}: NeuraLogic's over ours, geometric mean without graphlets-max"
        judge(title, "neuralogic", lambda row: advantage(row, key), geometric_mean, bound, is_at_its_defaults)

    def seconds(row: Figures) -> float:
        return float(row["seconds"])

    def own_seconds(row: Figures) -> float:
        return seconds(row["lrnnc"])

    def growth_of_history(row: Figures) -> float:
        small, large = (size["import_s"] + size["train_s"] for size in row["sizes"])
        return float(large / small)

    against_neuralogic("epoch_s", 55)
    judge("Epoch: NeuraLogic's over ours, least", "neuralogic", advantage, min, 25)
    against_neuralogic("load_s", 400)
    against_neuralogic("peak_mb", 50)
    judge("Epoch: PyTorch Geometric's over ours, least on NCI1", "pyg", advantage, min, 10, lambda n: "nci1" in n)
    judge("Epoch: PyTorch Geometric's over ours, width 64", "pyg", advantage, min, 2, lambda n: "nci1" not in n)
    for title, figure, combine, bound in (
        ("PyTorch Geometric's epoch over ours, least", advantage, min, 2),
        ("PyTorch Geometric's peak memory over ours, least", partial(advantage, key="peak_mb"), min, 1),
        ("one thread's epoch over two's, least", partial(gain_of_threads, key="epoch_s"), min, 1.7),
        ("one thread's loading over two's, least", partial(gain_of_threads, key="load_s"), min, 1.7),
        ("loading over the peer's epoch, greatest", partial(in_peer_epochs, run="lrnnc", key="load_s"), max, 1),
        (
            "a sampled epoch over the peer's full one, greatest",
            partial(in_peer_epochs, run="sampled", key="epoch_s"),
            max,
            10,
        ),
    ):
        judge(f"One large graph: {title}", "graphs", figure, combine, bound)
    judge("Ranking: NumPy's time over ours, least", "ranking", partial(advantage, key="seconds"), min, 1)
    judge("An epoch against all negatives: PyTorch's over ours", "negatives", advantage, min, 1.5)
    title = "On a GPU: PyTorch Geometric's epoch over ours"
    judge(f"{title}, width 300 in batches of 256", "gpu", advantage, min, 3, "gin-300-256".__eq__)
    judge(f"{title}, one large graph", "gpu", advantage, min, 1.5, lambda name: not name.startswith("gin"))
    judge(f"{title}, geometric mean", "gpu", advantage, geometric_mean, 3)
    judge("On a GPU: PyTorch's epoch against all negatives over ours", "gpu_negatives", advantage, min, 1.5)
    judge("Filtered MRR over the wanted one, least", "completion", lambda row: row["mrr"] / row["wanted"], min, 1)
    judge("Epoch: ours over the ceiling's, greatest", "ceiling", lambda row: 1 / advantage(row), max, 1.25)
    judge(
        "Template to executable, slowest of the nine",
        "compiling",
        seconds,
        max,
        2,
        lambda n: n not in LARGE_TEMPLATES,
        duration,
    )
    judge(
        "Template to executable, 2,500 rules", "compiling", seconds, max, 10, lambda n: n in LARGE_TEMPLATES, duration
    )
    judge("Python's fit and predict over the trainer's, greatest", "python", python_cost, max, 1.2)
    judge("Importing: pandas' time over ours, least", "importing", lambda row: advantage(row, "seconds"), min, 1)
    judge(
        "Datalog: clingo's grounding over ours, geometric mean",
        "datalog",
        partial(advantage, key="seconds"),
        geometric_mean,
        5,
    )
    judge("A forecast: time from tables to weights, greatest", "forecasts", own_seconds, max, 60, show=duration)
    judge("Ten million rows with times over one million", "histories", growth_of_history, max, 12)
    title = "Sets of molecules, of four, on which our mean score beats"
    judge(f"{title} the forest's", "chemistry", partial(beats, peer="forest"), sum, 4, show=str)
    if has_chemprop(results):
        judge(f"{title} Chemprop's", "chemistry", partial(beats, peer="chemprop"), sum, 3, show=str)
        judge("From SMILES to predictions: Chemprop's time over ours, least", "chemistry", gain_on_chemprop, min, 10)
    judge("A step with the PyTorch layer over one by hand, greatest", "layer", layer_cost, max, 1)
    judge("One thread's time over two's, least", "threads", speedup, min, 1.7)
    for key in ("load_s", "epoch_s"):
        title = f"{NEURALOGIC_MEASURES[key]} of a molecule: among a million under 4 GB over among ten thousand"
        judge(title, "molecules", partial(growth_of_each, key=key), max, 1.5)
    for graph in SECTIONS["facts"].workloads:
        title = f"Reading and grounding of a fact of {graph}: among ten million over among one million"
        judge(title, "facts", partial(growth_of_each, key="load_s"), max, 1, graph.__eq__)
    judge("Epoch: one MPI rank's over two's, least", "ranks", speedup, min, 1.6)
    judge("Memory: each of two ranks' over one's, greatest", "ranks", memory_share, max, 0.6)
    return lines


def comparison(ratio: float) -> str:
    """In words, for the ratio of a peer's time to ours."""
    return f"{number(ratio)} times faster" if ratio >= 1 else f"**{number(1 / ratio)} times slower**"


def headlines(results: Figures) -> list[list[str]]:
    """The rows of the README's table. Each needs every workload of its section."""

    def spread(rows: Rows, key: str) -> str:
        ratios = [advantage(row, key) for row in rows.values()]
        return f"From {comparison(min(ratios))} to {comparison(max(ratios))}"

    def mean(rows: Rows, key: str) -> float:
        return geometric_mean(advantage(row, key) for row in rows.values())

    def slowest_compilation(rows: Rows) -> float:
        return float(max(row["seconds"] for name, row in rows.items() if name not in LARGE_TEMPLATES))

    def wins(rows: Rows) -> str:
        signs = {name: 1 if row["peer"]["measure"] == "auc_roc" else -1 for name, row in rows.items()}
        count = sum(signs[name] * (row["lrnnc"]["score"] - row["peer"]["score"]) > 0 for name, row in rows.items())
        return f"Better on {count} of {len(rows)} tasks"

    def against_chemprop(rows: Rows) -> str:
        count, least = sum(beats(row, "chemprop") for row in rows.values()), min(map(gain_on_chemprop, rows.values()))
        return f"Better on {count} of {len(rows)} sets, and at worst {comparison(least)}"

    wording: list[tuple[str, str, Callable[[Rows], str]]] = [
        ("neuralogic", "An epoch, against NeuraLogic", lambda rows: comparison(mean(rows, "epoch_s"))),
        ("neuralogic", "Reading and grounding, against NeuraLogic", lambda rows: comparison(mean(rows, "load_s"))),
        ("neuralogic", "Peak memory, against NeuraLogic", lambda rows: f"1/{number(mean(rows, 'peak_mb'))} of it"),
        ("pyg", "An epoch on many small graphs, against PyTorch Geometric", partial(spread, key="epoch_s")),
        ("graphs", "An epoch on one large graph, against PyTorch Geometric", partial(spread, key="epoch_s")),
        ("gpu", "An epoch on a GPU, against PyTorch Geometric there", partial(spread, key="epoch_s")),
        ("ranking", "Ranking WN18RR, against NumPy's product and count", partial(spread, key="seconds")),
        ("forecasts", "Forecasts from databases, against LightGBM on features made by hand", wins),
        ("datalog", "Grounding Datalog, against clingo", partial(spread, key="seconds")),
        ("ceiling", "An epoch, against C written by hand for one model", partial(spread, key="epoch_s")),
        ("importing", "Importing a table, against pandas", partial(spread, key="seconds")),
        ("compiling", "From a template to a trainer", lambda rows: f"At most {duration(slowest_compilation(rows))}"),
        ("predictor", "A predictor, for one molecule", lambda rows: f"{number(rows[MOLECULE]['warm_s'] * 1e6)} µs"),
    ]
    if has_chemprop(results):
        wording.append(("chemistry", "From SMILES to predictions, against Chemprop", against_chemprop))
    hardware = results["machine"].partition(";")[0]
    return [
        [title, say(rows), card_of(rows) if section == "gpu" else hardware]
        for section, title, say in wording
        if set(rows := measured(results, section)) >= set(SECTIONS[section].workloads)
    ]


def updated_table(before: str, header: list[str], rows: list[list[str]]) -> str:
    """The Markdown table `before`, with `rows` in place of those that have the same first cell."""
    earlier = [line.strip("| ").split(" | ") for line in before.splitlines() if line.startswith("|")][2:]
    return table(header, {cells[0]: cells for cells in [*earlier, *rows]}.values())


def targets(results: Figures, before: str = "") -> str:
    return updated_table(before, ["Measure", "Measured", "Target", "Verdict", "Section"], judged(results))


def text(results: Figures) -> str:
    sections = [f"## {section}\n\n{section_text(results, section)}" for section in results["sections"]]
    where = f"Measured on {results['machine']}. The run took {results['minutes']:.0f} minutes.\n"
    return "\n".join([*sections, f"## targets\n\n{where}\n{targets(results)}"])


def why_unpublished(section: str, rows: Rows) -> str:
    """Why the section's earlier figures should stay; or nothing, if these replace them."""
    if not set(rows) >= set(SECTIONS[section].workloads):
        return "only some of its workloads were run"
    return "all of its workloads were skipped" if all("skipped" in row for row in rows.values()) else ""


def draw_chart(rows: Rows, picture: Path) -> str:
    """Saves the chart, and returns the Markdown that shows it."""
    panels = {
        title: {name: advantage(row, key) for name, row in rows.items()} for key, title in NEURALOGIC_MEASURES.items()
    }
    picture.write_text(chart.bars("NeuraLogic's cost over lrnnc's (log scale)", panels, times), encoding="utf-8")
    return f"![NeuraLogic's time and memory over ours]({picture.name})\n"


def publish(results: Figures, page: Path, readme: Path) -> None:
    """Fills the marked places of both files. The chart is saved beside the page."""
    sections = results["sections"]

    def figures(name: str, before: str) -> str:
        if name in sections:
            return f"{section_text(results, name)}\nSection `{name}`, measured on {results['machine']}.\n"
        if name == "targets":
            return targets(results, before)
        if name == "headlines":
            return updated_table(before, ["Measure", "lrnnc", "Machine"], headlines(results))
        if name == "chart" and "neuralogic" in sections:
            rows = measured(results, "neuralogic")
            return draw_chart(rows, page.with_suffix(".svg")) if rows else ""
        return before

    def fill(marked: re.Match[str]) -> str:
        return f"{marked[1]}{figures(marked[2], marked[3])}\n{marked[4]}"

    for path in (page, readme):
        path.write_text(MARKED.sub(fill, path.read_text(encoding="utf-8")), encoding="utf-8")
