"""Changes to a program that must change no answer: shuffled facts and rules, and renamed constants."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from generator import Answers
from program import Program, map_nodes
from reference.specials import NUMERIC
from reference.syntax import ALL_VARIABLES, Data, Fact, Literal, Rule, Term

T = TypeVar("T")
BLIND_SPECIALS = ("alldiff", "in", "true", "false")  # they ask only whether two constants are the same


def shuffled(lot: random.Random, items: list[T], key: Callable[[T], Hashable]) -> list[T]:
    """Items with one key stay in their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [groups[key(item)].pop(0) for item in lot.sample(items, len(items))]


def with_shuffled_facts(program: Program) -> Program:
    lot = random.Random(program.name)
    examples = [shuffled(lot, facts, lambda fact: fact.literal.ground({})) for facts in program.data.examples]
    return replace(program, data=replace(program.data, examples=examples))


def renamer(lot: random.Random, program: Program) -> Callable[[Any], Any]:
    """Where a rule compares or computes, numbers keep their names, and other constants their order.
    With conditions or elements, all keep their names."""
    specials = [literal.name for rule in program.template.rules for literal in rule.literals if literal.special]
    blind = all(name in BLIND_SPECIALS for name in specials)
    if "element" in specials or any(rule.conditions for rule in program.template.rules):
        return lambda node: node
    free_names = [f"n{k}" for k in lot.sample(range(100), 100)]
    names: dict[str, str] = defaultdict(free_names.pop)

    def new_name(term: Term) -> Term:
        if term.is_variable or term == ALL_VARIABLES:
            return term
        if blind:
            return term._replace(name=names[term.name])
        return term if NUMERIC.fullmatch(term.name.lstrip("+")) else term._replace(name=f"re_{term.name}")

    return lambda node: replace(node, terms=tuple(map(new_name, node.terms))) if isinstance(node, Literal) else node


def disguised(program: Program, answers: Answers) -> Program:
    """Queries with variables are spelt out, as their order follows the constants' names."""

    def order_among(rule: Rule) -> Hashable:
        combination = answers.network.setting(rule.head.predicate, "combination")
        commutes = combination is None or combination.name in ("sum", "avg", "elproduct", "count")
        return rule if rule.visible and commutes else rule.head.predicate

    lot = random.Random(program.name)
    rename = renamer(lot, program)
    rules = [map_nodes(rule, rename) for rule in shuffled(lot, program.template.rules, order_among)]
    examples = with_shuffled_facts(program).data.examples
    examples = [[replace(fact, literal=rename(fact.literal)) for fact in example] for example in examples]
    queries = [(q.example, Fact(rename(q.atom.literal), q.target)) for q in answers.queries]
    return replace(program, template=replace(program.template, rules=rules), data=Data(examples, queries))
