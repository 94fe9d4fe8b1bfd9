"""The detector, which fits its neck and head to whatever backbone it is given."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from mmdet.models.detectors import BaseDetector, SingleStageDetector
from mmengine.runner import CheckpointLoader
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from ...core.errors import InputError
from ...core.levels import MAX_LEVELS, Levels
from ...core.objects import Detections
from ...scenes.pyramid import join_levels
from .decoders import to_detections
from .head import finest

Settings = dict[str, Any]
PROBE_SIZE = 256  # pixels
NOT_IN_FORMAT_1 = ("pyramid", "bbox_head.horizontal", "bbox_head.label_offset")  # zeros there


@MODELS.register_module()
class O2DNet(SingleStageDetector):
    """O²-DNet (Wei et al., "Oriented Objects as pairs of Middle Lines").

    A blank image is passed through the backbone and neck as they are built, to learn their
    channels and strides. The head gets the finest maps: one from a pyramid, and one for each
    stack of an hourglass.

    Args:
        neck: By default a ``TopDownNeck``, where the backbone gives maps of several strides.
        backbone_checkpoint: A detector's checkpoint, such as mmdet's CornerNet, whose backbone
            to start from. Every tensor must be in it.
        train_cfg, test_cfg: For the head.
    """

    def __init__(
        self,
        *,
        backbone: Settings,
        bbox_head: Settings,
        neck: Settings | None = None,
        backbone_checkpoint: str | None = None,
        data_preprocessor: Settings | None = None,
        init_cfg: Settings | None = None,
        train_cfg: Settings | None = None,
        test_cfg: Settings | None = None,
    ) -> None:
        BaseDetector.__init__(self, data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.train_cfg, self.test_cfg = train_cfg, test_cfg
        bbox_head = {**bbox_head, "train_cfg": train_cfg, "test_cfg": test_cfg}
        self.backbone_checkpoint = backbone_checkpoint
        self.backbone = MODELS.build(backbone)
        source = f"the backbone ({backbone['type']})"
        maps = _probe(self.backbone, torch.zeros(1, 3, PROBE_SIZE, PROBE_SIZE))
        if neck is None and len(finest(maps)) < len(maps):
            neck = {"type": "TopDownNeck"}
        if neck is not None:
            self.neck = MODELS.build(_fitted_neck(neck, maps, source))
            source = f"the neck ({neck['type']})"
            maps = _probe(self.neck, maps)
        maps = finest(maps)
        self._freeze_unused(maps)
        measured = {
            "in_channels": maps[-1].shape[1],
            "stride": round(PROBE_SIZE / maps[-1].shape[-1]),
            "num_stacks": len(maps),
        }
        self.bbox_head = MODELS.build(_filled(bbox_head, measured, "bbox_head", source))
        self.pyramid: Tensor  # the finest level's scale or 0, the handover, and each factor or 0
        self.register_buffer("pyramid", torch.zeros(2 + MAX_LEVELS))
        self.memory_format = _memory_format(self)
        self.to(memory_format=self.memory_format)

    def init_weights(self) -> None:
        """Initialise, and load ``backbone_checkpoint`` if there is one."""
        super().init_weights()
        if path := self.backbone_checkpoint:
            checkpoint = CheckpointLoader.load_checkpoint(path, map_location="cpu")
            weights = checkpoint.get("state_dict", checkpoint)
            names = self.backbone.state_dict().keys()
            if absent := [name for name in names if f"backbone.{name}" not in weights]:
                raise InputError(
                    f"{path}: lacks {len(absent)} of this backbone's {len(names)} tensors, "
                    f"such as backbone.{absent[0]}"
                )
            self.backbone.load_state_dict({name: weights[f"backbone.{name}"] for name in names})

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        """The finest maps (N, C, H, W) of a batch of images."""
        images = batch_inputs.contiguous(memory_format=self.memory_format)
        return finest(super().extract_feat(images))

    def set_pyramid(self, scale: float, levels: Levels) -> None:
        """Make ``predict`` look at images at ``scale``, and at each level below it."""
        values = [scale, levels.handover, *levels.factors, *[0] * MAX_LEVELS]
        self.pyramid.copy_(torch.tensor(values[: len(self.pyramid)]))

    def predict(self, batch_inputs: Tensor, batch_data_samples: list, rescale: bool = True) -> list:
        """Each image at every level that the model was trained for, joined."""
        scale, handover, *factors = (float(f"{value:.6g}") for value in self.pyramid.tolist())
        if not scale:
            return super().predict(batch_inputs, batch_data_samples, rescale)
        levels = Levels([factor for factor in factors if factor], handover)
        results = [
            self._predict_levels(image, sample.metainfo, scale, levels, rescale).to(image.device)
            for image, sample in zip(batch_inputs, batch_data_samples)
        ]
        return self.add_pred_to_datasample(batch_data_samples, results)

    def _predict_levels(
        self, image: Tensor, meta: dict, scale: float, levels: Levels, rescale: bool
    ) -> InstanceData:
        resized_xy = np.array(meta.get("scale_factor", (1.0, 1.0)))
        # A pipeline that resizes has chosen the finest scale itself.
        scale = scale * meta.get("ground_scale", 1) if (resized_xy == 1).all() else 1
        height, width = meta["img_shape"][:2]
        head, by_level = self.bbox_head, []
        for factor in levels.factors:
            pixels = _resized(image[None, :, :height, :width], scale * factor)
            found = detect_once(self, pixels)
            by_level.append(found.with_corners(found.corners / factor + head.box_offset()))
        found = join_levels(by_level, levels, 1.0)
        found = found.with_corners(found.corners / scale / (resized_xy if rescale else 1))
        return head.above_threshold(head.decoder.from_detections(found))

    def _load_from_state_dict(
        self, state_dict: dict, prefix: str, *more: Any, **options: Any
    ) -> None:
        for name in NOT_IN_FORMAT_1:
            state_dict.setdefault(prefix + name, torch.zeros_like(attrgetter(name)(self)))
        super()._load_from_state_dict(state_dict, prefix, *more, **options)

    def _freeze_unused(self, maps: Sequence[Tensor]) -> None:
        """Layers that feed only the coarser maps get no gradient, which would halt DDP."""
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        reached, seen, frontier = set(), set(), [level.grad_fn for level in maps]
        while frontier:
            node: Any = frontier.pop()
            if node is not None and node not in seen:
                seen.add(node)
                reached.add(id(getattr(node, "variable", None)))
                frontier += [parent for parent, _ in node.next_functions]
        # Reentrant activation checkpointing hides its weights from the graph.
        if not any("Checkpoint" in node.name() for node in seen):
            for weight in weights:
                weight.requires_grad_(id(weight) in reached)


def head_outputs(model: Any, image: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Logits and features for (1, 3, H, W) as normalised, which is padded as in training."""
    preprocessor = model.data_preprocessor
    below, right = (-side % preprocessor.pad_size_divisor for side in image.shape[2:])
    padded = pad(image, [0, right, 0, below], value=preprocessor.pad_value)
    return model.bbox_head(model.extract_feat(padded))


