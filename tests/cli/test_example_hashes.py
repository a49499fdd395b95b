"""The hashes that tell equal examples, for splits and for weights files."""

import os
import shlex

import support

TEMPLATE = """\
[preset=linear]
{2} @embed_word(W) :- *word(_, W).
{1, 2} q(X) :- *word(X, W), embed_word(W).
1 q(X) :- f(Y), *e(Y, X).
1 q(X) :- colour(X, red).
"""


def ring(*names: str) -> str:
    return ", ".join(f"e({a}, {b})" for a, b in zip(names, names[1:] + names[:1], strict=True))


class Hashes(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("model.lrnn", TEMPLATE)
        compiler = shlex.split(os.environ.get("CC", "cc"))
        flags = (f"-I{support.ROOT / 'runtime'}", *shlex.split(cls.lrnnc("--cflags", "--libs").stdout), "-O0")
        for name, options in {"client": (), "other": ("--double", "-O0")}.items():
            cls.lrnnc("model.lrnn", *options, "-o", f"{name}.c")
            support.run(
                *compiler, f"{name}.c", support.ROOT / "tests/cli/hash_client.c", *flags, "-o", name, cwd=cls.folder
            )

    def rows(self, *words, client="client"):
        return [line.split() for line in support.run(f"./{client}", *words, cwd=self.folder).stdout.splitlines()]

    def compare(self, first, second):
        """Whether the facts are the same, and whether the forms are."""
        self.write("pair.txt", f"1 q(a) :- {first}.\n0 q(z) :- {second}.\n")
        ours, theirs = self.rows("pair.txt")
        return ours[0] == theirs[0], ours[1] == theirs[1]

    def test_order_spelling_and_repeats_do_not_matter(self):
        again = "note(b), 1.0 e('a',b), <.5> f(a), e(a, b), 1 note(b)"
        self.assertEqual(self.compare("0.5 f(a), e(a, b), note(b)", again), (True, True))

    def test_renamed_constants_keep_the_form(self):
        first = "0.5 f(a), e(a, b), colour(b, red), word(a, cat), note(a, b, c)"
        second = "note(z, 7, x), word(z, cat), colour(7, red), e(z, 7), 0.5 f(z)"
        self.assertEqual(self.compare(first, second), (False, True))

    def test_what_differs_has_another_form(self):
        for first, second in (
            ("0.5 f(a)", "0.25 f(a)"),
            ("1 f(a), 2 f(b)", "1.5 f(a), 1.5 f(b)"),
            ("f(a), e(a, b)", "f(a), e(b, a)"),
            ("e(a, a)", "e(a, b)"),
            ("colour(a, red)", "colour(a, blue)"),
            ("word(a, cat), word(z, cat)", "word(a, dog), word(z, dog)"),
            ("f(cat:a)", "f(dog:a)"),
            ("f(a), [1, 2] note(a)", "f(a), [2, 1] note(a)"),
            ("f(a), sunny", "f(a), rainy"),
            (f"f(1), f(4), {ring(*'12345678')}", f"f(1), f(5), {ring(*'12345678')}"),
        ):
            with self.subTest(first):
                self.assertEqual(self.compare(first, second), (False, False))

    def test_hashes_never_change_with_the_path_or_the_version(self):
        """Weights files hold them."""
        self.write("one.txt", "? q(b) :- 0.1 f(b), e(a, b), [2, 0] unread(a).")
        wanted = [["7bdbd20335ab5d29", "cf0927ae8b3630e9", "0"]]
        for words in ((), ("one.txt",), ("one.txt", "cache"), ("one.txt", "cache")):
            self.assertEqual(self.rows(*words), wanted)
            self.assertEqual(self.rows(*words, client="other"), wanted)

    def test_stated_queries(self):
        self.write(
            "stated.txt",
            "f(a), q(a), q(b), q(c), note(a), note(b) :- f(a), q(a), q(b), e(a, b), e(b, a), f(b), q(c), note(a).",
        )
        for _ in range(2):
            self.assertEqual([row[2] for row in self.rows("stated.txt", "cache")], list("100110"))
