"""ProbLog's distribution of the sum of two digits. usage: problog_sums.py SCORES, a JSON list of ten for each digit"""

import json
import math
import sys

from problog import get_evaluatable
from problog.program import PrologString


def disjunction(image: int, scores: list[float]) -> str:
    total = sum(map(math.exp, scores))
    return "; ".join(f"{math.exp(score) / total:.15f}::digit({image},{d})" for d, score in enumerate(scores)) + "."


def main(scores: list[list[float]]) -> None:
    lines = [disjunction(image, row) for image, row in enumerate(scores, 1)]
    lines += ["total(S) :- digit(1,A), digit(2,B), S is A + B.", "query(total(_))."]
    found = get_evaluatable().create_from(PrologString("\n".join(lines))).evaluate()
    print(json.dumps({"totals": [found[term] for term in sorted(found, key=lambda term: int(term.args[0]))]}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
