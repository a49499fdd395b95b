"""Conversions from PyNeuraLogic give its values, or say why not."""

import warnings

import lrnn
import numpy as np
from common import NeuraLogicCase, TestCase


class Conversion(NeuraLogicCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", "(?s).*(unread-predicate|underivable-query|singleton)")

    def built(self, rules, **settings):
        from neuralogic.core import Model, Settings

        template = Model()
        template += rules
        return template.build(Settings(**settings))

    def predictions(self, template, samples, **options):
        from neuralogic.dataset import Dataset, Sample

        dataset = Dataset([Sample(*sample) for sample in samples])
        model, data = lrnn.from_neuralogic(template, dataset, double=True, **options)
        return model.predict(data)

    def test_any_name_stays_a_name(self):
        from neuralogic.core import Aggregation, R, Transformation, V
        from neuralogic.core.constructs.term import Constant, Variable

        hop, step, x = R.get("2hop"), R.get("2-step"), Variable("my x")
        rules = [
            hop(x) <= R.get("the mass")(x)["a weight":2.0],
            hop / 1 | [Transformation.REVERSE],
            step(V.X) <= (hop(V.X), R.hidden.kind(V.X, Constant("Cl"))),
            (R.total <= step(V.X)) | [Aggregation.SUM],
        ]
        names = ["new york", "a.b", "a,b", "it's", -1.5, Constant("Na")]
        facts = [R.get("the mass")(name)[2.0**i] for i, name in enumerate(names)]
        facts += [R.kind(name, Constant("Cl") if i else "o") for i, name in enumerate(names)]
        values = self.predictions(self.built(rules, chain_pruning=False), [(R.total[1], facts)])
        self.assert_near(values, [-2 * (2 + 4 + 8 + 16 + 32) + 5])

    def test_a_slope_is_kept(self):
        from neuralogic.core import F, R

        template = self.built([R.q <= (F.leaky_relu(0.25, R.x), R.y)], chain_pruning=False)
        self.assert_near(self.predictions(template, [(R.q[1], [R.x[-8.0], R.y[1.0]])]), [-1])

    def test_a_setting_that_changes_the_values_is_named(self):
        from neuralogic.core import R, Transformation
        from neuralogic.nn.loss import CrossEntropy

        rules, samples = [(R.h <= R.x) | [Transformation.TANH], R.q[2.0] <= R.h], [(R.q[1], [R.x[3.0]])]
        self.assert_near(self.predictions(self.built(rules, chain_pruning=False), samples), [2 * np.tanh(3)])
        pruned = self.built(rules)
        self.assertRaisesRegex(lrnn.InputError, "chain_pruning=False", self.predictions, pruned, samples)
        self.assert_near(self.predictions(pruned, samples, verify=False), [2 * np.tanh(3)])
        squashed = self.built(rules, chain_pruning=False, error_function=CrossEntropy(with_logits=False))
        self.assertRaisesRegex(lrnn.InputError, "error_function", self.predictions, squashed, samples)

    def test_pruning_that_changes_nothing_is_taken(self):
        """Also with queries that PyNeuraLogic would drop: repeated ones, and those without a proof."""
        from neuralogic.core import R, V
        from neuralogic.dataset import Dataset, FileDataset, Sample

        template = self.built([R.q(V.X)[2.0] <= R.p(V.X)])
        before = template.state_dict()
        first, second = [R.p("a")[1.0], R.p("b")[2.0]], [R.p("a")[5.0]]
        samples = [(R.q(name)[1], facts) for facts in (first, second) for name in "baa"]
        self.assert_near(self.predictions(template, samples), [4, 2, 2, 0, 10, 10])
        self.assert_near(self.predictions(template, [(R.q("a")[1], []), (R.q("a")[1], second)]), [0, 10])
        self.assertEqual(template.state_dict(), before)
        self.assertEqual(template.test(Dataset([Sample(R.q("a")[1], facts) for facts in (first, second)])), [2, 10])
        for setting in (
            "outDir",
            "exportDir",
            "settingsExportFile",
            "sourcesExportFile",
        ):  # Java keeps its first working folder
            template._settings[setting] = str(self.folder / setting)
        self.write("examples.txt", "<1.5> p(a).\n<2.5> p(a).\n")
        self.write("queries.txt", "1 q(a).\n1 q(a).\n")
        model, data = lrnn.from_neuralogic(template, FileDataset("examples.txt", "queries.txt"), double=True)
        self.assert_near(model.predict(data), [3, 5])

    def test_a_shape_is_not_taken_for_a_value(self):
        from neuralogic.core import R

        template = self.built([R.q <= R.x])
        self.assertRaisesRegex(lrnn.InputError, "has a shape", self.predictions, template, [(R.q[1], [R.x[2, 3]])])


class Versions(TestCase):
    def test_one_that_keeps_trained_weights_outside_the_template_is_refused(self):
        class Template(list):
            """As in PyNeuraLogic 0.8: only rules."""

        self.assertRaisesRegex(lrnn.InputError, "0.9 or later", lrnn.from_neuralogic, Template(), None)
