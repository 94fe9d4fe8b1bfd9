"""Using configs from Python: training with one, and asking what its model could recover."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS, DefaultScope
from mmengine.runner import Runner
from mmrotate.registry import MODELS

from ...core.errors import InputError
from ...runtime.ceiling import Encoding
from .settings_hook import sizing_of


class ProgressHook(Hook):
    def __init__(self, report: Callable[[int, int], None]) -> None:
        self.report = report

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        self.report(runner.iter + 1, runner.max_iters)


def train(path: str, overrides: Mapping[str, Any], report: Callable[[int, int], None]) -> Path:
    """Train, calling ``report(done, total)`` after each step. Gives the last checkpoint."""
    config = Config.fromfile(path)
    config.merge_from_dict(overrides)
    runner = RUNNERS.build(config)
    runner.register_hook(ProgressHook(report))
    runner.train()
    return Path(runner.message_hub.get_info("last_ckpt"))


def encoding_of(path: Path) -> Encoding:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        config = Config.fromfile(path)
        with DefaultScope.overwrite_default_scope("mmrotate"):
            head = MODELS.build(config.model).bbox_head
        assigner = head.assigner
        return Encoding(
            sizing=sizing_of(config),
            stride=head.stride,
            radius=assigner.radius,
            stretch=assigner.stretch,
            centre_cell=assigner.centre_cell,
            per_class=head.per_class_regression,
            decode=head.decoder.find_objects,
        )
    except Exception as error:  # a config is a program, and may raise anything
        raise InputError(f"{path}: not a working O²-DNet config: {error}") from None
