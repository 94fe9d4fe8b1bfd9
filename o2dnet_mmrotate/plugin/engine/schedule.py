"""What changes as a run goes on: the learning rate, and which layers learn.

Both follow the share of the run that is done: by its steps, unless a budget of time says.
"""

from __future__ import annotations

from typing import Any

from mmengine.hooks import Hook
from mmengine.logging import MessageHub
from mmengine.optim.scheduler.lr_scheduler import LRSchedulerMixin
from mmengine.optim.scheduler.param_scheduler import _ParamScheduler
from mmengine.registry import HOOKS, PARAM_SCHEDULERS
from mmengine.runner import Runner

DONE_KEY = "share_done"  # in the runtime information, and so in checkpoints


def share_done(step: int, steps: int) -> float:
    """From 0 to 1."""
    return MessageHub.get_current_instance().runtime_info.get(DONE_KEY, step / steps)


@PARAM_SCHEDULERS.register_module()
class WarmupDecayLR(LRSchedulerMixin, _ParamScheduler):
    """The rate rises for ``warmup`` steps, holds for the share ``hold``, then falls to 0."""

    def __init__(self, optimizer: Any, warmup: int = 30, hold: float = 0.0, **options: Any) -> None:
        self.warmup, self.hold = warmup, hold
        super().__init__(optimizer, **options)

    def _get_value(self) -> list[float]:
        left = (1 - share_done(self.last_step, self.end - self.begin)) / (1 - self.hold)
        factor = min(1, (self.last_step + 1) / self.warmup) * min(1, left)
        return [factor * rate for rate in self.base_values]


@HOOKS.register_module()
class FreezeStemHook(Hook):
    """Stops training a ``TimmBackbone``'s first layers, which take a third of a step on a CPU.

    Args:
        stride: Freeze up to the level of this stride.
        after: The share of the run that they learn for.
    """

    def __init__(self, *, stride: int = 4, after: float = 0.05) -> None:
        self.stride, self.after, self.done = stride, after, False

    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        """Freeze the layers once their share of the run is over."""
        if not self.done and share_done(runner.iter, runner.max_iters) >= self.after:
            # A distributed run waits for a gradient from every weight that it began with.
            if not runner.distributed and hasattr(runner.model.backbone, "freeze"):
                runner.model.backbone.freeze(self.stride)
            self.done = True