def detect_once(model: Any, image: Tensor) -> Detections:
    """One pass of any detector that has a ``MiddleLineHead``."""
    head, outputs = model.bbox_head, head_outputs(model, image)
    (found,) = head.predict_by_feat(*outputs, [{"img_shape": image.shape[2:]}], cfg={})
    return to_detections(found.to_dict(), ())


def _resized(images: Tensor, scale: float) -> Tensor:
    """As ``Raster.read`` does it: whole squares are averaged, and the rest is bilinear."""
    step = max(1, min(int(1 / scale), *images.shape[2:]))
    images, zoom = avg_pool2d(images, step), scale * step
    if abs(zoom - 1) < 1e-4:
        return images
    images = pad(images, [0, 2, 0, 2], mode="replicate")  # torch would round the size down
    height, width = (max(1, round((side - 2) * zoom)) for side in images.shape[2:])
    return interpolate(images, scale_factor=zoom, mode="bilinear")[..., :height, :width]


def _memory_format(model: torch.nn.Module) -> torch.memory_format:
    """Channels last is faster, but oneDNN then corrupts memory in a very narrow strided 1×1."""
    unsafe = any(
        isinstance(layer, torch.nn.Conv2d)
        and (layer.kernel_size == (1, 1) != layer.stride and layer.in_channels < 16)
        for layer in model.modules()
    )
    return torch.contiguous_format if unsafe else torch.channels_last


def _probe(module: torch.nn.Module, inputs: Any) -> Sequence[Tensor]:
    module.eval()
    with torch.enable_grad():
        maps = module(inputs)
    module.train()
    return (maps,) if isinstance(maps, Tensor) else maps


def _fitted_neck(neck: Settings, maps: Sequence[Tensor], source: str) -> Settings:
    kind = MODELS.get(neck["type"]) if isinstance(neck["type"], str) else neck["type"]
    parameters = inspect.signature(kind).parameters if kind else {}
    if isinstance(neck.get("in_channels"), int):  # such a neck reads the last level alone
        return _filled(neck, {"in_channels": maps[-1].shape[1]}, "neck", source)
    if "num_outs" in parameters:
        neck = {"num_outs": len(maps), **neck}
    return _filled(neck, {"in_channels": [level.shape[1] for level in maps]}, "neck", source)


def _filled(settings: Settings, measured: Settings, name: str, source: str) -> Settings:
    for key, value in measured.items():
        given = settings.get(key, value)
        if (list(given) if isinstance(given, tuple) else given) != value:
            raise ValueError(
                f"{name}.{key} is {given}, but {source} gives {value}; "
                f"leave {key} out and it is filled in"
            )
    return {**settings, **measured}
