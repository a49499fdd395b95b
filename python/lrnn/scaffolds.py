"""Splits that keep molecules of one scaffold together, so that a score tells how a model does on new chemistry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrnn.columns import Integers
from lrnn.errors import InputError
from lrnn.molecule_table import molecule_table
from lrnn.structures import chem, molecule_of


def scaffolds(X: Any) -> list[str]:
    """The scaffold of each molecule, as SMILES: its rings and what links them (Bemis and Murcko, 1996).

    It has no stereochemistry or isotopes. All molecules without a ring have the empty one.
    """
    chem()
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    molecules = (molecule_of(item, number) for number, item in enumerate(molecule_table(X).molecules))
    return [MurckoScaffoldSmiles(mol=molecule, includeChirality=False) for molecule in molecules]


def shuffled_groups(X: Any, random_state: Any, least: int) -> list[list[int]]:
    """The positions of each scaffold's molecules. The order of X does not decide the order of the scaffolds."""
    positions: dict[str, list[int]] = {}
    for position, scaffold in enumerate(scaffolds(X)):
        positions.setdefault(scaffold, []).append(position)
    if len(positions) < least:
        raise InputError(f"the molecules have {len(positions)} scaffolds, which cannot make {least} parts")
    groups = [positions[scaffold] for scaffold in sorted(positions)]
    random = random_state if hasattr(random_state, "permutation") else np.random.default_rng(random_state)
    return [groups[number] for number in random.permutation(len(groups))]


def deal(groups: list[list[int]], shares: Sequence[float]) -> list[Integers]:
    """Each group goes to the part that lacks most, but no part is left empty. Groups too large to hide come first."""
    total = sum(map(len, groups))
    lacking = np.array(shares, float) * total / sum(shares)
    large = lacking.min() / 2
    parts: list[list[int]] = [[] for _ in shares]
    for done, group in enumerate(sorted(groups, key=lambda group: -len(group) if len(group) > large else 0)):
        empty = [number for number, part in enumerate(parts) if not part]
        if len(empty) == len(groups) - done:
            chosen = max(empty, key=lacking.__getitem__)
        else:  # a small group goes by the part's share that is lacking, so that all parts fill at one pace
            chosen = int(np.argmax(lacking if len(group) > large else (lacking - len(group) / 2) / shares))
        parts[chosen] += group
        lacking[chosen] -= len(group)
    return [np.sort(part) for part in parts]


def scaffold_split(X: Any, shares: Sequence[float] = (0.8, 0.1, 0.1), random_state: Any = 0) -> list[Integers]:
    """The positions of the molecules in each part, such as training, validation and test. No scaffold is in two."""
    if np.ndim(shares) != 1 or len(shares) < 2 or not all(0 < share < np.inf for share in shares):
        raise InputError(f"the shares must be two or more numbers above 0, as in (0.8, 0.2), not {shares!r}")
    return deal(shuffled_groups(X, random_state, len(shares)), shares)


@dataclass(frozen=True)
class ScaffoldKFold:
    """Folds for scikit-learn's `cv`, with no scaffold in two of them."""

    n_splits: int = 5
    random_state: Any = 0

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Integers, Integers]]:
        """The positions of the training and the test molecules, fold by fold."""
        if self.n_splits < 2:
            raise InputError(f"there must be at least 2 folds, not {self.n_splits}")
        folds = scaffold_split(X, [1] * self.n_splits, self.random_state)
        for number, test in enumerate(folds):
            yield np.sort(np.concatenate(folds[:number] + folds[number + 1 :])), test
