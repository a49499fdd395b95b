"""Translates a program's logic into clingo's language, and holds the reference's answer sets against clingo's.

Joins, negation, recursion, aggregates and the solving are clingo's own. Its numbers are only 32-bit integers, so every
constant becomes a string, and clingo calls back for single operations, comparisons and special literals:

    big(X) :- p(X), count{Y : e(X,Y)} > X + 1.
    big(V_X) :- p(V_X), R1 = #count{V1_Y : e(V_X,V1_Y)}, 1 = @compare(">",@unscaled(R1,1),@calculate("+",V_X,"1")).
"""

import itertools
from collections.abc import Callable, Iterable
from fractions import Fraction

from clingo import Control, Number, String, Symbol, SymbolType
from product import Mismatch
from reference import computing, specials
from reference.logic import Clause, Logic, Outcome, outer_variables
from reference.syntax import ANYTHING, VIOLATION, Aggregate, Condition, Expression, Fact, Invalid, Literal, Term

Names = Callable[[Term], str]  # spells a term in some scope
SUM_SCALE = 256


class Callbacks:
    """An empty list is a term without a value. That is also the answer to a division by zero: the reference has found
    that a test prevents it, but clingo may come to that test later."""

    sums_are_exact = True

    def calculate(self, symbol: Symbol, left: Symbol, right: Symbol) -> list[Symbol]:
        a, b = computing.quantity(left.string), computing.quantity(right.string)
        if isinstance(a, str) or isinstance(b, str):
            return []
        try:
            return [String(computing.spelling(computing.calculate(symbol.string, a, b)))]
        except Invalid:
            return []

    def compare(self, *words: Symbol) -> Symbol:
        return Number(int(computing.compare(*(word.string for word in words))))

    def holds(self, name: Symbol, *constants: Symbol) -> Symbol:
        return Number(int(specials.holds(name.string, tuple(constant.string for constant in constants))))

    def respelt(self, constant: Symbol) -> Symbol:
        return String(computing.respelt(constant.string))

    def scaled(self, constant: Symbol) -> Symbol:
        value = computing.quantity(constant.string)
        scaled = Fraction(0) if isinstance(value, str) else Fraction(value) * SUM_SCALE
        is_exact = scaled.denominator == 1 and abs(scaled) < 2**24
        self.sums_are_exact &= is_exact
        return Number(int(scaled) if is_exact else 0)

    def unscaled(self, total: Symbol, scale: Symbol) -> Symbol:
        return String(computing.spelling(computing.settled(Fraction(total.number, scale.number))))

    def rank(self, constant: Symbol) -> Symbol:
        """A string that sorts as the constant does, and ends with it."""
        value = computing.quantity(constant.string)
        place = "name" if isinstance(value, str) else f"{int((Fraction(value) + 2**63) * 2**200):080d}"
        return String(f"{place} {constant.string}")

    def unranked(self, rank: Symbol) -> list[Symbol]:
        return [String(rank.string.partition(" ")[2])] if rank.type == SymbolType.String else []


def spelt(term: Term, prefix: str = "V") -> str:
    if not term.is_variable:
        return f'"{term.name}"'
    return "_" if term.name == ANYTHING.name else f"{prefix}_{term.name.replace(' ', '_')}"


def atom(literal: Literal, names: Names = spelt) -> str:
    return f"{literal.name}({','.join(map(names, literal.terms))})"


def one_of(constants: Iterable[object]) -> str:
    return "(" + ";".join(spelt(Term(str(constant))) for constant in constants) + ")"


