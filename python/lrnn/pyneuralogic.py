"""A PyNeuraLogic template, with its trained weights and its data set, as a Model and its Text.

The objects are printed here, not by `str`, so that each learnable weight can be written with its trained value, and
each name with the quotes that it needs. A built template is then run on both sides, since PyNeuraLogic's settings can
make it compute something other than its rules say.
"""

import math
import re
import warnings
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lrnn.data import Files, Text
from lrnn.errors import InputError, LrnnWarning
from lrnn.model import Model
from lrnn.spelling import name_text, value_text

LEAST_VERSION = "0.9"
MOST_COMPARED = 100  # examples, and queries of each
NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


def check_version(template: Any) -> None:
    """The attribute came with the least version. Before it, trained weights were kept outside the template."""
    if not hasattr(template, "_neural_model"):
        raise InputError(
            f"the template must be a Model of PyNeuraLogic {LEAST_VERSION} or later, not a {type(template).__name__}: "
            "an older version's trained weights would be lost. Upgrade, or compile `str(template)` and train it anew"
        )


def word_text(name: str, pattern: str, prefix: str) -> str:
    """For names that cannot be quoted. Those that do not match are spelt in hexadecimal, and so stay apart."""
    return name if re.fullmatch(pattern, name) else f"{prefix}{name.encode().hex()}"


def term_text(term: Any) -> str:
    """A Variable or a Constant is one whatever its name. A plain string is a variable if it starts with a capital."""
    if term is ...:
        return "..."
    name, kind = str(getattr(term, "name", term)), getattr(term, "type", None)
    if type(term).__name__ == "Variable" or (isinstance(term, str) and term[:1].isupper()):
        text = word_text(name, r"[A-Z][\w-]*", "_V")
    else:
        text = name if NUMBER.fullmatch(name) else name_text(name)
    return text if kind is None else word_text(kind, r"[a-z]\w*", "type_") + f":{text}"


def predicate_text(predicate: Any) -> str:
    name = predicate.name if predicate.special else name_text(predicate.name)
    return f"{'*' * predicate.hidden}{'@' * predicate.special}{name}"


def call_text(function: Any, arguments: list[str]) -> str:
    """PyNeuraLogic's `wrap` forgets the axis of `concat` and the slope of `leakyrelu`."""
    if getattr(function, "axis", -1) != -1:
        arguments = [*arguments, f"axis={function.axis}"]
    if getattr(function, "slope", None) is not None:
        arguments = [*arguments, f"slope={function.slope}"]
    return str(function.wrap(", ".join(arguments)))


def atom_text(relation: Any) -> str:
    terms = ", ".join(map(term_text, relation.terms))
    text = predicate_text(relation.predicate) + (f"({terms})" if terms else "")
    return f"!{text}" if relation.negated else call_text(relation.function, [text]) if relation.function else text


def is_built(template: Any) -> bool:
    return template._neural_model is not None


def built_values(template: Any) -> Iterator[Any]:
    """A built template's weights, in the order in which it made them: rule by rule, and a name only once.

    `state_dict` lacks the fixed ones. Those of negative index are PyNeuraLogic's own.
    """
    weights = {weight.index: weight.value for weight in template._neural_model.getAllWeights() if weight.index >= 0}
    return (template._value_factory.from_java(weights[index]) for index in sorted(weights))


class TemplatePrinter:
    def __init__(self, template: Any) -> None:
        self.values = built_values(template) if is_built(template) else None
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
        name = word_text(relation.weight_name, r"(?!shared\d)\w[\w-]*", "w_") if relation.weight_name else name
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
        return call_text(function, texts)

    def statement(self, entry: Any) -> str:
        if hasattr(entry, "terms"):
            return f"{self.literal(entry)}."
        if not hasattr(entry, "body"):
            return f"{predicate_text(entry.predicate)}/{entry.predicate.arity} {entry.metadata}"
        head = self.literal(entry.head)
        if isinstance(entry.body, list):
            body = ", ".join(self.expression(item, {}) for item in entry.body)
        else:  # in an expression, an object that is used twice has one weight
            uses = [id(relation) for relation in entry.body]
            names = {use: f"shared{len(self.named) + i}" for i, use in enumerate(uses) if uses.count(use) > 1}
            body = self.expression(entry.body, names)
        return f"{head} :- {body}. {entry.metadata or ''}".rstrip()


class Example(NamedTuple):
    facts: list[Any]
    queries: list[Any]


def listed(entries: Any) -> list[Any]:
    return [] if entries is None else list(entries) if isinstance(entries, list | tuple) else [entries]


def atoms_text(entries: list[Any], default: str = "") -> str:
    texts = []
    for entry in entries:
        if hasattr(entry, "body"):
            raise InputError(f"an example holds the rule {entry}; move it to the template")
        if isinstance(getattr(entry, "weight", None), tuple):
            raise InputError(f"{entry} has a shape in place of a value; give a list, or move it to the template")
        texts.append(f"{value_text(entry.weight)} " if hasattr(entry, "weight") else default)
        texts[-1] += atom_text(entry)
    return ", ".join(texts)


