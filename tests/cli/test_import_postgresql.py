"""`lrnnc import` on a PostgreSQL server."""

import postgresql
from test_import_reading import ReadingCase

SHOP = """
CREATE TABLE "Our ""clients""; --" ("no." int PRIMARY KEY, "zip code" text, loyal boolean);
CREATE TABLE visits (who int REFERENCES "Our ""clients""; --", spent float8, day int) PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF visits FOR VALUES FROM (0) TO (5);
CREATE TABLE late PARTITION OF visits FOR VALUES FROM (5) TO (10);
INSERT INTO "Our ""clients""; --" VALUES (7, '0150', true), (8, '150', false);
INSERT INTO visits VALUES (7, 1, 2), (8, 3, 6);
"""


class PostgreSQL(ReadingCase):
    server = None

    def setUp(self):
        self.require(postgresql.program("initdb"))
        type(self).server = self.server or postgresql.Server(self.addClassCleanup)

    def test_declared_types_keys_and_links_count(self):
        url = self.server.database(
            SHOP + "CREATE VIEW seen AS SELECT 1; CREATE SCHEMA old; CREATE TABLE old.visits ();"
        )
        text = self.examples(url, "--target", "loyal")
        self.assertRegex(text, r"(?s)^1 loyal\(7\) :- .*zip_code\(7,'?0150'?\).*visits_who\(1,7\)")
        self.assertEqual(text.count("visits_who("), 2)
        self.assertIn("'seen' is left out, since it is a view", self.notes)
        self.assertIn("old.visits", self.notes)

    def test_keys_and_links_of_several_columns(self):
        url = self.server.database("""
            CREATE TABLE seats (hall text, place int, sold boolean, PRIMARY KEY (hall, place));
            CREATE TABLE looks (n int, h text, length float4, FOREIGN KEY (h, n) REFERENCES seats);
            INSERT INTO seats VALUES ('a', 1, true), ('b', 1, false), ('a', 2, false);
            INSERT INTO looks VALUES (1, 'b', 5), (2, 'a', 7), (1, 'b', 6);""")
        examples = self.examples(url, "--target", "sold").split("sold(")[1:]
        self.assertEqual([example.count("length(") for example in examples], [0, 2, 1])

    def test_cells_are_read_exactly_whatever_the_settings(self):
        cells = {
            "0.1::float8 + 0.2::float8": "0.30000000000000004",
            "0.1::float4": "0.1",
            "9007199254740993": "9007199254740993",
            "'NaN'::numeric": "",
            "12.5::money": "12.5",
            "'1 day 30 seconds'::interval": "86430",
            "100::numeric(6, 2)": "100",
            "1.5e20::float8": "1.5e+20",
            "true": "true",
            "'2024-03-04'::date": "2024-03-04",
            "'2024-03-04 05:06:07.5+02'::timestamptz": "2024-03-04 03:06:07.5+00",
            r"'\xff00'::bytea": "xff00",
            "' Zürich '::char(12)": "Zürich",
            "NULL::int": "",
        }
        selected = ", ".join(f"{value} AS c{i}" for i, value in enumerate(cells))
        url = self.server.database(f"CREATE TABLE t AS SELECT {selected};")
        settings = "-c datestyle=German -c timezone=Asia/Tokyo -c extra_float_digits=-3 -c bytea_output=escape"
        printed = self.printed(url, env={"PGOPTIONS": settings, "PGCLIENTENCODING": "LATIN1"})
        self.assertEqual(printed, [list(cells.values())])

    def test_no_row_is_lost_between_fetches(self):
        url = self.server.database("CREATE TABLE t AS SELECT pg_catalog.generate_series(1, 20001) AS n;")
        self.assertEqual(self.printed(url), [[str(n)] for n in range(1, 20002)])

    def test_every_table_that_cannot_be_read_is_named(self):
        self.server.database(SHOP + "CREATE USER guest PASSWORD 'open';")
        url = self.server.url(f"db{self.server.count}", "guest:open")
        self.assert_errors(self.errors(url, "--target", "loyal"), "clients.*permission denied", "visits.*permission")

    def test_rows_that_a_policy_hides_are_noted(self):
        self.server.database("""
            CREATE TABLE t AS SELECT n % 2 AS y, n % 3 AS x FROM pg_catalog.generate_series(1, 9) n;
            ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (x > 0);
            CREATE USER clerk PASSWORD 'open'; GRANT SELECT ON t TO clerk;""")
        text = self.examples(self.server.url(f"db{self.server.count}", "clerk:open"), "--target", "y")
        self.assertEqual(text.count(":-"), 6)
        self.assertIn("'t' has row security", self.notes)

    def test_the_password_is_never_shown(self):
        url = self.server.database(SHOP)
        folder = self.imported(url.replace("postgresql:", "postgresql+psycopg:"), "--target", "loyal")
        shown = [self.notes, *(path.read_text() for path in folder.iterdir())]
        address = f"127.0.0.1:{self.server.port}"
        for wrong in (
            self.server.url("postgres", "ann:s3crwrong"),
            self.server.url("absent"),
            self.server.url("postgres", "ann:x@s3cr"),
            self.server.url("postgres", "ann:x/s3cr"),
            self.server.url("postgres", "ann:s3cr%zz"),
            f"postgresql://{address}/postgres?password=x&s3cr=y",
            "postgresql://127.0.0.1:s3cr/postgres",
            f"postgresql://{address}/postgres&password=s3cr",
            f"jdbc:{url}",
            url.replace("//", "/"),
            url.removeprefix("postgresql://"),
            f"Server=127.0.0.1;Port={self.server.port};Pwd=s3cr",
            f"mysql://ann:s3cr@{address}/shop",
            f"host=127.0.0.1 port={self.server.port} password=s3cr",
        ):
            shown += self.errors(wrong, "--target", "loyal")
            shown.append(self.lrnnc("import", wrong, "--triples", "-o", "out", status=None).stderr)
        shown += self.errors(url, "--target", "absent")
        for option in "--database", "--parts":
            shown.append(self.lrnnc("import", url, "--target=loyal", "-o", "out", f"{option}={url}", status=2).stderr)
        self.assertEqual([text for text in shown if "s3cr" in text], [])
