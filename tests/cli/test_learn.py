"""`lrnnc learn`: what it finds, that the template it writes is the model that it scored, and what it refuses."""

import itertools
import json
import random
import re
import signal
import subprocess

import support

CHAINS = "#for P, Q, R:\n  P(X,Y) :- Q(X,Y).\n  P(X,Y) :- Q(X,Z), R(Z,Y).\n"
QUICK = {"CFLAGS": "-O0"}


def forest(draw, size):
    """Facts of a random forest with two kinds of edge, and its edges."""
    edges = {(draw.randrange(max(child - 6, 0), child), child) for child in range(3, size)}
    return ", ".join(f"{draw.choice(['left', 'right'])}({a},{b})" for a, b in sorted(edges)) + ".", edges


def chain(first, second):
    return {(a, c) for a, b in first for link, c in second if b == link}


def closure(edges):
    return edges if chain(edges, edges) <= edges else closure(edges | chain(edges, edges))


class Learning(support.TestCase):
    def learn(self, metarules, files, *options, status=0):
        """Leaves the data in `self.data`, and returns the template or, after a failure, the messages."""
        self.data = self.folder / self.id()
        for name, text in files.items():
            self.write(f"{self.id()}/{name}.txt", text)
        self.write("meta.lrnn", metarules)
        done = self.lrnnc("learn", "meta.lrnn", self.data, *options, "-o", "found.lrnn", status=status)
        return done.stderr if status else (self.folder / "found.lrnn").read_text()

    def bodies(self, template):
        return sorted(re.findall(r"(?m)^(?:\S+ )?(\S+ :- .*)", template))

    def build(self):
        self.lrnnc("found.lrnn", "-Werror", "-o", "found", env=QUICK)
        return support.Trainer(self.folder / "found")


