"""MoleculeClassifier, MoleculeRegressor and scaffold splits, on synthetic series of small molecules."""

import itertools
import pickle
import warnings
import xml.etree.ElementTree as ET

import lrnn
import numpy as np
from common import TestCase, needs

CORES = ("c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "C1CC1", "c1ccsc1")
GROUPS = ("Cl", "O", "N", "C")
SMILES = [f"{group}{'C' * length}{core}" for core, length, group in itertools.product(CORES, (1, 2), GROUPS)]
CHLORINATED = np.array([smiles.startswith("Cl") for smiles in SMILES])
SMALL = {"defines": {"width": 16, "layers": 1}, "ensemble": 1, "epochs": 15, "lr": 0.02}


@needs("rdkit")
class Classes(TestCase):
    def test_from_smiles_to_classes_and_back_to_atoms(self):
        from rdkit import Chem

        y = np.where(CHLORINATED, "toxic", "safe")
        model = pickle.loads(pickle.dumps(lrnn.MoleculeClassifier(**SMALL | {"ensemble": 2}).fit(SMILES, y)))
        new = ["c1ccccc1CCCCl", Chem.MolFromSmiles("OCCCc1ccccc1")]
        self.assertEqual(model.predict(new).tolist(), ["toxic", "safe"])
        self.assertEqual(model.predict(model.facts(new)).tolist(), ["toxic", "safe"])

        with_hydrogens = Chem.AddHs(Chem.MolFromSmiles(new[0]))
        reversed_order = Chem.RenumberAtoms(with_hydrogens, list(range(with_hydrogens.GetNumAtoms()))[::-1])
        plain, other, alone = model.explain([new[0], reversed_order, "Cl"])
        self.assert_near(plain.value, model.decision_function(new)[0])
        self.assertEqual((len(plain), np.argmax(plain), len(alone)), (10, 9, 1))
        self.assert_near(other.atoms[::-1], np.pad(plain.atoms, (0, 11)), 1e-4)
        self.assertEqual(len(ET.fromstring(plain.draw().encode("latin1")).findall("{*}ellipse")), 10)

    def test_several_targets_with_gaps(self):
        aromatic = np.array(["c1" in smiles for smiles in SMILES])
        full = np.column_stack([CHLORINATED, aromatic]).astype(float)
        y = full.copy()
        y[::5, 0] = y[1::3, 1] = np.nan
        model = lrnn.MoleculeClassifier(**SMALL).fit(SMILES, y)
        self.assert_near(model.predict(SMILES), full)
        self.assertGreater(np.argmax(model.explain(["ClCCc1ccccc1"], target=1)[0]), 2)
        groups = [[smiles[0] + "l" * bool(has), bool(ring)] for smiles, (has, ring) in zip(SMILES, full, strict=True)]
        self.assertEqual(model.fit(SMILES, groups).predict(SMILES).tolist(), groups)

    def test_enantiomers_differ(self):
        X = [f"{'C' * n}[C{mark}H](O)Cl" for n in range(1, 9) for mark in ("@", "@@")]
        model = lrnn.MoleculeClassifier(**SMALL | {"epochs": 60, "lr": None}).fit(X, [0, 1] * 8)
        self.assertEqual(model.predict(["Cl[C@@H](O)CCCCCCCCCC", "Cl[C@H](O)CCCCCCCCCC"]).tolist(), [0, 1])

    def test_refusals_leave_the_model_as_it_was(self):
        from rdkit import Chem

        model = lrnn.MoleculeClassifier(**SMALL).fit(SMILES, CHLORINATED)
        with Chem.rdBase.BlockLogs():
            for message, attempt in {
                "molecule 1 is 'C\\('": lambda: model.fit(["C", "C("], [0, 1]),
                "molecule 0 is None": lambda: model.predict([None]),
                "no molecules": lambda: model.fit([], []),
                "requires y": lambda: model.fit(SMILES),
                "fitted with": lambda: model.predict({"smiles": ["C"], "heat": [1]}),
                "'flag' of X is a target": lambda: model.fit({"smiles": SMILES, "flag": 1 * CHLORINATED}, CHLORINATED),
                "no target 1": lambda: model.explain(["C"], target=1),
                "not SMARTS": lambda: lrnn.MoleculeClassifier(patterns={"odd": "[C"}).facts(["C"]),
                "cannot be called": lambda: lrnn.MoleculeClassifier(patterns={"atom": "C"}).facts(["C"]),
                "no descriptor": lambda: lrnn.MoleculeClassifier(descriptors=["LogQ"]).facts(["C"]),
            }.items():
                with self.subTest(message):
                    self.assertRaisesRegex(lrnn.InputError, message, attempt)
        self.assertEqual(model.score(SMILES, CHLORINATED), 1)
        with self.assertWarnsRegex(lrnn.LrnnWarning, "molecule 1: .*'si' was not among"):
            model.predict(["C", "[SiH4]"])


@needs("rdkit", "pandas")
class Numbers(TestCase):
    def test_columns_and_targets_in_any_unit(self):
        import pandas as pd

        random = np.random.default_rng(0)
        X = pd.DataFrame({"SMILES": SMILES * 3, "heat [K], 5%": random.normal(300, 20, 144)})
        X["solvent"] = random.choice(["water", "oil"], 144)
        y = np.column_stack([1e4 + 100 * np.tile(CHLORINATED, 3) + 2 * X.iloc[:, 1], 1e-3 * (X.solvent == "oil")])
        y[::4, 1] = np.nan
        model = lrnn.MoleculeRegressor(descriptors=["TPSA"], **SMALL).fit(X, y)
        self.assertGreater(model.score(X.iloc[:, ::-1], y), 0.95)
        self.assertEqual(model.predict({"smiles": ["CCl"], "heat [K], 5%": [None], "solvent": [None]}).shape, (1, 2))
        other = lrnn.MoleculeRegressor(descriptors=["TPSA"], **SMALL)
        self.assert_near(other.fit(other.facts(X), y).predict(X), model.predict(X))
        self.assert_near(model.explain(X[:1], target=1)[0].value, model.predict(X[:1])[0, 1])
        for leaked in pd.Series(y[:, 0], name="solvent"), X.iloc[:, 1].to_numpy("float32"):
            self.assertRaisesRegex(lrnn.InputError, "is a target", model.fit, X, leaked)
        self.assertRaisesRegex(lrnn.InputError, "different orders", model.fit, X, pd.DataFrame(y)[::-1])

    def test_a_weights_file_is_whole(self):
        y = 50 + 7.0 * CHLORINATED
        model = lrnn.MoleculeRegressor(**SMALL).fit(SMILES, y)
        model.save(path := self.folder / "weights")
        self.assertGreater(model.cross_validate(SMILES, y, folds=np.arange(48) // 24)["r2"], 0.5)
        self.assert_near(lrnn.MoleculeRegressor(**SMALL).load(path).predict(SMILES), model.predict(SMILES))
        self.assertGreater(model.score(SMILES, y), 0.95)

    def test_robust_losses_learn_in_any_unit_and_past_an_outlier(self):
        y = np.array([len(smiles) for smiles in SMILES]) + 7.0 * CHLORINATED
        spoilt = np.r_[1e6, y[1:]]
        for loss, unit, targets, weights in (
            ("mae", 1e-9, y, None),
            ("huber", 1e-9, y, None),
            ("mae", 1, spoilt, None),
            ("mse", 1, spoilt, np.arange(48) > 0),
        ):
            model = lrnn.MoleculeRegressor(loss=loss, **SMALL).fit(SMILES, unit * targets, weights)
            self.assertGreater(model.score(SMILES[1:], unit * y[1:]), 0.9, (loss, unit))

    def test_a_fold_is_a_fit_that_never_saw_its_test_rows(self):
        folds = np.arange(48) % 2
        X = np.column_stack([np.array(SMILES, object), np.arange(48) + 1000.0 * folds])
        y, quick = 7.0 * CHLORINATED + 500 * folds, SMALL | {"epochs": 2, "batch": 4}
        warnings.filterwarnings("ignore", ".*unseen-category")
        fits = (lrnn.MoleculeRegressor(**quick).fit(X[folds != fold], y[folds != fold]) for fold in (0, 1))
        errors = [fit.evaluate(X[folds == fold], y[folds == fold])["mae"] for fold, fit in enumerate(fits)]
        model = lrnn.MoleculeRegressor(**quick)
        self.assert_near(model.cross_validate(X, y, folds=folds)["mae"], np.mean(errors))
        self.assert_near(model.cross_validate(model.ground(X, y), folds=folds)["mae"], np.mean(errors))

    def test_a_share_for_validation_has_no_say_in_the_centre(self):
        """Of two molecules, either is held out, so the centre is the other's target."""
        model = lrnn.MoleculeRegressor(validation=0.5, **SMALL).fit(["CCO", "CCCO"], [1, 64])
        self.assertIn(model.weights["centre1"].item(), (1, 64))

    def test_a_molecule_of_the_weight_0_is_as_good_as_absent(self):
        X = np.column_stack([np.array([*SMILES[:31], "CBr"], object), [*range(31), 1e6]])
        y, quick = np.c_[[*CHLORINATED[:31], 1e6], np.arange(32) % 5], SMALL | {"epochs": 2}
        weighed = lrnn.MoleculeRegressor(**quick).fit(X, y, np.arange(32) < 31)
        with self.assertWarnsRegex(lrnn.LrnnWarning, "'br' was not among"):
            values = weighed.predict(X)
        self.assert_near(values[:31], lrnn.MoleculeRegressor(**quick).fit(X[:31], y[:31]).predict(X[:31]))

    def test_a_number_that_is_too_large_is_named(self):
        X = {"smiles": ["CC", "CCC"], "heat": [1, 1e40]}
        self.assertRaisesRegex(lrnn.InputError, "'heat' of molecule 1 is 1e.40", lrnn.MoleculeRegressor().facts, X)
        self.assertEqual(len(lrnn.MoleculeRegressor(double=True).facts(X)), 2)
        model = lrnn.MoleculeRegressor(descriptors=["TPSA", "Ipc"])
        self.assertRaisesRegex(lrnn.InputError, "'Ipc' of molecule 1", model.facts, ["C", "C" * 200])

    def test_further_training_makes_an_element_known(self):
        model = lrnn.MoleculeRegressor(**SMALL).fit(SMILES, CHLORINATED).partial_fit(["CBr", "CC"], [1, 0])
        with self.assertWarns(lrnn.LrnnWarning) as caught:
            model.predict(["CCBr", "CCI"])
        self.assertEqual([str(warning.message)[:24] for warning in caught.warnings], ["molecule 1: warning: 'i'"])

    def test_a_pattern_is_a_predicate_of_a_template_of_ones_own(self):
        template = "[preset=linear] {1} target1 :- hydroxyl(_). [aggregation=sum]"
        model = lrnn.MoleculeRegressor(template, patterns={"hydroxyl": "[OX2H]"}, lr=0.1, epochs=100)
        self.assert_near(model.fit(["CO", "OCCO"], [2, 4]).predict(["OCC(O)COCCO"]), [6], 1e-2)
        self.assertEqual(len(model.answers(["OCCO", "COC"], "hydroxyl(A)")), 2)
        model.patterns = {"hydroxyl": "O"}
        self.assertRaises(lrnn.NotFittedError, model.predict, ["CO"])

    def test_an_edited_template_with_patterns_and_a_variance(self):
        template = lrnn.MoleculeRegressor().template.replace("aggregation=elmax", "aggregation=avg")
        model = lrnn.MoleculeRegressor(template, patterns={"halogen": "[F,Cl]"}, loss="gaussian", **SMALL)
        y = 100 * (CHLORINATED + np.random.default_rng(0).normal(0, 0.1, 48))
        means, deviations = model.fit(SMILES, y).predict(SMILES, return_std=True)
        self.assertGreater(np.corrcoef(means, y)[0, 1], 0.9)
        self.assertTrue(2 < np.median(deviations) < 30, deviations)


@needs("rdkit")
class Scaffolds(TestCase):
    def test_no_scaffold_is_in_two_parts(self):
        self.assertEqual(lrnn.scaffolds(["CCO", "Cc1ccccc1", "C[C@H]1CCCO1"]), ["", "c1ccccc1", "C1CCOC1"])
        X = [f"{'C' * n}C1{'C' * ring}{atom}1" for ring in range(1, 21) for atom in "CON" for n in range(ring % 4 + 1)]
        scaffolds = np.array(lrnn.scaffolds(X))
        for shares in (0.8, 0.1, 0.1), (1, 1):
            parts = lrnn.scaffold_split(X, shares, random_state=1)
            self.assertEqual(sorted(np.concatenate(parts)), list(range(len(X))))
            self.assertEqual(sum(len(set(scaffolds[part])) for part in parts), len(set(scaffolds)))
            np.testing.assert_allclose(list(map(len, parts)), np.divide(shares, sum(shares)) * len(X), atol=4)
        self.assertNotEqual(lrnn.scaffold_split(X)[2].tolist(), lrnn.scaffold_split(X, random_state=1)[2].tolist())
        self.assertEqual(list(map(len, lrnn.scaffold_split(["C1CC1", "C1CCC1", "C1CCCC1"]))), [1, 1, 1])
        self.assertRaisesRegex(lrnn.InputError, "1 scaffolds", lrnn.scaffold_split, ["C", "CC", "CCC"])

    @needs("sklearn")
    def test_scikit_learn_searches_over_scaffold_folds(self):
        from sklearn.model_selection import GridSearchCV

        search = GridSearchCV(
            lrnn.MoleculeClassifier(**SMALL),
            {"defines__width": [16], "lr": [1e-9, 0.02]},
            scoring="neg_log_loss",
            cv=lrnn.ScaffoldKFold(2),
            error_score="raise",
        )
        with self.assertWarnsRegex(lrnn.LrnnWarning, "'s' was not among"):
            self.assertEqual(search.fit(SMILES, CHLORINATED).best_params_["lr"], 0.02)
