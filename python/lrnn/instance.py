"""An instance of the C API, with failures as exceptions, and long calls that Ctrl-C can stop."""

import json
import math
import re
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import CDLL
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn import capi
from lrnn.columns import array_of
from lrnn.errors import InputError, Origin, not_fitted, relocated, warn
from lrnn.worker import run_aside

Epoch = dict[str, Any]
Garbage = tuple[Callable[[int], None], int, object]  # what frees a handle, the handle, and what it borrows


def option_text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, list | tuple | np.ndarray):
        return (" " if all(isinstance(item, str) for item in value) else ",").join(map(str, value))
    return str(value)


class Listener:
    """Takes an instance's callbacks. They come on other threads, so it keeps warnings and exceptions for the caller."""

    def __init__(self) -> None:
        self.on_epoch: Callable[[Epoch], object] | None = None
        self.failure: BaseException | None = None
        self.warnings: list[tuple[str, str]] = []
        self.calling_back: int | None = None  # the thread
        self.plan = ""  # of the last training

    def progress(self, _: object, pointer: Any) -> bool:
        now = pointer.contents
        self.plan = capi.decode(now.plan) or self.plan
        if self.on_epoch and now.ends_epoch and not self.failure:
            validation = None if math.isnan(now.validation_loss) else now.validation_loss
            self.calling_back = threading.get_ident()
            try:
                self.on_epoch(
                    {
                        "run": now.run,
                        "epoch": now.epoch,
                        "lr": now.rate,
                        "loss": now.loss,
                        "validation_loss": validation,
                    }
                )
            except BaseException as failure:
                self.failure = failure
            self.calling_back = None
        return self.failure is not None

    def warning(self, _: object, name: bytes, place: bytes | None, text: bytes) -> None:
        kind, where = capi.decode(name), f"{capi.decode(place)}: " if place else ""
        self.warnings.append((kind, f"{where}warning: {capi.decode(text)} [-W{kind}]"))


def free_all(library: CDLL, dead: list[Garbage], instance: int | None = None) -> None:
    while dead:
        free, handle, _borrowed = dead.pop()
        free(handle)
    if instance:
        library.lrnn_instance_free(instance)


class Turn:
    """An instance serves one thread at a time. This is a class, since a generator is slow beside a layer's pass."""

    def __init__(self, listener: Listener) -> None:
        self.listener, self.lock, self.depth = listener, threading.RLock(), 0

    def __enter__(self) -> None:
        if self.listener.calling_back == threading.get_ident():
            raise RuntimeError("a model cannot be used from its own callback")
        self.lock.acquire()
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        self.lock.release()


