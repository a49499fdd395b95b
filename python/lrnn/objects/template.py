"""A list of statements that prints as the text of a template, and modules, which make several statements at once."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from lrnn.display import template_html
from lrnn.errors import InputError, Origin, origin
from lrnn.instance import option_text
from lrnn.objects.rules import Constraint, Declaration, Relation, Rule, Weight
from lrnn.objects.terms import NUMBER
from lrnn.spelling import name_text

Statement = Relation | Rule | Declaration | Constraint | str
AnyTemplate = TypeVar("AnyTemplate", bound="Template")


class Module:
    """A layer as a list of rules. To write your own, derive from this class, and return the list from `__call__`."""

    def __call__(self) -> list[Any]:
        raise NotImplementedError

    def shapes(self) -> list[Declaration]:
        """The shapes of the predicates that it reads, which spare a model the need for a sample."""
        return []

    def _repr_html_(self) -> str:
        return template_html("\n".join(map(str, self())))


@dataclass(frozen=True)
class Line:
    statement: Statement
    origin: Origin


def option_value(value: object) -> str:
    if isinstance(value, list | tuple) and not all(isinstance(item, str) for item in value):
        return f"[{option_text(value)}]"
    text = option_text(value)
    return text if NUMBER.fullmatch(text) else name_text(text)


class Template:
    """Rules, facts and settings as objects. It serves wherever the text of a template does, and `str` gives that text.

    `+=` adds a statement, a module, a string of template text, or a list of these. Otherwise it acts as a list.
    `preset` and any `options`, such as `lr=0.01` or `answer_sets="avg"`, become the first statement.
    """

    def __init__(self, statements: Any = (), *, preset: str = "linear", **options: object) -> None:
        settings = {"preset": preset} | options
        if odd := [name for name in settings if not re.fullmatch(r"[a-z]\w*", name, re.ASCII)]:
            raise InputError(f"{odd[0]!r} is not the name of an option")
        texts = (f"{name.replace('_', '-')}={option_value(value)}" for name, value in settings.items())
        self._opening = Line(f"[{', '.join(texts)}]", origin())
        self._lines: list[Line] = []
        self._printed: tuple[str, tuple[Origin, ...]] | None = None
        self.add_rules(statements)

    # ---- Editing ----

    def _edited(self) -> list[Line]:
        self._printed = None
        return self._lines

    def _statements_of(self, module: Module) -> list[Any]:
        return [*module.shapes(), *module()]

    def _lines_of(self, added: Any) -> Iterator[Line]:
        if isinstance(added, Statement):
            yield Line(added, getattr(added, "origin", None) or origin())
        elif isinstance(added, Template):
            yield from added._lines
        elif isinstance(added, Module | Iterable):
            for item in self._statements_of(added) if isinstance(added, Module) else added:
                yield from self._lines_of(item)
        elif type(added).__module__.startswith("neuralogic."):
            raise TypeError(f"{added} is PyNeuraLogic's own: import from lrnn.neuralogic, or use lrnn.from_neuralogic")
        else:
            raise TypeError(f"{added!r} is no statement: a rule is `head <= (a, b)`, with brackets around its body")

    def add_rules(self, statements: Any) -> None:
        """The same as `+=`."""
        lines = list(self._lines_of(statements))
        self._edited().extend(lines)

    add_rule = add_module = add_rules

    def __iadd__(self: AnyTemplate, statements: Any) -> AnyTemplate:
        self.add_rules(statements)
        return self

    def __add__(self: AnyTemplate, statements: Any) -> AnyTemplate:
        return self.clone().__iadd__(statements)

    def __setitem__(self, index: int, statement: Any) -> None:
        lines, position = list(self._lines_of(statement)), range(len(self))[index]
        self._edited()[position : position + 1] = lines

    def __delitem__(self, index: int | slice) -> None:
        del self._edited()[index]

    def remove_duplicates(self) -> None:
        """Keep only the first of the statements that have the same text."""
        first: dict[str, Line] = {}
        for line in self._lines:
            first.setdefault(str(line.statement), line)
        self._edited()[:] = first.values()

    def clone(self: AnyTemplate) -> AnyTemplate:
        """A copy that can be edited apart."""
        other = type(self)()
        other._opening, other._lines = self._opening, list(self._lines)
        return other

    def __copy__(self: AnyTemplate) -> AnyTemplate:
        return self.clone()

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Statement]:
        return (line.statement for line in self._lines)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    # ---- Printing ----

    def _named_lines(self) -> Iterator[Line]:
        for number, line in enumerate(self._lines, 1):
            is_rule = isinstance(line.statement, Rule)
            yield replace(line, statement=line.statement.with_shared_names(f"shared__{number}")) if is_rule else line  # type: ignore[union-attr]

    def with_weights(self, change: Callable[[int, Weight], Weight]) -> "Template":
        """A copy with `change(number, weight)` in the place of each weight.

        Weights are numbered from 0 in the order of the text, and all uses of a name are one weight. Strings are kept.
        """
        changed: dict[object, Weight] = {}

        def once(weight: Weight) -> Weight:
            key = len(changed) if weight.name is None else weight.name
            if key not in changed:
                changed[key] = change(len(changed), weight)
            return changed[key]

        other = Template()
        other._opening = self._opening
        for line in self._named_lines():
            statement = line.statement if isinstance(line.statement, str) else line.statement.with_weights(once)
            other._lines.append(Line(statement, line.origin))
        return other

    def weights(self) -> list[Weight]:
        """Each weight once, in the order of `with_weights`."""
        found: dict[int, Weight] = {}
        self.with_weights(found.setdefault)
        return list(found.values())

    def _print(self) -> tuple[str, tuple[Origin, ...]]:
        """The text, and where each of its lines was made. A model asks at every call, in case of an edit."""
        if self._printed is None:
            texts = [(str(line.statement), line.origin) for line in (self._opening, *self._named_lines())]
            rows = [(row, made_at) for text, made_at in texts for row in re.split(r"\r\n?|\n", text)]
            self._printed = "".join(f"{row}\n" for row, _ in rows), tuple(made_at for _, made_at in rows)
        return self._printed

    def __repr__(self) -> str:
        return self._print()[0]

    def _repr_html_(self) -> str:
        return template_html(str(self))


def printed(template: Any) -> tuple[str, tuple[Origin, ...]]:
    """The text of a Template, or of anything that one takes, and where each line was made."""
    return (template if isinstance(template, Template) else Template(template))._print()
