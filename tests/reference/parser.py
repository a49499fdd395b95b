"""Reads templates, examples and queries by recursive descent. It is meant for valid files, and explains little."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .computing import COMPARISONS
from .functions import ELEMENTWISE
from .syntax import (
    ALL_VARIABLES,
    SCALAR,
    VIOLATION,
    Aggregate,
    Call,
    Comparison,
    Condition,
    Data,
    Expression,
    Fact,
    Function,
    Invalid,
    Literal,
    Node,
    Operation,
    Rule,
    Template,
    Term,
    Value,
    Weight,
)

T = TypeVar("T")
NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|(?<![\w)])\.\d+)(?:[eE][+-]?\d+)?"
TOKEN = re.compile(
    rf"""(?P<quoted>'[^']*'|"[^"]*") | (?P<numeral>\d+[=\#-]*(?=\()) | (?P<number>{NUMBER}(?!\w))
    | (?P<word>\w[\w-]*) | (?P<arity>/\d+) | (?P<operator>(?<=\s)[+*@](?=\s)) | (?P<mark>:-|[<>!]=|//|←|\.\.\.|\S)""",
    re.VERBOSE,
)
LEXEME = re.compile(r"""/\*|\*/|'[^'\n]*'|"[^"\n]*"|.""", re.DOTALL)
IMPORT = re.compile(r"^[ \t]*import[ \t]+(.*\S)[ \t]*$", re.MULTILINE)
NECKS = (":-", "<=", "←")
OPERATORS = {"+": "sum", "*": "elproduct", "@": "product"}
ALIASES = {"activation": "transformation", "sigm": "sigmoid", "layernorm": "norm"}
CALLS = re.compile(
    f"{'|'.join(ELEMENTWISE)}|identity|sigm|transpose|softmax|sparsemax|norm|layernorm|"
    "sum|avg|max|min|count|product|elproduct|noisyor|concat|crosssum|cossim"
)


class Token(NamedTuple):
    kind: str
    text: str


def without_comments(text: str) -> str:
    kept, depth, in_line_comment = [], 0, False
    for lexeme in LEXEME.findall(text):
        if in_line_comment:
            in_line_comment = lexeme != "\n"
            kept.append("" if in_line_comment else "\n")
        elif lexeme == "/*" or (depth and lexeme == "*/"):
            depth += 1 if lexeme == "/*" else -1
            kept.append(" ")
        elif not depth and lexeme == "%":
            in_line_comment = True
        elif not depth:
            kept.append(lexeme)
    return "".join(kept)


def read_text(path: Path) -> str:
    return without_comments(path.read_text(encoding="utf-8-sig"))


def with_imports(path: Path) -> str:
    def paste(line: re.Match[str]) -> str:
        return "\n".join(with_imports(path.parent / name.strip()) for name in line[1].split(","))

    return IMPORT.sub(paste, read_text(path))


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [Token(str(match.lastgroup), match[0]) for match in TOKEN.finditer(text)]
        self.at = 0
        self.named: dict[str, Weight] = {}

    def peek(self, ahead: int = 0) -> Token:
        index = self.at + ahead
        return self.tokens[index] if index < len(self.tokens) else Token("end", "")

    def take(self, *kinds: str) -> str:
        token = self.peek()
        if token.kind not in kinds:
            raise Invalid(f"unexpected {token.text!r}")
        self.at += 1
        return token.text[1:-1] if token.kind == "quoted" else token.text

    def accept(self, *texts: str) -> str:
        return self.take(self.peek().kind) if self.peek().text in texts else ""

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise Invalid(f"expected {text!r}, not {self.peek().text!r}")

    def listed(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, item: Callable[[], T], closer: str) -> list[T]:
        items = [] if self.peek().text == closer else self.listed(item)
        self.expect(closer)
        return items

    def number(self) -> float:
        return float(self.take("number"))

    def value(self) -> Value:
        if self.peek().text == "{":
            raise Invalid("a random weight")
        if not self.accept("["):
            return Value(SCALAR, (self.number(),))
        if self.peek().text == "[":
            rows = []
            while self.accept("["):
                rows.append(self.enclosed(self.number, "]"))
                self.accept(",")
            self.expect("]")
            return Value((len(rows), len(rows[0])), tuple(x for row in rows for x in row))
        numbers = self.listed(self.number)
        if self.accept("|"):
            return self.sparse_value(*map(int, numbers))
        self.expect("]")
        return Value((len(numbers), 1), tuple(numbers))

    def sparse_value(self, rows: int, columns: int = 1) -> Value:
        def entry() -> None:
            self.accept("(")
            row, column, *_ = *self.listed(self.number), 0
            self.expect(":")
            numbers[int(row * columns + column)] = self.number()
            self.accept(")")

        numbers = [0.0] * (rows * columns)
        self.enclosed(entry, "]")
        return Value((rows, columns), tuple(numbers))

    def weight(self) -> Weight | None:
        if self.peek().kind != "number" and self.peek().text not in ("$", "<", "[", "{"):
            return None
        name = None
        if self.accept("$"):
            name = self.take("word")
            self.expect("=")
        fixed = bool(self.accept("<"))
        weight = Weight(self.value(), fixed, name)
        if fixed:
            self.expect(">")
        self.accept(":")
        return self.named.setdefault(name, weight) if name else weight

    def term(self) -> Term:
        if self.accept("..."):
            return ALL_VARIABLES
        type_name = None
        if self.peek(1).text == ":":
            type_name = self.take("word")
            self.expect(":")
        is_variable = bool(re.match("[A-Z_]", self.peek().text))
        return Term(self.take("word", "number", "quoted"), is_variable, type_name)

    def literal(self, weight: Weight | None = None) -> Literal:
        sign, hidden, special = self.accept("!", "~"), bool(self.accept("*")), bool(self.accept("@"))
        name = self.take("word", "numeral", "quoted")
        if self.peek().kind == "arity":
            self.take("arity")
        terms = self.enclosed(self.term, ")") if self.accept("(") else []
        return Literal(name, tuple(terms), sign, hidden, special, weight)


