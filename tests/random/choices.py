"""Draws negation through recursion and constraints, and checks the answer sets that `ground` lists."""

import re
from collections import defaultdict
from dataclasses import replace

from draw import Draw, Signature, variable
from product import Mismatch, Trainer
from program import Program
from reference.logic import Outcome
from reference.syntax import SCALAR, VIOLATION, Aggregate, Atom, Comparison, Data, Fact, Literal, Rule, Term

X, Y = map(variable, "XY")
IN_SET = re.compile(r"^(\w+)\((.*?)\)(?:\.| :-).* in answer set (\d+)$", re.MULTILINE)


def is_chosen(name: str) -> bool:
    return bool(re.search(r"_o\d+$", name))


def choice_rule(draw: Draw, head: Signature, group: list[Signature], rival: Signature | None) -> Rule:
    """It needs a fact of the gate, which only its own program states. So no neighbour's example has the choice."""
    gate, edge = draw.signatures[:2]
    body, terms = [gate.literal([X], hidden=draw.chance(0.3))], [X]
    if not rival or draw.chance(0.3):
        body.append(edge.literal(draw.sample([X, Y], 2), hidden=draw.chance(0.5)))
        body += [Literal("alldiff", (X, Y), special=True)] * draw.chance(0.7)
        terms = [Y, Y, X]
    if rival:
        body.append(rival.literal([draw.choice(terms)], sign="!"))
    if not rival or draw.chance(0.15):
        body.append(draw.choice(group).literal([draw.choice(terms)], sign=draw.choice(("", "", "!"))))
    return Rule(head.literal([X], weight=draw.weight(SCALAR)), tuple(body))


def constraint(draw: Draw, group: list[Signature]) -> Rule:
    (gate, edge), (first, second) = draw.signatures[:2], draw.choices(group, k=2)
    guard = gate.literal([X], hidden=True)
    if draw.chance(0.5):
        body = (guard, edge.literal([X, Y]), first.literal([X]), second.literal([Y], sign=draw.choice(("", "!"))))
        return Rule(VIOLATION, tuple(hidden(literal) for literal in body))
    whole = all(re.fullmatch(r"-?\d+|[a-z]\w*", constant) for constant in draw.constants)
    literals = (first.literal([Y]), *[edge.literal([X, Y])] * draw.chance(0.4))
    total = Aggregate("sum" if whole and draw.chance(0.4) else "count", (Y,), literals)
    limit = Comparison(draw.choice(("<", ">", "=", "!=", ">=")), total, Term(draw.choice("112")))
    return Rule(VIOLATION, (guard,), conditions=(limit,))


def hidden(literal: Literal) -> Literal:
    return literal if literal.sign else replace(literal, hidden=True)


def choice(draw: Draw) -> None:
    draw.signatures[0].takes_facts = draw.signatures[1].takes_facts = False
    group = [draw.add(draw.declare("option", 1, SCALAR, takes_facts=False)) for _ in range(draw.pick({2: 4, 3: 1}))]
    rules = [choice_rule(draw, head, group, group[1 - k] if k < 2 else group[0]) for k, head in enumerate(group)]
    rules += [choice_rule(draw, draw.choice(group), group, None) for _ in range(draw.randint(0, 2))]
    draw.template.rules += rules + [constraint(draw, group) for _ in range(draw.pick({0: 2, 1: 3, 2: 0.5}))]


def compare_sets(trainer: Trainer, program: Program, example: int, outcome: Outcome) -> None:
    """`ground` leaves out an empty one."""
    wanted = sorted(sorted(atom for atom in world.derived if is_chosen(atom.name)) for world in outcome.sets)
    heads = {rule.head.name for rule in program.template.rules if is_chosen(rule.head.name)}
    terms = (X, Term("absent"))  # the second keeps the queries from being none
    asked = [(0, Fact(Literal(name, (term,)))) for name in sorted(heads) for term in terms]
    alone = replace(program, data=Data([program.data.examples[example]], asked), layout="links")
    listed = defaultdict(set)
    for name, constant, number in IN_SET.findall(trainer.text("ground", alone)):
        listed[number].add(Atom(name, (constant.strip("'"),)))
    if (got := sorted(map(sorted, listed.values()))) != [atoms for atoms in wanted if atoms]:
        raise Mismatch("answer sets", f"got {got}, expected {wanted}")
