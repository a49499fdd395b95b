"""`lrnn molecules`, and molecules as columns of facts."""

import gzip
import json
import re
import sys

import common
import support
from lrnn import chemistry

METHANOL = """\
-0.5 y(m2) :- molecule(m2),
    atom(m2_c1), atom_molecule(m2_c1,m2), element(m2_c1,c), degree(m2_c1,1), hydrogens(m2_c1,3), charge(m2_c1,0), \
hybridisation(m2_c1,sp3), ring(m2_c1,acyclic),
    atom(m2_o2), atom_molecule(m2_o2,m2), element(m2_o2,o), degree(m2_o2,1), hydrogens(m2_o2,1), charge(m2_o2,0), \
hybridisation(m2_o2,sp3), ring(m2_o2,acyclic),
    bond(m2_c1,m2_o2), bond_type(m2_c1,m2_o2,single),
    bond(m2_o2,m2_c1), bond_type(m2_o2,m2_c1,single).
"""


@common.needs("rdkit")
class Molecules(common.TestCase):
    def molecules(self, *arguments, **options):
        return support.run(sys.executable, "-m", "lrnn", "molecules", *arguments, cwd=self.folder, **options)

    def examples(self, folder):
        return (self.folder / folder / "examples.txt").read_text()

    def test_only_the_structure_and_the_target_are_passed_on(self):
        self.write("saved.csv", "\ufeffName;Guess;Y;Canonical SMILES\r\nméthanol;-0,4;-0,5;CO \r\n")
        self.molecules("saved.csv", "--target", "y", "-o", "saved")
        self.assertEqual(self.examples("saved"), METHANOL)

    def test_bad_smiles_are_reported_by_line(self):
        table = "smiles,y\nCO,-0.5\n\nC(C,1\nCC O,2\n,3\nCé,4\n"
        notes = self.molecules("-", "--target", "y", "-o", "bad", stdin=table).stderr
        self.assertEqual(re.findall(r"^-:(\d+): note: the SMILES", notes, re.MULTILINE), ["4", "5", "6", "7"])
        self.assertEqual(self.examples("bad"), METHANOL)

    def test_a_bad_target_is_reported_in_the_users_file(self):
        self.write("typo.csv", "smiles,y\nC,1.5\nCC,2.5\nCCC,high\n")
        self.assertIn(
            "typo.csv:4: error: 'high'", self.molecules("typo.csv", "--target", "y", "-o", "no", status=1).stderr
        )

    def test_sdf(self):
        block = chemistry.chem().MolToMolBlock(chemistry.chem().MolFromSmiles("CO"))
        record = f"{block}> <Y>\n-0.5\n\n> <guess>\n-0.4\n\n$$$$\n"
        self.write("two.sdf.gz", gzip.compress((record.replace(" O ", " Xx") + record).encode()))
        self.assertIn("record 1 is no molecule", self.molecules("two.sdf.gz", "--target", "y", "-o", "sdf").stderr)
        self.assertEqual(self.examples("sdf"), METHANOL)

    def test_columns_hold_the_facts_that_files_do(self):
        smiles = ["c1ccccc1[N+](=O)[O-]", "C1CC1Cl", "C"]
        self.molecules("-", "--target", "y", "-o", "same", stdin="smiles,y\n" + "".join(f"{s},0.5\n" for s in smiles))
        written = {
            (example, name, re.sub(r"\bm\d+", "m", constants))
            for example, text in enumerate(self.examples("same").split(".\n")[:-1])
            for name, constants in re.findall(r"(\w+)\((.*?)\)", text.partition(":-")[2])
        }
        given = {
            (example, facts.predicate, ",".join(constants))
            for facts in chemistry.fact_columns(map(chemistry.chem().MolFromSmiles, smiles))
            for example, *constants in zip(facts.examples, *facts.columns, strict=True)
        }
        self.assertEqual(given, written)

    def test_a_starter_learns_and_predicts_new_molecules(self):
        """Alcohols against ethers, which have the same atoms."""
        rows = [f"{'C' * a}O{'C' * b},{int(b == 0)}\n" for a in range(1, 21) for b in (0, 1, 2)]
        self.molecules("-", "--target", "y", "-o", "known", stdin="smiles,y\n" + "".join(rows))
        self.molecules("-", "--like", "known", "-o", "new", stdin="smiles\nOCCCCC\nCCCOCCC\n")
        model = self.compile((self.folder / "known/template.lrnn").read_text())
        model.run("train", "known", "-o", "weights")
        printed = model.run("predict", "new", "--weights", "weights", "--json").stdout
        self.assertEqual([round(json.loads(line)["value"][0]) for line in printed.splitlines()], [1, 0])
