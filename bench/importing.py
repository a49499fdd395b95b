"""`lrnnc import` of a synthetic table, from the start of its process, against pandas reading and writing the table."""

import json
import random
import shutil
from collections.abc import Callable, Iterator
from functools import partial

from bench.harness import Figures, Harness, Run, best_seconds, repeat
from bench.workloads import ROOT

REGIONS = ["north", "south", "east", "west", "New York", "São Paulo"]


def customers(rows: int) -> Iterator[str]:
    """A key, four numbers with some gaps, two categories and a class."""
    draw = random.Random(0)
    yield "id,age,income,score,visits,region,plan,target\n"
    for key in range(rows):
        income = f"{draw.lognormvariate(10, 1):.2f}" if draw.random() < 0.95 else ""
        numbers = f"{draw.randint(18, 90)},{income},{draw.gauss(0, 1):.4f},{draw.randint(0, 400)}"
        yield f"{key},{numbers},{draw.choice(REGIONS)},plan{draw.randint(1, 20)},{draw.choice(['no', 'yes'])}\n"


def measurements(rows: int, columns: int) -> Iterator[str]:
    """Small whole numbers, which pandas is quickest with."""
    draw = random.Random(0)
    yield "".join(f"x{column}," for column in range(columns)) + "target\n"
    for _ in range(rows):
        yield ",".join(map(str, draw.choices(range(256), k=columns + 1))) + "\n"


TABLES: dict[str, Callable[[], Iterator[str]]] = {
    "10k-rows": partial(customers, 10_000),
    "million-rows": partial(customers, 1_000_000),
    "200-columns": partial(measurements, 20_000, 200),
}


def measure(harness: Harness, name: str) -> Figures:
    harness.require_peer("pandas")
    folder = harness.scratch / f"importing-{name}"
    folder.mkdir()
    with open(folder / "table.csv", "w", encoding="utf-8") as table:
        table.writelines(TABLES[name]())

    def ours() -> Run:
        shutil.rmtree(folder / "data", ignore_errors=True)
        options = ("--target", "target", "--split", "80,10,10", "-o", "data")
        return harness.run(folder, harness.lrnnc, "import", "table.csv", *options)

    runs = repeat(ours)
    peer = harness.run(folder, harness.peer_python, ROOT / "bench/peers/time_pandas.py", "table.csv", "copy.csv")
    shutil.rmtree(folder)
    return {
        "lrnnc": {"seconds": best_seconds(runs), "peak_mb": max(run.peak_mb for run in runs)},
        "peer": json.loads(peer.stdout) | {"peak_mb": peer.peak_mb},
    }
