"""What Python hands over is what was meant, or is refused; and what it writes replaces only its own kind."""

import enum
import stat
import warnings

import lrnn
import numpy as np
from common import TestCase, needs

TEMPLATE = """[preset=linear]
value(X) :- x(X).
total :- x(_). [aggregation=sum]
grid/0 [shape=[2,3]]
copy :- grid.
"""


def constants(column):
    return lrnn.Data().add_facts("p", column).facts[0].arguments[0].texts()


class Constants(TestCase):
    def test_each_has_one_name_in_any_container(self):
        class Kind(str, enum.Enum):
            RING = "ring"

        for column, names in [
            ([2**63 + 1, -1], ["9223372036854775809", "-1"]),
            (np.array([2**64 - 1], np.uint64), ["18446744073709551615"]),
            (np.array([0.1, 7], np.float32), ["0.1", "7"]),
            ([True, 1, 1.0, np.False_, np.array(3)], ["true", "1", "1", "false", "3"]),
            ((letter for letter in "ab"), ["a", "b"]),
            ({"a": 1, "b": 2}.keys(), ["a", "b"]),
            ([Kind.RING], ["ring"]),
            (np.array(["2020-01-02"], "datetime64[ns]"), ["2020-01-02 00:00:00"]),
        ]:
            self.assertEqual(constants(column), names)

    @needs("pandas")
    def test_and_in_pandas(self):
        import pandas as pd

        self.assertEqual(constants(pd.Series([1, True], dtype=object)), ["1", "true"])
        self.assertEqual(constants(pd.Series([0.1], dtype="float32")), ["0.1"])
        self.assertEqual(constants(pd.Series(pd.to_datetime(["2020-01-02"]))), ["2020-01-02 00:00:00"])

    def test_what_has_no_sure_name_is_refused(self):
        for cause, column in {
            "lost digits": [float(2**53 + 1)],
            "may have lost": np.array([2**24 + 1], np.float32),
            "by position": {"a", "b"},
            "no name": [object()],
            "missing": np.ma.array([1, 2], mask=[False, True]),
        }.items():
            self.assertRaisesRegex(lrnn.InputError, cause, constants, column)


