"""Reads the heads and bodies of rules from a weights file's signature, which is a stable part of its format."""

import re
from dataclasses import dataclass

QUOTED = r"""'[^']*'|"[^"]*\""""
NAME = rf"""(?:{QUOTED}|[^\s(),'"<>{{}}\[\]!*@$/]+)"""
ARGUMENT = re.compile(rf"""(?:{QUOTED}|[^,'"])+""")
ATOM = re.compile(rf"""([!*@]*)({NAME})(?:\(((?:{QUOTED}|[^()'"])*)\))?""")
WEIGHT = re.compile(r"(?:\$([^=\s]+)=)?(<[^>]*>|\{[\d,]+\}) ?")
PREDICATE_LINE = re.compile(rf"({NAME})/(\d+): shape ")
RULE_LINE = re.compile(r"rule (\d+): (.*)\.(?: \[[^\]]*\])?")
VARIABLE = re.compile(r"(?:.*:)?_?V\d+")
# A function is followed by its inputs, or first by its own arguments. An atom's arguments are only terms.
CALL = re.compile(r"(?:slice|reshape|leakyrelu)\((?:[^()]|\([^()]*\))*\)\(|concat\(axis=0\)\(")
FUNCTIONS = frozenset(
    "identity tanh sigmoid lukasiewicz relu exp log sqrt signum inverse reverse softmax sparsemax norm transpose "  # noqa: SIM905
    "sum avg max min count product elproduct concat crosssum cossim".split()
)


def unquote(name: str) -> str:
    return name[1:-1] if re.fullmatch(QUOTED, name) else name


@dataclass(frozen=True)
class Atom:
    name: str
    arguments: tuple[str, ...]
    marks: str = ""

    @property
    def predicate(self) -> str:
        return f"{unquote(self.name)}/{len(self.arguments)}"

    @property
    def label(self) -> str:
        """Its predicate, and its constants if it has any."""
        terms = ["·" if VARIABLE.fullmatch(term) else unquote(term) for term in self.arguments]
        return self.marks + unquote(self.name) + (f"({', '.join(terms)})" if set(terms) - {"·"} else "")


@dataclass(frozen=True)
class Rule:
    number: int  # among its predicate's, from 1
    head: Atom
    body: tuple[Atom, ...]
    weight: str | None  # the tensor of its head, if that is learned

    @property
    def name(self) -> str:
        """What the names of its tensors start with."""
        return f"{self.head.name}/{len(self.head.arguments)}.rule{self.number}"


def atom_of(match: re.Match[str]) -> Atom:
    return Atom(match[2], tuple(ARGUMENT.findall(match[3] or "")), match[1])


def is_call(body: str, start: int, defined: set[str]) -> bool:
    """Whether a function's name stands at `start`, and not a predicate that is spelt like one."""
    name, parenthesis, _ = body[start : start + 16].partition("(")
    if not parenthesis or name not in FUNCTIONS:
        return False
    match = ATOM.match(body, start)
    atom = atom_of(match) if match else Atom(name, ())
    is_flat = bool(atom.arguments)
    return not (is_flat and (atom.predicate in defined or any(map(VARIABLE.fullmatch, atom.arguments))))


def literals(body: str, defined: set[str]) -> tuple[Atom, ...]:
    found, at = [], 0
    while at < len(body):
        if skipped := WEIGHT.match(body, at) or CALL.match(body, at):
            at = skipped.end()
        elif is_call(body, at, defined):
            at = body.index("(", at) + 1
        elif match := ATOM.match(body, at):
            found.append(atom_of(match))
            at = match.end()
        else:
            at += 1
    return tuple(found)


def read_rule(number: int, text: str, defined: set[str]) -> Rule | None:
    weight = WEIGHT.match(text)
    head = ATOM.match(text, weight.end() if weight else 0)
    if not head:
        return None
    atom, body = atom_of(head), literals(text[head.end() :].removeprefix(" :- "), defined)
    rule = Rule(number, Atom(atom.name, atom.arguments), body, None)
    if weight and not weight[2].startswith("<"):
        return Rule(number, rule.head, body, weight[1] or f"{rule.name}.head")
    return rule


def read_rules(signature: list[str]) -> list[Rule]:
    defined = {f"{unquote(m[1])}/{m[2]}" for m in map(PREDICATE_LINE.match, signature) if m}
    rules = (read_rule(int(m[1]), m[2], defined) for m in map(RULE_LINE.fullmatch, signature) if m)
    return [rule for rule in rules if rule]
