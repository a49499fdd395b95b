#!/usr/bin/env python3
"""Find missing links by the paths between two entities, also in a graph whose entities are all new."""

import json
import random
import sys
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

# The folders to learn on and to rank on, and the template's parameters.
SETS = {
    "WN18RR_v1": ("inductive/WN18RR_v1", "inductive/WN18RR_v1_ind", ["depth=6", "width=32", "epochs=3"]),
    "fb237_v1": ("inductive/fb237_v1", "inductive/fb237_v1_ind", ["depth=3"]),
    "WN18RR": ("WN18RR", "WN18RR", ["depth=4", "epochs=1"]),
}
MOST_QUERIES = 4000  # that a large graph trains on. The weights are few, and all training triples are facts anyway
KEYS = ("mrr", "hits_at_1", "hits_at_10")


def imported(run: frame.Run, name: str) -> Path:
    folder = run.out / Path(name).name
    if not folder.exists():  # The importer takes only a new folder.
        files = [frame.data_file(f"{name}/{part}.txt") for part in ("train", "valid", "test")]
        run.out.mkdir(parents=True, exist_ok=True)
        frame.call(frame.find_lrnnc(), "import", "--triples", *files, "-o", folder)
    return folder


def main(run: frame.Run) -> None:
    for name in run.sets:
        learned, ranked = imported(run, SETS[name][0]), imported(run, SETS[name][1])
        queries = learned / "trainQueries.txt"
        if len(lines := queries.read_text(encoding="utf-8").splitlines()) > 2 * MOST_QUERIES:
            queries = run.write(f"{learned.name}/chosen.txt", random.Random(0).sample(lines, MOST_QUERIES))
        sides = []
        for side in ("last", "first"):  # A model for tails, and one for heads.
            trainer = run.compile("paths.lrnn", learned, f"side={side}", *SETS[name][2])
            trainer = trainer.replace(trainer.with_name(side))
            run.train(trainer, learned / "examples.txt", queries, "--no-rank")
            weights = trainer.with_suffix(".safetensors")
            sides.append(json.loads(frame.call(trainer, "eval", ranked, "--weights", weights, "--json")))
        figures = {key: fmean(side[key] for side in sides) for own in KEYS for key in (own, f"baseline_{own}")}
        frame.show(name, figures, *KEYS)


if __name__ == "__main__":
    frame.start(main, list(SETS))
