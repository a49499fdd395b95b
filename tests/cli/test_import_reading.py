"""How `lrnnc import` reads its inputs: quotes, headers, totals, encodings, folders, SQLite, TUDatasets and triples."""

import csv
import gzip
import io
import re
import shutil
import sqlite3
import subprocess
import sys

from test_import import PEOPLE, PEOPLE_FACTS, ImportCase, as_csv


class ReadingCase(ImportCase):
    def printed(self, *arguments, **options):
        """The rows as they were read, below the header and without their lines."""
        done = self.lrnnc("import", "--print", *arguments, **options)
        self.notes = done.stderr
        return [row[1:] for row in csv.reader(io.StringIO(done.stdout))][1:]

    def rows(self, text, *arguments):
        self.write("t.csv", text)
        return self.printed("t.csv", *arguments)

    def errors(self, *arguments):
        self.imported(*arguments, status=1)
        return [line for line in self.notes.splitlines() if ": error: " in line]

    def assert_errors(self, errors, *wanted):
        self.assertEqual(len(errors), len(wanted), errors)
        for error, pattern in zip(errors, wanted, strict=True):
            self.assertRegex(error, pattern)

    def examples(self, *arguments, **options):
        return (self.imported(*arguments, **options) / "examples.txt").read_text(encoding="utf-8")


class Quotes(ReadingCase):
    def test_between_tabs_a_stray_quote_is_a_letter(self):
        for rows in (
            [['"Open all night', "rock"], ["Harbour", "folk"], ['Mix 12"', "dance"]],
            [['"Weird Al" live', "rock"], ["Harbour", "folk"]],
            [["Harbour", '"folk"@en'], ["Rain", '"folk"@en']],
        ):
            with self.subTest(rows[0][0]):
                self.assertEqual(self.rows("".join("\t".join(row) + "\n" for row in [["a", "b"], *rows])), rows)

    def test_what_a_csv_writer_quotes_is_read_back(self):
        rows = [["1", "two\nlines", "x"], ["2", 'a\t"b", c', "y"], ["3", "Main St, 5\nOslo, Norway", "z"]]
        for separator in ",\t;":
            with self.subTest(separator):
                text = io.StringIO()
                csv.writer(text, delimiter=separator).writerows([["id", "text", "y"], *rows])
                self.assertEqual(self.rows(text.getvalue()), rows)

    def test_a_quote_within_a_cell_is_a_letter(self):
        self.assertEqual(self.rows('size,y\n5" disk,a\n8" disk,b'), [['5" disk', "a"], ['8" disk', "b"]])

    def test_quotes_do_not_merge_rows(self):
        merging = 'id,size,tall\n1,"5 in,a\n2,big,b\n3,6 in",b\n4,big,a\n'
        self.assertIn("t.csv:2: error: a quote in this row is closed only on line 4", self.refusal(merging))
        self.assertEqual(self.rows(merging, "--multiline")[0], ["1", "5 in,a\n2,big,b\n3,6 in", "b"])

    def test_ditto_marks_do_not_merge_rows(self):
        table = 'tall,town\nno,Oslo\nyes,"\nno,"\n'
        self.assertIn("t.csv:3: error: a quote in this row is closed only on line 4", self.refusal(table))
        self.assertEqual(self.rows(table.replace(",", "\t")), [["no", "Oslo"], ["yes", '"'], ["no", '"']])

    def test_a_stray_quote_is_not_closed_by_a_quoted_cell(self):
        self.write("t.csv", 'id,size,y\n1,"5 in,a\n2,"big, red",b\n3,big,a\n4,"6 in,b\n')
        self.assert_errors(self.errors("t.csv", "--target", "y"), ":2: .* never closed", ":5: .* never closed")


class Headers(ReadingCase):
    def test_refusals_name_the_cause(self):
        faults = {
            "t.csv:1: error: the header has two rows": ",Body,Body,\n" + PEOPLE,
            "t.csv:1: error: the header has 3 names for 4 columns": PEOPLE.removeprefix("id,"),
            "t.csv:1: error: this row may be the header or data": ",0,1\n0,5,1\n1,7,0\n",
        }
        for message, table in faults.items():
            with self.subTest(message):
                self.assertIn(message, self.refusal(table))

    def test_a_target_by_position_is_not_sought_among_data(self):
        self.write("t.csv", "3,7,cat\n1,8,dog\n2,9,cat\n")
        self.assert_errors(self.errors("t.csv", "--target", "3"), ":1: .*--header or --no-header")

    def test_dashes_under_the_header_are_no_row(self):
        self.assertEqual(self.facts(PEOPLE.replace("tall\n", "tall\n--,---,,-\n")), PEOPLE_FACTS)

    def test_a_first_row_with_gaps_is_no_title(self):
        self.assertEqual(self.rows("1,,,\n2,3,4,5\n6,7,8,9\n")[0], ["1", "", "", ""])


