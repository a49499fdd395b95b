"""What is true in an example, and which groundings carry its values.

Each stratum is run naively until nothing changes. The domain is a node of the dependency graph, like a predicate.
A stratum that negates its own predicates is guessed and checked, and each guess that holds continues on its own.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import TypeVar

from . import computing, specials
from .syntax import (
    ALL_VARIABLES,
    ANYTHING,
    VIOLATION,
    Aggregate,
    Atom,
    Call,
    Comparison,
    Condition,
    Expression,
    Fact,
    Invalid,
    Literal,
    Node,
    Operation,
    Predicate,
    Rule,
    Term,
    Value,
    leaves,
    walk,
)

T = TypeVar("T", bound=Hashable)
Binding = dict[str, str]
Grounding = tuple[Atom, ...]  # the visible literals, in order
Place = tuple[Predicate, int]  # of an argument
DOMAIN: Predicate = ("", -1)
MOST_SETS = 40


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
    first: dict[tuple[Literal, tuple[Node, ...], object, object, object], Rule] = {}
    for rule in rules:
        first.setdefault((rule.head, rule.body, rule.offset, rule.conditions, frozenset(rule.settings.items())), rule)
    return list(first.values())


def outer_variables(tree: Expression | Condition) -> set[str]:
    """Those outside braces. The terms of a `top` count as such."""
    if isinstance(tree, Aggregate) and tree.name == "top":
        return {name for term in tree.terms for name in outer_variables(term)}
    return {leaf.name for leaf in leaves(tree) if isinstance(leaf, Term) and leaf.is_variable}


def divides_by_variable(tree: Expression | Condition) -> bool:
    if not isinstance(tree, Operation | Comparison):
        return False
    divides = tree.symbol in ("/", "//", "mod") and bool(outer_variables(tree.right))
    return divides or divides_by_variable(tree.left) or divides_by_variable(tree.right)


def variables_at(places: set[Place], atoms: list[Literal]) -> set[str]:
    return {
        t.name for atom in atoms for k, t in enumerate(atom.terms) if t.is_variable and (atom.predicate, k) in places
    }


class Clause:
    """The logic of a rule: literals that bind, variables left to range over something, conditions and tests."""

    def __init__(self, rule: Rule, given: frozenset[str] = frozenset()) -> None:
        self.rule = rule
        written = [rule.head, *rule.literals]
        in_conditions = set().union(*map(outer_variables, rule.conditions))
        named = sorted({name for literal in written for name in literal.variables} - {"_"} | in_conditions)
        self.head, *body = (self.spelt_out(literal, index, named) for index, literal in enumerate(written))
        self.visible = [literal for literal in body if literal.visible]
        self.binders = [literal for literal in body if literal.binds]
        self.tests = [literal for literal in body if not literal.binds]
        calls = [node for node in walk(rule.body) if isinstance(node, Call) and node.function.name == "element"]
        self.indexes = list(zip(calls, [test for test in self.tests if test.is_index], strict=True))
        terms = [term for literal in (self.head, *body) for term in literal.terms if term.is_variable]
        self.types = {(term.name, term.type) for term in terms if term.type}
        bound = {name for literal in self.binders + [i for _, i in self.indexes] for name in literal.variables} | given
        self.variables = {term.name for term in terms}.union(given, in_conditions) - {"_"}
        loose = {name: self.listed(Term(name, True)) for name in sorted(self.variables - bound)}
        computed = set().union(*map(self.results, rule.conditions))
        self.loose = {name: listed for name, listed in loose.items() if listed or name not in computed}
        self.braces = {a: self.inner(a) for c in rule.conditions for a in leaves(c) if isinstance(a, Aggregate)}
        self.conditions = self.scheduled(bound | set(self.loose))
        self.require_values(rule.conditions)

    @staticmethod
    def results(condition: Condition) -> set[str]:
        """The variables to which it can give values."""
        if isinstance(condition, Aggregate):
            return outer_variables(condition)
        sides = [side for side in (condition.left, condition.right) if isinstance(side, Term) and side.is_variable]
        return {side.name for side in sides if condition.symbol == "="}

    def inner(self, aggregate: Aggregate) -> "Clause":
        results, tupled = outer_variables(aggregate), set().union(*map(outer_variables, aggregate.terms))
        head, given = Literal("", tuple(Term(name, True) for name in tupled)), frozenset(self.variables - results)
        inner = Clause(Rule(head, aggregate.literals, conditions=aggregate.conditions), given)
        inner.require_values(aggregate.terms)
        return inner

    def require_values(self, trees: Iterable[Expression | Condition]) -> None:
        """What is computed with cannot range over the domain, unless it is a key that an atom in braces holds."""
        held = {name for braces in self.braces for atom in braces.literals if atom.binds for name in atom.variables}
        ranging = {name for name, listed in self.loose.items() if not listed} - held
        if any(self.needs(tree) & ranging for tree in trees):
            raise Invalid("a variable without a value")

    def needs(self, tree: Expression | Condition) -> set[str]:
        """The variables of the rule that occur in it, be it within braces."""
        found = outer_variables(tree)
        for leaf in leaves(tree):
            if isinstance(leaf, Aggregate):
                found |= {name for literal in leaf.literals for name in literal.variables}
                found = found.union(*map(outer_variables, (*leaf.terms, *leaf.conditions)))
        return found & self.variables

    def is_ready(self, condition: Condition, known: set[str]) -> bool:
        if isinstance(condition, Aggregate):
            return self.needs(condition) - self.results(condition) <= known
        waiting = [side for side in (condition.left, condition.right) if not self.needs(side) <= known]
        return not waiting or (condition.symbol == "=" and len(waiting) == 1 and isinstance(waiting[0], Term))

    def scheduled(self, known: set[str]) -> list[Condition]:
        waiting, order = sorted(self.rule.conditions, key=divides_by_variable), []
        while ready := [condition for condition in waiting if self.is_ready(condition, known)]:
            order.append(waiting.pop(waiting.index(ready[0])))
            known = known | self.results(ready[0])
        if waiting:
            raise Invalid("a variable without a value")
        return order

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

    def made_numbers(self, places: set[Place]) -> set[str]:
        """The variables that may stand for computed numbers, if the arguments in these places may."""
        tops = [condition for condition in self.conditions if isinstance(condition, Aggregate)]
        held = {name for literal in self.binders for name in literal.variables}
        made = (self.variables - held - self.loose.keys()).union(*map(outer_variables, tops))
        return made | variables_at(places, self.binders) | {name for _, i in self.indexes for name in i.variables}

    @property
    def reads_domain(self) -> bool:
        return None in self.loose.values() or any(inner.reads_domain for inner in self.braces.values())

    @property
    def added_terms(self) -> list[Term]:
        """The head's terms that may be new to the domain. What is computed never joins it."""
        present = {term.name for literal in self.binders for term in literal.terms if not term.is_variable}
        return [t for t in self.head.terms if (self.loose.get(t.name) if t.is_variable else t.name not in present)]

    @property
    def adds_constants(self) -> bool:
        return bool(self.added_terms)

    @property
    def negated(self) -> list[Predicate]:
        return [test.predicate for test in self.tests if not test.special]

    @property
    def aggregated(self) -> list[Predicate]:
        return [predicate for inner in self.braces.values() for predicate in inner.reads]

    @property
    def reads(self) -> list[Predicate]:
        positive = [literal.predicate for literal in self.binders]
        return positive + self.negated + self.aggregated + [DOMAIN] * self.reads_domain


