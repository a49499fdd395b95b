"""Draws whole programs from a seed: a template, examples, queries and a way to train."""

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import choices
import predicates
from draw import Draw, Freedom, Signature, variable
from program import Program
from reference.learning import Model, Query, Training, ground
from reference.logic import DOMAIN, Logic, Outcome, World
from reference.neurons import Network
from reference.syntax import SCALAR, Atom, Data, Fact, Function, Invalid, Literal, Rule, Term, Value
from reference.tape import Jitter

PRESETS = ("fuzzy", "tanh", "linear")
LARGEST_VALUE = 1e3  # of any neuron: beyond it, sums cancel badly in floats and exp overflows
MOST_GROUNDINGS = 1200
BUNDLE_SIZE = 12


@dataclass
class Answers:
    """What the reference makes of a program."""

    network: Network
    queries: list[Query]
    before: list[list[float]]
    after: list[list[float]] | None = None


def evaluate(
    network: Network, queries: list[Query], training: Training | None, jitter: Jitter | None = None
) -> Answers:
    model = Model(network, LARGEST_VALUE, jitter)
    answers = Answers(network, queries, model.predict(queries))
    if training:
        model.train(queries, training)
        answers.after = model.predict(queries)
    return answers


def answer(program: Program) -> Answers:
    network = Network(program.template, program.data.examples)
    queries = ground(network, program.data)
    derivable = [query.world.is_true(query.atom) for query in queries]
    if not all(program.data.examples):
        raise Invalid("an empty example cannot be written")
    if not any(derivable) or (program.training and program.training.optimizer == "adam" and not all(derivable)):
        raise Invalid("nothing to derive, or a batch of which it is open whether Adam counts it")
    return evaluate(network, queries, program.training)


def writes_domain(logic: Logic) -> bool:
    """Whether the template might add a constant to the domain of an example that has none of its facts."""
    free = {DOMAIN} | {rule.head.predicate for rule in logic.facts}
    for _ in logic.clauses:
        firing = [clause for clause in logic.clauses if all(literal.predicate in free for literal in clause.binders)]
        if any(clause.adds_constants for clause in firing):
            return True
        if {clause.head.predicate for clause in firing} <= free:
            break
        free |= {clause.head.predicate for clause in firing}
    return any(rule.head.terms for rule in logic.facts)


def template_facts(draw: Draw) -> None:
    for signature in draw.signatures:
        if not signature.takes_facts or not draw.rarely(0.15 if len(draw.signatures) < 12 else 0.04):
            continue
        for _ in range(draw.randint(1, 3)):
            terms = [
                variable(draw.choice("XY")) if draw.freedom.reads and draw.chance(0.3) else draw.constant()
                for _ in range(signature.arity)
            ]
            if draw.freedom.writes or all(term.is_variable for term in terms):
                bare = signature.shape == SCALAR and not any(term.is_variable for term in terms) and draw.chance(0.2)
                signature.positive = False
                head = signature.literal(terms, weight=None if bare else draw.weight(signature.shape))
                draw.template.rules.insert(draw.randint(0, len(draw.template.rules)), Rule(head))


def draw_template(draw: Draw) -> None:
    draw.new_input(1, SCALAR)
    draw.new_input(2, SCALAR)
    for _ in range(draw.randint(1, 2)):
        draw.new_input(draw.pick({0: 1, 1: 5, 2: 2, 3: 0.5}), draw.shape())
    if draw.freedom.answer_sets:
        choices.choice(draw)
    if has_family := draw.chance(0.22):
        predicates.family(draw)
    for _ in range(draw.pick({0: 3, 1: 2, 2: 1}) if has_family else draw.randint(1, 4)):
        predicates.derived(draw)
    template_facts(draw)


def palette(draw: Draw, signature: Signature) -> list[Value | None]:
    """The values that a predicate's facts take. Few and equal ones make neurons that can be merged."""
    shape, size = signature.shape, math.prod(signature.shape)
    style = draw.pick({"ones": 4, "few": 2, "many": 4})
    if style == "ones" and shape == SCALAR:
        return [None]
    if style == "ones" and not signature.positive:
        return [Value(shape, tuple(float(k == hot) for k in range(size))) for hot in draw.choices(range(size), k=3)]
    values = [draw.value(shape, 0.2 if signature.positive else -1.0) for _ in range(2 if style == "few" else 8)]
    return [*values, *[Value(shape, (0.0,) * size)] * (not signature.positive and draw.chance(0.1))]


def draw_examples(draw: Draw) -> list[list[Fact]]:
    seldom = 0.12 if len(draw.signatures) < 12 else 0.03
    stated = [s for s in draw.signatures if s.is_input or (s.takes_facts and draw.chance(seldom))]
    palettes, examples = [palette(draw, signature) for signature in stated], []
    for _ in range(draw.pick({1: 3, 2: 4, 3: 2})):
        constants, facts = draw.sample(draw.constants, len(draw.constants) - draw.randint(0, 1)), []
        for signature, values in zip(stated, palettes, strict=True):
            density = (0.9, 0.7, 0.45, 0.13)[signature.arity] * (1 if signature.is_input else 0.4)
            for names in itertools.product(constants, repeat=signature.arity):
                for _ in range(draw.chance(density) * (1 + draw.rarely(0.03))):
                    terms = [Term(name, False, draw.types.get(name) if draw.chance(0.4) else None) for name in names]
                    facts.append(Fact(signature.literal(terms), draw.choice(values)))
        examples.append(draw.sample(facts, len(facts)))
    for signature in stated:
        sampled = any(fact.literal.name == signature.name for example in examples for fact in example)
        if signature.is_input and (not sampled or draw.chance(0.2)):
            draw.settings(signature)["shape"] = signature.shape
    return examples


