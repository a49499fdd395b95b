"""What `lrnnc import` takes cells for: targets, units, spellings and counters. All tables are synthetic."""

import json
import random
import re
import sqlite3
from collections import Counter

import support
from test_import import ImportCase, as_csv

SAMPLES = support.ROOT / "tests/imports"


class CellCase(ImportCase):
    def again(self, first, table, *arguments, **options):
        """The facts of new data, or the errors."""
        self.write("new.csv", table)
        folder = self.imported("new.csv", "--like", first, *arguments, **options)
        return self.notes if options else (folder / "examples.txt").read_text(encoding="utf-8")

    def first(self, table, *arguments):
        self.write("first.csv", table)
        return self.imported("first.csv", "--target", "tall", *arguments)

    def database(self, name, declaration, rows):
        connection = sqlite3.connect(self.folder / name)
        connection.execute(f"CREATE TABLE t ({declaration})")
        connection.executemany(f"INSERT INTO t VALUES ({','.join('?' * len(rows[0]))})", rows)
        connection.commit()
        connection.close()
        return name


class Targets(CellCase):
    SEVERAL = "x,wet,depth,soil\n0,yes,1.5,\n1,,2.5,clay\n1,no,,loam\n0,,,\n1,no,4,sand\n"

    def test_several_targets_with_gaps(self):
        self.write("t.csv", self.SEVERAL)
        folder = self.imported("t.csv", "--target=depth", "--target=wet", "--target=soil", "--positive=wet=no")
        labelled = [
            "1.5 depth(1), 0 wet(1), ? soil(1) :- row(1), 0 x(1).\n",
            "2.5 depth(2), ? wet(2), [3|0:1] soil(2) :- row(2), 1 x(2).\n",
            "? depth(3), 1 wet(3), [3|1:1] soil(3) :- row(3), 1 x(3).\n",
            "4 depth(5), 1 wet(5), [3|2:1] soil(5) :- row(5), 1 x(5).\n",
        ]
        unlabelled = "depth(4), wet(4), soil(4) :- row(4), 0 x(4).\n"
        self.assertEqual((folder / "examples.txt").read_text(), "".join(labelled))
        self.assertEqual((folder / "unlabelledExamples.txt").read_text(), unlabelled)
        self.assertEqual(self.again(folder, self.SEVERAL), "".join([*labelled[:3], unlabelled, labelled[3]]))
        self.assertEqual(self.again(folder, "x,wet\n1,no\n"), "? depth(1), 1 wet(1), ? soil(1) :- row(1), 1 x(1).\n")

        one = self.imported("t.csv", "--target=depth", "--target=wet", "--one")
        self.assertTrue(
            (one / "queries.txt").read_text().startswith("1.5 depth(1).\n1 wet(1).\n2.5 depth(2).\n? wet(2).")
        )

    def test_a_starter_learns_classes_and_numbers_in_any_units_together(self):
        draw, rows = random.Random(0), [("a", "b", "c", "tiny", "huge", "sign", "band")]
        for _ in range(300):
            a, b, c = (draw.uniform(-1, 1) for _ in range(3))
            targets = [1e-9 * a, 1e12 * (b + 5), "up" if c > 0 else "down", "lmh"[int(1.5 * (a + 1))]]
            rows.append((a, b, c, *(target if draw.random() < 0.8 else "" for target in targets)))
        self.write("t.csv", as_csv(rows))
        folder = self.imported("t.csv", *(f"--target={name}" for name in rows[0][3:]), "--split=70,15,15")
        scores = self.learn(folder)["targets"]
        self.assertGreater(min(scores["tiny/1"]["r2"], scores["huge/1"]["r2"]), 0.95)
        self.assertGreater(min(scores["sign/1"]["accuracy"], scores["band/1"]["accuracy"]), 0.85)

    def test_a_starter_learns_the_same_in_any_unit(self):
        scores = []
        for unit in 1e-7, 1e13:
            draw = random.Random(0)
            cells = [draw.uniform(1, 4) for _ in range(60)]
            self.write("t.csv", as_csv([("x", "y"), *((x, unit * (x * x + draw.gauss(0, 1))) for x in cells)]))
            metrics = self.learn(self.imported("t.csv", "--target=y", "--split=60,20,20"))
            scores.append([metrics["r2"], metrics["rmse"] / unit])
        self.assertGreater(scores[0][0], 0.85)
        self.assert_close(scores[:1], scores[1:], 0.01)

    def test_a_target_too_fine_for_a_float_is_refused(self):
        self.assertIn("too little for a float", self.refusal("x,tall\n1,1000000000.5\n2,1000000001.5\n"))

    def test_na_among_words_is_a_class_or_a_gap_as_the_user_says(self):
        table = "x,tall\n1,EU\n0,NA\n1,AS\n0,?\n"
        self.assertIn("t.csv:3: error: 'NA' may be a class of 'tall' or a gap", self.refusal(table))
        new = "x,tall\n1,NA\n"
        self.assertEqual(self.again(self.first(table, "--category=tall"), new), "[3|2:1] tall(1) :- row(1), 1 x(1).\n")
        self.assertEqual(re.findall(r"(\d) tall\((\d)", self.facts(table, "--missing=NA")), [("1", "1"), ("0", "3")])
        self.assertEqual(self.facts("x,tall\n1,0\n0,NA\n1,1\n").count("tall("), 2)

    def test_two_whole_numbers_are_the_same_classes_in_new_data(self):
        table = "x,tall\n1,1.00\n0,0.00\n1,-\n"
        self.assertEqual(re.findall(r"(\d? ?)tall", self.again(self.first(table), table)), ["1 ", "0 ", ""])

    def test_a_text_given_as_missing_is_so_in_new_data_too(self):
        first = self.first("x,tall\n1,a\n-999,b\n3,a\n", "--missing=-999")
        self.assertEqual(self.again(first, "x\n-999\n3\n"), "tall(1) :- row(1).\ntall(2) :- row(2), 3 x(2).\n")


