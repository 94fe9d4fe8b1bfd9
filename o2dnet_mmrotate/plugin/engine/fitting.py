"""Write and run the config for ``o2dnet train``."""

from __future__ import annotations

import io
import time
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmrotate.registry import DATASETS

from ...core.errors import InputError
from ...core.files import write_text
from ...formats.classes import class_key
from ...rasters.raster import RasterPreprocessing
from ...runtime.settings import ModelSettings
from ...sampling.plan import Plan
from ...sampling.training_set import TrainingSet
from ...shipped import checkpoint_path, config_path
from .budget import PROGRESS, BudgetHook, runner_on_budget
from .checkpoints import check_harmless, open_checkpoint, save_model, without_loading
from .processes import usable_processes

# A recipe, and changes to its model; or the config whose model to take.
NETWORKS: dict[str, tuple[str, dict[str, Any] | str]] = {
    "tiny": ("_base_/tiny", {}),
    "medium": ("_base_/small", "o2dnet_medium_dota"),
    "r18": ("_base_/small", {}),
    "mobilenet": (
        "_base_/small",
        {
            "backbone.model_name": "mobilenetv4_conv_small.e2400_r224_in1k",
            "backbone.max_stride": 32,
            "backbone.frozen_stride": 0,
        },
    ),
    "r50": ("_base_/small", {"backbone.model_name": "resnet50.a1_in1k", "neck.out_channels": 128}),
}
# The head's settings that an earlier model takes from today's recipe. None changes its output.
TRAINING_OPTIONS = (
    "assigner",
    "loss_intersection",
    "crowd_balance",
    "hard_cells",
    "learn_roundness",
    "learn_offset",
)
GPU_PIXELS_A_STEP = 32 * 256**2
HELPERS_EXTRA = 0.25  # of a batch: what the other processes get through while the weights move
STEM_SHARE_FROM_SCRATCH = 0.4
SAME_SCALE = 2.0  # a fine-tuned model keeps its scale if the labels ask for one within this factor
TILE, LARGEST_TILE = 1024, 1536


@dataclass(frozen=True)
class Start:
    """A recipe with its network; and the earlier model, where there is one to fine-tune."""

    config: Config
    earlier: tuple[Any, ModelSettings] | None = None


def starting_point(model: str, *, pretrained: bool) -> Start:
    """From a network's name, a checkpoint, or a shipped model."""
    if model in NETWORKS:
        name, changes = NETWORKS[model]
        config = _recipe(name)
        if isinstance(changes, str):
            config.model = _recipe(changes).model
        else:
            config.merge_from_dict({f"model.{key}": value for key, value in changes.items()})
        if not pretrained:
            config.model.backbone.update(pretrained=False, frozen_stride=0)
            config.optim_wrapper.paramwise_cfg.backbone_lr_mult = 1.0
            config.default_hooks.get("freeze", {}).update(after=STEM_SHARE_FROM_SCRATCH)
        return Start(config)
    if not (path := checkpoint_path(model)):
        raise InputError(
            f"--model is one of {', '.join(NETWORKS)}, aerial-dota or a checkpoint, not {model!r}"
        )

    earlier, settings = open_checkpoint(path)
    head: Any = earlier.bbox_head
    config = _recipe("_base_/tiny" if head.stride >= 8 else "_base_/small")
    todays = {key: config.model.bbox_head[key] for key in TRAINING_OPTIONS}
    config.model = without_loading(settings.network)
    config.model.bbox_head.update(todays)
    check_harmless(config.model.to_dict(), path)
    config.train_dataloader.dataset.pipeline[0].stride = head.stride
    if config.model.backbone.type == "TimmBackbone":
        config.model.backbone.pretrained = False
    return Start(config, (earlier, settings))


def _recipe(name: str) -> Config:
    return Config(Config.fromfile(config_path(name)).to_dict())


