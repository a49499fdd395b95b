"""Diagnostics of the compiler and the runtime, as exceptions and warnings."""

import linecache
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

HEADLINE = re.compile(r"^(?! +\d* \|)(?:(.*?):(\d+):(\d+): |[^:\n]*: )?(error|warning): (.*)$", re.MULTILINE)
WARNING_NAME = re.compile(r"\[-W(?:error=)?([\w-]+)\]")
PRINTED_NAME = "objects.lrnn"  # of a template that was printed from objects
PRINTED_PLACE = re.compile(r"(?<![\w/.-])objects\.lrnn:(\d+):\d+(?:(: .*\n)( *\1)(?= \|))?")
Origin = tuple[str, int]  # a Python file and a line


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning, with its place. For a template of objects, the place is a line of Python."""

    severity: str  # "error" or "warning"
    message: str
    file: str | None
    line: int | None
    column: int | None
    text: str  # as printed, with the source line and any notes


def diagnostics_in(printed: str) -> list[Diagnostic]:
    found = list(HEADLINE.finditer(printed))
    ends = [match.start() for match in found[1:]] + [len(printed)]
    return [
        Diagnostic(m[4], m[5], m[1], m[2] and int(m[2]), m[3] and int(m[3]), printed[m.start() : end].rstrip())  # type: ignore[arg-type]
        for m, end in zip(found, ends, strict=False)
    ]


class Error(Exception):
    """The base of this package's exceptions."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The errors in the message, with their places."""
        return [found for found in diagnostics_in(str(self)) if found.severity == "error"]


class CompileError(Error):
    """The template is wrong, or could not be built."""


class InputError(Error, ValueError):
    """Data, weights or options do not fit the template."""


class NotFittedError(InputError, AttributeError):
    """Weights are still random. Where scikit-learn is installed, this is also its NotFittedError."""

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted, self.args


def not_fitted(message: str) -> NotFittedError:
    """scikit-learn takes long to import, so its class becomes a base only when there is something to raise."""
    try:
        from sklearn.exceptions import NotFittedError as Theirs
    except ImportError:
        return NotFittedError(message)
    both: type[NotFittedError] = type("NotFittedError", (NotFittedError, Theirs), {"__module__": __name__})
    return both(message)


class NumericError(Error, ArithmeticError):
    """A value became NaN."""


class LrnnWarning(UserWarning):
    """A warning of the compiler or the runtime."""

    @property
    def name(self) -> str | None:
        """Such as `singleton-variable`."""
        match = WARNING_NAME.search(str(self))
        return match[1] if match else None


def caller() -> tuple[FrameType, int]:
    """The frame that called into this package, and how far above this function's caller it is."""
    frame, distance = sys._getframe(1), 0
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "lrnn":
        frame, distance = frame.f_back, distance + 1
    return frame, distance


def origin() -> Origin:
    frame, _ = caller()
    return frame.f_code.co_filename, frame.f_lineno


def relocated(message: str, origins: Sequence[Origin]) -> str:
    """Points a message about a printed template at the Python lines that made it. Both lines are then quoted."""

    def place(match: re.Match[str]) -> str:
        file, line = origins[min(int(match[1]), len(origins)) - 1]
        if not match[2]:
            return f"{file}:{line}:1"
        source, width = linecache.getline(file, line).strip(), len(match[3])
        return f"{file}:{line}:1{match[2]}" + (source and f"{line:{width}} | {source}\n") + " " * width

    return PRINTED_PLACE.sub(place, message) if origins else message


def warn(text: str) -> None:
    """Warn at the line that called into this package."""
    warnings.warn(text, LrnnWarning, stacklevel=caller()[1] + 1)


def warn_of(printed: str) -> None:
    for found in diagnostics_in(printed):
        warn(found.text)