class Finding(Learning):
    def pairs(self, concept, noise=0.0, seed=0):
        draw = random.Random(seed)
        facts, edges = forest(draw, 40)
        true, pairs = concept(edges), itertools.product(range(40), repeat=2)
        queries = (f"{int(((a, b) in true) != (draw.random() < noise))} q({a},{b})." for a, b in pairs)
        return {"examples": facts, "queries": "\n".join(queries)}

    def test_invents_a_predicate_despite_noise(self):
        found = self.learn("#invent 1\n" + CHAINS, self.pairs(lambda edges: chain(edges, edges), 0.05))
        wanted = ["invented1(X,Y) :- *left(X,Y).", "invented1(X,Y) :- *right(X,Y)."]
        self.assertEqual(self.bodies(found), [*wanted, "q(X,Y) :- *invented1(X,Z), *invented1(Z,Y)."])

    def test_invents_nothing_unless_asked(self):
        found = self.learn(CHAINS, self.pairs(lambda edges: chain(edges, edges)))
        sides = itertools.product(["left", "right"], repeat=2)
        self.assertEqual(self.bodies(found), [f"q(X,Y) :- *{a}(X,Z), *{b}(Z,Y)." for a, b in sides])

    def test_a_recursion_holds_on_deeper_data_and_trains_on(self):
        found = self.learn(CHAINS, self.pairs(closure, 0.05))
        self.assertEqual(len(self.bodies(found)), 3)
        facts, edges = forest(random.Random(1), 90)
        self.write("deep.txt", facts)
        self.write("all.txt", "q(X,Y).")
        model = self.build()
        true = {row["query"] for row in model.json("predict", "deep.txt", "all.txt") if row["value"][0] > 0.5}
        self.assertEqual(true, {f"q({a},{b})" for a, b in closure(edges)})
        self.assertGreater(model.json("train", self.data, "--epochs", 1, "-o", "w")[0]["train"]["accuracy"], 0.9)

    def test_follows_a_recursion_that_the_metarule_spells_out(self):
        numbers = "zero(0), " + ", ".join(f"next({n},{n + 1})" for n in range(20000)) + "."
        files = {"examples": numbers, "queries": "\n".join(f"{1 - n % 2} even({n})." for n in range(20001))}
        found = self.learn("#for Q, R:\n  even(X) :- Q(X).\n  even(X) :- Q(Y,X), R(Z,Y), even(Z).", files)
        self.assertEqual(self.bodies(found), ["even(X) :- *next(Y,X), *next(Z,Y), *even(Z).", "even(X) :- *zero(X)."])

    def test_keeps_to_the_budget_and_repeats(self):
        files = self.pairs(lambda edges: chain(edges, chain(edges, edges)), 0.1)
        runs = [self.learn("#invent 2\n" + CHAINS, files, "--rules", 3, "--seed", 5) for _ in range(2)]
        self.assertEqual(runs[0], runs[1])
        self.assertIn(len(self.bodies(runs[0])), (2, 3))

    def test_seldom_finds_a_rule_in_noise(self):
        found = [self.bodies(self.learn(CHAINS, self.pairs(lambda _: set(), 0.3, seed))) for seed in range(10)]
        self.assertLessEqual(sum(map(len, found)), 1)

    def test_orders_rules_by_effect_and_counts_their_support(self):
        rows = [("a", 1)] * 30 + [("b", 1)] * 10 + [("c", 0)] * 40
        examples = "\n".join(f"{label} q :- {name}(x), all(x)." for name, label in rows)
        found = self.learn("#for Q: q :- Q(X), !c(X).\n", {"examples": examples})
        self.assertRegex(
            found,
            r"% support 40 of 80, 40 of them true; without it, validation accuracy falls by 0.500\n\S+ q :- \*all",
        )
        found = self.learn("#for Q in [b, a]: q :- #Q(X).\n", {"examples": examples})
        self.assertEqual(re.findall(r"support (\d+) .* by (.*)", found), [("30", "0.375"), ("10", "0.125")])

    def test_a_target_with_only_true_queries_beside_another(self):
        facts, edges = forest(random.Random(0), 40)
        files = self.pairs(closure)
        files["queries"] += "".join(f"1 two({a},{b})." for a, b in sorted(chain(edges, edges)))
        found = self.learn(CHAINS, files | {"examples": facts})
        self.assertEqual(sum(body.startswith("two") for body in self.bodies(found)), 4)
        self.assertRegex(found, r"(?m)^two/2 -")

    def test_no_rule_gains_from_facts_that_restate_the_queries(self):
        draw = random.Random(0)
        pairs = draw.sample(list(itertools.permutations(range(80), 2)), 700)
        true, held_out, false = ([f"knows({a},{b})" for a, b in pairs[at : at + 200]] for at in (0, 250, 500))
        metarules = "#invent 1\n#for P, Q:\n  P(X,Y) :- Q(X,Y).\n  P(X,Y) :- Q(Y,X)."
        asked = "".join(f"1 is_{atom}." for atom in true[1:])
        for files, most in [
            ({"queries": asked}, 0.1),
            ({"queries": asked + "".join(f"0 is_{atom}." for atom in false)}, 0.6),
            ({"queries": asked[: asked.index(".", 999) + 1], "valQueries": f"1 is_{', 1 is_'.join(held_out)}."}, 0.1),
        ]:
            found = self.learn(metarules, files | {"examples": ",".join(true) + "."})
            self.assertLess(float(re.search(r"validation \w+ (\S+),", found)[1]), most, found)

    def test_a_synonym_is_no_restatement(self):
        files = {"examples": "father(a,b), father(c,d), father(b,e), mother(f,b), father(e,g)."}
        files["queries"] = "1 dad(a,b), 1 dad(c,d), 1 dad(b,e), 1 dad(e,g)."
        self.assertEqual(self.bodies(self.learn(CHAINS, files)), ["dad(X,Y) :- *father(X,Y)."])

    def test_never_reads_test_files(self):
        files = self.pairs(closure)
        self.assertEqual(self.learn(CHAINS, files), self.learn(CHAINS, files | {"testQueries": "not data("}))

    def test_an_interrupt_keeps_the_best_round(self):
        draw = random.Random(0)
        facts = ",".join(f"r{n % 9}({draw.randrange(60)},{draw.randrange(60)})" for n in range(900))
        queries = (f"{int(draw.random() < 0.5)} q({a},{b})." for a, b in itertools.product(range(60), repeat=2))
        self.write("e.txt", facts + ".")
        self.write("q.txt", "\n".join(queries))
        self.write("meta.lrnn", "#invent 3\n" + CHAINS)
        command = [support.LRNNC, "learn", "meta.lrnn", "e.txt", "q.txt", "-o", "early.lrnn"]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True) as running:
            next(line for line in running.stderr if "round 1: of" in line)
            running.send_signal(signal.SIGINT)
            self.assertIn("interrupted; keeping the best theory", running.stderr.read())
        self.assertEqual(running.returncode, 0)
        self.lrnnc("early.lrnn", "--check", "-Werror")


