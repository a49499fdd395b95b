"""A model stays the model that it was: through pickles, copies, changed files and changed parameters."""

import copy
import multiprocessing
import os
import pickle
import shutil
import warnings
from pathlib import Path

import lrnn
import support
from common import TestCase, needs

LINE = "[preset=linear] {1} q :- x."


def predict(model):
    return model.predict(["2 x"]).tolist()


class Pickles(TestCase):
    def enter(self, folder):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder)

    def model_of_files(self):
        """Its template has imports, a parameter and a schema over its sample, which also gives a shape."""
        absolute = self.write("gone/far.txt", "#for k in constants(kind/1, 1): 10 part :- kind(#k).")
        self.write("gone/lib/near.txt", f"import {absolute}\n#let n = 1\n[#n, 1] v.\n")
        self.write("gone/m.lrnn", "[preset=linear]\nimport lib/near.txt\nq :- part, sum(v * y).\ncopy :- z.")
        self.write("gone/sample.txt", "kind(a), [1, 2] y, [1, 2, 3] z.")
        self.enter(self.folder)
        return lrnn.Model("gone/m.lrnn", sample="gone/sample.txt", defines={"n": 3}, flags=["-Werror"], query="q")

    def check(self, model):
        self.assert_near(model.predict(["kind(a), [1, 2] y, [0, 0, 0] z"]), [[13, 12]])
        self.assert_near(model.predict("copy :- kind(a), [1, 2] y, [4, 5, 6] z."), [[4, 5, 6]])

    def test_a_pickle_needs_none_of_the_files(self):
        model = self.model_of_files()
        unbuilt = pickle.dumps(model)
        self.check(model)
        self.write("gone/lib/near.txt", "[0, 0] v. part.")
        built = pickle.dumps(model)
        shutil.rmtree(self.folder / "gone")
        for saved in unbuilt, built, pickle.dumps(pickle.loads(built)):
            self.check(pickle.loads(saved))
        examples = self.write("e", "q :- kind(a), [1, 2] y, [0, 0, 0] z.")
        self.assertEqual(support.run(model.trainer(), "predict", examples).stdout.split()[-2:], ["13", "12"])

    @needs("sklearn")
    def test_nor_does_its_clone(self):
        from sklearn.base import clone

        saved = pickle.dumps(self.model_of_files())
        shutil.rmtree(self.folder / "gone")
        self.check(clone(pickle.loads(saved)))

    def test_those_of_version_0_1_predict_as_they_did(self):
        self.write("m.lrnn", LINE)
        self.enter(self.folder)
        warnings.filterwarnings("ignore", "(?s).*unread-predicate")
        models = pickle.loads((Path(__file__).parent / "samples/models_0.1.pickle").read_bytes())
        self.assertEqual(list(models), ["file", "unfitted", "data", "schema"])
        for name, (model, X, predictions) in models.items():
            with self.subTest(name):
                self.assert_near(model.predict(X), predictions, 1e-6)
                self.assert_near(copy.deepcopy(model).predict(X), predictions, 1e-6)

    def test_copies_of_an_unfitted_model_are_unfitted(self):
        model = lrnn.compile("[preset=linear] $a={1} q :- $b={1} x.", query="q")
        model.weights["a"] = 3
        for twin in copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            self.assertRaisesRegex(lrnn.NotFittedError, "'b'", predict, twin)
            twin.weights["b"] = 5
            self.assertEqual(predict(twin), [30])
        self.assertRaises(lrnn.NotFittedError, predict, model)

    def test_grounding_fits_no_embedding(self):
        model = lrnn.Model("[preset=linear] {1} @embed_w(X) :- *w(X). q :- embed_w(_).", query="q")
        model.ground(["w(a)"])
        self.assertRaises(lrnn.NotFittedError, copy.deepcopy(model).predict, ["w(a)"])

    def test_a_forked_process_fits_and_predicts(self):
        model = lrnn.compile(LINE, query="q", threads=2, epochs=5)
        X, y = [f"{i} x" for i in range(300)], range(300)
        wanted, context = predict(model.fit(X, y)), multiprocessing.get_context("fork")
        results = context.Queue()
        child = context.Process(target=lambda: results.put(predict(model.fit(X, y))), daemon=True)
        child.start()
        self.assertEqual(results.get(timeout=120), wanted)
        child.join()

    def test_copies_of_data_are_their_own(self):
        data = lrnn.Data().add_facts("x", value=2)
        copy.copy(data).add_facts("y")
        self.assertEqual(len(data.facts), 1)
        grounded = lrnn.Model(LINE, query="q", random_weights=True).ground(data)
        self.assertIs(copy.copy(grounded), grounded)
        self.assertRaisesRegex(TypeError, "source", copy.deepcopy, grounded)


