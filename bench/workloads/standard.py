"""The nine workloads on which lrnnc is compared with its peers."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from bench.workloads import DATA, Workload, shape

SIGMOID_OUTPUT = "predict/0 [activation=sigmoid]"


def mutagenesis() -> tuple[list[str], list[str], list[str], list[str]]:
    """Atom types, bond types, examples and queries."""
    folder = DATA / "neuralogic/relational/molecules/mutagenesis"
    examples = (folder / "examples.txt").read_text()
    unary = sorted(set(re.findall(r"(\w+)\(\w+\)", examples)))
    bonds = [name for name in unary if name.startswith("b_")]
    atoms = [name for name in unary if name not in bonds]
    return atoms, bonds, examples.splitlines(), (folder / "queries.txt").read_text().splitlines()


def graphlet_rules(atoms: list[str], bonds: list[str], aggregation: str, groups: tuple[int, int]) -> list[str]:
    """Latent groups of atoms and of bonds, and a rule for each way to assign them to a chain of three atoms."""
    rules = []
    for kind, types, count in zip(("atom", "bond"), (atoms, bonds), groups, strict=True):
        for g in range(count):
            rules += [f"{{1}} {kind}Group{g}(X) :- {t}(X). [activation=identity]" for t in types]
            rules += [f"{kind}Group{g}/1 {{1}}", f"{kind}Group{g}/1 [activation=sigmoid]"]
    of_atom, of_bond = map(range, groups)
    for a, p, b, q, c in itertools.product(of_atom, of_bond, of_atom, of_bond, of_atom):
        rules.append(
            f"{{1}} predict :- atomGroup{a}(A), *bond(A,B,P), bondGroup{p}(P), atomGroup{b}(B), *bond(B,C,Q), "
            f"bondGroup{q}(Q), atomGroup{c}(C), @alldiff(A,B,C), <-4>. [activation=sigmoid, aggregation={aggregation}]"
        )
    return [*rules, "predict/0 {1}", SIGMOID_OUTPUT]


def graphlets(aggregation: str) -> Workload:
    """The original LRNN experiment."""
    atoms, bonds, examples, queries = mutagenesis()
    return Workload(graphlet_rules(atoms, bonds, aggregation, (3, 3)), examples, queries, "linear", "mse")


def molecules(width: int, layers: list[str], top: str) -> Workload:
    """Mutagenesis, with `layers` between embeddings (`atom`, `link`) and a read-out of `top`."""
    atoms, bonds, examples, queries = mutagenesis()
    rules = [f"{shape(width, 1)} atom(X) :- {t}(X)." for t in atoms]
    rules += [f"{shape(width, 1)} link(X) :- {t}(X)." for t in bonds]
    rules += [*layers, f"{shape(1, width)} predict :- {top}(X).", SIGMOID_OUTPUT]
    return Workload(rules, examples, queries, "tanh")


def molecule_gnn(width: int = 3) -> Workload:
    """Three message-passing layers with a non-linearity on every grounding."""
    w = shape(width, width)
    layers = [
        f"{layer}(X) :- {w} {below}(X), {w} {below}(Y), *bond(X,Y,B), link(B)."
        for below, layer in itertools.pairwise(["atom", "h1", "h2", "h3"])
    ]
    return molecules(width, layers, "h3")


def molecule_rings(width: int = 8) -> Workload:
    """Messages through five- and six-rings: cyclic joins, so grounding dominates."""
    w = shape(width, width)
    layers = []
    for names in ("ABCDE", "ABCDEF"):
        edges = ", ".join(f"*bond({x},{y},E{i})" for i, (x, y) in enumerate(itertools.pairwise(names + "A")))
        members = ", ".join(f"{w} atom({x})" for x in names)
        layers.append(f"{w} h(A) :- {members}, {edges}, @alldiff({','.join(names)}).")
    return molecules(width, [*layers, f"{w} h(X) :- {w} atom(Y), *bond(X,Y,B), link(B)."], "h")


def gnn_rules(model: str, features: int, width: int) -> list[str]:
    """GCN, GraphSAGE and GIN at the depths of PyNeuraLogic's published benchmark."""
    w = shape(width, width)
    rules = [f"{shape(width, features)} h0(X) :- feature(X)."]
    depth = 5 if model == "gin" else 2
    for i in range(1, depth + 1):
        h, below = f"h{i}", f"h{i - 1}"
        if model == "gcn":
            rules.append(f"{w} {h}(X) :- {below}(Y), *edge(Y,X). [aggregation=sum]")
        elif model == "sage":
            rules += [f"{w} {h}(X) :- {below}(X).", f"{w} {h}(X) :- {below}(Y), *edge(Y,X). [aggregation=avg]"]
        else:
            rules += [f"s{i}(X) :- {below}(Y), *edge(Y,X). [aggregation=sum]", f"s{i}(X) :- {below}(X)."]
            rules.append(f"{w} {h}(X) :- {w} s{i}(X). [activation=relu]")
        if model == "gin" or i < depth:
            rules.append(f"{h}/1 [activation=relu]")
        if model == "gin" or i == depth:
            rules.append(f"{shape(1, width)} predict :- {h}(X). [aggregation=avg]")
    return [*rules, SIGMOID_OUTPUT]


