"""The Animals table as a data folder. Each cell is a query; the one example only names the animals and properties."""

import re
from pathlib import Path

from examples import frame

MATRIX = "animals/predicate-matrix-binary.txt"


def read_names(file: str) -> list[str]:
    names = []
    for number, line in enumerate(frame.data_lines(file), 1):
        if not (found := re.fullmatch(r"\s*\d+\s+([^'\s]+)\s*", line)):
            raise frame.Failure(f"{frame.data_file(file)}:{number}: error: expected a number and a name")
        names.append(f"'{found[1].replace('+', ' ')}'")
    return names


def prepare(run: frame.Run) -> Path:
    animals, properties = read_names("animals/classes.txt"), read_names("animals/predicates.txt")
    rows = [line.split() for line in frame.data_lines(MATRIX)]
    if [len(row) for row in rows] != [len(properties)] * len(animals):
        raise frame.Failure(f"{frame.data_file(MATRIX)}: error: expected {len(animals)} rows of {len(properties)}")
    facts = [f"entity({name})" for name in animals] + [f"property({name})" for name in properties]
    run.write("animals/examples.txt", [",\n".join(facts) + "."])
    queries = (
        f"{cell} HasProperty({animal}, {name})."
        for animal, row in zip(animals, rows, strict=True)
        for name, cell in zip(properties, row, strict=True)
    )
    return run.write("animals/queries.txt", queries).parent
