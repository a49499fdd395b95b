"""PyNeuraLogic's names for this package's objects, so that a program carries over by changing its imports.

Every name is here, and also where PyNeuraLogic has it: in `core`, `dataset`, `nn`, `nn.module`, `nn.loss`, `nn.optim`
and `nn.init`. No JVM is started. docs/neuralogic.md lists what differs.
"""

from lrnn.neuralogic import core, dataset, nn
from lrnn.neuralogic.core import *  # noqa: F403
from lrnn.neuralogic.dataset import *  # noqa: F403
from lrnn.neuralogic.nn import *  # noqa: F403
from lrnn.neuralogic.nn.init import manual_seed

__all__ = ["manual_seed"]
__all__ += core.__all__
__all__ += dataset.__all__
__all__ += nn.__all__
