"""Streaming and the cache. With a cache, `predict` and `eval` work on a whole dataset, so each checks the other."""

import gzip
import os
import random
import re
import shutil
import subprocess

import support

TEMPLATE = """[preset=tanh, random-weights=true]
{2} @embed_word(W) :- *word(W).
{2} size(X) :- f(X).
{1,2} q :- size(X).
{1,2} q :- embed_word(W).
{3,2} kind :- size(X).
{1,2} each(X) :- size(X).
q/0 [activation=sigmoid]
kind/0 [activation=softmax]
"""
PLAIN = "".join(line for line in TEMPLATE.splitlines(keepends=True) if "embed" not in line)
MANY = 200_000


def facts(draw, number):
    sizes = ", ".join(f"{draw.random():.6f} f(x{i})" for i in range(draw.randint(1, 3)))
    return f"{sizes}, word(w{number}), word(w{draw.randrange(50)})"


def label(draw, kind):
    one_hot = ["[1,0,0]", "[0,1,0]", "[0,0,1]"]
    return {
        "classes": f"{draw.randint(0, 1)} q",
        "one-hot": f"{draw.choice(one_hot)} kind",
        "numbers": f"{draw.random():.3f} q, {draw.random():.3f} each(X)",
        "mixed": f"{draw.randint(0, 1)} each(x2), {draw.choice(one_hot)} kind, ? word(w3), 0 typo(X)",
    }[kind]


