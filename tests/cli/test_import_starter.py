"""What the starter learns from, and the way from its results back to the tables. All tables are synthetic."""

import csv
import datetime
import io
import random
import re

import support
from test_import import as_csv
from test_import_links import LinkCase


def odd_key(number):
    return ["=1+1", 'O\'Hara, "Bo"', "50%25", "-7"][number] if number < 4 else f"k{number}"


class Cells(LinkCase):
    """One table, with a target for each kind of cell."""

    PRAISE, FILLER = ("splendid", "lovely"), ("the", "parcel", "came", "today", "by", "post", "again", "box", "was")
    trained = None

    @classmethod
    def row(cls, key, draw):
        amount, consent = draw.lognormvariate(3, 3), draw.choice([0, 1, ""])
        day = datetime.date(2023, 1, 1) + datetime.timedelta(draw.randrange(365))
        shop, praise = draw.randrange(230), draw.random() < 0.5
        words = draw.sample(cls.FILLER, 5) + draw.sample(cls.PRAISE, praise)
        cells = odd_key(key), f"{amount:.3f}", consent, day, shop, " ".join(words).capitalize() + "!"
        size = "Small" if amount < 5 else "Middling; or so" if amount < 100 else "Large"
        return *cells, "Yes" if consent == "" else "No", size, int(day.weekday() > 4), shop % 2, int(praise)

    def setUp(self):
        super().setUp()
        if Cells.trained is None:
            draw = random.Random(0)
            self.header = [
                "id",
                "amount",
                "consent",
                "day",
                "shop_id",
                "remark",
                "unasked",
                "size",
                "weekend",
                "odd",
                "pleased",
            ]
            rows = [self.row(key, draw) for key in range(3000)]
            self.write_csv("cells.csv", [self.header, *rows])
            targets = [f"--target={name}" for name in self.header[6:]]
            folder = self.imported("cells.csv", *targets, "--split=80,10,10")
            model = self.starter(folder)
            [scores] = model.json("train", ".", "-o", "weights", "--epochs=12", "--ensemble=1")
            self.write_csv("few.csv", [self.header[:6], *(row[:6] for row in rows[:20])])
            Cells.trained = model, scores["test"]["targets"], rows[:20], self.imported("few.csv", "--like", folder)
        self.model, self.scores, self.rows, self.new = Cells.trained

    def write_csv(self, name, rows):
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        self.write(name, text.getvalue())

    def test_gaps_skewed_numbers_weekdays_ids_and_words_teach(self):
        for target, least in ("unasked", 1), ("size", 0.995), ("weekend", 1), ("odd", 0.99), ("pleased", 1):
            with self.subTest(target):
                self.assertGreaterEqual(self.scores[f"{target}/1"]["auc_roc"], least)

    def test_predictions_as_a_table(self):
        printed = self.model.run("predict", self.new, "--weights=weights", "--csv").stdout
        lines = list(csv.DictReader(io.StringIO(printed)))
        self.assertEqual([line["id"] for line in lines], ["'=1+1", *(row[0] for row in self.rows[1:])])
        self.assertEqual([line["unasked"] for line in lines], [row[6] for row in self.rows])
        self.assertEqual({line["size"] for line in lines}, {"Small", "Middling; or so", "Large"})
        values = self.model.values(self.new, "--weights=weights")
        self.assert_close([[float(line["unasked_probability_of_Yes"])] for line in lines], values[::5], 1e-6)
        self.assert_close([[float(line["size_probability"])] for line in lines], [[max(v)] for v in values[1::5]], 1e-6)
        plain = self.write("plain/examples.txt", (self.new / "examples.txt").read_text())
        self.assertIn("--csv needs", self.model.run("predict", plain, "--weights=weights", "--csv", status=1).stderr)

    def test_a_predictor_takes_raw_values(self):
        folder = self.model.path.parent
        self.lrnnc(folder / "template.lrnn", "--predictor", "--weights", folder / "weights", "-o", "cells.c")
        support.run("cc", "-O0", "-DLRNN_MAIN", "cells.c", "-lm", "-o", "cells", cwd=self.folder)
        new = self.imported(
            "-", "--like", folder, stdin="id,amount,consent,day,shop_id,remark\na,20.5,1,8 July 2023,3,\n"
        )
        facts = "size(a) :- row(a), 20.5 amount(a), 1 consent(a), day(a,2023-07-08), shop_id(a,3)."
        printed = support.run("./cells", "-", cwd=self.folder, stdin=facts).stdout
        wanted = self.model.values(new, "--weights=weights")[1]
        self.assert_close([[float(value) for value in printed.split()[2:]]], [wanted], 1e-5)

    def test_an_explanation_names_the_cell(self):
        key, amount = next(row[:2] for row in self.rows[4:] if 200 < float(row[1]) < 1000)
        printed = self.model.run("explain", self.new, "--weights=weights", f"--query=size({key})").stdout
        self.assertRegex(printed, rf"size\({key}\) = \S+, the probability of Large\n")
        self.assertRegex(printed, rf" cells +{key} +amount +{float(amount):.7g}\n")
        proof = self.model.run("explain", self.new, "--weights=weights", f"--query=size({key})", "--depth=1").stdout
        self.assertIn("by ", proof)

    def test_the_column_behind_the_first_target_ranks_first(self):
        [ranking] = self.model.json("explain", ".", "--weights=weights", "--columns")
        self.assertEqual(ranking["columns"][0]["column"], "consent")
        self.assertEqual([item["table"] for item in ranking["tables"]], ["cells"])


