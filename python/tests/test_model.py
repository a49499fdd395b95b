"""Compiling, training, saving and interrupting."""

import gc
import os
import pickle
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import lrnn
import numpy as np
import support
from common import GRAPH, TestCase, needs, paths


def graph_model(**options):
    return lrnn.compile(GRAPH, query="predict", **({"epochs": 30, "lr": 0.05} | options))


class Compiling(TestCase):
    def cached(self):
        return {path: path.stat().st_mtime_ns for path in Path(os.environ["LRNN_CACHE"]).iterdir()}

    def test_a_template_is_built_once_until_an_import_changes(self):
        own_cache = mock.patch.dict(os.environ, LRNN_CACHE=str(self.folder / "cache"))  # other classes run meanwhile
        own_cache.start()
        self.addCleanup(own_cache.stop)
        self.write("part.txt", "2 q :- a.")
        path = self.write("whole.lrnn", "[preset=linear]\nimport part.txt\n")
        self.assert_near(lrnn.compile(path).predict("q :- a."), [2])
        before = self.cached()
        self.assert_near(lrnn.compile(str(path)).predict("q :- a."), [2])
        self.assertEqual(self.cached(), before)
        self.write("part.txt", "3 q :- a.")
        self.assert_near(lrnn.compile(path).predict("q :- a."), [3])

    def test_errors_have_their_places(self):
        with self.assertRaises(lrnn.CompileError) as caught:
            lrnn.compile("q :- a.\nr :- b. [agregation=sum]\ns :- c. [combination=summ]", preset="linear")
        self.assertEqual([(d.line, d.column) for d in caught.exception.diagnostics], [(2, 10), (3, 22)])
        self.assertIn("did you mean 'aggregation'", caught.exception.diagnostics[0].message)

    def test_a_text_needs_a_preset_and_a_path_needs_a_file(self):
        self.assertRaisesRegex(lrnn.CompileError, "preset", lrnn.compile, "q :- a.")
        self.assertRaisesRegex(lrnn.CompileError, "absent.lrnn", lrnn.compile, "absent.lrnn")

    def test_warnings_come_at_the_callers_line_even_from_the_cache(self):
        for _ in range(2):
            with self.assertWarns(lrnn.LrnnWarning) as caught:
                lrnn.compile("q :- a. q :- a.", preset="linear")
            self.assertEqual((caught.warning.name, caught.filename), ("repeated", __file__))

    def test_missing_tools_are_named(self):
        with mock.patch.dict(os.environ, LRNNC="/absent/lrnnc"):
            self.assertRaisesRegex(lrnn.CompileError, "LRNNC is /absent/lrnnc", graph_model)
        with mock.patch.dict(os.environ, LRNN_CACHE=str(self.write("file", "") / "cache")):
            self.assertRaisesRegex(lrnn.CompileError, "set LRNN_CACHE", graph_model)

    def test_every_declared_function_has_the_headers_number_of_arguments(self):
        header = (support.ROOT / "runtime/lrnn.h").read_text()
        for name, (_, *arguments) in lrnn.capi.FUNCTIONS.items():
            written = re.search(rf"LRNN_API [^;(]*\blrnn_{name}\(([^)]*)\)", header)[1]
            self.assertEqual(len(arguments), 0 if written == "void" else written.count(",") + 1, name)


