"""A PyNeuraLogic template, with its trained weights and its data set, as a Model and its Text.

The objects are printed here, not by `str`, so that each learnable weight can be written with its trained value.
"""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from lrnn.data import Files, Text
from lrnn.errors import InputError
from lrnn.model import Model
from lrnn.spelling import NO_FACTS, value_text


def atom_text(relation: Any) -> str:
    terms = ", ".join("..." if term is ... else str(term) for term in relation.terms)
    text = str(relation.predicate.to_str()) + (f"({terms})" if terms else "")
    return f"!{text}" if relation.negated else str(relation.function.wrap(text)) if relation.function else text


def built_values(template: Any) -> Iterator[Any] | None:
    """A built template's weights, in the order in which it made them: rule by rule, and a name only once."""
    if getattr(template, "_neural_model", None) is None:
        return None
    weights = template.state_dict()["weights"] | template.fixed_state_dict()["weights"]
    return (weights[index] for index in sorted(weights))


class TemplatePrinter:
    def __init__(self, template: Any) -> None:
        self.values = built_values(template)
        self.named: dict[str, str] = {}
        self.text = "".join(f"{self.statement(entry)}\n" for entry in template)
        if self.values and next(self.values, None) is not None:
            raise InputError("the built template has more weights than its rules")

    def value(self, relation: Any) -> str:
        written = relation.weight
        if self.values is None:
            return f"{{{','.join(map(str, written))}}}" if isinstance(written, tuple) else value_text(written)
        shape, value = written if isinstance(written, tuple) else np.shape(written), next(self.values, None)
        if value is None or np.size(value) != math.prod(shape):
            raise InputError(f"the built template's weights do not fit its rules, at {relation}")
        return value_text(np.reshape(value, shape[:1] if shape[1:] == (1,) else shape))

    def literal(self, relation: Any, name: str | None = None) -> str:
        if not hasattr(relation, "weight"):
            return atom_text(relation)
        name = relation.weight_name or name
        if not (weight := self.named.get(name or "")):
            weight = f"<{self.value(relation)}>" if relation.is_fixed else self.value(relation)
            if name:
                weight = self.named[name] = f"${name}={weight}"
        return f"{weight} {atom_text(relation)}"

    def expression(self, node: Any, shared: dict[int, str]) -> str:
        if not hasattr(node, "nodes"):
            return self.literal(node, shared.get(id(node)))
        inputs = node.nodes if isinstance(node.nodes, tuple | list) else [node.nodes]
        texts, function = [self.expression(inner, shared) for inner in inputs], node.function
        if function.operator:
            return f"({f' {function.operator} '.join(texts)})"
        axis = [f"axis={function.axis}"] if getattr(function, "axis", -1) != -1 else []
        return str(function.wrap(", ".join(texts + axis)))

    def statement(self, entry: Any) -> str:
        if not hasattr(entry, "body"):
            return f"{self.literal(entry)}." if hasattr(entry, "terms") else str(entry)
        head = self.literal(entry.head)
        if isinstance(entry.body, list):
            body = ", ".join(self.expression(item, {}) for item in entry.body)
        else:  # in an expression, an object that is used twice has one weight
            uses = [id(relation) for relation in entry.body]
            names = {use: f"shared{len(self.named) + i}" for i, use in enumerate(uses) if uses.count(use) > 1}
            body = self.expression(entry.body, names)
        return f"{head} :- {body}. {entry.metadata or ''}".rstrip()


def listed(entries: Any) -> list[Any]:
    return [] if entries is None else list(entries) if isinstance(entries, list | tuple) else [entries]


def atoms_text(entries: Any, default: str = "") -> str:
    texts = []
    for entry in listed(entries):
        if hasattr(entry, "body"):
            raise InputError(f"an example holds the rule {entry}; move it to the template")
        texts.append(f"{value_text(entry.weight)} " if hasattr(entry, "weight") else default)
        texts[-1] += atom_text(entry)
    return ", ".join(texts)


def pairs_of(dataset: Any) -> list[tuple[Any, Any]]:
    """Each query, or list of them, with its example."""
    if dataset.samples:
        return [(sample.query, sample.example) for sample in dataset.samples]
    examples, queries = dataset._examples or [None], dataset._queries
    if len(examples) not in (1, len(queries)):
        raise InputError(f"the data set has {len(examples)} examples for {len(queries)} queries")
    return [(query, examples[number % len(examples)]) for number, query in enumerate(queries)]


def data_of(dataset: Any) -> Files | Text:
    if hasattr(dataset, "examples_file"):
        if dataset.examples_file is None:
            return Text("", Path(dataset.queries_file).read_text(encoding="utf-8"))
        return Files(dataset.examples_file, dataset.queries_file)
    pairs = pairs_of(dataset.to_dataset() if hasattr(dataset, "to_dataset") else dataset)
    examples, queries = [], []
    for _, run in groupby(pairs, lambda pair: id(pair[1]) if pair[1] else None):  # these share one network
        asked, facts = zip(*run, strict=True)
        examples.append(atoms_text(facts[0]))
        queries.append(atoms_text([query for group in asked for query in listed(group)], "1 "))
    if examples == [""]:
        return Text("", f"{queries[0]}.\n")
    return Text("".join(f"{facts or NO_FACTS}.\n" for facts in examples), "".join(f"{q}.\n" for q in queries))


def from_neuralogic(template: Any, dataset: Any, **parameters: Any) -> tuple[Model, Files | Text]:
    """If the template has been built, the model starts from its present weights. The parameters are `Model`'s."""
    data = data_of(dataset)
    if path := getattr(template, "_model_file", None):
        if built_values(template):
            raise InputError(f"the weights of a template that was read from {path} cannot be matched with its rules")
        source: str | Path = Path(path)
    else:
        source = TemplatePrinter(template).text
    return Model(source, preset="linear", sample=data).set_params(**parameters), data
