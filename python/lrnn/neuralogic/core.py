"""A template that holds its weights, and is called on data sets as PyNeuraLogic's Model is.

PyNeuraLogic's models have weights before they see data, but ours are compiled for the shapes of their data. So this
Model keeps the weights as arrays. For each kind of data it compiles an `lrnn.Model`, in which weight N is named `$wN`,
and it copies the arrays into whichever is to be used.
"""

import ctypes
import enum
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lrnn import capi
from lrnn.columns import Reals
from lrnn.data import Files, Text
from lrnn.errors import InputError, warn
from lrnn.files import FileKind, write_whole
from lrnn.grounded import Grounded, address
from lrnn.model import Model as Engine
from lrnn.neuralogic.chains import warn_of_pruning
from lrnn.neuralogic.dataset import files_of
from lrnn.neuralogic.nn.init import Glorot, Initializer
from lrnn.neuralogic.nn.loss import MSE, ErrorFunction
from lrnn.neuralogic.nn.optim import Adam, Optimizer
from lrnn.objects.rules import Declaration, Predicate, R, Rule, RuleBody, Weight, weights_of
from lrnn.objects.rules import Relation as Atom
from lrnn.objects.samples import Dataset, Example, Sample, atoms_text, examples_of, facts_text, listed
from lrnn.objects.settings import Aggregation, Combination, F, Metadata, Transformation
from lrnn.objects.template import Line, Module, Template
from lrnn.objects.terms import C, Constant, V, Variable
from lrnn.spelling import words_of

__all__ = [
    "Aggregation",
    "BuiltDataset",
    "C",
    "Combination",
    "Const",
    "F",
    "Grounder",
    "Metadata",
    "Model",
    "R",
    "Relation",
    "Rule",
    "RuleBody",
    "Settings",
    "Transformation",
    "V",
    "Var",
]

Relation, Var, Const = R, V, C
QUIET = ("-Wno-missing-predicate", "-Wno-unread-predicate")  # of a sample of shapes; the whole data is checked later
STATE_FILE = FileKind("a saved model of lrnn.neuralogic", rb'\A\{"weights": ')


class Grounder(enum.Enum):
    """PyNeuraLogic's choice of a grounder, which has no effect."""

    BUP = "BUP"
    GRINGO = "GRINGO"


@dataclass(kw_only=True)
class Settings:
    """The optimiser, the loss, the initial weights and the clipping of the gradient.

    The settings of compression, pruning and the grounder change no value here. Chain pruning does in PyNeuraLogic,
    so `build` warns where it could.
    """

    optimizer: Optimizer = field(default_factory=Adam)
    error_function: ErrorFunction = field(default_factory=MSE)
    initializer: Initializer = field(default_factory=Glorot)
    clip_grad_norm: float | None = None
    clip_grad_value: float | None = None
    iso_value_compression: bool = True
    chain_pruning: bool = True
    prune_only_identities: bool = False
    grounder: Any = None

    def __setitem__(self, name: str, value: object) -> None:
        warn(f"{name!r} is a setting of NeuraLogic's Java library, and has no effect here")

    def options(self) -> dict[str, Any]:
        """The same, as parameters of `lrnn.Model`."""
        if self.clip_grad_value is not None:
            raise InputError("there is no clip_grad_value: use clip_grad_norm")
        return self.optimizer.options() | {"loss": self.error_function.name, "clip": self.clip_grad_norm}


def listed_value(elements: Reals, shape: tuple[int, int]) -> Any:
    """As PyNeuraLogic gives a value: a number, a list for a column, or a list of rows."""
    return elements.reshape(() if shape == (1, 1) else shape[:1] if shape[1] == 1 else shape).tolist()


def predicate_in(atom: str) -> tuple[str, int]:
    name, *arguments = words_of(atom)
    return name[1:-1] if name[0] in "'\"" else name, len(arguments)


