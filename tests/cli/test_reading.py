"""Nothing in data is passed over in silence: gaps, comments, the names in a folder, and facts that no rule reads."""

import csv
import gzip
import os
import shlex

import support

TEMPLATE = """\
[preset=linear]
v/1 [shape=2]
<2> q(X) :- p(X).
w :- v(X).
<3> '=1+1' :- p(_).
road(a, b).
road(b, c).
reach(X, Y) :- *road(X, Y).
reach(X, Z) :- *road(X, Y), reach(Y, Z).
near(X) :- q(Y), *link(X, Y).
"""

CLIENT = r"""
#include "mol.h"
#include <stdio.h>

int main(int count, char **words) {
    mol_workspace *ws = mol_new(NULL);
    for (int i = 1; i + 1 < count; i += 2) {
        mol_begin(ws);
        mol_read_facts(ws, words[i]);
        mol_read_queries(ws, words[i + 1]);
        if (mol_predict(ws) == MOL_SUCCESS)
            printf("%g %d;", mol_value(ws, 0)[0], mol_is_derivable(ws, 0));
        else
            printf("%s;;", mol_message(ws));
    }
    mol_free(ws);
}
"""


class Reading(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(TEMPLATE)
        cls.lrnnc("model.lrnn", "--predictor", "-o", "mol.c")
        cls.write("client.c", CLIENT)
        compiler = shlex.split(os.environ.get("CC", "cc"))
        support.run(*compiler, "-DLRNN_MAIN", "mol.c", "-lm", "-o", "mol", cwd=cls.folder)
        support.run(*compiler, "client.c", "mol.c", "-lm", "-o", "client", cwd=cls.folder)
        cls.ways = (("./model", "predict"), ("./model", "predict", "--cache", "cache"), ("./mol",))

    def assert_rows(self, examples, wanted):
        self.write("ex", examples)
        for way in self.ways:
            rows = support.json_lines(support.run(*way, "ex", "--json", cwd=self.folder).stdout)
            self.assertEqual(rows, [{"example": 1, **row} for row in wanted], way)

    def assert_refused(self, cause, *data):
        for way in self.ways:
            self.assertIn(cause, support.run(*way, *data, cwd=self.folder, status=1).stderr, way)

    def call(self, *texts):
        """What the predictor's calls make of pairs of facts and queries, in one workspace."""
        return support.run("./client", *texts, cwd=self.folder).stdout

    def test_gaps(self):
        row = {"query": "w", "value": [3, 4]}
        self.assert_rows(
            "? q(a), [1, ?] w, ? w, [2| 0: ?] w, [1, ?] w :- p(a), [3, 4] v(a).",
            [{"query": "q(a)", "value": [2], "target": [None]}]
            + [{**row, "target": target} for target in ([1, None], [None, None], [None, 0], [1, None])],
        )

    def test_only_a_target_has_gaps(self):
        for text, cause in (
            ("1 q(a) :- ? p(a).", "ex:1:11: error: only a target can be unknown"),
            ("[1, ?] w :- [1, ?] v(a).", "ex:1:13: error: only a target can be unknown"),
            ("1 q(a) :- p(a), ? unread.", "ex:1:17: error: only a target can be unknown"),
            ("[2| ?: 1] w :- p(a).", "ex:1:5: error: expected a number"),
            ("[?| 0: 1] w :- p(a).", "ex:1:2: error: a sparse value starts with its length"),
            ("[?, ?, ?] w :- p(a).", "this target has 3 elements"),
        ):
            self.assert_refused(cause, self.write("ex", text).name)

    def test_an_unclosed_comment_is_an_error_where_it_opens(self):
        self.write("open", "1 q(a) :- p(a).\n /* a /* b */\n" + "0 q(a) :- p(a).\n" * 5000)
        self.write("facts", "p(a).")
        self.write("asked", "q(a).\n /*\nq(b).")
        cause = ":2:2: error: this comment is never closed"
        self.assert_refused("open" + cause, "open")
        self.assert_refused("asked" + cause, "facts", "asked")
        for command in (("train", "-o", "weights"), ("eval",), ("cv",), ("ground",), ("explain", "--example", 2)):
            self.assertIn("open" + cause, self.model.run(*command, "open", status=1).stderr)
        self.assertIn("open" + cause, self.lrnnc("model.lrnn", "--data", "open", "-o", "m.c", status=1).stderr)
        self.assertIn("<facts>" + cause, self.call("p(a).\n /*", "q(a)."))
        self.assertEqual(self.model.values(self.write("closed", "q(a) :- p(a). /* a /* b */ */")), [[2]])

    def test_a_file_cut_inside_a_statement_is_an_error(self):
        whole = "1 q(a) :- 2.5 p(a), [1, 2] v('a b')."
        for length in range(1, len(whole)):
            self.write("cut", "0 q(a) :- p(a).\n" + whole[:length])
            self.assertIn("cut:2:", self.model.run("predict", "cut", status=1).stderr, whole[:length])

    def test_data_of_which_no_rule_reads_anything(self):
        self.write("ex", "1 q(a) :- CCO.\n0 q(a) :- pp(a).")
        cause = "1: error: no rule reads any predicate of these examples, such as 'CCO/0'"
        self.assert_refused("ex:" + cause, "ex")
        for command in (("train", "-o", "weights"), ("eval",), ("cv", "--folds", 2)):
            self.assertIn(cause, self.model.run(*command, "ex", status=1).stderr)
        self.assertIn("q(a) cannot be derived", self.model.run("explain", "ex").stdout)
        self.assertRegex(self.call("p(a).", "q(a).", "CCO.", "q(a).", ".", "q(a)."), f"^2 1;<facts>:{cause}.*;;0 0;$")

    def test_data_need_not_have_facts_for_the_rules(self):
        self.assert_rows("reach(a,c) :- .", [{"query": "reach(a,c)", "value": [1]}])
        self.assert_rows("note(a) :- 5 note(a).", [{"query": "note(a)", "value": [5]}])
        self.assertEqual(self.call("5 near(a).", "near(a)."), "5 1;")

    def test_an_underivable_query_differs_from_a_true_zero(self):
        self.assert_rows(
            "q(a), q(b) :- 0 p(a).",
            [{"query": "q(a)", "value": [0]}, {"query": "q(b)", "value": [0], "derivable": False}],
        )
        self.assertEqual(self.call("0 p(a).", "q(a).", "0 p(a).", "q(b)."), "0 1;0 0;")

    def test_an_infinite_value_is_an_error(self):
        self.write("ex", "q(a) :- p(a).\nq(a) :- 3e38 p(a).")
        cause = "the value of q(a) in example 2 is infinite"
        self.assertIn(cause, support.run("./mol", "ex", cwd=self.folder, status=1).stderr)
        self.assertIn(cause, self.model.run("predict", "ex", "--show", "q", status=1).stderr)
        self.assertIn("the value of q(a) is infinite", self.call("-3e38 p(a).", "q(a)."))

    def test_an_empty_file_is_an_example_to_inspect(self):
        for text in ("", "% nothing\n"):
            self.write("empty", text)
            shown = self.model.json("predict", "empty", "--show", "reach")
            self.assertEqual([row["query"] for row in shown], ["reach(a,b)", "reach(a,c)", "reach(b,c)"])
            (proof,) = self.model.json("explain", "empty", "--query", "reach(a,c)")
            self.assertEqual([fact["fact"] for fact in proof["facts"]], ["road(a,b)", "road(b,c)"])

    def test_a_name_that_is_nearly_right_is_refused_with_the_right_one(self):
        for number, (name, right) in enumerate(
            {
                "validExamples.txt": "valExamples.txt",
                "validation_examples.txt.gz": "valExamples.txt.gz",
                "devQueries.txt": "valQueries.txt",
                "Test_Examples.TXT": "testExamples.txt",
                "queries-test.txt": "testQueries.txt",
                "testExampels.txt": "testExamples.txt",
                "testExamples": "testExamples.txt",
                "testExamples.txt.bz2": "testExamples.txt",
                "query.txt": "trainQueries.txt",
                "fold_1/testingExamples.txt": "testExamples.txt",
                "Fold2/examples.txt": "fold_2",
            }.items()
        ):
            self.write(f"near{number}/examples.txt", "1 q(a) :- p(a).")
            self.write(f"near{number}/{name}", "0 q(a) :- 2 p(a).")
            path = f"near{number}/{name.removesuffix('/examples.txt')}"
            self.assert_refused(
                f"{path}: error: under this name it would not be read; call it {right},", f"near{number}"
            )

    def test_reports_name_the_files_that_they_scored(self):
        self.write("named/examples.txt", "p(a), 2 p(b), 3 p(c), 4 p(d).")
        self.write("named/queries.txt", "3 q(a), 5 q(b).")
        self.write("named/valQueries.txt", "7 q(c).")
        self.write("named/testQueries.txt", "9 q(d).")
        train, validation, test = (
            ["named/examples.txt", f"named/{name}.txt"] for name in ("queries", "valQueries", "testQueries")
        )
        training, folding = ("train", "named", "--epochs", 1, "-o", "named.w"), ("cv", "named", "--folds", 2)
        (report,) = self.model.json(*training)
        self.assertEqual([report[part]["files"] for part in ("train", "validation", "test")], [train, validation, test])
        self.assertEqual(self.model.json("eval", "named")[0]["files"], test)
        self.assertEqual(self.model.json(*folding)[0]["files"], train)
        for command, files in ((training, validation), (("eval", "named"), test), (folding, train)):
            self.assertIn(", ".join(files), self.model.run(*command).stdout)

    def test_two_files_for_the_same_data_are_refused(self):
        for number, twin in enumerate(("trainExamples.txt", "examples.txt.gz")):
            self.write(f"twins{number}/examples.txt", "1 q(a) :- p(a).")
            self.write(f"twins{number}/{twin}", gzip.compress(b"1 q(a) :- p(a)."))
            self.assert_refused("stands for the same data", f"twins{number}")

    def test_other_files_are_left_alone(self):
        self.write("busy/examples.txt", "1 q(a) :- p(a).")
        for name in ("examples.txt~", "newExamples.txt", "test_examples.py", "queries.sql", "queries/a", "folder/a"):
            self.write(f"busy/{name}", "")
        self.assertEqual(self.model.values("busy"), [[2]])

    def test_a_cache_folder_that_cannot_be_made_names_the_cause(self):
        self.write("ex", "q(a) :- p(a).")
        (self.folder / "locked").mkdir(0o555)
        command = ["./model", "predict", "ex", "--cache", "locked/a/b"]
        if os.geteuid() == 0:
            self.require("setpriv")
            command = ["setpriv", "--bounding-set=-dac_override", *command]
        refusal = support.run(*command, cwd=self.folder, status=1).stderr
        self.assertIn("cannot keep the cache there: Permission denied", refusal)

    def test_no_name_in_csv_is_a_formula(self):
        rows = csv.reader(self.model.run("weights", "--csv").stdout.splitlines())
        self.assertIn(["'=1+1/0.rule1.head", "0", "0", "3"], rows)

    def test_explaining_each_query_does_not_go_through_the_whole_example(self):
        """Going through it would take these queries minutes of processor time."""
        count = 60_000
        self.write("ex", ", ".join(f"{i + 1} p(c{i}), link(n{i}, c{i})" for i in range(count)) + ".")
        self.write("qs", "".join(f"near(n{i}).\n" for i in range(count - 1)) + "near(c0).")
        printed = support.run("sh", "-c", "ulimit -t 60; ./model explain ex qs", cwd=self.folder).stdout
        self.assertEqual(printed.count("(hidden fact)"), count - 1)
        self.assertIn("\nnear(n999) = 2000\n", printed)
        self.assertIn("\nnear(c0) cannot be derived\n", printed)
