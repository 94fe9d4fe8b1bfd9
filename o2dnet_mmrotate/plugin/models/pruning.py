"""Narrowing an early layer of a network, whose channels largely repeat each other."""

from __future__ import annotations

from itertools import dropwhile

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

RIDGE = 0.02  # of the mean variance; it pulls the refitted weights towards the pretrained ones
PICTURES, SIDE, LEAVES = 16, 128, 300


@torch.no_grad()
def narrow(network: nn.Module, layer: str, channels: int, *, refit: bool) -> None:
    """Keep ``channels`` of a convolution, which a batch norm and another convolution follow.

    With ``refit``, keep those that explain most, and fit the next convolution to do without
    the others.
    """
    named = dropwhile(
        lambda item: not f"{item[0]}.".startswith(f"{layer}."), network.named_modules()
    )
    first, norm, reader, *_ = (
        part for _, part in named if isinstance(part, (nn.Conv2d, nn.BatchNorm2d))
    )
    if not (
        isinstance(norm, nn.BatchNorm2d) and isinstance(reader, nn.Conv2d) and reader.groups == 1
    ):
        raise ValueError(f"cannot narrow {layer}: no batch norm and dense convolution follow it")
    kept, weight = torch.arange(channels), reader.weight[:, :channels]
    if refit:
        kept, weight = _refitted(_inputs_of(reader, network), reader, channels)
    for values in [*first.parameters(), *norm.parameters(), *norm.buffers()]:
        values.data = values.data[kept] if values.ndim else values.data
    reader.weight.data = weight.contiguous()
    first.out_channels = norm.num_features = reader.in_channels = channels  # type: ignore[assignment]


def _inputs_of(reader: nn.Conv2d, network: nn.Module) -> Tensor:
    """(N, C · k²) patches that ``reader`` gets from generated pictures, without their mean."""
    seen: list[Tensor] = []
    hook = reader.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].clone()))
    saved = {name: values.clone() for name, values in network.state_dict().items()}
    # By batch statistics, as in training, whatever the pixels' unit.
    network.train()(_dead_leaves())
    network.load_state_dict(saved)
    hook.remove()
    patches = unfold(seen[0], reader.kernel_size, stride=reader.stride).mT.flatten(0, 1)
    return patches - patches.mean(0)


def _refitted(patches: Tensor, reader: nn.Conv2d, channels: int) -> tuple[Tensor, Tensor]:
    """Drop the channel that least squares misses least, until ``channels`` are left."""
    covariance = (patches.T @ patches).double()
    covariance += RIDGE * covariance.diag().mean() * torch.eye(len(covariance))
    wanted = covariance @ reader.weight.flatten(1).T.double()
    rows = torch.arange(len(covariance)).view(reader.in_channels, -1)
    while True:
        own = rows.flatten()
        inverse = torch.linalg.inv(covariance[own][:, own])
        weight = inverse @ wanted[own]
        if len(rows) == channels:
            shape = (-1, channels, *reader.kernel_size)
            return rows[:, 0] // rows.shape[1], weight.T.float().reshape(shape)
        missed = (weight.square().sum(1) / inverse.diag()).view_as(rows).sum(1)
        rows = rows[torch.arange(len(rows)) != missed.argmin()]


def _dead_leaves() -> Tensor:
    """(N, 3, H, W) pictures of overlapping shapes, whose statistics are like a photograph's."""
    random = np.random.default_rng(0)
    pictures = np.full((PICTURES, SIDE, SIDE, 3), 110, np.uint8)
    for picture in pictures:
        grey, contrast = random.uniform((60, 15), (160, 60))
        for size in np.sort(random.uniform(1e-4, 0.1, LEAVES)) ** -0.5 * 1.7:
            centre, sides = random.uniform(0, SIDE, 2), size * random.lognormal(0, 0.6, 2)
            corners = cv2.boxPoints((centre.tolist(), sides.tolist(), random.uniform(0, 180)))
            colour = random.normal(grey, contrast) + random.normal(0, contrast / 3, 3)
            cv2.fillConvexPoly(picture, corners.astype(np.int32), colour.tolist(), cv2.LINE_AA)
    return torch.from_numpy(pictures).permute(0, 3, 1, 2).float()
