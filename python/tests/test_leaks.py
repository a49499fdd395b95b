"""What weights record of their training, through the C API."""

import pickle
import sys

import lrnn
import support
from common import TestCase

TEMPLATE = "[preset=linear]\n0.5 q :- x."
X, Y = [f"{size} x" for size in range(1, 9)], [2.0 * size for size in range(1, 9)]
RESUME = f"""
import locale, lrnn, sys
locale.setlocale(locale.LC_ALL, sys.argv[1])
def stop(row):
    if row["epoch"] == 2:
        raise KeyboardInterrupt
model = lrnn.Model({TEMPLATE!r}, query="q", epochs=5, lr=0.1 + 0.2, checkpoint="checkpoint", resume=True)
try:
    print(model.fit(["x"], [2.0], callback=stop).history_[0]["epoch"])
except KeyboardInterrupt:
    pass
"""


def new_model(**options):
    return lrnn.Model(TEMPLATE, query="q", epochs=2, folds=2, **options)


class Leaks(TestCase):
    def test_validation_data_may_not_repeat_training_data(self):
        with self.assertRaisesRegex(lrnn.InputError, "validation query q is not held out"):
            new_model().fit(X[:5], Y[:5], validation=(X[4:], Y[4:]))
        with self.assertRaisesRegex(lrnn.InputError, "test query q is not held out"):
            new_model().cross_validate(X * 2, Y * 2, folds=[0] * 8 + [1] * 8)

    def test_a_warm_start_is_not_scored_on_what_it_was_trained_on(self):
        for train in lrnn.Model.fit, lrnn.Model.partial_fit:
            model = pickle.loads(pickle.dumps(train(new_model(warm_start=True), X[:4], Y[:4])))
            with self.assertRaisesRegex(lrnn.InputError, "weights were trained on it"):
                model.cross_validate(X, Y)
            self.assertEqual(model.cross_validate(X[4:], Y[4:])["queries"], 4)

    def test_a_fresh_fit_forgets_the_record(self):
        model = new_model().fit(X, Y).fit(X[:4], Y[:4], validation=(X[4:], Y[4:]))
        self.assertEqual(model.training_["validation"]["queries"], 4)

    def test_data_of_another_import_is_refused_until_a_fresh_fit(self):
        for name, fingerprint in ("old", 1), ("new", 2):
            self.write(f"{name}/examples.txt", f"1 q :- {fingerprint} x.")
            self.write(f"{name}/import.ini", f"[import]\nfingerprint={fingerprint:016x}\n")
        old, new = self.folder / "old", self.folder / "new"
        model = new_model().fit(old)
        for call in model.predict, model.evaluate, model.partial_fit, lambda data: model.fit(old, validation=data):
            with self.assertRaisesRegex(lrnn.InputError, "--like"):
                call(new)
        self.assertEqual(len(model.fit(new).predict(new)), 1)

    def test_a_checkpoint_resumes_in_another_locale(self):
        self.require("localedef", "/usr/share/i18n/locales/de_DE")
        support.run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE", cwd=self.folder)
        env = {"LOCPATH": str(self.folder), "PYTHONPATH": str(support.ROOT / "python")}
        support.run(sys.executable, "-c", RESUME, "de_DE", cwd=self.folder, env=env)
        self.assertIn(b'"option.lr":"0.30000000000000004"', (self.folder / "checkpoint").read_bytes())
        self.assertEqual(support.run(sys.executable, "-c", RESUME, "C", cwd=self.folder, env=env).stdout, "3\n")
