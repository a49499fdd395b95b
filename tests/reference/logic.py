"""What is true in an example, and which groundings carry its values.

Each stratum is run naively until nothing changes. The domain is a node of the dependency graph, like a predicate.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from . import specials
from .syntax import ALL_VARIABLES, ANYTHING, Atom, Fact, Invalid, Literal, Node, Predicate, Rule, Term, Value

T = TypeVar("T", bound=Hashable)
Binding = dict[str, str]
Grounding = tuple[Atom, ...]  # the visible literals, in order
DOMAIN: Predicate = ("", -1)


def components(graph: Mapping[T, Iterable[T]]) -> list[list[T]]:
    """The strongly connected components, each after those it depends on (Tarjan)."""
    found: list[list[T]] = []
    stack: list[T] = []
    low: dict[T, float] = {}

    def visit(node: T) -> None:
        low[node] = height = len(stack)
        stack.append(node)
        for other in graph.get(node, ()):
            if other not in low:
                visit(other)
            low[node] = min(low[node], low[other])
        if low[node] == height:
            found.append(stack[height:])
            low.update(dict.fromkeys(stack[height:], float("inf")))
            del stack[height:]

    for node in graph:
        if node not in low:
            visit(node)
    return found


def without_repeats(rules: list[Rule]) -> list[Rule]:
    """Unnamed weights differ by identity, so only weightless rules and those with the same named weights repeat."""
    first: dict[tuple[Literal, tuple[Node, ...], object, object], Rule] = {}
    for rule in rules:
        first.setdefault((rule.head, rule.body, rule.offset, frozenset(rule.settings.items())), rule)
    return list(first.values())


class Clause:
    """The logic of a rule: literals that bind, variables left to range over something, and tests."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        written = [rule.head, *rule.literals]
        named = sorted({name for literal in written for name in literal.variables} - {"_"})
        self.head, *body = (self.spelt_out(literal, index, named) for index, literal in enumerate(written))
        self.visible = [literal for literal in body if literal.visible]
        self.binders = [literal for literal in body if literal.binds]
        self.tests = [literal for literal in body if not literal.binds]
        terms = [term for literal in (self.head, *body) for term in literal.terms if term.is_variable]
        self.types = {(term.name, term.type) for term in terms if term.type}
        bound = {name for literal in self.binders for name in literal.variables}
        self.loose = {term.name: self.listed(term) for term in terms if term.name not in bound | {"_"}}

    @staticmethod
    def spelt_out(literal: Literal, index: int, named: list[str]) -> Literal:
        """Expands `...` and names each `_`, except under `!`, where it means "for none"."""
        if literal.terms == (ALL_VARIABLES,):
            return replace(literal, terms=tuple(Term(name, True) for name in named))
        if literal.sign == "!" and not literal.special:
            return literal
        terms = [t._replace(name=f"_ {index} {k}") if t[:2] == ANYTHING[:2] else t for k, t in enumerate(literal.terms)]
        return replace(literal, terms=tuple(terms))

    def listed(self, variable: Term) -> list[str] | None:
        """The constants that an @in offers to a variable; without one, it ranges over the domain."""
        for test in self.tests:
            is_in = test.special and test.name == "in" and not test.sign
            if is_in and test.terms[0].is_variable and test.variables == [variable.name]:
                return list(dict.fromkeys(term.name for term in test.terms[1:]))
        return None

    @property
    def reads_domain(self) -> bool:
        return None in self.loose.values()

    @property
    def adds_constants(self) -> bool:
        present = {term.name for literal in self.binders for term in literal.terms if not term.is_variable}
        return any(self.loose.get(t.name) if t.is_variable else t.name not in present for t in self.head.terms)

    @property
    def negated(self) -> list[Predicate]:
        return [test.predicate for test in self.tests if not test.special]

    @property
    def reads(self) -> list[Predicate]:
        return [literal.predicate for literal in self.binders] + self.negated + [DOMAIN] * self.reads_domain


class Logic:
    """A template's rules in strata. A step is a clause with what it defines: its head's predicate, or the domain."""

    def __init__(self, rules: list[Rule]) -> None:
        rules = without_repeats(rules)
        self.facts = [rule for rule in rules if rule.is_ground_fact]
        self.clauses = [Clause(rule) for rule in rules if not rule.is_ground_fact]
        steps = [(clause, clause.head.predicate) for clause in self.clauses]
        steps += [(clause, DOMAIN) for clause in self.clauses if clause.adds_constants]
        graph = defaultdict(list)
        for clause, defined in steps:
            graph[defined] += clause.reads
        self.strata: list[tuple[list[tuple[Clause, Predicate]], bool]] = []
        for members in components(graph):
            stratum = [(clause, defined) for clause, defined in steps if defined in members]
            if any(predicate in members for clause, _ in stratum for predicate in clause.negated):
                raise Invalid("negation through recursion")
            recursive = any(predicate in members for clause, _ in stratum for predicate in clause.reads)
            self.strata.append((stratum, recursive))


def match(terms: tuple[Term, ...], constants: tuple[str, ...], binding: Binding) -> Binding | None:
    extended = dict(binding)
    for (name, is_variable, _), constant in zip(terms, constants, strict=True):
        if name == "_" and is_variable:
            continue
        if (extended.setdefault(name, constant) if is_variable else name) != constant:
            return None
    return extended


