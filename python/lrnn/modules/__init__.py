"""Stock layers of neural networks, as rules. Add one to a template with `+=`.

A module reads and defines predicates by name. It makes further predicates, whose names are its output's, then `__`,
and then a word. The modules take the parameters of PyNeuraLogic's, and compute what those do, with the weights in the
same order. Where that departs from the paper, the module says so.
"""

from lrnn.modules.attention import (
    Attention,
    MultiheadAttention,
    PositionalEncoding,
    Transformer,
    TransformerDecoder,
    TransformerEncoder,
)
from lrnn.modules.graphs import (
    APPNPConv,
    GATv2Conv,
    GCNConv,
    GENConv,
    GINConv,
    GINEConv,
    MAGNNLinear,
    MAGNNMean,
    MetaConv,
    ResGatedGraphConv,
    RGCNConv,
    SAGEConv,
    SGConv,
    TAGConv,
)
from lrnn.modules.layers import GRU, LSTM, MLP, RNN, AvgPooling, Linear, MaxPooling, Pooling, RvNN, SumPooling
from lrnn.objects.template import Module

__all__ = [
    "GRU",
    "LSTM",
    "MLP",
    "RNN",
    "APPNPConv",
    "Attention",
    "AvgPooling",
    "GATv2Conv",
    "GCNConv",
    "GENConv",
    "GINConv",
    "GINEConv",
    "Linear",
    "MAGNNLinear",
    "MAGNNMean",
    "MaxPooling",
    "MetaConv",
    "Module",
    "MultiheadAttention",
    "Pooling",
    "PositionalEncoding",
    "RGCNConv",
    "ResGatedGraphConv",
    "RvNN",
    "SAGEConv",
    "SGConv",
    "SumPooling",
    "TAGConv",
    "Transformer",
    "TransformerDecoder",
    "TransformerEncoder",
]
