"""The sampler and its mosaics as a pipeline step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import PackDetInputs
from mmrotate.registry import TRANSFORMS
from mmrotate.structures.bbox import QuadriBoxes
from torch.utils.data import get_worker_info

from ...core.errors import InputError
from ...core.objects import Labels
from ...rasters.raster import RasterPreprocessing
from ...sampling.images import LabelledImage
from ...sampling.mosaic import Augmentation, make_mosaic
from ...sampling.plan import Plan, make_plan
from ...sampling.sampler import Objects, Sampler, learned_objects

LOADERS = {"LoadRaster", "LoadImageFromFile", "LoadAnnotations", "TrimCutObjects"}
# What the head needs to know of each label, besides its box and class. ``Mosaic`` describes them.
INSTANCE_FIELDS = ("is_hull", "axes", "background")
PackDetInputs.mapping_table.update({f"gt_{name}": name for name in INSTANCE_FIELDS})


@TRANSFORMS.register_module()
class ObjectMosaic(BaseTransform):
    """A square of four crops, most of them placed on an object of a class drawn at random.

    It is the first step of an ``OrientedDataset``'s pipeline, and reads the images itself.

    Args:
        size: The square's side in pixels. None chooses it from the longest objects.
        scale: Of the finest level. None chooses it from the sizes of each class.
        levels: Factors that shrink the finest level, such as (1, 1 / 3). None chooses them.
        stride: Of the network's cells, for which the scale and levels are chosen.
        scale_jitter: Each crop is also scaled by a random factor of up to this.
        turn_share: The share of crops at any angle. The rest are at a quarter turn. By default
            half; with ``orient`` all, since an upright hull says little of an object's angle.
        upright: No turns and no flips, for text and photographs.
        orient: Give oriented boxes although the labels are horizontal.
        object_share: The share of crops that are placed on an object.
        gain_jitter: Brightness is multiplied or divided by up to this.
        colour_jitter: How much saturation and white balance vary; 0.3 is a lot.
        label_offset: How far the objects really lie from their labels, (x, y) in pixels. A head
            with ``learn_offset`` starts from it.
        pool_megabytes: Memory for pixels, shared out among a process's workers.
    """

    def __init__(
        self,
        *,
        size: int | None = None,
        scale: float | None = 1.0,
        levels: Sequence[float] | None = None,
        stride: int = 4,
        scale_jitter: float = 1.3,
        turn_share: float | None = None,
        upright: bool = False,
        orient: bool = False,
        object_share: float = 0.8,
        gain_jitter: float = 1.3,
        colour_jitter: float = 0.0,
        label_offset: tuple[float, float] = (0.0, 0.0),
        pool_megabytes: int = 1500,
    ) -> None:
        self.size, self.scale, self.factors, self.stride = size, scale, levels, stride
        if turn_share is None:
            turn_share = 1.0 if orient else 0.5
        self.augmentation = Augmentation(
            scale_jitter, turn_share, upright, gain_jitter, colour_jitter
        )
        self.object_share, self.label_offset = object_share, label_offset
        self.pool_megabytes, self.orient = pool_megabytes, orient
        self.sampler: Sampler | None = None

    def without_loaders(self, steps: list[Any]) -> list[Any]:
        """The pipeline from this step on. Any other step before it would have no effect."""
        start = steps.index(self)
        if other := [
            type(step).__name__ for step in steps[:start] if type(step).__name__ not in LOADERS
        ]:
            raise InputError(f"ObjectMosaic reads the images itself; put {other[0]} after it")
        return steps[start:]

    def plan_for(self, objects: Labels) -> Plan:
        """The scale and levels: as given, or as these objects need."""
        return make_plan(
            objects, self.stride, scale=self.scale, factors=self.factors, orient=self.orient
        )

    def draw_from(
        self, images: Sequence[LabelledImage], imagery: RasterPreprocessing, ignored: Sequence[int]
    ) -> None:
        """Plan the levels for these images, and take every crop from them."""
        objects = [Objects.of(image, ignored) for image in images]
        self.plan = self.plan_for(learned_objects(images, objects, imagery))
        self.sampler = Sampler(images, objects, imagery, self.plan, object_share=self.object_share)

    def transform(self, results: dict) -> dict:
        """Put a new mosaic and its labels in ``results``, whichever image they name."""
        if self.sampler is None:
            raise InputError("ObjectMosaic needs an OrientedDataset, which also reads DOTA's tiles")
        worker = get_worker_info()
        self.sampler.cache.megabytes = self.pool_megabytes / (worker.num_workers if worker else 1)
        mosaic = make_mosaic(self.sampler, self.size or self.plan.crop, self.augmentation)
        shape = mosaic.pixels.shape[:2]
        results.update(
            img=cv2.cvtColor(mosaic.pixels, cv2.COLOR_RGB2BGR),
            img_shape=shape,
            ori_shape=shape,
            scale_factor=(1.0, 1.0),
            gt_bboxes=QuadriBoxes(mosaic.corners.reshape(-1, 8).astype(np.float32)),
            gt_bboxes_labels=mosaic.labels,
            gt_ignore_flags=mosaic.ignored,
            **{f"gt_{name}": getattr(mosaic, name) for name in INSTANCE_FIELDS},
        )
        return results
