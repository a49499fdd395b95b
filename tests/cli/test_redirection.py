"""An output to /dev/stdout takes its place in the stream, even if the shell has redirected that to a file."""

import support


class Redirection(support.TestCase):
    def test_what_comes_before_and_after_is_kept(self):
        self.write("forms.lrnn", "#for P, Q: P(X) :- Q(X).\n")
        self.write("d.txt", "".join(f"{i % 2} t(a) :- {'vu'[i % 2]}(a), k{i}(b).\n" for i in range(20)))
        self.lrnnc("learn", "forms.lrnn", "d.txt", "-o", "found")
        script = '{ echo before; "$0" learn forms.lrnn d.txt -o /dev/stdout; echo after; } > out'
        support.run("sh", "-c", script, support.LRNNC, cwd=self.folder)
        found = (self.folder / "found").read_text()
        self.assertEqual((self.folder / "out").read_text(), f"before\n{found}after\n")
