"""The trainer's metrics are scikit-learn's. The test is in this suite because its environment has that package."""

import numpy as np
from common import TestCase, needs

ECHO = """[preset=linear]
<1> one :- x.
<1> three :- v.
v/0 [shape=3]
"""


@needs("sklearn")
class Metrics(TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(ECHO, "--double")

    def scores(self, rows):
        query, fact = ("three", "v") if isinstance(rows[0][0], list) else ("one", "x")
        self.write("rows.txt", "".join(f"{target} {query} :- {value} {fact}.\n" for target, value in rows))
        return self.model.json("eval", "rows.txt")[0]

    def test_against_scikit_learn(self):
        from sklearn import metrics

        generator = np.random.default_rng(0)
        values = generator.integers(0, 9, (60, 3)) / 8  # with many ties
        classes, labels = generator.integers(0, 3, 60), generator.integers(0, 2, (60, 3))
        reals, said = generator.normal(size=(60, 3)), values > 0.5
        for targets, outputs, truth, guess, average in [
            (labels[:, 0], values[:, 0], labels[:, 0], said[:, 0], "binary"),
            (np.eye(3)[classes], values, classes, values.argmax(1), "macro"),
            (labels, values, labels, said, "macro"),
        ]:
            got = self.scores(list(zip(targets.tolist(), outputs.tolist(), strict=True)))
            confusion = metrics.multilabel_confusion_matrix if truth.ndim > 1 else metrics.confusion_matrix
            self.assertEqual(got["confusion"], confusion(truth, guess).tolist())
            self.assertAlmostEqual(got["accuracy"], 1 - metrics.hamming_loss(truth, guess), 12)
            self.assertAlmostEqual(got["f1"], metrics.f1_score(truth, guess, average=average), 12)
            self.assertAlmostEqual(got["auc_roc"], metrics.roc_auc_score(targets, outputs), 12)
            self.assertAlmostEqual(got["auc_pr"], metrics.average_precision_score(targets, outputs), 12)
        got = self.scores(list(zip(reals.tolist(), values.tolist(), strict=True)))
        self.assertAlmostEqual(got["rmse"] ** 2, metrics.mean_squared_error(reals, values), 12)
        self.assertAlmostEqual(got["mae"], metrics.mean_absolute_error(reals, values), 12)
        self.assertAlmostEqual(got["r2"], metrics.r2_score(reals, values), 12)
        self.assertAlmostEqual(got["baseline_rmse"] ** 2, reals.var(0).mean(), 12)
