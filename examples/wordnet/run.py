#!/usr/bin/env python3
"""Find the missing links of WordNet: rank each test triple of WN18RR among all that replace its head or its tail."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame


def main(run: frame.Run) -> None:
    files = [frame.data_file(f"WN18RR/{part}.txt") for part in ("train", "valid", "test")]
    data = run.out / "WN18RR"
    if not data.exists():  # The importer takes only a new folder.
        run.out.mkdir(parents=True, exist_ok=True)
        frame.call(frame.find_lrnnc(), "import", "--triples", *files, "-o", data)
    for template in run.sets:
        trainer = run.compile(f"{template}.lrnn", data)
        frame.show(template, run.train(trainer, data)["test"], "mrr", "hits_at_1", "hits_at_10")
        run.report(trainer, data, "--no-rank")


if __name__ == "__main__":
    frame.start(main, ["wordnet", "complex"])
