"""The command `lrnn`: what needs Python's libraries."""

import argparse
import os
import sys
from pathlib import Path

from lrnn.errors import Error, InputError

EXAMPLE = """example:
  ./model train train.txt --log log.jsonl -o model.safetensors
  lrnn report ./model test.txt --weights model.safetensors --log log.jsonl -o report.html
"""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="lrnn", description="Tools that go with lrnnc.")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("molecules", help="turn SMILES or SDF into examples and queries", add_help=False)
    report = commands.add_parser(
        "report",
        help="draw a trained model on one HTML page",
        description="Draws a trained model on one HTML page.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    report.add_argument("trainer", type=Path, metavar="TRAINER", help="the program that lrnnc built")
    report.add_argument("data", nargs="*", metavar="DATA", help="EXAMPLES [QUERIES], or a data folder, to predict")
    report.add_argument("--weights", type=Path, required=True, metavar="FILE", help="what `train` saved")
    report.add_argument("--log", type=Path, metavar="FILE", help="what `train --log` wrote")
    report.add_argument("--loss", help="as for `eval`")
    report.add_argument("--title")
    report.add_argument("--svg", type=Path, metavar="FOLDER", help="also save each figure there")
    report.add_argument("-o", "--output", type=Path, default=Path("report.html"), metavar="FILE")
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


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments[:1] == ["molecules"]:
            from lrnn import chemistry

            return chemistry.main(arguments[1:])
        report(parser().parse_args(arguments))
    except (Error, OSError) as error:
        print(error if "error: " in str(error) else f"lrnn: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
