"""Narrowing layers of a pretrained network, so that it loses little of what it knows."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import dropwhile

import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

from .dead_leaves import dead_leaves

RIDGE = 0.02  # of the mean variance; it pulls the refitted weights towards the pretrained ones
DROPPED_AT_ONCE = 1 / 8  # of the channels that have yet to go
PICTURES, SIDE = 48, 128
STEPS, BATCH, CROP = 300, 16, 64
RATE = 0.03  # of a weight tensor's root mean square


class _ReachedError(Exception):
    """Ends a forward pass at the layer that is wanted."""


def narrow(network: nn.Module, widths: Mapping[str, int]) -> None:
    """Keep the first channels of each named convolution. The weights lose their meaning."""
    for layer, channels in widths.items():
        chain = _chain(network, layer)
        _keep(chain, torch.arange(channels), chain[-1].weight[:, :channels])


def compress(network: nn.Module, widths: Mapping[str, int], imitated: str) -> None:
    """Narrow a pretrained network, and keep what it computes as nearly as can be.

    Least squares picks each layer's channels, and refits the convolution that reads them. Then
    all weights up to the module ``imitated`` learn to give the output that it had.
    """
    original, pictures = deepcopy(network).train(), dead_leaves(PICTURES, SIDE)
    for layer, channels in widths.items():
        chain = _chain(network, layer)
        inputs, _ = _at(network.train(), chain[-1], pictures)
        _keep(chain, *_refitted(inputs, chain[-1], channels))
    _distil(network, original, imitated, pictures)


def _chain(network: nn.Module, layer: str) -> list:
    """A convolution, the layers that treat its channels one by one, and the one that mixes them."""
    named = dropwhile(
        lambda item: not f"{item[0]}.".startswith(f"{layer}."), network.named_modules()
    )
    chain: list = []
    for _, part in named:
        if isinstance(part, (nn.Conv2d, nn.BatchNorm2d)):
            chain.append(part)
            if len(chain) > 2 and getattr(part, "groups", 0) == 1:
                return chain
    raise ValueError(f"cannot narrow {layer}: no batch norm and dense convolution follow it")


def _keep(chain: list, kept: Tensor, reader_weight: Tensor) -> None:
    first, *between, reader = chain
    for part in (first, *between):
        for name, weight in [*part.named_parameters()]:
            setattr(part, name, nn.Parameter(weight.detach()[kept]))
        for name, values in [*part.named_buffers()]:
            setattr(part, name, values[kept] if values.ndim else values)
    for part in between:
        if isinstance(part, nn.Conv2d):
            part.in_channels = part.out_channels = part.groups = len(kept)
        else:
            part.num_features = len(kept)
    first.out_channels = reader.in_channels = len(kept)
    reader.weight = nn.Parameter(reader_weight.detach().contiguous())


def _at(
    network: nn.Module, module: nn.Module, pictures: Tensor, *, learning: bool = False
) -> tuple[Tensor, Tensor]:
    """A module's input and output. Batch statistics are used, so the pixels' unit is free."""
    seen: list[Tensor] = []

    def stop(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        seen.extend([inputs[0], output])
        raise _ReachedError

    with (
        module.register_forward_hook(stop),
        torch.set_grad_enabled(learning),
        suppress(_ReachedError),
    ):
        network(pictures)
    return seen[0], seen[1]


@torch.no_grad()
def _refitted(inputs: Tensor, reader: nn.Conv2d, channels: int) -> tuple[Tensor, Tensor]:
    """Drop the channels that least squares misses least, until ``channels`` are left."""
    patches = unfold(inputs, reader.kernel_size, stride=reader.stride).mT.flatten(0, 1)
    covariance = patches.T.cov().double()
    covariance += RIDGE * covariance.diag().mean() * torch.eye(len(covariance))
    wanted = covariance @ reader.weight.flatten(1).T.double()
    rows = torch.arange(len(covariance)).view(reader.in_channels, -1)
    while True:
        own = rows.flatten()
        inverse = torch.linalg.inv(covariance[own][:, own])
        weight = inverse @ wanted[own]
        if len(rows) <= channels:
            shape = (-1, len(rows), *reader.kernel_size)
            return rows[:, 0] // rows.shape[1], weight.T.float().reshape(shape)
        missed = (weight.square().sum(1) / inverse.diag()).view_as(rows).sum(1)
        dropped = max(1, int(DROPPED_AT_ONCE * (len(rows) - channels)))
        rows = rows[missed.argsort()[dropped:].sort().values]


def _distil(student: nn.Module, teacher: nn.Module, imitated: str, pictures: Tensor) -> None:
    crops = pictures.unfold(2, CROP, CROP // 2).unfold(3, CROP, CROP // 2)
    crops = crops.permute(2, 3, 0, 1, 4, 5).flatten(0, 2)
    crops = torch.cat([crops, crops.mT.flip(1)]).contiguous(memory_format=torch.channels_last)
    lessons = [
        (batch, _at(teacher, teacher.get_submodule(imitated), batch)[1])
        for batch in crops.split(BATCH)
    ]
    spread = torch.cat([target for _, target in lessons]).std((0, 2, 3), keepdim=True) + 1e-3

    def loss(step: int) -> Tensor:
        batch, target = lessons[step % len(lessons)]
        _, output = _at(student, student.get_submodule(imitated), batch, learning=True)
        return ((output - target) / spread).square().mean()

    loss(0).backward()
    weights = [weight for weight in student.parameters() if weight.grad is not None]
    rates = [RATE * weight.detach().square().mean().sqrt().item() for weight in weights]
    groups = [{"params": [weight], "lr": rate} for weight, rate in zip(weights, rates)]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 10, 1 - step / STEPS)
    )
    for step in range(STEPS):
        optimiser.zero_grad()
        loss(step).backward()
        optimiser.step()
        schedule.step()
    student.zero_grad()
