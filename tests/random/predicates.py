"""Draws derived predicates, each with all its rules: layers, recursions, attention, embeddings and families."""

import itertools
from dataclasses import replace

import shaping
from draw import Draw, Signature, reaches, variable
from program import map_nodes
from reference.syntax import SCALAR, Comparison, Function, Literal, Operation, Rule, Shape, Term, Value, Weight
from rules import RuleDraw, reweighted

X, Y, Z = map(variable, "XYZ")
# The head, the recursive literals and the step, if any, of the usual recursions, by arity.
RECURSIONS = {
    0: [([], [[]], [X, Y])],
    1: [([Y], [[X]], [X, Y]), ([X], [[Y]], [X, Y]), ([X], [[X], [Y]], [X, Y]), ([X], [[X]], None)],
    2: [
        ([X, Z], [[X, Y]], [Y, Z]),
        ([X, Z], [[Y, Z]], [X, Y]),
        ([X, Z], [[X, Y], [Y, Z]], None),
        ([X, Y], [[Y, X]], None),
    ],
}


def arity(draw: Draw) -> int:
    return draw.pick({0: 2, 1: 5, 2: 3, 3: 0.3})


def dress(draw: Draw, head: Signature, keep_shape: bool) -> Shape:
    """Gives a predicate its transformation, and returns the shape that its rules must combine to."""
    if draw.chance(0.55):
        return head.shape
    function, fed = shaping.transformation(draw, head.shape)
    if keep_shape and fed != head.shape:
        return head.shape
    draw.settings(head)["transformation"] = function
    head.takes_facts = fed == head.shape
    return fed


def combine_alike(draw: Draw, head: Signature, shape: Shape, rule_count: int) -> None:
    """An offset, and a combination whose shape does not depend on which rules fired."""
    settings = draw.settings(head)
    if (rule_count > 1 or not draw.fuzzy) and draw.rarely(0.3):
        names = ["sum", "avg", "max", "min", "elproduct"] + ["product"] * (shape[0] == shape[1])
        names += ["noisyor"] * 3 * draw.freedom.computes
        settings["combination"] = Function(draw.choice(names + ["count"] * (shape == SCALAR)))
    if draw.chance(0.25):
        settings["offset"] = draw.weight(shape if "combination" in settings else draw.choice((shape, SCALAR)))


def layer(draw: Draw) -> None:
    below, head = list(draw.signatures), draw.add(draw.declare("hidden", arity(draw), draw.shape()))
    shape, count = dress(draw, head, keep_shape=False), draw.pick({1: 5, 2: 4, 3: 1})
    combine_alike(draw, head, shape, count)
    sums = "combination" not in draw.settings(head)
    shapes = [shape] + [SCALAR if sums and draw.chance(0.15) else shape for _ in range(count - 1)]
    rules = [RuleDraw(draw, below).rule(head, s) for s in draw.sample(shapes, count)]
    if draw.rarely(0.05):
        rules.append(copy_of(rules[0]))
    if head.takes_facts and draw.rarely(0.15):
        rules.insert(draw.randint(0, count), RuleDraw(draw, below).assertion(head))
    draw.template.rules += rules


def copy_of(rule: Rule) -> Rule:
    """As the same text would read a second time: unnamed weights are new ones."""

    def renewed(weight: Weight | None) -> Weight | None:
        return replace(weight) if weight and not weight.name else weight

    return replace(
        map_nodes(rule, lambda node: replace(node, weight=renewed(node.weight))), offset=renewed(rule.offset)
    )


def positive_layer(draw: Draw) -> None:
    """Sigmoids summed without weights, and then perhaps their logarithm, root or inverse."""
    below, head = list(draw.signatures), draw.add(draw.declare("hidden", arity(draw), draw.shape(), takes_facts=False))
    rule = RuleDraw(draw, below).rule(head, head.shape, weighted=False)
    if rule.settings.get("transformation", Function("tanh")).name in shaping.COMMON:
        rule.settings["transformation"] = Function("sigmoid")
        name = draw.choice(("identity", *shaping.NEEDS_POSITIVE))
        draw.settings(head)["transformation"], head.positive = Function(name), name != "log"
    draw.template.rules.append(rule)


def lockstep_layer(draw: Draw) -> None:
    """Rules that always fire together, which lets their predicate concatenate them, for one."""
    below, head = list(draw.signatures), draw.add(draw.declare("hidden", arity(draw), draw.shape(), takes_facts=False))
    draw.settings(head)["combination"], shapes = shaping.structural(draw, dress(draw, head, keep_shape=False))
    head.takes_facts = False
    rule = RuleDraw(draw, below).rule(head, SCALAR, weighted=False)
    rule.settings.pop("learnable", None)
    if draw.chance(0.2):
        draw.settings(head)["offset"] = draw.weight(shapes.pop(0))
    draw.template.rules += [reweighted(draw, copy_of(rule), shape) for shape in shapes]


