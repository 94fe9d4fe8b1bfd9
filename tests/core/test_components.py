import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from o2dnet_mmrotate.core.components import connected_groups

RANDOM = np.random.default_rng(0)
PATH = RANDOM.permutation(3000)


@pytest.mark.parametrize(
    "links",
    [*(RANDOM.integers(3000, size=(2, n)) for n in (0, 900, 1600, 9000)), (PATH[1:], PATH[:-1])],
)
def test_groups_and_their_numbers_are_scipys(links):
    graph = coo_matrix((np.ones(len(links[0])), tuple(links)), shape=(3000, 3000))
    count, groups = connected_components(graph, directed=False)
    ours = connected_groups(3000, *links)
    assert (ours[0], ours[1].tolist()) == (count, groups.tolist())
