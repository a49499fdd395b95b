"""The PyTorch layer on a device, against the same on the CPU. CUDA takes its own tensors, and OpenCL the CPU's."""

import copy
import multiprocessing
import os
import sys
import unittest
import warnings
from unittest import mock

import lrnn
import numpy as np
import support
from common import TestCase, needs

sys.path.append(str(support.ROOT / "tests/device"))
import devices

# Embedded atoms, a fixed random weight, dropout, facts that are stated twice, and each ending of a query.
MIXED = """[preset=fuzzy]
f/1 [shape=2]
{2} @embed_item(X) :- *f(X).
h(X) :- f(Y) * embed_item(Y), *e(Y,X). [dropout=0.3]
h(X) :- $fixed=<{2}> p(X).
soft(X) :- softmax(h(X)).
soft/1 [transformation=softmax]
"""
MATRICES = """[preset=linear]
f/1 [shape=2]
h(X) :- {20,2} f(Y), *e(Y,X). [transformation=tanh, dropout=0.3]
h(X) :- {20} p(X).
soft(X) :- {3,20} h(X), <{3,2}> f(X).
soft/1 [transformation=softmax]
"""
SUMS = "[preset=linear] sum(Z) :- digit(a,X) * digit(b,Y), Z = X + Y. [aggregation=sum]"


def graphs(queries=("soft", "h", "f"), nodes=(0, 1, 2)):
    """Three examples, which share `p`. Its atom 1 is stated twice, and no query reads 5. Nothing derives node 7."""
    data = lrnn.Data(3).add_facts("e", [0, 1, 2, 0, 1], [1, 2, 0, 2, 1], example=[0, 0, 1, 2, 2])
    data.add_facts("f", np.repeat(nodes, 3), example=[0, 1, 2] * 3, value=np.linspace(-1, 1, 18).reshape(9, 2))
    data.add_facts("p", [0, 1, 1, 2, 5], value=[0.1, 0.2, 0.3, 0.4, 0.5])
    for name in queries:
        data.add_queries(name, np.repeat([2, 1, 7], 3), example=[0, 1, 2] * 3)
    return data


def pair():
    return lrnn.Data().add_facts("digit", "a", range(3)).add_facts("digit", "b", range(3)).add_queries("sum", range(5))