def one_hot(index: int, length: int) -> str:
    return f"[{','.join('1' if i == index else '0' for i in range(length))}]"


def tu_graphs(name: str) -> tuple[int, list[str], list[str]]:
    """A TUDataset for graph classification, node labels as one-hot vectors: their length, examples and queries."""

    def column(suffix: str) -> list[int]:
        return [int(x) for x in (DATA / name / f"{name}_{suffix}.txt").read_text().replace(",", " ").split()]

    graph_of, labels, ends, targets = map(column, ("graph_indicator", "node_labels", "A", "graph_labels"))
    kinds = sorted(set(labels))
    vectors = {kind: one_hot(i, len(kinds)) for i, kind in enumerate(kinds)}
    facts = defaultdict(list)
    for node, (graph, label) in enumerate(zip(graph_of, labels, strict=True), 1):
        facts[graph].append(f"<{vectors[label]}> feature({node})")
    for a, b in zip(ends[::2], ends[1::2], strict=True):
        facts[graph_of[a - 1]].append(f"edge({a},{b})")
    positive = max(targets)
    examples = [", ".join(facts[graph]) + "." for graph in sorted(facts)]
    return len(kinds), examples, [f"{int(target == positive)} predict." for target in targets]


def tu(name: str, model: str, width: int = 10, batch: int = 1) -> Workload:
    features, examples, queries = tu_graphs(name)
    return Workload(gnn_rules(model, features, width), examples, queries, "linear", batch=batch)


def nations(width: int = 8) -> Workload:
    """Link prediction: one large example, many queries, one embedding per constant."""
    folder = DATA / "neuralogic/relational/kbs/nations"
    triple = re.compile(r"\(\s*([\w-]+)\s*,\s*([\w-]+)\s*,\s*([\w-]+)\s*\)")
    known = triple.findall((folder / "examples.txt").read_text())
    heads, relations, tails = (set(column) for column in zip(*known, strict=True))
    w = shape(width, width)
    rules = [f"{{{width}}} entity({e})." for e in sorted(heads | tails)]
    rules += [f"{{{width}}} relation({r})." for r in sorted(relations)]
    rules += [
        f"as_head(X) :- {w} relation(R), {w} entity(Y), *known(X,R,Y).",
        f"as_tail(Y) :- {w} relation(R), {w} entity(X), *known(X,R,Y).",
        f"{shape(1, width)} holds(X,R,Y) :- {w} as_head(X), {w} relation(R), {w} as_tail(Y).",
        "holds/3 [activation=sigmoid]",
    ]
    queries = [
        f"{line.split()[0]} holds({','.join(found.groups())})."
        for line in (folder / "queries.txt").read_text().splitlines()
        if (found := triple.search(line)) and found[1] in heads and found[2] in relations and found[3] in tails
    ]
    return Workload(rules, [",\n".join(f"known({','.join(fact)})" for fact in known) + "."], queries, "tanh")


STANDARD: dict[str, Callable[[], Workload]] = {
    "graphlets-max": partial(graphlets, "max"),
    "graphlets-avg": partial(graphlets, "avg"),
    "molecule-gnn": molecule_gnn,
    "molecule-rings": molecule_rings,
    "nci1-gcn": partial(tu, "NCI1", "gcn"),
    "nci1-sage": partial(tu, "NCI1", "sage"),
    "nci1-gin": partial(tu, "NCI1", "gin"),
    "proteins-gin-wide": partial(tu, "PROTEINS", "gin", width=64, batch=64),
    "nations": nations,
}
