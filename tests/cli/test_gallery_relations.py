"""Runs the examples on knowledge bases, graphs and tables, each on a tiny synthetic stand-in for its data."""

import itertools
import json
import random
import re

import support
import test_gallery


def knowledge_base():
    """Entities of two kinds. Even predicates hold within a kind and odd ones across, so frequency tells nothing."""
    triples = itertools.product(range(10), range(4), range(10))
    lines = [f"{(s + p + o + 1) % 2}.0 predict(e{s},p{p},e{o})." for s, p, o in triples]
    return {"kbs/nations/queries": ["1.0 predict(e0,rainfall).", "", *lines]}


def word_senses():
    """Twenty groups of six synonyms. Each group is part of the next."""
    pairs = [(6 * group + a, 6 * group + b) for group in range(20) for a, b in itertools.permutations(range(6), 2)]
    lines = [f"w{a}\tsame\tw{b}" for a, b in random.Random(0).sample(pairs, len(pairs))]
    parts = [f"w{6 * group}\tpart_of\tw{6 * group + 6}" for group in range(19)]
    return {"WN18RR/test.txt": lines[:30], "WN18RR/valid.txt": lines[30:60], "WN18RR/train.txt": lines[60:] + parts}


def families(prefix):
    """Thirty chains of four generations. A grandparent is a parent's parent."""
    people = [[f"{prefix}{family}_{age}" for age in range(4)] for family in range(30)]
    parents = [f"{line[age]}\tparent\t{line[age + 1]}" for line in people for age in range(3)]
    grand = [f"{line[age]}\tgrandparent\t{line[age + 2]}" for age in range(2) for line in people]
    return {"test.txt": grand[:10], "valid.txt": grand[10:15], "train.txt": grand[15:] + parents}


def chains():
    """Forty chains of the same four labels. Only the edges show the class: whether the two 1s are neighbours."""
    labels = [label for graph in range(40) for label in ([2, 1, 1, 2] if graph % 2 else [1, 2, 1, 2])]
    edges = [(node, node + 1) for node in range(1, 161) if node % 4]
    rest = [range(10, 40), range(30)]
    folds = [
        {
            "test": sorted(set(range(40)) - set(own)),
            "model_selection": [{"train": [*own[6:]], "validation": [*own[:6]]}],
        }
        for own in rest
    ]
    return {
        "NCI1/NCI1_A.txt": [line for a, b in edges for line in (f"{a}, {b}", f"{b}, {a}")],
        "NCI1/NCI1_graph_indicator.txt": [node // 4 + 1 for node in range(160)],
        "NCI1/NCI1_graph_labels.txt": [graph % 2 for graph in range(40)],
        "NCI1/NCI1_node_labels.txt": labels,
        "tu-splits/NCI1_splits.json": [json.dumps(folds)],
    }


def patients():
    """Only a patient's examination, in another table, shows the type."""
    ids = range(1, 61)
    tables = {
        "dispat": ["m_id,sex,age,Type", *(f"{i},{i // 2 % 2},{i % 3},{i % 2}" for i in ids)],
        "bio": ["fibros,activity,b_id", *(f"{i % 3},{i % 5},{i}" for i in ids)],
        "indis": ["got,gpt,alb,tbil,dbil,che,ttt,ztt,tcho,tp,in_id", *(f"{i % 2}," * 10 + str(i) for i in ids)],
        "inf": ["dur,a_id", *(f"{i % 3},{i}" for i in ids)],
    }
    for link, key in {"rel11": "b_id", "rel12": "in_id", "rel13": "a_id"}.items():
        tables[link] = [f"{key}_m_id,{key},m_id", *(f"{i}_{i},{i},{i}" for i in ids)]
    return {f"hepatitis/{name}.csv": rows for name, rows in tables.items()}


class Relations(support.TestCase):
    run_example = test_gallery.Gallery.run_example

    def figures(self, key, *arguments):
        return [float(number) for number in re.findall(rf"\b{key} ([\d.]+)", self.run_example(*arguments).stdout)]

    def test_predicates(self):
        learned, frequency = self.figures("auc_pr", "predicates", knowledge_base(), "--", "--batch", 16)
        self.assertGreater(learned, 0.95)
        self.assertLess(frequency, 0.6)

    def test_wordnet(self):
        (rank,) = self.figures("mrr", "wordnet", word_senses(), "-Dwidth=32", "--", "--negatives", 8)
        self.assertGreater(rank, 0.7)

    def test_complex(self):
        (rank,) = self.figures("mrr", "wordnet", word_senses(), "complex", "-Dwidth=16", "--", "--batch", 64)
        self.assertGreater(rank, 0.7)

    def test_paths(self):
        files = {
            f"inductive/WN18RR_v1{end}/{name}": lines
            for end in ("", "_ind")
            for name, lines in families(f"p{end}").items()
        }
        (rank,) = self.figures("mrr", "paths", files, "-Dwidth=8", "-Ddepth=2", "--", "--epochs", 5)
        self.assertGreater(rank, 0.9)

    def test_graphs(self):
        scores = self.figures("accuracy", "graphs", chains(), "all", "-Dlayers=1", "-Dw=8", "--", "--epochs", 1000)
        self.assertEqual(len(scores), 4)
        self.assertGreater(min(scores), 0.9)

    def test_tables(self):
        (accuracy,) = self.figures("accuracy", "tables", patients(), "-Dw=8")
        self.assertGreater(accuracy, 0.9)

    def test_names_a_damaged_query(self):
        files = {"kbs/nations/queries": ["1.0 predict(a,p,b).", "yes predict(a,p,c)."]}
        self.assertIn("queries:2: error: ", self.run_example("predicates", files, status=1).stderr)
