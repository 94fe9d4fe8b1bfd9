"""Array type names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Pixels = NDArray[np.uint8]  # (height, width, 3), RGB

# A NumPy array or a torch tensor. Code that takes one works on both, on the tensor's device.
Array = Any
