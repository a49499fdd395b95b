"""Makes a failing program small, by dropping parts of it for as long as it still fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from program import Program
from reference.syntax import Data, Rule

T = TypeVar("T")
Fails = Callable[[Program], bool]


def fewest(items: list[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """Tries without each half, then each quarter, and so on down to single items."""
    for size in (2**power for power in reversed(range(len(items).bit_length()))):
        for start in reversed(range(0, len(items), size)):
            if fails(rest := items[:start] + items[start + size :]):
                items = rest
    return items


def with_rules(program: Program, rules: list[Rule]) -> Program:
    return replace(program, template=replace(program.template, rules=rules))


def simpler_rules(rule: Rule) -> Iterator[Rule]:
    for index, node in enumerate(rule.body):
        if len(rule.body) > 1:
            yield replace(rule, body=rule.body[:index] + rule.body[index + 1 :])
        if node.weight:
            yield replace(rule, body=(*rule.body[:index], replace(node, weight=None), *rule.body[index + 1 :]))
    for index in range(len(rule.conditions)):
        yield replace(rule, conditions=rule.conditions[:index] + rule.conditions[index + 1 :])
    for dropped in rule.settings:
        yield replace(rule, settings={key: value for key, value in rule.settings.items() if key != dropped})
    if rule.offset:
        yield replace(rule, offset=None)


def simplify_rules(program: Program, fails: Fails) -> Program:
    for index in range(len(program.template.rules)):
        while True:
            rules = program.template.rules
            options = (
                with_rules(program, [*rules[:index], r, *rules[index + 1 :]]) for r in simpler_rules(rules[index])
            )
            if (smaller := next(filter(fails, options), None)) is None:
                break
            program = smaller
    return program


def drop_rules(program: Program, fails: Fails) -> Program:
    return with_rules(program, fewest(program.template.rules, lambda rules: fails(with_rules(program, rules))))


def drop_settings(program: Program, fails: Fails) -> Program:
    def keeping(kept: list[tuple[tuple[str, int], str]]) -> Program:
        settings = {}
        for predicate, key in kept:
            settings.setdefault(predicate, {})[key] = program.template.settings[predicate][key]
        return replace(program, template=replace(program.template, settings=settings))

    every = [(predicate, key) for predicate, settings in program.template.settings.items() for key in settings]
    return keeping(fewest(every, lambda kept: fails(keeping(kept))))


def drop_queries(program: Program, fails: Fails) -> Program:
    """Examples go with their last query."""

    def keeping(queries: list) -> Program:
        used = sorted({index for index, _ in queries})
        renumbered = [(used.index(index), query) for index, query in queries]
        return replace(program, data=Data([program.data.examples[index] for index in used], renumbered))

    kept = fewest(program.data.queries, lambda queries: fails(keeping(queries)))
    return program if kept == program.data.queries else keeping(kept)


def drop_facts(program: Program, fails: Fails) -> Program:
    def keeping(facts: list) -> Program:
        examples = [[fact for index, fact in facts if index == k] for k in range(len(program.data.examples))]
        return replace(program, data=replace(program.data, examples=examples))

    every = [(index, fact) for index, example in enumerate(program.data.examples) for fact in example]
    return keeping(fewest(every, lambda facts: fails(keeping(facts))))


def shorten_training(program: Program, fails: Fails) -> Program:
    if not program.training or fails(replace(program, training=None)):
        return replace(program, training=None)
    for change in ({"epochs": 1}, {"optimizer": "sgd"}, {"batch": 1}):
        if fails(simpler := replace(program, training=replace(program.training, **change))):
            program = simpler
    return program


def shrink(program: Program, fails: Fails) -> Program:
    passes = (shorten_training, drop_queries, drop_rules, drop_settings, simplify_rules, drop_rules, drop_facts)
    for shrinker in (*passes, drop_settings, drop_queries):
        program = shrinker(program, fails)
    return program
