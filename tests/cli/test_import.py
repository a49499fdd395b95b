"""`lrnnc import`, on synthetic tables, databases, graphs and triples."""

import gzip
import itertools
import json
import random
import re
import sqlite3
import statistics

import support

PEOPLE = "id,height,town,tall\n1,1.5,Zürich,no\n2,2.5,New York,yes\n3,,Zürich,no\n"
PEOPLE_FACTS = """\
0 tall(1) :- row(1), 1.5 height(1), town(1,zürich).
1 tall(2) :- row(2), 2.5 height(2), town(2,'new york').
0 tall(3) :- row(3), town(3,zürich).
"""
SCALED_FACTS = PEOPLE_FACTS.replace("1.5", "-1").replace("2.5", "1")
FOLDER_NUMBERS = itertools.count()


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def shop(count=120):
    """A customer is loyal who has bought a dear product."""
    draw = random.Random(1)
    products = [(key, draw.choice(["tea", "cake"]), 90 + key if key < 3 else key) for key in range(10)]
    bought = [(who, what) for who in range(count) for what in draw.sample(range(10), 2)]
    loyal = {who for who, what in bought if what < 3}
    return {
        "customers": [
            ("id", "age", "loyal"),
            *((key, draw.randint(20, 60), int(key in loyal)) for key in range(count)),
        ],
        "products": [("product_id", "kind", "price"), *products],
        "purchases": [("customer_id", "product_id"), *bought],
    }


class ImportCase(support.TestCase):
    def imported(self, *arguments, **options):
        """The new folder. What was printed to standard error is left in `notes`."""
        folder = self.folder / f"data{next(FOLDER_NUMBERS)}"
        self.notes = self.lrnnc("import", *arguments, "-o", folder, **options).stderr
        return folder

    def facts(self, table, *arguments, target="tall"):
        self.write("t.csv", table)
        return (self.imported("t.csv", "--target", target, *arguments) / "examples.txt").read_text(encoding="utf-8")

    def refusal(self, table, *arguments, status=1):
        self.write("t.csv", table)
        folder = self.imported("t.csv", "--target", "tall", *arguments, status=status)
        self.assertEqual(list(self.folder.glob(f"{folder.name}*")), [])
        return self.notes

    def write_tables(self, name, tables):
        for table, rows in tables.items():
            self.write(f"{name}/{table}.csv", as_csv(rows))
        return name

    def learn(self, folder):
        """The test metrics of the starter template, which must draw no warning."""
        self.lrnnc(folder / "template.lrnn", "-Werror", "-o", folder / "model", env={"CFLAGS": "-O1"})
        done = support.Trainer(folder / "model").run("train", ".", "-o", "weights", "--json", "-Werror")
        return json.loads(done.stdout)["test"]