def query_terms(draw: Draw, network: Network, world: World, signature: Signature, misses: bool) -> list[Term] | None:
    predicate = (signature.name, signature.arity)
    true = [Atom(signature.name, constants) for constants in world.true[predicate]]
    if misses and draw.chance(0.08):
        return [draw.constant() for _ in range(signature.arity)]
    if not true:
        return None
    terms = [Term(constant) for constant in draw.choice(true).constants]
    only_rules = not network.facts[predicate] and not any(atom in world.derived for atom in true if world.is_fact(atom))
    if only_rules and not network.logic.chooses and len(true) <= 8 and draw.chance(0.15):
        return [variable(draw.choice("XYZ")) if draw.chance(0.7) else term for term in terms]
    return terms


def draw_queries(draw: Draw, network: Network, world: World, asked: list[Signature], training: Training) -> list[Fact]:
    low = 0.0 if training.loss == "xent" else -1.0
    wanted = asked + draw.choices(asked, k=draw.randint(0, 2))
    if training.loss == "mse" and draw.chance(0.35):
        wanted.append(draw.choice(draw.signatures))
    queries = []
    for signature in draw.sample(wanted, len(wanted)):
        terms = query_terms(draw, network, world, signature, training.optimizer == "sgd")
        if terms is not None:
            queries.append(Fact(Literal(signature.name, tuple(terms)), draw.value(signature.shape, low)))
    return queries


def draw_training(draw: Draw, outputs: list[Signature]) -> Training:
    """Cross-entropy needs outputs that are probabilities, so choosing it ends them in a sigmoid or a softmax."""
    loss = "mse"
    if (
        draw.chance(0.15)
        and not draw.freedom.answer_sets
        and all(s.takes_facts and not s.is_input and not s.positive for s in outputs)
    ):
        loss = "xent"
        for signature in outputs:
            is_column = signature.shape[0] > 1 and signature.shape[1] == 1
            name = "softmax" if is_column and draw.chance(0.6) else "sigmoid"
            draw.settings(signature)["transformation"], signature.takes_facts = Function(name), False
    optimizer = "adam" if draw.chance(0.25) else "sgd"
    return Training(optimizer, draw.choice((0.02, 0.05)), loss, draw.pick({1: 3, 2: 1}), draw.choice((1, 1, 2, 3, 64)))


def computes(rule: Rule) -> bool:
    multiplies = rule.settings.get("aggregation") in (Function("product"), Function("noisyor"))
    return multiplies or bool(rule.conditions) or any(literal.is_index for literal in rule.literals)


def draw_program(draw: Draw) -> Program:
    draw_template(draw)
    read = {literal.name for rule in draw.template.rules for literal in rule.visible if literal.name != rule.head.name}
    defined = {rule.head.name for rule in draw.template.rules if rule.body or rule.conditions}
    outputs = [s for s in draw.signatures if s.name in defined - read] or draw.signatures[-1:]
    training, examples = draw_training(draw, outputs), draw_examples(draw)
    network = Network(draw.template, examples)
    if not draw.freedom.writes and writes_domain(network.logic):
        raise Invalid("it would disturb its neighbours")
    if not draw.freedom.reads and any(clause.reads_domain for clause in network.logic.clauses):
        raise Invalid("its neighbours would disturb it")
    if not all(choices.is_chosen(name) for stratum in network.logic.strata for name, _ in stratum.guessed):
        raise Invalid("negation through the domain could leave a neighbour without an answer set")
    if draw.freedom.computes and not (draw.freedom.answer_sets or any(map(computes, draw.template.rules))):
        raise Invalid("it was meant to compute")
    if training.loss == "xent" and any(network.facts[s.name, s.arity] for s in outputs):
        training = replace(training, loss="mse")
    if not all(examples) or any(network.shape((s.name, s.arity)) != s.shape for s in draw.signatures):
        raise Invalid("an empty example, or a shape that the text leaves open")
    outcomes = [Outcome(network.logic, example) for example in examples]
    if sum(len(s.groundings_of(atom)) for o in outcomes for s in o.sets for atom in s.groundings) > MOST_GROUNDINGS:
        raise Invalid("too large")
    worlds = [outcome.sets[-1] for outcome in outcomes]
    queries = [(k, q) for k, world in enumerate(worlds) for q in draw_queries(draw, network, world, outputs, training)]
    layout = draw.choice(("links", "labels", "position"))
    if layout == "links":
        draw.shuffle(queries)
    return Program(draw.name, draw.template, Data(examples, queries), training, layout)


def generate(seed: int, index: int, preset: str, freedom: Freedom) -> tuple[Program, Answers]:
    """Draws again until the program is valid and its values stay in range."""
    for attempt in range(300):
        with suppress(Invalid):
            program = draw_program(Draw(f"{seed} {index} {attempt}", f"p{index}", preset, freedom))
            return program, answer(program)
    raise RuntimeError(f"seed {seed} gives no valid program {index}")


def bundle(seed: int) -> list[tuple[Program, Answers]]:
    """Programs that can share a template: none of them reads the domain if another writes to it."""
    preset = PRESETS[seed % len(PRESETS)]
    return [generate(seed, index, preset, freedom) for index, freedom in enumerate(freedoms(seed))]


def freedoms(seed: int) -> list[Freedom]:
    writers, readers = [Freedom(False, True)] * BUNDLE_SIZE, [Freedom(True, False)] * BUNDLE_SIZE
    both = [Freedom(True, True), Freedom(False, False)]
    alone = (writers, readers, both, writers, readers)[seed % 5]
    answer_sets = {3: "max", 7: "avg"}.get(seed % 8, "")
    return [replace(freedom, computes=seed % 2 == 1, answer_sets=answer_sets) for freedom in alone]
