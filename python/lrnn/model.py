"""A template as an estimator in scikit-learn's manner. All learning happens behind the C API."""

import copy
import ctypes
import difflib
import json
import math
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn import capi
from lrnn.answers import Answers, find_answers, pattern_of, readable, source_of
from lrnn.building import Recipe
from lrnn.chemistry import warn_of_unseen_features
from lrnn.columns import Reals, reals_of
from lrnn.data import Data, Files, Text
from lrnn.errors import Error, InputError
from lrnn.grounded import IDLE_PARTS, Grounded, Start, address, folder_part, opened
from lrnn.inputs import Examples, Query, asked_examples, is_path
from lrnn.instance import Epoch, Instance, Weights
from lrnn.proofs import Proofs, proofs_in
from lrnn.scorers import check_scoring
from lrnn.scores import task_score
from lrnn.template import (
    Compiled,
    FilePath,
    TemplateLike,
    compiler_arguments,
    template_key,
    template_recipe,
    with_sample,
)
from lrnn.top import find_best

if TYPE_CHECKING:
    from lrnn.report import Report

AnyModel = TypeVar("AnyModel", bound="Model")
PARAMETERS = ("template", "preset", "sample", "defines", "double", "flags", "query", "warm_start", "random_state")

# The trainer's, which scikit-learn asks for before anything is compiled. A test compares them with `describe`.
OPTIONS = (
    *("epochs", "lr", "optimizer", "momentum", "weight_decay", "batch", "shuffle", "loss", "l1", "l2", "clip"),
    *("schedule", "warmup", "init", "class_weights", "validation", "patience", "restarts", "freeze", "negatives"),
    "neighbours",
    *("corrupt", "rank", "folds", "repeats", "seed", "threads", "max_groundings", "max_memory", "cache"),
    *("checkpoint", "checkpoint_every", "resume", "random_weights", "standardise"),
    *("huber_delta", "regression", "ensemble", "device", "device_memory"),
)
ABOUT_STRINGS = "Each string is read as facts, such as 'c(a), bond(a,b)'. For SMILES, give lrnn.from_rdkit(strings)."