@dataclass(frozen=True, eq=False)
class BuiltDataset:
    """What `build_dataset` gives. Its items are its samples, each of which can be tested or trained on alone."""

    engine: Engine
    grounded: Grounded
    shapes: list[tuple[int, int]]  # of each query's value
    targets: list[Any]
    batch_size: int
    numbers: Sequence[int]  # of the queries that it has
    is_single: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> "BuiltDataset":
        chosen = self.numbers[index]
        return replace(self, numbers=[chosen] if isinstance(chosen, int) else chosen, is_single=isinstance(chosen, int))

    def __iter__(self) -> Iterator["BuiltDataset"]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def _array(self) -> Any:
        return np.array(self.numbers, np.uint32)

    @property
    def _subset(self) -> capi.Subset:
        return capi.Subset(self.grounded.handle, address(self._array), len(self))

    def _values(self) -> list[Reals]:
        ends = np.cumsum([math.prod(self.shapes[number]) for number in self.numbers])
        values = np.empty(ends[-1])
        self.grounded.instance.call_long("subset_predict_with_dropout", address(values), values.size, self._subset, 0)
        return np.split(values, ends[:-1])

    def _train(self, epochs: int, is_mean: bool) -> None:
        """The trainer adds up the losses of a batch and of a value's elements."""
        sizes = np.array([math.prod(shape) for shape in self.shapes], float)
        batches = np.arange(len(self)) // self.batch_size
        sizes[self._array] *= np.bincount(batches)[batches]
        self.grounded.weigh(1 / sizes if is_mean else None)
        for _ in range(epochs):
            self.grounded.instance.call_long("subset_epoch", ctypes.byref(ctypes.c_double()), self._subset)


Shapes = dict[tuple[str, int], tuple[int, int]]


def shapes_in(examples: list[Example]) -> Shapes:
    facts = (fact for example in examples for fact in example.facts if isinstance(fact, Atom))
    return {
        (fact.predicate.name, len(fact.terms)): fact.parameter.shape if fact.parameter else (1, 1) for fact in facts
    }


def sample_of(shapes: Shapes) -> Text:
    """A fact of each predicate that is no scalar. Data sets that agree in these can share a compiled model."""
    facts = [
        R.get(name)([0] * arity)[np.zeros(shape)] for (name, arity), shape in sorted(shapes.items()) if shape != (1, 1)
    ]
    return Text(f"{atoms_text(facts)}.")


def as_pyneuralogic_reads(line: Line) -> Line:
    """There, `rule | settings` changes the rule itself, and `fixed()` drops a weight's name."""
    statement = line.statement
    if isinstance(statement, str):
        raise InputError("the weights in a string cannot be numbered: give objects, or use lrnn.Model(template)")
    if isinstance(statement, Rule) and statement.varied_at:
        file, number = statement.varied_at[-1]
        raise InputError(
            f"{file}:{number}:1: error: | and & give a new rule, but the model has the old one, {statement} "
            "Add their result, as in `model += rule | settings`"
        )
    unnamed = statement.with_weights(lambda w: replace(w, name=None) if w.is_fixed and w.name else w)
    return replace(line, statement=unnamed)


