"""Values of ground atoms, and training by SGD or lazy Adam."""

import math
import statistics
from dataclasses import dataclass
from typing import NamedTuple

from . import specials
from .functions import aggregate, constant, elementwise, extreme, softmax
from .logic import Grounding, Outcome, World
from .neurons import Formulas, Network, WeightKey
from .syntax import ONE, Atom, Data, Function, Invalid, Rule, Value
from .tape import Jitter, Tape, Tensor

AVG = Function("avg")


class Query(NamedTuple):
    example: int
    world: Outcome
    atom: Atom
    target: Value | None


@dataclass(frozen=True)
class Training:
    optimizer: str = "sgd"
    lr: float = 0.1
    loss: str = "mse"
    epochs: int = 1
    batch: int = 1


def ground(network: Network, data: Data) -> list[Query]:
    worlds = [Outcome(network.logic, example) for example in data.examples]
    return [
        Query(index, worlds[index], atom, query.value)
        for index, query in data.queries
        for atom in worlds[index].instances(query.literal)
    ]


class Evaluation:
    """The neurons of one example, each computed when it is first needed."""

    def __init__(self, formulas: Formulas, world: World) -> None:
        self.formulas, self.network, self.tape, self.world = formulas, formulas.network, formulas.tape, world
        self.values: dict[Atom, Tensor] = {}
        self.averages: dict[tuple[Rule, Atom], Tensor] = {}

    def value(self, atom: Atom) -> Tensor:
        if atom not in self.values:
            self.values[atom] = self.fuzzy_value(atom) if self.network.fuzzy else self.plain_value(atom)
            if self.values[atom].shape != self.network.shape(atom.predicate):
                raise Invalid(f"{atom} does not have the shape of its predicate")
        return self.values[atom]

    def rule_neuron(self, rule: Rule, grounding: Grounding) -> Tensor:
        values = [
            constant(self.tape, specials.evaluate(*atom)) if literal.special else self.value(atom)
            for literal, atom in zip(self.network.visible[rule], grounding, strict=True)
        ]
        return self.formulas.rule(rule, values)

    def aggregate(self, function: Function, rule: Rule, head: Atom) -> Tensor:
        return aggregate(self.tape, function, [self.rule_neuron(rule, g) for g in self.world.groundings[head][rule]])

    def aggregation_neuron(self, rule: Rule, head: Atom) -> Tensor:
        function = self.network.aggregation(rule)
        if not function.option("agg_terms"):
            return self.aggregate(function, rule, head)
        siblings = self.world.siblings(rule, head)
        for sibling in siblings:
            if (rule, sibling) not in self.averages:
                self.averages[rule, sibling] = self.aggregate(AVG, rule, sibling)
        if len(self.averages[rule, head].items) != 1:
            raise Invalid("softmax across atoms needs scalars")
        shares = softmax(self.tape, [self.averages[rule, sibling].items[0] for sibling in siblings])
        return Tensor((1, 1), [shares[siblings.index(head)]])

    def rule_inputs(self, atom: Atom) -> list[Tensor]:
        return [
            self.formulas.weighted(rule.head.weight, self.aggregation_neuron(rule, atom), self.owner(rule, atom))
            for rule in self.world.groundings.get(atom, ())
        ]

    @staticmethod
    def owner(rule: Rule, atom: Atom) -> Atom | None:
        return atom if rule.head.special else None

    def fact_value(self, rule: Rule, atom: Atom) -> Tensor:
        weight = rule.head.weight or (None if rule.is_ground_fact else self.network.setting(atom.predicate, "offset"))
        return self.formulas.weight(weight, self.owner(rule, atom)) if weight else self.tape.leaf(ONE)

    def example_values(self, atom: Atom) -> list[Tensor]:
        return [self.tape.leaf(value or ONE) for value in self.world.example_values.get(atom, ())]

    def larger(self, values: list[Tensor]) -> Tensor:
        """The language leaves a tie between an atom's values open."""
        return extreme("max", self.tape.jitter.lot.sample(values, len(values)) if self.tape.jitter else values)

    def plain_value(self, atom: Atom) -> Tensor:
        if inputs := self.rule_inputs(atom):
            return self.formulas.atom(atom.predicate, inputs)
        if rules := self.world.asserted_by.get(atom):
            return self.fact_value(rules[-1], atom)
        stated = [self.fact_value(rule, atom) for rule in self.world.template_facts.get(atom, [])[:1]]
        return self.larger(self.example_values(atom)[:1] + stated)

    def fuzzy_value(self, atom: Atom) -> Tensor:
        rules, facts = self.world.asserted_by.get(atom, []), self.world.template_facts.get(atom, [])
        learnable = [rule for rule in rules + facts if self.network.learnable(rule.head.weight)]
        data = self.example_values(atom) + [self.fact_value(r, atom) for r in rules + facts if r not in learnable]
        counted = [rule for rule in learnable if rule in rules] + [rule for rule in learnable if rule in facts][:1]
        inputs = self.rule_inputs(atom) + [self.fact_value(rule, atom) for rule in counted]
        if not inputs:
            return self.larger(data)
        if self.network.is_disjunction(atom.predicate):
            return self.formulas.atom(atom.predicate, inputs + ([self.larger(data)] if data else []))
        return self.larger([self.formulas.atom(atom.predicate, inputs), *data])


