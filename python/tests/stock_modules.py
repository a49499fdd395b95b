"""One program with every stock module, which runs on PyNeuraLogic or on lrnn.neuralogic by the name of the package.

`python stock_modules.py neuralogic > samples/stock_modules.json` records PyNeuraLogic's values.
"""

import importlib
import json
import sys

import numpy as np

NODES, STEPS = range(4), range(1, 4)
EDGES = [(0, 1), (1, 0), (1, 2), (2, 1), (0, 2), (3, 2), (2, 2)]  # 3 has no edge into it, and 2 has a loop
PAIRS = [(i, j) for i in NODES for j in NODES]

# Each is a call in which `o` is the output's name, and the arguments of the atom to ask for.
CASES = """
GCNConv(2, 3, o, "x", "e") ; 1
GCNConv(2, 3, o, "x", "e", T.TANH, A.AVG, add_self_loops=False) ; 2
GCNConv(2, 3, o, "x", "_e", add_self_loops=False) ; 2
GCNConv(2, 3, o, "x", "e", add_self_loops=True, normalize=False) ; 2
SGConv(2, 3, o, "x", "e", k=2, activation=T.SIGMOID) ; 2
SGConv(2, 3, o, "x", "_e", k=2, normalize=False) ; 2
TAGConv(2, 3, o, "x", "e") ; 1
APPNPConv(o, "x", "e", 3, 0.2) ; 2
APPNPConv(o, "x", "e", 1, 0.2, T.TANH, normalize=False) ; 1
SAGEConv(2, 3, o, "x", "e", T.TANH) ; 2
SAGEConv(2, 3, o, "x", "e", aggregation=A.MAX) ; 1
GINConv(2, 3, o, "x", "e", T.TANH) ; 2
GINEConv(2, "x", "e", o) ; 2
GINEConv(2, "x", "bond", o, eps=0.3, train_eps=True, edge_dim=3) ; 1
GENConv(2, 3, o, "x", "e", A.SUM) ; 2
GENConv(2, 2, o, "x", "bond", A.AVG, num_layers=3, eps=0.1, train_eps=True, edge_dim=3) ; 1
GATv2Conv(2, 3, o, "x", "e") ; 2
GATv2Conv(2, 3, o, "x", "e", share_weights=True, activation=T.TANH, add_self_loops=False, negative_slope=0.5) ; 1
ResGatedGraphConv(2, 3, o, "x", "e") ; 2
RGCNConv(2, 3, o, "x", "link", ["a", "b"], T.TANH) ; 2
RGCNConv(2, 3, o, "x", None, ["e", "_mask"]) ; 2
MetaConv(2, 3, o, "x", "link", ["a", "b"]) ; 2
MetaConv(2, 3, o, "x", None, ["e", "mask"], T.TANH, A.SUM) ; 1
MAGNNMean(o, "x", "e", "kind", ["a", "b", "a"]) ; 0
MAGNNLinear(2, 3, o, "x", "_e", None, ["_node", "_node"], T.TANH) ; 1
Linear(2, 3, o, "x", T.TANH) ; 0
Linear(2, 3, o, "s", arity=2) ; 0, 1
MLP([2, 8, 6], o, "x") ; 1
MLP([2, 3, 4, 2], o, "x", T.SIGMOID) ; 1
MLP([2, 3, 4, 3, 2], o, "x", [T.TANH, T.SIGMOID, T.EXP, T.IDENTITY]) ; 3
Pooling(o, "s", A.MIN, 2) ;
SumPooling(o, "x") ;
AvgPooling(o, "x") ;
MaxPooling(o, "x") ;
RNN(2, 3, o, "s", "h0") ; 1, 3
GRU(2, 3, o, "s", "h0") ; 0, 3
LSTM(2, 3, o, "s", "h0", "c0") ; 1, 3
RvNN(2, o, "x", "tree", arity=0) ; 9
RvNN(2, o, "s", "_tree", 2, T.SIGMOID) ; 0, 9
PositionalEncoding(4, 4, o, "v") ; 3
PositionalEncoding(2, 4, o, "s", arity=2, learnable=True) ; 1, 2
Attention(2, o, "x", "x", "v") ; 1
Attention(4, o, "v", "v", "x", "mask") ; 2
MultiheadAttention(4, 1, o, "v", "x", "x", vdim=2, kdim=2, mask_name="mask") ; 2
MultiheadAttention(4, 2, o, "v", "v", "v") ; 1
MultiheadAttention(2, 2, o, "s", "s", "s", arity=2) ; 1, 2
TransformerEncoder(4, 2, 3, o, "v") ; 0
TransformerDecoder(4, 1, 3, o, "v", "w", "mask") ; 2
Transformer(4, 2, 3, o, "v", "w") ; 3
""".strip().splitlines()


def facts(R):
    random = np.random.default_rng(1)

    def vectors(relation, size, keys):
        return [relation(key)[random.uniform(-1, 1, size).tolist()] for key in keys]

    return [
        *vectors(R.x, 2, NODES),
        *vectors(R.v, 4, NODES),
        *vectors(R.w, 4, NODES),
        *vectors(R.bond, 3, EDGES),
        *vectors(R.s, 2, [(sequence, step) for sequence in (0, 1) for step in STEPS]),
        *vectors(R.h0, 3, (0, 1)),
        *vectors(R.c0, 3, (0, 1)),
        *(R.e(edge)[random.uniform(0.5, 2)] for edge in EDGES),
        *(R.link(j, "ab"[j % 2], i) for j, i in EDGES),
        *(R.mask(i, j) for i, j in PAIRS if j <= i),
        *(R.kind(node, "ab"[node % 2]) for node in NODES),
        *(R.node(node) for node in NODES),
        *(R.tree(nodes) for nodes in [(1,), (2,), (3,), (7, 1, 2), (8, 3), (9, 7, 8)]),
    ]


def values(package, cases=CASES, **settings):
    """Of each case, under weights that depend only on their numbers, order and shapes."""
    core, dataset, modules = (importlib.import_module(f"{package}.{part}") for part in ("core", "dataset", "nn.module"))
    names = vars(modules) | {"T": core.Transformation, "A": core.Aggregation}
    model, samples = core.Model(), []
    for number, case in enumerate(cases):
        call, _, arguments = case.partition(";")
        model += eval(call, names | {"o": f"out{number}"})
        samples.append(dataset.Sample(core.R.get(f"out{number}")(json.loads(f"[{arguments}]")), facts(core.R)))
    model.build(core.Settings(**settings))
    state, random = model.state_dict(), np.random.default_rng(0)
    for number, weight in state["weights"].items():
        state["weights"][number] = (random.uniform(-1, 1, np.shape(weight)) + number % 3 / 10).tolist()
    model.load_state_dict(state)
    return dict(zip(cases, model(dataset.Dataset(samples)), strict=True))


if __name__ == "__main__":
    found = values(sys.argv[1], chain_pruning=False, iso_value_compression=False)
    rows = (f"{json.dumps(case)}: {json.dumps(np.round(value, 9).tolist())}" for case, value in found.items())
    print("{\n" + ",\n".join(rows) + "\n}")
