import pytest
from mmengine.registry import DefaultScope

import o2dnet_mmrotate.plugin  # noqa: F401


@pytest.fixture(autouse=True)
def mmrotate_scope():
    with DefaultScope.overwrite_default_scope("mmrotate"):
        yield
