"""Lifted Relational Neural Networks: templates compiled by lrnnc, driven from Python."""

from lrnn import modules, neuralogic
from lrnn.adapters import from_pyg, from_rdkit
from lrnn.answers import Answers
from lrnn.atom_effects import AtomEffects
from lrnn.data import Data, Files, Text
from lrnn.errors import CompileError, Diagnostic, Error, InputError, LrnnWarning, NotFittedError, NumericError
from lrnn.estimators import Classifier, Regressor
from lrnn.grounded import Grounded
from lrnn.instance import Weights
from lrnn.model import Model, compile
from lrnn.molecule_estimators import MoleculeClassifier, MoleculeRegressor
from lrnn.objects.rules import Aggregate, Constraint, Offset, R
from lrnn.objects.samples import Dataset, Sample
from lrnn.objects.settings import Aggregation, Combination, F, Metadata, Transformation
from lrnn.objects.template import Template
from lrnn.objects.terms import C, Constant, V, Variable
from lrnn.proofs import Proof, Proofs
from lrnn.pyneuralogic import from_neuralogic
from lrnn.scaffolds import ScaffoldKFold, scaffold_split, scaffolds
from lrnn.search import RuleClassifier, RuleRegressor, RuleSearch
from lrnn.tables import Imported, from_tables

__all__ = [
    "Aggregate",
    "Aggregation",
    "Answers",
    "AtomEffects",
    "C",
    "Classifier",
    "Combination",
    "CompileError",
    "Constant",
    "Constraint",
    "Data",
    "Dataset",
    "Diagnostic",
    "Error",
    "F",
    "Files",
    "Grounded",
    "Imported",
    "InputError",
    "LrnnWarning",
    "Metadata",
    "Model",
    "MoleculeClassifier",
    "MoleculeRegressor",
    "NotFittedError",
    "NumericError",
    "Offset",
    "Proof",
    "Proofs",
    "R",
    "Regressor",
    "RuleClassifier",
    "RuleRegressor",
    "RuleSearch",
    "Sample",
    "ScaffoldKFold",
    "Template",
    "Text",
    "Transformation",
    "V",
    "Variable",
    "Weights",
    "compile",
    "from_neuralogic",
    "from_pyg",
    "from_rdkit",
    "from_tables",
    "modules",
    "neuralogic",
    "scaffold_split",
    "scaffolds",
]
