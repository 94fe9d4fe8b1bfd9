"""Write and run the config for ``o2dnet train``."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from ...core.errors import InputError
from ...core.files import write_text
from ...shipped import config_path
from .budget import PROGRESS, BudgetHook, runner_on_budget
from .checkpoints import open_checkpoint, save_weights

# A config, and changes to its model.
NETWORKS: dict[str, tuple[str, dict[str, Any]]] = {
    "tiny": ("o2dnet_tiny_dota", {}),
    "medium": ("o2dnet_medium_dota", {}),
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
PIXELS_A_STEP = {"cpu": 4 * 256**2, "cuda": 32 * 256**2}


@dataclass(frozen=True)
class Start:
    """A network, and the weights to begin with where it is an earlier model's."""

    network: dict[str, Any]
    stride: int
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
    seed: int


def starting_point(model: str, classes: Sequence[str], *, pretrained: bool) -> Start:
    if model in NETWORKS:
        name, changes = NETWORKS[model]
        network = Config(Config.fromfile(config_path(name)).to_dict()["model"])
        network.merge_from_dict({**changes, "bbox_head.num_classes": len(classes)})
        network.bbox_head.loss_line.pop("position_weight", None)  # the labels decide it
        if len(classes) > 1:  # in a short run a rare class stays faint, so take the lower default
            network.bbox_head.decoder.pop("threshold", None)
        if not pretrained:
            network.backbone.update(pretrained=False, frozen_stride=0)
        return Start(network.to_dict(), network.backbone.get("min_stride", 4))
    if not Path(model).is_file() or model.lower().endswith(".onnx"):
        raise InputError(f"--model is one of {', '.join(NETWORKS)} or a checkpoint, not {model!r}")

    earlier, settings = open_checkpoint(Path(model))
    weights, kept = earlier.state_dict(), settings.network
    head: Any = earlier.bbox_head
    if settings.classes != tuple(classes):
        outputs = [layers[-1] for layers in head.heatmaps]
        outputs += [layers.output for layers in head.lines if head.per_class_regression]
        renewed = {name for name, module in earlier.named_modules() if module in outputs}
        weights = {
            key: item for key, item in weights.items() if key.rpartition(".")[0] not in renewed
        }
    kept["bbox_head"]["num_classes"] = len(classes)
    if kept["backbone"]["type"] == "TimmBackbone":
        kept["backbone"]["pretrained"] = False
    return Start(kept, head.stride, weights)


def fit(start: Start, recipe: Recipe, config_file: Path, work_dir: Path, hook: BudgetHook) -> Path:
    """Train, or go on training, and write the config that takes as many steps. Gives the model."""
    config = _config(start, recipe)
    if start.weights:
        weights_path = config_file.absolute().with_name("start.pth")
        save_weights(weights_path, start.weights)
        config.model.init_cfg = {"type": "Pretrained", "checkpoint": str(weights_path)}

    with redirect_stdout(io.StringIO()):  # the log also goes to a file in work_dir
        runner = runner_on_budget(config, hook, work_dir)
        runner.train()

    config.train_cfg.update(max_iters=runner.iter, val_interval=runner.iter)
    write_text(config_file, config.pretty_text)
    return work_dir / PROGRESS


def _config(start: Start, recipe: Recipe) -> Config:
    config = Config(Config.fromfile(config_path("_base_/small")).to_dict())
    config.model, config.randomness.seed = start.network, recipe.seed
    if recipe.deep and not start.weights and not config.model.neck.get("extra_levels"):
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
