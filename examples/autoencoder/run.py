#!/usr/bin/env python3
"""Rebuild the facts of synthetic offices through latent predicates, and so recover facts that were withheld."""

import itertools
import random
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits

HABITS = {
    "manager": ("plans", "hires", "travels", "presents"),
    "engineer": ("codes", "tests", "plans", "measures"),
    "seller": ("travels", "phones", "presents", "bargains"),
    "clerk": ("files", "phones", "measures", "pays"),
}
TIES = {
    "directs": {("manager", "engineer"), ("manager", "seller"), ("manager", "clerk")},
    "asks": {("seller", "engineer"), ("engineer", "engineer"), ("seller", "clerk"), ("clerk", "manager")},
}
TYPICAL, UNTYPICAL = 0.85, 0.05  # the chance of a fact, by whether it suits the hidden roles
WITHHELD = 0.2
PEOPLE = [f"p{i}" for i in range(8)]


def office(draw: random.Random) -> dict[str, bool]:
    """Every possible fact, and whether it holds. The roles behind them are never written."""
    role = {person: draw.choice(list(HABITS)) for person in PEOPLE}
    habits = sorted(set(itertools.chain(*HABITS.values())))
    suits = {f"{habit}({a})": habit in HABITS[role[a]] for a in PEOPLE for habit in habits}
    for a, b in itertools.permutations(PEOPLE, 2):
        suits |= {f"{tie}({a},{b})": (role[a], role[b]) in pairs for tie, pairs in TIES.items()}
    return {fact: draw.random() < (TYPICAL if is_typical else UNTYPICAL) for fact, is_typical in suits.items()}


def example(draw: random.Random, is_training: bool) -> str:
    """Training asks for every fact. Scoring asks only for the withheld ones, which no copy of the input could give."""
    truth = office(draw)
    withheld = {fact for fact in truth if draw.random() < WITHHELD}
    facts = [f"person({a})" for a in PEOPLE] + [fact for fact, holds in truth.items() if holds and fact not in withheld]
    queries = [f"{holds:d} rebuilt_{fact}" for fact, holds in truth.items() if is_training or fact in withheld]
    return f"{', '.join(queries)} :-\n    {', '.join(facts)}."


def main(run: frame.Run) -> None:
    draw, offices = random.Random(0), 15 if run.is_quick else 100
    for part in ("train", "val", "test"):
        lines = [example(draw, part == "train") for _ in range(offices)]
        data = run.write(f"autoencoder/{part}Examples.txt", lines).parent
    baseline = replace(run, defines=()).compile("baseline.lrnn", data)
    trainer = run.compile("autoencoder.lrnn", data)
    for label, model in {"frequencies": baseline, "autoencoder": trainer}.items():
        splits.show_spread(label, splits.train_from_seeds(run, model, data), "auc_roc", "auc_pr")
    run.report(trainer, data)


if __name__ == "__main__":
    frame.start(main)
