"""Runs each examples/*/run.py briefly, on a synthetic stand-in for its data."""

import re

import stand_ins
import support

EXAMPLES = support.ROOT / "examples"


class Gallery(support.TestCase):
    def run_example(self, name, files, *arguments, status=0):
        for path, lines in files.items():
            self.write(f"{self.id()}/data/{path}", "".join(f"{line}\n" for line in lines))
        env = {"LRNNC": str(support.LRNNC), "LRNN_DATA": str(self.folder / self.id() / "data")}
        command = (EXAMPLES / name / "run.py", "--quick", "-o", self.folder / self.id(), *arguments)
        return support.run(*command, env=env, status=status)

    def figure(self, key, name, files, *arguments):
        """The first figure of that name. The example must give no warning."""
        done = self.run_example(name, files, *arguments)
        self.assertNotIn("warning:", done.stderr)
        return float(re.search(rf"\b{key} (\S+)", done.stdout)[1].rstrip(","))

    def test_every_example_has_a_test(self):
        tests = "".join(path.read_text() for path in support.ROOT.glob("tests/cli/test_gallery*.py"))
        for script in EXAMPLES.glob("*/run.py"):
            self.assertTrue(f"def test_{script.parent.name}(" in tests, script)

    def test_graphlets(self):
        self.assertGreater(self.figure("accuracy", "graphlets", stand_ins.mutagenesis(), "--", "--epochs", 200), 0.9)

    def test_categories(self):
        self.assertGreater(self.figure("auc_roc", "categories", stand_ins.animals(), "--", "--epochs", 300), 0.9)

    def test_animals(self):
        self.assertGreater(self.figure("auc_roc", "animals", stand_ins.animals(), "--", "--epochs", 100), 0.9)

    def figures(self, pattern, name, *arguments):
        """Each number after `pattern`, from an example that makes its own data."""
        done = self.run_example(name, {}, *arguments)
        self.assertNotIn("warning:", done.stderr)
        return [float(number) for number in re.findall(rf"(?m){pattern}(\d[-+\d.e]*)", done.stdout)]

    def test_similarity(self):
        agreed, asked, difference, initial, learned = self.figures("(?:neighbour:|of|difference|rmse) ", "similarity")
        self.assertEqual(agreed, asked)
        self.assertLess(difference, 1e-5)
        self.assertLess(learned, initial / 2)

    def test_matching(self):
        scores = self.figures("^", "matching", "--", "--epochs", 60)
        self.assertEqual(len(set(scores)), 6)
        self.assertEqual(scores, sorted(scores, reverse=True))

    def test_hypergraph(self):
        baseline, pairs = self.figures("auc_roc ", "hypergraph", "--", "--epochs", 100, "--folds", 5)
        self.assertGreater(pairs, baseline + 0.1)

    def test_autoencoder(self):
        baseline, rebuilt = self.figures("auc_roc ", "autoencoder")
        self.assertGreater(rebuilt, baseline + 0.1)

    def test_language(self):
        sequences, trees = self.figures("accuracy ", "language", "all")
        self.assertGreater(min(sequences, trees), 0.7)

    def test_convolution(self):
        self.assertGreater(self.figure("accuracy", "convolution", stand_ins.digits()), 0.9)

    def test_addition(self):
        self.assertGreater(self.figure("accuracy", "addition", stand_ins.digits(), "numbers"), 0.9)

    def test_assignment(self):
        self.require_clingo()
        self.assertLess(self.figure("rmse", "assignment", {}, "--", "--epochs", 100), 0.1)

    def test_citations(self):
        self.assertGreater(self.figure("accuracy", "citations", stand_ins.cora(), "--", "--epochs", 60), 0.9)

    def test_says_how_to_get_missing_data(self):
        self.assertRegex(self.run_example("graphlets", {}, "BT_549", status=1).stderr, r"download.py'? lrnn2015\n")

    def test_names_a_damaged_file(self):
        files = stand_ins.animals() | {"animals/classes.txt": ["1 ant", "bee"]}
        self.assertIn("classes.txt:2: error: ", self.run_example("animals", files, status=1).stderr)
