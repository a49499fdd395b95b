"""Attention and the Transformer (Vaswani et al., 2017). An input has `arity` arguments, the last being the position."""

import math
from dataclasses import dataclass
from typing import Any

from lrnn.modules.layers import MLP, indices, shape
from lrnn.objects.rules import Declaration, R
from lrnn.objects.settings import Aggregation, Combination, F
from lrnn.objects.template import Module
from lrnn.objects.terms import V


@dataclass
class PositionalEncoding(Module):
    """Adds to the input at each position p below `max_len` the pairs sin(p w), cos(p w), for w = 1000^(-2i/embed_dim).

    The paper has 10000 in the place of 1000.
    """

    embed_dim: int
    max_len: int
    output_name: str
    input_name: str
    arity: int = 1
    learnable: bool = False

    def shapes(self) -> list[Declaration]:
        return [shape(self.input_name, self.arity, self.embed_dim)]

    def _code(self, position: int) -> list[float]:
        angles = (position * 1000 ** (-(element - element % 2) / self.embed_dim) for element in range(self.embed_dim))
        return [math.cos(angle) if element % 2 else math.sin(angle) for element, angle in enumerate(angles)]

    def __call__(self) -> list[Any]:
        code, at = R.get(f"{self.output_name}__pe"), indices(self.arity)
        facts = (code(position)[self._code(position)] for position in range(self.max_len))
        return [
            *(fact if self.learnable else fact.fixed() for fact in facts),
            R.get(self.output_name)(at) <= (code(at[-1]), R.get(self.input_name)(at)),
        ]


@dataclass
class Attention(Module):
    """y(i) = sum of a(i, j) v(j), where a(i, j) is the softmax over j of k(j) · q(i) / sqrt(embed_dim).

    With a mask, i attends only to those j for which `mask(I, J)` is true.
    """

    embed_dim: int
    output_name: str
    query_name: str
    key_name: str
    value_name: str
    mask_name: str | None = None
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(name, max(self.arity, 1), self.embed_dim) for name in {self.query_name: 0, self.key_name: 0}]

    def __call__(self) -> list[Any]:
        at = indices(self.arity - 1)
        scale, attention = R.get(f"{self.output_name}__dk"), R.get(f"{self.output_name}__dot")(at, V.I, V.J)
        mask = [R.hidden.get(self.mask_name)(at, V.I, V.J)] if self.mask_name else []
        score = attention <= (scale, R.get(self.key_name)(at, V.J).T, R.get(self.query_name)(at, V.I), *mask)
        mixed = R.get(self.output_name)(at, V.I) <= (attention, R.get(self.value_name)(at, V.J))
        return [
            scale[1 / math.sqrt(self.embed_dim)].fixed(),
            score | [Combination.PRODUCT, Aggregation.SOFTMAX(agg_terms=[V.J])],
            mixed | [Combination.PRODUCT, Aggregation.SUM],
        ]


@dataclass
class MultiheadAttention(Module):
    """`Attention` in each head, on its part of Wq q, Wk k and Wv v; then a matrix on the heads' joined outputs.

    With several heads, a mask has the head's number, from 0, as its first argument.
    """

    embed_dim: int
    num_heads: int
    output_name: str
    query_name: str
    key_name: str
    value_name: str
    vdim: int | None = None
    kdim: int | None = None
    mask_name: str | None = None
    arity: int = 1

    def _inputs(self) -> dict[str, tuple[str, int]]:
        size = self.embed_dim
        return {
            "q": (self.query_name, size),
            "v": (self.value_name, self.vdim or size),
            "k": (self.key_name, self.kdim or size),
        }

    def shapes(self) -> list[Declaration]:
        return [shape(name, self.arity, size) for name, size in dict.fromkeys(self._inputs().values())]

    def __call__(self) -> list[Any]:
        name, size, at = self.output_name, self.embed_dim, indices(self.arity)
        heads = [[head] for head in range(self.num_heads)] if self.num_heads > 1 else [[]]
        width, attended = size // self.num_heads, f"{name}__attention"
        q, k, v = (f"{name}__{letter}proj" for letter in "qkv")
        rules = Attention(width, attended, q, k, v, self.mask_name, self.arity + len(heads[0]))()
        for number, head in enumerate(heads):
            own_rows = F.slice(rows=(number * width, size if head == heads[-1] else (number + 1) * width))
            for letter, (source, columns) in self._inputs().items():
                projected = R.get(source)(at)[f"{name}_{letter}w" : size, columns]
                rules.append((R.get(f"{name}__{letter}proj")(head, at) <= projected) | ([own_rows] if head else []))
        joined = R.get(name)(at)[size, size] <= [R.get(attended)(head, at) for head in heads]
        return [*rules, joined | [Combination.CONCAT]]


