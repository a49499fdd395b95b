"""The stock modules and `lrnn.neuralogic` give PyNeuraLogic's values, from programs that differ only in imports."""

import importlib
import json
import pickle
import re
import warnings
from pathlib import Path

import lrnn
import numpy as np
import stock_modules
from common import NeuraLogicCase, TestCase
from lrnn import neuralogic

RECORDED = json.loads((Path(__file__).parent / "samples/stock_modules.json").read_text())

# Each defines `h` from the vectors x and y.
CHAINS = """
(h <= x) | [T.TANH]
(h <= (x, R.hidden.y)) | [T.TANH]
(h[2, 2] <= x) | [T.TANH]
(h <= x[2, 2]) | [T.TANH]
(h <= x[2.0].fixed()) | [T.TANH]
(h <= (x, y)) | [T.TANH]
(h <= x) | [T.IDENTITY]
(h <= x) | [C.SOFTMAX]
(h <= x) | [C.COUNT]
(h <= x) | [A.COUNT]
(h <= x) | [A.SOFTMAX]
h <= (-x, y)
h <= (F.tanh(x)[2, 2], y)
h <= F.tanh(x) * y
h <= (x.T, y.T)
[h <= x, h / 0 | [T.TANH]]
[h <= x[2, 2], h / 0 | [T.TANH]]
[h[2, 2] <= x, h / 0 | [T.TANH]]
[h <= x, h <= R.absent, h / 0 | [T.TANH]]
[h <= x, h[2, 2] <= R.absent, h / 0 | [T.TANH]]
""".strip().splitlines()


def chain(package, case, number=0):
    """The rules of a case, and one that reads its `h`."""
    core = importlib.import_module(f"{package}.core")
    R, h = core.R, core.R.get(f"h{number}")
    functions = {"T": core.Transformation, "C": core.Combination, "A": core.Aggregation, "F": core.F}
    rules = eval(case, functions | {"R": R, "h": h, "x": R.x, "y": R.y})
    return [*(rules if isinstance(rules, list) else [rules]), R.get(f"q{number}")[1.0] <= h]


def chain_values(**settings):
    """PyNeuraLogic's."""
    from neuralogic import core, dataset, nn

    model, R = core.Model(), core.R
    for number, case in enumerate(CHAINS):
        model += chain("neuralogic", case, number)
    model.build(core.Settings(initializer=nn.init.Constant(0.3), iso_value_compression=False, **settings))
    samples = [dataset.Sample(R.get(f"q{n}"), [R.x[[0.2, 3.0]], R.y[[-1.0, 0.5]]]) for n in range(len(CHAINS))]
    return dict(zip(CHAINS, model(dataset.Dataset(samples)), strict=True))


def course(package):
    """A program's results, as it is built, trained and asked."""
    core, dataset, nn = (importlib.import_module(f"{package}.{part}") for part in ("core", "dataset", "nn"))
    R, V, results = core.R, core.V, []
    model = core.Model()
    model += nn.Linear(2, 2, "h", "node_feature", core.Transformation.TANH)
    model += R.predict[2, 2] <= (R.h(V.X), R.hidden.edge(V.X, V.Y))
    graphs = [dataset.Data([[1.0, 2.0], [i, -1.0]], [[0, 1], [1, 0]], i % 2) for i in range(4)]
    data = dataset.TensorDataset(graphs, one_hot_encode_labels=True, number_of_classes=2)
    for optimizer, loss, batch_size in (
        (nn.SGD(0.1, weight_decay=0.1), nn.MSE(), 3),
        (nn.SGD(0.1), nn.MSE("sum"), 1),
        (nn.Adam(0.05), nn.CrossEntropy(), 1),
        (nn.Adam(0.05), nn.CrossEntropy(with_logits=False), 1),
    ):
        settings = core.Settings(optimizer=optimizer, error_function=loss, iso_value_compression=False)
        built = model.clone().build(settings)
        built.load_state_dict({"weights": {0: [[0.1, 0.2], [-0.3, 0.4]], 1: [[0.5, -0.6], [0.7, 0.8]]}})
        samples = built.build_dataset(data, batch_size=batch_size)
        built.train(samples, 2)
        if batch_size == 1:
            optimizer.lr /= 2
            built.train(samples[1])
        results.append([*np.ravel(built.test(samples)), *built.test(samples[2]), built.loss(samples)])
    return results


