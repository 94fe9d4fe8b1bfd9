"""The connected components of a graph. Loading SciPy's takes a third of a one-image run."""

from __future__ import annotations

import numpy as np

from .arrays import IntArray


def connected_groups(size: int, one: IntArray, other: IntArray) -> tuple[int, IntArray]:
    """The number of groups among ``size`` nodes once these pairs are joined, and each node's group.

    Groups are numbered in the order of their first nodes.
    """
    nodes = np.arange(size)
    root = nodes.copy()
    while len(one):
        np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
        while not np.array_equal(further := root[root], root):
            root = further
        apart = root[one] != root[other]
        one, other = root[one[apart]], root[other[apart]]
    is_root = root == nodes
    return int(is_root.sum()), (np.cumsum(is_root) - 1)[root]
