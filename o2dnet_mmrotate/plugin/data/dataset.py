"""The data set: any layout that ``o2dnet inspect`` reads."""

from __future__ import annotations

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmrotate.registry import DATASETS

from ...core.errors import InputError
from ...core.objects import DIFFICULT, IGNORED, Labels
from ...formats.classes import dota_classes
from ...formats.imagery_file import read_imagery
from ...formats.reading import read_labelled_set
from ...formats.records import SPLITS, Sample
from ...scenes.holdout import hold_out
from ...scenes.tiling import scene_of


@DATASETS.register_module()
class OrientedDataset(BaseDataset):
    """Images with quadrilateral labels. Classes come from ``metainfo``, or else from the data.

    Args:
        data_root: The data set's folder, above its splits.
        split: ``train``, ``val``, ``trainval`` or ``test``.
        val_share: Where the data has no val, this share of train is cut for it, by scene.
        dota_version: ``1.0``, ``1.5`` or ``2.0``: use that version's classes.
        label_folder: Where there are several sets of labels, part of the wanted folder's path.
        train_on_difficult: Otherwise difficult objects are neither target nor background.
        repeat_crowded: List an image of n objects √n times, for pipelines that take one crop.
    """

    def __init__(
        self,
        *,
        data_root: str,
        split: str = "train",
        val_share: float = 0.1,
        dota_version: str | float | None = None,
        label_folder: str | None = None,
        train_on_difficult: bool = True,
        repeat_crowded: bool = False,
        **kwargs: Any,
    ) -> None:
        if split not in (*SPLITS, "trainval"):
            raise InputError(f"split must be train, val, trainval or test, not {split!r}")
        self.split, self.val_share, self.label_folder = split, val_share, label_folder
        self.ignored = (IGNORED,) if train_on_difficult else (IGNORED, DIFFICULT)
        self.repeat_crowded = repeat_crowded
        if dota_version is not None:
            classes = dota_classes(str(dota_version))
            kwargs["metainfo"] = {"classes": classes, **(kwargs.get("metainfo") or {})}
        super().__init__(data_root=str(data_root), **kwargs)

    def load_data_list(self) -> list[dict]:
        samples = [sample for sample in self._samples() if self._usable(sample)]
        if not samples:
            what = "images" if self.test_mode else "labelled images"
            raise InputError(f"{self.data_root}: has no {what} for the {self.split} split")
        return [self._describe(sample) for sample in samples for _ in range(self._repeats(sample))]

    def _usable(self, sample: Sample) -> bool:
        return sample.image is not None and (self.test_mode or sample.labels is not None)

    def _repeats(self, sample: Sample) -> int:
        return max(1, math.ceil(len(sample.labels or ()) ** 0.5)) if self.repeat_crowded else 1

    def _read(self, *splits: str) -> dict[str, list[Sample]]:
        data = read_labelled_set(
            Path(self.data_root),
            classes=self._metainfo.get("classes"),
            label_folder=self.label_folder,
            splits=splits,
        )
        self._metainfo["classes"] = data.classes
        self._metainfo["imagery"] = asdict(read_imagery(Path(self.data_root)))
        for problem in data.problems:
            print_log(problem, "current", logging.WARNING)
        return {
            split: [sample for sample in data.splits.get(split, []) if sample.image]
            for split in splits
        }

    def _samples(self) -> list[Sample]:
        if self.split in ("val", "test"):
            samples = self._read(self.split)[self.split]
            if samples or self.split == "test":
                return samples
        splits = self._read("train", "val")
        if self.split == "trainval" or splits["val"]:
            return splits["train"] + (splits["val"] if self.split == "trainval" else [])
        labelled = [sample for sample in splits["train"] if sample.labels is not None]
        held = hold_out(labelled, [scene_of(sample.name) for sample in labelled], self.val_share)
        train = [sample for sample in labelled if scene_of(sample.name) not in held]
        val = [sample for sample in labelled if scene_of(sample.name) in held]
        if self.split == "val" and not val:
            raise InputError(
                f"{self.data_root}: has no val split, and none can be cut from train; switch "
                "validation off with val_cfg=None val_dataloader=None val_evaluator=None"
            )
        print_log(f"No val split: {len(val)} of {len(labelled)} images are kept for it", "current")
        return train if self.split == "train" else val

    def _describe(self, sample: Sample) -> dict:
        labels = sample.labels or Labels()
        rows = zip(
            labels.corners.reshape(-1, 8).tolist(),
            labels.labels.tolist(),
            labels.difficulty.tolist(),
        )
        instances = [
            {
                "bbox": quad,
                "bbox_label": label,
                "difficulty": difficulty,
                "ignore_flag": int(difficulty in self.ignored),
            }
            for quad, label, difficulty in rows
        ]
        return {
            "img_id": sample.name,
            "img_path": str(sample.image),
            "labelled": sample.labels is not None,
            "instances": instances,
        }
