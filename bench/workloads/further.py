"""Workloads beyond the nine, each at any scale: the ground network is `scale` times as large as at scale 1."""

import random
from collections.abc import Callable, Iterable
from dataclasses import replace

from bench.workloads import DATA, Workload, shape
from bench.workloads.standard import SIGMOID_OUTPUT, gnn_rules, graphlet_rules, mutagenesis, one_hot, tu_graphs
from examples.lrnn2015 import convert


def example(facts: Iterable[str]) -> str:
    return ",\n".join(facts) + "."


def noise(generator: random.Random, length: int) -> str:
    return f"<[{','.join(f'{generator.uniform(-1, 1):.3f}' for _ in range(length))}]>"


def sequences(scale: int) -> Workload:
    """A recurrent network over 20 synthetic sequences of 1,000 steps per unit of scale."""
    generator, steps, w = random.Random(0), 1000 * scale, shape(16, 16)
    rules = [
        f"state(T) :- $input={shape(16, 4)} x(T), *first(T).",
        f"state(T) :- $input={shape(16, 4)} x(T), {w} state(S), *follows(T,S).",
        f"{shape(1, 16)} predict :- state(T), *last(T).",
        SIGMOID_OUTPUT,
    ]
    order = ["first(0)", f"last({steps - 1})", *(f"follows({t},{t - 1})" for t in range(1, steps))]
    examples = [example([*order, *(f"{noise(generator, 4)} x({t})" for t in range(steps))]) for _ in range(20)]
    return Workload(rules, examples, [f"{i % 2} predict." for i in range(len(examples))], "tanh")


