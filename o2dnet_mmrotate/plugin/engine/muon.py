"""The Muon optimiser (Jordan et al., 2024), which learns in fewer steps than AdamW.

torch's own takes no convolution and computes in bf16, which most CPUs only emulate.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIMIZERS
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4
MIN_WIDTH = 16  # leaves the stem and depthwise kernels to AdamW
MAX_CPU_WIDTH = 256  # on a CPU, orthogonalising a wider matrix costs more than the rest of a step
ADAM_STEP_SIZE = 0.2  # root mean square of an AdamW step, so that one rate suits both


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MuonConstructor(DefaultOptimWrapperConstructor):
    """Groups weights by their role. ``paramwise_cfg`` also takes ``backbone_lr_mult``.

    That factor is for a pretrained backbone, whose features the full rate would soon overwrite.
    The head's output layers stay with AdamW however many classes there are, since each of their
    rows has a meaning of its own. They, norms and biases do not decay.
    """

    paramwise_cfg: dict
    base_lr: float

    def __call__(self, model: nn.Module) -> OptimWrapper:
        """Build the optimiser and its wrapper."""
        self.model = getattr(model, "module", model)
        self.paramwise_cfg = {"backbone_lr_mult": 1.0, **self.paramwise_cfg}
        return super().__call__(model)

    def add_params(self, params: list[dict], module: nn.Module, *more: Any, **options: Any) -> None:
        """Append the model's groups of weights to ``params``."""
        if module is not self.model:  # MMEngine's own walk, which gives each weight a group
            return super().add_params(params, module, *more, **options)
        model: Any = module
        singles: list[dict] = []
        super().add_params(singles, module)
        outputs = {id(weight) for weight in model.bbox_head.output_weights()}
        backbone = {id(weight) for weight in model.backbone.parameters()}
        groups: dict[str, dict] = {}
        for single in singles:
            (weight,) = single.pop("params")
            hidden = weight.ndim > 1 and id(weight) not in outputs
            factor = self.paramwise_cfg["backbone_lr_mult"] if id(weight) in backbone else 1
            single.update(lr=factor * single.get("lr", self.base_lr), muon=hidden)
            single.update({} if hidden else {"weight_decay": 0.0})
            if weight.requires_grad:
                groups.setdefault(repr(single), {**single, "params": []})["params"].append(weight)
        params.extend(groups.values())


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices and convolutions; AdamW for all else."""

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:  # type: ignore[override]
        """Update every weight that has a gradient."""
        if closure is not None:
            raise ValueError("MuonAdamW takes no closure")
        for group in self.param_groups:
            by_shape = defaultdict(list)  # like matrices are orthogonalised together
            for weight in group["params"] if group.get("muon", True) else []:
                if weight.grad is not None and _suits_muon(weight):
                    by_shape[tuple(sorted(weight.flatten(1).shape))].append(weight)
            for weights in by_shape.values():
                self._step_matrices(weights, group)
        return super().step()

    def _step_matrices(self, weights: list[Tensor], group: dict) -> None:
        beta, matrices = group["betas"][0], []
        for weight in weights:
            state, gradient, weight.grad = self.state[weight], weight.grad, None  # AdamW passes it
            assert gradient is not None
            if not state:  # AdamW's own entries, so that a run can resume on another kind of device
                zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                state.update(zeros, step=torch.zeros(()))
            matrices.append(
                gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - beta), beta).flatten(1)
            )
        tall = [len(matrix) > matrix.shape[1] for matrix in matrices]
        updates = orthogonalised(torch.stack([m.T if t else m for m, t in zip(matrices, tall)]))
        rate = group["lr"] * ADAM_STEP_SIZE * updates.shape[2] ** 0.5
        for weight, update, turned in zip(weights, updates, tall):
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_((update.T if turned else update).reshape(weight.shape), alpha=rate)


def _suits_muon(weight: Tensor) -> bool:
    if weight.ndim < 2 or min(weight.shape[:2]) < MIN_WIDTH:
        return False
    return not weight.is_cpu or min(len(weight), weight[0].numel()) <= MAX_CPU_WIDTH


def orthogonalised(matrices: Tensor) -> Tensor:
    """Wide matrices (B, M, N), with their singular values brought near 1."""
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    # Each step multiplies by a polynomial of the (M, M) Gram matrix, so N is met only twice.
    gram, product = matrices @ matrices.mT, None
    for left in reversed(range(NEWTON_SCHULZ_STEPS)):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(dim1=1, dim2=2).add_(linear)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrices
