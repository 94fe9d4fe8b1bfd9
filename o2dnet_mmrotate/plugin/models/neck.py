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
        separable: Mix with depthwise separable convolutions, which cost far less.
    """

    def __init__(
        self,
        *,
        in_channels: Sequence[int],
        out_channels: int = 128,
        separable: bool = False,
        norm_cfg: dict | None = None,
    ) -> None:
        super().__init__()
        norm_cfg = norm_cfg or {"type": "BN"}
        mixer = DepthwiseSeparableConvModule if separable else ConvModule
        self.laterals = nn.ModuleList(
            ConvModule(channels, out_channels, 1, norm_cfg=norm_cfg, act_cfg=None)
            for channels in in_channels
        )
        self.mixers = nn.ModuleList(
            mixer(out_channels, out_channels, 3, padding=1, norm_cfg=norm_cfg) for _ in in_channels
        )

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor]:
        merged = self.mixers[-1](self.laterals[-1](levels[-1]))
        for index in reversed(range(len(levels) - 1)):
            finer = self.laterals[index](levels[index])
            enlarged = interpolate(merged, size=finer.shape[2:], mode="bilinear")
            merged = self.mixers[index](finer + enlarged)
        return (merged,)
