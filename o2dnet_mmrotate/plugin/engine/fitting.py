"""Write and run the config for ``o2dnet train``."""

from __future__ import annotations

import io
import math
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...core.errors import InputError
from ...core.files import write_text
from .checkpoints import open_checkpoint, save_weights
from .configs import shipped_config

# Changes to configs/_base_/small.py.
NETWORKS: dict[str, dict[str, Any]] = {
    "r18": {},
    "mobilenet": {
        "backbone.model_name": "mobilenetv4_conv_small.e2400_r224_in1k",
        "backbone.max_stride": 32,
        "backbone.frozen_stride": 0,
    },
    "r50": {"backbone.model_name": "resnet50.a1_in1k", "neck.out_channels": 128},
}
PIXELS_A_STEP = {"cpu": 4 * 256**2, "cuda": 32 * 256**2}
MIN_STEPS = 2


@dataclass(frozen=True)
class Start:
    """A network, and the weights to begin with where it is an earlier model's."""

    network: dict[str, Any]
    weights: dict[str, torch.Tensor] | None = None


@dataclass(frozen=True)
class Recipe:
    data_root: Path
    crop: int
    deep: bool  # keep the backbone's coarsest level, which sees furthest
    squares: bool  # weigh position more: the Gaussian term cannot see a square's angle
    turn_share: float
    upright: bool
    overlap: int
    validate: bool


def starting_point(model: str, classes: Sequence[str], *, pretrained: bool) -> Start:
    if model in NETWORKS:
        network = Config(Config.fromfile(shipped_config("_base_/small.py")).to_dict()["model"])
        network.merge_from_dict({**NETWORKS[model], "bbox_head.num_classes": len(classes)})
        if not pretrained:
            network.backbone.update(pretrained=False, frozen_stride=0)
        return Start(network.to_dict())
    if not Path(model).is_file():
        raise InputError(f"--model is one of {', '.join(NETWORKS)} or a checkpoint, not {model!r}")

    earlier, settings = open_checkpoint(Path(model))
    weights, kept = earlier.state_dict(), settings.network
    if settings.classes != tuple(classes):
        head: Any = earlier.bbox_head
        outputs = [layers[-1] for layers in head.heatmaps]
        outputs += [layers.output for layers in head.lines if head.per_class_regression]
        renewed = {name for name, module in earlier.named_modules() if module in outputs}
        weights = {
            key: item for key, item in weights.items() if key.rpartition(".")[0] not in renewed
        }
    kept["bbox_head"]["num_classes"] = len(classes)
    if kept["backbone"]["type"] == "TimmBackbone":
        kept["backbone"]["pretrained"] = False
    return Start(kept, weights)


class TimeBudgetHook(Hook):
    """The schedule of configs/_base_/small.py, with the clock in place of a count of steps."""

    def __init__(self, deadline: float, warmup: dict, report: Callable[[int, float], None]) -> None:
        self.deadline, self.warmup, self.report = deadline, warmup, report

    def before_train(self, runner: Runner) -> None:
        self.seconds = max(self.deadline - time.monotonic(), 1)
        self.rate = runner.optim_wrapper.param_groups[0]["lr"]

    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        warm = min(1, self.warmup["start_factor"] + runner.iter / self.warmup["end"])
        left = max(self.deadline - time.monotonic(), 0) / self.seconds
        for group in runner.optim_wrapper.param_groups:
            group["lr"] = self.rate * warm * left

    def after_train_iter(self, runner: Runner, outputs: dict, **_: Any) -> None:
        if broken := [name for name, value in outputs.items() if not math.isfinite(value.item())]:
            raise InputError(
                f"training failed at step {runner.iter + 1}: {broken[-1]} is not finite"
            )
        self.report(runner.iter + 1, outputs["loss"].item())
        if time.monotonic() > self.deadline and runner.iter + 1 >= MIN_STEPS:
            runner.train_loop.stop_training = True


def fit(
    start: Start,
    recipe: Recipe,
    config_path: Path,
    work_dir: Path,
    deadline: float,
    report: Callable[[int, float], None],
) -> Path:
    """Train until ``deadline``, and write the config that takes as many steps. Gives the model."""
    config = _config(start, recipe)
    if start.weights:
        weights_path = config_path.absolute().with_name("start.pth")
        save_weights(weights_path, start.weights)
        config.model.init_cfg = {"type": "Pretrained", "checkpoint": str(weights_path)}

    live = Config(config.to_dict())
    live.merge_from_dict({"work_dir": str(work_dir), "train_cfg.max_iters": 10**9})
    live.param_scheduler = live.val_cfg = live.val_dataloader = live.val_evaluator = None
    live.default_hooks.checkpoint = None
    with redirect_stdout(io.StringIO()):  # the log also goes to a file in work_dir
        runner = Runner.from_cfg(live)
        runner.register_hook(TimeBudgetHook(deadline, config.param_scheduler[0], report))
        runner.train()
    runner.save_checkpoint(
        str(work_dir), "trained.pth", save_optimizer=False, save_param_scheduler=False
    )

    config.train_cfg.update(max_iters=runner.iter, val_interval=runner.iter)
    write_text(config_path, config.pretty_text)
    return work_dir / "trained.pth"


def _config(start: Start, recipe: Recipe) -> Config:
    config = Config(Config.fromfile(shipped_config("_base_/small.py")).to_dict())
    config.model = start.network
    if recipe.deep and not start.weights:
        config.model.backbone.max_stride = 32
    line_loss = config.model.bbox_head.get("loss_line", {})
    if recipe.squares and line_loss.get("gaussian_weight"):
        line_loss["position_weight"] = line_loss["gaussian_weight"]
    mosaic = {
        "type": "ObjectMosaic",
        "size": recipe.crop,
        "turn_share": recipe.turn_share,
        "upright": recipe.upright,
    }
    load, labels, pack_train, pack_test = map(
        config.pop, ("load_image", "load_labels", "pack_train", "pack_test")
    )
    root = str(recipe.data_root.absolute())
    on_gpu = torch.cuda.is_available()
    config.train_dataloader.update(
        batch_size=max(2, round(PIXELS_A_STEP["cuda" if on_gpu else "cpu"] / recipe.crop**2)),
        num_workers=4 if on_gpu else 0,
    )
    config.train_dataloader.dataset.update(
        data_root=root, val_share=0, pipeline=[load, labels, mosaic, pack_train]
    )
    scored = {"data_root": root, "pipeline": [load, labels, pack_test]}
    for loader in (config.val_dataloader, config.test_dataloader):
        loader.dataset.update(scored, split="val" if recipe.validate else "train", val_share=0)
    config.default_hooks.settings.overlap = recipe.overlap
    return config
