"""Stopping a run that has diverged."""

from __future__ import annotations

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ...core.errors import InputError


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops the run before it can replace a good checkpoint."""

    priority = "HIGHEST"

    def after_train_iter(self, runner: Runner, outputs: dict, **_: Any) -> None:
        """Stop if a loss is not finite."""
        broken = [name for name, value in outputs.items() if not math.isfinite(value.item())]
        if broken:
            self._stop(runner, ", ".join([name for name in broken if name != "loss"] or broken))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Stop if a weight is not finite."""
        for name, weight in checkpoint["state_dict"].items():
            if not weight.isfinite().all():
                self._stop(runner, f"the weight {name}")

    def _stop(self, runner: Runner, what: str) -> None:
        raise InputError(
            f"training stopped at step {runner.iter + 1}; not finite: {what}. "
            f"The checkpoints in {runner.work_dir} are from before that"
        )
