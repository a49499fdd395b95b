"""Time the Python package on the workload in this folder, from files to saved weights, and from those to predictions.

usage: time_package.py EPOCHS
"""

import json
import sys
import timeit
from pathlib import Path

import lrnn

REPEATS = 3

if __name__ == "__main__":
    model = lrnn.compile(Path("template.txt"), epochs=int(sys.argv[1]), **json.loads(Path("run.json").read_text()))
    data = lrnn.Files("examples.txt", "queries.txt")
    jobs = {
        "fit": lambda: model.fit(data).save("package-weights"),
        "predict": lambda: model.load("package-weights").predict(data),
    }
    print(json.dumps({name: min(timeit.repeat(job, number=1, repeat=REPEATS)) for name, job in jobs.items()}))
