"""Narrowing a layer of a pretrained network to the channels that matter most."""

from __future__ import annotations

from itertools import dropwhile

import torch
from torch import Tensor, nn


@torch.no_grad()
def narrow(network: nn.Module, layer: str, channels: int) -> None:
    """Keep ``channels`` of a convolution's outputs, up to the next dense convolution.

    Between the two there may be only batch norms, ReLUs and depthwise convolutions.
    """
    following = dropwhile(
        lambda item: not f"{item[0]}.".startswith(f"{layer}."), network.named_modules()
    )
    first, *rest = [
        module for _, module in following if isinstance(module, (nn.Conv2d, nn.BatchNorm2d))
    ]
    end = next(index for index, module in enumerate(rest) if getattr(module, "groups", 0) == 1)
    chain, reader = [first, *rest[:end]], rest[end]
    norm = chain[-1]
    assert isinstance(norm, nn.BatchNorm2d) and isinstance(reader, nn.Conv2d)
    importance = _variance_after_relu(norm) * reader.weight.square().sum((0, 2, 3))
    kept = importance.argsort(descending=True, stable=True)[:channels].sort().values

    for module in chain:
        for values in [*module.parameters(), *module.buffers()]:
            if values.ndim:
                values.data = values.data[kept]
        if isinstance(module, nn.BatchNorm2d):
            module.num_features = channels
        else:
            module.out_channels = channels
            if module is not first:
                module.in_channels = module.groups = channels
    reader.weight.data, reader.in_channels = reader.weight.data[:, kept], channels


def _variance_after_relu(norm: nn.BatchNorm2d) -> Tensor:
    """Of each channel, taking the norm's output to be Gaussian."""
    assert norm.running_var is not None
    spread = norm.weight * (norm.running_var / (norm.running_var + norm.eps)).sqrt()
    quantiles = 2**0.5 * torch.linspace(-0.99, 0.99, 100).erfinv()
    return (norm.bias + spread * quantiles[:, None]).relu().var(0)
