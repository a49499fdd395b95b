"""What each atom of a molecule adds to a prediction, as numbers and as a drawing."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np

from lrnn.columns import Integers, Reals
from lrnn.structures import chem, normalised

RAISES, LOWERS = np.array([0.98, 0.45, 0.35]), np.array([0.35, 0.62, 0.95])  # red and blue
MOST_SHOWN = 12


def kept_atoms(molecule: Any) -> Integers:
    """The indexes of those atoms that the facts have: all but the hydrogens that are only counted."""
    marked = chem().Mol(molecule)
    for atom in marked.GetAtoms():
        atom.SetIntProp("lrnn_index", atom.GetIdx())
    return np.array([atom.GetIntProp("lrnn_index") for atom in normalised(marked).GetAtoms()])


class AtomEffects(Sequence[float]):
    """A number for each atom of `molecule`, by RDKit's index: how much `value` would fall without that atom.

    `atoms` has the numbers as an array. `value` is the prediction, or for a classifier the log-odds of the class.
    """

    def __init__(self, molecule: Any, value: float, atoms: Reals) -> None:
        self.molecule, self.value, self.atoms = molecule, value, atoms

    def __len__(self) -> int:
        return len(self.atoms)

    @overload
    def __getitem__(self, index: int) -> float: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[float]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return self.atoms[index].tolist()

    def __iter__(self) -> Iterator[float]:
        return map(float, self.atoms)

    def __repr__(self) -> str:
        effects = (f"{atom.GetSymbol()}{atom.GetIdx()} {self[atom.GetIdx()]:+.3g}" for atom in self.molecule.GetAtoms())
        return f"<{chem().MolToSmiles(self.molecule)} = {self.value:.4g}: {', '.join(effects)}>"

    def draw(self, width: int = 400, height: int = 300) -> str:
        """The molecule as the text of an SVG file. Atoms that raise the value are red, and those that lower it blue."""
        from rdkit.Chem.Draw import rdMolDraw2D

        strengths = abs(self.atoms) / (abs(self.atoms).max() or 1)
        colours = 1 - strengths[:, None] * (1 - np.where(self.atoms[:, None] > 0, RAISES, LOWERS))
        flat = chem().Mol(self.molecule)
        flat.UpdatePropertyCache(strict=False)
        flat.RemoveAllConformers()
        drawer = rdMolDraw2D.MolDraw2DSVG(width, height)
        drawer.drawOptions().useBWAtomPalette()
        drawer.DrawMolecule(
            flat,
            legend=f"{self.value:.4g}",
            highlightAtoms=list(range(len(self))),
            highlightBonds=[],
            highlightAtomColors=dict(enumerate(map(tuple, colours.tolist()))),
        )
        drawer.FinishDrawing()
        return str(drawer.GetDrawingText())

    def _repr_svg_(self) -> str:
        return self.draw()


class Drawings(list[AtomEffects]):
    """A list of `AtomEffects`, which draws its first ones in a notebook."""

    def _repr_html_(self) -> str:
        pictures = ("<svg" + effects.draw(300, 225).partition("<svg")[2] for effects in self[:MOST_SHOWN])
        return "".join(pictures) + f"and {len(self) - MOST_SHOWN:,} more" * (len(self) > MOST_SHOWN)
