"""From labelled boxes to the heatmaps and offsets that the head should give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from mmrotate.registry import TASK_UTILS
from torch import Tensor

from ...core.drift import OwnedCells, cells_inside, cells_under, drift_regions
from ...core.middle_lines import MiddleLines
from ...core.quads import area, boxes_to_corners, corners_to_hboxes
from .grid import Cells, Grid


@dataclass(frozen=True)
class DriftTargets:
    heatmap: Tensor  # (images, branches, classes, H, W), 1 at the positive cells
    counted: Tensor  # (images, 1, classes, H, W), False inside ignored objects
    cells: Cells  # the P positive cells
    offsets: Tensor  # (P, 4, 2) from each cell's centre to its object's endpoints, in cells
    share: Tensor  # (P,) one over the number of cells that its object has


@dataclass(frozen=True)
class Objects:
    """A batch's objects in one list, in cells."""

    image: Tensor
    label: Tensor
    corners: Tensor

    @classmethod
    def gather(cls, batch: Sequence[InstanceData | None], grid: Grid) -> Objects:
        nothing = torch.empty(0, dtype=torch.long, device=grid.device)
        rows = [(nothing, nothing, torch.empty(0, 4, 2, device=grid.device))]
        for image, instances in enumerate(batch):
            if instances is not None and len(instances):
                corners = boxes_to_corners(get_box_tensor(instances.bboxes).float()) / grid.stride
                rows.append((torch.full_like(instances.labels, image), instances.labels, corners))
        images, labels, corners = (torch.cat(column) for column in zip(*rows))
        if len(labels) and labels.max() >= grid.classes:
            raise ValueError(
                f"a label has class index {int(labels.max())}, "
                f"but the head has num_classes={grid.classes}"
            )
        real = area(corners) > 0
        return cls(images[real], labels[real], corners[real])


@TASK_UTILS.register_module()
class DriftRegionAssigner:
    """Every cell of an object's drift region is a positive, and regresses that object.

    Args:
        radius: The largest radius in input pixels. 0 leaves only the centre cell.
        stretch: Lengthen each region to at least this share of the object's own length.
        centre_cell: Give each object the cell under its centre, however small its disc.
    """

    def __init__(
        self, *, radius: float = 16.0, stretch: float = 0.0, centre_cell: bool = True
    ) -> None:
        self.radius, self.stretch, self.centre_cell = radius, stretch, centre_cell

    @torch.no_grad()
    def assign(
        self,
        grid: Grid,
        instances: Sequence[InstanceData],
        ignored: Sequence[InstanceData | None] | None = None,
    ) -> DriftTargets:
        objects = Objects.gather(instances, grid)
        lines = MiddleLines.from_corners(objects.corners)
        upright = lines.is_upright & (grid.branches == 2)
        branch = (~upright).long() * (grid.branches - 1)
        lines = lines.in_paper_order(upright)

        owned = drift_regions(
            lines,
            objects.image * grid.classes + objects.label * grid.per_class,
            grid.size_hw,
            limit=self.radius / grid.stride,
            stretch=self.stretch,
            centre_cell=self.centre_cell,
        )
        owner = owned.owner
        cells = Cells(objects.image[owner], branch[owner], objects.label[owner], owned.xy)
        heatmap = self.surroundings(grid, objects, branch)
        heatmap[cells.index] = 1
        return DriftTargets(
            heatmap=heatmap,
            counted=_counted(grid, Objects.gather(ignored or [], grid), cells),
            cells=cells,
            offsets=lines.endpoints[owner] - (owned.xy[:, None] + 0.5),
            share=1 / torch.bincount(owner)[owner],
        )

    def surroundings(self, grid: Grid, objects: Objects, branch: Tensor) -> Tensor:
        """The heatmap away from the positive cells."""
        return torch.zeros(grid.shape, device=grid.device)


@TASK_UTILS.register_module()
class GaussianCentreAssigner(DriftRegionAssigner):
    """CenterNet's targets (Zhou et al.): one positive cell an object, in a Gaussian bump."""

    def __init__(self, *, min_overlap: float = 0.7) -> None:
        super().__init__(radius=0)
        self.min_overlap = min_overlap

    def surroundings(self, grid: Grid, objects: Objects, branch: Tensor) -> Tensor:
        centre = objects.corners.mean(1).floor() + 0.5
        radius = self._radius(objects.corners).floor()[:, None]
        bump: OwnedCells = cells_under(
            torch.cat([centre - radius, centre + radius], dim=1), grid.size_hw
        )
        owner = bump.owner
        sigma = (2 * radius[owner, 0] + 1) / 6
        heights = torch.exp(-(bump.xy + 0.5 - centre[owner]).square().sum(1) / (2 * sigma**2))
        cells = Cells(objects.image[owner], branch[owner], objects.label[owner], bump.xy)
        heatmap = super().surroundings(grid, objects, branch)
        place = sum(index * step for index, step in zip(cells.index, heatmap.stride()))
        heatmap.view(-1).scatter_reduce_(0, torch.as_tensor(place), heights, "amax")
        return heatmap

    def _radius(self, corners: Tensor) -> Tensor:
        """The radius of CenterNet's released code, from the horizontal box round the object.

        Of its three cases this one is always the least.
        """
        hboxes = corners_to_hboxes(corners)
        width, height = (hboxes[:, 2:] - hboxes[:, :2]).ceil().unbind(1)
        overlap = self.min_overlap
        linear = overlap * (width + height)
        return (linear**2 + 4 * overlap * (1 - overlap) * width * height).sqrt() - linear


def _counted(grid: Grid, ignored: Objects, positives: Cells) -> Tensor:
    counted = torch.ones(
        (grid.images, 1, grid.classes, *grid.size_hw), dtype=torch.bool, device=grid.device
    )
    if len(ignored.label):
        inside = cells_inside(ignored.corners, grid.size_hw)
        x, y = inside.xy.unbind(1)
        counted[ignored.image[inside.owner], 0, ignored.label[inside.owner], y, x] = False
        x, y = positives.xy.unbind(1)
        counted[positives.image, 0, positives.label, y, x] = True
    return counted
