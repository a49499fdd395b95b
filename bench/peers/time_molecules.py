"""One method, at its defaults, on one scaffold split: from SMILES to the predictions of the test part.

usage: time_molecules.py METHOD CSV SMILES_COLUMN TARGET_PATTERN SEED

Prints the seconds, and the score: RMSE, or the mean AUC-ROC of the targets.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from rdkit import Chem, RDLogger
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error


class Split:
    """Eight tenths train, one validates and one tests. A scaffold with a twentieth of the molecules goes to training.

    It does not use `lrnn.scaffold_split`, so that the parts stay the same whatever becomes of that.
    """

    def __init__(self, path: str, column: str, pattern: str, seed: int) -> None:
        table = pd.read_csv(path)
        table = table[table[column].map(Chem.MolFromSmiles).notna()]
        self.smiles, self.targets = table[column].to_numpy(object), table.filter(regex=pattern).to_numpy(float)
        self.has_classes = bool(np.isin(self.targets[~np.isnan(self.targets)], (0, 1)).all())
        members = defaultdict(list)
        for row, smiles in enumerate(self.smiles):
            members[MurckoScaffoldSmiles(smiles)].append(row)
        groups, count, dealt = list(members.values()), len(table), 0
        random.Random(seed).shuffle(groups)
        self.parts = np.empty(count, object)
        for group in sorted(groups, key=lambda group: len(group) < count / 20):
            self.parts[group] = ("train", "val", "test")[(dealt >= 0.8 * count) + (dealt >= 0.9 * count)]
            dealt += len(group)

    def __getitem__(self, part: str) -> tuple[Any, Any]:
        return self.smiles[self.parts == part], self.targets[self.parts == part]

    def score(self, predictions: Any) -> float:
        truth, measure = self["test"][1], roc_auc_score if self.has_classes else root_mean_squared_error
        columns = zip(truth.T, np.reshape(predictions, truth.shape).T, ~np.isnan(truth.T), strict=True)
        return float(np.mean([measure(y[known], p[known]) for y, p, known in columns if np.ptp(y[known])]))


def ours(split: Split) -> Any:
    import lrnn

    model = lrnn.MoleculeClassifier() if split.has_classes else lrnn.MoleculeRegressor()
    model.fit(*split["train"], validation=split["val"])
    return (model.decision_function if split.has_classes else model.predict)(split["test"][0])


def forest(split: Split) -> Any:
    counts = GetMorganGenerator(radius=2, fpSize=1024).GetCountFingerprintAsNumPy
    train, test = (np.array([counts(Chem.MolFromSmiles(s)) for s in split[part][0]]) for part in ("train", "test"))
    model = RandomForestRegressor(max_features=0.3, n_jobs=-1, random_state=0)
    return np.transpose([model.fit(train[~np.isnan(y)], y[~np.isnan(y)]).predict(test) for y in split["train"][1].T])


def chemprop(split: Split) -> Any:
    table = pd.DataFrame(split.targets).add_prefix("y")
    table.assign(smiles=split.smiles, part=split.parts).to_csv("split.csv", index=False)
    task = "classification" if split.has_classes else "regression"
    options = f"train -i split.csv -o chemprop -s smiles --splits-column part -t {task} --target-columns".split()
    subprocess.run([os.environ["LRNN_CHEMPROP"], *options, *table.columns], check=True, stdout=subprocess.DEVNULL)
    return pd.read_csv("chemprop/model_0/test_predictions.csv")[table.columns].to_numpy()


def main(method: str, path: str, column: str, pattern: str, seed: str) -> None:
    RDLogger.DisableLog("rdApp.*")
    split, start = Split(path, column, pattern, int(seed)), time.perf_counter()
    predictions = {"lrnnc": ours, "forest": forest, "chemprop": chemprop}[method](split)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "score": split.score(predictions), "has_classes": split.has_classes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
