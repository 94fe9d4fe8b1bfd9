"""Train one entrant for a given time, and leave its ONNX files and their scores in a folder."""

import copy
import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import Runner

import o2dnet_mmrotate.plugin  # noqa: F401
from o2dnet_mmrotate import config_path
from o2dnet_mmrotate.core.memory import reuse_freed_memory
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.windows import labels_in_window
from o2dnet_mmrotate.formats.labels.yolo import write_yolo, write_yolo_yaml
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.plugin.engine.budget import PROGRESS, BudgetHook, runner_on_budget
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.rasters.raster import RasterPreprocessing, read_image
from o2dnet_mmrotate.runtime.settings import ModelSettings, ResizeRule
from o2dnet_mmrotate.sampling.images import are_horizontal
from o2dnet_mmrotate.sampling.training_set import TrainingSet
from o2dnet_mmrotate.scenes.tiling import tile_grid

from .entrants import ENTRANTS, Entrant
from .peer_models import RtmdetGraph, Yolo26, YoloGraph, export_graph, rtmdet_config
from .peer_runtime import SETTINGS, score

ON_GPU = torch.cuda.is_available()
BATCH, WORKERS = (32, 2) if ON_GPU else (4, 0)
PEERS_RATE = 2.5e-3
YOLO_TILE = 512 if ON_GPU else 320  # for its own trainer, which resizes any other size


def train(name: str, data: Path, seconds: float, out: Path) -> None:
    """Leaves each ONNX file's scores on the test split in result.json."""
    entrant = ENTRANTS[name]
    seconds *= entrant.time_share
    if entrant.network == "o2dnet":
        options = ["--minutes", str(seconds / 60), *["--no-pretrained"] * (not entrant.pretrained)]
        subprocess.run(["o2dnet", "train", data, "--out", out, *options], check=True)
    else:
        _train_peer(entrant, data, seconds, out)
    scores = {path.stem: score(path, data) for path in sorted(out.glob("*.onnx"))}
    (out / "result.json").write_text(json.dumps({"seconds": seconds, "scores": scores}))


def _train_peer(entrant: Entrant, data: Path, seconds: float, out: Path) -> None:
    reuse_freed_memory()
    out.mkdir(parents=True, exist_ok=True)
    labelled = TrainingSet.of([read_labelled_set(data, splits=["train"])], val_share=0)
    settings = ModelSettings(labelled.classes, {}, RasterPreprocessing(), 1024, 200, ResizeRule())
    if entrant.makers_recipe:
        _save_yolo(_train_in_ultralytics(data, seconds, out), out)
    else:
        runner = train_for(config_of(entrant, data, labelled), seconds, out)
        plan = runner.train_dataloader.dataset.mosaic.plan
        settings = replace(
            settings, imagery=RasterPreprocessing(scale=plan.scale), levels=plan.levels
        )
        if entrant.network == "yolo":
            _save_yolo(runner.model.network, out)
        else:
            _save_graph(RtmdetGraph(runner.model), out / "rtmdet.onnx")
    (out / SETTINGS).write_text(json.dumps(settings.to_plain()))


def config_of(entrant: Entrant, data: Path, labelled: TrainingSet) -> Config:
    config = Config(Config.fromfile(config_path("_base_/tiny")).to_dict())
    dataset, classes = config.train_dataloader.dataset, len(labelled.classes)
    config.train_dataloader.update(batch_size=BATCH, num_workers=WORKERS)
    dataset.update(data_root=str(data), val_share=0)
    if are_horizontal(labelled.train):  # a peer's loss takes every label as the object's own box
        dataset.pipeline[0].turn_share = 0
    config.log_level, config.env_cfg.cudnn_benchmark = "ERROR", True
    del config.default_hooks.settings, config.default_hooks.freeze, config.optim_wrapper.constructor
    config.optim_wrapper.optimizer.lr = PEERS_RATE
    decay = {"norm_decay_mult": 0, "bias_decay_mult": 0, "bypass_duplicate": True}
    config.optim_wrapper.paramwise_cfg = decay
    if entrant.network == "yolo":
        config.model = {"type": "Yolo26", "classes": classes}
        config.optim_wrapper.clip_grad.max_norm = 10
    else:
        config.model = rtmdet_config(classes, on_gpu=ON_GPU)
        to_rboxes = {"type": "ConvertBoxType", "box_type_mapping": {"gt_bboxes": "rbox"}}
        dataset.pipeline.insert(-1, to_rboxes)
        config.bfloat16 = False  # mmcv's rotated operators take fp32 alone
    return config


