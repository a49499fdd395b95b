"""The PyTorch layer: its state, its dropout, and what it refuses."""

import copy
import gc
import io
import warnings
from dataclasses import replace
from pathlib import Path
from unittest import mock

import lrnn
import numpy as np
from common import TestCase, needs

SAMPLES = Path(__file__).parent / "samples"
RULES = [
    "{2} @embed_item(X) :- *item(X).",
    "q(X) :- {1,2} embed_item(X).",
    "q(X) :- {1,2} embed_item(X), *item(X). [transformation=tanh]",
]
DROPPING = """[preset=linear]
h(X) :- $training={6,2} f(Y), *e(Y,X). [transformation=tanh, dropout=0.4]
h/1 [dropout=0.3]
q(X) :- {1,6} h(Y), <{1,2}> f(Y), *e(Y,X).
"""


def items(names):
    return lrnn.Data().add_facts("item", list(names)).add_queries("q", list(names))


def triangles():
    """Two equal examples, whose queries share atoms."""
    data = lrnn.Data(2).add_facts("e", [0, 1, 2, 0], [1, 2, 0, 2])
    data.add_facts("f", [0, 1, 2] * 2, example=[0, 0, 0, 1, 1, 1], value=[[0.5, -1]] * 6)
    return data.add_queries("q", [2, 0, 1, 7] * 2, example=[0] * 4 + [1] * 4)


@needs("torch")
class State(TestCase):
    def layer(self, names, rules=RULES, **options):
        from lrnn.torch import Layer

        return Layer(lrnn.compile("\n".join(["[preset=linear]", *rules, ""]), **options), items(names))

    def test_keys_follow_their_atoms_and_rules(self):
        saved = self.layer("abc", seed=1)
        for loaded in self.layer("cab", seed=2), self.layer("bca", RULES[::-1], seed=3):
            loaded.load_state_dict(saved.state_dict())
            self.assert_near(loaded(items("abc")).tolist(), saved(items("abc")).tolist())

    def test_another_atom_is_not_taken_for_a_missing_one(self):
        state = self.layer("abc").state_dict()
        self.assertRaisesRegex(RuntimeError, r"(?s)Missing.*\[d\].*\[c\]", self.layer("abd").load_state_dict, state)

    def test_an_optimisers_positions_do_not_depend_on_the_data(self):
        self.assertEqual(*([name for name, _ in self.layer(names).named_parameters()] for names in ("abc", "cab")))

    def test_it_is_saved_inside_a_larger_network(self):
        import torch

        saved, loaded = (torch.nn.ModuleDict({"inner": self.layer("ab", seed=seed)}) for seed in (1, 2))
        torch.save(saved.state_dict(), file := io.BytesIO())
        loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
        for other in loaded, copy.deepcopy(saved):
            self.assert_near(other.inner(items("ab")).tolist(), saved.inner(items("ab")).tolist())

    def test_what_version_0_1_saved(self):
        import torch

        layer = self.layer("cab")
        layer.load_state_dict(torch.load(SAMPLES / "layer_state_0.1.pt"))
        for loaded in layer, torch.load(SAMPLES / "layer_0.1.pt", weights_only=False):
            self.assert_near(loaded(items("cab")).tolist(), [-0.47355923, -0.76295036, -1.22110224])
            self.assertEqual(list(loaded.state_dict()), list(layer.state_dict()))

    def test_an_optimisers_state_stays_with_its_atoms(self):
        """Version 0.1 had the atoms as they were met. The layer keeps that order when it is saved again."""
        import torch

        state = torch.load(SAMPLES / "layer_state_0.1.pt")
        positions = [tensor.tolist() for tensor in state.values()]
        for names in "cab", "bca":
            layer = self.layer(names)
            optimiser = torch.optim.Adam(layer.parameters())
            layer.load_state_dict(state)
            held = optimiser.param_groups[0]["params"]
            self.assertEqual([parameter.tolist() for parameter in held], positions)
            self.assertEqual(list(map(id, held)), list(map(id, layer.weights.values())))
            self.assert_near(layer(items("cab")).tolist(), [-0.47355923, -0.76295036, -1.22110224])
            state = layer.state_dict()
        pickled = torch.load(SAMPLES / "layer_0.1.pt", weights_only=False)
        self.assertEqual([parameter.tolist() for parameter in pickled.parameters()], positions)

    def test_an_unseen_atom_is_zero_as_in_the_saved_model(self):
        layer = self.layer("ab")
        with self.assertWarnsRegex(lrnn.LrnnWarning, "unseen-embedding"):
            values = layer(items("az")).tolist()
        self.assertNotEqual(values[0], 0)
        self.assertEqual(values[1], 0)
        layer.to_model().save(path := self.folder / "weights")
        with self.assertWarnsRegex(lrnn.LrnnWarning, "unseen-embedding"):
            self.assert_near(lrnn.compile(layer.model.template).load(path).predict(items("az")), values)