class World:
    """The least model of a template and one example, with the groundings that the cycle rule keeps."""

    def __init__(self, logic: Logic, example: list[Fact]) -> None:
        self.true: dict[Predicate, dict[tuple[str, ...], None]] = defaultdict(dict)
        self.domain: dict[str, None] = {}
        self.types: dict[str, str] = {}
        self.example_values: dict[Atom, list[Value | None]] = defaultdict(list)
        self.template_facts: dict[Atom, list[Rule]] = defaultdict(list)
        self.asserted_by: dict[Atom, list[Rule]] = defaultdict(list)  # rules with no visible literal
        self.groundings: dict[Atom, dict[Rule, list[Grounding]]] = defaultdict(dict)
        self.dropped: dict[Atom, dict[Rule, list[Grounding]]] = defaultdict(dict)
        for fact in example:
            self.example_values[self.state(fact.literal)].append(fact.value)
        for rule in logic.facts:
            self.template_facts[self.state(rule.head)].append(rule)
        solutions = self.close(logic)
        for clause in logic.clauses:
            self.collect(clause, solutions[clause])
        self.derived = {*self.groundings, *self.asserted_by}
        self.break_cycles()

    def state(self, literal: Literal) -> Atom:
        atom = literal.ground({})
        self.true[atom.predicate][atom.constants] = None
        self.domain.update(dict.fromkeys(atom.constants))
        self.types.update({term.name: term.type for term in literal.terms if term.type})
        return atom

    def is_true(self, atom: Atom) -> bool:
        return atom.constants in self.true[atom.predicate]

    def is_fact(self, atom: Atom) -> bool:
        return atom in self.example_values or atom in self.template_facts or atom in self.asserted_by

    def matches(self, literal: Literal, binding: Binding) -> Iterator[Binding]:
        for constants in self.true[literal.predicate]:
            if (extended := match(literal.terms, constants, binding)) is not None:
                yield extended

    def passes(self, test: Literal, binding: Binding) -> bool:
        if test.special:
            return specials.holds(test.name, test.ground(binding).constants) != (test.sign == "!")
        return next(self.matches(test, binding), None) is None

    def solve(self, clause: Clause) -> list[Binding]:
        bindings: list[Binding] = [{}]
        for literal in clause.binders:
            bindings = [extended for binding in bindings for extended in self.matches(literal, binding)]
        for name, listed in clause.loose.items():
            bindings = [binding | {name: constant} for binding in bindings for constant in listed or self.domain]
        for name, type_name in clause.types:
            bindings = [binding for binding in bindings if self.types.get(binding[name]) == type_name]
        return [binding for binding in bindings if all(self.passes(test, binding) for test in clause.tests)]

    def close(self, logic: Logic) -> dict[Clause, list[Binding]]:
        """Derives all that is true, and returns the substitutions that satisfy each clause."""
        solutions = {}
        for stratum, recursive in logic.strata:
            while True:
                before = len(self.domain) + sum(map(len, self.true.values()))
                for clause, defined in stratum:
                    solutions[clause] = self.solve(clause)
                    for binding in solutions[clause]:
                        constants = clause.head.ground(binding).constants
                        if defined == DOMAIN:
                            self.domain.update(dict.fromkeys(constants))
                        else:
                            self.true[defined][constants] = None
                if not recursive or before == len(self.domain) + sum(map(len, self.true.values())):
                    break
        return solutions

    def collect(self, clause: Clause, bindings: list[Binding]) -> None:
        rule = clause.rule
        found = [(clause.head.ground(b), tuple([literal.ground(b) for literal in clause.visible])) for b in bindings]
        repeats_count = clause.visible and rule.settings.get("duplicate_grounding")
        for head, grounding in found if repeats_count else dict.fromkeys(found):
            if clause.visible:
                self.groundings[head].setdefault(rule, []).append(grounding)
            else:
                self.asserted_by[head].append(rule)

    def groundings_of(self, atom: Atom) -> list[Grounding]:
        return [grounding for groundings in self.groundings.get(atom, {}).values() for grounding in groundings]

    def depths(self, members: set[Atom]) -> dict[Atom, int]:
        """Round d finds the atoms of depth d: those with a grounding whose inner literals all came earlier."""
        depth: dict[Atom, int] = {}
        for level in range(len(members)):
            reached = [
                atom
                for atom in members - depth.keys()
                if self.is_fact(atom)
                or any(all(a in depth or a not in members for a in grounding) for grounding in self.groundings_of(atom))
            ]
            depth.update(dict.fromkeys(reached, level))
        return depth

    def break_cycles(self) -> None:
        graph = {atom: [a for grounding in self.groundings_of(atom) for a in grounding] for atom in self.groundings}
        for members in components(graph):
            if len(members) == 1 and members[0] not in graph.get(members[0], ()):
                continue
            depth = self.depths(set(members))
            for atom in members:
                every, self.groundings[atom] = self.groundings[atom], {}
                for rule, groundings in every.items():
                    for grounding in groundings:
                        kept = all(depth.get(a, -1) < depth[atom] for a in grounding)
                        (self.groundings if kept else self.dropped)[atom].setdefault(rule, []).append(grounding)

    def instances(self, query: Literal) -> list[Atom]:
        """The ground queries that a query stands for."""
        if not query.variables:
            return [query.ground({})]
        derived = [atom for atom in self.derived if atom.predicate == query.predicate]
        typed = [(k, term.type) for k, term in enumerate(query.terms) if term.is_variable and term.type]
        fitting = [atom for atom in derived if all(self.types.get(atom.constants[k]) == name for k, name in typed)]
        return sorted(atom for atom in fitting if match(query.terms, atom.constants, {}) is not None)

    def siblings(self, rule: Rule, atom: Atom) -> list[Atom]:
        """The heads across which `aggregation=softmax(agg_terms=...)` normalises this one."""
        varying = rule.settings["aggregation"].option("agg_terms")
        same = [k for k, term in enumerate(rule.head.terms) if not (term.is_variable and term.name in varying)]
        heads = [head for head, by_rule in self.groundings.items() if rule in by_rule]
        return [head for head in heads if all(head.constants[k] == atom.constants[k] for k in same)]