def is_warned_of(rules, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (neuralogic.Model() + rules).build(neuralogic.Settings(**settings))
    return [warning.message.name for warning in caught] == ["chain-pruning"]


class Modules(TestCase):
    def test_each_gives_the_values_that_pyneuralogic_gave(self):
        values = stock_modules.values("lrnn.neuralogic", chain_pruning=False)
        self.assertEqual(list(values), list(RECORDED))
        self.assertEqual({case.partition("(")[0] for case in values} | {"Module"}, set(lrnn.modules.__all__))
        for case, value in values.items():
            with self.subTest(case):
                self.assertTrue(np.any(value))
                self.assert_near(value, RECORDED[case], 1e-8)

    def test_those_that_know_their_inputs_sizes_need_no_sample(self):
        names = vars(lrnn.modules) | {"T": lrnn.Transformation, "A": lrnn.Aggregation}
        calls = (case.partition(";")[0] for case in stock_modules.CASES)
        template = lrnn.Template(eval(call, names | {"o": f"out{number}"}) for number, call in enumerate(calls))
        checked = self.lrnnc(self.write("all.lrnn", str(template)), "--dump", "checked", "-Werror").stdout
        for number, size in enumerate(map(np.size, RECORDED.values())):
            self.assertRegex(checked, rf"(?m)^out{number}/\d: shape {size}\b")

    def test_the_softmax_of_genconv_is_that_of_its_paper(self):
        """PyNeuraLogic fails on it."""
        model = lrnn.compile(lrnn.Template(lrnn.modules.GENConv(2, 2, "y", "x", "e", num_layers=1)))
        model.weights["y/1.rule1.y__update"] = np.eye(2)
        x = np.array([[1.0, -2.0], [300.0, 0.5], [299.0, -3.0]])
        facts = [*(lrnn.R.x(i)[row] for i, row in enumerate(x)), lrnn.R.e(1, 0), lrnn.R.e(2, 0)]
        messages = np.maximum(x[1:] + 1, 0)
        wanted = x[0] + (np.exp(messages) * messages).sum(0) / np.exp(messages).sum(0)
        self.assert_near(model.answers(facts, "y(0)")[0][1], wanted)


class Programs(TestCase):
    def setUp(self):
        super().setUp()
        R, V = lrnn.R, lrnn.V
        self.model = neuralogic.Model()
        self.model += [R.p(V.X)["w":1,] <= R.x(V.X)[2.0].fixed(), R.q <= R.p(V.X)["w":1,]]
        self.data = neuralogic.Dataset([neuralogic.Sample(R.q, [R.x("a")[3.0]])])

    def test_weights_are_numbered_saved_and_loaded(self):
        model = self.model.build(neuralogic.Settings(initializer=neuralogic.Constant(0.5)))
        self.assertEqual(model.state_dict(), {"weights": {0: 0.5}, "weight_names": {0: "w"}})
        self.assertEqual(model.fixed_state_dict()["weights"], {1: 2.0})
        self.assertEqual(model.train(self.data), [(1.0, 1.5, 0.25)])
        trained = model(self.data)
        self.assertLess(trained[0], 1.5)
        model.save(path := self.folder / "state")
        model.reset_parameters()
        self.assertEqual(model(self.data), [1.5])
        model.load(path)
        self.assertEqual(pickle.loads(pickle.dumps(model))(self.data), trained)
        converted, data = lrnn.from_neuralogic(model, self.data)
        self.assert_near(converted.predict(data), trained)

    def test_adam_keeps_its_state_over_a_new_rate_and_other_data(self):
        warnings.filterwarnings("ignore", "(?s).*(missing-predicate|unfired-rule)")
        R, adam = lrnn.R, neuralogic.Adam(0.5)
        model = neuralogic.Model() + (R.q <= R.x[1.0]) + (R.r <= R.z)
        model.build(neuralogic.Settings(optimizer=adam))
        model.train([neuralogic.Sample(R.q[0], [R.x, R.z[[1, 2]]])])  # the gradient is 2, and the weight becomes 0.5
        adam.lr = 0.25
        model.train([neuralogic.Sample(R.q[0], [R.x])])  # the gradient is 1
        mean, square = (0.09 * 2 + 0.1) / (1 - 0.9**2), (0.000999 * 4 + 0.001) / (1 - 0.999**2)
        self.assert_near(model.state_dict()["weights"][0], 0.5 - 0.25 * mean / square**0.5)

    def test_fixed_weights_share_no_name(self):
        model = neuralogic.Model() + (lrnn.R.q <= (lrnn.R.a["w":2].fixed(), lrnn.R.b["w":3].fixed()))
        self.assertEqual(model.build().fixed_state_dict()["weights"], {0: 2, 1: 3})

    def test_files_serve_as_the_rules_and_as_the_data(self):
        model = neuralogic.Model(model_file=self.write("rules.txt", "0.5 q :- x(X)."))
        self.assertRaisesRegex(lrnn.InputError, "rules.txt", model.add_rule, lrnn.R.z)
        data = neuralogic.FileDataset(self.write("examples.txt", "2 x(a)."), self.write("queries.txt", "3 q."))
        model.build(neuralogic.Settings(optimizer=neuralogic.SGD(0.125))).train(data)
        self.assertEqual((model(data), model(self.data)), ([3], [4.5]))
        self.assertRaisesRegex(lrnn.InputError, "no numbers", pickle.dumps, model)

    def test_a_function_that_chain_pruning_would_drop_is_kept_with_a_warning(self):
        R = lrnn.R
        with self.assertWarnsRegex(lrnn.LrnnWarning, r"test_modules.py:\d+: .* the reverse of `q :- reverse\(x"):
            model = (neuralogic.Model() + (R.q <= -R.x(lrnn.V.X))).build()
        self.assertEqual(model(self.data), [-2])
        with self.assertWarnsRegex(lrnn.LrnnWarning, "rules.txt: .* the tanh of"):
            neuralogic.Model(model_file=self.write("rules.txt", "q :- x(X). [transformation=tanh]")).build()

    def test_what_is_true_is_listed(self):
        facts = self.data[0].example
        self.assertEqual(self.model.q(lrnn.R.p(lrnn.V.Y), facts), [{"Y": "a"}])
        self.assertEqual(sorted(map(str, self.model.derivable_queries(facts))), ["p(a).", "q.", "x(a)."])

    def test_what_cannot_be_done_is_refused(self):
        model = self.model
        self.assertRaisesRegex(lrnn.InputError, "not built", model, self.data)
        rule = lrnn.R.q <= lrnn.R.z
        rule | [lrnn.Aggregation.SUM]
        self.assertRaisesRegex(lrnn.InputError, "test_modules.py.*the old one", (model + rule).build)
        model.build(neuralogic.Settings(optimizer=neuralogic.Adam(betas=(0.5, 0.5))))
        self.assertRaisesRegex(lrnn.InputError, "betas", model.train, self.data)
        self.assertRaisesRegex(lrnn.InputError, "cannot be changed", model.add_rule, lrnn.R.z)
        self.assertRaisesRegex(lrnn.InputError, "weight 5", model.load_state_dict, {"weights": {0: 1.0, 5: 1.0}})
        self.assertRaisesRegex(lrnn.InputError, "shape", model.load_state_dict, {"weights": {0: [1.0, 2.0]}})
        self.assertRaisesRegex(lrnn.InputError, "pickle", model.load, self.write("theirs", pickle.dumps({})))
        self.assertRaisesRegex(lrnn.InputError, "another model", model, model.clone().build().build_dataset(self.data))


class BesidePyNeuraLogic(NeuraLogicCase):
    def test_the_recorded_values_are_its_own(self):
        for case, value in stock_modules.values("neuralogic", chain_pruning=False, iso_value_compression=False).items():
            self.assert_near(value, RECORDED[case], 1e-8)

    def test_each_module_that_its_chain_pruning_changes_is_warned_of(self):
        """Attention changes only where it has one input to attend to, which the recorded cases do not ask for."""
        pruned = stock_modules.values("neuralogic", iso_value_compression=False)
        changed = {case for case, value in pruned.items() if not np.allclose(value, RECORDED[case], 0, 1e-8)}
        attending = {case for case in pruned if re.match("GAT|.*Attention|Transformer", case)}
        names = vars(lrnn.modules) | {"T": lrnn.Transformation, "A": lrnn.Aggregation, "o": "out"}
        warned = {case for case in pruned if is_warned_of(eval(case.partition(";")[0], names))}
        self.assertEqual((len(changed), warned), (9, changed | attending))

    def test_so_are_the_rules_that_it_changes(self):
        plain = chain_values(chain_pruning=False)
        for settings in {}, {"prune_only_identities": True}:
            changed = {case for case, value in chain_values(**settings).items() if not np.allclose(value, plain[case])}
            warned = {case for case in CHAINS if is_warned_of(chain("lrnn.neuralogic", case), **settings)}
            self.assertEqual(warned, changed)

    def test_training_takes_the_same_steps(self):
        self.assert_near(course("lrnn.neuralogic"), course("neuralogic"))
