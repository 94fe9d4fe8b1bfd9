"""Makes each checkpoint describe its model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.utils import apply_to
from mmrotate.registry import HOOKS

from ...core.errors import InputError
from ...core.levels import Levels
from ...rasters.raster import RasterPreprocessing
from ...runtime.settings import SETTINGS_KEY, ModelSettings, ResizeRule
from ..data.mosaics import ObjectMosaic
from ..models.detector import O2DNet
from ..models.head import OFFSET_UNIT
from .checkpoints import without_loading


def resize_rule_of(config: Config) -> ResizeRule:
    """From the test pipeline's ``Resize``, so that a model sees images as it did when scored."""
    dataset = (config.get("test_dataloader") or config.get("val_dataloader") or {}).get("dataset")
    while dataset and "pipeline" not in dataset:  # a wrapper
        dataset = dataset.get("dataset") or dataset["datasets"][0]
    for step in dataset["pipeline"] if dataset else config.get("test_pipeline", []):
        if str(step["type"]).rpartition(".")[2] == "Resize":
            if fit := step.get("scale"):
                return ResizeRule(fit=(fit, fit) if isinstance(fit, int) else (fit[0], fit[1]))
            factor = step["scale_factor"]
            return ResizeRule(scale=factor if isinstance(factor, (int, float)) else factor[0])
    return ResizeRule()


def unwrapped(runner: Runner) -> Any:
    """The model, without the wrapper of a distributed run."""
    return getattr(runner.model, "module", runner.model)


def mosaic_of(dataset: Any) -> ObjectMosaic | None:
    """The mosaic step of a data set, also of one inside a wrapper."""
    while inner := getattr(dataset, "datasets", [getattr(dataset, "dataset", None)])[0]:
        dataset = inner
    return getattr(dataset, "mosaic", None)


@HOOKS.register_module()
class ModelSettingsHook(Hook):
    """Writes the model's settings into every checkpoint, and keeps checkpoints plain data.

    Args:
        tile_size, overlap: How to cut a scene, in the pixels of the images that were trained on.
            A ``tile_size`` of None takes each image whole. By default the labels set the overlap.
        min_score: What ``detect`` keeps by default.
    """

    priority = "LOWEST"  # after every hook that adds to the checkpoint

    def __init__(
        self,
        *,
        tile_size: int | None = 1024,
        overlap: int | None = None,
        min_score: float = ModelSettings.min_score,
    ) -> None:
        self.tile_size, self.overlap, self.min_score = tile_size, overlap, min_score

    def before_train(self, runner: Runner) -> None:
        """Check the classes, and give the model what the labels decide."""
        dataset, model = runner.train_dataloader.dataset, unwrapped(runner)
        classes, head = dataset.metainfo["classes"], model.bbox_head
        if head.num_classes != len(classes):
            raise InputError(
                f"model.bbox_head.num_classes is {head.num_classes}, "
                f"but the data set has {len(classes)}: {', '.join(classes)}"
            )
        mosaic = mosaic_of(dataset)
        orient = mosaic is not None and mosaic.orient
        head.horizontal.fill_(dataset.metainfo.get("horizontal", False) and not orient)
        scale, levels = (mosaic.plan.scale, mosaic.plan.levels) if mosaic else (0, Levels())
        if isinstance(model, O2DNet):
            model.set_pyramid(scale, levels)
        elif len(levels) > 1 or (
            scale not in (0, 1) and resize_rule_of(runner.cfg) == ResizeRule()
        ):
            raise InputError(
                "only O2DNet looks at an image at the mosaic's own scale and levels; use it, or "
                "give ObjectMosaic levels=[1] and the scale of the test pipeline"
            )
        if runner.iter == 0:
            offset = mosaic.plan.scale * np.array(mosaic.label_offset) if mosaic else np.zeros(2)
            head.label_offset.data.copy_(torch.from_numpy(offset / OFFSET_UNIT))

    def settings(self, runner: Runner) -> ModelSettings:
        """What prediction needs, as the run stands."""
        dataset, sizing = runner.train_dataloader.dataset, resize_rule_of(runner.cfg)
        imagery, levels, overlap = (
            RasterPreprocessing(**dataset.metainfo.get("imagery", {})),
            Levels(),
            200,
        )
        if mosaic := mosaic_of(dataset):
            levels, overlap = mosaic.plan.levels, round(mosaic.plan.overlap / sizing.scale)
            if sizing == ResizeRule():
                imagery = replace(imagery, scale=imagery.scale * mosaic.plan.scale)
        return ModelSettings(
            classes=tuple(dataset.metainfo["classes"]),
            imagery=imagery,
            network=without_loading(runner.cfg.to_dict()["model"]),
            sizing=sizing,
            tile_size=self.tile_size,
            overlap=min(overlap, (self.tile_size or 1) // 2)
            if self.overlap is None
            else self.overlap,
            min_score=self.min_score,
            offset=tuple((unwrapped(runner).bbox_head.box_offset() / sizing.scale).tolist()),
            levels=levels,
        )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Add the settings, and remove what safe loading would refuse."""
        checkpoint["meta"][SETTINGS_KEY] = self.settings(runner).to_plain()
        # The log's history is made of objects that safe loading refuses. Resuming needs none.
        hub = checkpoint["message_hub"]
        hub["log_scalars"] = {}
        hub["runtime_info"] = apply_to(
            hub["runtime_info"],
            lambda value: isinstance(value, (np.generic, np.ndarray)),
            lambda value: value.tolist(),
        )
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
        for schedule in checkpoint.get("param_schedulers", []):
            if isinstance(schedule, dict) and "milestones" in schedule:
                schedule["milestones"] = dict(schedule["milestones"])  # older torch refuses Counter
