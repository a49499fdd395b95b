"""Queries with their examples as objects, and the text or the lists that a model takes in their place."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from lrnn.data import Files, Text
from lrnn.errors import InputError
from lrnn.objects.rules import Relation, Rule, Weight
from lrnn.objects.terms import Constant

Test = Callable[[Relation], bool]


def listed(entries: Any) -> list[Any]:
    if isinstance(entries, list):
        return entries
    return [] if entries is None else list(entries) if isinstance(entries, Iterable) else [entries]


class Sample:
    """A query with its target, as `R.toxic[1]`, or a list of such queries; and the facts of its example.

    A query without a value has no target. In `lrnn.neuralogic` it has the target 1, if it is a scalar.
    """

    def __init__(self, query: Any, example: Any = None) -> None:
        self.query, self.example = query, listed(example)

    def __len__(self) -> int:
        return len(self.example)

    def __repr__(self) -> str:
        return f"{atoms_text(listed(self.query))}."


class Dataset:
    """A list of samples, which a model takes as `X`. Neighbouring samples with the same list of facts share a network.

    In the place of samples it may have examples and queries apart: one example for all queries, or one for each.
    """

    def __init__(self, samples: Iterable[Sample] | Sample | None = None) -> None:
        self.samples: list[Sample] = listed(samples)
        self._examples: list[Any] = []
        self._queries: list[Any] = []

    def add(self, query: Any, example: Any = None) -> "Dataset":
        """Add `Sample(query, example)`."""
        return self.add_sample(Sample(query, example))

    def add_sample(self, sample: Sample) -> "Dataset":
        """Add one sample."""
        return self.add_samples([sample])

    def add_samples(self, samples: Iterable[Sample]) -> "Dataset":
        """Add several samples."""
        self.samples.extend(samples)
        return self

    def set_samples(self, samples: Iterable[Sample]) -> None:
        """Replace all samples."""
        self.samples = listed(samples)

    def add_example(self, example: Any) -> None:
        """Add a list of facts, or `query <= facts`."""
        self._examples.append(example)

    def add_examples(self, examples: Iterable[Any]) -> None:
        """Add several examples."""
        self._examples.extend(examples)

    def set_examples(self, examples: Iterable[Any]) -> None:
        """Replace all examples."""
        self._examples = list(examples)

    def add_query(self, query: Any) -> None:
        """Add a query, or a list of queries about one example."""
        self._queries.append(query)

    def add_queries(self, queries: Iterable[Any]) -> None:
        """Add several queries."""
        self._queries.extend(queries)

    def set_queries(self, queries: Iterable[Any]) -> None:
        """Replace all queries."""
        self._queries = list(queries)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __getitem__(self, index: Any) -> Any:
        return self.samples[index]

    def __setitem__(self, index: int, sample: Sample) -> None:
        self.samples[index] = sample

    def __delitem__(self, index: int | slice) -> None:
        del self.samples[index]

    def __repr__(self) -> str:
        return f"<lrnn.Dataset: {len(self.samples) or len(self._queries) or len(self._examples)} samples>"

    def text(self, implies_one: Test | None = None) -> Text:
        """The same data as the trainer reads it. `implies_one` tells which queries without a value get the target 1."""
        if self._examples and all(isinstance(example, Rule) for example in self._examples) and not self.samples:
            return Text(rules_text(self._examples), rules_text(self._queries) or None)
        return text_of(examples_of(self), implies_one)

    def write(self, folder: Any) -> Files:
        """Save it as a data folder."""
        return self.text().write(folder)


class Example(NamedTuple):
    facts: list[Any]
    queries: list[Any]


def pairs_of(dataset: Any) -> list[tuple[Any, Any]]:
    """Each query, or list of them, with its example."""
    if not hasattr(dataset, "_queries"):
        raise InputError(f"a {type(dataset).__name__} has no facts to read: give the Dataset that it was built from")
    if dataset.samples:
        if dataset._examples or dataset._queries:
            raise InputError("a data set has either samples, or examples and queries apart, but this one has both")
        return [(sample.query, sample.example) for sample in dataset.samples]
    examples, queries = dataset._examples or [None], dataset._queries
    if len(examples) not in (1, len(queries)):
        raise InputError(f"the data set has {len(examples)} examples for {len(queries)} queries")
    return [(query, examples[number % len(examples)]) for number, query in enumerate(queries)]


def examples_of(dataset: Any) -> list[Example]:
    """Of our Dataset or of PyNeuraLogic's. Neighbouring samples with the same example share one network."""
    pairs = pairs_of(dataset.to_dataset() if hasattr(dataset, "to_dataset") else dataset)
    examples = []
    for _, run in groupby(pairs, lambda pair: id(pair[1]) if listed(pair[1]) else None):
        asked, facts = zip(*run, strict=True)
        examples.append(Example(listed(facts[0]), [query for group in asked for query in listed(group)]))
    if not examples or not all(example.queries for example in examples):
        raise InputError("the data set needs a query for each example")
    return examples


def atoms_text(atoms: Iterable[Any], implies_one: Test | None = None) -> str:
    """Data has no use for the marks of hidden atoms and of fixed weights."""
    texts = []
    for atom in atoms:
        if isinstance(atom, Rule):
            raise InputError(f"an example holds the rule {atom}; move it to the template")
        if not isinstance(atom, Relation):
            raise InputError(f"{atom!r:.60} is no atom: write one as R.bond('a', 'b')")
        atom.check_as_data()
        value = atom.weight if atom.parameter else 1 if implies_one and implies_one(atom) else None
        texts.append(atom.atom_text() if value is None else f"{Weight(value).text()} {atom.atom_text()}")
    return ", ".join(texts)


def facts_text(facts: list[Any]) -> str:
    text = atoms_text(facts)
    for fact in facts:
        fact.check_ground()
    return text


def rules_text(rules: Iterable[Any]) -> str:
    """Examples with their labels or links, or queries with their links."""
    if odd := [rule for rule in rules if not isinstance(rule, Rule)]:
        raise InputError(f"the examples have links, so the query {odd[0]} needs one too, as in link <= query")
    return "".join(f"{atoms_text([rule.head])} :- {atoms_text(rule.body)}.\n" for rule in rules)


def text_of(examples: list[Example], implies_one: Test | None) -> Text:
    queries = "".join(f"{atoms_text(example.queries, implies_one)}.\n" for example in examples)
    if len(examples) == 1 and not examples[0].facts:
        return Text("", queries)
    return Text("".join(f"{facts_text(example.facts)}.\n" for example in examples), queries)


def has_types(example: Any) -> bool:
    return any(isinstance(term, Constant) and term.type for atom in example for term in getattr(atom, "terms", ()))


def plain_examples(X: Any) -> Any:
    """X as a model takes it, if it is made of these objects. A list of atoms is one example."""
    if hasattr(X, "to_dataset"):
        X = X.to_dataset()
    first = X[0] if isinstance(X, list | tuple) and X else None
    if isinstance(X, Sample | Dataset) or isinstance(first, Sample):
        return (X if isinstance(X, Dataset) else Dataset(X)).text()
    X = [X] if isinstance(first, Relation) else X
    are_lists = first is not None and all(isinstance(example, list | tuple) for example in X)
    holds_atoms = are_lists and isinstance(next((example[0] for example in X if example), None), Relation)
    return [f"{facts_text(facts)}." for facts in X] if holds_atoms and any(map(has_types, X)) else X