class TemplateParser(Parser):
    def __init__(self, text: str, preset: str) -> None:
        super().__init__(text)
        self.template = Template(preset)
        self.defined: set[str] = set()

    def parse(self) -> Template:
        """The first pass only finds the names that the template defines, for those are never calls."""
        for _ in range(2):
            self.at, self.template = 0, Template(self.template.preset)
            while self.peek().kind != "end":
                self.statement()
            self.defined = {rule.head.name for rule in self.template.rules}
            self.defined |= {name for name, _ in self.template.settings}
        for settings in self.template.settings.values():
            if isinstance(settings.get("offset"), str):
                settings["offset"] = self.named[settings["offset"]]
        return self.template

    def at_settings(self) -> bool:
        return self.peek().text == "[" and (self.peek(1).kind == "word" or self.peek(1).text == "]")

    def statement(self) -> None:
        if self.at_settings():
            settings = self.settings()
            self.template.preset = settings.get("preset", Function(self.template.preset)).name
            self.template.answer_sets = settings.get("answer-sets", Function(self.template.answer_sets)).name
        elif self.peek(1).kind == "arity" and self.peek(2).text not in ("(", ".", *NECKS):
            predicate = (self.take("word", "quoted"), int(self.take("arity")[1:]))
            settings = self.settings() if self.at_settings() else {"offset": self.weight()}
            self.template.settings.setdefault(predicate, {}).update(settings)
        else:
            self.clause()

    def clause(self) -> None:
        heads = [VIOLATION] if self.peek().text == ":-" else self.listed(lambda: self.literal(self.weight()))
        items = self.listed(self.body_item) if self.accept(*NECKS) else []
        self.expect(".")
        settings = self.settings() if self.at_settings() else {}
        offset = next((item for item in items if isinstance(item, Weight)), None)
        body = tuple(item for item in items if isinstance(item, Node))
        body = tuple(replace(item, hidden=True) for item in body) if heads == [VIOLATION] else body
        conditions = tuple(item for item in items if isinstance(item, Condition))
        if len(heads) == 1:
            self.template.rules.append(Rule(heads[0], body, offset, settings, conditions))

    def condition(self) -> Condition | None:
        """Reads nothing unless a condition stands here."""
        start = self.at
        try:
            if self.accept("top"):
                self.expect("(")
                (most,) = self.enclosed(self.number, ")")
                return replace(self.braces("top"), most=int(most))
            left = self.arithmetic()
            if symbol := self.accept(*COMPARISONS):
                return Comparison(symbol, left, self.arithmetic())
        except Invalid:
            pass
        self.at = start
        return None

    def braces(self, name: str) -> Aggregate:
        self.expect("{")
        terms = self.enclosed(self.arithmetic, ":")
        items = self.enclosed(lambda: self.condition() or self.literal(), "}")
        literals = tuple(item for item in items if isinstance(item, Literal))
        return Aggregate(name, tuple(terms), literals, tuple(item for item in items if isinstance(item, Condition)))

    def operations(self, operand: Callable[[], Expression], *symbols: str) -> Expression:
        tree = operand()
        while symbol := self.accept(*symbols):
            tree = Operation(symbol, tree, operand())
        return tree

    def arithmetic(self) -> Expression:
        return self.operations(lambda: self.operations(self.operand, "*", "/", "//", "mod"), "+", "-")

    def operand(self) -> Expression:
        if self.accept("-"):
            return Operation("-", Term("0"), self.operand())
        if self.accept("("):
            inner = self.arithmetic()
            self.expect(")")
            return inner
        is_variable = bool(re.match("[A-Z_]", self.peek().text))
        name = self.take("word", "number", "quoted")
        return self.braces(name) if self.peek().text == "{" else Term(name, is_variable)

    def element(self, weight: Weight | None) -> Call:
        self.expect("(")
        vector = self.sum()
        self.expect(",")
        (index,) = self.enclosed(self.term, ")")
        return Call(Function("element"), (vector, Literal("element", (index,), special=True)), weight)

    def body_item(self) -> Node | Weight | Condition:
        if condition := self.condition():
            return condition
        start = self.at
        weight = self.weight()
        if weight and self.peek().text == ".":
            return weight
        self.at = start
        return self.sum()

    def chain(self, operand: Callable[[], Node], *operators: str) -> Node:
        node = operand()
        while self.peek().kind == "operator" and self.peek().text in operators:
            node = Call(Function(OPERATORS[self.take("operator")]), (node, operand()))
        return node

    def sum(self) -> Node:
        return self.chain(lambda: self.chain(self.factor, "*", "@"), "+")

    def factor(self) -> Node:
        weight = self.weight()
        if (self.peek().text, self.peek(1).text) == ("@", "element"):
            self.at += 2
            return self.element(weight)
        if self.accept("("):
            return Call(Function("identity"), tuple(self.enclosed(self.sum, ")")), weight)
        name, first, second = self.peek().text, self.peek(2).text, self.peek(3).text
        bare_variable = re.match("[A-Z_]", first) and second in (",", ")")
        if not CALLS.fullmatch(name) or name in self.defined or self.peek(1).text != "(" or bare_variable:
            return self.literal(weight)
        if name == "noisyor" and self.has_only_constants():
            return self.literal(weight)
        self.at += 2
        return Call(Function(ALIASES.get(name, name)), tuple(self.enclosed(self.sum, ")")), weight)

    def has_only_constants(self) -> bool:
        """Whether the brackets after the next name hold single words."""
        after_word = 3
        while self.peek(after_word).text == ",":
            after_word += 2
        return self.peek(after_word).text == ")"

    def settings(self) -> dict[str, Any]:
        self.expect("[")
        return dict(self.enclosed(self.setting, "]"))

    def setting(self) -> tuple[str, Any]:
        key = self.take("word")
        self.expect("=")
        if key == "offset":
            return key, self.take("word") if self.accept("$") else Weight(self.value(), fixed=True)
        if key == "shape":
            sizes = self.option()
            return key, (sizes, 1) if isinstance(sizes, int) else (*sizes, 1)[:2]
        if key in ("learnable", "duplicate_grounding"):
            return key, self.take("word").lower() == "true"
        if key in ("rows", "cols", "axis", "agg_terms"):
            return key, self.option()
        name = self.take("word").lower()
        options = self.enclosed(self.setting, ")") if self.accept("(") else []
        return ALIASES.get(key, key), Function(ALIASES.get(name, name), tuple(options))

    def option(self) -> Any:
        if self.accept("..."):
            return None
        if not self.accept("(", "["):
            return self.take("word") if self.peek().kind == "word" else int(self.number())
        items = []
        while not self.accept(")", "]"):
            items.append(self.option())
            self.accept(",")
        return tuple(items)