def nci1_part(rules_for: Callable[[int], list[str]], scale: int, batch: int) -> Workload:
    """A random tenth of NCI1 per unit of scale."""
    features, examples, queries = tu_graphs("NCI1")
    chosen = random.Random(0).sample(range(len(examples)), len(examples) * scale // 10)
    chosen_examples, chosen_queries = ([texts[i] for i in chosen] for texts in (examples, queries))
    return Workload(rules_for(features), chosen_examples, chosen_queries, "linear", batch=batch)


def attention_rules(features: int, width: int = 16) -> list[str]:
    """Two layers that weigh each neighbour by a softmax of learned scores."""
    rules = [f"{shape(width, features)} h0(X) :- feature(X)."]
    for i in (1, 2):
        h, below, row = f"h{i}", f"h{i - 1}", shape(1, width)
        rules += [
            f"share{i}(X,Y) :- {row} {below}(X), {row} {below}(Y), *edge(Y,X). "
            "[transformation=leakyrelu, aggregation=softmax(agg_terms=[Y])]",
            f"{shape(width, width)} {h}(X) :- share{i}(X,Y), {below}(Y). [combination=product, aggregation=sum]",
            f"{h}/1 [activation=relu]",
        ]
    return [*rules, f"{shape(1, width)} predict :- h2(X).", SIGMOID_OUTPUT]


def muta() -> Workload:
    """The 654 scalar rules of 2015, on Mutagenesis."""
    folder = DATA / "lrnn2015/muta"
    examples, queries = convert.convert_examples(folder / "examples")
    return Workload(convert.convert_rules(folder / "rules"), examples, queries, "fuzzy")


def unrelated_rules(count: int) -> Workload:
    """Scalar rules on Mutagenesis, with bodies and functions drawn at random to form no family."""
    generator = random.Random(0)
    atoms, _, examples, queries = mutagenesis()
    defined = [f"p{i}" for i in range(4)]
    rules = [f"{{1}} {head}(X) :- {atom}(X)." for head in defined for atom in atoms]
    while len(rules) < count:
        names = "ABCD"[: generator.randint(1, 4)]
        body = [f"{{1}} {generator.choice(defined)}({name})" for name in [*names, *generator.choices(names)]]
        body += [f"*bond({generator.choice(names[:i])},{names[i]},_)" for i in range(1, len(names))]
        function = generator.choice(["tanh", "sigmoid", "relu", "leakyrelu"])
        head = f"p{len(defined)}"
        rules.append(
            f"{{1}} {head}(A) :- {', '.join(body)}. "
            f"[activation={function}, aggregation={generator.choice(['avg', 'max', 'min', 'sum'])}]"
        )
        rules.append(f"{{1}} predict :- {head}(X).")
        defined.append(head)
    return Workload([*rules, SIGMOID_OUTPUT], examples, queries, "tanh")


def family_of_rules() -> Workload:
    """The graphlet template with four atom groups and six bond groups: 2,304 chains, and 2,484 rules in all."""
    atoms, bonds, examples, queries = mutagenesis()
    return Workload(graphlet_rules(atoms, bonds, "max", (4, 6)), examples, queries, "linear", "mse")


def cora(scale: int, width: int = 16) -> Workload:
    """A two-layer GCN with a query per paper, on one example that holds `scale` copies of Cora."""
    papers = [line.split() for line in (DATA / "cora/cora.content").read_text().splitlines()]
    links = [line.split() for line in (DATA / "cora/cora.cites").read_text().splitlines()]
    topics, words = sorted({paper[-1] for paper in papers}), len(papers[0]) - 2
    bags = [", ".join(f"{i}: 1" for i, has in enumerate(paper[1:-1]) if has == "1") for paper in papers]
    facts, queries = [], []
    for copy in range(scale):
        for paper, bag in zip(papers, bags, strict=True):
            name = f"p{copy}_{paper[0]}"
            facts += [f"<[{words}| {bag}]> words({name})", f"edge({name},{name})"]
            queries.append(f"{one_hot(topics.index(paper[-1]), len(topics))} topic({name}).")
        facts += [f"edge(p{copy}_{x},p{copy}_{y})" for a, b in links for x, y in ((a, b), (b, a))]
    rules = [
        f"h(X) :- {shape(width, words)} words(Y), *edge(Y,X).",
        "h/1 [activation=relu]",
        f"topic(X) :- {shape(len(topics), width)} h(Y), *edge(Y,X).",
        "topic/1 [activation=softmax]",
    ]
    return Workload(rules, [example(facts)], queries, "linear", batch=16)


def wn18rr(scale: int, width: int = 32) -> Workload:
    """DistMult on a tenth of WN18RR per unit of scale, a false triple beside each true one, a step per query."""
    generator = random.Random(0)
    triples = [line.split() for line in (DATA / "WN18RR/train.txt").read_text().splitlines()]
    triples = triples[: len(triples) * scale // 10]
    entities = sorted({entity for head, _, tail in triples for entity in (head, tail)})
    facts = [f"entity(e{e})" for e in entities] + [f"relation(r{r})" for r in sorted({r for _, r, _ in triples})]
    queries = [
        f"{target} holds(e{head},r{relation},e{end})."
        for head, relation, tail in triples
        for target, end in ((1, tail), (0, generator.choice(entities)))
    ]
    rules = [
        f"{{{width}}} @embed_entity(X) :- *entity(X).",
        f"{{{width}}} @embed_relation(R) :- *relation(R).",
        f"{shape(1, width)} holds(X,R,Y) :- embed_entity(X), embed_relation(R), embed_entity(Y). "
        "[combination=elproduct]",
        "holds/3 [activation=sigmoid]",
    ]
    return Workload(rules, [example(facts)], queries, "linear")


def node_queries(body: str, nodes: int, edges: list[tuple[int, int]]) -> Workload:
    """`predict(A) :- body` for every node of one synthetic undirected graph with random features `f`."""
    generator = random.Random(0)
    facts = [f"{noise(generator, 4)} f({node})" for node in range(nodes)]
    facts += [f"edge({x},{y})" for a, b in edges for x, y in ((a, b), (b, a))]
    rules = [f"{shape(1, 4)} predict(A) :- {body.replace('W', shape(4, 4))}.", "predict/1 [activation=sigmoid]"]
    return Workload(rules, [example(facts)], [f"{node % 2} predict({node})." for node in range(nodes)], "tanh")


def hub(scale: int) -> Workload:
    """Triangles of a wheel. There are few, but the paths of two edges through its hub are quadratic."""
    rim = 5000 * scale
    edges = [(node, other) for node in range(rim) for other in (rim, (node + 1) % rim)]
    return node_queries("W f(B), W f(C), *edge(A,B), *edge(B,C), *edge(C,A)", rim + 1, edges)


def literal_order(scale: int) -> Workload:
    """Paths of three edges round a ring, in a body that is a fourfold product if joined as written."""
    nodes = 5000 * scale
    edges = [(node, (node + 1) % nodes) for node in range(nodes)]
    return node_queries("W f(D), W f(B), W f(A), W f(C), *edge(C,D), *edge(A,B), *edge(B,C)", nodes, edges)


def asked_triples(scale: int) -> Workload:
    """A head over unconnected literals and 4,000 synthetic entities per unit of scale: only queries bound it."""
    generator, entities, relations, w = random.Random(0), 4000 * scale, 10, shape(8, 8)
    facts = [f"{noise(generator, 8)} {side}(e{e})" for e in range(entities) for side in "ab"]
    facts += [f"{noise(generator, 8)} r(r{r})" for r in range(relations)]
    pick = generator.randrange
    queries = [f"{i % 2} holds(e{pick(entities)},r{pick(relations)},e{pick(entities)})." for i in range(2 * entities)]
    rules = [f"{shape(1, 8)} holds(X,R,Y) :- {w} a(X), {w} r(R), {w} b(Y).", "holds/3 [activation=sigmoid]"]
    return Workload(rules, [example(facts)], queries, "tanh")


def repeated(workload: Workload, copies: int) -> Workload:
    return replace(workload, examples=workload.examples * copies, queries=workload.queries * copies)


FURTHER: dict[str, Callable[[int], Workload]] = {
    "sequences": sequences,
    "attention": lambda scale: nci1_part(attention_rules, scale, batch=1),
    "width-128": lambda scale: nci1_part(lambda features: gnn_rules("sage", features, 128), scale, batch=32),
    "muta-2015": lambda scale: repeated(muta(), scale),
    "unrelated-rules": lambda scale: repeated(unrelated_rules(300), scale),
    "cora": cora,
    "wn18rr": wn18rr,
    "hub-triangles": hub,
    "literal-order": literal_order,
    "asked-triples": asked_triples,
}

LARGE_TEMPLATES: dict[str, Callable[[], Workload]] = {
    "family-2500": family_of_rules,
    "unrelated-2500": lambda: unrelated_rules(2500),
}