@needs("torch")
class OnOpenCL(TestCase):
    option, home = "opencl", "cpu"

    def setUp(self):
        import torch

        if lack := devices.lack(self.option or self.home):
            self.skipTest(lack)
        super().setUp()
        warnings.filterwarnings("ignore", ".*underivable-query")
        torch.manual_seed(0)

    def layers(self, template, data=None, **options):
        """One for the device, and its twin for the CPU."""
        from lrnn.torch import Layer

        models = (lrnn.compile(template, device=device, seed=1, **options) for device in (self.option, "cpu"))
        layer, twin = (Layer(model, data) for model in models)
        return layer.to(self.home), twin

    def values(self, *batch):
        import torch

        return {"f": torch.randn(*batch, 3, 3, 2, dtype=torch.float64), "p": torch.rand(5, dtype=torch.float64)}

    def results(self, layer, data, values, device):
        """The values and all gradients, under the same dropout and adjoints."""
        import torch

        torch.manual_seed(5)
        values = {name: tensor.detach().to(device).requires_grad_() for name, tensor in values.items()}
        result = layer(data, values)
        adjoints = torch.randn(result.shape, dtype=result.dtype).to(device)
        found = [result, *torch.autograd.grad(result, [*values.values(), *layer.parameters()], adjoints)]
        self.assertEqual({tensor.device.type for tensor in found}, {device})
        return [tensor.detach().cpu().numpy() for tensor in found]

    def assert_agree(self, layer, twin, data, values, tolerance=1e-9):
        with mock.patch("lrnn.torch._Call.run", side_effect=AssertionError("it ran on the CPU")):
            found = self.results(layer, data, values, self.home)
        for got, wanted in zip(found, self.results(twin, data, values, "cpu"), strict=True):
            self.assert_near(got, wanted, tolerance)

    def test_values_and_gradients_are_those_of_the_cpu(self):
        layer, twin = self.layers(MIXED, data := graphs(), double=True)
        for training in True, False:
            for values in self.values(4), self.values(4), self.values(), self.values(0), {}:
                self.assert_agree(layer.train(training), twin.train(training), data, values)

        # Weights that are no parameters change, and then more atoms are met.
        for each in layer, twin:
            each.model.weights["fixed"] = [3, -2]
        self.assert_agree(layer, twin, data, self.values(2))
        warnings.filterwarnings("ignore", ".*unseen-embedding")
        self.assert_agree(layer, twin, graphs(nodes=(0, 9, 2)), self.values(2))

        state = dict(reversed(twin.state_dict().items()))
        for each in layer, twin:
            each.load_state_dict(state)
        self.assert_agree(layer, twin, data, self.values(2))
        self.assert_agree(copy.deepcopy(layer), twin, data, self.values(2))

    def test_a_batch_may_go_in_rounds_but_an_example_must_fit(self):
        for size in "100k", "250k":
            layer, twin = self.layers(MIXED, graphs(), double=True, device_memory=size)
            self.assert_agree(layer, twin, graphs(), self.values(5))
        layer, _ = self.layers(MIXED, graphs(), double=True, device_memory="10k")
        self.assertRaisesRegex(MemoryError, "example 1 of the layer needs", layer, graphs())

    def test_a_fork_is_refused_the_device(self):
        if self.home != "cpu":
            self.skipTest("PyTorch itself refuses CUDA after a fork")
        layer, _ = self.layers(MIXED, data := graphs(), double=True)
        layer(data)
        child = multiprocessing.get_context("fork").Process(
            target=self.assertRaisesRegex, args=(lrnn.InputError, "after a fork", layer, data), daemon=True
        )
        child.start()
        child.join(support.TIME_LIMIT_S)
        self.assertEqual(child.exitcode, 0)

    def test_passes_may_come_in_any_order(self):
        import torch

        def gradients(layer, device):
            torch.manual_seed(1)
            first, second = graphs(), graphs(["h"])
            calls = [(first, 2), (first, 2), (second, 2), (first, 3)]
            given = [{name: x.to(device) for name, x in self.values(size).items()} for _, size in calls]
            totals = [layer(data, values).square().sum() for (data, _), values in zip(calls, given, strict=True)]
            found = (torch.autograd.grad(totals[i], layer.parameters(), retain_graph=True) for i in (3, 3, 0, 2, 1, 3))
            return [torch.cat([part.flatten() for part in parts]).tolist() for parts in found]

        layer, twin = self.layers(MIXED, graphs(), double=True)
        self.assert_near(gradients(layer, self.home), gradients(twin, "cpu"), 1e-9)

    def test_floats_of_any_layout(self):
        import torch

        layer, twin = self.layers(SUMS)
        for digits in torch.rand(70, 2, 3), torch.rand(3, 2, 9).transpose(0, 2), torch.rand(2, 3).double():
            self.assert_agree(layer, twin, pair(), {"digit": digits}, 1e-5)

    def test_a_number_that_is_not_finite_spoils_its_pass_and_no_other(self):
        """Without a wait, that is all that can be said. A tensor on the CPU has been waited for, and gets an error."""
        import torch

        layer, twin = self.layers(MIXED, data := graphs(), double=True)
        values = self.values(2)
        values["p"][4] = torch.inf
        if self.home == "cpu":
            self.assertRaisesRegex(lrnn.InputError, "must be finite", layer, data, values)
        with mock.patch("torch.Tensor.isfinite", return_value=torch.tensor(True)):
            self.assertTrue(all(np.isnan(found).all() for found in self.results(layer, data, values, self.home)))
            self.assert_agree(layer, twin, data, self.values(2))
            next(layer.parameters()).data.fill_(torch.inf)
            self.assertTrue(all(np.isnan(found).all() for found in self.results(layer, data, {}, self.home)))

    @unittest.skipUnless(os.environ.get("FULL"), "CLBlast takes long to start")
    def test_matrices(self):
        for double, tolerance in (False, 1e-5), (True, 1e-9):
            layer, twin = self.layers(MATRICES, double=double)
            for values in self.values(6), {}:
                self.assert_agree(layer, twin, graphs(["soft"]), values, tolerance)


