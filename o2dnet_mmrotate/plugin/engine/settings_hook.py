"""Makes each checkpoint describe its model."""

from __future__ import annotations

import numpy as np
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.utils import apply_to
from mmrotate.registry import HOOKS

from ...core.errors import InputError
from ...rasters.raster import Imagery
from ...runtime.settings import SETTINGS_KEY, ModelSettings, Sizing
from .checkpoints import without_loading


def sizing_of(config: Config) -> Sizing:
    """From the test pipeline's ``Resize``, so that a model sees images as it did when scored."""
    dataset = (config.get("test_dataloader") or config.get("val_dataloader") or {}).get("dataset")
    while dataset and "pipeline" not in dataset:  # a wrapper
        dataset = dataset.get("dataset") or dataset["datasets"][0]
    for step in dataset["pipeline"] if dataset else config.get("test_pipeline", []):
        if str(step["type"]).rpartition(".")[2] == "Resize":
            if fit := step.get("scale"):
                return Sizing(fit=(fit, fit) if isinstance(fit, int) else (fit[0], fit[1]))
            factor = step["scale_factor"]
            return Sizing(scale=factor if isinstance(factor, (int, float)) else factor[0])
    return Sizing()


@HOOKS.register_module()
class ModelSettingsHook(Hook):
    """Writes the model's settings into every checkpoint, and keeps checkpoints plain data.

    Args:
        tile_size, overlap: How to cut a scene, in its own pixels. None takes each image whole.
        min_score: What ``detect`` keeps by default.
    """

    priority = "LOWEST"  # after every hook that adds to the checkpoint

    def __init__(
        self,
        *,
        tile_size: int | None = 1024,
        overlap: int = 200,
        min_score: float = ModelSettings.min_score,
    ) -> None:
        self.tile_size, self.overlap, self.min_score = tile_size, overlap, min_score

    def before_train(self, runner: Runner) -> None:
        classes = runner.train_dataloader.dataset.metainfo["classes"]
        head = getattr(runner.model, "module", runner.model).bbox_head
        if head.num_classes != len(classes):
            raise InputError(
                f"model.bbox_head.num_classes is {head.num_classes}, "
                f"but the data set has {len(classes)}: {', '.join(classes)}"
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        metainfo = runner.train_dataloader.dataset.metainfo
        checkpoint["meta"][SETTINGS_KEY] = ModelSettings(
            classes=tuple(metainfo["classes"]),
            imagery=Imagery(**metainfo.get("imagery", {})),
            network=without_loading(runner.cfg.to_dict()["model"]),
            sizing=sizing_of(runner.cfg),
            tile_size=self.tile_size,
            overlap=self.overlap,
            min_score=self.min_score,
        ).to_plain()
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