@dataclass
class Block(Module):
    input_dim: int
    num_heads: int
    dim_feedforward: int
    output_name: str

    def _attend(self, output: str, owner: str, query: str, memory: str, mask: str | None, arity: int) -> list[Any]:
        """output = norm(query + attention to the memory)."""
        attended, at = f"{owner}__mhattn", indices(arity)
        sizes = self.input_dim, self.num_heads
        return [
            *MultiheadAttention(*sizes, attended, query, memory, memory, mask_name=mask, arity=arity)(),
            (R.get(output)(at) <= (R.get(attended)(at), R.get(query)(at))) | [F.norm],
        ]

    def _block(self, query: str, memory: str, mask: str | None, arity: int) -> list[Any]:
        """The attention, and then output = norm(x + MLP(x))."""
        name, at = self.output_name, indices(arity)
        mixed, fed, units = f"{name}__norm", f"{name}__mlp", [self.input_dim, self.dim_feedforward, self.input_dim]
        return [
            *self._attend(mixed, name, query, memory, mask, arity),
            *MLP(units, fed, mixed, [F.relu, F.identity], arity)(),
            (R.get(name)(at) <= (R.get(mixed)(at), R.get(fed)(at))) | [F.norm],
        ]


@dataclass
class TransformerEncoder(Block):
    """One layer: self-attention, and then an MLP. Each is added to its input, and the sum is normalised."""

    input_name: str
    mask_name: str | None = None
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(self.input_name, self.arity, self.input_dim)]

    def __call__(self) -> list[Any]:
        return self._block(self.input_name, self.input_name, self.mask_name, self.arity)


@dataclass
class TransformerDecoder(Block):
    """One layer: self-attention, attention to the encoder's output, and then an MLP, each as in the encoder."""

    input_name: str
    encoder_name: str
    mask_name: str | None = None
    memory_mask_name: str | None = None
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(name, self.arity, self.input_dim) for name in (self.input_name, self.encoder_name)]

    def __call__(self) -> list[Any]:
        own, x = f"{self.output_name}__decoder", self.input_name
        return [
            *self._attend(own, own, x, x, self.mask_name, self.arity),
            *self._block(own, self.encoder_name, self.memory_mask_name, self.arity),
        ]


@dataclass
class Transformer(Block):
    """A `TransformerEncoder` on the source, and a `TransformerDecoder` on the target."""

    src_name: str
    tgt_name: str
    src_mask_name: str | None = None
    tgt_mask_name: str | None = None
    memory_mask_name: str | None = None
    arity: int = 1

    def shapes(self) -> list[Declaration]:
        return [shape(name, self.arity, self.input_dim) for name in (self.src_name, self.tgt_name)]

    def __call__(self) -> list[Any]:
        sizes, memory = (self.input_dim, self.num_heads, self.dim_feedforward), f"{self.output_name}__encoder"
        masks = self.tgt_mask_name, self.memory_mask_name
        return [
            *TransformerEncoder(*sizes, memory, self.src_name, self.src_mask_name, self.arity)(),
            *TransformerDecoder(*sizes, self.output_name, self.tgt_name, memory, *masks, self.arity)(),
        ]
