"""Runs the examples that search for rules, each on synthetic data."""

import itertools

import stand_ins
import support
import test_gallery


def trains():
    """A train goes east if one of its cars is both short and closed."""
    cars = [("short", "none"), ("long", "flat"), ("long", "none"), ("short", "flat"), ("short", "arc")]
    pairs = list(itertools.permutations(range(len(cars)), 2))
    examples = [", ".join(f"length({n},{cars[n][0]}), roof({n},{cars[n][1]})" for n in pair) + "." for pair in pairs]
    queries = [f"{1.0 if max(pair) > 2 else -1.0} direction." for pair in pairs]
    return {"neuralogic/relational/trains/examples.txt": examples, "neuralogic/relational/trains/queries.txt": queries}


def knowledge_base():
    """Relation k leads from each of six groups to the kth next."""
    triples = itertools.product(range(3), range(24), range(24))
    return {"kbs/umls/examples": [f"r(step{k},e{a},e{b})," for k, a, b in triples if (a + k + 1) % 6 == b % 6]}


class Search(support.TestCase):
    run_example = test_gallery.Gallery.run_example
    figure = test_gallery.Gallery.figure

    def test_family(self):
        printed = self.run_example("family", {}, "ancestor").stdout
        self.assertRegex(printed, r"ancestor\(X,Y\) :- .*ancestor")
        self.assertEqual(printed.count("exact 1 of 1"), 2)

    def test_trains(self):
        self.assertIn("rules 1, right 20 of 20", self.run_example("trains", trains()).stdout)

    def test_fragments(self):
        self.assertEqual(self.figure("accuracy", "fragments", stand_ins.mutagenesis()), 1)

    def test_chains(self):
        self.assertGreater(self.figure("mrr", "chains", knowledge_base()), 0.9)
