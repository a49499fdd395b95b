"""`lrnnc learn` without metarules, on synthetic problems: exact theories, weighted ones, noise, and graphs."""

import itertools
import os
import random
import re
import signal
import subprocess

import support
import test_learn

FULL = bool(os.environ.get("FULL"))


def scene(draw):
    """Blocks with a colour, a shape, a size that is a value, an age that is a constant, and some contacts."""
    count = draw.randint(2, 5)
    blocks = [
        {
            "colour": draw.choice(["red", "green", "blue"]),
            "shape": draw.choice(["cube", "ball", "cone"]),
            "size": round(draw.random(), 3),
            "age": draw.randrange(60),
        }
        for _ in range(count)
    ]
    return blocks, [(a, b) for a, b in itertools.permutations(range(count), 2) if draw.random() < 0.25]


def scenes(seed, count, label):
    draw, lines = random.Random(seed), []
    for _ in range(count):
        blocks, contacts = scene(draw)
        facts = [f"touches(b{a},b{b})" for a, b in contacts]
        for n, block in enumerate(blocks):
            facts += [f"{block['shape']}(b{n})", f"colour(b{n},{block['colour']})"]
            facts += [f"{block['size']} size(b{n})", f"age(b{n},{block['age']})"]
        lines.append(f"{label(blocks, contacts, draw)} q :- {', '.join(facts)}.")
    return "\n".join(lines)


def red_on_cube(blocks, contacts):
    return any(blocks[a]["colour"] == "red" and blocks[b]["shape"] == "cube" for a, b in contacts)


class Free(test_learn.Learning):
    def find(self, files, *options):
        self.data = self.folder / self.id()
        for name, text in files.items():
            self.write(f"{self.id()}/{name}.txt", text)
        self.lrnnc("learn", self.data, *options, "-o", "found.lrnn")
        return (self.folder / "found.lrnn").read_text()

    def rules(self, template):
        return re.findall(r"(?m)^-?[\d.]+ (\S+ :- .*)", template)

    def score(self, key, *data):
        return self.build().json("eval", *(data or [self.data]))[0][key]


class Exact(Free):
    def test_constants_negation_and_two_components(self):
        def label(blocks, contacts, _):
            lonely = any(b["shape"] == "ball" and all(a != n for a, _ in contacts) for n, b in enumerate(blocks))
            return int(red_on_cube(blocks, contacts) or (lonely and any(b["shape"] == "cone" for b in blocks)))

        found = self.find({"examples": scenes(0, 300, label), "testExamples": scenes(1, 300, label)})
        self.assertIn("2 rules, exact in training", found)
        self.assertEqual([rule.count("(") for rule in self.rules(found)], [3, 3])
        self.assertEqual(self.score("accuracy"), 1)

    def test_thresholds_on_values_and_on_numbers(self):
        def label(blocks, *_):
            return int(any(0.313 < b["size"] < 0.8 and b["age"] >= 37 for b in blocks))

        found = self.find({"examples": scenes(0, 400, label)})
        self.assertIn("1 rule, exact in training", found)
        self.assertRegex(found, r"'size > 0\.3\d*'\(A\)")
        self.assertIn("@geq(B,37)", found)
        self.assertEqual(self.score("accuracy"), 1)

    def test_only_true_queries_and_background_knowledge(self):
        facts, edges = test_learn.forest(random.Random(0), 120)
        siblings = {(a, b) for p, a in edges for q, b in edges if p == q and a != b}
        files = {"examples": facts, "queries": "".join(f"1 sibling({a},{b})." for a, b in sorted(siblings))}
        found = self.learn("parent(X,Y) :- left(X,Y).\nparent(X,Y) :- right(X,Y).", files)
        self.assertEqual(
            [sorted(re.findall(r"(\w+)\(", rule)) for rule in self.rules(found)],
            [["neq", "parent", "parent", "sibling"]],
        )
        self.assertIn("parent(X,Y) :- *left(X,Y).", found)

    def test_a_rare_case_that_the_sample_lacks(self):
        kinds = [("a", 1)] * 4000 + [("b", 0)] * 16000 + [("a(nN), c", 0)] * 3
        facts = ", ".join(f"{kind}(nN)".replace("N", str(n)) for n, (kind, _) in enumerate(kinds)) + "."
        found = self.find({"examples": facts, "queries": "".join(f"{y} q(n{n}).\n" for n, (_, y) in enumerate(kinds))})
        self.assertEqual(self.rules(found), ["q(A) :- *a(A), !c(A)."])

    def test_several_classes_and_a_vector_of_features(self):
        draw, lines = random.Random(0), []
        for _ in range(150):
            x = [draw.randrange(10) for _ in range(3)]
            kind = 0 if x[1] > 6 else 1 if x[2] > 4 else 2
            lines.append(f"{[int(kind == k) for k in range(3)]} kind(a) :- {x} features(a).")
        self.assertIn("'features[1] > 6.5'", self.find({"examples": "\n".join(lines)}))
        self.assertEqual(self.score("accuracy"), 1)

    def test_files_without_a_folder(self):
        self.write("facts.txt", ", ".join(f"{'ab'[n % 2]}(n{n})" for n in range(40)) + ".")
        self.write("asked.txt", "".join(f"{n % 2} q(n{n})." for n in range(40)))
        self.lrnnc("learn", "facts.txt", "asked.txt", "-o", "found.lrnn")
        self.assertEqual(self.rules((self.folder / "found.lrnn").read_text()), ["q(A) :- *b(A)."])


