"""Tiny synthetic files that are named and laid out like the real data sets. Each function returns lines by path."""

import random


def molecules():
    """Labels and facts of 60 chains of four atoms. The positive ones are those with a nitrogen."""
    generator = random.Random(0)
    for number in range(60):
        elements = generator.choices(["c", "o"], k=4)
        if number % 2:
            elements[generator.randrange(4)] = "n"
        atoms = [f"d{number}_{i}" for i in range(4)]
        facts = [f"{element}({atom})" for atom, element in zip(atoms, elements, strict=True)]
        for i in range(3):
            left, right = atoms[i : i + 2]
            facts += [f"bond({left}, {right}, {i})", f"bond({right}, {left}, {i})", f"{i % 2 + 1}({i})"]
        yield f"{number % 2}.0", ", ".join(facts) + "."


def mutagenesis():
    return {"lrnn2015/muta/examples": [f"{label} {facts}" for label, facts in molecules()]}


def animals():
    """Two kinds of animal, each with its half of the properties."""
    return {
        "animals/classes.txt": [f"{i + 1:6}\tkind+{i}" for i in range(12)],
        "animals/predicates.txt": [f"{j + 1:6}\ttrait{j}" for j in range(14)],
        "animals/predicate-matrix-binary.txt": [" ".join(str((i + j) % 2) for j in range(14)) for i in range(12)],
    }


def digits():
    """Each digit is a blot in a place of its own, over faint noise."""
    draw = random.Random(0)
    rows = [[16 if at // 6 == i % 10 else draw.randrange(3) for at in range(64)] + [i % 10] for i in range(100)]
    return {"digits/digits.csv": [",".join(map(str, row)) for row in rows]}


def cora():
    """Each of seven topics has its own words, and its papers cite each other."""
    draw, papers = random.Random(0), range(210)
    bags = [[int(draw.random() < (0.6 if word % 7 == i % 7 else 0.05)) for word in range(28)] for i in papers]
    return {
        "cora/cora.content": ["\t".join(map(str, [i, *bags[i], f"topic{i % 7}"])) for i in papers],
        "cora/cora.cites": [f"{i}\t{(i + 7) % len(papers)}" for i in papers],
    }
