"""RDKit molecules and PyTorch Geometric graphs as Data. Neither library is imported unless it is used."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn.chemistry import MOLECULE, MoleculeFacts, data_of
from lrnn.columns import Integers, array_of, cell_array
from lrnn.data import Data, Fact, split_fact
from lrnn.errors import InputError
from lrnn.structures import Request, listed_molecules, read_structures

Array = NDArray[Any]
EdgeType = tuple[str, str, str]

# Attributes that link nodes in a form that is not read, with what turns them into `edge_index`.
OTHER_LINKS = {"adj": "torch_geometric.utils.dense_to_sparse", "face": "torch_geometric.transforms.FaceToEdge"}


def target_columns(y: Any, query_count: int, row_count: int) -> Sequence[Any]:
    """The targets of each query. One query takes all of `y`, and several take a column each."""
    if y is None or query_count == 1:
        return [y] * query_count
    table = cell_array(y, "the targets")
    if table.shape[:2] != (row_count, query_count):
        raise InputError(f"{query_count} queries need targets of the shape {row_count, query_count}, not {table.shape}")
    return list(table.swapaxes(0, 1))


def from_rdkit(molecules: Iterable[Any], y: ArrayLike | None = None, *, query: Fact | list[Fact] | None = None) -> Data:
    """An example for each molecule or SMILES string, with the facts that `lrnn molecules` writes.

    In its example a molecule is called `m`, so the query "toxic" asks toxic(m). A tuple is asked as it is. A list is
    several queries, with a column of `y` for each, and NaN for a gap.
    """
    if y is not None and query is None:
        raise InputError("targets need a query, as in query='toxic'")
    listed = listed_molecules(molecules)
    data = data_of(MoleculeFacts(read_structures(listed, Request())).structure(), len(listed))
    queries = [] if query is None else query if isinstance(query, list) else [query]
    for atom, targets in zip(queries, target_columns(y, len(queries), len(listed)), strict=True):
        predicate, *constants = (atom, MOLECULE) if isinstance(atom, str) else split_fact(atom)[0]
        data.add_queries(predicate, *constants, example=np.arange(len(listed)), target=targets)
    return data


def is_graph(item: object) -> bool:
    """Or a batch of them. A data set has its graphs' attributes too, but also a `transform`."""
    if hasattr(type(item), "node_stores"):
        return True
    return hasattr(item, "edge_index") and hasattr(item, "num_nodes") and not hasattr(item, "transform")


def attribute(store: Any, name: str) -> Array | None:
    value = getattr(store, name, None)
    if value is None:
        return None
    array = np.asarray(array_of(value))
    return array if array.ndim else array[np.newaxis]


def joined(parts: Sequence[Array | None], name: str) -> Array | None:
    """An attribute of all graphs, end to end."""
    present = [part for part in parts if part is not None]
    if not present:
        return None
    if len(present) < len(parts):
        raise InputError(f"only some of the graphs have `{name}`")
    if len(shapes := {part.shape[1:] for part in present}) > 1:
        raise InputError(f"the rows of `{name}` differ in shape from graph to graph: {sorted(shapes)}")
    return np.concatenate(present)


class Nodes:
    """The nodes of one type, of all graphs in turn. A batch's `batch` tells its graphs apart, however it was edited."""

    def __init__(self, stores: dict[int, Any], first_examples: Integers) -> None:
        """`stores` has PyG's storage of these nodes in each graph or batch, by its position in the input."""
        self.stores, self.first_examples, self.has_batches = stores, first_examples, False
        self.rows: dict[int, range] = {}
        counts, end = [store.num_nodes or 0 for store in stores.values()], 0
        self.examples: Integers = first_examples[list(stores)].repeat(counts)
        for (position, store), count in zip(stores.items(), counts, strict=True):
            self.rows[position] = range(end, end := end + count)
            if (batch := attribute(store, "batch")) is not None:
                if len(batch) != count:
                    raise InputError(f"a batch has {count} nodes, but its `batch` has {len(batch)} entries")
                self.examples[end - count : end] += batch
                self.has_batches = True
        order, sizes = self.examples.argsort(kind="stable"), np.bincount(self.examples)
        self.firsts = sizes.cumsum() - sizes  # for each graph, the count of nodes in those before it
        self.numbers = np.empty(end, np.int64)  # within their graphs
        self.numbers[order] = np.arange(end) - self.firsts.repeat(sizes)

    def locate(self, ends: dict[int, Array]) -> tuple[Integers, Integers]:
        """The numbers and the examples of the nodes that each store's edges name. No store's array is empty."""
        counts, rows = np.array([len(part) for part in ends.values()]), [self.rows.get(at, range(0)) for at in ends]
        named = np.concatenate(list(ends.values()), dtype=np.int64, casting="unsafe")
        greatest = np.maximum.reduceat(named.view(np.uint64), counts.cumsum() - counts)  # or else a negative one
        if (outside := greatest[greatest >= np.array(list(map(len, rows)), np.uint64)].view(np.int64)).size:
            raise InputError(f"an edge has the node {outside[0]}, which its graph lacks; see its `num_nodes`")
        if not self.has_batches:
            return named, self.first_examples[list(ends)].repeat(counts)
        named += np.repeat([own.start for own in rows], counts)
        return self.numbers[named], self.examples[named]

    def attribute(self, name: str) -> Array | None:
        return joined([attribute(store, name) for at, store in self.stores.items() if self.rows[at]], name)