def pairs_of(dataset: Any) -> list[tuple[Any, Any]]:
    """Each query, or list of them, with its example."""
    if not hasattr(dataset, "_queries"):
        raise InputError(f"a {type(dataset).__name__} has no facts to read: give the Dataset that it was built from")
    if dataset.samples:
        return [(sample.query, sample.example) for sample in dataset.samples]
    examples, queries = dataset._examples or [None], dataset._queries
    if len(examples) not in (1, len(queries)):
        raise InputError(f"the data set has {len(examples)} examples for {len(queries)} queries")
    return [(query, examples[number % len(examples)]) for number, query in enumerate(queries)]


def examples_of(dataset: Any) -> list[Example]:
    """Neighbouring samples with the same example share one network."""
    pairs = pairs_of(dataset.to_dataset() if hasattr(dataset, "to_dataset") else dataset)
    examples = []
    for _, run in groupby(pairs, lambda pair: id(pair[1]) if pair[1] else None):
        asked, facts = zip(*run, strict=True)
        examples.append(Example(listed(facts[0]), [query for group in asked for query in listed(group)]))
    if not examples or not all(example.queries for example in examples):
        raise InputError("the data set needs a query for each example")
    return examples


def text_of(examples: list[Example]) -> Text:
    queries = "".join(f"{atoms_text(example.queries, '1 ')}.\n" for example in examples)
    if len(examples) == 1 and not examples[0].facts:
        return Text("", queries)
    return Text("".join(f"{atoms_text(example.facts)}.\n" for example in examples), queries)


def files_of(dataset: Any) -> Files | Text:
    if dataset.examples_file is None:
        return Text("", Path(dataset.queries_file).read_text(encoding="utf-8"))
    return Files(dataset.examples_file, dataset.queries_file)


def advice_for(settings: Any) -> str:
    """Names the settings by which PyNeuraLogic departs from a template's rules."""
    causes = []
    if settings.chain_pruning:
        causes.append("chain_pruning deletes neurons with their functions: build with Settings(chain_pruning=False)")
    if settings["inferOutputFcns"] or settings["squishLastLayer"]:
        causes.append("error_function replaces the output function: write that in the template, and build with MSE()")
    cause = "; ".join(causes) or "docs/neuralogic.md lists where the two differ"
    return f"{cause}. To take the weights anyway, and train them further here, give verify=False"


def their_values(template: Any, dataset: Any) -> Any:
    """Without compression, which merges neurons that agree under random weights, and so errs anew in each build."""
    settings = template._settings
    compresses, settings.iso_value_compression = settings.iso_value_compression, False
    try:
        return template.test(template.build_dataset(dataset))
    finally:
        settings.iso_value_compression = compresses


def compare(template: Any, dataset: Any, ours: list[Any]) -> None:
    """PyNeuraLogic drops and reorders some queries, so each of its values is looked for among all of ours."""
    for value in their_values(template, dataset)[:MOST_COMPARED]:
        theirs = np.ravel(value)
        fitting = [mine for mine in ours if mine.size == theirs.size or not theirs.any()]  # no proof gives a plain 0
        if not any(np.allclose(mine, theirs, rtol=1e-6, atol=1e-9) for mine in fitting):
            found = f"{ours[0].tolist()}" if len(ours) == 1 else "none of the converted model's values"
            raise InputError(
                f"the converted model would predict otherwise: PyNeuraLogic's {theirs.tolist()} is "
                f"{found} here. {advice_for(template._settings)}"
            )


def verify_predictions(template: Any, dataset: Any, examples: list[Example], model: Model, data: Files | Text) -> None:
    """On examples from all over the data set, one at a time; or on all of a data set in files."""
    from neuralogic.dataset import Dataset, Sample

    chosen = examples[:: max(1, math.ceil(len(examples) / MOST_COMPARED))]
    exact = Model(model.template, preset="linear", sample=data, double=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LrnnWarning)  # the model itself will give them
        values = map(np.ravel, exact.predict(text_of(chosen) if chosen else data))
    for example in chosen:
        ours = [next(values) for _ in example.queries]
        compare(template, Dataset([Sample(query, example.facts) for query in example.queries]), ours)
    if not chosen:
        compare(template, dataset, list(values))


def from_neuralogic(
    template: Any, dataset: Any, *, verify: bool = True, **parameters: Any
) -> tuple[Model, Files | Text]:
    """If the template has been built, the model starts from its present weights. The parameters are `Model`'s.

    With `verify`, a built template is refused unless the model predicts what it does.
    """
    check_version(template)
    examples = [] if hasattr(dataset, "examples_file") else examples_of(dataset)
    data = text_of(examples) if examples else files_of(dataset)
    if path := template._model_file:
        if is_built(template):
            raise InputError(f"the weights of a template that was read from {path} cannot be matched with its rules")
        source: str | Path = Path(path)
    else:
        source = TemplatePrinter(template).text
    model = Model(source, preset="linear", sample=data).set_params(**parameters)
    if verify and is_built(template):
        verify_predictions(template, dataset, examples, model, data)
    return model, data
