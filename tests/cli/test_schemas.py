"""What the front end adds, from the command line to a trainer's predictions."""

import support

EMBEDDINGS = """\
[preset=linear]
#let width = 1
{#width} @embed_w(W) :- *word(_, W).
{#width} @embed_v(W) :- 2 word(_, W).
{1,#width} score :- embed_w(W), embed_v(W), 1.
"""


class Schemas(support.TestCase):
    def test_a_schema_over_the_sample_predicts_like_its_rules(self):
        self.write("molecules.txt", "q :- bond(a,b,e), o(a), 'Cl'(b), 2=(e).\nq :- bond(a,b,e), o(a), o(b).")
        template = "[preset=linear]\n#let w = 1\n#for t in types(bond/3, 2): #{w * 2} q :- #t(X). [aggregation=sum]"
        model = self.compile(template, "--data", "molecules.txt", "-D", "w=1.5")
        self.assert_close(model.values("molecules.txt"), [[6], [6]])

    def test_a_listing_gives_unseen_embeddings_the_same_values(self):
        self.write("seen.txt", "1 score :- word(1,a), word(2,b).")
        self.write("new.txt", "1 score :- word(1,a), word(2,z).")
        model = self.compile(EMBEDDINGS, "-Dwidth=2", name="embeddings")
        model.run("train", "seen.txt", "--epochs", 3, "-o", "w")
        listed = self.compile(model.run("weights", "--weights", "w").stdout, "-Werror", name="listed")
        self.assert_close(listed.values("new.txt"), model.values("new.txt", "--weights", "w"))
