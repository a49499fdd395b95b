"""A PyNeuraLogic template, with its trained weights and its data set, as a Model and its Text.

Its objects are copied into ours, since `str` would lose the trained values, the quotes that names need, and some
parameters. A built template is then run on both sides, since PyNeuraLogic's settings can make it compute something
other than its rules say.
"""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lrnn import neuralogic
from lrnn.data import Files, Text
from lrnn.errors import InputError, LrnnWarning
from lrnn.model import Model
from lrnn.neuralogic.core import listed_value
from lrnn.neuralogic.dataset import files_of
from lrnn.objects.rules import Call, Predicate, Relation, Rule, Weight, weight_of
from lrnn.objects.samples import Example, examples_of, text_of
from lrnn.objects.settings import Aggregation, Combination, Function, Metadata, Transformation, functions_of
from lrnn.objects.template import Template
from lrnn.objects.terms import Constant, Term, Variable

LEAST_VERSION = "0.9"
MOST_COMPARED = 100  # examples, and queries of each
FUNCTIONS = {f.name: f for group in (Transformation, Combination) for f in functions_of(group).values()}
AGGREGATIONS = functions_of(Aggregation)


def check_version(template: Any) -> None:
    """The attribute came with the least version. Before it, trained weights were kept outside the template."""
    if not hasattr(template, "_neural_model"):
        raise InputError(
            f"the template must be a Model of PyNeuraLogic {LEAST_VERSION} or later, not a {type(template).__name__}: "
            "an older version's trained weights would be lost. Upgrade, or compile `str(template)` and train it anew"
        )


# ---- Their objects as ours ----


def our_term(term: Any) -> Term:
    """A Variable or a Constant is one whatever its name. A plain string is a variable if it starts with a capital."""
    if term is ...:
        return ...
    name, kind = str(getattr(term, "name", term)), getattr(term, "type", None)
    if type(term).__name__ == "Variable" or (isinstance(term, str) and term[:1].isupper()):
        return Variable("_any" if name == "_" else name, kind)  # their `_` is one variable throughout a rule
    return Constant(name, kind)


def our_function(function: Any, ours: dict[str, Function] = FUNCTIONS) -> Any:
    known = function and ours[function.name.replace("_", "")]
    return known and known(**{name: getattr(function, name, None) for name in known.takes})


def our_metadata(metadata: Any) -> Metadata:
    if metadata is None:
        return Metadata()
    transformation, combination = our_function(metadata.transformation), our_function(metadata.combination)
    aggregation = our_function(metadata.aggregation, AGGREGATIONS)
    return Metadata(metadata.learnable, transformation, combination, aggregation, metadata.duplicate_grounding)


def our_predicate(predicate: Any, arity: int) -> Predicate:
    return Predicate(predicate.name, arity, predicate.hidden, predicate.special)


def our_literal(node: Any, copies: dict[int, Any]) -> Any:
    """`copies` keeps an object that an expression uses twice one object."""
    if hasattr(node, "nodes"):
        inputs = node.nodes if isinstance(node.nodes, tuple | list) else [node.nodes]
        return Call(our_function(node.function), tuple(our_literal(inner, copies) for inner in inputs))
    atom = Relation(
        our_predicate(node.predicate, len(node.terms)), tuple(map(our_term, node.terms)), None, node.negated
    )
    literal = Call(our_function(node.function), (atom,)) if node.function else atom
    if hasattr(node, "weight"):
        literal = literal.weighted(Weight(weight_of(node.weight).value, node.weight_name, node.is_fixed))
    return copies.setdefault(id(node), literal)


def our_statement(entry: Any) -> Any:
    if hasattr(entry, "terms"):
        return our_literal(entry, {})
    if not hasattr(entry, "body"):
        return our_predicate(entry.predicate, entry.predicate.arity) | our_metadata(entry.metadata)
    body = (our_literal(item, {}) for item in (entry.body if isinstance(entry.body, list) else [entry.body]))
    return Rule(our_literal(entry.head, {}), tuple(body), our_metadata(entry.metadata))


def our_text(examples: list[Example]) -> Text:
    ours = [Example(*(list(map(our_statement, atoms)) for atoms in example)) for example in examples]
    return text_of(ours, implies_one=lambda _: True)


def is_built(template: Any) -> bool:
    return template._neural_model is not None


def our_template(template: Any) -> Template:
    """A built one numbers its weights as ours does. `state_dict` lacks the fixed ones; negative numbers are its own."""
    ours = Template(map(our_statement, template))
    if not is_built(template):
        return ours
    built = {weight.index: weight.value for weight in template._neural_model.getAllWeights() if weight.index >= 0}
    values = [template._value_factory.from_java(built[index]) for index in sorted(built)]
    if list(map(np.size, values)) != [math.prod(weight.shape) for weight in ours.weights()]:
        raise InputError("the built template's weights do not fit its rules")
    return ours.with_weights(
        lambda number, weight: replace(weight, value=listed_value(np.array(values[number]), weight.shape))
    )


# ---- Comparing the predictions ----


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
        values = map(np.ravel, exact.predict(our_text(chosen) if chosen else data))
    for example in chosen:
        ours = [next(values) for _ in example.queries]
        compare(template, Dataset([Sample(query, example.facts) for query in example.queries]), ours)
    if not chosen:
        compare(template, dataset, list(values))


def from_neuralogic(
    template: Any, dataset: Any, *, verify: bool = True, **parameters: Any
) -> tuple[Model, Files | Text]:
    """A `Model` and its data, from a template and a data set of PyNeuraLogic or of `lrnn.neuralogic`.

    If the template has been built, the model starts from its present weights. The parameters are `Model`'s.

    With `verify`, a built template is refused unless the model predicts what it does.
    """
    if isinstance(template, neuralogic.core.Model):
        data, _ = template._or_built_copy()._source(dataset)
        rules = template.trained_template() if template._settings else template._model_file or template
        return Model(rules, preset="linear", sample=data).set_params(**parameters), data
    check_version(template)
    examples = [] if hasattr(dataset, "examples_file") else examples_of(dataset)
    data = our_text(examples) if examples else files_of(dataset)
    if path := template._model_file:
        if is_built(template):
            raise InputError(f"the weights of a template that was read from {path} cannot be matched with its rules")
        source: str | Path = Path(path)
    else:
        source = str(our_template(template))
    model = Model(source, preset="linear", sample=data).set_params(**parameters)
    if verify and is_built(template):
        verify_predictions(template, dataset, examples, model, data)
    return model, data