class Tables(ImportCase):
    def test_numbers_become_values_and_categories_constants(self):
        self.assertEqual(self.facts(PEOPLE), PEOPLE_FACTS)

    def test_tables_as_people_save_them(self):
        saved = {
            "windows": "\ufeff" + PEOPLE.replace("\n", "\r\n"),
            "old mac": PEOPLE.replace("\n", "\r"),
            "decimal commas": PEOPLE.replace(",", ";").replace(".", ","),
            "quoted decimal commas": PEOPLE.replace("1.5", '"1,5"').replace("2.5", '"2,5"'),
            "thousands": PEOPLE.replace(",", ";").replace("1.5", "1.000,5").replace("2.5", "2\u00a0000,5"),
            "currency": PEOPLE.replace("1.5", "−€1.5").replace("2.5", '"€2,000.5"'),
            "tabs": PEOPLE.replace(",", "\t"),
            "spaces": PEOPLE.replace(",", "\u00a0, "),
            "titles": "Survey,,,\nExported,today,,\n,,,\n" + PEOPLE,
            "separator line": "sep=;\n" + PEOPLE.replace(",", ";"),
            "empty rows and columns": PEOPLE.replace("\n", ",\n\n,,,,\n"),
            "totals": PEOPLE + "Total,4,,\n",
            "repeated header": PEOPLE.replace("3,,", "id,height,town,tall\n3,,"),
            "letter case": PEOPLE.upper().replace("3,,ZÜRICH", "3,,zürich"),
            "separate accents": PEOPLE.replace("ü", "u\u0308", 1),
            "missing": PEOPLE.replace("3,,", "3,N/A,"),
            "keys with a point": PEOPLE.replace("\n2,", "\n2.0,"),
            "gzip": gzip.compress(PEOPLE.encode()),
        }
        for way, table in saved.items():
            with self.subTest(way):
                self.assertEqual(self.facts(table, "--scale"), SCALED_FACTS)

    def test_standard_input(self):
        folder = self.imported("-", "--target", "tall", stdin=PEOPLE)
        self.assertEqual((folder / "examples.txt").read_text(encoding="utf-8"), PEOPLE_FACTS)

    def test_refusals_name_the_line_and_the_cause(self):
        faults = {
            "t.csv:4: error: 'tiny' is not a number": PEOPLE.replace("3,,", "3,tiny,"),
            "t.csv:2: error: '1.5 m' is more than a number": PEOPLE.replace(".5", ".5 m"),
            "t.csv:3: error: '2,5' does not fit": PEOPLE.replace("2.5", '"2,5"'),
            "t.csv:2: error: '1.500' in the column 'height' may have": PEOPLE.replace(",", ";").replace(".5", ".500"),
            "t.csv:3: error: this row has 5 cells": PEOPLE.replace("New York", "New, York"),
            "t.csv:6: error: this row has 2 cells": PEOPLE.replace("New York", '"New\nYork"') + "4,1.7",
            "t.csv:3: error: a quote in this row is never closed": PEOPLE.replace("New", '"New'),
            "t.csv:2: error: this is not UTF-8": PEOPLE.encode("latin-1"),
            "t.csv:1: error: two columns are named": PEOPLE.replace("town", "Height"),
            "did you mean 'tell'": PEOPLE.replace("tall", "tell"),
            "needs 2 to 1000 classes, and has 1": PEOPLE.replace("yes", "no"),
            "cut short": gzip.compress(PEOPLE.encode())[:-9],
            "the file is empty": "",
            "a header but no rows": "id,tall\n",
        }
        for message, table in faults.items():
            with self.subTest(message):
                self.assertIn(message, self.refusal(table))

    def test_an_option_settles_an_ambiguous_number(self):
        table = "x;tall\n1.500;0\n2.250;1\n"
        self.assertIn("1500 x(1)", self.facts(table, "--decimal", "comma", "--no-scale"))
        self.assertIn("1.5 x(1)", self.facts(table, "--decimal", "point", "--no-scale"))

    def test_a_mistyped_option_suggests_the_nearest(self):
        self.assertIn("did you mean '--split'", self.refusal(PEOPLE, "--splt", "1,1,1", status=2))

    def test_nothing_is_overwritten(self):
        edited = self.write("mine/template.lrnn", "q :- p.")
        self.lrnnc("import", "-", "--target", "tall", "-o", "mine", stdin=PEOPLE, status=1)
        self.assertEqual(edited.read_text(), "q :- p.")

    def test_any_text_stays_one_constant(self):
        texts = ["O'Hara", 'say "a"', "' and \"", "' and %22", "a).\n1 q :- b(", "X", "% /*", "1e", "-", "é"]
        cells = ['"' + text.replace('"', '""') + '"' for text in texts]
        table = as_csv([("id", "a note", "tall"), *((cell, cell, i % 2) for i, cell in enumerate(cells))])
        self.write("t.csv", table)
        folder = self.imported("t.csv", "--target", "tall", "--keep-case")
        self.lrnnc(folder / "template.lrnn", "--check", "-Werror")
        model = self.compile("#for n in constants(a_note/2, 2): tall(X) :- a_note(X, #n).", "--data", folder)
        queries = [row["query"] for row in model.json("predict", folder, "-Werror=underivable-query")]
        self.assertEqual(len(set(queries)), len(texts))

    def test_a_copy_of_the_target_is_left_out(self):
        rows = [(i % 3, ["short", "long"][i % 2], i % 2, i % 2) for i in range(30)]
        facts = self.facts(as_csv([("x", "verdict", "code", "tall"), *rows]))
        self.assertEqual(set(re.findall(r"(\w+)\(", "".join(re.findall(":-.*", facts)))), {"row", "x"})
        self.assertIn("'verdict' is left out: it only repeats the target", self.notes)

    def test_classes(self):
        table = "x,tall\n1,2\n2,10\n3,1\n"
        self.assertRegex(self.facts(table, "--category", "tall"), r"\[3\|1:1\] .*\n\[3\|2:1\] .*\n\[3\|0:1\] ")
        self.assertRegex(self.facts(table), r"2 tall.*\n10 tall.*\n1 tall")
        self.assertIn("if its 3 values are classes", self.notes)
        self.assertTrue(self.facts(PEOPLE, "--positive", "No").startswith("1 tall(1)"))

    def test_rows_without_a_target_are_set_aside(self):
        self.write("t.csv", PEOPLE + "4,2,Oslo,\n")
        unlabelled = self.imported("t.csv", "--target", "tall") / "unlabelledExamples.txt"
        self.assertEqual(unlabelled.read_text(), "tall(4) :- row(4), 2 height(4), town(4,oslo).\n")

    def test_pixels_without_a_header(self):
        facts = self.facts("0,8,4,2,1\n0,0,0,0,0\n", "--image", "2x2", "--scale", target="5")
        self.assertIn("1 column5(1) :- row(1), 0 pixel(1,0,0), 1 pixel(1,0,1), 0.5 pixel(1,1,0), 0.25 pix", facts)

    def test_many_numbers_become_a_vector(self):
        rows = [[int(i == 3) for i in range(40)] + [1], [0] * 41, [1] * 40 + [0]]
        self.assertEqual(
            re.findall(r"\[(.*)\] values", self.facts(as_csv(rows), target="41")),
            ["40|3:1", "40|0:0", ",".join("1" * 40)],
        )


