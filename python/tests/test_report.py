"""The report: its tables, its curves, and the page."""

import html
import json
import re
import sys
import warnings
from xml.etree import ElementTree

import lrnn
import numpy as np
import support
from common import TestCase, needs
from lrnn.report import curves, graph, rules, tables

ODD = "<b>$x^$ & _猫"
TEMPLATE = f"""
0.0 group1(X) :- c(X). 0.0 group1(X) :- cl(X). 0.0 group2(X) :- c(X). 0.0 group2(X) :- cl(X).
0.0 group2(X) :- '{ODD}'(X).
{" ".join(f"0.0 isA('{e}', {c})." for e in ("a", "b", "c, d", ODD) for c in ("k1", "k2", "k3"))}
0.0 active :- group1(X), group2(Y), *bond(X,Y), isA(X,_).
"""
EXAMPLES = f"1 active :- c(a), cl(b), bond(a,b).\n0 active :- c(a), '{ODD}'(b), bond(a,b).\n"


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


class Page(TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*unreached-weight")
            cls.model = lrnn.compile(TEMPLATE, preset="fuzzy", epochs=5).fit(EXAMPLES)
        cls.report = cls.model.report(EXAMPLES, title="<i>Title</i>")

    def command(self, *arguments, status=0):
        return support.run(sys.executable, "-m", "lrnn", "report", *arguments, cwd=self.folder, status=status)

    def test_weights_lie_under_their_labels(self):
        (axes,) = self.report.figures["rules-for-group1-group2"].figure.axes
        self.assertEqual([label.get_text() for label in axes.get_xticklabels()], ["c", "cl", ODD])
        self.assertEqual([label.get_text() for label in axes.get_yticklabels()], ["group1", "group2"])
        cells = axes.images[0].get_array()
        self.assertAlmostEqual(cells[1, 2], self.model.weights["group2/1.rule3.head"].item())
        self.assertAlmostEqual(cells[0, 1], self.model.weights["group1/1.rule2.head"].item())
        self.assertIs(cells[0, 2], np.ma.masked)

    def test_names_stay_text(self):
        for name in ("isa-2", "isa-2-in-two-dimensions"):
            self.assertLessEqual({ODD, "c, d"}, set(texts(self.report.figures[name].svg())))
        self.assertIn(f"{ODD}/1", texts(self.report.figures["dependency-graph"].svg()))
        self.assertNotIn("<b>$", self.report.html)
        self.assertNotIn("<i>", self.report.html)

    def test_the_page_needs_no_other_file_and_a_notebook_gets_it_all(self):
        self.assertEqual(re.findall(r'(?:href|src)="(?!#|data:)[^"]*', self.report.html), [])
        self.assertEqual(html.unescape(re.search('srcdoc="([^"]*)"', self.report._repr_html_())[1]), self.report.html)

    def test_one_command_draws_the_same_figures(self):
        trainer = self.model.trainer()
        support.run(trainer, "train", self.write("e", EXAMPLES), "--log", "l.csv", "-o", "w", cwd=self.folder)
        self.command(trainer, "e", "--weights", "w", "--log", "l.csv", "--svg", "figures")
        self.assertEqual({path.stem for path in (self.folder / "figures").iterdir()}, set(self.report.figures))
        self.assertLessEqual({"learning-curves", "roc-curve", "groundings-per-rule"}, set(self.report.figures))
        self.assertEqual((self.folder / "report.html").read_text().count("<svg"), len(self.report.figures))
        self.assertIn("also an input", self.command(trainer, "--weights", "w", "-o", "w", status=1).stderr)
        self.assertRaisesRegex(lrnn.InputError, "not a weights", lrnn.report.from_trainer, trainer, weights=trainer)
        self.assertRaisesRegex(
            lrnn.InputError, "not a log", lrnn.report.from_trainer, trainer, weights="w", log=self.folder / "e"
        )

    def test_a_starter_leads_with_its_columns(self):
        table = self.write(
            "plants.csv", f"{ODD},soil,y\n" + "".join(f"{i % 7},{'ab'[i % 2]},{i % 2}\n" for i in range(40))
        )
        folder = self.folder / "plants"
        support.run(support.LRNNC, "import", table, "--target=y", "--ignore=soil", "-o", folder)
        support.run(support.LRNNC, folder / "template.lrnn", "-o", folder / "model", env={"CFLAGS": "-O0"})
        support.run(folder / "model", "train", folder, "-o", folder / "weights", "--epochs=1")
        report = lrnn.report.from_trainer(folder / "model", folder, weights=folder / "weights")
        self.assertEqual(list(report.figures)[:2], ["tables-by-importance", "columns-by-importance"])
        self.assertIn(f"plants.{ODD}", texts(report.figures["columns-by-importance"].svg()))
        self.assertNotIn('id="Weights"', report.html)

    def test_without_data_it_shows_the_weights(self):
        self.assertEqual(
            set(self.report.figures) - set(self.model.report().figures),
            {"roc-curve", "precision-and-recall", "groundings-per-rule"},
        )


class Parts(TestCase):
    def description(self, template):
        return json.loads(self.compile(template).run("describe").stdout)

    def test_rules_are_read_through_functions_and_quotes(self):
        (rule,) = rules.read_rules(
            self.description(
                "[preset=linear] a/1 [shape=3] $w={1,2} 'h, i'(X,k) :- "
                "leakyrelu({2,2} slice(a(X), rows=[0,2])) * relu(v), *max(X), 2=(X,'(y'), !b(X), @neq(X,1)."
            )
        )
        self.assertEqual((rule.head.label, rule.weight), ("h, i(·, k)", "w"))
        self.assertEqual([atom.label for atom in rule.body], ["a", "v", "2=(·, (y)", "*max", "!b", "@neq(·, 1)"])

    def test_embedded_atoms_are_rows(self):
        found = rules.read_rules(self.description("[preset=linear] {2} @embed_w(X) :- *w(X)."))
        vectors = {f"{found[0].weight}[{name}]": np.full((2, 1), i) for i, name in enumerate(["a%2Cb", "c"])}
        (table,) = tables.weight_tables(vectors, found)
        self.assertEqual((table.rows, table.values.tolist()), (["a,b", "c"], [[0, 0], [1, 1]]))

    def test_a_large_recursive_template_is_drawn_small(self):
        text = "".join(f"p{i}(X) :- a{i}(X), q(X). q(X) :- p{i}(X). " for i in range(100))
        simple = graph.simplified(graph.dependencies(rules.read_rules(self.description(text))))
        self.assertEqual(sorted(len(members) for _, members in simple.nodes("members")), [1, 100, 100])

    def test_a_curve_encloses_its_area_despite_saturation_and_underivable_queries(self):
        X, y = ["20 x", "25 x", "30 x", "35 x", "-200 x", "z"], np.array([0, 0, 1, 1, 1, 0])
        for weight, function, targets, loss in (
            ("1", "sigmoid", y, None),
            ("[0, 1]", "softmax", np.eye(2)[y], None),
            ("[-2, -1]", "identity", np.eye(2)[y], "logits"),
        ):
            template = f"[preset=linear] q :- {weight} x. q/0 [transformation={function}]\nr :- z."
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                report = lrnn.Model(template, query="q", loss=loss).report(X, targets)
            areas = []
            for line in report.figures["roc-curve"].figure.axes[0].lines[:-1]:
                false, true = line.get_xydata().T
                areas.append(np.diff(false) @ (true[1:] + true[:-1]) / 2)
            self.assert_near([areas[-1], np.mean(areas)], [7 / 9, report.metrics["auc_roc"]])

    @needs("sklearn")
    def test_curves_are_those_of_scikit_learn_with_ties(self):
        from sklearn.metrics import precision_recall_curve, roc_curve

        generator = np.random.default_rng(0)
        scores, labels = generator.integers(6, size=(50, 1)), generator.integers(2, size=(50, 1))
        roc, pr = (plot.figure.axes[0].lines[0].get_xydata() for plot in curves.class_curves(scores, labels))
        self.assert_near(roc.T, roc_curve(labels, scores, drop_intermediate=False)[:2])
        self.assert_near(pr[:0:-1, ::-1].T, np.array(precision_recall_curve(labels, scores)[:2])[:, :-1])
