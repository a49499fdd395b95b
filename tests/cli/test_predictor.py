"""Standalone predictors: as a library, through tests/predictor/client.c, and as a program beside the trainer."""

import itertools
import os
import re
import shlex
import subprocess
import sys
import threading
import unittest
from pathlib import Path

import support

UNLESS_COUNTED = unittest.skipIf("LRNN_COVERAGE" in os.environ, "line counters add symbols of their own")
CC = shlex.split(os.environ.get("CC", "cc"))
STRICT = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
CLIENT = support.ROOT / "tests/predictor/client.c"

# Vectors, embeddings, cyclic recursion and a family of rules.
TEMPLATE = """
[preset=tanh]
{5} @embed_place(X) :- *feature(X).
{5,20} h(X) :- {20,2} feature(Y), charge(Y), *bond(Y,X).
h(X) :- embed_place(X).
0.5 reach(X,Y) :- bond(X,Y).
0.5 reach(X,Y) :- reach(Y,X).
{1} q :- reach(X,Y).
"""
TEMPLATE += "".join(f"{{1,5}} g{g}(X) :- h(X).\n" for g in range(2))
TEMPLATE += "".join(f"{{1}} q :- g{a}(X), *bond(X,Y), g{b}(Y). [aggregation=max]\n" for a in range(2) for b in range(2))

NAMES = ["a0", "a1", "a10", "a", "'é,[%'"]
FACTS = [
    f"[{i},1] feature({a}), [1,{i}] feature({b}), charge({a}), bond({a},{b})"
    for i, (a, b) in enumerate(itertools.pairwise(NAMES))
]
LABELLED = "".join(f"{i % 2} q :- {facts}.\n" for i, facts in enumerate(FACTS))
CLIENT_EXAMPLE = """q, h(X), h(absent) :- [1,0.5] feature(a0), [0.25,-1] feature('Never seen'), -0.5 charge(a0),
    charge('Never seen'), bond(a0,'Never seen'), bond('Never seen',a0)."""


def rows(tsv):
    """The text and the numbers of each row."""
    fields = [line.split("\t") for line in tsv.splitlines()]
    return [row[:2] for row in fields], [[float(field) for field in row[2:]] for row in fields]