class Totals(ReadingCase):
    ROWS = tuple((f"n{i}", i * i + 0.25, 3 * i) for i in range(12))  # sums 509 and 198; means 42.4166... and 16.5

    def count(self, *last):
        return len(self.rows(as_csv([("name", "x", "y"), *self.ROWS, *last])))

    def test_sums_and_means_are_no_rows_whatever_their_names(self):
        for last in (
            [("Yhteensä", 509, 198)],
            [("", 509, 198)],
            [("all", "", 198)],
            [("Mittel", 42.42, 16.5)],
            [("Total", 509, 198), ("Average", 42, 17)],
            [("both", 42.417, 198)],
        ):
            with self.subTest(last):
                self.assertEqual(self.count(*last), 12)
                self.assertIn("t.csv:14: note: this row of totals is left out", self.notes)

    def test_any_other_row_is_kept(self):
        for last in ("sum", 7.5, 3), ("Total", 510.5, 190), ("n12", 509, 3):
            with self.subTest(last):
                self.assertEqual(self.count(last), 13)

    def test_formatted_totals(self):
        self.assertEqual(len(self.rows("name;x\na;1.000,50 €\nb;2.000,25 €\nc;7,00 €\nSumme;3.007,75 €\n")), 3)

    def test_chance_makes_no_totals(self):
        for table in "x,y\n1,2\n2,4\n3,6\n", "name,y\na,0\nb,1\nc,0\nd,0\ne,1\n", "name,y\na,1\nb,5\nc,2\nd,4\ne,3\n":
            with self.subTest(table):
                self.assertEqual(len(self.rows(table)), table.count("\n") - 1)

    def test_a_total_of_only_some_columns_is_refused(self):
        table = as_csv([("name", "x", "tall"), *self.ROWS, ("Total", 509, 5)])
        self.assertIn("t.csv:14: error: this row holds the sums of only some", self.refusal(table))


class Encodings(ReadingCase):
    def test_an_encoding_is_named(self):
        for encoding in "latin1", "utf-16", "windows-1252":
            with self.subTest(encoding):
                self.assertIn("--encoding", self.refusal(PEOPLE.encode(encoding)))
                self.assertEqual(self.facts(PEOPLE.encode(encoding), "--encoding", encoding), PEOPLE_FACTS)

    def test_a_wrong_encoding_is_refused(self):
        self.assertIn("t.csv:2: error: this is not ascii text", self.refusal(PEOPLE, "--encoding", "ascii"))
        self.assertIn(":5: error: this is not", self.refusal(PEOPLE.encode("utf-16") + b"x", "--encoding", "utf-16"))
        self.assertIn("'klingon' is not known", self.refusal(PEOPLE, "--encoding", "klingon", status=2))


class Errors(ReadingCase):
    def test_an_option_with_one_value_is_given_once(self):
        for option, a, b in (
            ("--seed", 1, 2),
            ("--split", "1,1,1", "2,1,1"),
            ("--by", "id", "age"),
            ("--decimal", "point", "comma"),
        ):
            with self.subTest(option):
                self.assertIn(f"{option} is given twice", self.refusal(PEOPLE, option, a, option, b, status=2))

    def test_one_run_reports_the_errors_of_all_files(self):
        self.write("bad/a.csv", "id,y\n1,u\n2\n3,v\n4,u,u\n")
        self.write("bad/b.csv", "a_id,town,x\n1,Tromsø,1\n2,Oslo,2\n3\n3,Oslo,many\n".encode("latin1"))
        self.write("bad/c.xlsx", "")
        errors = self.errors("bad", "--target", "y")
        self.assert_errors(
            errors, "a.csv:3: ", "a.csv:5: ", "b.csv:2: .*UTF-8", "b.csv:4: ", "c.xlsx: ", "b.csv:5: .*'many'"
        )

    def test_a_repeated_name_hides_no_other_error(self):
        self.write("t.csv", "x,X,y\n1,1,a\n2,2,b\nthree,3,a\n4\n")
        self.assert_errors(self.errors("t.csv", "--target", "y"), ":1: .*two columns", ":5: .*1 cell", ":4: .*'three'")

    def test_errors_of_one_kind_are_counted(self):
        self.write("t.csv", "x,y\n" + "1,a\n2,b\n3\n" * 20)
        self.assertEqual(len(self.errors("t.csv", "--target", "y")), 5)
        self.assertIn("t.csv:19: note: from here on, 15 more of the same error", self.notes)


