#!/usr/bin/env python3
"""Check the reference evaluator itself: it must reproduce the values of every conformance case.

usage: run.py [CASE_DIR...]
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from reference.learning import Model, Training, ground
from reference.neurons import Network
from reference.parser import read_data, read_template
from reference.syntax import Invalid

CASES = Path(__file__).resolve().parents[1] / "conformance/cases"
TOLERANCE = 2e-6  # NeuraLogic, which computed most cases, rounds scalar literals to float32


def close(got: list[list[float]], wanted: list[list[float]]) -> bool:
    if [len(row) for row in got] != [len(row) for row in wanted]:
        return False
    pairs = (pair for rows in zip(got, wanted, strict=True) for pair in zip(*rows, strict=True))
    return all(abs(g - w) <= TOLERANCE * max(1, abs(w)) for g, w in pairs)


def fault(folder: Path) -> str | None:
    case = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    template = read_template(next(folder.glob("template.*")), case.get("preset"))
    data = read_data(folder / "examples.txt", next(folder.glob("queries.txt"), None))
    network = Network(template, data.examples if case.get("sample", True) else [])
    model, queries = Model(network), ground(network, data)
    for stage in ("before", "after"):
        if stage == "after" and "train" in case:
            model.train(queries, Training(**case["train"]))
        if stage in case and not close(got := model.predict(queries), case[stage]):
            return f"{stage}: got {got}, expected {case[stage]}"
    return None


def main(arguments: list[str]) -> int:
    folders = [Path(name) for name in arguments] or sorted(CASES.iterdir())
    folders = [folder for folder in folders if "before" in json.loads((folder / "case.json").read_bytes())]
    failed = 0
    for folder in folders:
        try:
            why = fault(folder)
        except Invalid as refusal:
            why = f"refused: {refusal}"
        if why:
            print(f"FAIL {folder.name}: {why}")
            failed += 1
    print(f"{len(folders) - failed} passed, {failed} failed")
    return 1 if failed or not folders else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
