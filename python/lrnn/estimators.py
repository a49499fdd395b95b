"""Models with a fixed task, as scikit-learn wants them. It is imported only when it calls."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrnn.columns import Reals, cell_array, gaps_in
from lrnn.data import Data
from lrnn.errors import InputError
from lrnn.grounded import Grounded
from lrnn.inputs import Examples
from lrnn.model import OPTIONS, Model
from lrnn.scores import defined_mean, mean_r2, weighted_mean

Labels = NDArray[Any]
AnyEstimator = TypeVar("AnyEstimator", bound="Estimator")
AnyClassifier = TypeVar("AnyClassifier", bound="Classifier")


class Estimator(Model):
    _estimator_type: str
    _requests: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (it is replaced, and never changed)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every option of the trainer is one. None leaves it to the template, or to its default."""
        return dict.fromkeys(OPTIONS) | super().get_params(deep)

    def set_fit_request(self: AnyEstimator, **requests: bool | str | None) -> AnyEstimator:
        """For scikit-learn's routing of metadata: whether `fit` wants `sample_weight`, or under which name."""
        self._requests = self._requests | {"fit": requests}
        return self

    def set_score_request(self: AnyEstimator, **requests: bool | str | None) -> AnyEstimator:
        """The same for `score`."""
        self._requests = self._requests | {"score": requests}
        return self

    def get_metadata_routing(self) -> Any:
        """What those two have asked for, as scikit-learn reads it."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in "fit", "score":
            for name, alias in ({"sample_weight": None} | self._requests.get(method, {})).items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def __sklearn_clone__(self: AnyEstimator) -> AnyEstimator:
        clone = super().__sklearn_clone__()
        clone._requests = self._requests
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.multi_output = self._estimator_type, True
        return tags


class Regressor(Estimator):
    """A `Model` whose targets are numbers, even if they happen to be all 0 or 1.

    Under loss="gaussian", the query's value has the means and then the logs of their variances.
    """

    _estimator_type = "regressor"

    def _default_options(self) -> dict[str, Any]:
        return {"loss": "mse", "regression": True}

    def _has_variances(self) -> bool:
        return self._instance.option("loss") == "gaussian"

    def _targets(self, examples: Examples, y: Any) -> Reals:
        """The target of a variance is a gap."""
        targets = super()._targets(examples, y)
        if not self._has_variances() or not targets.ndim:
            return targets
        sizes = self._sizes(examples)[: None if examples.has_columns else 1]
        if any(size % 2 for size in sizes) or sum(sizes) != 2 * targets[:1].size:
            raise InputError(
                "under the loss 'gaussian', the queries' values need a mean and the log of a variance for each column "
                f"of y, but have the sizes {sizes}"
            )
        parts = split(targets, [size // 2 for size in sizes])
        return np.hstack([half for part in parts for half in (part, np.full_like(part, np.nan))])

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions; with `return_std`, also their standard deviations.

        Those come from the spread of an ensemble, from the variances of the loss "gaussian", or from both.
        """
        data = self._ground_to_apply(X)
        values, has_variances = data.predict(), self._has_variances()
        has_spread = return_std and (data.instance.member_count() > 1 or not has_variances)
        variances = data.arranged(data.spreads()) ** 2 if has_spread else 0 * values
        if has_variances:
            values, logs = halves(data, values)
            variances = halves(data, variances)[0] + np.exp(logs)
        return (values, variances**0.5) if return_std else values

    def score(self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> float:
        """R², or its mean over the targets."""
        data = self._ground_to_apply(X, y, labelled=True)
        if data.columns is not None:
            return mean_r2(data, data.columns.T, data.query_weights(sample_weight))
        groups = data.by_target(self.evaluate(data).get("targets", ()))
        return mean_r2(data, groups.values(), data.query_weights(sample_weight))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.regressor_tags = RegressorTags()
        return tags


def halves(data: Grounded, table: Reals) -> tuple[Reals, Reals]:
    """The first half of each query's value, and the second; each in the shape of y."""
    pairs = [np.split(part, 2, axis=1) for part in split(table, data.column_sizes())]
    first, second = map(np.hstack, zip(*pairs, strict=True))
    return (first[:, 0], second[:, 0]) if first.shape[1] == 1 and data.columns is None else (first, second)


# ---- Classes. A column of y has one element of the values if it has two classes, or else one for each class ----


def label_table(y: Any) -> Labels:
    """A row for each example. A list is kept as objects, since NumPy would turn NaN among strings into "nan"."""
    cells = cell_array(np.array(y, object) if isinstance(y, list | tuple) else y, "the classes")
    if cells.ndim not in (1, 2) or not cells.size:
        raise InputError(f"y must have a class for each example, or columns of them, not the shape {cells.shape}")
    return cells.reshape(len(cells), -1)


def column_widths(sizes: Sequence[int], column_count: int) -> list[int]:
    """Each column of y has a query; or the elements of one query are labels of two classes each."""
    if column_count == len(sizes):
        return list(sizes)
    if column_count == sum(sizes):
        return [1] * column_count
    raise InputError(f"y has {column_count} columns, but the queries' values have the sizes {list(sizes)}")


def classes_in(column: Labels, width: int) -> Labels:
    """Sorted. Numbers from 0 need not all occur, as a fold may lack a rare class."""
    try:
        classes, count = np.array(sorted(set(column[~gaps_in(column)].tolist()))), max(width, 2)
    except TypeError as error:
        raise InputError(f"the classes must be of one type that can be sorted: {error}") from None
    if classes.dtype.kind == "f" and (classes != classes.round()).any():
        raise InputError("y is continuous: it holds fractions, which are no classes: use lrnn.Regressor")
    if len(classes) == count:
        return classes
    if set(classes.tolist()) <= set(range(count)):
        return np.arange(count).astype(classes.dtype)
    raise InputError(
        f"y has {len(classes)} classes, but the query's value has {width} element{'s' * (width > 1)}: "
        "it needs one for two classes, or one for each class"
    )


def class_numbers(column: Labels, classes: Labels) -> Reals:
    """NaN for a gap, and -1 for a label that is none of the classes."""
    numbers, known = {label: number for number, label in enumerate(classes.tolist())}, ~gaps_in(column)
    found = np.full(len(column), np.nan)
    found[known] = [numbers.get(label, -1) for label in column[known].tolist()]
    return found


def encoded(column: Labels, classes: Labels, width: int) -> Reals:
    numbers = class_numbers(column, classes)[:, None]
    if (numbers < 0).any():
        raise InputError(f"y has {column[np.argmax(numbers < 0)]!r}, but the classes are {classes.tolist()}")
    return numbers if width == 1 else np.where(np.isnan(numbers), np.nan, numbers == np.arange(width))


def probabilities_of(values: Reals, are_logits: bool) -> Reals:
    """A column for each class. A query that cannot be derived has only zeros, and favours none of several."""
    if values.shape[1] == 1:
        values = np.hstack([np.zeros_like(values) if are_logits else 1 - values, values])
    odds = (
        np.exp(values - values.max(axis=1, keepdims=True))
        if are_logits
        else values + (values.max(axis=1, keepdims=True) == 0)
    )
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class ClassesByColumn(list[Labels]):
    """The classes of each column of y. A table of their numbers, as an index, gives the table of those classes."""

    def __getitem__(self, index: Any) -> Any:
        if np.ndim(index) < 2:
            return super().__getitem__(index)
        columns = [classes[chosen] for classes, chosen in zip(self, np.transpose(index), strict=True)]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.column_stack([column.astype(object) for column in columns] if is_mixed else columns)


class ProbabilitiesByColumn(list[Reals]):
    """A table for each column of y. If all have two classes, `[:, i]` is the probability of column i's second."""

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, tuple):
            return super().__getitem__(index)
        if any(table.shape[1] != 2 for table in self):
            raise IndexError("some column has more than two classes: take its own table, as in [i][:, k]")
        return np.column_stack([table[:, 1] for table in self])[index]


def of_columns(classes: Sequence[Labels]) -> Labels | list[Labels]:
    """As `classes_` has them."""
    return ClassesByColumn(classes) if len(classes) > 1 else classes[0]


def split(table: Reals, widths: Sequence[int]) -> list[Reals]:
    return np.split(table.reshape(len(table), -1), np.cumsum(widths)[:-1], axis=1)


class Classifier(Estimator):
    """A `Model` whose targets are classes of any type.

    The query has one element for two classes, or one for each class, in the order of `classes_`. Unless it lies
    from 0 to 1, as after a sigmoid or a softmax, its value is taken as logits.
    If y has several columns, `classes_` is a list.
    """

    _estimator_type = "classifier"
    classes_: Labels | list[Labels]

    # Of the data that was last ground.
    _are_logits = False
    _has_label_vector = False  # the elements of one value are columns of y

    def _forget_training(self) -> None:
        super()._forget_training()
        self.__dict__.pop("classes_", None)

    def _default_options(self) -> dict[str, Any]:
        return {"loss": self._default_loss()}

    def _default_loss(self) -> str:
        return "xent" if not self._are_logits else "binary-logits" if self._has_label_vector else "logits"

    def _columns(self) -> list[Labels]:
        return self.classes_ if isinstance(self.classes_, list) else [np.asarray(self.classes_)]

    def _targets(self, examples: Examples, y: Any) -> Reals:
        table, sizes = label_table(y), self._sizes(examples)
        widths = column_widths(sizes if examples.has_columns else sizes[:1], table.shape[1])
        if not hasattr(self, "classes_"):
            self.classes_ = of_columns(list(map(classes_in, table.T, widths)))
        if len(widths) != len(self._columns()):
            raise InputError(f"y has {len(widths)} columns, but the model was fitted to {len(self._columns())}")
        return np.hstack(list(map(encoded, table.T, self._columns(), widths)))

    def _examples(self, X: Any, y: Any, labelled: bool) -> Examples:
        examples = super()._examples(X, y, labelled)
        if y is not None or (labels := examples.own_labels()) is None:
            return examples
        if not labelled and isinstance(data := examples.source, Data):
            return replace(examples, source=data.with_query_targets([None] * len(data.queries)))
        whole = np.array([int(label) if label.is_integer() else label for label in labels.ravel().tolist()], object)
        return examples.with_targets(self._targets(examples, whole.reshape(labels.shape)), self._sizes(examples))

    def _ground(self, X: Any, y: Any, for_training: bool = False, labelled: bool = False) -> Grounded:
        data = super()._ground(X, y, for_training, labelled)
        sizes = data.column_sizes()
        if not hasattr(self, "classes_"):  # targets in files, or weights that were loaded
            self.classes_ = numbered_classes(data)
        if data.classes is None:
            data.classes = self.classes_
        self._has_label_vector = len(self._columns()) > len(sizes)
        asked = data.predicates()
        if 0 < len(probabilities := asked & data.instance.probabilities) < len(asked):
            raise InputError("only some of the queries end in a sigmoid or a softmax: give all or none of them one")
        self._are_logits = not probabilities
        return data

    def _ground_to_apply(self, X: Any, y: Any = None, labelled: bool = False) -> Grounded:
        self._instance.check_fitted()  # before the data gives it classes
        return super()._ground_to_apply(X, y, labelled)

    def _ground_to_learn(self, X: Any, y: Any) -> Grounded:
        data = super()._ground_to_learn(X, y)
        self.classes_ = data.classes
        loss, fitting = self._instance.option("loss"), [self._default_loss()] if self._are_logits else ["xent", "mse"]
        if loss not in fitting:
            kind = "logits" if self._are_logits else "probabilities"
            raise InputError(f"the query's values are {kind}, so the loss must be {fitting[0]!r}, not {loss!r}")
        return data

    @contextmanager
    def _trying_new_classes(self) -> Iterator[None]:
        """Unless the start is warm, y has its own classes. Afterwards they are again those of the present weights."""
        self._compiled()
        present = self.__dict__.get("classes_") if self.warm_start else self.__dict__.pop("classes_", None)
        try:
            yield
        finally:
            self.__dict__.pop("classes_", None)
            if present is not None:
                self.classes_ = present

    def fit(self: AnyClassifier, X: Any, y: Any = None, sample_weight: Any = None, **more: Any) -> AnyClassifier:
        """As in `Model`. Unless the start is warm, `classes_` become those of this y."""
        with self._trying_new_classes():
            data = self._ground_to_learn(X, y)
        return super().fit(data, None, sample_weight, **more)

    def cross_validate(self, X: Any, y: Any = None, **more: Any) -> dict[str, Any]:
        """As in `Model`, with the classes of this y."""
        with self._trying_new_classes():
            return super().cross_validate(X, y, **more)

    def partial_fit(  # type: ignore[override]
        self: AnyClassifier, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> AnyClassifier:
        """`classes` lists them all, for a first batch that may lack some."""
        self._compiled()
        if classes is not None and not hasattr(self, "classes_"):
            self.classes_ = of_columns(list(map(np.unique, classes))) if np.ndim(classes[0]) else np.unique(classes)
        return super().partial_fit(X, y, sample_weight)

    def _by_column(self, data: Grounded, table: Reals) -> list[Reals]:
        return split(table, column_widths(data.column_sizes(), len(self._columns())))

    def _logits(self, data: Grounded) -> list[Reals]:
        """For each column of y, the log-odds of one element, or scores whose softmax gives the probabilities."""
        if self._are_logits:
            return self._by_column(data, data.predict())
        log_odds = self._by_column(data, data.arranged(data.log_odds()))
        return [table if table.shape[1] == 1 else -np.logaddexp(0, -table) for table in log_odds]

    def _choices(self, data: Grounded) -> list[NDArray[np.intp]]:
        return [(z[:, 0] > 0).astype(np.intp) if z.shape[1] == 1 else z.argmax(axis=1) for z in self._logits(data)]

    def predict(self, X: Any) -> Labels:
        """The likeliest class of each example, with a column for each of y's."""
        choices = self._choices(self._ground_to_apply(X))
        table: Labels = ClassesByColumn(self._columns())[np.column_stack(choices)]
        return table if isinstance(self.classes_, list) else table[:, 0]

    def predict_proba(self, X: Any) -> Reals | list[Reals]:
        """A column for each of `classes_`; or a list of such arrays, if y has several columns."""
        data = self._ground_to_apply(X)
        tables = [probabilities_of(values, self._are_logits) for values in self._by_column(data, data.predict())]
        return ProbabilitiesByColumn(tables) if isinstance(self.classes_, list) else tables[0]

    def predict_log_proba(self, X: Any) -> Reals | list[Reals]:
        """The logarithms of `predict_proba`."""
        tables = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, tables)) if isinstance(tables, list) else np.log(tables)

    def decision_function(self, X: Any) -> Reals | list[Reals]:
        """The log-odds of the second of two classes, or a score for each of more."""
        tables = self._logits(self._ground_to_apply(X))
        scores = [t[:, 0] if t.shape[1] == 1 else t[:, 1] - t[:, 0] if t.shape[1] == 2 else t for t in tables]
        if not isinstance(self.classes_, list):
            return scores[0]
        return np.column_stack(scores) if all(column.ndim == 1 for column in scores) else scores

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, or its mean over the columns of y. A class that `fit` did not see counts as missed."""
        self._compiled()
        if y is None or isinstance(X, Grounded) or not hasattr(self, "classes_"):
            data = self._ground_to_apply(X, y, labelled=True)
            parts = self._by_column(data, data.arranged(data.targets()))
            wanted = [part[:, 0] if part.shape[1] == 1 else part @ np.arange(part.shape[1]) for part in parts]
        else:
            data, table = self._ground_to_apply(X), label_table(y)
            data.examples.check_y(y)
            if table.shape != (shape := (data.row_count, len(self._columns()))):
                raise InputError(f"y must have the shape {shape}, not {table.shape}")
            wanted = list(map(class_numbers, table.T, self._columns()))
        weights = data.row_weights(sample_weight)
        pairs = zip(self._choices(data), wanted, strict=True)
        return defined_mean([weighted_mean(chosen == right, weights * ~np.isnan(right)) for chosen, right in pairs])

    def __sklearn_is_fitted__(self) -> bool:
        return super().__sklearn_is_fitted__() and hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_label=True)
        return tags


def numbered_classes(data: Grounded) -> Labels | list[Labels]:
    """The classes of data that holds its own targets, or has none."""
    sizes = data.column_sizes()
    if data.has_targets:
        table = data.arranged(data.targets()).reshape(data.row_count, -1)
        if not np.isin(table[~np.isnan(table)], (0, 1)).all():
            raise InputError("a classifier's targets in files, or as vectors, must be 0 or 1; give other classes as y")
        sums = np.array([part.sum(axis=1) for part in split(table, sizes) if part.shape[1] > 1])
        if (sums[~np.isnan(sums)] != 1).any():  # they are not one-hot
            sizes = [1] * sum(sizes)
    return of_columns([np.arange(max(size, 2)) for size in sizes])