def read_template(path: Path, preset: str | None = None) -> Template:
    template = TemplateParser(with_imports(path), "fuzzy" if path.suffix == ".lrnn" else "").parse()
    if not (preset or template.preset):
        raise Invalid("no preset")
    return replace(template, preset=preset or template.preset)


def read_entries(path: Path) -> list[tuple[list[Fact], list[Fact]]]:
    """The statements of a data file: what stands before the neck, if there is one, and the rest."""

    def fact() -> Fact:
        weight = parser.weight()
        return Fact(parser.literal(), weight.value if weight else None)

    parser, entries = Parser(read_text(path)), []
    while parser.peek().kind != "end":
        first = parser.listed(fact)
        entries.append((first, parser.listed(fact)) if parser.accept(*NECKS) else ([], first))
        parser.expect(".")
    return entries


def read_data(examples_path: Path, queries_path: Path | None = None) -> Data:
    entries = read_entries(examples_path) or [([], [])]
    examples = [facts for _, facts in entries]
    if queries_path is None:
        return Data(examples, [(index, label) for index, (labels, _) in enumerate(entries) for label in labels])
    links = {labels[0].literal: index for index, (labels, _) in enumerate(entries) if labels}
    queries = []
    for position, (link, group) in enumerate(read_entries(queries_path)):
        index = links[link[0].literal] if link else position if len(examples) > 1 else 0
        queries += [(index, query) for query in group]
    return Data(examples, queries)
