"""A template as an estimator in scikit-learn's manner. All learning happens behind the C API."""

import ctypes
import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn import capi
from lrnn.building import Recipe
from lrnn.data import Data, Files, Text
from lrnn.errors import InputError
from lrnn.grounded import Grounded, address
from lrnn.inputs import Query, folder_part, is_path, sample_text, source_of
from lrnn.instance import Epoch, Instance, Weights

if TYPE_CHECKING:
    from lrnn.report import Report

FilePath = str | os.PathLike[str]
COMPILER_PARAMETERS = ("template", "preset", "sample", "defines", "double", "flags")
PARAMETERS = (*COMPILER_PARAMETERS, "query", "warm_start")


class Model:
    """A template with its weights. It is compiled when first used; `lrnn.compile` does so at once.

    template    its text, or the path of its file
    preset      "fuzzy", "tanh" or "linear", unless the template says, or its file is named *.lrnn
    sample      data that gives input predicates their shapes
    defines     values for the template's parameters
    double      whether to compute in double
    flags       further options of lrnnc, such as "-Werror"
    query       what to ask of each example that comes without queries: "toxic", or ("class", "a")
    warm_start  whether `fit` goes on from the present weights
    options     those of the trainer, such as epochs=100, lr=0.01, seed=1
    """

    def __init__(
        self,
        template: FilePath,
        *,
        preset: str | None = None,
        sample: Any = None,
        defines: Mapping[str, object] | None = None,
        double: bool = False,
        flags: Sequence[str] = (),
        query: Query | None = None,
        warm_start: bool = False,
        **options: Any,
    ) -> None:
        self.template, self.preset, self.sample, self.defines = template, preset, sample, defines
        self.double, self.flags, self.query, self.warm_start = double, flags, query, warm_start
        self.options = options
        self.history_: list[Epoch] = []
        self.training_: dict[str, Any] = {}
        self._built: tuple[Recipe, Instance, Weights] | None = None

    def _recipe(self) -> Recipe:
        texts = {} if is_path(self.template) else {"template": str(self.template)}
        arguments = ["template" if texts else os.path.abspath(self.template), *self.flags]
        arguments += [f"--preset={self.preset}"] if self.preset else []
        arguments += ["--double"] if self.double else []
        arguments += [f"-D{name}={value}" for name, value in (self.defines or {}).items()]
        if self.sample is not None:
            sample = source_of(self.sample, asks=False)
            if not isinstance(sample, Files):
                texts["sample"] = sample.examples if isinstance(sample, Text) else sample_text(sample)
            arguments += ["--data", os.path.abspath(sample.examples) if isinstance(sample, Files) else "sample"]
        return Recipe(arguments, texts)

    def _parts(self) -> tuple[Recipe, Instance, Weights]:
        if not self._built:
            recipe = self._recipe()
            instance = Instance(recipe.build(".so"))
            self._built = recipe, instance, Weights(instance)
        self._built[1].set_options(self.options)
        return self._built

    @property
    def _instance(self) -> Instance:
        return self._parts()[1]

    @property
    def weights(self) -> Weights:
        return self._parts()[2]

    def describe(self) -> dict[str, Any]:
        """The template's predicates and rules, and the options with their meanings."""
        return dict(json.loads(self._instance.call("instance_describe", self._instance.handle)))

    def _ground(self, X: Any, y: ArrayLike | None, for_training: bool = False) -> Grounded:
        if not isinstance(X, Grounded):
            source = source_of(X, y, self.query)
            test = None if for_training else folder_part(source, "test")
            return Grounded(self._instance, test or source, for_training)
        if X.instance is not self._instance:
            raise InputError("this data was grounded by another model")
        if y is not None:
            raise InputError("grounded data already has its targets: give y to `ground`")
        return X

    def ground(self, X: Any, y: ArrayLike | None = None) -> Grounded:
        """Unfold data into networks once, for several calls."""
        return self._ground(X, y, for_training=True)

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        callback: Callable[[Epoch], object] | None = None,
    ) -> "Model":
        """Train. `validation` is data, or a pair (X, y). `callback` gets each row of `history_` as it is added.

        Ctrl-C, or an exception in the callback, stops training and leaves the weights that it had reached.
        With the options `checkpoint` and `resume`, a later call goes on from there.
        """
        instance, data = self._instance, self.ground(X, y)
        validation = folder_part(data.source, "validation") if validation is None else validation
        pair = validation if isinstance(validation, tuple) else (validation, None)
        held_out = None if validation is None else self._ground(*pair)

        def on_epoch(row: Epoch) -> None:
            self.history_.append(row)
            if callback:
                callback(row)

        with instance.turn():
            if sample_weight is not None:
                data.weigh(sample_weight)
            try:
                if not self.warm_start:
                    instance.call("weights_reset", instance.handle)
                self.history_, self.training_ = [], {}
                subsets = data.subset, None if held_out is None else held_out.subset
                self.training_ = json.loads(instance.call_long("subset_fit", *subsets, on_epoch=on_epoch))
            finally:
                if sample_weight is not None:
                    data.weigh(None)
        return self

    def partial_fit(self, X: Any, y: ArrayLike | None = None) -> "Model":
        """One more epoch. The optimiser's state lasts from call to call."""
        data, loss = self.ground(X, y), ctypes.c_double()
        self._instance.call_long("subset_epoch", ctypes.byref(loss), data.subset)
        self.history_.append({"run": 1, "epoch": len(self.history_) + 1, "loss": loss.value})
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The value of each query: a number, or a row of numbers."""
        return self._ground(X, None).predict()

    def evaluate(self, X: Any, y: ArrayLike | None = None, *, known: Sequence[Any] = ()) -> dict[str, Any]:
        """The metrics of `eval --json`. With the option `rank`, true queries in the `known` data are passed over."""
        data, others = self._ground(X, y), [self.ground(other) for other in known]
        handles = (ctypes.c_void_p * len(others))(*(other.handle for other in others))
        return dict(json.loads(self._instance.call_long("subset_score", data.subset, handles, len(others))))

    def score(self, X: Any, y: ArrayLike | None = None) -> float:
        """The accuracy for classes, and R² for other targets."""
        metrics = self.evaluate(X, y)
        value = metrics.get("accuracy", metrics.get("r2"))
        return float("nan" if value is None else value)

    def cross_validate(self, X: Any, y: ArrayLike | None = None, *, folds: ArrayLike | None = None) -> dict[str, Any]:
        """The metrics of `cv --json`. `folds` gives each query's test fold; else the option `folds` counts them."""
        instance, data, numbers = self._instance, self.ground(X, y), None
        if folds is not None:
            if np.shape(folds) != (len(data),):
                raise InputError(f"`folds` must hold a fold for each of {len(data)} queries; a count is an option")
            numbers = np.unique(np.asarray(folds), return_inverse=True)[1].astype(np.uint32)
        if not self.history_ or self.warm_start:
            return dict(json.loads(instance.call_long("subset_cross_validate", data.subset, address(numbers))))
        # Trained weights have seen the held-out folds.
        return Model(**self.get_params()).cross_validate(data.source, folds=folds)

    def save(self, path: FilePath) -> None:
        """Write the weights as the trainer does."""
        self._instance.call("weights_save", self._instance.handle, capi.encode(os.fspath(path)))

    def load(self, path: FilePath, *, partial: bool = False) -> "Model":
        """Read saved weights. With `partial`, they may be another template's, and are matched by name."""
        instance, name = self._instance, capi.encode(os.fspath(path))
        if partial:
            instance.call("weights_import", None, instance.handle, name)
        else:
            instance.call("weights_load", instance.handle, name)
        self.history_, self.training_ = [], {}
        return self

    def trainer(self) -> Path:
        """The template's trainer, in the cache."""
        return self._parts()[0].build("", warn=False)

    def report(self, X: Any = None, y: ArrayLike | None = None, *, title: str | None = None) -> "Report":
        """A page about the last training, the weights, and the predictions on X."""
        from lrnn.report import Report, gather  # Matplotlib takes long to import

        with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
            self.save(weights := Path(folder, "weights.safetensors"))
            source = X.source if isinstance(X, Grounded) else None if X is None else source_of(X, y, self.query)
            files = source.write(folder) if isinstance(source, Data | Text) else source
            if files and files.queries and os.path.isdir(files.examples):
                raise InputError("a report takes a folder whole, or the paths of its files")
            paths = [os.path.abspath(path) for path in (files.examples, files.queries) if path] if files else []
            results = gather(self.trainer(), paths, weights, self.history_, self.options.get("loss"))
        return Report(title or (Path(self.template).name if is_path(self.template) else "Model"), results)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PARAMETERS} | self.options

    def set_params(self, **parameters: Any) -> "Model":
        """A new value for the compiler gives a new model, with new weights."""
        for name, value in parameters.items():
            if name in PARAMETERS:
                setattr(self, name, value)
            else:
                self.options[name] = value
            if name in COMPILER_PARAMETERS:
                self._built = None
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=False), input_tags=InputTags(two_d_array=False), requires_fit=False)

    def __repr__(self) -> str:
        name = repr(os.fspath(self.template)) if is_path(self.template) else "<text>"
        return f"Model({', '.join([name, *(f'{key}={value!r}' for key, value in self.options.items())])})"

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__ | {"_built": None}
        if self._built:
            with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
                self.save(path := Path(folder, "weights"))
                state["_saved"] = path.read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.pop("_saved", None)
        self.__dict__.update(state, options=dict(state["options"]))
        if saved:
            with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
                (path := Path(folder, "weights")).write_bytes(saved)
                self.load(path)
            self.history_, self.training_ = list(state["history_"]), state["training_"]


def compile(template: FilePath, **parameters: Any) -> Model:
    """Compile a template's text or file now, or fetch it from the cache. The parameters are those of `Model`."""
    model = Model(template, **parameters)
    model._parts()
    return model
