"""Any timm model as a backbone."""

from __future__ import annotations

import timm
from mmengine.model import BaseModule
from mmrotate.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The feature maps of a timm model, finest first.

    Args:
        model_name: For example ``resnet18.a1_in1k``.
        pretrained: Download its weights when training starts. Opening a checkpoint never does.
        min_stride, max_stride: Keep the levels between these.
        frozen_stride: Do not train the layers up to the level of this stride.
    """

    def __init__(
        self,
        *,
        model_name: str,
        pretrained: bool = True,
        min_stride: int = 4,
        max_stride: int = 32,
        frozen_stride: int = 0,
    ) -> None:
        super().__init__()
        if not timm.is_model(model_name):
            raise ValueError(f"timm has no model named {model_name!r}; see timm.list_models()")
        self.model_name, self.pretrained = model_name, pretrained
        levels = timm.create_model(model_name, features_only=True).feature_info
        self.levels = [
            level["index"]
            for level in levels.get_dicts()
            if min_stride <= level["reduction"] <= max_stride
        ]
        if not self.levels:
            raise ValueError(
                f"{model_name} has levels at strides {levels.reduction()}, "
                f"none between min_stride={min_stride} and max_stride={max_stride}"
            )
        self.trunk = self._create(pretrained=False)
        frozen = [level for level in levels.get_dicts() if level["reduction"] <= frozen_stride]
        self.frozen = _modules_through(self.trunk, frozen[-1]["module"]) if frozen else []
        for module in self.frozen:
            module.requires_grad_(False)

    def _create(self, *, pretrained: bool) -> nn.Module:
        return timm.create_model(
            self.model_name, pretrained=pretrained, features_only=True, out_indices=self.levels
        )

    def init_weights(self) -> None:
        if self.pretrained:
            self.trunk.load_state_dict(self._create(pretrained=True).state_dict())

    def train(self, mode: bool = True) -> TimmBackbone:
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.trunk(images)
        if getattr(self.trunk, "output_fmt", "NCHW") == "NHWC":
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        return tuple(maps)


def _modules_through(trunk: nn.Module, last: str) -> list[nn.Module]:
    """The leaf modules up to and including the one named ``last``, whose dots timm may flatten."""
    leaves = [
        (f"{name}.".replace("_", "."), module)
        for name, module in trunk.named_modules()
        if not any(module.children()) or any(True for _ in module.parameters(recurse=False))
    ]
    prefix = f"{last}.".replace("_", ".")
    end = max(index for index, (name, _) in enumerate(leaves) if name.startswith(prefix))
    return [module for _, module in leaves[: end + 1] if module is not trunk]
