"""Templates and facts as objects: what they print, that they serve wherever text does, and where their errors point."""

import copy
import inspect
import pickle
import warnings
from html.parser import HTMLParser

import lrnn
import numpy as np
import support
from common import TestCase, needs
from lrnn import Aggregate, Aggregation, C, Combination, Constant, Dataset, F, Metadata, Offset, R, Sample, Template, V
from lrnn import Transformation as T
from lrnn.proofs import proofs_in

X, Y = V.X, V.Y
SHARED = R.a(X)[2, 2]
PRINTED = [
    (R.h(X)[2, 3] <= (R.f(Y), R.hidden.edge(Y, X)), "{2,3} h(X) :- f(Y), *edge(Y, X)."),
    (
        R.g(X) <= R.f(X)["w":1, 3].fixed() & ~R._edge(X, V._) | [T.RELU],
        "g(X) :- $w=<{1,3}> f(X), !edge(X, _). [transformation=relu]",
    ),
    (
        R.k(X("cat"))[0] <= (-R.g("X"), R.special._in(X, 1, -2.5, "it's")),
        '0 k(cat:X) :- reverse(g(X)), @in(X, 1, -2.5, "it\'s").',
    ),
    (
        R.get("the mass")(Constant("Cl"), C.Tom("cat"), 7.0)[np.eye(2)],
        "[[1.0, 0.0], [0.0, 1.0]] 'the mass'('Cl', cat:tom, 7).",
    ),
    (R.n <= R.norm("a"), "n :- 'norm'(a)."),
    (R.m(X) <= F.tanh(R.f(X) + R.f(X) * R.f(X))[1, 3], "m(X) :- {1,3} tanh((f(X) + (f(X) * f(X))))."),
    (R.d <= R.f.T(X) @ F.leaky_relu(0.5, R.f(X)), "d :- (transpose(f(X)) @ leakyrelu(f(X), slope=0.5))."),
    (
        R.s(X) <= F.slice(R.f(X), rows=(0, 2)) | [T.RESHAPE(shape=(1, 2))],
        "s(X) :- slice(f(X), rows=[0,2]). [transformation=reshape(shape=(1,2))]",
    ),
    (R.b <= (R.g(X), Offset((1,), "bias")), "b :- g(X), $bias={1}."),
    (R.b / 0 | Offset(0.5, fixed=True), "b/0 <0.5>"),
    (R.f / 1 | Metadata(shape=3), "f/1 [shape=3]"),
    (R.holds(X, Y) <= R.edge(X, Y)[1,] | Metadata(dropout=0.5), "holds(X, Y) :- {1} edge(X, Y). [dropout=0.5]"),
    (R.holds / 2 | Metadata(restates=R.edge), "holds/2 [restates=edge]"),
    (R.any <= R.g(X) | [Aggregation.NOISYOR], "any :- g(X). [aggregation=noisyor]"),
    (R.any <= F.noisyor(R.a, R.g(X)), "any :- noisyor(a(), g(X))."),
    (
        R.z(V.Z) <= (R.edge(X, Y), V.Z == (1 - X) * Y % 3, X != Y, np.int64(2) < Y),
        "z(Z) :- edge(X, Y), Z = ((1 - X) * Y) mod 3, X != Y, Y > 2.",
    ),
    (R.hub(X) <= (R.g(X), Aggregate.count(Y, R.edge(X, Y)) >= 3), "hub(X) :- g(X), count{Y : edge(X, Y)} >= 3."),
    (R.last(Y) <= (R.n, Aggregate.top(2, Y, R.edge(V._, Y))), "last(Y) :- n, top(2){Y : edge(_, Y)}."),
    (R.part(X, V.D) <= R.special.element(F.softmax(R.f(X)), V.D), "part(X, D) :- @element(softmax(f(X)), D)."),
]


