"""Times clingo's grounder. usage: clingo_grounder.py PROGRAM ATOM [--atoms]"""

import json
import sys
import time

import clingo


def main(path: str, atom: str, *options: str) -> None:
    control = clingo.Control(["--warn=none"])
    start = time.perf_counter()
    control.load(path)
    control.ground([("base", [])])
    seconds = time.perf_counter() - start
    with open(path, encoding="utf-8") as program:
        lines = program.readlines()
    name, arity = atom[: atom.index("(")], atom.count(",") + 1
    derived = len(control.symbolic_atoms) - len({line for line in lines if ":-" not in line})
    atoms = control.symbolic_atoms.by_signature
    others = {(n, a) for n, a, _ in control.symbolic_atoms.signatures} - {(name, arity)}
    # Listing ten million atoms from Python would take longer than grounding them, so the others are counted.
    count = len(control.symbolic_atoms) - sum(1 for other in others for _ in atoms(*other))
    listed = sorted(str(each.symbol) for each in atoms(name, arity)) if "--atoms" in options else []
    print(
        json.dumps(
            {"seconds": seconds, "version": clingo.__version__, "count": count, "derived": derived, "atoms": listed}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
