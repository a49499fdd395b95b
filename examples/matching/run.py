#!/usr/bin/env python3
"""Learn a pattern from exact matches, and score molecules that match it only in part."""

import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame


def main(run: frame.Run) -> None:
    examples = run.write("matching/examples.txt", (run.folder / "examples.txt").read_text("utf-8").splitlines())
    trainer = run.compile("matching.lrnn", examples)
    run.train(trainer, examples)

    probes = run.folder / "probes.txt"
    names = re.findall(r"^(\w+) :-", probes.read_text("utf-8"), re.MULTILINE)
    queries = run.write("matching/links.txt", (f"{name} :- acid." for name in names))
    rows = frame.call(trainer, "predict", probes, queries, "--weights", trainer.with_suffix(".safetensors"), "--json")
    for name, row in zip(names, rows.splitlines(), strict=True):
        print(f"{json.loads(row)['value'][0]:.3f} {name.replace('_', ' ')}")
    run.report(trainer, examples)


if __name__ == "__main__":
    frame.start(main)
