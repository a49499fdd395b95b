"""The formulas of rule and atom neurons in each preset, and the shapes that they imply.

Shapes are found by running the same formulas on dummy values, so there is no second set of rules to get wrong.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .functions import TRANSFORMATIONS, broadcast, combine, constant, multiply, transform
from .logic import Logic
from .syntax import (
    ONE,
    SCALAR,
    Atom,
    Call,
    Fact,
    Function,
    Invalid,
    Literal,
    Node,
    Predicate,
    Rule,
    Shape,
    Template,
    Value,
    Weight,
)
from .tape import Tape, Tensor

SUM, IDENTITY, REVERSE = Function("sum"), Function("identity"), Function("reverse")
SQUASH = {"fuzzy": Function("sigmoid"), "tanh": Function("tanh"), "linear": IDENTITY}
WeightKey = tuple[Weight, Atom | None]  # an @embed weight exists once per ground head


class Network:
    """What is known of a template before any example is grounded."""

    def __init__(self, template: Template, sample: list[list[Fact]]) -> None:
        self.template, self.fuzzy = template, template.preset == "fuzzy"
        self.logic = Logic(template.rules)
        self.rules: dict[Predicate, list[Rule]] = defaultdict(list)  # those with a visible literal
        self.facts: dict[Predicate, list[Rule]] = defaultdict(list)  # all others
        self.visible = {clause.rule: clause.visible for clause in self.logic.clauses}
        for rule in [*self.visible, *self.logic.facts]:
            (self.rules if self.visible.get(rule) else self.facts)[rule.head.predicate].append(rule)
        self.frozen = {w for rule in template.rules if rule.settings.get("learnable") is False for w in rule.weights}
        self.implied_offsets: dict[Predicate, Weight] = defaultdict(lambda: Weight(Value(SCALAR, (0.0,))))
        self.shapes: dict[Predicate, Shape] = {}
        self.combined_shapes: dict[Predicate, Shape] = {}  # before the predicate's transformation
        self.infer_shapes(sample)

    def setting(self, predicate: Predicate, key: str) -> Any:
        return self.template.settings.get(predicate, {}).get(key)

    def learnable(self, weight: Weight | None) -> bool:
        return weight is not None and not weight.fixed and weight not in self.frozen

    def aggregation(self, rule: Rule) -> Function:
        return Function(*rule.settings.get("aggregation", ("max" if self.fuzzy else "avg",)))

    def is_disjunction(self, predicate: Predicate) -> bool:
        rules = self.rules[predicate]
        weighted = any(self.learnable(fact.head.weight) for fact in self.facts[predicate])
        weighted = weighted or any(rule.head.weight for rule in rules)
        return self.fuzzy and bool(weighted or len(rules) > 1 or self.setting(predicate, "offset"))

    def transformation(self, predicate: Predicate) -> Function:
        passes_through = self.fuzzy and not self.is_disjunction(predicate)
        default = IDENTITY if passes_through else SQUASH[self.template.preset]
        return Function(*self.setting(predicate, "transformation") or default)

    def shape(self, predicate: Predicate) -> Shape:
        return self.shapes.get(predicate, SCALAR)

    def stated_shape(self, predicate: Predicate, sample: list[list[Fact]]) -> Shape | None:
        values = [rule.head.weight.value if rule.head.weight else ONE for rule in self.facts[predicate]]
        values += [fact.value or ONE for example in sample for fact in example if fact.literal.predicate == predicate]
        return self.setting(predicate, "shape") or (values[0].shape if values else None)

    def shape_from_use(self, predicate: Predicate) -> Shape:
        for rule, visible in self.visible.items():
            for literal in visible:
                weight = literal.weight or (rule.head.weight if len(visible) == 1 else None)
                if literal.predicate == predicate and weight and weight.value.shape[1] > 1:
                    return (weight.value.shape[1], 1)
        return SCALAR

    def infer_shapes(self, sample: list[list[Fact]]) -> None:
        """Inputs first; then every predicate from its rules, until no shape changes."""
        derived = [predicate for predicate, rules in self.rules.items() if rules]
        used = [literal.predicate for visible in self.visible.values() for literal in visible]
        given = [fact.literal.predicate for example in sample for fact in example]
        for predicate in {*used, *given, *self.facts, *self.template.settings} - {*derived}:
            self.shapes[predicate] = self.stated_shape(predicate, sample) or self.shape_from_use(predicate)
        formulas = Formulas(self, Tape(limit=None), {})
        for _ in range(2 * len(derived) + 2):
            before = dict(self.shapes)
            for predicate in derived:
                self.shape_from_rules(formulas, predicate)
            if before == self.shapes:
                unknown = [predicate for predicate in derived if predicate not in self.shapes]
                if not unknown:
                    return
                stated = {predicate: shape for predicate in unknown if (shape := self.stated_shape(predicate, sample))}
                self.shapes |= stated or {unknown[0]: SCALAR}
        raise Invalid("the shapes do not settle")

    def shape_from_rules(self, formulas: "Formulas", predicate: Predicate) -> None:
        def dummy(shape: Shape) -> Tensor:
            return formulas.tape.leaf(Value(shape, (0.0,) * math.prod(shape)))

        inputs = []
        for rule in self.rules[predicate]:
            if all(literal.predicate in self.shapes for literal in self.visible[rule]):
                neuron = formulas.rule(rule, [dummy(self.shapes[literal.predicate]) for literal in self.visible[rule]])
                scalar = self.aggregation(rule).name in ("count", "softmax")
                inputs.append(formulas.weighted(rule.head.weight, dummy(SCALAR) if scalar else neuron))
        if inputs:
            combined = formulas.combination(predicate, inputs)
            self.combined_shapes[predicate] = combined.shape
            self.shapes[predicate] = transform(formulas.tape, self.transformation(predicate), combined).shape


class Formulas:
    """Neurons on one tape. `used` gathers the weights that they read, which are those that lazy Adam updates."""

    def __init__(self, network: Network, tape: Tape, learned: dict[WeightKey, Value], trained: bool = False) -> None:
        self.network, self.tape, self.learned, self.trained = network, tape, learned, trained
        self.used: dict[WeightKey, Tensor] = {}

    def weight(self, weight: Weight, head: Atom | None = None) -> Tensor:
        key = (weight, head)
        if key not in self.used:
            unseen_is_zero = head and self.trained and self.network.learnable(weight)
            start = Value(weight.value.shape, (0.0,) * len(weight.value.numbers)) if unseen_is_zero else weight.value
            self.used[key] = self.tape.leaf(self.learned.get(key, start))
        return self.used[key]

    def weighted(self, weight: Weight | None, x: Tensor, head: Atom | None = None) -> Tensor:
        return multiply(self.tape, self.weight(weight, head), x) if weight else x

    def inputs(self, nodes: tuple[Node, ...], values: Iterator[Tensor]) -> list[Tensor]:
        """What the visible nodes contribute, given the values of their literals in order."""
        return [self.input(node, values) for node in nodes if isinstance(node, Call) or node.visible]

    def input(self, node: Node, values: Iterator[Tensor]) -> Tensor:
        if isinstance(node, Literal):
            x = transform(self.tape, REVERSE, next(values)) if node.sign == "~" else next(values)
        elif len(xs := self.inputs(node.inputs, values)) == 1 and node.function.name in TRANSFORMATIONS:
            x = transform(self.tape, node.function, xs[0])
        else:
            if node.function.name == "element":
                self.network.logic.element_counts[node] = len(xs[0].items)
            x = combine(self.tape, node.function, xs)
        return self.weighted(node.weight, x)

    def rule(self, rule: Rule, values: list[Tensor]) -> Tensor:
        inputs = self.inputs(rule.body, iter(values))
        combination, squash = rule.settings.get("combination"), SQUASH[self.network.template.preset]
        count = sum(not literal.is_index for literal in self.network.visible[rule])
        is_tree = len(inputs) == 1 and count > 1
        if rule.offset:
            inputs.insert(0, self.weight(rule.offset))
        if self.network.fuzzy and count == 1 and not rule.offset:
            combination, squash = None, IDENTITY
        elif self.network.fuzzy and not combination and not is_tree:
            inputs.append(constant(self.tape, (0 if rule.offset else 1) - count))
        combined = combine(self.tape, combination or SUM, inputs)
        return transform(self.tape, rule.settings.get("transformation", squash), combined)

    def combination(self, predicate: Predicate, inputs: list[Tensor]) -> Tensor:
        network = self.network
        combination, offset = network.setting(predicate, "combination"), network.setting(predicate, "offset")
        if network.is_disjunction(predicate):
            offset = offset or (None if combination else network.implied_offsets[predicate])
        elif network.fuzzy:
            return inputs[0]
        return combine(self.tape, combination or SUM, [self.weight(offset), *inputs] if offset else inputs)

    def atom(self, predicate: Predicate, inputs: list[Tensor]) -> Tensor:
        combined = self.combination(predicate, inputs)
        if self.network.setting(predicate, "combination") in (None, SUM):
            combined = broadcast(combined, self.network.combined_shapes.get(predicate, combined.shape))
        return transform(self.tape, self.network.transformation(predicate), combined)
