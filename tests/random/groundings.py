"""Compares the counts that `ground --json` prints with the reference's groundings, kept and dropped."""

from collections import Counter

from product import Mismatch, Trainer
from program import Program, rule_text
from reference.learning import Query


def compare_groundings(trainer: Trainer, program: Program, queries: list[Query], first_line: int) -> None:
    """The queries must name every derived atom. Rules are known by their lines in the shared template."""
    kept, dropped = Counter(), 0
    for _, outcome, atom, _ in queries:
        (world,) = outcome.sets
        kept.update({rule: len(groundings) for rule, groundings in world.groundings.get(atom, {}).items()})
        dropped += sum(map(len, world.dropped.get(atom, {}).values()))
    try:
        (report,) = trainer.run("ground", program, "--json")
        by_line = {int(row["place"].split(":")[1]): row["groundings"] for row in report["rules"]}
        reported_dropped = report["dropped"]
    except (KeyError, TypeError, ValueError) as error:
        raise Mismatch("ground prints other JSON", repr(error)) from None
    for line, rule in enumerate(program.template.rules, first_line):
        if rule.visible and by_line.get(line, 0) != kept[rule]:
            raise Mismatch("groundings", f"got {by_line.get(line, 0)}, expected {kept[rule]}, of {rule_text(rule)}")
    if reported_dropped != dropped:
        raise Mismatch("dropped groundings", f"got {reported_dropped}, expected {dropped}")
