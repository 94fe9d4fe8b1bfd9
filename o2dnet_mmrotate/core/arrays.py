"""Array types, and the functions that work on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Pixels = NDArray[np.uint8]  # (height, width, 3), RGB

# A NumPy array or a torch tensor. Code that takes one works on both, on the tensor's device.
Array = Any


def array_namespace(array: Array) -> Any:
    """The array API's functions for a NumPy array or a torch tensor."""
    if isinstance(array, np.ndarray) and hasattr(np, "concat"):  # NumPy 2 has them itself
        return np
    import array_api_compat  # slow to load, and to ask

    return array_api_compat.array_namespace(array)