class Splits(ImportCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.rows = [(i, i * i, f"town{i % 40}", i // 5, int(i % 4 == 0)) for i in range(100)]
        cls.write("t.csv", as_csv([("id", "x", "town", "family", "y"), *cls.rows]))

    def keys(self, folder, kind="Examples"):
        texts = [(folder / f"{part}{kind}.txt").read_text() for part in ("train", "val", "test")]
        return [sorted(map(int, re.findall(r"\by\((\d+)\)", text))) for text in texts]

    def split(self, *options, table="t.csv"):
        return self.imported(table, "--target", "y", "--split", "60,20,20", *options)

    def test_parts_have_their_shares_of_each_class(self):
        parts = self.keys(self.split())
        self.assertEqual(sorted(itertools.chain(*parts)), list(range(100)))
        self.assertEqual([len(part) for part in parts], [60, 20, 20])
        self.assertEqual([sum(key % 4 == 0 for key in part) for part in parts], [15, 5, 5])

    def test_the_seed_decides_and_not_the_order_of_rows(self):
        self.write("r.csv", as_csv([("id", "x", "town", "family", "y"), *reversed(self.rows)]))
        self.assertEqual(self.keys(self.split()), self.keys(self.split(table="r.csv")))
        self.assertNotEqual(self.keys(self.split()), self.keys(self.split("--seed", 1)))

    def test_a_group_stays_together(self):
        folder = self.split("--by", "family")
        self.assertEqual([len({key // 5 for key in part}) for part in self.keys(folder)], [12, 4, 4])
        self.assertEqual((folder / "testExamples.txt").read_text().count(":-"), 4)

    def test_one_example(self):
        folder = self.split("--one")
        self.assertEqual(self.keys(folder, "Queries"), self.keys(self.split()))
        self.assertEqual(re.findall(r"\by\(|\.\n", (folder / "examples.txt").read_text()), [".\n"])

    def test_given_parts(self):
        self.write("parts.csv", "id,part\n4,train\n5,Train\n6,valid\n7,test\n")
        folder = self.imported("t.csv", "--target", "y", "--parts", "parts.csv")
        self.assertEqual(self.keys(folder), [[4, 5], [6], [7]])

    def test_fitting_sees_only_training_rows_and_is_reused(self):
        folder = self.split("--scale")
        training = self.keys(folder)[0]
        squares = [key * key for key in training]
        towns = set(re.findall(r"town_vector\((town\d+)\)", (folder / "template.lrnn").read_text()))
        self.assertEqual(towns, {f"town{key % 40}" for key in training})

        self.write("new.tsv", "Town\textra\tfamily\tX\tid\nAtlantis\t1\t\t5000\tk\n")
        facts = (self.imported("new.tsv", "--like", folder) / "examples.txt").read_text()
        scaled = re.fullmatch(r"y\(k\) :- row\(k\), (\S+) x\(k\), town\(k,atlantis\)\.\n", facts)[1]
        self.assertAlmostEqual(float(scaled), (5000 - statistics.fmean(squares)) / statistics.pstdev(squares), 5)
        self.assertIn("new.tsv:2: note: 'Atlantis' was not among the training values", self.notes)

        self.imported("-", "--like", folder, stdin="id,x,town\n1,2,a\n", status=1)
        self.assertIn("the column 'family' of the earlier import is missing", self.notes)
        self.imported("-", "--like", folder, stdin="id,x,town,family,y\n1,2,a,1,7\n", status=1)
        self.assertIn("<stdin>:2: error: the class '7' is new", self.notes)

    def test_a_starter_learns_a_quantity_in_its_own_units(self):
        draw = random.Random(0)
        cells = [(draw.uniform(0, 1000), draw.choice("ab")) for _ in range(200)]
        self.write("q.csv", as_csv([("x", "kind", "y"), *((x, k, 5e4 + 9 * x + 4000 * (k == "a")) for x, k in cells)]))
        self.assertGreater(self.learn(self.split(table="q.csv"))["r2"], 0.95)


class Databases(ImportCase):
    def sqlite(self, name, tables, schema=""):
        database = sqlite3.connect(self.folder / name)
        database.executescript(schema)
        for table, (header, *rows) in tables.items():
            database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({','.join(header)})")
            database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(header))})", rows)
        database.commit()
        database.close()
        return name

    def contents(self, *arguments):
        folder = self.imported(*arguments, "--target", "loyal", "--split", "60,20,20")
        return {path.name: path.read_text() for path in folder.iterdir()}

    def test_a_starter_learns_across_tables(self):
        folder = self.imported(self.write_tables("shop", shop()), "--target", "loyal", "--split", "60,20,20")
        self.assertGreater(self.learn(folder)["accuracy"], 0.9)

    def test_sqlite_gives_what_csv_gives(self):
        wanted = self.contents(self.write_tables("shop", shop()))
        self.assertEqual(self.contents(self.sqlite("shop.db", shop())), wanted)
        self.write("shop.db.gz", gzip.compress((self.folder / "shop.db").read_bytes()))
        self.assertEqual(self.contents("shop.db.gz"), wanted)

    def test_new_data_gets_the_same_facts(self):
        first = self.imported(self.write_tables("shop", shop()), "--target", "loyal")
        again = self.imported("shop", "--like", first)
        self.assertEqual((again / "examples.txt").read_text(), (first / "examples.txt").read_text())

    def test_links_are_declared_or_asked_for(self):
        tables = {"a": [("n", "loyal"), (7, 0), (8, 1)], "b": [("who", "size"), (7, 1), (8, 0), (9, 1)]}
        wanted = (
            "0 loyal(7) :- a(7),\n    b(1), b_who(1,7), 1 size(1).\n1 loyal(8) :- a(8),\n    b(2), b_who(2,8), 0 si"
        )
        self.imported(self.write_tables("odd", tables), "--target", "loyal", status=1)
        self.assertIn("no link leads from the table 'b' to 'a'", self.notes)
        folder = self.imported("odd", "--target", "loyal", "--link", "who=n")
        self.assertIn(wanted, (folder / "examples.txt").read_text())
        self.assertIn("b.csv:4: note: no a.n is '9'", self.notes)
        schema = "CREATE TABLE a (n PRIMARY KEY, loyal); CREATE TABLE b (who REFERENCES a, size);"
        folder = self.imported(self.sqlite("odd.db", tables, schema), "--target", "loyal")
        self.assertIn(wanted, (folder / "examples.txt").read_text())

    def test_a_repeated_key_is_refused(self):
        self.assertIn("t.csv:4: error: the key 'town' is 'Zürich' in an earlier", self.refusal(PEOPLE, "--key", "town"))

    def test_a_network_is_kept_as_one_example(self):
        papers = [("id", "topic"), *((i, i % 2) for i in range(60))]
        cites = [("first", "second"), *((i, (i + 1) % 60) for i in range(60))]
        self.write_tables("net", {"papers": papers, "cites": cites})
        folder = self.imported("net", "--target", "topic", "--link", "first=id", "--link", "second=id")
        self.assertEqual((folder / "examples.txt").read_text().count("cites("), 60)
        self.assertEqual((folder / "queries.txt").read_text().count("topic("), 60)


class Graphs(ImportCase):
    def test_a_starter_learns_what_only_neighbours_show(self):
        """Paths with the same labels on their nodes. The class is the label next to the 0."""
        draw, files = random.Random(0), {"A": [], "graph_indicator": [], "node_labels": [], "graph_labels": []}
        for graph in range(90):
            labels = [0, *draw.sample([1, 2, 3], 3)]
            files["graph_labels"].append([labels[1]])
            files["node_labels"] += [[label] for label in labels]
            files["graph_indicator"] += [[graph + 1]] * 4
            files["A"] += [(4 * graph + i + a, 4 * graph + i + b) for i in (1, 2, 3) for a, b in ((0, 1), (1, 0))]
        for name, rows in files.items():
            self.write(f"paths/PATHS_{name}.txt", as_csv(rows))
        self.assertGreater(self.learn(self.imported("paths", "--split", "60,20,20"))["accuracy"], 0.9)

        self.write("paths/PATHS_node_labels.txt", "0\n")
        self.imported("paths", status=1)
        self.assertIn("PATHS_node_labels.txt: error: it has 1 lines, for 360 nodes", self.notes)

    def test_held_out_triples_are_no_evidence(self):
        self.write("kg/train.txt", "a\tlikes\tb\nb\tlikes\tNew York\nb\tlikes\ta\na\tlikes\tb\n")
        self.write("kg/test.txt", "b\tlikes\ta\n")
        folder = self.imported("kg")
        self.assertEqual((folder / "examples.txt").read_text(), "triple(a,likes,b),\ntriple(b,likes,'New York').\n")
        self.assertEqual((folder / "testQueries.txt").read_text(), "1 holds(b,likes,a).\n")

    def test_a_starter_completes_triples(self):
        pairs = [(a, b) for a in range(60) for b in range(60) if a != b and a // 6 == b // 6]
        triples = [(a, b, relation) for a, b in pairs for relation in ("kin", "knows")]
        self.write("kin.csv", as_csv([("Head", "Tail", "Relation"), *triples]))
        folder = self.imported("kin.csv", "--triples", "--split", "80,10,10")
        self.assertEqual(len(re.findall(r"triple\(\d+,k\w+,\d+\)", (folder / "examples.txt").read_text())), 480)
        self.assertGreater(self.learn(folder)["mrr"], 0.7)

    def test_the_starter_for_triples_beats_counting(self):
        """The first colours are common, and the things stand in a ring."""
        colours = [min(random.Random(thing).choices(range(3), k=2)) for thing in range(80)]
        triples = [(f"t{thing}", "colour", f"c{colour}") for thing, colour in enumerate(colours)]
        triples += [(f"t{thing}", f"step{by}", f"t{(thing + by) % 80}") for thing in range(80) for by in (1, 2, 3)]
        self.write("things.csv", as_csv([("Head", "Relation", "Tail"), *triples]))
        scores = self.learn(self.imported("things.csv", "--triples", "--split", "80,10,10"))
        self.assertGreater(scores["mrr"], 2 * scores["baseline_mrr"])
