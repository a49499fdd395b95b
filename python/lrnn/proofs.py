"""Explanations that show themselves: as an indented tree in a terminal, and as a table with bars in a notebook."""

import json
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from lrnn.display import CODE, GREY, coloured
from lrnn.errors import Origin, relocated

MOST_INDENTS, MOST_ELEMENTS, MOST_SHOWN = 40, 5, 10
BAR = '<span style="display: inline-block; height: 0.7em; width: {:.2f}em; background: {}"></span>'
Step = dict[str, Any]


def elements_text(elements: list[float]) -> str:
    texts = [f"{element:.4g}" for element in elements[:MOST_ELEMENTS]] + ["..."] * (len(elements) > MOST_ELEMENTS)
    return ", ".join(texts) if len(elements) < 2 else f"[{', '.join(texts)}]"


def step_text(step: Step) -> str:
    if "rule" not in step:
        return str(step["literal"]) + (" fails" if step["kind"] == "failure" else "")
    bound = ", ".join(f"{variable}={constant}" for variable, constant in step["substitution"].items())
    return f"{'not by' if step['kind'] == 'attempt' else 'by'} {step['rule']}" + (f"  {{{bound}}}" if bound else "")


def remarks(step: Step) -> Iterator[str]:
    yield from (step[key] for key in ("place", "cause") if key in step)
    words = {"hidden": "hidden", "fact": "fact", "repeat": "explained elsewhere"}
    yield from (word for key, word in words.items() if step.get(key))
    if step.get("omitted"):
        yield f"{step['omitted']} more not shown"


class Proof(dict[str, Any]):
    """Why one query has its value, or why it cannot be derived. Its keys are those that `explain --json` prints."""

    def _rows(self) -> Iterator[tuple[int, str, str, float | None, str]]:
        """Each step's depth, text, value, effect and remarks; and then the same of the facts with most effect."""
        for step in self["steps"]:
            value, depth = elements_text(step.get("value", [])), min(step["depth"], MOST_INDENTS)
            yield depth, step_text(step), value, step.get("effect"), ", ".join(remarks(step))
        if self["facts"]:
            yield 0, "facts, by their effect:", "", None, ""
        for fact in self["facts"]:
            yield 1, fact["fact"], elements_text(fact.get("value", [])), fact["effect"], ""

    def __repr__(self) -> str:
        lines = []
        for depth, text, value, effect, remark in self._rows():
            notes = ", ".join(filter(None, [effect and f"effect {effect:+.3g}", remark]))  # type: ignore[list-item]
            lines.append("  " * depth + text + (value and f" = {value}") + (notes and f"  ({notes})"))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = list(self._rows())
        largest = max((abs(effect) for _, _, _, effect, _ in rows if effect), default=1)
        lines = ['<tr><th style="text-align: left">Step<th>Value<th>Effect<th><th>']
        for depth, text, value, effect, remark in rows:
            bar = BAR.format(5 * abs(effect) / largest, "#2f7fd1" if effect > 0 else "#d1495b") if effect else ""
            lines.append(
                f'<tr><td style="{CODE}; padding-left: {0.5 + 1.2 * depth:.1f}em">{coloured(text)}<td>{value}'
                f'<td>{f"{effect:+.3g}" if effect else ""}<td style="text-align: left">{bar}'
                f'<td style="{GREY}; text-align: left">{escape(remark)}'
            )
        return f"<table>{''.join(lines)}</table>"


class Proofs(list[Proof]):
    """A list of proofs, which shows its first ones."""

    def _rest(self) -> list[str]:
        return [f"and {len(self) - MOST_SHOWN:,} more"] if len(self) > MOST_SHOWN else []

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self[:MOST_SHOWN]), *self._rest()]) or "[]"

    def _repr_html_(self) -> str:
        return "".join([*(proof._repr_html_() for proof in self[:MOST_SHOWN]), *self._rest()])


def proofs_in(printed: str, origins: Sequence[Origin] = ()) -> Proofs:
    """From the lines of `explain --json`. A rule that was made in Python has its place there."""
    proofs = Proofs(Proof(json.loads(line)) for line in printed.split("\n") if line)
    for step in (step for proof in proofs for step in proof["steps"] if "place" in step):
        step["place"] = relocated(step["place"], origins)
    return proofs
