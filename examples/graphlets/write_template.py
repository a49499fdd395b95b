#!/usr/bin/env python3
"""Print the graphlet template for a file of molecules.

usage: write_template.py EXAMPLES > graphlets.lrnn

A molecule has facts bond(Atom, Atom, Bond), and gives each atom and each bond a type, as in o(a1) and b_2(b7).
"""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

GROUPS = range(1, 4)
BOND = re.compile(r"\bbond\([^,()]+,[^,()]+,\s*([\w-]+)\s*\)")
TYPE = re.compile(r"([\w-]+)\(\s*([\w-]+)\s*\)")


def types_of(molecules: str) -> dict[str, list[str]]:
    bonds, typed = set(BOND.findall(molecules)), TYPE.findall(molecules)
    return {
        "atom": sorted({name for name, constant in typed if constant not in bonds}),
        "bond": sorted({name for name, constant in typed if constant in bonds}),
    }


def template(types: dict[str, list[str]]) -> Iterator[str]:
    yield "% Any type may belong to any group. The weight 0.0 starts at random."
    for kind, names in types.items():
        yield from (f"0.0 {kind}Group{group}(X) :- {name}(X)." for group in GROUPS for name in names)

    yield "\n% A graphlet for each way to assign groups to a chain of three atoms and their two bonds."
    for number, (a, p, b, q, c) in enumerate(itertools.product(GROUPS, repeat=5), 1):
        yield (
            f"graphlet{number} :- atomGroup{a}(A), *bond(A,B,P), bondGroup{p}(P), atomGroup{b}(B), "
            f"*bond(B,C,Q), bondGroup{q}(Q), atomGroup{c}(C), @alldiff(A,B,C)."
        )
        yield f"0.0 class1 :- graphlet{number}."

    yield "\n% The name by which the queries ask for it."
    yield "predict :- class1."


def main(path: Path) -> None:
    types = types_of(path.read_text(encoding="utf-8-sig"))
    if not all(types.values()):
        raise ValueError("expected facts bond(Atom, Atom, Bond), and types for the atoms and the bonds")
    print(*template(types), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    try:
        main(Path(sys.argv[1]))
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[1]}: error: {error}")
