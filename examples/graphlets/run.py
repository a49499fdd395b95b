#!/usr/bin/env python3
"""Classify molecules by chains of three atoms from learned groups."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame
from examples.lrnn2015 import convert

FOLDERS = {
    "mutagenesis": "muta",
    **{f"ptc_{name}": f"ptc/{name}" for name in ("mm", "mr", "fm", "fr")},
    **{name: f"nci/{name}" for name in ("BT_549", "DLD_1", "DMS_114", "P388")},
}
# The template's own options take full batches, which suit only the smallest set.
SMALL_BATCHES = ("--lr", 0.05, "--batch", 64, "--epochs", 150, "--schedule", "cosine", "--warmup", 0.05)


def prepare(run: frame.Run, name: str) -> Path:
    try:
        examples, queries = convert.convert_examples(frame.data_file(f"lrnn2015/{FOLDERS[name]}/examples"), "active")
    except convert.BadInput as error:
        raise frame.Failure(error) from None
    run.write(f"{name}/examples.txt", examples)
    return run.write(f"{name}/queries.txt", queries).parent


def main(run: frame.Run) -> None:
    for name in run.sets:
        data = prepare(run, name)
        parameters, options = ((), ()) if name == "mutagenesis" else (["pooling=sum"], SMALL_BATCHES)
        trainer = run.compile("graphlets.lrnn", data, *parameters)
        frame.show(name, run.cross_validate(trainer, data, *options), "accuracy", "auc_roc")
        run.report(trainer, data, *options)


if __name__ == "__main__":
    frame.start(main, list(FOLDERS))
