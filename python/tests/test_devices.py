"""The options `device` and `device_memory`."""

import multiprocessing
import os
import pickle
import sys
import unittest

import common
import lrnn
import support

sys.path.append(str(support.ROOT / "tests/device"))
import devices

DEVICE = os.environ.get("DEVICE", "opencl")


class Devices(common.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.X, cls.y = common.paths()
        cls.model = lrnn.Model(common.GRAPH, query="predict", epochs=2, batch=20, seed=1).fit(cls.X, cls.y)
        cls.wanted = cls.model.predict(cls.X)

    def copy(self, **parameters):
        return pickle.loads(pickle.dumps(self.model)).set_params(**parameters)

    @unittest.skipIf(devices.lack(DEVICE), f"needs {DEVICE}")
    def test_a_device_needs_no_flag(self):
        model = self.copy(device=DEVICE)
        self.assert_near(model.predict(self.X), self.wanted)
        self.assert_near(model.fit(self.X, self.y).predict(self.X), self.wanted, 1e-4)
        self.assertEqual((self.model.device_, model.device_), ("cpu", DEVICE))
        with self.assertRaisesRegex(MemoryError, "example 1 needs"):
            model.set_params(device_memory="2K").predict(self.X)

    @unittest.skipIf(devices.lack(DEVICE), f"needs {DEVICE}")
    def test_the_device_may_change_between_epochs(self):
        """Any new option restarts the optimiser and the shuffles, so these have no state."""
        steady, moving = (self.copy(optimizer="sgd", lr=0.1, shuffle=False) for _ in range(2))
        grounds = steady.ground(self.X, self.y), moving.ground(self.X, self.y)
        for device in DEVICE, "cpu", DEVICE:
            steady.partial_fit(grounds[0])
            moving.set_params(device=device).partial_fit(grounds[1])
        self.assert_near(moving.predict(self.X), steady.predict(self.X), 1e-4)

    @unittest.skipIf(devices.lack(DEVICE), f"needs {DEVICE}")
    def test_a_fork_is_refused_the_device_but_has_the_cpu(self):
        model = self.copy(device=DEVICE)
        model.predict(self.X)

        def in_child():
            for refused in model, self.copy(device=DEVICE):
                with self.assertRaisesRegex(lrnn.InputError, "after a fork"):
                    refused.predict(self.X)
            self.assert_near(model.set_params(device=None).predict(self.X), self.wanted, 0)

        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        child.join(support.TIME_LIMIT_S)
        self.assertEqual(child.exitcode, 0)

    @unittest.skipUnless(devices.lack("cuda"), "needs a machine without CUDA")
    def test_a_pickle_opens_where_its_device_is_missing(self):
        model = pickle.loads(pickle.dumps(self.copy(device="cuda")))
        with self.assertRaisesRegex((lrnn.InputError, OSError), "CUDA"):
            model.predict(self.X)
        model.device = "cpu"
        self.assert_near(model.predict(self.X), self.wanted, 0)

    @common.needs("sklearn")
    def test_estimators_have_the_parameters(self):
        from sklearn.base import clone

        for estimator in lrnn.Classifier(common.GRAPH), lrnn.Regressor(common.GRAPH):
            self.assertIsNone(estimator.get_params()["device"])
            copy = clone(estimator.set_params(device="cuda", device_memory="4G"))
            self.assertEqual((copy.device, copy.device_memory), ("cuda", "4G"))


class Wheels(common.TestCase):
    def test_the_folders_of_nvidias_wheels_are_announced(self):
        for name in "cublas/lib/libcublas.so.12", "cudnn/lib/libcudnn.so.9", "cu13/lib/libnvrtc.so.13":
            self.write(f"nvidia/{name}", "")
        program = "import os, programs; programs.announce_cuda_wheels(); print(os.environ['LRNN_CUDA_PATH'])"
        self.write("programs.py", (support.ROOT / "python/lrnn/programs.py").read_text())
        command = "env", "-u", "LRNN_CUDA_PATH", sys.executable, "-S", "-c", program
        found = support.run(*command, cwd=self.folder).stdout.strip().split(":")
        self.assertEqual(found, [str(self.folder / "nvidia" / name / "lib") for name in ("cu13", "cublas")])
