"""`--negatives all` on a device, against the CPU. $DEVICE is opencl unless it is set."""

import itertools
import os
import random
import shutil
import sys
import unittest

import support
import test_large

sys.path.append(str(support.ROOT / "tests/device"))
import devices

DEVICE = os.environ.get("DEVICE", "opencl")

# `plain` is one product. `holds` has planes and operations, a root, a table for each relation, a test that needs whole
# entries, a sparse rule, an offset, and candidates that its hidden facts change or take away. `mixed` has no plan.
TEMPLATE = """
[preset=linear, init=0.7]
{2} @embed_e(E) :- *entity(E).
{2} @embed_r(R) :- *relation(R).
near(E) :- embed_e(X), *triple(X,_,E). [aggregation=sum]
near/1 [dropout=0.25]
gap(H,R,T) :- embed_e(H), embed_r(R), <-1> embed_e(T).

plain(H,R,T) :- transpose(embed_e(H) * embed_r(R)) @ embed_e(T).
plain/3 [transformation=sigmoid]

holds(H,R,T) :- <-1> sqrt(transpose(gap(H,R,T)) @ gap(H,R,T)), *triple(_,R,T), H != T.
holds(H,R,T) :- transpose(near(H)) @ near(T), *relation(R).
{1} holds(H,R,T) :- triple(H,_,X), triple(X,R,T). [aggregation=sum]
holds/3 {1}
holds/3 [restates=triple, transformation=sigmoid]

{1} mixed(H,R,T) :- triple(H,_,X), triple(X,R,T). [aggregation=sum]
mixed/3 [transformation=sigmoid]
"""
ENTITIES, RELATIONS = [f"e{i}" for i in range(40)], ["p", "q"]
TRUE = random.Random(0).sample(list(itertools.product(ENTITIES, RELATIONS, ENTITIES)), 150)
LOOPS = [("e1", "p", "e1"), ("e2", "q", "e2")]


def queries(atoms, predicates, target=1):
    return "".join(f"{target} {name}({','.join(atom)}).\n" for atom in atoms for name in predicates)


class AllNegatives(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if reason := devices.lack(DEVICE):
            raise unittest.SkipTest(reason)
        cls.write("model.lrnn", TEMPLATE)
        cls.lrnnc("model.lrnn", "--gpu", "--double", "-o", "model", env=devices.linking())
        cls.server = cls.enterClassContext(devices.Server(cls.folder / "model", DEVICE))
        facts = [f"entity({e})" for e in ENTITIES] + [f"relation({r})" for r in RELATIONS]
        facts += [f"triple({','.join(atom)})" for atom in TRUE[:130]]
        names = ("plain", "holds", "mixed")
        cls.write("kb/examples.txt", ", ".join(facts) + ".\n")
        cls.write("kb/trainQueries.txt", queries(TRUE[:30] + LOOPS, names))
        cls.write("kb/valQueries.txt", queries(TRUE[125:135], names))
        shutil.copytree(cls.folder / "kb", cls.folder / "false")
        cls.write("false/trainQueries.txt", queries(TRUE[:15] + LOOPS, names) + queries(TRUE[140:143], names, 0))

    def train(self, device, *options, data="kb"):
        """The losses of training and of validation, and the weights."""
        options = ("--negatives", "all", "--no-rank", "--epochs", 2, "--batch", 60, "--device", device, *options)
        done = self.server.run("train", data, *options, "--json", "-o", "w")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.launches = done.launches
        self.assertEqual("lrnn_find_own_scores" in done.launches, device != "cpu")
        (got,) = support.json_lines(done.stdout)
        return [[got["train"]["loss"], got["validation"]["loss"]], *test_large.read_weights(self.folder / "w").values()]

    def check(self, *options, data="kb"):
        self.assert_close(*(self.train(device, *options, data=data) for device in ("cpu", DEVICE)), 1e-8)

    def test_the_softmax_agrees(self):
        self.check("--optimizer", "sgd", "--lr", 0.02)

    def test_adam_touches_the_same_weights(self):
        self.check("--lr", 0.05, "--weight-decay", 0.1, "--corrupt", "last")

    def test_separate_losses_agree(self):
        for loss in "xent", "huber":
            with self.subTest(loss):
                self.check("--optimizer", "sgd", "--lr", 0.001, "--loss", loss, data="false")

    def test_a_rival_far_ahead_does_not_overflow(self):
        """Scores reach the thousands, where even a double has no exponential."""
        self.check("--optimizer", "sgd", "--lr", 1e-6, "--init", 30)

    def test_large_networks_go_in_rounds(self):
        whole, sums = self.train(DEVICE), self.launches["lrnn_fold"]
        self.assert_close(self.train(DEVICE, "--device-memory", "1600k"), whole, 1e-8)
        self.assertGreater(self.launches["lrnn_fold"], sums)

    def test_many_scores_go_in_slices(self):
        pairs = [(f"e{i}", "p", f"e{i + 300}") for i in range(300)]
        self.write("wide/examples.txt", "".join(f"entity(e{i}), " for i in range(600)) + "relation(p).\n")
        self.write("wide/trainQueries.txt", queries(pairs, ["plain"]))
        self.write("wide/valQueries.txt", queries([("e1", "p", "e2"), ("e3", "p", "unknown")], ["plain"]))
        self.check("--batch", 300, "--device-memory", "1200k", data="wide")
        self.assertGreater(self.launches["lrnn_end_contrasts"], self.launches["lrnn_copy_outputs"])

    def test_candidates_beyond_the_memory_are_refused(self):
        done = self.server.run("train", "kb", "--negatives", "all", "--device-memory", "20k", "-o", "w")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "the candidates need at least .* MB on .* use --device cpu")

    def test_threads_change_no_byte(self):
        self.assertEqual(self.train(DEVICE, "--threads", 1), self.train(DEVICE, "--threads", 3))
