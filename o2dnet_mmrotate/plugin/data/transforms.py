"""Pipeline steps. They take and give quadrilaterals (``box_type='qbox'``)."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import PackDetInputs
from mmrotate.registry import TRANSFORMS
from mmrotate.structures.bbox import QuadriBoxes

from ...core.quads import boxes_to_corners
from ...core.windows import labels_in_window
from ...rasters.raster import Raster

LONE_IMAGE = {
    "img_id": 0,
    "img_path": None,
    "scale_factor": (1.0, 1.0),
    "ground_scale": 1.0,
    "instances": None,
    "labelled": True,
}


@TRANSFORMS.register_module()
class LoadRaster(BaseTransform):
    """Read an image as detection will, whatever its bands and depth, in MM's BGR order.

    Where only a part of the image is in the split, the rest is black.
    """

    def transform(self, results: dict) -> dict:
        """Add ``img`` (H, W, 3) and its shapes."""
        with Raster(Path(results["img_path"]), results.get("imagery")) as raster:
            image = cv2.cvtColor(raster.whole(), cv2.COLOR_RGB2BGR)
            results["ground_scale"] = raster.scale
        if part := results.get("part"):
            left, top, right, bottom = part
            image[:top] = image[bottom:] = image[:, :left] = image[:, right:] = 0
        results.update(
            img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2], scale_factor=(1.0, 1.0)
        )
        return results


@TRANSFORMS.register_module()
class TrimCutObjects(BaseTransform):
    """Shorten objects that cross the image's edge to what shows, and ignore mere slivers."""

    def transform(self, results: dict) -> dict:
        """Replace the boxes, labels and ignore flags."""
        height, width = results["img"].shape[:2]
        window = np.array(results.get("part") or (0, 0, width, height), dtype=np.float64)
        written = boxes_to_corners(results["gt_bboxes"].numpy().astype(np.float64))
        corners, shows, sliver = labels_in_window(written, window)
        results.update(
            gt_bboxes=QuadriBoxes(corners[shows].reshape(-1, 8).astype(np.float32)),
            gt_bboxes_labels=results["gt_bboxes_labels"][shows],
            gt_ignore_flags=(results["gt_ignore_flags"] | sliver)[shows],
        )
        return results


@TRANSFORMS.register_module()
class PackTestInputs(PackDetInputs):
    """``PackDetInputs``, also for an image that comes from no data set, as in an inferencer."""

    def transform(self, results: dict) -> dict:
        """Pack, with defaults for the keys that only a data set gives."""
        return super().transform({**LONE_IMAGE, **results})
