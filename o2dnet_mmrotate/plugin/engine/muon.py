"""The Muon optimiser (Jordan et al., 2024), which learns in fewer steps than AdamW.

torch's own takes no convolution and computes in bf16, which most CPUs only emulate.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4
MIN_WIDTH = 16  # leaves the stem, depthwise kernels and output layers to AdamW
MAX_CPU_WIDTH = 256  # on a CPU, orthogonalising a wider matrix costs more than the rest of a step
ADAM_STEP_SIZE = 0.2  # root mean square of an AdamW step, so that one rate suits both


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices and convolutions; AdamW for all else."""

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:  # type: ignore[override]
        if closure is not None:
            raise ValueError("MuonAdamW takes no closure")
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and _suits_muon(weight):
                    self._step_matrix(weight, weight.grad, group)
                    weight.grad = None  # so that AdamW passes over it
        return super().step()

    def _step_matrix(self, weight: Tensor, gradient: Tensor, group: dict) -> None:
        state = self.state[weight]
        if not state:  # AdamW's own entries, so that a run can resume on another kind of device
            zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            state.update(zeros, step=torch.zeros(()))
        beta = group["betas"][0]
        ahead = gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - beta), beta)
        update = orthogonalised(ahead.flatten(1))
        rate = group["lr"] * ADAM_STEP_SIZE * max(update.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(update.reshape(weight.shape), alpha=rate)


def _suits_muon(weight: Tensor) -> bool:
    if weight.ndim < 2 or min(weight.shape[:2]) < MIN_WIDTH:
        return False
    return not weight.is_cpu or min(len(weight), weight[0].numel()) <= MAX_CPU_WIDTH


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
