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

from ...core.decoding import Votes
from ...core.middle_lines import MiddleLines
from ...core.overlap import paired_iou
from .assigners import DriftTargets
from .grid import Cells, Grid
from .layers import HeatmapLayers, LineLayers
from .line_loss import nearest_order
from .refiner import LineRefiner

Settings = dict[str, Any]
CELLS_AT_ONCE = 16384  # bounds memory where an untrained network calls every cell foreground


@MODELS.register_module()
class MiddleLineHead(BaseDenseHead):
    """A heatmap for each branch and class, and four endpoint offsets at each foreground cell.

    Args:
        in_channels, stride, num_stacks: Of the finest feature maps; ``O2DNet`` fills them in.
            Every stack is supervised, and the last one predicts.
        num_branches: 2 gives upright objects their own maps, as in the paper.
        per_class_regression: Each class has its own regression maps.
        heatmap_channels, line_channels: Hidden widths. 0 leaves out the heatmap's hidden layer.
        line_kernel: The side of the square of cells that each regression reads.
        offset_gain: Multiply the offsets by a predicted exponential.
        balance_objects: Every object weighs the same, however many cells it has.
        refine: Read the features again along each cell's lines, to correct and rescore them.
        refiner: ``LineRefiner``'s options.
        foot_share: A cell whose heat is under this share of a neighbour's lies at the foot of a
            region, where its vote would weigh little, and is not read.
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
        heatmap_channels: int = 256,
        line_channels: int = 256,
        offset_gain: bool = True,
        balance_objects: bool = True,
        line_kernel: int = 3,
        refine: bool = False,
        refiner: Settings | None = None,
        foot_share: float = 0.0,
        assigner: Settings | None = None,
        decoder: Settings | None = None,
        loss_intersection: Settings | None = None,
        loss_line: Settings | None = None,
        init_cfg: Settings | None = None,
    ) -> None:
        super().__init__(init_cfg=init_cfg)
        if num_branches not in (1, 2):
            raise ValueError(f"num_branches must be 1 or 2, not {num_branches!r}")
        self.num_classes, self.num_branches = num_classes, num_branches
        self.stride, self.num_stacks = stride, num_stacks
        self.per_class_regression = per_class_regression
        self.balance_objects, self.foot_share = balance_objects, foot_share

        self.heatmaps = nn.ModuleList(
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
            )
            for _ in range(num_stacks)
        )
        self.refiner = LineRefiner(in_channels, line_channels, **refiner or {}) if refine else None
        self.assigner = TASK_UTILS.build({"type": "DriftRegionAssigner", **(assigner or {})})
        self.decoder = TASK_UTILS.build({"type": "ConnectedComponentDecoder", **(decoder or {})})
        self.loss_intersection = MODELS.build(
            {"type": "IntersectionLoss", **(loss_intersection or {})}
        )
        self.loss_line = MODELS.build({"type": "LineLoss", **(loss_line or {})})

    def forward(self, features: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """For each stack, logits (N, branches, classes, H, W) and the features to regress from."""
        flat = [layers(stack) for layers, stack in zip(self.heatmaps, features)]
        planes = (self.num_branches, self.num_classes)
        return [maps.view(-1, *planes, *maps.shape[2:]) for maps in flat], list(features)

    def grid_of(self, logits: Tensor) -> Grid:
        images, branches, classes, height, width = logits.shape
        per_class = self.per_class_regression
        return Grid(
            images, branches, classes, (height, width), self.stride, per_class, logits.device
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
        grid = self.grid_of(logits[-1])
        targets = self.assigner.assign(grid, batch_gt_instances, batch_gt_instances_ignore)
        offsets = [layers(stack, targets.cells) for layers, stack in zip(self.lines, features)]
        refined = self.refiner(features[-1], targets.cells, offsets[-1]) if self.refiner else None
        with torch.autocast(grid.device.type, enabled=False):
            return self.losses(logits, offsets, refined, targets)

    def losses(
        self,
        logits: list[Tensor],
        offsets: list[Tensor],
        refined: tuple[Tensor, Tensor] | None,
        targets: DriftTargets,
    ) -> dict[str, Tensor]:
        # Counts are means over the workers, so that the averaged gradient is the whole batch's.
        counts = torch.stack([targets.share.sum(), targets.share.new_tensor(len(targets.cells))])
        objects, cells = reduce_mean(counts).clamp(min=1)
        weight = (targets.share if self.balance_objects else 1.0) / objects
        negative_weight = 1 / (cells if self.balance_objects else objects)

        stacks = [
            {
                "loss_intersection": self.loss_intersection(maps, targets, weight, negative_weight),
                **self.loss_line(ends, targets.offsets, weight),
            }
            for maps, ends in zip(logits, offsets)
        ]
        terms = {name: torch.stack([stack[name] for stack in stacks]).mean() for name in stacks[0]}
        if refined is not None:
            terms.update(self._refiner_losses(*refined, targets.offsets, weight))
        return terms

    def _refiner_losses(
        self, offsets: Tensor, overlap_logits: Tensor, target: Tensor, weight: Tensor
    ) -> dict[str, Tensor]:
        lines = self.loss_line(offsets, nearest_order(offsets, target), weight)
        overlap = _overlap(offsets, target)
        entropy = binary_cross_entropy_with_logits(overlap_logits, overlap, reduction="none")
        return {
            "loss_refined": torch.stack(list(lines.values())).sum(),
            "loss_overlap": (entropy * weight).sum(),
        }

    @torch.no_grad()
    def predict_by_feat(
        self,
        logits: list[Tensor],
        features: list[Tensor],
        batch_img_metas: list[dict],
        rescale: bool = False,
    ) -> list[InstanceData]:
        results = []
        for image, meta in enumerate(batch_img_metas):
            height, width = (math.ceil(side / self.stride) for side in meta["img_shape"][:2])
            votes = self.votes(logits[-1][image, ..., :height, :width], features[-1][image])
            scale_xy = np.asarray(meta.get("scale_factor", 1.0) if rescale else 1.0)
            results.append(self.decoder.decode(votes, self.stride / scale_xy).to(logits[-1].device))
        return results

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
        best, threshold = logits.amax(1), self.decoder.threshold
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
        if self.refiner is None:
            return heat, offsets
        offsets, overlap_logits = self.refiner(features, cells, offsets)
        return heat * overlap_logits.sigmoid().clamp(min=1e-6), offsets


@torch.no_grad()
def _overlap(predicted: Tensor, target: Tensor) -> Tensor:
    ours, theirs = (MiddleLines.from_endpoints(ends.double()) for ends in (predicted, target))
    return paired_iou(ours.corners, theirs.corners).float()