class OnCuda(OnOpenCL):
    option, home = None, "cuda"

    def setUp(self):
        import torch

        if not torch.cuda.is_available():
            self.skipTest("PyTorch finds no GPU")
        super().setUp()

    def test_it_keeps_the_order_of_a_side_stream_and_never_waits(self):
        import torch

        (layer, twin), data, digits = self.layers(SUMS), pair(), torch.rand(1000, 2, 3)
        there, stream = digits.cuda(), torch.cuda.Stream()
        self.results(layer, data, {"digit": digits}, "cuda")
        with torch.cuda.stream(stream):
            late = torch.zeros_like(there)
            late.sum().isfinite().item()  # the first launch of a kernel may wait
            torch.cuda._sleep(10**9)
            sums = layer(data, {"digit": late.copy_(there).requires_grad_()})
            (gradient,) = torch.autograd.grad(sums, late, sums)
            self.assertFalse(stream.query())
            found = sums.tolist(), gradient.tolist()
        sums = twin(data, {"digit": digits.requires_grad_()})
        self.assert_near(found[0], sums.tolist())
        self.assert_near(found[1], torch.autograd.grad(sums, digits, sums)[0].tolist())

    def test_parameters_may_stay_on_the_cpu(self):
        layer, twin = self.layers(MIXED, data := graphs(), double=True)
        values = self.values(2)
        result = layer.cpu().eval()(data, {name: tensor.cuda() for name, tensor in values.items()})
        self.assertTrue(result.is_cuda)
        for total in result.sum(), twin.eval()(data, values).sum():
            total.backward()
        for got, wanted in zip(layer.parameters(), twin.parameters(), strict=True):
            self.assert_near(got.grad.numpy(), wanted.grad.numpy())


@needs("torch")
@unittest.skipUnless(devices.lack("cuda"), "needs a machine without CUDA")
class WithoutCuda(TestCase):
    def test_a_card_that_cannot_be_opened_is_an_error_only_if_it_was_asked_for(self):
        """PyTorch calls AMD's cards "cuda" too."""
        import torch
        from lrnn.torch import CPU, Layer

        layer, card = Layer(lrnn.compile(SUMS)), torch.device("cuda", 0)
        with self.assertWarnsRegex(lrnn.LrnnWarning, "runs on the CPU.*CUDA"):
            self.assertEqual(layer._gpu_for(card, []), (None, CPU))
        self.assertEqual(layer._gpu_for(card, []), (None, CPU))
        layer.model.device = "cuda"
        self.assertRaisesRegex((lrnn.InputError, OSError), "CUDA", layer._gpu_for, card, [])


@unittest.skipIf(devices.lack("opencl"), "needs OpenCL")
class HostArrays(TestCase):
    """The calls of the C API that the option `device` sends there."""

    def test_a_subset_goes_both_ways(self):
        warnings.filterwarnings("ignore", ".*underivable-query")
        digits = lrnn.Data().add_facts("digit", list("aaabbb"), [0, 1, 2] * 2, value=np.arange(6) / 7)
        unmentioned = lrnn.Text("0.5 digit(a,1), 0.25 digit(b,2), [3,4] other.", "[0,0] other, sum(3).")
        for template, data, double, tables in (
            (MIXED, graphs(), True, (1, 2)),
            (SUMS, digits.add_queries("sum", range(6)), False, (0,)),
            (SUMS, unmentioned, False, ()),
        ):
            found = []
            for device in "opencl", "cpu":
                model = lrnn.compile(template, device=device, double=double, random_weights=True, seed=1)
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", lrnn.LrnnWarning)
                    grounded = model.ground(data)
                parts = [values := grounded.values(7)]
                for wanted in tables, ():
                    parts += grounded.backward(np.cos(np.arange(values.size)), wanted, 7)
                    parts += map(model.weights.gradient, sorted(model.weights))
                found.append(np.concatenate([part.ravel() for part in parts]))
                if device == "opencl":
                    model.set_params(device_memory="1k")._compiled()
                    self.assertRaisesRegex(MemoryError, "of the layer needs", grounded.backward, values)
            self.assert_near(*found)