class Folders(ReadingCase):
    def test_other_tables_are_refused_by_name(self):
        self.write("in/people.csv", PEOPLE)
        self.write("in/README.txt", "People, by height.\nSynthetic, of course.\n")
        self.write("in/town.txt", "Where they live\nis in the table.\n")
        self.assertEqual(self.examples("in", "--target", "tall"), PEOPLE_FACTS)
        self.assertNotIn("town(", self.examples("in", "--target", "tall", "--ignore", "town"))

        others = {
            "events.parquet": "PAR1",
            "more/2020.csv": PEOPLE,
            "orders.txt": "people_id,price\n1,4\n2,8\n",
            "visits.json": '[{"id": 1}]',
        }
        for name, text in others.items():
            self.write(f"in/{name}", text)
        self.assert_errors(self.errors("in", "--target", "tall"), "events.parquet", "in/more", "orders.txt", "visits")
        ignored = ["--ignore=events", "--ignore=more", "--ignore=visits.json"]
        self.assertIn("8 price(2)", self.examples("in", "in/orders.txt", "--target", "tall", *ignored))

    def test_a_table_that_is_not_wanted_is_not_read(self):
        self.write("shop/people.csv", PEOPLE)
        self.write("shop/orders.csv", "people_id,price\n1,4\n2,8\n")
        self.write("shop/broken.csv", b'\xff"')
        first = self.imported("shop", "--target", "tall", "--ignore", "broken")
        self.assertEqual(self.examples("shop", "--like", first), (first / "examples.txt").read_text(encoding="utf-8"))


