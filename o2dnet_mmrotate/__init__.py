"""O²-DNet: oriented objects as pairs of middle lines.

Importing this is light. Configs name ``o2dnet_mmrotate.plugin`` to register the model.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.errors import InputError
    from .core.objects import Detections
    from .detector import Detector
    from .reports.evaluation import Evaluation
    from .shipped import config_path
    from .workflows.training.api import train

__all__ = ["Detections", "Detector", "Evaluation", "InputError", "config_path", "train"]
_HOMES = {
    "Detections": ".core.objects",
    "Detector": ".detector",
    "Evaluation": ".reports.evaluation",
    "InputError": ".core.errors",
    "config_path": ".shipped",
    "train": ".workflows.training.api",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
