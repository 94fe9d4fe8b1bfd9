"""Train one entrant for a given time, and leave its ONNX files and their scores in a folder."""

import copy
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import Runner

from o2dnet_mmrotate import config_path
from o2dnet_mmrotate.core.memory import reuse_freed_memory
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.windows import labels_in_window
from o2dnet_mmrotate.formats.labels.yolo import write_yolo, write_yolo_yaml
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.plugin.engine.budget import PROGRESS, BudgetHook, runner_on_budget
from o2dnet_mmrotate.plugin.engine.checkpoints import open_checkpoint
from o2dnet_mmrotate.plugin.engine.export import write_onnx
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.scenes.tiling import tile_grid

from .entrants import DATA_SETS, ENTRANTS, Entrant
from .peer_models import RtmdetGraph, Yolo26, YoloGraph, export_graph, rtmdet_config
from .peer_runtime import score

ON_GPU = torch.cuda.is_available()
BATCH, WORKERS = (32, 2) if ON_GPU else (4, 0)
YOLO_TILE = 512 if ON_GPU else 320  # for its own trainer, which resizes any other size


def train(name: str, data: Path, seconds: float, out: Path, changes: dict | None = None) -> dict:
    """Gives images a second, and each ONNX file's scores on the test split."""
    entrant = ENTRANTS[name]
    reuse_freed_memory()
    seconds *= entrant.time_share
    out.mkdir(parents=True, exist_ok=True)
    if entrant.network == "yolo" and entrant.makers_recipe:
        network, images = _train_in_ultralytics(data, seconds, out)
        _save_yolo(network, out)
    else:
        config = config_of(entrant, data)
        config.merge_from_dict(changes or {})
        runner = train_for(config, seconds, out)
        images = runner.iter * config.train_dataloader.batch_size
        if entrant.network == "yolo":
            _save_yolo(runner.model.network, out)
        elif entrant.network == "rtmdet":
            _save_graph(RtmdetGraph(runner.model), out / "rtmdet.onnx")
        else:
            write_onnx(*open_checkpoint(out / PROGRESS), out / "o2dnet.onnx")
    scores = {path.stem: score(path, data) for path in sorted(out.glob("*.onnx"))}
    result = {"seconds": seconds, "images_a_second": images / seconds, "scores": scores}
    (out / "result.json").write_text(json.dumps(result))
    return result


def config_of(entrant: Entrant, data: Path) -> Config:
    config = Config.fromfile(config_path(DATA_SETS[data.name]))
    config.model = Config.fromfile(config_path("_base_/tiny")).model
    config.train_dataloader.dataset.pipeline[2].scale = 1.0  # the resolution that is timed
    config.test_dataloader.dataset.pipeline = []
    config.train_dataloader.update(batch_size=BATCH, num_workers=WORKERS)
    config.train_dataloader.dataset.update(data_root=str(data), val_share=0)
    config.log_level = "ERROR"
    config.env_cfg.cudnn_benchmark = True
    config.model.backbone.pretrained = entrant.pretrained
    if entrant.network != "o2dnet":
        del config.default_hooks.settings
    if entrant.network == "yolo":
        config.model = {"type": "Yolo26"}
        config.optim_wrapper.clip_grad.max_norm = 10
    if entrant.network == "rtmdet":
        config.model = rtmdet_config(on_gpu=ON_GPU)
        to_rboxes = {"type": "ConvertBoxType", "box_type_mapping": {"gt_bboxes": "rbox"}}
        config.train_dataloader.dataset.pipeline.insert(-1, to_rboxes)
        config.optim_wrapper.type = "OptimWrapper"  # mmcv's rotated operators take fp32 alone
        decay = {"norm_decay_mult": 0, "bias_decay_mult": 0, "bypass_duplicate": True}
        config.optim_wrapper.paramwise_cfg = decay
        if entrant.makers_recipe:  # at four times their rate, which suits so short a run better
            config.optim_wrapper.optimizer = {"type": "AdamW", "lr": 1e-3, "weight_decay": 0.05}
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


def _train_in_ultralytics(data: Path, seconds: float, out: Path) -> tuple[torch.nn.Module, int]:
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
    return model.trainer.ema.ema, BATCH * len(batches)


def _yolo_tiles(data: Path, folder: Path) -> str:
    """The training images at their own resolution, in squares. Those with no object are left."""
    for sample in read_labelled_set(data, splits=["train"]).splits["train"]:
        pixels = read_image(sample.image)
        for tile in tile_grid(pixels.shape[1::-1], YOLO_TILE, YOLO_TILE // 8):
            corners, shows, too_little = labels_in_window(sample.labels.corners, tile.window)
            corners = (corners - (tile.x, tile.y))[shows & ~too_little]
            if len(corners):
                square = np.full((YOLO_TILE, YOLO_TILE, 3), 114, np.uint8)
                part = pixels[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]
                square[: tile.height, : tile.width] = part
                labels = Labels(corners.clip(0, YOLO_TILE), *np.zeros((2, len(corners)), int))
                # Its trainer ends every run by validating, so give that one tile.
                for split in ["train"] + ["val"] * (not (folder / "images/val").exists()):
                    name = f"{split}/{tile.name(sample.name)}"
                    write_image(folder / f"images/{name}.png", square)
                    write_yolo(folder / f"labels/{name}.txt", labels, square.shape[:2])
    write_yolo_yaml(folder / "data.yaml", ["train", "val"], ["object"])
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