class Formats(CellCase):
    def test_a_column_has_one_unit(self):
        for first, second in ("$5", "£7"), ("5 €", "¥7"), ("5%", "7"), ("5%", "$7"):
            with self.subTest(second):
                self.assertIn(
                    f"t.csv:3: error: '{second}' does not fit", self.refusal(f"x,tall\n{first},a\n{second},b")
                )
        self.assertIn("7 x(2)", self.facts("x,tall\n$5,a\n7,b\n", "--no-scale"))

    def test_new_data_has_the_unit_of_the_earlier_import(self):
        for old, same, other in ("5%", "40%", "40"), ("$5", "0.4", "€0.4"), ("0.05", "0.4", "40%"):
            with self.subTest(old):
                first = self.first(f"x,tall\n{old},a\n0,b\n", "--no-scale")
                self.assertIn(" 0.4 x(1)", self.again(first, f"id,x\n1,{same}\n"))
                errors = self.again(first, f"id,x\n1,{other}\n", status=1)
                self.assertIn(f"new.csv:2: error: '{other}' does not fit the column 'x', which the earlier", errors)

    def test_new_data_has_the_decimal_mark_of_the_earlier_import_unless_it_shows_another(self):
        first = self.first("x;n;tall\n1.100,5;7;a\n2,25;8;b\n", "--no-scale")
        self.assertIn("12500 x(1), 3000 n(1)", self.again(first, "x,n\n12.500,3.000\n"))
        self.assertIn("12.5 x(1)", self.again(first, "x,n\n12.5,3\n"))
        self.assertIn("12.5 x(1)", self.again(first, "x,n\n12.500,3\n", "--decimal=point"))
        self.assertIn("may have decimals or thousands", self.again(first, "x,n\n12.500,0.5\n", status=1))
        stored = self.imported(self.database("new.db", "x, n REAL", [(12.125, 3.125)]), "--like", first)
        self.assertIn("12.125 x(1), 3.125 n(1)", (stored / "examples.txt").read_text())

        first = self.first('x,tall\n"1,100.5",a\n2,b\n', "--no-scale")
        self.assertIn("12500 x(1)", self.again(first, 'id,x\n1,"12,500"\n'))

    def test_categories_that_differ_in_a_point_are_two(self):
        first = self.first("version,tall\n1.0,a\n1,b\nbeta,a\nrc,a\n")
        self.assertEqual(re.findall(r"version\(\d,(.*)\)", self.again(first, "id,version\n1,1\n2,1.0\n")), ["1", "1.0"])
        errors = self.refusal("x,tall\n1,1.0\n2,1\n3,2\n", "--category=tall")
        self.assertIn("t.csv:3: error: '1' and '1.0' may be one class or two", errors)

    def test_declared_text_holds_categories(self):
        path = self.database("codes.db", "code TEXT, tall TEXT", [("0150", "NA"), ("5003", "EU"), ("90-1", "EU")])
        text = (self.imported(path, "--target=tall") / "examples.txt").read_text()
        self.assertEqual(
            re.findall(r"^(\d) .* code\(\d,(.*)\)", text, re.MULTILINE)[:2], [("1", "0150"), ("0", "5003")]
        )

    def test_an_option_keeps_a_number_that_is_named_like_a_key(self):
        table = "id,seasonID,tall\n1,1990,0\n2,1990,1\n"
        self.assertNotIn("season", self.facts(table))
        self.assertIn("1990 seasonid(2)", self.facts(table, "--number=seasonID", "--no-scale"))


