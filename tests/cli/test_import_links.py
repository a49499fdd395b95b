"""`lrnnc import` follows every link to the row that it means, and every row counts. All tables are synthetic."""

import random
import re
import sqlite3

import support
from test_import import ImportCase, as_csv


class LinkCase(ImportCase):
    def examples(self, *arguments):
        return (self.imported(*arguments) / "examples.txt").read_text(encoding="utf-8")

    def database(self, script):
        path = self.folder / f"{self.id()}.db"
        path.unlink(missing_ok=True)
        connection = sqlite3.connect(path)
        connection.executescript(script)
        connection.close()
        return path

    def starter(self, folder):
        self.lrnnc(folder / "template.lrnn", "-Werror", "-o", folder / "model", env={"CFLAGS": "-O1"})
        return support.Trainer(folder / "model")

    def untrained_values(self, model, tables):
        """Random weights show what a template reads, without the cost of training."""
        new = self.imported(self.write_tables(f"{model.path.parent.name}-new", tables), "--like", model.path.parent)
        return [value for [value] in model.values(new, "--random-weights")]


class Keys(LinkCase):
    SHOP = """CREATE TABLE people (id INTEGER PRIMARY KEY, badge INTEGER UNIQUE, y TEXT);
              INSERT INTO people VALUES (1, 2, 'no'), (2, 1, 'yes'), (3, NULL, 'no');
              CREATE TABLE bills (payer REFERENCES people({}), amount); INSERT INTO bills VALUES (1, 10), (2, 20);"""

    def amounts(self, text):
        return re.findall(r"^(\d) y.*\n.* (\d+) amount", text, re.MULTILINE)

    def test_a_link_follows_the_column_that_it_names(self):
        for column, wanted in ("id", [("0", "10"), ("1", "20")]), ("badge", [("0", "20"), ("1", "10")]):
            with self.subTest(column):
                path = self.database(self.SHOP.format(column))
                first = self.imported(path, "--target", "y", "--no-scale")
                text = (first / "examples.txt").read_text()
                self.assertEqual(self.amounts(text), wanted)
                self.assertEqual(self.examples(path, "--like", first), text)

    def test_another_key_or_none_leaves_the_links_alone(self):
        tables = {
            "people": [("id", "badge", "y"), (1, 2, "no"), (2, 1, "yes")],
            "bills": [("people_id", "amount"), (1, 10), (2, 20)],
        }
        path = self.database(self.SHOP.format("id").replace("NULL", "7"))
        for arguments in (
            (path, "--key", "badge"),
            (path, "--ignore", "people.id"),
            (self.write_tables("badges", tables), "--key", "badge"),
        ):
            with self.subTest(arguments):
                text = self.examples(*arguments, "--target", "y", "--no-scale")
                self.assertEqual(self.amounts(text), [("0", "10"), ("1", "20")])

    def test_a_link_may_differ_from_its_key_in_letter_case_or_leading_zeros(self):
        tables = {
            "people": [("id", "y"), ("Ann", 0), ("007", 1)],
            "bills": [("people_id", "amount"), ("ANN", 10), (7, 20)],
        }
        text = self.examples(self.write_tables("loose", tables), "--target", "y", "--no-scale")
        self.assertEqual(self.amounts(text), [("0", "10"), ("1", "20")])
        self.assertEqual(self.notes, "")

        tables["people"].append(("ann", 1))
        self.imported(self.write_tables("loose", tables), "--target", "y", status=1)
        self.assertIn("bills.csv:2: error: 'ANN' fits several values of people.id", self.notes)

    def test_keys_that_differ_in_a_point_are_two(self):
        tables = {
            "releases": [("id", "y"), ("1", 0), ("1.0", 1)],
            "bills": [("release_id", "amount"), ("1.0", 20), ("1", 10)],
        }
        text = self.examples(self.write_tables("points", tables), "--target", "y", "--no-scale")
        self.assertEqual(self.amounts(text), [("0", "10"), ("1", "20")])

    def test_a_target_that_is_a_link_holds_classes(self):
        path = self.database("""CREATE TABLE shelves (id INTEGER PRIMARY KEY, floor);
                                INSERT INTO shelves VALUES (10, 1), (20, 2), (30, 2);
                                CREATE TABLE books (pages, place REFERENCES shelves);
                                INSERT INTO books VALUES (1, 30), (0, 10), (1, 20);""")
        tables = {
            "shelves": [("id", "floor"), (10, 1), (20, 2), (30, 2)],
            "books": [("pages", "shelves_id"), (1, 30), (0, 10), (1, 20)],
        }
        for arguments in (
            (path, "--target", "place"),
            (path, "--target", "place", "--ignore", "shelves"),
            (self.write_tables("library", tables), "--target", "shelves_id"),
        ):
            with self.subTest(arguments):
                text = self.examples(*arguments)
                self.assertEqual(re.findall(r"^\[3\|(\d):1\]", text, re.MULTILINE), ["2", "0", "1"])
                self.assertNotIn("floor", text)

    def test_memory_grows_as_the_tables_do(self):
        tables = {"hub": [("id", "y"), *((i, i % 2) for i in range(10))]}
        tables |= {f"t{k}": [("id", "hub_id", "size"), *((i, i, i * i) for i in range(10))] for k in range(1500)}
        folder = self.write_tables("many", tables)
        command = f"/usr/bin/time -f %M {support.LRNNC} import {folder} --target y -o many-out"
        self.require("/usr/bin/time")
        kilobytes = int(support.run(*command.split(), cwd=self.folder).stderr.split()[-1])
        self.assertLess(kilobytes, 500_000)
        self.assertEqual((self.folder / "many-out/examples.txt").read_text().count("_hub_id("), 15_000)