class Edges(NamedTuple):
    sources: Array
    targets: Array
    weights: Array | None
    features: Array | None


def edges_in(store: Any) -> Edges | None:
    """From `edge_index`, or from the transposed adjacency matrix that ToSparseTensor leaves in its place."""
    weights, features = attribute(store, "edge_weight"), attribute(store, "edge_attr")
    if (ends := attribute(store, "edge_index")) is not None:
        if ends.size and (ends.ndim != 2 or len(ends) != 2):
            raise InputError(f"`edge_index` must have two rows, but has the shape {ends.shape}")
        return Edges(ends[0], ends[1], weights, features) if ends.size else None
    if (matrix := getattr(store, "adj_t", None)) is None:
        for name, converter in OTHER_LINKS.items():
            if getattr(store, name, None) is not None:
                raise InputError(f"a graph has `{name}` but no `edge_index`: convert it with {converter}")
        return None
    if hasattr(matrix, "coo"):  # of the package torch_sparse
        targets, sources, values = map(array_of, matrix.coo())
    else:
        entries = matrix.to_sparse_coo().coalesce()
        (targets, sources), values = array_of(entries.indices()), array_of(entries.values())
    if values is not None and values.ndim > 1:
        return Edges(sources, targets, weights, values) if len(sources) else None
    return Edges(sources, targets, values if weights is None else weights, features) if len(sources) else None


def check_repeats(pairs: Integers, values: Array, name: str) -> None:
    """An atom has one value, so all but one of a repeated edge's would be lost."""
    if len(values) != len(pairs):
        raise InputError(f"there are {len(pairs)} edges, but `{name}` has {len(values)} rows")
    order = pairs.argsort(kind="stable")
    (repeats,) = (pairs[order[:-1]] == pairs[order[1:]]).nonzero()
    if repeats.size and not np.array_equal(values[order[repeats]], values[order[repeats + 1]], equal_nan=True):
        raise InputError(f"an edge is repeated with another `{name}`: merge them with torch_geometric.utils.coalesce")


def add_edges(data: Data, prefix: str, stores: dict[int, Any], sources: Nodes, targets: Nodes) -> None:
    parts = {position: edges for position, store in stores.items() if (edges := edges_in(store))}
    if not parts:
        return

    first, examples = sources.locate({position: edges.sources for position, edges in parts.items()})
    second, examples_of_targets = targets.locate({position: edges.targets for position, edges in parts.items()})
    if not np.array_equal(examples, examples_of_targets):
        raise InputError("an edge joins two graphs of a batch")
    weights = joined([edges.weights for edges in parts.values()], "edge_weight")
    features = joined([edges.features for edges in parts.values()], "edge_attr")
    for name, values in ("edge_weight", weights), ("edge_attr", features):
        if values is not None:
            check_repeats((sources.firsts[examples] + first) * len(targets.numbers) + second, values, name)
    data.add_facts(f"{prefix}edge", first, second, example=examples, value=weights)
    if features is not None:
        data.add_facts(f"{prefix}edge_feature", first, second, example=examples, value=features)


def graph_count(graph: Any) -> int:
    if hasattr(type(graph), "to_data_list"):
        return int(graph.num_graphs)
    stores = graph.node_stores if hasattr(type(graph), "edge_types") else [graph]
    batches = [batch for store in stores if (batch := attribute(store, "batch")) is not None]
    return 1 + max(int(batch.max(initial=0)) for batch in batches) if batches else 1


def prefix_of(kind: str | EdgeType) -> str:
    """What a type of a heterogeneous graph puts before its predicates. Other graphs have the one type ""."""
    name = kind if isinstance(kind, str) else "__".join(kind) if any(kind) else ""
    return name and f"{name}_"