class Schemas(LinkCase):
    def test_a_link_of_several_columns(self):
        path = self.database("""
            CREATE TABLE customers (store INT, number INT, age REAL, y INT, PRIMARY KEY (store, number));
            CREATE TABLE orders (shop INT, buyer INT, price REAL, FOREIGN KEY (shop, buyer) REFERENCES customers);
            INSERT INTO customers VALUES (1, 1, 30, 1), (1, 2, 40, 0), (2, 1, 50, 1);
            INSERT INTO orders VALUES (1, 1, 5), (1, 1, 6), (2, 1, 9);""")
        first = self.imported(path, "--target=y")
        text = (first / "examples.txt").read_text()
        prices = [re.findall(r"(\d) price", example) for example in text.split(".\n")[:-1]]
        self.assertEqual(prices, [["5", "6"], [], ["9"]])
        tables = {
            "customers": [("store", "number", "age", "y"), (1, 1, 30, 1), (1, 2, 40, 0), (2, 1, 50, 1)],
            "orders": [("shop", "buyer", "price"), (1, 1, 5), (1, 1, 6), (2, 1, 9)],
        }
        folder = self.write_tables("composite", tables)
        self.assertEqual(self.examples(folder, "--target=y", "--link=orders.shop,buyer=customers.store,number"), text)
        self.assertEqual(self.examples(folder, "--like", first), text)
        printed = self.starter(first).run("predict", ".", "--random-weights", "--csv").stdout
        self.assertEqual([line.split(",")[:2] for line in printed.split()][:2], [["store", "number"], ["1", "1"]])

    def test_links_that_the_values_suggest_are_offered(self):
        tables = {
            "people": [("code", "age", "y"), *((f"p{i}", i, i % 2) for i in range(30))],
            "the bills": [("sum", "payer"), *((i / 2, f"p{i % 30}") for i in range(60))],
        }
        self.imported(self.write_tables("offers", tables), "--target=y", status=1)
        self.assertIn("The values suggest --link 'the bills.payer=people.code'", self.notes)

    def test_a_row_sees_its_siblings(self):
        draw = random.Random(0)
        sizes = [draw.randint(1, 9) for _ in range(150)]
        orders = [(who, draw.randint(1, 99), int(size > 6)) for who, size in enumerate(sizes) for _ in range(size)]
        tables = {"customers": [("id",), *zip(range(150))], "orders": [("customer_id", "price", "y"), *orders]}
        done = self.lrnnc(
            "import", self.write_tables("siblings", tables), "--target=y", "--split=60,20,20", "-o", "kin"
        )
        self.assertIn("reads these paths:\n  orders > customers < orders\n", done.stdout)
        [scores] = self.starter(self.folder / "kin").json("train", ".", "-o", "weights", "--epochs=10", "--ensemble=1")
        self.assertEqual(scores["test"]["auc_roc"], 1)

    def test_a_shared_table_is_read_up_to_a_limit(self):
        tables = {
            "stores": [("id", "size"), (1, 3), (2, 5)],
            "readings": [("store_id", "heat"), *((1 + i % 2, i / 7) for i in range(2000))],
            "sales": [("store_id", "price", "y"), *((1 + i % 2, i % 9, i % 3 == 0) for i in range(200))],
        }
        model = self.starter(self.imported(self.write_tables("shared", tables), "--target=y"))
        [counts] = model.json("ground", ".")
        self.assertIn({"name": "readings_state0", "arity": 1, "atoms": 64, "stated": 0}, counts["predicates"])

    def test_truth_is_a_flag_however_it_is_spelt(self):
        for no, yes in ("FALSE", "True"), ("f", "t"):
            self.assertEqual(self.facts(as_csv([("x", "tall"), (no, 0), (yes, 1)])), self.facts("x,tall\n0,0\n1,1\n"))
