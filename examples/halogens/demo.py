#!/usr/bin/env python3
"""Learn what a halogen is from synthetic molecules that are only labelled active or not."""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

VALENCE = {"c": 4, "n": 3, "o": 2, "s": 2, "h": 1, "f": 1, "cl": 1, "br": 1}
HALOGENS = ("f", "cl", "br")
SKELETON = ("c", "c", "n", "o", "s")

TEMPLATE = Path(__file__).resolve().with_name("halogens.lrnn")
GROUPS = ("group1", "group2", "group3", "group4")
SIZES = {"train.txt": 1000, "test.txt": 500}
TRAINING = ("--lr", "0.05", "--batch", "16", "--epochs", "30")
WEIGHTS = "halogens.safetensors"


@dataclass(frozen=True)
class Molecule:
    elements: list[str]
    bonds: list[tuple[int, int]]  # from an atom of the skeleton to a later atom

    @property
    def is_positive(self) -> bool:
        return any(self.elements[a] == "c" and self.elements[b] in HALOGENS for a, b in self.bonds)

    def __str__(self) -> str:
        facts = [f"{element}(a{atom})" for atom, element in enumerate(self.elements)]
        facts += [f"bond(a{a},a{b}), bond(a{b},a{a})" for a, b in self.bonds]
        return f"{int(self.is_positive)} active :- {', '.join(facts)}."


def draw(generator: random.Random) -> Molecule:
    """A random tree. It always has a carbon and a halogen, so only their bond tells the classes apart."""
    molecule = Molecule(["c"], [])
    free_valences = [0] * VALENCE["c"]  # an atom's number, once for each bond that it lacks

    def attach(element: str) -> None:
        atom = len(molecule.elements)
        molecule.elements.append(element)
        molecule.bonds.append((free_valences.pop(generator.randrange(len(free_valences))), atom))
        free_valences.extend([atom] * (VALENCE[element] - 1))

    for element in generator.choices(SKELETON, k=generator.randint(2, 6)):
        attach(element)
    for element in generator.choices(HALOGENS, k=generator.randint(1, 2)):
        attach(element)
    while free_valences:
        attach("h")
    return molecule


def balanced(generator: random.Random, count: int) -> list[Molecule]:
    """Negative and positive molecules in turn."""
    molecules: list[Molecule] = []
    while len(molecules) < count:
        molecule = draw(generator)
        if molecule.is_positive == len(molecules) % 2:
            molecules.append(molecule)
    return molecules


def run(folder: Path, program: str, *arguments: str) -> str:
    print(f"$ {shlex.join([program, *arguments])}", flush=True)
    return subprocess.run([program, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_data(folder: Path, seed: int) -> None:
    generator = random.Random(seed)
    for name, count in SIZES.items():
        (folder / name).write_text("".join(f"{molecule}\n" for molecule in balanced(generator, count)))
    # One atom of each element, with a query for its membership of each group.
    queries = ", ".join(f"1 {group}({element})" for group in GROUPS for element in VALENCE)
    facts = ", ".join(f"{element}({element})" for element in VALENCE)
    (folder / "elements.txt").write_text(f"{queries} :- {facts}.\n")


def print_groups(predictions: str) -> None:
    degree = {row["query"]: row["value"][0] for row in map(json.loads, predictions.splitlines())}
    print(" " * 6, *(f"{element.title():>5}" for element in VALENCE), "  members")
    for group in GROUPS:
        degrees = {element.title(): degree[f"{group}({element})"] for element in VALENCE}
        members = [element for element, value in degrees.items() if value > 0.5]
        print(group, *(f"{value:5.2f}" for value in degrees.values()), " ", ", ".join(members) or "none")


def demo(folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_data(folder, seed)
    print(f"Wrote {sum(SIZES.values())} synthetic molecules to {folder}.")
    print("One is active if a carbon is bonded to F, Cl or Br. The template knows only of four unnamed groups.\n")

    compiler = os.environ.get("LRNNC")
    run(folder, os.path.abspath(compiler) if compiler else "lrnnc", str(TEMPLATE), "-o", "halogens")
    run(folder, "./halogens", "train", "train.txt", *TRAINING, "--seed", str(seed), "-o", WEIGHTS)
    metrics = json.loads(run(folder, "./halogens", "eval", "test.txt", "--weights", WEIGHTS, "--json"))
    no_bonds = "-Wno-missing-predicate"  # the lone atoms of elements.txt have none
    predictions = run(folder, "./halogens", "predict", "elements.txt", "--weights", WEIGHTS, "--json", no_bonds)

    print(f"\nHeld-out accuracy: {metrics['accuracy']:.3f} on {SIZES['test.txt']} molecules (guessing gives 0.5)")
    print("\nHow far each element belongs to each learned group:")
    print_groups(predictions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="The compiler is $LRNNC, or else lrnnc on the PATH.")
    parser.add_argument("folder", type=Path, help="where the data, the trainer and the weights go")
    parser.add_argument("--seed", type=int, default=0, help="for the molecules and the initial weights")
    options = parser.parse_args()
    try:
        demo(options.folder, options.seed)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"demo.py: {error}")
