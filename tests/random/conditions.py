"""Draws the comparisons, assignments and aggregates of a rule."""

from draw import Draw, Signature, variable
from reference.computing import COMPARISONS
from reference.syntax import ANYTHING, Aggregate, Comparison, Condition, Expression, Literal, Operation, Term

OPERANDS = ("1", "2", "3", "-1", "0.5", "10")


class ConditionDraw:
    """`known` are variables that have values. `made` gathers those that the conditions give one."""

    def __init__(self, draw: Draw, below: list[Signature], known: list[Term]) -> None:
        self.draw, self.known = draw, list(known)
        self.below = [signature for signature in below if signature.arity]
        self.made: list[Term] = []
        self.conditions: list[Condition] = []

    def operand(self, known: list[Term]) -> Term:
        return self.draw.choice(known) if known and self.draw.chance(0.75) else Term(self.draw.choice(OPERANDS))

    def expression(self, known: list[Term], depth: int = 0) -> Expression:
        if self.draw.chance((0.4, 0.7, 1)[depth]):
            return self.operand(known)
        symbol = self.draw.pick({"+": 4, "-": 4, "*": 2, "/": 1, "//": 1, "mod": 1})
        right = self.expression(known, depth + 1) if symbol in "+-*" else Term(self.draw.choice(OPERANDS))
        return Operation(symbol, self.expression(known, depth + 1), right)

    def comparison(self, known: list[Term]) -> Comparison:
        symbol = self.draw.choice((*COMPARISONS, "!=", "<=", ">="))
        return Comparison(symbol, self.expression(known, 1), self.expression(known))

    def braces(self, name: str, own: list[Term]) -> Aggregate:
        draw, signature = self.draw, self.draw.choice(self.below)
        own = own[: draw.randint(1, min(signature.arity, len(own)))]
        others = [draw.choice([*self.known, *self.known, ANYTHING]) for _ in range(signature.arity - len(own))]
        literals = [signature.literal(draw.sample(own + others, signature.arity))]
        if draw.chance(0.3):
            second = draw.choice(self.below)
            literals.append(second.literal(draw.choices(own + self.known, k=second.arity), sign=draw.choice(("", "!"))))
        conditions = [self.comparison(own * 2 + self.known) for _ in range(draw.pick({0: 3, 1: 3, 2: 1}))]
        terms = own if name == "top" or draw.chance(0.75) else [self.expression(own), *own[: draw.randint(0, 2)]]
        return Aggregate(
            name, tuple(terms), tuple(literals), tuple(conditions), draw.randint(1, 3) if name == "top" else 1
        )

    def aggregate(self) -> Aggregate:
        return self.braces(self.draw.choice(("count", "sum", "min", "max")), [variable("P"), variable("Q")])

    def assignment(self, value: Expression) -> Comparison:
        result = variable(f"N{len(self.made)}")
        self.made.append(result)
        self.known.append(result)
        return Comparison("=", *self.draw.sample([result, value], 2))

    def add(self) -> None:
        draw, known = self.draw, list(self.known)
        match draw.pick({"compare": 4, "assign": 3, "fold": 3, "limit": 2, "top": 1.5, "divide": 0.5 * bool(known)}):
            case "compare":
                self.conditions.append(self.comparison(known))
            case "assign":
                self.conditions.append(self.assignment(self.expression(known)))
            case "fold":
                self.conditions.append(self.assignment(self.aggregate()))
            case "limit":
                self.conditions.append(
                    Comparison(draw.choice(("!=", "<=", ">", ">=")), self.aggregate(), self.operand(known))
                )
            case "top":
                self.conditions.append(
                    best := self.braces("top", [variable(f"{name}{len(self.made)}") for name in "ST"])
                )
                self.made += best.terms
                self.known += best.terms
            case "divide":
                quotient = Operation(
                    draw.choice(("/", "//", "mod")), self.operand(known), divisor := draw.choice(known)
                )
                self.conditions += [self.assignment(quotient), Comparison("!=", divisor, Term("0"))]

    def users(self) -> list[Literal]:
        """Perhaps a literal that reads a computed value."""
        if not self.made or self.draw.chance(0.7):
            return []
        signature = self.draw.choice(self.below)
        terms = [self.draw.choice(self.made), *self.draw.choices(self.known, k=signature.arity - 1)]
        return [signature.literal(terms, sign="!") if self.draw.chance(0.5) else signature.literal(terms, hidden=True)]