class Printing(TestCase):
    def test_each_form_prints_as_text_that_the_compiler_takes(self):
        for statement, text in PRINTED:
            self.assertEqual(str(statement), text)
        template = Template([statement for statement, _ in PRINTED], lr=0.5, class_weights=[1, 5], shuffle=False)
        self.assertEqual(
            str(template).partition("\n")[0], "[preset=linear, lr=0.5, class-weights=[1,5], shuffle=false]"
        )
        self.lrnnc(self.write("all.txt", str(template)), "--check")

    def test_an_object_has_one_weight_within_an_expression_only(self):
        text = str(Template([R.p(X) <= SHARED * F.tanh(SHARED), R.q(X) <= (SHARED, SHARED)]))
        self.assertIn("p(X) :- ($shared__1_1={2,2} a(X) * tanh($shared__1_1={2,2} a(X))).", text)
        self.assertIn("q(X) :- {2,2} a(X), {2,2} a(X).", text)

    def test_any_name_stays_a_name(self):
        hostile = "a). evil :- b. % "
        rule = R.get(hostile)(lrnn.Variable(hostile))[hostile:1.0] <= R.p(lrnn.Variable(hostile, hostile), hostile)
        checked = self.lrnnc(self.write("odd.txt", str(Template(rule))), "--dump", "checked").stdout
        self.assertEqual(checked.count("rule "), 1)
        self.assertRaises(lrnn.InputError, str, R.p("two\nlines"))

    def test_slips_are_refused_where_they_are_made(self):
        for slip, message in (
            (lambda: R.h <= (1 < X < 5), "each comparison apart"),
            (lambda: R.h <= R.a <= R.b, "two rules"),
            (lambda: R.h <= (R.a, X == 1, 0.5), "not 0.5"),
            (lambda: R.h <= R.a * 2, "a number is a weight"),
            (lambda: R.h[0.5, 1.5], "give a list"),
            (lambda: R.h[float("inf")], "finite"),
            (lambda: R.h[1.0](X), "come once and first"),
            (lambda: R.h(X + 1), "bind it"),
            (lambda: R.h(None), "missing value"),
            (lambda: (R.h <= R.a) | ["sum"], "Aggregation.SUM"),
            (lambda: Template([R.h / 1]), "no statement"),
            (lambda: Dataset([Sample(R.q[1], [R.x[2, 3]])]).text(), "has a shape"),
            (lambda: Dataset([Sample(R.q[1], [~R.x])]).text(), "only a rule"),
            (lambda: Dataset([Sample(R.q[1], [R.likes("Bob")])]).text(), r"Constant\('Bob'\)"),
            (lambda: lrnn.Data.from_tuples([[R.likes("Ann")]]), r"Constant\('Ann'\)"),
        ):
            with self.subTest(message):
                self.assertRaisesRegex((TypeError, lrnn.InputError), message, slip)

    def test_a_template_is_edited_as_a_list(self):
        template = Template(preset="tanh")
        template += [R.q <= R.a, R.q <= R.a, "r :- q.\ns :- r."]
        before = copy.copy(template)
        template.remove_duplicates()
        template[-1] = R.r <= R.b
        self.assertEqual(str(template + R.b), "[preset=tanh]\nq :- a.\nr :- b.\nb.\n")
        self.assertEqual((len(template), len(before)), (2, 3))


def paths():
    return [
        R.path(X, Y) <= R.edge(X, Y)[0.5] | [Aggregation.MAX],
        (R.path(X, Y) <= (R.edge(X, V.Z), R.path(V.Z, Y))) | [Combination.PRODUCT, Aggregation.MAX],
        R.both(X)[[1.0, 2.0]] <= R.path(X, "b") | [Aggregation.SUM],
        R.size[1.0] <= R.edge(X, Y) | [Aggregation.SUM],
        R.tame(X) <= (R.hidden.edge(X("cat"), V._), ~R.edge(V._, X)),
    ]


