"""Weights and checkpoints fit only what they were made for: their import, their facts and their rules."""

import gzip
import json
import os
import shlex
import shutil
import struct

import support

SAMPLES = support.ROOT / "tests/weights"


def split_file(path):
    """The header and the data of a safetensors file."""
    content = path.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def join_file(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


class Imports(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for name, sizes in ("old", [37 * i % 100 for i in range(50)]), ("new", [10, *range(99, 69, -2)] * 2):
            rows = (f"k{i},{size},{'big' if size > 50 else 'small'}\n" for i, size in enumerate(sizes))
            cls.write(f"{name}.csv", "id,size,kind\n" + "".join(rows))
            cls.lrnnc("import", f"{name}.csv", "--target", "kind", "-o", name)
        cls.lrnnc("import", "new.csv", "--like", "old", "-o", "like")
        cls.lrnnc("old/template.lrnn", "-o", "model")
        cls.model = support.Trainer(cls.folder / "model")
        cls.model.run("train", "old", "--epochs", 300, "-o", "w")

    def test_every_command_refuses_data_that_was_scaled_otherwise(self):
        shutil.copytree(self.folder / "new", self.folder / "folds")
        for fold, line in enumerate((self.folder / "new/examples.txt").read_text().splitlines()[:2]):
            self.write(f"folds/fold_{fold}/examples.txt", line)
        for command in (
            *((name, "new") for name in ("predict", "eval", "cv", "ground", "explain")),
            *((name, "new", "-o", "never") for name in ("train", "prune")),
            ("predict", "new/examples.txt"),
            ("predict", "folds/fold_1"),
        ):
            said = self.model.run(*command, "--weights", "w", status=1).stderr
            self.assertRegex(said, "examples.txt: error: its import has other scales.*--like")

    def test_so_does_a_predictor(self):
        self.lrnnc("old/template.lrnn", "--predictor", "--weights", "w", "-o", "sizes.c")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        support.run(*compiler, "-DLRNN_MAIN", "sizes.c", "-lm", "-o", "predictor", cwd=self.folder)
        self.assertIn("--like", support.run("./predictor", "new", cwd=self.folder, status=1).stderr)
        self.assertEqual(len(support.run("./predictor", "like", cwd=self.folder).stdout.splitlines()), 32)

    def test_data_like_the_training_data_serves_and_init_from_moves_on(self):
        self.assertEqual(self.model.json("eval", "like", "--weights", "w")[0]["accuracy"], 1)
        self.model.run("train", "new", "--init-from", "w", "--epochs", 2, "-o", "moved")
        self.model.run("predict", "new", "--weights", "moved")
        self.model.run("predict", "old", "--weights", "moved", status=1)


class Records(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        template = (SAMPLES / "template.lrnn").read_text("utf-8")
        cls.model = cls.compile(template)
        cls.other_build = cls.compile(template, "--double", "-O0", name="other")
        cls.examples = (SAMPLES / "examples.txt").read_text("utf-8")
        cls.write("examples.txt", cls.examples)

    def test_they_depend_on_neither_the_build_nor_the_format(self):
        self.write("packed.gz", gzip.compress(("% comment\n" + self.examples.replace("1 warm", "1.0 warm")).encode()))
        self.model.run("train", "examples.txt", "--epochs=5", "--threads=1", "--checkpoint=plain.c", "-o", "plain")
        self.model.run("train", "packed.gz", "--epochs=5", "--threads=3", "-o", "packed")
        self.assertEqual((self.folder / "packed").read_bytes(), (self.folder / "plain").read_bytes())
        self.other_build.run("train", "packed.gz", "--epochs=5", "--checkpoint=other.c", "-o", "doubles")
        ours, theirs = (split_file(self.folder / name)[0]["__metadata__"] for name in ("plain.c", "other.c"))
        sample = split_file(SAMPLES / "provenance-1.safetensors")[0]["__metadata__"]
        self.assertEqual(ours["trained.queries"], sample["trained.queries"])
        for key in "trained.queries", "hash.facts", "hash.queries", "hash.split":
            self.assertEqual(ours[key], theirs[key])

    def test_another_build_resumes_only_on_the_same_facts(self):
        command = ("--epochs=5", "--resume", "-o", "resumed")
        self.model.run("train", "examples.txt", *command)
        self.write("other.txt", self.examples.replace("colour(b,", "colour(a,"))
        self.assertIn("the facts differ", self.other_build.run("train", "other.txt", *command, status=1).stderr)
        said = self.other_build.run("train", "examples.txt", *command).stderr
        self.assertIn("training had finished", said)
        self.assertNotIn("warning", said)

    def test_the_sample_with_a_record_is_checked_and_the_one_without_is_not(self):
        self.write("imported/examples.txt", self.examples)
        self.write("imported/import.ini", "[import]\nversion=1\nfingerprint=00000000000000ff\n")
        recorded = ("--weights", SAMPLES / "provenance-1.safetensors")
        self.assertIn("--like", self.model.run("predict", "imported", *recorded, status=1).stderr)
        self.assertIn("trained on it", self.model.run("cv", "examples.txt", "--folds=2", *recorded, status=1).stderr)
        self.model.run("cv", "imported", "--folds=2", "--epochs=1", "--weights", SAMPLES / "version-1.safetensors")

    def test_a_malformed_record_is_refused(self):
        header, data = split_file(SAMPLES / "provenance-1.safetensors")
        header["__metadata__"]["trained.queries"] += "0"
        self.write("malformed", join_file(header, data))
        self.assertIn("is damaged", self.model.run("weights", "--weights", "malformed", status=1).stderr)

    def test_an_early_checkpoint_goes_on_with_its_own_split_and_decimal_comma(self):
        shutil.copy(SAMPLES / "checkpoint-1-repeats.safetensors", self.folder / "early.checkpoint")
        data, options = SAMPLES / "repeats.txt", ("--epochs=10", f"--lr={0.1 + 0.2}", "--validation=0.25", "--resume")
        for progress in "after epoch 3", "training had finished":
            self.assertIn(progress, self.model.run("train", data, *options, "-o", "early").stderr)
        wanted = [row["value"] for row in support.json_lines((SAMPLES / "predictions-repeats.jsonl").read_text())]
        self.assert_close(self.model.values(data, "--weights", "early")[: len(wanted)], wanted, 1e-3)


class InitFrom(support.TestCase):
    DONOR = """[preset=linear]
        1 'my q'(X) :- 2 a(X).
        3 'my q'(X) :- 4 b(X, "it's, (odd)").
        5 r(X) :- 6 a(Y), 7 c(Z), *e(X, Y, Z). [transformation=leakyrelu]
        8 r(X) :- a(X). [transformation=tanh]
        9 r(X) :- a(X). [transformation=relu]
        10 r(X) :- 11 a(X), 12 a(Y), *e(X, Y, Y).
        13 @embed_p(X) :- *a(X).
        14 @embed_p(X) :- *c(X).
        $named=15 s :- embed_p(x), embed_p(y).
        """
    # Each weight starts at minus what it should get, or at 0 if it should get none.
    HEIR = """[preset=linear]
        0 'my q'(X) :- 0 d(X).
        -3 'my q'(X) :- -4 b(X, "it's, (odd)").
        -1 'my q'(Row) :- -2 a(Row).
        0 r(X) :- 0 a(Y), 0 a(X), *e(X, Y, Y).
        -9 r(X) :- a(X). [transformation=relu]
        -8 r(X) :- a(X). [transformation=tanh]
        -5 r(X) :- -7 c(Z), -6 a(Y), *e(X, Y, Z). [transformation=sigmoid, aggregation=max]
        -14 @embed_p(X) :- *c(X).
        -13 @embed_p(X) :- *a(X).
        $named=-15 t :- embed_p(x), embed_p(y).
        """

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("data.txt", "1 s, 1 t :- a(x), c(y).")
        cls.compile(cls.DONOR, name="donor").run("train", "data.txt", "--epochs", 0, "-o", "donor.w")
        cls.heir = cls.compile(cls.HEIR, name="heir")

    def weights(self, *options):
        self.heir.run("train", "data.txt", "--epochs", 0, *options, "-o", "heir.w")
        rows = self.heir.run("weights", "--csv", "--weights", "heir.w").stdout.splitlines()[1:]
        return {row.split(",")[0]: float(row.split(",")[-1]) for row in rows}

    def test_a_weight_follows_its_rule(self):
        initial = self.weights()
        self.assertEqual(sum(value < 0 for value in initial.values()), 12)
        self.assertEqual(self.weights("--init-from", "donor.w"), {name: -value for name, value in initial.items()})

    def test_tensors_of_other_kinds_are_passed_over(self):
        header, data = split_file(self.folder / "donor.w")
        header["__metadata__"]["checksum"] = "none"
        for dtype, shape, size in ("F32", [0, 2], 0), ("F32", [3], 12), ("F16", [1, 2], 4), ("I64", [], 8):
            header[f"extra{size}"] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + size]}
            data += bytes(size)
        self.write("mixed.w", join_file(header, data))
        self.assertEqual(self.weights("--init-from", "mixed.w"), self.weights("--init-from", "donor.w"))
