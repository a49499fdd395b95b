"""Transformations, combinations and aggregations by name, and the settings of a rule or a predicate."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from lrnn.errors import InputError
from lrnn.objects.terms import term_of, term_text


def numbers_text(numbers: int | Iterable[int]) -> str:
    return ",".join(str(operator.index(n)) for n in (numbers if isinstance(numbers, Iterable) else [numbers]))


def parameter_text(name: str, value: Any) -> str:
    if name == "agg_terms":
        return f"[{', '.join(term_text(term_of(term)) for term in value)}]"
    if name == "slope":
        return repr(float(value))
    return (
        f"({numbers_text(value)})"
        if name == "shape"
        else f"[{numbers_text(value)}]"
        if name != "axis"
        else str(int(value))
    )


@dataclass(frozen=True, repr=False)
class Function:
    """Call it on literals for an expression, or with only its parameters, as in `SLICE(rows=(0, 2))`."""

    name: str
    setting: str  # the one that it fills in a list
    takes: tuple[str, ...] = ()  # the names of its parameters
    parameters: tuple[str, ...] = ()  # their texts

    def __call__(self, *inputs: Any, **parameters: Any) -> Any:
        from lrnn.objects.rules import Call  # which is made of functions

        if inputs and isinstance(inputs[0], Real) and self.takes == ("slope",):
            parameters["slope"], inputs = inputs[0], inputs[1:]
        if unknown := parameters.keys() - set(self.takes):
            raise TypeError(f"{self.name} has no parameter {unknown.pop()!r}")
        if inputs and self.setting == "aggregation":
            raise TypeError(
                f"an aggregation is a setting of a rule, as in (head <= body) | [Aggregation.{self.name.upper()}]"
            )
        given = {name: value for name, value in parameters.items() if value is not None and value is not ...}
        texts = tuple(f"{name}={parameter_text(name, value)}" for name, value in given.items())
        function = replace(self, parameters=tuple(text for text in texts if text != "axis=-1")) if texts else self
        return Call(function, inputs) if inputs else function

    def text(self, *inputs: str) -> str:
        arguments = ", ".join((*inputs, *self.parameters))
        return f"{self.name}({arguments})" if arguments else self.name

    def __repr__(self) -> str:
        return self.text()


class Transformation:
    """The transformations of the language. `TRANSP` is `transpose`."""

    IDENTITY = Function("identity", "transformation")
    SIGMOID = Function("sigmoid", "transformation")
    TANH = Function("tanh", "transformation")
    RELU = Function("relu", "transformation")
    LEAKY_RELU = Function("leakyrelu", "transformation", ("slope",))
    SIGNUM = Function("signum", "transformation")
    LUKASIEWICZ = Function("lukasiewicz", "transformation")
    EXP = Function("exp", "transformation")
    LOG = Function("log", "transformation")
    SQRT = Function("sqrt", "transformation")
    INVERSE = Function("inverse", "transformation")
    REVERSE = Function("reverse", "transformation")
    SOFTMAX = Function("softmax", "transformation")
    SPARSEMAX = Function("sparsemax", "transformation")
    NORM = Function("norm", "transformation")
    TRANSP = Function("transpose", "transformation")
    SLICE = Function("slice", "transformation", ("rows", "cols"))
    RESHAPE = Function("reshape", "transformation", ("shape",))


class Combination:
    """The combinations of the language. `PRODUCT` is the matrix product, and `ELPRODUCT` goes element by element."""

    SUM = Function("sum", "combination")
    AVG = Function("avg", "combination")
    MAX = Function("max", "combination")
    MIN = Function("min", "combination")
    COUNT = Function("count", "combination")
    PRODUCT = Function("product", "combination")
    ELPRODUCT = Function("elproduct", "combination")
    NOISYOR = Function("noisyor", "combination")
    CONCAT = Function("concat", "combination", ("axis",))
    CROSSSUM = Function("crosssum", "combination")
    COSSIM = Function("cossim", "combination")
    SOFTMAX = Function("softmax", "combination")
    SPARSEMAX = Function("sparsemax", "combination")


class Aggregation:
    """The aggregations of the language. `CONCAT` is here only so that the compiler can say why it is refused."""

    SUM = Function("sum", "aggregation")
    AVG = Function("avg", "aggregation")
    MAX = Function("max", "aggregation")
    MIN = Function("min", "aggregation")
    ELMAX = Function("elmax", "aggregation")
    ELMIN = Function("elmin", "aggregation")
    COUNT = Function("count", "aggregation")
    PRODUCT = Function("product", "aggregation")
    NOISYOR = Function("noisyor", "aggregation")
    SOFTMAX = Function("softmax", "aggregation", ("agg_terms",))
    CONCAT = Function("concat", "aggregation", ("axis",))


def functions_of(group: type) -> dict[str, Function]:
    return {name.lower(): value for name, value in vars(group).items() if isinstance(value, Function)}


class Functions:
    """`F` has all functions in lower case, for expressions such as `F.relu(R.a[2, 3] + R.b)`.

    An aggregation ends in `_agg`, and the combinations `softmax` and `sparsemax` end in `_comb`.
    """

    def __init__(self) -> None:
        vars(self).update(functions_of(Transformation), crossum=Combination.CROSSSUM)
        vars(self).update({name + "_comb" * (name in vars(self)): f for name, f in functions_of(Combination).items()})
        vars(self).update({f"{name}_agg": function for name, function in functions_of(Aggregation).items()})

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(f"F has no function {name!r}")


F = Functions()


@dataclass(frozen=True, repr=False)
class Metadata:
    """The settings of a rule or a predicate, as in `rule | Metadata(aggregation=Aggregation.SUM, dropout=0.1)`.

    A list of functions, such as `[Transformation.RELU, Aggregation.SUM]`, stands for the `Metadata` that has them.
    `shape` is a size or a pair of sizes. `restates` is a predicate, as in `R.holds / 3 | Metadata(restates=R.triple)`.
    """

    learnable: bool | None = None
    transformation: Function | None = None
    combination: Function | None = None
    aggregation: Function | None = None
    duplicate_grounding: bool | None = None
    dropout: float | None = None
    shape: int | tuple[int, ...] | None = None
    restates: Any = None

    def __post_init__(self) -> None:
        for name in ("transformation", "combination", "aggregation"):
            if not isinstance(function := getattr(self, name), Function | None):
                raise TypeError(f"the {name} must be one of {name.capitalize()}, not {function!r}")

    @classmethod
    def from_iterable(cls, functions: Iterable[Function]) -> "Metadata":
        """Each function fills the setting of its kind."""
        settings: dict[str, Any] = {}
        for function in functions:
            if not isinstance(function, Function):
                raise TypeError(f"a list of settings holds functions, such as Aggregation.SUM, and not {function!r}")
            settings[function.setting] = function
        return cls(**settings)

    def _given(self) -> dict[str, Any]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}

    def __add__(self, other: "Metadata") -> "Metadata":
        return replace(self, **other._given())

    def __bool__(self) -> bool:
        return bool(self._given())

    def __repr__(self) -> str:
        return f"[{', '.join(f'{name}={setting_text(name, value)}' for name, value in self._given().items())}]"


def setting_text(name: str, value: Any) -> str:
    from lrnn.objects.rules import predicate_of  # whose rules have settings

    if isinstance(value, Function):
        return value.text()
    if name == "shape":
        return f"({numbers_text(value)})" if isinstance(value, Iterable) else numbers_text(value)
    if name == "restates":
        return predicate_of(value).name_text()
    return repr(float(value)) if name == "dropout" else "true" if value else "false"


def metadata_of(settings: Metadata | Iterable[Function]) -> Metadata:
    if isinstance(settings, Metadata):
        return settings
    if not isinstance(settings, Iterable):
        raise InputError(f"settings are a Metadata or a list, as in [Aggregation.SUM], and not {settings!r}")
    return Metadata.from_iterable(settings)
