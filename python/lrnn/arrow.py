"""Reads Parquet, Arrow files, DuckDB and data frames for the importer, and hands it their columns as Arrow buffers.

The importer runs as a child process, and asks for each such input over a socket. compiler/import/arrow.c is the other
end, and describes the messages.
"""

import datetime
import os
import socket
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

from lrnn.errors import InputError

FRAME_PREFIX = "frame:"
PARQUET_ENDINGS = (".parquet", ".pq")
FILE_ENDINGS = (*PARQUET_ENDINGS, ".feather", ".arrow")


class Kind(IntEnum):
    """How a column travels. The numbers are those of arrow.c."""

    INT64, UINT64, FLOAT32, FLOAT64, BOOLEAN, DATE, TIMESTAMP, UTC_TIMESTAMP = range(8)
    TEXT, DECIMAL, BINARY, NESTED = range(8, 12)


@dataclass(frozen=True)
class ForeignKey:
    columns: Sequence[str]
    parent: str
    parent_columns: Sequence[str]


@dataclass(frozen=True)
class Source:
    """A table that is read only if the importer wants it."""

    name: str
    read: Callable[[], Any]
    key: Sequence[str] = ()
    foreign_keys: Sequence[ForeignKey] = ()
    why_left_out: str = ""


# ---- Frames and files ----