def graph_facts(graphs: list[Any]) -> tuple[Data, dict[str, Nodes]]:
    node_stores: dict[str, dict[int, Any]] = {}
    edge_stores: dict[EdgeType, dict[int, Any]] = {}
    for position, graph in enumerate(graphs):
        if not is_graph(graph):
            raise InputError(f"item {position} is a {type(graph).__name__}, not a graph of PyTorch Geometric")
        is_typed = hasattr(type(graph), "edge_types")
        for node_type, store in graph.node_items() if is_typed else [("", graph)]:
            node_stores.setdefault(node_type, {})[position] = store
        for edge_type, store in graph.edge_items() if is_typed else [(("", "", ""), graph)]:
            edge_stores.setdefault(edge_type, {})[position] = store
    first_examples = np.cumsum([0, *map(graph_count, graphs)])
    data = Data(first_examples[-1])
    types = {name: Nodes(stores, first_examples) for name, stores in node_stores.items()}
    for name, nodes in types.items():
        features = nodes.attribute("x")
        predicate = prefix_of(name) + ("node" if features is None else "feature")
        data.add_facts(predicate, nodes.numbers, example=nodes.examples, value=features)
    for edge_type, stores in edge_stores.items():
        if missing := {edge_type[0], edge_type[2]} - types.keys():
            raise InputError(f"there are edges {edge_type}, but no nodes {min(missing)!r}: set their `num_nodes`")
        add_edges(data, prefix_of(edge_type), stores, types[edge_type[0]], types[edge_type[2]])
    return data, types


def one_hot(labels: Array | None, classes: int | None) -> Array | None:
    """A gap becomes a row of gaps."""
    if labels is None or classes is None:
        return labels
    column = labels.reshape(-1, 1).astype(np.float64)
    if len(column) != len(labels) or not (np.isin(column, range(classes)) | np.isnan(column)).all():
        raise InputError(f"with classes={classes}, each label must be one number from 0 to {classes - 1}, or NaN")
    return np.where(np.isnan(column), np.nan, column == np.arange(classes))


def graph_labels(graphs: list[Any], count: int, query_count: int) -> Array | None:
    labels = joined([attribute(graph, "y") for graph in graphs], "y")
    if labels is not None and query_count > 1 and labels.shape == (count * query_count,):
        return labels.reshape(count, query_count)
    if labels is not None and len(labels) != count:
        raise InputError(
            f"there are {len(labels)} labels for {count} graphs; for labels of nodes, use from_pyg with nodes=True"
        )
    return labels


def ask_nodes(data: Data, nodes: Nodes, queries: list[str], mask_name: str | None, classes: int | None) -> None:
    count, labels = len(nodes.numbers), nodes.attribute("y")
    if labels is not None and len(labels) != count:
        raise InputError(f"there are {len(labels)} labels for {count} nodes")
    mask = np.ones(count, bool) if mask_name is None else nodes.attribute(mask_name)
    if mask is None or mask.dtype != bool or mask.shape != (count,):
        raise InputError(f"the graphs have no `{mask_name}` with a truth value for each node")
    for query, column in zip(queries, target_columns(labels, len(queries), count), strict=True):
        targets = one_hot(None if column is None else column[mask], classes)
        data.add_queries(query, nodes.numbers[mask], example=nodes.examples[mask], target=targets)


def from_pyg(
    graphs: Any, *, query: str | list[str] | None = "predict", nodes: bool | str = False, classes: int | None = None
) -> Data:
    """An example for each graph, with feature(I) or else node(I), edge(I,J) and edge_feature(I,J).

    `query` is asked of each graph, with its `y` as the target; a list has a query for each column of `y`. With `nodes`,
    it is asked of every node; or of those in a mask, such as "train_mask". `classes` turns labels into one-hot targets.
    In a heterogeneous graph, each type goes before its predicates: paper_feature(I), author__writes__paper_edge(I,J).
    """
    listed = [graphs] if is_graph(graphs) else list(graphs)
    data, types = graph_facts(listed)
    queries = [] if query is None else [query] if isinstance(query, str) else list(query)
    if queries and nodes:
        mask_name = nodes if isinstance(nodes, str) else None
        labelled = [name for name in types if types[name].attribute(mask_name or "y") is not None]
        for name in labelled or types:
            ask_nodes(data, types[name], [prefix_of(name) + query for query in queries], mask_name, classes)
    elif queries:
        labels = graph_labels(listed, len(data), len(queries))
        for name, column in zip(queries, target_columns(labels, len(queries), len(data)), strict=True):
            data.add_queries(name, example=np.arange(len(data)), target=one_hot(column, classes))
    return data


def graph_examples(graphs: list[Any], query: Fact | list[Fact] | None, labelled: bool) -> Data:
    """Graphs that were given to a model as X. If `labelled`, its query is asked with their own `y`."""
    data = graph_facts(graphs)[0]
    queries = [] if query is None or not labelled else query if isinstance(query, list) else [query]
    labels = graph_labels(graphs, len(data), len(queries)) if queries else None
    for atom, targets in zip(queries, target_columns(labels, len(queries), len(data)), strict=True):
        predicate, *constants = (atom,) if isinstance(atom, str) else split_fact(atom)[0]
        data.add_queries(predicate, *constants, example=np.arange(len(data)), target=targets)
    return data