class Cells(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


class Models(TestCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", "(?s).*(unfired-rule|unreached-weight)")
        self.model = lrnn.Model(Template(paths()), query=R.size)
        self.graphs = [[R.edge(1, "a"), R.edge("a", "b")[4.0]], [R._edge("<i>, c", "b")]]

    def test_every_form_of_data_gives_the_same_values(self):
        samples = [Sample(R.size, graph) for graph in self.graphs]
        apart, labelled = Dataset(), Dataset()
        apart.add_examples(self.graphs), apart.add_queries([R.size[1], R.size[1]])
        labelled.add_examples([R.size[1] <= graph for graph in self.graphs])
        for data in self.graphs, samples, Dataset(samples), apart, labelled, Dataset(samples).write(self.folder):
            self.assert_near(self.model.predict(data), [5, 1])
        self.assert_near(self.model.predict(self.graphs[0]), [5])

    def test_it_learns_what_its_text_learns_and_follows_an_edit(self):
        template = self.model.template
        text = "1 edge(1, a), 4 edge(a, b)", "edge(c, b)"
        of_text = lrnn.Model(template, query="size").fit(text, [10, 2]).weights["size/0.rule1.head"]
        self.assert_near(of_text, [[2]], 1e-3)
        self.assert_near(self.model.fit(self.graphs, [10, 2]).weights["size/0.rule1.head"], of_text)
        self.assert_near(pickle.loads(pickle.dumps(self.model)).predict(self.graphs), [10, 2], 1e-3)
        template[3] = R.size[3.0] <= R.edge(X, Y) | [Aggregation.SUM]
        self.assert_near(self.model.predict(self.graphs), [15, 3])

    def test_answers_are_tuples(self):
        wanted = [(0, 1, "a", 0.5), (0, 1, "b", 2.0), (0, "a", "b", 2.0), (1, "<i>, c", "b", 0.5)]
        for query in R.path(X, Y), "path(X, Y).", ("path", X, Y):
            answers = self.model.answers(self.graphs, query)
            self.assertEqual((answers, answers.columns), (wanted, ["example", "X", "Y", "value"]))
        self.assertEqual(self.model.answers("edge(a, a), edge(a, 007).", "path(X, X)"), [(0, "a", 0.5)])
        self.assertEqual(
            self.model.answers("edge(a, 007), edge(a, 1.5).", "path(_, Y)"), [(0, "007", 0.5), (0, 1.5, 0.5)]
        )
        self.assertEqual(self.model.answers(self.graphs, "size"), [(0, 5), (1, 1)])
        for nothing in None, [[], []]:
            with self.assertWarnsRegex(lrnn.LrnnWarning, "missing-predicate"):
                self.assertEqual(self.model.answers(nothing, R.path(X, Y)), [])
        self.assert_near([row[-1] for row in self.model.answers(self.graphs[1], R.both(X))], [[0.5, 1]])
        self.assertRaisesRegex(lrnn.InputError, "pat/1", self.model.answers, self.graphs, "pat(X)")
        self.assertRaisesRegex(lrnn.InputError, "one atom", self.model.answers, self.graphs, "path(X, Y), both(X)")

    def test_the_best_answers(self):
        facts = "3 edge(a, b), 1 edge(a, c), 2 edge(a, d), 5 edge(e, b)."
        model = lrnn.Model("[preset=linear]\nlinked(X,Y) :- edge(X,Y).")
        tails, heads = model.top(facts, ["linked(a, Y)", R.linked(X, "b")], 2)
        self.assertEqual((tails, heads, tails.columns), ([("b", 3), ("d", 2)], [("e", 5), ("a", 3)], ["Y", "value"]))
        known = lrnn.Text(facts, "1 linked(a, b).")
        for graph in known, known.write(self.folder / "graph"), self.folder / "graph":
            self.assertEqual(model.top(graph, ["linked(a, Y)"], 1, known=graph), [[("d", 2)]])
        data = lrnn.Data().add_facts("edge", ["a", "a"], ["b", "c"], value=[1, 2])
        self.assertEqual(model.top(data, ["linked(a, Y)"], 1), [[("c", 2)]])
        self.assertRaisesRegex(lrnn.InputError, "from 1", model.top, facts, ["linked(a, Y)"], 0)

    def test_answers_know_types_and_keys(self):
        pets = [R.edge(C.tom("cat"), "b"), R.edge("rex", "b")]
        self.assertEqual(self.model.answers([[], pets], R.tame(X)), [(1, "tom", 1)])
        self.assertEqual(self.model.answers(pets, R.tame(X)), [(0, "tom", 1)])
        self.assertEqual(self.model.answers(pets, R.path(X("cat"), "b")), [(0, "tom", 0.5)])
        data = lrnn.Data(["empty", "full"]).add_facts("edge", ["a"], ["b"], example=["full"])
        self.assertEqual(self.model.answers(data, "path(X, b)"), [("full", "a", 0.5)])

    @needs("pandas")
    def test_answers_are_a_frame(self):
        frame = self.model.answers(self.graphs, R.path(X, "b")).to_frame()
        self.assertEqual(frame.to_dict("list"), {"example": [0, 0, 1], "X": [1, "a", "<i>, c"], "value": [2, 2, 0.5]})

    def test_a_notebook_shows_names_as_text(self):
        self.write("graph.txt", "1 size :- edge('<i>, c', b).")
        printed = support.run(self.model.trainer(), "explain", self.folder / "graph.txt", "--json").stdout
        proofs = proofs_in(printed, self.model._instance.origins)
        self.assertIn(f"{__file__}:{paths.__code__.co_firstlineno + 5}:1", str(proofs))
        self.assertIn("\n    edge('<i>, c',b) = 1  (effect +1, fact)\n", str(proofs))
        for shown in Template(R.p("<i>, c")[2, 3]), self.model.answers(self.graphs, R.path(X, Y)), proofs:
            page = Cells(shown._repr_html_())
            self.assertIn("<i>, c", page.text)
            self.assertNotIn("i", page.tags)

    def test_messages_point_to_the_line_that_made_the_rule(self):
        line = inspect.currentframe().f_lineno + 1
        wrong = R.q <= R.h[1, 5]
        template = Template(["% two lines\nh :- {2,3} x.", wrong, lrnn.modules.Linear(7, 1, "r", "h", arity=0)])
        with self.assertRaises(lrnn.CompileError) as caught:
            lrnn.compile(template)
        self.assertEqual(
            {(found.file, found.line) for found in caught.exception.diagnostics} - {(__file__, line + 1)},
            {(__file__, line)},
        )
        self.assertRegex(
            str(caught.exception), rf"{line} \| wrong = R.q <= R.h\[1, 5\]\n +\| q :- \{{1,5\}} h.\n +\| +\^"
        )

    def test_so_do_the_warnings_of_the_runtime(self):
        with self.assertWarnsRegex(lrnn.LrnnWarning, "unfired-rule") as caught:
            self.model.ground(self.graphs, [1, 1])
        self.assertRegex(str(caught.warning), rf"^{__file__}:{paths.__code__.co_firstlineno + 2}:1: ")


class Logic(TestCase):
    def test_arithmetic_aggregates_and_products_compute(self):
        template = Template(
            [
                R.digit(X, V.D) <= R.special.element(R.image(X), V.D),
                R.image / 1 | Metadata(shape=2),
                R.total(V.S) <= R.digit(0, X) * R.digit(1, Y) & (V.S == X + Y) | [Aggregation.SUM],
                R.all <= R.digit(X, 1) | [Aggregation.PRODUCT],
                R.images(V.N) <= (Aggregate.count(X, R.image(X)) == V.N),
            ]
        )
        model, images = lrnn.Model(template), [R.image(0)[[0.25, 0.75]], R.image(1)[[0.5, 0.5]]]
        self.assertEqual(model.answers(images, R.total(V.S)), [(0, 0, 0.125), (0, 1, 0.5), (0, 2, 0.375)])
        self.assertEqual(model.answers(images, R.all), [(0, 0.375)])
        self.assertEqual(model.answers(images, R.images(V.N)), [(0, 2, 1)])

    def test_a_constraint_rules_out_an_answer_set(self):
        self.require("clingo")
        template = Template(answer_sets="avg")
        template += [R.on(X) <= (R.lamp(X), ~R.off(X)), R.off(X) <= (R.lamp(X), ~R.on(X))]
        template += lrnn.Constraint(R.on(X), R.on(Y), X < Y)
        answers = lrnn.Model(template).answers([R.lamp(1), R.lamp(2)], R.on(X))
        self.assert_near(answers, [(0, 1, 1 / 3), (0, 2, 1 / 3)])