class Stratum:
    """A step is a clause with what it defines: its head's predicate, or the domain."""

    def __init__(self, members: list[Predicate], steps: list[tuple[Clause, Predicate]]) -> None:
        self.steps = [(clause, defined) for clause, defined in steps if defined in members]
        clauses = [clause for clause, _ in self.steps]
        self.guessed = {predicate for clause in clauses for predicate in clause.negated if predicate in members}
        self.recursive = any(predicate in members for clause in clauses for predicate in clause.reads)
        if any(predicate in members for clause in clauses for predicate in clause.aggregated):
            raise Invalid("an aggregate through recursion")


class Logic:
    """A template's rules in strata."""

    def __init__(self, rules: list[Rule]) -> None:
        rules = without_repeats(rules)
        self.facts = [rule for rule in rules if rule.is_ground_fact]
        self.clauses = [Clause(rule) for rule in rules if not rule.is_ground_fact]
        self.element_counts: dict[Call, int] = {}  # filled in with the shapes
        steps = [(clause, clause.head.predicate) for clause in self.clauses]
        steps += [(clause, DOMAIN) for clause in self.clauses if clause.adds_constants]
        graph = defaultdict(list)
        for clause, defined in steps:
            graph[defined] += clause.reads
        self.strata = [Stratum(members, steps) for members in components(graph)]
        self.chooses = any(stratum.guessed for stratum in self.strata)
        self.check_keys()

    def check_keys(self) -> None:
        """One that ranges over the domain would miss the computed numbers, which are not in it."""
        places: set[Place] = set()
        while more := {
            (clause.head.predicate, k)
            for clause in self.clauses
            for k, term in enumerate(clause.head.terms)
            if term.is_variable and term.name in clause.made_numbers(places)
        }.difference(places):
            places |= more
        for clause in self.clauses:
            for aggregate, inner in clause.braces.items():
                keys = variables_at(places, inner.binders) & clause.needs(aggregate)
                if any(clause.loose.get(name, ()) is None for name in keys):
                    raise Invalid("a key that stands for computed numbers, but has no value")


