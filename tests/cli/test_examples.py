"""Runs the commands of every README under examples/, on synthetic molecules where a data set is needed."""

import json
import os
import re
import shutil

import stand_ins
import support

EXAMPLES = support.ROOT / "examples"

RULES_OF_2015 = """\
atomLambda_1(X) :- c(X).
atomLambda_2(X) :- o(X).
atomLambda_3(X) :- n(X).
bondLambda_1(X) :- 1(X).
bondLambda_2(X) :- 2(X).

0.0 bondKappa_1(X) :-bondLambda_1(X).
0.0 bondKappa_1(X) :-bondLambda_2(X).
"""
for group in range(1, 9):
    RULES_OF_2015 += "".join(f"0.0 atomKappa_{group}(X) :- atomLambda_{kind}(X).\n" for kind in (1, 2, 3))
    RULES_OF_2015 += f"lambda_{group}(DMY) :- atomKappa_{group}(X), bond(X,Y,B1), bondKappa_1(B1).\n"
    RULES_OF_2015 += f"0.0 finalKappa(DMY) :- lambda_{group}(DMY2).\n"
EXAMPLES_OF_2015 = "".join(f"{label} {facts}\n" for label, facts in stand_ins.molecules())


class Readmes(support.TestCase):
    def follow(self, name):
        """What the commands of an example's README print."""
        folder = shutil.copytree(EXAMPLES / name, self.folder / name)
        commands = re.search(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
        env = {"PATH": f"{support.LRNNC.parent}:{os.environ['PATH']}", "LRNN_DATA": str(self.folder / "data")}
        return support.run("sh", "-ec", commands, cwd=folder, env=env).stdout

    def accuracy(self, name):
        return json.loads(self.follow(name).splitlines()[-1])["accuracy"]

    def assert_finds_halogens(self, printed):
        self.assertGreater(float(re.search(r"Held-out accuracy: (\S+)", printed)[1]), 0.95)
        self.assertRegex(printed, r"(?m)^group\d[ \d.]+ F, Cl, Br$")

    def test_every_example_has_a_test(self):
        elsewhere = {"embedding", "web"}  # in test_embedding.py
        elsewhere.add("handwriting")  # in python/tests/test_guides.py
        elsewhere |= {script.parent.name for script in EXAMPLES.glob("*/run.py")}  # in test_gallery.py
        for readme in EXAMPLES.glob("*/README.md"):
            self.assertTrue(hasattr(self, f"test_{readme.parent.name}") or readme.parent.name in elsewhere, readme)

    def test_water(self):
        self.assertEqual(self.accuracy("water"), 1)

    def test_xor(self):
        self.assertEqual(self.accuracy("xor"), 1)

    def test_halogens(self):
        self.assert_finds_halogens(self.follow("halogens"))

    def test_halogens_with_the_default_seed_and_another(self):
        for options in ([], ["--seed", 2]):
            command = (EXAMPLES / "halogens/demo.py", self.folder / "demo", *options)
            self.assert_finds_halogens(support.run(*command, env={"LRNNC": str(support.LRNNC)}).stdout)

    def test_lrnn2015(self):
        self.write("data/lrnn2015/muta/rules", RULES_OF_2015)
        self.write("data/lrnn2015/muta/examples", EXAMPLES_OF_2015)
        self.assertGreater(self.accuracy("lrnn2015"), 0.9)


class Converter(support.TestCase):
    def convert(self, rules, examples, status=0):
        files = self.write("rules", rules), self.write("examples", examples)
        return support.run(EXAMPLES / "lrnn2015/convert.py", *files, self.folder / "out", status=status)

    def converted(self, rules, examples):
        self.convert(rules, examples)
        return {path.name: path.read_text() for path in (self.folder / "out").iterdir()}

    def test_drops_the_dummy_and_moves_the_label(self):
        self.assertEqual(
            self.converted("0.0 finalKappa(DMY) :- lambda_0(DMY2).", "1.0 c(a), 1(0).\n\n0.0 o(b)."),
            {
                "template.lrnn": "0.0 finalKappa :- lambda_0.\n",
                "examples.txt": "c(a), 1(0).\no(b).\n",
                "queries.txt": "1.0 finalKappa.\n0.0 finalKappa.\n",
            },
        )

    def test_reads_files_saved_on_windows(self):
        saved = ("\ufeff" + text.replace("\n", "\r\n") for text in (RULES_OF_2015, EXAMPLES_OF_2015))
        self.assertEqual(self.converted(*saved), self.converted(RULES_OF_2015, EXAMPLES_OF_2015))

    def test_names_the_line_without_a_label(self):
        self.assertIn("examples:2: error", self.convert(RULES_OF_2015, "1.0 c(a).\n1(0), c(b).\n", status=1).stderr)

    def test_refuses_rules_without_an_output(self):
        self.assertIn("finalKappa", self.convert("atomLambda_1(X) :- c(X).", EXAMPLES_OF_2015, status=1).stderr)

    def test_keeps_an_input_that_is_named_like_an_output(self):
        rules, examples = self.write("own/rules", RULES_OF_2015), self.write("own/examples.txt", EXAMPLES_OF_2015)
        support.run(EXAMPLES / "lrnn2015/convert.py", rules, examples, examples.parent, status=1)
        self.assertEqual(examples.read_text(), EXAMPLES_OF_2015)