class Weighted(Free):
    def test_noise_gives_the_true_rule_at_any_thread_count(self):
        text = scenes(
            0, 200, lambda blocks, contacts, draw: int(red_on_cube(blocks, contacts) != (draw.random() < 0.1))
        )
        found = [self.find({"examples": text}, "--threads", threads) for threads in ((1, 3) if FULL else (3,))]
        self.assertEqual(found[0], found[-1])
        self.assertEqual(
            [sorted(re.findall(r"(\w+)\(", rule)) for rule in self.rules(found[0])], [["colour", "cube", "touches"]]
        )

    def test_numbers_with_a_rule_that_counts(self):
        def examples(seed):
            draw, lines = random.Random(seed), []
            for _ in range(80):
                atoms = [draw.choice("cno") for _ in range(draw.randint(2, 9))]
                value = 2 * atoms.count("c") - 3 * ("o" in atoms) + draw.gauss(0, 0.3)
                lines.append(f"{value:.2f} q :- {', '.join(f'{kind}(a{n})' for n, kind in enumerate(atoms))}.")
            return "\n".join(lines)

        found = self.find({"examples": examples(0), "valExamples": examples(1)})
        self.assertIn("q :- c(_). [aggregation=count]", self.rules(found))
        reported = float(re.search(r"validation R2 (\S+),", found)[1])
        self.assertAlmostEqual(self.score("r2", self.data / "valExamples.txt"), reported, delta=0.002)
        self.assertGreater(reported, 0.97)

    def test_thresholds_get_fine_and_read_values_as_the_template_does(self):
        def examples(seed):
            draw, lines = random.Random(seed), []
            for _ in range(200):
                stamp, twice = 2**23 + draw.randrange(100), [draw.randrange(2) for _ in range(2)]
                value = 5 * (stamp > 2**23 + 43) + 3 * max(twice) + draw.gauss(0, 0.1)
                lines.append(f"{value:.3f} q :- {stamp} stamp, [{twice[0]},0] v, [{twice[1]},0] v.")
            return "\n".join(lines)

        self.find({"examples": examples(0), "valExamples": examples(1)})
        self.assertGreater(self.score("r2", self.data / "valExamples.txt"), 0.99)

    def test_pure_noise_gives_no_rule(self):
        for seed in range(30 if FULL else 3):
            draw = random.Random(seed)
            rows = ([f"{name}(a)" for name in "abcdef" if draw.random() < 0.5] for _ in range(60))
            text = "\n".join(f"{draw.randrange(2)} q(a) :- {', '.join(['all(a)', *facts])}." for facts in rows)
            self.assertEqual(self.rules(self.find({"examples": text})), [], seed)

    def test_an_interrupt_leaves_a_theory(self):
        self.write(
            "e.txt", scenes(0, 500, lambda _, __, draw: draw.randrange(2)) + "\n1 q :- wide(1,2,3,4,5,6,7,8,9,0,1,2,3)."
        )
        command = [support.LRNNC, "learn", "e.txt", "-o", "early.lrnn"]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True) as running:
            self.assertIn("'wide/13' is left out", running.stderr.readline())
            running.send_signal(signal.SIGINT)
            self.assertIn("interrupted; keeping the best theory", running.stderr.read())
        self.assertEqual(running.returncode, 0)
        self.lrnnc("early.lrnn", "--check", "-Werror")