class Predictor(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("train.txt", LABELLED)
        cls.model = cls.compile(TEMPLATE)
        cls.model.run("train", "train.txt", "--epochs", 3, "-o", "w")
        cls.lrnnc("model.lrnn", "--predictor", "--weights", "w", "-o", "mol.c")
        cls.write("second.lrnn", "[preset=linear]\n0.1 q :- a.")
        cls.lrnnc("second.lrnn", "--predictor", "--double", "--prefix", "other", "-o", "other.c")
        cls.cc("-DLRNN_MAIN", "mol.c", "-lm", "-o", "mol")
        cls.cc("-c", "other.c")
        cls.cc(
            "-fsanitize=address,undefined", "-g", "-I.", CLIENT, "mol.c", "other.o", "-lm", "-pthread", "-o", "client"
        )

    @classmethod
    def cc(cls, *arguments):
        support.run(*CC, *STRICT, *arguments, cwd=cls.folder)

    def here(self, *command, **options):
        return support.run(*command, cwd=self.folder, **options)

    def assert_same_rows(self, got, wanted):
        self.assertEqual(rows(got)[0], rows(wanted)[0])
        self.assert_close(rows(got)[1], rows(wanted)[1])

    def assert_acts_as_predict(self, *arguments, status=0):
        ours = self.here("./mol", *arguments, status=status)
        theirs = self.model.run("predict", *arguments, "--weights", "w", status=status)
        if status == 0:
            self.assertTrue(ours.stdout)
            self.assert_same_rows(ours.stdout, theirs.stdout)
        self.assertEqual(ours.stderr.replace("./mol", str(self.model.path)), theirs.stderr)

    def test_calls_and_text_give_the_trainers_values(self):
        self.write("client.txt", CLIENT_EXAMPLE)
        printed = "".join(f"1\t{line}\n" for line in self.here("./client", "values").stdout.splitlines())
        self.assert_same_rows(printed, self.model.run("predict", "client.txt", "--weights", "w").stdout)

    def test_the_locale_changes_nothing(self):
        self.require("localedef", "/usr/share/i18n/locales/de_DE")
        self.here("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE")
        german = {"LOCPATH": str(self.folder), "LC_ALL": "de_DE"}
        self.assertEqual(self.here("locale", "decimal_point", env=german).stdout, ",\n")
        self.assertEqual(self.here("./client", "values", env=german).stdout, self.here("./client", "values").stdout)

    def test_bad_calls_are_refused_with_their_cause(self):
        self.here("./client", "refusals")

    def test_each_allocation_may_fail(self):
        self.assertGreater(int(self.here("./client", "allocations").stdout), 50)

    def test_a_warm_workspace_allocates_nothing(self):
        self.here("./client", "reuse")

    def test_memory_stays_under_the_limit(self):
        self.here("./client", "limit")

    def test_threads_share_a_predictor(self):
        self.cc("-fsanitize=thread", "-g", "-I.", CLIENT, "mol.c", "other.o", "-lm", "-pthread", "-o", "threads")
        self.here("./threads", "threads")

    @UNLESS_COUNTED
    def test_it_exports_only_its_prefix_and_has_no_state_or_output(self):
        self.cc("-c", "-fno-pie", "mol.c")
        symbols = [line.split()[-2:] for line in self.here("nm", "mol.o").stdout.splitlines()]
        self.assertEqual([name for kind, name in symbols if kind in "BbCDd"], [])
        self.assertEqual({name.split("_")[0] for kind, name in symbols if kind in "TR"}, {"mol"})
        forbidden = re.compile("exit|abort|assert|^f?printf|put|write|std(out|err)|locale|pthread")
        self.assertEqual([name for kind, name in symbols if kind == "U" and forbidden.search(name)], [])

    def test_it_is_clean_under_both_compilers(self):
        self.require("gcc", "clang")
        for compiler in ("gcc", "clang"):
            self.here(compiler, *STRICT, "-fsyntax-only", "-march=native", "-O2", "-DLRNN_MAIN", "mol.c")

    def test_it_is_clean_when_the_optimiser_inlines_a_lone_join(self):
        self.require("gcc")
        self.write("lone.lrnn", "[preset=tanh]\n0.5 h(X) :- a(Y), *edge(X,Y).\n0.5 q :- h(X).")
        self.lrnnc("lone.lrnn", "--predictor", "-o", "lone.c")
        for level in ("-O2", "-O3"):
            self.assertEqual(self.here("gcc", *STRICT, level, "-c", "lone.c").stderr, "")

    @UNLESS_COUNTED
    def test_cpp_can_include_the_header(self):
        self.require("c++")
        calls = "other_give_a(ws, 20); other_ask_q(ws); other_predict(ws); return int(other_value(ws, 0)[0]);"
        self.write(
            "user.cpp", f'#include "mol.h"\n#include "other.h"\nint main() {{ auto ws = other_new(0); {calls} }}'
        )
        self.here("c++", "-std=c++11", *STRICT[1:], "user.cpp", "other.o", "-o", "user")
        self.here("./user", status=2)

    def test_the_program_pairs_and_prints_as_predict_does(self):
        self.write("data/examples.txt", "".join(f"{facts}.\n" for facts in FACTS))
        self.write("data/queries.txt", "q. h(X). q, h(a10). 1 q.")
        self.write("one.txt", f"{FACTS[0]}, 0.5 extra(a).")
        self.write("many.txt", "q. h(X). extra(a). h(zero).")
        self.write("linked.txt", "".join(f"g({i}) :- {facts}.\n" for i, facts in enumerate(FACTS)))
        self.write("links.txt", "g(3) :- q. g(0) :- h(X). g(0) :- reach(none,X). g(1) :- q, h(X). g(0) :- q.")
        for arguments in ("train.txt --threads 2 --seed=1", "data", "one.txt many.txt", "linked.txt links.txt"):
            with self.subTest(arguments):
                self.assert_acts_as_predict(*arguments.split())
        printed = support.json_lines(self.here("./mol", "train.txt", "--json").stdout)
        self.assert_close([row["value"] for row in printed], self.model.values("train.txt", "--weights", "w"))

    def test_the_program_refuses_as_predict_does(self):
        self.write("bad.txt", LABELLED + "q :- bond(a b).")
        self.write("unread.txt", f"q :- {FACTS[0]}, bnod(a,b).")
        self.write("short.txt", "q. q.")
        self.write("bare.txt", "".join(f"{facts}.\n" for facts in FACTS))
        for arguments in ("bad.txt", "missing.txt", "bare.txt short.txt", "unread.txt -Werror"):
            with self.subTest(arguments):
                self.assert_acts_as_predict(*arguments.split(), status=1)
        for arguments in ("", "a b c", "a --weights w", "a --jsno", "a --seed", "a -Wno-typo"):
            self.assertIn("--help", self.here("./mol", *arguments.split(), status=2).stderr)

    def test_the_program_warns_of_unseen_atoms(self):
        self.assertIn("-Wunseen-embedding", self.here("./mol", "-", stdin=CLIENT_EXAMPLE).stderr)

    def test_each_example_is_answered_as_it_arrives_in_constant_memory(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([self.folder / "mol", "-"], **pipes, text=True, bufsize=1) as process:
            watchdog = threading.Timer(support.TIME_LIMIT_S, process.kill)
            watchdog.start()
            self.addCleanup(watchdog.cancel)
            sizes = []
            for first in range(0, 20000, 100):
                process.stdin.write("".join(f"q :- bond(a{n},b{n}).\n" for n in range(first, first + 100)))
                self.assertEqual([int(process.stdout.readline().split()[0]) for _ in range(100)][-1], first + 100)
                sizes.append(re.search(r"VmData:.*", Path(f"/proc/{process.pid}/status").read_text())[0])
        self.assertEqual((process.returncode, sizes[-1]), (0, sizes[10]))

    def test_weights_must_fit_the_template(self):
        self.write("changed.lrnn", TEMPLATE.replace("aggregation=max", "aggregation=min"))
        self.write("broken", (self.folder / "w").read_bytes()[:-4])
        for arguments, cause in [
            ("changed.lrnn --weights w", "min"),
            ("model.lrnn --weights broken", "broken"),
            ("model.lrnn --weights absent", "absent"),
            ("model.lrnn", "start at random"),
            ("model.lrnn --weights w --prefix refuse", "another use for the name 'refuse_value'"),
        ]:
            with self.subTest(arguments):
                self.assertIn(cause, self.lrnnc(*arguments.split(), "--predictor", "-o", "no.c", status=1).stderr)
                self.assertEqual(list(self.folder.glob("no.*")), [])

    def test_any_predicate_gets_a_name_of_its_own(self):
        self.write("odd.lrnn", "[preset=linear]\n'*/ $prefix'(X) :- 'a-b'(X), a_b(X), int(X), int(X,X), 2=(X), é(X).")
        self.lrnnc("odd.lrnn", "--predictor", "-o", "odd.c")
        self.cc("-fsyntax-only", "odd.c")
        self.assertRegex((self.folder / "odd.h").read_text(), r"/\* a_b/1.*\n.* odd_add_a_b\(")

    def test_a_name_that_ends_in_a_star_does_not_end_a_comment(self):
        self.write("star.lrnn", "[preset=linear]\n'+'(X) :- '*'(X).")
        self.lrnnc("star.lrnn", "--predictor", "-o", "star.c")
        self.cc("-fsyntax-only", "star.c")

    def test_the_same_input_gives_the_same_bytes(self):
        self.lrnnc("model.lrnn", "--predictor", "--weights", "w", "--prefix", "mol", "-o", "again.c")
        self.assertEqual((self.folder / "again.c").read_bytes(), (self.folder / "mol.c").read_bytes())

    def test_some_conformance_cases(self):
        """`make test-conformance-predictors` runs all of them."""
        cases = sorted((support.ROOT / "tests/conformance/cases").iterdir())[:: 36 if support.FULL else 60]
        support.run(sys.executable, support.ROOT / "tests/conformance/run.py", "--predictors", support.LRNNC, *cases)
