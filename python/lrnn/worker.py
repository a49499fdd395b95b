"""Runs a call on another thread while this one waits: only a main thread that is not in C sees Ctrl-C.

Each calling thread keeps its worker, since starting a thread would take longer than a small call does."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_own = threading.local()


def _worker() -> ThreadPoolExecutor:
    if getattr(_own, "process", None) != os.getpid():  # threads do not survive a fork
        _own.worker, _own.process = ThreadPoolExecutor(1, "lrnn"), os.getpid()
    worker: ThreadPoolExecutor = _own.worker
    return worker


def run_aside(work: Callable[[], None], on_failure: Callable[[BaseException], None]) -> None:
    """Never returns while `work` runs, as that borrows the caller's arrays. An early interrupt cancels it."""
    finished, is_interrupted = threading.Event(), False
    claims: dict[str, str] = {}  # setdefault is atomic, so one side alone decides whether the work starts

    def run() -> None:
        try:
            if claims.setdefault("work", "worker") == "worker":
                work()
        except BaseException as failure:
            on_failure(failure)
        finished.set()

    while True:
        try:
            if not is_interrupted:
                _worker().submit(run)
            elif claims.setdefault("work", "caller") == "caller":
                return
            while not finished.wait(0.1):
                pass
            return
        except BaseException as failure:
            is_interrupted = True
            on_failure(failure)
