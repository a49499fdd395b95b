#!/usr/bin/env python3
"""Find the topics of Cora's papers from twenty labels a topic, and the citations between all of them."""

import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame, splits

SPLITS = 10
LABELS_A_TOPIC, VALIDATION, TEST = 20, 500, 1000
CONTENT = "cora/cora.content"
QUIET = "-Wno-unseen-embedding"  # a word or two occur only far from any label


def read_papers() -> list[list[str]]:
    """Each has its id, a 0 or a 1 for each word, and its topic."""
    papers = [line.split() for line in frame.data_lines(CONTENT)]
    for number, paper in enumerate(papers or [[]], 1):
        if set(paper[1:-1]) - {"0", "1"} or len(paper) < 3 or len(paper) != len(papers[0]):
            raise frame.Failure(f"{frame.data_file(CONTENT)}:{number}: error: expected an id, 0s and 1s, and a topic")
    return papers


def write_tables(run: frame.Run, papers: list[list[str]]) -> list[Path]:
    uses = [f"{paper[0]}\tw{word}" for paper in papers for word, bit in enumerate(paper[1:-1]) if bit == "1"]
    tables = {
        "papers": ["id\ttopic", *(f"{paper[0]}\t{paper[-1]}" for paper in papers)],
        "words": ["id", *sorted({row.split()[1] for row in uses})],
        "uses": ["paper\tword", *uses],
        "cites": ["cited\tciting", *frame.data_lines("cora/cora.cites")],
    }
    return [run.write(f"cora/tables/{name}.tsv", rows) for name, rows in tables.items()]


def write_parts(run: frame.Run, papers: list[list[str]], seed: int) -> Path:
    labels = Counter[str]()
    train: list[str] = []
    others: list[str] = []
    for name, *_, topic in random.Random(seed).sample(papers, len(papers)):
        labels[topic] += 1
        (train if labels[topic] <= LABELS_A_TOPIC else others).append(name)
    validation = min(VALIDATION, len(others) // 3)
    parts = {"train": train, "validation": others[:validation], "test": others[validation:][:TEST]}
    return run.write(
        "cora/tables/parts.csv", ["id,part", *(f"{name},{part}" for part in parts for name in parts[part])]
    )


def main(run: frame.Run) -> None:
    papers = read_papers()
    tables = write_tables(run, papers)
    choices = ("--target", "topic", "--link", "cited=papers.id", "--link", "citing=papers.id", "--one")
    scores = []
    for seed in range(2 if run.is_quick else SPLITS):
        data = splits.import_data(run, "cora", *tables, *choices, "--parts", write_parts(run, papers, seed))
        if seed == 0:
            trainer = run.compile("citations.lrnn", data)
        scores.append(run.train(trainer, data, "--seed", seed, QUIET)["test"])
    splits.show_spread("cora", scores, "accuracy")
    run.report(trainer, data, QUIET)


if __name__ == "__main__":
    frame.start(main)
