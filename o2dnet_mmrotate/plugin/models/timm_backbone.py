"""Any timm model as a backbone."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import timm
from mmengine.model import BaseModule
from mmrotate.registry import MODELS
from timm.layers import BatchNormAct2d
from torch import Tensor, nn

from ...core.errors import InputError
from .pruning import compress, narrow


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The feature maps of a timm model, finest first.

    Args:
        model_name: For example ``resnet18.a1_in1k``.
        pretrained: Download its weights when training starts. Opening a checkpoint never does.
        min_stride, max_stride: Keep the levels between these.
        frozen_stride: Do not train the layers up to the level of this stride.
        any_size: For a transformer such as Swin, which otherwise takes one input size.
        without: Modules to leave out, by timm's names, such as ``blocks.4``.
        widths: Pairs of a convolution's name and how many of its channels to keep.
    """

    def __init__(
        self,
        *,
        model_name: str,
        pretrained: bool = True,
        min_stride: int = 4,
        max_stride: int = 32,
        frozen_stride: int = 0,
        any_size: bool = False,
        without: Sequence[str] = (),
        widths: Sequence[tuple[str, int]] = (),
    ) -> None:
        super().__init__()
        if not timm.is_model(model_name):
            raise ValueError(f"timm has no model named {model_name!r}; see timm.list_models()")
        self.model_name, self.pretrained, self.without = model_name, pretrained, without
        self.widths = dict(widths)
        self.options: dict = {"strict_img_size": False} if any_size else {}
        levels: Any = timm.create_model(model_name, features_only=True).feature_info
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
        narrow(self.trunk, self.widths)
        self.level_modules = {level["reduction"]: level["module"] for level in levels.get_dicts()}
        self.finest_module = levels.module_name(self.levels[0])
        self.frozen: list[str] = []
        self.freeze(frozen_stride)

    def freeze(self, stride: int) -> None:
        """Stop training the layers up to the level of this stride, and their batch norms."""
        modules = [name for reduction, name in self.level_modules.items() if reduction <= stride]
        names = _names_through(self.trunk, modules[-1]) if modules else []
        self.frozen = max(self.frozen, names, key=len)
        for name in self.frozen:
            self.trunk.get_submodule(name).requires_grad_(False).eval()

    def _create(self, *, pretrained: bool) -> nn.Module:
        trunk = timm.create_model(
            self.model_name,
            pretrained=pretrained,
            features_only=True,
            out_indices=self.levels,
            **self.options,
        )
        for name in self.without:
            parent, _, child = name.rpartition(".")
            setattr(trunk.get_submodule(parent), child, nn.Identity())
        _separate_activations(trunk)
        return trunk

    def init_weights(self) -> None:
        """Download and load the pretrained weights, if they are wanted."""
        if not self.pretrained:
            return
        logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the unused classifier
        try:
            trunk = self._create(pretrained=True)
        except Exception as error:  # the hub's errors share no base class
            raise InputError(
                f"cannot fetch the pretrained {self.model_name} from huggingface.co "
                f"({error!s:.200}); connect, or train without pretrained weights"
            ) from None
        if self.widths:
            compress(trunk, self.widths, _own_name(trunk, self.finest_module))
        self.trunk.load_state_dict(trunk.state_dict())

    def train(self, mode: bool = True) -> TimmBackbone:
        """Set the mode; frozen layers keep their batch norms' statistics."""
        super().train(mode)
        for name in self.frozen:
            self.trunk.get_submodule(name).eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Maps (N, C, H, W), finest first."""
        maps = self.trunk(images)
        if getattr(self.trunk, "output_fmt", "NCHW") == "NHWC":
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        return tuple(maps)


def _separate_activations(module: nn.Module) -> None:
    """timm hides activations inside batch norms, and MMEngine's SyncBN would drop them."""
    for name, child in module.named_children():
        if isinstance(child, BatchNormAct2d):
            norm = nn.BatchNorm2d(child.num_features, child.eps, child.momentum)
            norm.load_state_dict(child.state_dict(), strict=False)
            setattr(module, name, nn.Sequential(norm, child.drop, child.act))
        else:
            _separate_activations(child)


def _own_name(trunk: nn.Module, name: str) -> str:
    """The name that a module has in the trunk, where timm may flatten its dots."""
    return name if name in dict(trunk.named_modules()) else name.replace(".", "_")


def _names_through(trunk: nn.Module, last: str) -> list[str]:
    """The leaf modules up to and including those of ``last``, whose dots timm may flatten."""
    leaves = [name for name, module in trunk.named_modules() if not list(module.children())]
    inside = [
        f"{name}.".replace("_", ".").startswith(f"{last}.".replace("_", ".")) for name in leaves
    ]
    return leaves[: len(leaves) - inside[::-1].index(True)]
