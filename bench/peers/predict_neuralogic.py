"""Time NeuraLogic on one new example at a time, grounding included, with the folder's fixed weights.

usage: predict_neuralogic.py FOLDER RESULT_FILE SECONDS

warm_s is the mean over the examples in the best round within SECONDS, of at least three. Each example is a file.
"""

import json
import sys
import time
from pathlib import Path

import neuralogic
from neuralogic.dataset import FileDataset
from time_neuralogic import JVM_OPTIONS, build, set_weights  # type: ignore[import-not-found]  # beside this script

# Merging neurons takes longer than one pass saves, and pruning others than identities changes the values.
SETTINGS = ["isoValueCompression=false", "pruneOnlyIdentities=true"]


def main(folder: Path, result_file: Path, seconds: float) -> None:
    neuralogic.set_jvm_options(JVM_OPTIONS)
    neuralogic.initialize(seed=0)
    model = build(folder, json.loads((folder / "run.json").read_text()), SETTINGS)
    set_weights(model, json.loads((folder / "matrices.json").read_text()))

    singles = []
    (folder / "query.txt").write_text("1 predict.\n")
    for number, facts in enumerate((folder / "examples.txt").read_text().splitlines()):
        (path := folder / f"single-{number}.txt").write_text(f"{facts}\n")
        singles.append(FileDataset(examples_file=str(path), queries_file=str(folder / "query.txt")))

    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        predictions = [model.test(sample) for files in singles for sample in model.build_dataset(files)]
        times.append((time.perf_counter() - start) / len(singles))
    result_file.write_text(json.dumps({"warm_s": min(times), "predictions": predictions}))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
