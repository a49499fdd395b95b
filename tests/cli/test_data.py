"""Examples and queries: how they are paired, what is refused, what is warned of, and what `ground` shows."""

import gzip
import json

import support

TEMPLATE = """\
v/1 [shape=2]
q(X) :- 2 p(X).
total :- p(X). [aggregation=sum]
both(X,Y) :- p(X), *e(X,Y).
w :- [[1, 10]] v(X).
tame(X) :- p(cat:X).
"""


class DataCase(support.TestCase):
    template = TEMPLATE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(cls.template, "--preset", "linear")

    def data(self, examples, queries=None):
        self.write("ex", examples)
        if queries is None:
            return ["ex"]
        self.write("qs", queries)
        return ["ex", "qs"]


class Loading(DataCase):
    def answers(self, examples, queries=None, *options):
        rows = self.model.json("predict", *self.data(examples, queries), *options)
        return [(row["example"], row["query"], *row["value"]) for row in rows]

    def refusal(self, examples, queries=None, *options, command="predict"):
        return self.model.run(command, *self.data(examples, queries), *options, status=1).stderr

    def test_labels(self):
        self.assertEqual(
            self.answers("1 q(a), total :- 3 p(a), p(b).\n0 q(a) :- 4 p(a)."),
            [(1, "q(a)", 6), (1, "total", 4), (2, "q(a)", 8)],
        )

    def test_one_example_serves_all_queries(self):
        self.assertEqual(
            self.answers("3 p(a), 5 p(a), p(b).", "q(b), q(a).\nq(b)."),
            [(1, "q(b)", 2), (1, "q(a)", 6), (1, "q(b)", 2)],
        )

    def test_position(self):
        self.assertEqual(
            self.answers("3 p(a). . 4 p(a).", "q(a), total. q(a). q(a)."),
            [(1, "q(a)", 6), (1, "total", 3), (2, "q(a)", 0), (3, "q(a)", 8)],
        )

    def test_links_keep_the_order_of_the_queries(self):
        self.assertEqual(
            self.answers(
                "g(1) :- 3 p(a).\ng(2) :- p(a).\ng('3') :- 4 p(a).",
                "g(3) :- q(a).\n0.5 g( 1 ) :- total, q(a).\ng(3) :- total.",
            ),
            [(3, "q(a)", 8), (1, "total", 3), (1, "q(a)", 6), (3, "total", 4)],
        )

    def test_empty_file_is_an_example(self):
        self.assertEqual(self.answers("% nothing\n", "q(a). w."), [(1, "q(a)", 0), (1, "w", 0)])

    def test_standard_input(self):
        self.assertEqual(
            support.json_lines(self.model.run("predict", "-", "--json", stdin="w :- [1,2] v(a).").stdout),
            [{"example": 1, "query": "w", "value": [21]}],
        )

    def test_gzip(self):
        examples = gzip.compress(b"3 p(a), " + b"p(b), " * 20000) + gzip.compress(b"p(c).")
        self.assertEqual(self.answers(examples, gzip.compress(b"q(a), q(c).")), [(1, "q(a)", 6), (1, "q(c)", 2)])
        for damaged in examples[:-1], examples[:40] + bytes(20) + examples[60:], examples + b"q.":
            self.assertIn("cannot read ex: its gzip data is damaged or cut short", self.refusal(damaged, "q(a)."))

    def test_variables_stand_for_derived_atoms(self):
        examples = "3 p(b), p('A b'), e(b,b), e(b,c)."
        self.assertEqual(self.answers(examples, "q(X)."), [(1, "q('A b')", 2), (1, "q(b)", 6)])
        self.assertEqual(self.answers(examples, "both(X,X)."), [(1, "both(b,b)", 3)])
        self.assertEqual(self.answers(examples, "both(_,_)."), [(1, "both(b,b)", 3), (1, "both(b,c)", 3)])

    def test_a_type_holds_throughout_its_example_only(self):
        self.assertEqual(
            self.answers("tame(a) :- 3 p(a), pet(cat:a).\ntame(a) :- p(a)."), [(1, "tame(a)", 3), (2, "tame(a)", 0)]
        )

    def test_query_on_a_predicate_that_only_the_data_has(self):
        self.assertEqual(
            self.answers("[1,2] size(a), 7 size(a), red, p(a).", "size(a), q(a), red, size(b)."),
            [(1, "size(a)", 1, 2), (1, "q(a)", 2), (1, "red", 1), (1, "size(b)", 0)],
        )

    def test_a_repeated_vector_keeps_its_value(self):
        self.assertEqual(
            self.answers("w :- [1,2] v(a), [3,4] v(b).\nw :- [3,4] v(a).\nw :- [1,2] v(a), [1,2] v(b)."),
            [(1, "w", 32), (2, "w", 43), (3, "w", 21)],
        )

    def test_files_as_windows_saves_them(self):
        self.assertEqual(self.answers("\ufeff3\u00a0p(é).\r\n", "\ufeffq(é).\r\n"), [(1, "q(é)", 6)])

    def test_refusals(self):
        for examples, queries, place, cause in [
            ("p(a).", None, "ex:1:1", "there are no queries"),
            ("w :- p(a).\np(b).", None, "ex:2:1", "has no label"),
            ("p(a).\nh(X) :- p(X).", "w. w.", "ex:2:11", "A rule belongs in the template"),
            ("1 w :- p(a).", "w.", "ex:1:5", "has a label, and there is a queries file"),
            ("1 g :- p(a).", "g :- w.", "ex:1:1", "a label is a link"),
            ("p(a).", "g :- w.", "ex:1:1", "the queries have links"),
            ("g :- p(a).\ng :- p(b).", "g :- w.", "ex:2:1", "line 1 has the link g too"),
            ("g :- p(a).", "g :- w.\nh :- w.", "qs:2:1", "no example in ex has the link h"),
            ("g :- p(a).", "g :- w.\nw.", "qs:2:1", "either all queries follow a link"),
            ("g :- p(a).\nunused :- p(,).", "g :- w.", "ex:2:13", "expected a constant"),
            ("p(a). p(b). p(c).", "w.\nw.", "qs:2:1", "this file has 2 and ex has 3"),
            ("p(a). p(b).", "w.\nw.\nw.\nw.", "qs:3:1", "this file has 4 and ex has 2"),
            ("p(a).", "w..", "qs:1:3", "expected a query"),
            ("w :- [1,2,3] v(a).", None, "ex:1:6", "declare 'v/1 [shape=3]'"),
            ("w :- [[1,2]] v(a).", None, "ex:1:6", "declare 'v/1 [shape=(1,2)]'"),
            ("w :- v(a).", None, "ex:1:6", "this fact has no value"),
            ("w :- 1e39 p(a).", None, "ex:1:6", "--double"),
            ("p(a).", "w.\n[1,0] q(a).", "qs:2:1", "this target has 2 elements, but the value of q(a) has 1"),
            ("w :- p(cat:a), p(dog:a).", None, "ex:1:18", "type"),
        ]:
            with self.subTest(examples=examples, queries=queries):
                message = self.refusal(examples, queries)
                self.assertIn(f"{place}: error: ", message)
                self.assertIn(cause, message)

    def test_evaluation_needs_targets(self):
        self.assertIn("qs:2:1: error: this query needs a target", self.refusal("p(a).", "1 q(a).\nw.", command="eval"))

    def test_missing_data(self):
        self.assertIn("cannot open absent", self.model.run("predict", "absent", status=1).stderr)
        self.write("other/facts.txt", "p(a).")
        self.assertIn("has no examples.txt", self.model.run("predict", "other", status=1).stderr)

    def test_training_files_may_mix_their_two_kinds_of_name(self):
        self.write("data/trainExamples.txt", "3 p(a).")
        self.write("data/queries.txt", "q(a).")
        self.assertEqual(self.model.values("data"), [[6]])

    def test_threads_change_neither_results_nor_warnings_nor_the_first_error(self):
        count = 9000
        lines = [f"g({i}) :- {i} p(a), other{i // 900}(a), [{i % 7},1] v(a)." for i in range(count)]
        queries = "".join(f"g({i * 7 % count}) :- q(a), w, q(b).\n" for i in range(count))
        data = self.data("\n".join(lines), queries)
        one, four = (self.model.run("predict", *data, "--json", "--threads", n) for n in (1, 4))
        self.assertEqual((one.stdout, one.stderr), (four.stdout, four.stderr))
        values = [row["value"][0] for row in support.json_lines(four.stdout)]
        self.assertEqual(values[::3], [i * 7 % count * 2 for i in range(count)])

        for i in range(4000, count, 100):
            lines[i] = f"g({i}) :- p(a) p(b)." if i % 200 == 0 else "g(0) :- p(a)."
        for threads in (1, 4):
            self.assertIn("ex:4001:", self.refusal("\n".join(lines), queries, "--threads", threads))


