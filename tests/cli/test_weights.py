"""Weights files, embedded atoms, and the template that `weights` prints."""

import json
import struct

import support

SAMPLES = support.ROOT / "tests/weights"
TEMPLATE = (SAMPLES / "template.lrnn").read_text(encoding="utf-8")
EXAMPLES = SAMPLES / "examples.txt"


def tensors(path):
    """Reads a safetensors file of floats by the format's own rules."""
    content = path.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    header, data = json.loads(content[8 : 8 + length]), content[8 + length :]
    del header["__metadata__"]
    found = {}
    for name, entry in header.items():
        rows, cols = entry["shape"]
        values = struct.unpack(f"<{rows * cols}f", data[slice(*entry["data_offsets"])])
        found[name] = [list(values[row * cols : (row + 1) * cols]) for row in range(rows)]
    return found


class Weights(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)
        cls.model.run("train", EXAMPLES, "--epochs", 20, "-o", "trained")
        cls.predictions = cls.model.values(EXAMPLES, "--weights", "trained")

    def test_version_1_still_opens(self):
        wanted = [row["value"] for row in support.json_lines((SAMPLES / "predictions.jsonl").read_text("utf-8"))]
        self.assert_close(self.model.values(EXAMPLES, "--weights", SAMPLES / "version-1.safetensors"), wanted)

    def test_tensors_are_named_and_row_major(self):
        self.model.run("train", EXAMPLES, "--epochs", 0, "-o", "initial")
        saved = tensors(self.folder / "initial")
        self.assertEqual([saved[name] for name in saved if "mix" in name], [[[0.5, 0.25, -1], [2, 0, 0.125]]])
        atoms = [name[name.rindex("[") :] for name in saved if name.endswith("]")]
        self.assertEqual(atoms, ["[Dark%2C Šedá]", "[blue]", "[red]"])
        self.assertEqual(
            self.model.values(EXAMPLES, "--weights", "initial", "--seed", 5),
            self.model.values(EXAMPLES, "--random-weights"),
        )

    def test_the_listing_compiles_to_the_same_predictions(self):
        again = self.compile(self.model.run("weights", "--weights", "trained").stdout, name="again")
        self.assert_close(again.values(EXAMPLES), self.predictions, 1e-6)

    def test_comments_initial_values_and_compiler_options_do_not_matter(self):
        edited = "% A comment.\n" + TEMPLATE.replace("0.125", "0.75").replace(":-", "\n  :-")
        other = self.compile(edited, "--double", "-O0", name="other")
        self.assert_close(other.values(EXAMPLES, "--weights", "trained"), self.predictions)
        other.run("train", EXAMPLES, "--weights", "trained", "--epochs", 0, "-o", "doubles")
        self.assertEqual(self.model.values(EXAMPLES, "--weights", "doubles"), self.predictions)

    def test_another_template_is_refused(self):
        changed = self.compile(TEMPLATE.replace("sigmoid", "relu"), name="changed")
        errors = changed.run("predict", EXAMPLES, "--weights", "trained", status=1).stderr
        self.assertRegex(errors, r"trained: error: .*another template.*\n.*template has: .*relu.*\n.*have: .*sigmoid")

    def test_atoms_that_training_never_saw_are_zero(self):
        self.write(
            "new.txt", "[1,1,1] embed_colour(green), [1,1,1] embed_colour(red) :- colour(x, green), colour(y, red)."
        )
        done = self.model.run("predict", "new.txt", "--weights", "trained", "--json")
        green, red = (row["value"] for row in support.json_lines(done.stdout))
        self.assertEqual(green, [0, 0, 0])
        self.assertNotIn(0, red)
        self.assertIn("1 embedded atom was never seen in training", done.stderr)

    def test_atoms_of_validation_and_test_files_are_not_saved(self):
        self.write("folder/trainExamples.txt", "1 warm :- colour(x, red).")
        self.write("folder/valExamples.txt", "1 warm :- colour(x, red), colour(x, pink).")
        self.write("folder/testExamples.txt", "0 warm :- colour(x, blue).")
        done = self.model.run("train", "folder", "--epochs", 3, "-o", "some", "--json")
        self.assertIn("2 embedded atoms were never seen", done.stderr)
        self.assertEqual([name[-5:] for name in tensors(self.folder / "some") if name.endswith("]")], ["[red]"])
        self.assertEqual(self.model.json("eval", "folder", "--weights", "some"), [json.loads(done.stdout)["test"]])

    def test_held_out_atoms_are_unseen(self):
        self.write("unique.txt", "".join(f"{i % 2} warm :- colour(x, c{i}).\n" for i in range(8)))
        done = self.model.run("cv", "unique.txt", "--folds", 2, "--epochs", 5, "--json")
        self.assertIn("up to 4 embedded atoms", done.stderr)
        self.assertEqual(json.loads(done.stdout)["auc_roc"], 0.5)
