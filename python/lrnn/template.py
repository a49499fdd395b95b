"""A model's parameters as a command of lrnnc, and the compiled template with a copy that needs no files."""

import argparse
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lrnn.building import Recipe
from lrnn.data import Data, Files, Text
from lrnn.errors import PRINTED_NAME, CompileError, InputError
from lrnn.inputs import Query, Source, examples_of, is_path
from lrnn.instance import Instance, Weights
from lrnn.objects.template import Template, printed
from lrnn.spelling import atom_text, atom_texts

FilePath = str | os.PathLike[str]
TemplateLike = FilePath | Template


def formula_text(value: object) -> str:
    """A value for -D. A string is a formula as it stands."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"[{', '.join(repr(str(item)) if isinstance(item, str) else formula_text(item) for item in value)}]"
    return str(value)


def compiler_arguments(
    preset: str | None, defines: Mapping[str, object] | None, double: bool, flags: Sequence[str]
) -> list[str]:
    arguments = [flags] if isinstance(flags, str) else [*flags]
    arguments += [f"--preset={preset}"] if preset else []
    arguments += ["--double"] if double else []
    return arguments + [f"-D{name}={formula_text(value)}" for name, value in (defines or {}).items()]


def template_key(template: TemplateLike) -> FilePath:
    """What tells whether a model's template is still the same. Objects can be edited in place."""
    return template if isinstance(template, str | os.PathLike) else printed(template)[0]


def template_recipe(template: TemplateLike, arguments: Sequence[str]) -> Recipe:
    if not isinstance(template, str | os.PathLike):
        text, origins = printed(template)
        return Recipe([PRINTED_NAME, *arguments], {PRINTED_NAME: text}, origins)
    if is_path(template):
        return Recipe([os.path.abspath(template), *arguments])
    return Recipe(["template", *arguments], {"template": str(template)})


# ---- Samples ----


def with_shapes_of(recipe: Recipe, sample: Source) -> Recipe:
    """Unless schemas read the sample, it needs no queries, and one fact of each table is enough."""
    if isinstance(sample, Files):
        return recipe.with_sample(os.path.abspath(sample.examples))
    if isinstance(sample, Text):
        return recipe.with_sample("sample", {"sample": sample.examples})
    first = np.zeros(1, np.int64)
    facts = (atoms.take(first, first) for atoms in sample.facts)
    plain = (replace(fact, arguments=tuple(replace(c, names=None) for c in fact.arguments)) for fact in facts)
    return recipe.with_sample("sample", {"sample": "".join(f"{atom_texts(fact)[0]}.\n" for fact in plain)})


def whole_text(data: Data) -> Text:
    """Without queries, the links go too, as metarules would take them for the queries."""
    text = data.text()
    return text if text.queries else Text(re.sub(r"(?m)^example\(\d+\) :- ", "", text.examples))


def with_whole(recipe: Recipe, sample: Source) -> Recipe:
    sample = whole_text(sample) if isinstance(sample, Data) and sample.facts else sample
    if isinstance(sample, Data) or sample.queries is None:
        return with_shapes_of(recipe, sample)
    if isinstance(sample, Text):
        return recipe.with_sample(
            "sample", {"sample/examples.txt": sample.examples, "sample/queries.txt": sample.queries}
        )
    if os.path.isdir(sample.examples):
        return with_shapes_of(recipe, sample)
    files = {"sample/examples.txt": sample.examples, "sample/queries.txt": sample.queries}
    return recipe.with_sample("sample", {name: Path(path).absolute() for name, path in files.items()})


def schemas_read_sample(recipe: Recipe) -> bool:
    """The compiler knows: it cannot expand those without one."""
    try:
        recipe.expansion()
    except CompileError:
        return True
    return False


def with_sample(recipe: Recipe, sample: Any, query: Query | None, only_shapes: bool = False) -> Recipe:
    if sample is None:
        return recipe
    if isinstance(sample, Iterator):
        raise InputError("a sample is read at each compilation, so it cannot be an iterator: give a list")
    source = examples_of(sample, query).source
    needs_whole = not only_shapes and (isinstance(source, Data) or source.queries) and schemas_read_sample(recipe)
    return with_whole(recipe, source) if needs_whole else with_shapes_of(recipe, source)


# ---- The compiled template ----


class Compiled:
    """A recipe, built and loaded. It stays the same template, whatever becomes of its files."""

    def __init__(self, recipe: Recipe, warn: bool = True) -> None:
        self.recipe = recipe
        self.library = recipe.build(".so", warn)
        self._expansion = recipe.expansion() if recipe.reads_files else None
        self.instance = Instance(self.library)
        self.instance.origins = recipe.origins
        self.weights = Weights(self.instance)

    @cached_property
    def template_options(self) -> set[str]:
        """The names of those that the template itself sets."""
        options = Instance(self.library).describe()["options"]
        return {option["name"].replace("-", "_") for option in options if option["value"] is not None}

    def standalone(self) -> Recipe:
        """The template with its imports pasted and its schemas written out, and a sample that just gives shapes."""
        if self._expansion is None:
            return self.recipe
        path, *arguments = self.recipe.arguments
        spent = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for option in "-D", "-W", "--data":
            spent.add_argument(option)
        name = "template.lrnn" if path.endswith(".lrnn") else "template"  # the ending stands for a preset
        facts = []
        for (predicate, arity), (rows, columns) in self.instance.shapes.items():
            value = "" if rows * columns == 1 else f"[{rows}|] " if columns == 1 else f"[{rows},{columns}|] "
            facts.append(value + atom_text(predicate, ["0"] * arity))
        recipe = Recipe([name, *spent.parse_known_args(arguments)[1]], {name: self._expansion})
        return recipe.with_sample("sample", {"sample": ", ".join(facts) + "."})

    def trainer(self) -> Path:
        """While the files are as they were, it is built from them, so that its messages name their lines."""
        with suppress(CompileError):
            if self.recipe.digest() == self.library.stem:
                return self.recipe.build("", warn=False)
        return self.standalone().build("", warn=False)
