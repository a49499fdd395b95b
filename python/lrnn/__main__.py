"""The command `lrnn`: what needs Python's libraries."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from lrnn.errors import Error, InputError
from lrnn.molecules import import_molecules
from lrnn.tables import run_importer

MOLECULES_EXAMPLE = """example:
  lrnn molecules compounds.csv --target solubility --split 80,10,10 -o solubility
  lrnnc solubility/template.lrnn -o model
  ./model train solubility -o weights.safetensors
"""
REPORT_EXAMPLE = """example:
  ./model train train.txt --log log.jsonl -o model.safetensors
  lrnn report ./model test.txt --weights model.safetensors --log log.jsonl -o report.html
"""


class StoreOnce(argparse.Action):
    """Takes the place of argparse's "store", which keeps only the last of an option's values."""

    def __call__(self, parser: Any, options: Any, value: Any, option_string: str | None = None) -> None:
        if getattr(options, self.dest) is not self.default:
            parser.error(f"{option_string} is given twice, but takes one value")
        setattr(options, self.dest, value)


def add_command(commands: Any, name: str, summary: str, description: str, example: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=description,
        epilog=example,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.register("action", None, StoreOnce)
    return command


def absolute(path: str) -> Path:
    return Path(path).absolute()


def add_molecules_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add_list = partial(add, action="append", default=[])
    add("input", metavar="FILE", help="CSV, TSV or SDF, perhaps gzipped; - is standard input")
    add("-o", "--output", required=True, type=Path, metavar="FOLDER", help="the folder to make")
    add_list("--target", metavar="NAME", help="a column or SDF property to predict; once for each")
    add("--smiles", metavar="COLUMN", help="default: the one with 'smiles' in its name")
    add("--sdf", action="store_true", help="the file is SDF, whatever its name")
    add("--classes", action="store_true", help="the numbers of every target are classes")
    add_list("--category", metavar="NAME", help="the numbers of this target are classes")
    add_list("--number", metavar="NAME", help="this target is a quantity, though it looks like classes")
    add_list("--positive", metavar="[NAME=]CLASS", help="which of two classes is 1")
    add_list("--missing", metavar="TEXT", help="a target of this text, such as NA, is a gap")
    add("--split", metavar="80,10,10", help="shares of training, validation and test data")
    add("--seed", type=int, metavar="S", help="decides the split (default: 0)")
    add("--parts", type=absolute, metavar="FILE", help="a given split, as for `lrnnc import`")
    add("--like", type=absolute, metavar="FOLDER", help="treat new data as that earlier import did")
    add("--skip-unreadable", action="store_true", help="with --like, leave out what RDKit cannot read")
    add("--encoding", metavar="NAME", help="of the file, such as LATIN1 or UTF-16 (default: UTF-8)")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, where it is ambiguous")
    add("--multiline", action="store_true", help="quoted cells may hold line breaks")
    add("--header", action="store_true", help="the first row holds names, even if they are numbers")
    add("--no-header", action="store_true", help="the first row is data; columns are named 1, 2, ...")


def add_report_options(report: argparse.ArgumentParser) -> None:
    report.add_argument("trainer", type=Path, metavar="TRAINER", help="the program that lrnnc built")
    report.add_argument("data", nargs="*", metavar="DATA", help="EXAMPLES [QUERIES], or a data folder, to predict")
    report.add_argument("--weights", type=Path, required=True, metavar="FILE", help="what `train` saved")
    report.add_argument("--log", type=Path, metavar="FILE", help="what `train --log` wrote")
    report.add_argument("--loss", help="as for `eval`")
    report.add_argument("--title")
    report.add_argument("--svg", type=Path, metavar="FOLDER", help="also save each figure there")
    report.add_argument("-o", "--output", type=Path, default=Path("report.html"), metavar="FILE")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="lrnn", description="Tools that go with lrnnc.")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("import", help="`lrnnc import`, which also reads Parquet, Arrow files and DuckDB")
    summary = "turn SMILES or SDF into examples and queries"
    description = "Turns a table of SMILES, or an SDF file, into a data folder with a starter template."
    add_molecules_options(add_command(commands, "molecules", summary, description, MOLECULES_EXAMPLE))
    summary, description = "draw a trained model on one HTML page", "Draws a trained model on one HTML page."
    add_report_options(add_command(commands, "report", summary, description, REPORT_EXAMPLE))
    return top


def report(options: argparse.Namespace) -> None:
    from lrnn.report import from_trainer

    inputs = [path for path in (options.trainer, options.weights, options.log, *options.data) if path]
    if options.output.exists() and any(os.path.exists(path) and options.output.samefile(path) for path in inputs):
        raise InputError(f"the output {options.output} is also an input")
    page = from_trainer(
        options.trainer, *options.data, weights=options.weights, log=options.log, loss=options.loss, title=options.title
    )
    page.save(options.output)
    if options.svg:
        page.save_figures(options.svg)


def run_command(arguments: list[str]) -> int:
    top = parser()
    options = top.parse_args(arguments)
    if options.command == "molecules" and not options.target and not options.like:
        top.error("name the column to predict with --target")
    (import_molecules if options.command == "molecules" else report)(options)
    return 0


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return run_importer(arguments[1:]) if arguments[:1] == ["import"] else run_command(arguments)
    except (Error, OSError) as error:
        print(error if "error: " in str(error) else f"lrnn: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