def pandas_array(values: Any) -> Any:
    """The array of a pandas column, in Arrow. Left to itself, Arrow would lose the meaning of some types."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(values.dtype, pd.SparseDtype):
        return pa.array(values.to_dense(), from_pandas=True)
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.to_timestamp()
    elif isinstance(values.dtype, pd.CategoricalDtype):
        categories = values.categories
        if isinstance(categories, pd.IntervalIndex) or (categories.dtype.kind in "iu" and not values.ordered):
            values = values.rename_categories(str)
    array = pa.array(pd.Series(values, dtype=values.dtype), from_pandas=True)
    if pa.types.is_date(array.type) and any(isinstance(value, datetime.datetime) for value in values):
        return pa.array(pd.to_datetime(values), from_pandas=True)  # a date among them has cut the others to their day
    return array


def from_pandas(frame: Any) -> Any:
    """Levels of the index that have names become the first columns. Another index only counts the rows."""
    import pyarrow as pa

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    arrays = []
    for name, column in columns:
        try:
            arrays.append(pandas_array(column.array))
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"the column {name!r} has values of several types; give it one ({error})") from None
    return pa.table(arrays, names=[str(name) for name, _ in columns])


def as_pandas_had_it(table: Any, metadata: Mapping[str, Any]) -> Any:
    """Periods and whole categories are stored as numbers, the index last, and a range as an index only by its ends."""
    import pyarrow as pa

    for stored in metadata.get("columns", ()):
        name, kind = stored.get("field_name"), str(stored.get("numpy_type"))
        if name not in table.column_names:
            continue
        has_categories = stored.get("pandas_type") == "categorical" and not stored["metadata"].get("ordered")
        if kind.startswith("period"):
            import pandas as pd

            periods = pd.PeriodDtype(kind).__from_arrow__(table[name])
            table = table.set_column(table.column_names.index(name), name, pandas_array(periods))
        elif has_categories and pa.types.is_integer(table[name].type):
            table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.string()))
    index = []
    for level in metadata.get("index_columns", ()):
        if isinstance(level, str):
            index += [level] * (level in table.column_names)
        elif level.get("name") is not None and (name := str(level["name"])) not in table.column_names:
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == table.num_rows:  # else it is that of one part of a folder
                table = table.append_column(name, pa.array(numbers, pa.int64()))
                index.append(name)
    named = [name for name in index if not name.startswith("__index_level_")]
    return table.select([*named, *(name for name in table.column_names if name not in index)]) if index else table


def from_file(path: Path) -> Any:
    import pyarrow.feather
    import pyarrow.parquet

    is_parquet = path.suffix.lower() in PARQUET_ENDINGS
    table = pyarrow.parquet.read_table(path) if is_parquet else pyarrow.feather.read_table(path)
    return as_pandas_had_it(table, table.schema.pandas_metadata or {})


def as_table(frame: Any) -> Any:
    import pyarrow as pa

    pandas = sys.modules.get("pandas")
    if isinstance(frame, str | os.PathLike):
        return from_file(Path(frame))
    if pandas and isinstance(frame, pandas.DataFrame):
        return from_pandas(frame)
    frame = frame.collect() if hasattr(type(frame), "collect") else frame
    is_frame = hasattr(frame, "__arrow_c_stream__") and getattr(frame, "ndim", 2) == 2
    if not is_frame and not isinstance(frame, Mapping):
        raise InputError(f"it is a {type(frame).__name__}, and not a data frame, an Arrow table or a Parquet file")
    return pa.table(frame)


# ---- DuckDB ----


def duckdb_sources(connection: Any) -> list[Source]:
    def rows(query: str, *values: object) -> list[Any]:
        return list(connection.execute(query, values).fetchall())

    def read(name: str) -> Any:
        quoted = ".".join('"' + part.replace('"', '""') + '"' for part in (database, schema, name))
        return as_table(connection.sql(f"SELECT * FROM {quoted}"))

    ((database, schema),) = rows("SELECT current_database(), current_schema()")
    constraints = rows(
        "SELECT table_name, constraint_type, constraint_column_names, referenced_table, referenced_column_names"
        " FROM duckdb_constraints() WHERE database_name = ? AND schema_name = ? ORDER BY constraint_index",
        database,
        schema,
    )
    listed = rows(
        "SELECT table_name, table_schema, table_type, table_catalog = 'temp' FROM information_schema.tables"
        " WHERE table_catalog IN (?, 'temp') ORDER BY table_schema, table_name",
        database,
    )
    sources = []
    for name, its_schema, kind, is_temporary in listed:
        own = [row[1:] for row in constraints if row[0] == name]
        key = next((columns for what, columns, *_ in own if what == "PRIMARY KEY"), ())
        links = [ForeignKey(*link) for what, *link in own if what == "FOREIGN KEY"]
        if is_temporary:
            sources.append(Source(f"temp.{name}", list, why_left_out="it is temporary"))
        elif its_schema != schema:
            sources.append(Source(f"{its_schema}.{name}", list, why_left_out=f"it is not in the schema '{schema}'"))
        else:
            sources.append(Source(name, partial(read, name), key, links, "it is a view" if kind == "VIEW" else ""))
    return sources


def is_duckdb_connection(thing: object) -> bool:
    duckdb = sys.modules.get("duckdb")
    return duckdb is not None and isinstance(thing, duckdb.DuckDBPyConnection)


@contextmanager
def opened(path: str, frames: Mapping[str, Any]) -> Iterator[list[Source]]:
    """The tables of one input of the importer."""
    name = path.removeprefix(FRAME_PREFIX)
    if path.startswith(FRAME_PREFIX) and is_duckdb_connection(frames[name]):
        yield duckdb_sources(frames[name])
    elif path.startswith(FRAME_PREFIX):
        yield [Source(name, partial(as_table, frames[name]))]
    elif not Path(path).exists():
        raise InputError("there is no such file")
    elif Path(path).suffix.lower() in FILE_ENDINGS:
        yield [Source(Path(path).stem, partial(from_file, Path(path).absolute()))]
    else:
        import duckdb

        with duckdb.connect(Path(path).absolute(), read_only=True) as connection:
            yield duckdb_sources(connection)


# ---- Columns ----


def seconds_in(months: int, days: int, nanoseconds: int) -> float:
    """As PostgreSQL counts them: a year has 365.25 days, and a further month 30."""
    years = int(months / 12)
    return (years * 365.25 + (months - 12 * years) * 30 + days) * 86400 + nanoseconds / 1e9


def plain(column: Any) -> tuple[Kind, Any]:
    """The column as one array, in the type in which its kind travels."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.type == pa.uuid():
        return plain(pa.chunked_array([[value and str(value) for value in column.to_pylist()]], pa.string()))
    if isinstance(column.type, pa.BaseExtensionType):
        return plain(pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type))
    types, its = pa.types, column.type
    if types.is_dictionary(its):
        # Arrow cannot look up views of strings, which Polars makes.
        values = pa.large_string() if types.is_string_view(its.value_type) else its.value_type
        return plain(column.cast(pa.dictionary(its.index_type, values)).cast(values))
    if types.is_duration(its):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[its.unit]
        return plain(pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), float(per_second)))
    if types.is_interval(its):
        return plain(pa.chunked_array([[value and seconds_in(*value) for value in column.to_pylist()]], pa.float64()))
    if types.is_timestamp(its):
        column = pc.floor_temporal(column.cast(pa.timestamp("ns")), unit="microsecond") if its.unit == "ns" else column
        column = column.cast(pa.timestamp("us")).cast(pa.int64())
        return Kind.UTC_TIMESTAMP if its.tz else Kind.TIMESTAMP, column.combine_chunks()
    texts = (types.is_string, types.is_large_string, types.is_string_view, types.is_time, types.is_null)
    binaries = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)
    for tests, kind, wanted in (
        ([types.is_signed_integer], Kind.INT64, pa.int64()),
        ([types.is_unsigned_integer], Kind.UINT64, pa.uint64()),
        ([types.is_float64], Kind.FLOAT64, pa.float64()),
        ([types.is_floating], Kind.FLOAT32, pa.float32()),
        ([types.is_boolean], Kind.BOOLEAN, pa.int64()),
        ([types.is_date], Kind.DATE, pa.date64()),
        ([types.is_decimal], Kind.DECIMAL, pa.large_string()),
        (texts, Kind.TEXT, pa.large_string()),
        (binaries, Kind.BINARY, pa.large_binary()),
    ):
        if any(test(its) for test in tests):
            return kind, column.cast(wanted).combine_chunks()
    return Kind.NESTED, None