class Sqlite(ReadingCase):
    PEOPLE = """CREATE TABLE people (id INTEGER PRIMARY KEY, code TEXT UNIQUE, age REAL, y TEXT);
                INSERT INTO people VALUES (1, 'a', 30, 'yes'), (2, 'b', 50, 'no');"""

    def database(self, script):
        path = self.folder / self._testMethodName / "a #1?.db"
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir()
        database = sqlite3.connect(path)
        database.executescript(script)
        database.close()
        return path

    def prices(self, script, *arguments):
        """The class and the price of each example."""
        text = self.examples(self.database(script), "--target", "y", "--no-scale", *arguments)
        return re.findall(r"(?ms)^(\d) y\(.*?(\d+) price", text)

    def test_a_link_follows_the_column_that_it_names(self):
        orders = "CREATE TABLE o (who REFERENCES people({}), price); INSERT INTO o VALUES ({}, 4), ({}, 8);"
        self.assertEqual(self.prices(self.PEOPLE + orders.format("code", "'b'", "'a'")), [("1", "8"), ("0", "4")])
        swapped = self.PEOPLE + "UPDATE people SET code = 3 - id;" + orders.format("id", 1, 2)
        self.assertEqual(self.prices(swapped, "--key", "code"), [("1", "4"), ("0", "8")])

    def test_keys_of_any_type_and_collation(self):
        script = """CREATE TABLE p (k {} PRIMARY KEY, y) WITHOUT ROWID; CREATE TABLE o (who REFERENCES p, price);
                    INSERT INTO p VALUES ({}, 'yes'), ({}, 'no'); INSERT INTO o VALUES ({}, 4), ({}, 8);"""
        long = "x'" + "00" * 40
        for kind, *cells in (
            ("BLOB", "x'01'", "x'02'", "x'01'", "x'02'"),
            ("BLOB", *[f"{long}01'", f"{long}02'"] * 2),
            ("TEXT COLLATE NOCASE", "'A'", "'B'", "'a'", "'b'"),
            ("INT", 1, 2, "'01'", "2.0"),
            ("REAL", *["4000000000000001", "4000000000000002"] * 2),
        ):
            with self.subTest(kind):
                self.assertEqual(self.prices(script.format(kind, *cells)), [("1", "4"), ("0", "8")])

    def test_virtual_tables_and_views_do_no_harm(self):
        wanted = self.examples(self.database(self.PEOPLE), "--target", "y")
        unknown = """PRAGMA writable_schema = ON; CREATE TABLE extra_chunks (bytes);
                     INSERT INTO sqlite_master VALUES ('table', 'extra', 'extra', 0,
                                                       'CREATE VIRTUAL TABLE extra USING absent(e)');"""
        for script in unknown, "CREATE VIRTUAL TABLE extra USING fts5(body);", "CREATE VIEW extra AS SELECT 1;":
            with self.subTest(script):
                path = self.database(self.PEOPLE + script)
                self.assertEqual(self.examples(path, "--target", "y", "--ignore", "extra"), wanted)
                self.assertEqual(self.examples(path, "--target", "y"), wanted)
                self.assertIn("'extra' is left out", self.notes)

    def test_cells_are_read_exactly(self):
        path = self.database("""CREATE TABLE "a ""b" ("it's", twice AS (2 * "it's"));
                                INSERT INTO "a ""b" VALUES (1700000000.123456), (9007199254740993);""")
        rows = self.printed(path)
        self.assertEqual([float(cell) for cell in rows[0]], [1700000000.123456, 3400000000.246912])
        self.assertEqual(rows[1], ["9007199254740993", "18014398509481986"])

    def test_declared_types_count(self):
        text = self.examples(
            self.database(self.PEOPLE + "UPDATE people SET code = '0' || (age / 10);"), "--target", "y"
        )
        self.assertRegex(text, r", code\(1,'?03\.0'?\)")

    def test_binary_data_is_called_so(self):
        self.imported(self.database(self.PEOPLE + "UPDATE people SET age = x'ffd8';"), "--target", "y")
        self.assertRegex(self.notes, "'age' is left out: .*binary")

    def test_bad_text_is_refused_unless_it_is_ignored(self):
        path = self.database(self.PEOPLE + "UPDATE people SET code = CAST(iif(id = 1, x'610062', x'ff') AS TEXT);")
        self.assert_errors(self.errors(path, "--target", "y"), "row 1: .*zero byte", "row 2: .*not UTF-8")
        self.assertNotIn("code", self.examples(path, "--target", "y", "--ignore", "people.code"))

    def test_a_write_ahead_log_counts_and_nothing_is_left_behind(self):
        def read(path):
            before = {file: file.read_bytes() for file in path.parent.iterdir() if "-shm" not in file.name}
            names = sorted(path.parent.iterdir())
            path.parent.chmod(0o555)
            try:
                count = len(self.printed(path))
            finally:
                path.parent.chmod(0o755)
            self.assertEqual(len(self.printed(path)), count)
            self.assertEqual(sorted(path.parent.iterdir()), names)
            self.assertEqual({file: file.read_bytes() for file in before}, before)
            return count

        path = self.database("PRAGMA journal_mode = WAL;" + self.PEOPLE)
        self.assertEqual(read(path), 2)
        self.write("packed.db", gzip.compress(path.read_bytes()))
        scratch = self.folder / "scratch"
        scratch.mkdir()
        self.imported("packed.db", "--target", "y", env={"TMPDIR": str(scratch)})
        self.assertEqual(list(scratch.iterdir()), [])
        self.assertEqual(len(self.printed("packed.db")), 2)
        self.crash(path, "INSERT INTO people VALUES (3, 'c', 70, 'no');")
        self.assertEqual(read(path), 3)
        path.with_name(f"{path.name}-shm").unlink()
        self.assertEqual(read(path), 3)

    def test_an_interrupted_write_is_refused(self):
        path = self.database(self.PEOPLE)
        self.crash(path, "PRAGMA cache_size = 1; BEGIN; UPDATE people SET age = zeroblob(1000000);")
        self.assert_errors(self.errors(path, "--target", "y"), "a write to the database was cut short")

    def crash(self, path, script):
        program = "import os, sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.executescript(sys.argv[2]); os._exit(0)"
        subprocess.run([sys.executable, "-c", program, path, script], check=True)