def train_for(config: Config, seconds: float, out: Path) -> Runner:
    """The clock starts after the first step, which pays for start-up."""
    started = []

    def budget(*_) -> float:
        started[:] = started or [time.monotonic()]
        return (time.monotonic() - started[0]) / seconds

    def report(_step: int, done: float, _loss: float) -> None:
        if isinstance(runner.model, Yolo26):
            runner.model.shift_loss(done)

    (out / PROGRESS).unlink(missing_ok=True)
    runner = runner_on_budget(config, BudgetHook(budget, report, save_every=math.inf), out)
    runner.model.to(memory_format=torch.channels_last)
    runner.train()
    return runner


def _train_in_ultralytics(data: Path, seconds: float, out: Path) -> torch.nn.Module:
    from ultralytics import YOLO

    model, batches = YOLO("yolo26n-obb.yaml"), []

    def fall_by_the_clock(trainer) -> None:
        """Its own schedule moves once an epoch, and a CPU gets through one or two."""
        left = max(0.01, 1 - (time.time() - trainer.train_time_start) / seconds)
        for group in trainer.optimizer.param_groups:
            group["lr"] = group["initial_lr"] * min(1, (len(batches) + 1) / 100) * left

    model.add_callback("on_train_batch_start", fall_by_the_clock)
    model.add_callback("on_train_batch_end", batches.append)
    with tempfile.TemporaryDirectory() as folder:
        model.train(
            data=_yolo_tiles(data, Path(folder)),
            time=seconds / 3600,
            imgsz=YOLO_TILE,
            batch=BATCH,
            nbs=BATCH,  # a step a batch: it would otherwise take very few
            optimizer="AdamW",  # its choice for short runs; its MuSGD needs bf16
            lr0=0.002,
            momentum=0.9,
            warmup_epochs=0,
            workers=WORKERS,
            flipud=0.5,
            amp="bf16" if ON_GPU else False,
            cache=True,
            deterministic=False,
            val=False,
            plots=False,
            project=folder,
        )
    return model.trainer.ema.ema


def _yolo_tiles(data: Path, folder: Path) -> str:
    """The training images at their own resolution, in squares. Those with no object are left."""
    labelled = read_labelled_set(data, splits=["train"])
    for sample in labelled.splits["train"]:
        pixels = read_image(sample.image)
        for tile in tile_grid(pixels.shape[1::-1], YOLO_TILE, YOLO_TILE // 8):
            corners, shows, too_little = labels_in_window(sample.labels.corners, tile.window)
            corners = (corners - (tile.x, tile.y))[shows & ~too_little]
            kinds = sample.labels.labels[shows & ~too_little]
            if len(corners):
                square = np.full((YOLO_TILE, YOLO_TILE, 3), 114, np.uint8)
                part = pixels[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]
                square[: tile.height, : tile.width] = part
                labels = Labels(corners.clip(0, YOLO_TILE), kinds, 0 * kinds)
                # Its trainer ends every run by validating, so give that one tile.
                for split in ["train"] + ["val"] * (not (folder / "images/val").exists()):
                    name = f"{split}/{tile.name(sample.name)}"
                    write_image(folder / f"images/{name}.jpg", square)
                    write_yolo(folder / f"labels/{name}.txt", labels, square.shape[:2])
    write_yolo_yaml(folder / "data.yaml", ["train", "val"], labelled.classes)
    return str(folder / "data.yaml")


def _save_yolo(network: torch.nn.Module, out: Path) -> None:
    network.criterion = None
    for name, nms_free in (("yolo", True), ("yolo-nms", False)):
        graph = YoloGraph(copy.deepcopy(network).cpu(), nms_free=nms_free)
        _save_graph(graph, out / f"{name}.onnx")


def _save_graph(graph: torch.nn.Module, path: Path) -> None:
    export_graph(graph.to(memory_format=torch.contiguous_format), path)
    torch.save(graph, path.with_suffix(".graph"))  # for benchmarks/gpu.py


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), Path(sys.argv[4]))
