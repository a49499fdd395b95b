"""Draws negation through recursion and constraints, and holds their answer sets against those of PyPI's clingo."""

import re
from collections import defaultdict
from dataclasses import replace

from draw import Draw, Signature, variable
from product import Mismatch, Trainer
from program import Program
from reference.logic import Outcome
from reference.syntax import SCALAR, VIOLATION, Aggregate, Atom, Comparison, Data, Fact, Literal, Rule, Term

try:
    import clingo
except ImportError:
    clingo = None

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


# ---- The same in clingo's language ----


def term_text(term: Term) -> str:
    return term.name if term.is_variable or re.fullmatch(r"-?\d+", term.name) else f'"{term.name}"'


def literal_text(literal: Literal) -> str:
    terms = [term_text(term) for term in literal.terms]
    return " != ".join(terms) if literal.special else f"{'not ' * bool(literal.sign)}{literal.name}({','.join(terms)})"


def rule_text(rule: Rule) -> str:
    body = [literal_text(literal) for literal in rule.literals]
    for limit in rule.conditions:
        inner = ", ".join(map(literal_text, limit.left.literals))
        body.append(
            f"#{limit.left.name}{{{term_text(limit.left.terms[0])} : {inner}}} {limit.symbol} {limit.right.name}"
        )
    return f"{'' if rule.head == VIOLATION else literal_text(rule.head)} :- {', '.join(body)}."


def sets_of_clingo(program: Program, example: int) -> list[list[Atom]]:
    rules = [rule for rule in program.template.rules if rule.head == VIOLATION or is_chosen(rule.head.name)]
    facts = [fact.literal for fact in program.data.examples[example] if fact.literal.terms]
    control = clingo.Control(["0", "--warn=none"])
    control.add("base", [], "\n".join([*map(rule_text, rules), *(f"{literal_text(fact)}." for fact in facts)]))
    control.ground([("base", [])])
    with control.solve(yield_=True) as models:
        found = [[s for s in model.symbols(atoms=True) if is_chosen(s.name)] for model in models]
    return sorted(sorted(Atom(s.name, (str(s.arguments[0]).strip('"'),)) for s in symbols) for symbols in found)


def compare_sets(trainer: Trainer, program: Program, example: int, outcome: Outcome) -> None:
    """The reference's sets with clingo's, and with those that `ground` lists, which leaves out an empty one."""
    wanted = sorted(sorted(atom for atom in world.derived if is_chosen(atom.name)) for world in outcome.sets)
    if clingo and (theirs := sets_of_clingo(program, example)) != wanted:
        raise Mismatch("clingo's answer sets", f"clingo has {theirs}, the reference {wanted}")
    heads = {rule.head.name for rule in program.template.rules if is_chosen(rule.head.name)}
    terms = (X, Term("absent"))  # the second keeps the queries from being none
    asked = [(0, Fact(Literal(name, (term,)))) for name in sorted(heads) for term in terms]
    alone = replace(program, data=Data([program.data.examples[example]], asked), layout="links")
    listed = defaultdict(set)
    for name, constant, number in IN_SET.findall(trainer.text("ground", alone)):
        listed[number].add(Atom(name, (constant.strip("'"),)))
    if (got := sorted(map(sorted, listed.values()))) != [atoms for atoms in wanted if atoms]:
        raise Mismatch("answer sets", f"got {got}, expected {wanted}")
