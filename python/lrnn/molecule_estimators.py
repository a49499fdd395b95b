"""Estimators from SMILES to predictions. They turn molecules into facts, and bring the template of molecule.lrnn.

The template's parameters follow the shape of the data, its `Layout`. All else that depends on the data lies in weights,
so one compiled template serves all folds and data sets, and a weights file or a predictor is whole by itself.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lrnn.answers import Answers
from lrnn.atom_effects import AtomEffects, Drawings, kept_atoms
from lrnn.chemistry import PREDICATES, Flags, MoleculeFacts, data_of
from lrnn.columns import Atoms, Integers, Reals, check_aligned, gaps_in, index_of, reals_of
from lrnn.data import Data, Files, Text
from lrnn.errors import InputError, warn
from lrnn.estimators import Classifier, Estimator, Regressor, label_table, split
from lrnn.grounded import Grounded, Start
from lrnn.inputs import Examples, is_path
from lrnn.molecule_table import (
    Cells,
    MoleculeTable,
    check_floats,
    column_facts,
    column_name,
    molecule_table,
    number_facts,
)
from lrnn.structures import ATOM_PROPERTIES, Request, Structures, as_given, read_structures
from lrnn.template import TemplateLike, compiler_arguments, template_key, template_recipe

AnyEstimator = TypeVar("AnyEstimator", bound="MoleculeEstimator")
RESERVED = {*PREDICATES, *ATOM_PROPERTIES, "environment", "pattern", "number", "category"}
FEW_MOLECULES = 1000  # with more, the network gains on the fingerprint, whose weight then falls
LEAST_TELLING = 4  # rows of the rarer of two classes: with fewer, a column may equal them by chance
MOST_IN_BATCH = 32  # molecules, as the trainer's default has it for queries


COMMON_TEMPLATE = Path(__file__).with_name("molecule.lrnn").read_text(encoding="utf-8")
CLASSIFIER_TEMPLATE = (
    COMMON_TEMPLATE.replace("EPOCHS", "20")
    + """\
    % The values are logits. `fit` sets the weight of the shortcut.
    target#t :- {#n,#width} whole.
    $shortcut#t=<{1}> target#t :- embed_environment#t(_). [aggregation=sum]
    target#t/0 {#n}
"""
)
REGRESSOR_TEMPLATE = (
    COMMON_TEMPLATE.replace("EPOCHS", "40")
    + """\
    % `fit` sets the fixed weights, to suit the target's unit.
    $unit#t=<{#n,#n}> target#t :- {#n,#width} whole.
    $shortcut#t=<{#n,#n}> target#t :- embed_environment#t(_). [aggregation=sum]
    target#t/0 $centre#t=<{#n}>
