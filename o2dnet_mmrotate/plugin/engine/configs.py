"""Using configs from Python: training with one, and asking what its model could recover."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS, DefaultScope
from mmengine.runner import Runner
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS, TRANSFORMS

from ...core.decoding import Votes
from ...core.errors import InputError
from ...core.levels import Levels
from ...core.objects import Labels
from ...formats.records import LabelledSet
from ...runtime.ceiling import Encoding
from ...runtime.maps import Maps
from ...runtime.settings import ResizeRule
from .settings_hook import resize_rule_of


class ProgressHook(Hook):
    """Calls ``report(done, total)`` after each step."""

    def __init__(self, report: Callable[[int, int], None]) -> None:
        self.report = report

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        """Report the step."""
        self.report(runner.iter + 1, runner.max_iters)


def train(path: str, overrides: Mapping[str, Any], report: Callable[[int, int], None]) -> Path:
    """Train, calling ``report(done, total)`` after each step. Gives the last checkpoint."""
    config = Config.fromfile(path)
    config.merge_from_dict(overrides)
    runner = RUNNERS.build(config)
    runner.register_hook(ProgressHook(report))
    runner.train()
    return Path(runner.message_hub.get_info("last_ckpt"))


class Targets:
    """How a config turns labels into targets. Its mosaic plans the levels for ``data``."""

    def __init__(self, path: Path, data: LabelledSet | None = None) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        try:
            config = Config.fromfile(path)
            with DefaultScope.overwrite_default_scope("mmrotate"):
                self.head = MODELS.build(config.model).bbox_head
                steps = config.get("train_dataloader", {}).get("dataset", {}).get("pipeline", [])
                mosaics = [TRANSFORMS.build(step) for step in steps if step.type == "ObjectMosaic"]
            self.sizing, self.levels = resize_rule_of(config), Levels()
        except Exception as error:  # a config is a program, and may raise anything
            raise InputError(f"{path}: not a working O²-DNet config: {error}") from None
        self.hulls = any(mosaic.augmentation.turns for mosaic in mosaics)
        if mosaics and data:
            labels = Labels.concatenate([sample.labels or Labels() for sample in data.samples()])
            plan = mosaics[0].plan_for(labels)
            self.sizing = ResizeRule(plan.scale) if self.sizing == ResizeRule() else self.sizing
            self.levels = plan.levels

    def encoding(self) -> Encoding:
        """The settings that decide which labels the config could recover."""
        head = self.head
        names = ("radius", "stretch", "centre_cell", "nearest_wins")
        return Encoding(
            sizing=self.sizing,
            levels=self.levels,
            hulls=self.hulls,
            stride=head.stride,
            per_class=head.per_class_regression or head.class_biases,
            decode=head.decoder.find_objects,
            **{name: getattr(head.assigner, name, getattr(Encoding, name)) for name in names},
        )

    def maps(self, labels: Labels, size_hw: tuple[int, ...], *, horizontal: bool) -> Maps:
        """What the assigner makes of labels in an image of ``size_hw``, as the network sees it."""
        head, count = self.head, len(labels)
        rows, columns = (math.ceil(side / head.stride) for side in size_hw)
        classes = max(head.num_classes, int(labels.labels.max(initial=0)) + 1)
        grid = head.grid_of(torch.empty(1, head.num_branches, classes, rows, columns))
        instances = InstanceData(
            bboxes=torch.from_numpy(labels.corners.reshape(-1, 8)),
            labels=torch.from_numpy(labels.labels),
            is_hull=torch.full((count,), horizontal and self.hulls),
            axes=torch.eye(2).expand(count, 2, 2),
            background=torch.zeros(count),
        )
        targets = head.assigner.assign(grid, [instances])
        label, xy = targets.cells.label.numpy(), targets.cells.xy.numpy()
        order = np.lexsort((*xy.T, label))
        votes = Votes(label[order], xy[order], np.ones(len(order)), targets.offsets.numpy()[order])
        heat = targets.heatmap[0].amax(0).numpy()
        return Maps(heat, votes, head.decoder.find_objects(votes), head.stride)
