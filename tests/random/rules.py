"""Draws one rule whose value has a given shape."""

from dataclasses import replace
from typing import Any

import shaping
from conditions import ConditionDraw
from draw import TYPES, Draw, Signature, reaches, variable
from reference.syntax import (
    ALL_VARIABLES,
    ANYTHING,
    SCALAR,
    Call,
    Condition,
    Function,
    Literal,
    Node,
    Rule,
    Shape,
    Term,
)

SPECIAL_ARITIES = {"eq": 2, "neq": 2, "lt": 2, "leq": 2, "gt": 2, "geq": 2, "alldiff": 3, "in": 3, "maxcard": 3}
ARITHMETIC_ARITIES = {"next": 2, "add": 3, "sub": 3, "mod": 3}
EVALS = ("add", "sub", "mul", "div", "mod", "max", "min")
MOST_VARIABLES = 4


class RuleDraw:
    """`below` are the predicates that the rule may read freely: they are complete before its head."""

    def __init__(self, draw: Draw, below: list[Signature]) -> None:
        self.draw, self.below = draw, below
        self.variables: list[Term] = []
        self.extras: list[Literal] = []  # invisible literals
        self.planned: list[tuple[Signature, list[Term]]] = []  # visible literals that must be used
        self.computed: list[Condition] = []
        self.made: list[Term] = []  # the variables that those give values

    def fresh(self) -> Term:
        self.variables.append(variable("XYZUVWABCDEF"[len(self.variables)]))
        return self.variables[-1]

    def known(self) -> Term:
        return self.draw.choice(self.variables) if self.variables and self.draw.chance(0.85) else self.draw.constant()

    def terms(self, arity: int) -> list[Term]:
        draw, terms = self.draw, []
        for _ in range(arity):
            unused = [term for term in self.variables if term not in terms or draw.chance(0.15)]
            if draw.rarely(0.1):
                terms.append(draw.choice((ANYTHING, Term(draw.choice(draw.constants)))))
            elif unused and (len(self.variables) >= MOST_VARIABLES or draw.chance(0.3 if terms else 0.8)):
                terms.append(draw.choice(unused))
            else:
                terms.append(self.fresh() if len(self.variables) < MOST_VARIABLES else self.known())
        return [t._replace(type=self.type_of(t)) if t in self.variables and draw.chance(0.12) else t for t in terms]

    def type_of(self, term: Term) -> str | None:
        """The same throughout a rule."""
        return TYPES[ord(term.name[0]) % 2] if self.draw.types else None

    def source(self, shape: Shape) -> tuple[Signature, list[Term]]:
        if self.planned and reaches(self.planned[0][0].shape, shape):
            return self.planned.pop(0)
        fitting = [signature for signature in self.below if reaches(signature.shape, shape)]
        odds = [(1 if s.is_input else 3) * (1 if s.shape == SCALAR else 2) for s in fitting]
        if shape != SCALAR and all(s.shape != shape for s in fitting) and self.draw.chance(0.3):
            signature = self.draw.new_input(self.draw.randint(0, 2), shape)
        else:
            signature = self.draw.choices(fitting, odds)[0]
        return signature, self.terms(signature.arity)

    def node(self, shape: Shape, depth: int = 0) -> Node:
        draw = self.draw
        if not self.planned and depth == 0 and not draw.fuzzy and draw.rarely(0.08):
            inner = draw.choice((shape, (draw.randint(2, 3), shape[1])))
            function, shapes = shaping.combination(draw, inner)
            if not function.options:
                return Call(function, tuple(self.node(s, 1) for s in shapes), draw.adapter(inner, shape))
        if draw.numeric and not self.planned and self.variables and draw.rarely(0.25):
            name = f"{draw.choice(EVALS)}_eval"
            divisor = Term(draw.choice(("2", "-3", "1.5"))) if name[:3] in ("div", "mod") else self.known()
            return Literal(name, (self.known(), divisor), special=True, weight=draw.adapter(SCALAR, shape))
        vectors = [s for s in self.below if 1 < s.shape[0] * s.shape[1] < 6]
        if draw.freedom.computes and vectors and not self.planned and depth == 0 and draw.chance(0.2):
            return self.element(draw.choice(vectors), shape)
        signature, terms = self.source(shape)
        if depth == 0 and draw.rarely(0.15):
            function, fed = shaping.transformation(draw, signature.shape, as_call=True)
            function = Function(draw.choice(shaping.NEEDS_POSITIVE)) if signature.positive else function
            if signature.positive or fed == signature.shape:
                return Call(function, (signature.literal(terms),), draw.adapter(signature.shape, shape))
        sign = "~" if depth == 0 and draw.rarely(0.08) else ""
        return signature.literal(terms, sign=sign, weight=draw.adapter(signature.shape, shape))

    def element(self, vector: Signature, shape: Shape) -> Call:
        read = vector.literal(self.terms(vector.arity))
        is_new = len(self.variables) < MOST_VARIABLES and self.draw.chance(0.8)
        index = self.fresh() if is_new else self.draw.choice([*self.variables, Term("1")])
        inputs = (read, Literal("element", (index,), special=True))
        return Call(Function("element"), inputs, self.draw.adapter(SCALAR, shape))

    def loose_or_known(self) -> Term:
        may_range = self.draw.freedom.reads and len(self.variables) < MOST_VARIABLES
        return self.fresh() if may_range and self.draw.chance(0.25) else self.known()

    def special(self) -> Literal:
        draw = self.draw
        if draw.chance(0.07):
            name, sign = draw.choice((("true", ""), ("true", ""), ("false", "!"), ("false", ""), ("true", "!")))
            return Literal(name, sign=sign, special=True)
        if draw.chance(0.12):
            return Literal("alldiff", (ALL_VARIABLES,), special=True)
        name, arity = draw.choice(
            list((ARITHMETIC_ARITIES if draw.numeric and draw.chance(0.6) else SPECIAL_ARITIES).items())
        )
        terms = draw.sample(self.variables, min(len(self.variables), arity, 2))
        terms += [self.loose_or_known() for _ in range(arity - len(terms))]
        if name == "maxcard":
            terms.insert(0, Term(draw.choice("12")))
        elif name == "in":
            terms[1:] = [draw.constant() if draw.chance(0.8) else term for term in terms[1:]]
        elif name == "alldiff" and draw.chance(0.6):
            terms.pop()
        else:
            terms = draw.sample(terms, arity)
        return Literal(name, tuple(terms), "!" if draw.chance(0.2) else "", special=True)

    def hidden(self) -> Literal:
        signature = self.draw.choice(self.below)
        return signature.literal(self.terms(signature.arity), hidden=True)

    def negation(self) -> Literal:
        signature = self.draw.choice(self.below)
        terms = [ANYTHING if self.draw.chance(0.15) else self.loose_or_known() for _ in range(signature.arity)]
        return signature.literal(terms, sign="!")

    def conditions(self) -> None:
        if self.draw.chance(0.35):
            self.extras.append(self.hidden())
        if self.draw.rarely(0.2):
            self.extras.append(self.negation())
        self.extras += [self.special() for _ in range(2) if self.draw.rarely(0.3 if self.draw.numeric else 0.15)]
        if self.draw.freedom.computes and self.draw.chance(0.7):
            maker = ConditionDraw(self.draw, self.below, self.variables)
            for _ in range(self.draw.pick({1: 3, 2: 2, 3: 0.5})):
                maker.add()
            self.extras += maker.users()
            self.computed, self.made = maker.conditions, maker.made

    def head_terms(self, arity: int) -> list[Term]:
        draw, terms = self.draw, []
        for _ in range(arity):
            unused = [term for term in self.variables + self.made * 2 if term not in terms or draw.chance(0.1)]
            kind = draw.choice(("constant", "domain", "listed")) if draw.rarely(0.15) else "bound"
            if kind == "constant":
                terms.append(draw.constant())
            elif kind == "bound" and unused:
                terms.append(draw.choice(unused))
            else:
                terms.append(self.fresh())
                if kind == "listed":
                    self.extras.append(Literal("in", (terms[-1], draw.constant(), draw.constant()), special=True))
                elif kind == "bound" or not draw.freedom.reads:
                    self.extras.append(self.below[0].literal(terms[-1:], hidden=True))
        return terms

    def mixed(self, visible: list[Node]) -> tuple[Node, ...]:
        body = list(visible)
        for literal in self.extras:
            body.insert(self.draw.randint(0, len(body)), literal)
        return tuple(body)

    def inputs(self, shape: Shape, settings: dict[str, Any]) -> list[Shape]:
        draw = self.draw
        count = max(len(self.planned), draw.pick({1: 5, 2: 5, 3: 1}))
        if self.planned:
            if count > 1 and draw.rarely(0.3):
                settings["combination"] = Function(draw.choice(("avg", "elproduct", "max", "min")))
            return [shape] * count
        if draw.freedom.computes and count > 1 and draw.chance(0.1):
            settings["combination"] = Function("noisyor")
            return [shape] * count
        if draw.rarely(0.3) or draw.chance(0.1):
            settings["combination"], shapes = shaping.combination(draw, shape)
            return shapes
        return draw.sample(shaping.elementwise(draw, shape, count, ("sum",))[1], count)

    def rule(self, head: Signature, shape: Shape, terms: list[Term] | None = None, weighted: bool = True) -> Rule:
        """The head's weight brings the aggregate to `shape`. Only a recursive rule comes with its head's terms."""
        draw, settings = self.draw, {}
        inner = draw.shape() if weighted and not self.planned and draw.chance(0.35) else shape
        inner = inner if reaches(inner, shape) else shape
        aggregation = draw.pick({"": 4, "sum": 3, "avg": 1, "max": 2, "min": 1})
        if draw.freedom.computes and draw.chance(0.3):
            aggregation = draw.choice(("product", "noisyor"))
        weight = draw.adapter(inner, shape) if weighted else None
        if inner == SCALAR and not self.planned and draw.rarely(0.1):
            aggregation, inner = "count", draw.shape()
        if draw.chance(0.45):
            function, fed = shaping.transformation(draw, inner)
            if not self.planned or fed == inner:
                settings["transformation"], inner = function, fed
        shapes, offset = self.inputs(inner, settings), None
        if "combination" not in settings:
            offset = draw.weight(draw.choice((SCALAR, inner))) if draw.chance(0.25) else None
        elif len(shapes) > len(self.planned) and draw.chance(0.15):
            offset = draw.weight(shapes.pop(0))
        visible = [self.node(s) for s in shapes]
        self.conditions()
        terms = self.head_terms(head.arity) if terms is None else terms
        if aggregation:
            settings["aggregation"] = Function(aggregation)
        if draw.rarely(0.06):
            settings["duplicate_grounding"] = True
        rule = Rule(head.literal(terms, weight=weight), self.mixed(visible), offset, settings, tuple(self.computed))
        if draw.rarely(0.05) and not any(weight.name for weight in rule.weights):
            settings["learnable"] = False
        return rule

    def assertion(self, head: Signature) -> Rule:
        """A rule with no visible literal."""
        draw = self.draw
        self.extras.append(self.hidden())
        self.conditions()
        bare = head.shape == SCALAR and not draw.fuzzy and draw.chance(0.3)
        literal = head.literal(self.head_terms(head.arity), weight=None if bare else draw.weight(head.shape))
        return Rule(literal, self.mixed([]), conditions=tuple(self.computed))


def reweighted(draw: Draw, rule: Rule, shape: Shape) -> Rule:
    """The same logic under another head weight, so that both rules fire for the same atoms."""
    return replace(rule, head=replace(rule.head, weight=draw.weight(shape, plain=True)))