"""
)


@dataclass(frozen=True)
class Layout:
    """What the training data was like."""

    outputs: tuple[int, ...] = (1,)  # the size of each query
    has_columns: bool = False  # the queries are a list, as y has a column for each
    columns: Mapping[str, bool] = field(default_factory=dict)  # X's further ones, and whether each has numbers
    batch: int | None = None  # where the trainer's default would count each of a molecule's queries
    seen: frozenset[tuple[str, str]] = frozenset()  # the elements and categories, each with its kind

    def batched_for(self, row_count: int) -> "Layout":
        """With the default batch for that many training rows."""
        molecules = min(max(row_count // 16, 1), MOST_IN_BATCH)
        return replace(self, batch=len(self.outputs) * molecules if len(self.outputs) > 1 else None)


def counted(data: Data, sample_weight: Any) -> Data:
    """Without the molecules of the weight 0. Weights that do not fit are refused later."""
    weights = reals_of(1 if sample_weight is None else sample_weight, "the weights").ravel()
    return data[np.flatnonzero(weights)] if len(weights) == len(data) > np.count_nonzero(weights) > 0 else data


def seen_in(data: Data) -> dict[tuple[str, str], int]:
    """Each with the first molecule that has it."""
    found: dict[tuple[str, str], int] = {}
    for atoms in data.facts:
        if (atoms.predicate, len(atoms.arguments)) in (("element", 2), ("category", 3)) and atoms.examples is not None:
            rows = np.unique(atoms.arguments[-1].numbers, return_index=True)[1]
            first = atoms.take(rows, atoms.examples[rows])
            kinds = first.arguments[1].texts() if atoms.predicate == "category" else ["element"] * len(rows)
            keys = zip(kinds, first.arguments[-1].texts(), strict=True)
            found.update(zip(keys, atoms.examples[rows].tolist(), strict=True))
    return found


def columns_in(data: Data) -> dict[str, bool]:
    """The names in the facts of descriptors and columns, and whether each has numbers."""
    kinds = {("number", 2): True, ("category", 3): False}
    tables = ((atoms, kinds.get((atoms.predicate, len(atoms.arguments)))) for atoms in data.facts)
    return {name: kind for atoms, kind in tables if kind is not None for name in atoms.arguments[1].names or ()}


def numbers_by_row(data: Grounded, name: str) -> Reals:
    """A descriptor or a column of numbers, with NaN for a gap."""
    examples = data.row_examples()
    numbers = np.full(data.examples.count or examples.max() + 1, np.nan)
    for atoms in data.source.facts if isinstance(data.source, Data) else ():
        if atoms.predicate == "number" and atoms.arguments[-1].names == (name,) and atoms.values is not None:
            numbers[atoms.examples] = atoms.values
    return numbers[examples]


def without_outliers(numbers: Reals) -> Reals:
    """Those beyond Tukey's outer fences are moved onto them."""
    if np.isnan(numbers).all():
        return numbers
    low, high = np.nanpercentile(numbers, [25, 75])
    return numbers.clip(low - 3 * (high - low), high + 3 * (high - low)) if high > low else numbers


def unit_and_centre(numbers: Reals, weights: Reals) -> tuple[float, float]:
    """Round figures near their weighted deviation and mean."""
    known, weights = numbers[~np.isnan(numbers)], weights[~np.isnan(numbers)]
    if not known.size:
        return 1.0, 0.0
    mean = np.average(known, weights=weights)
    spread = np.average((known - mean) ** 2, weights=weights) ** 0.5 if np.ptp(known) else abs(known[0])
    unit = 2.0 ** np.round(np.log2(spread)) if spread else 1.0
    return float(unit), float(np.round(2 * mean / unit) * unit / 2)


