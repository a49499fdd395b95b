"""runtime/lrnn.h, declared for ctypes."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from lrnn.errors import CompileError, InputError, NumericError
from lrnn.programs import announce_cuda_wheels

VERSION = 1
EVERY_EXAMPLE = 2**32 - 1
HOST_ARRAYS = -1
ENDS_IN_SIGMOID, ENDS_IN_SOFTMAX = 1, 2
EXCEPTIONS: dict[int, type[BaseException]] = {
    1: InputError,
    2: MemoryError,
    3: NumericError,
    4: OSError,
    5: KeyboardInterrupt,
}


class Progress(Structure):
    _fields_ = (
        ("phase", c_int),
        *((name, c_uint32) for name in ("run", "epoch", "epochs")),
        ("ends_epoch", c_int),
        *((name, c_double) for name in ("done", "total", "loss", "validation_loss", "rate")),
        ("plan", c_char_p),
    )


class WeightInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("rows", c_uint32),
        ("columns", c_uint32),
        ("is_learnable", c_int),
        ("is_known", c_int),
    )


class Column(Structure):
    _fields_ = (("numbers", c_void_p), ("names", POINTER(c_char_p)), ("name_count", c_size_t))


class Table(Structure):
    _fields_ = (
        ("predicate", c_char_p),
        ("row_count", c_size_t),
        ("examples", c_void_p),
        ("arguments", POINTER(Column)),
        ("arity", c_size_t),
        ("values", c_void_p),
        ("value_size", c_size_t),
    )


class QueryInfo(Structure):
    _fields_ = (
        ("text", c_char_p),
        ("target", POINTER(c_double)),
        ("example", c_uint32),
        ("size", c_uint32),
        ("is_derivable", c_int),
        ("part", c_uint32),
    )


class ExplainOptions(Structure):
    _fields_ = (
        ("query", c_char_p),
        *((name, c_uint32) for name in ("example", "element", "depth", "breadth", "steps", "facts")),
    )


class Subset(Structure):
    _fields_ = (("data", c_void_p), ("queries", c_void_p), ("count", c_size_t))


class GpuPass(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("gpu", "inputs", "weights")),
        ("batch", c_size_t),
        ("seed", c_uint64),
        ("name", c_uint64),
        ("stream", c_void_p),
    )


ProgressCallback = CFUNCTYPE(c_int, c_void_p, POINTER(Progress))
WarningCallback = CFUNCTYPE(None, c_void_p, c_char_p, c_char_p, c_char_p)
ValueCallback = CFUNCTYPE(c_int, c_void_p, POINTER(QueryInfo), POINTER(c_double))
AnswerCallback = CFUNCTYPE(c_int, c_void_p, c_size_t, POINTER(QueryInfo), POINTER(c_double))
StartCallback = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_uint32), c_size_t)

# The result, then the arguments. Handles and arrays of numbers are plain addresses.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "instance_new": (c_void_p,),
    "instance_free": (None, c_void_p),
    "instance_status": (c_int, c_void_p),
    "instance_message": (c_char_p, c_void_p),
    "instance_describe": (c_char_p, c_void_p),
    "instance_set_option": (c_int, c_void_p, c_char_p, c_char_p),
    "instance_set_callbacks": (None, c_void_p, ProgressCallback, WarningCallback, c_void_p),
    "weight_count": (c_size_t, c_void_p),
    "weight_at": (c_int, POINTER(WeightInfo), c_void_p, c_size_t),
    "weight_key": (c_char_p, c_void_p, c_size_t),
    "weight_read": (c_int, c_void_p, c_size_t, c_void_p, c_char_p),
    "weight_write": (c_int, c_void_p, c_char_p, c_void_p, c_size_t),
    "weight_gradient": (c_int, c_void_p, c_size_t, c_void_p, c_char_p),
    "weights_save": (c_int, c_void_p, c_char_p),
    "weights_load": (c_int, c_void_p, c_char_p),
    "weights_import": (c_int, c_void_p, c_void_p, c_char_p),
    "weights_reset": (c_int, c_void_p),
    "weights_settle_embeddings": (c_int, c_void_p),
    "weights_keep_member": (c_int, c_void_p, c_size_t),
    "member_count": (c_size_t, c_void_p),
    "has_dropout": (c_int, c_void_p),
    "weights_find_random": (c_char_p, c_void_p),
    "data_new": (c_void_p, c_void_p),
    "data_free": (None, c_void_p),
    "data_add_files": (c_int, c_void_p, c_char_p, c_char_p),
    "data_add_text": (c_int, c_void_p, c_char_p, c_char_p),
    "data_add_facts": (c_int, c_void_p, POINTER(Table)),
    "data_add_queries": (c_int, c_void_p, POINTER(Table)),
    "data_ground": (c_int, c_void_p),
    "data_show": (c_int, c_void_p, c_char_p, ValueCallback, c_void_p),
    "data_explain": (c_char_p, c_void_p, POINTER(ExplainOptions)),
    "data_top": (c_int, c_void_p, c_uint32, POINTER(c_void_p), c_size_t, AnswerCallback, c_void_p),
    "data_query_count": (c_size_t, c_void_p),
    "data_queries": (c_int, POINTER(QueryInfo), c_void_p, c_size_t, c_size_t),
    "data_endings": (c_int, c_void_p, c_void_p, c_size_t, c_size_t),
    "data_weigh_queries": (c_int, c_void_p, c_void_p, c_size_t),
    "data_set_start_callback": (None, c_void_p, StartCallback, c_void_p),
    "start_write_weight": (c_int, c_void_p, c_char_p, c_void_p, c_size_t),
    "subset_size": (c_size_t, POINTER(Subset)),
    "subset_predict_with_dropout": (c_int, c_void_p, c_size_t, POINTER(Subset), c_uint64),
    "subset_predict_with_logits": (c_int, c_void_p, c_void_p, c_size_t, POINTER(Subset)),
    "subset_spread": (c_int, c_void_p, c_size_t, POINTER(Subset)),
    "subset_score": (c_char_p, POINTER(Subset), c_void_p, c_size_t),
    "subset_fit": (c_char_p, POINTER(Subset), POINTER(Subset)),
    "subset_cross_validate": (c_char_p, POINTER(Subset), c_void_p),
    "subset_epoch": (c_int, POINTER(c_double), POINTER(Subset)),
    "subset_backward_with_dropout": (c_int, c_void_p, POINTER(Subset), c_void_p, c_size_t, c_uint64),
    "layer_new": (c_void_p, POINTER(Subset), c_void_p, c_size_t),
    "layer_free": (None, c_void_p),
    "layer_forward": (c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_uint64),
    "layer_backward": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t, c_uint64),
    "gpu_new": (c_void_p, c_void_p, c_int, c_void_p, c_size_t),
    "gpu_free": (None, c_void_p),
    "layer_forward_on_gpu": (c_int, c_void_p, c_void_p, POINTER(GpuPass)),
    "layer_backward_on_gpu": (c_int, c_void_p, c_void_p, c_void_p, POINTER(GpuPass), c_void_p),
}


@cache
def load(path: Path) -> ctypes.CDLL:
    announce_cuda_wheels()
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise CompileError(f"cannot load the compiled model: {error}") from None
    if (version := library.lrnn_api_version()) != VERSION:
        raise CompileError(f"lrnnc has version {version} of the C API, but this package needs {VERSION}")
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, f"lrnn_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def encode(text: str) -> bytes:
    if "\0" in text:
        raise InputError(f"a NUL character follows {text[: text.index(chr(0))][-40:]!r}")
    return text.encode("utf-8", "surrogateescape")


def decode(text: bytes | None) -> str:
    return (text or b"").decode("utf-8", "surrogateescape")