class Model:
    """A template with its weights. It is compiled when first used; `lrnn.compile` does so at once.

    template    its text, the path of its file, or a Template
    preset      "fuzzy", "tanh" or "linear", unless the template says, or its file is named *.lrnn
    sample      data that gives input predicates their shapes
    defines     values for the template's parameters
    double      whether to compute in double
    flags       further options of lrnnc, such as "-Werror"
    query       what to ask of each example that comes without queries: "toxic", or ("class", "a"); a list for
                several targets
    warm_start  whether `fit` goes on from the present weights
    random_state  scikit-learn's name for the option `seed`, which it overrides; it may also be a generator of NumPy
    options     those of the trainer, such as epochs=100, lr=0.01, seed=1, device="cuda"
    """

    _parameter_names: tuple[str, ...] = PARAMETERS
    random_state: Any = None  # also for a pickle that lacks it
    _drawn_seed: int | None = None  # from a generator, at the last fit
    _device: str | None = None

    def __init__(
        self,
        template: TemplateLike,
        *,
        preset: str | None = None,
        sample: Any = None,
        defines: Mapping[str, object] | None = None,
        double: bool = False,
        flags: Sequence[str] = (),
        query: Query | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        **options: Any,
    ) -> None:
        self.template, self.preset, self.sample, self.defines = template, preset, sample, defines
        self.double, self.flags, self.query, self.warm_start = double, flags, query, warm_start
        self.random_state, self._given = random_state, options
        self._history: list[Epoch] = []
        self._training: dict[str, Any] = {}
        self._built: Compiled | None = None
        self._held: Recipe | None = None  # the template as a pickle brought it
        self._settings: tuple[Any, list[str], Any] | None = None  # which those two are of

    @property
    def options(self) -> dict[str, Any]:
        """The options of the trainer that were given."""
        return self._given

    @property
    def history_(self) -> list[Epoch]:
        """A row for each epoch of the last training."""
        self._follow_settings()
        return self._history

    @property
    def training_(self) -> dict[str, Any]:
        """What `train --json` prints of the last training: its options and its metrics."""
        self._follow_settings()
        return self._training

    @property
    def device_(self) -> str | None:
        """Where `fit` last trained: "cpu", "cuda" or "opencl"."""
        return self._device if self.training_ else None

    # ---- Compiling ----

    def _compiler_settings(self) -> tuple[Any, list[str], Any]:
        arguments = compiler_arguments(self.preset, self.defines, self.double, self.flags)
        return template_key(self.template), arguments, self.sample

    def _forget_training(self) -> None:
        self._history, self._training = [], {}

    def _follow_settings(self) -> None:
        """However a parameter of the compiler was changed, it is another model from then on."""
        settings = self._compiler_settings()
        self._settings = self._settings or settings
        (*old, old_sample), (*new, sample) = self._settings, settings
        is_comparable = isinstance(sample, str | Path | Files | Text) and type(sample) is type(old_sample)
        if old != new or not (sample == old_sample if is_comparable else sample is old_sample):
            self._built, self._held, self._settings = None, None, settings
            self._forget_training()

    def _recipe(self, only_shapes: bool = False) -> Recipe:
        return with_sample(
            template_recipe(self.template, self._compiler_settings()[1]), self.sample, self.query, only_shapes
        )

    def _default_options(self) -> dict[str, Any]:
        """For an estimator, in place of the trainer's defaults. The template's own options come first."""
        return {}

    def _seed(self) -> Any:
        return self._drawn_seed if is_generator(self.random_state) else self.random_state

    def _options(self) -> dict[str, Any]:
        options = {name: value for name, value in self.options.items() if value is not None or name not in OPTIONS}
        for name, value in self._default_options().items():
            if value is not None and self._built and name not in self._built.template_options:
                options.setdefault(name, value)
        return options if self._seed() is None else options | {"seed": self._seed()}

    def _compiled(self) -> Compiled:
        self._follow_settings()
        if not self._built:
            self._built = Compiled(self._held or self._recipe(), warn=not self._held)
        self._built.instance.set_options(self._options())
        return self._built

    @property
    def _instance(self) -> Instance:
        return self._compiled().instance

    @property
    def weights(self) -> Weights:
        return self._compiled().weights

    def describe(self) -> dict[str, Any]:
        """The template's predicates and rules, and the options with their meanings."""
        return self._instance.describe()

    # ---- Data ----

    def _sizes(self, examples: Examples) -> list[int]:
        """The elements of a value of each of the examples' predicates."""
        shapes = self._instance.shapes
        for name, arity in examples.predicates:
            if (name, arity) not in shapes:
                known = [f"{name}/{arity}" for name, arity in shapes]
                raise InputError(f"the template has no '{name}/{arity}' to query{suggestion(f'{name}/{arity}', known)}")
        return [math.prod(shapes[predicate]) for predicate in examples.predicates]

    def _targets(self, examples: Examples, y: Any) -> Reals:
        return reals_of(y, "the targets", allows_gaps=True)

    def _examples(self, X: Any, y: ArrayLike | None, labelled: bool) -> Examples:
        examples = asked_examples(X, self.query, labelled and y is None)
        sizes = self._sizes(examples)  # which also checks that the template has such queries
        if y is None:
            return examples
        examples.check_y(y)
        return examples.with_targets(self._targets(examples, y), sizes)

    def _unwanted_warnings(self, for_training: bool) -> tuple[str, ...]:
        return () if for_training else IDLE_PARTS

    def _ground(self, X: Any, y: ArrayLike | None, for_training: bool = False, labelled: bool = False) -> Grounded:
        """If `labelled`, targets are wanted, so graphs bring their own."""
        instance = self._instance
        if isinstance(X, Grounded):
            if X.instance is not instance:
                raise InputError("this data was grounded by another model")
            if y is not None:
                raise InputError("grounded data already has its targets: give y to `ground`")
            return X
        examples = self._examples(X, y, labelled)
        if not for_training and (test := folder_part(instance, examples.source, "test")):
            examples = replace(examples, source=test)
        if isinstance(examples.source, Data):
            warn_of_unseen_features(examples.source, self)
        try:
            return Grounded(instance, examples, self._unwanted_warnings(for_training))
        except InputError as error:
            raise InputError(f"{error}\n{ABOUT_STRINGS}") if examples.are_strings else error from None

    def _ground_to_apply(self, X: Any, y: ArrayLike | None = None, labelled: bool = False) -> Grounded:
        data = self._ground(X, y, labelled=labelled)
        data.instance.check_fitted()
        return data

    def _ground_to_learn(self, X: Any, y: ArrayLike | None) -> Grounded:
        data = self.ground(X, y)
        if y is None and data.examples.asked and self.options.get("epochs") != 0 and not data.has_targets:
            raise InputError("training requires y to be passed, but the target y is None, and the examples have none")
        return data

    def ground(self, X: Any, y: ArrayLike | None = None) -> Grounded:
        """Unfold data into networks once, for several calls."""
        return self._ground(X, y, for_training=True, labelled=True)

    # ---- Learning and predicting ----

    def _start(self, data: Grounded) -> Start | None:
        """For an estimator that sets some weights from its training data, as long as the others are random."""
        return None

    def _draw_seed(self) -> None:
        if is_generator(self.random_state):
            self._drawn_seed = int.from_bytes(self.random_state.bytes(4), "little")

    def fit(
        self: AnyModel,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        callback: Callable[[Epoch], object] | None = None,
    ) -> AnyModel:
        """Train. `validation` is data, or a pair (X, y). `callback` gets each row of `history_` as it is added.

        Ctrl-C, or an exception in the callback, stops training and leaves the weights that it had reached.
        With the options `checkpoint` and `resume`, a later call goes on from there.
        """
        self._draw_seed()
        data = self._ground_to_learn(X, y)
        instance = self._instance
        validation = folder_part(instance, data.source, "validation") if validation is None else validation
        held_X, held_y = validation if isinstance(validation, tuple) else (validation, None)
        held_out = None if validation is None else self._ground(held_X, held_y, labelled=True)

        def on_epoch(row: Epoch) -> None:
            self._history.append(row)
            if callback:
                callback(row)

        with instance.turn(), data.weighed(sample_weight):
            if not self.warm_start:
                instance.call("weights_reset", instance.handle)
            self._history, self._training = [], {}
            subsets = data.subset, None if held_out is None else held_out.subset
            with data.starting_with(self._start(data)):
                self._training = json.loads(instance.call_long("subset_fit", *subsets, on_epoch=on_epoch))
            self._device = instance.training_device()
            self._history.sort(key=lambda row: row["run"])  # the members of an ensemble train side by side
            if instance.random_weight():  # with epochs=0, the weights are to be used as they are
                for name, values in self.weights.items():
                    self.weights[name] = values
        return self

    def partial_fit(
        self: AnyModel, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> AnyModel:
        """One more epoch. The optimiser's state lasts from call to call."""
        if self._drawn_seed is None:
            self._draw_seed()
        data, loss = self._ground_to_learn(X, y), ctypes.c_double()
        instance = self._instance
        with instance.turn(), data.weighed(sample_weight):
            if start := self._start(data):
                for name, values in start(np.flatnonzero(data.known)).items():
                    instance.call("weight_write", instance.handle, capi.encode(name), address(values), values.size)
            instance.call_long("subset_epoch", ctypes.byref(loss), data.subset)
        self._history.append({"run": 1, "epoch": len(self._history) + 1, "loss": loss.value})
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The value of each query: a number, or a row of numbers. With a list of queries, a row for each example."""
        return self._ground_to_apply(X).predict()

    def spread(self, X: Any) -> NDArray[Any]:
        """The standard deviation of each query's value among the members of an ensemble."""
        data = self._ground_to_apply(X)
        return data.arranged(data.spreads())

    def member(self: AnyModel, number: int) -> AnyModel:
        """A copy of a fitted ensemble with just one of its members, counted from 1."""
        self._instance.check_fitted()
        single = copy.deepcopy(self).set_params(ensemble=1)
        single._instance.call("weights_keep_member", single._instance.handle, max(number, 0))
        return single

    def explain(
        self,
        X: Any,
        query: Any = None,
        *,
        element: int | None = None,
        depth: int | None = None,
        breadth: int | None = None,
        steps: int | None = None,
        facts: int | None = None,
    ) -> Proofs:
        """The proof of each query with the facts that matter most, or why there is none; example by example.

        `query` is another atom to explain in each example, perhaps with variables. The rest are options of `explain`.
        """
        limits = {"element": element, "depth": depth, "breadth": breadth, "steps": steps, "facts": facts}
        for name, limit in limits.items():
            if limit is not None and not 1 <= limit < 2**31:
                raise InputError(f"{name} must be a count from 1, not {limit!r}")
        instance, counts = self._instance, (limit or 0 for limit in limits.values())
        options = capi.ExplainOptions(
            None if query is None else capi.encode(pattern_of(query)), capi.EVERY_EXAMPLE, *counts
        )
        if query is None:
            source = X.source if isinstance(X, Grounded) else self._examples(X, None, labelled=False).source
            source = folder_part(instance, source, "test") or source
        else:
            source = readable(instance, source_of(X))
        instance.check_fitted()
        with opened(instance, source) as handle:
            unwanted = (*self._unwanted_warnings(False), "underivable-query", "missing-predicate")
            printed = instance.call_long("data_explain", handle, options, unwanted=unwanted)
        return proofs_in(capi.decode(printed), instance.origins)

    def derivable(self, X: Any) -> NDArray[np.bool_]:
        """Whether each query can be derived. One that cannot has the value 0."""
        data = Model._ground(self, X, None)
        return data.by_row(data.derivable)

    def answers(self, X: Any, query: Any) -> Answers:
        """The true atoms that match a query with variables, such as "path(a, X)", in each example. X may be None."""
        return find_answers(self._instance, X, query)

    def top(self, X: Any, queries: Sequence[Any], k: int = 10, *, known: Any = ()) -> list[Answers]:
        """The k best answers of each query, such as "holds(dog, is_a, T)". True queries in `known` are passed over."""
        return find_best(self._instance, X, queries if isinstance(queries, list) else [queries], k, known)

    def evaluate(self, X: Any, y: ArrayLike | None = None, *, known: Sequence[Any] = ()) -> dict[str, Any]:
        """The metrics of `eval --json`. With the option `rank`, true queries in the `known` data are passed over."""
        data = self._ground_to_apply(X, y, labelled=True)
        others = list(map(self.ground, [known] if isinstance(known, str | os.PathLike | Data) else known))
        handles = (ctypes.c_void_p * len(others))(*(other.handle for other in others))
        scored = self._instance.call_long("subset_score", data.subset, handles, len(others))
        return dict(json.loads(scored))

    def score(self, X: Any, y: ArrayLike | None = None) -> float:
        """R² if the model was fitted to numbers, and the accuracy for classes; with several targets, the mean."""
        data = self._ground_to_apply(X, y, labelled=True)
        return task_score(data, self.evaluate(data), self.training_.get("train", {}))

    def cross_validate(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        folds: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> dict[str, Any]:
        """The metrics of `cv --json`. `folds` gives each row's test fold; else the option `folds` counts them."""
        if self._drawn_seed is None:
            self._draw_seed()
        data, numbers = self._ground_to_learn(X, y), None
        instance = self._instance
        if folds is not None:
            if not np.ndim(folds):
                raise InputError("`folds` must hold a fold for each query; a count is an option of the model")
            data.examples.check_rows(folds, "the folds")
            numbers = np.unique(data.by_query(np.asarray(folds), "the folds"), return_inverse=True)[1].astype(np.uint32)
        elif (
            isinstance(data.source, Files)
            and not self.options.get("folds")
            and any(Path(data.source.examples).glob("fold_*"))
        ):
            raise InputError(
                f"the folders fold_* of {data.source.examples} would be ignored: "
                "run `cv` with the program `model.trainer()`, or set the option `folds` to have new ones made"
            )
        if (self.history_ or self.training_) and not self.warm_start:  # these weights have seen the held-out folds
            instance = Instance(self._compiled().library)
            instance.set_options(self._options())
            instance.unwanted = data.instance.unwanted
            sample_weight = data.factors if sample_weight is None else sample_weight
            data = Grounded(instance, data.examples)
        with instance.turn(), data.weighed(sample_weight), data.starting_with(self._start(data)):
            return dict(json.loads(instance.call_long("subset_cross_validate", data.subset, address(numbers))))

    # ---- Files ----

    def save(self, path: FilePath) -> None:
        """Write the weights as the trainer does."""
        self._instance.call("weights_save", self._instance.handle, capi.encode(os.fspath(path)))

    def load(self: AnyModel, path: FilePath, *, partial: bool = False) -> AnyModel:
        """Read saved weights. With `partial`, they may be another template's, and are matched by name."""
        instance, name = self._instance, capi.encode(os.fspath(path))
        if partial:
            instance.call("weights_import", None, instance.handle, name)
        else:
            instance.call("weights_load", instance.handle, name)
        self._history, self._training = [], {}
        return self

    def to_predictor(self, path: FilePath, *, prefix: str | None = None) -> Path:
        """Write the model with its weights as one C file, with its header beside it. It needs only libc."""
        self._instance.check_fitted()
        with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
            self.save(weights := Path(folder, "weights.safetensors"))
            options = ["--predictor", f"--weights={weights}", *([f"--prefix={prefix}"] if prefix else [])]
            self._compiled().standalone().write(Path(path), *options)
        return Path(path)

    def trainer(self) -> Path:
        """The template's trainer, in the cache."""
        return self._compiled().trainer()

    def report(self, X: Any = None, y: ArrayLike | None = None, *, title: str | None = None) -> "Report":
        """A page about the last training, the weights, and the predictions on X."""
        from lrnn.report import Report, gather  # Matplotlib takes long to import

        source = None
        if X is not None:
            self._instance.check_fitted()
            source = X.source if isinstance(X, Grounded) else self._examples(X, y, labelled=True).source
        with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
            self.save(weights := Path(folder, "weights.safetensors"))
            files = source.write(folder) if isinstance(source, Data | Text) else source
            if files and files.queries and os.path.isdir(files.examples):
                raise InputError("a report takes a folder whole, or the paths of its files")
            paths = [os.path.abspath(path) for path in (files.examples, files.queries) if path] if files else []
            results = gather(self.trainer(), paths, weights, self.history_, self._options().get("loss"))
            if results.metrics and self._options().keys() & {"regression", "huber_delta"}:
                results = replace(results, metrics=self.evaluate(Model._ground(self, files, None)))
            if "accuracy" in results.metrics:  # the trainer prints only values, which tie where they saturate
                data = Model._ground(self, files, None)
                for row, margin in zip(results.predictions, data.margins(), strict=True):
                    row["margin"] = margin
        return Report(title or (Path(self.template).name if is_path(self.template) else "Model"), results)

    # ---- What scikit-learn and pickle call ----

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. If `deep`, each of `defines` is one too, as `defines__width` is."""
        nested = self.defines.items() if deep and isinstance(self.defines, Mapping) else ()
        own = {name: getattr(self, name) for name in self._parameter_names}
        return own | self.options | {f"defines__{name}": value for name, value in nested}

    def set_params(self: AnyModel, **parameters: Any) -> AnyModel:
        """A new value for the compiler gives a new model, with new weights."""
        nested = {
            name.partition("__")[2]: parameters.pop(name) for name in list(parameters) if name.startswith("defines__")
        }
        parameters = {name.replace("-", "_"): value for name, value in parameters.items()}
        known = [*self._parameter_names, *OPTIONS]
        for name in parameters.keys() - {*known, *self.options}:
            raise InputError(f"unknown parameter {name!r}{suggestion(name, known)}")
        for name, value in parameters.items():
            if name in known:
                setattr(self, name, value)
            else:  # the constructor took it, and it is refused when the model is used
                self.options[name] = value
        present = self.defines if nested and self.defines else {}
        if any(name not in present or present[name] is not value for name, value in nested.items()):
            self.defines = {name: value for name, value in {**present, **nested}.items() if value is not None}
        return self

    def __sklearn_clone__(self: AnyModel) -> AnyModel:
        if type(self) is Model:
            check_scoring(self)
        clone = type(self)(**copy.deepcopy(self.get_params(deep=False)))
        if self._held:
            self._follow_settings()
            clone._held, clone._settings = self._held, clone._compiler_settings()
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.options.get("random_weights")) or not self._instance.random_weight()

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=False), input_tags=InputTags(two_d_array=False))

    def __repr__(self) -> str:
        name = repr(os.fspath(self.template)) if is_path(self.template) else "<text>"
        options = (f"{key}={value!r}" for key, value in self.options.items() if value is not None)
        return f"{type(self).__name__}({', '.join([name, *options])})"

    def _assigned_weights(self) -> dict[str, Reals]:
        """Those that differ from a new model's."""
        built = self._compiled()
        instance = Instance(built.library)
        instance.set_options(self._options())
        new = Weights(instance)
        known = {name: built.weights[name] for name in built.weights.known_names()}
        return {name: values for name, values in known.items() if not np.array_equal(values, new.get(name, ()))}

    def __getstate__(self) -> dict[str, Any]:
        """It holds the template, so it needs no files. Weights that were never trained stay so."""
        self._follow_settings()
        state = self.__dict__ | {"_built": None}
        if not self._built:
            with suppress(Error):  # parameters that make it sound may yet be set
                if not self._held and (recipe := self._recipe()).reads_files:
                    state["_held"] = Compiled(recipe, warn=False).standalone()
            return state
        state["_held"] = self._built.standalone()
        if self._built.instance.random_weight():
            return state | {"_assigned": self._assigned_weights()}
        with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
            self.save(path := Path(folder, "weights"))
            return state | {"_saved": path.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved, assigned = state.pop("_saved", None), state.pop("_assigned", {})
        for old, name in ("options", "_given"), ("history_", "_history"), ("training_", "_training"):
            if old in state:  # as earlier versions had it
                state[name] = state.pop(old)
        self.__dict__.update({"_held": None} | state, _given=dict(state["_given"]))
        self._settings = self._compiler_settings()
        if saved and "_held" not in state:  # in version 0.1, schemas saw only this much of a sample
            self._built = Compiled(self._recipe(only_shapes=True))
        for name, values in assigned.items():
            self.weights[name] = values
        if saved:
            with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
                (path := Path(folder, "weights")).write_bytes(saved)
                self.load(path)
        self._history, self._training = list(state["_history"]), state["_training"]


def is_generator(random_state: Any) -> bool:
    return isinstance(random_state, np.random.RandomState | np.random.Generator)


def option_property(name: str) -> property:
    return property(lambda model: model.options.get(name), lambda model, value: model.options.update({name: value}))


# Like the other parameters, an option is an attribute, so that assigning to it is not lost.
for _name in OPTIONS:
    setattr(Model, _name, option_property(_name))


def suggestion(name: str, known: Sequence[str]) -> str:
    return "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, known, 1))


def compile(template: TemplateLike, **parameters: Any) -> Model:
    """Compile a template's text or file now, or fetch it from the cache. The parameters are those of `Model`."""
    model = Model(template, **parameters)
    model._compiled()
    return model