class Inspecting(DataCase):
    template = "near(X,Y) :- $w=0.5 bond(X,Y).\nnear(X,Y) :- near(Y,X).\nfar(X) :- $unused=2 atmo(X).\n"

    def warnings(self, examples, queries, *options, status=0):
        return self.model.run("predict", *self.data(examples, queries), *options, status=status).stderr

    def ground(self, examples, queries, *options):
        return self.model.run("ground", *self.data(examples, queries), *options).stdout

    def test_data_that_fits_gets_no_warning(self):
        self.assertEqual(self.warnings("bond(a,b), atmo(a).", "near(b,a), far(a)."), "")

    def test_a_typo_is_reported_from_both_ends(self):
        text = self.warnings("bond(a,b),\natom(a).", "near(b,a).\nfar(a).\nnaer(a,b).")
        for line in [
            r"model.lrnn:3:\d+: .*no rule defines 'atmo/1'.*did you mean 'atom/1'\?.*missing-predicate",
            r"ex:2: .*no rule reads 'atom/1'; did you mean 'atmo/1'\?.*unread-predicate",
            r"model.lrnn:3:\d+: .*never fired.*unfired-rule",
            r"no query reaches the weight '\S*unused'.*unreached-weight",
            r"qs:2: .*far\(a\) cannot be derived.*underivable-query",
            r"qs:3: .*the template has no 'naer/2'; did you mean 'near/2'\?",
        ]:
            self.assertRegex(text, line)

    def test_a_wrong_arity_is_suggested(self):
        self.assertIn("did you mean 'bond/3'?", self.warnings("bond(a,b,1), atmo(a).", "far(a)."))

    def test_warnings_are_no_flood(self):
        facts = ", ".join(f"extra{i}(a)" for i in range(100))
        text = self.warnings(f"bond(a,b), atmo(a), {facts}.", "near(b,a), far(a)." + " far(b)." * 50)
        self.assertIn("97 more predicates", text)
        self.assertIn("50 queries cannot be derived", text)
        self.assertEqual(len(text.splitlines()), 8)

    def test_a_warning_can_be_silenced_or_made_an_error(self):
        data = "bond(a,b), atmo(a), extra.", "near(b,a), far(a)."
        self.assertEqual(self.warnings(*data, "-Wno-unread-predicate"), "")
        self.assertIn("extra/0", self.warnings(*data, "-Werror=unread-predicate", status=1))

    def test_ground_lists_the_network(self):
        lines = [line.split("  %")[0] for line in self.ground("bond(a,b), bond(c,d).", "near(b,a).").splitlines()]
        self.assertCountEqual(
            [line for line in lines if line.endswith(".") and "model.lrnn" not in line],
            ["bond(a,b).", "near(a,b) :- bond(a,b).", "near(b,a) :- near(a,b).", "% dropped: near(a,b) :- near(b,a)."],
        )

    def test_ground_counts_over_examples(self):
        [counts] = self.model.json("ground", *self.data("bond(a,b). bond(a,b).", "near(b,a). near(b,a)."))
        self.assertEqual([(rule["groundings"], rule["dropped"]) for rule in counts["rules"]], [(2, 0), (2, 2), (0, 0)])
        self.assertEqual((counts["examples"], counts["atoms"], counts["dropped"]), (2, 6, 2))

    def test_names_stay_text_in_dot(self):
        dot = self.ground("atmo('a\"]; \\N&lt;').", "far(X), far(b).", "--dot")
        self.assertIn('[label="far(\'a\\"]; \\\\N&amp;lt;\')"]', dot)
        self.assertIn('[label="far(b)", peripheries=2, style=dashed]', dot)
        self.assertEqual(dot.count("->"), 2)