class Agreement(Learning):
    """The search has its own joins and its own model. The compiled template must give the score that it reports."""

    METARULES = """\
        large(X) :- size(X,S), @gt(S,5).
        near(X,Y) :- link(X,Y).
        near(X,Z) :- near(X,Y), link(Y,Z).
        alone(X) :- size(X,_), !link(X,_).
        'odd size'(S) :- size(_,S), @in(S,1,3,5,7,9).
        warm('Red').
        #for P, Q, R, C:
            P(X) :- Q(X).
            P(X) :- Q(X,C).
            P(X) :- Q(X,Y), R(Y).
            P(X) :- Q(X), !R(X,C).
            P(X) :- Q(X,Y), R(Y), @neq(X,Y). [aggregation=count]
    """

    def graphs(self, seed, label):
        draw, lines = random.Random(seed), []
        for _ in range(40):
            sizes, hues = [draw.randrange(10) for _ in range(6)], draw.choices(["'Red'", "blue", "7"], k=6)
            links = {(draw.randrange(6), draw.randrange(6)) for _ in range(5)}
            facts = [f"size(n{n},{sizes[n]}), hue(n{n},{hues[n]}), [1,{n}] sum(n{n})" for n in range(6)]
            facts += [f"link(n{a},n{b})" for a, b in sorted(links)]
            logits = [
                2 * sum(sizes[b] > 5 for a, b in closure(links) if a == n != b)
                + 2 * (hues[n] == "'Red'")
                - 2 * (sizes[n] % 2)
                - 2 * all(a != n for a, _ in links)
                + draw.gauss(0, 1)
                for n in range(6)
            ]
            queries = [f"{label(logit)} {name}(n{n})" for n, logit in enumerate(logits) for name in ("q", "'Q 2'")]
            lines.append(f"{', '.join(queries)} :- {', '.join(facts)}.")
        return "\n".join(lines)

    def check(self, label, key):
        files = {"examples": self.graphs(0, label), "valExamples": self.graphs(1, label)}
        found = self.learn(self.METARULES, files)
        for part in ("[aggregation=count]", "Background knowledge", "\n-", "'Q 2'(X)"):
            self.assertIn(part, found)
        scores = self.build().json("eval", self.data / "valExamples.txt")[0]
        self.assertAlmostEqual(scores[key], float(re.search(r"validation \w+ (\S+),", found)[1]), delta=0.005)
        self.assertGreater(scores[key], 0.8)

    def test_classes(self):
        self.check(lambda logit: int(logit > 0), "accuracy")

    def test_classes_from_minus_one(self):
        self.check(lambda logit: 1 if logit > 0 else -1, "accuracy")

    def test_values(self):
        self.check(lambda logit: round(100 + 10 * logit, 2), "r2")

    def test_a_query_about_a_constant_without_facts(self):
        lines = [f"{3 + n % 2} q(a), {3.1 + n % 3} q(nobody) :- {'p' if n % 2 else 'r'}(a)." for n in range(30)]
        text = "\n".join(lines)
        found = self.learn("#for Q: q(X) :- Q(X).", {"examples": text, "valExamples": text.replace("(a)", "(b)")})
        scores = self.build().json("eval", self.data / "valExamples.txt")[0]
        self.assertAlmostEqual(scores["r2"], float(re.search(r"validation R2 (\S+),", found)[1]), delta=0.001)

    def test_ranks_in_a_knowledge_base_whose_facts_are_its_training_queries(self):
        draw = random.Random(0)
        pairs = itertools.product(range(30), repeat=2)
        kinds = {"same": 0, "next": 1, "far": 2}
        triples = [f"{name}(e{a},e{b})" for a, b in pairs for name, step in kinds.items() if (a + step) % 6 == b % 6]
        draw.shuffle(triples)
        held_out, known = triples[:50], triples[50:250]
        files = {"examples": ",".join(known) + "."}
        for side, listed in (("train", known), ("val", held_out)):
            files[f"{side}Queries"] = "".join(f"1 is_{triple}.\n" for triple in listed)
        found = self.learn(CHAINS + "  P(X,Y) :- Q(Y,X).", files, "--rounds", 1)
        self.assertNotRegex(found, r"is_(\w+)\(X,Y\) :- \*\1\(X,Y\)")
        named = [self.data / f"{name}.txt" for name in ("examples", "valQueries", "trainQueries")]
        scores = self.build().json("eval", *named[:2], "--known", named[2], "--rank")[0]
        self.assertAlmostEqual(scores["mrr"], float(re.search(r"validation MRR (\S+),", found)[1]), delta=0.001)
        self.assertGreater(scores["mrr"], 3 * scores["baseline_mrr"], json.dumps(scores))


