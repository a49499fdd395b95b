"""Graph convolutions. `feature(I)` is a node's input, and `edge(J, I)` carries a message from J to I."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from lrnn.modules.layers import MLP, shape
from lrnn.objects.rules import Declaration, Literal, R, Relation
from lrnn.objects.settings import Aggregation, Combination, F, Function, Metadata, Transformation
from lrnn.objects.template import Module
from lrnn.objects.terms import V, Variable

I, J = V.I, V.J  # noqa: E741
EACH_PATH = Metadata(duplicate_grounding=True)


class Adjacency:
    """The matrix A of a graph, perhaps with self-loops, and perhaps normalised to D^-1/2 A D^-1/2.

    D has the sums of the edges into each node, or 1 for a node that has none. Hidden edges have no values to sum.
    """

    def __init__(self, owner: str, edge_name: str, has_loops: bool | None, is_normalised: bool) -> None:
        self.name, self.rules = edge_name, list[Any]()
        if is_normalised if has_loops is None else has_loops:
            looped = R.get(name := f"{owner}__edge")
            self.name, self.rules = name, [looped(I, I)[1.0].fixed(), looped(I, J) <= R.get(edge_name)(I, J)]
        self.scale = R.get(f"{owner}__inverse_degree") if is_normalised and self.name[0] != "_" else None
        if self.scale is not None:
            edge = R.get(self.name)
            self.rules += [(self.scale(I) <= edge(J, I)) | [Aggregation.SUM], self.scale / 1 | [F.inverse]]
            if self.name == edge_name:
                self.rules.append(self.scale(I) <= (R.hidden.get(edge_name)(I, V._), ~edge(V._, I)))

    def factors(self, source: Variable, target: Variable) -> list[Literal]:
        edge = R.get(self.name)(source, target)
        return [edge] if self.scale is None else [edge, F.sqrt(self.scale(source) * self.scale(target))]

    def walk(self, feature_name: str, steps: int) -> list[Literal]:
        """The factors of one term of A^steps x, which arrives at I."""
        nodes = [I, *V.J[1 : steps + 1]]
        edges = (factor for target, source in pairwise(nodes) for factor in self.factors(source, target))
        return [R.get(feature_name)(nodes[-1]), *edges]


@dataclass
class Convolution(Module):
    in_channels: int
    out_channels: int
    output_name: str
    feature_name: str

    def shapes(self) -> list[Declaration]:
        return [shape(self.feature_name, 1, self.in_channels)]

    @property
    def _y(self) -> Relation:
        return R.get(self.output_name)

    @property
    def _x(self) -> Relation:
        return R.get(self.feature_name)

    @property
    def _matrix(self) -> tuple[int, int]:
        return self.out_channels, self.in_channels

    def _part(self, name: str) -> Relation:
        return R.get(f"{self.output_name}__{name}")


@dataclass
class GCNConv(Convolution):
    """Kipf and Welling (2017): y = activation(W D^-1/2 (A + 1) D^-1/2 x), where the edges' values make up A.

    Without `normalize`, y = activation(W A x), and no self-loops count. With it, `add_self_loops` is on by default.
    Edges whose name starts with `_` are hidden, and are normalised only together with self-loops.
    """

    edge_name: str
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.SUM
    add_self_loops: bool | None = None
    normalize: bool = True

    def __call__(self) -> list[Any]:
        graph = Adjacency(self.output_name, self.edge_name, self.add_self_loops, self.normalize)
        factors = graph.factors(J, I) if self.normalize else [R.get(self.edge_name)(J, I)]
        rule = (self._y(I)[self._matrix] <= (self._x(J), *factors)) | [Combination.PRODUCT, self.aggregation]
        return [*graph.rules, rule, self._y / 1 | [self.activation]]


@dataclass
class SGConv(Convolution):
    """Simple graph convolution (Wu et al., 2019): y = activation(W S^k x), where S is the matrix of `GCNConv`."""

    edge_name: str
    k: int = 1
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.SUM
    add_self_loops: bool | None = None
    normalize: bool = True

    def __call__(self) -> list[Any]:
        graph = Adjacency(self.output_name, self.edge_name, self.add_self_loops, self.normalize)
        settings = Metadata(combination=Combination.PRODUCT, aggregation=self.aggregation) + EACH_PATH
        rule = (self._y(I)[self._matrix] <= graph.walk(self.feature_name, self.k)) | settings
        return [*graph.rules, rule, self._y / 1 | [self.activation]]


@dataclass
class TAGConv(Convolution):
    """Topology adaptive convolution (Du et al., 2017): y = activation(W0 x + W1 S x + ... + Wk S^k x).

    S is D^-1/2 A D^-1/2, without self-loops, or without `normalize` it is A.
    """

    edge_name: str
    k: int = 2
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.SUM
    normalize: bool = True

    def __call__(self) -> list[Any]:
        graph = Adjacency(self.output_name, self.edge_name, False, self.normalize)
        walks = (graph.walk(self.feature_name, steps) for steps in range(self.k + 1))
        rules = ((self._y(I)[self._matrix] <= walk) | [Combination.PRODUCT, self.aggregation] for walk in walks)
        return [*graph.rules, *rules, self._y / 1 | [self.activation]]


@dataclass
class APPNPConv(Module):
    """Personalised PageRank (Gasteiger et al., 2019): k steps of z = alpha x + (1 - alpha) S z, from z = x.

    S is the matrix of `GCNConv`. Nothing is learned.
    """

    output_name: str
    feature_name: str
    edge_name: str
    k: int
    alpha: float
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.SUM
    add_self_loops: bool | None = None
    normalize: bool = True

    def __call__(self) -> list[Any]:
        graph = Adjacency(self.output_name, self.edge_name, self.add_self_loops, self.normalize)
        x, rules = R.get(self.feature_name), graph.rules
        stages = [x, *(R.get(f"{self.output_name}__{step}") for step in range(1, self.k)), R.get(self.output_name)]
        for old, new in pairwise(stages):
            spread = new(I) <= (old(J)[1 - self.alpha].fixed(), *graph.factors(J, I))
            for rule in new(I) <= x(I)[self.alpha].fixed(), spread:
                rules.append(rule | [Combination.PRODUCT, self.aggregation])
        return [*rules, stages[-1] / 1 | [self.activation]]


@dataclass
class SAGEConv(Convolution):
    """GraphSAGE (Hamilton et al., 2017): y(i) = activation(W1 mean of the neighbours' x(j) + W2 x(i))."""

    edge_name: str
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.AVG

    def __call__(self) -> list[Any]:
        return [
            (self._y(I)[self._matrix] <= (self._x(J), R.hidden.get(self.edge_name)(J, I))) | [self.aggregation],
            (self._y(I)[self._matrix] <= self._x(I)) | [self.aggregation],
            self._y / 1 | [self.activation],
        ]


@dataclass
class GINConv(Convolution):
    """After the graph isomorphism network (Xu et al., 2019): y(i) = f(W1 sum of the neighbours' x(j) + W2 f(W3 x(i))).

    f is the activation. In the paper, one MLP takes the node and its neighbours together.
    """

    edge_name: str
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.SUM

    def __call__(self) -> list[Any]:
        return [
            (self._y(I)[self._matrix] <= (self._x(J), R.hidden.get(self.edge_name)(J, I))) | [self.aggregation],
            (self._y(I)[self._matrix] <= self._x(I)[self.in_channels, self.in_channels]) | [self.activation],
            self._y / 1 | [self.activation],
        ]


@dataclass
class GINEConv(Module):
    """GIN with values on edges (Hu et al., 2020): y(i) = (1 + eps) x(i) + sum of relu(x(j) + e(j, i)).

    `nn_name` names y, for the MLP that you add after it. With `edge_dim`, a matrix brings e to the size of x.
    A node without neighbours has no y.
    """

    in_channels: int
    feature_name: str
    edge_name: str
    nn_name: str
    eps: float = 0.0
    train_eps: bool = False
    edge_dim: int | None = None

    def shapes(self) -> list[Declaration]:
        edges = [shape(self.edge_name, 2, self.edge_dim)] if self.edge_dim else []
        return [shape(self.feature_name, 1, self.in_channels), *edges]

    def __call__(self) -> list[Any]:
        x, edge, messages = R.get(self.feature_name), R.get(self.edge_name)(J, I), R.get(f"{self.nn_name}__messages")
        own, value = x(I)[1.0 + self.eps], edge[self.in_channels, self.edge_dim] if self.edge_dim else edge
        return [
            (messages(I) <= (x(J), value)) | [F.relu, Aggregation.SUM],
            R.get(self.nn_name)(I) <= (own if self.train_eps else own.fixed(), messages(I)),
        ]


@dataclass
class GENConv(Convolution):
    """DeeperGCN's convolution (Li et al., 2020): y(i) = MLP(x(i) + aggregation of relu(x(j) + e(j, i)) + eps).

    Matrices bring x and e to `out_channels` where their sizes differ from it. The MLP has no activations.
    The default aggregation weighs the messages by their softmax, for each element apart, as in the paper.
    """

    edge_name: str
    aggregation: Function = Aggregation.SOFTMAX
    num_layers: int = 2
    expansion: int = 2
    eps: float = 1e-7
    train_eps: bool = False
    edge_dim: int | None = None

    def shapes(self) -> list[Declaration]:
        return [*super().shapes(), *([shape(self.edge_name, 2, self.edge_dim)] if self.edge_dim else [])]

    def _sized(self, atom: Relation, size: int | None) -> Relation:
        return atom if size in (None, self.out_channels) else atom[self.out_channels, size]

    def _aggregated(self, total: Relation, message: Relation) -> list[Any]:
        if self.aggregation != Aggregation.SOFTMAX:
            return [(total <= message) | [self.aggregation]]
        peak, share, divisor = self._part("peak")(I), self._part("share")(I, J), self._part("divisor")(I)
        return [  # 1 - peak stands for -peak, since a shift changes no softmax
            (peak <= message) | [Aggregation.ELMAX],
            share <= F.exp(message + -peak),
            (divisor <= share) | [Aggregation.SUM],
            (total <= share * F.inverse(divisor) * message) | [Aggregation.SUM],
        ]

    def __call__(self) -> list[Any]:
        eps, edge, message = self._part("eps"), self._part("edge_value"), self._part("message")(I, J)
        total, update = self._part("total")(I), f"{self.output_name}__update"
        units = [self.out_channels, *[self.out_channels * self.expansion] * (self.num_layers - 1), self.out_channels]
        return [
            eps[self.eps] if self.train_eps else eps[self.eps].fixed(),
            self._sized(edge(J, I), self.edge_dim) <= R.get(self.edge_name)(J, I),
            message <= F.relu(self._sized(self._x(J), self.in_channels) + edge(J, I)) + eps,
            *self._aggregated(total, message),
            R.get(update)(I) <= (self._sized(self._x(I), self.in_channels), total),
            *MLP(units, self.output_name, update, Transformation.IDENTITY)(),
        ]


@dataclass
class GATv2Conv(Convolution):
    """Graph attention (Brody et al., 2022): y(i) = activation(sum of a(i, j) W2 x(j)).

    a(i, j) is the softmax over j of v · leakyrelu(W1 x(i) + W2 x(j)). `share_weights` makes W1 and W2 one matrix.
    """

    edge_name: str
    share_weights: bool = False
    activation: Function = Transformation.IDENTITY
    add_self_loops: bool = True
    negative_slope: float = 0.2

    def __call__(self) -> list[Any]:
        graph, name = Adjacency(self.output_name, self.edge_name, self.add_self_loops, False), self.output_name
        edge, score, attention = R.hidden.get(graph.name)(J, I), self._part("score"), self._part("attention")
        own = self._x(I)[f"{name}__{'right' if self.share_weights else 'left'}" : self._matrix]
        message = self._x(J)[f"{name}__right" : self._matrix]
        return [
            *graph.rules,
            (score(I, J) <= (own, message, edge)) | [F.leaky_relu(self.negative_slope)],
            (attention(I, J) <= score(I, J)[f"{name}__att" : 1, self.out_channels]) | [F.softmax_agg(agg_terms=[J])],
            (self._y(I) <= (attention(I, J), message, edge)) | [Combination.PRODUCT, Aggregation.SUM],
            self._y / 1 | [self.activation],
        ]


@dataclass
class ResGatedGraphConv(Convolution):
    """Bresson and Laurent (2017): y(i) = activation(W3 x(i) + sum of g(i, j) * W4 x(j) * e(j, i)).

    The gate g(i, j) is gating_activation(W1 x(i) + W2 x(j)).
    """

    edge_name: str
    gating_activation: Function = Transformation.SIGMOID
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.SUM

    def __call__(self) -> list[Any]:
        x, gate, matrix = self._x, self._part("gate"), self._matrix
        gated = self._y(I) <= (gate(I, J), x(J)[matrix], R.get(self.edge_name)(J, I))
        return [
            gate(I, J) <= (x(I)[matrix], x(J)[matrix], R.hidden.get(self.edge_name)(J, I)),
            gate / 2 | [self.gating_activation],
            self._y(I) <= x(I)[matrix],
            gated | [Combination.ELPRODUCT, self.aggregation],
            self._y / 1 | [self.activation],
        ]


@dataclass
class RGCNConv(Convolution):
    """Relational convolution (Schlichtkrull et al., 2018): y(i) = activation(W0 x(i) + sum over r of mean Wr x(j)).

    The edges of the relation r are `edge(J, r, I)`. If `edge_name` is None they are `r(J, I)`, and each adds its value
    to its message, unless r starts with `_`.
    """

    edge_name: str | None
    relations: Sequence[Any]
    activation: Function = Transformation.IDENTITY
    aggregation: Function = Aggregation.AVG

    def __call__(self) -> list[Any]:
        name = self.edge_name
        edges = (R.get(r)(J, I) if name is None else R.hidden.get(name)(J, r, I) for r in self.relations)
        bodies = [[self._x(I)[self._matrix]], *([self._x(J)[self._matrix], edge] for edge in edges)]
        return [*((self._y(I) <= body) | [self.aggregation] for body in bodies), self._y / 1 | [self.activation]]


@dataclass
class MetaConv(Convolution):
    """A convolution over roles: y(i) = activation(W0 x(i) + mean over the roles r of mean Wr x(j)).

    The edges of the role r are `role(J, r, I)`, or `r(J, I)` if `role_name` is None. Each adds its value to its
    message, unless its name starts with `_`.
    """

    role_name: str | None
    roles: Sequence[Any]
    activation: Function = Transformation.SIGMOID
    aggregation: Function = Aggregation.AVG

    def __call__(self) -> list[Any]:
        name, by_role = self.role_name, self._part("roles")
        edges = {r: R.get(r)(J, I) if name is None else R.get(name)(J, r, I) for r in self.roles}
        return [
            (self._y(I) <= by_role(I, V.Role)) | [self.aggregation],
            (self._y(I) <= self._x(I)[self._matrix]) | [self.aggregation],
            *(by_role(I, role) <= (self._x(J)[self._matrix], edge) for role, edge in edges.items()),
            self._y / 1 | [self.activation],
        ]


@dataclass
class MAGNNMean(Module):
    """MAGNN's mean encoder (Fu et al., 2020): y(i) = activation(mean, over the paths from i, of their nodes' mean x).

    The nodes of a path have the types `meta_paths`, as `type(I, t)`, or as `t(I)` if `type_name` is None. Each edge
    and each type adds its value to its path, unless its name starts with `_`. `aggregation` has no effect.
    """

    output_name: str
    feature_name: str
    relation_name: str
    type_name: str | None
    meta_paths: Sequence[Any]
    activation: Function = Transformation.SIGMOID
    aggregation: Function = Aggregation.SUM

    def _head(self) -> Relation:
        return R.get(self.output_name)(I)

    def __call__(self) -> list[Any]:
        nodes, name = [I, *V.J[1 : len(self.meta_paths)]], self.type_name
        typed = zip(nodes, self.meta_paths, strict=True)
        body = [
            *(R.get(self.feature_name)(node)[1 / len(nodes)].fixed() for node in nodes),
            *(R.get(self.relation_name)(*pair) for pair in pairwise(nodes)),
            *(R.get(kind)(node) if name is None else R.get(name)(node, kind) for node, kind in typed),
        ]
        return [(self._head() <= body) | EACH_PATH, R.get(self.output_name) / 1 | [self.activation]]


class MAGNNLinear(MAGNNMean):
    """MAGNN's linear encoder, which is `MAGNNMean` with a matrix before the activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        output_name: str,
        feature_name: str,
        relation_name: str,
        type_name: str | None,
        meta_paths: Sequence[Any],
        activation: Function = Transformation.SIGMOID,
        aggregation: Function = Aggregation.SUM,
    ) -> None:
        super().__init__(output_name, feature_name, relation_name, type_name, meta_paths, activation, aggregation)
        self.in_channels, self.out_channels = in_channels, out_channels

    def shapes(self) -> list[Declaration]:
        return [shape(self.feature_name, 1, self.in_channels)]

    def _head(self) -> Relation:
        return super()._head()[self.out_channels, self.in_channels]
