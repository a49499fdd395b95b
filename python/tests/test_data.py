"""Every form of data gives the same network, and bad data is refused with its cause."""

import lrnn
import numpy as np
from common import TestCase, needs

TEMPLATE = """[preset=linear]
total :- mass(Y), *bond(_,Y). [aggregation=sum]
pair(X) :- [1, 10] mass(X).
seven :- mass(7).
"""
TEXTS = ["2 mass(a), 3 mass('Žofie K'), bond(a,'Žofie K')", "5 mass(7), 7 mass(b), bond(b,7), bond(7,b)."]
TUPLES = [
    [(("mass", "a"), 2), (("mass", "Žofie K"), 3), ("bond", "a", "Žofie K")],
    {("mass", 7): 5, ("mass", "b"): 7, ("bond", "b", 7.0): None, ("bond", "7", "b"): None},
]


class Forms(TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = lrnn.compile(TEMPLATE, query="total")

    def columns(self):
        data = lrnn.Data()
        data.add_facts("mass", np.array(["a", "b", "Žofie K"]), example=[0, 1, 0], value=[2, 7, 3])
        data.add_facts("mass", np.array([7], np.int8), example=1, value=5)
        return data.add_facts("bond", ["a", "b", 7], ["Žofie K", 7, "b"], example=np.arange(6)[::2].clip(0, 1))

    def test_texts_tuples_columns_and_files_agree(self):
        asked = self.columns().add_queries("total")
        for data in (TEXTS, TUPLES, self.columns(), asked.text(), asked.write(self.folder), str(self.folder)):
            self.assert_near(self.model.predict(data), [3, 12])
        self.assertEqual(self.model.evaluate(TEXTS, [3, 10])["mae"], 1)

    def test_a_folders_parts_are_used_as_the_trainer_uses_them(self):
        for name, mass in (("train", 1), ("val", 2), ("test", 3)):
            folder = self.write(f"parts/{name}Examples.txt", f"[0,0] pair(a) :- {mass} mass(a), bond(a,a).").parent
        self.assert_near(self.model.predict(folder), [[3, 30]])
        self.assert_near(self.model.predict(lrnn.Files(folder, "train")), [[1, 10]])
        with self.assertWarnsRegex(lrnn.LrnnWarning, "unfired-rule"):
            (row,) = lrnn.Model(TEMPLATE, epochs=1, lr=1e-9).fit(folder).history_
        self.assert_near(row["validation_loss"] / row["loss"], 4)

    def test_a_number_is_the_constant_of_a_template(self):
        self.assert_near(self.model.predict(self.columns().add_queries("seven", example=1)), [5])

    def test_queries_keep_their_order_and_sizes(self):
        data = self.columns().add_queries("pair", ["b", "a"], example=[1, 0])
        self.assert_near(self.model.predict(data), [[7, 70], [2, 20]])
        mixed = self.model.predict(data.add_queries("total", example=0))
        self.assertEqual([list(row) for row in mixed], [[7, 70], [2, 20], [3]])

    def test_indexing_takes_examples_with_their_queries(self):
        data = self.columns().add_queries("total", target=[0, 1])
        self.assert_near(self.model.predict(data[[1, 0, 1]]), [12, 3, 12])
        self.assert_near(self.model.predict(data[1:]), [12])
        self.assertEqual([list(q.values) for q in data[[1, 0]].queries], [[1, 0]])

    def test_later_changes_to_an_array_do_not_reach_the_data(self):
        names, masses = np.array([1]), np.array([2.0])
        data = lrnn.Data().add_facts("mass", names, value=masses).add_facts("bond", 0, 1)
        names[0], masses[0] = 5, 9
        self.assert_near(self.model.predict(data), [2])

    @needs("pandas")
    def test_frames(self):
        import pandas as pd

        atoms = pd.DataFrame({"mol": ["x", "y", "x"], "id": pd.Categorical(["a", "b", "c"]), "kg": [2, 7, 3]})
        bonds = pd.DataFrame({"from": [1.0, 2.0], "to": ["c", "b"], "mol": ["x", "y"]}, index=[9, 4])
        data = lrnn.Data(["y", "x"]).add_frame("mass", atoms, example="mol", value="kg")
        data.add_frame("bond", bonds, example="mol")
        self.assert_near(self.model.predict(data), [7, 3])
        data.add_frame("total", pd.DataFrame({"mol": ["x", "y"], "y": [3, 6]}), example="mol", target="y")
        self.assertEqual(self.model.evaluate(data)["mae"], 0.5)
        self.assertRaisesRegex(lrnn.InputError, "no column 'Mol'", data.add_frame, "p", atoms, example="Mol")
        self.assertRaisesRegex(lrnn.InputError, "put its columns", self.model.predict, atoms)
        for gap in (pd.Series(["a", None]), pd.Series([1, None], dtype="Int64"), pd.Series([1, None])):
            self.assertRaisesRegex(lrnn.InputError, "missing value", data.add_facts, "p", gap)

    def test_refusals(self):
        for cause, attempt in {
            "differ in length": lambda: lrnn.Data().add_facts("p", [1, 2], [1, 2, 3]),
            "row 1 is missing": lambda: lrnn.Data().add_facts("p", [1, 2], value=[1, np.nan]),
            "give each column apart": lambda: lrnn.Data().add_facts("p", np.eye(2)),
            "numbers from 0": lambda: lrnn.Data().add_facts("p", example=["m1"]),
            "not among": lambda: lrnn.Data(["a"]).add_facts("p", example="b"),
            "two examples have the key 'a'": lambda: lrnn.Data(["a", "a"]),
            "need `example`": lambda: lrnn.Data(2).add_queries("p", [1, 2]),
            "must be a list of facts": lambda: self.model.predict([("mass", "a")]),
            "no examples": lambda: self.model.predict([]),
            "2 queries": lambda: self.model.fit(TUPLES, [1, 2, 3]),
            "2 examples": lambda: self.model.fit(TEXTS, [1]),
            "NUL": lambda: self.model.predict([[("mass", "a\0b")]]),
            "mass": lambda: self.model.predict([[(("mass", "a"), [1, 2])]]),
            ":2:.*error": lambda: self.model.predict(["mass(a)", "mass(a"]),
            "query='toxic'": lambda: lrnn.Model(TEMPLATE).predict(TUPLES),
        }.items():
            with self.subTest(cause):
                self.assertRaisesRegex(lrnn.InputError, cause, attempt)
        self.assertRaisesRegex((OSError, lrnn.InputError), "absent.txt", self.model.predict, "absent.txt")

    def test_a_misspelt_predicate_is_a_warning(self):
        with self.assertWarnsRegex(lrnn.LrnnWarning, "masss.*unread-predicate"):
            self.model.predict([[("mass", "a"), ("masss", "a"), ("bond", "a", "a")]])

    def test_a_cache_serves_files(self):
        path, cache = self.write("cached.txt", "total :- 2 mass(a), bond(b,a)."), self.folder / "networks"
        for _ in range(2):
            self.assert_near(lrnn.Model(TEMPLATE, cache=cache).predict(path), [2])
            self.assertEqual([file.suffix for file in cache.iterdir()], [".networks"])
