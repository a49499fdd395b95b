"""RDKit molecules and PyTorch Geometric graphs as Data. Neither library is imported unless it is used."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn.data import Data, Fact
from lrnn.errors import InputError


def from_rdkit(molecules: Iterable[Any], y: ArrayLike | None = None, *, query: Fact | None = None) -> Data:
    """An example for each molecule, with the facts that `lrnn molecules` writes.

    In its example a molecule is called `m`, so the query "toxic" asks toxic(m). A tuple is asked as it is.
    """
    from lrnn.chemistry import MOLECULE, fact_columns

    listed = list(molecules)
    if missing := [number for number, molecule in enumerate(listed) if molecule is None]:
        raise InputError(f"molecule {missing[0]} is None, which is what RDKit gives for text that it cannot read")
    if y is not None and query is None:
        raise InputError("targets need a query, as in query='toxic'")
    data = Data(len(listed))
    for predicate, examples, columns, values in fact_columns(listed):
        data.add_facts(predicate, *columns, example=examples, value=values)
    if query is None:
        return data
    predicate, *constants = (query, MOLECULE) if isinstance(query, str) else query
    return data.add_queries(predicate, *constants, example=np.arange(len(listed)), target=y)


def is_graph(item: object) -> bool:
    return hasattr(item, "edge_index") and hasattr(item, "num_nodes") and not hasattr(item, "transform")


def joined(graphs: list[Any], attribute: str, axis: int = 0) -> NDArray[Any] | None:
    """An attribute of all graphs, end to end."""
    parts: list[Any] = [getattr(graph, attribute, None) for graph in graphs]
    if all(part is None for part in parts):
        return None
    if missing := [number for number, part in enumerate(parts) if part is None]:
        raise InputError(f"graph {missing[0]} has no `{attribute}`, but others have")
    arrays = [np.atleast_1d(part.detach().cpu().numpy() if hasattr(part, "detach") else part) for part in parts]
    whole: NDArray[Any] = np.concatenate(arrays, axis)
    return whole


def one_hot(labels: NDArray[Any] | None, classes: int | None) -> NDArray[Any] | None:
    if labels is None or classes is None:
        return labels
    if labels.size != len(labels) or not np.isin(labels, range(classes)).all():
        raise InputError(f"with classes={classes}, each label must be one number from 0 to {classes - 1}")
    return np.asarray(labels.reshape(-1, 1) == np.arange(classes), np.float64)


def from_pyg(
    graphs: Any, *, query: str | None = "predict", nodes: bool | str = False, classes: int | None = None
) -> Data:
    """An example for each graph, with feature(I) or else node(I), edge(I,J) and edge_feature(I,J).

    `query` is asked of each graph, with its `y` as the target. With `nodes`, it is asked of every node; or of those in
    a mask, such as "train_mask". `classes` turns labels into one-hot targets.
    """
    if hasattr(graphs, "to_data_list"):
        graphs = graphs.to_data_list()
    listed = [graphs] if is_graph(graphs) else list(graphs)
    if any(hasattr(graph, "edge_types") for graph in listed):
        raise InputError("a heterogeneous graph has no one meaning: add each of its types with Data.add_facts")
    data, sizes = Data(len(listed)), np.array([graph.num_nodes for graph in listed], np.int64)
    owners = np.repeat(np.arange(len(listed)), sizes)
    numbers = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
    if (features := joined(listed, "x")) is None:
        data.add_facts("node", numbers, example=owners)
    else:
        data.add_facts("feature", numbers, example=owners, value=features)
    if (ends := joined(listed, "edge_index", axis=1)) is not None:
        of_edges = np.repeat(np.arange(len(listed)), [graph.edge_index.shape[1] for graph in listed])
        data.add_facts("edge", *ends, example=of_edges, value=joined(listed, "edge_weight"))
        if (features := joined(listed, "edge_attr")) is not None:
            data.add_facts("edge_feature", *ends, example=of_edges, value=features)
    if query is None:
        return data
    labels = joined(listed, "y")
    if labels is not None and len(labels) != len(owners if nodes else listed):
        hint = "" if nodes else "; for labels of nodes, give nodes=True"
        raise InputError(f"there are {len(labels)} labels for {len(listed)} graphs of {len(owners)} nodes{hint}")
    if not nodes:
        return data.add_queries(query, target=one_hot(labels, classes))
    mask = joined(listed, nodes) if isinstance(nodes, str) else np.ones(len(owners), bool)
    if mask is None or mask.dtype != bool or mask.shape != owners.shape:
        raise InputError(f"the graphs have no `{nodes}` with a truth value for each node")
    targets = one_hot(None if labels is None else labels[mask], classes)
    return data.add_queries(query, numbers[mask], example=owners[mask], target=targets)
