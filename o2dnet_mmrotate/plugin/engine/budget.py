"""Training for a length of time, or a number of steps, in a way that can be taken up again."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from .schedule import DONE_KEY

PROGRESS = "progress.pth"

# From the step and the share that was done when this process began, to the share done now.
Budget = Callable[[int, float], float]


def steps_budget(steps: int) -> Budget:
    """A budget that is spent after ``steps``."""
    return lambda step, _: step / steps


def time_budget(deadline: float) -> Budget:
    """Whatever is left of the schedule is spread from the first step to ``deadline``."""
    started: list[float] = []

    def share(_: int, before: float) -> float:
        now = time.monotonic()
        started[:] = started or [now]
        return before + (1 - before) * (1 - (deadline - now) / max(deadline - started[0], 1e-3))

    return share


class BudgetHook(Hook):
    """Ends the run when a budget is spent, and tells the schedule how much of it is.

    Args:
        report: Gets the steps taken, the share done and the loss.
        save_every: Seconds between checkpoints. The last step is always saved.
    """

    priority = "VERY_LOW"  # saves after the schedule has moved on, as CheckpointHook does

    def __init__(
        self, budget: Budget, report: Callable[[int, float, float], None], save_every: float
    ) -> None:
        self.budget, self.report, self.save_every = budget, report, save_every

    def before_train(self, runner: Runner) -> None:
        """Take up the share that was done before a resume."""
        self.done = self.before = runner.message_hub.runtime_info.get(DONE_KEY, 0.0)
        self.saved = time.monotonic()
        runner.train_loop.stop_training = self.done >= 1

    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        """Publish the share that this step completes."""
        self.done = min(max(self.budget(runner.iter + 1, self.before), 0), 1)
        runner.message_hub.update_info(DONE_KEY, self.done)

    def after_train_iter(self, runner: Runner, outputs: dict, **_: Any) -> None:
        """Report, and save or stop when it is time."""
        self.report(runner.iter + 1, self.done, outputs["loss"].item())
        runner.train_loop.stop_training = self.done == 1
        if runner.train_loop.stop_training or time.monotonic() > self.saved + self.save_every:
            runner.save_checkpoint(runner.work_dir, PROGRESS, by_epoch=False)
            self.saved = time.monotonic()


def runner_on_budget(config: Config, hook: BudgetHook, work_dir: Path) -> Runner:
    """The config's runner, with the hook in place of its length, checkpoints and validation.

    It goes on from the hook's checkpoint, where ``work_dir`` has one.
    """
    live = Config(config.to_dict())
    live.val_cfg = live.val_dataloader = live.val_evaluator = None
    live.default_hooks.checkpoint = None
    live.train_cfg.max_iters, live.work_dir = 10**9, str(work_dir)
    if (work_dir / PROGRESS).exists():
        live.update(resume=True, load_from=str(work_dir / PROGRESS))
    runner = RUNNERS.build(live)
    runner.register_hook(hook)
    return runner