class Instance:
    origins: Sequence[Origin] = ()  # of the template's lines, if it was printed from objects
    unwanted: tuple[str, ...] = ()  # the names of warnings that no call gives

    def __init__(self, path: Path) -> None:
        self.library = capi.load(path)
        self.handle = self.library.lrnn_instance_new()
        if not self.handle:
            raise MemoryError
        self._dead: list[Garbage] = []
        weakref.finalize(self, free_all, self.library, self._dead, self.handle).atexit = False
        self.check()
        self._options: dict[str, str | None] = {}
        self._listener = Listener()
        self._turn = Turn(self._listener)
        self._callbacks = capi.ProgressCallback(self._listener.progress), capi.WarningCallback(self._listener.warning)
        self.library.lrnn_instance_set_callbacks(self.handle, *self._callbacks, None)

    def turn(self) -> Turn:
        return self._turn

    def check(self) -> None:
        if status := self.library.lrnn_instance_status(self.handle):
            message = capi.decode(self.library.lrnn_instance_message(self.handle))
            raise capi.EXCEPTIONS[status](relocated(message, self.origins))

    def call(self, name: str, *arguments: object) -> Any:
        """Call a function that sets the instance's status."""
        with self.turn():
            result = getattr(self.library, f"lrnn_{name}")(*arguments)
            self.check()
            return result

    def call_briefly(self, name: str, *arguments: object) -> None:
        """For a function that returns the status and may warn, but is brief. The caller must have the turn."""
        self._listener.warnings = []
        if getattr(self.library, name)(*arguments):
            self.check()
        for _, text in self._listener.warnings:
            warn(relocated(text, self.origins))

    def call_long(
        self,
        name: str,
        *arguments: object,
        on_epoch: Callable[[Epoch], object] | None = None,
        unwanted: tuple[str, ...] = (),
    ) -> Any:
        """Like `call`, but Ctrl-C can stop it."""
        function, listener, results = getattr(self.library, f"lrnn_{name}"), self._listener, []

        def fail(failure: BaseException) -> None:
            listener.failure = failure

        with self.turn():
            listener.on_epoch, listener.failure, listener.warnings = on_epoch, None, []
            run_aside(lambda: results.append(function(*arguments)), fail)
            failure, listener.failure, listener.on_epoch = listener.failure, None, None
            for kind, text in listener.warnings:
                if kind not in (*unwanted, *self.unwanted) and (
                    not failure or kind == "checkpoint"
                ):  # which Ctrl-C was to save
                    warn(relocated(text, self.origins))
            if failure:
                raise failure
            self.check()
            return results[0]

    def free_data(self, handle: int, borrowed: object) -> None:
        self._free((self.library.lrnn_data_free, handle, borrowed))

    def free_layer(self, handle: int, data: object) -> None:
        self._free((self.library.lrnn_layer_free, handle, data))

    def free_gpu(self, handle: int) -> None:
        self._free((self.library.lrnn_gpu_free, handle, None))

    def _free(self, garbage: Garbage) -> None:
        """The collector may call this on any thread, in the middle of another call; then the freeing is put off."""
        self._dead.append(garbage)
        if self._turn.lock.acquire(blocking=False):
            try:
                if not self._turn.depth:
                    free_all(self.library, self._dead)
            finally:
                self._turn.lock.release()

    def set_options(self, options: Mapping[str, object]) -> None:
        """Makes these the only options. Unchanged ones are not set again, which would restart the optimiser."""
        wanted = {name: None if value is None else option_text(value) for name, value in options.items()}
        for name in self._options.keys() - wanted.keys():
            self.call("instance_set_option", self.handle, capi.encode(name), None)
            del self._options[name]
        for name, value in wanted.items():
            if name not in self._options or self._options[name] != value:  # even None has its name checked
                self.call(
                    "instance_set_option", self.handle, capi.encode(name), None if value is None else capi.encode(value)
                )
                self._options[name] = value

    def describe(self) -> dict[str, Any]:
        return dict(json.loads(self.call("instance_describe", self.handle)))

    def option(self, name: str) -> str | None:
        """As the caller or the template has set it."""
        return next(option["value"] for option in self.describe()["options"] if option["name"] == name)  # type: ignore[no-any-return]

    @cached_property
    def shapes(self) -> dict[tuple[str, int], tuple[int, int]]:
        """The rows and columns of each predicate, by its name and arity."""
        return {(p["name"], p["arity"]): tuple(p["shape"]) for p in self.describe()["predicates"]}

    @cached_property
    def probabilities(self) -> set[tuple[str, int]]:
        """The predicates whose values lie from 0 to 1, whatever the weights and the facts."""
        bounded = (p for p in self.describe()["predicates"] if None not in p["range"])
        return {(p["name"], p["arity"]) for p in bounded if p["range"][0] >= 0 and p["range"][1] <= 1}

    def template_weights(self) -> set[str]:
        """The names of the weights before those of embedded atoms, which may be very many."""
        names, info = set[str](), capi.WeightInfo()
        for index in range(self.library.lrnn_weight_count(self.handle)):
            self.call("weight_at", info, self.handle, index)
            if (name := capi.decode(info.name)).endswith("]"):
                break
            names.add(name)
        return names

    def training_device(self) -> str | None:
        """The one that the last training said that it took."""
        said = re.findall(r" --device (cpu|cuda|opencl)\b", self._listener.plan)
        return said[-1] if said else None

    def member_count(self) -> int:
        with self.turn():
            return int(self.library.lrnn_member_count(self.handle))

    def random_weight(self) -> str | None:
        """The name of one that was never trained, loaded or assigned."""
        with self.turn():
            return capi.decode(self.library.lrnn_weights_find_random(self.handle)) or None

    def check_fitted(self) -> None:
        if (name := self.random_weight()) and self.option("random-weights") != "true":
            raise not_fitted(
                f"this model is not fitted: its weight {name!r} is still random. "
                "Call `fit` or `load` first, or give random_weights=True"
            )


class Weights(Mapping[str, NDArray[np.float64]]):
    """A model's weights by name, as read-only copies of the shape (rows, columns). Assign to a name to change one."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._known: dict[str, capi.WeightInfo] = {}

    def _infos(self) -> dict[str, capi.WeightInfo]:
        instance = self._instance
        with instance.turn():
            for index in range(len(self._known), instance.library.lrnn_weight_count(instance.handle)):
                info = capi.WeightInfo()
                instance.call("weight_at", info, instance.handle, index)
                self._known[capi.decode(info.name)] = info
        return self._known

    def _read(self, function: str, name: str) -> NDArray[np.float64]:
        info = self._infos()[name]
        values = np.empty((info.rows, info.columns))
        self._instance.call(function, values.ctypes.data, values.size, self._instance.handle, capi.encode(name))
        return values

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        values = self._read("weight_read", name)
        values.flags.writeable = False  # a change to the copy would be lost
        return values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        array, info = np.ascontiguousarray(array_of(values), np.float64), self._infos().get(name)
        if info and array.squeeze().shape != tuple(extent for extent in (info.rows, info.columns) if extent != 1):
            raise InputError(f"the weight {name!r} has the shape {info.rows, info.columns}, not {array.shape}")
        self._instance.call("weight_write", self._instance.handle, capi.encode(name), array.ctypes.data, array.size)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._infos()))

    def __len__(self) -> int:
        return len(self._infos())

    def __repr__(self) -> str:
        return f"Weights({ {name: (info.rows, info.columns) for name, info in self._infos().items()} })"

    def known_names(self) -> list[str]:
        """All but the embedded atoms that were only met in data."""
        instance, info, names = self._instance, capi.WeightInfo(), []
        for index, name in enumerate(self):
            instance.call("weight_at", info, instance.handle, index)
            if info.is_known:
                names.append(name)
        return names

    def is_learnable(self, name: str) -> bool:
        return bool(self._infos()[name].is_learnable)

    def gradient(self, name: str) -> NDArray[np.float64]:
        """What the last `Grounded.backward` found."""
        return self._read("weight_gradient", name)