class Run:
    """One run of a recipe on a training set.

    Args:
        reading: The data set's options that give ``data``, for the config to repeat it.
        mosaic: ``ObjectMosaic``'s options.
    """

    def __init__(
        self,
        start: Start,
        data: TrainingSet,
        imagery: RasterPreprocessing,
        *,
        reading: dict[str, Any],
        mosaic: dict[str, Any],
        seed: int,
    ) -> None:
        self.config, self.earlier = start.config, start.earlier
        config, loader = self.config, self.config.train_dataloader
        config.randomness.seed, config.model.bbox_head.num_classes = seed, len(data.classes)
        for each in (loader, config.val_dataloader, config.test_dataloader):
            each.dataset.update(reading, imagery=asdict(imagery), check_val=True)
        config.test_dataloader.dataset.split = "val"
        if not data.val:
            config.val_cfg = config.val_dataloader = config.val_evaluator = None
        step = loader.dataset.pipeline[0]
        step.update(mosaic)
        self._build(data)
        if scale := self._earlier_scale(data, imagery):
            step.scale = scale
            self._build(data)

        plan = self.plan
        step.update(size=plan.crop, scale=plan.scale, levels=plan.levels.factors)
        pixels = loader.batch_size * 256**2
        if torch.cuda.is_available():
            pixels, loader.num_workers = GPU_PIXELS_A_STEP, 8
            loader.collate_fn = {"type": "merged_collate"}
        elif (processes := usable_processes()) > 1:
            pixels //= 2
            extra = round(pixels * HELPERS_EXTRA / plan.crop**2)
            hook = {"type": "CpuProcessesHook", "processes": processes, "extra": extra}
            config.custom_hooks = [hook]
        loader.batch_size = max(2, round(pixels / plan.crop**2))
        # An image a little larger than a tile would cost four of them.
        side = plan.scale * max(max(image.size_wh) for image in data.train)
        config.default_hooks.settings.tile_size = (
            LARGEST_TILE if TILE < side <= LARGEST_TILE else TILE
        )

    def _build(self, data: TrainingSet) -> None:
        with DefaultScope.overwrite_default_scope("mmrotate"):
            options = self.config.train_dataloader.dataset.to_dict()
            self.dataset = DATASETS.build({**options, "training_set": data})

    @property
    def plan(self) -> Plan:
        """The scale and levels."""
        return self.dataset.mosaic.plan

    def _earlier_scale(self, data: TrainingSet, imagery: RasterPreprocessing) -> float | None:
        """The scale at which the earlier model knows these classes, if it suits the labels."""
        if not self.earlier:
            return None
        settings = self.earlier[1]
        scale = settings.imagery.scale * settings.sizing.scale
        if imagery.ground_resolution and settings.imagery.ground_resolution:
            scale *= imagery.ground_resolution / settings.imagery.ground_resolution
        shared = {*map(class_key, settings.classes)} & {*map(class_key, data.classes)}
        return scale if shared and 1 / SAME_SCALE <= scale / self.plan.scale <= SAME_SCALE else None

    def prepare(self, work_dir: Path, start_file: Path, hook: BudgetHook) -> None:
        """Build the network, and the runner that goes on from ``work_dir`` if it can."""
        if self.earlier:
            save_model(start_file, self.earlier[0].state_dict(), self.earlier[1])
            self.config.load_from = str(start_file.absolute())
        with redirect_stdout(io.StringIO()):  # the log also goes to a file in work_dir
            self.runner: Any = runner_on_budget(self.config, hook, work_dir)
        self.runner.train_on(self.dataset)

    @torch.no_grad()
    def seconds_a_pixel(self) -> float:
        """What a pass of the network takes here, which detection does not exceed by much."""
        model, times = self.runner.model.eval(), []
        images = torch.zeros(1, 3, 512, 512, device=next(model.parameters()).device)
        for _ in range(3):
            started = time.perf_counter()
            model.extract_feat(images)[-1].sum().item()
            times.append(time.perf_counter() - started)
        return min(times) / images[0, 0].numel()

    def fit(self, config_file: Path) -> Path:
        """Train, and write the config that takes as many steps. Gives the checkpoint."""
        with redirect_stdout(io.StringIO()):
            self.runner.train()
        self.config.train_cfg.update(max_iters=self.runner.iter, val_interval=self.runner.iter)
        write_text(config_file, self.config.pretty_text)
        return Path(self.runner.work_dir, PROGRESS)
