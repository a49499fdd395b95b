"""The examples of the pages on estimators, molecules and PyTorch run, and so does the gallery's use of the layer."""

import re
import runpy
from contextlib import redirect_stdout
from io import StringIO

import support
from common import TestCase, needs


class Guides(TestCase):
    def follow(self, name):
        page = (support.ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
        names = {}
        exec("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page)), names)
        return names

    def test_estimators(self):
        self.assertIn("deviation", self.follow("estimators"))

    @needs("rdkit")
    def test_molecules(self):
        self.assertIn("whole/0.rule5.hydroxyl", self.follow("molecules")["model"].weights)

    @needs("torch")
    def test_torch(self):
        self.assertIn("sums", self.follow("torch"))

    @needs("torch", "sklearn")
    def test_digits_are_learned_from_their_sums(self):
        with redirect_stdout(StringIO()) as printed:
            runpy.run_path(str(support.ROOT / "examples/handwriting/train.py"))["main"](epochs=15, seed=0)
        self.assertGreater(float(re.search(r"digits: (\S+)", printed.getvalue())[1]), 0.85)
