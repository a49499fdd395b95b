"""The best answers of queries with variables, in one knowledge base."""

import ctypes
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from lrnn import capi
from lrnn.answers import Answers, constant_of, pattern_of, variables_of
from lrnn.data import Data, Files, Text
from lrnn.errors import InputError
from lrnn.grounded import IDLE_PARTS, Grounded, add_source
from lrnn.inputs import Source, examples_of
from lrnn.instance import Instance
from lrnn.spelling import words_of

SEVERAL = "the best answers are found in one knowledge base, but X has several examples"
EXAMPLES_OF_FOLDER = [
    f"{name}.txt{end}" for name in ("testExamples", "examples", "trainExamples") for end in ("", ".gz")
]


def source_of(X: Any) -> Source:
    return X.source if isinstance(X, Grounded) else examples_of(X).source


def with_queries(source: Source, patterns: Sequence[str], stack: ExitStack) -> Files | Text:
    """The facts of `source`, and these queries in place of its own."""
    if isinstance(source, Data):
        if len(source) > 1:
            raise InputError(SEVERAL)
        facts = source.text().examples
        return Text(facts, "".join(f"{facts.partition(' :- ')[0]} :- {pattern}.\n" for pattern in patterns))
    queries = "".join(f"{pattern}.\n" for pattern in patterns)
    if isinstance(source, Text):
        return Text(source.examples, queries)
    examples = Path(source.examples)
    if examples.is_dir():
        examples = next((path for name in EXAMPLES_OF_FOLDER if (path := examples / name).exists()), examples)
    asked = Path(stack.enter_context(tempfile.TemporaryDirectory()), "queries.txt")
    asked.write_text(queries, encoding="utf-8")
    return Files(examples, asked)


def open_data(instance: Instance, source: Source, stack: ExitStack) -> int:
    handle: int = instance.call("data_new", instance.handle)
    borrowed: list[object] = [source]
    stack.callback(instance.free_data, handle, borrowed)
    add_source(instance, handle, source, borrowed)
    return handle


def find_best(instance: Instance, X: Any, queries: Sequence[Any], count: int, known: Any) -> list[Answers]:
    if not 1 <= count < 2**32:
        raise InputError(f"k is the number of answers to each query, from 1, and not {count!r}")
    patterns = [pattern_of(query) for query in queries]
    found: list[tuple[int, int, bytes, float]] = []

    def take(_: object, query: int, answer: Any, value: Any) -> int:
        found.append((query, answer.contents.example, answer.contents.text, value[0]))
        return 0

    instance.check_fitted()
    with ExitStack() as stack:
        asked = with_queries(source_of(X), patterns, stack)
        others = [known] if isinstance(known, str | os.PathLike | Source | Grounded) else known
        handles = [open_data(instance, source_of(other), stack) for other in others]
        array = (ctypes.c_void_p * len(handles))(*handles)
        arguments = open_data(instance, asked, stack), count, array, len(handles), capi.AnswerCallback(take), None
        instance.call_long("data_top", *arguments, unwanted=(*IDLE_PARTS, "underivable-query"))
    places, constant = [variables_of(pattern) for pattern in patterns], cache(constant_of)
    answers = [Answers(columns=[*own, "value"]) for own in places]
    for query, example, text, value in found:
        if example:
            raise InputError(SEVERAL)
        words = words_of(capi.decode(text))
        answers[query].append((*(constant(words[at]) for at in places[query].values()), value))
    return answers