class Refusals(Learning):
    DATA = "1 q(a) :- p(a), [1,2] v(a).\n0 q(b) :- r(b,c)."

    def test_metarules(self):
        for metarules, message in {
            "#for P, Q: P(X,Y) :- Q(X,Y).": "examples.txt:1: error: no metarule has a head that fits 'q/1'",
            "P(X) :- Q(X).": "a metarule names its metavariables first",
            "#for Q: other(X) :- Q(X).": "meta.lrnn:1:9: error: no query asks 'other/1'",
            "#for Q: q(X) :- Q(Y).": "needs 'X' in a literal of the body",
            "#for Q: q(X) :- !Q(X).": "needs a literal in this rule",
            "#for Q: q(X) :- Q(X), Q(X,X).": "'Q' is used in two ways",
            "#for Q: q(X) :- Q(X), !q(X).": "a rule that negates cannot be recursive",
            "#for Q: q(X) :- Q(X). [aggregation=avg]": "takes the aggregation 'max'",
            "#for Q: q(X) :- Q(X), v(X). [aggregation=count]": "'v/1' has vectors",
            "#for Q: q(X) :- Q(cat:X).": "the search reads no types",
            "s(X) :- q(X).\n#for Q: q(X) :- Q(X).": "only its own rules can read it",
            "s(X) :- p(X), !s(X).\n#for Q: q(X) :- Q(X).": "'s/1' depends on its own negation",
            "q(z).\n#for Q: q(X) :- Q(X).": "takes no fact of it",
        }.items():
            with self.subTest(metarules):
                self.assertIn(message, self.learn(metarules, {"examples": self.DATA}, status=1))

    def test_data(self):
        for examples, message in {
            "1 q(a) :- p(a).\nq(b) :- p(a).": "examples.txt:2: error: the search needs each query ground",
            "1 q(X) :- p(a).": "examples.txt:1: error: the search needs each query ground",
            "[0,1] q(a) :- p(a).": "ask a predicate for each element",
            "1 q(a) :- q(a).": "'q/1' is asked here and stated as a fact too",
            "1 r :- p(a).": "all queries are true",
            "1 q(a) :- p(a": "examples.txt:1:",
        }.items():
            with self.subTest(examples):
                metarules = "#for P, Q:\n  P(X) :- Q(X).\n  P :- Q(X)."
                self.assertIn(message, self.learn(metarules, {"examples": examples}, status=1))

    def test_outputs_and_options(self):
        self.write("m.lrnn", "#for Q: q(X) :- Q(X).")
        self.write("e.txt", self.DATA)
        for arguments, status, message in [
            (("-o", "e.txt"), 1, "it is an input"),
            (("-o", "m.lrnn"), 1, "it is an input"),
            (("-o", "nowhere/f.lrnn"), 1, "cannot write"),
            ((), 2, "-o TEMPLATE"),
            (("-o", "f", "--rules", "0"), 2, "--rules needs a whole number from 1"),
            (("-o", "f", "--folds", "1"), 2, "one fold"),
            (("-o", "f", "--seconds", "1", "--rundz", "1"), 2, "unknown option '--rundz'"),
            (("a", "b", "-o", "f"), 2, "at most two files"),
        ]:
            with self.subTest(arguments):
                messages = self.lrnnc("learn", "m.lrnn", "e.txt", *arguments, status=status).stderr
                self.assertIn(message, messages)
                self.assertNotIn("round 1", messages)
        self.assertIn("--seconds", self.lrnnc("learn", "--help").stdout)