class Times(Free):
    """An order before the check makes its target true, and an order after it gives that away."""

    KNOWN = "ordered(X) :- checks_user_id(X,P), day(X,C), orders_user_id(R,P), placed(R,T), @lt(T,C)."

    def imported(self, split):
        draw = random.Random(0)
        rows = [(n, draw.random() < 0.5, draw.random() < 0.1) for n in range(1, 121)]
        checks = [f"{n},{n},{n},{'yes' if early != flips else 'no'}" for n, early, flips in rows]
        orders = [f"{n},{n - 1},early" for n, early, _ in rows if early]
        orders += [f"{n},{n + 1},late" for n, early, flips in rows if early != flips]
        self.write("db/users.csv", "\n".join(["id", *(str(n) for n, *_ in rows)]))
        self.write("db/checks.csv", "\n".join(["id,user_id,day,buys", *checks]))
        self.write("db/orders.csv", "\n".join(["user_id,placed,kind", *orders]))
        times = ("--time", "checks.day", "--time", "orders.placed")
        self.lrnnc("import", "db", "--target", "buys", *times, "--split", split, "-o", self.id())
        return self.id()

    def test_only_given_rules_read_the_facts(self):
        data = self.imported("70,30,0")
        self.assertIn("would see the future", self.lrnnc("learn", data, "-o", "found.lrnn", status=1).stderr)
        for forms in "", "#for Q: buys(X) :- Q(X).\n#for Q, R, C: buys(X) :- Q(X), R(X,C).":
            self.write("known.lrnn", f"{self.KNOWN}\n{forms}")
            self.lrnnc("learn", "known.lrnn", data, "-o", "found.lrnn")
            (rule,) = self.rules((self.folder / "found.lrnn").read_text())
            self.assertRegex(rule, r"^buys\(.\) :- [*!]ordered\(.\)\.$")

    def test_no_rule_reads_a_row_with_a_later_cut_off(self):
        """Otherwise the customer's next check tells whether she has bought anything since."""
        times = ("--time", "checks.as_of", "--time", "orders.placed", "--split", "30,20,50")
        self.lrnnc("import", support.ROOT / "examples/shop", "--target", "leaves", *times, "-o", "shop")
        known = "bought(X,R) :- checks_customer_id(X,P), as_of(X,C), orders_customer_id(R,P), placed(R,T), @lt(T,C)."
        self.write("known.lrnn", known)
        self.lrnnc("learn", "known.lrnn", "shop", "--rules", 1, "-o", "found.lrnn")
        self.assertNotRegex((self.folder / "found.lrnn").read_text(), r"bought\([B-W_]")
        self.write("known.lrnn", f"{known}\n#for Q: leaves(X) :- Q(Y,R), !bought(X,R), checks(X).")
        self.assertIn("tell the future", self.lrnnc("learn", "known.lrnn", "shop", "-o", "x.lrnn", status=1).stderr)

    def test_folds_are_refused(self):
        self.write("known.lrnn", self.KNOWN)
        words = ("learn", "known.lrnn", self.imported("80,0,20"), "-o", "found.lrnn")
        self.assertIn("do not go forward in time", self.lrnnc(*words, status=1).stderr)
        self.lrnnc(*words, "--folds", 0)


class Graphs(Free):
    def triples(self):
        """People mostly have the country of their town, and speak a language by their country."""
        draw, triples = random.Random(0), []
        triples += [(f"town{n}", "in", f"land{n % 6}") for n in range(30)]
        for n in range(240):
            town = draw.randrange(30)
            land = town % 6 if draw.random() < 0.9 else draw.randrange(6)
            triples += [(f"p{n}", "born", f"town{town}"), (f"p{n}", "citizen", f"land{land}")]
            triples += [(f"p{n}", "speaks", f"tongue{land // 2}")]
        draw.shuffle(triples)
        held_out = [triple for triple in triples[:120] if triple[1] in ("citizen", "speaks")]
        return [triple for triple in triples if triple not in held_out], held_out

    def check(self, fact, query):
        known, held_out = self.triples()
        files = {"examples": ",\n".join(fact.format(*triple) for triple in known) + "."}
        for name, listed in ("trainQueries", known), ("valQueries", held_out):
            files[name] = "".join(f"1 {query.format(*triple)}.\n" for triple in listed)
        found = self.find(files, "--threads", 1)
        self.assertEqual(found, self.find(files, "--threads", 3))
        self.assertRegex(found, r"(?m)^\d\S* path\(\w*citizen, born,to, in,to\)\.")
        self.assertRegex(found, r"(?m)^\d\S* tail_is\(\w*speaks,tongue1, citizen,to,land2\)\.")
        reported = float(re.search(r"validation MRR (\S+)\.", found)[1])
        model, asked = self.build(), [self.data / f"{name}.txt" for name in ("examples", "valQueries", "trainQueries")]
        scores = model.json("eval", *asked[:2], "--known", asked[2], "--rank")[0]
        self.assertGreater(scores["mrr"], 1.3 * scores["baseline_mrr"])
        return model, reported, scores["mrr"]

    def test_triples_rank_as_reported_and_have_proofs(self):
        model, reported, scored = self.check("triple({0},{1},{2})", "holds({0},{1},{2})")
        self.assertAlmostEqual(reported, scored, delta=0.005)
        proofs = support.run(self.folder / "found", "explain", self.data / "examples.txt", self.data / "valQueries.txt")
        self.assertRegex(proofs.stdout, r"step\(p\d+, ?born, ?to, ?town\d+\)")
        self.assertGreater(
            model.json("train", self.data, "--epochs", 1, "--negatives", 4, "-o", "w")[0]["validation"]["mrr"],
            0.9 * scored,
        )

    def test_a_predicate_for_each_relation(self):
        self.check("{1}({0},{2})", "is_{1}({0},{2})")
