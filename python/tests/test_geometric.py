"""The forms in which PyTorch Geometric holds graphs."""

import re
import warnings

import lrnn
import numpy as np
from common import GRAPH, TestCase, needs


def facts_of(data):
    """Those of each example, sorted."""
    return [sorted(re.findall(r"[:,]-? ([^(]*\(.*?\))", line)) for line in data.text().examples.splitlines()]


def queries_of(data):
    return data.text().queries.replace("example", "").splitlines()


@needs("torch_geometric")
class Graphs(TestCase):
    def graphs(self):
        import torch
        from torch_geometric.data import Data

        torch.manual_seed(0)
        edges = torch.tensor([[2, 0, 1], [0, 1, 0]])
        return [
            Data(
                torch.randn(3 + i % 2, 2), edges, torch.randn(3, 2), torch.tensor([i % 2.0]), edge_weight=torch.rand(3)
            )
            for i in range(4)
        ]

    def model(self, **options):
        warnings.filterwarnings("ignore", ".*unread-predicate")
        return lrnn.compile(GRAPH, query="predict", epochs=5, **options)

    def test_a_batch_is_its_graphs(self):
        from torch_geometric.data import Batch
        from torch_geometric.loader import DataLoader

        graphs = self.graphs()
        model = self.model().fit(graphs, [0, 1, 0, 1])
        wanted = [model.predict(graph)[0] for graph in graphs]
        self.assertEqual(len(set(wanted)), 4)
        for X in Batch.from_data_list(graphs), DataLoader(graphs, batch_size=3):
            self.assert_near(model.predict(X), wanted)
            self.assertEqual(lrnn.from_pyg(X).text(), lrnn.from_pyg(graphs).text())

    def test_a_batch_whose_edges_were_changed(self):
        import torch
        from torch_geometric.data import Batch, Data

        batch = Batch.from_data_list([Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)] * 2)
        batch.edge_index = torch.tensor([[3, 0, 3], [2, 1, 3]])
        edges = [[fact for fact in facts if "edge" in fact] for facts in facts_of(lrnn.from_pyg(batch))]
        self.assertEqual(edges, [["edge(0, 1)"], ["edge(1, 0)", "edge(1, 1)"]])
        batch.edge_index = torch.tensor([[1], [2]])
        self.assertRaisesRegex(lrnn.InputError, "joins two graphs", lrnn.from_pyg, batch)

    def test_a_sparse_adjacency_matrix_has_the_same_edges(self):
        import torch
        from torch_geometric.data import Batch
        from torch_geometric.transforms import ToSparseTensor

        warnings.filterwarnings("ignore", "Sparse")
        wanted = facts_of(lrnn.from_pyg(self.graphs()))
        for options in {}, {"layout": torch.sparse_coo}, {"attr": "edge_attr", "layout": torch.sparse_coo}:
            graphs = [ToSparseTensor(**options)(graph) for graph in self.graphs()]
            self.assertEqual(facts_of(lrnn.from_pyg(graphs)), wanted)
        batch = Batch.from_data_list([ToSparseTensor()(graph) for graph in self.graphs()])
        self.assertEqual(facts_of(lrnn.from_pyg(batch)), wanted)

    def test_graphs_bring_their_own_targets(self):
        graphs, y = self.graphs(), [0, 1, 0, 1]
        own, given = self.model().fit(graphs), self.model().fit(graphs, y)
        self.assert_near(own.predict(graphs), given.predict(graphs))
        self.assertEqual(own.evaluate(graphs), own.evaluate(graphs, y))
        for graph in graphs:
            graph.y = graph.x[:, 0]
        self.assert_near(own.predict(graphs), given.predict(graphs))
        self.assertRaisesRegex(lrnn.InputError, "nodes=True", own.fit, graphs)

    def test_types_go_before_their_predicates(self):
        import torch
        from torch_geometric.data import Batch, HeteroData

        graph = HeteroData()
        graph["author"].num_nodes = 3
        graph["paper"].x, graph["paper"].y = torch.tensor([[2.0], [3.0]]), torch.tensor([0, 1])
        graph["author", "writes", "paper"].edge_index = torch.tensor([[0, 1, 2], [0, 1, 1]])
        template = """paper_predict(P) :- paper_feature(P), *author_node(A), author__writes__paper_edge(A,P).
            [combination=product, aggregation=sum, duplicate_grounding=true]"""
        data = lrnn.from_pyg(Batch.from_data_list([graph, graph]), nodes=True)
        self.assert_near(lrnn.compile(template, preset="linear").predict(data), [2, 6, 2, 6])
        self.assertEqual(queries_of(data)[2:], ["(1) :- 0.0 paper_predict(0).", "(1) :- 1.0 paper_predict(1)."])
        graph.y = torch.tensor([5.0])
        self.assertEqual(queries_of(lrnn.from_pyg(graph)), ["(0) :- 5.0 predict."])

    def test_several_targets_with_gaps(self):
        import torch
        from torch_geometric.data import Batch, Data

        graphs = [Data(num_nodes=1, y=torch.tensor([row])) for row in ([1, np.nan], [np.nan, 0])]
        for X in graphs, Batch.from_data_list(graphs):
            queries = queries_of(lrnn.from_pyg(X, query=["a", "b"]))
            self.assertEqual(queries, ["(0) :- 1.0 a.", "(1) :- ? a.", "(0) :- ? b.", "(1) :- 0.0 b."])
        self.assertEqual(queries_of(lrnn.from_pyg(graphs))[0], "(0) :- [1.0, ?] predict.")
        one_hot = queries_of(lrnn.from_pyg(graphs, query=["a", "b"], classes=2))
        self.assertEqual(one_hot[:2], ["(0) :- [0.0, 1.0] a.", "(1) :- [?, ?] a."])
        self.assertRaisesRegex(lrnn.InputError, "3 queries", lrnn.from_pyg, graphs, query=["a", "b", "c"])

    def test_other_layouts_of_features_and_a_graph_without_edges(self):
        import torch
        from torch_geometric.data import Data

        x, edges = torch.tensor([[0.5, 0], [0, 2]]), torch.tensor([[0], [1]])
        graphs = [Data(x.bfloat16(), edges, torch.ones(1, 2)), Data(x.to_sparse())]
        data = lrnn.from_pyg(graphs)
        self.assertEqual(data.facts[0].values.tolist(), x.tolist() * 2)
        self.assertEqual([atoms.examples.tolist() for atoms in data.facts[1:]], [[0], [0]])

    def test_what_would_be_lost_is_refused(self):
        import torch
        from torch_geometric.data import Data

        x, twice = torch.ones(2, 1), torch.tensor([[0, 0], [1, 1]])
        for message, graph in {
            "coalesce": Data(x, twice, torch.tensor([[1.0], [2.0]])),
            "2 edges, but `edge_weight` has 1": Data(x, twice, edge_weight=torch.ones(1)),
            "the node 2": Data(x, twice + 1),
            "two rows": Data(x, torch.zeros(3, 2, dtype=torch.long)),
            "dense_to_sparse": Data(x, adj=torch.eye(2)),
        }.items():
            self.assertRaisesRegex(lrnn.InputError, message, lrnn.from_pyg, graph)


@needs("torch_geometric")
class Loaders(TestCase):
    def test_one_that_shuffles_serves_only_with_its_own_targets(self):
        import torch
        from torch_geometric.data import Data
        from torch_geometric.loader import DataLoader

        graphs = [Data(x=torch.tensor([[size]]), y=torch.tensor([2 * size])) for size in (1.0, 2.0, 3.0)]
        model = lrnn.Model("[preset=linear] predict :- 2 feature(_).", query="predict")
        loader = DataLoader(graphs, batch_size=2, shuffle=True)
        self.assertEqual(model.score(loader), 1)
        self.assertRaisesRegex(lrnn.InputError, "shuffles", model.fit, loader, [2, 4, 6])
        self.assertRaisesRegex(lrnn.InputError, "shuffles", model.predict, loader)
        self.assertEqual(model.predict(DataLoader(graphs, batch_size=2)).tolist(), [2, 4, 6])