class Parameters(TestCase):
    SCALED = "[preset=linear]\n#let ns = [1]\n#let on = true\n#if on: #{size(ns)} q :- x.\n#else: -1 q :- x."

    def test_a_parameter_counts_however_it_is_changed(self):
        model = lrnn.compile(self.SCALED, query="q", defines={"ns": (4, 5)})
        self.assertEqual(predict(model), [4])
        model.defines["on"] = False
        self.assertEqual(predict(model), [-2])
        model.template, model.defines, model.epochs = LINE, None, 3
        self.assertEqual(len(model.fit(["x"], [2]).history_), 3)

    def test_only_a_new_value_discards_the_weights(self):
        model = lrnn.Model(LINE, query="q", epochs=3).fit(["x"], [2])
        wanted = predict(model)
        self.assertEqual(predict(model.set_params(**model.get_params())), wanted)
        self.assertEqual(model.set_params(preset="linear").history_, [])
        self.assertRaises(lrnn.NotFittedError, predict, model)

    def test_misspelt_names_are_refused(self):
        model = lrnn.Model(LINE, query="q")
        self.assertRaisesRegex(lrnn.InputError, "did you mean 'epochs'", model.set_params, epoch=3, lr=1)
        self.assertEqual(model.options, {})
        self.assertRaisesRegex(lrnn.InputError, "did you mean 'patience'", lrnn.compile, LINE, patiense=None)
        self.assertRaisesRegex(lrnn.InputError, "did you mean 'q/0'", lrnn.Model(LINE, query="qq").fit, ["x"], [1])


class Samples(TestCase):
    def weight_names(self, template, sample, **parameters):
        return list(lrnn.compile(f"[preset=linear]\n{template}", sample=sample, **parameters).weights)

    def test_schemas_see_the_whole_sample(self):
        template = (
            "#for v in constants(kind/2, 2): {1} w(#v).\n#for p in predicates(0): {1} w(#p).\nq :- *kind(_,V), w(V)."
        )
        tuples = [[("kind", "a", "c"), ("kind", "b", 7)], [], [("kind", "a", "New York")]]
        for sample in tuples, lrnn.Data.from_tuples(tuples), ["kind(a,c), kind(b,7)", "kind(a,'New York')"]:
            self.assertEqual(self.weight_names(template, sample, query="q"), ["w(7)", "w('New York')", "w(c)"])
        self.assertEqual(len(self.weight_names(template, tuples)), 3)

    def test_metarules_see_the_samples_queries(self):
        text = lrnn.Text("near(a,b).", "1 far(b,a).")
        data = lrnn.Data().add_facts("near", "a", "b").add_queries("far", "b", "a", target=1)
        files = lrnn.Files(self.write("e", text.examples), self.write("q", text.queries))
        for sample in text, data, files, [[("near", "a", "b")]]:
            model = lrnn.compile(
                "#for P, Q: {1} P(X,Y) :- Q(Y,X).", preset="linear", sample=sample, query=("far", "b", "a")
            )
            self.assertIn("far/2.rule1.head", model.weights)
            self.assertEqual(copy.deepcopy(model).describe()["predicates"], model.describe()["predicates"])

    def test_without_schemas_a_sample_may_hold_what_no_file_can(self):
        self.assertEqual(self.weight_names("q :- p(_).", [[("p", "'\"\n")]]), [])
        self.assertRaisesRegex(lrnn.InputError, "iterator", self.weight_names, "q :- p(_).", iter([[("p", "a")]]))
