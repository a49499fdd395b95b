"""Data sets of samples, of files, and of graphs as arrays."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lrnn.columns import array_of
from lrnn.data import Files, Text
from lrnn.errors import InputError
from lrnn.objects.rules import R, Relation
from lrnn.objects.samples import Dataset, Sample

__all__ = ["Data", "Dataset", "FileDataset", "Sample", "TensorDataset"]


class FileDataset:
    """An examples file, a queries file, or both."""

    def __init__(self, examples_file: Any = None, queries_file: Any = None) -> None:
        self.examples_file = examples_file and os.path.abspath(examples_file)
        self.queries_file = queries_file and os.path.abspath(queries_file)


def files_of(dataset: Any) -> Files | Text:
    """Of our FileDataset or of PyNeuraLogic's."""
    if dataset.examples_file:
        return Files(dataset.examples_file, dataset.queries_file)
    if not dataset.queries_file:
        raise InputError("a FileDataset needs an examples file or a queries file")
    return Text("", Path(dataset.queries_file).read_text(encoding="utf-8"))


@dataclass
class Data:
    """A graph as arrays. With `y_mask`, a list of nodes, `y` has a target for each node; else one for the graph."""

    x: Any
    edge_index: Any
    y: Any = 0.0
    edge_attr: Any = None
    y_mask: Any = None

    @staticmethod
    def from_pyg(data: Any) -> list["Data"]:
        """One for each of the graph's `train_mask`, `test_mask` and `val_mask`, or one for the whole graph."""
        masks = [getattr(data, name) for name in ("train_mask", "test_mask", "val_mask") if hasattr(data, name)]
        chosen = [np.flatnonzero(array_of(mask)) for mask in masks] or [None]  # type: ignore[list-item]
        return [Data(data.x, data.edge_index, data.y, data.edge_attr, nodes) for nodes in chosen]


@dataclass
class TensorDataset:
    """Graphs as the facts `node_feature(I)` and `edge(I, J)`, with the query `predict` or `predict(I)`.

    To decode one-hot values is to put the number of the largest element in the predicate's name, as in `edge_2(I, J)`.
    """

    data: list[Data] = field(default_factory=list)
    one_hot_encode_labels: bool = False
    one_hot_decode_features: bool = False
    one_hot_decode_edge_features: bool = False
    number_of_classes: int = 1
    feature_name: str = "node_feature"
    edge_name: str = "edge"
    output_name: str = "predict"

    def add_data(self, data: Data) -> None:
        """Add a graph."""
        self.data.append(data)

    def _query(self, y: Any, *node: int) -> Relation:
        target = np.ravel(array_of(y))
        if self.one_hot_encode_labels and target.size != self.number_of_classes:
            target = np.eye(self.number_of_classes)[int(target[0])]
        return R.get(self.output_name)(*node)[target]

    def _facts(self, graph: Data) -> Iterator[Relation]:
        def fact(name: str, terms: Any, value: Any, is_decoded: bool) -> Relation:
            return R.get(f"{name}_{np.argmax(value)}")(terms) if is_decoded else R.get(name)(terms)[value]

        pairs = np.asarray(array_of(graph.edge_index), np.int64).reshape(2, -1).T.tolist()
        has_values = graph.edge_attr is not None
        for pair, value in zip(pairs, array_of(graph.edge_attr) if has_values else [1] * len(pairs), strict=True):
            yield fact(self.edge_name, pair, value, has_values and self.one_hot_decode_edge_features)
        for node, value in enumerate(array_of(graph.x)):
            yield fact(self.feature_name, node, value, self.one_hot_decode_features)

    def to_dataset(self) -> Dataset:
        """The same as samples."""
        dataset = Dataset()
        for graph in self.data:
            facts = list(self._facts(graph))
            if graph.y_mask is None:
                dataset.add(self._query(graph.y), facts)
            for node in [] if graph.y_mask is None else map(int, graph.y_mask):
                dataset.add(self._query(graph.y[node], node), facts)
        return dataset