class Model(Template):
    """A `Template` with PyNeuraLogic's methods to build, test and train. It computes in double.

    With `model_file`, the rules are those of that file, and there is no `state_dict`.
    """

    def __init__(self, *, model_file: str | os.PathLike[str] | None = None) -> None:
        self._settings: Settings | None = None
        self._model_file: Any = None
        super().__init__()
        self._model_file = model_file and os.path.abspath(model_file)
        self._weights: list[Weight] = []  # as the template has them
        self._values: list[Reals] = []
        self._engines: dict[object, Engine] = {}
        self._current: Engine | None = None  # the one that has `_values`
        self._trained: Engine | None = None  # the one that has the optimiser's state
        self._shapes: Shapes = {}  # of the facts so far, so that data which lack some of them need no other engine

    def _statements_of(self, module: Module) -> list[Any]:
        return module()  # the shapes come from the data

    def _edited(self) -> Any:
        if self._settings:
            raise InputError("a model that is built cannot be changed: change a `clone()` of it")
        if self._model_file:
            raise InputError(f"the rules of this model are those of {self._model_file}: add further ones there")
        return super()._edited()

    def clone(self) -> "Model":
        """A copy of the rules, which is not built."""
        other = super().clone()
        other._model_file = self._model_file
        return other

    def __getstate__(self) -> dict[str, Any]:
        if self._engines:
            self._numbers(fixed=False)  # which refuses where the weights would be lost with their engine
        return vars(self) | {"_engines": {}, "_current": None, "_trained": None}

    # ---- Weights ----

    def build(self, settings: Settings | None = None, torch: bool = False) -> "Model":
        """Draw the weights. The template is compiled when it first meets data."""
        if torch:
            raise InputError("for PyTorch, use lrnn.torch.Layer(lrnn.Model(template)) in the place of torch=True")
        self._lines, self._printed, self._trained = list(map(as_pyneuralogic_reads, self._lines)), None, None
        self._settings, self._weights, self._engines = settings or Settings(), self.weights(), {}
        self._values = [np.zeros(w.shape) if w.is_random else np.reshape(w.value, w.shape) for w in self._weights]
        self.reset_parameters()
        if self._settings.chain_pruning:
            warn_of_pruning(self._lines, self._model_file, self._settings.prune_only_identities)
        return self

    def _or_built_copy(self) -> "Model":
        """For what needs no weights of the user's."""
        return self if self._settings else self.clone().build(Settings(chain_pruning=False))

    def _built(self) -> Settings:
        if not self._settings:
            raise InputError("the model is not built: call `build()` first")
        return self._settings

    def reset_parameters(self) -> None:
        """Draw anew the learnable weights that the template gives only a shape."""
        initializer, self._current = self._built().initializer, None
        if self._model_file:
            self._engines = {}
        for number, weight in enumerate(self._weights):
            if weight.is_random and not weight.is_fixed:
                self._values[number] = initializer.draw(*weight.shape)

    def _numbers(self, fixed: bool) -> list[int]:
        self._built()
        if self._model_file:
            raise InputError(
                f"the weights of {self._model_file} have no numbers: use lrnn.Model(path, preset='linear')"
            )
        return [number for number, weight in enumerate(self._weights) if weight.is_fixed == fixed]

    def _state(self, fixed: bool) -> dict[str, Any]:
        wanted = set(self._numbers(fixed))
        numbered = self.with_weights(lambda number, _: Weight(number))
        rules_first = sorted(numbered, key=lambda statement: not isinstance(statement, Rule))  # PyNeuraLogic's order
        in_order = dict.fromkeys(weight.value for statement in rules_first for weight in weights_of(statement))
        numbers = [number for number in in_order if number in wanted]
        return {
            "weights": {n: listed_value(self._values[n], self._weights[n].shape) for n in numbers},
            "weight_names": {n: self._weights[n].name or f"w{n}" for n in numbers},
        }

    def _load(self, values: dict[int, Any], fixed: bool) -> None:
        numbers, arrays = self._numbers(fixed), {number: np.array(value, float) for number, value in values.items()}
        if odd := sorted(arrays.keys() - set(numbers) if fixed else arrays.keys() ^ set(numbers)):
            raise InputError(f"the state and the model differ in their weight {odd[0]}: the model has {numbers}")
        for number, array in arrays.items():
            if array.squeeze().shape != self._values[number].squeeze().shape or not np.isfinite(array).all():
                raise InputError(f"the weight {number} needs finite numbers of the shape {self._values[number].shape}")
        for number, array in arrays.items():
            self._values[number] = array.reshape(self._values[number].shape)
        self._current = None

    def state_dict(self) -> dict[str, Any]:
        """The learnable weights, under the numbers that PyNeuraLogic gives them. So each can load the other's state."""
        return self._state(fixed=False)

    parameters = state_dict

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Set all learnable weights."""
        self._load(state_dict["weights"], fixed=False)

    def fixed_state_dict(self) -> dict[str, Any]:
        """The fixed weights. Those that have only a shape start at zero."""
        return self._state(fixed=True)

    def load_fixed_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Set some fixed weights. Data sets must be built again afterwards."""
        self._load(state_dict["weights"], fixed=True)
        self._engines = {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `state_dict()` as JSON."""
        write_whole(Path(path), json.dumps(self.state_dict()), STATE_FILE)

    def load(self, path: str | os.PathLike[str]) -> None:
        """Read what `save` wrote."""
        try:
            values = {int(number): value for number, value in json.loads(Path(path).read_bytes())["weights"].items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} is not {STATE_FILE.name}. PyNeuraLogic saves a pickle, which can run code when it is read; "
                "if you trust the file, give pickle.load(file)['state_dict'] to load_state_dict"
            ) from None
        self._load(values, fixed=False)

    def trained_template(self) -> Template:
        """An `lrnn.Template` that has the present weights as its initial values."""
        self._numbers(fixed=False)
        return self.with_weights(lambda n, weight: replace(weight, value=listed_value(self._values[n], weight.shape)))

    # ---- Data ----

    def _named(self, number: int, weight: Weight) -> Weight:
        """Learnable values stay out of the text, so that a compiled model serves whatever they become."""
        return (
            Weight(self._values[number], f"w{number}", True) if weight.is_fixed else Weight(weight.shape, f"w{number}")
        )

    def _engine(self, sample: Files | Text, endings: tuple[Declaration, ...] = ()) -> Engine:
        key = (None if self._model_file else sample), str(endings)  # a file's weights live in its one engine
        if key not in self._engines:
            template = self._model_file or self.with_weights(self._named) + endings
            self._engines[key] = Engine(
                template, preset="linear", sample=sample, double=True, flags=QUIET, random_weights=True
            )
        return self._engines[key]

    def _endings(self, data: Grounded) -> tuple[Declaration, ...]:
        """The sigmoids and softmaxes that cross-entropy of probabilities adds."""
        if self._built().error_function.name != "xent" or self._model_file:
            return ()
        stated = (
            s.predicate for s in self if isinstance(s, Declaration) and getattr(s.metadata, "transformation", False)
        )
        asked = data.predicates() - {(predicate.name, predicate.arity) for predicate in stated}
        shapes = data.instance.shapes
        return tuple(
            Predicate(*p) | [F.sigmoid if shapes[p] == (1, 1) else F.softmax] for p in sorted(asked & shapes.keys())
        )

    def _source(self, dataset: Any) -> tuple[Files | Text, Files | Text]:
        """The data, and enough of it to tell the shapes."""
        if hasattr(dataset, "examples_file"):
            return files_of(dataset), files_of(dataset)
        dataset = dataset.to_dataset() if hasattr(dataset, "to_dataset") else dataset
        dataset = Dataset(dataset) if isinstance(dataset, Sample | list) else dataset
        if not isinstance(dataset, Dataset):
            raise InputError(f"{type(dataset)} is not a data set of lrnn.neuralogic")
        labelled = [Example(list(rule.body), []) for rule in dataset._examples if isinstance(rule, Rule)]
        shapes = shapes_in(labelled or examples_of(dataset))
        if all(self._shapes.get(predicate, shape) == shape for predicate, shape in shapes.items()):
            shapes = self._shapes | shapes
        known = self._engine(sample := sample_of(shapes))._instance.shapes
        self._shapes = shapes
        return dataset.text(lambda query: known.get((query.predicate.name, len(query.terms))) == (1, 1)), sample

    def _unfold(self, dataset: Any, batch_size: int, for_training: bool) -> BuiltDataset:
        self._built()
        source, sample = self._source(dataset)
        grounded = (engine := self._engine(sample))._ground(source, None, for_training)
        if endings := self._endings(grounded):
            grounded = (engine := self._engine(sample, endings))._ground(source, None)
        queries, known = grounded.queries, grounded.instance.shapes
        shapes = [known.get(predicate_in(query.text), (len(query.target or [1]), 1)) for query in queries]
        targets = [query.target and np.array(query.target) for query in queries]
        return BuiltDataset(engine, grounded, shapes, targets, batch_size, range(len(queries)))

    def build_dataset(
        self, dataset: Any, *, batch_size: int = 1, learnable_facts: bool = False, progress: bool = False
    ) -> BuiltDataset:
        """Unfold a `Dataset`, `TensorDataset` or `FileDataset` into networks, for many calls."""
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        if learnable_facts:
            raise InputError("facts in examples are never learned: move them to the template")
        if isinstance(dataset, BuiltDataset):
            return replace(dataset, batch_size=batch_size)
        return self._unfold(dataset, batch_size, for_training=True)

    ground = build_dataset

    def _ready(self, dataset: Any, for_training: bool = False) -> BuiltDataset:
        """Built, and with the present weights in its engine."""
        if isinstance(dataset, list) and dataset and all(isinstance(item, BuiltDataset) for item in dataset):
            if len({id(item.grounded) for item in dataset}) > 1:
                raise InputError("the samples of a list must come from one built data set")
            dataset = replace(dataset[0], numbers=[n for item in dataset for n in item.numbers], is_single=False)
        data = dataset if isinstance(dataset, BuiltDataset) else self._unfold(dataset, 1, for_training)
        if not any(data.engine is engine for engine in self._engines.values()):
            raise InputError("this data set was built for another model, or before this one changed: build it again")
        if self._current is not data.engine and not self._model_file:
            for number in self._numbers(fixed=False):
                data.engine.weights[f"w{number}"] = self._values[number]
        self._current = data.engine
        return data

    # ---- Testing and training ----

    def __call__(self, dataset: Any) -> list[Any]:
        """The value of each query, in the order of the samples."""
        data = self._ready(dataset)
        return [listed_value(value, data.shapes[n]) for n, value in zip(data.numbers, data._values(), strict=True)]

    forward = __call__

    def test(self, dataset: Any) -> Any:
        """The same as calling the model, but one sample of a built data set gives just its value."""
        return self(dataset)[0] if getattr(dataset, "is_single", False) else self(dataset)

    def validate(self, dataset: Any) -> Any:
        """The target, the value and the error of each query."""
        data, loss, results = self._ready(dataset), self._built().error_function, []
        for number, value in zip(data.numbers, data._values(), strict=True):
            target, shape = data.targets[number], data.shapes[number]
            if target is None:
                raise InputError(f"the query {data.grounded.queries[number].text} has no target")
            results.append((listed_value(target, shape), listed_value(value, shape), loss.error(target, value)))
        return results[0] if data.is_single else results

    def loss(self, dataset: Any) -> float:
        """The sum of the errors, or under the reduction "mean" their mean for an element."""
        results = self.validate(replace(self._ready(dataset), is_single=False))
        count = sum(np.size(value) for _, value, _ in results)
        return float(
            sum(error for *_, error in results) / (count if self._built().error_function.reduction == "mean" else 1)
        )

    def train(self, dataset: Any, epochs: int = 1) -> Any:
        """Train on the samples in their order. The result is what `validate` gave before the last epoch."""
        data, settings = self._ready(dataset, for_training=True), self._built()
        engine, is_mean = data.engine, settings.error_function.reduction == "mean"
        if self._trained not in (None, engine) and isinstance(settings.optimizer, Adam):
            warn(
                "Adam cannot carry its state over to these data, which need another compiled model than the last did; "
                "build one data set of all samples, and train on parts of it"
            )
        self._trained = engine
        engine.set_params(**settings.options(), batch=data.batch_size, shuffle=False)
        weights = engine.weights  # which hands the options to the runtime
        try:
            data._train(epochs - 1, is_mean)
            results = self.validate(data)
            data._train(min(epochs, 1), is_mean)
        finally:
            for number in [] if self._model_file else self._numbers(fixed=False):
                self._values[number] = np.array(weights[f"w{number}"])
        return results

    # ---- What is true ----

    def _answers(self, queries: Any, facts: Any) -> Iterator[tuple[Any, list[str], list[tuple[Any, ...]]]]:
        built = self._or_built_copy()
        example = Example(listed(facts), [])
        engine, text = built._engine(sample_of(shapes_in([example]))), Text(f"{facts_text(example.facts)}.")
        for query in queries(engine):
            answers = engine.answers(text, query)
            yield query, answers.columns[1:-1], [row[1:-1] for row in answers]

    def query(self, query: Any, examples: Any = None) -> list[dict[str, str]]:
        """For each true atom that matches the query, its variables' constants."""
        ((_, variables, rows),) = self._answers(lambda _: [query], examples)
        return [dict(zip(variables, map(str, row), strict=True)) for row in rows]

    q = query

    def derivable_queries(self, example: Any = None) -> list[Any]:
        """All true atoms of the template's predicates."""

        def patterns(engine: Engine) -> list[Any]:
            predicates = engine.describe()["predicates"]
            return [R.get(p["name"])([Variable(f"X{i}") for i in range(p["arity"])]) for p in predicates]

        found = self._answers(patterns, example)
        return [R.get(query.predicate.name)(map(Constant, row)) for query, _, rows in found for row in rows]