class Folders(DataCase):
    """The model answers 2 to q(a) whatever it is taught, so a loss shows which files were scored."""

    template = "<2> q(X) :- p(X).\n1 other :- p(_).\n"

    def folder_of(self, name, files):
        for path, content in files.items():
            self.write(f"{name}/{path}", content)
        return name

    def report(self, command, folder, *options):
        return json.loads(self.model.run(command, folder, "--epochs", 1, "--loss", "mse", "--json", *options).stdout)

    def losses(self, folder):
        report = self.report("train", folder, "-o", "weights")
        return [report[part]["loss"] for part in ("train", "validation", "test")]

    def test_parts_with_their_own_examples(self):
        files = {
            "trainExamples.txt": "3 q(a) :- p(a).",
            "valExamples.txt.gz": gzip.compress(b"4 q(a) :- p(a)."),
            "testExamples.txt": "2 p(a).",
            "testQueries.txt": "7 q(a).",
        }
        self.assertEqual(self.losses(self.folder_of("own", files)), [1, 4, 9])
        self.assertEqual(self.model.values("own"), [[4]])

    def test_queries_alone_use_the_training_examples(self):
        files = {"examples.txt": "p(a).", "queries.txt": "3 q(a).", "valQueries.txt": "4 q(a)."}
        self.assertEqual(self.losses(self.folder_of("lent", files | {"testQueries.txt": "5 q(a)."})), [1, 4, 9])

    def test_folds_are_held_out_in_turn(self):
        files = {"examples.txt": "p(a).", "fold_1/queries.txt": "3 q(a).", "fold_2/queries.txt": "5 q(a)."}
        self.assertEqual(self.report("cv", self.folder_of("turns", files))["loss"], 5)

    def test_folds_with_test_files_are_scored_on_those(self):
        files = {f"fold_{k}/trainExamples.txt": "9 q(a) :- p(a)." for k in (1, 2)}
        files |= {"fold_1/testExamples.txt": "4 q(a) :- p(a).", "fold_2/testExamples.txt": "6 q(a) :- p(a)."}
        self.assertEqual(self.report("cv", self.folder_of("tested", files))["loss"], 10)

    def test_an_empty_fold_is_refused(self):
        self.folder_of("holed", {"fold_1/examples.txt": "3 q(a) :- p(a).", "fold_2/notes.txt": ""})
        self.assertIn("fold_2 has no examples.txt", self.model.run("cv", "holed", status=1).stderr)
