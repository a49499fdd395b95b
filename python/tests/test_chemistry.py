"""`lrnn molecules`, and molecules as columns of facts."""

import gzip
import json
import re
import sys
import warnings
from unittest import mock

import common
import lrnn
import support
from lrnn import structures
from lrnn.structures import chem

METHANOL = """\
-0.5 y(m2) :- molecule(m2),
    atom(m2_c1), atom_molecule(m2_c1,m2), element(m2_c1,c), degree(m2_c1,1), hydrogens(m2_c1,3), charge(m2_c1,0), \
hybridisation(m2_c1,sp3), ring(m2_c1,acyclic), ring_size(m2_c1,0), chirality(m2_c1,none),
    atom(m2_o2), atom_molecule(m2_o2,m2), element(m2_o2,o), degree(m2_o2,1), hydrogens(m2_o2,1), charge(m2_o2,0), \
hybridisation(m2_o2,sp3), ring(m2_o2,acyclic), ring_size(m2_o2,0), chirality(m2_o2,none),
    bond(m2_c1,m2_o2), bond_type(m2_c1,m2_o2,single), bond_conjugation(m2_c1,m2_o2,isolated), \
bond_stereo(m2_c1,m2_o2,none),
    bond(m2_o2,m2_c1), bond_type(m2_o2,m2_c1,single), bond_conjugation(m2_o2,m2_c1,isolated), \
bond_stereo(m2_o2,m2_c1,none).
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
        block = chem().MolToMolBlock(chem().MolFromSmiles("CO"))
        record = f"{block}> <Y>\n-0.5\n\n> <guess>\n-0.4\n\n$$$$\n"
        self.write("two.sdf.gz", gzip.compress((record.replace(" O ", " Xx") + record).encode()))
        self.assertIn("record 1 is no molecule", self.molecules("two.sdf.gz", "--target", "y", "-o", "sdf").stderr)
        self.assertEqual(self.examples("sdf"), METHANOL)

    def test_columns_hold_the_facts_that_files_do(self):
        smiles = ["c1ccccc1[N+](=O)[O-]", "C1CC1Cl", "C", "C/C=C/[C@H](N)O"]
        self.molecules("-", "--target", "y", "-o", "same", stdin="smiles,y\n" + "".join(f"{s},0.5\n" for s in smiles))
        written = {
            (example, name, re.sub(r"\bm\d+", "m", constants))
            for example, text in enumerate(self.examples("same").split(".\n")[:-1])
            for name, constants in re.findall(r"(\w+)\((.*?)\)", text.partition(":-")[2])
        }
        given = {
            (example, facts.predicate, ",".join(constants))
            for facts in lrnn.from_rdkit(smiles).facts
            for example, *constants in zip(facts.examples, *(c.texts() for c in facts.arguments), strict=True)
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

    def test_several_targets_with_gaps(self):
        table = "smiles,toxic,charge,grade\nC,yes,0.5,1\nCC,,1.5,2\nCCC,no,,3\nCO,no,2.5,\n"
        targets = ["--target", "toxic", "--target", "charge", "--target", "grade"]
        self.molecules("-", *targets, "--category", "grade", "-o", "three", stdin=table)
        heads = re.findall(r"^(.*) :-", self.examples("three"), re.MULTILINE)
        self.assertEqual(heads[1].replace(" ", ""), "?toxic(m3),1.5charge_target(m3),[3|1:1]grade(m3)")
        self.assertIn("0 toxic(m4), ? charge_target(m4)", heads[2])
        self.molecules("-", "--like", "three", "--target", "charge", "-o", "one", stdin="smiles,charge\nCC,7\n")
        self.assertIn("7 charge_target(m2)", self.examples("one"))

    def test_no_option_is_dropped(self):
        self.write("two.csv", "smiles,y,z\nC,0.5,1\nCC,1.5,2\n")
        self.molecules("two.csv", "--target", "y", "-o", "first")
        for message, status, arguments in [
            ("--seed is given twice", 2, ["two.csv", "--target", "y", "--seed", "0", "--seed", "1"]),
            ("has no target 'z', only y", 1, ["two.csv", "--like", "first", "--target", "z"]),
            ("are for tables", 1, ["two.sdf", "--target", "y", "--smiles", "smiles"]),
        ]:
            self.assertIn(message, self.molecules(*arguments, "-o", "no", status=status).stderr)

    def test_no_new_molecule_goes_unpredicted_unless_the_user_says_so(self):
        printed = self.molecules("-", "--target", "y", "-o", "old", stdin="smiles,y\nC,0.5\nC(,1\nCC,1.5\n").stdout
        self.assertIn("left out: 1 of 3 molecules", printed)
        arguments, table = ["-", "--like", "old", "-o", "fresh"], "smiles\nC(\nCC\nC)\n"
        errors = self.molecules(*arguments, stdin=table, status=1).stderr
        self.assertEqual(re.findall(r"^-:(\d+): error", errors, re.MULTILINE), ["2", "4"])
        self.molecules(*arguments, "--skip-unreadable", stdin=table)
        self.assertIn("y(m3)", "".join(path.read_text() for path in (self.folder / "fresh").glob("*.txt")))

    def test_a_split_keeps_a_molecule_on_one_side(self):
        """Each alcohol is spelt from both ends, with two measurements."""
        rows = "".join(f"{'C' * n}O,{n}.25\nO{'C' * n},{n}.5\n" for n in range(1, 21))
        self.molecules("-", "--target", "y", "--split", "50,0,50", "-o", "halves", stdin="smiles,y\n" + rows)
        train, test = (
            set(re.findall(r"^(\d+)\.", (self.folder / f"halves/{part}Examples.txt").read_text(), re.MULTILINE))
            for part in ("train", "test")
        )
        self.assertEqual((train & test, len(train | test)), (set(), 20))
        self.assertGreater(min(len(train), len(test)), 5)

    def record(self, properties, smiles="CO"):
        return f"{chem().MolToMolBlock(chem().MolFromSmiles(smiles))}{properties}\n\n$$$$\n"

    def test_other_encodings(self):
        self.write(
            "latin.sdf", (self.record("> <y>\n1", "C") + self.record("> <y>\n-0.5\n\n> <µM>\n3")).encode("latin1")
        )
        errors = self.molecules("latin.sdf", "--target", "y", "-o", "no", status=1).stderr
        self.assertRegex(errors, r"\Alatin.sdf:11: error: .*--encoding LATIN1\n\Z")
        self.molecules("latin.sdf", "--target", "y", "--encoding", "LATIN1", "-o", "latin")
        self.assertTrue(self.examples("latin").endswith(METHANOL))
        self.write("wide.csv", "smiles,y,µM\nCO,-0.5,3\n".encode("utf-16"))
        self.molecules("wide.csv", "--target", "y", "--encoding", "UTF-16", "-o", "wide")
        self.assertEqual(self.examples("wide"), METHANOL)

    def test_messages_name_the_users_lines(self):
        self.write("typo.sdf", "".join(self.record(f"> <y>\n{y}", "C") for y in ("1.5", "2.5", "high")))
        errors = self.molecules("typo.sdf", "--target", "y", "-o", "no", status=1).stderr
        self.assertIn("typo.sdf:21: error: 'high'", errors)
        table = "smiles,y\nCCC,yes\nCC,NA\nC,no\n"
        self.molecules("-", "--target", "y", "--missing", "NA", "-o", "carbon", stdin=table)
        notes = self.molecules("-", "--like", "carbon", "--target", "y", "-o", "silicon", stdin=table + "C[SiH3],no\n")
        self.assertIn("-:5: note: 'si' was not among", notes.stderr)

    def test_damaged_sdf(self):
        good = self.record("> <y>\n-0.5")
        packed = bytearray(gzip.compress(good.encode()))
        packed[10] |= 6
        self.write("bad.sdf.gz", bytes(packed))
        errors = self.molecules("bad.sdf.gz", "--target", "y", "-o", "no", status=1).stderr
        self.assertRegex(errors, r"\Abad.sdf.gz: error: its gzip data is damaged.*\n\Z")
        self.write("cut.sdf", "".join(good.splitlines(keepends=True)[:5]) + "$$$$\n" + good.replace("\n", "\r\n"))
        self.assertIn("cut.sdf:1: note: record 1", self.molecules("cut.sdf", "--target", "y", "-o", "cut").stderr)
        self.assertEqual(self.examples("cut"), METHANOL)


@common.needs("rdkit")
class FromRdkit(common.TestCase):
    def test_facts_do_not_depend_on_how_rdkit_holds_a_molecule(self):
        from rdkit import Chem

        for smiles in "CO", "c1cc[nH]c1", "C[N+](=O)[O-]", "*C", "CC(N)=N":
            plain, kekulised = Chem.MolFromSmiles(smiles), Chem.MolFromSmiles(smiles)
            Chem.Kekulize(kekulised, clearAromaticFlags=True)
            explicit = Chem.AddHs(plain)
            for other in explicit, kekulised, Chem.MolFromSmiles(smiles, sanitize=False), smiles:
                self.assertEqual(lrnn.from_rdkit([other]).text(), lrnn.from_rdkit([plain]).text())
            self.assertGreater(explicit.GetNumAtoms(), plain.GetNumAtoms())
        self.assertEqual(lrnn.from_rdkit(["CO[2H]", "C/C=N/[H]"]).text(), lrnn.from_rdkit(["CO", "CC=N"]).text())

    def facts(self, smiles, predicate):
        return sorted(re.findall(rf"\b{predicate}\(.*?(\w+)\)", lrnn.from_rdkit([smiles]).text().examples))

    def test_stereochemistry_goes_by_its_labels_however_it_is_spelt(self):
        for predicate, label, *spellings in (
            (
                "chirality",
                "s",
                "C[C@H](N)C(=O)O",
                "N[C@@H](C)C(=O)O",
                chem().AddHs(chem().MolFromSmiles("C[C@H](N)C(=O)O")),
            ),
            ("chirality", "r", "C[C@@H](N)C(=O)O"),
            ("bond_stereo", "e", "C/C=C/C", r"C\C=C\C"),
            ("bond_stereo", "z", r"C/C=C\C", "C(/C)=C/C"),
        ):
            for spelling in spellings:
                self.assertEqual(set(self.facts(spelling, predicate)), {"none", label}, spelling)
        self.assertEqual(set(self.facts("C[C@H](C)O", "chirality")), {"none"})

    def test_a_double_bond_needs_no_directions_beside_it(self):
        for smiles, label in ("C/C=C/C", "e"), (r"C/C=C\C", "z"):
            molecule = chem().MolFromSmiles(smiles)
            for bond in molecule.GetBonds():
                bond.SetBondDir(chem().BondDir.NONE)
            self.assertEqual(set(self.facts(molecule, "bond_stereo")), {"none", label})

    def test_patterns_may_spell_hydrogens_and_descriptors_see_their_isotopes(self):
        read = structures.read_structures(["[2H]OC", "COC"], structures.Request(("[#8][#1]",), ("MolWt",)))
        self.assertEqual(read.atoms[:, -1].tolist(), [1, 0, 0, 0, 0])
        self.assert_near(read.descriptors[:, 0], [33.048, 46.069], 1e-4)

    def test_ring_sizes_and_conjugation(self):
        self.assertEqual(self.facts("CC1CC12CCCC2", "ring_size"), list("03335555"))
        self.assertEqual(self.facts("C=CC=CC", "bond_conjugation"), ["conjugated"] * 6 + ["isolated"] * 2)

    def test_other_processes_read_what_this_one_would(self):
        smiles = ["CCO", "c1ccccc1[N+](=O)[O-]", "C[C@H](N)O", chem().MolFromSmiles("C/C=C/C")] * 2
        request = structures.Request(("[OH]",), ("TPSA",), with_properties=True)
        with mock.patch.object(structures, "LEAST_SHARE", 4):
            with mock.patch.object(structures, "read_share", wraps=structures.read_share) as here:
                shared = structures.read_structures(smiles, request, 2)
            self.assertEqual(here.call_count, 1)
            with chem().rdBase.BlockLogs():
                self.assertRaisesRegex(
                    lrnn.InputError, "^molecule 8 ", structures.read_structures, [*smiles, "C("], request, 2
                )
        for ours, theirs in zip(structures.read_structures(smiles, request, 1), shared, strict=True):
            self.assert_near(ours, theirs, 1e-12)

    def test_what_is_no_molecule_is_refused_by_number(self):
        from rdkit import Chem

        with Chem.rdBase.BlockLogs():
            for bad in "C(", "CC O", 7, Chem.MolFromSmiles(""), Chem.MolFromSmiles("FF(F)F", sanitize=False):
                self.assertRaisesRegex(lrnn.InputError, "^molecule 1 ", lrnn.from_rdkit, ["C", bad])

    def test_several_targets_with_gaps(self):
        queries = lrnn.from_rdkit(["C", "O"], [[1, None], [0, 2.5]], query=["a", "b"]).text().queries
        self.assertEqual(re.findall(r":- (.*)\.", queries), ["1.0 a(m)", "0.0 a(m)", "? b(m)", "2.5 b(m)"])

    def test_a_value_without_weights_is_reported(self):
        warnings.filterwarnings("ignore", ".*unread-predicate")
        template = "12 mass(c). 16 mass(o). y(m) :- element(_,E) * mass(E). [aggregation=sum]"
        model = lrnn.compile(template, preset="linear")
        data = lrnn.from_rdkit(["CO", "C[Si]C"], query="y")
        self.assert_near(model.predict(data[:1]), [28])
        with self.assertWarnsRegex(lrnn.LrnnWarning, "molecule 1: .*'si' .* of 'element'"):
            self.assert_near(model.predict(data), [28, 24])
