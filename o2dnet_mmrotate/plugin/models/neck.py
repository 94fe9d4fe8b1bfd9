"""A neck that merges a backbone's levels into one fine map."""

from __future__ import annotations

from collections.abc import Sequence

from mmcv.cnn import ConvModule, DepthwiseSeparableConvModule
from mmengine.model import BaseModule
from mmrotate.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import interpolate


@MODELS.register_module()
class TopDownNeck(BaseModule):
    """From the coarsest level down: enlarge, add the next level, and mix with a 3×3 convolution.

    Args:
        in_channels: Of each level, finest first; ``O2DNet`` fills it in.
        out_channels: One width, or one for each level from the finest on; the last repeats.
        separable: Mix with depthwise separable convolutions, which cost far less.
        extra_levels: Add this many coarser levels, which see further for little cost.
        extra_kernel: The side of the strided convolution that makes each of those.
    """

    def __init__(
        self,
        *,
        in_channels: Sequence[int],
        out_channels: int | Sequence[int] = 128,
        separable: bool = False,
        extra_levels: int = 0,
        extra_kernel: int = 5,
        norm_cfg: dict | None = None,
    ) -> None:
        super().__init__()
        norm_cfg = norm_cfg or {"type": "BN"}
        mixer = DepthwiseSeparableConvModule if separable else ConvModule
        count = len(in_channels) + extra_levels
        widths = [out_channels] * count if isinstance(out_channels, int) else list(out_channels)
        widths = (widths + widths[-1:] * count)[:count]
        self.laterals = nn.ModuleList(
            ConvModule(channels, width, 1, norm_cfg=norm_cfg, act_cfg=None)
            for channels, width in zip(in_channels, widths)
        )
        self.coarsers = nn.ModuleList(
            mixer(
                *widths[level - 1 : level + 1],
                extra_kernel,
                2,
                extra_kernel // 2,
                norm_cfg=norm_cfg,
            )
            for level in range(len(in_channels), count)
        )
        self.mixers = nn.ModuleList(
            mixer(width, finer, 3, padding=1, norm_cfg=norm_cfg)
            for width, finer in zip(widths, widths[:1] + widths)
        )

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor]:
        """One map at the finest stride, from maps (N, C, H, W) that are finest first."""
        maps = [lateral(level) for lateral, level in zip(self.laterals, levels)]
        for coarser in self.coarsers:
            maps.append(coarser(maps[-1]))
        merged = self.mixers[-1](maps[-1])
        for index in reversed(range(len(maps) - 1)):
            merged = self.mixers[index](maps[index] + _enlarged(merged, maps[index].shape[2:]))
        return (merged,)


def _enlarged(maps: Tensor, size_hw: Sequence[int]) -> Tensor:
    """ONNX Runtime is far quicker when it is given a whole factor than a size."""
    if all(wanted == 2 * side for wanted, side in zip(size_hw, maps.shape[2:])):
        return interpolate(maps, scale_factor=2.0, mode="bilinear")
    return interpolate(maps, size=size_hw, mode="bilinear")