class Examples(TestCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", "(?s).*(unfired-rule|missing-predicate)")
        self.model = lrnn.Model(TEMPLATE, query="total")

    def test_a_querys_constants_are_spelt_like_those_of_facts(self):
        for constant, text in (7.0, "7"), (True, "true"), ("New York", "'New York'"), (-1, "-1"), ("it's", '"it\'s"'):
            self.model.query = ("value", constant)
            for X in [f"3 x({text})"], [[(("x", constant), 3)]]:
                self.assert_near(self.model.predict(X), [3])

    def test_the_first_value_of_a_repeated_fact_counts(self):
        self.assert_near(self.model.predict([[("x", "a")], [(("x", "a"), 5), ("x", "a")]]), [1, 5])

    def test_iterators_are_read_once(self):
        X, y = (iter([("x", i) for i in range(n)]) for n in (1, 2)), iter([1, 4])
        self.assertEqual(self.model.evaluate(X, y)["mae"], 1)

    def test_an_underivable_query_is_told_from_a_zero(self):
        X = [[(("x", "a"), 0)], []]
        with self.assertWarnsRegex(lrnn.LrnnWarning, "underivable"):
            self.assert_near(self.model.predict(X), [0, 0])
            self.assertEqual(self.model.derivable(X).tolist(), [True, False])
            self.assertEqual(self.model.derivable(lrnn.Data(1).add_queries("total").text()).tolist(), [False])

    def test_smiles_are_not_read_as_facts(self):
        for X in ["CCO", "c1ccccc1O"], ["CC(C)O"], ["CC.O"]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.assertRaisesRegex(lrnn.InputError, "For SMILES, give lrnn.from_rdkit", self.model.predict, X)

    def test_refusals(self):
        transposed = lrnn.Data().add_facts("grid", value=np.ones((3, 2))).add_queries("copy")
        folds = self.write("folds/examples.txt", "1 total :- x(a).").parent
        self.write("folds/fold_1/examples.txt", "1 total :- x(a).")
        for cause, attempt in {
            "example 1 is nan": lambda: self.model.predict(["x(a)", np.nan]),
            "cannot be a set": lambda: self.model.predict({"x(a)", "x(b)"}),
            "cannot be a dict": lambda: self.model.predict({"x(a)": 1}),
            "name of a predicate": lambda: self.model.predict([[("x", "a"), "x(b)"]]),
            "write an atom as": lambda: lrnn.Model(TEMPLATE, query="value(a)").predict(["x(a)"]),
            r"\(2, 3\) in the model": lambda: self.model.predict(transposed),
            "real numbers": lambda: self.model.evaluate(["x(a)"], [1j]),
            "infinite": lambda: self.model.evaluate(["x(a)"], [np.inf]),
            r"fold_\* of .* would be ignored": lambda: self.model.cross_validate(folds),
        }.items():
            with self.subTest(cause):
                self.assertRaisesRegex(lrnn.InputError, cause, attempt)

    def test_y_is_refused_for_a_part_whose_queries_have_moved(self):
        data = lrnn.Data(3).add_facts("x", "a", example=[0, 1, 2], value=[5, 6, 7])
        ordered, mixed = data.copy().add_queries("total"), data.copy().add_queries("total", example=[2, 0, 1])
        self.assertEqual(self.model.evaluate(ordered[[2, 0]], [7, 5])["mae"], 0)
        self.assertEqual(self.model.evaluate(mixed, [7, 5, 6])["mae"], 0)
        self.assertRaisesRegex(lrnn.InputError, "wrong ones", self.model.evaluate, mixed[[0, 1]], [7, 5])

    @needs("pandas")
    def test_pandas_labels_must_not_contradict_positions(self):
        import pandas as pd

        X, y = pd.Series(["2 x(a)", "3 x(a)"], ["p", "q"]), pd.Series([2, 3], ["p", "q"])
        data = lrnn.Data(["p", "q"]).add_facts("x", "a", example=["p", "q"], value=[2, 3])
        for same in (X, y), (X, y.reset_index(drop=True)), (data, y):
            self.assertEqual(self.model.evaluate(*same)["mae"], 0)
        for attempt in (
            lambda: self.model.evaluate(X, y[::-1]),
            lambda: self.model.evaluate(data, y[::-1]),
            lambda: self.model.fit(X, y, y[::-1]),
            lambda: self.model.cross_validate(X, y, folds=y[::-1]),
            lambda: data.add_queries("total", target=y[::-1]),
            lambda: lrnn.Data().add_facts("x", X, value=y[::-1]),
        ):
            self.assertRaisesRegex(lrnn.InputError, "different orders", attempt)


class Outputs(TestCase):
    def test_data_replaces_only_what_the_package_wrote(self):
        folder, data = self.folder / "data", lrnn.Data().add_facts("x", "a").add_queries("total", target=1)
        data.write(folder)
        (folder / "examples.txt").chmod(0o600)
        for text in "1 total :- x(b).", "2 total :- x(c).\n":
            lrnn.Text(text).write(folder)
        self.assertEqual([path.name for path in folder.iterdir()], ["examples.txt"])
        self.assertEqual(stat.S_IMODE((folder / "examples.txt").stat().st_mode), 0o600)
        for name in "queries.txt", "trainExamples.txt":
            before, mine = (folder / "examples.txt").read_text(), self.write(f"data/{name}", "1 total.")
            self.assertRaisesRegex(FileExistsError, name, data.write, folder)
            self.assertEqual((mine.read_text(), (folder / "examples.txt").read_text()), ("1 total.", before))
            mine.unlink()

    def test_weights_and_reports_replace_only_their_own_kind(self):
        model = lrnn.Model(TEMPLATE)
        report, folder = model.report(), self.folder / "out"
        for _ in range(2):
            report.save_figures(folder)
            report.save(folder / "page")
            model.save(folder / "weights")
        self.assertRaisesRegex(FileExistsError, "not a report", report.save, folder / "weights")
        self.assertRaises((OSError, lrnn.InputError), model.save, folder / "page")
        mine = self.write("out/dependency-graph.svg", "<svg/>")
        self.assertRaisesRegex(FileExistsError, "not a figure", report.save_figures, folder)
        self.assertEqual((mine.read_text(), (folder / "page").read_text()), ("<svg/>", report.html))
        model.load(folder / "weights")