def match(terms: tuple[Term, ...], constants: tuple[str, ...], binding: Binding) -> Binding | None:
    extended = dict(binding)
    for (name, is_variable, _), constant in zip(terms, constants, strict=True):
        if name == "_" and is_variable:
            continue
        if (extended.setdefault(name, constant) if is_variable else name) != constant:
            return None
    return extended


class World:
    """One model of a template and an example, with the groundings that the cycle rule keeps. It starts as the facts."""

    def __init__(self, logic: Logic, example: list[Fact]) -> None:
        self.logic = logic
        self.true: dict[Predicate, dict[tuple[str, ...], None]] = defaultdict(dict)
        self.assumed: dict[Predicate, list[tuple[str, ...]]] = {}  # what `!` reads while a stratum is guessed
        self.solutions: dict[Clause, list[Binding]] = {}
        self.domain: dict[str, None] = {}
        self.types: dict[str, str] = {}
        self.example_values: dict[Atom, list[Value | None]] = defaultdict(list)
        self.template_facts: dict[Atom, list[Rule]] = defaultdict(list)
        for fact in example:
            self.example_values[self.state(fact.literal)].append(fact.value)
        for rule in logic.facts:
            self.template_facts[self.state(rule.head)].append(rule)

    def finish(self) -> None:
        self.assumed = {}
        self.asserted_by: dict[Atom, list[Rule]] = defaultdict(list)  # rules with no visible literal
        self.groundings: dict[Atom, dict[Rule, list[Grounding]]] = defaultdict(dict)
        self.dropped: dict[Atom, dict[Rule, list[Grounding]]] = defaultdict(dict)
        for clause in self.logic.clauses:
            self.collect(clause, self.solutions[clause])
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
        rows = self.assumed.get(test.predicate, self.true[test.predicate])
        return all(match(test.terms, constants, binding) is None for constants in rows)

    def rows(self, clause: Clause, aggregate: Aggregate, binding: Binding) -> set[tuple[str, ...]]:
        inner, results = clause.braces[aggregate], outer_variables(aggregate)
        keys = {name: binding[name] for name in clause.needs(aggregate) - results}
        found = [[self.compute(inner, term, each) for term in aggregate.terms] for each in self.solve(inner, keys)]
        return {tuple(map(str, row)) for row in found if None not in row}

    def compute(self, clause: Clause, tree: Expression, binding: Binding) -> str | None:
        if isinstance(tree, Term):
            return binding[tree.name] if tree.is_variable else tree.name
        if isinstance(tree, Aggregate):
            return computing.fold(tree.name, self.rows(clause, tree, binding))
        a, b = (computing.quantity(self.compute(clause, side, binding) or "") for side in (tree.left, tree.right))
        if isinstance(a, str) or isinstance(b, str):
            return None
        return computing.spelling(computing.calculate(tree.symbol, a, b))

    def satisfying(self, clause: Clause, condition: Condition, binding: Binding) -> list[Binding]:
        if isinstance(condition, Aggregate):
            terms = tuple(term for term in condition.terms if isinstance(term, Term))
            best = sorted(self.rows(clause, condition, binding), key=computing.rank, reverse=True)[: condition.most]
            return [extended for row in best if (extended := match(terms, row, binding)) is not None]
        for side, other in ((condition.left, condition.right), (condition.right, condition.left)):
            if isinstance(side, Term) and side.is_variable and side.name not in binding:
                value = self.compute(clause, other, binding)
                return [] if value is None else [binding | {side.name: computing.respelt(value)}]
        left, right = (self.compute(clause, side, binding) for side in (condition.left, condition.right))
        return (
            [] if left is None or right is None or not computing.compare(condition.symbol, left, right) else [binding]
        )

    def solve(self, clause: Clause, given: Binding) -> list[Binding]:
        bindings = [given]
        for literal in clause.binders:
            bindings = [extended for binding in bindings for extended in self.matches(literal, binding)]
        for call, index in clause.indexes:
            places = [(str(k),) for k in range(self.logic.element_counts[call])]
            bindings = [e for b in bindings for place in places if (e := match(index.terms, place, b)) is not None]
        for name, listed in clause.loose.items():
            bindings = [binding | {name: constant} for binding in bindings for constant in listed or self.domain]
        for condition in clause.conditions:
            bindings = [extended for binding in bindings for extended in self.satisfying(clause, condition, binding)]
        for name, type_name in clause.types:
            bindings = [binding for binding in bindings if self.types.get(binding[name]) == type_name]
        return [binding for binding in bindings if all(self.passes(test, binding) for test in clause.tests)]

    def closed(self, stratum: Stratum, assumed: set[Atom]) -> "World":
        """A copy with all that the stratum derives, if the guessed atoms are just those assumed."""
        world = copy(self)
        world.true = defaultdict(dict, {predicate: dict(rows) for predicate, rows in self.true.items()})
        world.domain, world.solutions = dict(self.domain), dict(self.solutions)
        world.assumed = {p: [atom.constants for atom in assumed if atom.predicate == p] for p in stratum.guessed}
        while True:
            before = len(world.domain) + sum(map(len, world.true.values()))
            for clause, defined in stratum.steps:
                world.solutions[clause] = world.solve(clause, {})
                for binding in world.solutions[clause]:
                    if defined == DOMAIN:
                        world.domain.update(
                            dict.fromkeys(Literal("", tuple(clause.added_terms)).ground(binding).constants)
                        )
                    else:
                        world.true[defined][clause.head.ground(binding).constants] = None
            if not stratum.recursive or before == len(world.domain) + sum(map(len, world.true.values())):
                return world

    def atoms(self, predicates: Iterable[Predicate]) -> set[Atom]:
        return {Atom(predicate[0], constants) for predicate in predicates for constants in self.true[predicate]}

    def stable(self, stratum: Stratum, sure: set[Atom], denied: set[Atom]) -> Iterator["World"]:
        """The closures that derive just what they assume: all of `sure`, and nothing of `denied`."""
        largest = self.closed(stratum, sure)
        possible = largest.atoms(stratum.guessed)
        if not sure <= possible or (denied and self.closed(stratum, possible - denied).atoms(stratum.guessed) & denied):
            return
        if undecided := possible - sure - denied:
            yield from self.stable(stratum, sure | {min(undecided)}, denied)
            yield from self.stable(stratum, sure, denied | {min(undecided)})
        else:
            yield largest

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

    def siblings(self, rule: Rule, atom: Atom) -> list[Atom]:
        """The heads across which `aggregation=softmax(agg_terms=...)` normalises this one."""
        varying = rule.settings["aggregation"].option("agg_terms")
        same = [k for k, term in enumerate(rule.head.terms) if not (term.is_variable and term.name in varying)]
        heads = [head for head, by_rule in self.groundings.items() if rule in by_rule]
        return [head for head in heads if all(head.constants[k] == atom.constants[k] for k in same)]


