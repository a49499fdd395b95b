"""Modules, losses, optimisers and initialisers."""

from lrnn.neuralogic.nn import module
from lrnn.neuralogic.nn.init import Constant, Glorot, He, Initializer, Normal, Torch, Uniform
from lrnn.neuralogic.nn.loss import MSE, CrossEntropy, ErrorFunction, SoftEntropy
from lrnn.neuralogic.nn.module import *  # noqa: F403
from lrnn.neuralogic.nn.optim import SGD, Adam, Optimizer

__all__ = [
    "MSE",
    "SGD",
    "Adam",
    "Constant",
    "CrossEntropy",
    "ErrorFunction",
    "Glorot",
    "He",
    "Initializer",
    "Normal",
    "Optimizer",
    "SoftEntropy",
    "Torch",
    "Uniform",
]
__all__ += module.__all__
