"""From labelled boxes to the heatmaps and offsets that the head should give.

The geometry is worked out on the host, for the whole batch at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from mmrotate.registry import TASK_UTILS
from torch import Tensor

from ...core.arrays import Array, BoolArray, FloatArray, IntArray
from ...core.drift import HULL_CORE, cells_inside, cells_under, drift_regions
from ...core.middle_lines import MiddleLines
from ...core.quads import area, boxes_to_corners, corners_to_hboxes
from .grid import Cells, Grid

Batch = Sequence["InstanceData | None"]


@dataclass(frozen=True)
class Shapes:
    """N labelled objects on the device, in cells."""

    image: Tensor  # (N,)
    label: Tensor  # (N,)
    endpoints: Tensor  # (N, 4, 2)
    is_hull: Tensor  # (N,) the label is only a box round the object
    axes: Tensor  # (N, 2, 2): columns are where the image's own x and y point

    def __getitem__(self, index: Tensor) -> Shapes:
        return Shapes(*(column[index] for column in vars(self).values()))


@dataclass(frozen=True)
class DriftTargets:
    """What the head should give for a batch."""

    heatmap: Tensor  # (images, branches, classes, H, W), 1 at the positive cells
    counted: Tensor  # (images, 1, classes, H, W): 1, or less inside ignored objects
    cells: Cells  # the P positive cells
    owner: Tensor  # (P,) each cell's row of ``shapes``
    shapes: Shapes
    share: Tensor  # (P,) one over the number of cells that its object has

    @property
    def offsets(self) -> Tensor:
        """(P, 4, 2) from each cell's centre to its object's endpoints, in cells."""
        return self.shapes.endpoints[self.owner] - (self.cells.xy[:, None] + 0.5)


@dataclass(frozen=True)
class Objects:
    """A batch's labels in one list on the host, in cells. ``Mosaic`` describes the last three."""

    image: IntArray
    label: IntArray
    corners: FloatArray
    is_hull: BoolArray
    axes: FloatArray
    background: FloatArray

    @classmethod
    def gather(cls, batch: Batch, grid: Grid) -> Objects:
        """Copies from the device once, however large the batch."""
        present = {image: own for image, own in enumerate(batch) if own is not None and len(own)}
        image = np.repeat([*present], [*map(len, present.values())]).astype(np.int64)
        table = np.zeros((len(image), 15))
        table[:, [10, 13]] = 1
        if parts := [*present.values()]:
            if "image" in parts[0]:  # from merged_collate
                image = parts[0].image.cpu().numpy()
            names = ["labels", *(["is_hull", "axes", "background"] * ("is_hull" in parts[0]))]
            columns = [torch.cat([get_box_tensor(own.bboxes) for own in parts])]
            columns += [torch.cat([own.get(name) for own in parts]) for name in names]
            known = torch.cat([column.reshape(len(image), -1).float() for column in columns], 1)
            boxes, rest = np.split(known.cpu().numpy().astype(np.float64), [columns[0].shape[1]], 1)
            table[:, :8] = boxes_to_corners(boxes).reshape(-1, 8) / grid.stride
            table[:, 8 : 8 + rest.shape[1]] = rest
        if (highest := int(table[:, 8].max(initial=0))) >= grid.classes:
            raise ValueError(
                f"a label has class index {highest}, but the head has num_classes={grid.classes}"
            )
        real = area(table[:, :8].reshape(-1, 4, 2)) > 0
        corners, label, is_hull, axes, background = np.split(table[real], [8, 9, 10, 14], axis=1)
        return cls(
            image[real],
            label[:, 0].astype(np.int64),
            corners.reshape(-1, 4, 2),
            is_hull[:, 0] > 0,
            axes.reshape(-1, 2, 2),
            background[:, 0],
        )


