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


def department():
    """In each of two folds, most students have written papers with their advisors."""
    people = [f"student(s{n}), inphase(s{n},late), professor(p{n}), hasposition(p{n},faculty)," for n in range(24)]
    papers = [f"publication(t{n},s{n}), publication(t{n},p{n})," for n in range(24)]
    facts = [*people, *papers, "ta(c,s0,spring), taughtby(c,p0,spring), tempadvisedby(s1,p2)."]
    queries = [f"{int(a == b)} advisedby(s{a},p{b})." for a, b in itertools.product(range(24), repeat=2)]
    files = {
        "trainExamples": facts,
        "trainQueries": queries,
        "testExamples": [*facts[:-1], "student(new), " + facts[-1]],
        "testQueries": queries,
    }
    return {f"uwcse/fold_{fold}/{name}.txt": lines for fold in (1, 2) for name, lines in files.items()}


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

    def test_advisors(self):
        printed = self.run_example("advisors", department()).stdout
        self.assertRegex(printed, r"written: auc_pr 1\.000")
        self.assertRegex(printed, r"publication.*\nfound: auc_pr 1\.000")
