"""Forecasts from databases by the unedited starter: on real ones against LightGBM, and on large synthetic ones."""

import json
import random
import shutil
from datetime import date, timedelta
from pathlib import Path
from statistics import fmean

from bench.harness import Figures, Harness, Run
from bench.workloads import DATA, ROOT

TASKS = ["f1-fails", "baseball-churn", "baseball-salary", "flights-late", "f1-podium", "baseball-hits"]
SEEDS = 3
CUSTOMERS = [10_000, 100_000]
ORDERS_EACH, CUTOFFS_EACH, DAYS = 89, 10, 1460


def three_commands(harness: Harness, folder: Path, importing: list[str], training: list[list[str]]) -> list[Run]:
    """Imports, compiles, and trains once with each list of options."""
    runs = [
        harness.run(folder, harness.lrnnc, "import", "tables", *importing, "-o", "data"),
        harness.run(folder, harness.lrnnc, "data/template.lrnn", "-o", "model"),
    ]
    return runs + [harness.run(folder, "./model", "train", "data", "-o", "weights", "--json", *own) for own in training]


def forecasts(harness: Harness, name: str) -> Figures:
    harness.require_peer("lightgbm")
    folder = harness.scratch / f"forecasts-{name}"
    folder.mkdir()
    script = ROOT / "bench/peers/forecast_lightgbm.py"
    peer = json.loads(harness.run(folder, "env", f"LRNN_DATA={DATA}", harness.peer_python, script, ".", name).stdout)
    seeds = [["--seed", str(seed)] for seed in range(SEEDS)]
    imported, compiled, *trained = three_commands(
        harness, folder, [*peer.pop("options"), "--parts", "parts.csv"], seeds
    )
    shutil.rmtree(folder)
    scores = [json.loads(run.stdout)["test"][peer["measure"]] for run in trained]
    seconds = imported.seconds + compiled.seconds + max(run.seconds for run in trained)
    return {"lrnnc": {"scores": scores, "score": fmean(scores), "seconds": seconds}, "peer": peer}


def write_shop(folder: Path, customers: int) -> int:
    """Customers, their orders, and whether they order within 30 days of each cut-off. Returns the count of rows."""
    draw = random.Random(0)
    days = [str(date(2020, 1, 1) + timedelta(number)) for number in range(DAYS)]
    folder.mkdir(parents=True)
    with (
        open(folder / "customers.csv", "w") as people,
        open(folder / "orders.csv", "w") as orders,
        open(folder / "cutoffs.csv", "w") as cutoffs,
    ):
        people.write("id,age,region\n")
        orders.write("customer_id,placed,price,channel\n")
        cutoffs.write("customer_id,as_of,returns\n")
        for key in range(customers):
            people.write(f"{key},{draw.randint(18, 90)},region{draw.randrange(12)}\n")
            placed = sorted(draw.choices(range(draw.randint(DAYS // 3, DAYS)), k=ORDERS_EACH))
            channels = draw.choices(["shop", "web", "phone"], k=ORDERS_EACH)
            orders.writelines(
                f"{key},{days[day]},{draw.expovariate(0.02):.2f},{channel}\n"
                for day, channel in zip(placed, channels, strict=True)
            )
            for cutoff in draw.sample(range(90, DAYS - 30), CUTOFFS_EACH):
                cutoffs.write(f"{key},{days[cutoff]},{int(any(0 <= day - cutoff < 30 for day in placed))}\n")
    return customers * (1 + ORDERS_EACH + CUTOFFS_EACH)


def histories(harness: Harness, name: str) -> Figures:
    """An import, and one epoch of one model, at each size."""
    sizes = []
    for customers in CUSTOMERS:
        folder = harness.scratch / f"histories-{name}-{customers}"
        rows = write_shop(folder / "tables", customers)
        runs = three_commands(harness, folder, ["--target", "returns"], [["--epochs", "1", "--ensemble", "1"]])
        shutil.rmtree(folder)
        seconds = {"import_s": runs[0].seconds, "train_s": runs[2].seconds}
        peak_mb = max(run.peak_mb for run in runs)
        sizes.append({"rows": rows, "cutoffs": customers * CUTOFFS_EACH, **seconds, "peak_mb": peak_mb})
    return {"sizes": sizes}