class Outcome:
    """The answer sets of an example, and what is true in any. Without negation through recursion, there is one."""

    def __init__(self, logic: Logic, example: list[Fact]) -> None:
        worlds = [World(logic, example)]
        for stratum in logic.strata:
            worlds = [closure for world in worlds for closure in world.stable(stratum, set(), set())]
            if len(worlds) > MOST_SETS:
                raise Invalid("too many answer sets for this evaluator")
        self.sets = [world for world in worlds if not world.true[VIOLATION.predicate]]
        if not self.sets:
            raise Invalid("no answer set")
        for world in self.sets:
            world.finish()
        self.derived = {atom for world in self.sets for atom in world.derived}

    def is_true(self, atom: Atom) -> bool:
        return any(world.is_true(atom) for world in self.sets)

    def instances(self, query: Literal) -> list[Atom]:
        """The ground queries that a query stands for."""
        if not query.variables:
            return [query.ground({})]
        derived, types = [atom for atom in self.derived if atom.predicate == query.predicate], self.sets[0].types
        typed = [(k, term.type) for k, term in enumerate(query.terms) if term.is_variable and term.type]
        fitting = [atom for atom in derived if all(types.get(atom.constants[k]) == name for k, name in typed)]
        return sorted(atom for atom in fitting if match(query.terms, atom.constants, {}) is not None)
