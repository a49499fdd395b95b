"""`lrnn.from_tables` and `lrnn import`, on synthetic tables."""

import datetime
import decimal
import gc
import os
import random
import re
import socket
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import common
import duckdb
import lrnn
import numpy as np
import pandas as pd
import polars as pl
import postgresql
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import support
from lrnn import arrow

SCHEMA = """
CREATE TABLE customers (
    id INTEGER PRIMARY KEY, town TEXT, age DOUBLE PRECISION, member BOOLEAN, asked DATE, gone BOOLEAN);
CREATE TABLE orders (customer_id INTEGER REFERENCES customers (id), price DOUBLE PRECISION, placed TIMESTAMP);
"""
OPTIONS = {"target": "gone", "split": (60, 20, 20), "time": {"customers": "asked", "orders": "placed"}}


def shop(count=40):
    draw = np.random.default_rng(0)
    start = pd.Timestamp("2024-01-01")
    customers = {
        "id": np.arange(count) * 3,
        "town": draw.choice(["Oslo", "Zürich", "Le Havre", None], count),
        "age": np.where(draw.random(count) < 0.2, np.nan, draw.integers(20, 60, count)),
        "member": draw.random(count) < 0.5,
        "asked": (start + pd.to_timedelta(draw.integers(100, 200, count), "D")).date,
        "gone": draw.random(count) < 0.5,
    }
    orders = {
        "customer_id": draw.integers(count, size=4 * count) * 3,
        "price": draw.lognormal(size=4 * count),
        "placed": start + pd.to_timedelta(draw.integers(200 * 86400, size=4 * count), "s"),
    }
    return {"customers": pd.DataFrame(customers), "orders": pd.DataFrame(orders)}


class TablesCase(common.TestCase):
    def imported(self, tables, **options):
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            imported = lrnn.from_tables(tables, **options)
        self.notes = "\n".join(str(note.message) for note in notes)
        return imported

    def command(self, *arguments, **options):
        return support.run(sys.executable, "-m", "lrnn", "import", *arguments, cwd=self.folder, **options)

    def cells(self, frame):
        """The rows as the importer has read them."""
        with open(self.folder / "printed", "w+b") as printed:
            self.assertEqual(lrnn.tables.run_importer(["frame:t", "--print"], {"t": frame}, printed), 0)
            printed.seek(0)
            return pd.read_csv(printed, dtype=str, keep_default_na=False).drop(columns="line").to_dict("list")


class Sources(TablesCase):
    def sources(self, frames):
        for kind in "csv", "parquet", "feather":
            (self.folder / kind).mkdir()
            for name, frame in frames.items():
                options = {} if kind == "feather" else {"index": False}
                getattr(frame, f"to_{kind}")(self.folder / kind / f"{name}.{kind}", **options)
            yield kind, self.folder / kind
        yield "pandas", frames
        yield "pandas with an index", {**frames, "customers": frames["customers"].set_index("id")}
        yield "polars", {name: pl.from_pandas(frame).lazy() for name, frame in frames.items()}
        yield (
            "mixed",
            {"customers": self.folder / "csv/customers.csv", "orders": self.folder / "parquet/orders.parquet"},
        )

        with closing(sqlite3.connect(self.folder / "shop.db")) as connection:
            connection.executescript(SCHEMA)
            for name, frame in frames.items():
                frame.to_sql(name, connection, if_exists="append", index=False)
        yield "sqlite", self.folder / "shop.db"

        with duckdb.connect(self.folder / "shop.duckdb") as connection:
            connection.execute(SCHEMA)
            for name in frames:
                connection.execute(
                    f"INSERT INTO {name} FROM read_parquet(?)", [f"{self.folder}/parquet/{name}.parquet"]
                )
            yield "duckdb connection", connection
        yield "duckdb", self.folder / "shop.duckdb"

        self.require(postgresql.program("initdb"))
        copies = "".join(f"\\copy {name} FROM '{self.folder}/csv/{name}.csv' CSV HEADER\n" for name in frames)
        yield "postgresql", postgresql.Server(self.addCleanup).database(SCHEMA + copies)

    def test_every_source_gives_the_same_weights(self):
        wanted = None
        for kind, source in self.sources(shop()):
            with self.subTest(kind):
                imported = self.imported(source, **OPTIONS)
                model = lrnn.Model(imported.template, epochs=2).fit(imported)
                weights = {name: value.tobytes() for name, value in model.weights.items()}
                wanted = wanted or weights
                self.assertEqual(weights, wanted)
        self.assertEqual(model.predict(imported.part("test")).shape, (7,))  # two cut-offs tie at the split


