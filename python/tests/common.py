"""What the package's tests share. Few templates are used, since each costs a compilation."""

import importlib.util
import os
import unittest
import warnings

import lrnn
import numpy as np
import support

GRAPH = """[preset=linear]
h(X) :- $own={3,2} feature(X). [transformation=tanh]
h(X) :- $near={3,2} feature(Y), edge(Y,X). [combination=product, transformation=tanh]
$out={1,3} predict :- h(X).
predict/0 [transformation=sigmoid]
"""


def needs(*packages):
    """Under ADAPTERS=1 all packages should be there, so the test runs, and fails if one is not."""
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    return unittest.skipIf(missing and not os.environ.get("ADAPTERS"), f"{', '.join(missing)} is not installed")


def paths(count=40, seed=0):
    """Synthetic paths of three nodes, and whether the mean of their first feature is positive."""
    features = np.random.default_rng(seed).normal(size=(count, 3, 2))
    data = lrnn.Data(count)
    owners = np.repeat(np.arange(count), 3)
    data.add_facts("feature", np.tile([0, 1, 2], count), example=owners, value=features.reshape(-1, 2))
    data.add_facts("edge", [0, 1], [1, 2])
    return data, (features[:, :, 0].mean(axis=1) > 0).astype(int)


class TestCase(support.TestCase):
    def setUp(self):
        strict = warnings.catch_warnings()
        strict.__enter__()
        self.addCleanup(strict.__exit__, None, None, None)
        warnings.simplefilter("error", lrnn.LrnnWarning)

    def assert_near(self, got, wanted, tolerance=1e-5):
        self.assertEqual(np.shape(got), np.shape(wanted))
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


@needs("neuralogic")
class NeuraLogicCase(TestCase):
    """PyNeuraLogic logs each sample to the terminal, and leaves files in its working folder."""

    def setUp(self):
        from neuralogic.logging import clear_handlers

        super().setUp()
        clear_handlers()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