class Pairs(LinkCase):
    FILMS = (("id", "length"), (1, 90), (2, 120), (3, 90), (4, 90))

    def test_a_repeated_pair_has_its_number_as_its_value(self):
        tables = {
            "fans": [("id", "y"), *((fan, fan % 2) for fan in range(40))],
            "films": self.FILMS,
            "views": [("fan_id", "film_id"), *((fan, 1) for fan in range(40) for _ in range(1 + 2 * (fan % 2)))],
        }
        folder = self.imported(self.write_tables("views", tables), "--target", "y", "--split", "60,20,20")
        text = "".join(path.read_text() for path in folder.glob("*Examples.txt"))
        self.assertEqual(re.findall(r"(\d* ?)views\(1,1\)", text), ["3 "])
        self.assertEqual(self.learn(folder)["accuracy"], 1)

    def test_repeated_edges_count(self):
        nodes = [("id", "graph_id"), *((node, node // 2) for node in range(4))]
        tables = {"graphs": [("id", "y"), (0, 0), (1, 1)], "nodes": nodes, "edges": [("a", "b"), (0, 1), (2, 3)]}
        links = "--link", "a=nodes.id", "--link", "b=nodes.id"
        model = self.starter(self.imported(self.write_tables("edges", tables), "--target", "y", *links))
        first, second = self.untrained_values(model, tables)
        self.assertEqual(first, second)
        tables["edges"].append((2, 3))
        again, doubled = self.untrained_values(model, tables)
        self.assertEqual(again, first)
        self.assertNotAlmostEqual(doubled, first, 5)

    def test_new_rows_that_repeat_a_pair_count_as_rows_with_equal_partners_do(self):
        header = ("fan_id", "film_id", "stars")
        tables = {"fans": [("id", "y"), (1, 0), (2, 1)], "films": self.FILMS, "votes": [header, (1, 1, 1), (2, 2, 5)]}
        model = self.starter(self.imported(self.write_tables("votes", tables), "--target", "y"))
        votes = [(1, 1, 2), (1, 1, 3), (1, 1, 5), (2, 1, 2), (2, 3, 3), (2, 4, 5), (3, 1, 2)]
        tables |= {"fans": [("id",), (1,), (2,), (3,)], "votes": [header, *votes]}
        repeated, apart, single = self.untrained_values(model, tables)
        self.assertAlmostEqual(repeated, apart, 6)
        self.assertNotAlmostEqual(repeated, single, 5)

    def test_new_repeats_that_cannot_be_told_apart_are_refused(self):
        tables = {"towns": [("id", "y"), (1, 0), (2, 1)], "roads": [("a", "b", "width"), (1, 2, 3), (2, 1, 4)]}
        first = self.imported(self.write_tables("roads", tables), "--target", "y", "--link=a=id", "--link=b=id")
        tables["roads"].append((1, 2, 9))
        self.imported(self.write_tables("roads", tables), "--like", first, status=1)
        self.assertIn("roads.csv:4: error: an earlier row links '1' and '2' too", self.notes)

    def test_a_row_counts_though_its_partner_is_missing(self):
        votes = [("fan_id", "film_id", "stars"), (1, 1, 1), (1, 2, 2), (1, 99, 3), (2, "", 4), (2, 3, 5)]
        tables = {"fans": [("id", "y"), (1, 0), (2, 1)], "films": self.FILMS, "votes": votes}
        text = self.examples(self.write_tables("lost", tables), "--target", "y", "--no-scale")
        self.assertEqual(re.findall(r"(\d) stars\((\d)", text), list(zip("12345", "11122", strict=True)))
        self.assertIn("films('99#3')", text)


class Paths(LinkCase):
    def test_a_starter_learns_through_a_second_path(self):
        """A trip is late if its driver's depot is icy, wherever the trip starts."""
        draw = random.Random(0)
        depots = [(key, draw.gauss(0, 1)) for key in range(30)]
        drivers = [(key, draw.randrange(30)) for key in range(150)]
        trips = [(key, draw.randrange(30), int(depots[home][1] > 0)) for key, home in drivers]
        tables = {
            "depots": [("id", "ice"), *depots],
            "drivers": [("id", "depot_id"), *drivers],
            "trips": [("driver_id", "depot_id", "late"), *trips],
        }
        folder = self.imported(self.write_tables("trips", tables), "--target", "late", "--split", "60,20,20")
        self.assertGreater(self.learn(folder)["auc_roc"], 0.95)

    def test_a_starter_reads_every_row_that_a_link_leads_to(self):
        """Each town is reached from the first order in another way."""
        tables = {
            "orders": [("id", "town_id", "shop_id", "van_id", "y"), (1, 1, 1, 1, 0), (2, 9, 2, 2, 1)],
            "shops": [("id", "town_id"), (1, 2), (2, 9)],
            "vans": [("id", "shop_id", "garage_id"), (1, 3, 1), (2, 2, 2)],
            "garages": [("id", "town_id"), (1, 4), (2, 9)],
            "stops": [("order_id", "town_id"), (1, 5)],
            "serves": [("shop_id", "town_id"), (1, 6)],
        }
        tables["shops"].append((3, 3))

        def with_towns(changed=None):
            sizes = [(town, 5 * (town == changed) + town / 10) for town in (1, 2, 3, 4, 5, 6, 9)]
            return tables | {"towns": [("id", "size"), *sizes]}

        model = self.starter(self.imported(self.write_tables("ways", with_towns()), "--target", "y"))
        usual = self.untrained_values(model, with_towns())[0]
        for town in range(1, 7):
            with self.subTest(town):
                self.assertNotAlmostEqual(self.untrained_values(model, with_towns(town))[0], usual, 6)


class Errors(LinkCase):
    def test_one_run_reports_them_all(self):
        tables = {
            "people": [("id", "age", "wage", "y"), (1, 30, "$5", "a"), (1, "old", "£5", "NA"), (2, 40, "$6", "b")],
            "bills": [("payer", "weight"), (1, "5 kg"), (2, "7 kg")],
            "weather": [("day", "rain"), ("Monday", 1), ("Tuesday", 2), ("Friday", "lots")],
        }
        self.write("parts.csv", as_csv([(2, "train"), (8, "test")]))
        options = "--target=y", "--key=people.id", "--link=payer=id", "--ignore=wgae", "--parts=parts.csv"
        self.imported(self.write_tables("faulty", tables), *options, status=1)
        errors = [line for line in self.notes.splitlines() if ": error: " in line]
        wanted = [
            "--ignore: there is no column 'wgae'",
            "no link leads from the table 'weather'",
            "people.csv:3: error: the key 'id' is '1' in an earlier row",
            "bills.csv:2: error: '5 kg' is more than a number",
            "people.csv:3: error: 'old' is not a number",
            "people.csv:3: error: '£5' does not fit",
            "people.csv:3: error: 'NA' may be a class",
            "weather.csv:4: error: 'lots' is not a number",
            "parts.csv:2: error: '8' is the key of no row",
        ]
        self.assertEqual(len(errors), len(wanted), errors)
        for error, text in zip(errors, wanted, strict=True):
            self.assertIn(text, error)

    def test_new_data_is_told_all_that_it_lacks(self):
        self.write("old.csv", "id,a,b,c,y\n1,1,2,3,no\n2,2,3,4,yes\n")
        first = self.imported("old.csv", "--target", "y")
        self.imported("-", "--like", first, stdin="c,y\nx,maybe\n4,perhaps\n", status=1)
        self.assertEqual(re.findall(r"error: .*?'(\w+)'", self.notes), ["id", "a", "b", "x", "maybe", "perhaps"])

    def test_options_that_contradict_each_other_are_refused(self):
        self.write("t.csv", "a,b,c,y\n1,2,3,no\n2,1,4,yes\n")
        options = "--key=a", "--key=b", "--number=c", "--category=c", "--positive=no", "--positive=yes"
        self.imported("t.csv", "--target=y", *options, status=1)
        for text in "a table has one key", "not with both", "names both classes":
            self.assertIn(text, self.notes)