class Frames(TablesCase):
    PEOPLE = pd.DataFrame({"id": ["a", "b", "c"], "size": [1.0, 3.0, 2.0], "tall": ["no", "yes", None]})

    def test_values_arrive_exactly(self):
        moment = datetime.datetime(1969, 12, 31, 23, 59, 58, 250000)
        cases = [
            (0.1 + 0.2, pa.float64(), "0.30000000000000004"),
            (0.1, pa.float32(), "0.1"),
            (float("nan"), pa.float64(), ""),
            (-(2**53) - 1, pa.int64(), "-9007199254740993"),
            (2**64 - 1, pa.uint64(), "18446744073709551615"),
            (-7, pa.int8(), "-7"),
            (decimal.Decimal("12.50"), pa.decimal128(6, 2), "12.5"),
            (decimal.Decimal(100), pa.decimal128(6, 2), "100"),
            (4e15, pa.float64(), "4000000000000000"),
            ((-13, 1, 500_000_000), pa.month_day_nano_interval(), "-34063199.5"),
            (False, pa.bool_(), "false"),
            (moment.date(), pa.date32(), "1969-12-31"),
            (moment, pa.timestamp("ns"), "1969-12-31 23:59:58.250000"),
            (moment, pa.timestamp("ms", "Asia/Tokyo"), "1969-12-31 23:59:58.250000Z"),
            (datetime.timedelta(days=1, seconds=0.5), pa.duration("ms"), "86400.5"),
            (' a,"b"\nü ', pa.string(), 'a,"b"\nü'),
            ("x", pa.dictionary(pa.int8(), pa.string()), "x"),
            (b"\xff\0", pa.binary(), "xff00"),
            (b"\1" * 16, pa.uuid(), "01010101-0101-0101-0101-010101010101"),
            (None, pa.null(), ""),
        ]
        table = pa.table(
            {f"c{i}": pa.array([None] * 9 + [value, None], kind) for i, (value, kind, _) in enumerate(cases)}
        )
        wanted = {f"c{i}": [text, ""] for i, (*_, text) in enumerate(cases)}
        self.assertEqual(self.cells(table.slice(9)), wanted)
        self.assertEqual(self.cells(pa.concat_tables([table.slice(9, 1), table.slice(10)])), wanted)
        self.assertEqual(self.cells(table.slice(0, 0)), {name: [] for name in wanted})

    def test_the_types_of_pandas_and_polars(self):
        frame = pd.DataFrame({5: pd.array([1, None], "Int64"), "m": pd.period_range("2024-01", periods=2, freq="M")})
        self.assertEqual(self.cells(frame[::-1]), {"5": ["", "1"], "m": ["2024-02-01 00:00:00", "2024-01-01 00:00:00"]})
        moments = [datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 9)]
        frame = pd.DataFrame({"t": moments, "s": pd.arrays.SparseArray([0, 2]), "c": pd.cut([1, 9], [0, 5, 9])})
        wanted = {"t": ["2024-01-01 00:00:00", "2024-01-01 09:00:00"], "s": ["0", "2"], "c": ["(0, 5]", "(5, 9]"]}
        self.assertEqual(self.cells(frame), wanted)
        frame = pd.DataFrame({"shop": pd.Categorical([*range(100, 120)] * 3), "y": [0, 1, 1] * 20})
        frame.to_parquet(self.folder / "t.parquet")
        for source in frame, self.folder / "t.parquet":
            self.assertIn("categories: shop", self.imported(source, target=frame.columns[1:]).summary)
        frame = pl.DataFrame({"a": ["x", None]}).with_columns(b=pl.col("a").cast(pl.Categorical), c=pl.concat_list("a"))
        self.assertEqual(self.cells(frame), {"a": ["x", ""], "b": ["x", ""]})

    def test_a_stored_index_is_read_as_the_frame_has_it(self):
        ranged = self.PEOPLE.set_index(pd.RangeIndex(5, 11, 2, name="no"))
        monthly = self.PEOPLE.set_index(pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M", name="month"))
        for frame in self.PEOPLE.set_index("id"), self.PEOPLE.iloc[[2, 0, 1]], ranged, monthly:
            frame.to_parquet(self.folder / "t.parquet")
            self.assertEqual(list(self.cells(self.folder / "t.parquet").items()), list(self.cells(frame).items()))

    def test_the_folder_lasts_as_long_as_any_of_its_parts(self):
        imported = self.imported(self.PEOPLE, target="tall")
        folder, part = imported.folder, imported.part("unlabelled")
        self.assertIn("target: tall", repr(imported))
        del imported
        gc.collect()
        self.assertIn("tall(c)", Path(part.examples).read_text())
        del part
        gc.collect()
        self.assertFalse(folder.exists())

    def test_like_and_output(self):
        first = self.imported({"people": self.PEOPLE}, target="tall", output=self.folder / "first")
        new = self.imported({"people": self.PEOPLE.drop(columns="tall")}, like=first)
        self.assertEqual(Path(new, "examples.txt").read_text().count("tall("), 3)
        self.assertTrue((self.folder / "first/import.ini").exists())

    def test_faults_name_their_table(self):
        self.write("broken.parquet", "PAR1")
        tables = {"people": self.PEOPLE, "odd": pd.DataFrame({"a": [1, "x"]}), "old": self.folder / "broken.parquet"}
        with self.assertRaisesRegex(lrnn.InputError, "(?s)'odd' cannot be read: the column 'a' has .*'old' cannot"):
            self.imported(tables, target="tall")
        self.assertIn("people: 3 rows", self.imported(tables, target="tall", ignore=["odd", "old"]).summary)
        with self.assertRaisesRegex(lrnn.InputError, "unknown option '--splt'"):
            self.imported(self.PEOPLE, target="tall", splt=(1, 1, 1))
        with self.assertRaisesRegex(lrnn.InputError, "row 2: error: 'inf' is not a number"):
            self.imported(self.PEOPLE.assign(size=[1, np.inf, 2]), target="tall")

    def test_the_command_reads_a_partitioned_table(self):
        pyarrow.parquet.write_to_dataset(pa.table(self.PEOPLE), self.folder / "in/people.parquet", ["id"])
        self.assertIn("people: 3 rows", self.command("in", "--target", "tall", "-o", "out").stdout)
        self.assertIn("lrnn import", self.lrnnc("import", "in", "--target", "tall", "-o", "other", status=1).stderr)

    def test_the_manuals_example(self):
        (code,) = re.findall(r"(?s)```python\n(.*?)```", (support.ROOT / "docs/formats.md").read_text())
        exec(code, {})

    def test_duckdb_declares_its_links(self):
        with duckdb.connect() as connection:
            connection.execute("""
                CREATE TABLE "a""; --" (k INT PRIMARY KEY, y BOOLEAN);
                INSERT INTO "a""; --" VALUES (4, true), (5, false);
                CREATE TABLE b (owner INT REFERENCES "a""; --" (k), x DOUBLE); INSERT INTO b VALUES (5, 1), (5, 2);
                CREATE VIEW v AS SELECT 1; CREATE TEMP TABLE w AS SELECT 1;""")
            ends = connection.sql("SELECT 'infinity'::DATE AS d, '-infinity'::TIMESTAMP AS t")
            self.assertEqual(self.cells(ends), {"d": ["infinity"], "t": ["-infinity"]})
            self.assertIn("links: owner to a", self.imported(connection, target="y").summary)
        self.assertIn("'v' is left out, since it is a view", self.notes)
        self.assertIn("'temp.w' is left out", self.notes)


class DamagedMessages(TablesCase):
    def test_the_importer_survives_them(self):
        class Recorder(bytearray):
            sendall = bytearray.extend

        frame = shop(6)["customers"]
        out = arrow.Messages(recorded := Recorder())
        out.text(""), out.number(1), out.text("t"), out.text("")
        out.table(arrow.Source("t", lambda: arrow.as_table(frame), ["id"], [arrow.ForeignKey(["age"], "t", ["id"])]))
        draw, statuses = random.Random(0), set()
        for trial in range(3000 if os.environ.get("FULL") else 150):
            damaged = bytearray(recorded)
            for _ in range(trial % 4):
                damaged[draw.randrange(len(damaged))] = draw.choice([0, 1, 7, 11, 128, 255])
            statuses.add(self.status_after(damaged))
        self.assertEqual(statuses, {0, 1})

    def status_after(self, message):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(message)
            ours.shutdown(socket.SHUT_WR)
            done = subprocess.run(
                [support.LRNNC, "import", "frame:t", "--print"],
                env={**os.environ, "LRNN_ARROW_SOCKET": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                capture_output=True,
                check=False,
            )
        self.assertNotRegex(done.stderr.decode(errors="replace"), support.SANITIZER_REPORT)
        return done.returncode
