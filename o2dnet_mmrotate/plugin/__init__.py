"""Importing this registers every component with MMRotate. Name it in ``custom_imports``."""

import io
import logging
from contextlib import redirect_stdout

# The MM packages warn, as they load, of extras that nothing here uses.
_disabled = logging.root.manager.disable
logging.disable(logging.WARNING)
try:
    with redirect_stdout(io.StringIO()):
        from mmrotate.utils import register_all_modules

        register_all_modules(init_default_scope=False)
finally:
    logging.disable(_disabled)

from .data import collation, dataset, mosaics, transforms  # noqa: E402
from .engine import divergence, metrics, muon, precision, processes, runner, schedule, settings_hook  # noqa: E402
from .models import (  # noqa: E402
    assigners,
    decoders,
    detector,
    head,
    intersection_loss,
    line_loss,
    neck,
    timm_backbone,
)

__all__ = [
    "assigners", "collation", "dataset", "decoders", "detector", "divergence", "head",
    "intersection_loss", "line_loss", "metrics", "mosaics", "muon", "neck", "precision",
    "processes", "runner", "schedule", "settings_hook", "timm_backbone", "transforms",
]  # fmt: skip
