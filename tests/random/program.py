"""A test program: a template, its data and a way to train it, and how they are written as files."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reference.learning import Training
from reference.syntax import (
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
    Literal,
    Node,
    Operation,
    Rule,
    Template,
    Term,
    Value,
    Weight,
)

INFIX = {"sum": "+", "elproduct": "*", "product": "@"}


@dataclass(frozen=True)
class Program:
    """Its predicates and weights have names of their own, so that several programs can share a template."""

    name: str
    template: Template
    data: Data
    training: Training | None = None
    layout: str = "links"  # how queries find their examples: "links", "labels" or "position"


def map_nodes(rule: Rule, change: Callable[[Any], Any]) -> Rule:
    """The rule with `change` applied to its head and to every node of its body."""

    def visit(node: Node) -> Any:
        return change(replace(node, inputs=tuple(map(visit, node.inputs))) if isinstance(node, Call) else node)

    return replace(rule, head=visit(rule.head), body=tuple(map(visit, rule.body)))


def number_text(number: float) -> str:
    return repr(float(number)).removesuffix(".0") if number else "0"  # `0.0` would ask for a random weight


def value_text(value: Value) -> str:
    (rows, columns), texts = value.shape, [number_text(number) for number in value.numbers]
    if value.shape == SCALAR:
        return texts[0]
    if len(texts) > 4 and 2 * texts.count("0") > len(texts):
        places = [f"{k // columns},{k % columns}" if columns > 1 else k for k in range(len(texts))]
        entries = ", ".join(f"{place}: {text}" for place, text in zip(places, texts, strict=True) if text != "0")
        return f"[{rows},{columns}| {entries}]" if columns > 1 else f"[{rows}| {entries}]"
    if columns == 1:
        return f"[{', '.join(texts)}]"
    return "[" + ", ".join(f"[{', '.join(texts[i * columns : (i + 1) * columns])}]" for i in range(rows)) + "]"


def weight_text(weight: Weight) -> str:
    text = f"<{value_text(weight.value)}>" if weight.fixed else value_text(weight.value)
    return f"${weight.name}={text}" if weight.name else text


def term_text(term: Term) -> str:
    return f"{term.type}:{term.name}" if term.type else term.name


def node_text(node: Node) -> str:
    if isinstance(node, Literal):
        terms = f"({','.join(map(term_text, node.terms))})" if node.terms else ""
        text = f"{node.sign}{'*' * node.hidden}{'@' * node.special}{node.name}{terms}"
    elif node.function.name == "element":
        text = f"@element({node_text(node.inputs[0])}, {node.inputs[1].terms[0].name})"
    elif node.function.name in INFIX and len(node.inputs) == 2:
        text = "(" + f" {INFIX[node.function.name]} ".join(map(node_text, node.inputs)) + ")"
    else:
        text = f"{node.function.name}({', '.join(map(node_text, node.inputs))})"
    return f"{weight_text(node.weight)} {text}" if node.weight else text


def condition_text(tree: Condition | Expression) -> str:
    if isinstance(tree, Aggregate):
        name = f"top({tree.most})" if tree.name == "top" else tree.name
        body = [*map(node_text, tree.literals), *map(condition_text, tree.conditions)]
        return f"{name}{{{', '.join(map(condition_text, tree.terms))} : {', '.join(body)}}}"
    if isinstance(tree, Term):
        return tree.name
    sides = [condition_text(side) for side in (tree.left, tree.right)]
    if not isinstance(tree, Comparison):
        sides = [
            f"({s})" if isinstance(t, Operation) else s for s, t in zip(sides, (tree.left, tree.right), strict=True)
        ]
    return f" {tree.symbol} ".join(sides)


def setting_text(key: str, value: Any) -> str:
    if isinstance(value, Function):
        options = ", ".join(setting_text(*option) for option in value.options)
        return f"{key}={value.name}({options})" if options else f"{key}={value.name}"
    if isinstance(value, tuple):
        items = ", ".join(map(str, value))
        return f"{key}=({items})" if key == "shape" else f"{key}=[{items}]"
    return f"{key}={'...' if value is None else 'false' if value is False else value}"


def settings_text(settings: dict[str, Any]) -> str:
    return f" [{', '.join(setting_text(*setting) for setting in settings.items())}]" if settings else ""


def rule_text(rule: Rule) -> str:
    body = [*map(node_text, rule.body)]
    for text in map(condition_text, rule.conditions):
        body.insert(len(text) % (len(body) + 1), text)  # anywhere, as the order means nothing
    body += [weight_text(rule.offset)] if rule.offset else []
    if rule.head == VIOLATION:
        return f":- {', '.join(body)}."
    return f"{node_text(rule.head)}{' :- ' if body else ''}{', '.join(body)}.{settings_text(rule.settings)}"


def template_lines(template: Template) -> list[str]:
    """Rule n of the template is on line n."""
    lines = [rule_text(rule) for rule in template.rules]
    for (name, arity), settings in template.settings.items():
        listed = {key: value for key, value in settings.items() if key != "offset"}
        if listed:
            lines.append(f"{name}/{arity}{settings_text(listed)}")
        if offset := settings.get("offset"):
            as_setting = offset.fixed and not offset.name and offset.value.shape == SCALAR
            text = f"[offset={value_text(offset.value)}]" if as_setting else weight_text(offset)
            lines.append(f"{name}/{arity} {text}")
    return lines


def facts_text(facts: list[Fact]) -> str:
    return ", ".join(
        f"{value_text(f.value)} {node_text(f.literal)}" if f.value else node_text(f.literal) for f in facts
    )


def write_lines(path: Path, lines: list[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path.name


def write_data(folder: Path, program: Program) -> list[str]:
    """Returns the names of the files. Links can say anything, so they stand in where the layout cannot."""
    examples, queries = [facts_text(example) for example in program.data.examples], program.data.queries
    order = [index for index, _ in queries]
    grouped = [facts_text([query for index, query in queries if index == k]) for k in range(len(examples))]
    layout = program.layout if order == sorted(order) and all(grouped) else "links"
    (folder / "queries.txt").unlink(missing_ok=True)
    if layout == "labels" and not any(query.literal.variables for _, query in queries):
        return [write_lines(folder / "examples.txt", [f"{q} :- {e}." for q, e in zip(grouped, examples, strict=True)])]
    if layout != "position":
        examples = [f"link({index}) :- {example}" for index, example in enumerate(examples)]
        grouped = [f"link({index}) :- {facts_text([query])}" for index, query in queries]
    files = {"examples.txt": examples, "queries.txt": grouped}
    return [write_lines(folder / name, [f"{line}." for line in lines]) for name, lines in files.items()]


def write_template(folder: Path, programs: list[Program]) -> str:
    lines = [line for p in programs for line in template_lines(p.template)]
    if programs[0].template.answer_sets == "avg":
        lines[0] = f"[answer-sets=avg] {lines[0]}"
    return write_lines(folder / "template.txt", lines)


def write_sample(folder: Path, programs: list[Program]) -> str:
    return write_lines(folder / "sample.txt", [f"{facts_text(e)}." for p in programs for e in p.data.examples])


def write_case(folder: Path, program: Program, description: dict[str, Any]) -> None:
    """A folder in the form of a conformance case."""
    folder.mkdir(parents=True, exist_ok=True)
    write_template(folder, [program])
    write_data(folder, program)
    case = {"preset": program.template.preset, **description, "source": "derived"}
    if program.training:
        case["train"] = vars(program.training)
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in case.items()]
    write_lines(folder / "case.json", ["{", ",\n".join(lines), "}"])
