"""Steps of the C API on an example that is large enough for a plan."""

import ctypes

import lrnn
import numpy as np
from common import TestCase
from lrnn.capi import Subset

NODES = 4000
TEMPLATE = "[preset=tanh]\nh(X) :- {64,2} f(X).\n{1,64} q(X) :- h(X).\n"


class Steps(TestCase):
    def test_a_batch_with_repeats_is_not_taken_for_the_full_one(self):
        """A bootstrap sample has as many queries as the data, but another network."""
        draw = np.random.default_rng(0)
        targets = draw.uniform(-1, 1, NODES)
        data = lrnn.Data(1).add_facts("f", np.arange(NODES), value=draw.normal(size=(NODES, 2)))
        data.add_queries("q", np.arange(NODES), target=targets)
        model = lrnn.Model(TEMPLATE, batch=NODES, loss="mse")
        grounded = model.ground(data)
        model.partial_fit(grounded)
        for sample in (draw.integers(NODES, size=NODES, dtype=np.uint32), np.arange(NODES, dtype=np.uint32)):
            errors, loss = np.ravel(model.predict(grounded)) - targets, ctypes.c_double()
            subset = Subset(grounded.subset.data, sample.ctypes.data, NODES)
            grounded.instance.call_long("subset_epoch", ctypes.byref(loss), subset)
            self.assert_near(loss.value, np.mean(errors[sample] ** 2))
