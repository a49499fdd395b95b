"""Estimators that find their own rules, by running `lrnnc learn`."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn.building import find_program
from lrnn.columns import gaps_in, reals_of
from lrnn.data import Data, Files, Text
from lrnn.errors import InputError, NotFittedError, warn_of
from lrnn.estimators import Classifier, Regressor, encoded, label_table, of_columns
from lrnn.inputs import Examples, Query, Source, asked_examples, is_path
from lrnn.model import Model
from lrnn.template import TemplateLike

AnySearch = TypeVar("AnySearch", bound="RuleSearch")
SEARCH_OPTIONS = ("rules", "seconds", "rounds", "folds", "seed", "threads")
PARAMETERS = ("metarules", "query", *SEARCH_OPTIONS)
QUIET = ("-Wno-disconnected-body",)  # a found rule may well be about its whole example


class FoundModel(Model):
    """Found rules seldom read every predicate, and need not derive a false query."""

    def _unwanted_warnings(self, for_training: bool) -> tuple[str, ...]:
        usual = ("unread-predicate", "underivable-query", "unfired-rule", "unreached-weight")
        return (*super()._unwanted_warnings(for_training), *usual)


class FoundClassifier(FoundModel, Classifier):
    pass


class FoundRegressor(FoundModel, Regressor):
    pass


def data_words(source: Source, scratch: Path) -> list[str]:
    """The DATA of the command."""
    if isinstance(source, Data | Text):
        source = source.write(scratch / "data")
    if os.path.isdir(source.examples):
        if source.queries not in (None, "train"):
            raise InputError(f"the search learns from the training part of a folder, not from {source.queries!r}")
        source = Files(source.examples)
    return [os.path.abspath(path) for path in (source.examples, source.queries) if path is not None]


def run_search(arguments: list[str]) -> tuple[str, bool]:
    """Returns its messages, and whether Ctrl-C ended it. Only we pass that on, as a second one would be fatal."""
    command = [os.fspath(find_program()), "learn", *arguments]
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, start_new_session=True) as search:
            was_interrupted = False
            try:
                search.wait()
            except KeyboardInterrupt:
                was_interrupted = True
                search.send_signal(signal.SIGINT)
                search.wait()
            finally:
                search.kill()
        log.seek(0)
        messages = log.read().decode(errors="replace")
    if search.returncode != 0:
        raise KeyboardInterrupt if was_interrupted else InputError(messages.strip() or "the search failed")
    return messages, was_interrupted


class RuleSearch:
    """Finds weighted rules in data, as `lrnnc learn` does. `print` shows them.

    metarules   None for the free search; or a template with forms or background knowledge: text, a path or a Template
    query       what to ask of each example that comes without queries, as in `Model`
    rules, seconds, rounds, folds, seed, threads    the options of `lrnnc learn`; None leaves each its default

    After `fit`, `template_` is the text of the found template, and `rules_` lists its weighted statements. `model_` is
    a `Model` of it with the found weights, which `model_.fit` trains further and `model_.to_predictor` deploys.
    """

    _model_type: type[Model] = FoundModel
    template_: str
    rules_: list[str]
    model_: Model

    def __init__(
        self,
        metarules: TemplateLike | None = None,
        *,
        query: Query | None = None,
        rules: int | None = None,
        seconds: int | None = None,
        rounds: int | None = None,
        folds: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.metarules, self.query, self.rules, self.seconds = metarules, query, rules, seconds
        self.rounds, self.folds, self.seed, self.threads = rounds, folds, seed, threads

    def _labelled(self, examples: Examples, y: Any) -> Examples:
        return examples if y is None else examples.with_targets(reals_of(y, "the targets", allows_gaps=True))

    def _prepare(self, model: Model) -> None:
        """Tells the new model what `_labelled` has seen."""

    def fit(self: AnySearch, X: Any, y: ArrayLike | None = None) -> AnySearch:
        """X is whatever `Model.fit` takes. Ctrl-C stops the search, and leaves the best rules so far."""
        examples = asked_examples(X, self.query, labelled=y is None)
        if y is not None:
            examples.check_y(y)
        source = self._labelled(examples, y).source
        with tempfile.TemporaryDirectory(prefix="lrnn-") as folder:
            metarules, found = Path(folder, "metarules.lrnn"), Path(folder, "found.lrnn")
            if is_path(self.metarules):
                metarules = Path(self.metarules).absolute()
            else:
                metarules.write_text(str(self.metarules or ""), encoding="utf-8")
            options = [f"--{name}={value}" for name in SEARCH_OPTIONS if (value := getattr(self, name)) is not None]
            words = [str(metarules), *data_words(source, Path(folder)), *options, f"--output={found}"]
            messages, was_interrupted = run_search(words)
            self.template_ = found.read_text(encoding="utf-8")
        warn_of(re.sub(r"(?m)^ *[\d.]+ s  .*\n", "", messages))
        self.rules_ = re.findall(r"(?m)^-?\d\S* .*", self.template_.partition("\n% What the rules add to.")[0])
        self.model_ = self._model_type(self.template_, flags=QUIET, query=self.query, warm_start=True)
        self._prepare(self.model_)
        if was_interrupted:
            raise KeyboardInterrupt
        return self

    def _fitted(self) -> Any:
        if not hasattr(self, "model_"):
            raise NotFittedError("there are no rules yet: call fit first")
        return self.model_

    def predict(self, X: Any) -> NDArray[Any]:
        """As `model_.predict`."""
        return np.asarray(self._fitted().predict(X))

    def score(self, X: Any, y: ArrayLike | None = None) -> float:
        """As `model_.score`."""
        return float(self._fitted().score(X, y))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in PARAMETERS}

    def set_params(self: AnySearch, **parameters: Any) -> AnySearch:
        """They count from the next `fit`."""
        for name in parameters.keys() - set(PARAMETERS):
            raise InputError(f"unknown parameter {name!r}; the search has {', '.join(PARAMETERS)}")
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        return self._model_type("").__sklearn_tags__()

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def __str__(self) -> str:
        return getattr(self, "template_", repr(self))


class RuleRegressor(RuleSearch):
    """A `RuleSearch` whose targets are numbers. Its `model_` is a `Regressor`."""

    _model_type = FoundRegressor
    _estimator_type = "regressor"


class RuleClassifier(RuleSearch):
    """A `RuleSearch` whose targets are classes of any type. Its `model_` is a `Classifier`."""

    _model_type = FoundClassifier
    _estimator_type = "classifier"
    _classes: Any = None  # of y

    @property
    def classes_(self) -> Any:
        """As `model_.classes_`."""
        return self._fitted().classes_

    def _labelled(self, examples: Examples, y: Any) -> Examples:
        y, self._classes = examples.own_labels() if y is None else y, None
        if y is None:
            return examples
        columns = list(label_table(y).T)
        classes = [np.array(sorted(set(column[~gaps_in(column)].tolist()))) for column in columns]
        if any(len(own) < 2 or (own.dtype.kind == "f" and (own != own.round()).any()) for own in classes):
            raise InputError("y needs two classes or more, and no fractions; for numbers, use lrnn.RuleRegressor")
        widths = [1 if len(own) == 2 else len(own) for own in classes]
        self._classes = of_columns(classes)
        return examples.with_targets(np.hstack(list(map(encoded, columns, classes, widths))), widths)

    def _prepare(self, model: Any) -> None:
        if self._classes is not None:
            model.classes_ = self._classes

    def predict_proba(self, X: Any) -> Any:
        """As `model_.predict_proba`."""
        return self._fitted().predict_proba(X)
