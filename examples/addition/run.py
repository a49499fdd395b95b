#!/usr/bin/env python3
"""Learn to read handwritten digits from sums alone: of four digits, or of two numbers with two digits each."""

import json
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from examples import frame

PLACES = {"digits": (1, 1, 1, 1), "numbers": (1, 1, 10, 10)}
SUMS, QUICK_SUMS = 4000, 300
DARKEST = 16
Image = tuple[str, int]  # its pixels as a vector, and the digit that it shows


def read_images() -> list[Image]:
    rows = [[int(cell) for cell in line.split(",")] for line in frame.data_lines("digits/digits.csv")]
    return [(str([pixel / DARKEST for pixel in row[:-1]]), row[-1]) for row in rows]


def addition(images: list[Image], places: tuple[int, ...]) -> str:
    terms = list(enumerate(zip(images, places, strict=True), 1))
    facts = ", ".join(f"{pixels} image({i}), place({i},{place})" for i, ((pixels, _), place) in terms)
    return f"1 total({sum(digit * place for _, ((_, digit), place) in terms)}) :- {facts}."


def labelled(image: Image) -> str:
    pixels, digit = image
    return f"{[int(digit == other) for other in range(10)]} guess(1) :- {pixels} image(1)."


def write_data(run: frame.Run, name: str) -> Path:
    """Sums of 70% of the images. The labels of the others are only for scoring: 10% to validate and 20% to test."""
    draw, images = random.Random(0), read_images()
    draw.shuffle(images)
    first, second = len(images) * 7 // 10, len(images) * 8 // 10
    run.write(f"{name}/validation.txt", map(labelled, images[first:second]))
    run.write(f"{name}/test.txt", map(labelled, images[second:]))
    count = QUICK_SUMS if run.is_quick else SUMS
    return run.write(f"{name}/sums.txt", (addition(draw.sample(images[:first], 4), PLACES[name]) for _ in range(count)))


def main(run: frame.Run) -> None:
    for name in run.sets:
        sums = write_data(run, name)
        trainer = run.compile("addition.lrnn", sums)
        run.train(trainer, sums)
        quiet = ("-Wno-missing-predicate", "-Wno-unfired-rule")
        for part in ("validation", "test"):
            scoring = (sums.with_stem(part), "--weights", trainer.with_suffix(".safetensors"), *quiet, "--json")
            frame.show(f"{name}, {part}", json.loads(frame.call(trainer, "eval", *scoring)), "accuracy")
        run.report(trainer, sums)


if __name__ == "__main__":
    frame.start(main, list(PLACES))
