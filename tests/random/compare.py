"""Holds a compiled model against the reference.

The tolerance is tight. A larger difference is excused only where the reference's own answer moves as far when its
arithmetic is jittered by a few rounding errors: at a kink, a tie or an ill-conditioned point.
"""

import random
from dataclasses import replace
from pathlib import Path

from choices import compare_sets
from disguise import disguised, with_shuffled_facts
from explanations import explained_values
from generator import Answers, evaluate
from groundings import compare_groundings
from product import Compiler, Mismatch, Trainer
from program import Program, template_lines
from reference.learning import Query
from reference.syntax import VIOLATION, Atom, Data, Fact, Invalid
from reference.tape import Jitter
from translation import agrees_with_clingo

TOLERANCE = {False: 2e-5, True: 1e-10}  # for floats and for doubles; relative above 1, absolute below
JITTER = {False: 2.0**-21, True: 2.0**-50}  # eight rounding errors
JITTERED_RUNS = 40


def differs(got: list[float], wanted: list[float], tolerance: float) -> bool:
    pairs = zip(got, wanted, strict=True)
    return not all(isinstance(g, int | float) and abs(g - w) <= tolerance * max(1, abs(w)) for g, w in pairs)


class Comparison:
    """One program on one trainer. `excused` gathers the stages at which the reference proved unsteady, and
    "clingo" if the program is beyond clingo's numbers."""

    def __init__(self, trainer: Trainer, program: Program, answers: Answers) -> None:
        self.trainer, self.program, self.answers = trainer, program, answers
        self.tolerance = TOLERANCE[trainer.in_doubles]
        self.excused: set[str] = set()

    def steady(self, answers: Answers, trained: bool, suspects: list[int]) -> list[int]:
        """Those of the suspect queries whose values jitter does not move."""
        for run in range(JITTERED_RUNS):
            if not suspects:
                break
            jitter = Jitter(JITTER[self.trainer.in_doubles], random.Random(run))
            try:
                moved = evaluate(answers.network, answers.queries, self.program.training if trained else None, jitter)
            except Invalid:
                return []
            got, wanted = (moved.after, answers.after) if trained else (moved.before, answers.before)
            suspects = [k for k in suspects if not differs(got[k], wanted[k], self.tolerance / 2)]
        return suspects

    def expect(self, kind: str, got: list[list[float]], answers: Answers, trained: bool = False) -> None:
        wanted = answers.after if trained else answers.before
        if [len(row) for row in got] != [len(row) for row in wanted]:
            raise Mismatch(f"{kind}: sizes", f"got {list(map(len, got))}, expected {list(map(len, wanted))}")
        suspects = [k for k in range(len(got)) if differs(got[k], wanted[k], self.tolerance)]
        for k in self.steady(answers, trained, suspects):
            query = answers.queries[k]
            name = f"{query.atom.name}({','.join(query.atom.constants)}) of example {query.example + 1}"
            raise Mismatch(kind, f"{name}: got {got[k]}, expected {wanted[k]}")
        if suspects:
            self.excused.add("gradients" if trained else "values")

    def values_and_gradients(self, program: Program, remark: str = "") -> None:
        self.expect(f"values{remark}", self.trainer.predict(program), self.answers)
        if program.training:
            self.expect(f"gradients{remark}", self.trainer.train_and_predict(program), self.answers, trained=True)

    def whole_model(self, first_line: int) -> None:
        """Asks for every derived atom, so that the demand for them hides no part of the model."""
        worlds = {query.example: query.world for query in self.answers.queries}
        queries = [Query(k, world, atom, None) for k, world in sorted(worlds.items()) for atom in sorted(world.derived)]
        if not queries:
            return
        asked = [(query.example, Fact(query.atom.literal)) for query in queries]
        program = replace(self.program, data=Data(self.program.data.examples, asked), layout="links")
        if self.answers.network.logic.chooses:
            for example, outcome in worlds.items():
                compare_sets(self.trainer, self.program, example, outcome)
        else:
            compare_groundings(self.trainer, program, queries, first_line)
        try:
            answers = evaluate(self.answers.network, queries, None)
        except Invalid:
            return  # an atom that no query needed is out of range
        self.expect("values of all atoms", self.trainer.predict(program), answers)

    def explanations(self, first_line: int) -> None:
        """Asks the first example for some atoms of each head, be they true or false."""
        example, world = self.answers.queries[0][:2]
        lot, constants = random.Random(0), sorted(world.sets[0].domain) or ["a"]
        heads = sorted(
            {clause.head.predicate for clause in self.answers.network.logic.clauses if not clause.head.special}
            - {VIOLATION.predicate}
        )
        atoms = [Atom(name, tuple(lot.choices(constants, k=arity))) for name, arity in heads]
        atoms += lot.sample(sorted(world.derived), min(len(world.derived), 10))
        queries = [Query(example, world, atom, None) for atom in atoms]
        asked = [(example, Fact(atom.literal)) for atom in atoms]
        program = replace(self.program, data=Data(self.program.data.examples, asked), layout="links")
        try:
            answers = evaluate(self.answers.network, queries, None)
        except Invalid:
            return  # an atom that no query needed is out of range
        if queries:
            got = explained_values(self.trainer, program, self.answers.network, queries, first_line)
            self.expect("explained values", got, answers)

    def answer_sets(self) -> None:
        for example, outcome in {query.example: query.world for query in self.answers.queries}.items():
            if not agrees_with_clingo(self.answers.network.logic, self.program.data.examples[example], outcome):
                self.excused.add("clingo")

    def everything(self, first_line: int) -> None:
        self.answer_sets()
        self.whole_model(first_line)
        self.explanations(first_line)
        self.values_and_gradients(self.program)
        self.expect("values, facts shuffled", self.trainer.predict(with_shuffled_facts(self.program)), self.answers)


def compare_bundle(
    compiler: Compiler, folder: Path, bundle: list[tuple[Program, Answers]], disguise: bool
) -> list[Mismatch | set[str]]:
    """For each program, its mismatch, or else the stages that were excused. A failed build fails them all."""
    programs = [disguised(*pair) if disguise else pair[0] for pair in bundle]
    try:
        trainer = compiler.build(folder, programs)
    except Mismatch as mismatch:
        return [mismatch] * len(bundle)
    outcomes: list[Mismatch | set[str]] = []
    first_line = 1
    for program, (original, answers) in zip(programs, bundle, strict=True):
        comparison = Comparison(trainer, original, answers)
        try:
            if disguise:
                comparison.values_and_gradients(program, " in disguise")
            elif compiler.device:
                comparison.whole_model(first_line)
                comparison.values_and_gradients(program)
            else:
                comparison.everything(first_line)
            outcomes.append(comparison.excused)
        except Mismatch as mismatch:
            outcomes.append(mismatch)
        first_line += len(template_lines(program.template))
    try:
        trainer.end()
    except Mismatch as mismatch:
        return [mismatch] * len(bundle)
    return outcomes