@needs("torch")
class Passes(TestCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", ".*underivable-query")

    def layer(self, **options):
        from lrnn.torch import Layer

        return Layer(lrnn.compile(DROPPING, sample=triangles(), double=True, **options))

    def test_dropout_is_on_in_training_and_follows_the_seed(self):
        import torch

        layer, data = self.layer(), triangles()
        torch.manual_seed(0)
        first, second = layer(data).tolist(), layer(data).tolist()
        torch.manual_seed(0)
        self.assertEqual(layer(data).tolist(), first)
        self.assertNotEqual(first, second)
        self.assertNotEqual(first[:4], first[4:])
        self.assertEqual(first[3], 0)
        self.assert_near(layer.eval()(data).tolist(), layer.to_model().predict(data))

    def test_dropout_keeps_the_mean(self):
        import torch

        torch.manual_seed(0)
        layer = self.layer()
        data = layer.model.ground(triangles())
        draws = torch.stack([layer(data) for _ in range(400)])
        self.assertTrue(((draws.mean(0) - layer.eval()(data)).abs() <= 4 * draws.std(0) / 20).all())

    def test_gradients_are_those_of_the_values_that_dropout_gave(self):
        import torch

        layer, data = self.layer(), triangles()
        names = [name for name, _ in layer.named_parameters()]

        def run(features, *weights):
            torch.manual_seed(3)
            return torch.func.functional_call(layer, dict(zip(names, weights, strict=True)), (data, {"f": features}))

        inputs = [torch.tensor(data.facts[1].values), *layer.parameters()]
        self.assertTrue(torch.autograd.gradcheck(run, [tensor.detach().clone().requires_grad_() for tensor in inputs]))

    def test_a_list_of_queries_gives_columns(self):
        import torch

        layer, data = self.layer(query=[("q", 2), ("q", 0)]).eval(), triangles()
        wanted = layer(data).reshape(2, 4)[:, :2].tolist()
        data.queries = []
        features = torch.tensor(data.facts[1].values, requires_grad=True)
        self.assert_near(layer(data, {"f": features}).tolist(), wanted)
        self.assertTrue(torch.autograd.gradcheck(lambda features: layer(data, {"f": features}), features))

    def test_a_random_fixed_weight_is_part_of_the_state(self):
        saved, loaded = self.layer(seed=1).eval(), self.layer(seed=2).eval()
        loaded.load_state_dict(saved.state_dict())
        self.assertEqual(loaded(triangles()).tolist(), saved(triangles()).tolist())

    def test_a_second_derivative_is_an_error(self):
        import torch

        layer, data = self.layer().eval(), triangles()
        features = torch.ones(6, 2, dtype=torch.float64, requires_grad=True)

        def total(features):
            return layer(data, {"f": features}).sum()

        self.assertRaisesRegex(RuntimeError, "first derivatives", torch.autograd.functional.hessian, total, features)
        (slopes,) = torch.autograd.grad(total(features), features, create_graph=True)
        self.assert_near(slopes.tolist(), torch.autograd.grad(total(features), features)[0].tolist())
        self.assertRaisesRegex(lrnn.Error, "first derivatives", (total(features) + slopes.square().sum()).backward)

    def test_a_tensor_of_one_number_is_that_constant(self):
        import torch

        facts = [("e", i, j) for i, j in torch.tensor([[0, 1], [1, 2]])]
        self.assertIn("e(0, 1), e(1, 2).", lrnn.Data.from_tuples([facts]).text().examples)
        self.assertRaisesRegex(lrnn.InputError, "no constant", lrnn.Data.from_tuples, [[("e", torch.tensor([0, 1]))]])


SUMS = "[preset=linear] sum(Z) :- digit(a,X) * digit(b,Y), Z = X + Y. [aggregation=sum]"
CIRCUIT = f"{SUMS} mixed :- sum(Z) * sum(Z). mixed :- bias. bent :- tanh(mixed * sum(0))."


def pairs(count):
    """Two digits from 0 to 2 in each example. Facts and queries come a kind at a time, and not example by example."""
    data = lrnn.Data(count)
    for image in "ab":
        data.add_facts("digit", image, [0, 1, 2] * count, example=np.arange(count).repeat(3))
    return data.add_queries("sum", np.arange(5).repeat(count), example=np.tile(range(count), 5))


@needs("torch")
class NewValues(TestCase):
    def setUp(self):
        import torch
        from lrnn.torch import Layer

        super().setUp()
        torch.manual_seed(0)
        self.layer = Layer(lrnn.compile(SUMS, double=True))
        self.digits = torch.rand(4, 2, 3, dtype=torch.float64, requires_grad=True)
        self.sums = np.array([np.convolve(*pair) for pair in self.digits.tolist()])

    def test_a_batch_keeps_its_shape(self):
        import torch

        for data, shape in (pairs(1), (4,)), (pairs(1), (2, 1, 2)), (pairs(4), (4,)), (pairs(2), (2, 2)):

            def run(digits, data=data, shape=shape):
                return self.layer(data, {"digit": digits.reshape(*shape, 2, 3)})

            self.assert_near(run(self.digits).tolist(), self.sums.reshape(*shape, 5))
            self.assertTrue(torch.autograd.gradcheck(run, self.digits))
        self.assertEqual(self.layer(pairs(1), {"digit": self.digits[:0]}).shape, (0, 5))
        flat = self.digits.transpose(0, 1).flatten()
        self.assert_near(self.layer(pairs(4), {"digit": flat}).tolist(), self.sums.T.ravel())

    def test_items_side_by_side_give_what_each_gives_alone(self):
        """Floats make a circuit, unless a query needs `bent`. Of 21 items, the last 5 leave lanes empty."""
        import torch
        from lrnn.torch import Layer

        layer = Layer(lrnn.compile(CIRCUIT))
        plain = pairs(2).add_facts("bias", value=[0.25, 2], example=[0, 1])
        for query in ("mixed",), ("bias",), ("sum", 9), ("digit", "a", 1), ("sum", 2):
            plain.add_queries(*query, example=[0, 1])
        warnings.filterwarnings("ignore", ".*underivable-query")
        for data in plain, plain.copy().add_queries("bent"):
            digits = torch.randn(21, 2, 6, requires_grad=True)
            together = layer(data, {"digit": digits})
            alone = torch.stack([layer(data, {"digit": item}) for item in digits])
            self.assert_near(together.tolist(), alone.tolist())
            self.assert_near(together[20, 1, :5].tolist(), np.convolve(*digits[20, 1].view(2, 3).tolist()))
            adjoints = torch.randn_like(together)
            self.assert_near(*(torch.autograd.grad(y, digits, adjoints)[0].tolist() for y in (together, alone)))
        self.assertRaisesRegex(lrnn.InputError, "must be finite", layer, plain, {"digit": digits / 0})
        self.assertRaises(lrnn.NumericError, layer, plain, {"digit": digits * 1e30})

    def test_a_layer_refuses_a_model_whose_template_has_changed(self):
        self.layer.model.template, self.layer.model.double = CIRCUIT, False
        self.assertRaisesRegex(lrnn.InputError, "make a new layer", self.layer.to_model)

    def test_the_same_facts_are_ground_once(self):
        data, instance = pairs(1), self.layer.model._instance
        with mock.patch.object(instance, "call_long", wraps=instance.call_long) as long_calls:
            for same in data, data, pairs(1):
                self.layer(same, {"digit": self.digits}).sum().backward()
            self.assertEqual([call.args[0] for call in long_calls.call_args_list], ["data_ground"])
        self.assertEqual(self.layer(data.add_queries("sum", 0), {"digit": self.digits}).shape, (4, 6))

    def test_passes_may_come_in_any_order_and_outlive_their_data(self):
        first, second = (self.layer(self.layer.model.ground(pairs(1)), {"digit": d}) for d in self.digits[:2])
        gc.collect()
        (second.sum() + 2 * first.sum()).backward()
        totals = self.digits.detach().sum(-1, keepdim=True).flip(1).expand(4, 2, 3).numpy()
        self.assert_near(self.digits.grad.tolist(), totals * np.array([2, 1, 0, 0])[:, None, None])
        self.assert_near(copy.deepcopy(self.layer)(pairs(1), {"digit": self.digits}).tolist(), self.sums)

    def test_values_that_do_not_fit_are_refused(self):
        for message, values in (
            (r"has 6 facts, but its values are \(4, 2, 2\)", {"digit": self.digits[..., :2]}),
            ("must be finite", {"digit": self.digits / 0}),
            ("need facts of 'digits'", {"digits": self.digits}),
        ):
            self.assertRaisesRegex(lrnn.InputError, message, self.layer, pairs(1), values)

    def test_the_larger_statement_of_an_atom_counts_whatever_the_values_were_at_first(self):
        import torch
        from lrnn.torch import Layer

        layer = Layer(lrnn.compile("[preset=fuzzy] p(b). q(X) :- p(X) * r.", double=True))
        data = lrnn.Data().add_facts("p", list("aab")).add_facts("r").add_queries("q", list("ab"))
        p = torch.tensor([[0.2, 0.7, 0.5], [0.9, 0.1, 3]], dtype=torch.float64, requires_grad=True)
        r = torch.tensor([0.5], dtype=torch.float64, requires_grad=True)
        wanted = [
            layer(
                lrnn.Data()
                .add_facts("p", list("aab"), value=row)
                .add_facts("r", value=0.5)
                .add_queries("q", list("ab"))
            ).tolist()
            for row in p.tolist()
        ]
        self.assert_near(layer(data, {"p": p, "r": r}).tolist(), wanted)
        self.assertTrue(torch.autograd.gradcheck(lambda p, r: layer(data, {"p": p, "r": r}), (p, r)))


class WithoutTorch(TestCase):
    """The calls of the C API that the layer rests on."""

    def test_both_passes_drop_the_same_elements(self):
        warnings.filterwarnings("ignore", ".*underivable-query")
        data, adjoints, step = triangles(), np.arange(1.0, 9), 1e-6
        model = lrnn.compile(DROPPING, sample=data, double=True, random_weights=True)
        grounded, weight, features = model.ground(data), model.weights["training"], data.facts[1].values
        self.assertNotEqual(grounded.predict(4).tolist(), grounded.predict().tolist())
        (of_features,) = grounded.backward(adjoints, (1,), 4)
        slope = of_features.sum() + model.weights.gradient("training").sum()

        def total(shift):
            model.weights["training"] = weight + shift
            data.facts[1] = replace(data.facts[1], values=features + shift)
            return model.ground(data).predict(4) @ adjoints

        self.assert_near((total(step) - total(-step)) / (2 * step), slope)
