"""Prints docs/reference.md from the package's docstrings. `make reference ADAPTERS=1` writes the page again."""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

NAMESPACES = ("lrnn", "lrnn.modules", "lrnn.torch", "lrnn.neuralogic")
OPENING = """# Reference of the Python package

This page is made from the package's docstrings.
[Python](python.md) and [Templates as objects](objects.md) show the names in use.
"""


def markdown(docstring: str) -> str:
    """A paragraph whose lines are indented or lined up in columns is kept as it is."""
    paragraphs = inspect.cleandoc(docstring).split("\n\n")
    return "\n\n".join(f"```text\n{text}\n```" if re.search(r"(?m)^ |\S  +\S", text) else text for text in paragraphs)


def own_docstring(thing: Any) -> str:
    """A dataclass without one has its signature there."""
    text = thing.__doc__ or ""
    return "" if inspect.isclass(thing) and text.startswith(f"{thing.__name__}(") else text


def signature(function: Any) -> str:
    """Without `self` and the annotations."""
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name not in ("self", "cls")]
    return str(found.replace(parameters=parameters, return_annotation=found.empty)).replace("<factory>", "...")


def member_rows(kind: type, listed: set[Any]) -> Iterator[str]:
    """Those that it has from a listed base, or from another package, are left to that."""
    seen = set()
    for base in kind.__mro__:
        is_documented = base is not kind and any(base in other.__mro__ for other in listed if other in kind.__mro__[1:])
        for name, member in vars(base).items() if base.__module__.startswith("lrnn") and not is_documented else ():
            function = getattr(member, "__func__", member)
            is_property = isinstance(member, property | cached_property)
            is_public = name[0] != "_" and (is_property or inspect.isfunction(function)) and function.__doc__
            if is_public and name not in seen:
                seen.add(name)
                text = " ".join(function.__doc__.split()).replace("|", "\\|")
                yield f"| `{name}{'' if is_property else signature(function)}` | {text} |"


def entry(name: str, thing: Any, listed: set[Any]) -> Iterator[str]:
    kind = thing if inspect.isclass(thing) else None if inspect.isfunction(thing) else type(thing)
    if not (docstring := own_docstring(kind or thing)):
        raise SystemExit(f"{name} needs a docstring")
    yield f"### {name}"
    if inspect.isfunction(thing) or (thing is kind and inspect.isfunction(inspect.getattr_static(kind, "__init__"))):
        yield f"`{name}{signature(thing)}`"
    yield markdown(docstring)
    if constants := [f"`{key}`" for key in (vars(kind) if kind else ()) if key.isupper()]:
        yield f"It has {', '.join(constants)}."
    if rows := list(member_rows(kind, listed)) if kind else []:
        yield "\n".join(["| Member | Meaning |", "|---|---|", *rows])


def public_names(module: Any) -> dict[str, Any]:
    names = ["Layer"] if module.__name__ == "lrnn.torch" else module.__all__
    things = {name: getattr(module, name) for name in sorted(names, key=str.lower)}
    return {name: thing for name, thing in things.items() if not inspect.ismodule(thing)}


def page() -> str:
    """A name that two namespaces have stands in the first."""
    modules = [importlib.import_module(name) for name in NAMESPACES]
    listed = {thing for module in modules for thing in public_names(module).values() if inspect.isclass(thing)}
    paragraphs, shown = [OPENING.strip()], set()
    for module in modules:
        paragraphs += [f"## {module.__name__}", markdown(module.__doc__ or "")]
        for name, thing in public_names(module).items():
            if id(thing) not in shown:
                shown.add(id(thing))
                paragraphs += entry(f"{module.__name__}.{name}", thing, listed)
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    print(page(), end="")