class Messages:
    """Writes to the importer."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def number(self, number: int) -> None:
        self.connection.sendall(number.to_bytes(8, sys.byteorder))

    def buffer(self, content: Any) -> None:
        self.number(len(content))
        self.connection.sendall(content)

    def text(self, text: str) -> None:
        self.buffer(text.encode(errors="replace"))

    def texts(self, texts: Sequence[str]) -> None:
        self.number(len(texts))
        for text in texts:
            self.text(text)

    def column(self, name: str, kind: Kind, array: Any) -> None:
        self.text(name)
        self.number(kind)
        if kind != Kind.NESTED:
            self.number(array.offset)
            for buffer in array.buffers():
                self.buffer(buffer or b"")

    def table(self, source: Source) -> None:
        try:
            table = source.read()
            columns = [plain(column) for column in table.columns]
        except Exception as error:  # of whichever library reads it
            self.text(problem(error))
            return
        self.text("")
        self.number(table.num_rows)
        self.number(len(columns))
        for name, column in zip(table.column_names, columns, strict=True):
            self.column(name, *column)
        self.texts(source.key)
        self.number(len(source.foreign_keys))
        for link in source.foreign_keys:
            self.text(link.parent)
            self.texts(link.columns)
            self.texts(link.parent_columns)


def problem(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"reading it needs a package: pip install {str(error.name).partition('.')[0]}"
    return " ".join(str(error).split()) or type(error).__name__


def serve(connection: socket.socket, frames: Mapping[str, Any]) -> None:
    """Answers the importer until it ends."""
    out = Messages(connection)

    def answer(path: str) -> None:
        with opened(path, frames) as sources:
            out.text("")
            out.number(len(sources))
            for source in sources:
                out.text(source.name)
                out.text(source.why_left_out)
                if connection.recv(1) == b"\1":
                    out.table(source)

    while length := int.from_bytes(connection.recv(8, socket.MSG_WAITALL), sys.byteorder):
        try:
            answer(os.fsdecode(connection.recv(length, socket.MSG_WAITALL)))
        except ConnectionError:
            return  # it has stopped, and says why itself
        except Exception as error:
            out.text(problem(error))
