"""Times pandas as it reads a table and writes it out again. Starting Python and importing pandas are not counted."""

import json
import sys
import time

import pandas

REPEATS = 5
REPEAT_WITHIN_S = 2.0


def main() -> None:
    table, copy = sys.argv[1:]
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < REPEAT_WITHIN_S:
        start = time.perf_counter()
        pandas.read_csv(table).to_csv(copy, index=False)
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "version": pandas.__version__}))


if __name__ == "__main__":
    main()
