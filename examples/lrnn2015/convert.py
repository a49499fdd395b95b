#!/usr/bin/env python3
"""Convert a template and examples of the 2015 LRNN implementation into a data folder for lrnnc.

usage: convert.py RULES EXAMPLES OUT_FOLDER

Writes template.lrnn, examples.txt and queries.txt. The rules lose their dummy argument, and the label that
opens each example becomes the target of its query.
"""

import re
import sys
from pathlib import Path

OUTPUT = "finalKappa"
DUMMY_ARGUMENT = re.compile(r"\(\s*DMY\d*\s*\)")
OUTPUT_RULE = re.compile(rf"\b{OUTPUT}\s*:-")
LABELLED_EXAMPLE = re.compile(r"([-+]?\d+(?:\.\d+)?)\s+(\S.*\.)")


class BadInput(Exception):
    pass


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").split("\n")]
    except UnicodeDecodeError:
        raise BadInput(f"{path}: error: not UTF-8 text") from None


def convert_rules(path: Path) -> list[str]:
    """Blank lines are kept, so that lrnnc's line numbers are those of the original."""
    rules = [DUMMY_ARGUMENT.sub("", line) for line in read_lines(path)]
    if not any(map(OUTPUT_RULE.search, rules)):
        raise BadInput(f"{path}: error: no rule defines the output, {OUTPUT}; this is only part of a template")
    return rules


def convert_examples(path: Path, output: str = OUTPUT) -> tuple[list[str], list[str]]:
    """The examples and their queries."""
    examples, queries = [], []
    for number, line in enumerate(read_lines(path), 1):
        if found := LABELLED_EXAMPLE.fullmatch(line):
            examples.append(found[2])
            queries.append(f"{found[1]} {output}.")
        elif line:
            raise BadInput(f"{path}:{number}: error: expected a label, then facts and a full stop")
    if not examples:
        raise BadInput(f"{path}: error: no examples")
    return examples, queries


def main(rules: Path, examples: Path, folder: Path) -> None:
    texts = convert_rules(rules), *convert_examples(examples)
    outputs = [folder / name for name in ("template.lrnn", "examples.txt", "queries.txt")]
    for output in outputs:
        if output.exists() and (output.samefile(rules) or output.samefile(examples)):
            raise BadInput(f"{output}: error: this input would be overwritten; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for output, lines in zip(outputs, texts, strict=True):
        output.write_text("\n".join(lines).rstrip() + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    try:
        main(*map(Path, sys.argv[1:]))
    except (BadInput, OSError) as error:
        sys.exit(str(error))