@TASK_UTILS.register_module()
class DriftRegionAssigner:
    """Every cell of an object's drift region is a positive, and regresses that object.

    Args:
        radius: The largest radius in input pixels. 0 leaves only the centre cell.
        stretch: Lengthen each region to at least this share of the object's own length.
        centre_cell: Give each object the cell under its centre, however small its disc.
        nearest_wins: Where regions overlap, a cell goes to the nearer and not the smaller object.
    """

    def __init__(
        self,
        *,
        radius: float = 16.0,
        stretch: float = 0.0,
        centre_cell: bool = True,
        nearest_wins: bool = False,
    ) -> None:
        self.radius, self.stretch = radius, stretch
        self.centre_cell, self.nearest_wins = centre_cell, nearest_wins

    def assign(self, grid: Grid, instances: Batch, ignored: Batch | None = None) -> DriftTargets:
        """The targets for each image's ``instances``, whose boxes are in input pixels."""
        objects = Objects.gather(instances, grid)
        lines = MiddleLines.from_corners(objects.corners)
        upright = lines.is_upright & (grid.branches == 2)
        branch = ~upright * (grid.branches - 1)
        lines = lines.in_paper_order(upright)

        core = np.where(objects.is_hull, HULL_CORE, 1)[:, None, None]
        owned = drift_regions(
            MiddleLines(lines.centre, core * lines.halves),
            objects.image * grid.classes + objects.label * grid.per_class,
            grid.size_hw,
            limit=self.radius / grid.stride,
            stretch=self.stretch,
            centre_cell=self.centre_cell,
            nearest_wins=self.nearest_wins,
        )
        owner = owned.owner
        cells = _cells(grid, objects, branch, owner, owned.xy)
        heatmap = self.surroundings(grid, objects, branch)
        heatmap[cells.index] = 1
        columns = (objects.image, objects.label, lines.endpoints, objects.is_hull, objects.axes)
        return DriftTargets(
            heatmap=heatmap,
            counted=_counted(grid, Objects.gather(ignored or [], grid), cells),
            cells=cells,
            owner=_on_device(owner, grid),
            shapes=Shapes(*(_on_device(column, grid) for column in columns)),
            share=_on_device(1 / np.bincount(owner)[owner], grid),
        )

    def surroundings(self, grid: Grid, objects: Objects, branch: IntArray) -> Tensor:
        """The heatmap away from the positive cells."""
        return torch.zeros(grid.shape, device=grid.device)


@TASK_UTILS.register_module()
class GaussianCentreAssigner(DriftRegionAssigner):
    """CenterNet's targets (Zhou et al.): one positive cell an object, in a Gaussian bump."""

    def __init__(self, *, min_overlap: float = 0.7) -> None:
        super().__init__(radius=0)
        self.min_overlap = min_overlap

    def surroundings(self, grid: Grid, objects: Objects, branch: IntArray) -> Tensor:
        """The heatmap with a bump round each object's centre."""
        centre = np.floor(objects.corners.mean(1)) + 0.5
        radius = np.floor(self._radius(objects.corners))[:, None]
        bump = cells_under(np.hstack([centre - radius, centre + radius]), grid.size_hw)
        sigma = (2 * radius[bump.owner, 0] + 1) / 6
        heights = np.exp(-np.square(bump.xy + 0.5 - centre[bump.owner]).sum(1) / (2 * sigma**2))
        heatmap = super().surroundings(grid, objects, branch)
        cells = _cells(grid, objects, branch, bump.owner, bump.xy)
        _scatter(heatmap, cells, _on_device(heights, grid), "amax")
        return heatmap

    def _radius(self, corners: FloatArray) -> FloatArray:
        """The radius of CenterNet's released code, from the horizontal box round the object.

        Of its three cases this one is always the least.
        """
        hboxes = corners_to_hboxes(corners)
        width, height = np.ceil(hboxes[:, 2:] - hboxes[:, :2]).T
        overlap = self.min_overlap
        linear = overlap * (width + height)
        return np.sqrt(linear**2 + 4 * overlap * (1 - overlap) * width * height) - linear


def _on_device(values: Array, grid: Grid) -> Tensor:
    tensor = torch.from_numpy(values.astype(np.float32) if values.dtype.kind == "f" else values)
    return tensor.to(grid.device, non_blocking=True)


def _cells(grid: Grid, objects: Objects, branch: IntArray, owner: IntArray, xy: IntArray) -> Cells:
    columns = (objects.image[owner], branch[owner], objects.label[owner], xy)
    return Cells(*(_on_device(column, grid) for column in columns))


def _scatter(maps: Tensor, cells: Cells, values: Tensor, how: str) -> None:
    place = sum(index * step for index, step in zip(cells.index, maps.stride()))
    maps.view(-1).scatter_reduce_(0, torch.as_tensor(place), values, how)


def _counted(grid: Grid, ignored: Objects, positives: Cells) -> Tensor:
    counted = torch.ones((grid.images, 1, grid.classes, *grid.size_hw), device=grid.device)
    if len(ignored.label):
        inside = cells_inside(ignored.corners, grid.size_hw)
        cells = _cells(grid, ignored, 0 * ignored.label, inside.owner, inside.xy)
        _scatter(counted, cells, _on_device(ignored.background[inside.owner], grid), "amin")
        image, _, *place = positives.index
        counted[:, 0][(image, *place)] = 1
    return counted
