"""The optional libraries, each against its own results."""

import warnings

import lrnn
import numpy as np
from common import GRAPH, NeuraLogicCase, TestCase, needs, paths

SAGE = """[preset=linear]
predict(I) :- $own={2,3} feature(I).
predict(I) :- $near={2,3} feature(J), *edge(J,I).
"""


@needs("torch")
class Torch(TestCase):
    def layer(self):
        from lrnn.torch import Layer

        return Layer(lrnn.compile(GRAPH, query="predict", double=True))

    def test_gradcheck_for_weights_and_facts(self):
        import torch

        torch.manual_seed(0)
        layer, data = self.layer(), paths(3)[0]
        names = [name for name, _ in layer.named_parameters()]

        def run(features, edges, *weights):
            values = {"feature": features, "edge": edges}
            return torch.func.functional_call(layer, dict(zip(names, weights, strict=True)), (data, values))

        features = torch.randn(9, 2, dtype=torch.float64)
        features[3:6] = features[:3]  # equal neurons, which are merged
        inputs = [features, torch.rand(2, dtype=torch.float64), *(weight.detach() for weight in layer.parameters())]
        self.assertTrue(torch.autograd.gradcheck(run, [tensor.clone().requires_grad_() for tensor in inputs]))

    def test_it_learns_inside_a_larger_network(self):
        import torch

        torch.manual_seed(0)
        (data, y), layer, encoder = paths(), self.layer(), torch.nn.Linear(2, 2, dtype=torch.float64)
        raw, targets = torch.tensor(data.facts[0].values), torch.tensor(y, dtype=torch.float64)
        optimizer = torch.optim.Adam([*layer.parameters(), *encoder.parameters()], 0.05)
        for _ in range(60):
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy(layer(data, {"feature": encoder(raw)}), targets)
            loss.backward()
            optimizer.step()
        self.assertLess(loss.item(), 0.3)
        self.assertGreater(encoder.weight.grad.abs().sum(), 0)
        self.assert_near(layer(data).detach().numpy(), layer.to_model().predict(data))

    def test_embedded_atoms_are_parameters(self):
        from lrnn.torch import Layer

        model = lrnn.compile(
            "{2} @embed_word(W) :- *word(W). <[[1, 2]]> q :- embed_word(W).", preset="linear", query="q"
        )
        layer = Layer(model, examples := [[("word", "a")], [("word", "b")]])
        layer(examples)[0].backward()
        gradients = {name[-3:]: weight.grad.ravel().tolist() for name, weight in layer.weights.items()}
        self.assertEqual(gradients, {"[a]": [1, 2], "[b]": [0, 0]})


@needs("torch_geometric")
class Geometric(TestCase):
    def graphs(self):
        import torch
        from torch_geometric.data import Data

        torch.manual_seed(0)
        edges, mask = torch.tensor([[0, 1, 2, 0], [1, 2, 0, 2]]), torch.tensor([True, False, True, True])
        return [Data(torch.randn(4, 3), edges, y=torch.tensor([0, 1, 1, 0]), train_mask=mask) for _ in range(2)]

    def test_a_template_computes_what_sageconv_does(self):
        from torch_geometric.data import Batch
        from torch_geometric.nn import SAGEConv

        batch, model, peer = Batch.from_data_list(self.graphs()), lrnn.compile(SAGE), SAGEConv(3, 2, bias=False)
        model.weights["own"], model.weights["near"] = peer.lin_r.weight.detach(), peer.lin_l.weight.detach()
        wanted = peer(batch.x, batch.edge_index).detach().numpy()
        self.assert_near(model.predict(lrnn.from_pyg(batch, nodes=True, classes=2)), wanted)
        masked = model.ground(lrnn.from_pyg(self.graphs(), nodes="train_mask", classes=2))
        self.assert_near(masked.predict(), wanted[batch.train_mask])
        self.assertEqual(masked.queries[1], (0, "predict(2)", [0, 1], True))

    def test_labels_of_nodes_are_not_taken_for_those_of_graphs(self):
        self.assertRaisesRegex(lrnn.InputError, "nodes=True", lrnn.from_pyg, self.graphs())

    def test_graphs_are_examples(self):
        graphs = self.graphs()
        for graph in graphs:
            graph.x, graph.y = graph.x[:, :2], 1
        model = lrnn.compile(GRAPH, query="predict", random_weights=True)
        self.assert_near(model.predict(graphs), model.predict(lrnn.from_pyg(graphs)))


@needs("rdkit")
class Molecules(TestCase):
    def test_molecules_are_examples(self):
        from rdkit import Chem

        warnings.filterwarnings("ignore", ".*unread-predicate")
        model = lrnn.compile(
            "<1> bonds(M) :- bond(X,_), *atom_molecule(X,M). [aggregation=count]", preset="linear", query="bonds"
        )
        molecules = [Chem.MolFromSmiles(smiles) for smiles in ("CCO", "c1ccccc1")]
        self.assert_near(model.predict(molecules), [4, 12])
        self.assertEqual(model.evaluate(lrnn.from_rdkit(molecules, [4, 10], query="bonds"))["mae"], 1)
        self.assertRaisesRegex(lrnn.InputError, "molecule 2 is None", model.predict, [*molecules, None])


class NeuraLogic(NeuraLogicCase):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", "(?s).*unread-predicate")

    def dataset(self):
        from neuralogic.core import R
        from neuralogic.dataset import Dataset

        dataset = Dataset()
        for label, rows in enumerate(np.random.default_rng(0).normal(size=(4, 3, 2))):
            edges = [R.edge(i, j) for i, j in ((0, 1), (1, 0), (1, 2), (2, 1))]
            dataset.add(R.predict[label % 2], [*(R.feature(i)[row] for i, row in enumerate(rows)), *edges])
        return dataset

    def test_trained_weights_come_along(self):
        from neuralogic.core import F, Model, R, Settings, Transformation, V
        from neuralogic.nn.module import GCNConv, SAGEConv

        template, dataset, twice = Model(), self.dataset(), R.h(V.X)[3, 3]
        template += GCNConv(2, 3, "g", "feature", "edge", activation=Transformation.TANH)
        template += SAGEConv(3, 3, "h", "g", "edge")
        template += R.bias[[0.1, 0.2, 0.3]]
        template += R.k(V.X) <= (R.h(V.X)["w":3, 3], R.g(V.X)["w":3, 3], R.bias[0.5].fixed())
        template += R.m(V.X) <= twice * R.k(V.X) + twice
        template += R.predict[1, 3] <= F.tanh(R.m(V.X))
        template.build(Settings(iso_value_compression=False, chain_pruning=False))
        built = template.build_dataset(dataset)
        template.train(built, epochs=20)
        model, data = lrnn.from_neuralogic(template, dataset, double=True)
        self.assert_near(model.predict(data), np.ravel(template.test(built)), 1e-9)
        self.assertEqual([query.target for query in model.ground(data).queries], [[0], [1], [0], [1]])

    def test_an_unbuilt_template_learns_here(self):
        from neuralogic.core import Model, R, V

        template = Model()
        template += R.predict[1, 2] <= R.feature(V.X)
        model, data = lrnn.from_neuralogic(template, self.dataset(), epochs=50)
        model.fit(data)
        self.assertLess(model.history_[-1]["loss"], model.history_[0]["loss"])
