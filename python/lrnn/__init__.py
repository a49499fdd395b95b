"""Lifted Relational Neural Networks: templates compiled by lrnnc, driven from Python."""

from lrnn.adapters import from_pyg, from_rdkit
from lrnn.data import Data, Files, Text
from lrnn.errors import CompileError, Diagnostic, Error, InputError, LrnnWarning, NotFittedError, NumericError
from lrnn.estimators import Classifier, Regressor
from lrnn.grounded import Grounded
from lrnn.instance import Weights
from lrnn.model import Model, compile
from lrnn.pyneuralogic import from_neuralogic
from lrnn.tables import Imported, from_tables

__all__ = [
    "Classifier",
    "CompileError",
    "Data",
    "Diagnostic",
    "Error",
    "Files",
    "Grounded",
    "Imported",
    "InputError",
    "LrnnWarning",
    "Model",
    "NotFittedError",
    "NumericError",
    "Regressor",
    "Text",
    "Weights",
    "compile",
    "from_neuralogic",
    "from_pyg",
    "from_rdkit",
    "from_tables",
]