def over_sets(evaluations: list[Evaluation], atom: Atom) -> Tensor | None:
    """By element, the largest or the mean value. It is 0 in a set where the atom is false."""
    values = [each.value(atom) for each in evaluations if each.world.is_true(atom)]
    if len(evaluations) == 1 or not values:
        return values[0] if values else None
    first, shape = evaluations[0], values[0].shape
    values += [first.tape.leaf(Value(shape, (0.0,) * math.prod(shape)))] * (len(evaluations) - len(values))
    if first.network.template.answer_sets == "avg":
        return elementwise(first.tape, "avg", values)
    places = zip(*[value.items for value in values], strict=True)
    return Tensor(shape, [first.larger([Tensor((1, 1), [x]) for x in place]).items[0] for place in places])


def gradient_scale(queries: list[Query]) -> float:
    """What Adam's gradient of squared error is multiplied by, so that the targets' unit does not matter."""
    targets: dict[object, list[float]] = {}
    for query in queries:
        targets.setdefault(query.atom.predicate, []).extend(query.target.numbers if query.target else [0])
    spread = max(
        1 if set(numbers) <= {0, 1} or set(numbers) <= {-1, 1} else statistics.pstdev(numbers) or abs(numbers[0])
        for numbers in targets.values()
    )
    return 4.0 ** (math.frexp(min(max(spread, 2**-6), 2**20))[1] - math.frexp(spread)[1])


def loss_slope(loss: str, after_softmax: bool, y: float, t: float) -> float:
    if loss == "mse":
        return 2 * (y - t)
    slope = 0.0 if t == 0 else -t / y if y > 0 else -1e10
    if after_softmax or t == 1:
        return slope
    return slope + ((1 - t) / (1 - y) if y < 1 else 1e10)


class Model:
    """A network with its weights, as far as they have been learned."""

    def __init__(self, network: Network, limit: float = math.inf, jitter: Jitter | None = None) -> None:
        self.network, self.limit, self.jitter = network, limit, jitter
        self.learned: dict[WeightKey, Value] = {}
        self.moments: dict[tuple[WeightKey, int], tuple[float, float]] = {}
        self.updates, self.trained = 0, False

    def forward(self, queries: list[Query]) -> tuple[Formulas, list[Tensor | None]]:
        formulas = Formulas(self.network, Tape(self.limit, self.jitter), self.learned, self.trained)
        evaluations = {
            outcome: [Evaluation(formulas, s) for s in outcome.sets] for outcome in {q.world for q in queries}
        }
        return formulas, [over_sets(evaluations[query.world], query.atom) for query in queries]

    def predict(self, queries: list[Query]) -> list[list[float]]:
        return [
            output.numbers if output else [0.0] * math.prod(self.network.shape(query.atom.predicate))
            for query, output in zip(queries, self.forward(queries)[1], strict=True)
        ]

    def gradients(self, queries: list[Query], loss: str) -> dict[WeightKey, list[float]]:
        """The gradient of the summed loss, for each learnable weight beneath the queries."""
        formulas, outputs = self.forward(queries)
        for query, output in zip(queries, outputs, strict=True):
            if query.target is None or len(query.target.numbers) != math.prod(self.network.shape(query.atom.predicate)):
                raise Invalid(f"{query.atom} has no target of its shape")
            after_softmax = self.network.transformation(query.atom.predicate).name == "softmax"
            for y, t in zip(output.items if output else (), query.target.numbers, strict=False):
                y.adjoint += loss_slope(loss, after_softmax, y.value, t)
        formulas.tape.backward()
        learnable = {key: tensor for key, tensor in formulas.used.items() if self.network.learnable(key[0])}
        return {key: [item.adjoint for item in tensor.items] for key, tensor in learnable.items()}

    def adam_direction(self, place: tuple[WeightKey, int], g: float) -> float:
        m, v = self.moments.get(place, (0.0, 0.0))
        m, v = self.moments[place] = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return m / (1 - 0.9**self.updates) / (math.sqrt(v / (1 - 0.999**self.updates)) + 1e-8)

    def step(self, queries: list[Query], training: Training, scale: float) -> None:
        self.updates += any(query.world.is_true(query.atom) for query in queries)
        for key, gradient in self.gradients(queries, training.loss).items():
            shape, numbers = self.learned.get(key, key[0].value)
            adam = training.optimizer == "adam"
            steps = [self.adam_direction((key, k), g * scale) for k, g in enumerate(gradient)] if adam else gradient
            self.learned[key] = Value(shape, tuple(w - training.lr * s for w, s in zip(numbers, steps, strict=True)))

    def train(self, queries: list[Query], training: Training) -> None:
        scale = gradient_scale(queries) if training.loss == "mse" else 1
        for _ in range(training.epochs):
            for start in range(0, len(queries), training.batch):
                self.step(queries[start : start + training.batch], training, scale)
        self.trained = True
