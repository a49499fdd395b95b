"""The template's dependency graph, in layers from its inputs to its outputs."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from statistics import fmean
from typing import Any

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from lrnn.report.drawing import CHARACTER_INCHES, GREY, Plot, label, new_axes
from lrnn.report.rules import Rule
from lrnn.report.tables import some

ROOMY, MAX_NODES = 24, 80
GAP, LAYER, HEIGHT = 0.22, 0.72, 0.26  # inches
FILLS = {"input": "#e8ebee", "hidden": "#d8e7f5", "output": "#fbdfd0"}

Places = dict[str, tuple[float, float]]


def dependencies(rules: list[Rule]) -> Any:
    """An edge is `visible` if a value flows along it."""
    graph = nx.DiGraph()
    for rule in rules:
        graph.add_node(rule.head.predicate)
        for atom in rule.body:
            if "@" not in atom.marks:
                link(graph, atom.predicate, rule.head.predicate, visible=not atom.marks)
    nx.set_node_attributes(graph, {node: [node] for node in graph}, "members")
    return graph


def link(graph: Any, source: str, target: str, visible: bool) -> None:
    graph.add_edge(source, target, visible=visible or graph.get_edge_data(source, target, {}).get("visible", False))


def merged(graph: Any, key: Callable[[str], Hashable]) -> Any:
    """One node for all that share a key."""
    first: dict[Hashable, str] = {}
    leader = {node: first.setdefault(key(node), node) for node in graph}
    result = nx.DiGraph()
    result.add_nodes_from((node, {"members": []}) for node in first.values())
    for node, members in graph.nodes("members"):
        result.nodes[leader[node]]["members"] += members
    for source, target, visible in graph.edges(data="visible"):
        link(result, leader[source], leader[target], visible)
    return result


def simplified(graph: Any) -> Any:
    """Merges what is wired alike, and then what is named alike, while the graph is crowded."""

    def twins(whole: Any) -> Any:
        return merged(whole, lambda node: (frozenset(whole.pred[node]), frozenset(whole.succ[node])))

    if len(graph) > ROOMY:
        graph = twins(graph)
    if len(graph) > ROOMY:
        graph = twins(merged(graph, lambda node: re.sub(r"\d+(?=.*/)", "#", node)))
    return graph


def layers_of(graph: Any) -> list[list[str]]:
    """From the outputs down, so that an input lies just beneath its first use. A cycle shares a layer."""
    parts = nx.condensation(graph)
    generations = nx.topological_generations(parts.reverse())
    return [sorted(node for part in layer for node in parts.nodes[part]["members"]) for layer in generations]


def place(graph: Any, layers: list[list[str]], widths: dict[str, float]) -> Places:
    """Orders each layer by where its nodes' neighbours lie."""
    depth = {node: level for level, layer in enumerate(layers) for node in layer}
    x: dict[str, float] = defaultdict(float)
    for _ in range(4):
        for layer in layers:
            layer.sort(key=lambda node: fmean([x[other] for other in nx.all_neighbors(graph, node)] or [0]))
            left = -sum(widths[node] + GAP for node in layer) / 2
            for node in layer:
                x[node] = left + (widths[node] + GAP) / 2
                left += widths[node] + GAP
    return {node: (x[node], -LAYER * level) for node, level in depth.items()}


def draw_edges(axes: Axes, graph: Any, places: Places, boxes: dict[str, FancyBboxPatch]) -> None:
    for source, target, visible in graph.edges(data="visible"):
        start, end = places[source], places[target]
        style: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 8, "color": GREY, "linewidth": 0.8}
        style["linestyle"] = "-" if visible else (0, (3, 2))
        if source == target:
            right = start[0] + boxes[source].get_width() / 2 + 0.02
            start, end, bend = (right, start[1] - 0.08), (right, start[1] + 0.08), 1.9
            style |= {"shrinkA": 0, "shrinkB": 0}
        else:
            span = round(abs(end[1] - start[1]) / LAYER)
            bend = 0 if span == 1 else 0.4 if start[0] >= 0 or span == 0 else -0.4
            style |= {"patchA": boxes[source], "patchB": boxes[target]}
        axes.add_patch(FancyArrowPatch(start, end, connectionstyle=f"arc3,rad={bend}", clip_on=False, **style))


def dependency_graph(rules: list[Rule]) -> Iterator[Plot]:
    if not rules:
        return
    graph = simplified(dependencies(rules))
    caption = "Inputs are grey and outputs orange. A dashed arrow is a hidden or negated literal, which gives no value."
    if len(graph) > MAX_NODES:
        caption += f" These are the {MAX_NODES} of {len(graph):,} nodes that are nearest to the outputs."
    layers, whole = layers_of(graph), graph
    graph = graph.subgraph([node for layer in layers for node in layer][:MAX_NODES])
    layers = [kept for layer in layers if (kept := [node for node in layer if node in graph])]
    texts = {
        node: some([label(name, 28) for name in members], 2 if len(members) > 3 else 1)
        for node, members in graph.nodes("members")
    }
    widths = {node: CHARACTER_INCHES * len(text) + 0.14 for node, text in texts.items()}
    places = place(graph, layers, widths)
    half = max(abs(x) + widths[node] / 2 for node, (x, _) in places.items()) + 0.3
    figure, axes = new_axes(2 * half, LAYER * (len(layers) - 1) + 0.6)
    axes.set(xlim=(-half, half), ylim=(-LAYER * (len(layers) - 1) - 0.3, 0.3))
    axes.set_axis_off()
    boxes, heads = {}, {rule.head.predicate for rule in rules}
    for node, (x, y) in places.items():
        kind = "input" if node not in heads else "hidden" if set(whole.succ[node]) - {node} else "output"
        corner = (x - widths[node] / 2, y - HEIGHT / 2)
        shape = "round,pad=0,rounding_size=0.06"
        boxes[node] = FancyBboxPatch(corner, widths[node], HEIGHT, shape, fc=FILLS[kind], ec="none", zorder=2)
        axes.add_patch(boxes[node])
        axes.text(x, y, texts[node], ha="center", va="center", fontsize=8.5)
    draw_edges(axes, graph, places, boxes)
    yield Plot("Dependency graph", caption, figure)