class Leaks(CellCase):
    def predicates(self, facts):
        return set(re.findall(r"(\w+)\(", facts)) - {"row", "tall"}

    def test_a_counter_of_rows_is_no_feature(self):
        shuffled = random.Random(0).sample(range(40), 40)
        rows = [(i + 1, 900 - i, i + i // 4, i + 500 * (i > 19), shuffled[i], i * 7, i // 2, i > 19) for i in range(40)]
        table = as_csv([("line", "back", "thinned", "blocks", "mixed", "dose", "pair", "tall"), *rows])
        self.assertEqual(self.predicates(self.facts(table)), {"dose", "pair"})
        self.assertEqual(self.predicates(self.facts(table, "--number=line")), {"line", "dose", "pair"})

    def test_beside_an_id_only_a_first_column_is_a_counter(self):
        rows = [(i + 1, i + 100, i + 20, i > 19) for i in range(40)]
        self.assertEqual(self.predicates(self.facts(as_csv([("line", "id", "age", "tall"), *rows]))), {"age"})
        self.assertEqual(self.predicates(self.facts(as_csv([("", "line", "nr", "tall"), *rows]))), set())

    def test_the_index_of_a_data_frame_is_no_feature(self):
        for name, index in ("unique", [3, 10, 50, 90]), ("repeated", [0, 1, 0, 1]):
            with self.subTest(name):
                rows = [(label, i / 2, i // 2) for i, label in enumerate(index)]
                path = self.database(f"{name}.db", '"index" INTEGER, x REAL, tall INTEGER', rows)
                facts = (self.imported(path, "--target=tall") / "examples.txt").read_text()
                self.assertEqual(facts, self.facts(as_csv([("", "x", "tall"), *rows])))
                self.assertEqual(self.predicates(facts), {"x"})
        self.assertEqual(self.predicates(self.facts("index,tall\n1.5,0\n2.5,1\n")), {"index"})

    def parts(self, folder, pattern):
        texts = [(folder / f"{part}Examples.txt").read_text() for part in ("train", "val", "test")]
        return [re.findall(pattern, text) for text in texts]

    def test_repeated_rows_stay_in_one_part(self):
        rows = [(f"k{i}", i % 25 / 2, "abc"[i % 25 % 3], i % 2) for i in range(100)]
        parts = self.parts(self.first(as_csv([("id", "x", "kind", "tall"), *rows]), "--split=60,20,20"), r"(\S+) x\(")
        self.assertEqual([Counter(Counter(part).values()) for part in parts], [{4: 15}, {4: 5}, {4: 5}])

    def test_examples_with_equal_linked_rows_stay_in_one_part(self):
        lines = [(basket, basket % 20 * size) for basket in range(60) for size in (1, 2, 3)]
        random.Random(0).shuffle(lines)
        tables = {"baskets": [("id", "y"), *((i, i % 2) for i in range(60))], "lines": [("basket_id", "size"), *lines]}
        folder = self.imported(self.write_tables("baskets", tables), "--target=y", "--split=60,20,20")
        kinds = [{int(key) % 20 for key in part} for part in self.parts(folder, r"\by\((\d+)")]
        self.assertEqual([len(part) for part in kinds], [12, 4, 4])

    def test_a_few_different_rows_are_still_split_by_their_shares(self):
        table = as_csv([("x", "tall"), *((i % 3, i % 2) for i in range(100))])
        self.assertEqual([len(part) for part in self.parts(self.first(table, "--split=60,20,20"), ":-")], [60, 20, 20])


class Recipes(CellCase):
    ROWS = ((1.1, 7, "a"), (2.3, 9, "b"), (4.7, 30, "a"))

    def fingerprint(self, folder):
        return re.search(r"^fingerprint=([0-9a-f]{16})$", (folder / "import.ini").read_text(), re.MULTILINE)[1]

    def test_the_fingerprint_follows_the_scales_and_classes_and_not_the_input(self):
        table = as_csv([("x", "n", "tall"), *self.ROWS])
        first = self.first(table)
        same = [
            self.first(as_csv([("tall", "n", "x"), *(row[::-1] for row in self.ROWS[::-1])])),
            self.first(table.replace(",", ";").replace(".", ",")),
            self.imported(self.database("t.db", "x REAL, n INTEGER, tall TEXT", self.ROWS), "--target=tall"),
            self.imported("-", "--like", first, stdin="x,n\n100,200\n"),
        ]
        self.assertEqual({self.fingerprint(folder) for folder in same}, {self.fingerprint(first)})
        others = [self.first(table.replace("4.7", "4.8"))]
        others += [
            self.first(table, option) for option in ("--positive=a", "--no-scale", "--keep-case", "--category=n")
        ]
        self.assertEqual(len({self.fingerprint(folder) for folder in [first, *others]}), 6)

    def test_weights_refuse_data_of_another_import(self):
        first = self.first(as_csv([("x", "n", "tall"), *self.ROWS]))
        self.lrnnc(first / "template.lrnn", "-o", first / "model", env={"CFLAGS": "-O1"})
        model = support.Trainer(first / "model")
        model.run("train", ".", "-o", "weights", "--epochs=1")
        table = "x,n,tall\n10,1,a\n20,5,b\n"
        self.assertIn("--like", model.run("eval", self.first(table), "--weights=weights", status=1).stderr)
        alike = self.imported("-", "--like", first, stdin=table)
        self.assertEqual(json.loads(model.run("eval", alike, "--weights=weights", "--json").stdout)["queries"], 2)

    def test_version_1_gives_the_facts_that_it_always_gave(self):
        for name in "shop", "survey":
            with self.subTest(name):
                folder = self.imported(SAMPLES / name / "input", "--like", SAMPLES / name)
                self.assertEqual((folder / "examples.txt").read_bytes(), (SAMPLES / name / "examples.txt").read_bytes())
