"""`lrnn.modules`, where PyNeuraLogic has its modules."""

from lrnn.modules import *  # noqa: F403
from lrnn.modules import __all__ as __all__