def assertions(draw: Draw) -> None:
    below, head = list(draw.signatures), draw.add(draw.declare("marked", arity(draw), draw.shape()))
    draw.template.rules += [RuleDraw(draw, below).assertion(head) for _ in range(draw.pick({1: 3, 2: 1}))]
    if head.shape == SCALAR and draw.chance(0.3):
        draw.settings(head)["offset"] = draw.weight(SCALAR)


def embedding(draw: Draw) -> None:
    below, head = list(draw.signatures), draw.add(draw.declare("embed", draw.pick({1: 3, 2: 1}), draw.shape()))
    maker = RuleDraw(draw, below)
    rule = maker.assertion(head) if draw.chance(0.6) else maker.rule(head, SCALAR, weighted=False)
    rule.settings.pop("learnable", None)
    rule = reweighted(draw, rule, head.shape)
    draw.template.rules.append(replace(rule, head=replace(rule.head, special=True)))


def attention(draw: Draw) -> None:
    below, head = list(draw.signatures), draw.add(draw.declare("attention", draw.randint(1, 3), SCALAR))
    rule = RuleDraw(draw, below).rule(head, SCALAR, weighted=False)
    names = list(dict.fromkeys(rule.head.variables))
    if names and rule.settings.get("aggregation") != Function("count"):
        varying = tuple(draw.sample(names, draw.randint(1, min(2, len(names)))))
        rule.settings["aggregation"] = Function("softmax", (("agg_terms", varying),))
    draw.template.rules.append(reweighted(draw, rule, SCALAR) if draw.chance(0.3) else rule)


def product_head(draw: Draw) -> None:
    """A head over literals that share no variable, as in link prediction."""
    below, count = list(draw.signatures), draw.randint(2, 3)
    head, maker = draw.add(draw.declare("holds", count, draw.shape())), RuleDraw(draw, below)
    unary = [s for s in below if s.arity == 1 and reaches(s.shape, head.shape)]
    maker.planned = [(draw.choice(unary), [maker.fresh()]) for _ in range(count)]
    draw.template.rules.append(maker.rule(head, head.shape, list(maker.variables)))


def recursive_rule(draw: Draw, below: list[Signature], head: Signature, callee: Signature) -> Rule:
    terms, calls, step = draw.choice(RECURSIONS[head.arity])
    maker = RuleDraw(draw, below)
    maker.variables = [term for term in (X, Y, Z) if any(term in used for used in (*calls, step or ()))]
    maker.planned = [(callee, call) for call in calls]
    if step:
        edge = draw.choice([s for s in below if s.arity == 2 and reaches(s.shape, head.shape)])
        maker.planned.append((edge, step))
        if draw.chance(0.45):  # no ground cycles
            maker.extras.append(
                Literal("next" if draw.numeric and draw.chance(0.4) else "lt", tuple(step), special=True)
            )
    draw.shuffle(maker.planned)
    if len(maker.planned) > 1 and draw.chance(0.5):
        signature, hidden_terms = maker.planned.pop()
        maker.extras.append(signature.literal(hidden_terms, hidden=True))
    return maker.rule(head, head.shape, terms)


def base_rule(draw: Draw, below: list[Signature], head: Signature) -> Rule:
    """Mostly narrowed to a few atoms, which leaves the others to longer proofs."""
    rule = RuleDraw(draw, below).rule(head, head.shape)
    if not rule.head.variables or draw.chance(0.35):
        return rule
    terms = (variable(draw.choice(rule.head.variables)), *map(Term, draw.sample(draw.constants, draw.randint(1, 2))))
    return replace(rule, body=(*rule.body, Literal("in", terms, special=True)))


def recursion(draw: Draw) -> None:
    below, size, shape = list(draw.signatures), draw.pick({0: 0.3, 1: 5, 2: 4}), draw.shape()
    group = [draw.add(draw.declare("recursive", size, shape)) for _ in range(draw.pick({1: 3, 2: 1}))]
    rules = []
    for index, head in enumerate(group):
        dress(draw, head, keep_shape=True)
        own = [recursive_rule(draw, below, head, group[index - 1]) for _ in range(draw.pick({1: 4, 2: 1}))]
        if index == 0 and shape == SCALAR and draw.chance(0.25):
            head.is_input = True  # facts are the only base
            draw.settings(head)["shape"] = shape
        elif index == 0 or draw.chance(0.3):
            own.append(base_rule(draw, below, head))
        combine_alike(draw, head, shape, len(own))
        rules += own
    draw.template.rules += draw.sample(rules, len(rules))


def counter(draw: Draw) -> None:
    """A recursion that makes numbers up to a bound."""
    below, head = list(draw.signatures), draw.add(draw.declare("counter", 2, SCALAR))
    (earlier, later), edge = map(variable, "MN"), draw.choice([s for s in below if (s.arity, s.shape) == (2, SCALAR)])
    step = Operation("+", earlier, draw.choice((Term("1"), Term("2"), Term("0.5"))))
    conditions = (
        Comparison("=", later, step),
        Comparison("<=", draw.choice((earlier, later)), Term(draw.choice("12"))),
    )
    body = (head.literal([X, earlier]), edge.literal([X, Y], hidden=draw.chance(0.5)))
    settings = {"aggregation": Function(draw.choice(("sum", "max", "noisyor")))}
    start = Rule(head.literal([X, later]), (below[0].literal([X]),), conditions=(Comparison("=", later, Term("0")),))
    draw.template.rules += [
        start,
        Rule(head.literal([Y, later], weight=draw.weight(SCALAR)), body, None, settings, conditions),
    ]


