"""Text of a template that would be dropped or misread is an error at its line."""

import support


class DroppedText(support.TestCase):
    def assert_error(self, place, cause, template, name="t.lrnn"):
        self.write(name, template)
        said = self.lrnnc(name, "--check", "-Wno-no-effect", status=1).stderr
        self.assertRegex(said, rf"(?m)^{place}: error: .*{cause}")

    def test_a_comment_that_is_never_closed(self):
        for place, template in (
            ("2:1", "q :- a.\n/* old\nq :- b.\n"),
            ("2:1", "q :- a.\n/* old /* older */\nq :- b.\n"),
            ("2:9", "#let n = 1\nq :- a. /* old\nq :- b#n.\n"),
            ("2:12", "q :- a.\n#let n = 1 /* old\nq :- b#n.\n"),
            ("3:9", "q :- a.\n#if false:\n    r.  /* old\nq :- b.\n"),
            ("3:8", "q :- a.\n#for i in 1..2:\n    r. /* old\nq :- b.\n"),
        ):
            with self.subTest(template):
                self.assert_error(f"t.lrnn:{place}", "never closed", template)

    def test_a_comment_ends_in_the_file_that_opens_it(self):
        self.write("open.txt", "q :- b.\n/* old\nq :- c.\n")
        self.assert_error("open.txt:2:1", "never closed", "import open.txt\nq :- a. /* new */\n")
        self.write("part.txt", "q :- b.\n")
        self.assert_error("t.lrnn:1:17", "never closed", "import part.txt /* old\nq :- a.\n")
        self.assert_error("t.txt:2:9", "never closed", "[preset=tanh]\nq :- a. /*\n", name="t.txt")

    def test_options_and_presets_after_the_first_statement(self):
        self.assert_error("t.lrnn:1:10", "'epochs' .* first statement", "q :- a. [epochs=5]")
        self.assert_error("t.lrnn:1:10", "'preset' .* first statement", "q :- a. [preset=linear]")
        self.write("linear.txt", "[preset=linear]\nq :- a.\n")
        self.assert_error("linear.txt:1:2", "first statement", "[preset=tanh]\nimport linear.txt\n")

    def test_a_later_preset_may_agree(self):
        self.write("linear.txt", "[preset=linear]\nq :- a.\n")
        self.write("t.lrnn", "[preset=linear]\nimport linear.txt\nimport linear.txt\n")
        self.assertIn("preset linear", self.lrnnc("t.lrnn", "--dump", "checked").stdout)

    def test_what_neuralogic_passes_over_is_an_error_only_in_a_lrnn_file(self):
        twice = "q/0 [activation=relu, transformation=tanh]"
        for mistake in "p(a), p(b).", "q/0 [aggregation=sum]", "q 0.5", "q :- 2 * b, a.", twice:
            with self.subTest(mistake):
                template = f"[preset=linear]\nq :- a.\n{mistake}\n"
                self.assert_error(r"t.lrnn:3:\d+", "", template)
                self.write("t.txt", template)
                self.assertIn("[-Wno-effect]", self.lrnnc("t.txt", "--check").stderr)
