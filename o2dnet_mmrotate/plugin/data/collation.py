"""Batches that are cheap to pass from a worker, and on to a GPU."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from mmengine.registry import FUNCTIONS
from mmengine.structures import InstanceData


@FUNCTIONS.register_module()
def merged_collate(batch: Sequence[dict]) -> dict:
    """Images of one size as one tensor, and one sample that has the labels of them all.

    Each tensor that leaves a worker costs the training process as much, however small it is.
    ``MiddleLineHead`` learns from each label's ``image`` where it belongs.
    """
    samples = [item["data_samples"] for item in batch]
    merged = samples[0].new()
    for name in ("gt_instances", "ignored_instances"):
        parts = [sample.get(name) for sample in samples]
        labels = InstanceData.cat(parts)
        labels.image = torch.repeat_interleave(torch.tensor([len(part) for part in parts]))
        merged.set_data({name: labels})
    return {"inputs": torch.stack([item["inputs"] for item in batch]), "data_samples": [merged]}
