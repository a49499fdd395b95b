"""Time lrnnc beside its peers, or publish the saved figures in docs/performance.md and the README."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import report
from bench.harness import Failed, Figures, Harness, Skipped
from bench.sections import SECTIONS
from bench.workloads import ROOT
from bench.workloads.further import FURTHER, LARGE_TEMPLATES
from bench.workloads.standard import STANDARD


def machine(harness: Harness) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    compiler = subprocess.check_output([*harness.cc, "--version"], text=True).splitlines()[0]
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB; {compiler}"


def measure(harness: Harness, section: str, workload: str) -> Figures:
    start = time.monotonic()
    try:
        figures = SECTIONS[section].measure(harness, workload)
    except Skipped as reason:
        figures = {"skipped": str(reason)}
    except Failed as failure:
        figures = {"failed": str(failure)}
    remark = figures.get("skipped") or figures.get("failed") or figures.get("fault") or "done"
    print(f"{section} {workload}: {remark} ({time.monotonic() - start:.0f} s)", file=sys.stderr)
    return figures


def select(names: list[str]) -> list[tuple[str, str]]:
    """The named workloads in the named sections. Where none of either kind is named, all are meant."""
    every = [(name, workload) for name, section in SECTIONS.items() for workload in section.workloads]
    sections, workloads = set(names) & set(SECTIONS), set(names) - set(SECTIONS)
    if unknown := workloads - {workload for _, workload in every}:
        sys.exit(f"no section or workload is called {', '.join(sorted(unknown))}: see `python3 -m bench run --help`")
    chosen = [(s, w) for s, w in every if s in (sections or {s}) and w in (workloads or {w})]
    return chosen or sys.exit("those sections have none of those workloads")


def run(options: argparse.Namespace) -> int:
    chosen, start = select(options.names), time.monotonic()
    lrnnc = Path(os.environ.get("LRNNC", ROOT / "build/lrnnc")).resolve()
    peer_python = os.environ.get("LRNN_PEER_PYTHON")
    if peer_python and not os.access(peer_python, os.X_OK):
        sys.exit(f"LRNN_PEER_PYTHON is {peer_python}, which is not the path of a program")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="lrnn-bench-") as scratch:
        harness = Harness(Path(scratch), lrnnc, peer_python and os.path.abspath(peer_python))
        results: Figures = {"machine": machine(harness), "sections": {}}
        for section, workload in chosen:
            results["sections"].setdefault(section, {})[workload] = measure(harness, section, workload)
            results["minutes"] = (time.monotonic() - start) / 60
            options.output.write_text(json.dumps(results, indent=1) + "\n")
    print(report.text(results))
    rows = [figures for section in results["sections"].values() for figures in section.values()]
    return int(any("failed" in figures or "fault" in figures for figures in rows))


def publish(options: argparse.Namespace) -> int:
    results = json.loads(options.results.read_text())
    for name, rows in list(results["sections"].items()):
        if reason := report.why_unpublished(name, rows):
            print(f"{name} is not published, as {reason}", file=sys.stderr)
            del results["sections"][name]
    report.publish(results, options.page, options.readme)
    return 0


def write(options: argparse.Namespace) -> int:
    name = options.workload
    workload = FURTHER[name](options.scale) if name in FURTHER else (STANDARD | LARGE_TEMPLATES)[name]()
    workload.write(options.folder)
    return 0


def main() -> int:
    results = ROOT / "build/bench.json"
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    commands = parser.add_subparsers(required=True)

    listing = "\n".join(f"  {name}: {' '.join(section.workloads)}" for name, section in SECTIONS.items())
    command = commands.add_parser(
        "run",
        help="measure, print the tables and save the figures",
        epilog=f"sections and their workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_argument("names", nargs="*", metavar="NAME", help="a section or a workload (default: all)")
    command.add_argument("-o", "--output", type=Path, default=results)
    command.set_defaults(action=run)

    command = commands.add_parser("publish", help="put saved figures into the page and the README, and draw the chart")
    command.add_argument("results", nargs="?", type=Path, default=results)
    command.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    command.add_argument("--readme", type=Path, default=ROOT / "README.md")
    command.set_defaults(action=publish)

    command = commands.add_parser("write", help="write one workload's files, to profile it")
    command.add_argument("workload", choices=[*STANDARD, *LARGE_TEMPLATES, *FURTHER])
    command.add_argument("folder", type=Path)
    command.add_argument("--scale", type=int, default=1, help="for the workloads of the section `scaling`")
    command.set_defaults(action=write)

    options = parser.parse_args()
    try:
        return int(options.action(options))
    except OSError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    sys.exit(main())