class Learning(TestCase):
    def test_it_learns_and_gives_the_trainers_bytes(self):
        data, y = paths()
        model = graph_model(seed=3).fit(data, y)
        self.assertGreater(model.score(*paths(seed=1)), 0.8)
        self.assertEqual([row["epoch"] for row in model.history_], list(range(1, 31)))
        data.add_queries("predict", target=y).write(self.folder)
        options = ("--epochs", 30, "--lr", 0.05, "--seed", 3)
        support.run(model.trainer(), "train", self.folder, *options, "-o", self.folder / "theirs")
        model.fit(self.folder).save(self.folder / "ours")
        self.assertEqual((self.folder / "ours").read_bytes(), (self.folder / "theirs").read_bytes())
        self.assert_near(model.predict(data), graph_model(seed=3).fit(data).predict(self.folder), 1e-4)

    def test_fit_starts_afresh_unless_warm(self):
        data, y = paths()
        model = graph_model(epochs=3)
        first = model.fit(data, y).evaluate(data, y)["loss"]
        self.assertEqual(model.fit(data, y).evaluate(data, y)["loss"], first)
        second = model.set_params(warm_start=True).fit(data, y).evaluate(data, y)["loss"]
        self.assertLess(second, first)
        self.assertLess(model.partial_fit(data, y).evaluate(data, y)["loss"], second)

    def test_validation_and_weights_of_queries(self):
        data, y = paths()
        model = graph_model().fit(data, y, validation=paths(seed=1))
        self.assertLess(model.history_[-1]["validation_loss"], model.history_[0]["validation_loss"])
        grounded = model.ground(data, y)
        self.assertGreater(model.fit(grounded, sample_weight=y).predict(data).mean(), y.mean() + 0.1)
        self.assert_near(model.fit(grounded).predict(data), graph_model().fit(data, y).predict(data))

    def test_cross_validation_does_not_start_from_fitted_weights(self):
        data, y = paths()
        folds, model = np.arange(len(y)) % 2, graph_model(epochs=1)
        fresh = model.cross_validate(data, y, folds=folds)
        model.set_params(epochs=30).fit(data, y).set_params(epochs=1)
        self.assertEqual(model.cross_validate(data, y, folds=folds), fresh)

    def test_saving_loading_and_pickling(self):
        data, y = paths()
        model = graph_model().fit(data, y)
        model.save(self.folder / "w")
        for twin in (graph_model().load(self.folder / "w"), pickle.loads(pickle.dumps(model))):
            self.assert_near(twin.predict(data), model.predict(data), 0)
        self.assertRaises((OSError, lrnn.InputError), model.load, self.folder / "absent")
        self.assertRaises(lrnn.InputError, model.load, self.write("text", "no weights at all"))

    def test_weights_by_name(self):
        model = graph_model(random_weights=True)
        self.assertEqual({k: w.shape for k, w in model.weights.items()}, {"own": (3, 2), "near": (3, 2), "out": (1, 3)})
        model.weights["out"] = [0, 0, 0]
        self.assert_near(model.predict(paths(2)[0]), [0.5, 0.5])
        with self.assertRaisesRegex(lrnn.InputError, r"shape \(3, 2\)"):
            model.weights["own"] = np.zeros((2, 3))
        with self.assertRaisesRegex(ValueError, "read-only"):
            model.weights["own"][0, 0] = 1
        self.assertNotIn("other", model.weights)

    def test_bad_options_and_foreign_data(self):
        self.assertRaisesRegex(lrnn.InputError, "epochs", graph_model, epoch=3)
        self.assertRaisesRegex(lrnn.InputError, "lr", graph_model, lr="fast")
        self.assertRaisesRegex(lrnn.InputError, "another model", graph_model().predict, graph_model().ground(*paths()))

    @needs("sklearn")
    def test_scikit_learn_can_search_over_options(self):
        from sklearn.model_selection import GridSearchCV

        search = GridSearchCV(graph_model(), {"epochs": [0, 30]}, cv=2, error_score="raise").fit(*paths(80))
        self.assertEqual(search.best_params_, {"epochs": 30})
        self.assertGreater(search.best_score_, 0.8)


class Control(TestCase):
    def test_ctrl_c_stops_training_and_keeps_the_weights(self):
        data, y = paths()
        model, started = graph_model(epochs=10**8), threading.Event()
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        threading.Thread(target=lambda: started.wait() and os.kill(os.getpid(), signal.SIGINT), daemon=True).start()
        with self.assertRaises(KeyboardInterrupt):
            model.fit(data, y, callback=lambda row: row["epoch"] == 30 and started.set())
        self.assertGreater(model.score(data, y), 0.8)

    def test_a_callbacks_exception_reaches_the_caller(self):
        model = graph_model()
        self.assertRaises(ZeroDivisionError, model.fit, *paths(), callback=lambda row: 1 / (row["epoch"] - 2))
        self.assertEqual(len(model.history_), 2)
        self.assertRaisesRegex(
            RuntimeError, "own callback", model.fit, *paths(), callback=lambda _: model.weights["out"]
        )

    def test_an_interrupted_fit_resumes_from_its_checkpoint(self):
        options = {"restarts": 2, "validation": 0.2}
        whole = graph_model(**options).fit(*paths())
        model = graph_model(**options, checkpoint=self.folder / "checkpoint", resume=True)
        self.assertRaises(ZeroDivisionError, model.fit, *paths(), callback=lambda row: 1 / (row["epoch"] - 9))
        self.assertRaisesRegex(lrnn.InputError, "other data", model.fit, *paths(seed=1))
        model.fit(*paths())
        self.assertEqual((model.history_, model.training_), (whole.history_[9:], whole.training_))
        self.assert_near(model.predict(paths()[0]), whole.predict(paths()[0]), 0)
        self.assertEqual(model.cross_validate(*paths()), whole.cross_validate(*paths()))

    def test_threads_share_a_model(self):
        model, sets = graph_model(random_weights=True), [paths(seed=seed)[0] for seed in range(24)]
        with ThreadPoolExecutor(4) as pool:
            self.assert_near(list(pool.map(model.predict, sets)), list(map(model.predict, sets)), 0)

    def test_grounded_data_outlives_its_model_and_its_arrays(self):
        wanted = graph_model(random_weights=True).predict(paths()[0])
        grounded = graph_model(random_weights=True).ground(*paths())
        gc.collect()
        self.assert_near(grounded.predict(), wanted, 0)


class Manual(TestCase):
    def test_the_pages_examples_run(self):
        page = (support.ROOT / "docs/python.md").read_text().partition("## Adapters")[0]
        code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
        self.assertIn("model.fit", code)
        support.run(sys.executable, "-W", "error::UserWarning", "-c", code, cwd=self.folder)