class Scale(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.plain = cls.compile(PLAIN, name="plain")
        cls.embedded = cls.compile(TEMPLATE, name="embedded")
        cls.small = cls.data("small", 40)["labels"]
        cls.embedded.run("train", *cls.small, "--epochs", 2, "-o", "trained")

    def setUp(self):
        self.cache = self.folder / "cache" / "nested"
        shutil.rmtree(self.cache.parent, ignore_errors=True)

    @classmethod
    def data(cls, name, count, kind="classes"):
        """The same synthetic examples and queries in each way of pairing them. Links come in reverse."""
        draw = random.Random(count)
        rows = [(number, facts(draw, number), label(draw, kind)) for number in range(count)]
        files = {
            "labelled": "".join(f"{q} :- {f}.\n" for _, f, q in rows),
            "examples": "".join(f"{f}.\n" for _, f, _ in rows),
            "queries": "".join(f"{q}.\n" for _, _, q in rows),
            "linked": "".join(f"m({n}) :- {f}.\n" for n, f, _ in rows),
            "links": "".join(f"m({n}) :- {q}.\n" for n, _, q in reversed(rows)),
        }
        for role, text in files.items():
            cls.write(f"{name}.{role}", text)
        ways = {"labels": ["labelled"], "position": ["examples", "queries"], "links": ["linked", "links"]}
        return {way: [f"{name}.{role}" for role in roles] for way, roles in ways.items()}

    def printed(self, model, *arguments, **options):
        done = model.run(*arguments, **options)
        return done.stdout, [line for line in done.stderr.splitlines() if "warning" in line or "error" in line]

    def assert_same(self, got, wanted):
        self.assertEqual(got[1], wanted[1])
        self.assertTrue(got[0] == wanted[0], "the output differs")  # a diff of this much would take minutes

    def cached(self):
        return sorted(path.name for path in self.cache.iterdir())

    def limited(self, limit, model, *arguments, status=0):
        script = f'ulimit {limit}; exec "$@"'
        return support.run("sh", "-c", script, "sh", model.path, *arguments, cwd=self.folder, status=status)

    # ---- Streaming ----

    def test_streams_give_what_a_dataset_gives(self):
        models = [(self.plain, []), (self.embedded, []), (self.embedded, ["--weights", "trained"])]
        for kind in ("classes", "one-hot", "numbers", "mixed"):
            for (way, files), (model, weights) in zip(self.data(kind, 3000, kind).items(), models, strict=True):
                for command in ("predict", "eval"):
                    with self.subTest(kind=kind, way=way, command=command):
                        words = (command, *files, *weights, "--json")
                        wanted = self.printed(model, *words, "--cache", self.cache)
                        for threads in (1, 3):
                            self.assert_same(self.printed(model, *words, "--threads", threads), wanted)
            models.append(models.pop(0))

    def test_gzip_and_pipes_give_the_same(self):
        examples, queries = self.data("piped", 3000)["position"]
        wanted = self.plain.run("predict", examples, queries).stdout
        texts = [(self.folder / name).read_text() for name in (examples, queries)]
        packed = [self.write(f"{i}.gz", gzip.compress(text.encode())) for i, text in enumerate(texts)]
        self.assertEqual(self.plain.run("predict", *packed).stdout, wanted)
        self.assertEqual(self.plain.run("predict", "-", queries, stdin=texts[0]).stdout, wanted)
        self.assertEqual(self.plain.run("predict", examples, "-", stdin=texts[1]).stdout, wanted)

    def test_many_examples_fit_in_little_memory(self):
        ways = self.data("many", MANY)
        limit = ("--threads", 2, "--max-memory")
        failed = self.plain.run("train", *ways["labels"], *limit, "16M", "-o", "unmade", status=1)
        self.assertIn("--max-memory", failed.stderr)
        rows = self.plain.run("predict", *ways["position"], *limit, "2M").stdout.splitlines()
        self.assertEqual(len(rows), MANY)
        self.assertTrue(self.plain.run("predict", *ways["links"], *limit, "12M").stdout.splitlines() == rows[::-1])
        words = ("eval", *ways["labels"], "--weights", "trained", "--json")
        streamed = self.printed(self.embedded, *words, *limit, "12M")
        seen = set(re.findall(r"w\d+", (self.folder / self.small[0]).read_text()))
        self.assertIn(f"{MANY - len(seen)} embedded atoms were never seen", streamed[1][-1])
        self.assert_same(streamed, self.printed(self.embedded, *words, "--cache", self.cache))
        failed = self.plain.run("eval", *ways["labels"], env={"TMPDIR": "absent"}, status=1)
        self.assertIn("temporary file in absent", failed.stderr)

    def test_rows_stop_just_before_a_faulty_example(self):
        lines = (self.folder / self.data("faulty", 6000)["labels"][0]).read_text().splitlines(keepends=True)
        wanted = self.plain.run("predict", self.write("sound", "".join(lines[:2500]))).stdout
        lines[2500] = lines[4000] = "1 q :- f(.\n"
        for threads in (1, 4):
            done = self.plain.run("predict", self.write("bad", "".join(lines)), "--threads", threads, status=1)
            self.assertIn("bad:2501:10: error", done.stderr)
            self.assertTrue(done.stdout == wanted)

    def test_a_warning_that_is_an_error_lets_no_row_out(self):
        self.assertEqual(self.plain.run("predict", *self.small, "-Werror=unread-predicate", status=1).stdout, "")
        wanted = self.plain.run("predict", *self.small).stdout
        self.assertEqual(self.plain.run("predict", *self.small, "-Werror=missing-predicate").stdout, wanted)

    def test_answers_an_example_before_the_next_has_come(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["timeout", "60", self.plain.path, "predict", "-"], text=True, **pipes) as child:
            for number in (1, 2):
                print("q :- f(a).", file=child.stdin, flush=True)
                self.assertRegex(child.stdout.readline(), rf"^{number}\tq\t")

    def test_faults_of_pairing_are_placed_far_into_a_file(self):
        ways = self.data("paired", 5000)
        for way, kept, extra, message in [
            ("position", 4000, "", r"more:4000:1: error: .* has 4000 and paired.examples has 5000"),
            ("position", 5000, "% one more\n  1 q. 0 q.", r"more:5002:3: error: .* has 5002 and paired.examples"),
            ("links", 5000, "m(1) :- 1 q. m(x) :- 1 q.", r"more:5001:14: error: no example .* the link m\(x\)"),
            ("links", 5000, "m(1) :- 1 q. m(2) :- [1,2] q.", r"more:5001:22: error: this target has 2 elements"),
        ]:
            lines = (self.folder / ways[way][1]).read_text().splitlines(keepends=True)
            self.write("more", "".join(lines[:kept]) + extra)
            self.assertRegex(self.plain.run("eval", ways[way][0], "more", status=1).stderr, message)

    # ---- The cache ----

    def trained(self, *arguments, **options):
        printed = self.printed(self.embedded, "train", *arguments, "--epochs", 2, "--json", "-o", "new", **options)
        return (printed[0], (self.folder / "new").read_bytes()), printed[1]

    def test_training_is_the_same_cold_and_warm(self):
        files = self.data("cached", 500, "mixed")["links"]
        for start in ([], ["--weights", "trained"]):  # which moves the embedded atoms
            wanted = self.trained(*files, *start)
            self.assertTrue(wanted[1])
            self.assert_same(self.trained(*files, *start, "--cache", self.cache), wanted)
            inodes = {path.stat().st_ino for path in self.cache.iterdir()}
            self.assert_same(self.trained(*files, *start, "--cache", self.cache), wanted)
            self.assertEqual({path.stat().st_ino for path in self.cache.iterdir()}, inodes)
        self.assertEqual(len(self.cached()), 2)

    def test_the_key_is_the_content(self):
        def check(model, name, text, count):
            path = self.write(name, text)
            os.utime(path, (0, 0))
            wanted = self.printed(model, "predict", name)
            self.assert_same(self.printed(model, "predict", name, "--cache", self.cache), wanted)
            self.assertEqual(len(self.cached()), count)

        check(self.plain, "one", "q, kind(a) :- 0.1 f(a), g(a).", 1)
        check(self.plain, "two", "q, kind(a) :- 0.1 f(a), g(a).", 1)
        self.assertIn("needs a target", self.plain.run("eval", "one", "--cache", self.cache, status=1).stderr)
        check(self.plain, "one", "q, kind(a) :- 0.2 f(a), g(a).", 2)
        self.lrnnc("plain.lrnn", "-O0", "-o", "unoptimised")
        check(support.Trainer(self.folder / "unoptimised"), "one", "q, kind(a) :- 0.2 f(a), g(a).", 3)

    def test_a_damaged_file_is_rebuilt(self):
        words = ("predict", *self.small, "--cache", self.cache)
        wanted = self.printed(self.plain, *words)
        (path,) = self.cache.iterdir()
        whole = path.read_bytes()
        self.embedded.run(*words)
        (foreign,) = set(self.cache.iterdir()) - {path}
        flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole) - 1, 0, -997)]
        for damaged in [b"", whole[:-1], whole[: len(whole) // 2], whole + whole, foreign.read_bytes(), *flipped]:
            path.write_bytes(damaged)
            inode = path.stat().st_ino
            self.assert_same(self.printed(self.plain, *words), wanted)
            self.assertNotEqual(path.stat().st_ino, inode)

    def test_runs_at_once_share_a_folder(self):
        words = ["predict", *self.data("shared", 3000)["labels"]]
        wanted = self.plain.run(*words).stdout
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True, "cwd": self.folder}
        children = [subprocess.Popen([self.plain.path, *words, "--cache", self.cache], **pipes) for _ in range(4)]
        self.assertEqual([child.communicate()[0] == wanted for child in children], [True] * 4)
        self.assertEqual(len(self.cached()), 1)

    def test_what_a_killed_run_left_is_removed(self):
        words = [self.plain.path, "predict", "-", "--cache", self.cache]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            child.stdin.write(b"q :- f(a).\n" * 100_000)  # more than a pipe holds, so it has begun
            child.stdin.flush()
            (unfinished,) = self.cached()
            self.plain.run("predict", *self.small, "--cache", self.cache)
            self.assertIn(unfinished, self.cached())
            child.kill()
        self.embedded.run("predict", *self.small, "--cache", self.cache)
        self.assertEqual([name.partition(".")[2] for name in self.cached()], ["networks"] * 2)

    def test_a_full_disk_is_an_error_that_leaves_nothing(self):
        done = self.limited("-f 4", self.plain, "eval", *self.small, "--cache", self.cache, status=1)
        self.assertIn("cannot keep the cache there: File too large", done.stderr)
        self.assertEqual(self.cached(), [])
        self.assertIn("Not a directory", self.plain.run("eval", *self.small, "--cache", "trained", status=1).stderr)

    def test_a_pipe_is_mapped_but_not_kept(self):
        text = (self.folder / self.small[0]).read_text()
        self.assert_same(self.trained("-", "--cache", self.cache, stdin=text), self.trained("-", stdin=text))
        self.assertEqual(self.cached(), [])

    def test_networks_may_exceed_memory(self):
        words = ("train", "large", "--epochs", 1, "--threads", 2)
        body = ", ".join(f"0.{i}7 f({i})" for i in range(300))
        self.write("large", "".join(f"{i % 2} q :- {body}.\n" for i in range(3000)))
        self.plain.run(*words, "--max-memory", "8M", "-o", "unmade", status=1)
        self.plain.run(*words, "-o", "wanted")
        for _ in range(2):
            self.plain.run(*words, "--max-memory", "8M", "--cache", self.cache, "-o", "got")
            self.assertEqual((self.folder / "got").read_bytes(), (self.folder / "wanted").read_bytes())
