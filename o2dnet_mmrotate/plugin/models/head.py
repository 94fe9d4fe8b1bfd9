"""The head: it joins the layers to the assigner, the losses and the decoder."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.utils import reduce_mean
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS, TASK_UTILS
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d

from ...core.arrays import FloatArray
from ...core.decoding import Votes
from .assigners import DriftRegionAssigner, DriftTargets
from .criterion import Truth, hardest_background, nearest_objects, object_weights, overlap
from .grid import Cells, Grid
from .hulls import Hulls
from .layers import HeatmapLayers, LineLayers
from .line_loss import nearest_order, rectangle
from .refiner import LineRefiner

Settings = dict[str, Any]
CELLS_AT_ONCE = 16384  # bounds memory where an untrained network calls every cell foreground
OFFSET_UNIT = 2.0  # pixels
HARD_WEIGHT = 1.0


@MODELS.register_module()
class MiddleLineHead(BaseDenseHead):
    """A heatmap for each branch and class, and four endpoint offsets at each foreground cell.

    Args:
        in_channels, stride, num_stacks: Of the finest feature maps; ``O2DNet`` fills them in.
            Every stack is supervised, and the last one predicts.
        num_branches: 2 gives upright objects their own maps, as in the paper.
        per_class_regression: Each class has its own regression maps.
        class_biases: In place of that, shared layers get a bias for each class.
        heatmap_channels, line_channels: Hidden widths. 0 leaves out the heatmap's hidden layer.
        line_kernel: The side of the square of cells that each regression reads.
        offset_gain: Multiply the offsets by a predicted exponential.
        balance_objects: Every object weighs the same, however many cells it has.
        crowd_balance: An object among n of its class in one image weighs n to minus this.
        refine: Read the features again along each cell's lines, to correct and rescore them.
        refiner: ``LineRefiner``'s options.
        hard_cells: The second read also learns from this many of each image's hottest background
            cells, so that it can tell false alarms.
        learn_roundness: From horizontal labels, learn how round each class is.
        learn_offset: Learn how far objects lie from their labels, which flips would mirror.
        foot_share: A cell whose heat is under this share of a neighbour's lies at the foot of a
            region, where its vote would weigh little, and is not read.
        train_cfg: Its ``assigner`` is used if it gives drift regions. The rest is for anchors.
        test_cfg: Detections under its ``score_thr`` are dropped. There is no NMS and no cap.
    """

    def __init__(
        self,
        *,
        num_classes: int,
        in_channels: int,
        stride: int = 4,
        num_stacks: int = 1,
        num_branches: int = 2,
        per_class_regression: bool = True,
        class_biases: bool = False,
        heatmap_channels: int = 256,
        line_channels: int = 256,
        offset_gain: bool = True,
        balance_objects: bool = True,
        crowd_balance: float = 0.0,
        line_kernel: int = 3,
        refine: bool = False,
        refiner: Settings | None = None,
        hard_cells: int = 0,
        learn_roundness: bool = False,
        learn_offset: bool = False,
        foot_share: float = 0.0,
        assigner: Settings | None = None,
        decoder: Settings | None = None,
        loss_intersection: Settings | None = None,
        loss_line: Settings | None = None,
        train_cfg: Settings | None = None,
        test_cfg: Settings | None = None,
        init_cfg: Settings | None = None,
    ) -> None:
        super().__init__(init_cfg=init_cfg)
        if num_branches not in (1, 2):
            raise ValueError(f"num_branches must be 1 or 2, not {num_branches!r}")
        self.num_classes, self.num_branches = num_classes, num_branches
        self.in_channels, self.stride, self.num_stacks = in_channels, stride, num_stacks
        self.train_cfg, self.test_cfg = train_cfg, test_cfg or {}
        self.per_class_regression = per_class_regression
        self.balance_objects, self.foot_share = balance_objects, foot_share
        self.class_biases, self.crowd_balance = class_biases, crowd_balance
        self.hard_cells, biases = hard_cells, num_classes * class_biases

        self.heatmaps: Any = nn.ModuleList(
            HeatmapLayers(in_channels, heatmap_channels, num_branches * num_classes)
            for _ in range(num_stacks)
        )
        shapes = num_classes if per_class_regression else 1
        self.lines = nn.ModuleList(
            LineLayers(
                in_channels,
                line_channels,
                kernel=line_kernel,
                branches=num_branches,
                shapes=shapes,
                gain=offset_gain,
                class_biases=biases,
            )
            for _ in range(num_stacks)
        )
        refiner = {"class_biases": biases, **(refiner or {})}
        self.refiner = LineRefiner(in_channels, line_channels, **refiner) if refine else None
        self.hulls = Hulls(num_classes, learn=learn_roundness)
        self.horizontal: Tensor  # whether to give horizontal boxes; the labels decide it
        self.register_buffer("horizontal", torch.tensor(False))
        self.label_offset: Tensor  # (x, y) from labels to their objects, in OFFSET_UNIT pixels
        if learn_offset:
            self.label_offset = nn.Parameter(torch.zeros(2))
        else:
            self.register_buffer("label_offset", torch.zeros(2))
        stock = (train_cfg or {}).get("assigner") or {}
        kind = stock.get("type", "DriftRegionAssigner")
        kind = TASK_UTILS.get(kind) if isinstance(kind, str) else kind
        if isinstance(kind, type) and issubclass(kind, DriftRegionAssigner):
            assigner = {**(assigner or {}), **stock}
        self.assigner = TASK_UTILS.build({"type": "DriftRegionAssigner", **(assigner or {})})
        self.decoder = TASK_UTILS.build({"type": "ConnectedComponentDecoder", **(decoder or {})})
        self.loss_intersection = MODELS.build(
            {"type": "IntersectionLoss", **(loss_intersection or {})}
        )
        self.loss_line = MODELS.build({"type": "LineLoss", **(loss_line or {})})

    def forward(self, features: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """For each stack, logits (N, branches, classes, H, W) and the features to regress from."""
        features = finest(features)[-self.num_stacks :]
        if (channels := features[-1].shape[1]) != self.in_channels:
            raise ValueError(
                f"bbox_head.in_channels is {self.in_channels}, but the finest map has {channels}"
            )
        flat = [layers(stack) for layers, stack in zip(self.heatmaps, features)]
        planes = (self.num_branches, self.num_classes)
        return [maps.view(-1, *planes, *maps.shape[2:]) for maps in flat], list(features)

    def output_weights(self) -> list[Tensor]:
        """The weights whose rows each have a meaning of their own."""
        reads = [*self.lines, *filter(None, [self.refiner])]
        layers = [*(maps[-1] for maps in self.heatmaps), *(read.output for read in reads)]
        biases = [read.class_bias for read in reads if read.class_bias is not None]
        return [*(weight for layer in layers for weight in layer.parameters()), *biases]

    def class_weights(self) -> dict[str, int]:
        """The weights that have rows for each class, with how many branches each holds in turn."""
        owners = [f"heatmaps.{stack}.{len(maps) - 1}" for stack, maps in enumerate(self.heatmaps)]
        owners += [
            f"lines.{stack}.output" for stack in range(self.num_stacks) if self.per_class_regression
        ]
        return {
            name: self.num_branches if name.rpartition(".")[0] in owners else 1
            for name, _ in self.named_parameters()
            if name.rpartition(".")[0] in owners or name.endswith(("class_bias", "hulls.logits"))
        }

    def grid_of(self, logits: Tensor) -> Grid:
        """The grid that ``logits`` lie on."""
        images, branches, classes, height, width = logits.shape
        per_class = self.per_class_regression or self.class_biases
        return Grid(
            images, branches, classes, (height, width), self.stride, per_class, logits.device
        )

    def _check_stride(self, logits: Tensor, batch_img_metas: list[dict]) -> None:
        if batch_img_metas and (shape := batch_img_metas[0].get("batch_input_shape")):
            columns = logits.shape[-1]
            if abs(shape[1] / self.stride - columns) >= max(1, columns / 4):
                raise ValueError(
                    f"bbox_head.stride is {self.stride}, "
                    f"but the finest map has a stride of {round(shape[1] / columns)}"
                )

    def loss_by_feat(
        self,
        logits: list[Tensor],
        features: list[Tensor],
        batch_gt_instances: list[InstanceData],
        batch_img_metas: list[dict],
        batch_gt_instances_ignore: list[InstanceData | None] | None = None,
    ) -> dict[str, Tensor]:
        """Every term, averaged over the stacks."""
        self._check_stride(logits[-1], batch_img_metas)
        grid = self.grid_of(logits[-1])
        targets = self.assigner.assign(grid, batch_gt_instances, batch_gt_instances_ignore)
        cells = targets.cells
        if self.refiner and self.hard_cells:
            cells += hardest_background(logits[-1], targets, self.hard_cells * grid.images)
        offsets = [layers(stack, cells) for layers, stack in zip(self.lines, features)]
        refined = self.refiner(features[-1], cells, offsets[-1]) if self.refiner else None
        with torch.autocast(grid.device.type, enabled=False):
            return self.losses(logits, cells, offsets, refined, targets)

    def losses(
        self,
        logits: list[Tensor],
        cells: Cells,
        offsets: list[Tensor],
        refined: tuple[Tensor, Tensor] | None,
        targets: DriftTargets,
    ) -> dict[str, Tensor]:
        """``cells`` are the positive ones and then any hard ones; ``offsets`` are at those."""
        # Counts are means over the workers, so that the averaged gradient is the whole batch's.
        count = len(targets.cells)
        counts = torch.stack([targets.share.sum(), targets.share.new_full((), count)])
        objects, all_cells = reduce_mean(counts).clamp(min=1)
        shares = object_weights(targets, self.num_classes, self.crowd_balance)
        weight = (shares if self.balance_objects else 1.0) / objects
        negative_weight = 1 / (all_cells if self.balance_objects else objects)
        truth = Truth.at(targets.cells, targets.shapes[targets.owner], self._shift())

        stacks = [
            {
                "loss_intersection": self.loss_intersection(maps, targets, weight, negative_weight),
                **self._line_losses(ends[:count], truth, weight)[0],
            }
            for maps, ends in zip(logits, offsets)
        ]
        terms = {name: torch.stack([stack[name] for stack in stacks]).mean() for name in stacks[0]}
        if refined is not None:
            ends, overlap_logits = refined
            lines, compared = self._line_losses(ends[:count], truth, weight, any_order=True)
            terms["loss_refined"] = torch.stack(list(lines.values())).sum()
            entropy = _entropy(overlap_logits[:count], overlap(compared, truth.offsets))
            terms["loss_overlap"] = (entropy * weight).sum()
            if self.hard_cells:
                hard = Cells(*(column[count:] for column in vars(cells).values()))
                entropy = _entropy(
                    overlap_logits[count:], self._hard_overlap(hard, ends[count:], targets)
                )
                terms["loss_hard"] = HARD_WEIGHT * entropy.mean()
        return terms

    def box_offset(self) -> FloatArray:
        """(x, y) to add to boxes, in pixels of the finest level, to agree with the labels."""
        return -OFFSET_UNIT * self.label_offset.detach().cpu().numpy().astype(np.float64)

    def _shift(self) -> Tensor:
        return self.label_offset * OFFSET_UNIT / self.stride

    def _line_losses(
        self, offsets: Tensor, truth: Truth, weight: Tensor, *, any_order: bool = False
    ) -> tuple[dict[str, Tensor], Tensor]:
        """The terms, and the offsets as they were compared with the labels."""
        compared = truth.hulled(offsets, self.hulls, self.horizontal)
        target = nearest_order(compared, truth.offsets) if any_order else truth.offsets
        terms = self.loss_line(compared, target, weight)
        terms["loss_rectangle"] = (rectangle(offsets) * truth.is_hull * weight).sum()
        return terms, compared

    @torch.no_grad()
    def _hard_overlap(self, cells: Cells, offsets: Tensor, targets: DriftTargets) -> Tensor:
        """A cell outside every drift region may still vote for a real object."""
        if not len(targets.shapes.image):
            return offsets.new_zeros(len(cells))
        nearest, exists = nearest_objects(cells, offsets, targets.shapes)
        truth = Truth.at(cells, targets.shapes[nearest], self._shift())
        return exists * overlap(truth.hulled(offsets, self.hulls, self.horizontal), truth.offsets)

    @torch.no_grad()
    def predict_by_feat(
        self,
        logits: list[Tensor],
        features: list[Tensor],
        batch_img_metas: list[dict],
        rescale: bool = False,
        cfg: Settings | None = None,
    ) -> list[InstanceData]:
        """Each image's boxes, scores and labels, best first. ``cfg`` stands in for ``test_cfg``."""
        self._check_stride(logits[-1], batch_img_metas)
        results = []
        for image, meta in enumerate(batch_img_metas):
            height, width = (math.ceil(side / self.stride) for side in meta["img_shape"][:2])
            votes = self.votes(logits[-1][image, ..., :height, :width], features[-1][image])
            scale_xy = np.asarray(meta.get("scale_factor", 1.0) if rescale else 1.0)
            results.append(self.decoder.decode(votes, self.stride / scale_xy).to(logits[-1].device))
        return [self.above_threshold(found, cfg) for found in results]

    def above_threshold(self, found: InstanceData, cfg: Settings | None = None) -> InstanceData:
        """Without the detections under ``score_thr``."""
        least = (self.test_cfg if cfg is None else cfg).get("score_thr")
        return found[found.scores >= least] if least else found

    def votes(self, logits: Tensor, features: Tensor) -> Votes:
        """One image's foreground cells. Only they leave the device."""
        logits, features = logits[None], features[None]
        places = self.foreground(logits)
        parts = [self.read_cells(logits, features, part) for part in places.split(CELLS_AT_ONCE)]
        scores, offsets = (torch.cat(column) for column in zip(*parts))
        columns = (places[:, 1], places[:, [3, 2]], scores, offsets)
        return Votes(*(column.cpu().numpy() for column in columns))

    def foreground(self, logits: Tensor) -> Tensor:
        """(P, 4): image, class, row and column of each cell where a branch passes the threshold."""
        best = logits.amax(1) if self.num_branches > 1 else logits[:, 0]
        threshold = self.decoder.threshold
        passes = best > math.log(threshold / (1 - threshold))
        if self.foot_share:
            heat = best.float().sigmoid()
            passes = passes & (heat >= self.foot_share * max_pool2d(heat, 3, 1, 1))
        return torch.nonzero(passes)

    def read_cells(self, logits: Tensor, features: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Each place's score and offsets, from its better branch."""
        image, label, y, x = places.unbind(1)
        best, branch = logits.permute(0, 2, 3, 4, 1)[image, label, y, x].max(1)
        cells = Cells(image, branch, label, torch.stack([x, y], dim=1))
        heat = best.float().sigmoid()
        offsets = self.lines[-1](features, cells)
        if self.refiner is not None:
            offsets, overlap_logits = self.refiner(features, cells, offsets)
            heat = heat * overlap_logits.sigmoid().clamp(min=1e-6)
        return heat, self.hulls.as_output(offsets, label, horizontal=bool(self.horizontal))


def finest(maps: Sequence[Tensor] | Tensor) -> tuple[Tensor, ...]:
    """A pyramid's finest level, or every stack of an hourglass."""
    levels = (maps,) if isinstance(maps, Tensor) else maps
    width = max(level.shape[-1] for level in levels)
    return tuple(level for level in levels if level.shape[-1] == width)


def _entropy(logits: Tensor, target: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, target, reduction="none")