class TUDatasets(ReadingCase):
    def graphs(self, **changes):
        files = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n", "graph_indicator": "1\n1\n2\n2\n", "graph_labels": "0\n1\n"}
        shutil.rmtree(self.folder / "T", ignore_errors=True)
        for name, text in (files | changes).items():
            if text is not None:
                self.write(f"T/T_{name}.txt", text)
        return "T"

    def test_one_run_reports_all_that_does_not_fit(self):
        folder = self.graphs(A="1, 2\n2, 3\n4, 5\n", node_labels="0\n1, 5, 0\n0\n1\n", edge_labels="0\n")
        self.assert_errors(
            self.errors(folder),
            "T_node_labels.txt:2: .* change over time",
            "T_A.txt:3: .*no node '5'",
            "T_A.txt:2: .*node 2 is in graph 1, and node 3 in graph 2",
            "T_edge_labels.txt: .*1 lines, for 3 edges",
        )
        self.assert_errors(self.errors(self.graphs(graph_indicator="1\n1\n3\n2\n")), ":3: .*no graph '3'")

    def test_a_header_does_not_shift_the_labels(self):
        self.assert_errors(self.errors(self.graphs(graph_labels="label\n0\n1\n")), "labels.txt:1: .*no header")

    def test_a_file_can_be_ignored(self):
        wanted = self.examples(self.graphs())
        self.assertEqual(self.examples(self.graphs(node_labels="0\n1, 5\n"), "--ignore", "T_node_labels.txt"), wanted)

    def test_attributes_beside_labels_can_be_the_target(self):
        folder = self.graphs(graph_attributes="1.5\n2.5\n")
        self.assertNotIn("value", self.examples(folder))
        text = self.examples(folder, "--target", "value")
        self.assertEqual(re.findall(r"\S+ value\(\d\)|label", text), ["1.5 value(1)", "2.5 value(2)"])

    def test_new_graphs_need_no_labels(self):
        first = self.imported(self.graphs())
        wanted = re.sub(r"(?m)^\d ", "", (first / "examples.txt").read_text())
        self.assertEqual(self.examples(self.graphs(graph_labels=None), "--like", first), wanted)

    def test_graphs_need_no_edges(self):
        self.assertEqual(re.findall(r"\bnode\((\d)", self.examples(self.graphs(A=""))), list("1234"))

    def test_two_data_sets_are_not_mixed(self):
        folder = self.graphs()
        self.write("T/S_graph_labels.txt", "1\n0\n")
        self.assert_errors(self.errors(folder), "T_graph_labels.txt: .*S_graph_labels.txt is of the same kind")


class Triples(ReadingCase):
    def triples(self, text, *arguments):
        self.write("t.txt", text)
        return re.findall(r"triple\((.*)\)", self.examples("--triples", "t.txt", *arguments))

    def test_a_quote_swallows_no_triple(self):
        self.assertEqual(self.triples('"a\tis\tb\nc\tis\tb\nd"\tis\tb\n'), ["'\"a',is,b", "c,is,b", "'d\"',is,b"])

    def test_a_header_is_no_triple(self):
        self.assertEqual(self.triples("entity1,relation,entity2\na,is,b\n"), ["a,is,b"])
        self.assertEqual(self.triples("from,to,rel_name\na,b,is\nfrom,to,rel_name\n"), ["a,is,b"])
        self.assertEqual(self.triples("a,relation,b\nb,relation,c\n"), ["a,relation,b", "b,relation,c"])
        self.assertEqual(self.triples("dog,type,animal\n"), ["dog,type,animal"])

    def test_a_first_row_that_stands_alone_needs_an_option(self):
        text = "Kopf,Kante,Ziel\n" + as_csv((i, "precedes", i + 1) for i in range(8))
        self.write("t.txt", text)
        self.assert_errors(self.errors("--triples", "t.txt"), "t.txt:1: .*--header or --no-header")
        self.assertEqual(len(self.triples(text, "--header")), 8)
        self.assertEqual(len(self.triples(text, "--no-header")), 9)

    def test_a_title_is_called_so(self):
        for title in "My triples\t\t\n", "My triples\n":
            with self.subTest(title):
                self.write("t.txt", title + "dog\tis_a\tanimal\n")
                self.assert_errors(self.errors("--triples", "t.txt"), "t.txt:1: .*title")

    def test_names_are_kept_as_they_are_spelt(self):
        self.write("t.txt", "1.0,precedes,1\n1,precedes,1.0\n")
        folder = self.imported("--triples", "t.txt")
        self.assertEqual((folder / "examples.txt").read_text(), "triple(1.0,precedes,1),\ntriple(1,precedes,1.0).\n")

    def test_no_part_of_a_folder_is_lost(self):
        self.write("kg/train.txt", "a\tis\tb\n")
        self.write("kg/val.tsv", "b\tis\tc\n")
        self.write("kg/entity2id.txt", "a\t0\nb\t1\n")
        self.assertEqual((self.imported("kg") / "valQueries.txt").read_text(), "1 holds(b,is,c).\n")
        self.write("kg/facts.txt", "c\tis\td\nd\tis\te\n")
        self.write("kg/dev.txt", "e\tis\tf\n")
        self.assert_errors(self.errors("kg"), "facts.txt: .*would not be read", "val.tsv: .*dev.txt is the same part")
        self.imported("kg", "--ignore", "facts.txt", "--ignore", "dev.txt")