def groups(draw: Draw) -> list[Signature]:
    """Latent kinds of a unary input, like the paper's atom groups."""
    kinds = [draw.new_input(1, SCALAR) for _ in range(draw.randint(2, 4))]
    if draw.chance(0.15):
        return kinds
    settings = {"transformation": Function("identity")} if draw.chance(0.5) else {}
    squash, offsets = draw.choice((None, None, "sigmoid", "identity")), draw.chance(0.4)
    made = [draw.add(draw.declare("group", 1, SCALAR)) for _ in range(draw.randint(2, 3))]
    for group in made:
        for kind in kinds:
            if kind is kinds[0] or draw.chance(0.93):
                head = group.literal([X], weight=draw.weight(SCALAR, plain=draw.chance(0.9)))
                draw.template.rules.append(Rule(head, (kind.literal([X]),), None, settings))
        if squash:
            draw.settings(group)["transformation"] = Function(squash)
        if offsets:
            draw.settings(group)["offset"] = draw.weight(SCALAR, plain=True)
    return made


def chain_pattern(draw: Draw, length: int) -> tuple[list[Term], list[Literal]]:
    """The variables that a family's rules put in groups, and the literals that all of them have."""
    nodes = [X, Y, Z][:length]
    labelled = length > 1 and draw.chance(0.3)
    labels = [variable(name) for name in "PQ"[: length - 1]] if labelled else []
    edge, hidden = draw.new_input(3 if labelled else 2, SCALAR), draw.chance(0.75)
    common = [edge.literal([*nodes[k : k + 2], *labels[k : k + 1]], hidden=hidden) for k in range(length - 1)]
    if length > 1 and draw.chance(0.6):
        common.append(Literal("alldiff", tuple(nodes), special=True))
    return nodes + labels, common


def family(draw: Draw) -> None:
    """Scalar rules that differ only in predicates and weights, under one head or under a head each."""
    members, (slots, common) = groups(draw), chain_pattern(draw, draw.pick({1: 1, 2: 3, 3: 3}))
    choices = list(itertools.product(members, repeat=len(slots)))
    size = draw.choice((4, 5, 7, 8, 9, 16, 17, 27, 30, draw.randint(4, 30)))
    choices = choices * (size // len(choices) + 1)
    choices = choices[:size] if draw.chance(0.5) else draw.sample(choices, size)
    odds = {
        "aggregation": ("max", "max", "max", "sum", "avg", "min"),
        "transformation": shaping.COMMON + shaping.UNUSUAL,
    }
    odds |= {"combination": ("product", "max", "min", "avg")} if len(slots) > 1 and draw.rarely(0.3) else {}
    settings = {key: Function(draw.choice(names)) for key, names in odds.items() if draw.chance(0.6)}
    terms, offset = slots[: draw.pick({0: 3, 1: 2, 2: 0.3})], draw.choice(("", "fixed", "learned"))
    weighted, one_head, own_weight = [draw.chance(0.3) for _ in slots], draw.chance(0.5), draw.chance(0.3)
    top, order = draw.add(draw.declare("top", len(terms), SCALAR)), draw.random()
    top_settings = {"aggregation": Function(draw.choice(("sum", "max")))} if draw.chance(0.3) else {}
    closing = []
    for choice in choices:
        body = [
            member.literal([slot], weight=draw.weight(SCALAR, plain=draw.chance(0.9)) if has_weight else None)
            for member, slot, has_weight in zip(choice, slots, weighted, strict=True)
        ]
        split = round(order * len(body))
        bias = Weight(Value(SCALAR, (-1.0,)), True) if offset == "fixed" else draw.weight(SCALAR, plain=True)
        head = top if one_head else draw.add(draw.declare("member", len(terms), SCALAR))
        weight = draw.weight(SCALAR, plain=draw.chance(0.95)) if one_head or own_weight else None
        nodes = (*body[:split], *common, *body[split:])
        draw.template.rules.append(Rule(head.literal(terms, weight=weight), nodes, bias if offset else None, settings))
        if not one_head:
            link = top.literal(terms, weight=draw.weight(SCALAR, plain=True))
            closing.append(Rule(link, (head.literal(terms),), None, top_settings))
    draw.template.rules += closing
    dress(draw, top, keep_shape=True)
    combine_alike(draw, top, SCALAR, size)


def derived(draw: Draw) -> None:
    """Adds one construct, on top of what the template has so far."""
    usual = {layer: 10.0, recursion: 4.5, embedding: 0.8, product_head: 0.7, assertions: 0.8}
    unusual = {positive_layer: 1.0, lockstep_layer: 1.2, attention: 0.8}
    usual |= {counter: 2.0} if draw.freedom.computes else {}
    draw.pick(usual | {maker: odds * draw.exotic for maker, odds in unusual.items()})(draw)
