"""Using configs from Python: training with one, and asking what its model could recover."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS, DefaultScope
from mmengine.runner import Runner
from mmrotate.registry import MODELS, TRANSFORMS

from ...core.errors import InputError
from ...core.levels import Levels
from ...core.objects import Labels
from ...formats.records import LabelledSet
from ...runtime.ceiling import Encoding
from ...runtime.settings import Sizing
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


def encoding_of(path: Path, data: LabelledSet | None = None) -> Encoding:
    """What decides the labels that a config could recover. Its mosaic plans levels for ``data``."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        config = Config.fromfile(path)
        with DefaultScope.overwrite_default_scope("mmrotate"):
            head = MODELS.build(config.model).bbox_head
            steps = config.get("train_dataloader", {}).get("dataset", {}).get("pipeline", [])
            mosaics = [TRANSFORMS.build(step) for step in steps if step.type == "ObjectMosaic"]
        assigner, sizing, levels = head.assigner, sizing_of(config), Levels()
        if mosaics and data:
            plan = mosaics[0].plan_for(
                Labels.concatenate([s.labels or Labels() for s in data.samples()])
            )
            sizing, levels = Sizing(plan.scale) if sizing == Sizing() else sizing, plan.levels
        return Encoding(
            sizing=sizing,
            levels=levels,
            hulls=any(mosaic.augmentation.turns for mosaic in mosaics),
            nearest_wins=assigner.nearest_wins,
            stride=head.stride,
            radius=assigner.radius,
            stretch=assigner.stretch,
            centre_cell=assigner.centre_cell,
            per_class=head.per_class_regression or head.class_biases,
            decode=head.decoder.find_objects,
        )
    except Exception as error:  # a config is a program, and may raise anything
        raise InputError(f"{path}: not a working O²-DNet config: {error}") from None
