"""Train through the Python package on the files of this folder, and time loading and the fastest epoch.

usage: time_graphs.py EPOCHS WEIGHTS_FILE
"""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import lrnn

if __name__ == "__main__":
    model = lrnn.compile(Path("template.txt"), epochs=int(sys.argv[1]))
    start = time.perf_counter()
    data = model.ground(lrnn.Files("examples.txt", "queries.txt"))
    ends = [time.perf_counter()]
    model.fit(data, callback=lambda _: ends.append(time.perf_counter())).save(sys.argv[2])
    print(json.dumps({"load_s": ends[0] - start, "epoch_s": min(b - a for a, b in pairwise(ends))}))
