"""-O0 trains as the default level does, also where the loss depends on a query's last function."""

import support

# Without its logit, the second example's saturated output would give no gradient.
EXAMPLES = "1 {0} :- 0.5 a(x), 0.25 a(y), b(x), b(y).\n0 {0} :- 40 a(x), 30 a(y), b(x), b(y).\n"
TEMPLATE = """[preset=linear, optimizer=sgd, lr=0.001, epochs=2]
largest :- 1 a(X), b(X). [transformation=sigmoid, aggregation=max]
inner :- 1 a(X).
inner/0 [transformation=sigmoid]
<1> handed_on :- inner.
"""


class LastFunction(support.TestCase):
    def test_both_levels_find_a_sigmoid_under_a_maximum_or_a_weight_of_one(self):
        models = self.compile(TEMPLATE, "--double"), self.compile(TEMPLATE, "--double", "-O0", name="plain")
        for query in "largest", "handed_on":
            with self.subTest(query):
                self.write("examples.txt", EXAMPLES.format(query))
                values = []
                for model in models:
                    self.assertIn("--loss xent", model.run("train", "examples.txt", "-o", "w").stderr)
                    values.append(model.values("examples.txt", "--weights", "w"))
                self.assert_close(values[0], values[1], 1e-12)
