"""Holds each step that `explain` prints against the reference: what is true, substitutions and rule neurons."""

import math
import random
import re
from collections import defaultdict
from typing import Any

from product import Mismatch, Trainer
from program import Program
from reference import specials
from reference.computing import respelt
from reference.learning import Query
from reference.logic import Clause, World, outer_variables
from reference.neurons import Formulas, Network
from reference.parser import TemplateParser
from reference.syntax import ALL_VARIABLES, SCALAR, Comparison, Invalid, Literal, Rule, Term, Value
from reference.tape import Jitter, Tape

Step = dict[str, Any]
LITERAL = re.compile(r"(!?)(@?)(\w+)(?:\((.*)\))?")
ELEMENT = re.compile(r"@element\(.*, ([^,]+)\)")
TOLERANCE = 1e-4
JITTERS = [None, *(Jitter(2.0**-21, random.Random(seed)) for seed in range(20))]


def parse_literal(text: str) -> Literal:
    sign, special, name, arguments = LITERAL.fullmatch(ELEMENT.sub(r"@element(\1)", text)).groups()
    words = arguments.split(",") if arguments else []
    terms = tuple(Term(word.strip("'"), word[0].isupper() or word == "_") for word in words)
    return Literal(name, terms, sign, special=bool(special))


def holds(world: World, literal: Literal) -> bool:
    if literal.special:
        return specials.holds(literal.name, literal.ground({}).constants) != bool(literal.sign)
    return (next(world.matches(literal, {}), None) is not None) != bool(literal.sign)


def is_condition(step: Step) -> bool:
    return " " in step.get("literal", "") and not ELEMENT.fullmatch(step["literal"])


def check_condition(world: World, step: Step) -> None:
    """If it is ground. An aggregate has its keys filled in, so the reference can fold it again."""
    condition = TemplateParser(step["literal"], "").condition()
    if not isinstance(condition, Comparison) or outer_variables(condition):
        return
    lone = [side.name for side in (condition.left, condition.right) if isinstance(side, Term)]
    if step["kind"] == "failure" and condition.symbol == "=" and any(respelt(name) != name for name in lone):
        return  # it may be an assignment, which never gives a spelling such as 1.0
    clause = Clause(Rule(Literal(""), conditions=(condition,)))
    try:
        is_true = bool(world.solve(clause, {}))
    except Invalid:  # the search for a cause may meet a division by zero, which a test prevents in grounding
        is_true = False
    if is_true == (step["kind"] == "failure"):
        raise Mismatch("explained condition", str(step))


def is_instance(shown: Literal, written: Literal, substitution: dict[str, str]) -> bool:
    if written.terms == (ALL_VARIABLES,) or (written.special and written.name in ("true", "false")):
        return True
    names = [substitution.get(term.name, "").strip("'") if term.is_variable else term.name for term in written.terms]
    pairs = zip(written.terms, names, shown.terms, strict=True)
    return shown.name == written.name and all(term.name == "_" or name == got.name for term, name, got in pairs)


def neuron_agrees(network: Network, rule: Rule, inputs: list[list[float]], got: list[float]) -> bool:
    """From the values shown for its literals. At a kink, any answer that jitter gives will do."""
    shapes = [SCALAR if literal.special else network.shape(literal.predicate) for literal in network.visible[rule]]
    for jitter in JITTERS:
        formulas = Formulas(network, Tape(None, jitter), {})
        leaves = [
            formulas.tape.leaf(Value(shape, tuple(map(float, x)))) for shape, x in zip(shapes, inputs, strict=True)
        ]
        pairs = zip(formulas.rule(rule, leaves).numbers, got, strict=True)
        if all(math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE) for a, b in pairs):
            return True
    return False


def check_grounding(network: Network, rule: Rule, step: Step, body: list[Step]) -> None:
    shown, written = [parse_literal(s["literal"]) for s in body if not is_condition(s)], rule.literals
    if len(shown) != len(written) or not all(
        is_instance(*pair, step["substitution"]) for pair in zip(shown, written, strict=True)
    ):
        raise Mismatch("explained substitution", f"{step} has the literals {body}")
    indexes = {
        k: [float(found[1].strip("'"))] for k, s in enumerate(body) if (found := ELEMENT.fullmatch(s["literal"]))
    }
    if any(body[k].keys() & {"value", "effect"} for k in indexes):
        raise Mismatch("explained index", f"{step} shows one as an input: {body}")
    inputs = [indexes.get(k) or s["value"] for k, s in enumerate(body) if "value" in s or k in indexes]
    if inputs and not step.get("hidden") and not neuron_agrees(network, rule, inputs, step["value"]):
        raise Mismatch("explained rule neuron", f"{step} from {inputs}")


def check_steps(network: Network, world: World, rules: dict[int, Rule], steps: list[Step]) -> None:
    children = defaultdict(list)
    for step in steps:
        children[step["parent"]].append(step)
    for number, step in enumerate(steps):
        is_unsaid = step.get("cause", "").startswith(("no true atom", "the constant"))
        is_unsaid |= step["kind"] == "failure" and step["literal"].startswith("@element")
        if step["kind"] == "grounding":
            rule = rules[int(step["place"].split(":")[1])]
            check_grounding(network, rule, step, children[number])
        elif step["kind"] == "attempt":
            if [child["kind"] for child in children[number]][-1:] != ["failure"]:
                raise Mismatch("explained attempt", f"{step} does not end in a failure")
        elif is_condition(step):
            check_condition(world, step)
        elif not is_unsaid and holds(world, parse_literal(step["literal"])) == (step["kind"] == "failure"):
            raise Mismatch("explained truth", str(step))


def explained_values(
    trainer: Trainer, program: Program, network: Network, queries: list[Query], first_line: int
) -> list[list[float]]:
    """Checks the explanations of the queries, which are those of the program and in the order of their examples."""
    rules = dict(enumerate(program.template.rules, first_line))
    examples = sorted({query.example for query in queries})
    reports = [r for k in examples for r in trainer.run("explain", program, "--json", "--example", k + 1)]
    if [report["derived"] for report in reports] != [query.world.is_true(query.atom) for query in queries]:
        raise Mismatch("explained queries", str([(report["query"], report["derived"]) for report in reports]))
    for query, report in zip(queries, reports, strict=True):
        if not network.logic.chooses:
            check_steps(network, query.world.sets[0], rules, report["steps"])
    zeros = [[0.0] * math.prod(network.shape(query.atom.predicate)) for query in queries]
    return [report.get("value", zero) for report, zero in zip(reports, zeros, strict=True)]