class Translator:
    def __init__(self, logic: Logic) -> None:
        self.logic, self.numbers = logic, itertools.count(1)

    def body(self, clause: Clause, names: Names, given: set[str]) -> list[str]:
        def variable(name: str) -> str:
            return names(Term(name, True))

        items = [atom(literal, names) for literal in clause.binders]
        for call, index in clause.indexes:
            items.append(f"{names(index.terms[0])} = {one_of(range(self.logic.element_counts[call]))}")
        for name, listed in clause.loose.items():
            items.append(f"{variable(name)} = {one_of(listed)}" if listed else f"_domain({variable(name)})")
        items += [f'_type({variable(name)},"{type_name}")' for name, type_name in sorted(clause.types)]
        for test in clause.tests:
            arguments = ",".join([f'"{test.name}"', *map(names, test.terms)])
            items.append(f"{int(not test.sign)} = @holds({arguments})" if test.special else f"not {atom(test, names)}")
        known = {name for literal in clause.binders + [i for _, i in clause.indexes] for name in literal.variables}
        known |= given | clause.loose.keys()
        for condition in clause.conditions:
            self.add_condition(items, clause, condition, names, known)
            known |= clause.results(condition)
        return items

    def braces(self, clause: Clause, aggregate: Aggregate, outer: set[str]) -> tuple[list[str], str]:
        """The tuple and its condition. All variables but the outer ones get new names."""

        def names(term: Term) -> str:
            return spelt(term, "V" if term.name in outer else prefix)

        inner, prefix = clause.braces[aggregate], f"V{next(self.numbers)}"
        keys = clause.needs(aggregate) - outer_variables(aggregate)
        terms = [self.expression([], inner, term, names) for term in aggregate.terms]
        return terms, ", ".join(self.body(inner, names, keys))

    def expression(self, items: list[str], clause: Clause, tree: Expression, names: Names) -> str:
        """Adds its aggregates to the items."""
        if isinstance(tree, Term):
            return names(tree)
        if not isinstance(tree, Aggregate):
            left, right = (self.expression(items, clause, side, names) for side in (tree.left, tree.right))
            return f'@calculate("{tree.symbol}",{left},{right})'
        terms, condition = self.braces(clause, tree, clause.needs(tree))
        weight = {"count": [], "sum": [f"@scaled({terms[0]})"]}.get(tree.name, [f"@rank({terms[0]})"])
        result = f"R{next(self.numbers)}"
        items.append(f"{result} = #{tree.name}{{{','.join(weight + terms)} : {condition}}}")
        scale = {"count": 1, "sum": SUM_SCALE}.get(tree.name)
        return f"@unscaled({result},{scale})" if scale else f"@unranked({result})"

    def add_top(self, items: list[str], clause: Clause, top: Aggregate) -> None:
        """A tuple is among the greatest if few are greater."""
        own, its_condition = self.braces(clause, top, clause.needs(top))
        rival, condition = self.braces(clause, top, clause.needs(top) - outer_variables(top))
        ranks = ["(" + "".join(f"@rank({term})," for term in terms) + ")" for terms in (rival, own)]
        items += [its_condition, f"#count{{{','.join(rival)} : {condition}, {' > '.join(ranks)}}} < {top.most}"]

    def add_condition(self, items: list[str], clause: Clause, tree: Condition, names: Names, known: set[str]) -> None:
        if isinstance(tree, Aggregate):
            self.add_top(items, clause, tree)
            return
        left, right = (self.expression(items, clause, side, names) for side in (tree.left, tree.right))
        for side, result, value in ((tree.left, left, right), (tree.right, right, left)):
            if isinstance(side, Term) and side.is_variable and side.name not in known:
                items.append(f"{result} = @respelt({value})")
                return
        items.append(f'1 = @compare("{tree.symbol}",{left},{right})')

    def rules(self) -> str:
        lines = []
        for clause in self.logic.clauses:
            heads = [atom(clause.head), *(f"_domain({spelt(term)})" for term in clause.added_terms)]
            body = ", ".join(self.body(clause, spelt, set())) or "#true"
            lines += [f"{head} :- {body}." for head in ([""] if clause.head == VIOLATION else heads)]
        return "\n".join(lines)


def facts_text(facts: list[Literal]) -> str:
    terms = {term for fact in facts for term in fact.terms}
    atoms = [*map(atom, facts), *(f"_domain({spelt(term)})" for term in terms)]
    atoms += [f'_type({spelt(term)},"{term.type}")' for term in terms if term.type]
    return "".join(f"{text}.\n" for text in atoms)


def agrees_with_clingo(logic: Logic, example: list[Fact], outcome: Outcome) -> bool:
    """Compares every atom of every set. False if clingo cannot tell, as it cannot add such numbers as 1/3."""
    stated = [fact.literal for fact in example] + [rule.head for rule in logic.facts]
    control, callbacks = Control(["0", "--warn=none"]), Callbacks()
    control.add("base", [], facts_text(stated) + Translator(logic).rules())
    control.ground([("base", [])], callbacks)
    if not callbacks.sums_are_exact:
        return False
    with control.solve(yield_=True) as models:
        theirs = sorted(sorted(text for text in str(model).split() if text[0] != "_") for model in models)
    ours = sorted(sorted(atom(a.literal).removesuffix("()") for a in w.atoms(w.true)) for w in outcome.sets)
    if theirs != ours:
        differences = [sorted({*a} ^ {*b}) for a, b in zip(theirs, ours, strict=False)]
        raise Mismatch("clingo's answer sets", f"it has {len(theirs)}, the reference {len(ours)}: {differences}")
    return True