class MoleculeEstimator(Estimator):
    _parameter_names = (
        *("template", "patterns", "descriptors"),
        *("defines", "double", "flags", "warm_start", "random_state"),
    )
    _layout = Layout()
    _is_planned = False

    def __init__(self, template: TemplateLike, *, patterns: Any, descriptors: Any, **parameters: Any) -> None:
        self.patterns, self.descriptors = patterns, descriptors
        super().__init__(template, **parameters)
        self._adopt(self._layout)

    # ---- The template ----

    def _adopt(self, layout: Layout) -> None:
        queries: list[Any] = [f"target{number + 1}" for number in range(len(layout.outputs))]
        self._layout, self.query = layout, queries if layout.has_columns else queries[0]

    def _request(self) -> tuple[list[str], Request]:
        """The names of the patterns, and what to read of each molecule."""
        patterns, descriptors = self.patterns or {}, self.descriptors or ()
        if not isinstance(patterns, Mapping):
            raise InputError("`patterns` must map names to SMARTS, as in {'nitro': '[N+](=O)[O-]'}")
        for name in patterns:
            if (
                not isinstance(name, str)
                or not name
                or name in RESERVED
                or re.fullmatch(r"(state|heard|change|target)\d+|embed_.*", name)
            ):
                raise InputError(f"a pattern cannot be called {name!r}: the facts or the template have such a name")
        names = (descriptors,) if isinstance(descriptors, str) else tuple(dict.fromkeys(descriptors))
        return list(patterns), Request(tuple(patterns.values()), names, with_properties=True)

    def _numbers(self, layout: Layout) -> list[str]:
        """The names of the descriptors, and of the columns that have numbers."""
        return [*self._request()[1].descriptors, *(name for name, is_number in layout.columns.items() if is_number)]

    def _template_text(self) -> str:
        key = template_key(self.template)
        return Path(key).read_text(encoding="utf-8-sig") if is_path(key) and os.path.isfile(key) else str(key)

    def _arguments(self, layout: Layout) -> list[str]:
        """A parameter is set only if the template has it, since an edited one may not."""
        given = {
            "outputs": layout.outputs,
            "has_patterns": bool(self.patterns),
            "numbers": self._numbers(layout),
            "has_categories": False in layout.columns.values(),
        }
        text = self._template_text()
        defines = {name: value for name, value in given.items() if re.search(rf"#let\s+{name}\b", text)}
        return compiler_arguments(None, defines | dict(self.defines or {}), self.double, self.flags)

    def _compiler_settings(self) -> tuple[Any, list[str], Any]:
        return (template_key(self.template), self._request()), self._arguments(self._layout), None

    def _default_options(self) -> dict[str, Any]:
        return super()._default_options() | {"batch": self._layout.batch}

    def _compiled(self) -> Any:
        built = super()._compiled()
        built.instance.unwanted = ("unseen-embedding",)  # most new molecules have some new environment
        return built

    # ---- Facts ----

    def _tables(self, structures: Structures, beside: Sequence[Atoms], absent: Flags | None = None) -> list[Atoms]:
        (names, request), facts = self._request(), MoleculeFacts(structures, absent)
        descriptors = np.where(np.isfinite(structures.descriptors), structures.descriptors, np.nan).T
        tables = [*facts.structure(), *facts.properties(), *facts.patterns(names), *facts.environments(), *beside]
        return [
            replace(atoms, is_optional=True)
            for atoms in (*tables, *map(number_facts, request.descriptors, descriptors))
        ]

    def _convert(self, table: MoleculeTable, layout: Layout) -> Data:
        request = self._request()[1]
        if repeated := set(request.descriptors) & set(table.columns):
            raise InputError(f"{repeated.pop()!r} is both a descriptor and a column of X")
        beside = list(column_facts(table.columns, layout.columns))
        structures = read_structures(table.molecules, request, self.options.get("threads"))
        tables = self._tables(structures, beside)
        if "--double" not in self._arguments(layout):
            check_floats(tables)
        return data_of(tables, len(table.molecules))

    def facts(self, X: Any) -> Data:
        """The facts that the template gets for X. Any method takes them in its place, and so does a predictor."""
        table = molecule_table(X)
        return self._convert(table, self._layout if self._is_planned else Layout(columns=table.kinds()))

    def _examples(self, X: Any, y: Any, labelled: bool) -> Examples:
        if isinstance(X, Data | Files | Text):
            return super()._examples(X, y, labelled)
        check_aligned([index_of(X), index_of(y)], "the molecules and the targets")
        data, seen = self._convert(molecule_table(X), self._layout), self._layout.seen
        for (kind, value), number in seen_in(data).items():
            if seen and (kind, value) not in seen:
                warn(
                    f"molecule {number}: warning: '{value}' was not among the training values of '{kind}', "
                    "so it has no weights [-Wunseen-category]"
                )
        return replace(super()._examples(data, y, labelled), index=index_of(X))

    def _unwanted_warnings(self, for_training: bool) -> tuple[str, ...]:
        return () if for_training else (*super()._unwanted_warnings(for_training), "missing-predicate")

    # ---- Fitting ----

    def _outputs_for(self, y: Any) -> tuple[tuple[int, ...], bool]:
        """The first two fields of the layout."""
        raise NotImplementedError

    def _weights_for(self, targets: Reals, weights: Reals, shortcut: float) -> dict[str, ArrayLike]:
        """The fixed weights of one query, given its targets and the weights of their rows."""
        return {"shortcut": shortcut}

    def _planned(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Any:
        """Takes the layout of training data, and returns its facts. The template compiles meanwhile."""
        if isinstance(X, Grounded):
            weights = X.row_weights(X.factors if sample_weight is None else sample_weight)
            self._adopt(self._layout.batched_for(int(np.count_nonzero(weights))))
        if isinstance(X, Grounded | Files | Text) or (y is None and isinstance(X, Data)):
            return X
        if y is None:
            raise InputError("a molecule estimator requires y to be passed, but the target y is None")
        check_aligned(map(index_of, (X, y, sample_weight)), "the molecules, the targets and the weights")
        table = None if isinstance(X, Data) else molecule_table(X)
        if not len(table.molecules if table else X):
            raise InputError("there are no molecules")
        layout = Layout(*self._outputs_for(y if classes is None else classes))
        kinds, descriptors = table.kinds() if table else columns_in(X), self._request()[1].descriptors
        layout = replace(layout, columns={name: kinds[name] for name in kinds if table or name not in descriptors})
        if table:
            check_no_target(table, y)
        with ThreadPoolExecutor(1) as pool:  # a failure shows again when the model is compiled in earnest
            pool.submit(template_recipe(self.template, self._arguments(layout)).build, ".so", False)
            data = self._convert(table, layout) if table else X
        training = counted(data, sample_weight)
        self._adopt(replace(layout.batched_for(len(training)), seen=frozenset(seen_in(training))))
        self._is_planned = True
        return data

    def _goes_on(self) -> bool:
        """Whether there are weights of this layout, which further training must keep."""
        self._follow_settings()
        return bool(self._built and not self._built.instance.random_weight())

    def _continued(self, X: Any, y: Any, sample_weight: Any) -> Any:
        """In the place of `_planned`, where training goes on: the layout stays, but more values have been seen."""
        if isinstance(X, Grounded | Files | Text):
            return X
        check_aligned(map(index_of, (X, y, sample_weight)), "the molecules, the targets and the weights")
        data = X if isinstance(X, Data) else self._convert(molecule_table(X), self._layout)
        if self._layout.seen:  # loaded weights do not tell what they have seen
            self._adopt(replace(self._layout, seen=self._layout.seen.union(seen_in(counted(data, sample_weight)))))
        return data

    def _start(self, data: Grounded) -> Start | None:
        """The units and centres come from the rows that are trained on, each by its weight. None is held out."""
        if not data.instance.random_weight():
            return None
        weights = data.row_weights(data.factors)
        row_of = data.by_query(np.arange(data.row_count), "the rows")
        targets = split(data.arranged(data.targets()), data.column_sizes())
        numbers = [numbers_by_row(data, name) for name in self._numbers(self._layout)]
        present = data.instance.template_weights()  # an edited template may lack some

        def start(queries: Integers) -> dict[str, Reals]:
            rows = np.intersect1d(row_of[queries], np.flatnonzero(weights))
            shortcut, wanted = min(1, FEW_MOLECULES / max(len(rows), 1)), dict[str, ArrayLike]()
            for number, own in enumerate(targets, 1):
                for name, values in self._weights_for(own[rows], weights[rows], shortcut).items():
                    wanted[f"{name}{number}"] = values
            for number, own in enumerate(numbers, 1):
                unit, centre = unit_and_centre(own[rows], weights[rows])
                wanted |= {f"scale{number}": 1 / unit, f"shift{number}": -centre / unit}
            return {name: np.array(wanted[name], float) for name in wanted.keys() & present}

        return start

    def fit(self: AnyEstimator, X: Any, y: Any = None, sample_weight: Any = None, **more: Any) -> AnyEstimator:
        """Train on molecules. `validation=(X, y)` chooses each member's best epoch."""
        X = (self._continued if self.warm_start and self._goes_on() else self._planned)(X, y, sample_weight)
        return super().fit(X, y, sample_weight, **more)

    def ground(self, X: Any, y: ArrayLike | None = None) -> Grounded:
        """Convert molecules and unfold them into networks once, for several calls."""
        return super().ground(X if self._is_planned or y is None else self._planned(X, y), y)

    def cross_validate(self, X: Any, y: Any = None, **more: Any) -> dict[str, Any]:
        """The metrics of `cv --json`. For scaffold folds, give `folds=` or use `ScaffoldKFold` with scikit-learn."""
        if isinstance(X, Grounded) or (self.warm_start and self._goes_on()):
            return super().cross_validate(X, y, **more)
        fresh = self.__sklearn_clone__()
        fresh._adopt(self._layout)
        data = fresh._planned(X, y, more.get("sample_weight"))
        return super(MoleculeEstimator, fresh).cross_validate(data, y, **more)

    # ---- Explaining ----

    def answers(self, X: Any, query: Any) -> Answers:
        """The true atoms that match a query with variables, such as "state1(A)", in each molecule."""
        return super().answers(
            X if X is None or isinstance(X, Data | Files | Text | Grounded) else self.facts(X), query
        )

    def _explained(self, data: Grounded, target: int) -> Reals:
        """A number for each molecule. The first is whole, and the others lack an atom."""
        raise NotImplementedError

    def explain(self, X: Any, target: int = 0) -> Drawings:  # type: ignore[override]
        """For each molecule, an `AtomEffects`: a number for each of its atoms. `target` counts the columns of y."""
        self._instance.check_fitted()
        table, explanations = molecule_table(X), Drawings()
        structures = read_structures(table.molecules, self._request()[1], self.options.get("threads"))
        for number, (item, structure) in enumerate(zip(table.molecules, structures.each(), strict=True)):
            molecule = as_given(item)
            count = len(structure.atoms)
            cells = {name: cells[[number] * (count + 1)] for name, cells in table.columns.items()}
            absent = np.eye(count + 1, count, -1, bool).ravel()
            beside = list(column_facts(cells, self._layout.columns))
            tables = self._tables(structure.repeated(count + 1), beside, absent)
            whole, *without = self._explained(self._ground_to_apply(data_of(tables, count + 1)), target)
            effects = np.zeros(molecule.GetNumAtoms())
            effects[kept_atoms(molecule)] = whole - np.array(without)
            explanations.append(AtomEffects(molecule, float(whole), effects))
        return explanations

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.target_tags.required = True
        return tags


def repeats(cells: Cells, targets: Cells) -> bool:
    """Whether they are equal, even in another precision, and vary too much for that to be chance."""
    counts = Counter(targets.tolist())
    if len(counts) < 2 or (len(counts) == 2 and min(counts.values()) < LEAST_TELLING):
        return False
    try:
        return bool(np.allclose(cells.astype(float), targets.astype(float), rtol=1e-6, atol=0))
    except (TypeError, ValueError):
        return not gaps_in(cells).any() and cells.tolist() == targets.tolist()


def check_no_target(table: MoleculeTable, y: Any) -> None:
    """A frame that is passed whole would hand the model its answers."""
    targets = label_table(y)
    for name, cells in table.columns.items() if len(targets) == len(table.molecules) else ():
        for column in targets.T:
            known = ~gaps_in(column)
            is_named = name in map(column_name, getattr(y, "columns", [getattr(y, "name", None)]))
            if is_named or repeats(cells[known], column[known]):
                raise InputError(f"the column {name!r} of X is a target: give X only the molecules and their inputs")


def check_target(target: int, count: int) -> int:
    if not 0 <= target < count:
        raise InputError(f"there is no target {target}: y had {count} column{'s' * (count > 1)}, counted from 0")
    return target


class MoleculeClassifier(MoleculeEstimator, Classifier):
    """A `Classifier` of SMILES strings or RDKit molecules, with a template of its own.

    template     the built-in one, or an edited copy of it
    patterns     SMARTS by name, such as {"nitro": "[N+](=O)[O-]"}; each is a predicate of the atoms that match
    descriptors  the names of RDKit's descriptors to add, such as ["MolLogP"]
    The others are those of `Model`. X may also be a frame, whose other columns are descriptors or conditions.
    """

    def __init__(
        self,
        template: TemplateLike = CLASSIFIER_TEMPLATE,
        *,
        patterns: Mapping[str, str] | None = None,
        descriptors: Sequence[str] = (),
        **parameters: Any,
    ) -> None:
        super().__init__(template, patterns=patterns, descriptors=descriptors, **parameters)

    def _outputs_for(self, y: Any) -> tuple[tuple[int, ...], bool]:
        """Labels of two classes make one query, which is fastest, unless their classes have weights."""
        counts = [len(set(column[~gaps_in(column)].tolist())) for column in label_table(y).T]
        if max(counts) <= 2 and self.options.get("class_weights") is None:
            return (len(counts),), False
        return tuple(count if count > 2 else 1 for count in counts), len(counts) > 1

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Any:  # type: ignore[override]
        """One more epoch, which needs `ensemble=1`. `classes` lists them all, if y has one column."""
        if self._goes_on():
            X = self._continued(X, y, sample_weight)
        else:
            X = self._planned(X, y, sample_weight, classes if np.ndim(y) == 1 else None)
        return super().partial_fit(X, y, classes, sample_weight)

    def _explained(self, data: Grounded, target: int) -> Reals:
        tables = self._logits(data)
        logits = tables[check_target(target, len(tables))]
        if logits.shape[1] == 1:
            return logits[:, 0]
        chosen = logits[0].argmax()
        return np.asarray(logits[:, chosen] - np.logaddexp.reduce(np.delete(logits, chosen, axis=1), axis=1))


class MoleculeRegressor(MoleculeEstimator, Regressor):
    """A `Regressor` of SMILES strings or RDKit molecules. Its parameters are those of `MoleculeClassifier`."""

    def __init__(
        self,
        template: TemplateLike = REGRESSOR_TEMPLATE,
        *,
        patterns: Mapping[str, str] | None = None,
        descriptors: Sequence[str] = (),
        **parameters: Any,
    ) -> None:
        super().__init__(template, patterns=patterns, descriptors=descriptors, **parameters)

    def _default_options(self) -> dict[str, Any]:
        return super()._default_options() | {"standardise": len(self._layout.outputs) > 1}

    def _loss(self) -> str:
        """The layout depends on it, so it must be known before the template is compiled."""
        written = re.search(r"^[^%\n]*\bloss\s*=\s*(\w+)", self._template_text(), re.MULTILINE)
        return str(self.options.get("loss") or (written[1] if written else "mse"))

    def _outputs_for(self, y: Any) -> tuple[tuple[int, ...], bool]:
        """Each target is a query, so that its unit does not decide how much it counts."""
        return (2 if self._loss() == "gaussian" else 1,) * label_table(y).shape[1], np.ndim(y) > 1

    def _weights_for(self, targets: Reals, weights: Reals, shortcut: float) -> dict[str, ArrayLike]:
        """A second element is the log of a variance."""
        numbers = without_outliers(targets[:, 0]) if self._loss() in ("mae", "huber") else targets[:, 0]
        (unit, centre), size = unit_and_centre(numbers, weights), targets.shape[1]
        units = np.diag([unit, 1][:size])
        return {"unit": units, "shortcut": 0.3 * shortcut * units, "centre": [centre, 2 * np.log(unit)][:size]}

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """One more epoch, which needs `ensemble=1`."""
        X = (self._continued if self._goes_on() else self._planned)(X, y, sample_weight)
        return super().partial_fit(X, y, sample_weight)

    def _explained(self, data: Grounded, target: int) -> Reals:
        predictions = self.predict(data).reshape(data.row_count, -1)
        return np.asarray(predictions[:, check_target(target, predictions.shape[1])])
