"""Columns that `lrnnc import` could take for something else: keys, counters and groups. All tables are synthetic."""

import re

from test_import import as_csv
from test_import_cells import CellCase


class Keys(CellCase):
    def test_numbers_that_start_with_a_gap_are_no_key(self):
        folder = self.first("weight,tall\nNA,no\n10,yes\n30,no\n")
        self.assertEqual(
            (folder / "examples.txt").read_text(),
            "0 tall(1) :- row(1).\n1 tall(2) :- row(2), 10 weight(2).\n0 tall(3) :- row(3), 30 weight(3).\n",
        )

    def test_numbers_that_start_with_a_slip_are_refused(self):
        self.write("t.csv", "weight,tall\ninf,no\n10,yes\n30,no\n")
        self.imported("t.csv", "--target=tall", status=1)
        self.assertIn("t.csv:2: error: 'inf' is not a number", self.notes)

    def test_names_may_start_with_what_looks_like_a_gap(self):
        folder = self.first("country,tall\nNA,no\nNO,yes\n")
        self.assertEqual(
            (folder / "examples.txt").read_text(), "0 tall('NA') :- row('NA').\n1 tall('NO') :- row('NO').\n"
        )

    def test_an_id_names_the_rows_rather_than_an_index(self):
        for index in ("", "index", "rownames", "...1", "__index_level_0__"):
            with self.subTest(index):
                folder = self.first(f"{index},person_id,tall\n0,1,no\n7,0,yes\n")
                self.assertEqual((folder / "examples.txt").read_text(), "0 tall(1) :- row(1).\n1 tall(0) :- row(0).\n")

    def test_new_data_may_lack_the_index(self):
        for index in ("", "index"):
            with self.subTest(index):
                folder = self.first(f"{index},x,tall\n0,10,no\n1,30,yes\n")
                self.assertEqual(self.again(folder, "x,more\n40,a\n"), "tall(1) :- row(1), 40 x(1).\n")

    def test_new_data_needs_an_index_that_a_link_refers_to(self):
        self.write("people.csv", "index,x,tall\n0,10,no\n1,30,yes\n")
        self.write("pets.csv", "owner,legs\n0,4\n1,2\n")
        folder = self.imported("people.csv", "pets.csv", "--target=tall", "--link=owner=index")
        self.write("people.csv", "x,tall\n10,no\n30,yes\n")
        self.imported("people.csv", "pets.csv", "--like", folder, status=1)
        self.assertIn("people.csv: error: the column 'index' of the earlier import is missing", self.notes)


class Counters(CellCase):
    def features(self, header, rows):
        facts = (self.first(as_csv([header, *rows])) / "examples.txt").read_text()
        return set(re.findall(r", \S+ (\w+)\(", facts))

    def test_the_only_column_to_learn_from_is_no_counter(self):
        rows = [(i, 1960 + i, i * 1.5) for i in range(60)]
        self.assertEqual(self.features(("", "year", "tall"), rows), {"year"})
        self.assertEqual(self.features(("year", "tall"), [row[1:] for row in rows]), {"year"})

    def test_a_gap_or_a_repeat_does_not_hide_a_counter(self):
        rows = [(i, i % 7, i // 30) for i in range(60)]
        self.assertEqual(self.features(("line", "x", "tall"), [*rows, rows[5]]), {"x"})
        self.assertEqual(self.features(("line", "x", "tall"), [*rows, ("", 3, 1)]), {"x"})

    def test_ages_that_repeat_are_no_counter(self):
        rows = [(20 + i % 50, i % 7, i // 30) for i in range(60)]
        self.assertEqual(self.features(("age", "x", "tall"), rows), {"age", "x"})


class Groups(CellCase):
    def test_a_group_is_whole_however_it_is_spelt(self):
        folder = self.first("ward,tall\nEast,no\n007,no\neast,yes\n7,yes\n", "--by=ward", "--category=ward")
        labels = re.findall(r"^(.*) :-", (folder / "examples.txt").read_text(), re.MULTILINE)
        self.assertEqual(labels, ["0 tall(1), 1 tall(3)", "0 tall(2), 1 tall(4)"])


class TextTargets(CellCase):
    def test_prices_that_are_stored_as_text_do_not_become_classes(self):
        name = self.database("t.db", "x REAL, price TEXT", [(i % 2, f"{i}.5") for i in range(30)])
        self.imported(name, "--target=price", status=1)
        self.assertIn("'price' cannot be a target: it is declared as text, and most of its texts differ", self.notes)
        folder = self.imported(name, "--target=price", "--number=price")
        self.assertTrue((folder / "examples.txt").read_text().startswith("0.5 price(1) :- row(1), 0 x(1).\n"))


class TripleHeaders(CellCase):
    def test_a_numbered_relation_makes_no_header(self):
        self.write("t.tsv", "a\trelation_0\tb\nc\trelation_1\td\n")
        folder = self.imported("--triples", "t.tsv")
        self.assertEqual((folder / "examples.txt").read_text(), "triple(a,relation_0,b),\ntriple(c,relation_1,d).\n")