class Limits(Learning):
    def test_a_join_without_end_is_named_and_leaves_the_others_their_answer(self):
        facts = ", ".join(f"p({n})" for n in range(500))
        endless = "#for Q: q :- Q(A), Q(B), Q(C), Q(D), Q(E), @alldiff(...), @lt(E,A), @lt(A,E).\n"
        self.write("meta.lrnn", endless + "#for Q: q :- Q(A).")
        self.write("e.txt", f"1 q :- r(a), {facts}.\n" + "1 q :- r(a), p(1).\n0 q :- p(1).\n" * 20)
        messages = self.lrnnc("learn", "meta.lrnn", "e.txt", "--seconds", 1, "--threads", 2, "-o", "found.lrnn").stderr
        self.assertIn("meta.lrnn:1: ", messages)
        self.assertEqual(self.bodies((self.folder / "found.lrnn").read_text()), ["q :- *r(A)."])

    def test_a_metarule_with_too_many_instances_is_sampled(self):
        draw = random.Random(0)
        lines = []
        for number in range(40):
            facts = [f"r{draw.randrange(200)}(a)" for _ in range(30)] + ["key(a)"] * (number % 2)
            lines.append(f"{number % 2} q :- {', '.join(facts)}.")
        self.write("meta.lrnn", "#for A, B, C, D: q :- A(X), B(X), C(X), D(X).")
        self.write("e.txt", "\n".join(lines))
        messages = self.lrnnc("learn", "meta.lrnn", "e.txt", "-o", "found.lrnn").stderr
        self.assertIn("meta.lrnn:1: this metarule has too many matches, so it is sampled", messages)
        self.assertRegex((self.folder / "found.lrnn").read_text(), r" q :- .*key")

    def test_a_class_as_an_argument(self):
        facts = ", ".join(f"skin(f{n},{['green', 'yellow'][n % 2]})" for n in range(20)) + "."
        queries = "".join(f"{n % 2} state(f{n},ripe), {1 - n % 2} state(f{n},raw).\n" for n in range(20))
        forms = "#for Q, C:\n  state(X,ripe) :- Q(X,C).\n  state(X,raw) :- Q(X,C)."
        for metarules in forms, "":
            found = self.learn(metarules, {"examples": facts, "queries": queries})
            self.assertEqual(len(self.bodies(found)), 2, found)
            self.assertEqual(self.build().json("eval", self.data)[0]["accuracy"], 1)

    def test_rare_true_queries_are_scored_by_their_precision(self):
        draw = random.Random(0)
        facts = ", ".join(f"{'likely' if n < 100 else 'other'}(n{n})" for n in range(3000)) + "."
        queries = "".join(f"{int(draw.random() < (0.2 if n < 100 else 0.001))} q(n{n}).\n" for n in range(3000))
        found = self.learn("#for Q: q(X) :- Q(X).", {"examples": facts, "queries": queries})
        self.assertRegex(found, r"validation AUC-PR falls by 0\.(0[5-9]|[1-9])")
